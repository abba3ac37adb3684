"""Refit the weights and probabilities of fixed rules. Literal i of a `Dataset` here is rule i."""

from contextlib import closing
from dataclasses import replace

import numpy as np

from rulegen.common.bitsets import Floats
from rulegen.engine.limits import Limits
from rulegen.formulations.logistic.softmax import (
    COEFFICIENT_DECIMALS,
    SignedRule,
    SoftmaxFit,
    round_coefficients,
)
from rulegen.methods.lad.calibration import calibrate_votes
from rulegen.methods.lad.ensemble import Ensemble
from rulegen.methods.lad.sample import Sample
from rulegen.methods.rule_sets.one_vs_rest import compute_paper_weights
from rulegen.methods.scorecard.card import CardConfig, Snapshot
from rulegen.methods.scorecard.integer_points import round_to_integer_points
from rulegen.methods.scorecard.method import Scorecard
from rulegen.methods.scorecard.postprocessing import compute_card_parameters
from rulegen.methods.scorecard.profiles import TABLE
from rulegen.model.content import Content
from rulegen.model.points_card import PointsCard
from rulegen.model.rule import Rule
from rulegen.model.validation_metrics import log_softmax
from rulegen.pricing.matrix import Conjunction
from rulegen.training.dataset import Dataset
from rulegen.training.folds import Fold, make_folds
from rulegen.training.labels import ClassGroup
from rulegen.training.list_calibration import calibrate_list
from rulegen.training.rule_weights import FoldResults, fit_rule_weights

# The rules may derive from any row, so cross-validation would favour smaller penalties wrongly.
_RIDGES = (1.0, 4.0, 16.0)
_TOLERANCE = 1e-7  # of the loss per row
_MIN_WEIGHT = 10.0**-COEFFICIENT_DECIMALS
_VOTE_DIGITS = 3


def refit_weights(content: Content, data: Dataset, *, is_training_data: bool) -> Content:
    """Return `content` with weights, intercepts and probabilities fitted to `data`.

    `is_training_data` says that the rules are known to have been learnt from these rows.
    """
    if content.rule_list:
        rules = [(index, (literal,)) for literal, index in enumerate(_get_classes(content))]
        return calibrate_list(content, data, dict.fromkeys(make_folds(data), rules))
    if content.scoring == "votes":
        if content.training.method == "rules":
            return _refit_paper_weights(content, data)
        return _refit_votes(content, data, is_training_data=is_training_data)
    if _is_single_rule_set(content):
        return _refit_rule_set(content, data)
    return _refit_points(content, data)


def _get_classes(content: Content) -> list[int]:
    """Return the class index of each rule; for a group, that of its first member."""
    indices = {label: index for index, label in enumerate(content.classes)}
    return [indices[rule.labels[0]] for rule in content.rules]


def _is_single_rule_set(content: Content) -> bool:
    """Return whether `content` predicts one of two classes exactly if one of its rules fires."""
    return (
        content.training.method == "rules"
        and len(content.classes) == 2
        and len({rule.label for rule in content.rules}) == 1
        and not any(rule.members or rule.is_against for rule in content.rules)
    )


def _with_weights(content: Content, weights: Floats) -> Content:
    pairs = zip(content.rules, weights.tolist(), strict=True)
    rules = tuple(replace(rule, weight=weight, log_odds=None) for rule, weight in pairs)
    return replace(content, rules=rules)


def _refit_rule_set(content: Content, data: Dataset) -> Content:
    conjunctions = {_get_classes(content)[0]: [(index,) for index in range(len(content.rules))]}
    fitted = fit_rule_weights(data, conjunctions, FoldResults([], []), Limits(), min(_RIDGES))
    rules = _with_weights(content, fitted.weights).rules
    if fitted.log_odds is not None:
        pairs = zip(rules, fitted.log_odds.tolist(), strict=True)
        rules = tuple(replace(rule, log_odds=log_odds) for rule, log_odds in pairs)
    return replace(content, rules=rules, base=tuple(fitted.intercepts.tolist()), odds=fitted.odds)


def _refit_points(content: Content, data: Dataset) -> Content:
    """Minimise the softmax loss. Only the lines of a two-class scorecard may change sign."""
    names, rules = content.classes, content.rules
    is_card = PointsCard.of(content) is not None
    group_members = list(dict.fromkeys(rule.members for rule in rules if rule.members))
    groups = [ClassGroup("", tuple(map(names.index, members))) for members in group_members]
    group_targets = {members: len(names) + index for index, members in enumerate(group_members)}
    entries = [
        SignedRule(
            group_targets.get(rule.members, target), -1.0 if rule.is_against else 1.0, (index,)
        )
        for index, (rule, target) in enumerate(zip(rules, _get_classes(content), strict=True))
    ]
    if is_card:  # a line gets a non-negative weight for each class that monotonicity allows
        entries = [
            SignedRule(target, 1.0, (index,))
            for index, rule in enumerate(rules)
            for target, label in enumerate(names)
            if not data.monotone.find_violation(Rule(label, rule.conditions), names)
        ]
    card = _fit_card(data, groups, entries)
    if is_card:
        totals = _sum_card_weights(card, len(rules))
        indices = np.flatnonzero(totals).tolist()
        entries = [SignedRule(int(totals[index] > 0), 1.0, (index,)) for index in indices]
        card = card._replace(entries=entries, weights=np.abs(totals[indices]))
    if max_points := content.training.settings.get("max_points"):
        card = _round_card(data, groups, card, max_points)
    without_rules = card._replace(entries=[], weights=np.zeros(0))
    _, intercepts, odds = compute_card_parameters(data, groups, without_rules, 1.0)
    content = replace(content, base=tuple(intercepts), odds=odds)
    weights = (card.weights / card.unit).round() if card.unit else round_coefficients(card.weights)
    if not is_card:  # the printed form has no weight 0
        signs = np.array([entry.sign for entry in entries])
        return _with_weights(content, signs * weights.clip(min=1 if card.unit else _MIN_WEIGHT))
    totals = _sum_card_weights(card._replace(weights=weights), len(rules))
    lines = (
        replace(rule, label=names[int(total > 0)] if total else rule.label)
        for rule, total in zip(rules, totals.tolist(), strict=True)
    )
    return _with_weights(replace(content, rules=tuple(lines)), np.abs(totals))


