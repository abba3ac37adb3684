"""The `rulegen diff` command, which compares two models."""

import argparse
from collections import Counter
from collections.abc import Sequence
from typing import Any

from rulegen.cli import options
from rulegen.cli.input_rows import get_input_names, warn_about_new_values
from rulegen.cli.output import open_csv_output, print_json, print_table
from rulegen.common.formatting import escape_unprintable, format_count, format_term, format_weight
from rulegen.data.files.labels import read_labels
from rulegen.data.novelty import NewValues
from rulegen.data.schema import CategoryInput
from rulegen.data.table import Table
from rulegen.errors import InputError
from rulegen.export.text import format_metrics
from rulegen.fitted_model import Model, load
from rulegen.model.comparison import ModelDiff, compare_models
from rulegen.model.rule_diff import NUMERIC_FIELDS, RuleVersion

_MAX_PRINTED_ROWS = 20
_PREDICTION_FIELDS = ("old_prediction", "old_probability", "new_prediction", "new_probability")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `rulegen diff` to `parser`."""
    parser.add_argument("old", metavar="OLD", help="the model file to compare with")
    parser.add_argument("new", metavar="NEW", help="the changed model file")
    options.add_data_argument(parser, optional=True)
    options.add_target_option(parser)
    options.add_keep_option(parser)
    parser.add_argument(
        "-o", "--output", metavar="FILE", help="CSV file for all rows whose prediction changes"
    )
    options.add_json_option(parser)


def run(arguments: argparse.Namespace) -> None:
    """Print the differences between two models, and optionally write the changed rows."""
    for name in ("output", "keep", "target"):
        if arguments.data is None and getattr(arguments, name):
            raise InputError(f"--{name} requires DATA")
    if arguments.json and arguments.output == "-":
        raise InputError("--json and '--output -' cannot both write to standard output")
    options.check_output(arguments.output, arguments.old, arguments.new, arguments.data)
    models = [load(arguments.old), load(arguments.new)]
    if arguments.data is None:
        result, header, rows = compare_models(models, [], []), list[str](), list[list[Any]]()
    else:
        result, header, rows = _compare_on_data(models, arguments)
    if arguments.output:
        with open_csv_output(arguments.output) as output:
            output.write_rows([header, *rows])
    if arguments.json:
        print_json(
            vars(result)
            | {
                "changed_rows": [dict(zip(header, row, strict=True)) for row in rows],
                "old_metrics": [evaluation.to_dict() for evaluation in result.old_metrics],
                "new_metrics": [evaluation.to_dict() for evaluation in result.new_metrics],
            }
        )
    elif arguments.output != "-":
        _print_rules(result)
        if result.row_count is not None:
            _print_predictions(result, result.row_count, header, rows)


def _compare_on_data(
    models: Sequence[Model], arguments: argparse.Namespace
) -> tuple[ModelDiff, list[str], list[list[Any]]]:
    """Compare `models` on DATA. Also return the header and cells of the changed rows."""
    targets = [arguments.target or model.content.training.target for model in models]
    used_inputs = [source for model in models for source in model.scorer.evaluator.used_inputs]
    required_columns = [*get_input_names(used_inputs), *arguments.keep]
    required_columns += [arguments.target] if arguments.target else []
    # The schema names the optional columns, which include the targets.
    schema = [
        *(CategoryInput(target) for target in targets if target),
        *(source for model in models for source in model.content.inputs),
        *used_inputs,
    ]
    raw_table = options.build_source(arguments).read_table(
        list(dict.fromkeys(required_columns)),
        list({source.name: source for source in schema}.values()),
        include_others=True,
    )
    labels = [
        read_labels(raw_table, target, model.content.classes)
        if target and (arguments.target or _has_values(raw_table, target))
        else None
        for model, target in zip(models, targets, strict=True)
    ]
    counters = [NewValues() for _ in models]
    tables = [
        model.read(raw_table, counter) for model, counter in zip(models, counters, strict=True)
    ]
    for counter in counters:
        warn_about_new_values(counter)
    result = compare_models(models, tables, labels)

    line_numbers = raw_table.origin.line_numbers
    assert line_numbers is not None
    fields: dict[str, Any] = {"line": line_numbers.tolist()}
    if available_labels := [values for values in labels if values is not None]:
        fields["label"] = available_labels[-1]
    columns = [*(raw_table[name].texts for name in arguments.keep), *fields.values()]
    rows = [
        [column[change.row] for column in columns]
        + [getattr(change, name) for name in _PREDICTION_FIELDS]
        for change in result.changed_rows
    ]
    return result, options.build_header(arguments.keep, [*fields, *_PREDICTION_FIELDS]), rows


def _has_values(table: Table, name: str) -> bool:
    return name in table.names and bool(table[name].categories.names)


def _print_rules(result: ModelDiff) -> None:
    lines = [
        f"Rules: {len(result.added):,} added, {len(result.removed):,} removed, "
        f"{len(result.changed):,} changed, {result.unchanged_count:,} unchanged.",
        *(f"+ {_format_version(version)}" for version in result.added),
        *(f"- {_format_version(version)}" for version in result.removed),
    ]
    for change in result.changed:
        lines.append(f"~ {_format_version(change.new)}")
        fields = ", ".join(change.fields).replace("_", " ")
        lines.append(f"    {fields} changed from: {_format_version(change.old)}")
    if result.properties:
        lines += ["", "Other changes:"]
    for name, values in result.properties.items():
        lines.append(f"  {name}: {' -> '.join(map(_format_value, values))}")
    print(*map(escape_unprintable, lines), sep="\n")


def _format_version(version: RuleVersion) -> str:
    details = (
        f"{name.replace('_', ' ')} {_format_value(value)}"
        for name in ("voter", "position", *NUMERIC_FIELDS)
        if (value := getattr(version, name)) is not None
    )
    return f"{version.rule}  ({', '.join(details)})"


def _format_value(value: Any) -> str:
    if value is None:
        return "(none)"
    return format_weight(value) if isinstance(value, float) else format_term(value)


def _print_predictions(
    result: ModelDiff, row_count: int, header: Sequence[str], rows: Sequence[Sequence[Any]]
) -> None:
    print(f"\nThe prediction changes on {len(rows):,} of {format_count(row_count, 'row')}.")
    if rows:
        transitions = Counter(
            (change.old_prediction, change.new_prediction) for change in result.changed_rows
        )
        most_common = transitions.most_common(_MAX_PRINTED_ROWS)
        print_table(["old", "new", "rows"], [[*pair, count] for pair, count in most_common])
        print()
        print_table(header, rows[:_MAX_PRINTED_ROWS])
    if len(rows) > _MAX_PRINTED_ROWS:
        print(f"... and {len(rows) - _MAX_PRINTED_ROWS:,} more; --output writes them all.")
    for name, evaluations in (("Old", result.old_metrics), ("New", result.new_metrics)):
        if not evaluations:
            print(f"\n{name} model: no metrics, as DATA has no labels in its target column.")
        for evaluation in evaluations:
            suffix = " (training and test rows together)" if evaluation.kind == "mixed" else ""
            print(f"\n{name} model, on {evaluation.description}{suffix}:")
            print(*format_metrics(evaluation.overall), sep="\n")
            if evaluation.unknown_labels:
                unknown_rows = format_count(evaluation.unknown_labels, "row")
                print(f"Unknown labels count as errors: {unknown_rows}.")
