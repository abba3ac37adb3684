"""Rule sets on binary tables, over five splits.

`sizes` prints accuracy with at most 30 conditions, `speed` the time to fit within aix360's
condition count, and `peers [NAME...]` the accuracy within each peer's condition count.
The peers are slow, so their results are cached in .cache.
"""

import sys
from functools import partial

import numpy as np
from joblib import Memory

import datasets
import peers
from datasets import generate_binary_splits
from measure import print_table, time_call
from rulegen import RuleSetClassifier

PEERS = {
    "BooleanRuleCG": peers.run_boolean_rule_cg,
    "RIPPER": peers.run_ripper,
    "FIGS": peers.run_figs,
}
MAX_CONDITIONS = {"tic_tac_toe": 24, "mushroom": 30, "spambase": 30, "magic": 30, "adult": 30}
TIE_TOLERANCE = 1e-9
PEER_MAX_ROWS = 1_500  # the peers take minutes on a larger table


def count_conditions(model):
    return sum(len(rule.conditions) for rule in model.rules_)


def fit_within_size(max_conditions, X_train, y_train):
    """Fit with defaults, then lower `max_complexity` until at most `max_conditions` remain.

    Return the model and the total CPU seconds of all fits.
    """
    model, total_seconds = RuleSetClassifier(positive_class=1), 0.0
    while True:
        total_seconds += time_call(partial(model.fit, X_train, y_train))[1]
        if (excess := count_conditions(model) - max(max_conditions, 1)) <= 0:
            return model, total_seconds
        model.max_complexity = max(2, model.max_complexity_[1] - excess)


def load_kernels():
    fit_within_size(3, *next(generate_binary_splits("pima"))[:2])


def measure_fixed_sizes():
    load_kernels()
    rows = []
    for name, max_conditions in MAX_CONDITIONS.items():
        metrics = []
        for X_train, y_train, X_test, y_test in generate_binary_splits(name):
            model, seconds = fit_within_size(max_conditions, X_train, y_train)
            metrics.append(
                [model.score(X_test, y_test), len(model.rules_), count_conditions(model), seconds]
            )
        accuracy, rule_count, condition_count, seconds = np.mean(metrics, axis=0)
        rows.append(
            {
                "Table": name,
                "Accuracy": f"{accuracy:.4f}",
                "Rules": f"{rule_count:.1f}",
                "Conditions": f"{condition_count:.1f}",
                "Seconds": f"{seconds:.2f}",
            }
        )
    print_table(rows)


def compare_speed():
    """Print fit times against aix360. rulegen's includes every fit of `fit_within_size`."""
    load_kernels()
    rows = []
    for name in ("spambase", "magic"):
        X_train, y_train, X_test, y_test = next(generate_binary_splits(name))
        predictions, peer_size, peer_seconds = peers.run_boolean_rule_cg(X_train, y_train, X_test)
        model, seconds = fit_within_size(peer_size, X_train, y_train)
        peer_accuracy = np.mean(predictions == y_test)
        rows.append(
            {
                "Table": name,
                "Accuracy": f"{model.score(X_test, y_test):.3f} / {peer_accuracy:.3f}",
                "Conditions": f"{count_conditions(model)} / {peer_size}",
                "Seconds": f"{seconds:.2f} / {peer_seconds:.1f}",
                "Speedup": f"{peer_seconds / seconds:.0f}",
            }
        )
    print("Cells are rulegen / aix360.\n")
    print_table(rows)


def compute_peer_results(peer_name, table_name):
    """Return the peer's test predictions and condition count for each split."""
    return [PEERS[peer_name](*split[:3])[:2] for split in generate_binary_splits(table_name)]


def compare_accuracy():
    get_peer_results = Memory(".cache", verbose=0).cache(compute_peer_results)
    rows, win_counts = [], dict.fromkeys(sys.argv[2:] or PEERS, 0)
    for name in datasets.RULE_SET_TABLES:
        if len(datasets.read_frame(name)) > PEER_MAX_ROWS:
            continue
        rows.append({"Table": name})
        for peer_name in win_counts:
            metrics = []
            for (X_train, y_train, X_test, y_test), (predictions, peer_size) in zip(
                generate_binary_splits(name),
                get_peer_results(peer_name, name),
                strict=True,
            ):
                accuracy = fit_within_size(peer_size, X_train, y_train)[0].score(X_test, y_test)
                metrics.append([accuracy, np.mean(predictions == y_test), peer_size])
            accuracy, peer_accuracy, peer_size = np.mean(metrics, axis=0)
            win_counts[peer_name] += accuracy >= peer_accuracy - TIE_TOLERANCE
            rows[-1][peer_name] = f"{accuracy:.3f} / {peer_accuracy:.3f} ({peer_size:.0f})"
    totals = {peer_name: f"{count} of {len(rows)}" for peer_name, count in win_counts.items()}
    print_table([*rows, {"Table": "At least as accurate", **totals}])


if __name__ == "__main__":
    {"sizes": measure_fixed_sizes, "speed": compare_speed, "peers": compare_accuracy}[sys.argv[1]]()
