"""Hyperparameter selection of scorecards, and the roles of `pricer` and `selection_pricer`."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rulegen import ScorecardClassifier, backend
from rulegen.plugin import BackendError, SearchResult
from tests.support.paths import LOANS


class RecordingPricer:
    """Delegates to the beam, records each call's limits, and reports `work` for each."""

    def __init__(self, work=0.0):
        self.work, self.limits, self.beam = work, [], backend("pricer", "beam")

    def search(self, problem, limits):
        self.limits.append(limits)
        return replace(self.beam.search(problem, limits), work=self.work)


def make_additive_data(row_count, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 4))
    return X, X @ [2, -1, 1, 0] + rng.logistic(size=row_count) > 0


def test_label_that_depends_on_a_column_of_120_categories_is_learnt():
    labels = np.random.default_rng(0).integers(2, size=120)
    branches = pd.DataFrame({"branch": [f"b{index}" for index in range(120)]})
    rows = np.arange(120).repeat(33)
    model = ScorecardClassifier().fit(branches.iloc[rows], labels[rows])
    assert model.score(branches, labels) >= 0.95


def test_three_row_classes_with_unique_categories_are_learnt():
    kinds = pd.DataFrame({"kind": [f"k{index}" for index in range(15)]})
    rows = np.arange(15).repeat(3)
    assert ScorecardClassifier().fit(kinds.iloc[rows], rows).score(kinds, range(15)) == 1


def test_accuracy_on_60_rows_exceeds_baseline():
    loans = pd.read_csv(LOANS)
    X, y = loans.drop(columns="outcome"), loans.outcome
    baseline = y[60:].value_counts(normalize=True).max()
    assert ScorecardClassifier().fit(X[:60], y[:60]).score(X[60:], y[60:]) > baseline + 0.05


def test_noise_gives_an_empty_card_in_9_fits_of_10():
    generators = map(np.random.default_rng, range(10))
    models = [
        ScorecardClassifier().fit(rng.normal(size=(200, 8)), rng.integers(2, size=200))
        for rng in generators
    ]
    assert sum(not model.rules_ for model in models) >= 9


@pytest.mark.parametrize(("seed", "noise_rate"), [(0, 0.1), (1, 0.1), (0, 0.5)])
def test_threshold_in_a_mostly_missing_column_is_learnt(seed, noise_rate):
    rng = np.random.default_rng(seed)

    def make_rows(row_count):
        values, is_present = rng.normal(size=row_count), rng.random(row_count) < 0.08
        X = np.column_stack([rng.normal(size=(row_count, 4)), np.where(is_present, values, np.nan)])
        return X, np.where(is_present, values > 0.6, rng.random(row_count) < noise_rate), is_present

    model = ScorecardClassifier().fit(*make_rows(600)[:2])
    X, y, is_present = make_rows(10_000)
    assert model.score(X[is_present], y[is_present]) >= 0.97


def test_max_length_is_1_for_additive_data():
    assert ScorecardClassifier().fit(*make_additive_data(600)).max_length_ == 1


def test_max_length_grows_beyond_its_initial_limit_unless_given():
    X = np.random.default_rng(0).random((3000, 8)) < 0.75
    y = X[:, :6].all(axis=1) | ~X[:, :2].any(axis=1)
    limited = ScorecardClassifier(max_length=4).fit(X, y)
    assert max(len(rule.conditions) for rule in limited.rules_) <= 4
    assert ScorecardClassifier().fit(X, y).score(X, y) == 1


def test_max_rules_grows_beyond_its_initial_limit_unless_given():
    rng = np.random.default_rng(0)
    X, signs = rng.integers(10, size=(6000, 25)), rng.choice([-1, 1], (25, 10))
    y = signs[np.arange(25), X].sum(axis=1) > 0
    frame = pd.DataFrame(np.array(list("abcdefghij"))[X]).add_prefix("x")
    grown, limited = (
        ScorecardClassifier(max_length=1, max_rules=max_rules).fit(frame[:4000], y[:4000])
        for max_rules in (None, 50)
    )
    assert len(limited.rules_) <= 50 < len(grown.rules_)
    assert grown.score(frame[4000:], y[4000:]) > limited.score(frame[4000:], y[4000:]) + 0.05


@pytest.mark.parametrize("max_conditions", [None, 5])
def test_fixed_penalty_is_cross_validated_only_with_cv(max_conditions):
    X, y = make_additive_data(600)
    settings = {"penalty": 1, "max_conditions": max_conditions}
    assert ScorecardClassifier(**settings).fit(X, y).validation_ is None
    model = ScorecardClassifier(cv=3, **settings).fit(X, y)
    test_accuracy = model.score(*make_additive_data(5000, seed=1))
    assert model.validation_.accuracy == pytest.approx(test_accuracy, abs=0.05)


def test_pricer_runs_only_the_final_solve():
    selection_pricer, pricer = RecordingPricer(), RecordingPricer()
    ScorecardClassifier(selection_pricer=selection_pricer, pricer=pricer).fit(
        *make_additive_data(300)
    )
    assert 0 < 3 * len(pricer.limits) < len(selection_pricer.limits)


def test_selected_rules_are_kept_when_the_pricer_finds_nothing():
    class EmptyPricer:
        def search(self, problem, limits):
            return SearchResult()

    model = ScorecardClassifier(pricer=EmptyPricer()).fit(*make_additive_data(600))
    assert model.score(*make_additive_data(2000, seed=1)) > 0.78


def test_final_solve_stops_at_its_work_limit():
    pricer = RecordingPricer(work=1000.0)
    model = ScorecardClassifier(pricer=pricer, penalty=1).fit(*make_additive_data(300))
    assert [limits.work for limits in pricer.limits] == [1.0, 1.0]  # one search for each class
    assert "work limit" in model.results_["card"].reason


@pytest.mark.parametrize("setting", ["selection_pricer", "pricer"])
def test_cancellation_in_either_stage_keeps_the_incumbent(setting):
    class CancellingPricer(RecordingPricer):
        def search(self, problem, limits):
            if len(self.limits) == (40 if setting == "selection_pricer" else 0):
                limits.cancellation.requested = True
            return super().search(problem, limits)

    model = ScorecardClassifier(**{setting: CancellingPricer()}).fit(*make_additive_data(600))
    assert model.model_.content.training.timed_out
    assert model.score(*make_additive_data(2000, seed=1)) > 0.75


def test_invalid_batch_result_raises_backend_error():
    class InvalidBatchPricer(RecordingPricer):
        def search_batch(self, problem, limits):
            return [[(-1, 1.0)]] * len(problem.gradients)

    texts, labels = ["runway is closed now", "taxiway is open now"] * 10, [0, 1] * 10
    with pytest.raises(BackendError, match="literal -1"):
        ScorecardClassifier(pricer=InvalidBatchPricer(), penalty=1, max_length=1).fit(texts, labels)
