"""Tests of staged pricing and result verification."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from rulegen.plugin import BackendError, Limits, SearchResult
from rulegen.pricing.cascade import Cascade
from tests.pricing.problems import SMALL_PROBLEM, make_random_problem
from tests.support.brute_force import compute_search_values


class StubPricer:
    def __init__(self, *result_fields):
        self.result, self.call_count = SearchResult(*result_fields), 0

    def search(self, problem, limits):
        self.call_count += 1
        return self.result


def test_cascade_stops_at_first_conjunction_or_proof():
    truth, problem = make_random_problem(0)
    values = compute_search_values(truth, problem)
    best = min(values, key=values.get)
    optimal_result, min_value = SearchResult([best]), values[best]

    def run_cascade(*results):
        stages = (SimpleNamespace(search=lambda *_, result=result: result) for result in results)
        return Cascade(dict(zip("abc", stages, strict=False))).search(problem, Limits())

    cascade_result = run_cascade(SearchResult(bound=min_value - 1), optimal_result, optimal_result)
    assert (cascade_result.pricer, list(cascade_result.seconds), cascade_result.best.bound) == (
        "b",
        ["a", "b"],
        min_value - 1,
    )
    assert cascade_result.best.values[0] == pytest.approx(min_value)
    with pytest.raises(BackendError, match=r"below the lower bound .* of an earlier pricer"):
        run_cascade(SearchResult(bound=min_value + 0.1), optimal_result)
    problem = replace(problem, cutoff=min_value - 1)
    assert run_cascade(SearchResult(bound=problem.cutoff), SearchResult()).pricer == "a"


def test_cascade_skips_stages_after_a_successful_one():
    stages = {"empty": StubPricer(), "successful": StubPricer([(1,)]), "unused": StubPricer([(0,)])}
    result = Cascade(stages).search(SMALL_PROBLEM, Limits())
    assert (result.pricer, result.best.conjunctions) == ("successful", [(1,)])
    assert stages["unused"].call_count == 0


@pytest.mark.parametrize(
    ("result_fields", "message"),
    [
        (([(2,)],), "not allowed"),
        (([()],), "distinct literals"),
        (([(1,)], 0.0), "must not exceed the value"),
        (([], float("nan")), "bound nan"),
    ],
)
def test_cascade_rejects_invalid_result(result_fields, message):
    with pytest.raises(BackendError, match=message):
        Cascade({"faulty": StubPricer(*result_fields)}).search(SMALL_PROBLEM, Limits())
