"""Tests of the kernel cache and precompilation, in fresh processes."""

import os
import subprocess
import sys

import numba
import pytest

from rulegen.pricing.precompilation import precompile_in_background

CALLER = """
import library
from library import STEP, double
from rulegen.plugin import kernel

@kernel
def compute_sum(x):
    return double(x) + library.triple(x) + STEP

print(compute_sum(1), bool(compute_sum.stats.cache_hits))
"""
LIBRARY = """
from rulegen.plugin import kernel
STEP = {step}

@kernel
def double(x):
    return {double} * x

@kernel
def triple(x):
    return 3 * x
"""


@pytest.fixture
def run_caller(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    environment.pop("NUMBA_CACHE_DIR", None)

    def run_with_library(double=2, step=0):
        (tmp_path / "library.py").write_text(LIBRARY.format(double=double, step=step))
        command = [sys.executable, "caller.py"]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    return run_with_library


def test_kernel_recompiles_when_callee_or_constant_changes(run_caller, tmp_path):
    assert [run_caller(), run_caller(), run_caller(double=7), run_caller(double=7, step=100)] == [
        "5 False",
        "5 True",
        "10 False",
        "110 False",
    ]
    assert len(list(tmp_path.glob("__pycache__/caller.compute_sum.*"))) == 1


def test_corrupt_or_unwritable_cache_falls_back_to_compilation(run_caller, tmp_path):
    run_caller()
    cache_files = list(tmp_path.glob("__pycache__/*.kernel"))
    for path in cache_files:
        content = path.read_bytes()
        path.write_bytes(content[:900] + bytes(40) + content[940:])
    assert [run_caller(), run_caller()] == ["5 False", "5 True"]
    for path in cache_files:
        path.unlink()
        path.mkdir()  # not even the superuser can write a file there
    assert run_caller() == "5 False"


def test_warm_ups_compile_the_signatures_used_by_fit():
    """Check that a fit reuses the warm-up signatures; otherwise precompilation is wasted."""
    program = """
from rulegen.training import warm_up
from rulegen import RuleSetClassifier
for name in ("bitset", "beam", "local", "softmax", "shorten"):
    warm_up.WARM_UP_JOBS[name]()
from rulegen_bitset.kernels import branch_and_bound
from rulegen.formulations.logistic.descent import sweep_coordinates
X, y = [[0, 1], [1, 1], [1, 0]] * 9, [0, 1, 0] * 9
RuleSetClassifier(max_complexity=9, pricer="bitset").fit(X, y)
print(len(branch_and_bound.signatures), len(sweep_coordinates.signatures))
"""
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert process.stdout.split() == ["1", "1"], process.stderr


def test_compilation_notice_is_shown_once_on_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setattr("rulegen.pricing.precompilation._shown_notices", [])
    with precompile_in_background((), show_notice=True):
        for _ in range(2):
            numba.njit(lambda: 1)()
    assert capsys.readouterr().err.count("Compiling") == 1
