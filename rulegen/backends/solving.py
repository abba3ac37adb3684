"""Branch-cut-and-price for problems other than rules, with backends by name."""

from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from rulegen.backends.registry import resolve_backend
from rulegen.common.bitsets import Floats
from rulegen.common.parameter_validation import check_count, check_positive
from rulegen.engine.branch_and_price import BranchAndPrice
from rulegen.engine.branching import Branching
from rulegen.engine.column_pool import ColumnPool
from rulegen.engine.limits import Limits
from rulegen.engine.node_master import NodeMaster
from rulegen.engine.nodes import NodeSolver
from rulegen.engine.program import Program
from rulegen.engine.result import Result
from rulegen.engine.rows import Separator
from rulegen.engine.search_log import SearchLog
from rulegen.engine.stages import SolveState
from rulegen.engine.stopping import Callback
from rulegen.engine.subproblem import Sources, Subproblem, add_convexity_rows, describe_sources
from rulegen.errors import BackendError, InputError

_STEP_TOLERANCE = 1e-6  # relative, within which a cost is a multiple of `cost_step`
_BOUND_TOLERANCE = 1e-5  # relative, by which a bound may exceed a solution's cost

# Set by `rulegen.bench.record_solve`.
current_recorder: ContextVar[Any] = ContextVar("current_recorder", default=None)


def solve_by_columns(
    program: Program,
    start: Floats | None,
    source: Sources,
    master: Any = "highs",
    finalizer: Any = "highs",
    limits: Limits | None = None,
    max_iterations: int | None = None,
    *,
    smoothing: float = 0.0,
    cost_step: float | None = None,
    diving: bool = True,
    branching: Branching | None = None,
    separator: Separator | None = None,
    max_nodes: int | None = None,
    max_gap: float | None = None,
    callback: Callback | None = None,
    verbose: bool = False,
) -> tuple[Result, Program, Floats | None]:
    """Solve an integer program whose columns `source` generates.

    It solves the root LP. Then, until the incumbent is proved optimal, it dives, runs the
    finalizer, and branches.

    Parameters
    ----------
    program
        The rows, and any initial columns. It need not be feasible.
    start
        An integer solution of `program`, which the run can only improve on; or None.
    source
        An object whose ``price(duals, limits)`` returns a `Priced`, or a list of `Subproblem`.
        Generated columns must allow the value zero.
    master, finalizer
        Each a name or an instance. The finalizer may be None.
    limits, max_iterations
        A deadline, and the maximum number of pricing rounds over all nodes.
    smoothing
        Wentges' alpha: see `Smoothed`. The source's bound must then hold for any duals.
    cost_step
        A step of which every solution's cost is a multiple, so that bounds can be rounded up.
    diving
        Whether to search for a solution by rounding variables up, one at a time.
    branching
        A `Branching` on the columns' payloads. Fractional variables without one come first.
    separator
        A `Separator`, which is asked for cuts at every node.
    max_nodes, max_gap
        Stop after this many nodes, or once `Result.gap` is at most this fraction.
    callback
        Called with each `Iteration`. A true return value ends column generation.
    verbose
        Whether to print a node log and final statistics.

    Returns
    -------
    result
        Its objective is infinite if no solution was found.
    program
        With every generated column, and their payloads.
    values
        One for each of its columns; None without a solution.
    """
    check_count("max_iterations", max_iterations, minimum=0, optional=True)
    check_count("max_nodes", max_nodes, optional=True)
    check_positive("cost_step", cost_step, optional=True)
    check_positive("max_gap", max_gap or None, optional=True)
    full_program = program
    if isinstance(source, Sequence):
        if others := [item for item in source if not isinstance(item, Subproblem)]:
            raise InputError(f"a list as source must contain Subproblem objects, got {others[0]!r}")
        full_program = add_convexity_rows(program, source)
    started, state, pool = perf_counter(), SolveState(), ColumnPool(full_program)
    master = resolve_backend("master", master)
    finalizer = None if finalizer is None else resolve_backend("finalizer", finalizer)
    if recorder := current_recorder.get():
        master, finalizer, source = recorder.wrap_backends(master, finalizer, source)
    node_master = NodeMaster(pool, master, state.component_seconds)
    state.cost_unit = cost_step or node_master.cost_unit
    solver = NodeSolver(
        master=node_master,
        sources=source,
        state=state,
        separator=separator,
        branching=branching,
        smoothing=smoothing,
        cost_step=cost_step,
        max_iterations=max_iterations,
        callback=callback,
    )
    if start is not None:
        start = np.asarray(start, np.float64)
        if start.shape != program.columns.costs.shape or not solver.update_incumbent(start):
            raise InputError(
                f"start is not an integer solution of the program, got {start}"
                "; correct it, or pass None"
            )
    search = BranchAndPrice(
        solver=solver,
        finalizer=finalizer,
        limits=limits or Limits(),
        diving=diving,
        max_nodes=max_nodes,
        max_gap=max_gap or 0.0,
        log=SearchLog(solver, verbose=verbose),
    )
    state.component_seconds.update(
        {"setup": perf_counter() - started - state.component_seconds.total()}
    )
    result = search.run()
    _verify_result(result, pool.program, cost_step, describe_sources(source))
    result = replace(result, lower_bound=min(result.lower_bound, result.objective))
    if recorder:
        recorder.result = result
    values = None if solver.incumbent is None else solver.pad_values(solver.incumbent)
    return result, pool.program.take_rows(np.arange(program.n_rows)), values


def _verify_result(
    result: Result, program: Program, cost_step: float | None, source_name: str
) -> None:
    if cost_step is not None:
        steps = program.columns.costs / cost_step
        errors = np.abs(steps - steps.round()) / np.abs(steps).clip(min=1)
        if errors.max(initial=0) > _STEP_TOLERANCE:
            raise InputError(
                f"cost_step is {cost_step:g}, but a column has the cost "
                f"{program.columns.costs[errors.argmax()]:g}, which is not a multiple of it"
            )
    bound, objective = result.lower_bound, result.objective
    if bound > objective + _BOUND_TOLERANCE * max(result.cost_unit, abs(objective)):
        raise BackendError(
            f"{source_name} returned the lower bound {bound:g}, which exceeds the objective "
            f"{objective:g} of a feasible solution"
        )
