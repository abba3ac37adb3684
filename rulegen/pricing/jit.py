"""Utilities for numba kernels: the decorator, bit intrinsics and a stop flag."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numba import types
from numba.core import event
from numba.core.registry import CPUDispatcher
from numba.extending import intrinsic
from numpy.typing import NDArray

from rulegen.engine.clock import clock
from rulegen.engine.interrupt import run_interruptibly
from rulegen.engine.limits import Limits
from rulegen.pricing.kernel_cache import KernelCache

StopFlag = NDArray[np.uint8]


class _ClockPauseListener(event.Listener):
    """A listener that excludes numba's compilation and loading time from time limits."""

    def on_start(self, event: Any) -> None:
        clock.pause()

    def on_end(self, event: Any) -> None:
        clock.resume()


event.register("numba:compiler_lock", _ClockPauseListener())


class _InnerDispatcher(CPUDispatcher):
    """The dispatcher for calls from other kernels. Constant arguments do not recompile it."""

    def compile(self, signature: Any) -> Any:
        return super().compile(tuple(map(types.unliteral, signature)))

    def get_call_template(self, args: Any, kws: Any) -> Any:
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)


class _KernelDispatcher(CPUDispatcher):
    """The dispatcher for calls from Python. Other kernels call `inner`, which has no wrapper."""

    @cached_property
    def inner(self) -> _InnerDispatcher:
        """The dispatcher that compiles the function into each calling kernel."""
        options = self.targetoptions | {"nogil": False, "no_cpython_wrapper": True}
        return _InnerDispatcher(self.py_func, targetoptions=options)

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self.inner)


def kernel[F: Callable[..., Any]](function: F, **options: Any) -> F:
    """Wrap a function so that it compiles on first use, releases the GIL and is cached on disk.

    Parameters
    ----------
    function
        A function that numba can compile in nopython mode.
    **options
        Additional numba target options.
    """
    options |= {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    dispatcher = _KernelDispatcher(function, targetoptions=options | {"nogil": True})
    # Without a source file or a writable directory, each process compiles the kernel once.
    with suppress(RuntimeError, OSError):
        dispatcher._cache = KernelCache(function)
    return dispatcher


def fast_kernel[F: Callable[..., Any]](function: F) -> F:
    """Create a `kernel` that may reorder sums, so that floating-point loops vectorise.

    Parameters
    ----------
    function
        A function that numba can compile in nopython mode.
    """
    return kernel(function, fastmath={"reassoc", "nsz", "nnan"})


def inline_kernel[F: Callable[..., Any]](function: F) -> F:
    """Create a `kernel` that is inlined, counts no references, and so cannot allocate arrays.

    In a short function the atomic updates of reference counts would cost more than its work.

    Parameters
    ----------
    function
        A function that numba can compile in nopython mode.
    """
    return kernel(function, _nrt=False, forceinline=True)


@intrinsic
def popcount(context: Any, word: Any) -> Any:
    """Count the set bits of a word, inside a kernel. LLVM vectorises loops over this call.

    Parameters
    ----------
    context
        The typing context. numba supplies it; callers omit it.
    word
        A uint64.
    """
    return types.int64(types.uint64), lambda _, builder, __, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(context: Any, word: Any) -> Any:
    """Return the index of the lowest set bit of a word, inside a kernel.

    Parameters
    ----------
    context
        The typing context. numba supplies it; callers omit it.
    word
        A nonzero uint64.
    """

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], context.get_constant(types.boolean, True))

    return types.int64(types.uint64), generate_code


@intrinsic
def stop_requested(context: Any, flag: Any) -> Any:
    """Read a stop flag atomically; a plain read would be hoisted out of the loop.

    Parameters
    ----------
    context
        The typing context. numba supplies it; callers omit it.
    flag
        The `StopFlag` that `run_kernel` passes to the kernel.
    """

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        return builder.load_atomic(data, "monotonic", 1, typ=context.get_value_type(types.uint8))

    return types.uint8(flag), generate_code


def run_kernel[T](work: Callable[[StopFlag], T], limits: Limits, *, brief: bool) -> T:
    """Return ``work(flag)``, setting the stop flag at the deadline or on Ctrl-C.

    Parameters
    ----------
    work
        A function that takes a `StopFlag` and calls the kernel.
    limits
        The limits on this call.
    brief
        Whether `work` always ends within 0.1 s. If so, it runs on the calling thread.
    """
    flag = np.full(1, limits.expired, np.uint8)
    if brief:
        return work(flag)
    # A kernel polls its flag frequently, so wait for its result instead of abandoning it.
    kernel_limits = (
        replace(limits, last_moment=math.inf) if limits.last_moment < math.inf else limits
    )
    return run_interruptibly(lambda: work(flag), lambda: flag.fill(1), kernel_limits)
