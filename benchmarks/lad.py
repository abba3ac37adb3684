"""LAD with default settings: accuracy, time against a random forest, and the `boundary` pricer.

Arguments select the benchmarks (default: all): accuracy, speed, boundary.
"""

import sys
from functools import partial
from statistics import geometric_mean

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import datasets
from lad_paper import SPLIT_COUNT, generate_task_splits
from measure import measure_peak_megabytes, print_table, time_call
from rulegen import LADClassifier, backend, bench
from rulegen.plugin import Limits

PRICING_SAMPLES = [  # table, row count, max_length
    ("heart_cleveland", 300, 5),
    ("magic", 1000, 4),
    ("spambase", 460, 3),
    ("ionosphere", 350, 3),
]
ANCHOR_COUNT = 30
SPEED_REPEATS = {"spambase": 7, "magic": 2, "adult": 2}
MAX_TIME_RATIO = 0.5
CPSAT_TIME_LIMIT, CPSAT_CASE_STRIDE = 5, 10


def measure_accuracy():
    rows = []
    for name, splits in {
        "ionosphere": generate_task_splits("ionosphere"),
        "spam, 460 rows": generate_task_splits("spam"),
        "spambase": datasets.generate_splits(*datasets.load_table("spambase"), SPLIT_COUNT),
    }.items():
        metrics = []
        for X_train, X_test, y_train, y_test in splits:
            model = LADClassifier().fit(X_train, y_train)
            metrics.append((model.score(X_test, y_test), len(model.rules_)))
        accuracy, pattern_count = np.mean(metrics, axis=0)
        rows.append({"Data": name, "Accuracy": f"{accuracy:.4f}", "Patterns": pattern_count})
    print_table(rows)


def compare_speed():
    """Print the minimum CPU time of alternating fits. One-hot encoding is not timed."""
    rows = []
    for name, repeat_count in SPEED_REPEATS.items():
        X, y = datasets.load_table(name)
        fits = [
            partial(LADClassifier().fit, X, y),
            partial(RandomForestClassifier().fit, pd.get_dummies(X), y),
        ]
        durations = [[time_call(fit)[1] for fit in fits] for _ in range(repeat_count)]
        seconds, peer_seconds = np.min(durations, axis=0)
        rows.append(
            {
                "Data": name,
                "LAD, s": seconds,
                "Random forest, s": peer_seconds,
                "Time ratio": seconds / peer_seconds,
                "Target": MAX_TIME_RATIO,
            }
        )
    print_table(rows)
    source = "import datasets, rulegen; rulegen.LADClassifier().fit(*datasets.load_table('adult'))"
    print(f"adult: peak memory {measure_peak_megabytes(source):.0f} MB\n")


def compare_boundary_pricer():
    """Print quality and speedup. Where CP-SAT times out, the speedup is a lower bound."""
    # On tables, LAD configures fewer restarts than the pricer's default.
    (heuristic,) = LADClassifier().backends(dense=True).cascade.stages.values()
    bitset, cpsat = backend("pricer", "bitset"), backend("pricer", "cpsat")
    print(f"{heuristic}\n")
    rows = []
    for name, row_count, max_length in PRICING_SAMPLES:
        X, y = datasets.load_table(name)
        X = X.sample(row_count, random_state=1)
        corpus = bench.record(LADClassifier(max_length=max_length), X, y[X.index], ANCHOR_COUNT)
        fractions, speedups = [], []
        for index, problem in enumerate(case.problem for case in corpus.searches):
            result, seconds = time_call(partial(heuristic.search, problem, Limits()), 3)
            # At the node limit the bound is below the optimum, so the fraction is conservative.
            if (bound := bitset.search(problem, Limits()).bound) < problem.cutoff:
                fractions.append(problem.values(result.conjunctions).min(initial=0) / bound)
            if index % CPSAT_CASE_STRIDE == 0:
                search = partial(cpsat.search, problem, Limits.after(CPSAT_TIME_LIMIT))
                speedups.append(time_call(search)[1] / seconds)
        rows.append(
            {
                "Data": name,
                "Rows": row_count,
                "Length": max_length,
                "Fraction of the optimum": np.mean(fractions),
                "Speedup over CP-SAT": geometric_mean(speedups),
            }
        )
    print_table(rows)


BENCHMARKS = {
    "accuracy": measure_accuracy,
    "speed": compare_speed,
    "boundary": compare_boundary_pricer,
}

if __name__ == "__main__":
    for benchmark_name in sys.argv[1:] or BENCHMARKS:
        BENCHMARKS[benchmark_name]()
