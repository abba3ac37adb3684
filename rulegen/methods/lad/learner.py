"""Find the patterns of one class for one voter, as an independent task."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple, override

import numpy as np

from rulegen.backends.stack import Stack
from rulegen.common.bitsets import Flags, Indices
from rulegen.engine.context import current_label, set_context
from rulegen.engine.limits import Limits
from rulegen.engine.result import Result
from rulegen.engine.stopping import Callback
from rulegen.formulations.set_cover.problem import CoverProblem
from rulegen.formulations.set_cover.solve import CoverSolver
from rulegen.methods.lad.aggregation import aggregate_pattern, tighten_pattern
from rulegen.methods.lad.anchors import compute_centroid_anchors, get_row_anchor
from rulegen.methods.lad.patterns import AnchoredPattern, Coverage, PatternModel, find_patterns
from rulegen.methods.lad.sample import Sample
from rulegen.model.rule import Label
from rulegen.pricing.matrix import Conjunction, LiteralMatrix
from rulegen.training.monotone import Monotone

_ANCHORS_PER_TASK = 50
_ANCHORS_PER_RULE = 2
_MIN_COVERED_FRACTION = 0.005  # the fraction of its class that a pattern must add to a cover
_CLUSTERING_TIME_FRACTION = 0.5
_TOTAL_WORK = 15.0  # in units of `Limits.work`, for the anchors of all tasks


class Task(NamedTuple):
    """One voter's anchor `rows` of one class, in search order, and their total `max_work`."""

    voter: int
    class_index: int
    rows: Indices
    max_work: float


class TaskOutput(NamedTuple):
    """The patterns of a task, the limits that it reached, and any column generation result."""

    patterns: list[Conjunction]
    timed_out: bool
    reached_work_limit: bool = False
    result: Result | None = None


class SearchOutput(NamedTuple):
    """The fields of `TaskOutput`, before the patterns are tightened."""

    patterns: list[AnchoredPattern]
    result: Result | None = None
    timed_out: bool = False
    reached_work_limit: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class Learner:
    """The data and settings that a worker needs to run any `Task`.

    Attributes
    ----------
    allowed, literal_columns
        The literals that patterns may use, and the source column of every literal.
    """

    samples: Sequence[Sample] = ()
    allowed: Indices
    literal_columns: Indices
    model: PatternModel
    stack: Stack
    aggregate: bool
    max_rules: int | None
    seed: int
    class_names: Sequence[Label]
    monotone: Monotone
    callbacks: Sequence[Callback] = ()

    def get_allowed_literals(self, class_index: int) -> Indices:
        """Return the literals that the patterns of `class_index` may use."""
        usable = self.monotone.get_allowed_mask([class_index])
        return self.allowed if usable is None else self.allowed[usable[self.allowed]]

    def make_tasks(self) -> list[Task]:
        """Split the fit into independent tasks, with equal parts of the work limit."""
        parts = []
        for voter, sample in enumerate(self.samples):
            for class_index in np.flatnonzero(sample.class_weights).tolist():
                rng = np.random.default_rng([self.seed, voter, class_index])
                anchors = rng.permutation(sample.get_class_rows(class_index))
                parts += [(voter, class_index, rows) for rows in self.split_anchors(anchors)]
        return [Task(*part, max_work=_TOTAL_WORK / len(parts)) for part in parts]

    def split_anchors(self, anchors: Indices) -> list[Indices]:
        """Split the anchors of one class into independent parts."""
        return [anchors]

    def search_patterns(self, task: Task, limits: Limits) -> SearchOutput:
        """Search for the patterns of `task`."""
        raise NotImplementedError

    def run_task(self, task: Task, limits: Limits) -> TaskOutput:
        """Search for the patterns of `task`, and tighten them."""
        sample, class_index = self.samples[task.voter], task.class_index
        if limits.overtime.expired:
            return TaskOutput([], timed_out=True)
        with set_context(current_label, self.class_names[class_index]):
            output = self.search_patterns(task, limits)
        patterns = [
            aggregate_pattern(
                sample, class_index, pattern, self.literal_columns, self.model.max_length
            )
            if self.aggregate
            else tighten_pattern(sample, class_index, pattern, self.literal_columns)
            for pattern in output.patterns
        ]
        timed_out = output.timed_out or limits.expired
        return TaskOutput(patterns, timed_out, output.reached_work_limit, output.result)


