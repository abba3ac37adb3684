"""Bundled backends pass the conformance checks, and backends with injected faults fail them."""

import os
import threading
from dataclasses import dataclass, replace

import clarabel
import numpy as np
import pytest
from scipy import sparse

from rulegen import BackendError, RuleSetClassifier, backend
from rulegen.backends.proxy import BackendProxy
from rulegen.backends.registry import list_backend_names
from rulegen.plugin import (
    Cascade,
    IncrementalMaster,
    Limits,
    Listing,
    LiteralMatrix,
    Program,
    SearchProblem,
    SearchResult,
    Solution,
    Status,
)
from rulegen.pricing.listing import list_conjunctions
from rulegen.testing import check_backend, parametrize_with_checks
from rulegen.testing.runner import check_pickling, get_check_name, list_checks

MODIFICATIONS = ("set_bounds", "set_costs", "remove_columns", "add_rows", "remove_rows")


@parametrize_with_checks("master", *list_backend_names("master"))
def test_masters(check):
    check()


@parametrize_with_checks("pricer", *list_backend_names("pricer"), "cpsat:form=paper,rounding=100")
def test_pricers(check):
    check()


@parametrize_with_checks("finalizer", *list_backend_names("finalizer"))
def test_finalizers(check):
    check()


class FaultyBackend:
    """A correct backend with one method replaced by ``fault(method, *arguments)``."""

    def __init__(self, role, method, fault):
        self.delegate = backend(role, "bitset" if role == "pricer" else "highs")
        self.method, self.fault = method, fault
        if method in MODIFICATIONS:  # runtime-checkable protocols bypass `__getattr__`
            for name in ("load", "add", "solve", *MODIFICATIONS):
                setattr(self, name, self.wrap_method(name))

    def __getattr__(self, name):
        if name not in ("load", "add", "solve", "search", "list_all"):
            raise AttributeError(name)
        return self.wrap_method(name)

    def wrap_method(self, name):
        delegate = getattr(self.delegate, name)
        return (
            (lambda *arguments: self.fault(delegate, *arguments))
            if name == self.method
            else delegate
        )


def negate_duals(solve, limits):
    solution = solve(limits)
    return solution if solution.duals is None else replace(solution, duals=-solution.duals)


def report_always_optimal(solve, limits):
    return replace(solve(limits), status=Status.OPTIMAL)


def return_infeasible_values_at_limit(solve, program, limits, start=None):
    if limits.expired:
        return Solution(Status.LIMIT, 0.0, np.zeros(len(program.columns)))
    return solve(program, limits, start)


def relax_integrality(solve, program, limits, start=None):
    columns = replace(program.columns, integer=~program.columns.integer)
    return solve(replace(program, columns=columns), limits, start)


def report_invalid_bound(search, problem, limits):
    return search(replace(problem, max_length=1), limits)


def ignore_guard(search, problem, limits):
    return search(replace(problem, guarded=None), limits)


def mutate_weights(search, problem, limits):
    result = search(problem, limits)
    problem.weights[:] *= 2
    return result


def write_to_stdout(search, problem, limits):
    os.write(1, b"solver banner")
    return search(problem, limits)


def replace_columns(program, **changes):
    return replace(program, columns=replace(program.columns, **changes))


def relax_equalities(load, program):
    is_equality = program.row_lower == program.row_upper
    load(replace(program, row_upper=np.where(is_equality, np.inf, program.row_upper)))


def scale_values(solve, limits):
    solution = solve(limits)
    return solution if solution.values is None else replace(solution, values=solution.values * 0.99)


def clip_upper_bounds(call, program, *arguments):
    capped = replace(program, row_upper=program.row_upper.clip(max=1e9))
    return call(replace_columns(capped, upper=program.columns.upper.clip(max=1e9)), *arguments)


def drop_added_lower_bounds(add, columns):
    add(replace(columns, lower=0 * columns.lower))


def report_infeasible_at_limit(solve, limits):
    return Solution(Status.INFEASIBLE) if limits.expired else solve(limits)


def force_binary(solve, program, *arguments):
    size = len(program.columns)
    return solve(replace_columns(program, lower=np.zeros(size), upper=np.ones(size)), *arguments)


def force_integer(solve, program, *arguments):
    return solve(replace_columns(program, integer=program.columns.integer | True), *arguments)


def return_start(solve, program, limits, start=None):
    if start is None or not program.is_feasible(start):
        return solve(program, limits)
    return Solution(Status.LIMIT, program.cost_of(start), start)


def drop_row_upper_bounds(solve, program, *arguments):
    return solve(replace(program, row_upper=program.row_upper + np.inf), *arguments)


