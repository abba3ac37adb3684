import csv
import json
import os
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from rulegen import InputError, RuleSetClassifier, backend, bench
from rulegen.bench.cases import IntegerCase, SearchCase
from rulegen.plugin import Limits, SearchResult, Solution, Status
from rulegen.testing import cases
from tests.support.outputs import parse_csv_records
from tests.support.paths import LOANS, NOTICES


def get_statuses(report, label):
    return [row.status for row in report.by_backend[label]]


def test_invalid_pricer_bound_is_contradicted(corpus):
    class InvalidBoundPricer:
        def search(self, problem, limits):
            return SearchResult([], bound=problem.cutoff)

    assert bench.replay(corpus, [InvalidBoundPricer()]).contradicted
    report = bench.replay(corpus, [InvalidBoundPricer(), "bitset"])
    expected = [case.known < case.problem.cutoff for case in corpus.searches]
    statuses = get_statuses(report, "InvalidBoundPricer")
    assert [status == "contradicted" for status in statuses] == expected
    assert set(get_statuses(report, "bitset")) == {"optimal"}
    assert report.summarize_backends()[0].backend == "bitset"


def test_valid_bound_above_the_cutoff_is_not_contradicted():
    problem = cases.build_search_problem(0)
    problem = replace(problem, cutoff=problem.offset - abs(problem.weights).sum() - 1)
    report = bench.replay(bench.Corpus((SearchCase(problem),)), ["highs", "beam"])
    assert get_statuses(report, "highs") == ["optimal"]


def test_crash_timeout_and_exception_are_reported_as_rows(monkeypatch):
    corpus = bench.Corpus(tuple(SearchCase(cases.build_search_problem(seed)) for seed in range(4)))
    monkeypatch.setattr("rulegen.bench.worker._GRACE_SECONDS", 2)
    case_keys = [case.problem.weights.tobytes() for case in corpus.searches]
    # Solved here, so that loading kernels in the worker cannot exceed the time limit.
    first_result = backend("pricer", "bitset").search(corpus.searches[0].problem, Limits())

    class FaultyPricer:
        def search(self, problem, limits):
            index = case_keys.index(problem.weights.tobytes())
            if index == 1:
                os._exit(3)
            time.sleep(60 * (index == 2))
            return first_result if index < 3 else 1 / 0

    report = bench.replay(corpus, [FaultyPricer()], time_limit=0.5)
    assert get_statuses(report, "FaultyPricer") == ["optimal", "crashed", "time limit", "failed"]


def test_finalizer_with_wrong_objective_fails():
    class WrongObjectiveFinalizer:
        def solve(self, program, limits, start=None):
            return Solution(Status.OPTIMAL, 0.0, cases.build_empty_cover(program))

    program = cases.build_covering_program(0)
    corpus = bench.Corpus(integers=(IntegerCase(program, None),))
    report = bench.replay(corpus, [WrongObjectiveFinalizer(), "highs"], "finalizer")
    assert [row.status for row in report.rows] == ["failed", "optimal"]
    assert report.best == pytest.approx([cases.compute_covering_optimum(program)])


def test_master_with_wrong_duals_fails():
    X = pd.read_csv(LOANS)
    corpus = bench.record(
        RuleSetClassifier(max_complexity=6, max_iterations=3), X, X.pop("outcome")
    )

    class NegatedDualsMaster(type(backend("master", "highs"))):
        def solve(self, limits):
            solution = super().solve(limits)
            return replace(solution, duals=-solution.duals)

    report = bench.replay(corpus, [NegatedDualsMaster(), "highs"], "master")
    correct, faulty = report.summarize_backends()
    assert (correct.backend, correct.solved) == ("highs", 1)
    assert (faulty.solved, faulty.failed) == (0, 1)


def test_empty_pricer_ranks_last_and_falls_through_in_cascade(corpus):
    class EmptyPricer:
        def search(self, problem, limits):
            return SearchResult()

    pricers = [EmptyPricer(), "enumeration+bitset", [EmptyPricer(), "bitset"]]
    summaries = bench.replay(corpus, pricers).summarize_backends()
    assert summaries[-1].backend == "EmptyPricer"
    assert summaries[-1].solved < 4
    assert summaries[-1].ratio > 1
    assert {summary.backend: summary.proved for summary in summaries}["EmptyPricer+bitset"] == 4


def test_replay_resumes_from_truncated_journal(corpus, tmp_path):
    first = bench.replay(corpus, ["bitset"], output_directory=tmp_path)
    journal = tmp_path / "journal.jsonl"
    journal.write_bytes(journal.read_bytes()[:-20])
    second = bench.replay(corpus, ["bitset"], output_directory=tmp_path)
    row_pairs = zip(first.rows, second.rows, strict=True)
    assert [old.seconds == new.seconds for old, new in row_pairs] == [True, True, True, False]
    with pytest.raises(InputError, match=r"time_limit=5\.0 \(now 1\)"):
        bench.replay(corpus, ["bitset"], output_directory=tmp_path, time_limit=1)


def test_replay_command_writes_tables_and_plots(cli):
    data = (NOTICES, "--target", "Qcode", "--text", "message")
    # A default fit also prices in local search, where a case has no iteration.
    cli("bench", "record", *data, "--as-published", "--max-cases", 3, "-o", "corpus.npz")
    output = cli(
        "bench", "replay", "corpus.npz", "--pricer", "bitset", "--pricer", "highs", "-o", "out"
    )
    assert "solved" in output
    with Path("out/summary.csv").open() as stream:
        assert [row["proved"] for row in csv.DictReader(stream)] == ["3", "3"]
    assert "highspy" in json.loads(Path("out/results.json").read_text())["versions"]
    assert all(len(list(Path("out").glob(f"*.{suffix}"))) == 3 for suffix in ("png", "svg", "pdf"))
    assert "CPU time" in output
    assert "| bitset | 3 | 3 | 3 |" in Path("out/summary.md").read_text()
    assert "bitset & 3 & 3 & 3 &" in Path("out/summary.tex").read_text()
    for row in parse_csv_records(Path("out/results.csv").read_text()):
        assert row["data_set"] == "notices.csv"
        assert len(row["label"]) == 4
        assert int(row["iteration"]) >= 1
        assert float(row["cpu_seconds"]) > 0
    masters = ("--master", "highs", "--master", "glop", "--json")
    summaries = json.loads(cli("bench", "replay", "corpus.npz", *masters))["summary"]
    assert [summary["proved"] for summary in summaries] == [3, 3]
