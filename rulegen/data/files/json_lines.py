"""Read JSON Lines files, with one object per line. An absent key is a missing value."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from rulegen.data.column import Column
from rulegen.data.files.header import resolve_column_names
from rulegen.data.files.request import BLOCK_CELLS, Blocks, ReadRequest
from rulegen.data.files.text_file import LineReader, open_lines
from rulegen.data.origin import Origin
from rulegen.data.table import Table
from rulegen.errors import InputError

_Records = dict[int, dict[str, Any]]  # by line number

# Columns are dense, so their size is rows times keys. A large table must not be nearly empty.
_MAX_SPARSE_CELLS = 10_000_000
_MAX_CELLS_PER_VALUE = 100


def read_blocks(request: ReadRequest) -> Blocks:
    """Yield the objects of the file in blocks. The keys of the first block are the columns."""
    with open_lines(request) as lines:
        for batch_index, records in enumerate(_read_batches(lines, request)):
            keys = list(dict.fromkeys(key for record in records.values() for key in record))
            if batch_index == 0:
                if not records:
                    raise InputError(f"{request.path} is empty")
                names = list(request.resolve_columns(keys))
                _check_density(records, len(names), request.path)
            elif not records:
                return
            key_by_name = dict(
                zip(resolve_column_names(keys, request.expected_columns), keys, strict=True)
            )
            columns = []
            for name in names:
                key = key_by_name.get(name, name)
                cells = [record.get(key) for record in records.values()]
                if {list, dict}.isdisjoint(map(type, cells)):
                    columns.append(Column(name, np.fromiter(cells, object, len(cells))))
                else:
                    request.skip_column(name, "lists or records")
            origin = Origin(request.path, np.array(list(records), np.int64))
            yield Table.from_columns(columns, len(records), origin=origin)


def _check_density(records: _Records, column_count: int, path: str) -> None:
    value_count = sum(map(len, records.values()))
    if len(records) * column_count > max(_MAX_SPARSE_CELLS, _MAX_CELLS_PER_VALUE * value_count):
        raise InputError(
            f"{path} has {column_count:,} distinct keys in {len(records):,} rows, but only "
            f"{value_count:,} values. Each key becomes a column: select columns with --features, "
            "or store varying keys as values"
        )


def _read_batches(lines: LineReader, request: ReadRequest) -> Iterator[_Records]:
    """Yield batches of records. An eager request gets one batch, so that no key is missed."""
    records: _Records = {}
    cell_count = 0
    for line_number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        records[line_number] = _parse_record(line, f"{request.path}, line {line_number}")
        cell_count += len(records[line_number]) + 1
        if (lines.check_block_boundary() or cell_count >= BLOCK_CELLS) and not request.is_eager:
            yield records
            records, cell_count = {}, 0
    yield records


def _parse_record(line: str, location: str) -> dict[str, Any]:
    try:
        record = json.loads(line)  # unlike stricter parsers, it accepts NaN, which Python writes
    except (ValueError, RecursionError) as error:
        raise InputError(f"{location}: not a JSON object on one line ({error})") from None
    if not isinstance(record, dict):
        raise InputError(
            f"{location}: each line must be a JSON object, got {type(record).__name__}"
        )
    return record
