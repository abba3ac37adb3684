"""A pool of Gurobi environments. Each holds a licence session, so it is shared and then closed."""

import threading
import weakref
from collections import Counter
from typing import Any

import gurobipy

from rulegen.plugin import BackendError, InputError, SolverAdapter

OPEN_SOLVER_HINT = "or choose an open-source backend such as 'highs'"

# Starting an environment temporarily replaces the SIGINT handler. Concurrent starts would
# restore the wrong handler.
_lock = threading.RLock()


class EnvironmentPool:
    """One environment per thread that solves with the given `options`, as Gurobi requires."""

    def __init__(self, options: dict[str, Any]) -> None:
        self.options = options
        self._idle: list[gurobipy.Env] = []
        self._in_use: dict[int, gurobipy.Env] = {}
        self._use_counts: Counter[int] = Counter()
        weakref.finalize(self, _dispose_environments, self._idle)

    def acquire_environment(self) -> tuple[int, gurobipy.Env]:
        """Return the calling thread's ID, to pass to `release`, and its environment."""
        thread_id = threading.get_ident()
        with _lock:
            if thread_id not in self._in_use:
                self._in_use[thread_id] = (
                    self._idle.pop() if self._idle else self._start_environment()
                )
            self._use_counts[thread_id] += 1
            return thread_id, self._in_use[thread_id]

    def release_environment(self, thread_id: int) -> None:
        """Release one use by `thread_id`. After the last use, the environment becomes idle."""
        with _lock:
            self._use_counts[thread_id] -= 1
            if not self._use_counts[thread_id]:
                self._idle.append(self._in_use.pop(thread_id))

    def close(self) -> None:
        """Dispose of the idle environments, which ends their licence sessions."""
        _dispose_environments(self._idle)

    def _start_environment(self) -> gurobipy.Env:
        environment = gurobipy.Env(empty=True)
        for name, value in self.options.items():
            try:
                environment.setParam(name, value)
            except gurobipy.GurobiError, TypeError, ValueError:
                environment.dispose()
                raise InputError(
                    f"Gurobi does not accept the option {name}, or its value"
                ) from None
        try:
            return environment.start()
        except gurobipy.GurobiError as error:
            environment.dispose()
            raise BackendError(
                f"Gurobi has no usable licence ({error}); "
                f"point GRB_LICENSE_FILE at a valid one, {OPEN_SOLVER_HINT}"
            ) from None

    def __reduce__(self) -> tuple[Any, ...]:
        return get_environment_pool, (self.options,)


def _dispose_environments(environments: list[gurobipy.Env]) -> None:
    with _lock:
        while environments:
            environments.pop().dispose()


_pools_by_options: weakref.WeakValueDictionary[str, EnvironmentPool] = weakref.WeakValueDictionary()


def get_environment_pool(options: dict[str, Any]) -> EnvironmentPool:
    """Return the pool shared by all adapters in this process with the same `options`."""
    with _lock:
        return _pools_by_options.setdefault(repr(options), EnvironmentPool(options))


class GurobiAdapter(SolverAdapter):
    """The base class of the Gurobi master and finalizer."""

    def check(self) -> None:
        """Validate the options and the licence by starting an environment."""
        # OutputFlag comes first, or setting the others would print.
        common_options = {
            "OutputFlag": int(self.verbose),
            "Threads": self.threads,
            "Seed": self.seed,
        }
        self.environments = get_environment_pool(common_options | self.native)
        thread_id, _ = self.environments.acquire_environment()
        self.environments.release_environment(thread_id)
        self.close()

    def close(self) -> None:
        """End the licence sessions. A later solve starts them again."""
        self.environments.close()

    def has_option(self, name: str) -> bool:
        """Return whether the user set parameter `name`. Gurobi ignores case and underscores."""
        return name.lower() in (option.lower().replace("_", "") for option in self.native)
