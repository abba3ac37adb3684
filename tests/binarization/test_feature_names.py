"""Feature names of `Binarizer` in scikit-learn pipelines."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from rulegen import (
    Binarizer,
    InputError,
)
from tests.support.paths import LOANS


def read_loans():
    X = pd.read_csv(LOANS)
    return X, X.pop("outcome")


@pytest.mark.parametrize("columns", [["income", "debt_ratio"], ["x1", "x0"]])
def test_feature_names_pass_through_pipeline(columns):
    X, y = read_loans()
    X = X[["income", "debt_ratio"]].dropna().set_axis(columns, axis=1)
    y = y[X.index]
    expected = Binarizer().fit(X, y).get_feature_names_out().tolist()
    pipeline = make_pipeline(SimpleImputer(), Binarizer()).fit(X, y)
    assert pipeline.get_feature_names_out().tolist() == expected


def test_input_features_rename_any_unnamed_input():
    matrix = np.array([[0, 1], [1, 0], [1, 1]] * 4)
    for X in (sparse.csr_array(matrix), pd.DataFrame(matrix)):
        names = Binarizer().fit(X).get_feature_names_out(["left", "right"])
        assert {name.split()[0] for name in names} == {"left", "right"}
    notes = pd.DataFrame({"note": ["runway closed", "taxiway open"] * 6})
    transformer = make_column_transformer((Binarizer(), ["note"])).fit(notes)
    assert all("note" in name for name in transformer.get_feature_names_out())
    names = Binarizer().fit(notes.note.tolist()).get_feature_names_out(["note"])
    assert 'note contains "runway"' in names


@pytest.mark.parametrize(
    ("input_features", "message"),
    [(["a"], r"length equal to the number of features \(2\), got 1"), (["b", "a"], "not equal")],
)
def test_mismatched_input_features_are_rejected(input_features, message):
    binarizer = Binarizer().fit(pd.DataFrame({"a": [1, 2, 3], "b": [3, 1, 2]}))
    with pytest.raises(InputError, match=message):
        binarizer.get_feature_names_out(input_features)
