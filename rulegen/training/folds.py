"""Build cross-validation folds, to select hyperparameters and to estimate a model's metrics."""

import math
from dataclasses import dataclass, replace

import numpy as np

from rulegen.binarization.cuts import Target
from rulegen.common.bitsets import Floats, Indices
from rulegen.pricing.matrix import LiteralMatrix
from rulegen.training.dataset import Dataset

MIN_CROSS_VALIDATION_ROWS = 30  # fewer rows cannot distinguish two models
_TARGET_VALIDATION_ROWS = 1_500  # folds are added until they validate about this many rows
_PART_COUNT = 5
_MAX_VALIDATION_CELLS = 2_000_000  # rows times classes that a fold scores


@dataclass(frozen=True, eq=False)
class Fold:
    """One split of the data into training and validation rows.

    Attributes
    ----------
    data
        All the rows, so that folds share one matrix. Only training rows have weight.
    validation_rows, validation_weights
        The validation rows, and their weights.
    """

    data: Dataset
    validation_rows: Indices
    validation_weights: Floats

    @property
    def validation_classes(self) -> Indices:
        """The class indices of the validation rows."""
        return self.data.labels.codes[self.validation_rows]


def make_folds(
    data: Dataset, small_data_fold_count: int = _PART_COUNT, min_minority_rows: int = 60
) -> list[Fold]:
    """Build as many folds as the size of `data` requires, each validating a fifth of the rows.

    Data that needs all its folds is split into `small_data_fold_count` parts instead. Folds are
    also added until they validate `min_minority_rows` rows outside the most frequent class.
    """
    if not data.splitter.is_user_defined:
        if data.repeats.has_frequency_weights and not data.splitter.has_groups:
            validation_weights = data.weights / _PART_COUNT
            return [_make_fold(data, data.weights - validation_weights, validation_weights)]
        if data.n_rows < MIN_CROSS_VALIDATION_ROWS:
            return []
    minority_count = max(data.n_rows - int(data.labels.sizes.max()), 1)
    needed_fraction = max(_TARGET_VALIDATION_ROWS / data.n_rows, min_minority_rows / minority_count)
    if data.splitter.has_groups:  # they are the independent observations, and they are few
        needed_fraction *= data.splitter.mean_group_size
        small_data_fold_count = _PART_COUNT
    part_count, fold_count = _PART_COUNT, math.ceil(needed_fraction * _PART_COUNT)
    if fold_count >= small_data_fold_count:
        part_count = fold_count = small_data_fold_count
    return [
        _make_fold(data, data.weights * split.is_training, data.weights * split.is_validation)
        for split in data.splitter.make_splits(part_count, fold_count, data.seed)
    ]


def _make_fold(data: Dataset, weights: Floats, validation_weights: Floats) -> Fold:
    literals = data.literals
    if data.offer.supervised_columns:
        rows = np.flatnonzero(weights)
        target = Target(
            data.labels.codes[rows], weights[rows], data.n_classes, data.repeats.duplication_factor
        )
        literals = LiteralMatrix(
            data.offer.refit_literals(literals.bits, rows, target), data.n_rows
        )
    rows = np.flatnonzero(validation_weights)
    rows = rows[:: 1 + len(rows) * data.n_classes // _MAX_VALIDATION_CELLS]
    return Fold(replace(data, literals=literals, weights=weights), rows, validation_weights[rows])
