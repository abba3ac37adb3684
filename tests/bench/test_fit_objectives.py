import runpy
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import rulegen
from rulegen import LADClassifier, RuleSetClassifier, ScorecardClassifier, bench, plugin
from rulegen.bench.worker import Worker
from rulegen.training.sampling import draw_stratified_sample
from tests.support.paths import ROOT

Hinge = runpy.run_path(ROOT / "examples" / "hinge-method" / "rulegen_hinge.py")["Hinge"]
ROW_COUNT = 300


class EmptyPricer:
    def search(self, problem, limits):
        return plugin.SearchResult()


@dataclass(kw_only=True, eq=False, repr=False)
class SingleRule(plugin.Method):
    """A method that reports no objective."""

    name = "single-rule"
    pricer: object = plugin.setting("beam", "The pricer.", plugin.backend_name(cascade=True))

    def learn(self, data, backends, limits):
        weights = np.where(data.labels.codes == 1, -1.0, 1.0)
        problem = plugin.SearchProblem(
            data.literals, weights, np.arange(data.literals.n_literals), 3
        )
        rules = backends.cascade.search(problem, limits).best.conjunctions[:1]
        return plugin.Learnt(rules=data.rules(1, rules, [2.0] * len(rules)), base=[1.0, 0.0])


@pytest.fixture(scope="module")
def data_set():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((ROW_COUNT, 6)) < 0.5, columns=list("abcdef"))
    y = (X.a & X.b & ~X.c) | (~X.a & ~X.b & X.d)
    return X, y.to_numpy(int) ^ (rng.random(ROW_COUNT) < 0.05)


@pytest.mark.parametrize(
    "estimator",
    [
        pytest.param(ScorecardClassifier(), id="scorecard"),
        pytest.param(ScorecardClassifier(max_conditions=6), id="small scorecard"),
        pytest.param(LADClassifier(), id="lad"),
        pytest.param(LADClassifier(selection="cover", max_errors=5), id="lad cover"),
        pytest.param(RuleSetClassifier(), id="rule sets"),
        pytest.param(rulegen.estimator(Hinge), id="hinge"),
        pytest.param(rulegen.estimator(SingleRule), id="no objective"),
    ],
)
def test_pricer_that_returns_nothing_is_unsolved(estimator, data_set, monkeypatch):
    def run_in_process(worker, case):  # starting a subprocess takes much longer than the fit
        return case.run_backend(worker.backend, plugin.Limits.after(worker.time_limit))

    monkeypatch.setattr(Worker, "run_case", run_in_process)
    report = bench.compare_fits(estimator, *data_set, {"pricer": [EmptyPricer(), "bitset"]})
    (empty_row,), (bitset_row,) = report.by_backend.values()
    assert empty_row.status == "unproved", empty_row
    assert bitset_row.value < empty_row.value
    ranking = [(summary.backend, summary.solved) for summary in report.summarize_backends()]
    assert ranking == [("bitset", 1), (empty_row.backend, 0)]
    assert bitset_row.test_accuracy is None


def test_row_metrics_match_a_fit_on_the_sampled_rows(data_set):
    X, y = data_set
    seed = 3
    estimator = RuleSetClassifier(max_complexity=8, pricer="bitset", random_state=seed)
    (row,) = bench.compare_fits(estimator, X, y, {"pricer": ["bitset"]}, seeds=[seed]).rows
    is_test = draw_stratified_sample(y, 0.2, seed)
    predictions = estimator.fit(X[~is_test], y[~is_test]).predict(X)
    assert row.test_accuracy == pytest.approx((predictions == y)[is_test].mean())
    assert row.value == (predictions != y)[~is_test].sum()
    assert row.condition_count == 6


def test_scorecard_objective_includes_the_penalties(data_set):
    X, y = data_set
    estimator = ScorecardClassifier(penalty=1.0).fit(X, y)
    log_loss = -np.log(estimator.predict_proba(X)[np.arange(ROW_COUNT), y]).sum()
    null_loss = -np.log(np.bincount(y)[y] / ROW_COUNT).sum()
    assert log_loss + 1 < estimator.objective_ < null_loss


@pytest.mark.parametrize(("max_covers", "expected"), [(1, -40), (2, -60), (None, -800)])
def test_lad_objective_is_the_negated_covered_weight(max_covers, expected):
    # Each anchor's pattern covers the 20 rows of its class.
    y = np.arange(40) % 2
    estimator = LADClassifier(max_covers=max_covers, calibrated=False)
    assert estimator.fit(pd.DataFrame({"a": y == 1}), y).objective_ == pytest.approx(expected)
