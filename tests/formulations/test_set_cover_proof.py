from collections import Counter
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulegen import InputError, RuleSetClassifier, backend
from rulegen.backends.stack import Stack
from rulegen.formulations.set_cover.problem import CoverProblem
from rulegen.formulations.set_cover.proof import Prover
from rulegen.formulations.set_cover.solve import CoverSolver
from rulegen.methods.rule_sets.one_vs_rest import OneVsRest
from rulegen.plugin import Limits, LiteralMatrix, SearchProblem, SearchResult
from rulegen.pricing.cascade import Cascade
from rulegen.pricing.verify import find_undominated
from rulegen.testing import cases
from tests.support.brute_force import compute_cover_cost, compute_cover_optimum
from tests.support.strategies import make_random_cover_problem, random_generators


class SingleResultPricer:
    """An exact pricer without `list_all` or `rest_bound`, like a minimal third-party one."""

    def search(self, problem, limits):
        result = backend("pricer", "bitset").search(problem, limits)
        return SearchResult(result.conjunctions[:1], result.bound)


def make_solver(pricer, *, prove=True, iterations=None, finalizer="highs"):
    cascade = Cascade({"pricer": backend("pricer", pricer) if isinstance(pricer, str) else pricer})
    stack = Stack(cascade, backend("master", "highs"), backend("finalizer", finalizer))
    return CoverSolver(stack, iterations, Prover.from_stack(stack) if prove else None)


def make_fractional_problem(rng):
    """Make a problem with a tight complexity limit, so that the LP is often fractional."""
    truth = rng.random((9 + 14, 8)) < 0.5
    costs = rng.choice([2.0, 4.0]) * (np.ones(9) if rng.random() < 0.6 else rng.uniform(0.5, 2, 9))
    return truth, CoverProblem(
        LiteralMatrix.from_dense(truth), costs, np.ones(14), int(rng.integers(4, 11)), 3
    )


@pytest.mark.parametrize(
    ("pricer", "finalizer", "seed_count"),
    [
        ("bitset", "bitset", 400),
        ("bitset", "highs", 200),
        (SingleResultPricer(), "highs", 150),
        ("cpsat", "highs", 12),
    ],
    ids=["bitset", "bitset and highs", "third party", "cpsat"],
)
def test_proof_matches_brute_force_optimum(pricer, finalizer, seed_count):
    exact_solver, heuristic_solver = (
        make_solver(pricer, finalizer=finalizer),
        make_solver(SingleResultPricer(), prove=False),
    )
    suboptimal_count = 0
    for seed in range(seed_count):
        truth, problem = (make_fractional_problem if seed % 3 else make_random_cover_problem)(
            np.random.default_rng(seed)
        )
        cover, optimum = (
            exact_solver.solve(problem, Limits()),
            compute_cover_optimum(truth, problem),
        )
        assert cover.result.optimal
        assert cover.result.objective == pytest.approx(optimum)
        assert compute_cover_cost(truth, problem, cover.conjunctions) == pytest.approx(optimum)
        suboptimal_count += (
            heuristic_solver.solve(problem, Limits()).result.objective > optimum + 1e-6
        )
    assert suboptimal_count >= seed_count // 40


@settings(max_examples=200)
@given(random_generators, st.integers(0, 150), st.sampled_from(["bitset", "bitset:max_nodes=20"]))
def test_lower_bound_is_valid_at_any_timeout(rng, max_clock_reads, pricer):
    calls = count()

    class ExpiringLimits(Limits):
        seconds_left = property(lambda _: 60.0 * (next(calls) < max_clock_reads))

    truth, problem = make_fractional_problem(rng)
    cover = make_solver(pricer, iterations=2).solve(problem, ExpiringLimits())
    assert cover.result.lower_bound - 1e-6 <= compute_cover_optimum(truth, problem)
    assert cover.result.objective == pytest.approx(
        compute_cover_cost(truth, problem, cover.conjunctions)
    )


@pytest.mark.parametrize("heuristic", [{"pricer": ["beam", "enumeration"]}, {"finalizer": "local"}])
def test_prove_rejects_heuristic_backends(heuristic, notices):
    with pytest.raises(InputError, match="that proves bounds"):
        RuleSetClassifier(prove=True, **heuristic).fit(*notices)


def test_summary_distinguishes_proved_from_heuristic_results():
    rng = np.random.default_rng(0)
    X, y = rng.random((150, 10)) < 0.5, rng.random(150) < 0.4
    limits = {"max_complexity": 10, "max_length": 2}
    heuristic, proved = (
        RuleSetClassifier(**limits, **options).fit(X, y)
        for options in ({"max_iterations": 1}, {"prove": True})
    )
    assert "0 of 1 rule set. The result is heuristic" in str(heuristic)
    assert "Proved optimal: 1 of 1 rule set.\nA proof covers" in str(proved)
    assert (
        heuristic.results_[True].lower_bound
        <= proved.results_[True].objective
        <= heuristic.results_[True].objective
    )


