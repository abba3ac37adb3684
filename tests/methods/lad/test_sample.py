"""Class-balanced sampling."""

import numpy as np

from rulegen.methods.lad.sample import select_balanced_rows


def test_balanced_samples_partition_the_majority_class():
    y_encoded = np.repeat([0, 1], [30, 10])
    samples = [select_balanced_rows(y_encoded, voter, 0) for voter in range(3)]
    assert np.bincount(np.concatenate(samples)).tolist() == [1] * 30 + [3] * 10
