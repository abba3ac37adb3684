"""A disk cache for compiled kernels that any change to their source invalidates.

numba's cache checks only the file that defines a kernel, although its callees are compiled into it.
It also raises errors on a corrupt cache file.
"""

import hashlib
import inspect
import logging
import pickle
import sys
import zlib
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from rulegen.common.atomic_write import open_atomic

logger = logging.getLogger(__name__)

_DIGEST_LENGTH = 16


class KernelCache(FunctionCache):
    """A cache with one file per signature, named by a digest of the kernel's dependencies."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._function = function
        _hash_source_file(inspect.getfile(function))  # before the file can be edited

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the cached kernel for `signature`, or None on a cache miss."""
        context.refresh()
        try:
            content = self._get_cache_file(signature, context.codegen()).read_bytes()
            # zlib's checksum detects corruption, which could otherwise crash the process.
            return self._impl.rebuild(context, pickle.loads(zlib.decompress(content)))
        except Exception as error:
            logger.debug("compiling %s: %s", self._function.__qualname__, error)
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Store `compiled` and delete stale entries, if the cache directory is writable."""
        if not self._impl.check_cachable(compiled):
            return
        try:
            self._impl.locator.ensure_cache_path()
            path = self._get_cache_file(signature, compiled.codegen)
            for cache_file in path.parent.glob(f"{self._file_prefix}.*.kernel"):
                if self._code_digest not in cache_file.name:
                    cache_file.unlink(missing_ok=True)
            with open_atomic(path) as stream:
                stream.write(zlib.compress(dumps(self._impl.reduce(compiled)), 1))
        except Exception as error:
            logger.debug("could not store %s: %s", self._function.__qualname__, error)

    @property
    def _file_prefix(self) -> str:
        module = Path(inspect.getfile(self._function)).stem
        return f"{module}.{self._function.__name__}.{sys.implementation.cache_tag}"

    @cached_property
    def _code_digest(self) -> str:
        dependencies = sorted(set(_iter_dependencies(self._function, set())))
        return _hash_bytes(repr([numba.__version__, np.__version__, dependencies]).encode())

    def _get_cache_file(self, signature: Any, codegen: Any) -> Path:
        variant = _hash_bytes(repr((signature, codegen.magic_tuple())).encode())
        return Path(self.cache_path, f"{self._file_prefix}.{self._code_digest}.{variant}.kernel")


def _iter_dependencies(function: Any, visited: set[Any]) -> Iterator[str]:
    """Yield the source digest of `function` and the kernels, types and constants that it uses."""
    if function in visited:
        return
    visited.add(function)
    yield _hash_source_file(inspect.getfile(function))
    names = set(_iter_names(function.__code__))
    scopes = [function.__globals__, inspect.getclosurevars(function).nonlocals]
    references = [(name, scope[name]) for scope in scopes for name in names if name in scope]
    references += scopes[-1].items()
    for name, value in references:
        if isinstance(value, ModuleType):
            if value not in (np, numba) and (function, value) not in visited:
                visited.add((function, value))
                references += [
                    (attribute, getattr(value, attribute))
                    for attribute in names
                    if hasattr(value, attribute)
                ]
        elif inspect.isfunction(callee := getattr(value, "__wrapped__", None)):
            yield from _iter_dependencies(callee, visited)
        elif isinstance(value, np.ndarray):
            yield f"{name} = {_hash_bytes(value.tobytes())}"
        elif isinstance(value, int | float | str | tuple | np.generic):
            yield f"{name} = {value!r}"
        elif isinstance(value, type):
            yield f"{name} has {getattr(value, '_fields', ())}"


def _iter_names(code_object: CodeType) -> Iterator[str]:
    yield from code_object.co_names
    for constant in code_object.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_names(constant)


@cache
def _hash_source_file(path: str) -> str:
    return _hash_bytes(Path(path).read_bytes())


def _hash_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_DIGEST_LENGTH]
