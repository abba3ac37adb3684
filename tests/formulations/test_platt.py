import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

from rulegen.formulations.logistic.platt import fit_platt_scaling

LOG_PRIOR = np.log([0.5, 0.3, 0.2])


def make_problem():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(400, 3))
    y = (2.5 * logits + [0, 1, -1] + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return logits, y, rng.uniform(0.5, 2, len(y))


def fit_scaling(logits, y, weights, *, fit_intercepts):
    return fit_platt_scaling(
        logits,
        y,
        weights,
        LOG_PRIOR,
        scale_mean=1,
        scale_precision=2,
        fit_intercepts=fit_intercepts,
    )


@pytest.mark.parametrize("fit_intercepts", [False, True])
def test_platt_scaling_matches_scipy(fit_intercepts):
    logits, y, weights = make_problem()

    def compute_loss(point):
        scores = point[0] * logits + LOG_PRIOR + fit_intercepts * point[1:]
        penalty = (point[0] - 1) ** 2 + point[1:] @ point[1:]
        return penalty - weights @ log_softmax(scores, axis=1)[np.arange(len(y)), y]

    expected = minimize(compute_loss, np.zeros(4)).x
    scale, intercepts = fit_scaling(logits, y, weights, fit_intercepts=fit_intercepts)
    assert [scale, *(intercepts - LOG_PRIOR)] == pytest.approx(expected, abs=0.02)


def test_anticorrelated_logits_give_the_prior():
    logits, y, weights = make_problem()
    scale, intercepts = fit_scaling(-logits, y, weights, fit_intercepts=True)
    assert scale == 0
    assert intercepts == pytest.approx(LOG_PRIOR)
