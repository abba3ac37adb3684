"""Run the tasks of a fit in other processes, or on a Dask cluster."""

import logging
import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cloudpickle
from joblib import Parallel, delayed
lazy import dask
lazy from distributed import wait

from rulegen.backends.usage import export_usage, merge_usage
from rulegen.engine.clock import clock
from rulegen.engine.limits import Cancellation, Limits

_RUN_CACHE_SIZE = 256
_POLL_SECONDS = 0.1
_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _SerializedLimits:
    """Limits as durations, since each machine's monotonic clock has its own origin."""

    run_id: bytes
    seconds_left: float
    grace_seconds_left: float
    nodes: int | None
    threads: int
    work: float | None

    def to_limits(self) -> Limits:
        """Rebuild the limits, counting from the first task of the run in this process."""
        start_time, cancellation = _get_run_state(self.run_id)
        return Limits(
            deadline=start_time + self.seconds_left,
            nodes=self.nodes,
            cancellation=cancellation,
            threads=self.threads,
            last_moment=start_time + self.grace_seconds_left,
            work=self.work,
        )


@lru_cache(_RUN_CACHE_SIZE)
def _get_run_state(run_id: bytes) -> tuple[float, Cancellation]:
    return clock.now(), Cancellation()


def _cancel_run(run_id: bytes) -> None:
    _get_run_state(run_id)[1].requested = True


def _run_task(
    task: Callable[..., Any],
    shared: Any,
    item: Any,
    limits: _SerializedLimits,
    time_fraction: float,
) -> tuple[Any, Any]:
    return task(shared, item, limits.to_limits().share(time_fraction)), export_usage()


def _unpack_output(output: tuple[Any, Any]) -> Any:
    result, usage = output
    merge_usage(usage)
    return result


def run_remotely(
    backend: Any,
    worker_count: int,
    task: Callable[..., Any],
    shared: Any,
    items: Sequence[Any],
    time_fractions: Sequence[float],
    limits: Limits,
) -> Iterator[Any]:
    """Yield the results of `run_tasks` from a joblib `backend`, within their `time_fractions`."""
    serialized = _SerializedLimits(
        run_id=os.urandom(16),
        seconds_left=limits.seconds_left,
        grace_seconds_left=limits.overtime.seconds_left,
        nodes=limits.nodes,
        threads=limits.threads,
        work=limits.work,
    )
    pairs = list(zip(items, time_fractions, strict=True))
    if (client := getattr(backend, "client", None)) is None:
        calls = (
            delayed(_run_task)(task, shared, item, serialized, time_fraction)
            for item, time_fraction in pairs
        )
        yield from map(_unpack_output, Parallel(worker_count)(calls))  # Ctrl-C kills its processes
        return
    monitor = _ClusterMonitor(client, limits, serialized.run_id)
    data = _submit_data(client, shared)
    futures = [
        client.submit(
            _run_task, task, data, item, serialized, time_fraction, pure=False, priority=-index
        )
        for index, (item, time_fraction) in enumerate(pairs)
    ]
    try:
        for item, future in zip(items, futures, strict=True):
            if monitor.wait_for(future):
                yield _unpack_output(future.result())
            else:
                future.cancel()
                yield task(shared, item, limits)  # `limits` expired, so it returns its incumbent
    except BaseException:
        with suppress(OSError):  # the cluster may be gone
            client.cancel(futures)
            client.run(_cancel_run, serialized.run_id, on_error="ignore")  # for running tasks
        raise


def _submit_data(client: Any, shared: Any) -> Any:
    """Return a future of `shared` that the scheduler can recompute after losing any worker.

    Scattered data cannot be recomputed, and Dask drops the replicas of a broadcast.
    """
    payload = cloudpickle.dumps(shared)
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": 2**62}):
        return client.submit(pickle.loads, payload, pure=False)


class _ClusterMonitor:
    """Enforces `limits` while workers leave and join the cluster."""

    def __init__(self, client: Any, limits: Limits, run_id: bytes) -> None:
        self._client, self._limits, self._run_id = client, limits, run_id
        self._initial_workers = set(client.nthreads())
        if not self._initial_workers:
            _logger.warning("the Dask cluster has no worker; waiting for one to join")

    def wait_for(self, future: Any) -> bool:
        """Wait until `future` is done. Return False if the deadline passes with no worker."""
        while not future.done():
            if self._limits.expired:
                if not (workers := set(self._client.nthreads())):
                    return False
                # A worker that joined late started its countdown late.
                if late_workers := list(workers - self._initial_workers):
                    self._client.run(
                        _cancel_run, self._run_id, workers=late_workers, on_error="ignore"
                    )
            with suppress(TimeoutError):
                wait(future, _POLL_SECONDS)
        return True
