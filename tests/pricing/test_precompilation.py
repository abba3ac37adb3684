"""The subprocess that compiles kernels in the background."""

import os
import signal
import subprocess
import sys

import numba
import pytest

from rulegen.pricing import precompilation

HANG_TIMEOUT_SECONDS = 60


def test_compiling_subprocess_starts_with_path_object_in_sys_path(monkeypatch, tmp_path):
    children, popen = [], subprocess.Popen

    def record_child(*arguments, **options):
        children.append(popen(*arguments, **options))
        return children[-1]

    monkeypatch.setattr(sys, "path", [*sys.path, tmp_path])
    monkeypatch.setattr(precompilation, "get_core_count", lambda: 2)
    monkeypatch.setattr(subprocess, "Popen", record_child)
    with precompilation.precompile_in_background(["shorten"], show_notice=False):
        assert numba.njit(lambda: 1)() == 1
    (child,) = children
    assert child.returncode is not None


# The child inherits the parent's standard output, which therefore closes only when both have ended.
# Its job never finishes: `sitecustomize` makes the import of NumPy block.
PARENT_PROGRAM = """
import subprocess, sys, threading
import numba
from rulegen.pricing import precompilation

popen = subprocess.Popen
subprocess.Popen = lambda *arguments, **options: popen(*arguments, **options | {"stdout": None})
precompilation.get_core_count = lambda: 2
sys.path.insert(0, sys.argv[1])
with precompilation.precompile_in_background(["softmax"], show_notice=False):
    numba.njit(lambda: 1)()
    threading.Event().wait()
"""
BLOCKING_SITECUSTOMIZE = """
import os, sys, threading

def block_numpy_import(event, arguments):
    if event == "import" and arguments[0] == "numpy":
        print(os.getpid(), flush=True)
        threading.Event().wait()

sys.addaudithook(block_numpy_import)
"""


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize("signal_name", ["SIGTERM", "SIGKILL"])
def test_compiling_subprocess_exits_with_parent(tmp_path, signal_name):
    (tmp_path / "sitecustomize.py").write_text(BLOCKING_SITECUSTOMIZE)
    command = [sys.executable, "-c", PARENT_PROGRAM, tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as parent:
        child_pid = int(parent.stdout.readline())
        parent.send_signal(signal.Signals[signal_name])
        try:
            parent.communicate(timeout=HANG_TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            os.kill(child_pid, signal.SIGKILL)
            pytest.fail(f"the compiling subprocess {child_pid} survived {signal_name}")
    assert parent.returncode == -signal.Signals[signal_name]
