"""Anchors, the paper's baseline observations. Each is the mask of the literals that hold at it."""

import warnings

import numpy as np

from rulegen.common.bitsets import Flags, Indices
from rulegen.engine.clock import clock
from rulegen.engine.limits import Limits
from rulegen.methods.lad.sample import Sample

_MAX_CLUSTERED_CELLS = 5_000_000
_SEEDING_ROWS = 5  # for each centroid
_MAX_BATCHES, _ITERATIONS_PER_BATCH = 10, 3


def get_row_anchor(sample: Sample, row: int) -> Flags:
    """Return the mask of the literals that hold on `row` of `sample`."""
    word, mask = row >> 6, np.uint64(1 << (row & 63))  # 64 rows to a word
    return (sample.literals.bits[:, word] & mask) != 0


def compute_centroid_anchors(
    sample: Sample, rows: Indices, centroid_count: int, seed: int, limits: Limits
) -> Flags:
    """Run k-means on the binarized `rows`, and return the distinct centroids as anchors.

    A literal holds at a centroid if it holds on over half of the cluster's weight.
    """
    with clock.suspend():
        from sklearn.cluster import KMeans, kmeans_plusplus  # slow to import, and seldom needed

    centroid_count, literal_count = min(centroid_count, len(rows)), sample.literals.n_literals
    rows = rows[: max(centroid_count, _MAX_CLUSTERED_CELLS // literal_count)]
    points = sample.literals.take_rows(rows).dense().astype(np.float32)
    seeding_points = points[: _SEEDING_ROWS * centroid_count]
    centers = kmeans_plusplus(seeding_points, centroid_count, random_state=seed, n_local_trials=1)[
        0
    ]
    for _ in range(_MAX_BATCHES):  # in batches, because KMeans has no time limit
        if limits.expired:
            break
        kmeans = KMeans(
            centroid_count,
            init=centers,
            n_init=1,
            max_iter=_ITERATIONS_PER_BATCH,
            tol=0,
            copy_x=False,
        )
        with warnings.catch_warnings(action="ignore"):  # there may be fewer distinct rows
            centers = kmeans.fit(points, sample_weight=sample.weights[rows]).cluster_centers_
        if kmeans.n_iter_ < _ITERATIONS_PER_BATCH:
            break
    return np.unique(centers > 0.5, axis=0)
