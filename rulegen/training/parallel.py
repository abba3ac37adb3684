"""Run the independent tasks of a fit in parallel, within one time limit."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Any

lazy from tqdm import tqdm

from rulegen.common.threads import get_core_count, resolve_thread_count
from rulegen.engine.limits import Limits
lazy from rulegen.training.remote import run_remotely  # it imports joblib, which is slow

# A task may exceed its equal fraction of the time by this factor, as most need far less.
_OVERRUN_FACTOR = 3
_POLL_SECONDS = 0.05  # an untimed wait can miss Ctrl-C


def run_tasks[Shared, Item, TaskResult](
    task: Callable[[Shared, Item, Limits], TaskResult],
    shared: Shared,
    items: Sequence[Item],
    limits: Limits,
    n_jobs: int | None,
    progress: str | None = None,
    *,
    local: bool = False,
) -> list[TaskResult]:
    """Return ``task(shared, item, limits)`` for each of `items`, in order.

    Kernels and solvers release the GIL, so threads are the default: they start at once and
    share the data. `joblib.parallel_config` selects processes or a cluster instead.

    Parameters
    ----------
    progress
        The unit of a progress bar, which shows on a terminal only.
    local
        Whether to use threads regardless of the joblib configuration.
    """
    worker_count = get_worker_count(n_jobs)
    backend = None if local or n_jobs == 1 else _get_remote_backend()
    time_fractions = [
        _compute_time_fraction(worker_count, len(items) - index) for index in range(len(items))
    ]
    workers_per_item = max(1, worker_count // max(len(items), 1))
    limits = replace(limits, threads=min(workers_per_item, get_core_count()))
    results: Iterable[TaskResult]
    if backend is not None:
        results = run_remotely(
            backend,
            worker_count,
            task=task,
            shared=shared,
            items=items,
            time_fractions=time_fractions,
            limits=limits,
        )
    else:
        pairs = zip(items, time_fractions, strict=True)
        calls = [
            _bind_task(task, shared, item, limits, time_fraction) for item, time_fraction in pairs
        ]
        is_serial = min(worker_count, len(items)) <= 1
        results = (
            (call() for call in calls)
            if is_serial
            else _run_in_threads(calls, worker_count, limits)
        )
    if progress is not None and sys.stderr is not None and sys.stderr.isatty():
        results = tqdm(results, total=len(items), unit=progress, leave=False)
    return list(results)


def get_worker_count(n_jobs: int | None) -> int:
    """Resolve `n_jobs` as scikit-learn does: -1 is all cores, and None is joblib's setting or 1."""
    joblib = sys.modules.get("joblib")  # it cannot have been configured unless imported
    if (client := getattr(_get_remote_backend(), "client", None)) is not None:
        # joblib would block, regardless of the time limit, until the cluster has a worker.
        return max(1, sum(client.nthreads().values()))
    if joblib is not None and (n_jobs is None or _get_remote_backend() is not None):
        return int(joblib.effective_n_jobs(n_jobs))
    return resolve_thread_count(n_jobs)


def _get_remote_backend() -> Any:
    """Return the active joblib backend if its workers are other processes, and otherwise None."""
    if (joblib := sys.modules.get("joblib")) is None:
        return None
    backend = joblib.parallel.get_active_backend(prefer="threads")[0]
    return None if getattr(backend, "supports_sharedmem", False) else backend


def _compute_time_fraction(worker_count: int, remaining_task_count: int) -> float:
    return (
        _OVERRUN_FACTOR
        * worker_count
        / (remaining_task_count + (_OVERRUN_FACTOR - 1) * worker_count)
    )


def _bind_task[Shared, Item, TaskResult](
    task: Callable[[Shared, Item, Limits], TaskResult],
    shared: Shared,
    item: Item,
    limits: Limits,
    time_fraction: float,
) -> Callable[[], TaskResult]:
    return lambda: task(shared, item, limits.share(time_fraction))


def _run_in_threads[TaskResult](
    calls: Sequence[Callable[[], TaskResult]], worker_count: int, limits: Limits
) -> Iterator[TaskResult]:
    """Yield the results of `calls`. On an error or Ctrl-C, cancel the others and join them."""
    with ThreadPoolExecutor(worker_count, "rulegen-worker") as executor:
        futures = [executor.submit(call) for call in calls]
        try:
            for index, future in enumerate(futures):
                while not future.done():
                    running = [pending for pending in futures[index:] if pending.running()]
                    for finished in wait([future, *running], _POLL_SECONDS, FIRST_COMPLETED).done:
                        finished.result()  # raise its error without waiting for earlier tasks
                yield future.result()
        except BaseException:
            limits.cancellation.requested = True
            executor.shutdown(cancel_futures=True)
            raise
