"""Branch-cut-and-price against compact MIPs, and its limits, callbacks and log."""

import math
import runpy
from dataclasses import replace
from time import perf_counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import Bounds, LinearConstraint, milp

from rulegen import BackendError, InputError, backend
from rulegen.backends.registry import list_backend_names
from rulegen.engine import node_master
from rulegen.plugin import Columns, Priced, Program, Row, Stop, Subproblem, solve_by_columns
from tests.support.decompositions import make_random_decomposition
from tests.support.paths import ROOT
from tests.support.strategies import random_generators

assign_jobs = runpy.run_path(ROOT / "examples" / "assignment.py")["assign_jobs"]
MASTER_NAMES = list_backend_names("master")


class MinimalMaster:
    """A third party's master, which has only the required methods."""

    def __init__(self):
        solver = backend("master", "highs")
        self.load, self.add, self.solve = solver.load, solver.add, solver.solve


class ListedSource:
    """Returns all of `columns`, with the given lower bound."""

    def __init__(self, columns=None, bound=-math.inf):
        self.columns, self.bound = columns, bound

    def price(self, duals, limits):
        return Priced(self.columns, self.bound)


class EmptySource:
    """Has no columns, so its bound is the dual value of `program`."""

    def __init__(self, program):
        self.program = program

    def price(self, duals, limits):
        program, columns = self.program, self.program.columns
        reduced_costs = columns.reduced_costs(duals).round(9)
        weights = np.append(duals, reduced_costs)
        lower = np.append(program.row_lower, columns.lower)
        upper = np.append(program.row_upper, columns.upper)
        return Priced(None, weights @ np.select([weights > 0, weights < 0], [lower, upper]))


def make_assignment(seed, job_count=24):
    rng = np.random.default_rng(seed)
    weights = rng.integers(1, 30, (4, job_count))
    costs = 40 - weights + rng.integers(-3, 4, weights.shape)
    return costs, weights, weights.sum(axis=1) // 5


@pytest.mark.parametrize("master", [*MASTER_NAMES, None])
@settings(max_examples=30)
@given(random_generators, st.integers(-7, 7))
def test_status_and_objective_match_the_compact_mip(master, rng, exponent):
    problem, scale = make_random_decomposition(rng), 10.0**exponent
    optimum = problem.solve_compact()
    result, program, values = problem.solve(
        scale,
        master=master or MinimalMaster(),
        finalizer=[None, "highs"][rng.integers(2)],
        smoothing=rng.choice([0, 0.6]),
        diving=rng.random() < 0.5,
    )
    assert result.objective / scale == pytest.approx(optimum, abs=1e-5)
    assert result.optimal == (optimum < math.inf)
    assert (result.stop is Stop.INFEASIBLE) == (optimum == math.inf)
    assert values is None or program.is_feasible(values)


@settings(max_examples=30)
@given(random_generators)
def test_default_branching_on_generated_columns_gives_valid_bounds(rng):
    problem = make_random_decomposition(rng)
    result, _, _ = problem.solve(branching=None)
    assert result.lower_bound - 1e-5 <= problem.solve_compact() <= result.objective + 1e-5


@settings(max_examples=40)
@given(random_generators)
def test_explicit_integer_programs_are_solved_by_default_branching(rng):
    matrix, costs = rng.integers(-3, 8, (3, 4)) / 10, rng.integers(-9, 10, 4)
    lower = rng.integers(-5, 15, 3) / 10
    upper = lower + rng.choice([0, 0.5, np.inf], 3)
    rows = LinearConstraint(matrix, lower, upper)
    expected = milp(costs, constraints=rows, integrality=1, bounds=Bounds(0, 9))
    program = Program(Columns.of(costs, matrix, upper=9, integer=True), lower, upper)
    result, _, _ = solve_by_columns(program, None, EmptySource(program), finalizer=None)
    assert result.objective == pytest.approx(expected.fun if expected.success else math.inf)
    assert result.optimal if expected.success else result.stop is Stop.INFEASIBLE


@pytest.mark.parametrize(
    "difference", [{"payloads": ("a", "b")}, {"integer": [True, False]}, {"lower": [0, -1]}]
)
def test_columns_with_equal_coefficients_are_distinct(difference):
    columns = Columns.of(1.0, [[1, 1]], upper=1, **difference)
    result, _, values = solve_by_columns(Program.of_rows([2], np.inf), None, ListedSource(columns))
    assert (result.objective, values.tolist()) == (2, [1, 1])


def test_a_bounded_program_with_negative_costs_is_not_unbounded():
    program = Program(Columns.of(-1.0, [[0.1]]), np.array([-np.inf]), np.ones(1))
    result, _, _ = solve_by_columns(program, np.zeros(1), EmptySource(program))
    assert (result.objective, result.optimal) == (pytest.approx(-10), True)


@pytest.mark.parametrize("seed", range(4))
def test_assignment_optimum_is_independent_of_the_cost_scale(seed):
    costs, weights, capacities = make_assignment(seed, job_count=12)
    expected, _ = assign_jobs(costs, weights, capacities)
    result, _ = assign_jobs(costs * 1e-7, weights, capacities, cost_step=None)
    assert result.optimal
    assert result.objective / 1e-7 == pytest.approx(expected.objective)


