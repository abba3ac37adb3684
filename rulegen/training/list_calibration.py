"""Compute the statistics, probabilities and cross-validation metrics of a rule list."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rulegen.common.bitsets import Floats, Indices
from rulegen.errors import InputError
from rulegen.model.content import Content, RuleListData
from rulegen.model.first_match import find_branches, get_branch_classes, promote_classes
from rulegen.model.invariants import validate_content
from rulegen.model.scoring import Scorer
from rulegen.model.validation_metrics import MIN_PROBABILITY, LabelledPredictions, Validation
from rulegen.pricing.matrix import Conjunction
from rulegen.training.dataset import Dataset
from rulegen.training.folds import Fold

# For each fold, the rules learnt from it in list order, as (class index, conjunction) pairs.
type FoldLists = Mapping[Fold, Sequence[tuple[int, Conjunction]]]

# The prior's weight in each branch, in rows: the candidates, and the value without folds.
_PRIOR_WEIGHTS = tuple(2 ** (exponent / 2) for exponent in range(-2, 17))
_DEFAULT_PRIOR_WEIGHT = 2.0
_MAX_STORED_CLASSES = 8  # per rule, so that the file does not grow with rules times classes
_FRACTION_SCALE = 1e6  # stored fractions have six decimals
_SIGNIFICANT_DIGITS = 6


@dataclass(frozen=True, eq=False)
class _BranchWeights:
    """The training weight that each branch (the rules, then else) captures, by class."""

    stored: Floats  # (branches, classes); 0 for the classes that a rule does not store
    totals: Floats
    prior: Floats

    @classmethod
    def from_branches(cls, data: Dataset, branches: Indices, rule_count: int) -> _BranchWeights:
        weights = np.zeros((rule_count + 1, data.n_classes))
        np.add.at(weights, (branches, data.labels.codes), data.weights)
        totals = weights.sum(axis=1)
        dropped = np.argsort(-weights[:-1], axis=1, kind="stable")[:, _MAX_STORED_CLASSES:]
        np.put_along_axis(weights[:-1], dropped, 0, axis=1)
        smoothed = data.class_weights + 1  # a fold may lack a class
        return cls(weights, totals, smoothed / smoothed.sum())

    def compute_fractions(self, prior_weight: float) -> Floats:
        return self.stored / (self.totals[:, None] + prior_weight)

    def compute_probabilities(self, prior_weight: float, branch_classes: Indices) -> Floats:
        fractions = self.compute_fractions(prior_weight)
        remainders = 1 - fractions.sum(axis=1, keepdims=True)
        return promote_classes(fractions + remainders * self.prior, branch_classes)


def calibrate_list(content: Content, data: Dataset, fold_lists: FoldLists) -> Content:
    """Return `content` with the statistics and probabilities of the rows that each rule captures.

    Each class distribution is shrunk towards the class frequencies, by the amount that minimises
    the log loss of `fold_lists` on their validation rows.
    """
    if content.training.settings.get("monotone"):
        raise InputError(
            f"the method {content.training.method} does not support monotone: "
            "the probabilities of a rule list are not monotone in any column"
        )
    rule_count = len(content.rules)
    content = replace(
        content,
        rules=tuple(replace(rule, weight=1.0) for rule in content.rules),
        rule_list=RuleListData((1.0,) * data.n_classes, ({},) * rule_count),
    )
    validate_content(content)
    branches = find_branches(Scorer(content).evaluate_rules(data.offer.table), data.n_rows)
    branch_classes = get_branch_classes(content)
    is_correct = branch_classes[branches] == data.labels.codes
    supports = np.bincount(branches, minlength=rule_count + 1).tolist()
    correct_counts = np.bincount(branches[is_correct], minlength=rule_count + 1).tolist()
    class_sizes = data.labels.sizes[branch_classes].tolist()

    prior_weight, validation = _DEFAULT_PRIOR_WEIGHT, content.training.validation
    if fold_lists:
        prior_weight, validation = _select_prior_weight(data, fold_lists)
    weights = _BranchWeights.from_branches(data, branches, rule_count)
    # Rounding down keeps the sum of a rule's fractions below 1.
    fractions = np.floor(weights.compute_fractions(prior_weight) * _FRACTION_SCALE)
    return replace(
        content,
        rules=tuple(
            replace(rule, covers=support, correct=correct, class_size=class_size)
            for rule, support, correct, class_size in zip(
                content.rules, supports, correct_counts, class_sizes, strict=False
            )
        ),
        base=_round_values(weights.compute_probabilities(prior_weight, branch_classes)[-1]),
        rule_list=RuleListData(
            prior=_round_values(weights.prior),
            fractions=tuple(
                {int(index): float(row[index] / _FRACTION_SCALE) for index in np.flatnonzero(row)}
                for row in fractions[:-1]
            ),
            else_counts=(supports[-1], correct_counts[-1]),
        ),
        training=replace(content.training, validation=validation),
    )


def _select_prior_weight(data: Dataset, fold_lists: FoldLists) -> tuple[float, Validation]:
    """Return the prior weight of least validation log loss, and its validation metrics."""
    fitted_folds = []
    losses = np.zeros(len(_PRIOR_WEIGHTS))
    for fold, rules in fold_lists.items():
        covers = fold.data.literals.covers([conjunction for _, conjunction in rules])
        branches = find_branches(covers, fold.data.n_rows)
        weights = _BranchWeights.from_branches(fold.data, branches, len(rules))
        default_class = (weights.stored[-1] + weights.prior).argmax()
        classes = np.array([*(class_index for class_index, _ in rules), default_class])
        branches = branches[fold.validation_rows]
        for index, prior_weight in enumerate(_PRIOR_WEIGHTS):
            probabilities = weights.compute_probabilities(prior_weight, classes)
            likelihoods = probabilities[branches, fold.validation_classes]
            losses[index] -= fold.validation_weights @ np.log(likelihoods.clip(min=MIN_PROBABILITY))
        fitted_folds.append((fold, weights, classes, branches))
    prior_weight = _PRIOR_WEIGHTS[losses.argmin()]
    predictions = [
        LabelledPredictions.from_probabilities(
            fold.validation_classes,
            classes[branches],
            weights.compute_probabilities(prior_weight, classes)[branches],
            # Metrics describe the data, so `class_weight` is divided out.
            fold.validation_weights / data.class_factors[fold.validation_classes],
        )
        for fold, weights, classes, branches in fitted_folds
    ]
    outcomes = LabelledPredictions.from_blocks(predictions)
    validation = outcomes.compute_metrics(data.labels.names, data.rarer_class)
    return prior_weight, replace(validation, fold_count=len(fold_lists))


def _round_values(values: Floats) -> tuple[float, ...]:
    return tuple(float(f"{value:.{_SIGNIFICANT_DIGITS}g}") for value in values)
