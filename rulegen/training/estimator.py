"""Wrap a `Method` as a scikit-learn estimator."""

from collections.abc import Callable
from dataclasses import fields
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from rulegen.backends.registry import find_method
from rulegen.backends.stack import Stack
from rulegen.binarization.binarizer import Binarizer
from rulegen.common.atomic_write import FilePath
from rulegen.common.bitsets import Floats
from rulegen.common.parameter_validation import check_sample_weight
from rulegen.common.settings import document_settings
from rulegen.data.frames import to_table
from rulegen.data.table import Table
from rulegen.export.frames import CoveredRows
from rulegen.fitted_model import Model
from rulegen.model.explanation import Candidate, Explanation
from rulegen.model.rule import Rule
from rulegen.model.validation_metrics import Validation
from rulegen.training.fit_result import Fit
from rulegen.training.method import Method


class RuleEstimator(Method, ClassifierMixin, BaseEstimator):
    """A classifier that trains with its `Method` and predicts with the resulting `Model`."""

    @staticmethod
    def new_binarizer(**settings: Any) -> Binarizer:
        """Create a value for the setting `binarizer`, whose parameters a grid search can set.

        Parameters
        ----------
        **settings
            The settings of the `Binarizer`.
        """
        return Binarizer(**settings)

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None
    ) -> Self:
        """Learn rules from the rows `X` and their labels `y`.

        Parameters
        ----------
        X
            A pandas, polars or Arrow table, an array, a sparse matrix, or a list of strings.
        y
            One label per row: strings, integers or booleans.
        sample_weight
            A weight of 3 counts as three copies of the row.
        groups
            A value for each row, or the name of a column. Rows with the same value stay on one
            side of every split. The column is not a feature.
        times
            A date or number for each row, or the name of a column. Validation rows are later than
            their training rows. The column is not a feature.

        Returns
        -------
        self
            Fitted, with its `Model` as `model_`.
        """
        table = to_table(X)
        return self.adopt(self.train(table, y, sample_weight, groups=groups, times=times), table)

    def fit_through(self, watch: Callable[[Stack], Stack], X: Any, y: Any) -> Self:
        """Fit with wrapped backends, for example to record their calls.

        Parameters
        ----------
        watch
            Maps the estimator's backends to those that the fit uses.
        X, y
            As for `fit`.
        """
        table = to_table(X)
        return self.adopt(self.train(table, y, watch=watch), table)

    def adopt(self, fit: Fit, table: Table) -> Self:
        """Set the fitted attributes from a training result, and return the estimator.

        Parameters
        ----------
        fit
            The result of `train`.
        table
            The table that was passed to `train`.
        """
        conditions = self.condition_settings()
        settings = {field.name: getattr(conditions, field.name) for field in fields(conditions)}
        self.model_ = fit.model
        self.results_ = dict(fit.learnt.results)
        self.classes_ = fit.data.labels.classes
        self.binarizer_ = Binarizer(**settings).adopt(fit.data.offer)
        for name, value in fit.learnt.attributes.items():
            setattr(self, name, value)
        table.set_feature_attributes(self)
        table.set_feature_attributes(self.binarizer_)
        return self

    def _get_model(self) -> Model:
        if not hasattr(self, "model_"):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self.model_

    def _validate_table(self, X: Any) -> Table:
        self._get_model()
        table = to_table(X)
        table.check_feature_count(self)
        return table

    @property
    def rules_(self) -> list[Rule]:
        """All rules, grouped by class or, for a rule list, in list order."""
        return self._get_model().rules_

    @property
    def validation_(self) -> Validation | None:
        """Cross-validation metrics; None if the fit ran no cross-validation."""
        return self._get_model().validation_

    def predict(self, X: Any) -> NDArray[Any]:
        """Return an array with the predicted label of each row.

        Parameters
        ----------
        X
            Rows in any format that `fit` accepts.
        """
        return (
            self._get_model()
            .predict(self._validate_table(X))
            .astype(self.classes_.dtype, copy=False)
        )

    def predict_proba(self, X: Any) -> Floats:
        """Return the class probabilities, as an array of rows by `classes_`.

        Parameters
        ----------
        X
            Rows in any format that `fit` accepts.
        """
        return self._get_model().predict_proba(self._validate_table(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on labelled rows.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`. Labels match like categories, and an unknown label is misclassified.

        Returns
        -------
        float
            The weighted fraction of correctly classified rows.
        """
        model, table = self._get_model(), self._validate_table(X)
        if getattr(y, "ndim", 1) == 2:
            y = np.ravel(y)
        y_encoded = model.codes_of(y, len(table))
        predicted = np.concatenate(
            [model.scorer.predict_class_indices(block) for block in model.blocks(table)]
        )
        weights = check_sample_weight(sample_weight, len(table))
        return float(np.average(predicted == y_encoded, weights=weights))

    def rank(self, X: Any, k: int | None = 3) -> list[list[Candidate]]:
        """Return the top `k` classes of each row, each with the rules that fired.

        Parameters
        ----------
        X
            Rows with the columns of the fit.
        k
            The maximum number of candidates per row; None for all classes.

        Returns
        -------
        list of list of Candidate
            For each row, best first.
        """
        return self._get_model().rank(self._validate_table(X), k)

    def calibrate(self, X: Any, y: Any) -> Self:
        """Calibrate `candidates` by split conformal prediction. Predictions do not change.

        Parameters
        ----------
        X, y
            Calibration rows, disjoint from the training rows, and their labels.

        Returns
        -------
        self
            With a calibrated copy as its `model_`.
        """
        self.model_ = self._get_model().calibrate(self._validate_table(X), y)
        return self

    def candidates(self, X: Any, coverage: float = 0.95) -> list[list[Candidate]]:
        """Return the conformal prediction set of each row.

        Parameters
        ----------
        X
            Rows distributed like those given to `calibrate`, which must be called first.
        coverage
            The marginal probability, between 0 and 1, that a set contains the true class.

        Returns
        -------
        list of list of Candidate
            For each row, the prediction and then the other likely classes, by score.
        """
        return self._get_model().candidates(self._validate_table(X), coverage)

    def explain(self, X: Any, k: int | None = 2) -> list[Explanation]:
        """Decompose each row's scores into the contributions of its rules.

        Parameters
        ----------
        X, k
            As for `rank`.

        Returns
        -------
        list of Explanation
            One for each row. `str` formats it as text.
        """
        return self._get_model().explain(self._validate_table(X), k)

    def rule_frame(self) -> Any:
        """Return a pandas frame of each rule's label, conditions, weight and training metrics."""
        return self._get_model().rule_frame()

    def covered_rows(self, X: Any) -> CoveredRows:
        """Return the rows on which each rule fires, and those that get the default class.

        Rows are identified by their pandas index or, without one, by their integer index.

        Parameters
        ----------
        X
            Rows in any format that `fit` accepts.
        """
        return self._get_model().covered_rows(X)

    def to_sql(self, table: str, dialect: str = "sqlite") -> str:
        """Return a query that appends `prediction` and `probability` to each row of `table`.

        A two-class model also appends `positive_probability`. Numbers and dates must be typed
        columns, plain decimals or ISO 8601; any other format gives NULL.

        Parameters
        ----------
        table
            The table name. It may be qualified, as in "bank.loans".
        dialect
            "sqlite", "duckdb" or "postgresql".
        """
        return self._get_model().to_sql(table, dialect)

    def save(self, path: FilePath) -> None:
        """Write the model as JSON, for `rulegen.load`.

        Parameters
        ----------
        path
            The output file.
        """
        self._get_model().save(path)

    def __str__(self) -> str:
        return str(self.model_) if hasattr(self, "model_") else repr(self)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if not hasattr(self, "model_"):
            return super()._repr_mimebundle_(**options)
        return {"text/plain": repr(self), "text/html": self.model_._repr_html_()}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def to_estimator(method: Method) -> RuleEstimator:
    """Return the scikit-learn estimator with the settings of `method`."""
    settings = {field.name: getattr(method, field.name) for field in fields(method)}
    return estimator(type(method), **settings)


def estimator(method: str | type[Method], **settings: Any) -> RuleEstimator:
    """Create the scikit-learn estimator of a method.

    Parameters
    ----------
    method
        The name of an installed method, as ``--method`` takes it, or a subclass of `Method`.
    **settings
        The method's settings.

    Returns
    -------
    RuleEstimator
        Not yet fitted.
    """
    method_class: Any = find_method(method) if isinstance(method, str) else method
    return _make_estimator_class(method_class)(**settings)


@cache
def _make_estimator_class(method_class: Any) -> type[RuleEstimator]:
    def reduce(self: Any) -> tuple[Any, ...]:  # pickle cannot import a dynamic class
        return estimator, (method_class,), vars(self)

    members = {
        "__doc__": method_class.__doc__,
        "__reduce__": reduce,
        "__module__": method_class.__module__,
    }
    return document_settings(
        type(f"{method_class.__name__}Classifier", (method_class, RuleEstimator), members)
    )
