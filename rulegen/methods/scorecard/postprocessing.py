"""Convert a card's weights to the rules and intercepts of a model."""

from collections import defaultdict
from collections.abc import Sequence
from math import copysign
from typing import NamedTuple

import numpy as np

from rulegen.common.bitsets import Floats
from rulegen.formulations.logistic.softmax import SignedRule, round_coefficients
from rulegen.methods.scorecard.card import Snapshot
from rulegen.model.content import ProbabilityCalibration
from rulegen.model.rule import Rule
from rulegen.pricing.matrix import Conjunction
from rulegen.training.dataset import Dataset
from rulegen.training.labels import ClassGroup


class CardParameters(NamedTuple):
    """A model's rules and intercepts, with a calibration if its probabilities need one."""

    rules: list[Rule]
    intercepts: list[float]
    calibration: ProbabilityCalibration | None


def average_cards(cards: Sequence[Snapshot]) -> Snapshot:
    """Return the card whose scores are the mean of the scores of `cards`."""
    totals: dict[SignedRule, float] = defaultdict(float)
    for card in cards:
        for entry, weight in zip(card.entries, card.weights.tolist(), strict=True):
            totals[entry] += weight / len(cards)
    noise = np.mean([card.noise for card in cards], axis=0)
    intercepts = np.mean([card.intercepts for card in cards], axis=0)
    return Snapshot(list(totals), np.array(list(totals.values())), noise, intercepts)


def simplify_card(data: Dataset, groups: Sequence[ClassGroup], card: Snapshot) -> Snapshot:
    """Remove redundant conditions and merge duplicate rules, preserving the scores on `data`."""
    totals: dict[tuple[int, Conjunction], float] = defaultdict(float)
    for (target, sign, conjunction), weight in zip(
        card.entries, card.weights.tolist(), strict=True
    ):
        class_indices = (
            [target] if target < data.n_classes else groups[target - data.n_classes].class_indices
        )
        shortened = data.literals.shortened(
            conjunction, usable=data.monotone.get_allowed_mask(class_indices, sign)
        )
        totals[target, shortened] += sign * weight
    nonzero_totals = {key: total for key, total in totals.items() if total}
    entries = [
        SignedRule(target, copysign(1, total), rule)
        for (target, rule), total in nonzero_totals.items()
    ]
    return card._replace(entries=entries, weights=np.abs(list(nonzero_totals.values())))


def compute_card_parameters(
    data: Dataset, groups: Sequence[ClassGroup], card: Snapshot, scale: float
) -> CardParameters:
    """Compute the model parameters of `card`, with its logits multiplied by `scale`."""
    calibrated_intercepts = scale * card.intercepts + np.log(data.frequencies)
    intercepts = calibrated_intercepts + np.log(data.class_factors)
    if card.unit is None or not scale:
        rules = _build_rules(data, groups, card.entries, round_coefficients(scale * card.weights))
        calibration = ProbabilityCalibration(
            tuple(round_coefficients(calibrated_intercepts - calibrated_intercepts.max()).tolist())
        )
        is_weighted = (data.class_factors != 1).any()
        return CardParameters(
            rules,
            round_coefficients(intercepts - intercepts.max()).tolist(),
            calibration if is_weighted else None,
        )

    unit = float(f"{scale * card.unit:.4g}")
    integer_intercepts = ((intercepts - intercepts.max()) / unit).round()
    if data.n_classes == 2:
        # The second class needs a strictly higher score, so the ceiling preserves predictions.
        margin = np.ceil((intercepts[1] - intercepts[0]) / unit)
        integer_intercepts = np.array([min(-margin, 0), min(margin, 0)])
    else:
        calibrated_intercepts = unit * integer_intercepts - np.log(data.class_factors)
    calibration = ProbabilityCalibration(
        tuple(((calibrated_intercepts - calibrated_intercepts.max()).round(6) + 0.0).tolist()), unit
    )
    rules = _build_rules(data, groups, card.entries, (card.weights / card.unit).round())
    return CardParameters(rules, (integer_intercepts + 0.0).tolist(), calibration)


def _build_rules(
    data: Dataset, groups: Sequence[ClassGroup], entries: Sequence[SignedRule], weights: Floats
) -> list[Rule]:
    by_target: dict[int, dict[Conjunction, float]] = defaultdict(dict)
    for entry, weight in zip(entries, weights.tolist(), strict=True):
        if weight:
            by_target[entry.target][entry.conjunction] = entry.sign * weight
    targets: list[int | ClassGroup] = [*range(data.n_classes), *groups]
    return [
        rule
        for target, target_weights in sorted(by_target.items())
        for rule in data.rules(targets[target], list(target_weights), target_weights.values())
    ]
