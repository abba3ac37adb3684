"""Parse the outputs of commands and queries."""

import csv
import io
import sqlite3
from contextlib import closing


def parse_csv_records(text):
    """Parse the CSV `text` into one dict per row."""
    return list(csv.DictReader(io.StringIO(text, newline="")))


def predict_with_sqlite(query, frame, name="t"):
    """Run the exported `query` in SQLite on `frame`, and return its prediction column."""
    with closing(sqlite3.connect(":memory:")) as database:
        frame.to_sql(name, database, index=False)
        database.row_factory = sqlite3.Row
        return [row["prediction"] for row in database.execute(query)]
