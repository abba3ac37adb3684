"""The clock of time limits, which is paused while code is compiled or loaded."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Clock:
    """A monotonic clock whose pauses may nest, and may overlap in several threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pause_depth = 0
        self._paused_seconds = 0.0
        self._pause_start: float | None = None

    def now(self) -> float:
        """Return `time.monotonic` minus the total paused time."""
        with self._lock:
            return (self._pause_start or time.monotonic()) - self._paused_seconds

    def pause(self) -> None:
        """Pause the clock until the matching `resume`."""
        with self._lock:
            self._pause_depth += 1
            self._pause_start = self._pause_start or time.monotonic()

    def resume(self) -> None:
        """End one pause."""
        with self._lock:
            self._pause_depth = max(self._pause_depth - 1, 0)
            if not self._pause_depth and self._pause_start is not None:
                self._paused_seconds += time.monotonic() - self._pause_start
                self._pause_start = None

    @contextmanager
    def suspend(self) -> Iterator[None]:
        """Pause the clock during a block, such as a slow import."""
        self.pause()
        try:
            yield
        finally:
            self.resume()


clock = Clock()
