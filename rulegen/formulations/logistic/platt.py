"""Platt scaling for any number of classes."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rulegen.common.bitsets import Floats, Indices
from rulegen.formulations.logistic.newton import minimize

_MIN_GAIN_PER_ROW = 1e-5  # in log loss
_MAX_CELLS = 300_000  # rows times classes; larger inputs are subsampled
_MAX_INTERCEPTS = 500  # the time of a Newton step is cubic in their number
_INTERCEPT_PRECISION = 2.0  # of the Gaussian prior around the log class frequencies


class PlattScaling(NamedTuple):
    """The calibrated scores of a row are ``scale * logits + intercepts``."""

    scale: float
    intercepts: Floats

    def predict_log_proba(self, logits: Floats) -> Floats:
        """Return the log probabilities for `logits` of shape (rows, classes)."""
        scores = self.scale * logits + self.intercepts
        scores -= scores.max(axis=1, keepdims=True)
        return scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))


def fit_platt_scaling(
    logits: Floats,
    y_encoded: Indices,
    weights: Floats,
    log_prior: Floats,
    *,
    scale_mean: float,
    scale_precision: float,
    fit_intercepts: bool,
) -> PlattScaling:
    """Return the maximum a posteriori scaling, or `log_prior` alone if its scale is not positive.

    The scale has a Gaussian prior. Without `fit_intercepts` the intercepts equal `log_prior`.
    """
    stride = 1 + logits.size // _MAX_CELLS
    intercept_count = len(log_prior) if fit_intercepts and len(log_prior) <= _MAX_INTERCEPTS else 0
    mean = np.array([scale_mean, *[0.0] * intercept_count], np.float64)
    precision = np.array([scale_precision, *[_INTERCEPT_PRECISION] * intercept_count], np.float64)
    problem = _Problem(
        logits[::stride], y_encoded[::stride], weights[::stride], log_prior, mean, precision
    )
    min_gain = _MIN_GAIN_PER_ROW * problem.weights.sum()
    point = minimize(_Problem.compute_loss, _Problem.compute_step, problem, mean, min_gain)
    return problem.get_scaling(point) if point[0] > 0 else PlattScaling(0.0, log_prior)


@dataclass
class _Problem:
    """The penalised log loss. A point holds the scale, then any offsets from `log_prior`."""

    logits: Floats
    y_encoded: Indices
    weights: Floats
    log_prior: Floats
    mean: Floats
    precision: Floats
    log_proba: Floats = field(init=False)  # at the point of the last `compute_loss`

    def get_scaling(self, point: Floats) -> PlattScaling:
        return PlattScaling(float(point[0]), self.log_prior + (point[1:] if len(point) > 1 else 0))

    def compute_loss(self, point: Floats) -> float:
        self.log_proba = self.get_scaling(point).predict_log_proba(self.logits)
        loss = -self.weights @ self.log_proba[np.arange(len(self.logits)), self.y_encoded]
        return float(loss + self.precision @ (point - self.mean) ** 2 / 2)

    def compute_step(self, point: Floats) -> tuple[Floats, float]:
        probabilities = np.exp(self.log_proba)
        centered = self.logits - (probabilities * self.logits).sum(axis=1, keepdims=True)
        weighted = probabilities * self.weights[:, None]
        gradient, hessian = self.precision * (point - self.mean), np.diag(self.precision)
        gradient[0] -= self.weights @ centered[np.arange(len(centered)), self.y_encoded]
        hessian[0, 0] += (weighted * centered**2).sum()
        if len(point) > 1:
            expected = weighted.sum(axis=0)
            gradient[1:] += expected - np.bincount(self.y_encoded, self.weights, len(expected))
            hessian[0, 1:] = hessian[1:, 0] = (weighted * centered).sum(axis=0)
            hessian[1:, 1:] += np.diag(expected) - weighted.T @ probabilities
        step = np.linalg.solve(hessian, gradient)
        return step, float(step @ gradient)
