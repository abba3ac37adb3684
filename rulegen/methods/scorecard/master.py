"""The master problem: fit the coefficients of the generated rules, and prune the rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from rulegen.common.bitsets import Flags, Floats
from rulegen.engine.limits import Limits
from rulegen.engine.solution import Solution, Status
from rulegen.formulations.logistic.kernels import RuleTerms, SoftmaxState
from rulegen.formulations.logistic.softmax import SignedRule, SoftmaxFit
from rulegen.methods.scorecard.kernels import find_supported_rules
from rulegen.pricing.matrix import LiteralMatrix

_SWEEPS = 3  # a few are enough, as the next iteration changes the problem anyway
_LARGE_RULE_COUNT = 2_000  # cards of this size get one sweep fewer
# On a full card, a new rule must gain this fraction of the lowest removal cost. Its gain is
# measured before the other coefficients are refitted, so it is an underestimate.
_ENTRY_FRACTION = 0.2
_TIE_BREAK = 1e-9  # per index, so that order rather than rounding error breaks ties


@dataclass(frozen=True, kw_only=True)
class Penalties:
    """The regularisation terms that are added to the log loss.

    Attributes
    ----------
    per_rule, per_condition
        A rule's L1 penalty is ``noise * (per_rule + per_condition * length)``. The noise is the
        norm of the target's residuals, so noisy classes are penalised more.
    ridge
        The L2 penalty, which multiplies half the square of each coefficient.
    l0_penalty, rule_l0_penalty
        For each condition after a rule's first, and for each rule, whatever its coefficient.
    """

    per_rule: float
    per_condition: float
    ridge: float
    l0_penalty: float
    rule_l0_penalty: float = 0.0

    def scale_penalties(self, factor: float) -> Penalties:
        """Return the penalties multiplied by `factor`."""
        return Penalties(**{name: factor * penalty for name, penalty in vars(self).items()})


class CardDuals(NamedTuple):
    """The master's state for pricing. The duals are the residuals of its probabilities."""

    state: SoftmaxState
    entries: Sequence[SignedRule]
    admitted: Sequence[SignedRule]  # in the last iteration


@dataclass(frozen=True, eq=False)
class NewRules:
    """The columns of one iteration, with the noise of each target that was searched."""

    entries: list[SignedRule]
    noise: dict[int, float]

    def __len__(self) -> int:
        return len(self.entries)


