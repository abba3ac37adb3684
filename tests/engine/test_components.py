"""Smoothing, diving and finalizers, each alone."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, milp

from rulegen import backend
from rulegen.backends.solving import solve_by_columns
from rulegen.engine.finalizing import FinalizerChain
from rulegen.engine.roles import Priced
from rulegen.engine.smoothing import Smoothed
from rulegen.plugin import Columns, Limits, Program, Solution, Status


class ScriptedSource:
    """A source that gives these bounds in turn, and a column only from the duals `useful_from`."""

    def __init__(self, bounds, useful_from=-np.inf):
        self.bounds, self.useful_from, self.received_duals = iter(bounds), useful_from, []

    def price(self, duals, limits):
        self.received_duals.append(duals)
        return Priced([duals], next(self.bounds))

    def improves(self, columns, duals):
        return columns[0] >= self.useful_from


def test_smoothing_centers_on_the_duals_with_the_best_bound():
    source = ScriptedSource([1, 5, 2, 3])
    smoothed = Smoothed(source, 0.75)
    bounds = [smoothed.price(duals, Limits()).bound for duals in (0.0, 8.0, 10.0, 18.0)]
    assert source.received_duals == pytest.approx([0, 2, 4, 6])
    assert bounds == [1, 5, 5, 5]


def test_after_a_mispricing_smoothing_steps_to_the_duals_of_the_master():
    source = ScriptedSource([9, 0, 0, 0, 0], useful_from=8)
    smoothed = Smoothed(source, 0.75)
    smoothed.price(0.0, Limits())
    assert smoothed.price(8.0, Limits()).columns == [8]
    assert source.received_duals == pytest.approx([0, 2, 4, 6, 8])


class ListedSource:
    """Prices a list of integer columns."""

    def __init__(self, costs, matrix):
        self.costs, self.matrix = costs, matrix

    def price(self, duals, limits):
        reduced = self.costs - duals @ self.matrix
        best = [reduced.argmin()]
        if reduced.min() > -1e-7:
            return Priced(None)
        return Priced(Columns.of(self.costs[best], self.matrix[:, best], integer=True))


def test_diving_alone_cuts_stock_within_a_roll_of_the_optimum():
    fractional_count = 0
    for seed in range(4):
        rng = np.random.default_rng(seed)
        widths, demands = rng.integers(20, 55, 4), rng.integers(3, 12, 4)
        patterns = np.array([e for e in product(range(6), repeat=4) if 0 < widths @ e <= 100]).T
        costs = np.ones(patterns.shape[1])
        optimum = milp(costs, constraints=LinearConstraint(patterns, demands), integrality=1).fun
        task = Program.of_rows(demands, np.inf), None, ListedSource(costs, patterns)
        result, program, values = solve_by_columns(*task, finalizer=None)
        assert optimum - 1e-6 <= result.objective <= optimum + 1 + 1e-6
        assert (program.matrix @ values.round() >= demands).all()
        fractional_count += solve_by_columns(*task, finalizer=None, diving=False)[2] is None
    assert fractional_count


def test_chained_finalizers_run_until_one_is_optimal():
    columns = Columns.of([3.0, 2.0, 1.0], [[1, 1, 1]], upper=1, integer=True)
    program, starts = Program(columns, np.ones(1), np.full(1, np.inf)), []

    def make_finalizer(status, choice, bound):
        def solve(program, limits, start):
            starts.append(None if start is None else program.cost_of(start))
            return Solution(status, values=np.eye(3)[choice], bound=bound)

        return SimpleNamespace(solve=solve)

    better, worse = make_finalizer(Status.LIMIT, 1, 0.5), make_finalizer(Status.LIMIT, 0, 0.0)
    exact = make_finalizer(Status.OPTIMAL, 2, 1.0)
    solution = FinalizerChain((better, worse)).solve(program, Limits(), np.zeros(3))
    assert (solution.status, solution.objective, solution.bound) == (Status.LIMIT, 2, 0.5)
    assert starts == [None, 2]
    solution = FinalizerChain((better, exact, worse)).solve(program, Limits())
    assert (solution.status, solution.objective, solution.bound) == (Status.OPTIMAL, 1, 1)
    assert starts[2:] == [None, 2]


@pytest.mark.parametrize("seed", range(5))
def test_the_local_finalizer_reaches_the_optimum_of_a_budgeted_cover(seed):
    rng = np.random.default_rng(seed)
    covers, sizes = rng.random((40, 14)) < 0.2, rng.integers(2, 5, 14)
    costs, penalties = rng.integers(0, 4, 14), rng.integers(1, 4, 40)
    sets = np.array(list(product([0, 1], repeat=14)))
    sets = sets[sets @ sizes <= 12]
    optimum = (sets @ costs + (sets @ covers.T == 0) @ penalties).min()
    matrix = np.block([[covers, np.eye(40)], [sizes, np.zeros(40)]])
    columns = Columns.of(np.append(costs, penalties), matrix, upper=1, integer=np.arange(54) < 14)
    program = Program(columns, np.append(np.ones(40), -np.inf), np.append([np.inf] * 40, 12))
    solution = backend("finalizer", "local").solve(program, Limits())
    assert program.is_feasible(solution.values)
    assert program.cost_of(solution.values) == optimum
