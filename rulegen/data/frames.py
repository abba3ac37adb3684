"""Convert data frames, Arrow tables, arrays and lists to tables.

Types are detected by duck typing, so a frame library is imported only if the input comes from it.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rulegen.data.column import Categories, Column, format_category
from rulegen.data.table import Table, build_sparse_table, make_positional_names
from rulegen.errors import CellTypeError, InputError

TEXT_COLUMN = "text"  # the name given to a bare list of strings
_MAX_EXACT_INTEGER = 2**53  # float64 represents every integer up to this


def to_table(data: Any) -> Table:
    """Convert a pandas, polars or Arrow table, dict of columns, matrix or text list to a table."""
    if isinstance(data, Table):
        return data
    if isinstance(data, str | bytes) or data is None:
        raise InputError(f"expected a table or a list of texts, got {type(data).__name__}")
    if _get_library_name(data) == "polars" and hasattr(data, "collect"):
        raise InputError("expected a polars DataFrame, got a LazyFrame; call collect() first")
    if hasattr(data, "tocsc"):
        return build_sparse_table(data)
    if hasattr(data, "iloc") and data.ndim == 2:
        names = [str(name) for name in data.columns]
        return Table(names, len(data), lambda index: to_column(names[index], data.iloc[:, index]))
    if hasattr(data, "to_series") and hasattr(data, "columns"):
        names = data.columns
        return Table(names, len(data), lambda index: to_column(names[index], data.to_series(index)))
    if _get_library_name(data) == "pyarrow" and hasattr(data, "column_names"):
        names = data.column_names
        return Table(names, len(data), lambda index: to_column(names[index], data.column(index)))
    if isinstance(data, Mapping):
        return _convert_mapping(data)
    return _convert_array(data)


def to_column(name: str, data: Any) -> Column:
    """Convert the series, array or list `data` to a column, keeping the cell types."""
    if isinstance(data, Column):
        return data
    if isinstance(data, np.ndarray):
        return Column(name, data)
    match _get_library_name(data):
        case "pandas":
            return _convert_pandas(name, data)
        case "polars":
            return _convert_polars(name, data)
        case "pyarrow":
            return _convert_arrow(name, data)
    return Column(name, np.fromiter(data, object))


def _get_library_name(data: Any) -> str:
    return type(data).__module__.partition(".")[0]


def _build_categorical_column(name: str, levels: Any, codes: Any, *, ordered: bool) -> Column:
    """Build a column from the `levels` and `codes` of a categorical dtype."""
    names = list(map(format_category, levels))
    categories = Categories.from_spellings(names, codes)
    order = tuple(names) if ordered else ()
    return Column(name, categories.codes, categories.names, is_categorical=True, order=order)


def _convert_pandas(name: str, series: Any) -> Column:
    dtype = series.dtype
    cells = getattr(series, "array", series)
    if dtype.name == "category":
        return _build_categorical_column(name, dtype.categories, cells.codes, ordered=dtype.ordered)
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return Column(name, np.asarray(series))
    if dtype.name.endswith("[pyarrow]"):
        return _convert_arrow(name, cells.__arrow_array__())
    if dtype.kind == "M":  # with a time zone
        return Column(name, series.to_numpy("datetime64[us]", na_value=np.datetime64("NaT")))
    if dtype.kind == "f" and hasattr(dtype, "numpy_dtype"):
        return Column(name, series.to_numpy(dtype.numpy_dtype, na_value=np.nan))
    if dtype.kind in "iu" and hasattr(dtype, "numpy_dtype") and not cells.isna().any():
        return Column(name, series.to_numpy(dtype.numpy_dtype))
    if dtype.kind in "iuf":
        return _build_nullable_integer_column(
            name, series.to_numpy(np.float64, na_value=np.nan), series.tolist
        )
    return Column(name, series.to_numpy(object, na_value=None))


def _convert_polars(name: str, series: Any) -> Column:
    type_name = str(series.dtype.base_type())
    if series.dtype.is_nested():
        raise CellTypeError(
            f"column {name!r} has the nested type {series.dtype}, not scalar values"
        )
    # NumPy has neither nullable nor 128-bit integers.
    if series.dtype.is_integer() and (series.has_nulls() or type_name in ("Int128", "UInt128")):
        return _build_nullable_integer_column(name, series.cast(float).to_numpy(), series.to_list)
    order = tuple(series.dtype.categories) if type_name == "Enum" else ()
    is_categorical = type_name in ("Enum", "Categorical")
    return Column(name, series.to_numpy(), is_categorical=is_categorical, order=order)


def _convert_arrow(name: str, array: Any) -> Column:
    from pyarrow import types

    if types.is_dictionary(array.type):
        combined = array.combine_chunks() if hasattr(array, "chunks") else array
        codes = combined.indices.cast("int64").fill_null(-1).to_numpy()
        return _build_categorical_column(
            name, combined.dictionary.to_pylist(), codes, ordered=array.type.ordered
        )
    if types.is_time64(array.type):  # datetime.time has no nanoseconds
        array = array.cast("time64[us]", safe=False)
    values = array.to_numpy(zero_copy_only=False)
    if types.is_integer(array.type) and array.null_count:
        return _build_nullable_integer_column(name, values, array.to_pylist)
    return Column(name, values)


def _build_nullable_integer_column(name: str, floats: Any, get_exact_cells: Any) -> Column:
    """Store nullable integers as `floats`, or as objects if float64 would lose precision."""
    if (np.abs(floats) >= _MAX_EXACT_INTEGER).any():
        return Column(name, np.fromiter(get_exact_cells(), object))
    return Column(name, floats)


def _convert_mapping(data: Mapping[Any, Any]) -> Table:
    columns = [to_column(str(name), cells) for name, cells in data.items()]
    lengths = set(map(len, columns))
    if len(lengths) > 1:
        raise InputError(f"the columns must have equal length, got lengths {sorted(lengths)}")
    return Table.from_columns(columns, max(lengths, default=0))


def _convert_array(data: Any) -> Table:
    # Lists become object arrays: fixed-width strings would turn numbers into text, and waste space.
    array = np.array(data, object) if isinstance(data, list | tuple) else np.asarray(data)
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported")
    if array.ndim == 2:
        names = make_positional_names(array.shape[1])
        return Table(
            names, len(array), lambda index: Column(names[index], array[:, index]), has_names=False
        )
    if array.ndim == 1 and (not len(array) or _has_text(array)):
        name = getattr(data, "name", None)
        column = Column(name if name and isinstance(name, str) else TEXT_COLUMN, array)
        return Table(
            [column.name], len(array), lambda _: column, has_names=False, is_text_list=True
        )
    raise InputError(
        f"expected rows of equal length or a list of texts, got an array of shape {array.shape}. "
        "Reshape your data with reshape(-1, 1) for one column, or reshape(1, -1) for one row."
    )


def _has_text(array: Any) -> bool:
    is_text_dtype = array.dtype.kind in "OUT"
    return is_text_dtype and any(isinstance(cell, str) or cell is None for cell in array)
