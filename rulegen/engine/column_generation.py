"""The column generation loop, for columns and duals of any type."""

import logging
import math
from collections.abc import Sequence, Sized
from dataclasses import dataclass
from time import perf_counter

from rulegen.engine.context import current_iteration, current_label, set_context
from rulegen.engine.interrupt import Abandoned
from rulegen.engine.limits import Limits
from rulegen.engine.result import Iteration, Stop
from rulegen.engine.roles import ColumnSource, Priced, RestrictedMaster
from rulegen.engine.solution import Solution, Status
from rulegen.engine.stopping import Callback, Progress, StoppingRule
from rulegen.errors import BackendError

logger = logging.getLogger(__name__)

# LP solvers leave reduced costs of about -1e-7, which a bound counts once for each column.
_ABSOLUTE_GAP, _RELATIVE_GAP = 1e-5, 1e-7


@dataclass(frozen=True)
class Relaxation[Duals]:
    """The state in which column generation ended.

    Attributes
    ----------
    solution, duals
        The last optimal solution of the master, if any. If the loop was cut short, it may predate
        the newest columns.
    reason
        A backend's or the source's reason for stopping.
    """

    solution: Solution | None
    duals: Duals | None
    bound: float
    stop: Stop
    iterations: tuple[Iteration, ...]
    reason: str = ""

    @property
    def objective(self) -> float:
        """The master's last value."""
        return math.inf if self.solution is None else self.solution.objective


def generate_columns[Batch: Sized, Duals](
    master: RestrictedMaster[Batch, Duals],
    source: ColumnSource[Batch, Duals],
    limits: Limits,
    stop: StoppingRule | None = None,
    callbacks: Sequence[Callback] = (),
    *,
    bound: float = -math.inf,
    cost_unit: float = 1.0,
) -> Relaxation[Duals]:
    """Solve the master, price its duals and add the columns, until no column helps.

    Parameters
    ----------
    master
        It must be feasible.
    stop, callbacks
        Either can end the loop early.
    bound
        A lower bound that is known already.
    cost_unit
        A typical cost, to which tolerances are relative.
    source
        Prices the master's duals.
    limits
        The loop ends when they expire.

    Returns
    -------
    Relaxation
        The last solution and duals, the best bound, and why the loop ended.
    """
    iterations: list[Iteration] = []
    objectives: list[float] = []
    solution, duals = None, None

    def make_result(cause: Stop, reason: str = "") -> Relaxation[Duals]:
        return Relaxation(
            solution=solution,
            duals=duals,
            bound=bound,
            stop=cause,
            iterations=tuple(iterations),
            reason=reason,
        )

    def has_converged() -> bool:
        gap = objectives[-1] - bound
        return gap <= _ABSOLUTE_GAP * cost_unit + _RELATIVE_GAP * abs(objectives[-1])

    while not limits.expired:
        started = perf_counter()
        try:
            with set_context(current_iteration, len(iterations) + 1):
                latest, latest_duals = master.relax(limits)
        except Abandoned:
            break
        master_seconds = perf_counter() - started
        if latest.status is Status.LIMIT:
            if limits.is_nearly_spent:
                return make_result(Stop.TIME_LIMIT)
            reason = f"the master reached {latest.reason or 'a limit'}"
            return make_result(Stop.SOLVER_LIMIT, reason)
        if latest_duals is None:
            raise BackendError(f"the master returned no duals, with status '{latest.status}'")
        solution, duals = latest, latest_duals
        objectives.append(solution.objective)

        is_last = has_converged() or (stop is not None and stop(Progress(objectives, bound)))
        pricing_started = perf_counter()
        with set_context(current_iteration, len(objectives)):
            priced: Priced[Batch] = Priced(None) if is_last else source.price(duals, limits)
        stages = priced.seconds
        if not stages and not is_last:
            stages = {"source": perf_counter() - pricing_started}
        bound = max(bound, priced.bound)
        if priced.columns:
            master.add(priced.columns)

        # All that is not pricing counts as the master's, unless pricers have run side by side.
        master_seconds = max(master_seconds, perf_counter() - started - sum(stages.values()))
        seconds = {"master": master_seconds, **stages}
        iteration = Iteration(
            objective=solution.objective,
            bound=bound,
            columns=priced.found,
            seconds=seconds,
            number=len(objectives),
            label=current_label.get(),
        )
        iterations.append(iteration)
        logger.debug("%s", iteration)
        stop_requests = [callback(iteration) for callback in callbacks]
        if not priced.columns and has_converged():
            return make_result(Stop.CONVERGED)
        if any(stop_requests):
            return make_result(Stop.CALLBACK)
        if is_last:
            return make_result(Stop.ITERATION_LIMIT)
        if not priced.columns and not limits.expired:
            return make_result(Stop.STALLED, priced.reason)
    return make_result(Stop.TIME_LIMIT)
