"""Read Parquet files. Cells keep their types, and only the requested columns are loaded."""

from pathlib import Path
from typing import Any

import numpy as np

from rulegen.common.input_limits import check_input_limit
from rulegen.data.files.request import BLOCK_CELLS, Blocks, ReadRequest
from rulegen.data.frames import to_column
from rulegen.data.origin import Origin
from rulegen.data.table import Table
from rulegen.errors import InputError

_FIRST_LINE = 2  # rows are numbered as they would be in a CSV file


def read_blocks(request: ReadRequest) -> Blocks:
    """Yield the rows of the file in blocks, or in one block if `request.is_eager`."""
    try:
        from pyarrow import ArrowException, parquet
    except ImportError:
        raise InputError('reading Parquet requires pyarrow: pip install ".[parquet]"') from None
    with Path(request.path).open("rb") as stream:
        try:
            file = parquet.ParquetFile(stream, page_checksum_verification=True)
            yield from _read_file_blocks(file, request)
        except (ArrowException, OSError, UnicodeError) as error:  # a corrupt page is an OSError
            cause = " ".join(str(error).split())
            raise InputError(f"{request.path} is not a readable Parquet table: {cause}") from None


def _read_file_blocks(file: Any, request: ReadRequest) -> Blocks:
    from pyarrow import types

    # pandas stores its index as a column of this name.
    fields = [field for field in file.schema_arrow if not field.name.startswith("__index_")]
    stored_names = {}
    for name, index in request.resolve_columns([field.name for field in fields]).items():
        field_type = fields[index].type
        is_binary = types.is_binary(field_type) or types.is_large_binary(field_type)
        if types.is_nested(field_type) or (is_binary and name not in request.required_columns):
            request.skip_column(name, "binary data" if is_binary else "lists or records")
        else:
            stored_names[name] = fields[index].name

    selected_names, row_count = list(stored_names.values()), file.metadata.num_rows
    if request.is_eager:
        check_input_limit("rows to learn from", row_count, "use a sample")
    if request.is_eager or not row_count or not selected_names:
        batches = [file.read(selected_names)]
    else:
        batches = file.iter_batches(
            max(1, BLOCK_CELLS // len(selected_names)), columns=selected_names
        )
    line_number = _FIRST_LINE
    for batch in batches:
        batch.validate(full=True)  # corrupt dictionary indices or text must not reach NumPy
        columns = [
            to_column(name, batch.column(stored_name)) for name, stored_name in stored_names.items()
        ]
        line_numbers = np.arange(line_number, line_number + batch.num_rows)
        yield Table.from_columns(
            columns, len(line_numbers), origin=Origin(request.path, line_numbers)
        )
        line_number += len(line_numbers)
