"""Read a data file of any supported format into tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module

import numpy as np

from rulegen.common.input_limits import check_input_limit
from rulegen.data.column import Column
from rulegen.data.files.request import ReadRequest
from rulegen.data.files.units_and_totals import check_first_row, check_last_row
from rulegen.data.formats import DetectedFormats
from rulegen.data.parsing import scan_formats
from rulegen.data.schema import Input
from rulegen.data.table import Table
from rulegen.errors import InputError

# The module that reads each suffix. Any other file is read as delimited text.
_READERS = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], "workbook"),
    **dict.fromkeys([".jsonl", ".ndjson"], "json_lines"),
    ".parquet": "parquet",
    ".arff": "arff_file",
    ".libsvm": "libsvm",
}
_FORMAT_SCAN_ROWS = 200  # scanned in the columns that no rule uses, to detect formats


@dataclass(frozen=True)
class Source:
    """A data file and the options for opening it.

    Attributes
    ----------
    format_overrides
        The formats that the user specified, such as ``"comma"`` and ``"day-first"``.
    notes
        Messages for the user about how the file was read.
    """

    path: str
    encoding: str = "utf-8-sig"
    sheet: str | None = None
    has_header: bool = True
    format_overrides: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)

    def read_table(
        self,
        required_columns: Sequence[str],
        schema: Sequence[Input] = (),
        *,
        include_others: bool = False,
        min_rows: int = 1,
    ) -> Table:
        """Read all rows of `required_columns` and, with `include_others`, of all other columns.

        The names in a model's `schema` help to locate the header. A file with fewer than
        `min_rows` rows is rejected.
        """
        blocks, row_count = [], 0
        for block in self._read_checked_blocks(
            required_columns, schema, include_others=include_others, is_eager=True
        ):
            blocks.append(block)
            row_count += len(block)
            check_input_limit("rows to learn from", row_count, "use a sample")
        if row_count < min_rows:
            raise InputError(f"{self.path} has a header but no rows")
        table = _concatenate_blocks(blocks)
        if include_others:
            return _drop_empty_unnamed_columns(table, required_columns)
        return table.select_columns(list(dict.fromkeys(required_columns)))

    def read_blocks(
        self, required_columns: Sequence[str], schema: Sequence[Input]
    ) -> Iterator[Table]:
        """Yield the rows of `required_columns` in at least one block."""
        return self._read_checked_blocks(
            required_columns, schema, include_others=False, is_eager=False
        )

    def _read_checked_blocks(
        self,
        required_columns: Sequence[str],
        schema: Sequence[Input],
        *,
        include_others: bool,
        is_eager: bool,
    ) -> Iterator[Table]:
        request = ReadRequest(
            path=self.path,
            encoding=self.encoding,
            sheet=self.sheet,
            has_header=self.has_header,
            required_columns=required_columns,
            optional_columns=[column_input.name for column_input in schema],
            include_others=include_others,
            is_eager=is_eager,
            notes=self.notes,
        )
        name = self.path.lower().removesuffix(".gz")
        reader = next(
            (module for suffix, module in _READERS.items() if name.endswith(suffix)), "delimited"
        )
        detected_formats = DetectedFormats(set(self.format_overrides))
        blocks = (
            replace(block, origin=replace(block.origin, detected_formats=detected_formats))
            for block in import_module(f"{__package__}.{reader}").read_blocks(request)
        )
        block = next(blocks)
        may_have_non_data_rows = block.origin.uses_missing_markers
        if may_have_non_data_rows:
            check_first_row(block, schema)
            unused_inputs = [
                column_input
                for column_input in schema
                if column_input.name in block.column_indices
                and column_input.name not in required_columns
            ]
            scan_formats(block.take(slice(_FORMAT_SCAN_ROWS)), unused_inputs)
        for next_block in blocks:
            yield block
            block = next_block
        if may_have_non_data_rows:
            check_last_row(block)
        yield block


def _concatenate_blocks(blocks: Sequence[Table]) -> Table:
    if len(blocks) == 1:
        return blocks[0]
    names = blocks[-1].names  # the first block may have more
    columns = [
        Column(name, np.concatenate([block[name].values for block in blocks])) for name in names
    ]
    line_numbers = np.concatenate([block.origin.line_numbers for block in blocks])
    return Table.from_columns(
        columns, len(line_numbers), origin=replace(blocks[0].origin, line_numbers=line_numbers)
    )


def _drop_empty_unnamed_columns(table: Table, required_columns: Sequence[str]) -> Table:
    """Drop the empty unnamed columns of `table`, such as a trailing separator creates."""
    unnamed = (
        name
        for name in table.names
        if name.startswith("Unnamed: ") and name not in required_columns
    )
    empty = {name for name in unnamed if not table[name].categories.names}
    return (
        table.select_columns([name for name in table.names if name not in empty])
        if empty
        else table
    )
