"""Softmax regression over a changing set of weighted rules."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from rulegen.common.bitsets import Flags, Floats, Indices
from rulegen.common.threads import map_in_threads
from rulegen.engine.limits import Limits
from rulegen.formulations.logistic import descent, kernels
from rulegen.formulations.logistic.kernels import RuleTerms, SoftmaxState
from rulegen.pricing.matrix import Conjunction, LiteralMatrix

COEFFICIENT_DECIMALS = 2
_BATCH_SIZE = 1_000
_MIN_PARALLEL_ENTRIES = 300_000  # covered rows, over all rules; fewer take under a millisecond
_RANGES_PER_THREAD = 3  # rules for groups take longer per row, so equal ranges are unequal work
_MAX_TASKS_PER_RULE = 32  # bounds the buffer of a greedy activation, which needs about 3
_COUNTER_STRIDE = 32  # keeps the blocks' counters in different cache lines


class SignedRule(NamedTuple):
    """A rule without a weight. A `sign` of -1 lowers the score of `target`."""

    target: int
    sign: float
    conjunction: Conjunction


class SoftmaxFit:
    """A minimiser of the weighted log loss plus penalties on the rule weights.

    A rule adds its weight to a *target*: a class, or one of `groups`, which are numbered after the
    classes. The intercepts start at the log class priors, plus any `intercept_offsets` of an
    earlier fit. Rows of zero weight are scored too, so they can serve as validation rows.
    No result depends on `thread_count`.
    """

    def __init__(
        self,
        y_encoded: Indices,
        weights: Floats,
        groups: Sequence[Sequence[int]] = (),
        intercept_offsets: Floats | None = None,
        thread_count: int = 1,
    ) -> None:
        self.y_encoded = y_encoded
        self._thread_count = thread_count
        # A class with only validation rows gets a negligible prior.
        self.class_weights = np.bincount(y_encoded, weights).clip(min=1e-9)
        self.targets = [
            *([class_index] for class_index in range(len(self.class_weights))),
            *map(list, groups),
        ]
        probabilities = self.class_weights / self.class_weights.sum()
        self.log_prior = np.log(probabilities)
        if intercept_offsets is not None:
            probabilities *= np.exp(intercept_offsets - intercept_offsets.max())
            probabilities /= probabilities.sum()
        self.intercepts: Floats = np.log(probabilities)
        exp_scores = np.repeat(probabilities.astype(np.float32)[:, None], len(y_encoded), axis=1)
        self.state = SoftmaxState(
            exp_scores,
            np.full(len(y_encoded), exp_scores[:, 0].sum(dtype=np.float64)),
            weights,
            np.cumsum([0, *map(len, self.targets)]),
            np.concatenate(self.targets),
        )
        self.terms = _build_empty_terms()

    @property
    def intercept_offsets(self) -> Floats:
        """The intercepts minus the log class priors."""
        return self.intercepts - self.log_prior

    def compute_logits(self, rows: Indices) -> Floats:
        """Return the scores of `rows` minus the log class priors, with shape (rows, classes)."""
        return (
            np.log(self.state.exp_scores[:, rows].T.astype(np.float64).clip(min=1e-37))
            - self.log_prior
        )

    def build_terms(self, literals: LiteralMatrix, rules: Sequence[SignedRule]) -> RuleTerms:
        """Build zero-weight terms for `rules`, without adding them."""
        covers = literals.covers([rule.conjunction for rule in rules])
        starts = np.zeros(len(rules) + 1, np.int64)
        np.bitwise_count(covers).sum(axis=1, dtype=np.uint32).cumsum(dtype=np.int64, out=starts[1:])
        terms = RuleTerms(
            starts=starts,
            rows=np.empty(starts[-1], np.uint32),
            split_offsets=np.empty(len(rules), np.int64),
            targets=np.array([rule.target for rule in rules], np.int64),
            signs=np.array([rule.sign for rule in rules], np.float64),
            observed=np.empty(len(rules)),
            weights=np.zeros(len(rules)),
        )
        self._process_rule_ranges(
            terms,
            lambda part, span: kernels.fill_terms(self.state, self.y_encoded, covers[span], part),
        )
        return terms

    def activate_rules(
        self,
        terms: RuleTerms,
        *,
        ridge: float,
        lasso: Floats,
        l0_penalties: Floats,
        min_gain: float,
        max_rules: int,
    ) -> None:
        """Greedily give a weight to up to `max_rules` of the zero-weight `terms`, and add those.

        Each step takes the rule with the highest gain net of `l0_penalties`, if that exceeds
        `min_gain`.
        """
        gains = np.empty(len(lasso))
        self._process_rule_ranges(
            terms,
            lambda part, span: descent.compute_gains(
                self.state, part, ridge, lasso[span], gains[span], self._allocate_scratch()
            ),
        )
        gains -= l0_penalties
        heap = np.argsort(-gains, kind="stable")
        penalties = (ridge, lasso, l0_penalties)
        self._run_descent(
            terms,
            _MAX_TASKS_PER_RULE * len(gains),
            lambda worker: descent.activate_rules(
                self.state, terms, worker, penalties, gains.copy(), heap.copy(), min_gain, max_rules
            ),
        )
        self.add_terms(select_terms(terms, terms.weights > 0))

    def compute_removal_costs(self) -> Floats:
        """Compute the increase in loss from removing each rule."""
        costs = np.empty(len(self.terms.weights))
        self._process_rule_ranges(
            self.terms,
            lambda part, span: kernels.compute_removal_costs(
                self.state, part, costs[span], self._allocate_scratch()
            ),
        )
        return costs

    def add_rules(
        self, literals: LiteralMatrix, rules: Sequence[SignedRule], weights: Floats
    ) -> None:
        """Add `rules` with `weights`, in batches to bound the memory of their covers."""
        for start in range(0, len(rules), _BATCH_SIZE):
            terms = self.build_terms(literals, rules[start : start + _BATCH_SIZE])
            kernels.shift_weights(self.state, terms, weights[start : start + _BATCH_SIZE])
            self.add_terms(terms)

    def keep_rules(self, keep_mask: Flags) -> None:
        """Remove the rules for which `keep_mask` is false."""
        kernels.shift_weights(self.state, self.terms, -self.terms.weights * ~keep_mask)
        self.terms = select_terms(self.terms, keep_mask)

    def compute_loss(self) -> float:
        """Compute the weighted log loss, without penalties."""
        state = self.state
        probabilities = (
            state.exp_scores[self.y_encoded, np.arange(len(self.y_encoded))] / state.normalizers
        )
        return float(-state.row_weights @ np.log(probabilities.clip(min=1e-30)))

    def add_terms(self, new_terms: RuleTerms) -> None:
        """Append `new_terms`, whose weights `state` must already reflect."""
        old_terms = self.terms
        starts = np.append(old_terms.starts, new_terms.starts[1:] + old_terms.starts[-1])
        pairs: Any = zip(old_terms[1:], new_terms[1:], strict=True)
        self.terms = RuleTerms(starts, *map(np.concatenate, pairs))

    def optimize_weights(
        self,
        ridge: float,
        limits: Limits,
        *,
        lasso: Floats | float = 0.0,
        min_weight: float = 0.0,
        max_sweeps: int = 200,
        tolerance: float = 1e-5,
    ) -> None:
        """Run coordinate sweeps, at least one, until one gains less than `tolerance` per row."""
        rule_count, weights = len(self.terms.weights), self.class_weights
        penalties = (min_weight, ridge, np.full(rule_count, lasso))
        for _ in range(max_sweeps):
            gain = self._run_descent(
                self.terms,
                rule_count + 1,
                lambda worker: descent.sweep_coordinates(self.state, self.terms, worker, penalties),
            )
            gain += kernels.update_intercepts(self.state, self.intercepts, weights)
            if gain / 2 < tolerance * weights.sum() or limits.expired:
                break

    def _run_descent(
        self, terms: RuleTerms, task_count: int, descend: Callable[[descent.Worker], float]
    ) -> float:
        """Call `descend` in each thread, add its steps to `terms`, and return its gain."""
        counters = np.zeros((kernels.BLOCK_COUNT, _COUNTER_STRIDE), np.int64)
        moments = np.empty((kernels.BLOCK_COUNT, task_count, 2))

        def run_worker(block: int) -> tuple[float, Floats]:
            steps, scratch = np.zeros(len(terms.weights)), self._allocate_scratch()
            return descend(descent.Worker(counters, moments, block, steps, scratch)), steps

        thread_count = min(self._choose_thread_count(terms), kernels.BLOCK_COUNT)
        results = map_in_threads(run_worker, range(thread_count), thread_count)
        gain, steps = max(results, key=lambda result: result[0])  # at least one thread finishes
        terms.weights[:] += steps
        return gain

    def _process_rule_ranges(
        self, terms: RuleTerms, function: Callable[[RuleTerms, slice], None]
    ) -> None:
        """Call `function` in parallel with views of consecutive rules, and their slices."""
        if (thread_count := self._choose_thread_count(terms)) == 1:
            function(terms, slice(None))
            return
        entries = np.linspace(0, len(terms.rows), _RANGES_PER_THREAD * thread_count, endpoint=False)
        bounds = [*terms.starts.searchsorted(entries).tolist(), len(terms.weights)]
        per_rule: Any = terms[2:]

        def process_range(bounds: tuple[int, int]) -> None:
            span = slice(*bounds)
            starts = terms.starts[span.start : span.stop + 1]
            function(RuleTerms(starts, terms.rows, *(values[span] for values in per_rule)), span)

        list(map_in_threads(process_range, pairwise(bounds), thread_count))

    def _choose_thread_count(self, terms: RuleTerms) -> int:
        return self._thread_count if len(terms.rows) >= _MIN_PARALLEL_ENTRIES else 1

    def _allocate_scratch(self) -> Floats:
        return np.empty(len(self.y_encoded))


def _build_empty_terms() -> RuleTerms:
    floats, indices = np.empty(0), np.empty(0, np.int64)
    return RuleTerms(
        np.zeros(1, np.int64), np.empty(0, np.uint32), indices, indices, floats, floats, floats
    )


def select_terms(terms: RuleTerms, keep_mask: Flags) -> RuleTerms:
    """Return the rules of `terms` for which `keep_mask` is true."""
    starts = np.append(0, np.diff(terms.starts)[keep_mask].cumsum())
    rows = np.empty(starts[-1], np.uint32)
    kernels.copy_rows(terms, keep_mask, rows)
    per_rule: Any = terms[2:]
    return RuleTerms(starts, rows, *(values[keep_mask] for values in per_rule))


def round_coefficients(weights: Floats) -> Floats:
    """Round `weights` to `COEFFICIENT_DECIMALS` decimals, so that a reader can sum them."""
    return weights.round(COEFFICIENT_DECIMALS) + 0.0
