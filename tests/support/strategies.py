"""Generators of random problems, each with its dense truth matrix for brute-force checks."""

import numpy as np
from hypothesis import strategies as st

from rulegen.common.bitsets import pack
from rulegen.formulations.set_cover.problem import CoverProblem
from rulegen.plugin import LiteralMatrix, SearchProblem

random_generators = st.integers(0, 2**32).map(np.random.default_rng)


def make_random_truth_matrix(rng, row_count, literal_count):
    """Mix independent, nested and complementary literals, as in a binarized table."""
    columns = []
    while len(columns) < literal_count:
        values = rng.random(row_count)
        values[rng.random(row_count) < rng.choice([0, 0.1])] = np.nan
        for cut in np.sort(rng.random(rng.integers(1, 3))):
            columns += [values <= cut, values > cut][: rng.integers(1, 3)]
    return np.array(columns[:literal_count]).T


@st.composite
def search_problems(draw, row_counts=(1, 7, 63, 64, 65, 130, 400)):
    rng = draw(random_generators)
    row_count, literal_count = draw(st.sampled_from(row_counts)), draw(st.integers(1, 9))
    truth = make_random_truth_matrix(rng, row_count, literal_count)
    weights = [
        rng.normal(size=row_count),
        rng.choice([-4.0, 0.0, 1.0], row_count),
        rng.choice(rng.normal(size=20), row_count),
        -rng.random(row_count),
    ][draw(st.integers(0, 3))]
    guarded = rng.random(row_count) < 0.3 if draw(st.booleans()) else None
    problem = SearchProblem(
        LiteralMatrix.from_dense(truth),
        weights,
        np.flatnonzero(rng.random(literal_count) < 0.85),
        max_length=draw(st.integers(1, 5)),
        offset=draw(st.sampled_from([0, 0.7, -1])),
        literal_cost=draw(st.sampled_from([0, 0.3, 2])),
        guarded=None if guarded is None else pack(guarded),
        budget=draw(st.integers(0, 1 + row_count // 8)),
        margin=draw(st.integers(1, 3)),
        cutoff=draw(st.sampled_from([np.inf, -1e-6, -3.05])),
        max_results=draw(st.sampled_from([1, 4])),
    )
    return truth, guarded, problem


def make_random_cover_problem(rng):
    positive_count, negative_count = rng.integers(4, 11), rng.integers(3, 16)
    truth = rng.random((positive_count + negative_count, rng.integers(4, 9))) < rng.uniform(
        0.35, 0.7
    )
    weights = np.ones(len(truth)) if rng.random() < 0.7 else rng.uniform(0.2, 2, len(truth))
    problem = CoverProblem(
        LiteralMatrix.from_dense(truth),
        rng.choice([1, 2, 4]) * weights[:positive_count],
        weights[positive_count:],
        max_complexity=int(rng.integers(2, 13)),
        max_length=int(rng.integers(1, 4)),
        max_rules=[None, None, 2][rng.integers(3)],
    )
    return truth, problem
