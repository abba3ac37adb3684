"""First-match scoring: the first rule of an ordered list that fires decides the row."""

import numpy as np

from rulegen.common.bitsets import Bits, Floats, Indices, find_set_bits
from rulegen.data.table import Table
from rulegen.model.content import Content
from rulegen.model.scoring import SCORE_SCALE, ScoredBlock, Scorer

# The minimum lead of the predicted class's probability, which is visible in printed output.
_MIN_MARGIN = 1e-3


class FirstMatchScorer(Scorer):
    """The scorer of a rule list. The score of a class is its probability."""

    def __init__(self, content: Content) -> None:
        super().__init__(content)
        self.score_intercepts = np.zeros_like(self.intercepts)
        self.branch_probabilities = compute_branch_probabilities(content)

    def evaluate_rules(self, table: Table) -> Bits:
        """Return one bitset per rule, holding the rows of `table` that it captures."""
        return keep_first_matches(super().evaluate_rules(table))

    def _score_block(self, table: Table, bits: Bits) -> ScoredBlock:
        """Score each row of `table` with the probabilities of the branch that captures it."""
        covers = bits.take(self.rule_conjunctions, axis=0)
        scaled_scores = self.branch_probabilities[find_branches(covers, len(table))] * SCORE_SCALE
        return ScoredBlock(scaled_scores, keep_first_matches(covers), np.arange(len(covers)), table)

    def expand_votes(self, scored: ScoredBlock) -> tuple[Indices, Indices]:
        """Pair each capturing rule with the flat score index of its row's predicted class.

        Under a decision threshold, that class may differ from the rule's label.
        """
        rules, rows = scored.fired
        return rules, rows * len(self.intercepts) + self.predict_class_indices(scored)[rows]

    def compute_probabilities(self, scored: ScoredBlock) -> Floats:
        """Return the class probabilities of `scored`, of shape (rows, classes)."""
        return scored.scores


def keep_first_matches(covers: Bits) -> Bits:
    """Return `covers`, one bitset per rule, without the rows that an earlier rule covers."""
    captured = covers.copy()
    captured[1:] &= ~np.bitwise_or.accumulate(covers[:-1], axis=0)
    return captured


def find_branches(covers: Bits, row_count: int) -> Indices:
    """Return each row's first rule in `covers`, or ``len(covers)`` for the else branch."""
    rules, rows = find_set_bits(keep_first_matches(covers))
    branches = np.full(row_count, len(covers))
    branches[rows] = rules
    return branches


def get_branch_classes(content: Content) -> Indices:
    """Return the class index of each rule of `content`, followed by that of the else branch."""
    class_indices = {label: index for index, label in enumerate(content.classes)}
    rule_classes = [class_indices[rule.label] for rule in content.rules]
    return np.array([*rule_classes, np.argmax(content.base)], np.int64)


def predict_branch_classes(content: Content) -> Indices:
    """Return the class that each branch predicts, which a decision threshold may change."""
    if content.decision is None:
        return get_branch_classes(content)
    probabilities = compute_branch_probabilities(content)
    return content.decision.predict_class_indices(probabilities, content.positive_class_index)


def compute_branch_probabilities(content: Content) -> Floats:
    """Return the class probabilities of each rule of `content`, then those of the else branch."""
    assert content.rule_list is not None
    prior = np.array(content.rule_list.prior) / sum(content.rule_list.prior)
    probabilities = np.empty((len(content.rules) + 1, len(prior)))
    for row, fractions in zip(probabilities[:-1], content.rule_list.fractions, strict=True):
        row[:] = prior * (1 - sum(fractions.values()))
        row[list(fractions)] += list(fractions.values())
    probabilities[-1] = np.array(content.base) / sum(content.base)
    return promote_classes(probabilities, get_branch_classes(content))


def promote_classes(probabilities: Floats, class_indices: Indices) -> Floats:
    """Move the least probability to each row's class in `class_indices` that makes it the mode."""
    rows, others = np.arange(len(probabilities)), probabilities.copy()
    others[rows, class_indices] = 0
    deficits = (others.max(axis=1) - probabilities[rows, class_indices] + _MIN_MARGIN).clip(min=0)
    increments = deficits / (1 - _MIN_MARGIN)
    others[rows, class_indices] = probabilities[rows, class_indices] + increments
    return others / (1 + increments[:, None])
