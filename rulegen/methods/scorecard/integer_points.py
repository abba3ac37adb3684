"""Round a card's coefficients to integers with minimal change in its probabilities.

Rules overlap, so independent rounding errors accumulate. Instead, coefficients are fixed
sequentially, and the free ones compensate for each rounding error.
"""

from dataclasses import replace

import numpy as np

from rulegen.common.bitsets import Floats
from rulegen.engine.limits import Limits
from rulegen.formulations.logistic import kernels
from rulegen.formulations.logistic.softmax import select_terms
from rulegen.methods.scorecard.card import Card, CardConfig, Snapshot
from rulegen.methods.scorecard.logistic import LogisticCard
from rulegen.training.dataset import Dataset

_RIDGE = 1.0
_MAX_NEWTON_RULES = 300
# Candidate units, relative to the unit that maps the largest weight to `max_points`.
_UNIT_FACTORS = np.geomspace(0.3, 2.0, 48)
_STAGES, _SWEEPS = 6, 4
_CLIPPED_FRACTION = 0.03  # of the rules of a large card, which may be clipped to `max_points`


def round_to_integer_points(
    config: CardConfig, data: Dataset, card: Snapshot, max_points: int, limits: Limits
) -> Snapshot:
    """Round the weights of `card` to integer multiples of one unit, up to `max_points`."""
    if not card.entries:
        return card._replace(unit=1.0)
    if data.n_classes == 2 and len(card.entries) <= _MAX_NEWTON_RULES:
        return _round_by_nearest_plane(LogisticCard.from_snapshot(data, _RIDGE, card), max_points)
    return _round_in_stages(Card(config, data, card), max_points, limits)


def _round_by_nearest_plane(fit: LogisticCard, max_points: int) -> Snapshot:
    """Apply Babai's rounding under the Hessian, then unit steps, for many candidate units."""
    signs, weights = np.sign(fit.coefficients[1:]), np.abs(fit.coefficients[1:])
    # The intercept is refitted afterwards, so use the Schur complement of its entry.
    full_hessian = fit.hessian
    hessian = (
        full_hessian[1:, 1:]
        - np.outer(full_hessian[0, 1:], full_hessian[0, 1:]) / full_hessian[0, 0]
    ) * np.outer(signs, signs)
    units = _UNIT_FACTORS * weights.max() / max_points
    targets = weights / units[:, None]

    order = np.argsort(-weights, kind="stable")
    cholesky = np.linalg.cholesky(np.linalg.inv(hessian[np.ix_(order, order)])).T
    multiples = targets[:, order]
    for rule in range(len(order)):
        rounded = multiples[:, rule].round().clip(0, max_points)
        multiples -= np.outer((multiples[:, rule] - rounded) / cholesky[rule, rule], cholesky[rule])
    multiples = _refine_by_unit_steps(
        multiples.round()[:, order.argsort()], targets, hessian, max_points
    )

    # Compute the least-squares unit of each row of `multiples`.
    inner_products = multiples @ hessian @ weights
    squared_norms = (multiples @ hessian * multiples).sum(axis=1)
    units = inner_products.clip(min=0) / squared_norms.clip(min=1e-12)
    best = (units * inner_products).argmax()
    unit = float(units[best]) or 1.0
    coefficients = np.append(fit.coefficients[0], unit * signs * multiples[best])
    return (
        replace(fit, coefficients=coefficients).fit_coefficients(free_count=1).take_snapshot(unit)
    )


def _refine_by_unit_steps(
    multiples: Floats, targets: Floats, hessian: Floats, max_points: int
) -> Floats:
    """Change each row of `multiples` by unit steps while its distance to `targets` decreases."""
    rows = np.arange(len(multiples))
    for _ in range(2 * multiples.shape[1]):
        gradients = (multiples - targets) @ hessian
        steps = (multiples - np.sign(gradients)).clip(0, max_points) - multiples
        changes = steps * gradients + steps**2 * hessian.diagonal() / 2
        best = changes.argmin(axis=1)
        is_improving = changes[rows, best] < -1e-9
        if not is_improving.any():
            break
        indices = rows[is_improving], best[is_improving]
        multiples[indices] += steps[indices]
    return multiples


def _round_in_stages(card: Card, max_points: int, limits: Limits) -> Snapshot:
    """Round and fix the largest free weights, refit the others, and repeat."""
    fit, start = card.master.fit, card.take_snapshot()
    weights, free_indices = start.weights.copy(), np.arange(len(start.weights))
    unit = float(np.quantile(weights, 1 - _CLIPPED_FRACTION)) / max_points
    for stage in range(_STAGES, 0, -1):
        free_weights = fit.terms.weights
        is_fixed = np.argsort(-free_weights, kind="stable").argsort() < len(free_weights) / stage
        rounded = unit * (free_weights / unit).round().clip(0, max_points)
        kernels.shift_weights(fit.state, fit.terms, (rounded - free_weights) * is_fixed)
        weights[free_indices[is_fixed]] = rounded[is_fixed]
        fit.terms, free_indices = select_terms(fit.terms, ~is_fixed), free_indices[~is_fixed]
        fit.optimize_weights(_RIDGE, limits, max_sweeps=_SWEEPS)
    return start._replace(weights=weights, intercepts=fit.intercept_offsets, unit=unit)
