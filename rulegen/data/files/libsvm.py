"""Read LIBSVM files. Columns are named by index, the target is ``label``, and the default is 0."""

import io
from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from rulegen.common.input_limits import check_input_limit
from rulegen.data.files.request import Blocks, ReadRequest
from rulegen.data.files.text_file import open_lines
from rulegen.data.origin import Origin
from rulegen.data.table import build_sparse_table
from rulegen.errors import InputError

LABEL = "label"


def read_blocks(request: ReadRequest) -> Blocks:
    """Yield all rows in one sparse block."""
    content, line_numbers = io.BytesIO(), []
    with open_lines(request) as lines:
        for line_number, line in enumerate(lines, 1):
            if entries := line.partition("#")[0].strip():
                content.write(f"{entries}\n".encode())
                line_numbers.append(line_number)
    if not line_numbers:
        raise InputError(f"{request.path} is empty")
    content.seek(0)
    try:
        # Detecting the index base automatically could number each file's columns differently.
        matrix, labels = load_svmlight_file(content, zero_based=True)
    except (ValueError, OverflowError) as error:
        raise InputError(f"{request.path} is not valid LIBSVM: {error}") from None

    requested_indices = [int(name) for name in request.expected_columns if name.isdecimal()]
    width = max([matrix.shape[1], *(index + 1 for index in requested_indices)])
    check_input_limit("columns", width)
    matrix.resize(len(labels), width)
    first_index = 0 if 0 in requested_indices or (matrix.indices == 0).any() else 1
    full_table = build_sparse_table(
        sparse.hstack([matrix[:, first_index:], sparse.csr_matrix(labels[:, None])])
    )
    names = [*map(str, range(first_index, width)), LABEL]
    origin = Origin(request.path, np.array(line_numbers, np.int64))
    table = replace(full_table, names=names, has_names=True, origin=origin)
    column_indices = request.resolve_columns(names)
    yield table.select_columns([names[index] for index in column_indices.values()]).rename_columns(
        list(column_indices)
    )
