"""Price rules against the residuals of each class and group."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import batched, chain
from time import perf_counter
from typing import NamedTuple

import numpy as np

from rulegen.common.bitsets import Flags, Indices
from rulegen.engine.context import current_label, set_context
from rulegen.engine.limits import Limits
from rulegen.engine.roles import Priced
from rulegen.errors import BackendError
from rulegen.formulations.logistic.softmax import SignedRule
from rulegen.methods.scorecard import kernels
from rulegen.methods.scorecard.master import CardDuals, NewRules, Penalties
from rulegen.methods.scorecard.profiles import WorkLimits
from rulegen.model.rule import Label
from rulegen.pricing.batch import BatchPricer, BatchProblem
from rulegen.pricing.cascade import Cascade, CascadeResult
from rulegen.pricing.matrix import LiteralMatrix
from rulegen.pricing.problem import SearchProblem
from rulegen.training.parallel import get_worker_count, run_tasks

MAX_SEARCH_NODES, MAX_SEARCH_WORK = 20_000, 1.0
_STEPS = (0.1, 0.3, 1.0)  # the coefficients that successive iterations assume for a new rule
_SAMPLED_ROWS = 8_000  # about as many as one search sees
_SMALL_RESIDUAL = 0.05  # below this, rows are subsampled
# Sampling treats a weighted row and its copies differently, and saves no time on fewer rows.
_MIN_ROWS_TO_SAMPLE = 128
_MIN_PARALLEL_ROWS = 10_000  # with fewer, searches are so short that threads only wait for the GIL
_TARGETS_PER_BATCH = 4  # their derivatives fit in the CPU cache
_TASKS_PER_WORKER = 8  # of batches; each task costs a thread switch
_SEARCHES_PER_CHUNK, _MAX_CHUNK_WORK = 32, 4.0  # the remaining work is checked between chunks
_MIN_BACKOFF_DIRECTIONS = 9
_GOLDEN_RATIO = 0.618033988749895  # spreads the samples of successive iterations evenly


class Direction(NamedTuple):
    """A target class or group, and the sign of the coefficients of its rules."""

    target: int
    sign: float


class _DirectionResult(NamedTuple):
    entries: list[SignedRule]
    outcome: CascadeResult
    noise: float


@dataclass(kw_only=True)
class CardPricing:
    """The column source of a card. A search that adds no rule backs off exponentially."""

    literals: LiteralMatrix
    y_encoded: Indices
    cascade: Cascade
    penalties: Penalties
    max_length: int
    directions: list[Direction]
    target_names: Sequence[Label]
    has_sparse_literals: bool
    is_monotone: bool
    n_jobs: int | None
    get_usable_mask: Callable[[Direction], Flags | None]

    def __post_init__(self) -> None:
        self._iteration = 0
        self._all_literals = np.arange(self.literals.n_literals)

    def restart_pricing(self, work_limits: WorkLimits) -> None:
        """Begin a run of column generation: reset the backoff and the remaining work."""
        self._max_results = work_limits.rules_per_search
        self._remaining_work = work_limits.pricing_work
        self._backoff = dict.fromkeys(self.directions, 0)
        self._due_iteration = dict.fromkeys(self.directions, 0)
        self._scheduled: list[Direction] = []

    def price(self, duals: CardDuals, limits: Limits) -> Priced[NewRules]:
        """Find rules that are not on the card and would reduce its loss."""
        if self.has_sparse_literals and self.max_length == 1 and not self.is_monotone:
            for name, pricer in self.cascade.stages.items():
                if isinstance(pricer, BatchPricer):
                    return self._price_in_batches(name, pricer, duals, limits)
        column_counts: Counter[str] = Counter()
        seconds: Counter[str] = Counter()
        new_rules, existing = NewRules([], {}), set(duals.entries)
        for _ in _STEPS:
            for direction, (entries, outcome, noise) in self._search_scheduled_directions(
                duals, limits
            ):
                new_entries = [entry for entry in entries if entry not in existing]
                new_rules.entries.extend(new_entries)
                new_rules.noise[direction.target] = noise
                column_counts[outcome.pricer] += len(new_entries)
                seconds.update(outcome.seconds)
            if new_rules or limits.expired:
                break
        reason = "" if self._remaining_work > 0 else "pricing reached its work limit"
        return Priced(new_rules, found=column_counts, seconds=seconds, reason=reason)

    def _price_in_batches(
        self, name: str, pricer: BatchPricer, duals: CardDuals, limits: Limits
    ) -> Priced[NewRules]:
        self._iteration += 1
        start_time, existing = perf_counter(), set(duals.entries)
        batches = list(batched(range(len(self.target_names)), _TARGETS_PER_BATCH, strict=False))

        def search_batch(duals: CardDuals, targets: Sequence[int], limits: Limits) -> NewRules:
            if limits.expired:
                return NewRules([], {})
            gradients, hessians, noise = kernels.compute_derivatives(
                duals.state, self.y_encoded, np.array(targets)
            )
            problem = BatchProblem(
                self.literals,
                gradients,
                hessians,
                l1_penalties=noise * (self.penalties.per_rule + self.penalties.per_condition),
                l2_penalty=self.penalties.ridge,
                allows_negative=self.directions[-1].sign < 0,
                max_results=self._max_results,
                sampling_phase=self._iteration * _GOLDEN_RATIO % 1,
            )
            entries, literal_count = [], self.literals.n_literals
            for target, pairs in zip(targets, pricer.search_batch(problem, limits), strict=True):
                for literal, sign in pairs:
                    if not 0 <= literal < literal_count or abs(sign) != 1:
                        raise BackendError(f"pricer {name} returned literal {literal}, sign {sign}")
                    entries.append(SignedRule(target, sign, (literal,)))
            return NewRules(entries, dict(zip(targets, noise.tolist(), strict=True)))

        def search_batches(
            duals: CardDuals, task: Sequence[Sequence[int]], limits: Limits
        ) -> list[NewRules]:
            return [search_batch(duals, targets, limits) for targets in task]

        task_size = 1 + len(batches) // (_TASKS_PER_WORKER * get_worker_count(self.n_jobs))
        tasks = list(batched(batches, task_size, strict=False))
        results = run_tasks(search_batches, duals, tasks, limits, self.n_jobs, local=True)
        new_rules = NewRules([], {})
        for result in chain.from_iterable(results):
            new_rules.entries.extend(entry for entry in result.entries if entry not in existing)
            new_rules.noise.update(result.noise)
        seconds = {name: perf_counter() - start_time}
        return Priced(new_rules, found={name: len(new_rules)}, seconds=seconds)

    def _search_scheduled_directions(
        self, duals: CardDuals, limits: Limits
    ) -> list[tuple[Direction, _DirectionResult]]:
        """Search the directions that are due, until the pricers have used the remaining work."""
        self._schedule_directions(duals)
        n_jobs = self.n_jobs if self.literals.n_rows >= _MIN_PARALLEL_ROWS else 1
        pairs = []
        for chunk in batched(self._scheduled, _SEARCHES_PER_CHUNK, strict=False):
            if self._remaining_work <= 0:
                break
            work = min(MAX_SEARCH_WORK, _MAX_CHUNK_WORK / len(chunk))
            chunk_limits = replace(limits, nodes=MAX_SEARCH_NODES, work=work)
            results = run_tasks(
                self._search_direction, duals, chunk, chunk_limits, n_jobs, local=True
            )
            for direction, result in zip(chunk, results, strict=True):
                if result is not None:
                    self._remaining_work -= result.outcome.best.work
                    pairs.append((direction, result))
        return pairs

    def _schedule_directions(self, duals: CardDuals) -> None:
        improving = {(entry.target, entry.sign) for entry in duals.admitted}
        for direction in self._scheduled:
            backoff = 1 if direction in improving else max(2, 2 * self._backoff[direction])
            self._backoff[direction], self._due_iteration[direction] = (
                backoff,
                self._iteration + backoff - 1,
            )
        due = [key for key in self.directions if self._due_iteration[key] <= self._iteration]
        backs_off = due and len(self.directions) >= _MIN_BACKOFF_DIRECTIONS
        self._scheduled = due if backs_off else self.directions
        self._iteration += 1

    def _search_direction(
        self, duals: CardDuals, direction: Direction, limits: Limits
    ) -> _DirectionResult | None:
        """Search in one `direction`; return None after the deadline."""
        if limits.expired:
            return None
        (target, sign), literals, penalties = direction, self.literals, self.penalties
        step = _STEPS[self._iteration % len(_STEPS)]
        weights, total, noise = kernels.compute_residuals(
            duals.state, self.y_encoded, target, sign * step
        )
        unit = max(total / _SAMPLED_ROWS, _SMALL_RESIDUAL * min(noise, 1.0), 1e-12)
        if literals.n_rows < _MIN_ROWS_TO_SAMPLE:
            rows = np.flatnonzero(weights)
        else:
            rows = kernels.subsample_residuals(weights, unit, self._iteration * _GOLDEN_RATIO % 1)
        offset = (
            noise * penalties.per_rule + (penalties.rule_l0_penalty - penalties.l0_penalty) / step
        )
        literal_cost = noise * penalties.per_condition + penalties.l0_penalty / step
        weights *= sign
        literal_indices = self._all_literals
        if self.has_sparse_literals:
            rows = rows[np.argsort(weights[rows] > 0, kind="stable")]
            weights = weights[rows]
            literals, literal_indices = literals.gainful_part(rows, weights, offset + literal_cost)
        usable = self.get_usable_mask(direction)
        problem = SearchProblem(
            literals,
            weights,
            np.arange(len(literal_indices))
            if usable is None
            else np.flatnonzero(usable[literal_indices]),
            self.max_length,
            offset=offset,
            literal_cost=literal_cost,
            cutoff=-1e-6,
            max_results=self._max_results,
        )
        with set_context(current_label, self.target_names[target]):
            outcome = self.cascade.search(problem, limits)
        indices = literal_indices.tolist()
        entries = [
            SignedRule(target, sign, tuple(indices[literal] for literal in conjunction))
            for conjunction in outcome.best.conjunctions
        ]
        return _DirectionResult(entries, outcome, noise)