def test_summary_omits_gap_for_trivial_bound():
    rng = np.random.default_rng(0)
    model = RuleSetClassifier(max_complexity=25, pricer="beam")
    text = str(model.fit(rng.random((200, 6)), rng.random(200) < 0.4))
    assert "not proved" in text
    assert "gap" not in text


def make_noisy_table(rng, row_count=120):
    X = rng.integers(6, size=(row_count, 5)).astype(float)
    return X, X[:, :3].sum(axis=1) + 2 * rng.normal(size=row_count) > 8


@settings(max_examples=20)
@given(
    random_generators,
    st.sampled_from([{}, {"required_rules": "if x0 > 3 then True"}]),
    st.booleans(),
)
def test_finalizers_prove_same_optimum_no_worse_than_default_fit(rng, options, is_weighted):
    X, y = make_noisy_table(rng)
    weights = rng.uniform(0.5, 2, len(y)) if is_weighted else None

    def fit_model(**settings):
        model = RuleSetClassifier(max_complexity=9, max_length=3, positive_class=True, **options)
        return model.set_params(**settings).fit(X, y, weights).results_[True]

    default_result, mip_result = fit_model(prove=True), fit_model(prove=True, finalizer="highs")
    assert default_result.optimal
    assert mip_result.optimal
    assert default_result.objective == pytest.approx(mip_result.objective)
    assert default_result.objective <= fit_model().objective + 1e-9


@settings(max_examples=100)
@given(random_generators, st.booleans())
def test_bitset_finalizer_is_exact_for_any_prices(rng, has_prices):
    program = cases.build_covering_program(int(rng.integers(10_000)))
    prices = rng.normal(size=program.n_rows) * 2 if has_prices else None
    solution = backend("finalizer", "bitset").solve(replace(program, prices=prices), Limits())
    assert solution.objective == pytest.approx(cases.compute_covering_optimum(program))
    assert solution.bound == solution.objective


def make_threshold_search(rng, max_length):
    """Make a search large enough for pair tables, with nested, opposite and unrelated literals."""
    cells = rng.integers(8, size=(3_000, 7))
    below = [cells[:, column] <= cut for column in range(6) for cut in range(7)]
    truth = [literal for is_below in below for literal in (is_below, ~is_below)]
    truth += [cells[:, 6] == value for value in range(8)]
    weights = rng.normal(size=len(cells)) * (rng.random(len(cells)) < 0.9)
    allowed = np.flatnonzero(rng.random(len(truth)) < 0.9)
    literals = LiteralMatrix.from_dense(np.array(truth).T)
    return SearchProblem(literals, weights, allowed, max_length, 1.0, 0.5, max_results=5)


@pytest.mark.parametrize("max_length", [2, 3, 4])
def test_pair_tables_match_search_without_tables(max_length, monkeypatch):
    monkeypatch.setattr("rulegen_bitset.pricer._WORK_BEFORE_TABLES", 0)
    pricer, without_tables = backend("pricer", "bitset"), Limits(nodes=10**9)
    for seed in range(3):
        problem = make_threshold_search(np.random.default_rng(seed), max_length)
        result, reference = pricer.search(problem, Limits()), pricer.search(problem, without_tables)
        assert problem.values(result.conjunctions) == pytest.approx(
            problem.values(reference.conjunctions)
        )
        assert result.bound == pytest.approx(reference.bound)
        assert pricer.search(problem, Limits(threads=2)) == result

        listing_problem = replace(problem, cutoff=0.7 * result.bound, max_results=100_000)
        listed, expected = (
            pricer.list_all(listing_problem, Limits()),
            pricer.list_all(listing_problem, without_tables),
        )
        assert listed.is_complete
        assert len(expected.conjunctions) > 3
        assert (
            find_undominated(
                listing_problem, listed.conjunctions, expected.conjunctions, by_length=True
            )
            is None
        )


def test_timed_out_class_is_retried(monkeypatch):
    learn_class, call_counts = OneVsRest.learn_class, Counter()

    def time_out_first_call(learner, class_index, limits):
        call_counts[class_index] += 1
        return learn_class(
            learner,
            class_index,
            limits.share(0) if class_index == 0 and call_counts[0] == 1 else limits,
        )

    monkeypatch.setattr(OneVsRest, "learn_class", time_out_first_call)
    rng = np.random.default_rng(0)
    model = RuleSetClassifier(max_complexity=6, prove=True, time_limit=600)
    model.fit(rng.integers(3, size=(90, 4)), rng.integers(3, size=90))
    assert call_counts == {0: 2, 1: 1, 2: 1}
    assert all(result.optimal for result in model.results_.values())
