"""Time to prove rule sets optimal: against STreeD's optimal trees, on NOTAM, and at larger sizes.

Arguments select the benchmarks (default: all): trees, noisy, notam, larger.
`trees` requires `pystreed` in the environment of isolated_peers.py.
"""

import sys
from functools import partial

import numpy as np
import pandas as pd

import datasets
from generated import generate_noisy_table
from isolated_peers import time_streed
from measure import print_table, time_call
from rulegen import Binarizer, RuleSetClassifier

LARGER_TABLES = ("heart_cleveland", "pima", "wdbc", "spambase", "magic", "adult")
MAX_CUTS = 8
REPEATS = 3
SLOW_TABLES = ("musk1",)  # these are timed once
NOISE_RATE, MIP_SECONDS = 0.25, 20


def prove_rule_set(X, y, max_complexity, max_length, max_cuts=MAX_CUTS, **settings):
    model = RuleSetClassifier(
        max_complexity=max_complexity,
        max_length=max_length,
        binarizer=Binarizer(max_cuts=max_cuts) if max_cuts else None,
        prove=True,
        **settings,
    )
    (result,) = model.fit(X, y).results_.values()
    return result


def time_optimal_tree(X, y, repeats):
    matrix = Binarizer(max_cuts=MAX_CUTS).fit_transform(X, y)
    matrix = (matrix.toarray() if hasattr(matrix, "toarray") else np.asarray(matrix)).astype(bool)
    features = np.unique(matrix ^ matrix[0], axis=1)  # one of each complementary pair
    return time_streed(np.ascontiguousarray(features, np.intc), pd.factorize(y)[0], repeats)


def format_optimum(result):
    return f"{result.objective:,.0f}" if result.optimal else "not proved"


def measure_proof(name, X, y, repeats):
    result, seconds = time_call(partial(prove_rule_set, X, y, 10, 3), repeats)
    mip_result = prove_rule_set(
        X, y, 10, 3, finalizer="highs", time_limit=MIP_SECONDS + 2 * seconds
    )
    return {
        "Table": name,
        "Optimum": format_optimum(result),
        "With highs": format_optimum(mip_result),
        "rulegen, s": seconds,
        "STreeD, s": time_optimal_tree(X, y, repeats),
    }


def compare_with_trees():
    rows = [
        measure_proof(name, *datasets.load_table(name), 1 if name in SLOW_TABLES else REPEATS)
        for name in datasets.BINARY_TABLES
    ]
    totals = {column: sum(row[column] for row in rows) for column in ("rulegen, s", "STreeD, s")}
    rows.append({"Table": "Total", **totals})
    print_table([row | {"Ratio": row["rulegen, s"] / row["STreeD, s"]} for row in rows])


def measure_noisy_proofs():
    print_table(
        measure_proof(f"{row_count:,} rows", *generate_noisy_table(row_count, NOISE_RATE), 1)
        for row_count in (8_400, 100_000)
    )


def measure_notam_proofs():
    subsets, rows = datasets.load_notam(), []
    for seed in range(5):
        train = pd.concat(subsets).sample(n=len(subsets[0]), random_state=seed)
        seconds = {}
        for prove in (False, True):
            model = RuleSetClassifier.as_published(prove=prove)
            seconds[prove] = time_call(partial(model.fit, train.message, train.Qcode), REPEATS)[1]
        rows.append(
            {
                "Split": seed,
                "Proved": sum(result.optimal for result in model.results_.values()),
                "Seconds": seconds[True],
                "Ratio to prove=False": seconds[True] / seconds[False],
            }
        )
    print_table(rows)


def measure_larger_proofs():
    problems = [("wdbc", 25, 5, None), *((name, 15, 4, MAX_CUTS) for name in LARGER_TABLES)]
    rows = []
    for name, max_complexity, max_length, max_cuts in problems:
        X, y = datasets.load_table(name)
        result, seconds = time_call(
            partial(prove_rule_set, X, y, max_complexity, max_length, max_cuts, time_limit=60)
        )
        rows.append(
            {
                "Table": name,
                "max_complexity": max_complexity,
                "max_length": max_length,
                "Objective": f"{result.objective:,.0f}",
                "Lower bound": f"{result.lower_bound:,.0f}",
                "Seconds": seconds,
            }
        )
    print_table(rows)


BENCHMARKS = {
    "trees": compare_with_trees,
    "noisy": measure_noisy_proofs,
    "notam": measure_notam_proofs,
    "larger": measure_larger_proofs,
}

if __name__ == "__main__":
    prove_rule_set(*datasets.load_table("pima"), 10, 3)  # loads the compiled kernels
    for benchmark_name in sys.argv[1:] or BENCHMARKS:
        BENCHMARKS[benchmark_name]()
