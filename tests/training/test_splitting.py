"""Validation and test estimates must hold on new rows."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

import rulegen
from rulegen import Binarizer, InputError, LADClassifier, RuleSetClassifier, ScorecardClassifier
from rulegen.data.frames import to_table
from rulegen.engine.limits import Limits
from rulegen.training.folds import make_folds
from tests.support.paths import LOANS

ESTIMATORS = [RuleSetClassifier, LADClassifier, ScorecardClassifier]
NOISE_SEEDS = range(8)


def make_gaussian_table(rng, row_count, column_count):
    return pd.DataFrame(rng.normal(size=(row_count, column_count))).add_prefix("x")


def make_wide_noise(rng):
    return make_gaussian_table(rng, 120, 100), rng.integers(2, size=120), None


def make_category_noise(rng):
    X = pd.DataFrame(rng.integers(80, size=(400, 4))).add_prefix("c").map("v{}".format)
    return X, rng.integers(2, size=400), None


def make_text_noise(rng):
    words = ["".join(letters) for letters in rng.choice(list("abcdefgh"), (300, 5))]
    texts = [" ".join(row) for row in rng.choice(words, (300, 10))]
    return texts, rng.integers(2, size=300), None


def make_duplicated_noise(rng):
    rows = np.arange(80).repeat(3)
    return make_gaussian_table(rng, 80, 10).iloc[rows], rng.integers(2, size=80)[rows], None


def make_grouped_noise(rng):
    groups = np.arange(80).repeat(5)
    X = make_gaussian_table(rng, 80, 10).iloc[groups] + rng.normal(0, 0.01, (len(groups), 10))
    return X, rng.integers(2, size=80)[groups], groups


def compute_mean_auc(estimator, make_noise):
    aucs = []
    for seed in NOISE_SEEDS:
        X, y, groups = make_noise(np.random.default_rng(seed))
        aucs.append(estimator.fit(X, y, groups=groups).validation_.auc)
    return np.mean(aucs)


@pytest.mark.parametrize("estimator_class", ESTIMATORS)
@pytest.mark.parametrize(
    "make_noise",
    [
        make_wide_noise,
        make_category_noise,
        make_text_noise,
        make_duplicated_noise,
        make_grouped_noise,
    ],
)
def test_validation_auc_on_noise_is_one_half(estimator_class, make_noise):
    assert compute_mean_auc(estimator_class(), make_noise) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    ("estimator", "make_noise"),
    [
        (LADClassifier(support="greedy"), make_wide_noise),
        (LADClassifier(min_importance=0.05), make_wide_noise),
        (LADClassifier(binarizer=Binarizer(cuts="zones")), make_wide_noise),
        (ScorecardClassifier(binarizer=Binarizer(cuts="entropy")), make_wide_noise),
        (RuleSetClassifier(binarizer=Binarizer(category_sets=True)), make_category_noise),
    ],
)
def test_supervised_preprocessing_is_repeated_in_each_fold(estimator, make_noise):
    assert compute_mean_auc(estimator, make_noise) == pytest.approx(0.5, abs=0.05)


def make_customers(key_name="customer_id", format_key="C{:04}".format, seed=0):
    rng = np.random.default_rng(seed)
    customers = np.arange(300).repeat(5)
    frame = make_gaussian_table(rng, len(customers), 2)
    frame[key_name] = list(map(format_key, customers))
    frame["label"] = rng.choice(["stay", "leave"], 300)[customers]
    return frame


@pytest.mark.parametrize(
    ("key_name", "format_key"),
    [("customer_id", "C{:04}".format), ("PatientNo", int), ("user", "u{}@example.org".format)],
)
def test_entity_key_is_dropped_and_splits_the_rows(cli, key_name, format_key):
    make_customers(key_name, format_key).to_csv("t.csv", index=False)
    output = cli("fit", "t.csv", "--target", "label", "--holdout", 0.2, "-o", "m.json")
    assert f"Dropped as entity keys: {key_name!r}" in output
    assert f"same {key_name!r} stay on one side" in output
    assert not rulegen.load("m.json").rules_


@pytest.mark.parametrize("options", [["--features"], ["--categorical"]])
def test_entity_key_is_a_feature_when_named(cli, options):
    make_customers().to_csv("t.csv", index=False)
    cli("fit", "t.csv", "--target", "label", *options, "customer_id", "-o", "m.json")
    assert "customer_id" in str(rulegen.load("m.json").rules_[0])


def test_holdout_keeps_duplicate_rows_on_one_side(cli):
    rng = np.random.default_rng(0)
    frame = make_gaussian_table(rng, 300, 5).assign(label=rng.integers(2, size=300))
    pd.concat([frame] * 3).to_csv("t.csv", index=False)
    options = ("--target", "label", "--method", "lad", "--holdout", 0.4, "--json")
    metrics = json.loads(cli("fit", "t.csv", *options, "-o", "m.json"))["holdout"]
    assert metrics["rows"] % 3 == 0
    assert metrics["auc"] == pytest.approx(0.5, abs=0.1)


def test_holdout_draws_rare_classes_and_labels_the_paper_protocol(cli):
    rare = pd.DataFrame({"x": 0.5, "label": [f"rare{index}" for index in range(50)]})
    common = pd.DataFrame({"x": np.linspace(1, 9, 200), "label": ["a"] * 100 + ["b"] * 100})
    pd.concat([common, rare]).to_csv("t.csv", index=False)
    command = ("fit", "t.csv", "--target", "label", "--min-class-size", 10, "--holdout", 0.2)
    report = json.loads(cli(*command, "--json", "-o", "m.json"))
    assert (report["holdout"]["rows"], report["holdout"]["unknown_labels"]) == (50, 10)
    assert report["holdout"]["accuracy"] == pytest.approx(
        0.8 * report["holdout_paper_protocol"]["accuracy"]
    )
    assert "paper's protocol" in cli(*command, "-o", "m.json")


def test_given_rules_do_not_inflate_the_estimate(cli):
    rng = np.random.default_rng(0)
    X, y = make_gaussian_table(rng, 220, 20), rng.integers(2, size=220)
    previous = RuleSetClassifier(max_complexity=60).fit(X[:200], y[:200])
    assert previous.score(X, y) > 0.8
    for rules in (previous, "\n".join(map(str, previous.rules_))):
        assert RuleSetClassifier(required_rules=rules).fit(X, y).validation_ is None
        assert RuleSetClassifier(start_rules=rules).fit(X, y).validation_.accuracy < 0.62
    previous.save("old.json")
    X.assign(y=y).to_csv("t.csv", index=False)
    options = ("--target", "y", "--start", "old.json", "--holdout", 0.2, "-o", "m.json")
    assert "trained on the test rows" in cli("fit", "t.csv", *options, fails=True)


def test_forbidden_name_matches_a_column_before_a_word():
    gender = np.tile(["f", "m"], 50)
    X = pd.DataFrame(
        {"Gender": gender, "note": [f"the gender field, row {index}" for index in range(100)]}
    )
    assert RuleSetClassifier().fit(X, gender).rules_
    assert not RuleSetClassifier(forbidden="gender").fit(X, gender).rules_


def list_fold_values(cv=None, **split_by):
    """Return each fold's training and validation values of a column that numbers the rows."""
    X = pd.DataFrame({"x": np.arange(200.0), "day": np.arange(200) // 10})
    method = RuleSetClassifier(cv=cv)
    data = method.prepare(to_table(X), np.arange(200) % 2, None, Limits(), **split_by).data
    assert split_by == {} or {condition.column for condition in data.offer.conditions} == {"x"}
    values = data.offer.table["x"].values.astype(int)
    return [
        (values[fold.data.weights > 0], values[fold.validation_rows]) for fold in make_folds(data)
    ]


@pytest.mark.parametrize("cv", [None, 4, GroupKFold(3), KFold(7)])
def test_folds_keep_groups_on_one_side(cv):
    folds = list_fold_values(cv, groups="day")
    assert sorted(np.concatenate([validation for _, validation in folds])) == list(range(200))
    for training, validation in folds:
        assert not set(training // 10) & set(validation // 10)


@pytest.mark.parametrize(
    ("cv", "split_by", "fold_count"),
    [(None, {"times": "day"}, 2), (3, {"times": "day"}, 3), (TimeSeriesSplit(4), {}, 4)],
)
def test_validation_rows_are_later_than_training_rows(cv, split_by, fold_count):
    folds = list_fold_values(cv, **split_by)
    assert len(folds) == fold_count
    assert all(training.max() < validation.min() for training, validation in folds)


@pytest.mark.parametrize(
    ("parameters", "split_by", "message"),
    [
        ({"cv": 1}, {}, "cv"),
        ({"cv": GroupKFold(3)}, {}, "cv cannot split"),
        ({}, {"groups": [1, 2]}, "groups has 2 values, expected 400"),
        ({}, {"groups": [1] * 400}, "at least 2 groups"),
        ({}, {"times": "home"}, "needs dates or numbers"),
        ({}, {"groups": "home", "times": "opened"}, "both"),
    ],
)
def test_invalid_splits_raise(parameters, split_by, message):
    loans = pd.read_csv(LOANS)
    with pytest.raises(InputError, match=message):
        RuleSetClassifier(**parameters).fit(
            loans.drop(columns="outcome"), loans.outcome, **split_by
        )


def test_estimate_by_molecule_holds_on_new_molecules(data_directory):
    musk = pd.read_csv(data_directory / "musk1.csv.gz")
    X, y, molecules = musk.iloc[:, 2:-1], musk.musk, musk.iloc[:, 0]
    differences = []
    # One test set's accuracy varies by 10 points, so every molecule is tested three times.
    splitters = (GroupKFold(5, shuffle=True, random_state=seed) for seed in range(3))
    for training, test in (split for cv in splitters for split in cv.split(X, y, molecules)):
        model = RuleSetClassifier()
        model.fit(X.iloc[training], y.iloc[training], groups=molecules.iloc[training])
        differences.append(model.validation_.accuracy - model.score(X.iloc[test], y.iloc[test]))
    assert abs(np.mean(differences)) < 0.05


def test_estimate_by_time_holds_on_later_notices(cli, data_directory):
    options = ["--target", "Qcode", "--text", "message", "--method", "scorecard", "--json"]
    options += ["--split-by-time", "snapshot_date", "--holdout", 0.2, "-o", "m.json"]
    report = json.loads(cli("fit", data_directory / "notams_uk.csv.gz", *options))
    assert report["validation"]["accuracy"] == pytest.approx(
        report["holdout"]["accuracy"], abs=0.05
    )
