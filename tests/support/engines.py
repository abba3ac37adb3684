"""Execution of exported queries on real database engines."""

import os
import sqlite3
from contextlib import closing

import duckdb
import pandas as pd
import psycopg
import pytest

ENGINES = ("sqlite", "duckdb", "postgresql")
_SQL_TYPES = {"f": "DOUBLE PRECISION", "i": "BIGINT", "b": "BOOLEAN", "M": "TIMESTAMP"}


def connect_database(engine):
    """Return a context manager for a connection whose changes are discarded."""
    if engine != "postgresql":
        return closing((sqlite3 if engine == "sqlite" else duckdb).connect(":memory:"))
    if "RULEGEN_POSTGRESQL" not in os.environ:
        pytest.skip("needs a PostgreSQL server; set RULEGEN_POSTGRESQL to its connection string")
    connection = psycopg.connect(os.environ["RULEGEN_POSTGRESQL"], cursor_factory=psycopg.RawCursor)
    return closing(connection)


def _quote_identifier(name):
    return '"' + name.replace('"', '""') + '"'


def _convert_cell(value, engine):
    if isinstance(value, pd.Timestamp):
        value = value.to_pydatetime()
    if engine == "sqlite" and hasattr(value, "isoformat"):
        return None if pd.isna(value) else str(value)
    return None if pd.isna(value) else value


def run_query(
    engine,
    model,
    frame,
    table="t",
    sql_type=None,
    setup=(),
    output_names=("prediction", "probability"),
):
    """Return the columns `output_names` of the model's query, in row order.

    `sql_type` overrides the type of all columns. The `setup` statements run first.
    """
    types = {
        name: sql_type or _SQL_TYPES.get(dtype.kind, "TEXT") for name, dtype in frame.dtypes.items()
    }
    types["row_index"] = "BIGINT"
    columns = ", ".join(f"{_quote_identifier(name)} {types[name]}" for name in types)
    parameters = ", ".join(
        "?" if engine == "sqlite" else f"${index + 1}" for index in range(len(types))
    )
    rows = [
        [*(_convert_cell(cell, engine) for cell in row), index]
        for index, row in enumerate(frame.astype(object).to_numpy())
    ]
    with connect_database(engine) as connection:
        # psycopg parses timestamps in text format only under the default DateStyle.
        cursor = connection.cursor(binary=True) if engine == "postgresql" else connection.cursor()
        for statement in setup:
            cursor.execute(statement)
        cursor.execute(f"CREATE TEMPORARY TABLE {_quote_identifier(table)} ({columns})")
        cursor.executemany(f"INSERT INTO {_quote_identifier(table)} VALUES ({parameters})", rows)
        results = cursor.execute(model.to_sql(table, engine)).fetchall()
        outputs = ["prediction", "probability"]
        outputs += ["positive_probability"] * (len(model.classes_) == 2)
        assert [column[0] for column in cursor.description] == [*types, *outputs]
    _, *columns = zip(*sorted(row[len(types) - 1 :] for row in results), strict=True)
    return tuple(list(columns[outputs.index(name)]) for name in output_names)