class CardMaster:
    """Fits the coefficients by coordinate descent, and enforces the card's size limits.

    Attributes
    ----------
    entries
        The rules on the card. `fit` has their coefficients.
    """

    def __init__(
        self,
        literals: LiteralMatrix,
        fit: SoftmaxFit,
        penalties: Penalties,
        max_rules: int,
        max_conditions: int | None = None,
    ) -> None:
        self.literals = literals
        self.fit = fit
        self.penalties = penalties
        self.max_rules = max_rules
        self.max_conditions = max_conditions
        self.max_admitted = max_rules
        self.entries: list[SignedRule] = []
        self.noise = np.zeros(len(fit.targets))
        self.needs_support = False
        self._class_sizes = np.bincount(fit.y_encoded, minlength=len(fit.class_weights))
        self._min_gain = 0.0
        self._admitted: list[SignedRule] = []

    def warm_start(self, entries: Sequence[SignedRule], weights: Floats, noise: Floats) -> None:
        """Initialise the empty card with `entries`, their `weights` and each target's `noise`."""
        self.fit.add_rules(self.literals, entries, weights)
        self.entries, self.noise = list(entries), noise.copy()

    def add(self, columns: NewRules) -> None:
        """Admit, best first, the rules in `columns` that still reduce the penalised loss."""
        self.noise[list(columns.noise)] = list(columns.noise.values())
        entries = columns.entries
        terms = self.fit.build_terms(self.literals, entries)
        l0_penalties = self._compute_l0_penalties(entries)
        if self.needs_support:
            l0_penalties[
                ~find_supported_rules(self.fit.state, self.fit.y_encoded, terms, self._class_sizes)
            ] = np.inf
        self.fit.activate_rules(
            terms,
            ridge=self.penalties.ridge,
            lasso=self._compute_l1_penalties(entries, terms),
            l0_penalties=l0_penalties,
            min_gain=self._min_gain,
            max_rules=self.max_admitted,
        )
        self._admitted = list(compress(entries, (terms.weights > 0).tolist()))
        self.entries += self._admitted

    def relax(self, limits: Limits) -> tuple[Solution, CardDuals]:
        """Run a few sweeps of coordinate descent, prune the card, and return its loss and duals."""
        self.run_coordinate_descent(
            limits, _SWEEPS if len(self.entries) < _LARGE_RULE_COUNT else _SWEEPS - 1
        )
        self._min_gain = 0.0
        if self._exceeds_size_limit():
            self.prune_rules()
            self.run_coordinate_descent(limits, 1)
        duals = CardDuals(self.fit.state, self.entries, self._admitted)
        return Solution(Status.OPTIMAL, self.fit.compute_loss(), self.fit.terms.weights), duals

    def run_coordinate_descent(self, limits: Limits, sweeps: int) -> None:
        """Optimise the coefficients for up to `sweeps` sweeps, and drop the rules at 0."""
        l1_penalties = self._compute_l1_penalties(self.entries, self.fit.terms)
        self.fit.optimize_weights(
            self.penalties.ridge, limits, lasso=l1_penalties, max_sweeps=sweeps
        )
        self._keep_rules(self.fit.terms.weights > 0)

    def prune_rules(self) -> None:
        """Keep the rules of highest removal cost, per condition if `max_conditions` is set."""
        if not self._exceeds_size_limit():
            return
        removal_costs = self.fit.compute_removal_costs() - self._compute_l0_penalties(self.entries)
        lengths = _count_conditions(self.entries)
        priorities = removal_costs if self.max_conditions is None else removal_costs / lengths
        order, keep_mask = np.argsort(-priorities, kind="stable"), np.zeros(len(lengths), np.bool_)
        selected, remaining_capacity = [], self.max_conditions or np.inf
        for rule, length in zip(order.tolist(), lengths[order].tolist(), strict=True):
            if length <= remaining_capacity:
                selected.append(rule)
                remaining_capacity -= length
        keep_mask[selected[: self.max_rules]] = True
        self._min_gain = _ENTRY_FRACTION * max(removal_costs[keep_mask].min(), 0)
        self._keep_rules(keep_mask)

    def compute_penalized_loss(self) -> float:
        """Compute the objective that the card minimises: the log loss plus all penalties."""
        weights = self.fit.terms.weights
        return self.fit.compute_loss() + float(
            self._compute_l0_penalties(self.entries).sum()
            + self._compute_l1_penalties(self.entries, self.fit.terms) @ weights
            + self.penalties.ridge * (weights @ weights) / 2
        )

    def _exceeds_size_limit(self) -> bool:
        if (
            self.max_conditions is not None
            and _count_conditions(self.entries).sum() > self.max_conditions
        ):
            return True
        return len(self.entries) > self.max_rules

    def _keep_rules(self, keep_mask: Flags) -> None:
        if not keep_mask.all():
            self.fit.keep_rules(keep_mask)
            self.entries = list(compress(self.entries, keep_mask.tolist()))

    def _compute_l0_penalties(self, entries: list[SignedRule]) -> Floats:
        penalties, tie_breaks = self.penalties, _TIE_BREAK * np.arange(len(entries))
        return (
            penalties.rule_l0_penalty
            + penalties.l0_penalty * (_count_conditions(entries) - 1)
            + tie_breaks
        )

    def _compute_l1_penalties(self, entries: list[SignedRule], terms: RuleTerms) -> Floats:
        penalties, noise = self.penalties, self.noise[terms.targets]
        return noise * (penalties.per_rule + penalties.per_condition * _count_conditions(entries))


def _count_conditions(entries: list[SignedRule]) -> Floats:
    return np.fromiter(map(len, map(attrgetter("conjunction"), entries)), np.float64, len(entries))
