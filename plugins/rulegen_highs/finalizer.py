"""HiGHS's branch and cut as a finalizer and as a pricer."""

import math
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from rulegen.plugin import (
    Ending,
    Floats,
    Limits,
    MipAdapter,
    Program,
    Solution,
    Status,
    choose_tolerance,
    mip_pricer,
)
from rulegen_highs.session import ENDINGS, Session, check_status

_DEFAULTS = {
    "mip_rel_gap": 0.0,
    "mip_improving_solution_save": True,
    # On programs of this size these cost more than they save.
    "mip_allow_restart": False,
    "mip_heuristic_run_feasibility_jump": False,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_root_reduced_cost": False,
}
# These steps run long between two callbacks, where work cannot be counted.
_WORK_LIMITED = {
    "presolve": "off",
    "mip_pscost_minreliable": 0,
    "mip_detect_symmetry": False,
    "mip_pool_soft_limit": 1,
}
_DEFAULT_TOLERANCE = 1e-6
_MAX_NODES = 2**31 - 1
_CALLBACK_WORK = 3e-4
# A callback at the root follows a round of cuts, which costs more than a node's LP.
_ROOT_NONZEROS_PER_WORK, _TREE_NONZEROS_PER_WORK = 1.3e6, 1.2e7


class _WorkCounter:
    """Count work as interrupt callbacks times program size: HiGHS has no deterministic limit."""

    def __init__(self, program: Program, max_work: float | None) -> None:
        self.work = 0.0
        self._max_work = math.inf if max_work is None else max_work
        self._nonzero_count = len(program.columns.values)

    @property
    def is_exhausted(self) -> bool:
        return self.work >= self._max_work

    def count_work(self, event: Any) -> bool:
        """Count one callback, and return whether HiGHS must stop."""
        rate = _TREE_NONZEROS_PER_WORK if event.data_out.mip_node_count else _ROOT_NONZEROS_PER_WORK
        self.work += _CALLBACK_WORK + self._nonzero_count / rate
        return self.is_exhausted


class HighsFinalizer(MipAdapter):
    """A finalizer for any mixed-integer program."""

    def check(self) -> None:
        """Validate the options by creating a HiGHS instance."""
        Session(self)

    def write(self, program: Program, path: Path) -> None:
        """Write `program` to `path`, in the format given by its suffix."""
        session = Session(self)
        session.load(program, integer=True)
        check_status(session.highs.writeModel(str(path)), f"write {path}")

    def run_solver(self, program: Program, limits: Limits, start: Floats | None) -> Solution:
        """Solve `program` with HiGHS within `limits`, using `start` as a MIP start."""
        start_time = perf_counter()
        options = _DEFAULTS | ({} if limits.work is None else _WORK_LIMITED)
        options["mip_feasibility_tolerance"] = choose_tolerance(program, _DEFAULT_TOLERANCE)
        if limits.nodes is not None:
            options["mip_max_nodes"] = min(limits.nodes, _MAX_NODES)
        session = Session(self, **options)
        highs = session.highs
        session.load(program, integer=True)
        session.set_time_limit(limits)
        if start is not None:
            check_status(
                highs.setSolution(len(start), np.arange(len(start), dtype=np.int32), start),
                "set the initial solution",
            )

        build_seconds = perf_counter() - start_time
        counter = _WorkCounter(program, limits.work)
        ending = session.run_interruptibly([highs.cbMipInterrupt], limits, counter.count_work)
        if ending.status is Status.LIMIT and counter.is_exhausted:
            ending = Ending(Status.LIMIT, "its work limit")
        info, solver_solution = highs.getInfo(), highs.getSolution()
        bound = info.mip_dual_bound
        if not program.columns.integer.any():
            bound = info.objective_function_value if ending.status is Status.OPTIMAL else -math.inf
        # HiGHS proves nothing about solutions above a cutoff, but may report them infeasible.
        cutoff = float(self.native.get("objective_bound", math.inf))
        if ending.status is Status.INFEASIBLE and cutoff < math.inf:
            ending, bound = ENDINGS["kObjectiveBound"], cutoff
        points = [solver_solution.col_value] if solver_solution.value_valid else []
        points += [
            saved_solution.col_value for saved_solution in highs.getSavedMipSolutions() if points
        ]
        solution = ending.with_points(
            program, list(map(np.array, points)), min(bound, cutoff), build_seconds
        )
        return replace(solution, work=counter.work)


create_pricer = mip_pricer(HighsFinalizer)
