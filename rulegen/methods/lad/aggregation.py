"""Add or tighten a pattern's literals without uncovering a row of its class (section 2.4)."""

import numpy as np

from rulegen.common.bitsets import Indices, count
from rulegen.methods.lad.kernels import select_unimplied_literals, tighten_literals
from rulegen.methods.lad.patterns import AnchoredPattern
from rulegen.methods.lad.sample import Sample
from rulegen.pricing.matrix import Conjunction, LiteralMatrix


def remove_implied_literals(
    literals: LiteralMatrix, literal_columns: Indices, pattern: Conjunction
) -> Conjunction:
    """Remove from `pattern` each literal that another on the same column implies."""
    retained = select_unimplied_literals(
        literals.bits, literal_columns, np.array(pattern, np.int64)
    )
    return tuple(sorted(retained.tolist()))


def tighten_pattern(
    sample: Sample, class_index: int, anchored: AnchoredPattern, literal_columns: Indices
) -> Conjunction:
    """Tighten each threshold if that uncovers only rows of classes other than `class_index`."""
    pattern, class_bitset = np.array(anchored.pattern), sample.class_bitsets[class_index]
    tighten_literals(sample.literals.bits, literal_columns, class_bitset, anchored.anchor, pattern)
    return remove_implied_literals(sample.literals, literal_columns, tuple(pattern.tolist()))


def aggregate_pattern(
    sample: Sample,
    class_index: int,
    anchored: AnchoredPattern,
    literal_columns: Indices,
    max_length: int,
) -> Conjunction:
    """Add the anchor's literals that hold on every covered row of the class, up to `max_length`.

    Literals that exclude the most rows of other classes are added first.
    """
    literals, pattern = sample.literals, anchored.pattern
    (cover,), bits = literals.covers([pattern]), literals.bits[anchored.anchor]
    is_lossless = ~(cover & sample.class_bitsets[class_index] & ~bits).any(axis=1)
    lossless, cover_sizes = anchored.anchor[is_lossless], count(cover & bits[is_lossless])
    tightest = set(remove_implied_literals(literals, literal_columns, tuple(lossless.tolist())))
    for literal in filter(
        tightest.__contains__, lossless[cover_sizes.argsort(kind="stable")].tolist()
    ):
        extended = remove_implied_literals(literals, literal_columns, tuple({*pattern, literal}))
        if len(extended) <= max_length:
            pattern = extended
    return pattern
