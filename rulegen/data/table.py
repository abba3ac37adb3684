"""A table of named, lazily converted columns over any supported input container."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from rulegen.common.bitsets import Indices
from rulegen.common.input_limits import check_input_limit
from rulegen.data.column import Column
from rulegen.data.origin import Origin
from rulegen.errors import InputError, make_unknown_name_error


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns, each converted on first access so that unused ones cost nothing.

    Attributes
    ----------
    load_column
        Returns the column at an index.
    has_names
        Whether the input had column names. Otherwise columns are matched by index.
    is_text_list
        Whether the input was a list of strings.
    sparse
        The underlying SciPy matrix in CSC format, if there is one.
    is_parsed
        Whether a schema has parsed every column.
    """

    names: Sequence[str]
    row_count: int
    load_column: Callable[[int], Column]
    has_names: bool = True
    is_text_list: bool = False
    sparse: Any = None
    origin: Origin = field(default_factory=Origin)
    is_parsed: bool = False
    _columns: dict[str, Column] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def from_columns(cls, columns: Sequence[Column], row_count: int, **attributes: Any) -> Self:
        """Build a table from `columns`. `attributes` sets the remaining fields."""
        return cls(
            [column.name for column in columns], row_count, columns.__getitem__, **attributes
        )

    @cached_property
    def column_indices(self) -> dict[str, int]:
        """The index of each column name."""
        indices = {name: index for index, name in enumerate(self.names)}
        if len(indices) < len(self.names):
            duplicate_name = Counter(self.names).most_common(1)[0][0]
            raise InputError(f"more than one column is named {duplicate_name!r}")
        return indices

    @cached_property
    def is_sparse_binary(self) -> bool:
        """Whether this is a sparse matrix of zeros and ones."""
        return self.sparse is not None and bool((self.sparse.data == 1).all())

    def __getitem__(self, name: str) -> Column:
        if name in self._columns:
            return self._columns[name]
        column = self.load_column(self.get_column_index(name))
        if column.name != name:
            column = replace(column, name=name)
        if self.sparse is None:  # caching sparse columns would build the dense matrix
            self._columns[name] = column
        return column

    def __len__(self) -> int:
        return self.row_count

    def get_column_index(self, name: str) -> int:
        """Return the index of the column `name`, or raise an error that suggests the closest."""
        if name not in self.column_indices:
            raise make_unknown_name_error("column", name, self.names)
        return self.column_indices[name]

    def check_trainable(self) -> None:
        """Reject a table that is empty or exceeds an input limit."""
        check_input_limit("rows to learn from", self.row_count, "fit on a sample")
        check_input_limit("columns", len(self.names))
        if not self.row_count:
            raise InputError("the training data has no rows")
        if not len(self.names):
            raise InputError(
                f"found 0 feature(s) (shape=({self.row_count}, 0)) "
                "while a minimum of 1 is required."
            )

    def set_feature_attributes(self, estimator: Any) -> None:
        """Set scikit-learn's `n_features_in_` and `feature_names_in_` on `estimator`."""
        estimator.n_features_in_ = len(self.names)
        vars(estimator).pop("feature_names_in_", None)
        if self.has_names:
            estimator.feature_names_in_ = np.array(self.names, object)

    def check_feature_count(self, estimator: Any) -> None:
        """Reject unnamed columns whose count differs from `estimator.n_features_in_`."""
        if (
            not (self.has_names or self.is_text_list)
            and len(self.names) != estimator.n_features_in_
        ):
            raise InputError(
                f"X has {len(self.names)} features, but {type(estimator).__name__} is expecting "
                f"{estimator.n_features_in_} features as input"
            )

    def rename_columns(self, names: Sequence[str]) -> Table:
        """Return the table with its columns renamed to `names`."""
        return replace(self, names=names)

    def select_columns(self, names: Sequence[str]) -> Table:
        """Return a table of the columns `names`."""
        column_indices = [self.get_column_index(name) for name in names]
        sparse = None if self.sparse is None else self.sparse[:, column_indices]
        return replace(
            self, names=names, load_column=lambda index: self[names[index]], sparse=sparse
        )

    def map_columns(self, convert: Callable[[Column], Column]) -> Table:
        """Return a table that applies `convert` to each column on first access."""
        return replace(self, load_column=lambda index: convert(self[self.names[index]]))

    def take(self, row_indices: slice | Indices) -> Table:
        """Return the rows at `row_indices`."""
        row_count = (
            len(range(self.row_count)[row_indices])
            if isinstance(row_indices, slice)
            else len(row_indices)
        )
        subset = replace(self, row_count=row_count, origin=self.origin.take(row_indices))
        if self.sparse is not None and not self.is_parsed:
            matrix = build_sparse_table(self.sparse[row_indices])
            return replace(subset, load_column=matrix.load_column, sparse=matrix.sparse)
        sparse = None if self.sparse is None else self.sparse[row_indices]
        return replace(
            subset,
            load_column=lambda index: self[self.names[index]].take(row_indices),
            sparse=sparse,
        )


def build_sparse_table(data: Any) -> Table:
    """Wrap the SciPy matrix `data` in a table that densifies one column at a time."""
    if data.ndim != 2:
        raise InputError(f"a sparse matrix must have 2 dimensions, got {data.ndim}")
    if data.dtype.kind == "c":
        raise InputError("Complex data not supported")
    matrix = data.tocsc(copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    names = make_positional_names(matrix.shape[1])

    def load_column(index: int) -> Column:
        entries = slice(*matrix.indptr[index : index + 2])
        values = np.zeros(matrix.shape[0], matrix.dtype)
        values[matrix.indices[entries]] = matrix.data[entries]
        return Column(names[index], values)

    return Table(names, matrix.shape[0], load_column, has_names=False, sparse=matrix)


def make_positional_names(column_count: int) -> list[str]:
    """Return scikit-learn's default names for `column_count` unnamed columns."""
    return [f"x{index}" for index in range(column_count)]
