"""Learn one class against the rest (NOTAM paper, section 3)."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rulegen.common.bitsets import Bits, Flags, Floats, Indices
from rulegen.data.column import Categories
from rulegen.engine.context import current_label, set_context
from rulegen.engine.limits import Limits
from rulegen.errors import InputError
from rulegen.formulations.set_cover.constraints.base import ClassRows, Constraint, LinearRow
from rulegen.formulations.set_cover.problem import CoverProblem
from rulegen.formulations.set_cover.required import solve_with_required_rules
from rulegen.formulations.set_cover.solve import Cover, CoverSolver
from rulegen.model.rule import Label
from rulegen.pricing.matrix import Conjunction, LiteralMatrix, weigh
from rulegen.training.folds import Fold
from rulegen.training.labels import TINY_CLASS_SIZE
from rulegen.training.monotone import NOT_MONOTONE, Monotone
from rulegen.training.rule_weights import RulesByClass

_MIN_VOTE = 0.01


@dataclass(frozen=True, eq=False)
class ClassRules:
    """One class's cover and, with ``ranking='paper'``, the paper's weight of each rule."""

    cover: Cover
    paper_weights: Floats | None


@dataclass(frozen=True, eq=False, kw_only=True)
class OneVsRest:
    """The data and settings that a worker needs to learn any class. Rows are sorted by class."""

    literals: LiteralMatrix
    y_encoded: Indices
    weights: Floats
    solver: CoverSolver
    miss_cost: float
    negative_ratio: float | None
    max_complexity: Mapping[int, int]
    max_length: int
    max_rules: int | None
    seed: int
    uses_paper_weights: bool
    required: Mapping[int, Sequence[Conjunction]]
    start: Mapping[int, Sequence[Conjunction]]
    initial_columns: Mapping[int, Sequence[Conjunction]] = field(default_factory=dict)
    class_names: Sequence[Label]
    class_factors: Floats
    constraints: Sequence[Constraint] = ()
    needs_support: bool = False  # whether a rule must save more than one row of its class
    monotone: Monotone = NOT_MONOTONE
    constraint_columns: Mapping[str, Categories] = field(default_factory=dict)

    def check_required_rules(self, class_indices: Sequence[int]) -> None:
        """Raise InputError if a required rule is outside `class_indices` or exceeds a limit."""
        names = self.class_names
        for class_index, rules in self.required.items():
            if class_index not in class_indices:
                raise InputError(
                    f"a rule is required for {names[class_index]!r}, but a two-class model has "
                    f"rules only for the positive class, {names[class_indices[0]]!r}"
                )
            for name, required_value, limit in [
                ("max_complexity", compute_complexity(rules), self.max_complexity[class_index]),
                ("max_length", max(map(len, rules)), self.max_length),
                ("max_rules", len(rules), self.max_rules or len(rules)),
            ]:
                if required_value > limit:
                    raise InputError(
                        f"the required rules for {names[class_index]!r} need a {name} of "
                        f"{required_value}, but it is {limit}"
                    )

    def learn_class(self, class_index: int, limits: Limits) -> ClassRules:
        """Learn the rule set of `class_index` within `limits`."""
        limits.check(f"learning the rules of {len(self.max_complexity):,} classes")
        problem = self.build_problem(class_index)
        rule_lists = (
            by_class.get(class_index, ())
            for by_class in (self.required, self.start, self.initial_columns)
        )
        with set_context(current_label, self.class_names[class_index]):
            cover = solve_with_required_rules(self.solver, problem, limits, *rule_lists)
        paper_weights = (
            self._compute_paper_weights(problem, cover) if self.uses_paper_weights else None
        )
        return ClassRules(cover, paper_weights)

    def with_complexity(self, complexity: int) -> OneVsRest:
        """Return the learner that gives each class `complexity`, besides its required rules."""
        sizes = {
            class_index: complexity + compute_complexity(self.required.get(class_index, ()))
            for class_index in self.max_complexity
        }
        return replace(self, max_complexity=sizes)

    def restrict_to_fold(self, fold: Fold) -> OneVsRest:
        """Return the learner of a fold's training rows.

        It ignores the user's rules, which may have been fitted to the validation rows.
        """
        data = fold.data
        return replace(self, literals=data.literals, weights=data.weights, required={}, start={})

    def get_class_rows(self, class_index: int) -> ClassRows:
        """Return the rows with unscaled weights, for the constraints of `class_index`."""
        weights = self.weights / self.class_factors[self.y_encoded]
        return ClassRows(self.y_encoded == class_index, weights, self.constraint_columns)

    def build_problem(self, class_index: int) -> CoverProblem:
        """Build the cover problem of `class_index`, sampling negatives by `negative_ratio`."""
        side_rows = [
            row.checked(len(self.y_encoded), constraint)
            for constraint in self.constraints
            for row in _build_constraint_rows(constraint, self.get_class_rows(class_index))
        ]
        start_row, end_row = self.y_encoded.searchsorted([class_index, class_index + 1]).tolist()
        rule_cost = 0.0
        if self.needs_support and end_row - start_row > TINY_CLASS_SIZE:
            rule_cost = self.miss_cost * float(self.class_factors[class_index])
        literals, first_positive, positive_count = self.literals, start_row, end_row - start_row
        negative_count = len(self.weights) - positive_count
        sample_size = math.ceil((self.negative_ratio or negative_count) * positive_count)
        false_costs = self.weights
        if sample_size < negative_count:
            # Seeded by class, so the sample does not depend on task scheduling.
            rng = np.random.default_rng([self.seed, class_index])
            negatives = rng.choice(negative_count, sample_size, replace=False, shuffle=False)
            negatives.sort()  # rows of one class stay adjacent, so more words of a cover are zero
            negatives += positive_count * (negatives >= start_row)  # skips the positives
            rows = np.concatenate([np.arange(start_row, end_row), negatives])
            literals, first_positive = literals.take_rows(rows), 0
            false_costs = self.weights[negatives]
        return CoverProblem(
            literals=literals,
            miss_costs=self.miss_cost * self.weights[start_row:end_row],
            false_costs=false_costs,
            max_complexity=self.max_complexity[class_index],
            max_length=self.max_length,
            max_rules=self.max_rules,
            rule_cost=rule_cost,
            first_positive=first_positive,
            side_rows=tuple(side_rows),
            usable=self.monotone.get_allowed_mask([class_index]),
        )

    def _compute_paper_weights(self, problem: CoverProblem, cover: Cover) -> Floats:
        """Weight the rules of `cover` on the positives and sampled negatives of `problem`."""
        positive, negative = problem.miss_costs / self.miss_cost, problem.get_negative_costs()
        return compute_paper_weights(
            problem.literals.covers(cover.conjunctions),
            problem.merge_row_values(positive, negative),
            problem.merge_row_values(np.ones_like(positive, bool), np.zeros_like(negative, bool)),
        )


def compute_paper_weights(
    covers: Bits, weights: Floats, is_positive: Flags, negative_ratio: float | None = None
) -> Floats:
    """Compute (W_p - W_n) * n_k of section 3.2 for each of `covers`.

    With `negative_ratio`, n_k counts only the negatives that sampling at that ratio would keep.
    """
    positive_total, negative_total = weights[is_positive].sum(), weights[~is_positive].sum()
    difference = weigh(covers, weights / np.where(is_positive, positive_total, -negative_total))
    size = positive_total + min(negative_total, (negative_ratio or math.inf) * positive_total)
    return np.maximum((difference * size).round(2), _MIN_VOTE)


def get_conjunctions(class_rules: Mapping[int, ClassRules]) -> RulesByClass:
    """Return the rules of each cover in `class_rules`."""
    return {index: rules.cover.conjunctions for index, rules in class_rules.items()}


def compute_complexity(rules: Iterable[Conjunction]) -> int:
    """Count the rules plus their conditions."""
    return sum(1 + len(rule) for rule in rules)


def _build_constraint_rows(constraint: Constraint, data: ClassRows) -> Sequence[LinearRow]:
    rows = constraint.rows(data)
    if isinstance(rows, LinearRow):
        raise InputError(
            f"{type(constraint).__name__}.rows must return a list of LinearRow, got one LinearRow"
        )
    return rows
