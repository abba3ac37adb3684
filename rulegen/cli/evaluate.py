"""The `rulegen evaluate` command, which computes metrics on labelled rows."""

import argparse

from rulegen.cli import options
from rulegen.cli.input_rows import read_labelled_rows
from rulegen.cli.metrics_output import (
    print_acceptance,
    print_classes,
    print_groups,
    print_overview,
    print_probabilities,
)
from rulegen.cli.output import print_json
from rulegen.export.text import format_validation
from rulegen.fitted_model import load
from rulegen.model.metrics import evaluate_by_row_kind, evaluate_groups, evaluate_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `rulegen evaluate` to `parser`."""
    options.add_model_argument(parser)
    options.add_data_argument(parser)
    options.add_target_option(parser)
    parser.add_argument(
        "--by", metavar="COL", help="also report metrics for each value of this column"
    )
    options.add_json_option(parser)


def run(arguments: argparse.Namespace) -> None:
    """Print the metrics of the labelled rows, separately for test and training rows."""
    model = load(arguments.model)
    rows = read_labelled_rows(model, arguments, [arguments.by] if arguments.by else [])
    evaluations, groups = evaluate_by_row_kind(model, rows.parsed_table, rows.labels), {}
    if arguments.by:
        groups = evaluate_groups(
            model, rows.parsed_table, rows.labels, rows.raw_table[arguments.by]
        )
    if arguments.json:
        overall = (
            evaluations[0]
            if len(evaluations) == 1
            else evaluate_model(model, rows.parsed_table, rows.labels, "mixed")
        )
        by_kind = {evaluation.kind: evaluation.to_dict() for evaluation in evaluations}
        extras = {
            "held_out": by_kind.get("held-out"),
            "training": by_kind.get("training"),
            "groups": {name: evaluation.to_dict() for name, evaluation in groups.items()},
            "new_values": dict(rows.new_values.by_column),
        }
        print_json(overall.to_dict() | extras)
        return
    for evaluation in evaluations:
        print_overview(evaluation, model.content)
        print()
        if evaluation is evaluations[0]:
            print_classes(evaluation)
            print()
            if evaluation.thresholds:
                print_probabilities(evaluation)
                print()
            print_acceptance(evaluation)
            print()
            if groups:
                print_groups(arguments.by, groups, evaluation)
                print()
    if [evaluation.kind for evaluation in evaluations] == ["training"]:
        print("The model was fitted on this file, so these metrics are optimistic.")
        print(*format_validation(model.content), sep="\n")
