"""Behaviour shared by all methods, including a third-party method."""

import runpy

import highspy
import numpy as np
import pandas as pd
import pytest

import rulegen
from rulegen import LADClassifier, RuleSetClassifier, ScorecardClassifier, backend, bench
from rulegen.plugin import Limits, Stop, write_mps
from tests.support.paths import LOANS, ROOT

Hinge = runpy.run_path(ROOT / "examples" / "hinge-method" / "rulegen_hinge.py")["Hinge"]


@pytest.fixture(scope="module")
def loans():
    X = pd.read_csv(LOANS)
    return X.drop(columns="outcome"), X.outcome


def test_example_method_has_the_same_lp_optimum_under_two_masters(loans, tmp_path):
    fits = [
        rulegen.estimator(Hinge, master=master, pricer="bitset", max_length=1, rounds=100).fit(
            *loans
        )
        for master in ("highs", "glop")
    ]
    first, second = ([result.objective for result in fit.results_.values()] for fit in fits)
    assert first == pytest.approx(second)
    assert fits[0].score(*loans) > loans[1].value_counts(normalize=True).max() + 0.05
    fits[0].save(tmp_path / "model.json")
    assert rulegen.load(tmp_path / "model.json").content == fits[0].model_.content


@pytest.mark.parametrize(
    "make_estimator",
    [
        lambda **overrides: RuleSetClassifier(max_complexity=12, **overrides),
        ScorecardClassifier,
        LADClassifier,
        lambda **overrides: LADClassifier(selection="cover", **overrides),
        lambda **overrides: rulegen.estimator(Hinge, **overrides),
    ],
)
def test_callback_receives_each_iteration_and_can_stop_the_run(make_estimator, loans):
    iterations, stopped_iterations = [], []
    make_estimator(callback=iterations.append).fit(*loans)
    assert max(iteration.number for iteration in iterations) > 2
    stopped = make_estimator(
        callback=lambda iteration: stopped_iterations.append(iteration) or iteration.number == 2
    ).fit(*loans)
    assert max(iteration.number for iteration in stopped_iterations) == 2
    assert stopped.rules_
    assert all(result.stop is Stop.CALLBACK for result in stopped.results_.values())


def test_smoothing_reaches_the_same_lp_optimum_with_different_iterates(loans):
    settings = {"max_complexity": 8, "max_length": 2, "max_iterations": None}
    unsmoothed, smoothed = (
        RuleSetClassifier(smoothing=alpha, **settings).fit(*loans) for alpha in (0, 0.8)
    )
    for label, result in smoothed.results_.items():
        assert result.stop is Stop.CONVERGED
        assert result.relaxation == pytest.approx(unsmoothed.results_[label].relaxation)
        assert result.lower_bound <= unsmoothed.results_[label].objective
    assert smoothed.model_.content.training.history != unsmoothed.model_.content.training.history


def solve_mps(path):
    highs = highspy.Highs()
    highs.silent()
    highs.readModel(str(path))
    highs.run()
    return highs.getObjectiveValue()


def test_mps_files_contain_the_recorded_problems(loans, cli, tmp_path):
    corpus = bench.record(RuleSetClassifier(max_complexity=6, max_length=1), *loans, max_cases=2)
    corpus.save("corpus.npz")
    assert "Wrote" in cli("bench", "mps", "corpus.npz", "-o", "mps")
    search, master = corpus.searches[0].problem, corpus.masters[0]
    literal_values = search.values([(literal,) for literal in search.allowed.tolist()])
    assert solve_mps(tmp_path / "mps" / "pricer-0.mps") == pytest.approx(np.min(literal_values))
    write_mps(search, "paper.mps", form="paper")
    assert solve_mps("paper.mps") == pytest.approx(np.min(literal_values))
    glop_objective = master.run_backend(backend("master", "glop"), Limits()).value
    assert solve_mps(tmp_path / "mps" / "master-0.mps") == pytest.approx(glop_objective)
