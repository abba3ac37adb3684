"""The NOTAM paper's test metrics against rulegen's. With --peer, also against aix360's."""

import sys

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

import datasets
import peers
from measure import measure_peak_megabytes, print_table, time_call
from rulegen import RuleSetClassifier
from rulegen.model.metrics import evaluate_model

REPEATS = 5
PROTOCOL = (
    "The paper's protocol: classes with fewer than 10 rows are removed before the split, "
    "so no test row has a rare class."
)


def fit_model(train):
    return RuleSetClassifier.as_published(text="message").fit(train[["message"]], train.Qcode)


def compute_top_k_accuracy(model, test, k):
    """Return top-`k` accuracy as in the paper: a row that matches no rule counts as an error."""
    is_correct = [
        any(candidate.label == label and not candidate.is_default for candidate in candidates)
        for candidates, label in zip(model.rank(test, k), test.Qcode, strict=True)
    ]
    return np.mean(is_correct)


def compare_with_aix360(train, test, model, seconds):
    """Print whole-list accuracy, size and time. aix360 does not rank classes."""
    vectorizer = CountVectorizer(token_pattern=r"(?:[^\W_]|/)+", max_features=1000, binary=True)
    word_matrix = vectorizer.fit_transform(train.message)
    rules_by_class, peer_seconds = time_call(
        lambda: peers.fit_aix360_one_vs_rest(word_matrix, train.Qcode.to_numpy())
    )
    is_match = peers.match_classes(rules_by_class, vectorizer.transform(test.message))
    is_true_class = test.Qcode.to_numpy()[:, None] == np.array(list(rules_by_class))
    peer_rules = [rule for class_rules in rules_by_class.values() for rule in class_rules]
    metrics = evaluate_model(model.model_, test, test.Qcode)
    condition_count = sum(len(rule.conditions) for rule in model.rules_)
    rows = [
        ("Whole-list accuracy", (is_match & is_true_class).any(axis=1).mean(), metrics.whole_list),
        ("Mean list length", is_match.sum(axis=1).mean(), metrics.mean_list_length),
        ("Rules", len(peer_rules), len(model.rules_)),
        ("Conditions", sum(map(len, peer_rules)), condition_count),
        ("CPU seconds", peer_seconds, seconds),
    ]
    print_table(
        {"": name, "aix360": f"{peer_value:.4g}", "rulegen": f"{value:.4g}"}
        for name, peer_value, value in rows
    )
    print(f"rulegen is {peer_seconds / seconds:.0f}x faster, by the median of its {REPEATS} runs")


def main():
    train, _, test = datasets.load_notam()
    fit_model(train.head(2000))  # loads the compiled kernels
    model, seconds = time_call(lambda: fit_model(train), REPEATS)
    metrics = evaluate_model(model.model_, test, test.Qcode)
    peak_megabytes = measure_peak_megabytes(
        "import datasets, notam_paper; notam_paper.fit_model(datasets.load_notam()[0])"
    )
    rows = [
        ("Whole-list accuracy", ".87", metrics.whole_list),
        ("Top 1", ".60 (validation)", compute_top_k_accuracy(model, test, 1)),
        ("Top 3", ".84", compute_top_k_accuracy(model, test, 3)),
        ("Top 4", ".86", compute_top_k_accuracy(model, test, 4)),
        ("Mean list length", "3.01", metrics.mean_list_length),
        ("Rules", None, len(model.rules_)),
        ("Classes proved optimal", None, sum(result.optimal for result in model.results_.values())),
        ("Training seconds", "5,381", seconds),
        ("Peak memory, MB", None, peak_megabytes),
    ]
    print(f"{PROTOCOL}\n")
    print_table(
        {"": name, "Paper": published, "rulegen": f"{value:.4g}"} for name, published, value in rows
    )
    if "--peer" in sys.argv:
        compare_with_aix360(train, test, model, seconds)


if __name__ == "__main__":
    main()
