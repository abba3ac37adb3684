"""The `rulegen audit` command, which detects label errors."""

import argparse
from dataclasses import replace

import rulegen
from rulegen.cli import options
from rulegen.cli.input_rows import get_input_names, read_labelled_rows
from rulegen.cli.output import open_csv_output, print_json
from rulegen.data.parsing import apply_schema
from rulegen.data.schema import TextInput
from rulegen.fitted_model import load
from rulegen.model.content import Content

_DEFAULT_FOLD_COUNT = 5
_FIELDS = ("line", "label", "label_probability", "suggestion", "suggestion_probability", "reason")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `rulegen audit` to `parser`."""
    options.add_model_argument(parser)
    options.add_data_argument(parser)
    options.add_target_option(parser)
    options.add_keep_option(parser)
    parser.add_argument(
        "--folds",
        type=int,
        default=_DEFAULT_FOLD_COUNT,
        metavar="N",
        help=f"number of cross-validation folds (default: {_DEFAULT_FOLD_COUNT})",
    )
    parser.add_argument(
        "--jobs",
        type=int,
        default=-1,
        metavar="N",
        help="number of parallel workers (default: -1, all cores)",
    )
    options.add_output_option(parser)
    options.add_json_option(parser)


def run(arguments: argparse.Namespace) -> None:
    """Write the rows with suspected label errors as CSV, most suspect first."""
    options.check_output(arguments.output, arguments.model, arguments.data)
    model = load(arguments.model)
    inputs, passthrough_columns = model.content.inputs, arguments.keep
    labelled = read_labelled_rows(
        model, arguments, [*get_input_names(inputs), *passthrough_columns]
    )
    classifier = _build_classifier(model.content).set_params(n_jobs=arguments.jobs)
    table = replace(
        apply_schema(labelled.raw_table, inputs), is_parsed=False
    )  # each fold parses it again
    line_numbers = labelled.raw_table.origin.line_numbers
    assert line_numbers is not None
    rows = [
        [
            *(labelled.raw_table[name].texts[suspect.row] for name in passthrough_columns),
            int(line_numbers[suspect.row]),
            suspect.label,
            float(f"{suspect.probability:.3g}"),
            suspect.suggestion.label,
            float(f"{suspect.suggestion.probability:.3g}"),
            suspect.suggestion.short_reason,
        ]
        for suspect in rulegen.audit(classifier, table, labelled.labels, arguments.folds)
    ]
    header = options.build_header(passthrough_columns, _FIELDS)
    if arguments.json:
        print_json([dict(zip(header, row, strict=True)) for row in rows])
    if arguments.output or not arguments.json:
        with open_csv_output(arguments.output) as output:
            output.write_rows([header, *rows])


def _build_classifier(content: Content) -> rulegen.ScorecardClassifier:
    """Build a scorecard on the inputs of `content`, as the audit needs probabilities."""
    text_inputs = [schema for schema in content.inputs if isinstance(schema, TextInput)]
    binarizer = rulegen.Binarizer(
        text=[schema.name for schema in text_inputs],
        categorical=[schema.name for schema in content.inputs if schema.kind == "category"],
        tokens=text_inputs[0].tokens if text_inputs else "words",
    )
    groups = {rule.label: rule.members for rule in content.rules if rule.members}
    return rulegen.ScorecardClassifier(binarizer=binarizer, class_groups=groups or None)
