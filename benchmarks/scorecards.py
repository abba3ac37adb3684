"""Conformal candidate lists on text, scorecards against boosting and RUG, and two-core fits.

Arguments select the benchmarks (default: all): lists, tables, cores.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

import datasets
import peers
from measure import print_table, time_call
from rulegen import RuleSetClassifier, ScorecardClassifier
from tables import count_conditions

TARGET_COVERAGE = 0.95
RULE_COUNT_DECAY = 0.95
TIMING_REPEATS = 3


def measure_candidate_lists():
    """Calibrate on the NOTAM validation set, and print coverage and length on the test set."""
    train, validation, test = datasets.load_notam()
    rows = []
    for model in (ScorecardClassifier(), RuleSetClassifier()):
        model.fit(train.message, train.Qcode).calibrate(validation.message, validation.Qcode)
        candidate_lists = model.candidates(test.message, TARGET_COVERAGE)
        is_covered = [
            any(candidate.label == label for candidate in candidates)
            for candidates, label in zip(candidate_lists, test.Qcode, strict=True)
        ]
        rows.append(
            {
                "Model": model.name,
                "Coverage": np.mean(is_covered),
                "Mean length": np.mean([*map(len, candidate_lists)]),
            }
        )
    print_table(rows)


def evaluate_split(X_train, y_train, X_test, y_test, *, include_rug):
    """Return one split's metrics. Against RUG, `max_rules` shrinks to RUG's condition count."""
    model = ScorecardClassifier(max_rules=100)
    fit_model = partial(model.fit, X_train, y_train)
    _, seconds = time_call(fit_model)
    numeric_train, numeric_test = (X.to_numpy() for X in peers.encode_numeric(X_train, X_test))
    boosting = HistGradientBoostingClassifier(random_state=0).fit(numeric_train, y_train)
    metrics = {
        "100 rules": model.score(X_test, y_test),
        "Seconds": seconds,
        "Boosting": boosting.score(numeric_test, y_test),
    }
    if not include_rug:
        return metrics
    predictions, max_conditions, peer_seconds = peers.run_rug(X_train, y_train, X_test)
    while count_conditions(model) > max_conditions:
        model.set_params(max_rules=int(RULE_COUNT_DECAY * model.max_rules))
        _, seconds = time_call(fit_model)
    return metrics | {
        "RUG conditions": max_conditions,
        "RUG": np.mean(predictions == y_test),
        "RUG, s": peer_seconds,
        "rulegen at that size": model.score(X_test, y_test),
        "rulegen, s": seconds,
    }


def compare_on_tables():
    rows = []
    for name in ("spambase", "magic", "adult"):
        metrics = pd.DataFrame(
            evaluate_split(*split, include_rug=name != "adult")
            for split in datasets.generate_binary_splits(name)
        )
        rows.append({"Table": name, **metrics.mean()})
    print_table(rows)


def measure_machine_speedup():
    """Return the speedup of two threads on tasks that share nothing, which bounds any other."""
    arrays = np.random.default_rng(0).random((2, 100_000))

    def run_tasks(thread_count):
        with ThreadPoolExecutor(thread_count) as pool:
            list(pool.map(lambda array: [np.sin(array).sum() for _ in range(500)], arrays))

    serial_seconds, threaded_seconds = (
        time_call(partial(run_tasks, thread_count), TIMING_REPEATS, time.perf_counter)[1]
        for thread_count in (1, 2)
    )
    return serial_seconds / threaded_seconds


def compare_core_counts():
    """Print the median wall time of a default fit on one core and on two. Models must be equal."""
    X_train, _, y_train, _ = next(datasets.generate_splits(*datasets.load_table("letter")))
    training_sets = {"notam": datasets.load_text_split("notam")[:2], "letter": (X_train, y_train)}
    rows = []
    for name, (X, y) in training_sets.items():
        (serial, serial_seconds), (threaded, threaded_seconds) = (
            time_call(
                partial(ScorecardClassifier(n_jobs=n_jobs).fit, X, y),
                TIMING_REPEATS,
                time.perf_counter,
            )
            for n_jobs in (1, 2)
        )
        if serial.rules_ != threaded.rules_ or not np.array_equal(
            serial.predict_proba(X), threaded.predict_proba(X)
        ):
            raise SystemExit(f"{name}: the models for n_jobs=1 and n_jobs=2 differ")
        rows.append(
            {
                "Data": name,
                "One core, s": serial_seconds,
                "Two cores, s": threaded_seconds,
                "Ratio": serial_seconds / threaded_seconds,
                "Ratio of independent tasks": measure_machine_speedup(),
            }
        )
    print_table(rows)


BENCHMARKS = {
    "lists": measure_candidate_lists,
    "tables": compare_on_tables,
    "cores": compare_core_counts,
}

if __name__ == "__main__":
    for estimator in (RuleSetClassifier(), ScorecardClassifier()):  # loads the compiled kernels
        estimator.fit(*datasets.load_table("pima")).fit(["a b", "b c", "c d"] * 9, list("xyz") * 9)
    with threadpool_limits(1):
        for benchmark_name in sys.argv[1:] or BENCHMARKS:
            print(f"\n{benchmark_name}")
            BENCHMARKS[benchmark_name]()
