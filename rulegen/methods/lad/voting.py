"""Select one voter's patterns, and weight their votes (section 2.5)."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from rulegen.methods.lad.patterns import Coverage
from rulegen.methods.lad.sample import Sample
from rulegen.methods.lad.selection import filter_informative, select_greedily
from rulegen.pricing.matrix import Conjunction

_SIGNIFICANT_DIGITS = 3


@dataclass(frozen=True)
class Voting:
    """Decides which patterns vote, and with what weight. Duplicates sum their votes."""

    weighted: bool
    max_rules: int | None
    max_covers: int | None
    max_uncovered: float | None  # None disables the rising threshold

    def select_patterns(
        self, patterns: Sequence[Sequence[Conjunction]], sample: Sample, validation: Sample
    ) -> list[list[Conjunction]]:
        """Select from each class's `patterns` those that vote."""
        information = [
            sample.compute_information(class_index, sample.literals.covers(class_patterns))
            for class_index, class_patterns in enumerate(patterns)
        ]
        keep_masks = [values > 0 for values in information]
        if self.max_uncovered is not None:
            covers = list(map(validation.literals.covers, patterns))
            keep_masks = filter_informative(
                information, covers, validation.weights, self.max_uncovered
            )
        return [
            self._apply_max_rules(sample, class_index, list(compress(patterns[class_index], mask)))
            for class_index, mask in enumerate(keep_masks)
        ]

    def _apply_max_rules(
        self, sample: Sample, class_index: int, patterns: list[Conjunction]
    ) -> list[Conjunction]:
        distinct = list(dict.fromkeys(patterns))
        if self.max_rules is None or len(distinct) <= self.max_rules:
            return patterns
        coverage = Coverage(-sample.weights * (sample.y_encoded == class_index), self.max_covers)
        indices = select_greedily(sample.literals.covers(distinct), coverage, self.max_rules)
        selected = {distinct[index] for index in indices}
        return [pattern for pattern in patterns if pattern in selected]

    def compute_weights(
        self, sample: Sample, class_index: int, patterns: Sequence[Conjunction]
    ) -> dict[Conjunction, float]:
        """Compute the weights of one class's `patterns`, which sum to 1 apart from rounding."""
        if not patterns:
            return {}
        counts = Counter(patterns)
        votes = np.array(list(counts.values()), np.float64)
        if self.weighted:
            votes *= sample.compute_information(class_index, sample.literals.covers(list(counts)))
        weights = (float(f"{weight:.{_SIGNIFICANT_DIGITS}g}") for weight in votes / votes.sum())
        return dict(zip(counts, weights, strict=True))
