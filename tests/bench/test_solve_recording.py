import math
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from rulegen import BackendError, InputError, backend, bench
from rulegen.bench.source_case import SourceBackend
from rulegen.plugin import Columns, Limits, Priced, Program, Row, Subproblem, solve_by_columns
from tests.support.paths import ROOT

ITEM_COUNT = 7
PAIRS = list(combinations(range(ITEM_COUNT), 2))
# Two cheap odd cycles make the LP fractional.
CHEAP_PAIRS = [(0, 1), (0, 2), (1, 2), (3, 4), (3, 5), (4, 5)]
COSTS = np.array([2.0 if pair in CHEAP_PAIRS else 9.0 + sum(pair) for pair in PAIRS])
MATRIX = np.array([[item in pair for pair in PAIRS] for item in range(ITEM_COUNT)], float)
HighsMaster = type(backend("master", "highs"))


def count_crossings(keys, payloads):
    return [[not key.isdisjoint(pair) for pair in payloads] for key in keys]


class OddSetSeparator:
    def separate(self, payloads, values):
        return [Row(count_crossings, frozenset(key), lower=2) for key in ((0, 1, 2), (3, 4, 5))]


class PairSource:
    """An exact source of the edges of a minimum-cost edge cover."""

    def __init__(self):
        self.calls = []

    def price(self, duals, limits, convexity_dual=None, row_duals=None):
        self.calls.append((duals.copy(), convexity_dual, row_duals))
        reduced_costs = COSTS - duals @ MATRIX
        for row, dual in (row_duals or {}).items():
            reduced_costs -= dual * np.array(count_crossings([row.key], PAIRS)[0])
        j = reduced_costs.argmin()
        columns = Columns.of(COSTS[j], MATRIX[:, [j]], integer=True, payloads=[PAIRS[j]])
        if convexity_dual is None:
            return Priced(columns, duals.sum() + ITEM_COUNT * min(0, reduced_costs[j]))
        return Priced(columns, reduced_costs[j])


class FixedSource:
    def __init__(self, result):
        self.result = result

    def price(self, duals, limits):
        return self.result


class LoadOnlyMaster:
    def __init__(self):
        self.master = backend("master", "highs")

    def load(self, program):
        self.master.load(program)

    def add(self, columns):
        self.master.add(columns)

    def solve(self, limits):
        return self.master.solve(limits)


def solve_cover(source, **options):
    program = Program.of_rows(np.ones(ITEM_COUNT), np.inf)
    return solve_by_columns(program, None, source, **options)[0]


def record_cover(source, **options):
    return bench.record_solve(lambda: solve_cover(source, **options), max_cases=None)


def list_modifications(corpus):
    return {step.modification.method for step in corpus.masters[0].steps if step.modification}


@pytest.fixture(scope="module")
def cut_corpus():
    return record_cover([Subproblem(PairSource(), 1, 7)], separator=OddSetSeparator())


@pytest.fixture(scope="module")
def branching_corpus():
    return record_cover([Subproblem(PairSource(), 1, 7)])


def test_recording_preserves_the_run_and_skips_calls_with_row_duals():
    sources, results = [PairSource(), PairSource()], []

    def solve_with(source):
        results.append(solve_cover([Subproblem(source, 0, 4)], separator=OddSetSeparator()))

    solve_with(sources[0])
    corpus = bench.record_solve(lambda: solve_with(sources[1]), max_cases=None, name="cover")
    assert results[0].objective == results[1].objective
    expected = [(tuple(duals), dual) for duals, dual, rows in sources[0].calls if not rows]
    assert 0 < len(expected) < len(sources[0].calls)
    assert sorted((tuple(c.duals), c.convexity_dual) for c in corpus.sources) == sorted(expected)
    assert {case.origin.data_set for case in corpus.sources} == {"cover"}


def test_saved_corpus_replays_on_incremental_and_reloading_masters(cut_corpus, tmp_path):
    cut_corpus.save(tmp_path / "corpus.npz")
    corpus = bench.Corpus.load(tmp_path / "corpus.npz")
    assert corpus.compute_digest() == cut_corpus.compute_digest()
    assert "add_rows" in list_modifications(corpus)
    report = bench.replay(corpus, ["highs", LoadOnlyMaster()], "master")
    assert [row.status for row in report.rows] == ["optimal", "optimal"]


def test_modifications_are_recorded_from_a_reloading_master():
    corpus = record_cover(PairSource(), separator=OddSetSeparator(), master=LoadOnlyMaster())
    assert "add_rows" in list_modifications(corpus)


