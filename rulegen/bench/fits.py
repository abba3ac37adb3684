"""End-to-end fits over a grid of backends."""

import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import joblib
import numpy as np

from rulegen.backends.stack import Stack
from rulegen.bench.cases import Measurement, Origin, Stopwatch
from rulegen.bench.replay import get_backend_label, run_cases
from rulegen.bench.report import Report
from rulegen.common.atomic_write import FilePath
from rulegen.data.frames import to_table
from rulegen.data.table import Table
from rulegen.engine.limits import Limits
from rulegen.engine.result import sum_histories
from rulegen.errors import InputError
from rulegen.methods.rule_lists.method import RuleLists
from rulegen.methods.rule_sets.method import RuleSets
from rulegen.methods.scorecard.method import Scorecard
from rulegen.training.labels import encode_labels
from rulegen.training.sampling import draw_stratified_sample

_TEST_FRACTION = 0.2  # of the rows, for each seed
_SCORECARD_PENALTY = 1.0  # replaces "auto"
_MIN_COMPLEXITY = 2  # one rule of one condition


@dataclass(frozen=True, kw_only=True)
class _FitMeasurement(Measurement):
    test_accuracy: float | None
    condition_count: int


@dataclass(frozen=True, eq=False)
class _FitCase:
    """One fit. Its backend maps roles to backends, and its value is the method's objective."""

    estimator: Any
    table: Table
    y: Any
    origin: Origin
    test_set: tuple[Table, Any] | None = None
    known: float = math.inf
    instance: None = None

    @property
    def size(self) -> int:
        return len(self.table)

    def run_backend(self, backend: Mapping[str, Any], limits: Limits) -> Measurement:
        estimator = copy.copy(self.estimator).set_params(time_limit=limits.seconds_left, **backend)

        def select_backends(stack: Stack) -> Stack:
            if "pricer" not in backend or getattr(estimator, "selection_pricer", None) is not None:
                return stack
            # The default selection pricer would supply rules to the pricer under test.
            return replace(stack, selection_cascade=None)

        with Stopwatch() as stopwatch:
            estimator.fit_through(select_backends, self.table, self.y)
        results = estimator.results_.values()
        timed_out = estimator.model_.content.training.timed_out
        seconds = max(stopwatch.seconds, estimator.time_limit) if timed_out else stopwatch.seconds
        return _FitMeasurement(
            value=self._compute_objective(estimator),
            bound=sum(result.lower_bound for result in results) if results else -math.inf,
            seconds=seconds,
            cpu_seconds=stopwatch.cpu_seconds,
            history=sum_histories(results),
            test_accuracy=None if self.test_set is None else estimator.score(*self.test_set),
            condition_count=sum(len(rule.conditions) for rule in estimator.rules_),
        )

    def _compute_objective(self, fitted: Any) -> float:
        if hasattr(fitted, "objective_"):
            return float(fitted.objective_)
        if fitted.results_:
            return float(sum(result.objective for result in fitted.results_.values()))
        return 1.0 - float(fitted.score(self.table, self.y))


def compare_fits(
    estimator: Any,
    X: Any,
    y: Any,
    grid: Mapping[str, Sequence[Any]],
    *,
    time_limit: float = 60.0,
    output_directory: FilePath | None = None,
    seeds: Sequence[int] = (),
) -> Report:
    """Fit an estimator with every combination of backends.

    Parameters
    ----------
    estimator
        The estimator, which is copied for each fit. All combinations solve the same problem: a
        rule set's ``max_complexity="auto"`` and a rule list's ``penalty="auto"`` are resolved
        first, on each instance's training rows, and a scorecard's ``penalty="auto"`` becomes 1.
        Unless `selection_pricer` is set, the pricer under test also has that role.
    X, y
        The training rows and labels or, for several data sets, two mappings keyed by name.
    grid
        Backends by role, as in ``{"master": ["highs", "glop"], "pricer": ["bitset", "cpsat"]}``.
    time_limit
        The time limit of each fit, in seconds.
    output_directory
        The directory of the journal, as for `replay`.
    seeds
        Each seed samples 80% of the rows of each data set as one instance. The other rows give
        its `test_accuracy`.

    Returns
    -------
    Report
        A row for each combination and instance, whose value is the method's objective: the fitted
        attribute ``objective_``, or else the total objective of ``results_``, or else the training
        error rate.
    """
    if not grid or not all(grid.values()):
        raise InputError(f"grid must list at least one backend to compare per role, got {grid!r}")
    for role in grid:
        if role not in estimator.get_params():
            raise InputError(f"the method {estimator.name} has no {role} to compare")
    combinations = {}
    for backends in product(*grid.values()):
        backends_by_role = dict(zip(grid, backends, strict=True))
        copy.copy(estimator).set_params(**backends_by_role).check_settings()
        combinations[" / ".join(map(get_backend_label, backends))] = backends_by_role
    data_sets = {name: (X[name], y[name]) for name in y} if isinstance(y, Mapping) else {"": (X, y)}
    tables = {name: (to_table(rows), labels) for name, (rows, labels) in data_sets.items()}
    cases = [
        case
        for name, (table, labels) in tables.items()
        for case in _generate_cases(estimator, name, table, labels, seeds)
    ]
    fixed_parameters = {
        name: value for name, value in estimator.get_params().items() if name not in grid
    }
    settings = {
        "role": "fit",
        "data": joblib.hash([(_get_cells(table), labels) for table, labels in tables.values()]),
        "seeds": list(map(int, seeds)),
        "estimator": joblib.hash(fixed_parameters),
    }
    return run_cases(cases, combinations, time_limit, settings, output_directory)


def _generate_cases(
    estimator: Any, name: str, table: Table, y: Any, seeds: Sequence[int]
) -> Iterator[_FitCase]:
    estimator = copy.copy(estimator).set_params(verbose=False)
    if not len(seeds):
        yield _FitCase(_resolve_hyperparameters(estimator, table, y), table, y, Origin(name))
    labels = encode_labels(y, len(table))
    for seed in map(int, seeds):
        is_test = draw_stratified_sample(labels.codes, _TEST_FRACTION, seed)
        training_set, test_set = (
            (table.take(indices), labels.classes[labels.codes[indices]])
            for indices in (np.flatnonzero(~is_test), np.flatnonzero(is_test))
        )
        seeded_estimator = copy.copy(estimator).set_params(random_state=seed)
        yield _FitCase(
            _resolve_hyperparameters(seeded_estimator, *training_set),
            *training_set,
            Origin(name, seed=seed),
            test_set if is_test.any() else None,
        )


def _resolve_hyperparameters(estimator: Any, table: Table, y: Any) -> Any:
    """Return `estimator` without the "auto" values that would give each backend its own problem."""
    resolved = copy.copy(estimator)
    if isinstance(estimator, RuleSets) and estimator.max_complexity == "auto":
        fitted = copy.copy(resolved).set_params(prove=False).fit(table, y)
        resolved.set_params(
            max_complexity=max(_MIN_COMPLEXITY, *fitted.max_complexity_.values()),
            max_length=fitted.max_length_,
        )
    elif isinstance(estimator, RuleLists) and estimator.penalty == "auto":
        resolved.set_params(penalty=copy.copy(resolved).fit(table, y).penalty_)
    elif isinstance(estimator, Scorecard) and estimator.penalty == "auto":
        # Selection also chooses the type of penalty, so no value of `penalty` reproduces it.
        resolved.set_params(penalty=_SCORECARD_PENALTY)
    return resolved


def _get_cells(table: Table) -> Any:
    return [table[name].texts for name in table.names] if table.sparse is None else table.sparse
