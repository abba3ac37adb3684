import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier

from rulegen import Binarizer, InputError
from rulegen.binarization.threshold_rounding import find_shortest_decimal
from tests.support.strategies import random_generators

finite_floats = st.floats(-1e12, 1e12)


def get_thresholds(binarizer):
    return [condition.value for condition in binarizer.conditions_ if condition.operator == "<="]


@given(finite_floats, finite_floats)
def test_threshold_separates_its_neighbours(low, high):
    assume(low < high)
    assert low <= find_shortest_decimal(low, high) < high


@given(st.integers(-5000, 5000), st.integers(1, 300))
def test_threshold_has_minimal_decimals(low, width):
    def count_decimals(thousandths):
        return next(digits for digits in range(4) if thousandths % 10 ** (3 - digits) == 0)

    cut = find_shortest_decimal(low / 1000, (low + width) / 1000)
    assert count_decimals(round(cut * 1000)) == min(map(count_decimals, range(low, low + width)))


@given(random_generators)
def test_first_entropy_cut_matches_a_decision_stump(rng):
    x = rng.permutation(200).astype(float)[:, None]
    y = (x[:, 0] > rng.integers(40, 160)) ^ (rng.random(200) < 0.05)
    tree = DecisionTreeClassifier(criterion="entropy", max_depth=1).fit(x, y)
    (cut,) = get_thresholds(Binarizer(max_cuts=1).fit(x, y))
    assert cut == pytest.approx(tree.tree_.threshold[0], abs=4)


@given(random_generators)
def test_cuts_of_a_mostly_zero_column_are_invariant_to_a_shift(rng):
    x = rng.integers(-20, 20, (300, 1)) * (rng.random((300, 1)) < 0.3) * 1.0
    y = np.digitize(x[:, 0] + rng.normal(0, 4, 300), [-3, 3])
    x[:5] = np.nan
    actual, expected = (
        Binarizer(max_cuts=4, numeric="x").fit_transform(pd.DataFrame({"x": values[:, 0]}), y)
        for values in (x, x + 100)
    )
    assert np.array_equal(actual, expected)


def test_quantiles_and_midpoints():
    x = np.arange(1.0, 101)[:, None]
    assert get_thresholds(Binarizer(cuts="quantiles", max_cuts=3).fit(x)) == [25, 50, 75]
    assert len(get_thresholds(Binarizer(cuts="midpoints").fit(x))) == 99


def test_zones_merge_over_an_outlier():
    y = np.repeat([0, 1, 0, 1], [20, 1, 20, 30])
    assert get_thresholds(Binarizer(cuts="zones").fit(np.arange(71.0)[:, None], y)) == [40]


def test_intervals_and_category_sets():
    frame = pd.DataFrame({"x": [1, 2, 3, 4] * 2, "c": list("pqrs") * 2})
    binarizer = Binarizer(intervals=True, category_sets=True).fit(frame, [0, 1, 0, 1] * 2)
    columns = dict(
        zip(binarizer.get_feature_names_out(), binarizer.transform(frame).T, strict=True)
    )
    assert columns["1 < x <= 3"].tolist() == [False, True, True, False] * 2
    assert columns["c in {q, s}"].tolist() == [False, True] * 4


def test_missing_value_satisfies_only_is_missing():
    frame = pd.DataFrame({"x": [1, 2, 3, None], "c": ["p", "q", "r", None]})
    binarizer = Binarizer().fit(frame)
    true_conditions = binarizer.get_feature_names_out()[binarizer.transform(frame)[3]]
    assert true_conditions.tolist() == ["x is missing", "c is missing"]


def test_text_in_a_numeric_column_raises():
    with pytest.raises(InputError, match="contains numbers, but also 'twelve'"):
        Binarizer().fit(pd.DataFrame({"x": [*map(str, range(30)), "twelve"]}))
