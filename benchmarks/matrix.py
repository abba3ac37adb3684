"""CPU time of every method, operation and interface on generated data, and the worst ratios.

Commands run in new processes, so their times include interpreter start-up. To compare with another
version, run this script with that version on PYTHONPATH, then give its results as `--baseline`.
"""

import argparse
import gc
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path

import pandas as pd

import rulegen
from generated import generate_table, generate_texts
from measure import print_table, time_call

ESTIMATOR_NAMES = {
    "rules": "RuleSetClassifier",
    "list": "RuleListClassifier",
    "lad": "LADClassifier",
    "scorecard": "ScorecardClassifier",
}
ESTIMATORS = {
    method: getattr(rulegen, name)
    for method, name in ESTIMATOR_NAMES.items()
    if name in dir(rulegen)
}
DATA_KINDS = {  # the usual row count, and the generator
    "text": (5_000, partial(generate_texts, class_count=20, seed=7)),
    "dense": (10_000, partial(generate_table, column_count=20, seed=7)),
    "wide": (500, partial(generate_table, column_count=500, seed=7)),
    "classes": (2_000, partial(generate_table, column_count=12, class_count=25, seed=7)),
}
SIZE_FACTORS = {"tiny": 0.02, "usual": 1, "large": 10}
FIT_COMMAND = "fit rows.csv --target label --method {method} -o model.json"
COMMANDS = {
    "fit": FIT_COMMAND,
    "predict": "predict model.json rows.csv",
    "rank": "predict model.json rows.csv --top 3",
    "explain": "predict model.json rows.csv --top 2 --explain",
    "accept": "predict model.json rows.csv --min-probability 0.9",
    "load": "show model.json",
    "evaluate": "evaluate model.json rows.csv",
    "audit": "audit model.json rows.csv --folds 2",
    "sql": "export model.json --sql t --dialect duckdb",
    "report": "report model.json rows.csv -o page.html",
    "edit": "edit model.json load.txt -o edited.json",
    "refit": "edit model.json load.txt --data rows.csv -o edited.json",
    "diff": "diff model.json edited.json rows.csv",
}
KEY_COLUMNS = ["kind", "size", "method", "interface", "operation"]
MIN_COMPARED_SECONDS, WORST_COUNT = 0.05, 12


