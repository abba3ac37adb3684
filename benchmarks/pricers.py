"""Replay the rule set and LAD searches of five data sets on eight pricers."""

import argparse
from dataclasses import replace
from pathlib import Path

import datasets
from rulegen import Binarizer, LADClassifier, RuleSetClassifier, bench

PRICERS = ["enumeration", "boundary", "beam", "bitset", "cpsat", "scip", "highs", "gurobi"]
DATA_SETS = ["heart_cleveland", "ilpd", "pima", "tic_tac_toe", "transfusion"]
# Larger searches make the MIP solvers time out on almost every case.
MAX_ROWS = 200
SEARCH_SETTINGS = {"max_length": 3, "binarizer": Binarizer(max_cuts=3)}
ESTIMATORS = {
    "rule sets": RuleSetClassifier(max_complexity=15, max_iterations=10, **SEARCH_SETTINGS),
    "LAD": LADClassifier(calibrated=False, **SEARCH_SETTINGS),
}
PLOT_FORMATS = ("png", "svg", "pdf")


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", type=Path, help="for the journal, tables and plots")
    parser.add_argument("--pricers", nargs="+", default=PRICERS)
    parser.add_argument("--data-sets", nargs="+", default=DATA_SETS, choices=datasets.BINARY_TABLES)
    parser.add_argument("--max-cases", type=int, default=2, help="per data set and method")
    parser.add_argument("--time-limit", type=float, default=1.0, help="per search, in seconds")
    parser.add_argument("--repeats", type=int, default=3)
    return parser.parse_args()


def record_corpora(data_set_names, max_cases):
    """Return a corpus for each data set and method, named "DATA_SET, METHOD"."""
    corpora = []
    for name in data_set_names:
        X, y = datasets.load_table(name)
        X = X.sample(min(len(X), MAX_ROWS), random_state=0)
        corpora += [
            bench.record(estimator, X, y[X.index], max_cases, f"{name}, {method}")
            for method, estimator in ESTIMATORS.items()
        ]
    return corpora


def main():
    arguments = parse_arguments()
    output_directory = arguments.output_directory
    report = bench.replay(
        record_corpora(arguments.data_sets, arguments.max_cases),
        arguments.pricers,
        time_limit=arguments.time_limit,
        repeats=arguments.repeats,
        output_directory=output_directory,
    )
    (output_directory / "summary.md").write_text(bench.format_markdown(report))
    (output_directory / "summary.tex").write_text(bench.format_latex(report))
    bench.plot_report(report, output_directory, PLOT_FORMATS)
    for method in ESTIMATORS:
        rows = [replace(row, data_set="") for row in report.rows if row.data_set.endswith(method)]
        print(f"Searches of {method}:\n\n{bench.format_markdown(replace(report, rows=rows))}")
    for backend, detail in sorted({(row.backend, row.detail) for row in report.rows if row.detail}):
        print(f"{backend}: {detail}")
    if report.contradicted:
        raise SystemExit(f"{len(report.contradicted)} lower bounds were contradicted")


if __name__ == "__main__":
    main()
