import joblib
import numpy as np
import pandas as pd
import pytest

from rulegen import InputError, RuleSetClassifier
from rulegen.model.metrics import evaluate_model


def test_candidates_are_the_classes_whose_rules_fire(notices):
    model = RuleSetClassifier.as_published().fit(*notices)
    for message, candidates in zip(notices[0], model.rank(notices[0], None), strict=True):
        words = set(message.replace(",", " ").replace(".", " ").split())
        fired = [
            rule
            for rule in model.rules_
            if {condition.value for condition in rule.conditions} <= words
        ]
        assert {rule for candidate in candidates for rule in candidate.rules} == set(fired)
        scores = [candidate.score for candidate in candidates]
        assert scores == sorted(scores, reverse=True)
        assert scores == pytest.approx(
            [sum(rule.weight for rule in candidate.rules) for candidate in candidates]
        )


def test_paper_weights_match_the_published_formula():
    texts = ["A"] * 3 + ["B"] + ["A"] + ["C"] * 5 + ["D"] * 2
    labels = ["x"] * 4 + ["y"] * 6 + ["z"] * 2
    rules = RuleSetClassifier.as_published().fit(texts, labels).rules_
    weights = {rule.conditions[0].value: rule.weight for rule in rules if rule.label == "x"}
    assert weights == {"A": (3 / 4 - 1 / 8) * 12, "B": 1 / 4 * 12}


def test_uncovered_row_gets_the_default_class(notices):
    model = RuleSetClassifier.as_published().fit(*notices)
    ((default,), (other, *_)) = model.rank(["NOTHING KNOWN", "PAPI U/S"])
    assert default.is_default and not default.rules and not other.is_default
    assert f"the default is {default.label}" in str(model)
    assert model.predict(["NOTHING KNOWN"])[0] == default.label


@pytest.mark.parametrize("joblib_backend", ["threading", "loky"])
def test_model_is_independent_of_n_jobs(notices, joblib_backend):
    serial = RuleSetClassifier(negative_ratio=2).fit(*notices)
    with joblib.parallel_config(backend=joblib_backend):
        parallel = RuleSetClassifier(negative_ratio=2, n_jobs=2).fit(*notices)
    assert parallel.model_.content == serial.model_.content


def test_min_class_size_drops_rare_classes(notices):
    model = RuleSetClassifier(min_class_size=2).fit([*notices[0], "ODD"], [*notices[1], "ZZ"])
    assert "ZZ" not in model.classes_
    assert "Dropped 1 class" in str(model)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_complexity": 1}, "max_complexity"),
        ({"max_length": 0}, "max_length"),
        ({"miss_cost": -1}, "miss_cost"),
        ({"time_limit": 0}, "time_limit"),
        ({"pricer": "bitsett"}, "did you mean 'bitset'"),
        ({"pricer": []}, "at least one backend"),
        ({"master": 3}, "a name or an instance"),
    ],
)
def test_invalid_setting_raises_input_error(notices, settings, message):
    with pytest.raises(InputError, match=message):
        RuleSetClassifier(**settings).fit(*notices)


@pytest.mark.parametrize(
    ("texts", "labels", "message"),
    [
        ([], [], "no rows"),
        (["a", "b"], ["x", "x"], "one class"),
        (["a", "b"], ["x"], "y has 1 labels, but X has 2 rows"),
        (["a", "b"], ["x", None], "row 2 has no label"),
        (["a", "b"], [1, np.nan], "row 2 has no label"),
        (["a", "b"], [1, "x"], "all text or all numbers"),
    ],
)
def test_invalid_data_raises_input_error(texts, labels, message):
    with pytest.raises(InputError, match=message):
        RuleSetClassifier().fit(texts, labels)


def test_published_settings_reproduce_published_metrics(data_directory):
    rows = pd.read_csv(data_directory / "notam.csv.gz", keep_default_na=False)
    train, test = rows[rows.split == "train"], rows[rows.split == "test"]
    model = RuleSetClassifier.as_published(text="message").fit(train[["message"]], train.Qcode)
    metrics = evaluate_model(model.model_, test, test.Qcode)
    assert metrics.whole_list >= 0.86
    assert metrics.top_k[4] >= 0.845
    assert 0.58 <= metrics.accuracy <= 0.63
    assert 2.7 <= metrics.mean_list_length <= 3.3
