"""Thread-based parallelism. Kernels, solvers and NumPy release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor


def get_core_count() -> int:
    """Return the number of CPU cores available to this process."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def resolve_thread_count(n_jobs: int | None) -> int:
    """Convert `n_jobs` to a thread count: None is 1, -1 is all cores, -2 is all but one."""
    if n_jobs is None:
        return 1
    return n_jobs if n_jobs > 0 else max(1, get_core_count() + 1 + n_jobs)


def map_in_threads[Item, Output](
    function: Callable[[Item], Output], items: Iterable[Item], n_jobs: int | None
) -> Iterator[Output]:
    """Apply `function` to `items` in a thread pool, yielding the results in order.

    Intended for short calls. About two results per thread are buffered at a time.

    Parameters
    ----------
    function
        Called once with each item.
    items
        The arguments, which are consumed lazily.
    n_jobs
        The number of threads, as in scikit-learn: None is 1, and -1 is all cores.
    """
    if (thread_count := resolve_thread_count(n_jobs)) == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(thread_count, "rulegen-worker") as executor:
        pending: deque[Future[Output]] = deque()
        for item in items:
            pending.append(executor.submit(function, item))
            if len(pending) > 2 * thread_count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
