"""pytest-benchmark cases for each backend and for end-to-end fits. They assert no timing."""

import os

import numpy as np
import pytest

import datasets
import generated
import rulegen
from rulegen import RuleSetClassifier, backend, bench
from rulegen.plugin import Limits

PRICERS = ["bitset", "beam", "boundary", "enumeration", "cpsat", "scip", "gurobi", "highs"]
ESTIMATORS = ["RuleSetClassifier", "LADClassifier", "ScorecardClassifier"]


@pytest.fixture(scope="module")
def texts():
    if "RULEGEN_DATA" not in os.environ:
        return generated.generate_texts(1500, 20)
    train = datasets.load_notam()[0]
    return train.message, train.Qcode


@pytest.fixture(scope="module")
def table():
    if "RULEGEN_DATA" not in os.environ:
        return generated.generate_table(3000, 10)
    return datasets.load_table("spambase")


@pytest.fixture(scope="module")
def text_corpus(texts):
    return bench.record(RuleSetClassifier.as_published(), *texts)


@pytest.fixture(scope="module")
def table_corpus(table):
    X, y = table
    return bench.record(RuleSetClassifier(), X[::10], y[::10])


def create_backend(role, name):
    if name == "gurobi":
        pytest.importorskip("gurobipy")
    return backend(role, name)


@pytest.mark.parametrize("name", PRICERS)
def test_pricer(benchmark, text_corpus, name):
    problem = min(text_corpus.searches, key=lambda case: len(case.problem.allowed)).problem
    optimum = backend("pricer", "bitset").search(problem, Limits()).bound
    result = benchmark(create_backend("pricer", name).search, problem, Limits())
    assert (problem.values(result.conjunctions) >= optimum - 1e-6).all()
    assert result.bound <= optimum + 1e-4


@pytest.mark.parametrize("name", ["highs", "glop", "gurobi"])
def test_master(benchmark, table_corpus, name):
    program, master = table_corpus.integers[0].program, create_backend("master", name)

    def solve_program():
        master.load(program)
        return master.solve(Limits())

    assert np.isfinite(benchmark(solve_program).duals).all()


@pytest.mark.parametrize("name", ["local", "highs", "scip", "cpsat", "gurobi"])
def test_finalizer(benchmark, table_corpus, name):
    case, finalizer = table_corpus.integers[0], create_backend("finalizer", name)
    solution = benchmark(lambda: finalizer.solve(case.program, Limits.after(10), case.start))
    assert case.program.is_feasible(solution.values)


@pytest.mark.parametrize("data", ["texts", "table"])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_fit(benchmark, request, name, data):
    assert benchmark(getattr(rulegen, name)().fit, *request.getfixturevalue(data)).rules_