def read_cpu_clock():
    """Return the CPU seconds of this process and its finished children."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def time_operation(function):
    """Return the seconds of `function`, or None if it refuses its input."""
    gc.collect()  # or the previous operation's garbage would count
    try:
        return time_call(function, clock=read_cpu_clock)[1]
    except rulegen.InputError as error:  # such as a threshold for a model without rules
        print(f"failed: {error}", file=sys.stderr)
        return None


def time_command(name, command, directory, **environment):
    """Return the seconds of `command`, or None if it fails. Its output goes to `name`.txt."""
    with Path(directory, f"{name}.txt").open("w") as output:
        run_command = partial(
            subprocess.run,
            [sys.executable, "-m", "rulegen", *command.split()],
            cwd=directory,
            stdout=output,
            stderr=subprocess.PIPE,
            env=os.environ | environment,
        )
        process, seconds = time_call(run_command, clock=read_cpu_clock)
    if process.returncode:
        print(f"failed: {command}: {process.stderr.splitlines()[-1]}", file=sys.stderr)
    return None if process.returncode else seconds


def time_python_api(method, X, y, directory):
    model, path = ESTIMATORS[method](), f"{directory}/model.json"
    operations = {
        "fit": lambda: model.fit(X, y),
        "predict": lambda: model.predict(X),
        "rank": lambda: model.rank(X),
        "explain": lambda: model.explain(X),
        "sql": lambda: model.to_sql("t", "duckdb"),
        "save": lambda: model.save(path),
        "load": lambda: rulegen.load(path),
        "audit": lambda: rulegen.audit(model, X, y, folds=2),
    }
    if "diff" in dir(rulegen):
        operations["refit"] = lambda: rulegen.refit(model.model_, X, y)
        operations["diff"] = lambda: rulegen.diff(model.model_, rulegen.load(path), X, y)
    return {name: time_operation(operation) for name, operation in operations.items()}


def time_command_line(method, X, y, directory):
    pd.DataFrame(X).assign(label=y).to_csv(f"{directory}/rows.csv", index=False)
    return {
        name: time_command(name, command.format(method=method), directory)
        for name, command in COMMANDS.items()
    }


def time_first_fit(method, X, y, directory):
    """Time `rulegen fit` with an empty kernel cache."""
    pd.DataFrame(X).assign(label=y).to_csv(f"{directory}/rows.csv", index=False)
    with tempfile.TemporaryDirectory() as cache_directory:
        command = FIT_COMMAND.format(method=method)
        return {"fit": time_command("fit", command, directory, NUMBA_CACHE_DIR=cache_directory)}


def time_settings(method, X, y, directory):
    """Time fits of a two-class table with settings other than the defaults."""
    X = X.assign(group=(X.v8 > 0).astype(str))
    settings = {"target_recall": {"target_recall": 0.8}} if "diff" in dir(rulegen) else {}
    if method == "rules":
        settings |= {
            "monotone": {"monotone": {"v0": y[0]}},
            "MinPrecision": {"constraints": [rulegen.MinPrecision(0.8)]},
            "EqualOpportunity": {"constraints": [rulegen.EqualOpportunity("group", 0.1)]},
            "proof": {"max_complexity": 6, "max_length": 2, "prove": True, "time_limit": 30},
        }
    if method == "scorecard":
        settings |= {
            "small card": {"max_conditions": 10, "max_points": 5},
            "integer points": {"max_points": 5},
        }
    return {
        name: time_operation(partial(ESTIMATORS[method](**parameters).fit, X, y))
        for name, parameters in settings.items()
    }


INTERFACES = {
    "Python": time_python_api,
    "command": time_command_line,
    "settings": time_settings,
    "first": time_first_fit,
}


def is_measured(kind, size, interface):
    if interface == "first":
        return size == "tiny" and kind in ("text", "dense")
    return interface != "settings" or kind == "dense"


def run_matrix(arguments, directory):
    """Append the selected measurements to the results file."""
    for method, kind in product(ESTIMATORS if arguments.kinds else (), ("text", "dense")):
        X, y = DATA_KINDS[kind][1](1_000)
        time_python_api(method, X, y, directory)  # loads the compiled kernels
        if kind == "dense":
            time_settings(method, X, y, directory)
    for kind, size in product(arguments.kinds, arguments.sizes):
        usual_row_count, generate_data = DATA_KINDS[kind]
        X, y = generate_data(round(usual_row_count * SIZE_FACTORS[size]))
        for method, interface in product(ESTIMATORS, arguments.interfaces):
            if is_measured(kind, size, interface):
                for operation, seconds in INTERFACES[interface](method, X, y, directory).items():
                    key = kind, size, method, interface, operation
                    record = dict(zip(KEY_COLUMNS, key, strict=True), seconds=seconds)
                    with arguments.results.open("a") as results_file:
                        print(json.dumps(record), file=results_file)


def read_seconds(path):
    return pd.read_json(path, lines=True).groupby(KEY_COLUMNS).seconds.last().dropna()


def print_worst_ratios(title, seconds, reference_seconds):
    ratios = pd.DataFrame({"seconds": seconds, "ratio": seconds / reference_seconds}).dropna()
    print(f"{title}\n")
    worst = ratios[ratios.seconds >= MIN_COMPARED_SECONDS].nlargest(WORST_COUNT, "ratio")
    print_table(worst.reset_index())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the results file, in JSON Lines")
    parser.add_argument("--baseline", type=Path, help="the results file of another version")
    axes = {"kinds": DATA_KINDS, "sizes": SIZE_FACTORS, "interfaces": INTERFACES}
    for name, choices in axes.items():
        parser.add_argument(f"--{name}", nargs="*", choices=choices, default=choices)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        run_matrix(arguments, directory)
    seconds = read_seconds(arguments.results)
    print_table(seconds.unstack().reset_index())
    sizes = seconds.unstack("size").reindex(columns=SIZE_FACTORS)
    print_worst_ratios("Ten times the rows", sizes.large, sizes.usual)
    if arguments.baseline:
        print_worst_ratios("Against the baseline", seconds, read_seconds(arguments.baseline))


if __name__ == "__main__":
    main()
