"""Time limits and Ctrl-C, on fits that would otherwise run for hours."""

import _thread
import os
import signal
import subprocess
import sys
import threading
import time
from itertools import count

import numba
import numpy as np
import pytest

from rulegen import LADClassifier, RuleSetClassifier, ScorecardClassifier, TimeLimitError, backend
from rulegen.backends.registry import list_backend_names
from rulegen.engine.clock import clock
from rulegen.plugin import Limits, kernel, run_interruptibly

EXACT_PRICERS = [
    name
    for name in list_backend_names("pricer")
    if name in ("bitset", *list_backend_names("finalizer"))
]


def make_long_running_fit(pricer, **settings):
    rng = np.random.default_rng(0)
    texts = [
        " ".join(f"w{index}" for index in np.flatnonzero(rng.random(120) < 0.8)) for _ in range(600)
    ]
    model = RuleSetClassifier(
        max_complexity=25, max_length=8, max_iterations=None, miss_cost=2, **settings
    )
    return model.set_params(pricer=pricer), texts, rng.integers(3, size=len(texts))


@pytest.fixture(autouse=True)
def default_sigint_handler():
    """Restore the SIGINT handler, since a shell starts background jobs with SIGINT ignored."""
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous_handler)


@pytest.mark.parametrize("pricer", EXACT_PRICERS)
def test_time_limit_returns_a_model_marked_timed_out(pricer):
    model, texts, labels = make_long_running_fit(pricer, time_limit=3)
    model.fit(texts, labels)
    assert model.model_.content.training.timed_out
    assert "time limit" in str(model)
    assert not any(result.optimal for result in model.results_.values())
    assert len(model.predict(texts)) == len(texts)


@pytest.mark.parametrize("estimator_class", [RuleSetClassifier, LADClassifier, ScorecardClassifier])
def test_timeout_before_any_rule_raises(estimator_class, notices, monkeypatch):
    ticks = count()
    monkeypatch.setattr(clock, "now", lambda: 10.0 * next(ticks))
    with pytest.raises(TimeLimitError, match="time limit ran out"):
        estimator_class(time_limit=5).fit(*notices)


def test_compile_time_is_excluded_from_the_time_limit():
    limits, seconds_left = Limits.after(100), []

    @numba.extending.overload(os.getcwd)
    def record_seconds_left():
        seconds_left.append(limits.seconds_left)
        time.sleep(0.01)
        seconds_left.append(limits.seconds_left)
        return lambda: 1

    assert kernel(eval("lambda: os.getcwd()"))() == 1
    assert seconds_left[0] == seconds_left[1]


def test_unresponsive_solver_is_abandoned(notices):
    released = threading.Event()

    class UnresponsivePricer:
        def search(self, problem, limits):
            return run_interruptibly(released.wait, lambda: None, limits)

    try:
        with pytest.raises(TimeLimitError):
            RuleSetClassifier(pricer=UnresponsivePricer(), max_complexity=4, time_limit=0.2).fit(
                *notices
            )
    finally:
        released.set()


class InterruptingPricer:
    """A pricer that simulates Ctrl-C shortly after its first search begins."""

    def __init__(self, name):
        self.pricer, self.first_call_lock = backend("pricer", name), threading.Lock()
        self.timer = threading.Timer(0.4, _thread.interrupt_main)
        self.active_searches = []

    def search(self, problem, limits):
        if self.first_call_lock.acquire(blocking=False):
            self.timer.start()
        self.active_searches.append(None)
        try:
            return self.pricer.search(problem, limits)
        finally:
            self.active_searches.pop()


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("name", EXACT_PRICERS)
def test_ctrl_c_stops_the_fit_and_every_solve(name, n_jobs):
    pricer = InterruptingPricer(name)
    model, texts, labels = make_long_running_fit(pricer, n_jobs=n_jobs)
    with pytest.raises(KeyboardInterrupt):
        model.fit(texts, labels)
    assert not pricer.active_searches
    for thread in threading.enumerate():
        if thread.name.startswith("rulegen"):
            thread.join()  # one that had not been asked to stop would run for hours


def test_ctrl_c_as_a_kernel_returns_does_not_crash():
    program = """
import os, signal, threading
from rulegen import RuleSetClassifier
from rulegen.plugin import new_shortlist

class BusyLoopPricer:
    def search(self, problem, limits):
        new_shortlist(1, 3, 0.0)
        threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGINT)).start()
        while True:
            len(new_shortlist(10_000, 3, 0.0))

signal.signal(signal.SIGINT, signal.default_int_handler)
for _ in range(10):
    try:
        RuleSetClassifier(pricer=BusyLoopPricer()).fit([[0], [1]] * 5, [0, 1] * 5)
    except KeyboardInterrupt:
        print("stopped")
"""
    process = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=120
    )
    assert process.stdout.split() == ["stopped"] * 10, process.stderr
