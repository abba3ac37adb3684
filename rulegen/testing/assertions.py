"""Assertions with descriptive messages that also run under ``python -O``."""

import math
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from rulegen.engine.certificate import TOLERANCE_FACTOR
from rulegen.engine.clock import clock
from rulegen.engine.interrupt import Abandoned
from rulegen.engine.limits import Limits

_GRACE_SECONDS = 5.0
_WORK, _NODES = 0.1, 10_000
_MAX_WORK_RATIO = 5  # a backend checks its work between steps, so it may overshoot
_WORK_TIMEOUT_SECONDS = 20.0  # only ends the call of a backend that ignores both limits


class CheckSkipped(Exception):
    """The backend lacks the optional ability that a check covers."""


def assert_true(condition: object, message: str) -> None:
    """Raise `AssertionError` with `message` unless `condition` is true."""
    if not condition:
        raise AssertionError(message)


def assert_close(actual: float, expected: float, description: str, tolerance: float) -> None:
    """Assert that `actual` equals `expected` within the accuracy implied by `tolerance`."""
    slack = TOLERANCE_FACTOR * tolerance * max(1.0, abs(expected))
    is_close = actual == expected or abs(actual - expected) <= slack < math.inf
    assert_true(is_close, f"{description} is {actual:g}, expected {expected:g}")


@contextmanager
def assert_unchanged(*inputs: object) -> Iterator[None]:
    """Assert that the block does not modify `inputs`, by comparing their pickles."""
    before = pickle.dumps(inputs)
    yield
    assert_true(pickle.dumps(inputs) == before, "the backend modified its input")


def call_with_tight_limits[T](call: Callable[[Limits], T]) -> Iterator[T]:
    """Yield the results of `call` with an expired deadline, a 50 ms one, and a cancellation."""
    cancelled = Limits.after(60)
    cancelled.cancellation.requested = True
    for make_limits in (
        lambda: Limits(deadline=0),
        lambda: Limits(clock.now() + 0.05),
        lambda: cancelled,
    ):
        start_time = clock.now()
        try:
            result = call(make_limits())
        except Abandoned:
            raise AssertionError(
                "the backend did not stop at its time limit, "
                f"and was abandoned after {clock.now() - start_time:.0f} s"
            ) from None
        elapsed = clock.now() - start_time
        assert_true(
            elapsed < _GRACE_SECONDS, f"the backend ran {elapsed:.0f} s past its time limit"
        )
        yield result


def call_with_work_limit[T](call: Callable[[Limits], T]) -> Iterator[T]:
    """Yield the results of two calls with the same small `Limits.work` and `Limits.nodes`."""
    for _ in range(2):
        limits = replace(Limits.after(_WORK_TIMEOUT_SECONDS, _NODES), work=_WORK)
        result = call(limits)
        assert_true(not limits.is_nearly_spent, f"the backend did not stop at Limits.work={_WORK}")
        work = getattr(result, "work", 0.0)
        assert_true(
            0 <= work <= _MAX_WORK_RATIO * _WORK,
            f"the backend reported work {work:g} for Limits.work={_WORK}",
        )
        yield result
