"""Time limit overrun and Ctrl-C latency, for every method and phase.

Arguments filter the cases by substrings of their titles.
"""

import os
import signal
import sys
import threading
import time

import numpy as np

import datasets
from measure import print_table
from rulegen import LADClassifier, RuleSetClassifier, ScorecardClassifier, TimeLimitError
from rulegen.backends.registry import list_backend_names
from rulegen.engine.interrupt import is_solver_running

ESTIMATORS = {"rules": RuleSetClassifier, "LAD": LADClassifier, "scorecard": ScorecardClassifier}
TIME_LIMITS, INTERRUPT_DELAYS = (1, 2, 5), (0.3, 1.2, 3.0)  # seconds


def generate_many_classes(class_count=5_000):
    rng = np.random.default_rng(0)
    labels = np.arange(class_count).repeat(4)
    class_keywords = (labels[:, None] * [7, 13, 31] + [0, 1, 2]) % [997, 991, 983]
    words = np.hstack([class_keywords, rng.integers(1000, size=(len(labels), 5))])
    return [" ".join(f"w{word}" for word in row) for row in words], labels


def generate_many_columns(column_count=3_000):
    X = np.random.default_rng(0).normal(size=(4_000, column_count))
    return X, X[:, :8].sum(axis=1) > 0


def generate_cases():
    notices = datasets.load_notam()[0]
    magic, letter = datasets.load_table("magic"), datasets.load_table("letter")
    data_sets = {
        "5,000 classes": generate_many_classes(),
        "3,000 columns": generate_many_columns(),
        "NOTAM": (notices[["message"]], notices.Qcode),
        "letter": letter,
    }
    for title, data in data_sets.items():
        for name, estimator_class in ESTIMATORS.items():
            yield f"{name}, {title}", estimator_class(), data
    yield "LAD, 200 centroids, magic", LADClassifier(centroids=200), magic
    yield "LAD, exact support set, magic", LADClassifier(support="exact"), magic
    yield "LAD, cover, letter", LADClassifier(selection="cover"), letter
    yield "proof, magic", RuleSetClassifier(max_complexity=25, prove=True), magic
    for name in ("highs", "scip", "cpsat"):
        if name in list_backend_names("pricer"):
            yield f"{name} pricing, magic", RuleSetClassifier(max_complexity=25, pricer=name), magic


def wait_for_solvers():
    """Block until no solver thread is running, because one would slow the next fit."""
    while is_solver_running():
        time.sleep(0.1)


def measure_overrun(model, data, time_limit):
    wait_for_solvers()
    start_time, outcome = time.perf_counter(), "model"
    try:
        model.set_params(time_limit=time_limit).fit(*data)
    except TimeLimitError:
        outcome = "error"
    return f"{time.perf_counter() - start_time - time_limit:+.1f} {outcome}"


def measure_interrupt_latency(model, data, delay):
    wait_for_solvers()
    timer = threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT))
    start_time = time.perf_counter()
    try:
        timer.start()
        model.set_params(time_limit=None).fit(*data)
        timer.cancel()
    except KeyboardInterrupt:
        return time.perf_counter() - start_time - delay
    return 0.0


def main():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    rows = []
    for title, model, data in generate_cases():
        if all(substring in title for substring in sys.argv[1:]):
            measure_overrun(model, data, 3)  # loads the compiled kernels
            overruns = {
                f"Overrun at {time_limit} s": measure_overrun(model, data, time_limit)
                for time_limit in TIME_LIMITS
            }
            latency = max(
                measure_interrupt_latency(model, data, delay) for delay in INTERRUPT_DELAYS
            )
            rows.append({"Fit": title, **overruns, "Max Ctrl-C latency": f"{latency:.1f}"})
            print(rows[-1], file=sys.stderr)
    wait_for_solvers()
    print_table(rows)


if __name__ == "__main__":
    main()
