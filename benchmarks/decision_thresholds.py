"""The test-set alert rate and recall that `alert_rate` and `target_recall` give, by method.

The arguments are a table and, optionally, methods. Each model's SQL must flag the same rows.
"""

import sqlite3
import sys
from contextlib import closing

import numpy as np
import pandas as pd

import rulegen
from datasets import generate_binary_splits

METHODS = ("rules", "list", "scorecard", "lad")
SPLIT_COUNT = 10
# For each setting: the requested rate, and the tolerance of its mean on the test sets.
TARGETS = {"alert_rate": (0.05, 0.01), "target_recall": (0.8, 0.05)}


def predict_with_sql(model, X):
    with closing(sqlite3.connect(":memory:")) as connection:
        X.to_sql("events", connection, index=False)
        return pd.read_sql(model.to_sql("events"), connection).prediction.to_numpy()


def measure_split(method, setting, X_train, y_train, X_test, y_test):
    """Return the alert rate, recall and precision, and the count of rows on which SQL differs."""
    model = rulegen.estimator(method, **{setting: TARGETS[setting][0]}).fit(X_train, y_train)
    predictions = model.predict(X_test)
    difference_count = (predict_with_sql(model, X_test) != predictions).sum()
    recall, precision = predictions[y_test == 1].mean(), y_test[predictions == 1].mean()
    return predictions.mean(), recall, precision, difference_count


def main(table="mammography", *methods):
    splits, failure_count = list(generate_binary_splits(table, SPLIT_COUNT)), 0
    for method in methods or METHODS:
        for column, (setting, (rate, tolerance)) in enumerate(TARGETS.items()):
            results = np.array([measure_split(method, setting, *split) for split in splits])
            means, rates = results.mean(axis=0), results[:, column]
            failure_count += bool(abs(means[column] - rate) > tolerance or means[3])
            print(
                f"{table} {method} {setting}={rate}: flagged {means[0]:.3f}, "
                f"recall {means[1]:.3f}, precision {means[2]:.3f}; the target ranges from "
                f"{rates.min():.3f} to {rates.max():.3f}; SQL differs on "
                f"{results[:, 3].sum():.0f} rows",
                flush=True,
            )
    return int(failure_count > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
