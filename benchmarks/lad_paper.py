"""Reproduction of the LAD paper's Tables 2 to 6, with the published figures."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

import datasets
import peers
from measure import print_table
from rulegen import LADClassifier

SPLIT_COUNT = 20
SPAM_CLASS_SIZES = (279, 181)
# For each infarction outcome: its column, and the size of the paper's test set.
OUTCOMES = {
    "FA": ("FIBR_PREDS", 30),
    "FV": ("FIBR_JELUD", 50),
    "FL": ("OTEK_LANC", 39),
    "CR": ("RAZRIV", 28),
    "LO": ("LET_IS", 50),
}
# Table 5: RIPPER, CART, random forest, AdaBoost, LAD.
PUBLISHED_ACCURACIES = {
    "spam": (91.3, 90.2, 89.1, 91.3, 92.4),
    "ionosphere": (82.8, 82.8, 84.2, 88.5, 90),
    "FA": (66, 62, 70, 74, 76),
    "FV": (86.7, 63.3, 68.3, 89, 90),
    "FL": (78.6, 85.7, 71.4, 89.3, 96.4),
    "CR": (69.2, 71.8, 66.7, 69.7, 79.5),
    "LO": (74, 74, 76, 74, 86),
}


def generate_task_splits(task):
    """Yield splits with labels 0 and 1. The paper's samples are unpublished, so each is redrawn."""
    if task == "ionosphere":
        X, y = datasets.load_table(task)
        yield from datasets.generate_splits(X, (y == y.value_counts().idxmax()) * 1, SPLIT_COUNT)
        return
    if task == "spam":
        X, y = datasets.load_table("spambase")
    else:
        frame = datasets.read_frame("myocardial_infarction")
        X, y = frame.iloc[:, 1:112], (frame[OUTCOMES[task][0]] > 0) * 1
    class_sizes = SPAM_CLASS_SIZES if task == "spam" else (OUTCOMES[task][1] // 2,) * 2
    for seed in range(SPLIT_COUNT):
        y_sample = pd.concat(
            y[y == label].sample(size, random_state=seed) for label, size in enumerate(class_sizes)
        )
        X_sample = X.loc[y_sample.index]
        if task == "spam":
            yield train_test_split(
                X_sample, y_sample, test_size=0.2, stratify=y_sample, random_state=seed
            )
        else:
            yield X.drop(y_sample.index), X_sample, y.drop(y_sample.index), y_sample


def compare_variants(task, variants):
    """Print a row for each `(title, published figures, settings)` in `variants`."""
    rows = []
    for title, published, settings in variants:
        metrics = []
        for X_train, X_test, y_train, y_test in generate_task_splits(task):
            model = LADClassifier.as_published(**settings).fit(X_train, y_train)
            is_correct = model.predict(X_test) == y_test.to_numpy()
            metrics.append(
                [
                    *model.n_patterns_.values(),
                    *(100 * is_correct[y_test == label].mean() for label in (0, 1)),
                    100 * is_correct.mean(),
                    len(model.rules_),
                    np.mean([len(rule.conditions) for rule in model.rules_]),
                ]
            )
        *class_metrics, accuracy, distinct_count, degree = np.mean(metrics, axis=0)
        rows.append(
            {
                "Model": title,
                "Paper": published,
                "rulegen": "{:.0f} + {:.0f}; {:.0f} / {:.0f}".format(*class_metrics),
                "Accuracy": f"{accuracy:.1f}",
                "Distinct": f"{distinct_count:.0f}",
                "Degree": f"{degree:.1f}",
            }
        )
    print_table(rows)


def predict_baseline(model, X_train, y_train, X_test):
    X_train, X_test = (X.fillna(0).to_numpy() for X in peers.encode_numeric(X_train, X_test))
    return model.fit(X_train, y_train).predict(X_test)


def format_confidence_interval(accuracies):
    half_width = stats.sem(accuracies) * stats.t.ppf(0.975, len(accuracies) - 1)
    return f"{100 * np.mean(accuracies):.1f} ± {100 * half_width:.1f}"


def compare_learners():
    """Print Tables 5 and 6. For rare outcomes, LAD gets ten balanced samples and a baseline one."""
    baselines = {
        "RIPPER": lambda *split: peers.run_ripper(*split)[0],
        "CART": partial(predict_baseline, DecisionTreeClassifier(random_state=0)),
        "Random forest": partial(predict_baseline, RandomForestClassifier(random_state=0)),
        "AdaBoost": partial(predict_baseline, AdaBoostClassifier(random_state=0)),
    }
    rows = []
    for task, published_accuracies in PUBLISHED_ACCURACIES.items():
        accuracies = {name: [] for name in [*baselines, "LAD"]}
        for X_train, X_test, y_train, y_test in generate_task_splits(task):
            model = LADClassifier(voters=10 if task in OUTCOMES else 1).fit(X_train, y_train)
            accuracies["LAD"].append(model.score(X_test, y_test))
            if task in OUTCOMES:
                y_train = y_train.groupby(y_train).sample(y_train.sum(), random_state=0)
            for name, predict in baselines.items():
                predictions = predict(X_train.loc[y_train.index], y_train.to_numpy(), X_test)
                accuracies[name].append(np.mean(predictions == y_test))
        rows.append({"Task": task})
        for name, published in zip(accuracies, published_accuracies, strict=True):
            rows[-1][name] = f"{format_confidence_interval(accuracies[name])} ({published})"
    print_table(rows)


def compare_reductions():
    print("Pattern counts and recalls list the negative class, then the positive one.\n\nTable 2")
    compare_variants(
        "spam",
        [
            ("(2), (3)", "234 + 134; 98 / 68", {"max_errors": 0}),
            ("(2), (4)", "234 + 134; 98 / 79", {}),
            ("(2), (4), aggregated", "234 + 134; 98 / 87", {"aggregate": True, "max_length": 10}),
            ("(5), (4)", "49 + 59; 96 / 72", {"max_covers": 20}),
        ],
    )
    print("Table 3")
    compare_variants(
        "ionosphere",
        [
            ("Every row", "95 + 186; 68 / 98", {"max_errors": 15}),
            ("15 centroids", "15 + 15; 74 / 96", {"max_errors": 15, "centroids": 15}),
        ],
    )
    print("Table 4")
    compare_variants(
        "spam",
        [
            ("Every pattern", "234 + 134; 96 / 89", {"max_errors": 10}),
            ("Informative", "34 + 79; 96 / 89", {"max_errors": 10, "selection": "informative"}),
        ],
    )


if __name__ == "__main__":
    compare_reductions()
    print("Tables 5 and 6: accuracy in percent, its 95% interval, and the paper's figure")
    compare_learners()
