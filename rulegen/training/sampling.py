"""Stratified random sampling of rows."""

import numpy as np

from rulegen.common.bitsets import Flags, Indices


def shuffle_by_class(y_encoded: Indices, seed: int) -> Indices:
    """Return the row indices sorted by `y_encoded`, and shuffled within each class."""
    shuffled = np.random.default_rng(seed).permutation(len(y_encoded))
    return shuffled[y_encoded[shuffled].argsort(kind="stable")]


def draw_class_ranks(y_encoded: Indices, seed: int) -> Indices:
    """Return each row's 0-based rank in a random permutation of its class."""
    order = shuffle_by_class(y_encoded, seed)
    ranks = np.empty(len(y_encoded), np.int64)
    ranks[order] = np.arange(len(y_encoded)) - np.searchsorted(y_encoded[order], y_encoded[order])
    return ranks


def draw_stratified_sample(y_encoded: Indices, fraction: float, seed: int) -> Flags:
    """Select each row with probability `fraction`, stratified by class, even a singleton class."""
    # Systematic sampling: a row is selected where the cumulative sum crosses an integer.
    phase = np.random.default_rng([seed, 1]).random()
    crossings = np.diff(np.floor(phase + fraction * np.arange(len(y_encoded) + 1)))
    is_selected = np.empty(len(y_encoded), np.bool_)
    is_selected[shuffle_by_class(y_encoded, seed)] = crossings > 0
    return is_selected


def assign_folds(y_encoded: Indices, fold_count: int, seed: int) -> Indices:
    """Return each row's fold index. Classes are stratified, and small ones use different folds."""
    fold_indices = np.empty(len(y_encoded), np.int64)
    fold_indices[shuffle_by_class(y_encoded, seed)] = np.arange(len(y_encoded)) % fold_count
    return fold_indices


def draw_capped_sample(y_encoded: Indices, sample_size: int, seed: int) -> Flags:
    """Select rows up to a cap per class: the smallest cap that yields `sample_size` rows."""
    ranks = draw_class_ranks(y_encoded, seed)
    return ranks <= np.bincount(ranks).cumsum().searchsorted(sample_size)
