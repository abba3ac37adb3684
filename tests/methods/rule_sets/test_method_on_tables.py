import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

from rulegen import RuleSetClassifier, backend
from rulegen.backends.stack import Stack
from rulegen.formulations.set_cover.solve import CoverSolver
from rulegen.plugin import Limits
from rulegen.pricing.cascade import Cascade
from tests.support.brute_force import compute_cover_cost, compute_cover_optimum
from tests.support.strategies import make_random_cover_problem, random_generators


def make_planted_data(row_count=3000, noise_rate=0.03):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 10, (row_count, 12))
    y_clean = (X[:, :5] > 2).all(axis=1) | ((X[:, 5] > 6) & (X[:, 6] < 4))
    return X, y_clean ^ (rng.random(row_count) < noise_rate), y_clean


def test_long_planted_rules_are_recovered_under_noise():
    X, y, y_clean = make_planted_data()
    model = RuleSetClassifier(max_complexity=9).fit(X, y)
    assert sorted(len(rule.conditions) for rule in model.rules_) == [2, 5]
    assert (model.predict(X) == y_clean).all()


@settings(max_examples=100)
@given(random_generators)
def test_default_table_backends_give_feasible_covers_and_valid_bounds(rng):
    truth, problem = make_random_cover_problem(rng)
    cascade = Cascade({name: backend("pricer", name) for name in ("beam", "bitset")})
    stack = Stack(cascade, backend("master", "highs"), backend("finalizer", "local"))
    cover = CoverSolver(stack).solve(problem, Limits())
    assert cover.result.lower_bound - 1e-6 <= compute_cover_optimum(truth, problem)
    assert cover.result.objective == pytest.approx(
        compute_cover_cost(truth, problem, cover.conjunctions)
    )
    assert sum(1 + len(rule) for rule in cover.conjunctions) <= problem.max_complexity


def test_trade_off_objective_is_nonincreasing_in_complexity():
    X, y, _ = make_planted_data(1000)
    curve = RuleSetClassifier().trade_off(X, y, [12, 3, 6], validation=make_planted_data(500)[:2])
    objectives = [point.estimator.results_[True].objective for point in curve]
    assert objectives == sorted(objectives, reverse=True)
    assert all(point.rules + point.conditions <= point.max_complexity for point in curve)
    assert curve[-1].validation_accuracy > curve[0].validation_accuracy


def test_tic_tac_toe_is_fitted_exactly_by_eight_rules(data_directory):
    boards = pd.read_csv(data_directory / "tic_tac_toe.csv")
    X, y = boards.drop(columns="class"), boards["class"]
    model = RuleSetClassifier(max_complexity=32, positive_class="positive").fit(X, y)
    assert (len(model.rules_), model.score(X, y)) == (8, 1)
