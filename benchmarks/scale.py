"""Scaling to ten times the size along each axis, and to two cores, on generated data.

Each fit runs in a new process. Arguments select the axes (default: all except `million`).
"""

import json
import subprocess
import sys
import time

from generated import generate_table, generate_texts
from matrix import ESTIMATORS
from measure import print_table, read_peak_megabytes, time_call

# For each axis, the data at `factor` times the base size.
AXES = {
    "texts": lambda factor: generate_texts(20_000 * factor, 50),
    "words": lambda factor: generate_texts(10_000, 50, word_count=12 * factor),
    "text classes": lambda factor: generate_texts(20_000, 20 * factor),
    "rows": lambda factor: generate_table(50_000 * factor, 30),
    "columns": lambda factor: generate_table(20_000, 30 * factor),
    "classes": lambda factor: generate_table(20_000, 20, 5 * factor),
    "million": lambda factor: generate_texts(100_000 * factor, 200),
}
MIN_PARALLEL_SECONDS = 5  # a slower fit is also timed on two cores


def run_fit(axis, method, factor, n_jobs):
    """Print the wall time and peak memory of one fit as JSON. All arguments are strings."""
    X, y = AXES[axis](int(factor))
    estimator_class = ESTIMATORS[method]
    estimator_class().fit(X[:500], y[:500])  # loads the compiled kernels
    model = estimator_class(n_jobs=int(n_jobs))
    _, seconds = time_call(lambda: model.fit(X, y), clock=time.perf_counter)
    print(json.dumps([seconds, read_peak_megabytes()]))


def measure_fit(*arguments):
    """Call `run_fit` with `arguments` in a subprocess. Return the seconds and peak megabytes."""
    command = [sys.executable, __file__, "fit", *map(str, arguments)]
    return json.loads(subprocess.check_output(command))


def main():
    rows = []
    for axis in sys.argv[1:] or list(AXES)[:-1]:
        for method in ESTIMATORS:
            base_seconds, base_megabytes = measure_fit(axis, method, 1, 1)
            seconds, megabytes = measure_fit(axis, method, 10, 1)
            speedup = None
            if seconds > MIN_PARALLEL_SECONDS:
                speedup = f"{seconds / measure_fit(axis, method, 10, 2)[0]:.2f}"
            rows.append(
                {
                    "Axis": axis,
                    "Method": method,
                    "Seconds": f"{seconds:.1f}",
                    "Time ratio": f"{seconds / base_seconds:.1f}",
                    "Peak MB": megabytes,
                    "Memory ratio": f"{megabytes / base_megabytes:.1f}",
                    "Two-core speedup": speedup,
                }
            )
            print(*rows[-1].values(), file=sys.stderr)
    print_table(rows)


if __name__ == "__main__":
    run_fit(*sys.argv[2:]) if sys.argv[1:2] == ["fit"] else main()
