import runpy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rulegen import BackendError, InputError, RuleSetClassifier
from rulegen.engine.column_generation import generate_columns
from rulegen.engine.finalizing import finalize
from rulegen.engine.result import Stop
from rulegen.plugin import (
    Columns,
    LevelledOff,
    Limits,
    MaxIterations,
    Priced,
    Program,
    Progress,
    Solution,
    Status,
    solve_by_columns,
)
from tests.support.paths import LOANS, ROOT

cutting_stock = runpy.run_path(ROOT / "examples" / "cutting_stock.py")
cut_rolls, Patterns = cutting_stock["cut_rolls"], cutting_stock["Patterns"]
# Chvatal, Linear Programming, chapter 13: the LP needs 452.25 rolls, and the best plan 453.
TEXTBOOK = (100, [45, 36, 31, 14], [97, 610, 395, 211])


@pytest.mark.parametrize(
    "options",
    [{}, {"smoothing": 0.7}, {"master": "glop", "finalizer": "scip"}, {"diving": False}],
)
def test_cutting_stock_reaches_the_textbook_optimum(options):
    result, program, rolls = cut_rolls(*TEXTBOOK, **options)
    assert result.stop is Stop.CONVERGED
    assert result.relaxation == pytest.approx(452.25)
    assert (result.objective, result.lower_bound, result.optimal) == (453, 453, True)
    assert program.is_feasible(rolls)


@pytest.mark.parametrize(
    ("options", "stop"),
    [({"max_iterations": 1}, Stop.ITERATION_LIMIT), ({"limits": Limits(0)}, Stop.TIME_LIMIT)],
)
def test_a_limit_leaves_a_feasible_plan_and_a_valid_bound(options, stop):
    result, program, rolls = cut_rolls(*TEXTBOOK, **options)
    assert result.stop is stop
    assert result.lower_bound <= 453 <= result.objective
    assert program.is_feasible(rolls)


class ScriptedBackend:
    """A master and a column source that give prepared results."""

    def __init__(self, objectives, priced):
        self.objectives, self.priced = iter(objectives), iter(priced)

    def add(self, columns):
        pass

    def relax(self, limits):
        return Solution(Status.OPTIMAL, next(self.objectives)), "duals of any type"

    def price(self, duals, limits):
        assert duals == "duals of any type"
        return next(self.priced)


def test_finding_nothing_without_a_bound_is_a_stall():
    script = ScriptedBackend([9, 7], [Priced(["a"], 3, {"x": 1}, {"x": 0.5}), Priced([], 2)])
    relaxation = generate_columns(script, script, Limits())
    assert (relaxation.stop, relaxation.bound) == (Stop.STALLED, 3)
    assert relaxation.iterations[0].columns == {"x": 1}
    assert set(relaxation.iterations[0].seconds) == {"master", "x"}


def test_an_infeasible_finalizer_solution_is_an_error():
    class InfeasibleFinalizer:
        def solve(self, program, limits, start):
            return Solution(Status.OPTIMAL, 0, np.zeros(1))

    program = Program(Columns.of(1, [[1]]), np.ones(1), np.full(1, np.inf))
    with pytest.raises(BackendError, match="InfeasibleFinalizer returned an infeasible"):
        finalize(InfeasibleFinalizer(), program, Limits(), np.ones(1))


@pytest.mark.parametrize(
    ("stop", "callback", "solve_count", "expected_stop"),
    [
        (MaxIterations(2), None, 3, Stop.ITERATION_LIMIT),
        (LevelledOff(patience=2, least_share=0.1), None, 4, Stop.ITERATION_LIMIT),
        (None, lambda iteration: iteration.objective < 8, 2, Stop.CALLBACK),
    ],
)
def test_stopping_rules_and_callbacks_end_the_loop(stop, callback, solve_count, expected_stop):
    script = ScriptedBackend([9, 7, 6.9, 6.8, 1], [Priced(["a"])] * 5)
    relaxation = generate_columns(script, script, Limits(), stop, [callback] if callback else [])
    assert (len(relaxation.iterations), relaxation.stop) == (solve_count, expected_stop)


class ModifiedSource:
    """The cutting-stock source, with its results changed."""

    def __init__(self, modify, unit=1.0):
        self.modify, self.unit = modify, unit
        self.patterns = Patterns(TEXTBOOK[0], np.array(TEXTBOOK[1]), np.array(TEXTBOOK[2], float))

    def price(self, duals, limits):
        priced = self.patterns.price(duals / self.unit, limits)
        columns = priced.columns and replace(priced.columns, costs=priced.columns.costs * self.unit)
        return self.modify(Priced(columns, priced.bound * self.unit))


def solve(source, start=None, **options):
    return solve_by_columns(Program.of_rows(TEXTBOOK[2], np.inf), start, source, **options)


@pytest.mark.parametrize("unit", [1e-8, 1e-3, 1.0, 1e12])
@pytest.mark.parametrize("master", ["highs", "glop"])
def test_no_start_is_needed_and_the_unit_of_cost_changes_nothing(unit, master):
    result, program, rolls = solve(ModifiedSource(lambda priced: priced, unit), master=master)
    assert result.objective / unit == pytest.approx(453)
    assert result.lower_bound / unit == pytest.approx(452.25)
    assert not result.optimal  # nothing has said that costs come in steps
    assert program.is_feasible(rolls)


@pytest.mark.parametrize("weight", [1e-9, 1e12])
def test_the_unit_of_weight_changes_no_rule(weight):
    X = pd.read_csv(LOANS)
    y, settings = X.pop("outcome"), {"max_complexity": 6, "max_length": 2, "prove": True}
    plain = RuleSetClassifier(**settings).fit(X, y)
    scaled = RuleSetClassifier(**settings).fit(X, y, sample_weight=np.full(len(y), weight))
    assert list(map(str, scaled.rules_)) == list(map(str, plain.rules_))
    (result,), (expected,) = scaled.results_.values(), plain.results_.values()
    assert result.optimal
    assert result.objective / weight == pytest.approx(expected.objective)


def test_a_false_bound_or_start_is_an_error_that_names_it():
    with pytest.raises(BackendError, match="source ModifiedSource returned the lower bound"):
        solve(ModifiedSource(lambda priced: replace(priced, bound=2 * priced.bound)))
    first = Program(Columns.of(1.0, np.eye(4), integer=True), np.ones(4), np.full(4, np.inf))
    with pytest.raises(InputError, match="start is not an integer solution"):
        solve_by_columns(
            first, np.zeros(4), ModifiedSource(lambda priced: priced), finalizer="local"
        )


def test_a_source_that_repeats_itself_is_stopped_with_the_reason():
    same = Priced(Columns.of(1.0, np.ones((4, 1)), integer=True))
    result, _, _ = solve(ModifiedSource(lambda priced: same))
    assert (result.stop, result.objective, result.optimal) == (Stop.STALLED, 610, False)
    assert "ModifiedSource returned only columns that the master already has" in result.reason


def test_unsatisfiable_rows_give_no_solution():
    result, _, values = solve(
        ModifiedSource(lambda priced: Priced(Columns.of(1.0, np.eye(4)[:, :3])))
    )
    assert (result.stop, result.objective, values) == (Stop.INFEASIBLE, np.inf, None)


@pytest.mark.parametrize("level", [5.0, 0.0, -5.0])
def test_an_objective_of_any_sign_can_level_off(level):
    rule = LevelledOff(patience=2, least_share=0.01)
    assert rule(Progress([level] * 4, -99))
    assert not rule(Progress([level + 3, level + 2, level + 1, level], -99))
