"""Record the problems that a fit passes to its backends."""

import copy
import random
from dataclasses import dataclass, field, replace
from functools import partial
from operator import attrgetter
from typing import Any, get_args

import numpy as np

from rulegen.backends.proxy import BackendProxy, Call
from rulegen.backends.stack import Stack
from rulegen.bench.cases import (
    IntegerCase,
    MasterCase,
    Origin,
    SearchCase,
    compute_feasible_objective,
)
from rulegen.bench.corpus import Corpus
from rulegen.bench.master_steps import MasterStep, Modification, ModificationMethod
from rulegen.common.parameter_validation import check_count
from rulegen.engine.context import current_iteration, current_label
from rulegen.engine.limits import Limits
from rulegen.engine.program import Columns, Program
from rulegen.engine.result import sum_histories
from rulegen.engine.solution import Status
from rulegen.pricing.cascade import Cascade, CascadeResult
from rulegen.pricing.problem import SearchProblem


def record(estimator: Any, X: Any, y: Any, max_cases: int | None = 20, name: str = "") -> Corpus:
    """Fit a copy of an estimator, and record the problems that it passes to its backends.

    Parameters
    ----------
    estimator
        A rulegen estimator. Its copy is fitted in one thread.
    X, y
        The training rows and labels.
    max_cases
        The size of the uniform sample of cases for each role. None keeps every case.
    name
        The data set's name, which appears in the results.

    Returns
    -------
    Corpus
        Each role's cases, in ascending order of size.
    """
    check_count("max_cases", max_cases, optional=True)
    searches, masters, integers = (ReservoirSample(max_cases, name) for _ in range(3))

    def wrap_solver(role: str, _name: str, backend: Any) -> Any:
        if role == "master":
            return BackendProxy(backend, MasterRecorder(masters))
        if role == "finalizer":
            return BackendProxy(backend, partial(record_integer_case, integers))
        return backend  # a search is recorded once per cascade, not per pricer

    def wrap_stack(stack: Stack) -> Stack:
        return replace(
            stack.wrap_backends(wrap_solver),
            cascade=_RecordingCascade(stack.cascade.stages, searches),
            selection_cascade=_RecordingCascade(
                stack.get_selection_stack().cascade.stages, searches
            ),
        )

    fitted = copy.copy(estimator).set_params(n_jobs=None).fit_through(wrap_stack, X, y)
    return Corpus(
        searches=sort_cases(searches.items),
        masters=build_master_cases(masters),
        integers=sort_cases(integers.items),
        history=sum_histories(fitted.results_.values()),
    )


def sort_cases(cases: list[Any]) -> tuple[Any, ...]:
    """Return `cases` in ascending order of size."""
    return tuple(sorted(cases, key=attrgetter("size")))


def build_master_cases(sample: ReservoirSample) -> tuple[MasterCase, ...]:
    """Return a case for each sequence of steps that a `MasterRecorder` added to `sample`."""
    return sort_cases([MasterCase(tuple(steps), origin=origin) for steps, origin in sample.items])


class ReservoirSample:
    """A uniform sample of at most `capacity` items. Deep copies of a master share one instance."""

    def __init__(self, capacity: int | None, data_set: str) -> None:
        self.data_set = data_set
        self.capacity = capacity
        self.items: list[Any] = []
        self.total_count = 0
        self.rng = random.Random(0)

    @property
    def origin(self) -> Origin:
        """The origin of the problem being solved in the current context."""
        label = current_label.get()
        return Origin(self.data_set, "" if label is None else str(label), current_iteration.get())

    def add_item(self, item: Any) -> None:
        """Offer `item` to the sample."""
        self.total_count += 1
        if len(self.items) != self.capacity:
            self.items.append(item)
        elif (index := self.rng.randrange(self.total_count)) < len(self.items):
            self.items[index] = item

    def __deepcopy__(self, memo: Any) -> ReservoirSample:
        return self


@dataclass(frozen=True)
class _RecordingCascade(Cascade):
    sample: ReservoirSample

    def search(self, problem: SearchProblem, limits: Limits) -> CascadeResult:
        outcome = super().search(problem, limits)
        best_value = outcome.best.values.min(initial=float("inf"))
        # The caller may overwrite its weights array.
        snapshot = replace(problem, weights=problem.weights.copy())
        self.sample.add_item(SearchCase(snapshot, float(best_value), self.sample.origin))
        return outcome


@dataclass
class MasterRecorder:
    """A recorder of the calls to one copy of a master, up to its last solve."""

    sample: ReservoirSample
    steps: list[MasterStep] = field(default_factory=list)
    pending_steps: list[MasterStep] = field(default_factory=list)

    def __call__(self, call: Call) -> None:
        """Record `call`."""
        method: Any = call.method
        if method == "load":
            self._append_step(program=_copy_program(call.args[0]))
        elif method == "add":
            self._append_step(columns=_copy_columns(call.args[0]))
        elif method in get_args(ModificationMethod):
            self._append_step(modification=Modification(method, tuple(map(np.array, call.args))))
        # An infeasible LP has no certificate to verify.
        elif method == "solve" and call.result and call.result.status is not Status.INFEASIBLE:
            if not self.steps:
                self.sample.add_item((self.steps, self.sample.origin))
            *earlier_steps, last_step = self.pending_steps or [MasterStep()]
            self.steps += [*earlier_steps, last_step._replace(has_solve=True)]
            self.pending_steps.clear()

    def _append_step(self, **fields: Any) -> None:
        self.pending_steps.append(MasterStep(**fields, has_solve=False))


def record_integer_case(sample: ReservoirSample, call: Call) -> None:
    """Add the program of a finalizer's `call` to `sample`."""
    if call.method == "solve" and call.result is not None:
        program, _, *optional_args = call.args
        start = optional_args[0] if optional_args else call.kwargs.get("start")
        objective = compute_feasible_objective(program, call.result.values)
        sample.add_item(IntegerCase(_copy_program(program), start, objective, sample.origin))


def _copy_columns(columns: Columns) -> Columns:
    """Copy `columns` without their payloads, which are arbitrary objects that solvers ignore."""
    return copy.deepcopy(replace(columns, payloads=()))


def _copy_program(program: Program) -> Program:
    return replace(program, columns=_copy_columns(program.columns))
