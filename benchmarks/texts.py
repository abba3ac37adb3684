"""Default models on text, against a word-and-character SVM and fastText.

Arguments select the benchmarks (default: all): accuracy, speed, kinds. `speed` is batch prediction
from raw text. `kinds` is an ablation of the kinds of text condition, on validation rows only.
"""

import sys
from unittest import mock

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

import datasets
from batch_timing import FastTextClassifier, time_batches
from measure import print_table, time_call
from rulegen import LADClassifier, RuleListClassifier, RuleSetClassifier, ScorecardClassifier
from rulegen.binarization import text_forms
from rulegen.model.metrics import evaluate_model


def build_svm():
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), sublinear_tf=True)
    return make_pipeline(make_union(words, characters), LinearSVC(C=1, tol=0.1))


def measure_accuracy(title, model, split):
    """Fit `model`, and return its result row.

    An unseen text is a test text that does not occur verbatim among the training texts.
    """
    texts, labels, test_texts, test_labels = split
    _, fit_seconds = time_call(lambda: model.fit(texts, labels))
    is_correct = model.predict(test_texts) == np.array(test_labels)
    training_texts = set(texts)
    is_unseen = np.array([text not in training_texts for text in test_texts])
    row = {
        "Model": title,
        "Top 1": f"{is_correct.mean():.4f}",
        f"Top 1, {is_unseen.sum():,} unseen of {len(test_texts):,}": (
            f"{is_correct[is_unseen].mean():.4f}"
        ),
    }
    if hasattr(model, "rules_"):
        top_k = evaluate_model(model.model_, test_texts, test_labels).top_k
        row["Top 3"] = top_k[min(3, len(top_k))]
        row["Rules"] = f"{len(model.rules_):,}"
    return row | {"Seconds": f"{getattr(model, 'fit_seconds', fit_seconds):.1f}"}


def load_lists(name):
    """Return the training texts and labels, and the test texts and labels, as lists."""
    return [series.tolist() for series in datasets.load_text_split(name)]


def compare_accuracy():
    for name in datasets.TEXT_DATA_SETS:
        models = {"Scorecard": ScorecardClassifier()}
        if name == "notam":
            models["Scorecard, 2,000 rules"] = ScorecardClassifier(max_rules=2000)
            models |= {"Rule sets": RuleSetClassifier(), "Rule list": RuleListClassifier()}
            models["LAD"] = LADClassifier()
        models |= {"SVM": build_svm(), "fastText": FastTextClassifier()}
        split = load_lists(name)
        rows = [measure_accuracy(title, model, split) for title, model in models.items()]
        batch = split[2] + split[0]
        durations = time_batches(models, batch)
        for row, seconds in zip(rows, durations.values(), strict=True):
            row["Texts per second"] = round(len(batch) / seconds, -3)
            row["Rate / fastText"] = f"{durations['fastText'] / seconds:.2f}"
        print(name)
        print_table(rows)


def compare_speed():
    """Print the prediction rates of the default scorecard and fastText on each data set."""
    rows = []
    for name in datasets.TEXT_DATA_SETS:
        texts, labels, test_texts, _ = load_lists(name)
        models = {"Scorecard": ScorecardClassifier(), "fastText": FastTextClassifier()}
        for model in models.values():
            model.fit(texts, labels)
        batch = test_texts + texts
        durations = time_batches(models, batch)
        rows.append(
            {"Data": name, "Texts": f"{len(batch):,}"}
            | {
                f"{title}, texts per second": round(len(batch) / seconds, -3)
                for title, seconds in durations.items()
            }
            | {"Ratio": f"{durations['fastText'] / durations['Scorecard']:.2f}"}
        )
    print_table(rows)


def measure_ablation():
    """Print validation accuracy with each kind of text condition excluded in turn."""
    iter_all_forms, rows = text_forms._iter_forms, []
    for excluded_kind in (
        None,
        text_forms.HasWordStart,
        text_forms.StartsWith,
        text_forms.HasPattern,
        text_forms.HasPhrase,
    ):

        def iter_remaining_forms(words, excluded_kind=excluded_kind):
            return (forms for forms in iter_all_forms(words) if forms.kind is not excluded_kind)

        rows.append({"Without": excluded_kind and excluded_kind.__name__})
        for name in datasets.TEXT_DATA_SETS:
            texts, labels, *validation_set = datasets.load_text_split(name, validation=True)
            with mock.patch.object(text_forms, "_iter_forms", iter_remaining_forms):
                rows[-1][name] = ScorecardClassifier().fit(texts, labels).score(*validation_set)
    print_table(rows)


BENCHMARKS = {"accuracy": compare_accuracy, "speed": compare_speed, "kinds": measure_ablation}

if __name__ == "__main__":
    texts, labels, _, _ = datasets.load_text_split("notam")
    for estimator_class in (
        ScorecardClassifier,
        RuleSetClassifier,
        RuleListClassifier,
        LADClassifier,
    ):
        estimator_class().fit(texts[:500], labels[:500])  # loads the compiled kernels
    with threadpool_limits(1):
        for benchmark_name in sys.argv[1:] or BENCHMARKS:
            BENCHMARKS[benchmark_name]()
