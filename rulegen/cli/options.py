"""Arguments that several commands share."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from rulegen.common.atomic_write import check_writable
from rulegen.data.files.source import Source
from rulegen.errors import InputError
lazy from rulegen.data.files.descriptions import read_descriptions

_DEFAULT_TOLERANCE = 1e-6
# File formats that no command writes.
_UNSUPPORTED_OUTPUT_SUFFIXES = frozenset(
    ".xlsx .xlsm .xlsb .xls .ods .parquet .feather .arrow .jsonl .ndjson .tsv .arff .libsvm "
    ".xml .pdf .gz .bz2 .xz .zst".split()
)


def add_model_argument(parser: argparse.ArgumentParser) -> None:
    """Add MODEL, the file to load."""
    parser.add_argument("model", metavar="MODEL", help="a model file written by fit")


def add_data_argument(
    parser: argparse.ArgumentParser, *, optional: bool = False, multiple: bool = False
) -> None:
    """Add DATA and the options that control its parsing. `multiple` allows several files."""
    parser.add_argument(
        "data",
        metavar="DATA",
        nargs="+" if multiple else "?" if optional else None,
        help="a CSV, TSV, xlsx, Parquet, JSON Lines, ARFF or LIBSVM file; - for standard input",
    )
    add_parsing_options(parser)


def add_parsing_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that `build_source` reads."""
    _add_encoding(parser)
    parser.add_argument(
        "--no-header",
        action="store_true",
        help="read the first row as data, and name the columns 1, 2, ...",
    )
    parser.add_argument("--sheet", metavar="NAME", help="worksheet to read (default: detected)")
    parser.add_argument(
        "--decimal",
        choices=["point", "comma"],
        help="decimal separator of ambiguous numbers (default: detected)",
    )
    parser.add_argument(
        "--dates",
        choices=["day-first", "month-first"],
        help="field order of ambiguous dates (default: detected)",
    )


def _add_encoding(parser: argparse.ArgumentParser) -> None:
    if parser.get_default("encoding") is None:
        parser.add_argument(
            "--encoding", default="utf-8-sig", help="encoding of text files (default: UTF-8)"
        )


def build_source(arguments: argparse.Namespace) -> Source:
    """Build the `Source` for the DATA file and the parsing options in `arguments`."""
    return Source(
        path=arguments.data,
        encoding=arguments.encoding,
        sheet=arguments.sheet,
        has_header=not arguments.no_header,
        format_overrides=tuple(filter(None, (arguments.decimal, arguments.dates))),
    )


def add_keep_option(parser: argparse.ArgumentParser) -> None:
    """Add `--keep`, for columns that pass through to the output."""
    parser.add_argument(
        "--keep",
        metavar="COL",
        nargs="+",
        action="extend",
        default=[],
        help="input columns to copy to the output",
    )


def build_header(passthrough_columns: Sequence[str], fields: Sequence[str]) -> list[str]:
    """Join `passthrough_columns` and `fields`, prefixing colliding names with ``input_``."""
    return [*(f"input_{name}" if name in fields else name for name in passthrough_columns), *fields]


def add_output_option(parser: argparse.ArgumentParser) -> None:
    """Add `-o`, for a command that otherwise prints."""
    parser.add_argument(
        "-o", "--output", metavar="FILE", help="file to write (default: standard output)"
    )


def add_descriptions_option(parser: argparse.ArgumentParser) -> None:
    """Add `--descriptions`, which `load_descriptions` reads."""
    parser.add_argument(
        "--descriptions", metavar="FILE", help="table of labels and their descriptions"
    )
    _add_encoding(parser)


def load_descriptions(arguments: argparse.Namespace, labels: Sequence[object]) -> dict[object, str]:
    """Load the descriptions of `labels` from the `--descriptions` file, if there is one."""
    path = arguments.descriptions
    return read_descriptions(Source(path, arguments.encoding), labels) if path else {}


def add_target_option(parser: argparse.ArgumentParser) -> None:
    """Add `--target`, which defaults to the model's target column."""
    parser.add_argument(
        "--target", metavar="COL", help="label column (default: that of the training data)"
    )


def add_tolerance_option(parser: argparse.ArgumentParser) -> None:
    """Add `--tolerance`, for commands that verify solver results."""
    parser.add_argument(
        "--tolerance",
        type=float,
        default=_DEFAULT_TOLERANCE,
        metavar="X",
        help=f"numerical tolerance of the solver (default: {_DEFAULT_TOLERANCE})",
    )


def add_json_option(parser: argparse.ArgumentParser) -> None:
    """Add `--json`, which selects JSON output."""
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")


def read_text(path: str) -> str:
    """Read the UTF-8 text file at `path`."""
    try:
        return Path(path).read_text("utf-8-sig")
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text; convert it to UTF-8") from None


def check_output(output: str | None, *inputs: str | None) -> None:
    """Raise if `output` is unwritable, has an unsupported suffix, or is one of `inputs`."""
    if output is None:
        return
    check_writable(output)
    for path in filter(None, inputs):
        if Path(output).is_file() and Path(path).exists() and Path(output).samefile(path):
            raise InputError(f"the output would overwrite the input {path}")
    if (suffix := Path(output).suffix.lower()) in _UNSUPPORTED_OUTPUT_SUFFIXES:
        raise InputError(
            f"cannot write {output}: rulegen does not write {suffix} files; "
            "tables are written as .csv, models as .json and reports as .html"
        )
