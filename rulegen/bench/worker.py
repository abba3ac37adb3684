"""Time one backend in a subprocess, so that a crash or a hang affects only one row."""

import time
from dataclasses import replace
from statistics import median
from typing import Any, Self

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from rulegen.bench.cases import Case, Measurement
from rulegen.engine.clock import clock
from rulegen.engine.limits import Limits
from rulegen.errors import TimeLimitError

_WARM_UP_SECONDS = 120  # enough to import a solver or compile kernels
_GRACE_SECONDS = 5
_MAX_PAUSE_SECONDS = 0.002  # a longer pause of the clock means that code was compiled or loaded
# A fast call is repeated within these limits, and its median time is reported.
_MAX_REPEATS, _MAX_REPEAT_SECONDS = 9, 0.05


class Worker:
    """A subprocess that runs one backend's cases, and is restarted after a crash or a hang."""

    def __init__(self, backend: Any, warm_up_case: Case, time_limit: float, threads: int) -> None:
        self.threads = threads
        self.backend = backend
        self.warm_up_case = warm_up_case
        self.time_limit = time_limit
        self.executor: Any = None

    def run_case(self, case: Case) -> Measurement:
        """Time `case`. Raise the backend's exception, `TimeoutError` or `BrokenProcessPool`."""
        try:
            if self.executor is None:
                self.executor = ProcessPoolExecutor(1)
                self._call_in_subprocess(_warm_up_backend, self.warm_up_case, _WARM_UP_SECONDS)
            return self._call_in_subprocess(_time_case, case, _GRACE_SECONDS)
        except TimeLimitError:
            self.close()
            raise TimeoutError from None
        except TimeoutError, BrokenProcessPool:
            self.close()
            raise

    def _call_in_subprocess(self, function: Any, case: Case, grace_seconds: float) -> Any:
        future = self.executor.submit(function, case, self.backend, self.time_limit, self.threads)
        return future.result(2 * self.time_limit + grace_seconds)

    def close(self) -> None:
        """Kill the subprocess. The next `run_case` starts a new one."""
        if self.executor is not None:
            self.executor.shutdown(kill_workers=True)
        self.executor = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _create_limits(time_limit: float, threads: int) -> Limits:
    return replace(Limits.after(time_limit), threads=threads)


def _warm_up_backend(case: Case, backend: Any, time_limit: float, threads: int) -> None:
    # Twice, because imports may exhaust the first call's time limit before the solver runs.
    for _ in range(2):
        try:
            case.run_backend(backend, _create_limits(time_limit, threads))
        except Exception:  # the case's result row reports the error
            return


def _time_case(case: Case, backend: Any, time_limit: float, threads: int) -> Measurement:
    runs: list[Measurement] = []
    start_time = time.perf_counter()
    while len(runs) < _MAX_REPEATS and time.perf_counter() - start_time < _MAX_REPEAT_SECONDS:
        paused_seconds = time.monotonic() - clock.now()
        runs.append(case.run_backend(backend, _create_limits(time_limit, threads)))
        if time.monotonic() - clock.now() > paused_seconds + _MAX_PAUSE_SECONDS:
            runs[-1] = case.run_backend(backend, _create_limits(time_limit, threads))
    return replace(
        runs[0],
        seconds=median(run.seconds for run in runs),
        cpu_seconds=median(run.cpu_seconds for run in runs),
        build_seconds=median(run.build_seconds for run in runs),
    )
