"""Find rows whose label is probably wrong."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from rulegen.common.parameter_validation import check_count
from rulegen.data.frames import to_table
from rulegen.data.novelty import NewValues
from rulegen.model.explanation import Candidate
from rulegen.model.rule import Label
from rulegen.training.estimator import RuleEstimator
from rulegen.training.labels import encode_labels
from rulegen.training.preparation import make_sorted_splitter
from rulegen.training.split_columns import SplitColumns


@dataclass(frozen=True)
class Suspect:
    """A row whose out-of-fold prediction differs from its label.

    Attributes
    ----------
    row, label
        The row index, and its label in the data.
    probability
        The out-of-fold probability of `label`.
    suggestion
        The top out-of-fold candidate, with the rules that fired for it.
    """

    row: int
    label: Label
    probability: float
    suggestion: Candidate


def audit(estimator: RuleEstimator, X: Any, y: Any, folds: int = 5, seed: int = 0) -> list[Suspect]:
    """Return the rows whose label the rules contradict, most suspect first.

    Each of the `folds` is predicted by a clone of `estimator` fitted on the others. A row whose
    label occurs in no other fold is skipped.

    Parameters
    ----------
    estimator
        A rulegen estimator. It need not be fitted, and is not modified. Its `target_recall` and
        `alert_rate` are ignored.
    X, y
        Rows and their labels, as for `fit`.
    folds, seed
        The number of stratified folds, at least 2, and the seed that draws them.

    Returns
    -------
    list of Suspect
        In ascending order of the label's probability divided by the suggestion's. A row is listed
        only if a rule fired for the suggestion.
    """
    check_count("folds", folds, minimum=2)
    table = to_table(X)
    labels = encode_labels(y, len(table))
    row_labels = labels.classes[labels.codes]
    suspects = []
    estimator = clone(estimator).set_params(target_recall=None, alert_rate=None)
    conditions = estimator.condition_settings()
    splitter, order = make_sorted_splitter(table, labels, SplitColumns(), conditions)
    for split in splitter.make_splits(folds, folds, seed):
        validation_rows, training_rows = (
            np.sort(order[split.is_validation]),
            np.sort(order[split.is_training]),
        )
        model = clone(estimator).fit(table.take(training_rows), row_labels[training_rows]).model_
        y_encoded = model.codes_of(row_labels[validation_rows], len(validation_rows))
        validation_table = model.read(table.take(validation_rows), NewValues())
        probabilities = model.predict_proba(validation_table)
        label_probabilities = probabilities[np.arange(len(validation_rows)), y_encoded]
        suspect_indices = np.flatnonzero(
            (y_encoded >= 0) & (label_probabilities < probabilities.max(axis=1))
        )
        rows = validation_rows[suspect_indices].tolist()
        explanations = model.explain(validation_table.take(suspect_indices), k=1)
        ranked = [explanation.candidates for explanation in explanations]
        for row, probability, (best,) in zip(
            rows, label_probabilities[suspect_indices].tolist(), ranked, strict=True
        ):
            label = labels.names[labels.codes[row]]
            # The top candidate is ranked by score, so it need not be the most probable class.
            if best.rules and best.label != label:
                suspects.append(Suspect(row, label, probability, best))
    return sorted(
        suspects,
        key=lambda suspect: (
            suspect.probability / suspect.suggestion.probability,
            -suspect.suggestion.score,
            suspect.row,
        ),
    )
