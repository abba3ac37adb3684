"""How often the ratio interval of one pricer under two names contains 1.

The optional arguments are the trial count and the repeat count.
"""

import sys
from pathlib import Path

import pandas as pd

from rulegen import RuleSetClassifier, bench

LOANS = Path(__file__).parents[1] / "examples" / "loans.csv"
CASE_COUNT, MAX_COMPLEXITY = 8, 6
MIN_COVERAGE = 0.9


def main(trial_count=10, repeats=3):
    X = pd.read_csv(LOANS)
    y = X.pop("outcome")
    corpus = bench.record(RuleSetClassifier(max_complexity=MAX_COMPLEXITY), X, y, CASE_COUNT)
    covered_count = 0
    for _ in range(trial_count):
        report = bench.replay(corpus, {"first": "bitset", "second": "bitset"}, repeats=repeats)
        assert all(map(report.is_solved, report.rows))
        slower = report.summarize_backends()[-1]
        lower, upper = slower.ratio_interval
        covered_count += lower <= 1 <= upper
        print(f"{slower.backend}: {slower.ratio:.3f} [{lower:.3f}, {upper:.3f}]", flush=True)
    print(f"The interval contains 1 in {covered_count} of {trial_count} trials.")
    return int(covered_count < MIN_COVERAGE * trial_count)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