def test_a_fractional_variable_without_a_payload_is_branched_on():
    program = Program(Columns.of(1.0, [[2]], integer=True), np.ones(1), np.full(1, np.inf))
    result, _, _ = solve_by_columns(program, None, [Subproblem(ListedSource(bound=0))])
    assert (result.relaxation, result.objective, result.optimal) == (0.5, 1, True)


def test_iterations_report_global_bounds_and_nodes():
    iterations, started = [], perf_counter()
    result, _ = assign_jobs(*make_assignment(0), callback=iterations.append)
    elapsed = perf_counter() - started
    bounds = [iteration.bound for iteration in iterations]
    assert result.optimal
    assert bounds == sorted(bounds)
    assert bounds[-1] <= result.objective <= min(iteration.incumbent for iteration in iterations)
    assert iterations[-1].node == result.node_count > 1
    assert (iterations[0].depth, iterations[-1].depth > 0) == (0, True)
    assert 0.8 * elapsed < sum(result.seconds.values()) <= elapsed


def test_limits_apply_to_the_entire_tree():
    instance = make_assignment(0)
    complete, _ = assign_jobs(*instance)
    max_iterations = len(complete.iterations) - 20
    by_iterations, _ = assign_jobs(*instance, max_iterations=max_iterations)
    assert by_iterations.stop is Stop.ITERATION_LIMIT
    assert len(by_iterations.iterations) == max_iterations + 1  # the last one prices nothing
    by_nodes, _ = assign_jobs(*instance, max_nodes=2)
    assert (by_nodes.stop, by_nodes.node_count) == (Stop.NODE_LIMIT, 2)
    by_gap, _ = assign_jobs(*instance, max_gap=0.2, diving=True)
    assert by_gap.stop is Stop.GAP_LIMIT
    assert 0 < by_gap.gap <= 0.2
    for result in (by_iterations, by_nodes, by_gap):
        assert result.lower_bound <= complete.objective <= result.objective


def test_removing_aged_columns_keeps_the_optimum(monkeypatch):
    expected, _ = assign_jobs(*make_assignment(1, job_count=16))
    monkeypatch.setattr(node_master, "_MIN_COLUMN_LIMIT", 1)
    monkeypatch.setattr(node_master, "_COLUMNS_PER_ROW", 1)
    for master in (*MASTER_NAMES, MinimalMaster()):
        result, _ = assign_jobs(*make_assignment(1, job_count=16), master=master)
        assert (result.objective, result.optimal) == (expected.objective, True)


def test_verbose_prints_a_node_log_and_statistics(capsys):
    assign_jobs(*make_assignment(0))
    assert capsys.readouterr().out == ""
    result, _ = assign_jobs(*make_assignment(0), verbose=True)
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert lines[0][:4] == ["time", "node", "open", "depth"]
    assert ["Status", "optimal"] in lines
    assert ["Nodes", str(result.node_count)] in lines


def test_a_cut_closes_the_root_gap_and_its_dual_reaches_the_source():
    # Three items, covered by pairs of cost 2 or singly at 1.5. At most one pair fits.
    patterns = np.array([[1, 1, 0], [0, 1, 1], [1, 0, 1], *np.eye(3)])
    costs = np.array([2, 2, 2, 1.5, 1.5, 1.5])
    cut = Row(lambda keys, payloads: [[index < 3 for index in payloads]], "pairs", upper=1)
    received_duals = []

    class PatternSource:
        def price(self, duals, limits, row_duals=None, convexity_dual=None):
            assert convexity_dual <= 0
            received_duals.append((row_duals or {}).get(cut, 0.0))
            reduced_costs = costs - patterns @ duals - received_duals[-1] * (np.arange(6) < 3)
            columns = Columns.of(costs, patterns.T, integer=True, payloads=range(6))
            return Priced(columns, reduced_costs.min())

        def separate(self, payloads, values):
            return [cut]

    rows, source = Program.of_rows(1, np.ones(3)), PatternSource()
    result, _, _ = solve_by_columns(rows, None, [Subproblem(source, 0, 3)], separator=source)
    assert (result.objective, result.optimal, result.node_count) == (3.5, True, 1)
    assert received_duals[-1] == pytest.approx(-1)


def test_invalid_subproblems_and_columns_raise_errors():
    rows, column = Program.of_rows([1], np.inf), Columns.of(1.0, [[1]], payloads=["a"])
    with pytest.raises(InputError, match="min_multiplicity <= max_multiplicity, got 2 and 1"):
        Subproblem(ListedSource(), 2, 1)
    with pytest.raises(BackendError, match="exceeds the reduced cost"):
        solve_by_columns(rows, None, [Subproblem(ListedSource(column, bound=50), 0, 1)])
    with pytest.raises(BackendError, match="not finite"):
        solve_by_columns(rows, None, ListedSource(replace(column, costs=np.array([np.nan]))))
    with pytest.raises(BackendError, match="row 1, but the program has 1 rows"):
        solve_by_columns(rows, None, ListedSource(Columns.of(1.0, [[1], [1]])))
