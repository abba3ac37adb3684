"""Small scorecards against FasterRisk, and additive scorecards against optbinning.

Arguments select the benchmarks (default: both): small, additive. With `validation`, no test row is
used. Requires `fasterrisk`, and `optbinning` in the environment of isolated_peers.py.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import datasets
from isolated_peers import run_optbinning
from measure import print_table, time_call
from peers import suppress_output
from rulegen import Binarizer, ScorecardClassifier

TABLES = "heart_cleveland pima wdbc german_credit telco_churn spambase magic adult".split()
LARGE_ROW_COUNT = 2_000
FASTERRISK_SETTINGS = {"parent_size": 3, "child_size": 5, "select_top_m": 5, "maxAttempts": 5}


def run_scorecard(X_train, y_train, X_test, **settings):
    model, seconds = time_call(lambda: ScorecardClassifier(**settings).fit(X_train, y_train))
    return model, model.predict_proba(X_test)[:, 1], seconds


def run_fasterrisk(X_train, y_train, X_test, max_conditions):
    """Run FasterRisk on one of each complementary pair of conditions. Binarization is untimed."""
    from fasterrisk.fasterrisk import RiskScoreClassifier, RiskScoreOptimizer

    binarizer = Binarizer().fit(X_train, y_train)
    X_binary = np.asarray(binarizer.transform(X_train))
    indices = np.sort(np.unique(X_binary ^ X_binary[0], axis=1, return_index=True)[1])
    indices = indices[X_binary[:, indices].std(axis=0) > 0]
    optimizer = RiskScoreOptimizer(
        X_binary[:, indices].astype(float), 2.0 * y_train - 1, max_conditions, **FASTERRISK_SETTINGS
    )
    _, seconds = time_call(optimizer.optimize)
    model = RiskScoreClassifier(*optimizer.get_models(model_index=0))
    test_features = np.asarray(binarizer.transform(X_test))[:, indices].astype(float)
    return model.predict_prob(test_features), seconds


def generate_table_splits():
    """Yield the table name followed by the split, for every split of every table."""
    validation = "validation" in sys.argv
    for name in TABLES:
        split_count = 5 if len(datasets.read_frame(name)) < LARGE_ROW_COUNT else 2
        for split in datasets.generate_binary_splits(name, split_count, validation=validation):
            yield name, *split


def print_means(rows):
    means = pd.DataFrame(rows).groupby("Table", sort=False).mean()
    means.loc["Mean"] = means.mean()
    print_table(means.reset_index())


def compare_small_cards():
    for max_conditions in (5, 10):
        rows = []
        for name, X_train, y_train, X_test, y_test in generate_table_splits():
            _, scores, seconds = run_scorecard(
                X_train, y_train, X_test, max_conditions=max_conditions, max_points=5
            )
            with suppress_output():
                peer_scores, peer_seconds = run_fasterrisk(X_train, y_train, X_test, max_conditions)
            rows.append(
                {
                    "Table": name,
                    f"AUC, {max_conditions} conditions": roc_auc_score(y_test, scores),
                    "FasterRisk": roc_auc_score(y_test, peer_scores),
                    "Seconds": seconds,
                    "FasterRisk, s": peer_seconds,
                }
            )
        print_means(rows)


def compare_additive_cards():
    rows = []
    for name, X_train, y_train, X_test, y_test in generate_table_splits():
        model, scores, seconds = run_scorecard(X_train, y_train, X_test, max_length=1)
        categorical_names = [
            column for column in X_train if not pd.api.types.is_numeric_dtype(X_train[column])
        ]
        peer_scores, peer_seconds, peer_bin_count = run_optbinning(
            X_train.to_dict("list"), y_train, X_test.to_dict("list"), categorical_names
        )
        rows.append(
            {
                "Table": name,
                "AUC": roc_auc_score(y_test, scores),
                "optbinning": roc_auc_score(y_test, peer_scores),
                "Bins": sum(map(len, model.model_.card.columns.values())),
                "optbinning bins": peer_bin_count,
                "Seconds": seconds,
                "optbinning, s": peer_seconds,
            }
        )
    print_means(rows)


BENCHMARKS = {"small": compare_small_cards, "additive": compare_additive_cards}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for settings in ({"max_conditions": 5, "max_points": 5}, {}):  # loads the compiled kernels
        ScorecardClassifier(**settings).fit(*datasets.load_table("pima"))
    for benchmark_name in [name for name in BENCHMARKS if name in sys.argv] or BENCHMARKS:
        BENCHMARKS[benchmark_name]()
