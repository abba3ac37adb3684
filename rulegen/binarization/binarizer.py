"""Condition generation as a scikit-learn transformer."""

from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from rulegen.binarization.candidates import CandidateConditions, ConditionSettings
from rulegen.binarization.cuts import Target
from rulegen.common.bitsets import Flags, find_set_bits
from rulegen.common.parameter_validation import check_sample_weight
from rulegen.common.settings import document_settings
from rulegen.data.frames import TEXT_COLUMN, to_column, to_table
from rulegen.data.table import make_positional_names
from rulegen.errors import InputError
from rulegen.pricing.matrix import LiteralMatrix


@document_settings
class Binarizer(ConditionSettings, TransformerMixin, BaseEstimator):
    """A transformer from columns of any type to the Boolean conditions that rules use.

    Attributes
    ----------
    inputs_
        The schema: the name, type and format of each column.
    conditions_
        The condition of each output column.
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Infer the schema and generate the conditions.

        Parameters
        ----------
        X
            A pandas, polars or Arrow table, an array, a sparse matrix, or a list of strings.
        y
            One label per row. Without labels, cuts are quantiles.
        sample_weight
            One nonnegative weight per row.
        """
        table = to_table(X)
        table.check_trainable()
        table.set_feature_attributes(self)
        y_encoded = np.zeros(len(table), np.int64)
        if y is not None:
            y_encoded = to_column("y", np.asarray(y).ravel()).categories.codes.clip(min=0)
        if len(y_encoded) != len(table):
            raise InputError(f"y has {len(y_encoded)} labels, but X has {len(table)} rows")
        weights = check_sample_weight(sample_weight, len(table))
        if not weights.all():
            weighted_rows = np.flatnonzero(weights)
            table, y_encoded, weights = (
                table.take(weighted_rows),
                y_encoded[weighted_rows],
                weights[weighted_rows],
            )
        target = Target(y_encoded, weights, int(y_encoded.max()) + 1)
        return self.adopt(self.generate_candidates(self.parse_table(table, y_encoded), target))

    def adopt(self, offer: CandidateConditions) -> Self:
        """Set the fitted attributes from existing conditions, and return the binarizer.

        Parameters
        ----------
        offer
            The candidate conditions and their schema.
        """
        self.inputs_, self.conditions_, self.notes_ = offer.inputs, offer.conditions, offer.notes
        return self

    def literals(self, X: Any) -> LiteralMatrix:
        """Evaluate `conditions_` on each row, and return the packed matrix.

        Parameters
        ----------
        X
            Rows in any format that `fit` accepts.
        """
        check_is_fitted(self)
        table = to_table(X)
        table.check_feature_count(self)
        return self.evaluate_conditions(table, self.inputs_, self.conditions_)

    def transform(self, X: Any) -> Flags | sparse.csr_array:
        """Return a Boolean matrix of rows by `conditions_`, sparse for text or sparse input.

        Parameters
        ----------
        X
            Rows in any format that `fit` accepts.
        """
        table = to_table(X)
        literals = self.literals(table)
        if table.sparse is None and all(source.kind != "text" for source in self.inputs_):
            return literals.dense()
        columns, rows = (indices.astype(np.int32) for indices in find_set_bits(literals.bits))
        shape = (len(table), len(self.conditions_))
        return sparse.csr_array((np.ones(len(rows), np.bool_), (rows, columns)), shape)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """Return the text of each condition.

        Parameters
        ----------
        input_features
            A name for each input column, as a pipeline passes them. If the columns had names at
            fit, it must equal `feature_names_in_`.
        """
        check_is_fitted(self)
        conditions = self.conditions_
        if input_features is not None:
            new_names = self._map_input_names([str(name) for name in input_features])
            conditions = [
                msgspec.structs.replace(condition, column=new_names[condition.column])
                for condition in conditions
            ]
        return np.array([str(condition) for condition in conditions], object)

    def _map_input_names(self, input_features: list[str]) -> dict[str, str]:
        """Validate `input_features`, and map each column's name at fit to its entry."""
        column_count = getattr(self, "n_features_in_", len(self.inputs_))
        if len(input_features) != column_count:
            raise InputError(
                f"input_features should have length equal to the number of features "
                f"({column_count}), got {len(input_features)}"
            )
        fitted_names = list(getattr(self, "feature_names_in_", ()))
        # scikit-learn treats a frame with integer column labels as unnamed.
        if fitted_names != input_features and not all(map(str.isdigit, fitted_names)):
            raise InputError(
                f"input_features is not equal to feature_names_in_: got {input_features}, "
                f"expected {fitted_names}"
            )
        if fitted_names:
            return dict(zip(fitted_names, input_features, strict=True))
        new_names = dict(zip(make_positional_names(column_count), input_features, strict=True))
        return new_names | {TEXT_COLUMN: input_features[0]}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = []
        return tags
