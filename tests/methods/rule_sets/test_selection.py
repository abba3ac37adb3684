"""Hyperparameter selection with any pricer, under time limits, and on small or noisy data."""

from itertools import count

import numpy as np
import pandas as pd
import pytest

from rulegen import LADClassifier, RuleSetClassifier, backend
from rulegen.engine.clock import clock
from rulegen.plugin import SearchResult
from tests.support.paths import LOANS


def read_loans():
    loans = pd.read_csv(LOANS)
    return loans.drop(columns=["loan_id", "outcome"]), loans.outcome


class RecordingPricer:
    """Records its problems. It finds nothing unless it has a `delegate`."""

    def __init__(self, delegate=None):
        self.delegate, self.problems = delegate, []

    def search(self, problem, limits):
        self.problems.append(problem)
        return self.delegate.search(problem, limits) if self.delegate else SearchResult()


@pytest.mark.parametrize("pricer", ["cpsat", "scip", "highs"])
def test_mip_pricer_is_no_worse_than_the_selected_start(pricer, data_directory):
    pima = pd.read_csv(data_directory / "pima.csv")
    X, y = pima.drop(columns="diabetes"), pima.diabetes
    start = RuleSetClassifier(pricer=RecordingPricer()).fit(X, y)
    model = RuleSetClassifier(pricer=pricer).fit(X, y)
    assert model.rules_
    assert model.max_complexity_ == start.max_complexity_
    assert model.results_[1].objective <= start.results_[1].objective
    assert not model.model_.content.training.timed_out


def test_selection_and_final_solve_use_separate_pricers():
    selection, final = (RecordingPricer(backend("pricer", "bitset")) for _ in range(2))
    RuleSetClassifier(selection_pricer=selection, pricer=final).fit(*read_loans())
    assert 0 < len(final.problems) < len(selection.problems)


def test_default_fit_proves_short_rules_or_reports_a_heuristic_result():
    X, y = read_loans()
    model = RuleSetClassifier().fit(X, y)
    exhaustive = RuleSetClassifier(
        max_complexity=model.max_complexity_["default"],
        max_length=model.max_length_,
        binarizer=model.binarizer_.set_params(cuts="significant"),
        prove=True,
        finalizer="highs",
    ).fit(X, y)
    assert model.results_["default"].optimal
    assert model.results_["default"].objective == exhaustive.results_["default"].objective
    assert "heuristic" in str(RuleSetClassifier(pricer=RecordingPricer()).fit(X, y))


@pytest.mark.parametrize("length", [2, 3, 5])
def test_selection_finds_the_planted_rule_length(length):
    X = np.random.default_rng(0).random((3000, 12)) < 0.6
    model = RuleSetClassifier(positive_class=True).fit(X, X[:, :length].all(axis=1))
    assert model.max_length_ == length


def test_selected_complexity_has_no_fixed_limit():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(10, size=(8000, 2))).map("v{}".format)
    y = (rng.random((10, 10)) < 0.4)[X[0].str[1].astype(int), X[1].str[1].astype(int)]
    model = RuleSetClassifier().fit(X.add_prefix("c"), y)
    assert model.max_complexity_[True] > 60
    assert model.validation_.accuracy > 0.98


@pytest.mark.parametrize("tick_count", [150, 400, 1000])
def test_timeout_in_any_stage_is_reported_and_keeps_the_rules(tick_count, monkeypatch):
    X = np.random.default_rng(0).random((600, 8))
    y = X[:, :4].sum(axis=1) > 2.2
    ticks = count()
    monkeypatch.setattr(clock, "now", lambda: 100 * next(ticks) / tick_count)
    model = RuleSetClassifier(prove=True, time_limit=100, max_length=4, n_jobs=1).fit(X, y)
    assert model.rules_
    assert model.model_.content.training.timed_out
    assert "time limit" in str(model)


@pytest.mark.parametrize("estimator_class", [RuleSetClassifier, LADClassifier])
@pytest.mark.parametrize("noise_column_count", [0, 2])
def test_high_cardinality_category_is_learnt(estimator_class, noise_column_count):
    rng = np.random.default_rng(0)
    branches = np.arange(120).repeat(33)
    X = pd.DataFrame(rng.normal(size=(len(branches), noise_column_count))).add_prefix("x")
    X["branch"] = [f"b{index}" for index in branches]
    y = rng.integers(2, size=120)[branches]
    is_test = rng.random(len(y)) < 0.2
    assert estimator_class().fit(X[~is_test], y[~is_test]).score(X[is_test], y[is_test]) >= 0.95


def test_classes_of_three_rows_keep_their_rules():
    y = np.arange(300).repeat(3)
    X = pd.DataFrame({"kind": [f"k{index}" for index in y]})
    assert RuleSetClassifier().fit(X, y).score(X, y) >= 0.95


def test_small_sample_accuracy_exceeds_baseline():
    X, y = read_loans()
    models = (RuleSetClassifier(random_state=seed).fit(X[:60], y[:60]) for seed in range(5))
    accuracies = [model.score(X[60:], y[60:]) for model in models]
    assert min(accuracies) > 0.75  # the baseline is 0.69
    assert np.mean(accuracies) >= 0.8


@pytest.mark.parametrize("row_count", [60, 500])
def test_noise_gives_an_empty_model_in_nine_fits_of_ten(row_count):
    generators = map(np.random.default_rng, range(20))
    models = (
        RuleSetClassifier().fit(rng.normal(size=(row_count, 8)), rng.integers(2, size=row_count))
        for rng in generators
    )
    assert sum(not model.rules_ for model in models) >= 18


def test_cv_validates_a_fixed_complexity():
    model = RuleSetClassifier(max_complexity=9, cv=4).fit(*read_loans())
    assert model.validation_.rows == 400
    assert model.validation_.accuracy > 0.9
