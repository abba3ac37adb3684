"""Print evaluation metrics."""

from collections.abc import Mapping
from dataclasses import astuple

from rulegen.cli.output import print_table
from rulegen.common.formatting import format_count, format_term
from rulegen.export.text import format_metrics, suggest_options
from rulegen.model.content import Content
from rulegen.model.intervals import CONFIDENCE_LEVEL, Interval
from rulegen.model.metrics import Evaluation


def print_overview(evaluation: Evaluation, content: Content) -> None:
    """Print the overall metrics of `evaluation`, under a heading that names its rows."""
    print(f"On {evaluation.description}:")
    print(*format_metrics(evaluation.overall), sep="\n")
    intervals = (
        f"{'AUC' if name == 'auc' else name} {_format_interval(interval)}"
        for name, interval in evaluation.intervals.items()
    )
    print(f"{CONFIDENCE_LEVEL:.0%} confidence intervals: {', '.join(intervals)}.")
    if len(evaluation.classes) > 2:
        print_table(
            ["top K", *map(str, evaluation.top_k)], [["accuracy", *evaluation.top_k.values()]]
        )
    if len(evaluation.classes) > 2 and evaluation.several_candidates is not None:
        print(
            f"Classes whose rules fire: {evaluation.mean_list_length:.2f} on average, at most "
            f"{evaluation.max_list_length}, "
            f"several on {format_count(evaluation.several_candidates, 'row')}. "
            f"Whole-list accuracy {evaluation.whole_list:.3f}."
        )
    print(f"No rule fired on {format_count(evaluation.no_rule_fired, 'row')}.")
    if evaluation.unknown_labels:
        unknown_rows = format_count(evaluation.unknown_labels, "row")
        print(f"Unknown labels count as errors: {unknown_rows}. The log loss excludes them.")
    if evaluation.kind == "held-out" and (
        suggestion := suggest_options(content, evaluation.overall)
    ):
        print(suggestion)


def _format_interval(interval: Interval | None) -> str:
    return "-" if interval is None else f"{interval[0]:.3f} to {interval[1]:.3f}"


def print_acceptance(evaluation: Evaluation) -> None:
    """Print the acceptance rate and accuracy of `evaluation` by minimum probability."""
    print(f"Predictions accepted by --min-probability, on those {evaluation.description}:")
    print_table(
        ["min probability", "accepted", "rate", "accuracy", f"{CONFIDENCE_LEVEL:.0%} interval"],
        [
            [
                f"{point.min_probability:g}",
                point.accepted,
                point.acceptance_rate,
                "-" if point.accuracy is None else point.accuracy,
                _format_interval(point.accuracy_interval),
            ]
            for point in evaluation.acceptance
        ],
    )


def print_classes(evaluation: Evaluation) -> None:
    """Print the per-class metrics of `evaluation`."""
    header = ["class", "rows", "predicted", "correct", "precision", "recall"]
    print_table(header, map(astuple, evaluation.classes))


def print_probabilities(evaluation: Evaluation) -> None:
    """Print the threshold and calibration tables of a two-class `evaluation`."""
    positive = format_term(evaluation.overall.positive)
    subject = f"the probability of {positive}, on those {evaluation.description}"
    if evaluation.average_precision is not None:
        print(f"Average precision for {positive}: {evaluation.average_precision:.3f}.")
    print(f"By threshold on {subject}:")
    rows = (astuple(point)[1:] for point in evaluation.thresholds)
    print_table(
        ["threshold", "flagged", "precision", "recall"],
        [
            [f"{point.threshold:.10g}", *("-" if value is None else value for value in row)]
            for point, row in zip(evaluation.thresholds, rows, strict=True)
        ],
    )
    print(f"\nCalibration of {subject}:")
    print_table(
        ["probability", "rows", "predicted", "observed"],
        [
            [f"{band.low:.1f} to {band.high:.1f}", band.rows, band.predicted, band.observed]
            for band in evaluation.calibration
        ],
    )


def print_groups(column: str, groups: Mapping[str, Evaluation], all_rows: Evaluation) -> None:
    """Print the metrics of the `groups` of `column` and, for two classes, the recall gap."""
    positive = all_rows.overall.positive
    names = ["rows", "accuracy", "baseline"]
    heading = f"By {format_term(column)}, on those {all_rows.description}"
    if positive is not None:
        names += ["precision", "recall"]
        heading += f"; precision and recall are for {format_term(positive)}"
    print(f"{heading}:")
    lines = []
    for group, evaluation in groups.items():
        values = [getattr(evaluation.overall, name) for name in names]
        lines.append([group or "(missing)", *("-" if value is None else value for value in values)])
    print_table([column, *names], lines)
    if positive is not None:
        _print_recall_gap({name: group.overall.recall for name, group in groups.items() if name})


def _print_recall_gap(recall_by_group: Mapping[str, float | None]) -> None:
    """Print the gap between the defined recalls, and name the groups whose recall is undefined."""
    recalls = [recall for recall in recall_by_group.values() if recall is not None]
    if len(recalls) > 1:
        print(f"The recall gap is {max(recalls) - min(recalls):.3f}.")
    else:
        print("The recall gap is undefined: fewer than two groups have a positive row.")
    if names := [format_term(name) for name, recall in recall_by_group.items() if recall is None]:
        print(f"Recall is undefined for groups without a positive row: {', '.join(names)}.")
