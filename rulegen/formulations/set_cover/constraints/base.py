"""The constraint interface, with its input and output types."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rulegen.common.bitsets import Flags, Floats, Indices
from rulegen.common.parameter_validation import check_weight_ratio
from rulegen.data.column import Categories
from rulegen.errors import InputError

# A row's smallest coefficient is scaled up to this, to stay far above feasibility tolerances.
_MIN_COEFFICIENT = 1e-3


@dataclass(frozen=True, eq=False)
class ClassRows:
    """Labelled rows in the one-vs-rest problem of one class.

    Attributes
    ----------
    is_positive
        For each row, whether it has the class that the rules describe.
    weights
        Each row's sample weight, without `class_weight`. Validation rows have weight 0.
    columns
        The columns in `Constraint.columns`, by name. In each, ``names`` lists the values, and
        ``holds(name)`` flags the rows that have one.
    """

    is_positive: Flags
    weights: Floats
    columns: Mapping[str, Categories] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_weight_ratio("sample_weight", self.weights)

    def take(self, rows: Indices) -> ClassRows:
        """Return the subset of the data at the indices `rows`."""
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return ClassRows(self.is_positive[rows], self.weights[rows], columns)


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearRow:
    """One row of the master: the sum of its terms must be at most `upper`.

    Attributes
    ----------
    upper
        The upper bound of the sum.
    per_rule, per_condition
        The coefficient of each rule, and of each of its conditions.
    on_missed
        A coefficient for each data row, counted if the row is positive and no rule covers it. Only
        these coefficients may be negative.
    on_covered
        A coefficient for each data row, counted once for each rule that covers the row.
    """

    upper: float
    per_rule: float = 0.0
    per_condition: float = 0.0
    on_missed: Floats | None = None
    on_covered: Floats | None = None

    def checked(self, n_rows: int, owner: object) -> LinearRow:
        """Validate the row and scale its coefficients to near 1, as solver tolerances assume.

        Parameters
        ----------
        n_rows
            The expected length of `on_missed` and `on_covered`.
        owner
            The constraint to name in error messages.

        Raises
        ------
        InputError
            If a coefficient is not finite or has an invalid sign, or an array has the wrong length.
        """
        on_missed, on_covered = (
            np.zeros(n_rows) if values is None else np.asarray(values, np.float64)
            for values in (self.on_missed, self.on_covered)
        )
        if on_missed.shape != (n_rows,) or on_covered.shape != (n_rows,):
            raise InputError(
                f"{owner}: on_missed and on_covered must have shape ({n_rows},), "
                f"got {on_missed.shape} and {on_covered.shape}"
            )
        rule_coefficients = np.append(on_covered, [self.per_rule, self.per_condition])
        magnitudes = np.abs(np.append(on_missed, rule_coefficients))
        if not (np.isfinite(magnitudes).all() and np.isfinite(self.upper)):
            raise InputError(
                f"{owner}: upper and all coefficients must be finite, got upper={self.upper} "
                f"and a maximum absolute coefficient of {magnitudes.max()}"
            )
        if (rule_coefficients < 0).any():
            raise InputError(
                f"{owner}: per_rule, per_condition and on_covered must be nonnegative, "
                f"got {rule_coefficients.min():g}"
            )
        unit = 1.0
        if magnitudes.any():
            nonzero = magnitudes[magnitudes > 0]
            mean = nonzero.mean()
            unit = float(np.clip(nonzero.min() / _MIN_COEFFICIENT, mean * _MIN_COEFFICIENT, mean))
        return replace(
            self,
            upper=self.upper / unit,
            per_rule=self.per_rule / unit,
            per_condition=self.per_condition / unit,
            on_missed=on_missed / unit if on_missed.any() else None,
            on_covered=on_covered / unit if on_covered.any() else None,
        )


class Constraint:
    """A condition that each class's rule set must satisfy on the training rows.

    A subclass implements `rows`. Masters, pricers, finalizers and proofs need no other method.
    """

    @property
    def columns(self) -> Sequence[str]:
        """The names of the columns that the constraint reads. They may be forbidden in rules."""
        return ()

    def rows(self, data: ClassRows) -> Sequence[LinearRow]:
        """Return the linear inequalities of the constraint for one class.

        Parameters
        ----------
        data
            The training rows in the one-vs-rest problem of that class.
        """
        raise NotImplementedError

    def value(self, data: ClassRows, is_covered: Flags) -> float | None:
        """Compute the constrained metric for a rule set.

        Parameters
        ----------
        data
            The rows on which to compute the metric.
        is_covered
            For each row, whether at least one rule covers it.

        Returns
        -------
        float or None
            None if the constraint has no metric. NaN if the metric is undefined for these rules; a
            fit in which it is undefined for every class raises an error.
        """
        return None

    def describe_undefined(self, data: ClassRows) -> Sequence[str]:
        """Describe each part of the metric that `data` leaves undefined for any rule set.

        The model's summary prints these phrases after the constraint's values.
        """
        return ()

    def __str__(self) -> str:
        has_custom_repr = type(self).__repr__ is not object.__repr__
        return repr(self) if has_custom_repr else type(self).__name__
