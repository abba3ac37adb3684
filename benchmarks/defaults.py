"""Default settings on the binary tables, against logistic regression and EBM.

`test` measures on the test sets. `validation` measures on a split of each training set; use it to
choose a default, by changing the constant and running it again.
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score

import datasets
import peers
from measure import print_table, time_call
from rulegen import LADClassifier, RuleSetClassifier, ScorecardClassifier

ESTIMATORS = {"rules": RuleSetClassifier, "scorecard": ScorecardClassifier, "lad": LADClassifier}
LARGE_ROW_COUNT = 5_000
REFIT_FRACTION = 0.95  # of the training rows, for the stability of predictions
MIN_PROBABILITY = 1e-9


def compute_probability_metrics(probabilities, y_test):
    return {
        "log_loss": log_loss(y_test, probabilities.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)),
        "auc": roc_auc_score(y_test, probabilities),
    }


def evaluate_estimator(estimator_class, X_train, y_train, X_test, y_test):
    model, seconds = time_call(partial(estimator_class().fit, X_train, y_train))
    validation = getattr(model, "validation_", None)
    keep_mask = np.random.default_rng(0).random(len(y_train)) < REFIT_FRACTION
    refitted = estimator_class().fit(X_train[keep_mask], y_train[keep_mask])
    return {
        "accuracy": model.score(X_test, y_test),
        "estimated_accuracy": validation.accuracy if validation else np.nan,
        "condition_count": sum(len(rule.conditions) for rule in model.rules_),
        "prior_log_loss": log_loss(y_test, np.full(len(y_test), y_train.mean())),
        "changed_fraction": np.mean(refitted.predict(X_test) != model.predict(X_test)),
        "seconds": seconds,
        **compute_probability_metrics(model.predict_proba(X_test)[:, 1], y_test),
    }


def evaluate_peer(run_peer, X_train, y_train, X_test, y_test):
    return compute_probability_metrics(run_peer(X_train, y_train, X_test)[0], y_test)


def compare_defaults(*, validation):
    row_counts = {name: len(datasets.read_frame(name)) for name in datasets.BINARY_TABLES}
    is_large = pd.Series(row_counts) > LARGE_ROW_COUNT

    def average_over_splits(evaluate_split, learner):
        means = {}
        for name in datasets.BINARY_TABLES:
            split_count = 3 if is_large[name] else 10
            splits = datasets.generate_binary_splits(name, split_count, validation=validation)
            means[name] = pd.DataFrame(evaluate_split(learner, *split) for split in splits).mean()
        return pd.DataFrame(means).T

    logistic = average_over_splits(evaluate_peer, peers.run_logistic_regression)
    ebm = average_over_splits(evaluate_peer, peers.run_ebm)
    results = {}
    for method, estimator_class in ESTIMATORS.items():
        estimator_class().fit(*datasets.load_table("pima"))  # loads the compiled kernels
        results[method] = average_over_splits(evaluate_estimator, estimator_class)
    rule_sets, scorecards = results["rules"], results["scorecard"]
    table = pd.DataFrame(
        {
            "Rule set accuracy": rule_sets.accuracy,
            "Conditions": rule_sets.condition_count.map("{:.0f}".format),
            "Scorecard log loss": scorecards.log_loss,
            "Logistic regression log loss": logistic.log_loss,
            "Scorecard AUC": scorecards.auc,
            "EBM AUC": ebm.auc,
        }
    )
    table.loc["Mean"] = table.mean(numeric_only=True)
    print_table(table.rename_axis("Table").reset_index())
    print_table(
        {
            "Method": method,
            "Mean accuracy": metrics.accuracy.mean(),
            "Max log loss minus the prior's": (metrics.log_loss - metrics.prior_log_loss).max(),
            "Mean error of estimated accuracy": (
                (metrics.estimated_accuracy - metrics.accuracy).abs().mean()
            ),
            "Max changed predictions, large tables": metrics.changed_fraction[is_large].max(),
            "Total seconds": metrics.seconds.sum(),
        }
        for method, metrics in results.items()
    )


if __name__ == "__main__":
    compare_defaults(validation=sys.argv[1:] == ["validation"])