@pytest.mark.parametrize("method", ["add_rows", "set_bounds"])
def test_master_with_wrong_modification_fails(method, cut_corpus, branching_corpus):
    class WrongMaster(HighsMaster):
        def add_rows(self, matrix, lower, upper):
            super().add_rows(matrix, lower - 1, upper)

        def set_bounds(self, indices, lower, upper):
            if method != "set_bounds":
                super().set_bounds(indices, lower, upper)

    (case,) = (cut_corpus if method == "add_rows" else branching_corpus).masters
    case.run_backend(HighsMaster(), Limits())
    with pytest.raises(BackendError, match=r"step \d+: its point violates"):
        case.run_backend(WrongMaster(), Limits())


def test_finalizer_program_is_recorded(branching_corpus):
    (case,) = branching_corpus.integers
    assert case.run_backend(backend("finalizer", "highs"), Limits()).value == case.known < math.inf


def test_source_with_invalid_bound_is_contradicted(branching_corpus):
    class NoImprovementSource:
        def price(self, duals, limits, convexity_dual):
            return Priced(None, convexity_dual)

    cases = branching_corpus.sources
    # Without recorded values, only the other source can contradict the bound.
    corpus = bench.Corpus(sources=tuple(replace(case, known=math.inf) for case in cases))
    sources = {"wrong": NoImprovementSource(), "exact": [Subproblem(PairSource())]}
    report = bench.replay_sources(corpus, sources)
    minima = [min(case.convexity_dual, *(COSTS - case.duals @ MATRIX)) for case in cases]
    assert [row.value for row in report.by_backend["exact"]] == pytest.approx(minima)
    assert {row.status for row in report.by_backend["exact"]} == {"optimal"}
    expected = [value < case.cutoff - 1e-6 for value, case in zip(minima, cases, strict=True)]
    assert any(expected)
    assert [row.status == "contradicted" for row in report.by_backend["wrong"]] == expected


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (Priced(Columns.of(-1e3, MATRIX[:, :1]), -999), "of its own column"),
        (Priced(Columns.of(1, np.ones((8, 1)))), "in row 7, but the program has 7 rows"),
        (Priced(Columns.of(math.nan, MATRIX[:, :1])), "not finite"),
        (Priced(Columns.of(1, MATRIX[:, :1], lower=1)), "exclude the value 0"),
        (Priced(Columns.of(1, np.ones((7, 1)))), "is_feasible rejects"),
        (Priced(None, math.nan), "the bound nan"),
    ],
)
def test_invalid_source_result_fails(branching_corpus, result, message):
    source = SourceBackend((FixedSource(result),), lambda columns: len(columns.rows) == 2)
    with pytest.raises(BackendError, match=message):
        branching_corpus.sources[0].run_backend(source, Limits())


@pytest.mark.parametrize("source", [PairSource(), [Subproblem(PairSource(), 1, 7)]])
def test_bound_above_recorded_value_fails(source):
    cases = [case for case in record_cover(source).sources if case.max_bound < math.inf]
    assert cases
    for case in cases:
        case.run_backend(SourceBackend((PairSource(),)), Limits())
        wrong_source = FixedSource(Priced(None, case.max_bound + 1))
        with pytest.raises(BackendError, match="that the recorded run attained"):
            case.run_backend(SourceBackend((wrong_source,)), Limits())


def test_only_first_solve_is_recorded():
    corpus = bench.record_solve(lambda: [solve_cover(PairSource()) for _ in range(2)])
    assert len(corpus.masters) == 1


def test_invalid_arguments_are_rejected():
    corpus = record_cover([Subproblem(PairSource(), 0, 2), Subproblem(PairSource(), 0, 2)])
    with pytest.raises(InputError, match="at least 2 subproblems, got 1"):
        bench.replay_sources(corpus, {"exact": PairSource()})
    with pytest.raises(InputError, match="instance with price, got 'beam'"):
        bench.replay_sources(corpus, {"beam": "beam"})
    with pytest.raises(InputError, match="no case for a column source"):
        bench.replay_sources(bench.Corpus(), {"exact": PairSource()})
    with pytest.raises(InputError, match="no call of solve_by_columns"):
        bench.record_solve(lambda: None)


@pytest.mark.parametrize(
    ("file_name", "role", "name"),
    [
        ("v1-corpus.npz", "pricer", "bitset"),
        ("v1-corpus.npz", "master", "highs"),
        ("v1-corpus.npz", "finalizer", "highs"),
        ("v2-corpus.npz", "master", "highs"),
    ],
)
def test_released_corpus_replays(file_name, role, name):
    cases = bench.Corpus.load(ROOT / "tests" / "released" / file_name).get_cases(role)
    assert cases
    for case in cases:
        measurement = case.run_backend(backend(role, name), Limits())
        assert measurement.value == pytest.approx(measurement.bound, abs=1e-5)


def test_released_duals_replay():
    corpus = bench.Corpus.load(ROOT / "tests" / "released" / "v2-corpus.npz")
    source = SourceBackend((PairSource(),))
    assert "add_rows" in list_modifications(corpus)
    assert len(corpus.sources) == 4
    for case in corpus.sources:
        assert case.run_backend(source, Limits()).value == pytest.approx(case.known)
