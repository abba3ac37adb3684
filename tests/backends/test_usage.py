"""Counting and recording the calls of backends."""

import copy
import json
import pickle

import pandas as pd
import pytest
from joblib import parallel_config

from rulegen import RuleSetClassifier, backend
from rulegen.backends.usage import UsageMeter
from rulegen.bench import record
from rulegen.engine.roles import CentralDualsMaster
from rulegen.plugin import Limits, Stack
from rulegen.testing import cases
from tests.support.paths import LOANS, NOTICES

FIT_NOTICES = ("fit", NOTICES, "--target", "Qcode", "--text", "message", "-o", "model.json")


def count_calls(meter):
    return {(usage.role, usage.name): usage.calls for usage in meter.collect_usage()}


def test_copies_of_backends_are_counted_by_role():
    meter, program = UsageMeter(), cases.build_covering_program(0)
    stack = meter.wrap_stack(Stack.of("bitset", "highs:seed=1", "scip", "beam"))
    for master in (stack.new_master(), copy.deepcopy(stack.master.with_central_duals())):
        master.load(program)
        master.solve(Limits())
    pickle.loads(pickle.dumps(stack)).finalizer.solve(program, Limits())
    stack.create_backend("finalizer", "highs").solve(program, Limits())
    stack.get_selection_stack().cascade.search(cases.build_search_problem(0), Limits())
    assert count_calls(meter) == {
        ("master", "highs"): 2,
        ("finalizer", "scip"): 1,
        ("finalizer", "highs"): 1,
        ("selection_pricer", "beam"): 1,
    }


def test_proxy_exposes_exactly_the_optional_methods_of_its_backend():
    stack = UsageMeter().wrap_stack(Stack.of(["beam", "bitset"], "highs"))
    assert [hasattr(pricer, "list_all") for pricer in stack.cascade.stages.values()] == [
        False,
        True,
    ]
    assert isinstance(stack.new_master(), CentralDualsMaster)
    assert not isinstance(stack.create_backend("master", "glop"), CentralDualsMaster)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("joblib_backend", ["threading", "loky", "multiprocessing"])
def test_call_counts_do_not_depend_on_the_workers(joblib_backend, notices):
    serial_meter, parallel_meter = UsageMeter(), UsageMeter()
    RuleSetClassifier().fit_through(serial_meter.wrap_stack, *notices)
    with parallel_config(joblib_backend):
        RuleSetClassifier(n_jobs=2).fit_through(parallel_meter.wrap_stack, *notices)
    expected = count_calls(serial_meter)
    assert expected["pricer", "bitset"] > 0
    assert count_calls(parallel_meter) == expected


def test_stats_report_unused_backend(cli):
    options = ("--pricer", "bitset", "--pricer", "scip:seed=1")
    assert "The pricer scip was not needed." in cli(*FIT_NOTICES, *options, "--stats")
    rows = json.loads(cli(*FIT_NOTICES, *options, "--json"))["statistics"]["backends"]
    by_key = {(row["role"], row["name"]): row for row in rows}
    assert (by_key["pricer", "scip"]["calls"], by_key["pricer", "scip"]["named"]) == (0, True)
    assert by_key["pricer", "bitset"]["calls"] > 0
    assert by_key["selection_pricer", "bitset"]["seconds"] > 0


def test_a_corpus_includes_the_searches_of_the_selection_pricer():
    searched = []

    class CountingPricer:
        def search(self, problem, limits):
            searched.append(problem.weights.tobytes())
            return backend("pricer", "beam").search(problem, limits)

    X = pd.read_csv(LOANS)
    corpus = record(RuleSetClassifier(selection_pricer=CountingPricer()), X, X.pop("outcome"), None)
    assert searched
    assert set(searched) <= {case.problem.weights.tobytes() for case in corpus.searches}
