"""Tests of every solver backend in every role."""

import subprocess
import sys
from importlib import import_module
from itertools import product

import highspy
import joblib
import numpy as np
import pandas as pd
import pyscipopt
import pytest
from hypothesis import given, settings
from ortools.sat.python import cp_model

from rulegen import BackendError, InputError, RuleSetClassifier, backend
from rulegen.backends.registry import list_backend_names
from rulegen.plugin import Columns, Limits, Program
from rulegen.testing import cases
from rulegen_highs import session as highs_session
from rulegen_ortools import cpsat
from rulegen_scip import finalizer as scip
from tests.support.brute_force import compute_search_values
from tests.support.paths import LOANS, NOTICES
from tests.support.strategies import search_problems

MASTERS, PRICERS, FINALIZERS = map(list_backend_names, ("master", "pricer", "finalizer"))
MIP_PRICERS = [name for name in PRICERS if name in FINALIZERS and name != "bitset"]
requires_gurobi = pytest.mark.skipif("gurobi" not in MASTERS, reason="needs the gurobi extra")


@pytest.mark.parametrize("form", ["compact", "paper"])
@pytest.mark.parametrize("name", MIP_PRICERS)
@settings(max_examples=25)
@given(case=search_problems(row_counts=(1, 7, 40)))
def test_mip_pricers_equal_brute_force(name, form, case):
    truth, guarded, problem = case
    values = compute_search_values(truth, problem, guarded)
    optimum = min(values.values(), default=np.inf)
    result = backend("pricer", name, form=form).search(problem, Limits())
    assert result.bound == pytest.approx(optimum, abs=1e-5)
    if optimum < problem.cutoff:
        assert values[result.conjunctions[0]] == pytest.approx(optimum, abs=1e-5)


@given(search_problems(row_counts=(7, 40)))
def test_bound_is_valid_with_rounding(case):
    truth, guarded, problem = case
    optimum = min(compute_search_values(truth, problem, guarded).values(), default=np.inf)
    assert backend("pricer", "cpsat:rounding=2").search(problem, Limits()).bound <= optimum + 1e-6


def assert_backend_combinations_agree(texts, labels, **settings):
    exact_relaxations = []
    for master, pricer, finalizer in product(MASTERS, PRICERS, FINALIZERS):
        backends = {"master": master, "pricer": pricer, "finalizer": finalizer}
        model = RuleSetClassifier.as_published(**backends, **settings).fit(texts, labels)
        assert model.score(texts, labels) > 0.6, backends
        if pricer in ("bitset", *MIP_PRICERS):
            exact_relaxations.append([result.relaxation for result in model.results_.values()])
            assert {result.stop for result in model.results_.values()} == {"converged"}
    assert np.allclose(exact_relaxations, exact_relaxations[0], atol=1e-5)


def test_backend_combinations_agree_on_sample_data(notices):
    assert_backend_combinations_agree(notices[0][:15], notices[1][:15], max_complexity=5)


def test_backend_combinations_agree_on_real_notices(data_directory):
    rows = pd.read_csv(data_directory / "notam.csv.gz", keep_default_na=False)
    rows = rows[rows.Qcode.isin(["ICAS", "ILAS", "IGAS"])].groupby("Qcode").head(7)
    assert_backend_combinations_agree(rows.message.tolist(), rows.Qcode, max_complexity=7)


@requires_gurobi
def test_published_backend_stack_prints_statistics_table(cli):
    stack = "--master glop --pricer enumeration --pricer cpsat --finalizer gurobi --stats"
    data = (NOTICES, "--target", "Qcode", "--text", "message", "--as-published")
    output = cli("fit", *data, *stack.split(), "-o", "m.json")
    for heading in ("MPs solved", "enumeration columns", "rule length", "master s", "finalizer s"):
        assert heading in output


def test_user_defined_backend_works_in_worker_processes(notices):
    class CustomPricer:
        def search(self, problem, limits):
            return backend("pricer", "bitset").search(problem, limits)

    with joblib.parallel_config(backend="loky"):
        model = RuleSetClassifier(pricer=CustomPricer(), n_jobs=2).fit(*notices)
    assert all("CustomPricer" in result.columns for result in model.results_.values())


@pytest.mark.parametrize(
    ("role", "name"),
    [("master", name) for name in MASTERS] + [("pricer", name) for name in PRICERS],
)
def test_unknown_option_raises_input_error(role, name):
    with pytest.raises(InputError, match="no_such_option"):
        backend(role, f"{name}:no_such_option=1")


@pytest.mark.parametrize("name", MIP_PRICERS)
def test_verbose_option_prints_solver_log(name, capfd):
    backend("finalizer", f"{name}:verbose=true,seed=3").solve(
        cases.build_covering_program(0), Limits()
    )
    assert capfd.readouterr().out


def filter_installed(*cases):
    return [case for case in cases if case[0].split(":")[0] in {*MASTERS, *FINALIZERS} - {"bitset"}]


@pytest.mark.parametrize(
    ("name", "reason"),
    filter_installed(
        ("highs:simplex_iteration_limit=1", "the master reached its iteration limit"),
        ("highs:time_limit=0.0", "the master reached its time limit"),
        ("glop:max_number_of_iterations=0", "the master reached a limit on its time, iterations"),
        ("gurobi:IterationLimit=1,Presolve=0", "the master reached its iteration limit"),
    ),
)
def test_native_master_limit_is_reported(name, reason):
    X = pd.read_csv(LOANS)
    model = RuleSetClassifier(master=name, max_complexity=9).fit(X, X.pop("outcome"))
    assert reason in str(model)
    assert "time limit stopped the fit" not in str(model)
    assert model.rules_


