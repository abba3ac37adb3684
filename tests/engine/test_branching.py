import runpy
from dataclasses import dataclass
from functools import cache
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulegen import BackendError
from rulegen.plugin import Columns, Priced, Program, solve_by_columns
from tests.support.paths import ROOT
from tests.support.strategies import random_generators

example = runpy.run_path(ROOT / "examples" / "assignment.py")


@settings(max_examples=60)
@given(
    random_generators,
    st.sampled_from([{}, {"smoothing": 0.5, "master": "glop"}, {"finalizer": "highs"}]),
)
def test_branch_and_price_equals_brute_force(rng, options):
    costs, weights = rng.integers(1, 30, (3, 7)), rng.integers(2, 12, (3, 7))
    capacities, jobs = rng.integers(9, 19, 3), np.arange(7)
    choices = np.array(list(product(range(3), repeat=7)))
    loads = [(weights[choices, jobs] * (choices == machine)).sum(axis=1) for machine in range(3)]
    fits = (np.column_stack(loads) <= capacities).all(axis=1)
    optimum = costs[choices, jobs].sum(axis=1)[fits].astype(float).min(initial=np.inf)
    result, assignment = example["assign_jobs"](costs, weights, capacities, **options)
    assert result.objective == optimum
    assert result.optimal == np.isfinite(optimum)
    if result.optimal:
        assert (
            sum(costs[machine, machine_jobs].sum() for machine, machine_jobs in assignment.items())
            == optimum
        )


@pytest.mark.parametrize(("name", "optimum"), [("gap_c05100", 1931), ("gap_c20100", 1243)])
def test_the_published_assignment_optima_are_proved(name, optimum, data_directory):
    (path,) = (data_directory / "programs").glob(f"{name}*")
    result, _ = example["assign_jobs"](*example["read_instance"](path))
    assert (result.objective, result.optimal) == (optimum, True)


@dataclass
class Coloring:
    """Columns are sets of queens that do not attack each other. Ryan and Foster's branching."""

    sets: np.ndarray  # all of them, each as a flag for every square

    def price(self, duals, limits):
        dual_values = self.sets @ duals
        best = [j for j in np.argsort(-dual_values)[:20] if dual_values[j] > 1 + 1e-9]
        columns = Columns.of(1, self.sets[best].T, integer=True, payloads=list(self.sets[best]))
        return Priced(columns, duals.sum() / max(1, dual_values.max(initial=0)))

    def branch(self, payloads, values):
        together = (np.array(payloads).T * values) @ np.array(payloads)
        first, second = np.unravel_index(np.abs(together - 0.5).argmin(), together.shape)
        return [(first, second, True), (first, second, False)]

    def allows(self, decision, payload):
        first, second, are_together = decision
        count = payload[..., first] + payload[..., second]
        return count != 1 if are_together else count != 2

    def source(self, decisions):
        indices = np.arange(len(self.sets))
        for first, second, are_together in decisions:
            pairs = self.sets[indices[:, None], [first, second]]
            indices = indices[self.allows((0, 1, are_together), pairs)]
        return type(self)(self.sets[indices])


@cache
def list_independent_sets(size):
    def is_attacking(first, second):
        rows, columns = (
            abs(a - b) for a, b in zip(divmod(first, size), divmod(second, size), strict=True)
        )
        return not rows or not columns or rows == columns

    squares = range(size * size)
    compatible = {pair for pair in combinations(squares, 2) if not is_attacking(*pair)}
    sets = [((square,), [s for s in squares if (square, s) in compatible]) for square in squares]
    for members, free in sets:
        sets += [((*members, s), [t for t in free if (s, t) in compatible]) for s in free]
    flags = np.zeros((len(sets), size * size))
    for row, (members, _) in enumerate(sets):
        flags[row, list(members)] = 1
    return flags


def color_queens(size, kind=Coloring, **options):
    problem, rows = kind(list_independent_sets(size)), Program.of_rows(1, np.ones(size * size))
    return solve_by_columns(rows, None, problem, cost_step=1, branching=problem, **options)


def test_queen8_8_needs_nine_colours():
    result, program, values = color_queens(8, finalizer=None)
    assert (result.objective, result.optimal) == (9, True)
    assert result.relaxation == pytest.approx(76 / 9)  # its fractional chromatic number
    classes = np.array([program.columns.payloads[j] for j in np.flatnonzero(values)])
    assert (classes.sum(axis=0) == 1).all()


def test_an_inconsistent_branching_raises_an_error():
    class IgnoringDecisions(Coloring):
        def source(self, decisions):
            return self

    class AllowingEverything(Coloring):
        def allows(self, decision, payload):
            return True

    for kind, message in [
        (IgnoringDecisions, "ignored a decision"),
        (AllowingEverything, "does not cut off"),
    ]:
        with pytest.raises(BackendError, match=message):
            color_queens(8, kind, finalizer=None, diving=False)
