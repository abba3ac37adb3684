"""Split rows for cross-validation and testing, aware of duplicates, groups and time."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from rulegen.common.bitsets import Flags, Floats, Indices
from rulegen.common.parameter_validation import check_count
from rulegen.common.settings import ValueSpec
from rulegen.errors import InputError
from rulegen.training.sampling import assign_folds, draw_stratified_sample


class Split(NamedTuple):
    """Row masks of one split. A row may be in neither."""

    is_training: Flags
    is_validation: Flags

    @property
    def has_both_sides(self) -> bool:
        """Whether there is a training row and a validation row."""
        return bool(self.is_training.any() and self.is_validation.any())


@dataclass(frozen=True, eq=False, kw_only=True)
class Splitter:
    """The constraints that every split of one set of rows respects.

    Attributes
    ----------
    class_indices
        Each row's class. Splits are stratified, and every row is equally likely to be drawn.
    units
        Rows with the same value stay on one side. None if the rows are independent.
    has_groups
        Whether `units` are groups of different rows, as opposed to copies of one row.
    times
        If given, validation rows are later than their training rows.
    fold_count, custom_splits
        The user's `cv`, as a number of folds or as explicit splits.
    """

    class_indices: Indices
    units: Indices | None = None
    has_groups: bool = False
    times: Floats | None = None
    fold_count: int | None = None
    custom_splits: tuple[Split, ...] = ()

    def take(self, rows: Indices) -> Self:
        """Return the splitter of only `rows`."""
        return replace(
            self,
            class_indices=self.class_indices[rows],
            units=None if self.units is None else self.units[rows],
            times=None if self.times is None else self.times[rows],
            custom_splits=tuple(
                Split(split.is_training[rows], split.is_validation[rows])
                for split in self.custom_splits
            ),
        )

    @property
    def is_user_defined(self) -> bool:
        """Whether the user gave `cv`."""
        return self.fold_count is not None or bool(self.custom_splits)

    @property
    def mean_group_size(self) -> float:
        """The mean number of rows in a group; 1 without groups."""
        if self.units is None or not self.has_groups:
            return 1.0
        return len(self.units) / len(np.unique(self.units))

    def draw_test_rows(self, fraction: float, seed: int) -> Flags:
        """Select about `fraction` of the rows: the latest ones, or whole units at random."""
        if self.times is not None:
            return self.times >= _find_time_boundaries(self.times, np.array([1 - fraction]))[0]
        unit_classes, row_units = self._index_units()
        return draw_stratified_sample(unit_classes, fraction, seed)[row_units]

    def make_splits(self, part_count: int, fold_count: int, seed: int) -> list[Split]:
        """Return `fold_count` splits that each validate on one of `part_count` parts.

        The user's `cv` overrides both counts. Splits with an empty side are omitted.
        """
        if self.custom_splits:
            splits: Iterable[Split] = self.custom_splits
        elif self.times is not None:
            # By default every fold trains on at least half of the rows.
            fold_count = self.fold_count or min(fold_count, max(part_count // 2, 1))
            splits = _split_by_time(self.times, max(part_count, fold_count + 1), fold_count)
        else:
            unit_classes, row_units = self._index_units()
            parts = assign_folds(unit_classes, self.fold_count or part_count, seed)[row_units]
            part_indices = range(self.fold_count or fold_count)
            splits = (Split(parts != index, parts == index) for index in part_indices)
        return [split for split in splits if split.has_both_sides]

    def _index_units(self) -> tuple[Indices, Indices]:
        """Return each unit's rarest class, which stratifies it, and each row's unit index."""
        if self.units is None:
            return self.class_indices, np.arange(len(self.class_indices))
        row_units = np.unique(self.units, return_inverse=True)[1]
        class_sizes = np.bincount(self.class_indices)
        rarest_first = np.lexsort((self.class_indices, class_sizes[self.class_indices]))
        first_rows = np.unique(row_units[rarest_first], return_index=True)[1]
        return self.class_indices[rarest_first[first_rows]], row_units


def _find_time_boundaries(times: Floats, quantiles: Floats) -> Floats:
    """Return the distinct time that starts nearest to each quantile, but never the earliest."""
    distinct_times, counts = np.unique(times, return_counts=True)
    if len(distinct_times) == 1:
        return np.full(len(quantiles), math.inf)
    earlier_fractions = counts.cumsum()[:-1] / len(times)
    return distinct_times[1:][np.abs(earlier_fractions - quantiles[:, None]).argmin(axis=1)]


def _split_by_time(times: Floats, part_count: int, fold_count: int) -> list[Split]:
    """Validate on each of the last `fold_count` periods, and train on all earlier rows."""
    starts = _find_time_boundaries(times, 1 - np.arange(1, fold_count + 1) / part_count)
    ends = [math.inf, *starts[:-1]]
    return [
        Split(times < start, (start <= times) & (times < end))
        for start, end in zip(starts, ends, strict=True)
    ]


def apply_cv(splitter: Splitter, cv: Any) -> Splitter:
    """Return `splitter`, whose rows are in the user's order, with the setting `cv` applied."""
    if cv is None or isinstance(cv, int | np.integer):
        return replace(splitter, fold_count=None if cv is None else int(cv))
    row_indices = np.arange(len(splitter.class_indices))
    try:
        if hasattr(cv, "split"):
            groups = splitter.units if _accepts_groups(cv) and splitter.has_groups else None
            cv = cv.split(row_indices[:, None], splitter.class_indices, groups)
        splits = tuple(
            Split(*(np.isin(row_indices, row_indices[side]) for side in sides)) for sides in cv
        )
    except (ValueError, TypeError, IndexError) as error:
        raise InputError(f"cv cannot split {len(row_indices):,} rows: {error}") from None
    if not splits:
        raise InputError("cv must yield at least 1 split, got 0")
    return replace(
        splitter, custom_splits=tuple(_remove_overlap(splitter, split) for split in splits)
    )


def _accepts_groups(cv: Any) -> bool:
    """Check whether `cv` uses groups; scikit-learn's other splitters warn when given any."""
    routing = getattr(cv, "get_metadata_routing", None)
    return routing is None or bool(routing().split.requests.get("groups"))


def _remove_overlap(splitter: Splitter, split: Split) -> Split:
    """Remove the training rows that share a unit with a validation row."""
    is_shared = split.is_validation
    if splitter.units is not None:
        is_shared = np.isin(splitter.units, splitter.units[split.is_validation])
    return Split(split.is_training & ~is_shared, split.is_validation)


def _check_cv(name: str, value: Any) -> None:
    if isinstance(value, str) or not (hasattr(value, "split") or isinstance(value, list | tuple)):
        check_count(name, value, minimum=2)


CV_VALUES = ValueSpec(_check_cv, {"type": int, "metavar": "N"})
