"""Systematic sampling of residuals."""

import numpy as np
from hypothesis import given

from rulegen.methods.scorecard.kernels import subsample_residuals
from tests.support.strategies import random_generators


@given(random_generators)
def test_subsampling_preserves_cumulative_sums(rng):
    values = rng.normal(size=500) ** 3
    sampled = values.copy()
    rows = subsample_residuals(sampled, 0.5, rng.random())
    assert rows.tolist() == np.flatnonzero(sampled).tolist()
    assert np.abs(sampled[rows]).min() >= 0.5
    assert np.abs((sampled - values).cumsum()).max() <= 1
