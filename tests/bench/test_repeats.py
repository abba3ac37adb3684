import json
import os
from dataclasses import replace
from pathlib import Path

import pytest

from rulegen import InputError, bench
from rulegen.bench.cases import SearchCase
from rulegen.bench.sweeps import expand_sweeps
from rulegen.testing import cases
from tests.support.outputs import parse_csv_records


def build_corpus(*seeds):
    return bench.Corpus(tuple(SearchCase(cases.build_search_problem(seed)) for seed in seeds))


def test_repeats_are_interleaved_in_new_processes_and_resume(tmp_path):
    class ProcessIdPricer:
        def search(self, problem, limits):
            raise ValueError(os.getpid())

    arguments = build_corpus(0, 1), {"a": ProcessIdPricer(), "b": ProcessIdPricer()}
    first = bench.replay(*arguments, output_directory=tmp_path)
    second = bench.replay(*arguments, output_directory=tmp_path, repeats=2)
    resumed_rows = [replace(row, history=()) for row in second.rows if row.repeat == 0]
    assert resumed_rows == first.rows
    assert len({row.detail for row in second.rows}) == 4
    _, *entries = map(json.loads, (tmp_path / "journal.jsonl").read_text().splitlines())
    assert [entry["case"] for entry in entries] == [0, 0, 1, 1] * 2


def test_backend_thread_option_selects_wall_time():
    assert bench.replay(build_corpus(0), ["highs:threads=2"]).ranked_by == "wall time"


def test_thread_count_reaches_the_limits():
    class ThreadCountPricer:
        def search(self, problem, limits):
            raise ValueError(limits.threads)

    report = bench.replay(build_corpus(0), [ThreadCountPricer()], threads=2)
    assert (report.rows[0].detail, report.ranked_by) == ("ValueError: 2", "wall time")


def test_invalid_repeats_and_empty_corpus_list_are_rejected():
    with pytest.raises(InputError, match="repeats"):
        bench.replay(build_corpus(0), ["bitset"], repeats=0)
    with pytest.raises(InputError, match="at least one corpus"):
        bench.replay([], ["bitset"])


def test_sweep_expands_to_all_combinations():
    assert expand_sweeps(["a:x=1|1e+6,z=0+b:y=p|q", "c"]) == [
        *(f"a:x={x},z=0+b:y={y}" for x in ("1", "1e+6") for y in "pq"),
        "c",
    ]


@pytest.mark.parametrize("spec", ["beam|bitset", "beam:width=1|", "beam:a|b=1"])
def test_malformed_sweep_is_rejected(spec):
    with pytest.raises(InputError, match="sweep must have the form"):
        expand_sweeps([spec])


def test_command_sweeps_options_over_several_corpora(cli):
    build_corpus(0).save("first.npz")
    build_corpus(1, 2).save("second.npz")
    arguments = ("--pricer", "beam:width=1|4", "--repeats", 2, "-o", "out")
    assert "95% CI" in cli("bench", "replay", "first.npz", "second.npz", *arguments)
    assert len(parse_csv_records(Path("out/results.csv").read_text())) == 2 * 3 * 2
    summaries = parse_csv_records(Path("out/data_sets.csv").read_text())
    assert {(row["data_set"], row["backend"], row["cases"]) for row in summaries} == {
        (name, f"beam:width={width}", case_count)
        for name, case_count in (("first.npz", "1"), ("second.npz", "2"))
        for width in (1, 4)
    }
    assert all(float(row["ratio_lower"]) <= float(row["ratio_upper"]) for row in summaries)
    assert Path("out/quality.png").exists()
