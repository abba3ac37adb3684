"""SCIP's branch and bound as a finalizer and as a pricer."""

import math
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np
from pyscipopt import SCIP_EVENTTYPE, SCIP_PARAMSETTING, Model
from pyscipopt.scip import Expr, ExprCons, Term

from rulegen.plugin import (
    Ending,
    Floats,
    InputError,
    Limits,
    MipAdapter,
    Program,
    Solution,
    Status,
    choose_tolerance,
    mip_pricer,
    run_interruptibly,
)

# Every return value of getStatus.
ENDINGS = {
    "optimal": Ending(Status.OPTIMAL),
    "infeasible": Ending(Status.INFEASIBLE),
    "timelimit": Ending(Status.LIMIT, "its time limit"),
    "nodelimit": Ending(Status.LIMIT, "its node limit"),
    "totalnodelimit": Ending(Status.LIMIT, "its node limit"),
    "stallnodelimit": Ending(Status.LIMIT, "its limit on nodes without progress"),
    "memlimit": Ending(Status.LIMIT, "its memory limit"),
    "gaplimit": Ending(Status.LIMIT, "its gap limit"),
    "primallimit": Ending(Status.LIMIT, "its objective target"),
    "duallimit": Ending(Status.LIMIT, "its target for the bound"),
    "sollimit": Ending(Status.LIMIT, "its solution limit"),
    "bestsollimit": Ending(Status.LIMIT, "its limit on improved solutions"),
    "restartlimit": Ending(Status.LIMIT, "its restart limit"),
    "userinterrupt": Ending(Status.LIMIT, "an interrupt"),
    "unbounded": Ending(None, "the program is unbounded"),
    "inforunbd": Ending(None, "the program is unbounded or infeasible"),
    "unknown": Ending(None, "the status is unknown"),
}


_NODE_LIMITS = {"limits/nodes", "limits/totalnodes"}
_TOP_PRIORITY = 1_000_000
_NODE_WORK = 4e-4
_ITERATION_WORK, _ITERATION_NONZEROS_PER_WORK = 3e-5, 1.6e8


class ScipFinalizer(MipAdapter):
    """A finalizer that uses SCIP. Its tree search is sequential; `threads` sets the LP threads."""

    def check(self) -> None:
        """Validate the options by creating a model."""
        self._create_model()

    def _create_model(self, *, is_work_limited: bool = False) -> Model:
        model = Model()
        model.hideOutput(not self.verbose)
        model.setSeparating(SCIP_PARAMSETTING.OFF)  # cuts cost more than they save here
        if is_work_limited:
            # Probing, sub-MIPs and strong branching are long steps whose work is not counted.
            model.setPresolve(SCIP_PARAMSETTING.FAST)
            model.setHeuristics(SCIP_PARAMSETTING.FAST)
            model.setParam("branching/pscost/priority", _TOP_PRIORITY)
            model.setParam("misc/usesymmetry", 0)
        common_options = {
            "misc/catchctrlc": False,
            "lp/threads": self.threads,
            "randomization/randomseedshift": self.seed,
        }
        for name, value in (common_options | self.native).items():
            try:
                model.setParam(name, value)
            except LookupError, TypeError, ValueError:
                raise InputError(f"SCIP does not accept the option {name}={value!r}") from None
        return model

    def run_solver(self, program: Program, limits: Limits, start: Floats | None) -> Solution:
        """Solve `program` with SCIP within `limits`, using `start` as an initial solution."""
        start_time = perf_counter()
        model = self._create_model(is_work_limited=limits.work is not None)
        if "numerics/feastol" not in self.native:
            model.setParam("numerics/feastol", choose_tolerance(program, model.feastol()))
        variables = _load_program(model, program, limits)
        if limits.expired:
            return Solution(Status.LIMIT)
        model.setParam("limits/time", min(limits.seconds_left, model.getParam("limits/time")))
        if limits.nodes is not None and not _NODE_LIMITS & self.native.keys():
            model.setParam("limits/totalnodes", limits.nodes)
        if start is not None:
            hint = model.createSol()
            for variable, value in zip(variables, start.tolist(), strict=True):
                model.setSolVal(hint, variable, value)
            model.addSol(hint)

        if limits.work is not None:
            _limit_work(model, program, limits.work)

        build_seconds = perf_counter() - start_time
        # Setting a limit is safe at every stage, whereas interruptSolve raises at some.
        run_interruptibly(model.optimizeNogil, lambda: model.setParam("limits/time", 0.0), limits)
        solution, work = (
            _extract_solution(model, program, variables, build_seconds),
            _count_work(model, program),
        )
        if solution.status is Status.LIMIT and limits.work is not None and work >= limits.work:
            solution = replace(solution, reason="its work limit")
        return replace(solution, work=work)


def _estimate_iteration_work(program: Program) -> float:
    return _ITERATION_WORK + len(program.columns.values) / _ITERATION_NONZEROS_PER_WORK


def _count_work(model: Model, program: Program) -> float:
    """Count work from nodes and LP iterations: SCIP has no deterministic limit."""
    if not (node_count := model.getNTotalNodes()):  # iteration counts do not exist in presolve
        return 0.0
    iteration_work = _estimate_iteration_work(program)
    return float(_NODE_WORK * node_count + iteration_work * model.getNLPIterations())


def _limit_work(model: Model, program: Program, max_work: float) -> None:
    """Stop `model` at the first LP or node after which its work reaches `max_work`."""

    def check_work(running_model: Model, _event: Any) -> None:
        if _count_work(running_model, program) >= max_work:
            running_model.interruptSolve()

    if math.isfinite(max_work):  # no event fires within an LP, such as the root's
        max_iterations = math.ceil(max_work / _estimate_iteration_work(program))
        model.setParams({"lp/iterlim": max_iterations, "lp/rootiterlim": max_iterations})
    events = [SCIP_EVENTTYPE.LPEVENT, SCIP_EVENTTYPE.NODESOLVED]
    model.attachEventHandlerCallback(check_work, events)


def _load_program(model: Model, program: Program, limits: Limits) -> list[Any]:
    columns = program.columns
    attributes = zip(columns.costs, columns.lower, columns.upper, columns.integer, strict=True)
    variables = [
        model.addVar(
            vtype="I" if integer else "C",
            lb=_convert_bound(lower),
            ub=_convert_bound(upper),
            obj=cost,
        )
        for cost, lower, upper, integer in attributes
    ]
    terms = [Term(variable) for variable in variables]
    for lower, variable_indices, values, upper in program.rows():
        if limits.expired:
            break
        if math.isfinite(lower) or math.isfinite(upper):
            row = Expr(dict(zip(map(terms.__getitem__, variable_indices), values, strict=True)))
            model.addCons(ExprCons(row, lhs=_convert_bound(lower), rhs=_convert_bound(upper)))
    return variables


def _convert_bound(bound: float) -> float | None:
    return bound if math.isfinite(bound) else None


def _extract_solution(
    model: Model, program: Program, variables: list[Any], build_seconds: float
) -> Solution:
    status_name = model.getStatus()
    ending = ENDINGS.get(status_name, Ending(None, f"the status {status_name}")).checked("SCIP")
    bound = model.getDualbound()
    bound = math.copysign(math.inf, bound) if model.isInfinity(abs(bound)) else bound
    points = [
        np.array([solver_solution[variable] for variable in variables])
        for solver_solution in model.getSols()
    ]
    return ending.with_points(program, points, bound, build_seconds)


create_pricer = mip_pricer(ScipFinalizer)
