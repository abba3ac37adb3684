import runpy
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulegen.plugin import Limits, Solution, Status
from tests.support.paths import ROOT
from tests.support.strategies import random_generators

EXAMPLE_PATH = ROOT / "examples" / "bin_packing.py"
example = runpy.run_path(EXAMPLE_PATH)
pack_items = example["pack_items"]
BRANCHING_ONLY = {"diving": False, "start": None}


def count_min_bins(weights, capacity):
    """Find the least (bin count, load of the last bin) of each subset by dynamic programming."""
    states = [(1, 0)]
    for subset in range(1, 2 ** len(weights)):
        candidates = []
        for item, weight in enumerate(weights):
            if subset >> item & 1:
                bin_count, load = states[subset ^ 1 << item]
                fits = load + weight <= capacity
                candidates.append((bin_count, load + weight) if fits else (bin_count + 1, weight))
        states.append(min(candidates))
    return states[-1][0]


def assert_valid_packing(bins, weights, capacity):
    assert sorted(item for items in bins for item in items) == list(range(len(weights)))
    assert all(sum(weights[item] for item in items) <= capacity for items in bins)


def run_example(tmp_path, text, *options):
    path = tmp_path / "instance.txt"
    path.write_text(text)
    command = [sys.executable, EXAMPLE_PATH, path, *options]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@settings(max_examples=80)
@given(
    random_generators,
    st.sampled_from([12, 100, 10**15]),
    st.sampled_from([{}, BRANCHING_ONLY, BRANCHING_ONLY | {"smoothing": 0.0, "master": "glop"}]),
)
def test_objective_equals_dynamic_programming(rng, capacity, options):
    min_weight = rng.choice([0, capacity // 5])
    weights = rng.integers(min_weight, capacity * 2 // 3, rng.integers(1, 12)).tolist()
    result, bins = pack_items(weights, capacity, **options)
    assert result.optimal
    assert result.objective == len(bins) == count_min_bins(weights, capacity)
    assert_valid_packing(bins, weights, capacity)


@settings(max_examples=100)
@given(random_generators, st.sampled_from([30, 10**15]))
def test_pricing_under_decisions_equals_enumeration(rng, capacity):
    weights, duals = rng.integers(0, capacity // 2, 8), rng.integers(0, 8, 8) / 8
    branching = example["RyanFoster"](weights, capacity, 8)
    patterns = [tuple(item for item in range(8) if subset >> item & 1) for subset in range(256)]
    patterns = [items for items in patterns if weights[list(items)].sum() <= capacity]
    decisions = []
    for _ in range(5):
        decision = (*rng.choice(8, 2, replace=False).tolist(), rng.random() < 0.3)
        # Branching selects only a pair that some pattern packs together and another apart.
        counts = {len(set(decision[:2]) & set(items)) for items in patterns}
        if counts >= {1, 2}:
            decisions.append(decision)
            patterns = [items for items in patterns if branching.allows(decision, items)]
    priced = branching.source(decisions)[0].source.price(duals, Limits())
    assert priced.bound == min(0, *(1 - duals[list(items)].sum() for items in patterns))
    assert set(priced.columns.payloads if priced.columns else ()) <= set(patterns)


def test_branching_alone_finds_a_perfect_packing():
    rng = np.random.default_rng(0)
    pairs = rng.integers(250, 375, (30, 2))
    weights = [*pairs.ravel(), *(1000 - pairs.sum(axis=1))]
    result, bins = pack_items(weights, 1000, **BRANCHING_ONLY)
    assert result.optimal and result.objective == 30 and result.node_count > 1
    assert_valid_packing(bins, weights, 1000)


def test_equal_weights_in_a_large_capacity_are_not_enumerated():
    result, _ = pack_items([10**8 + 1] * 60, 10**9)
    assert result.optimal and result.objective == 7


def test_no_items_need_no_bins():
    result, bins = pack_items([], 10)
    assert result.optimal and result.objective == 0 and bins == []


@pytest.mark.parametrize(
    ("weights", "capacity", "message"),
    [([3, 11], 10, "weight 11"), ([-1], 10, "weight -1"), ([2.5], 10, "2.5"), ([0], 0, "got 0")],
)
def test_invalid_input_is_rejected(weights, capacity, message):
    with pytest.raises(ValueError, match=message):
        pack_items(weights, capacity)


@pytest.mark.parametrize("diving", [True, False])
def test_a_stalling_finalizer_does_not_prevent_a_solution(diving):
    time_allowances = []

    class StallingFinalizer:
        """Reports at once what a solver reports after it has used all its time in vain."""

        def solve(self, program, limits, start=None):
            time_allowances.append(limits.seconds_left)
            assert start is not None or not diving, "the dive must precede the finalizer"
            return Solution(Status.LIMIT)

    weights = np.random.default_rng(2).integers(20, 101, 250 if diving else 60)
    result, bins = pack_items(
        weights,
        150,
        start=None,
        diving=diving,
        finalizer=StallingFinalizer(),
        limits=Limits.after(4000),
    )
    assert result.optimal
    assert_valid_packing(bins, weights, 150)
    assert (diving or time_allowances) and sum(time_allowances) <= 400


def test_command_line_prints_the_objective_and_the_bins(tmp_path):
    process = run_example(tmp_path, "6 10\n5 4 4 3 2 2\n", "--time-limit", "600")
    objective, *lines = process.stdout.splitlines()
    assert objective == "2 optimal"
    bins = [[int(item) - 1 for item in line.split(":")[1].split()] for line in lines]
    assert_valid_packing(bins, [5, 4, 4, 3, 2, 2], 10)


def test_command_line_rejects_a_wrong_item_count(tmp_path):
    process = run_example(tmp_path, "3 10 5 4", "--verbose")
    assert process.returncode == 2
    assert "declares 3 items, but has 2 weights" in process.stderr
