"""The data of a fitted model, which is also the schema of the model file."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from rulegen.common.bitsets import Floats, Indices
from rulegen.data.redaction import hash_untested_categories, redact_unused_input
from rulegen.data.schema import CategoryInput, Input
from rulegen.model.provenance import Provenance
from rulegen.model.rule import Label, Rule
from rulegen.model.validation_metrics import Validation

Scoring = Literal["votes", "points", "first_match"]
RateTarget = Literal["target_recall", "alert_rate"]

# Python and SQL may round a probability that equals the threshold, such as 0.5, differently.
_THRESHOLD_TOLERANCE = 1e-9

EDITED_NOTE = (
    "The rules were edited after the fit. Changed rules show no training statistics, and "
    "probabilities are no longer calibrated."
)
REFIT_NOTE_PREFIX = "Refit: "
MISSED_RATE_NOTE_PREFIX = "The fit missed "


@dataclass(frozen=True)
class SearchSummary:
    """The objective, lower bound and stop reason of the search for the rules of one class."""

    label: Label
    objective: float
    lower_bound: float
    optimal: bool
    stop: str
    reason: str = ""


@dataclass(frozen=True)
class ConstraintMetrics:
    """The description of a constraint, and its value for each class for which it is defined.

    Attributes
    ----------
    training, held_back, held_out
        The values on the training rows, where the constraint is enforced; under cross-validation;
        and on the test set of ``--holdout``.
    undefined
        Maps the name of one of those three fields to the quantities that are undefined on its rows.
    """

    constraint: str
    training: tuple[float, ...]
    held_back: tuple[float, ...] = ()
    held_out: tuple[float, ...] = ()
    undefined: dict[str, tuple[str, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class TrainingRecord:
    """Metadata of the fit, which prediction does not use.

    Attributes
    ----------
    class_sizes
        The number of training rows of each class.
    timed_out
        Whether the time limit ended the fit, making this the best model found up to then.
    history
        The master objective and the lower bound per iteration, summed over the classes. The bound
        is None until one is available.
    notes
        Caveats to display with the rules.
    validation
        Cross-validation metrics.
    provenance
        A fingerprint of the training table.
    positive_class
        The positive class of the original fit, once a two-class model is edited or refitted.
    """

    method: str
    target: str | None = None
    class_sizes: tuple[int, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)
    searches: tuple[SearchSummary, ...] = ()
    timed_out: bool = False
    notes: tuple[str, ...] = ()
    history: tuple[tuple[float, float | None], ...] = ()
    validation: Validation | None = None
    provenance: Provenance | None = None
    constraints: tuple[ConstraintMetrics, ...] = ()
    positive_class: Label | None = None

    @property
    def is_edited(self) -> bool:
        """Whether the model was edited or refitted after the fit."""
        return any(note.startswith((EDITED_NOTE, REFIT_NOTE_PREFIX)) for note in self.notes)


@dataclass(frozen=True)
class ConformalCalibration:
    """The data for conformal prediction, measured on `rows` calibration rows.

    Attributes
    ----------
    misses
        The true-class probabilities of the misclassified rows, in ascending order.
    """

    rows: int
    misses: tuple[float, ...]


@dataclass(frozen=True)
class ProbabilityCalibration:
    """The mapping from rules to probabilities, for a model whose scores only rank the classes.

    The logit of a class is its intercept in `base` plus, for each rule that fires, the rule's
    `log_odds` or, if that is None, `scale` times its weight. If `vote_unit` is set, a class's total
    weight w contributes ``scale * log(1 + w / vote_unit)`` instead. The probabilities are the
    softmax of the logits.
    """

    base: tuple[float, ...]
    scale: float = 1.0
    vote_unit: float | None = None


@dataclass(frozen=True)
class RuleListData:
    """The probabilities of a rule list, and the statistics of its else branch.

    Attributes
    ----------
    prior
        The relative frequency of each class.
    fractions
        For each rule, the probability that it assigns to some classes, by class index. The
        remainder is divided among all classes in proportion to `prior`.
    else_counts
        The number of training rows that no rule captures, and of those in the default class. None
        after an edit.
    """

    prior: tuple[float, ...]
    fractions: tuple[dict[int, float], ...]
    else_counts: tuple[int, int] | None = None


@dataclass(frozen=True)
class DecisionThreshold:
    """A two-class decision: `label` is predicted if its probability is at least `threshold`.

    Attributes
    ----------
    target, requested, attained
        The setting that chose the threshold, its value, and the rate on the validation rows.
    """

    label: Label
    threshold: float
    target: RateTarget | None = None
    requested: float | None = None
    attained: float | None = None

    @property
    def cutoff(self) -> float:
        """The value that probabilities are compared with: `threshold` less a rounding tolerance."""
        return self.threshold - _THRESHOLD_TOLERANCE

    def predict_class_indices(self, probabilities: Floats, positive_index: int) -> Indices:
        """Return the class index for each row of `probabilities`, of shape (rows, 2)."""
        is_flagged = probabilities[:, positive_index] >= self.cutoff
        return np.where(is_flagged, positive_index, 1 - positive_index)


@dataclass(frozen=True)
class Content:
    """A fitted model as plain data.

    Attributes
    ----------
    scoring
        With ``"votes"``, the score of a class is the total weight of its rules that fire, and only
        classes with a vote are candidates. With ``"points"``, each class also has an intercept,
        every class is a candidate, and the probabilities are the softmax of the scores. With
        ``"first_match"``, the first rule that fires decides, and the scores are the probabilities.
    base
        Per class: with ``"points"`` its intercept, and otherwise its probability when no rule
        fires.
    voters
        The ensemble size. If above 1, each voter predicts a class from its own rules, and the score
        of a class is the number of voters that predict it.
    odds
        If set, probabilities are computed from it instead of from the scores.
    rule_list
        The probabilities of the rules. It is set if and only if `scoring` is ``"first_match"``.
    decision
        If set, it determines the predicted class instead of the highest score.
    """

    classes: tuple[Label, ...]
    inputs: tuple[Input, ...]
    rules: tuple[Rule, ...]
    scoring: Scoring
    base: tuple[float, ...]
    training: TrainingRecord
    voters: int = 1
    calibration: ConformalCalibration | None = None
    odds: ProbabilityCalibration | None = None
    rule_list: RuleListData | None = None
    decision: DecisionThreshold | None = None

    def __post_init__(self) -> None:
        # An edited rule may name a hashed category, whose other spellings must then match it.
        hashed_inputs = {
            source.name: source
            for source in self.inputs
            if isinstance(source, CategoryInput) and source.category_hashes
        }
        if hashed_inputs:
            for name, tested in self._get_tested_strings().items():
                if name in hashed_inputs:
                    hashed_inputs[name] = hash_untested_categories(hashed_inputs[name], tested)
            inputs = tuple(hashed_inputs.get(source.name, source) for source in self.inputs)
            object.__setattr__(self, "inputs", inputs)

    def _get_tested_strings(self) -> dict[str, set[str]]:
        """Map each tested column to the string operands of its conditions."""
        operands: dict[str, set[str]] = {}
        for condition in {condition for rule in self.rules for condition in rule.conditions}:
            strings = (value for value in condition.compared_values if isinstance(value, str))
            operands.setdefault(condition.column, set()).update(strings)
        return operands

    @property
    def positive_class_index(self) -> int:
        """The index of the class that binary metrics refer to; by default the minority class."""
        if self.decision is not None:
            return self.classes.index(self.decision.label)
        if self.training.positive_class in self.classes:
            return self.classes.index(self.training.positive_class)
        validation, sizes = self.training.validation, self.training.class_sizes
        if validation is not None and validation.positive in self.classes:
            return self.classes.index(validation.positive)
        if len(self.training.searches) == 1 and self.training.searches[0].label in self.classes:
            return self.classes.index(self.training.searches[0].label)
        if (label := self.training.settings.get("positive_class")) in self.classes:
            return self.classes.index(label)
        return 1 if not sizes or sizes[1] <= sizes[0] else 0

    def redact_unused_categories(self) -> Content:
        """Return a copy without the training values that prediction does not need.

        A column that no rule tests keeps its name and kind. A tested column with many categories
        keeps hashes of those that no rule names. Notes that quote a removed value are dropped.
        """
        operands = self._get_tested_strings()
        inputs, notes = [], self.training.notes
        for source in self.inputs:
            redacted = source
            if source.name not in operands:
                redacted = redact_unused_input(source)
            elif isinstance(source, CategoryInput):
                redacted = hash_untested_categories(source, operands[source.name])
            inputs.append(redacted)
            if isinstance(source, CategoryInput) and isinstance(redacted, CategoryInput):
                removed = set(source.categories or ()).difference(redacted.categories or ())
                notes = tuple(
                    note for note in notes if not _has_category(note, source.name, removed)
                )
        return replace(self, inputs=tuple(inputs), training=replace(self.training, notes=notes))


def _has_category(note: str, column_name: str, categories: set[str]) -> bool:
    return repr(column_name) in note and any(repr(category) in note for category in categories)
