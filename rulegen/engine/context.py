"""The current class and iteration of a fit, for callbacks and recordings."""

from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

current_label: ContextVar[Any] = ContextVar("current_label", default=None)
current_iteration: ContextVar[int | None] = ContextVar("current_iteration", default=None)


def set_context(variable: ContextVar[Any], value: Any) -> AbstractContextManager[Any]:
    """Set `variable` to `value` during a ``with`` block, in this thread."""
    return variable.set(value)
