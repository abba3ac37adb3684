"""The `rulegen edit` command, which replaces a model's rules."""

import argparse
import warnings
from dataclasses import replace

from rulegen.cli import options
from rulegen.cli.input_rows import read_labelled_rows
from rulegen.cli.metrics_output import print_overview
from rulegen.errors import InputError, NewValuesWarning
from rulegen.export.text import format_summary
from rulegen.fitted_model import Model, load
from rulegen.model.metrics import evaluate_by_row_kind
lazy from rulegen.refitting.pipeline import refit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `rulegen edit` to `parser`."""
    options.add_model_argument(parser)
    parser.add_argument(
        "rules", metavar="RULES", help="text file with the edited output of `rulegen show`"
    )
    parser.add_argument(
        "-o", "--output", metavar="MODEL", required=True, help="model file to write"
    )
    parser.add_argument(
        "--data",
        metavar="FILE",
        help="labelled rows on which to refit the weights, probabilities and statistics",
    )
    options.add_parsing_options(parser)
    options.add_target_option(parser)


def run(arguments: argparse.Namespace) -> None:
    """Save a copy of the model with the rules of the file RULES."""
    if arguments.target and arguments.data is None:
        raise InputError("--target requires --data")
    options.check_output(arguments.output, arguments.model, arguments.rules, arguments.data)
    model, text = load(arguments.model), options.read_text(arguments.rules)
    try:
        model = model.with_rules(text)
    except InputError as error:
        raise InputError(f"{arguments.rules}: {error}") from None
    if arguments.data is None:
        model.save(arguments.output)
        print(format_summary(model.content))
    else:
        _refit_and_save(model, arguments)


def _refit_and_save(model: Model, arguments: argparse.Namespace) -> None:
    provenance = model.content.training.provenance
    # These columns identify the test rows, which must stay out of the refit.
    extra_columns = provenance.columns if provenance and provenance.held_out else ()
    rows = read_labelled_rows(model, arguments, extra_columns)
    with warnings.catch_warnings(action="ignore", category=NewValuesWarning):  # already printed
        model = refit(model, rows.raw_table, rows.labels)
    if arguments.target:
        training = replace(model.content.training, target=arguments.target)
        model = Model(replace(model.content, training=training))
    model.save(arguments.output)
    print(format_summary(model.content))
    for evaluation in evaluate_by_row_kind(model, rows.parsed_table, rows.labels):
        print()
        print_overview(evaluation, model.content)
