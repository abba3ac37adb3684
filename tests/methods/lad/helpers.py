"""Synthetic data for the LAD tests."""

import numpy as np
import pandas as pd


def make_noisy_data(row_count=300, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(0, 8, (row_count, 6)), columns=list("abcdef"))
    y_clean = ((X.a > 3) & (X.b > 2)) | (X.c > 6)
    return X, (y_clean ^ (rng.random(row_count) < 0.04)) * 1, y_clean * 1