def _create_fit(data: Dataset, groups: list[ClassGroup], entries: list[SignedRule]) -> SoftmaxFit:
    fit = SoftmaxFit(data.labels.codes, data.weights, [group.class_indices for group in groups])
    fit.add_rules(data.literals, entries, np.zeros(len(entries)))
    return fit


def _select_ridge(data: Dataset, groups: list[ClassGroup], entries: list[SignedRule]) -> float:
    """Return the ridge penalty of least validation log loss; the smallest without folds."""
    losses = dict.fromkeys(_RIDGES, 0.0)
    for fold in make_folds(data):
        fit = _create_fit(fold.data, groups, entries)
        for ridge in reversed(_RIDGES):  # each fit is a warm start for the next
            fit.optimize_weights(ridge, Limits())
            log_proba = log_softmax(fit.compute_logits(fold.validation_rows) + fit.log_prior)
            log_likelihoods = log_proba[np.arange(len(log_proba)), fold.validation_classes]
            losses[ridge] -= float(fold.validation_weights @ log_likelihoods)
    return min(losses, key=losses.__getitem__)


def _fit_card(data: Dataset, groups: list[ClassGroup], entries: list[SignedRule]) -> Snapshot:
    ridge = _select_ridge(data, groups, entries)
    fit = _create_fit(data, groups, entries)
    fit.optimize_weights(ridge, Limits(), tolerance=_TOLERANCE)
    return Snapshot(entries, fit.terms.weights, np.zeros(len(fit.targets)), fit.intercept_offsets)


def _sum_card_weights(card: Snapshot, rule_count: int) -> Floats:
    """Return each rule's weight for the second class, minus that for the first."""
    totals = np.zeros(rule_count)
    for entry, weight in zip(card.entries, card.weights.tolist(), strict=True):
        totals[entry.conjunction] += weight if entry.target else -weight
    return totals


def _round_card(
    data: Dataset, groups: list[ClassGroup], card: Snapshot, max_points: int
) -> Snapshot:
    if not card.weights.any():
        return card._replace(unit=1.0)
    with closing(Scorecard().backends(dense=True)) as backends:
        config = CardConfig(
            groups=groups,
            cascade=backends.cascade,
            max_rules=len(card.entries),
            max_conditions=None,
            profile=TABLE,
            needs_support=False,
            n_jobs=None,
        )
        return round_to_integer_points(config, data, card, max_points, Limits())


def _refit_paper_weights(content: Content, data: Dataset) -> Content:
    """Compute the NOTAM paper's weights, with W_n from all negatives."""
    classes, totals = np.array(_get_classes(content), np.int64), data.class_weights
    weights = np.zeros(len(classes))
    for class_index in np.unique(classes).tolist():
        weights[classes == class_index] = compute_paper_weights(
            data.literals.bits[classes == class_index],
            data.weights,
            data.labels.codes == class_index,
            content.training.settings.get("negative_ratio"),
        )
    base = totals / totals.sum()
    if _is_single_rule_set(content):  # the class that has no rules is the default
        base = 1 - np.eye(2)[classes[0]]
    content = replace(content, base=tuple(base.tolist()))
    return _with_weights(content, weights)


def _refit_votes(content: Content, data: Dataset, *, is_training_data: bool) -> Content:
    """Weight LAD's patterns by their information, so that each class's votes sum to 1."""
    samples, settings = [Sample.from_dataset(data)], content.training.settings
    if content.voters > 1:
        samples = samples[0].draw_balanced_samples(content.voters, data.seed)
    votes: list[list[dict[Conjunction, float]]] = [[{} for _ in content.classes] for _ in samples]
    for index, class_index in enumerate(_get_classes(content)):
        votes[content.rules[index].voter][class_index][index,] = 0.0
    weights = np.ones(len(content.rules))
    for sample, voter_votes in zip(samples, votes, strict=True):
        for class_index, class_votes in enumerate(voter_votes):
            indices = [index for (index,) in class_votes]
            values = np.ones(len(indices))
            if indices and settings.get("voting") != "simple":
                information = sample.compute_information(class_index, sample.literals.bits[indices])
                values = information.clip(min=_MIN_WEIGHT)
            for index, value in zip(indices, values / values.sum(), strict=True):
                weights[index] = class_votes[index,] = float(f"{value:.{_VOTE_DIGITS}g}")
    odds = content.odds
    # Patterns are nearly pure on their training rows, so there the fit's calibration is better.
    if odds is not None and not is_training_data:
        ensemble = Ensemble(votes, [], {}, 0.0, timed_out=False, reached_work_limit=False)
        all_rows = Fold(data, np.arange(data.n_rows), data.weights)
        odds = calibrate_votes(data, [(all_rows, ensemble)], Limits())[0]
    base = tuple((data.class_weights / data.class_weights.sum()).tolist())
    return _with_weights(replace(content, base=base, odds=odds), weights)
