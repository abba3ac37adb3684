"""Read Weka's ARFF files, dense or sparse, and KEEL's dialect. Attributes keep their types."""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import Any

import arff
import numpy as np

from rulegen.data.column import Column
from rulegen.data.files.request import Blocks, ReadRequest
from rulegen.data.files.text_file import open_lines
from rulegen.data.origin import Origin
from rulegen.data.table import Table
from rulegen.errors import InputError

_QUOTED = r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+\""""
# A percent sign inside an unquoted value, as in 50%, does not start a comment.
_QUOTED_OR_COMMENT = re.compile(rf"""({_QUOTED})|(?<![^\s'"}}])%.*""")
_QUOTED_OR_KEEL_NULL = re.compile(rf"({_QUOTED})|<null>")
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)")
_NUMERIC_TYPE = re.compile(r"(?i)(?:integer|real|numeric)\s*(?:[\[(].*)?")  # KEEL adds a range
_STRING_TYPE = re.compile(r"(?i)date\b.*|\{\s*\}")
_INSTANCE_WEIGHT = re.compile(r"(?:,|(?<=\}))\s*+\{\s*+([-+.\deE]++)\s*+\}$")
_MAX_MESSAGE_CHARACTERS = 60
_ERROR_CAUSES = {
    arff.BadAttributeName: "duplicate attribute name",
    arff.BadAttributeType: "the attribute type must be numeric, nominal, string or date",
    arff.BadDataFormat: "the values do not match the number of attributes",
    arff.BadNominalValue: "a nominal value is not declared by its attribute",
    arff.BadNumericalValue: "a numeric attribute has a non-numeric value",
}


def read_blocks(request: ReadRequest) -> Blocks:
    """Yield all rows in one block."""
    with open_lines(request) as lines:
        yield parse_table(lines, request)


def parse_table(lines: Iterable[str], request: ReadRequest) -> Table:
    """Parse the `lines` of an ARFF or KEEL file into the requested columns."""
    normalized_lines = _NormalizedLines(lines, request)
    try:
        document = arff.load(iter(normalized_lines), return_type=arff.DENSE_GEN)
        records = [(normalized_lines.line_number, row) for row in document["data"]]
    except UnicodeError, InputError:
        raise
    except (arff.ArffException, ValueError, csv.Error) as error:
        cause = _ERROR_CAUSES.get(type(error), "syntax error or missing section")
        raise InputError(
            f"{request.path}, line {normalized_lines.line_number}: not valid ARFF ({cause}): "
            f"{normalized_lines.line[:_MAX_MESSAGE_CHARACTERS]!r}"
        ) from None
    attributes = document["attributes"]
    columns = []
    for name, index in request.resolve_columns([name for name, _ in attributes]).items():
        cells: Any = np.fromiter((row[index] for _, row in records), object, len(records))
        is_nominal = isinstance(attributes[index][1], list)
        columns.append(Column(name, cells, is_categorical=is_nominal))
    origin = Origin(request.path, np.array([line for line, _ in records], np.int64))
    return Table.from_columns(columns, len(records), origin=origin)


class _NormalizedLines:
    """Lines rewritten to the subset of ARFF that liac-arff parses. Tracks the current line."""

    def __init__(self, lines: Iterable[str], request: ReadRequest) -> None:
        self._lines = lines
        self._request = request
        self.line_number = 1
        self.line = ""

    def __iter__(self) -> Iterator[str]:
        is_data = False
        for line_number, line in enumerate(map(str.strip, self._lines), 1):
            self.line_number, self.line = line_number, line
            if "%" in line:
                line = _QUOTED_OR_COMMENT.sub(r"\1", line).rstrip()
            yield self._normalize_row(line) if is_data else _normalize_declaration(line)
            is_data = is_data or line.lower().startswith("@data")

    def _normalize_row(self, line: str) -> str:
        if "<null>" in line:
            line = _QUOTED_OR_KEEL_NULL.sub(lambda match: match[1] or "?", line)
        if not (line.endswith("}") and (weight := _INSTANCE_WEIGHT.search(line))):
            return line
        # Weights cannot change a prediction, but they would change a fit or a metric.
        if self._request.is_eager and float(weight[1]) != 1:
            raise InputError(
                f"{self._request.path}, line {self.line_number}: ARFF instance weights are not "
                f"supported, got {{{weight[1]}}}; remove them, or use sample_weight in Python"
            )
        return line[: weight.start()].rstrip()


def _normalize_declaration(line: str) -> str:
    if line.lower().startswith("@relation"):  # the name is unused, and often has unquoted spaces
        return "@relation data"
    if not (attribute := _ATTRIBUTE.fullmatch(line)):
        return line
    name, declared_type = attribute.groups()
    # liac-arff has no date type, and truncates the values of an integer attribute.
    if _NUMERIC_TYPE.fullmatch(declared_type):
        declared_type = "numeric"
    elif _STRING_TYPE.fullmatch(declared_type):
        declared_type = "string"
    return f"@attribute {name} {declared_type}"
