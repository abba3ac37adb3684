"""Validate and encode the labels and class weights of a fit."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from sklearn.exceptions import DataConversionWarning

from rulegen.common.bitsets import Flags, Floats, Indices
from rulegen.common.formatting import format_count
from rulegen.common.parameter_validation import check_count, check_positive
from rulegen.data.categories import find_label_indices
from rulegen.data.column import format_cell
from rulegen.errors import InputError, make_unknown_name_error
from rulegen.model.rule import Label

TINY_CLASS_SIZE = 3  # only a class of at most this many rows may have a rule of support 1
_INT64_LIMIT = 2**63


class ClassGroup(NamedTuple):
    """Classes that one rule can vote for together."""

    name: str
    class_indices: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Labels:
    """Encoded labels: row i has the label ``classes[codes[i]]``, and `classes` is sorted."""

    classes: NDArray[Any]
    codes: Indices

    @cached_property
    def names(self) -> tuple[Label, ...]:
        """The classes as plain Python values."""
        return tuple(
            label.item() if isinstance(label, np.generic) else label for label in self.classes
        )

    @property
    def sizes(self) -> Indices:
        """The number of rows of each class."""
        return np.bincount(self.codes, minlength=len(self.classes))

    def take(self, rows: Indices) -> Labels:
        """Return the labels of `rows`, dropping the classes that have no row left."""
        y_encoded = self.codes[rows]
        is_present = np.bincount(y_encoded, minlength=len(self.classes)) > 0
        return Labels(self.classes[is_present], (is_present.cumsum() - 1)[y_encoded])

    def filter_rare_classes(self, min_class_size: int) -> tuple[Flags, tuple[str, ...]]:
        """Return a mask of rows whose class has `min_class_size` rows, and a note on the rest."""
        check_count("min_class_size", min_class_size)
        is_rare = (self.sizes < min_class_size) & (self.sizes > 0)
        if is_rare.any() and (self.sizes >= min_class_size).sum() < 2:
            raise InputError(
                f"fewer than two classes have at least min_class_size={min_class_size} rows"
            )
        note = (
            f"Dropped {format_count(int(is_rare.sum()), 'class')} with fewer than {min_class_size} "
            f"rows ({format_count(int(self.sizes[is_rare].sum()), 'row')})."
        )
        notes = (note,) if is_rare.any() else ()
        return ~is_rare[self.codes], notes

    def get_class_index(self, label: object, setting: str) -> int:
        """Return the index of `label`, matched by value or text. Errors name `setting`."""
        (class_index,) = find_label_indices(self.names, [label])
        if class_index < 0:
            raise InputError(
                f"{setting}: {make_unknown_name_error('class', format_cell(label), self.names)}"
            )
        return class_index


def encode_labels(y: Any, row_count: int) -> Labels:
    """Validate and encode `y`, which must have `row_count` labels: all strings or all integers."""
    if y is None:
        raise InputError("fitting requires y to be passed, but the target y is None")
    values = np.array(y, object) if isinstance(y, list | tuple) else np.asarray(y)
    if values.ndim == 2 and values.shape[1] == 1:
        if isinstance(y, np.ndarray):  # scikit-learn's convention; no warning for a frame
            message = "A column-vector y was passed when a 1d array was expected"
            warnings.warn(message, DataConversionWarning, stacklevel=2)
        values = values[:, 0]
    if values.ndim != 1:
        raise InputError(f"y must be one column of labels, got shape {values.shape}")
    if len(values) != row_count:
        raise InputError(f"y has {len(values)} labels, but X has {row_count} rows")

    row_labels = values.tolist()
    try:
        distinct = set(row_labels)
    except TypeError:
        raise InputError(
            "Unknown label type: y must have one label per row, got a list; "
            "fit a model for each tag"
        ) from None
    if blanks := {label for label in distinct if not format_cell(label).strip()}:
        # Only NaN differs from itself.
        row = next(
            row for row, label in enumerate(row_labels, 1) if label in blanks or label != label
        )
        raise InputError(f"row {row} has no label: y contains NaN or an empty value")
    _check_types(distinct)
    classes = sorted(distinct)
    class_indices = {label: index for index, label in enumerate(classes)}
    y_encoded = np.fromiter(map(class_indices.__getitem__, row_labels), np.int64, len(row_labels))
    keeps_type = values.dtype != object or not classes or isinstance(classes[0], str)
    return Labels(np.array(classes, values.dtype if keeps_type else None), y_encoded)


def _check_types(labels: set[Any]) -> None:
    if all(isinstance(label, str) for label in labels):
        return
    if not all(
        isinstance(label, int | float | np.bool_ | np.integer | np.floating) for label in labels
    ):
        types = ", ".join(sorted({type(label).__name__ for label in labels}))
        raise InputError(f"Unknown label type: y must be all text or all numbers, got {types}")
    if any(isinstance(label, int) and abs(label) >= _INT64_LIMIT for label in labels):
        raise InputError(
            f"y has a label too large for a 64-bit integer (magnitude >= {_INT64_LIMIT}); "
            "pass the labels as text"
        )
    for label in labels:
        if not float(label).is_integer():
            raise InputError(
                f"Unknown label type: continuous. Numeric labels in y must be integers, got {label}"
            )


def compute_class_factors(class_weight: Any, labels: Labels, weights: Floats) -> Floats:
    """Return each class's weight factor for a `class_weight` of None, "balanced" or a dict."""
    factors = np.ones(len(labels.classes))
    if class_weight == "balanced":
        totals = np.bincount(labels.codes, weights, len(factors))
        np.divide(totals.sum(), np.count_nonzero(totals) * totals, out=factors, where=totals > 0)
    elif isinstance(class_weight, dict):
        class_indices = find_label_indices(labels.names, class_weight)
        # As in scikit-learn, a fold may lack a class if the others all have their weights.
        has_every_class = set(class_indices) >= set(range(len(factors)))
        for class_index, (label, factor) in zip(class_indices, class_weight.items(), strict=True):
            check_positive(f"class_weight[{label!r}]", factor)
            if class_index >= 0 or not has_every_class:
                factors[labels.get_class_index(label, "class_weight")] = factor
    elif class_weight is not None:
        raise InputError(f"class_weight must be None, 'balanced' or a dict, got {class_weight!r}")
    return factors
