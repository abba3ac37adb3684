"""The `rulegen report` command, which writes an HTML report."""

import argparse

from rulegen.cli import options
from rulegen.cli.input_rows import read_labelled_rows
from rulegen.common.atomic_write import open_atomic
from rulegen.common.formatting import escape_unprintable
from rulegen.export.report.page import render_report
from rulegen.fitted_model import load


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `rulegen report` to `parser`."""
    parser.epilog = "With DATA, the report includes metrics and quotes example rows."
    options.add_model_argument(parser)
    options.add_data_argument(parser, optional=True)
    options.add_target_option(parser)
    options.add_descriptions_option(parser)
    parser.add_argument("-o", "--output", metavar="FILE", required=True, help="HTML file to write")


def run(arguments: argparse.Namespace) -> None:
    """Render the report and write it atomically."""
    options.check_output(arguments.output, arguments.model, arguments.data, arguments.descriptions)
    model = load(arguments.model)
    rows = read_labelled_rows(model, arguments) if arguments.data else None
    page = render_report(model, options.load_descriptions(arguments, model.content.classes), rows)
    with open_atomic(arguments.output) as stream:
        stream.write(page.encode())
    print(f"Saved the report to {escape_unprintable(arguments.output)}.")
