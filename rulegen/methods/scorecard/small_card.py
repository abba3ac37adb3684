"""Select the rules of a small two-class card by greedy addition, followed by swaps.

All literals are ranked at once by the score test, which estimates the loss reduction after the
other coefficients are refitted. The top candidates are then fitted exactly. The pricers supply
rules with several conditions.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import isclose, log
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulegen.common.bitsets import Flags, Floats, unpack
from rulegen.engine.limits import Limits
from rulegen.engine.result import Iteration
from rulegen.engine.stopping import Callback
from rulegen.methods.scorecard.card import CardConfig
from rulegen.methods.scorecard.kernels import sum_by_literal
from rulegen.methods.scorecard.logistic import LogisticCard
from rulegen.methods.scorecard.pricing import MAX_SEARCH_NODES, MAX_SEARCH_WORK
from rulegen.pricing.cascade import Cascade
from rulegen.pricing.matrix import Conjunction
from rulegen.pricing.problem import SearchProblem
from rulegen.training.dataset import Dataset

MAX_LOCAL_SEARCH_CONDITIONS = 30  # beyond these, swapping gains little and costs much
# At penalty=1, as chosen on validation rows: the ridge, and the nats that a condition must save.
_RIDGE, _L0_PENALTY = 1.0, 1.0
_EXACT_CANDIDATE_COUNT = 2  # candidates that are fitted exactly
_SWEEPS = 4
_RULES_PER_SEARCH = 8
_CONDITION_COST_FRACTION = 0.02  # of the absolute residual sum, per condition of a long rule
_MIN_SWAP_GAIN = 0.01  # nats, for a swap


@dataclass(kw_only=True)
class SmallCardSearch:
    """The local search for one two-class card.

    Attributes
    ----------
    selection_cascade
        Prices the rules of the greedy start; by default the cascade of `config` does.
    is_full_search
        If False, only the top candidate of the score test is fitted and no rule is swapped, which
        suffices for a conservative validation estimate.
    iterations
        A record of each sweep.
    """

    config: CardConfig
    data: Dataset
    penalty: float
    max_length: int
    selection_cascade: Cascade | None = None
    is_full_search: bool = True
    callbacks: Sequence[Callback] = ()
    iterations: list[Iteration] = field(default_factory=list)

    def __post_init__(self) -> None:
        literal_count = self.data.literals.n_literals
        masks = (self.data.monotone.get_allowed_mask([class_index]) for class_index in (0, 1))
        self._usable: list[Flags] = [
            np.ones(literal_count, np.bool_) if mask is None else mask for mask in masks
        ]
        self._long_rules: list[Conjunction] = []
        self._long_covers: NDArray[Any] = np.empty((0, self.data.n_rows), np.float32)
        # The best of `literal_count` literals reduces the loss by about its logarithm by chance.
        self._condition_penalty = self.penalty * log(literal_count + 1)
        self._rule_penalty = self.penalty * _L0_PENALTY

    def find_card(self, limits: Limits) -> LogisticCard:
        """Return a card that no single swap improves, or the incumbent when `limits` expire."""
        card = LogisticCard.from_rules(self.data, self.penalty * _RIDGE)
        self._price_long_rules(card, self.selection_cascade or self.config.cascade, limits)
        card = self._add_rules_greedily(card, limits)
        if not self.is_full_search:
            return card
        self._price_long_rules(card, self.config.cascade, limits)
        # Try the rules in round-robin order, until a full cycle makes no swap.
        stall_count = 0
        for step in range(_SWEEPS * len(card.rules)):
            if step % len(card.rules) == 0 and self._run_callbacks(card):
                break
            if stall_count >= len(card.rules) or limits.expired:
                break
            swapped = self._try_swap(card, card.rules[0], limits)
            stall_count = 1 if swapped is not None else stall_count + 1
            card = swapped or card.rotate_rules()
            if not card.rules:
                break
        return card

    def _run_callbacks(self, card: LogisticCard) -> bool:
        """Record an iteration for `card`, and return whether a callback requests a stop."""
        self.iterations.append(Iteration(card.objective, 0.0, {}, {}, len(self.iterations) + 1))
        stop_requests = [callback(self.iterations[-1]) for callback in self.callbacks]
        return any(stop_requests)

    def _try_swap(
        self, card: LogisticCard, rule: Conjunction, limits: Limits
    ) -> LogisticCard | None:
        """Return a better card in which other rules replace `rule`, or None."""
        reduced = card.drop_rule(card.rules.index(rule)).fit_coefficients()
        candidate = self._add_rules_greedily(reduced, limits, excluded_rule=rule)
        is_better = self.compute_cost(candidate) < self.compute_cost(card) - _MIN_SWAP_GAIN
        return candidate if is_better and self._is_monotone(candidate) else None

    def _add_rules_greedily(
        self, card: LogisticCard, limits: Limits, excluded_rule: Conjunction = ()
    ) -> LogisticCard:
        """Add rules other than `excluded_rule` to `card`, within its limits, while cost falls."""
        while len(card.rules) < self.config.max_rules and not limits.expired:
            remaining_capacity = (self.config.max_conditions or 0) - sum(map(len, card.rules))
            if remaining_capacity < 1:
                break
            candidates = [
                card.with_rule(rule).fit_coefficients()
                for rule in self._select_candidates(card, remaining_capacity, excluded_rule)
            ]
            gain_rates = {
                candidate: (self.compute_cost(card) - self.compute_cost(candidate))
                / len(candidate.rules[-1])
                for candidate in candidates
                if self._is_monotone(candidate)
            }
            best = max(gain_rates, key=gain_rates.__getitem__, default=None)
            if best is None or gain_rates[best] <= 0:
                break
            card = best
        return card

    def _select_candidates(
        self, card: LogisticCard, remaining_capacity: int, excluded_rule: Conjunction
    ) -> list[Conjunction]:
        """Select the rules with the highest estimated loss reduction per condition."""
        literal_count = self.data.literals.n_literals
        derivatives = self._compute_derivatives(card)
        gradients, cross_terms = derivatives[:, 0], derivatives[:, 1:]
        explained = (cross_terms @ np.linalg.inv(card.hessian) * cross_terms).sum(axis=1)
        curvatures = (cross_terms[:, 0] - explained).clip(min=0) + card.ridge
        lengths = np.append(np.ones(literal_count), [len(rule) for rule in self._long_rules])
        gain_rates = (
            gradients**2 / curvatures / 2 - self._condition_penalty * (lengths - 1)
        ) / lengths
        gain_rates[lengths > remaining_capacity] = 0
        gain_rates[:literal_count] *= np.where(gradients[:literal_count] > 0, *self._usable)

        selected: list[Conjunction] = []
        previous_rate, max_candidates = np.nan, _EXACT_CANDIDATE_COUNT if self.is_full_search else 1
        for index in np.argsort(-gain_rates, kind="stable").tolist():
            if len(selected) == max_candidates or gain_rates[index] <= 0:
                break
            rule = (index,) if index < literal_count else self._long_rules[index - literal_count]
            if (
                rule != excluded_rule
                and rule not in card.rules
                and not isclose(gain_rates[index], previous_rate)
            ):
                selected.append(rule)
                previous_rate = gain_rates[index]
        return selected

    def _compute_derivatives(self, card: LogisticCard) -> Floats:
        """Return each candidate's gradient, then its Hessian entry with each coefficient."""
        data, probabilities = self.data, card.probabilities.repeat(2)
        residuals = probabilities - np.tile([0, 1], len(card.design))
        curvatures = (probabilities * (1 - probabilities))[:, None] * card.design.repeat(2, axis=0)
        vectors = np.column_stack([residuals, curvatures])
        row_keys = 2 * card.row_cells + data.labels.codes
        totals = sum_by_literal(data.literals.row_index, row_keys, data.weights, vectors)
        if not self._long_rules:
            return totals
        return np.vstack([totals, self._long_covers @ vectors.astype(np.float32)[row_keys]])

    def _price_long_rules(self, card: LogisticCard, cascade: Cascade, limits: Limits) -> None:
        data, max_length = self.data, min(self.max_length, self.config.max_conditions or 1)
        if max_length < 2:
            return
        residuals = data.weights * (card.probabilities[card.row_cells] - data.labels.codes)
        rules = list(self._long_rules)
        limits = replace(limits, nodes=MAX_SEARCH_NODES, work=MAX_SEARCH_WORK)
        for sign, usable in zip((-1, 1), self._usable, strict=True):
            problem = SearchProblem(
                data.literals,
                sign * residuals,
                np.flatnonzero(usable),
                max_length,
                literal_cost=max(
                    self._condition_penalty, _CONDITION_COST_FRACTION * np.abs(residuals).sum()
                ),
                cutoff=0.0,
                max_results=_RULES_PER_SEARCH,
            )
            best = cascade.search(problem, limits).best
            rules += [rule for rule in best.conjunctions if len(rule) > 1]
        self._long_rules = list(dict.fromkeys(rules))
        covers = unpack(data.literals.covers(self._long_rules), data.n_rows)
        self._long_covers = covers * data.weights.astype(np.float32)

    def compute_cost(self, card: LogisticCard) -> float:
        """Compute the objective of the search: the loss of `card` plus all penalties."""
        extra_condition_count = sum(map(len, card.rules)) - len(card.rules)
        return (
            card.objective
            + self._rule_penalty * len(card.rules)
            + self._condition_penalty * extra_condition_count
        )

    def _is_monotone(self, card: LogisticCard) -> bool:
        pairs = zip(card.rules, card.coefficients[1:].tolist(), strict=True)
        is_unconstrained = not self.data.monotone.classes
        return is_unconstrained or all(
            self._usable[coefficient > 0][list(rule)].all() for rule, coefficient in pairs
        )
