"""Run native code so that Ctrl-C and deadlines can interrupt it."""

import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from types import FrameType

from rulegen.engine.limits import Limits
from rulegen.errors import TimeLimitError

THREAD_NAME = "rulegen-solver"
_POLL_SECONDS = 0.02
_RESULT_BUILDER = "numba.core.serialize"
_CANCEL_TIMEOUT_SECONDS = 0.5  # after Ctrl-C, with a solver that has been request_time to stop


class Abandoned(TimeLimitError):
    """A solver did not stop in time. It keeps running in a background thread."""


def run_interruptibly[T](work: Callable[[], T], stop: Callable[[], object], limits: Limits) -> T:
    """Return ``work()``, calling `stop` once `limits` expire or the user presses Ctrl-C.

    Python sees a signal only between bytecodes of the main thread, so `work`, which must
    release the GIL, runs on a thread of its own.

    Parameters
    ----------
    work
        The solver's blocking call.
    stop
        Asks the solver to return. It is called repeatedly, from the calling thread.
    limits
        Those of the call to the backend.

    Raises
    ------
    Abandoned
        If `work` outlasts the grace period. Do not catch this: rulegen treats it as a timeout.
    """
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    thread = threading.Thread(target=run, name=THREAD_NAME, daemon=True)
    thread.start()
    try:
        while not future.done() and not limits.expired:
            wait([future], min(_POLL_SECONDS, limits.seconds_left))
    except BaseException:
        _stop_thread(thread, stop, lambda: True)
        raise
    if not future.done():
        _stop_thread(thread, stop, lambda: limits.cancellation.requested, limits)
    if not future.done():
        raise Abandoned("time_limit expired, and the solver did not stop; increase time_limit")
    return future.result()


def _stop_thread(
    thread: threading.Thread,
    stop: Callable[[], object],
    is_cancelled: Callable[[], bool],
    limits: Limits | None = None,
) -> None:
    """Join `thread` until the grace period ends, or briefly after a cancellation."""
    request_time = time.perf_counter()
    while thread.is_alive():
        stop()  # repeated, since a solver forgets a request that came before it started
        thread.join(_POLL_SECONDS)
        if is_cancelled():
            if time.perf_counter() - request_time > _CANCEL_TIMEOUT_SECONDS:
                return
        elif limits is not None and limits.overtime.expired:
            return


def is_solver_running() -> bool:
    """Check whether native code is still running in a background thread."""
    return any(thread.name == THREAD_NAME for thread in threading.enumerate())


@contextmanager
def defer_unsafe_interrupts() -> Iterator[None]:
    """Defer a Ctrl-C that arrives while a kernel returns.

    Numba then runs some Python to build the result, and does not survive an exception there.
    """
    previous_handler = signal.getsignal(signal.SIGINT)
    if not callable(previous_handler) or threading.current_thread() is not threading.main_thread():
        yield
        return

    def handle_signal(number: int, frame: FrameType | None) -> None:
        if _is_building_result(frame):
            sys.setprofile(retry_signal)  # Python calls it at each call and return
        else:
            previous_handler(number, frame)

    def retry_signal(frame: FrameType, *_: object) -> None:
        if not _is_building_result(frame):
            sys.setprofile(None)
            previous_handler(signal.SIGINT, frame)

    signal.signal(signal.SIGINT, handle_signal)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous_handler)


def _is_building_result(frame: FrameType | None) -> bool:
    callers = traceback.walk_stack(frame)
    return any(caller.f_globals.get("__name__") == _RESULT_BUILDER for caller, _ in callers)
