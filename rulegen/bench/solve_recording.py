"""Record the problems that `solve_by_columns` passes to its master, finalizer and sources."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from rulegen.backends.proxy import BackendProxy
from rulegen.backends.solving import current_recorder
from rulegen.bench.corpus import Corpus
from rulegen.bench.recording import (
    MasterRecorder,
    ReservoirSample,
    build_master_cases,
    record_integer_case,
    sort_cases,
)
from rulegen.bench.source_case import SourceCase, build_price_options, compute_min_reduced_cost
from rulegen.common.bitsets import Floats
from rulegen.common.parameter_validation import check_count
from rulegen.engine.context import set_context
from rulegen.engine.limits import Limits
from rulegen.engine.reloading import ReloadingMaster
from rulegen.engine.result import Result, sum_histories
from rulegen.engine.roles import IncrementalMaster
from rulegen.engine.subproblem import Sources
from rulegen.errors import InputError
from rulegen.pricing.verify import is_bound_violated


def record_solve(
    function: Callable[[], object], max_cases: int | None = 20, name: str = ""
) -> Corpus:
    """Call a function, and record its first call of `solve_by_columns`.

    Calls to a source under a branching decision, or with `row_duals`, are not recorded, because
    decisions and rows are arbitrary Python objects.

    Parameters
    ----------
    function
        Takes no argument and solves in this thread, as ``lambda: pack_items(weights, 100)`` does.
    max_cases
        The size of the uniform sample of cases for each role. None keeps every case.
    name
        The instance's name, which appears in the results as the data set.

    Returns
    -------
    Corpus
        The master's call sequence as one case, the finalizer's programs and the sources' duals.
    """
    check_count("max_cases", max_cases, optional=True)
    if not callable(function):
        raise InputError(f"function must be callable, got {type(function).__name__}")
    masters, integers, sources = (ReservoirSample(max_cases, name) for _ in range(3))
    recorder = _SolveRecorder(masters, integers, sources)
    with set_context(current_recorder, recorder):
        function()
    if recorder.result is None:
        raise InputError(f"{function!r} completed no call of solve_by_columns in this thread")
    objective = recorder.result.objective
    # Under a dive's variable bounds, a plain source's bound may exceed the root's optimum.
    source_cases = [
        case
        if case.convexity_dual is not None or is_bound_violated(bound, objective)
        else replace(case, max_bound=objective)
        for case, bound in recorder.sources.items
    ]
    return Corpus(
        masters=build_master_cases(recorder.masters),
        integers=sort_cases(recorder.integers.items),
        history=sum_histories([recorder.result]),
        sources=sort_cases(source_cases),
    )


@dataclass
class _SolveRecorder:
    masters: ReservoirSample
    integers: ReservoirSample
    sources: ReservoirSample
    result: Result | None = None

    def wrap_backends(self, master: Any, finalizer: Any, source: Sources) -> tuple[Any, Any, Any]:
        current_recorder.set(None)  # nested and later solves have other programs
        # Outside the fallback, the proxy observes modifications instead of reloads.
        if not isinstance(master, IncrementalMaster):
            master = ReloadingMaster(master)
        master = BackendProxy(master, MasterRecorder(self.masters))
        if finalizer is not None:
            finalizer = BackendProxy(finalizer, partial(record_integer_case, self.integers))
        if not isinstance(source, Sequence):
            return master, finalizer, self._wrap_source(source, 0)
        subproblems = [
            replace(subproblem, source=self._wrap_source(subproblem.source, index))
            for index, subproblem in enumerate(source)
        ]
        return master, finalizer, subproblems

    def _wrap_source(self, source: Any, subproblem_index: int) -> Any:
        # The engine's errors and statistics use the source's class name.
        wrapper_class = type(type(source).__name__, (_RecordingSource,), {})
        return wrapper_class(source, subproblem_index, self.sources)


@dataclass
class _RecordingSource:
    source: Any
    subproblem_index: int
    sample: ReservoirSample

    def price(
        self, duals: Floats, limits: Limits, convexity_dual: float | None = None, **options: Any
    ) -> Any:
        options |= build_price_options(self.source, convexity_dual)
        result = self.source.price(duals.copy(), limits, **options)
        if "row_duals" not in options:
            cutoff = convexity_dual or 0.0
            reduced_cost = compute_min_reduced_cost(result.columns, duals)
            is_bounded = convexity_dual is not None and reduced_cost >= cutoff
            case = SourceCase(
                duals=duals,
                subproblem_index=self.subproblem_index,
                convexity_dual=convexity_dual,
                cutoff=cutoff,
                known=min(cutoff, reduced_cost),
                max_bound=reduced_cost if is_bounded else math.inf,
                origin=self.sample.origin,
            )
            self.sample.add_item((case, result.bound))
        return result
