"""The public `Model`: a predictor with its exports, which load on first use."""

from typing import Any

import numpy as np
lazy import pandas as pd  # not a dependency: only `rule_frame` needs it

from rulegen.common.atomic_write import FilePath
from rulegen.common.bitsets import find_set_bits
from rulegen.export.frames import CoveredRows, generate_rule_rows, get_rule_columns
from rulegen.model import file
from rulegen.model.predictor import Predictor
lazy from rulegen.export.card_text import format_card
lazy from rulegen.export.html import render_notebook_html
lazy from rulegen.export.sql.query import build_query
lazy from rulegen.export.text import format_listing, format_rule_list


class Model(Predictor):
    """A fitted rule model that predicts, ranks and explains using only NumPy.

    Rows may be given in any form that the estimators accept.

    Parameters
    ----------
    content
        The model as plain data; also available as an attribute.

    Attributes
    ----------
    classes_
        The labels, in the order of `predict_proba`'s columns.
    rules_
        All rules, grouped by class or, for a rule list, in list order.
    """

    def rule_frame(self) -> Any:
        """Return a pandas DataFrame of each rule's label, conditions, weight and statistics."""
        frame = pd.DataFrame(
            generate_rule_rows(self.content), columns=get_rule_columns(self.content)
        )
        return frame.set_index("rule")

    def covered_rows(self, X: Any) -> CoveredRows:
        """Return the rows on which each rule fires, and the rows on which none does.

        In a rule list, a row counts only for the first rule that fires.

        Parameters
        ----------
        X
            Rows with the columns that the rules use. The result identifies them by their pandas
            index labels if `X` has an index, and otherwise by their zero-based indices.
        """
        table = self.read(X)
        row_labels = X.index if hasattr(X, "iloc") else np.arange(len(table))
        rule_indices, row_indices = find_set_bits(self.scorer.evaluate_rules(table))
        ends = np.bincount(rule_indices, minlength=len(self.rules_)).cumsum()
        by_rule = [row_labels[rule_rows].tolist() for rule_rows in np.split(row_indices, ends)[:-1]]
        is_default = np.bincount(row_indices, minlength=len(table)) == 0
        return CoveredRows(by_rule, row_labels[is_default].tolist())

    def to_sql(self, table: str, dialect: str = "sqlite") -> str:
        """Return a query that appends `prediction` and `probability` to each row of a table.

        A two-class model also appends `positive_probability`. Numbers and dates must be typed
        columns, plain decimals or ISO 8601; any other format gives NULL.

        Parameters
        ----------
        table
            The table name, which may be qualified, as in ``"bank.loans"``.
        dialect
            ``"sqlite"``, ``"duckdb"`` or ``"postgresql"``.
        """
        return build_query(self.content, table, dialect)

    def __str__(self) -> str:
        if self.card is not None:
            return format_card(self.content, self.card)
        if self.content.rule_list:
            return format_rule_list(self.content, {})
        return format_listing(self.content, self.rules_, {})

    def _repr_html_(self) -> str:
        return render_notebook_html(self.content)

    def __repr__(self) -> str:
        return f"<rulegen.Model: {len(self.rules_)} rules, {len(self.classes_)} classes>"


def load(path: FilePath) -> Model:
    """Load a model that `Model.save` wrote.

    Parameters
    ----------
    path
        The model file.

    Raises
    ------
    InputError
        If the file is corrupt or has a newer format.
    """
    return Model(file.read_model(path))