@dataclass(frozen=True, eq=False, kw_only=True)
class AnchorLearner(Learner):
    """Finds a maximal pattern around each anchor: a row, or one of `centroids` centroids."""

    centroids: int | None

    @property
    def _max_anchors(self) -> int | None:
        return None if self.max_rules is None else _ANCHORS_PER_RULE * self.max_rules

    @override
    def split_anchors(self, anchors: Indices) -> list[Indices]:
        if self.model.max_covers or self.centroids:
            return [anchors]
        # Under objective (2) anchors are independent.
        anchors = anchors[: self._max_anchors]
        return np.split(anchors, range(_ANCHORS_PER_TASK, len(anchors), _ANCHORS_PER_TASK))

    @override
    def search_patterns(self, task: Task, limits: Limits) -> SearchOutput:
        sample = self.samples[task.voter]
        problem = self.model.build_problem(
            sample, task.class_index, self.get_allowed_literals(task.class_index)
        )
        coverage, timed_out = Coverage(problem.weights, self.model.max_covers), False
        anchors: Iterable[Flags]
        if self.centroids and len(problem.allowed):
            clustering_limits = limits.share(_CLUSTERING_TIME_FRACTION)
            anchors = compute_centroid_anchors(
                sample,
                task.rows,
                centroid_count=self.centroids,
                seed=self.seed,
                limits=clustering_limits,
            )
            timed_out = clustering_limits.expired
        else:
            rows = islice(coverage.iter_weighted_rows(task.rows), self._max_anchors)
            anchors = (get_row_anchor(sample, row) for row in rows)
        if self.max_rules is not None:  # otherwise, as in the paper, every anchor is solved fully
            limits = replace(limits, work=task.max_work)
        patterns, reached_work_limit = find_patterns(
            problem, anchors, coverage, self.stack.cascade, limits, self.callbacks
        )
        return SearchOutput(patterns, timed_out=timed_out, reached_work_limit=reached_work_limit)


@dataclass(frozen=True, eq=False, kw_only=True)
class CoverLearner(Learner):
    """Finds a small set of patterns that covers a class, by column generation."""

    @override
    def search_patterns(self, task: Task, limits: Limits) -> SearchOutput:
        sample, class_index = self.samples[task.voter], task.class_index
        is_positive, model = sample.y_encoded == class_index, self.model
        allowed = self.get_allowed_literals(class_index)
        allowed_literals = LiteralMatrix(sample.literals.bits[allowed], len(is_positive))
        max_rules = self.max_rules or round(1 / _MIN_COVERED_FRACTION)
        problem = CoverProblem(
            literals=allowed_literals,
            miss_costs=sample.weights[is_positive],
            false_costs=np.zeros(len(is_positive) - is_positive.sum()),
            max_complexity=max_rules * (1 + model.max_length),
            max_length=model.max_length,
            max_rules=max_rules,
            rule_cost=_MIN_COVERED_FRACTION * sample.class_weights[class_index],
            budget=model.compute_error_budget(sample, class_index),
            margin=model.margin,
            first_positive=int(is_positive.argmax()),
        )
        cover = CoverSolver(self.stack, callbacks=self.callbacks).solve(problem, limits)
        patterns = [
            tuple(allowed[list(conjunction)].tolist()) for conjunction in cover.conjunctions
        ]
        return SearchOutput(
            [AnchoredPattern(pattern, allowed) for pattern in patterns], cover.result
        )
