"""A proxy that reports each call of a backend to an observer."""

import copy
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from rulegen.engine.clock import clock


@dataclass(frozen=True)
class Call:
    """One finished call of a backend's `method`. `result` is None if it raised an exception."""

    method: str
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]
    result: Any
    seconds: float


class BackendProxy:
    """A proxy for all public methods of `backend` that reports each call to `observe`.

    Optional methods are included. Copying or pickling the proxy also copies or pickles `backend`
    and `observe`.
    """

    def __init__(self, backend: Any, observe: Callable[[Call], None]) -> None:
        self.__wrapped__, self._observe = backend, observe
        # Runtime-checkable protocols bypass `__getattr__`, so these must be real attributes.
        for name, _ in inspect.getmembers_static(backend, callable):
            if not name.startswith("_"):
                setattr(self, name, partial(self._call_backend, backend, observe, name))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.__wrapped__, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return BackendProxy, (self.__wrapped__, self._observe)

    @staticmethod  # a reference cycle would delay the release of the solver's model
    def _call_backend(
        backend: Any, observe: Callable[[Call], None], method: str, /, *args: Any, **kwargs: Any
    ) -> Any:
        if method == "with_central_duals":
            return BackendProxy(backend.with_central_duals(), copy.deepcopy(observe))
        start_time, result = clock.now(), None
        try:
            result = getattr(backend, method)(*args, **kwargs)
        finally:
            observe(Call(method, args, kwargs, result, clock.now() - start_time))
        return result
