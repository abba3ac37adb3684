"""The data of the report's line plots, which a template renders as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rulegen.model.content import DecisionThreshold, TrainingRecord
from rulegen.model.metrics import Evaluation

Point = tuple[float, float]

_MAX_TICK_INTERVALS = 5  # per axis
_UNIT_TICKS = (0, 0.25, 0.5, 0.75, 1)
_MAX_OBJECTIVE_RATIO = 3  # of the y axis limit to the final objective
_OBJECTIVE_UNITS = {"rules": "Weighted training errors", "scorecard": "Log loss plus penalties"}


class Series(NamedTuple):
    """One line of a plot. `style` is its CSS class."""

    name: str
    style: str
    points: Sequence[Point]


@dataclass(frozen=True, kw_only=True)
class Plot:
    """A line plot. Each axis spans its first to its last tick."""

    title: str
    x_title: str
    y_title: str
    x_ticks: Sequence[float]
    y_ticks: Sequence[float]
    series: Sequence[Series]
    has_percent_axes: bool = False


def build_convergence_plot(training: TrainingRecord) -> Plot | None:
    """Plot the objective and lower bound per iteration; return None for fewer than two."""
    if len(training.history) < 2:
        return None
    iterations = list(enumerate(training.history, 1))
    objectives = [(number, objective) for number, (objective, _) in iterations]
    bounds = [(number, bound) for number, (_, bound) in iterations if bound and bound > 0]
    series = [
        Series(
            "LP over the rules so far" if training.searches else "Objective", "primary", objectives
        )
    ]
    if bounds:
        series.append(Series("Lower bound", "secondary", bounds))
    if training.searches:
        integer_objective = sum(search.objective for search in training.searches)
        series.append(
            Series(
                "Final rules",
                "reference",
                [(1, integer_objective), (len(iterations), integer_objective)],
            )
        )
    # The large objectives of the first iterations would flatten the rest of the curve.
    final_objective = max(line.points[-1][1] for line in series)
    y_limit = _MAX_OBJECTIVE_RATIO * final_objective if final_objective else math.inf
    y_max = min(max(objective for _, objective in objectives), y_limit)
    return Plot(
        title="The training objective by iteration",
        x_title="Iteration",
        y_title=_OBJECTIVE_UNITS.get(training.method, "Training objective"),
        x_ticks=_compute_ticks(len(iterations), min_step=1),
        y_ticks=_compute_ticks(max(y_max, final_objective) or 1),
        series=series,
    )


def build_threshold_plot(evaluation: Evaluation, decision: DecisionThreshold | None) -> Plot:
    """Plot the positive class's precision and recall in `evaluation` against the threshold."""
    rows = evaluation.thresholds
    precisions = [(row.threshold, row.precision) for row in rows if row.precision is not None]
    recalls = [(row.threshold, row.recall) for row in rows if row.recall is not None]
    series = [Series("Precision", "primary", precisions), Series("Recall", "secondary", recalls)]
    if decision is not None:
        endpoints = [(decision.threshold, 0), (decision.threshold, 1)]
        series.append(Series("Decision threshold", "reference", endpoints))
    return Plot(
        title="Precision and recall by threshold",
        x_title="Probability threshold",
        y_title="Precision, recall",
        x_ticks=_UNIT_TICKS,
        y_ticks=_UNIT_TICKS,
        has_percent_axes=True,
        series=series,
    )


def build_calibration_plot(evaluation: Evaluation) -> Plot:
    """Plot the observed frequency of the positive class against its predicted probability."""
    bands = [(band.predicted, band.observed) for band in evaluation.calibration]
    return Plot(
        title="Calibration",
        x_title="Predicted probability",
        y_title="Observed frequency",
        x_ticks=_UNIT_TICKS,
        y_ticks=_UNIT_TICKS,
        has_percent_axes=True,
        series=[Series("Model", "primary", bands), Series("Ideal", "reference", [(0, 0), (1, 1)])],
    )


def _compute_ticks(maximum: float, min_step: float = 0) -> list[float]:
    """Return ticks from 0 to at least `maximum`, with a round step of at least `min_step`."""
    power = 10.0 ** math.floor(math.log10(abs(maximum) / _MAX_TICK_INTERVALS))
    step = next(
        factor * power
        for factor in (1, 2, 5, 10)
        if factor * power * _MAX_TICK_INTERVALS >= maximum
    )
    step = max(step, min_step)
    return [step * index for index in range(max(math.ceil(maximum / step), 1) + 1)]