def mutate_costs(call, program, *arguments):
    result = call(program, *arguments)
    program.columns.costs[:] += 1
    return result


def report_invalid_rest_bound(search, problem, limits):
    result = search(problem, limits)
    return SearchResult(result.conjunctions[:1], result.bound, rest_bound=problem.cutoff)


def truncate_listing(list_all, problem, limits):
    return Listing(list_all(problem, limits).conjunctions[:1], is_complete=True)


def clip_weights(search, problem, limits):
    return search(replace(problem, weights=problem.weights.clip(-1e6, 1e6)), limits)


def ignore_allowed(search, problem, limits):
    return search(replace(problem, allowed=np.arange(problem.literals.n_literals)), limits)


def report_invalid_bound_at_limit(search, problem, limits):
    return SearchResult(bound=problem.cutoff) if limits.expired else search(problem, limits)


def make_empty_program_feasible(call, program, *arguments):
    return call(program if len(program.columns) else Program.of_rows([0.0], [0.0]), *arguments)


def exceed_work_limit(call, problem, limits, *arguments):
    return replace(call(problem, limits, *arguments), work=100.0)


def drop_lower_bounds(set_bounds, indices, lower, upper):
    set_bounds(indices, lower.clip(max=0), upper)


def reverse_costs(set_costs, indices, costs):
    set_costs(indices, costs[::-1].copy())


def remove_leading_indices(remove, indices):
    remove(np.arange(len(indices)))


def reverse_added_rows(add_rows, *arrays):
    add_rows(*(array[::-1].copy() for array in arrays))


FAULTS = [
    ("master", "set_bounds", drop_lower_bounds, "set_bounds"),
    ("master", "set_costs", reverse_costs, "set_costs"),
    ("master", "remove_columns", remove_leading_indices, "remove_columns"),
    ("master", "add_rows", reverse_added_rows, "add_rows"),
    ("master", "remove_rows", remove_leading_indices, "remove_rows"),
    ("master", "add_rows", reverse_added_rows, "mixed_modifications"),
    ("master", "load", make_empty_program_feasible, "degenerate_programs"),
    ("finalizer", "solve", make_empty_program_feasible, "degenerate_programs"),
    ("finalizer", "solve", exceed_work_limit, "work_limits"),
    ("pricer", "search", exceed_work_limit, "work_limits"),
    ("master", "solve", negate_duals, "dual_signs"),
    ("master", "solve", scale_values, "optimal_relaxations"),
    ("master", "load", relax_equalities, "kinds_of_row_and_bound"),
    ("master", "load", clip_upper_bounds, "extreme_numbers"),
    ("master", "solve", report_always_optimal, "infeasibility"),
    ("master", "add", lambda add, columns: None, "added_columns"),
    ("master", "add", drop_added_lower_bounds, "added_columns"),
    ("master", "solve", report_infeasible_at_limit, "limits"),
    ("master", "load", mutate_costs, "unchanged_inputs"),
    ("finalizer", "solve", return_infeasible_values_at_limit, "limits"),
    ("finalizer", "solve", relax_integrality, "solutions_and_bounds"),
    ("finalizer", "solve", force_binary, "kinds_of_row_and_bound"),
    ("finalizer", "solve", force_integer, "continuous_variables"),
    ("finalizer", "solve", clip_upper_bounds, "extreme_numbers"),
    ("finalizer", "solve", return_start, "starting_points"),
    ("finalizer", "solve", drop_row_upper_bounds, "infeasibility"),
    ("finalizer", "solve", mutate_costs, "unchanged_inputs"),
    ("pricer", "search", lambda search, problem, limits: SearchResult(), "trivial_problem"),
    ("pricer", "search", report_invalid_bound, "conjunctions_and_bounds"),
    ("pricer", "search", report_invalid_rest_bound, "rest_bounds"),
    ("pricer", "list_all", truncate_listing, "listings"),
    ("pricer", "search", ignore_guard, "guards"),
    ("pricer", "search", clip_weights, "extreme_numbers"),
    ("pricer", "search", ignore_allowed, "infeasibility"),
    ("pricer", "search", report_invalid_bound_at_limit, "limits"),
    ("pricer", "search", mutate_weights, "unchanged_inputs"),
    ("pricer", "search", write_to_stdout, "silence"),
]


@pytest.mark.parametrize(("role", "method", "fault", "check_name"), FAULTS)
def test_faulty_backend_fails_expected_check(role, method, fault, check_name):
    (check,) = (check for check in list_checks(role) if get_check_name(check) == check_name)
    with pytest.raises(AssertionError):
        check(FaultyBackend(role, method, fault), 1e-6)


