"""The values passed between the stages of a fit: prepared data, learnt rules, and the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rulegen.engine.result import Result
from rulegen.fitted_model import Model
from rulegen.model.content import ConstraintMetrics, ProbabilityCalibration, Scoring, SearchSummary
from rulegen.model.rule import Rule
from rulegen.model.validation_metrics import Validation
from rulegen.training.dataset import Dataset
from rulegen.training.list_calibration import FoldLists


@dataclass(frozen=True, kw_only=True)
class Learnt:
    """The result of `Method.learn`.

    Attributes
    ----------
    rules
        The rules, as returned by `Dataset.rules`. With ``scoring="first_match"`` they are in list
        order, and their weights are ignored.
    base
        Each class's intercept or, for votes and first match, its probability when no rule fires.
    scoring, voters, odds
        How rule weights become scores and probabilities: see `Content`.
    fold_lists
        With ``scoring="first_match"``, maps each cross-validation `Fold` to the list learnt from
        it, as (class index, conjunction) pairs. It calibrates the probabilities and gives
        `validation`.
    results
        The result of each run of column generation, keyed by label or by any other name.
    searches
        The objective and lower bound of each class's rules.
    validation
        The cross-validation metrics.
    constraints
        The value that each constraint attains.
    timed_out
        Whether the time limit stopped the fit early.
    notes
        Remarks to print with the rules.
    attributes
        Further attributes for the fitted estimator, such as ``importances_``.
    """

    rules: Sequence[Rule]
    base: Sequence[float]
    scoring: Scoring = "points"
    voters: int = 1
    odds: ProbabilityCalibration | None = None
    fold_lists: FoldLists = field(default_factory=dict)
    results: Mapping[Any, Result] = field(default_factory=dict)
    searches: Sequence[SearchSummary] = ()
    validation: Validation | None = None
    constraints: Sequence[ConstraintMetrics] = ()
    timed_out: bool = False
    notes: Sequence[str] = ()
    attributes: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class PreparedData:
    """The training data, with the target name and the notes for the model file."""

    data: Dataset
    target: str | None
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted model, with the result of `Method.learn` and the training data."""

    model: Model
    learnt: Learnt
    data: Dataset
