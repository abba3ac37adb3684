"""The vehicle routing example, against brute force and published optima."""

import math
import runpy
import subprocess
import sys
from functools import cache
from itertools import chain, combinations, pairwise, permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.paths import ROOT
from tests.support.strategies import random_generators

EXAMPLE_PATH = ROOT / "examples" / "vehicle_routing.py"
example = runpy.run_path(EXAMPLE_PATH)
build_instance, route_vehicles = example["build_instance"], example["route_vehicles"]


def compute_route_cost(table, capacity, route):
    """Return the length of `route` in tenths, or infinity if it is infeasible."""
    if sum(table[customer][2] for customer in route) > capacity:
        return math.inf
    cost, time = 0, 10 * table[0][3]
    for tail, head in pairwise([table[node] for node in (0, *route, 0)]):
        distance = math.isqrt(100 * ((tail[0] - head[0]) ** 2 + (tail[1] - head[1]) ** 2))
        cost, time = cost + distance, max(time + 10 * tail[5] + distance, 10 * head[3])
        if time > 10 * head[4]:
            return math.inf
    return cost


def solve_by_enumeration(table, capacity, vehicle_count):
    @cache
    def compute_tour_cost(customers):
        return min(compute_route_cost(table, capacity, route) for route in permutations(customers))

    @cache
    def compute_min_cost(customers, route_count):
        if not customers or not route_count:
            return math.inf if customers else 0
        first, *others = sorted(customers)
        subsets = chain.from_iterable(combinations(others, size) for size in range(len(customers)))
        return min(
            compute_tour_cost((first, *subset))
            + compute_min_cost(customers - {first, *subset}, route_count - 1)
            for subset in subsets
        )

    return compute_min_cost(frozenset(range(1, len(table))), vehicle_count)


def check_solution(table, capacity, vehicle_count, **options):
    result, routes = route_vehicles(build_instance(table, capacity, vehicle_count), **options)
    expected = solve_by_enumeration(table, capacity, vehicle_count)
    assert result.objective == expected
    assert result.lower_bound == pytest.approx(expected)
    if expected < math.inf:
        assert len(routes) <= vehicle_count
        assert sorted(chain(*routes)) == list(range(1, len(table)))
        assert sum(compute_route_cost(table, capacity, route) for route in routes) == expected


@settings(max_examples=100)
@given(random_generators, st.booleans(), st.sampled_from([1, 8]))
def test_the_optimum_equals_that_of_enumeration(generator, has_cuts, neighbour_count):
    node_count, grid_size = generator.integers(5, 9), generator.choice([3, 30, 30])
    # Wide windows admit both directions of a route. A small grid has arcs of zero length.
    ready_times = generator.integers(0, 2 * grid_size, node_count)
    table = np.column_stack(
        [
            generator.integers(0, grid_size, (node_count, 2)),
            generator.integers(0, 6, node_count),
            ready_times,
            ready_times + grid_size * generator.choice([1, 10, 10], node_count),
            generator.integers(0, 3, node_count),
        ]
    )
    table[0, 2:] = 0, 0, 12 * grid_size, 0
    capacity, vehicle_count = generator.integers([5, 1], [13, 6]).tolist()
    with pytest.MonkeyPatch.context() as patch:
        # A small neighbourhood admits cycles, and without cuts the solve has to branch.
        patch.setitem(route_vehicles.__globals__, "NEIGHBOUR_COUNT", neighbour_count)
        options = {} if has_cuts else {"separator": None}
        check_solution(table.tolist(), capacity, vehicle_count, **options)


def test_a_customer_is_served_if_only_a_detour_reaches_it_in_time():
    # Truncated, three arcs of (5, 5) take 21.0, but the direct arc takes 21.2.
    table = [[0, 0, 0, 0, 43, 0], *([step, step, 1, 0, 21, 0] for step in (5, 10, 15))]
    assert compute_route_cost(table, 3, [3]) == math.inf > compute_route_cost(table, 3, [1, 2, 3])
    check_solution(table, 3, 3)


@pytest.mark.parametrize(
    ("name", "optimum"), [("C101", 1913), ("R101", 6171), ("R105", 5305), ("RC101", 4611)]
)
def test_the_published_optima_are_proved(name, optimum, data_directory):
    instance = example["read_instance"](data_directory / "programs" / f"{name}.txt", 25)
    result, _ = route_vehicles(instance)
    assert (result.objective, result.optimal) == (optimum, True)


@pytest.mark.parametrize(
    ("customer_count", "expected"), [(1, "10.0 optimal\nroute 1: 1\n"), (2, "infeasible\n")]
)
def test_the_script_prints_the_solution_or_infeasible(customer_count, expected, tmp_path):
    path = tmp_path / "instance.txt"
    path.write_text(
        "T1\n\nVEHICLE\nNUMBER CAPACITY\n1 10\n\nCUSTOMER\nCUST NO.\n\n"
        "0 0 0 0 0 99 0\n1 3 4 6 0 99 1\n2 4 3 6 0 99 1\n"
    )
    command = [sys.executable, EXAMPLE_PATH, path, str(customer_count)]
    assert subprocess.check_output(command, text=True) == expected


def test_glop_recovers_from_a_failed_warm_start():
    rng, node_count = np.random.default_rng(0), 19
    x, y = rng.integers(0, 60, node_count), rng.integers(0, 60, node_count)
    demands = rng.integers(15, 35, node_count)
    demands[0] = 0
    windows = np.tile([0.0, 1000, 5], (node_count, 1))
    instance = build_instance(np.column_stack([x, y, demands, windows]), 100, 10)
    result, expected = (route_vehicles(instance, master=name)[0] for name in ("glop", "highs"))
    assert (result.objective, result.optimal) == (expected.objective, True)
