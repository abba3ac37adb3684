"""Count the calls and the time of each backend of a fit, across threads and processes."""

import os
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

from rulegen.backends.proxy import BackendProxy, Call
from rulegen.backends.stack import Stack

# These methods add to a backend's time, but they are not solves or searches.
_UNCOUNTED_METHODS = (
    "load",
    "add",
    "close",
    "set_bounds",
    "set_costs",
    "remove_columns",
    "add_rows",
    "remove_rows",
)
_lock = threading.Lock()

type _Key = tuple[bytes, str, str]  # meter ID, role, backend name


@dataclass(frozen=True)
class Usage:
    """The solves or searches of one backend in one role, and its seconds over all workers."""

    role: str
    name: str
    calls: int = 0
    seconds: float = 0.0


@dataclass(frozen=True)
class UsageMeter:
    """Counts the backend calls of one fit. Pass `wrap_stack` to `Method.train` as `watch`."""

    meter_id: bytes = field(default_factory=partial(os.urandom, 16))

    def wrap_stack(self, stack: Stack) -> Stack:
        """Return `stack` with every backend counted."""
        return stack.wrap_backends(self._wrap_backend)

    def collect_usage(self) -> list[Usage]:
        """Remove and return the totals of the backends that were called."""
        with _lock:
            totals = _get_totals(os.getpid())
            return [totals.pop(key) for key in sorted(totals) if key[0] == self.meter_id]

    def _wrap_backend(self, role: str, name: str, backend: Any) -> BackendProxy:
        return BackendProxy(backend, partial(_count_call, (self.meter_id, role, name)))


def export_usage() -> list[tuple[_Key, Usage]]:
    """Remove and return this process's totals, for a worker to send back with a task's result."""
    with _lock:
        totals = _get_totals(os.getpid())
        return [totals.popitem() for _ in range(len(totals))]


def merge_usage(records: Iterable[tuple[_Key, Usage]]) -> None:
    """Add `records` from `export_usage` to this process's totals."""
    with _lock:
        totals = _get_totals(os.getpid())
        for key, usage in records:
            total = totals.get(key, Usage(usage.role, usage.name))
            totals[key] = replace(
                total, calls=total.calls + usage.calls, seconds=total.seconds + usage.seconds
            )


def _count_call(key: _Key, call: Call) -> None:
    _, role, name = key
    merge_usage(
        [(key, Usage(role, name, int(call.method not in _UNCOUNTED_METHODS), call.seconds))]
    )


@cache
def _get_totals(process_id: int) -> dict[_Key, Usage]:
    """Return the totals of `process_id`, so that a forked worker does not inherit its parent's."""
    return {}
