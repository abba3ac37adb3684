"""The `rulegen export` command, which writes CSV or SQL."""

import argparse
from dataclasses import replace

from rulegen.cli import options
from rulegen.cli.input_rows import get_input_names, warn_about_new_values
from rulegen.cli.output import open_csv_output
from rulegen.common.atomic_write import open_atomic
from rulegen.data.novelty import NewValues
from rulegen.data.schema import override_formats
from rulegen.errors import InputError
from rulegen.export.frames import generate_rule_rows, get_rule_columns
from rulegen.export.sql.dialects import DIALECTS
from rulegen.export.sql.syntax import is_control_character
from rulegen.fitted_model import Model, load


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `rulegen export` to `parser`."""
    parser.epilog = "With DATA, it lists the rows that each rule covers instead."
    options.add_model_argument(parser)
    options.add_data_argument(parser, optional=True)
    options.add_keep_option(parser)
    parser.add_argument("--sql", metavar="TABLE", help="write an SQL query that scores this table")
    parser.add_argument(
        "--dialect",
        choices=DIALECTS,
        default="sqlite",
        help="SQL dialect of the query (default: sqlite)",
    )
    options.add_output_option(parser)


def run(arguments: argparse.Namespace) -> None:
    """Write the SQL query, the covered rows or the rule table."""
    options.check_output(arguments.output, arguments.model, arguments.data)
    model = load(arguments.model)
    if arguments.sql is not None and arguments.data:
        raise InputError(f"--sql takes no DATA argument, got {arguments.data!r}")
    if arguments.sql is not None:
        inputs = (
            override_formats(schema, arguments.decimal, arguments.dates)
            for schema in model.content.inputs
        )
        model = Model(replace(model.content, inputs=tuple(inputs)))
        _write_query(model.to_sql(arguments.sql, arguments.dialect) + ";\n", arguments.output)
    elif arguments.data:
        _write_covered_rows(model, arguments)
    else:
        with open_csv_output(arguments.output) as output:
            output.write_rows([get_rule_columns(model.content), *generate_rule_rows(model.content)])


def _write_query(query: str, output: str | None) -> None:
    if output is not None:
        with open_atomic(output) as stream:
            stream.write(query.encode())
    elif any(map(is_control_character, set(query) - {"\n"})):
        raise InputError("a column name contains control characters; write the query with -o FILE")
    else:
        print(query, end="")


def _write_covered_rows(model: Model, arguments: argparse.Namespace) -> None:
    required_columns = [*get_input_names(model.scorer.evaluator.used_inputs), *arguments.keep]
    table, new_values = (
        options.build_source(arguments).read_table(required_columns, model.content.inputs),
        NewValues(),
    )
    covered = model.covered_rows(model.read(table, new_values))
    warn_about_new_values(new_values)
    assert table.origin.line_numbers is not None
    line_numbers = table.origin.line_numbers.tolist()
    passthrough_columns = [table[name].texts for name in arguments.keep]
    with open_csv_output(arguments.output) as output:
        output.write_rows([options.build_header(arguments.keep, ["line", "rule"])])
        for rule, rows in [*enumerate(covered.by_rule, 1), ("default", covered.default)]:
            output.write_rows(
                [*(column[row] for column in passthrough_columns), line_numbers[row], rule]
                for row in rows
            )