@pytest.mark.parametrize(
    ("name", "reason"),
    filter_installed(
        ("highs:objective_target=1e9", "objective target"),
        ("highs:time_limit=0.01", "time limit"),
        ("highs:mip_rel_gap=0.9", "gap limit"),
        ("scip:limits/time=0.01", "time limit"),
        ("scip:limits/gap=10", "gap limit"),
        ("cpsat:max_time_in_seconds=0.01", "time"),
        ("gurobi:BestObjStop=1e9", "objective limit"),
        ("gurobi:SoftMemLimit=1e-9", "memory limit"),
        ("gurobi:TimeLimit=0.01", "time limit"),
        ("gurobi:Cutoff=1", "cutoff"),
    ),
)
def test_native_finalizer_limit_is_applied_and_reported(name, reason):
    program = cases.build_covering_program(0, 300, 500)
    solution = backend("finalizer", name).solve(program, Limits())
    assert solution.status == "limit"
    assert reason in solution.reason
    assert solution.bound <= backend("finalizer", "local").solve(program, Limits()).objective


def test_the_status_tables_are_complete():
    assert set(highs_session.ENDINGS) >= set(highspy.HighsModelStatus.__members__)
    assert set(cpsat.ENDINGS) >= set(cp_model.CpSolverStatus.__members__.values())
    assert len(scip.ENDINGS) >= sum(name.isupper() for name in dir(pyscipopt.SCIP_STATUS))
    if "gurobi" in MASTERS:
        session = import_module("rulegen_gurobi.session")
        status_codes = {
            getattr(session.GRB.Status, name) for name in dir(session.GRB.Status) if name.isupper()
        }
        assert set(session.ENDINGS) >= status_codes


def test_cpsat_handles_bound_above_32_bits():
    program = Program(Columns.of(-1, [[1]], integer=True), np.array([-np.inf]), np.array([3e9]))
    assert backend("finalizer", "cpsat").solve(program, Limits()).objective == -3e9


@requires_gurobi
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_gurobi_opens_one_environment_per_thread_and_closes_it(n_jobs, notices, monkeypatch):
    import gurobipy

    open_environments, open_counts = set(), []

    class TrackedEnvironment(gurobipy.Env):
        def start(self):
            open_environments.add(id(self))
            open_counts.append(len(open_environments))
            return super().start()

        def dispose(self):
            open_environments.discard(id(self))
            super().dispose()

    monkeypatch.setattr(gurobipy, "Env", TrackedEnvironment)
    stack = {"master": backend("master", "gurobi"), "pricer": "gurobi", "finalizer": "gurobi"}
    model = RuleSetClassifier.as_published(**stack, n_jobs=n_jobs).fit(*notices)
    assert model.rules_
    assert max(open_counts) <= n_jobs
    assert not open_environments


def test_the_values_of_native_options_are_not_saved(notices, tmp_path):
    for master in ("highs:random_seed=987654", backend("master", "highs", random_seed=987654)):
        RuleSetClassifier(master=master).fit(*notices).save(tmp_path / "m.json")
        assert "987654" not in (tmp_path / "m.json").read_text()


def test_proof_stages_time_each_search_once(monkeypatch):
    """Use a fake clock that only searches advance."""
    ticks = [0.0]
    for module in ("engine.column_generation", "pricing.cascade", "engine.stages"):
        monkeypatch.setattr(f"rulegen.{module}.perf_counter", lambda: ticks[0])

    class ClockAdvancingPricer:
        def search(self, problem, limits):
            ticks[0] += problem.literals.n_rows == 150
            return backend("pricer", "bitset").search(problem, limits)

    rng = np.random.default_rng(0)
    X, y = rng.random((150, 10)) < 0.5, rng.random(150) < 0.4
    model = RuleSetClassifier(
        max_complexity=10, max_length=2, prove=True, pricer=ClockAdvancingPricer()
    )
    seconds = model.fit(X, y).results_[True].seconds
    assert seconds == {"master": 0, "ClockAdvancingPricer": ticks[0], "finalizer": 0}


@requires_gurobi
def test_gurobi_licence_errors_state_the_cause(tmp_path, monkeypatch):
    try:
        backend("finalizer", "gurobi").solve(cases.build_covering_program(0, 30, 2100), Limits())
    except BackendError as error:  # a full licence solves it without an error
        assert "too large for Gurobi's size-limited licence" in str(error)
    (tmp_path / "gurobi.lic").write_text("TYPE=NODE\n")
    monkeypatch.setenv("GRB_LICENSE_FILE", str(tmp_path / "gurobi.lic"))
    with pytest.raises(BackendError, match="no usable licence"):
        backend("master", "gurobi:seed=12345")  # other options might share a running session


@pytest.mark.parametrize("order", [("highs", "glop"), ("glop", "highs")])
def test_highs_and_ortools_share_a_process_in_either_order(order):
    script = (
        "from rulegen.testing import check_backend;"
        f"assert all(r.passed for name in {order} for r in check_backend('master', name))"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
