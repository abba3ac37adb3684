"""A two-class card of a few rules, fitted exactly by Newton's method.

Rows on which the same rules fire are merged into one *cell*, so a fit's work hardly depends on the
number of rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from rulegen.common.bitsets import Floats, Indices
from rulegen.formulations.logistic import newton
from rulegen.formulations.logistic.softmax import SignedRule
from rulegen.methods.scorecard.card import Snapshot
from rulegen.pricing.matrix import Conjunction
from rulegen.training.dataset import Dataset


@dataclass(frozen=True, eq=False)
class LogisticCard:
    """Rules whose coefficients add to the log odds of the second class.

    Attributes
    ----------
    coefficients
        The intercept, and then one for each rule.
    row_cells
        Each row's cell.
    design
        Cells by coefficients: 1 where the rule fires.
    class_weight_sums
        Cells by the two classes: the total row weight.
    """

    data: Dataset
    ridge: float
    rules: tuple[Conjunction, ...]
    coefficients: Floats
    row_cells: Indices
    design: Floats
    class_weight_sums: Floats

    @classmethod
    def from_rules(cls, data: Dataset, ridge: float, rules: Sequence[Conjunction] = ()) -> Self:
        """Create a card on `data` in which each of `rules` has coefficient 0."""
        class_weight_sums = data.class_weights[None].copy()
        intercept = np.diff(np.log(class_weight_sums[0].clip(min=1e-9)))
        fit = cls(
            data,
            ridge,
            (),
            intercept,
            np.zeros(data.n_rows, np.int64),
            np.ones((1, 1)),
            class_weight_sums,
        )
        for rule in rules:
            fit = fit.with_rule(rule)
        return fit

    @classmethod
    def from_snapshot(cls, data: Dataset, ridge: float, card: Snapshot) -> Self:
        """Create a card on `data` with the rules and weights of the two-class snapshot `card`."""
        fit = cls.from_rules(data, ridge, [entry.conjunction for entry in card.entries])
        signs = np.array([1.0 if entry.target else -1.0 for entry in card.entries])
        intercept = fit.coefficients[0] + card.intercepts[1] - card.intercepts[0]
        return replace(fit, coefficients=np.append(intercept, signs * card.weights))

    def take_snapshot(self, unit: float | None = None) -> Snapshot:
        """Convert to a `Snapshot`, in which each rule has a positive weight for one class."""
        intercept, *coefficients = self.coefficients.tolist()
        pairs = [
            (rule, coefficient)
            for rule, coefficient in zip(self.rules, coefficients, strict=True)
            if coefficient
        ]
        entries = [SignedRule(int(coefficient > 0), 1.0, rule) for rule, coefficient in pairs]
        prior = float(np.diff(np.log(self.data.class_weights.clip(min=1e-9)))[0])
        weights = np.array([abs(coefficient) for _, coefficient in pairs])
        return Snapshot(entries, weights, np.zeros(2), np.array([0, intercept - prior]), unit)

    def with_rule(self, rule: Conjunction) -> Self:
        """Return a copy with `rule` appended at coefficient 0."""
        row_cells, design = newton.split_cells(
            self.row_cells, self.design, self.data.literals.covers([rule])[0]
        )
        return self._with_cells(
            (*self.rules, rule), np.append(self.coefficients, 0), row_cells, design
        )

    def drop_rule(self, index: int) -> Self:
        """Return a copy without the rule at `index`."""
        rules = self.rules[:index] + self.rules[index + 1 :]
        coefficients = np.delete(self.coefficients, 1 + index)
        design = np.ascontiguousarray(np.delete(self.design, 1 + index, axis=1))
        keys = np.packbits(design > 0, axis=1)
        _, first_indices, merged_cells = np.unique(
            keys.view(f"V{keys.shape[1]}").ravel(), return_index=True, return_inverse=True
        )
        return self._with_cells(
            rules, coefficients, merged_cells[self.row_cells], design[first_indices]
        )

    def rotate_rules(self) -> Self:
        """Return a copy with the first rule moved to the end."""
        order = [0, *range(2, len(self.coefficients)), 1]
        rules, design = (
            (*self.rules[1:], self.rules[0]),
            np.ascontiguousarray(self.design[:, order]),
        )
        return replace(self, rules=rules, coefficients=self.coefficients[order], design=design)

    def fit_coefficients(self, free_count: int | None = None) -> Self:
        """Return a copy with the first `free_count` coefficients optimised; by default all."""
        variable_count = free_count or len(self.coefficients)
        coefficients = newton.fit_coefficients(
            self.design, self.class_weight_sums, self.ridge, self.coefficients, variable_count
        )
        return replace(self, coefficients=coefficients)

    @cached_property
    def probabilities(self) -> Floats:
        """The probability of the second class in each cell."""
        return 0.5 + 0.5 * np.tanh(self.design @ self.coefficients / 2)

    @cached_property
    def objective(self) -> float:
        """The log loss plus the ridge penalty."""
        return newton.compute_objective(
            self.design, self.class_weight_sums, self.ridge, self.coefficients
        )

    @cached_property
    def hessian(self) -> Floats:
        """The Hessian of the objective."""
        return newton.compute_derivatives(
            self.design, self.class_weight_sums, self.ridge, self.coefficients
        )[1]

    def _with_cells(
        self,
        rules: tuple[Conjunction, ...],
        coefficients: Floats,
        row_cells: Indices,
        design: Floats,
    ) -> Self:
        data = self.data
        class_weight_sums = newton.sum_class_weights(
            row_cells, data.labels.codes, data.weights, len(design)
        )
        cells = (row_cells, design, class_weight_sums)
        return type(self)(data, self.ridge, rules, coefficients, *cells)
