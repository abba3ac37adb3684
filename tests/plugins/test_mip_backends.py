"""Work limits and edge cases of the MIP backends."""

import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings

from rulegen import backend
from rulegen.backends.registry import list_backend_names
from rulegen.engine.finalizing import FinalizerChain
from rulegen.engine.roles import CentralDualsMaster
from rulegen.plugin import (
    Cascade,
    Columns,
    Limits,
    LiteralMatrix,
    Program,
    SearchProblem,
    SearchResult,
    Solution,
    Status,
)
from rulegen.testing import cases, shapes
from tests.support.brute_force import compute_search_values
from tests.support.strategies import search_problems

MIP_SOLVERS = sorted({"cpsat", "gurobi", "highs", "scip"} & set(list_backend_names("finalizer")))
parametrize_solvers = pytest.mark.parametrize("name", MIP_SOLVERS)


def build_wide_problem(seed):
    """Build a problem with more literals than the first subset."""
    rng = np.random.default_rng(seed)
    literals = LiteralMatrix.from_dense(rng.random((40, 40)) < 0.6)
    return SearchProblem(literals, rng.normal(size=40), np.arange(40), 2, 0.5, 0.1)


@settings(max_examples=40)
@given(case=search_problems(row_counts=(1, 7, 40)))
def test_large_work_limit_finds_a_column_or_proves_that_none_exists(case):
    truth, guarded, problem = case
    optimum = min(compute_search_values(truth, problem, guarded).values(), default=np.inf)
    result = backend("pricer", "cpsat").search(problem, Limits(work=100, nodes=1))
    assert result.bound <= optimum + 1e-5
    if optimum < problem.cutoff - 1e-5:
        assert result.conjunctions
    else:
        assert result.bound >= problem.cutoff - 1e-5


@parametrize_solvers
def test_subset_search_finds_only_improving_column_and_proves_bound(name):
    pricer = backend("pricer", name)
    for seed in range(3):
        problem = build_wide_problem(seed)
        optimum = min(cases.compute_search_values(problem).values())
        result = pricer.search(replace(problem, cutoff=optimum + 1e-3), Limits(work=100))
        assert problem.values(result.conjunctions)[0] == pytest.approx(optimum, abs=1e-3)
        assert result.bound <= optimum + 1e-6
        proof = pricer.search(replace(problem, cutoff=optimum - 1e-3), Limits(work=100))
        assert optimum - 1e-3 <= proof.bound <= optimum + 1e-6


@parametrize_solvers
def test_a_search_reports_its_work_and_its_limit(name):
    problem, planted_value = cases.build_hard_search_problem()
    result = backend("pricer", name).search(
        replace(problem, cutoff=planted_value - 1), Limits(work=0.2)
    )
    assert result.reason == "its work limit"
    assert 0 < result.work < 0.3


@parametrize_solvers
def test_a_program_too_large_for_the_work_limit_is_not_started(name):
    solution = backend("finalizer", name).solve(
        cases.build_covering_program(0, 900, 900), Limits(work=0.1)
    )
    assert (solution.status, solution.reason, solution.work) == ("limit", "its work limit", 0)


def test_work_is_summed_over_stages():
    pricer = SimpleNamespace(search=lambda *_: SearchResult(work=0.25))
    result = Cascade({"a": pricer, "b": pricer}).search(cases.build_search_problem(0), Limits())
    assert result.best.work == 0.5
    finalizer = SimpleNamespace(solve=lambda *_: Solution(Status.LIMIT, work=0.25))
    assert (
        FinalizerChain((finalizer, finalizer)).solve(cases.build_covering_program(0), Limits()).work
        == 0.5
    )


@parametrize_solvers
def test_every_solver_gives_the_same_status_on_edge_cases(name):
    integer_infeasible_columns = Columns.of([1], [[1]], 0.2, 0.8, integer=True)
    for program, optimum in (
        *shapes.build_degenerate_programs().values(),
        *shapes.build_near_integer_programs(),
        (Program(integer_infeasible_columns, np.zeros(1), np.ones(1)), np.inf),
    ):
        solution = backend("finalizer", name).solve(program, Limits(nodes=2**40))
        assert solution.status == ("infeasible" if optimum == np.inf else "optimal")
        assert solution.objective == pytest.approx(optimum)


@pytest.mark.parametrize("seed", [2**31 - 1, 2**31, 2**63 - 1])
def test_any_nonnegative_seed_is_accepted(seed):
    program = cases.build_covering_program(0)
    for name in MIP_SOLVERS:
        assert backend("finalizer", name, seed=seed).solve(program, Limits()).status == "optimal"
    for name in list_backend_names("master"):
        master = backend("master", name, seed=seed)
        master.load(program)
        assert master.solve(Limits()).status == "optimal"


def test_central_duals_split_the_cost_among_equal_rows():
    master = backend("master", "highs")
    assert isinstance(master, CentralDualsMaster)
    central_master = master.with_central_duals()
    central_master.load(Program(Columns.of([2], [[1], [1]]), np.ones(2), np.full(2, np.inf)))
    assert central_master.solve(Limits()).duals == pytest.approx([1, 1], abs=1e-3)


@pytest.mark.parametrize("clock_shift", [-3600, 3600])
def test_system_clock_change_does_not_affect_deadline(clock_shift, monkeypatch):
    limits, system_time = Limits.after(1800), time.time
    monkeypatch.setattr(time, "time", lambda: system_time() + clock_shift)
    assert 0 < limits.seconds_left <= 1800
