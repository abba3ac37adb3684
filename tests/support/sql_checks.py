"""Small models, and assertions that their exported queries agree with `predict`."""

import pandas as pd
import pytest

from rulegen import InputError
from rulegen.conditions import parse_conditions
from rulegen.conditions.lexer import TokenStream
from rulegen.fitted_model import Model
from rulegen.model.content import Content, TrainingRecord
from rulegen.model.rule import Rule
from tests.support.engines import run_query


def assert_agrees(engine, model, frame, **options):
    predictions, probabilities = run_query(engine, model, frame, **options)
    expected = model.predict(frame)
    assert predictions == expected.tolist()
    is_predicted = model.classes_ == expected[:, None]
    assert probabilities == pytest.approx(model.predict_proba(frame)[is_predicted])


def build_model(schema, conditions):
    """Build a model whose probability identifies the subset of `conditions` that a cell meets."""
    rules = tuple(
        Rule(
            "yes", tuple(parse_conditions(TokenStream(text), {schema.name: schema})), 2**index / 500
        )
        for index, text in enumerate(conditions)
    )
    return Model(
        Content(("no", "yes"), (schema,), rules, "points", (1e-3, 0), TrainingRecord("test"))
    )


def build_frame(cells):
    return pd.DataFrame({"x": pd.Series(cells, dtype=object)})


def predict_cell(model, cell):
    """Return the prediction and its probability, or None if `predict` rejects `cell`."""
    frame = build_frame([cell])
    try:
        return model.predict(frame)[0], pytest.approx(model.predict_proba(frame).max())
    except InputError:
        return None


def assert_agrees_or_null(engine, model, clean_cells, other_cells=(), **options):
    """Check each cell against `predict`. Only `other_cells` may give NULL."""
    if engine == "postgresql":  # it cannot store NUL
        other_cells = [cell for cell in other_cells if "\0" not in str(cell)]
    cells = [*clean_cells, *other_cells]
    results = zip(*run_query(engine, model, build_frame(cells), **options), strict=True)
    for index, (cell, result) in enumerate(zip(cells, results, strict=True)):
        if index < len(clean_cells) or result != (None, None):
            assert result == predict_cell(model, cell), repr(cell)
