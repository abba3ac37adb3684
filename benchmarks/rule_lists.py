"""Accuracy, size and CPU time of rule lists, the other methods, CART and JRip on many classes.

CART gets as many splits as the list has conditions, and twice as many. JRip needs a JDK and
Debian's `weka` package. Measurements are appended to the results file, and a later run skips those
that it has.
"""

import argparse
import json
import subprocess
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter
from sklearn.tree import DecisionTreeClassifier

import rulegen
from datasets import MULTICLASS_TABLES, generate_splits, load_table
from measure import print_table, time_call

DIRECTORY = Path(__file__).parent
PLOT_PATH = DIRECTORY.parent / "docs" / "pictures" / "accuracy-by-size.png"
WEKA_JAR = "/usr/share/java/weka.jar"
ESTIMATOR_NAMES = {
    "list": "RuleListClassifier",
    "rules": "RuleSetClassifier",
    "scorecard": "ScorecardClassifier",
    "lad": "LADClassifier",
}
LEARNERS = [*ESTIMATOR_NAMES, "JRip"]
CART_SIZE_FACTORS = {"CART": 1, "CART, twice the size": 2}
WARM_UP_ROWS = 300


def measure_estimator(learner, X_train, X_test, y_train, y_test):
    """Return the test accuracy, condition count and CPU seconds of a default fit."""
    model = getattr(rulegen, ESTIMATOR_NAMES[learner])()
    _, seconds = time_call(partial(model.fit, X_train, y_train))
    return model.score(X_test, y_test), sum(len(rule.conditions) for rule in model.rules_), seconds


def measure_cart(split_count, X_train, X_test, y_train, y_test):
    """Measure a tree of up to `split_count` splits on one-hot encoded columns."""
    X_train = pd.get_dummies(X_train)
    X_test = pd.get_dummies(X_test).reindex(columns=X_train.columns, fill_value=False)
    tree = DecisionTreeClassifier(max_leaf_nodes=max(split_count, 1) + 1, random_state=0)
    _, seconds = time_call(partial(tree.fit, X_train, y_train))
    return tree.score(X_test, y_test), int(tree.get_n_leaves()) - 1, seconds


def measure_jrip(X_train, X_test, y_train, y_test):
    """Measure Weka's JRip with its default settings, in a Java subprocess."""
    frame = pd.concat([X_train, X_test]).assign(label=pd.concat([y_train, y_test]).astype(str))
    header = "@relation table\n"
    for index, name in enumerate(frame):
        attribute_type = "numeric"
        if not pd.api.types.is_numeric_dtype(frame[name]):
            frame[name], categories = pd.factorize(frame[name])
            attribute_type = "{" + ",".join(map(str, range(len(categories)))) + "}"
        header += f"@attribute column{index} {attribute_type}\n"
    with tempfile.TemporaryDirectory() as directory:
        paths = [Path(directory, f"{name}.arff") for name in ("train", "test")]
        for path, rows in zip(paths, (frame[: len(X_train)], frame[len(X_train) :]), strict=True):
            path.write_text(f"{header}@data\n{rows.to_csv(header=False, index=False)}")
        command = ["java", "-cp", WEKA_JAR, DIRECTORY / "JRipFit.java", *paths]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    accuracy, condition_count, seconds = output.split()
    return float(accuracy), int(condition_count), float(seconds)


def measure_learner(learner, split):
    """Return measurements by learner name. Those of the list include the trees of its size."""
    if learner == "JRip":
        return {learner: measure_jrip(*split)}
    measurements = {learner: measure_estimator(learner, *split)}
    if learner == "list":
        _, condition_count, _ = measurements[learner]
        for name, factor in CART_SIZE_FACTORS.items():
            measurements[name] = measure_cart(factor * condition_count, *split)
    return measurements


def read_records(path):
    return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []


def run_benchmark(learners, split_count, results_path):
    """Append the measurements that `results_path` lacks."""
    completed = {(row["table"], row["split"], row["learner"]) for row in read_records(results_path)}
    X, y = load_table("vehicle")
    for learner in ESTIMATOR_NAMES.keys() & learners:  # loads the kernels
        measure_estimator(learner, X[:WARM_UP_ROWS], X, y[:WARM_UP_ROWS], y)
    splits = {
        table: list(generate_splits(*load_table(table), split_count)) for table in MULTICLASS_TABLES
    }
    for index, table, learner in product(range(split_count), splits, learners):
        if (table, index, learner) in completed:
            continue
        for name, values in measure_learner(learner, splits[table][index]).items():
            record = {"table": table, "split": index, "learner": name}
            record |= zip(("accuracy", "conditions", "seconds"), values, strict=True)
            with results_path.open("a") as results_file:
                print(json.dumps(record), file=results_file)


def plot_results(means):
    """Plot accuracy against size, with one panel for each table."""
    figure = Figure(figsize=(11, 5.5), layout="constrained")
    names = [*LEARNERS, *CART_SIZE_FACTORS]
    for axes, (table, rows) in zip(figure.subplots(2, 4).flat, means.groupby("table"), strict=True):
        for row in rows.itertuples():
            index = names.index(row.learner)
            style = {"marker": "osD^Pvx"[index], "color": f"C{index}", "label": row.learner}
            axes.plot(row.conditions, row.accuracy, linestyle="", markersize=8, **style)
        axes.set(title=table, xscale="log")
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.set_xlim(10, max(1000, 1.5 * rows.conditions.max()))
        axes.margins(y=0.12)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=len(names))
    figure.supxlabel("Conditions or splits")
    figure.supylabel("Test accuracy")
    figure.savefig(PLOT_PATH, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the results file, in JSON Lines")
    parser.add_argument("--splits", type=int, default=5, help="the number of 80/20 splits")
    parser.add_argument("--learners", nargs="*", choices=LEARNERS, default=LEARNERS)
    parser.add_argument("--plot", action="store_true", help=f"write {PLOT_PATH.name}")
    arguments = parser.parse_args()
    run_benchmark(arguments.learners, arguments.splits, arguments.results)
    results = pd.DataFrame(read_records(arguments.results)).query("split < @arguments.splits")
    means = results.groupby(["table", "learner"], as_index=False).agg(
        splits=("split", "count"),
        accuracy=("accuracy", "mean"),
        conditions=("conditions", "mean"),
        seconds=("seconds", "mean"),
    )
    print_table(means)
    if arguments.plot:
        plot_results(means)


if __name__ == "__main__":
    main()
