"""Gurobi's branch and cut as a finalizer and as a pricer."""

import math
from dataclasses import replace
from time import perf_counter

import numpy as np
from gurobipy import GRB

from rulegen.plugin import (
    Floats,
    Limits,
    MipAdapter,
    Program,
    Solution,
    choose_tolerance,
    mip_pricer,
)
from rulegen_gurobi.environments import GurobiAdapter
from rulegen_gurobi.session import Session

_POOL_SIZE = 100  # solutions kept, of which all but the best become `Solution.others`
_DEFAULT_TOLERANCE = 1e-5
_WORK_PER_GUROBI_UNIT = 1.4


class GurobiFinalizer(GurobiAdapter, MipAdapter):
    """A finalizer for any mixed-integer program within the licence's size limit."""

    def run_solver(self, program: Program, limits: Limits, start: Floats | None) -> Solution:
        """Solve `program` with Gurobi within `limits`, using `start` as a MIP start."""
        start_time = perf_counter()
        session = Session(
            self,
            MIPGap=0,
            PoolSolutions=_POOL_SIZE,
            NodeLimit=limits.nodes,
            IntFeasTol=choose_tolerance(program, _DEFAULT_TOLERANCE),
        )
        session.load(program, integer=True)
        model = session.model
        if limits.work is not None:
            model.Params.WorkLimit = min(
                limits.work / _WORK_PER_GUROBI_UNIT, model.Params.WorkLimit
            )
        if start is not None:
            model.setAttr("Start", model.getVars(), start.tolist())

        build_seconds = perf_counter() - start_time
        ending = session.run(limits)
        bound = getattr(model, "ObjBound", -math.inf)  # absent until Gurobi has a bound
        if not model.IsMIP:
            bound = model.ObjVal if model.Status == GRB.OPTIMAL else -math.inf
        points = [np.array(model.getAttr("X"))] if model.SolCount else []
        for solution_index in range(1, model.SolCount):
            model.Params.SolutionNumber = solution_index
            points.append(np.array(model.getAttr("PoolNX")))
        # Gurobi proves nothing about solutions above its cutoff.
        solution = ending.with_points(
            program, points, min(bound, model.Params.Cutoff), build_seconds
        )
        return replace(solution, work=_WORK_PER_GUROBI_UNIT * model.Work)


create_pricer = mip_pricer(GurobiFinalizer)
