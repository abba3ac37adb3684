"""Select the size and the length of rule sets, along a path of penalties on complexity."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from rulegen.common.bitsets import Floats
from rulegen.engine.context import current_label, set_context
from rulegen.engine.limits import Limits
from rulegen.formulations.set_cover.path import PenaltyPath
from rulegen.methods.rule_sets.constraint_metrics import find_violated_constraint
from rulegen.methods.rule_sets.one_vs_rest import OneVsRest, compute_complexity
from rulegen.methods.rule_sets.profiles import DEFAULT_COMPLEXITY, Profile
from rulegen.training.dataset import Dataset
from rulegen.training.folds import Fold
from rulegen.training.model_selection import (
    TIE_MARGIN,
    ModelCandidate,
    ModelSelection,
    compute_errors,
)
from rulegen.training.parallel import run_tasks
from rulegen.training.rule_weights import RulesByClass, compute_validation_logits

_MIN_PENALTY = 0.3  # in rows, for a rule or a condition
_MAX_PENALTY_FRACTION = 0.25  # of the cost of missing a whole class; hardly a rule saves more
_UNLIMITED_COMPLEXITY = 10**9
_MAX_STALL_STEPS = 2
_SMALL_DATA_ROWS = 2_000  # their validation loss is so noisy that a path gets one more step
_PROOF_MARGIN = 2.0  # standard errors that longer rules must gain if they rule out a proof
_FOLDS_TIME_FRACTION = 0.7


class Hyperparameters(NamedTuple):
    """The penalty for a unit of complexity, and the maximum number of conditions in a rule."""

    penalty: float
    max_length: int


type RuleSetCandidate = ModelCandidate[Hyperparameters, RulesByClass]
type Paths = dict[int, PenaltyPath]  # by class


@dataclass(frozen=True, eq=False)
class Selection:
    """The learner of the final solve, with the folds' rules and logits at its hyperparameters."""

    learner: OneVsRest
    folds: Sequence[Fold] = ()
    fold_rules: Sequence[RulesByClass] = ()
    logits: Sequence[Floats] = ()
    timed_out: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class RuleSetSelector:
    """Supplies the candidates of rule sets to the model-selection driver.

    Attributes
    ----------
    lengths
        The values of `max_length` to try, longest first.
    """

    learner: OneVsRest
    data: Dataset
    folds: Sequence[Fold]
    profile: Profile
    lengths: Sequence[int]
    n_jobs: int | None

    def select_model(self, limits: Limits) -> Selection:
        """Select the hyperparameters in the folds, and warm-start the learner for all rows."""
        fold_limits = limits.share(_FOLDS_TIME_FRACTION)
        empty: RulesByClass = {class_index: [] for class_index in self.learner.max_complexity}
        loss = compute_errors if len(empty) > 1 else self._compute_costs
        driver = ModelSelection[Hyperparameters, RulesByClass](
            self.data, self.folds, loss, [empty] * len(self.folds), fold_limits
        )
        path = self._trace_path(self._list_penalties(), self.lengths[0], fold_limits)
        max_stall_steps = _MAX_STALL_STEPS + (1 if self.data.n_rows < _SMALL_DATA_ROWS else 0)
        driver.search(path, max_stall_steps=max_stall_steps)
        # Constraints may rule out the model without rules.
        needs_rules = find_violated_constraint(self.learner, empty) is not None
        best = driver.select_model()
        # A selection that timed out has not shown that no rule helps.
        needs_rules |= driver.timed_out
        if needs_rules or best is driver.incumbent:
            self._try_shorter_rules(driver, fold_limits)
            best = driver.incumbent
        learner = self._warm_start(best, limits, needs_rules=needs_rules)
        if needs_rules and best.parameters is None:
            return Selection(learner, timed_out=driver.timed_out)
        # Without `logits`, the ranking fits each fold's weights.
        logits = best.logits if len(empty) > 1 else ()
        timed_out = driver.timed_out or limits.expired
        return Selection(learner, self.folds, best.fold_models, logits, timed_out)

    def _list_penalties(self) -> list[float]:
        step = self.profile.penalty_step
        class_weight = self.data.class_weights[list(self.learner.max_complexity)].max()
        ratio = _MAX_PENALTY_FRACTION * self.learner.miss_cost * class_weight / _MIN_PENALTY
        step_count = math.floor(math.log(max(ratio, 1), step))
        return [_MIN_PENALTY * step**power for power in range(step_count, -1, -1)]

    def _try_shorter_rules(
        self, driver: ModelSelection[Hyperparameters, RulesByClass], limits: Limits
    ) -> None:
        for length in self.lengths[1:]:
            incumbent = driver.incumbent
            if incumbent.parameters is None or limits.expired:
                return
            if _find_max_length(incumbent.fold_models) <= length:
                parameters = incumbent.parameters._replace(max_length=length)
                driver.incumbent = replace(incumbent, parameters=parameters)
                continue
            penalty, margin = incumbent.parameters.penalty, TIE_MARGIN
            penalties = [penalty]
            if self._allows_proof(length) and not self._allows_proof(
                incumbent.parameters.max_length
            ):
                penalties.append(max(penalty / self.profile.penalty_step, _MIN_PENALTY))
                margin = _PROOF_MARGIN
            path = self._trace_path(penalties, length, limits, incumbent.fold_models)
            driver.search(path, max_stall_steps=_MAX_STALL_STEPS, margin=-margin)
            if driver.incumbent is incumbent:
                return

    def _allows_proof(self, max_length: int) -> bool:
        learner = replace(self.learner, max_length=max_length)
        problem = learner.build_problem(next(iter(learner.max_complexity)))
        solver = learner.solver
        return len(learner.max_complexity) == 1 and solver.work_limits.can_prove(problem)

    def _trace_path(
        self,
        penalties: Sequence[float],
        max_length: int,
        limits: Limits,
        starts: Sequence[RulesByClass] = (),
    ) -> Iterator[RuleSetCandidate]:
        """Yield the folds' rule sets at each penalty at which they have grown."""
        paths = [
            self._make_paths(self.learner.restrict_to_fold(fold), fold.data, max_length)
            for fold in self.folds
        ]
        for fold_paths, start in zip(paths, starts, strict=False):
            for class_index, path in fold_paths.items():
                path.warm_start([start[class_index]], penalties[0])
        previous_complexity = 0
        for penalty in penalties:
            self._solve_paths(paths, penalty, limits, is_strict=not starts)
            rules = [
                {index: path.conjunctions for index, path in by_class.items()} for by_class in paths
            ]
            complexity = sum(
                compute_complexity(class_rules) for fold in rules for class_rules in fold.values()
            )
            is_last = penalty == penalties[-1] or limits.expired
            has_grown = complexity > self.profile.min_growth * previous_complexity
            is_feasible = all(path.is_feasible for by_class in paths for path in by_class.values())
            if is_feasible and (has_grown or is_last):
                previous_complexity = complexity
                logits = list(
                    map(partial(self._compute_logits, limits), self.folds, rules, strict=True)
                )
                yield ModelCandidate(Hyperparameters(penalty, max_length), rules, logits)
            if is_last:
                return

    def _make_paths(self, learner: OneVsRest, data: Dataset, max_length: int) -> Paths:
        sizes = dict.fromkeys(learner.max_complexity, _UNLIMITED_COMPLEXITY)
        learner = replace(learner, max_complexity=sizes, max_length=max_length)
        cascade, paths = learner.solver.stack.get_selection_stack().cascade, {}
        for class_index in sizes:
            problem = learner.build_problem(class_index)
            # Every rule needs a support of over one observation. On text, `rule_cost` ensures it.
            min_saving = learner.miss_cost * _compute_observation_weight(data, class_index)
            rule_penalty = 0.0 if learner.needs_support else min_saving
            required = learner.required.get(class_index, ())
            paths[class_index] = PenaltyPath(problem, cascade, rule_penalty, required)
        return paths

    def _solve_paths(
        self, paths: Iterable[Paths], penalty: float, limits: Limits, *, is_strict: bool
    ) -> None:
        def solve(_: None, item: tuple[int, PenaltyPath], task_limits: Limits) -> None:
            class_index, path = item
            # The step is short, so each task may use all the time that is left.
            path_limits = replace(limits, threads=task_limits.threads)
            with set_context(current_label, self.learner.class_names[class_index]):
                path.solve(penalty, path_limits, is_strict=is_strict)

        items = [item for by_class in paths for item in by_class.items()]
        run_tasks(solve, None, items, limits, self.n_jobs, local=True)

    def _compute_logits(self, limits: Limits, fold: Fold, rules: RulesByClass) -> Floats:
        """Return the logits of the validation rows. A single rule set gives 1 where it fires."""
        if len(rules) > 1:
            return compute_validation_logits(fold, rules, limits)
        ((class_index, conjunctions),) = rules.items()
        logits = np.zeros((len(fold.validation_rows), 2))
        logits[:, class_index] = fold.data.literals.any_holds(conjunctions)[fold.validation_rows]
        return logits

    def _compute_costs(self, fold: Fold, logits: Floats) -> Floats:
        """Return each validation row's cost under a single rule set."""
        (class_index,) = self.learner.max_complexity
        is_positive, fires = fold.validation_classes == class_index, logits[:, class_index] > 0
        if not fires.any() and fold.data.class_weights.argmax() == class_index:
            fires = ~fires  # a model without rules predicts the majority class by weight
        costs = np.where(is_positive, self.learner.miss_cost * ~fires, fires)
        return fold.validation_weights * costs

    def _warm_start(
        self, best: RuleSetCandidate, limits: Limits, *, needs_rules: bool
    ) -> OneVsRest:
        """Return the learner that starts from all rows' rule sets at the selected penalty."""
        learner = self.learner
        required_length = _find_max_length([learner.required])
        if best.parameters is None:
            learner = replace(learner, max_length=max(self.lengths[0], required_length))
            return learner.with_complexity(DEFAULT_COMPLEXITY if needs_rules else 0)
        penalty, max_length = best.parameters
        max_length = max(max_length, required_length)
        paths = self._make_paths(learner, self.data, max_length)
        for class_index, path in paths.items():
            starts = [rules[class_index] for rules in best.fold_models]
            path.warm_start([*starts, learner.start.get(class_index, ())], penalty)
        self._solve_paths([paths], penalty, limits, is_strict=False)
        start = {class_index: path.conjunctions for class_index, path in paths.items()}
        sizes = {
            class_index: round(self.profile.size_factor * compute_complexity(rules))
            for class_index, rules in start.items()
        }
        if find_violated_constraint(learner, start):
            sizes = {index: max(size, DEFAULT_COMPLEXITY) for index, size in sizes.items()}
        initial_columns = {
            class_index: path.pool.conjunctions for class_index, path in paths.items()
        }
        return replace(
            learner,
            max_complexity=sizes,
            max_length=max_length,
            start=start,
            initial_columns=initial_columns,
        )


def _find_max_length(rule_sets: Iterable[RulesByClass]) -> int:
    class_rules = (rules for by_class in rule_sets for rules in by_class.values())
    return max((len(rule) for rules in class_rules for rule in rules), default=0)


def _compute_observation_weight(data: Dataset, class_index: int) -> float:
    """Return the typical weight of one independent observation of a class."""
    weights = data.weights[data.labels.codes == class_index]
    if data.repeats.has_frequency_weights or not weights.any():
        return float(data.class_factors[class_index])
    return data.repeats.duplication_factor * float(weights @ weights / weights.sum())
