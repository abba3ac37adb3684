"""Integer coefficients, against naive rounding."""

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax, softmax

from rulegen.methods.scorecard.integer_points import round_to_integer_points
from rulegen.methods.scorecard.logistic import LogisticCard
from rulegen.plugin import Limits
from tests.methods.scorecard.helpers import (
    capture_rounding_arguments,
    compute_log_loss,
    compute_rule_matrix,
    make_correlated_data,
)


def test_rounding_has_lower_loss_than_naive_rounding_at_its_best_unit():
    loss_increases, naive_loss_increases = [], []
    for seed in range(6):
        arguments = capture_rounding_arguments(*make_correlated_data(seed), max_conditions=10)
        data, card = arguments[1:]

        def compute_refitted_loss(snapshot, data=data):
            """Return the log loss with the optimal intercept."""
            fit = LogisticCard.from_snapshot(data, 1.0, snapshot)
            scores = compute_rule_matrix(data, fit.rules) @ fit.coefficients[1:]
            return minimize_scalar(
                lambda intercept: compute_log_loss(
                    intercept + scores, data.labels.codes, data.weights
                )
            ).fun

        integer_card = round_to_integer_points(*arguments, 2, Limits())
        assert set((integer_card.weights / integer_card.unit).round(9)) <= {1, 2}
        loss_increases.append(compute_refitted_loss(integer_card) - compute_refitted_loss(card))
        units = card.weights.max() / 2 * np.geomspace(0.3, 2, 24)
        rounded = (unit * (card.weights / unit).round().clip(max=2) for unit in units)
        naive_loss_increases.append(
            min(compute_refitted_loss(card._replace(weights=weights)) for weights in rounded)
            - compute_refitted_loss(card)
        )
    assert sum(loss_increases) < 0.9 * sum(naive_loss_increases)


def test_rounding_has_lower_multiclass_loss_than_naive_rounding():
    loss_increases, naive_loss_increases = [], []
    for seed in range(4):
        config, data, card = capture_rounding_arguments(
            *make_correlated_data(seed, 3), class_groups={}
        )

        def compute_refitted_loss(weights, data=data, card=card):
            """Return the log loss with the optimal intercepts."""
            coefficients = np.array(
                [entry.sign * np.eye(3)[entry.target] for entry in card.entries]
            )
            scores = (
                compute_rule_matrix(data, [entry.conjunction for entry in card.entries])
                * weights
                @ coefficients
            )
            observed = np.eye(3)[data.labels.codes] * data.weights[:, None]
            return minimize(
                lambda intercepts: -(observed * log_softmax(intercepts + scores, axis=1)).sum(),
                np.zeros(3),
                jac=lambda intercepts: (
                    data.weights @ softmax(intercepts + scores, axis=1) - observed.sum(0)
                ),
            ).fun

        integer_card = round_to_integer_points(config, data, card, 2, Limits())
        assert set((integer_card.weights / integer_card.unit).round(9)) <= {0, 1, 2}
        rounded = integer_card.unit * (card.weights / integer_card.unit).round().clip(max=2)
        loss_increases.append(
            compute_refitted_loss(integer_card.weights) - compute_refitted_loss(card.weights)
        )
        naive_loss_increases.append(
            compute_refitted_loss(rounded) - compute_refitted_loss(card.weights)
        )
    assert sum(loss_increases) < 0.9 * sum(naive_loss_increases)