@pytest.mark.parametrize("role", ["master", "pricer", "finalizer"])
def test_every_check_detects_an_injected_fault(role):
    covered_checks = {check_name for fault_role, _, _, check_name in FAULTS if fault_role == role}
    assert set(map(get_check_name, list_checks(role))) - covered_checks <= {"silence", "pickling"}


def test_unpicklable_backend_fails():
    pricer = FaultyBackend("pricer", "search", report_invalid_bound)
    pricer.lock = threading.Lock()
    with pytest.raises(TypeError, match="pickle"):
        check_pickling(pricer, 1e-6)


def test_master_with_negated_equality_duals_fails():
    class DualFlippingMaster(type(backend("master", "highs"))):
        add_rows = None  # `signs` covers only the loaded rows

        def load(self, program):
            self.signs = np.where(program.row_lower == program.row_upper, -1, 1)
            super().load(program)

        def solve(self, limits):
            solution = super().solve(limits)
            return (
                solution
                if solution.duals is None
                else replace(solution, duals=self.signs * solution.duals)
            )

    failed = [
        result.name for result in check_backend("master", DualFlippingMaster()) if not result.passed
    ]
    assert failed == ["kinds_of_row_and_bound"]


def test_listing_rejects_invalid_rest_bound():
    rng = np.random.default_rng(0)
    literals = LiteralMatrix.from_dense(rng.random((150, 10)) < 0.5)
    problem = SearchProblem(literals, rng.normal(size=150) - 0.2, np.arange(10), 2, cutoff=0)
    cascade = Cascade({"faulty": FaultyBackend("pricer", "search", report_invalid_rest_bound)})
    with pytest.raises(BackendError, match="faulty returned an invalid bound or rest_bound"):
        list_conjunctions(problem, cascade, Limits())


@dataclass
class ClarabelMaster:
    """An interior-point master, whose solutions are neither exact nor vertices."""

    tolerance: float

    def load(self, program):
        self.program = program

    def add(self, columns):
        self.program = self.program.extended(columns)

    def solve(self, limits):
        program, columns = self.program, self.program.columns
        size = len(columns)
        matrix = sparse.vstack([program.matrix, sparse.eye_array(size)]).tocsr()
        lower = np.append(program.row_lower, columns.lower)
        upper = np.append(program.row_upper, columns.upper)
        has_upper, has_lower = np.isfinite(upper), np.isfinite(lower)
        settings = clarabel.DefaultSettings()
        settings.verbose, settings.time_limit = False, limits.seconds_left
        settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = self.tolerance
        result = clarabel.DefaultSolver(
            sparse.csc_matrix((size, size)),
            columns.costs,
            sparse.csc_matrix(sparse.vstack([matrix[has_upper], -matrix[has_lower]])),
            np.append(upper[has_upper], -lower[has_lower]),
            [clarabel.NonnegativeConeT(int(has_upper.sum() + has_lower.sum()))],
            settings,
        ).solve()
        if str(result.status) != "Solved":
            return Solution(
                Status.INFEASIBLE if str(result.status) == "PrimalInfeasible" else Status.LIMIT
            )
        duals = np.zeros(len(lower))
        duals[has_upper] -= result.z[: has_upper.sum()]
        duals[has_lower] += result.z[has_upper.sum() :]
        return Solution(Status.OPTIMAL, result.obj_val, np.array(result.x), duals[: program.n_rows])


def test_interior_point_master_passes_at_its_tolerance_and_fits(notices):
    def list_failures(solver_tolerance, check_tolerance):
        results = check_backend(
            "master", ClarabelMaster(solver_tolerance), tolerance=check_tolerance
        )
        return [result.failure for result in results if not result.passed]

    assert not list_failures(1e-6, 1e-6)
    assert list_failures(1e-2, 1e-6)
    assert not list_failures(1e-3, 1e-3)
    inexact, exact = (
        RuleSetClassifier.as_published(master=master).fit(*notices).results_.values()
        for master in (ClarabelMaster(1e-6), "highs")
    )
    assert [result.objective for result in inexact] == [result.objective for result in exact]


def test_modification_checks_are_skipped_without_the_ability():
    results = check_backend("master", ClarabelMaster(1e-6))
    skipped = [result.name for result in results if result.skipped]
    assert skipped == [*MODIFICATIONS, "mixed_modifications"]


def test_proxy_is_incremental_only_if_its_master_is():
    assert isinstance(BackendProxy(backend("master", "highs"), print), IncrementalMaster)
    assert not isinstance(BackendProxy(ClarabelMaster(1e-6), print), IncrementalMaster)


def test_check_command_reports_passed_count(cli):
    assert "17 of 17 checks passed" in cli("check", "glop", "--tolerance", 1e-7)
    assert "did you mean 'glop'" in cli("check", "glob", fails=True)
