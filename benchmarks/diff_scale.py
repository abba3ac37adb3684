"""The time of `rulegen.diff` at ten times the rows, and at ten times the rules."""

from functools import partial

import numpy as np
import pandas as pd

import rulegen
from measure import print_table, time_call
from rulegen.conditions import Above, AtMost
from rulegen.data.schema import NumberInput
from rulegen.model.content import Content, RuleListData, TrainingRecord
from rulegen.model.rule import Rule

COLUMNS = list("abcdefghij")
ROW_COUNT, RULE_COUNT, FACTOR = 20_000, 500, 10
RANGE_WIDTH = 0.02


def build_content(method, rule_count, seed):
    """Build random rules. Models of different seeds share almost none."""
    rng = np.random.default_rng(seed)
    rules = tuple(
        Rule(int(rng.integers(2)), (Above(name, low), AtMost(name, low + RANGE_WIDTH)))
        for name, low in zip(
            rng.choice(COLUMNS, rule_count).tolist(), rng.random(rule_count).tolist(), strict=True
        )
    )
    rule_list = RuleListData((0.5, 0.5), ({},) * rule_count) if method == "list" else None
    scoring, inputs = "first_match" if rule_list else "points", tuple(map(NumberInput, COLUMNS))
    return Content(
        (0, 1), inputs, rules, scoring, (0.6, 0.4), TrainingRecord(method), rule_list=rule_list
    )


def compare_contents(contents, X, y):
    return rulegen.diff(*map(rulegen.Model, contents), X, y)


def time_diff(method, row_count, rule_count):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((row_count, len(COLUMNS))), columns=COLUMNS)
    contents = [build_content(method, rule_count, seed) for seed in (1, 2)]
    return time_call(partial(compare_contents, contents, X, rng.integers(2, size=row_count)), 3)[1]


def measure_growth(method):
    seconds = time_diff(method, ROW_COUNT, RULE_COUNT)
    return {
        "Method": method,
        "Seconds": seconds,
        "Ratio at 10x rows": time_diff(method, FACTOR * ROW_COUNT, RULE_COUNT) / seconds,
        "Ratio at 10x rules": time_diff(method, ROW_COUNT, FACTOR * RULE_COUNT) / seconds,
    }


if __name__ == "__main__":
    print_table(map(measure_growth, ["rules", "list", "scorecard"]))
