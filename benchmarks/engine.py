"""The engine: `assignment` against PyGCGOpt (see isolated_peers.py), and dual `smoothing`."""

import runpy
import sys
from functools import partial
from pathlib import Path

import datasets
from isolated_peers import solve_gcg_assignment
from measure import print_table, time_call
from rulegen import RuleSetClassifier

EXAMPLE = runpy.run_path(Path(__file__).parents[1] / "examples" / "assignment.py")
read_instance, assign_jobs = EXAMPLE["read_instance"], EXAMPLE["assign_jobs"]
INSTANCE_PATHS = sorted((datasets.get_data_directory() / "programs").glob("gap_*"))
REPEATS = 5
SMOOTHING_FACTORS = (0.0, 0.5, 0.8)


def compare_assignment():
    rows = []
    for path in INSTANCE_PATHS:
        (result, _), seconds = time_call(partial(assign_jobs, *read_instance(path)), REPEATS)
        runs = [solve_gcg_assignment(str(path)) for _ in range(REPEATS)]
        objective, status, peer_seconds = sorted(runs, key=lambda run: run[2])[REPEATS // 2]
        assert result.optimal and status == "optimal" and result.objective == objective
        rows.append(
            {
                "File": path.stem,
                "Optimum": objective,
                "rulegen, s": seconds,
                "PyGCGOpt, s": peer_seconds,
                "Ratio": peer_seconds / seconds,
            }
        )
    print_table(rows)


def compare_smoothing():
    """Print iterations and seconds until the LP converges or, for assignment, until the proof."""
    notices = datasets.load_notam()[0]

    def solve_assignment(smoothing):
        return [assign_jobs(*read_instance(INSTANCE_PATHS[0]), smoothing=smoothing)[0]]

    def solve_rule_sets(X, y, smoothing, **settings):
        model = RuleSetClassifier(smoothing=smoothing, max_iterations=None, **settings)
        return model.fit(X, y).results_.values()

    solvers = {
        INSTANCE_PATHS[0].stem: solve_assignment,
        "NOTAM": partial(solve_rule_sets, notices[["message"]], notices.Qcode, max_complexity=30),
    }
    for name in ("pima", "german_credit", "wdbc"):
        X, y = datasets.load_table(name)
        solvers[name] = partial(solve_rule_sets, X, y, max_complexity=15, max_length=3)
    rows = []
    for name, solve in solvers.items():
        solve(0.5)  # loads the compiled kernels
        rows.append({"Iterations, seconds": name})
        for smoothing in SMOOTHING_FACTORS:
            results, seconds = time_call(partial(solve, smoothing))
            iteration_count = sum(len(result.iterations) for result in results)
            rows[-1][f"smoothing={smoothing}"] = f"{iteration_count:,}, {seconds:.2f}"
    print_table(rows)


if __name__ == "__main__":
    {"assignment": compare_assignment, "smoothing": compare_smoothing}[sys.argv[1]]()
