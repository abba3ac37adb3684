"""Tests of the bitset, enumeration and beam pricers."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulegen import backend
from rulegen.plugin import Limits, LiteralMatrix, SearchProblem
from tests.pricing.problems import make_threshold_literals
from tests.support.brute_force import compute_search_values
from tests.support.strategies import search_problems


@settings(max_examples=600)
@given(search_problems())
def test_bitset_equals_brute_force(case):
    truth, guarded, problem = case
    values = compute_search_values(truth, problem, guarded)
    optimum = min([*values.values(), problem.cutoff])
    result = backend("pricer", "bitset").search(problem, Limits())
    result_values = [values[conjunction] for conjunction in result.conjunctions]
    assert result.bound == pytest.approx(optimum)
    assert min([*result_values, problem.cutoff]) == pytest.approx(optimum)
    assert len(result_values) <= problem.max_results
    assert all(value < problem.cutoff for value in result_values)


@settings(max_examples=300)
@given(search_problems(), st.integers(0, 30))
def test_bitset_bound_is_valid_at_node_limit(case, max_nodes):
    truth, guarded, problem = case
    result = backend("pricer", "bitset").search(problem, Limits(nodes=max_nodes))
    values = compute_search_values(truth, problem, guarded)
    assert result.bound <= min(values.values(), default=np.inf) + 1e-8


@given(search_problems())
def test_enumeration_finds_the_best_single_or_pair(case):
    truth, guarded, problem = case
    values = compute_search_values(
        truth, replace(problem, max_length=min(2, problem.max_length)), guarded
    )
    result = backend("pricer", "enumeration", min_share=0).search(problem, Limits())
    result_values = [values[tuple(sorted(conjunction))] for conjunction in result.conjunctions]
    assert min([*result_values, problem.cutoff]) == pytest.approx(
        min([*values.values(), problem.cutoff])
    )
    assert result.bound == -np.inf


def test_beam_refinement_improves_greedy_thresholds():
    ratios_by_setting = {0: [], 1: []}
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X, truth = make_threshold_literals(rng, 400, 3, 10)
        weights = np.where((X >= 4).all(axis=1), -1.0, 1.0)
        optimum = weights.clip(max=0).sum()  # one rule covers exactly the negative-weight rows
        problem = SearchProblem(
            LiteralMatrix.from_dense(truth), weights, np.arange(truth.shape[1]), 3
        )
        for refined, ratios in ratios_by_setting.items():
            pricer = backend("pricer", "beam", width=1, refined=refined)
            best = pricer.search(problem, Limits()).conjunctions[0]
            ratios.append(truth[:, best].all(axis=1) @ weights / optimum)
    unrefined_ratios, refined_ratios = np.array(list(ratios_by_setting.values()))
    assert (refined_ratios >= unrefined_ratios).all()
    assert (unrefined_ratios == 1).sum() <= 6
    assert (refined_ratios == 1).sum() >= 10


def test_beam_reevaluates_sampled_search_on_all_rows():
    truth = np.random.default_rng(0).random((150_000, 8)) < 0.6
    weights = np.where(truth[:, [1, 4, 6]].all(axis=1), -1.0, 1.0)
    problem = SearchProblem(
        LiteralMatrix.from_dense(truth), weights, np.arange(8), 4, cutoff=0, max_results=5
    )
    conjunctions = backend("pricer", "beam").search(problem, Limits(threads=2)).conjunctions
    assert conjunctions[0] == (1, 4, 6)
    assert (np.diff([*problem.values(conjunctions), 0]) >= 0).all()


@given(search_problems())
def test_beam_results_are_feasible_and_match_best_single_literal(case):
    truth, guarded, problem = case
    values = compute_search_values(truth, problem, guarded)
    result = backend("pricer", "beam").search(problem, Limits())
    min_value = min([*(values[conjunction] for conjunction in result.conjunctions), problem.cutoff])
    assert (
        min_value
        <= min(
            [value for conjunction, value in values.items() if len(conjunction) == 1],
            default=np.inf,
        )
        + 1e-8
    )
