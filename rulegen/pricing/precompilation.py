"""Shorten the first fit after installation by compiling kernels in a second process."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from numba.core import event

from rulegen.common.threads import get_core_count

_NOTICE = "Compiling the search kernels. They are cached, so later fits skip this step."
_shown_notices: list[str] = []


class _CompilationListener(event.Listener):
    def __init__(self, warm_ups: Sequence[str], show_notice: bool) -> None:
        self.warm_ups = warm_ups
        self.show_notice = show_notice
        self.process: subprocess.Popen[bytes] | None = None

    def on_start(self, event: Any) -> None:
        if (
            self.show_notice
            and not _shown_notices
            and sys.stderr is not None
            and sys.stderr.isatty()
        ):
            _shown_notices.append(_NOTICE)
            sys.stderr.write(f"{_NOTICE}\n")
        warm_ups, self.warm_ups = self.warm_ups, ()
        if warm_ups and get_core_count() > 1 and not getattr(sys, "frozen", False):
            # The import system ignores entries that are not strings.
            search_path = [entry for entry in sys.path if isinstance(entry, str)]
            # numba compiles under a global lock, so parallel compilation needs another process.
            with suppress(OSError):
                self.process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "rulegen.training.warm_up", *warm_ups],
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(search_path)},
                    stdin=subprocess.PIPE,  # closes when this process dies, which ends the child
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                )

    def on_end(self, event: Any) -> None:
        """Ignore the end of a compilation."""


@contextmanager
def precompile_in_background(warm_ups: Sequence[str], *, show_notice: bool) -> Iterator[None]:
    """Start a process that compiles further kernels when the first compilation begins.

    `warm_ups` names the functions of `rulegen.training.warm_up` that the process runs, in order.
    With `show_notice`, a notice is written once to stderr if that is a terminal.
    """
    listener = _CompilationListener(warm_ups, show_notice)
    try:
        with event.install_listener("numba:compile", listener):
            yield
    finally:
        if listener.process is not None:
            listener.process.kill()
            listener.process.communicate()  # waits, and closes the pipe
