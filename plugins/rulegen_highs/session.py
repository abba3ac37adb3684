"""One HiGHS instance. HiGHS reports errors by return value, so every call is checked."""

import math
from collections import deque
from collections.abc import Callable
from typing import Any, ClassVar, override

import highspy
import numpy as np
from highspy import HighsStatus

from rulegen.plugin import (
    BackendError,
    Ending,
    InputError,
    Limits,
    Program,
    SolverAdapter,
    Status,
    run_interruptibly,
)

_MAX_IDLE_INSTANCES = 8
# Every member of HighsModelStatus.
ENDINGS = {
    "kOptimal": Ending(Status.OPTIMAL),
    "kModelEmpty": Ending(Status.OPTIMAL),
    "kInfeasible": Ending(Status.INFEASIBLE),
    "kTimeLimit": Ending(Status.LIMIT, "its time limit"),
    "kIterationLimit": Ending(Status.LIMIT, "its iteration limit"),
    "kSolutionLimit": Ending(Status.LIMIT, "its limit on nodes, leaves or solutions"),
    "kMemoryLimit": Ending(Status.LIMIT, "its memory limit"),
    "kObjectiveBound": Ending(Status.LIMIT, "its objective bound"),
    "kObjectiveTarget": Ending(Status.LIMIT, "its objective target"),
    "kInterrupt": Ending(Status.LIMIT, "an interrupt"),
    "kHighsInterrupt": Ending(Status.LIMIT, "an interrupt"),
    "kUnknown": Ending(Status.LIMIT, "a point that it could not verify"),
    "kUnbounded": Ending(None, "the program is unbounded"),
    "kUnboundedOrInfeasible": Ending(None, "the program is unbounded or infeasible"),
    "kNotset": Ending(None, "the solver did not run"),
    "kLoadError": Ending(None, "the program could not be loaded"),
    "kModelError": Ending(None, "the program is not valid"),
    "kPresolveError": Ending(None, "an error in presolve"),
    "kSolveError": Ending(None, "an error in the solve"),
    "kPostsolveError": Ending(None, "an error in postsolve"),
}


def check_status(status: HighsStatus, action: str) -> None:
    """Raise `BackendError`, naming `action`, if `status` is an error."""
    if status == HighsStatus.kError:
        raise BackendError(f"HiGHS could not {action}")


class Session:
    """A HiGHS instance. The native options of `adapter` override `defaults`."""

    def __init__(self, adapter: SolverAdapter, **defaults: Any) -> None:
        self.highs = self._create_instance()
        self._has_time_limit = False
        self.native_time_limit = adapter.native.get("time_limit", math.inf)
        self.set_option("output_flag", bool(adapter.verbose))
        common_options = {"threads": adapter.threads, "random_seed": adapter.seed}
        for name, value in (common_options | defaults | adapter.native).items():
            self.set_option(name, value)

    def _create_instance(self) -> highspy.Highs:
        return highspy.Highs()

    def set_option(self, name: str, value: Any) -> None:
        """Set option `name` to `value`, or raise `InputError`."""
        if self.highs.setOptionValue(name, value) == HighsStatus.kError:
            raise InputError(f"HiGHS does not accept the option {name}={value!r}")

    def set_time_limit(self, limits: Limits) -> None:
        """Set the next run's time limit from `limits`. HiGHS accumulates time over all runs."""
        seconds = min(limits.seconds_left, float(self.native_time_limit))
        if self._has_time_limit or seconds < math.inf:
            self.set_option("time_limit", self.highs.getRunTime() + seconds)
            self._has_time_limit = seconds < math.inf

    def load(self, program: Program, *, integer: bool) -> None:
        """Replace the model with `program`; without `integer`, with its LP relaxation."""
        columns = program.columns
        status = self.highs.passModel(
            len(columns),
            program.n_rows,
            len(columns.values),
            int(highspy.MatrixFormat.kColwise),
            int(highspy.ObjSense.kMinimize),
            0.0,
            columns.costs,
            columns.lower,
            columns.upper,
            program.row_lower,
            program.row_upper,
            columns.starts,
            columns.rows,
            columns.values,
            (columns.integer & integer).astype(np.int32),
        )
        check_status(status, "load the program")

    def run(self) -> Ending:
        """Solve on this thread."""
        highs = self.highs
        if highs.run() == HighsStatus.kError and highs.getModelStatus().name == "kNotset":
            # HiGHS keeps the thread count of this thread's previous run, which differs.
            highspy.Highs.resetGlobalScheduler(True)
            highs.run()
        name = highs.getModelStatus().name
        return ENDINGS.get(name, Ending(None, f"the status {name}")).checked("HiGHS")

    def run_interruptibly(
        self,
        callbacks: list[Any],
        limits: Limits,
        should_stop: Callable[[Any], bool] = lambda _: False,
    ) -> Ending:
        """Solve on a worker thread. Each of `callbacks` polls `should_stop`."""
        is_stopped = False

        def handle_callback(event: Any) -> None:
            event.data_in.user_interrupt = is_stopped or should_stop(event)

        def stop() -> None:
            nonlocal is_stopped
            is_stopped = self._has_time_limit = True
            self.highs.setOptionValue("time_limit", 0.0)  # presolve checks only this

        def run() -> Ending:
            for callback in callbacks:
                callback.subscribe(handle_callback)
            try:
                return self.run()
            finally:
                for callback in callbacks:
                    callback.unsubscribe(handle_callback)

        return run_interruptibly(run, stop, limits)


class PooledSession(Session):
    """A session that reuses a cleared instance, as creating one costs as much as a small LP."""

    _idle_instances: ClassVar[deque[highspy.Highs]] = deque(maxlen=_MAX_IDLE_INSTANCES)

    @override
    def _create_instance(self) -> highspy.Highs:
        try:
            return self._idle_instances.pop()
        except IndexError:
            return super()._create_instance()

    def __del__(self) -> None:
        # A worker thread that still runs the instance refers to this session.
        self.highs.clear()
        self._idle_instances.append(self.highs)
