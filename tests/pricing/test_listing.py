"""Tests of the enumeration of conjunctions below a cutoff."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from rulegen import backend
from rulegen.plugin import Limits, SearchResult
from rulegen.pricing.cascade import Cascade
from rulegen.pricing.listing import find_bounding_stage, list_undominated
from tests.pricing.problems import make_random_problem
from tests.support.brute_force import compute_search_values


def build_cascade(*names):
    return Cascade({name: backend("pricer", name) for name in names})


def build_minimal_cascade():
    """Build a cascade whose exact pricer returns one result, which forces listing to partition."""
    exact_pricer = backend("pricer", "bitset")

    def search(problem, limits):
        result = exact_pricer.search(replace(problem, max_results=1), limits)
        return SearchResult(result.conjunctions, result.bound)

    return Cascade({"minimal": SimpleNamespace(search=search)})


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("is_minimal", [False, True])
@pytest.mark.parametrize("exhaustive", [False, True])
def test_listing_contains_or_dominates_every_conjunction_below_cutoff(seed, is_minimal, exhaustive):
    truth, problem = make_random_problem(seed)
    below = {
        conjunction
        for conjunction, value in compute_search_values(truth, problem).items()
        if value < problem.cutoff
    }
    cascade = build_minimal_cascade() if is_minimal else build_cascade("bitset")
    listing = list_undominated(problem, cascade, Limits(), exhaustive=exhaustive)
    listed = {tuple(sorted(conjunction)) for conjunction in listing.conjunctions}

    def compute_costs(rule):
        covered, weights = truth[:, rule].all(axis=1), problem.weights
        return np.append(~covered[weights < 0], [covered @ weights.clip(min=0), len(rule)])

    assert below
    assert listing.is_complete
    assert not (exhaustive and below - listed)
    for rule in below - listed:
        assert any((compute_costs(other) <= compute_costs(rule) + 1e-9).all() for other in listed)


def test_find_bounding_stage_skips_heuristics():
    assert list(find_bounding_stage(build_cascade("beam", "bitset")).stages) == ["bitset"]
    assert find_bounding_stage(build_cascade("beam")) is None
