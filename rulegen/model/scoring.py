"""Vectorised rule evaluation and class scoring."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from rulegen.common.bitsets import (
    Bits,
    Flags,
    Floats,
    Indices,
    concatenate_ranges,
    count_words,
    find_set_bits,
    unpack,
)
from rulegen.conditions.base import Condition
from rulegen.conditions.evaluator import Evaluator
from rulegen.data.table import Table
from rulegen.model.content import Content, ProbabilityCalibration
from rulegen.model.weight_sums import WeightSummer

# Weights are scaled by this and rounded to integers, so ties do not depend on summation order.
SCORE_SCALE = 1e9
_MAX_ARGMAX_WIDTH = 8  # up to this many candidates, repeated argmax replaces a sort
# The size of a block's matrices, rows by classes and rows by conjunctions, which fit the CPU cache.
# Only frequent conjunctions get a column, and few models have more than this many.
_BLOCK_CELLS, _FREQUENT_CONJUNCTIONS = 250_000, 250
_MAX_BLOCK_ROWS = 65_536
_WORD_BITS = 64
# Conditions are evaluated on about this many rows at once, which share their vocabulary lookups.
_EVALUATION_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class ScoredBlock:
    """The class scores of a block of rows.

    Rule r fired on the rows in ``conjunction_bits[rule_conjunctions[r]]``.
    """

    scaled_scores: Floats
    conjunction_bits: Bits
    rule_conjunctions: Indices
    table: Table

    @cached_property
    def fired(self) -> tuple[Indices, Indices]:
        """The rule index and the row index of each firing, sorted by rule."""
        return find_set_bits(self.conjunction_bits.take(self.rule_conjunctions, axis=0))

    @cached_property
    def is_default(self) -> Flags:
        """The mask of the rows on which no rule fired."""
        return unpack(~np.bitwise_or.reduce(self.conjunction_bits, axis=0), len(self.table))

    @cached_property
    def scores(self) -> Floats:
        """The scores, of shape (rows, classes), in the unit of the rule weights."""
        return self.scaled_scores / SCORE_SCALE


class Scorer:
    """The array representation of a model's rules."""

    def __init__(self, content: Content) -> None:
        rules = content.rules
        self.decision = content.decision
        self.positive_class_index = content.positive_class_index
        self.uses_votes = content.scoring == "votes"
        self.intercepts = np.array(content.base, np.float64)
        self.default_class_index = int(self.intercepts.argmax())
        self.voter_count = content.voters
        self.rule_voters = np.array([rule.voter for rule in rules], np.int64)
        self.weights = np.array([rule.weight for rule in rules], np.float64)

        # Rules for different classes often share a conjunction, which is evaluated once.
        conjunctions: dict[tuple[Condition, ...], int] = {}
        self.rule_conjunctions = np.array(
            [conjunctions.setdefault(rule.conditions, len(conjunctions)) for rule in rules],
            np.int64,
        )
        conditions: dict[Condition, int] = {}
        condition_indices = [
            [conditions.setdefault(condition, len(conditions)) for condition in conjunction]
            for conjunction in conjunctions
        ]
        self.evaluator = Evaluator(content.inputs, list(conditions))
        # Step d pairs the conjunctions that have a condition at depth d with that condition.
        self.steps = [
            np.array(
                [
                    (conjunction_index, indices[depth])
                    for conjunction_index, indices in enumerate(condition_indices)
                    if depth < len(indices)
                ]
            ).T
            for depth in range(max(map(len, condition_indices), default=0))
        ]

        class_index = {label: index for index, label in enumerate(content.classes)}
        rule_labels = [rule.labels for rule in rules]
        classes_by_labels = {
            labels: tuple(class_index[label] for label in labels) for labels in set(rule_labels)
        }
        rule_classes = [classes_by_labels[labels] for labels in rule_labels]
        self.target_classes = np.fromiter(chain.from_iterable(rule_classes), np.int64)
        self.target_counts = np.fromiter(map(len, rule_classes), np.int64)
        self.target_ends = self.target_counts.cumsum()
        self._summer = WeightSummer(self.rule_conjunctions, rule_classes, len(class_index))
        width = max(len(class_index), min(len(conjunctions), _FREQUENT_CONJUNCTIONS))
        self._block_words = count_words(min(_MAX_BLOCK_ROWS, 1 + _BLOCK_CELLS // width))
        self.weight_ranks = (
            (-self.weights).argsort(kind="stable").argsort()
        )  # 0 is the largest weight
        self.scaled_weights = (self.weights * SCORE_SCALE).round()
        self.score_intercepts = (
            np.zeros_like(self.intercepts) if self.uses_votes else self.intercepts
        )
        self.scaled_intercepts = (self.score_intercepts * SCORE_SCALE).round()
        self.probability_calibration = content.odds
        if self.probability_calibration is not None:
            defaults = (self.probability_calibration.scale * self.weights).tolist()
            self.log_odds = np.array(
                [
                    default if rule.log_odds is None else rule.log_odds
                    for rule, default in zip(rules, defaults, strict=True)
                ]
            )

    def evaluate_rules(self, table: Table) -> Bits:
        """Return one bitset per rule, holding the rows of `table` on which it fires."""
        return self._evaluate_conjunctions(table).take(self.rule_conjunctions, axis=0)

    def _evaluate_conjunctions(self, table: Table) -> Bits:
        condition_bits = self.evaluator(table)
        if not self.steps:
            return condition_bits
        bits = condition_bits.take(self.steps[0][1], axis=0)
        for conjunctions, conditions in self.steps[1:]:
            bits[conjunctions] &= condition_bits.take(conditions, axis=0)
        return bits

    def score_table(self, table: Table) -> ScoredBlock:
        """Evaluate the rules on `table`, and score all its rows as one block."""
        return self._score_block(table, self._evaluate_conjunctions(table))

    def score_blocks(self, table: Table) -> Iterator[ScoredBlock]:
        """Score `table` in consecutive blocks of bounded size."""
        block_rows = self._block_words * _WORD_BITS
        if len(table) <= block_rows:
            yield self.score_table(table)
            return
        batch_rows = block_rows * max(1, _EVALUATION_ROWS // block_rows)
        for batch_start in range(0, len(table), batch_rows):
            batch_slice = slice(batch_start, batch_start + batch_rows)
            batch = table.take(batch_slice) if len(table) > batch_rows else table
            bits = self._evaluate_conjunctions(batch)
            for word in range(0, bits.shape[1], self._block_words):
                block = batch.take(slice(word * _WORD_BITS, word * _WORD_BITS + block_rows))
                yield self._score_block(block, bits[:, word : word + self._block_words].copy())

    def _score_block(self, table: Table, bits: Bits) -> ScoredBlock:
        """Sum each class's weights or ensemble votes, given the `bits` of the conjunctions."""
        if self.voter_count == 1:
            sums = self._summer.sum_conjunctions(
                self.scaled_weights, self.scaled_intercepts, bits, len(table)
            )
        else:
            sums = np.zeros((len(table), len(self.intercepts)))
            fired = find_set_bits(bits.take(self.rule_conjunctions, axis=0))
            for voter_predictions in self.predict_votes(*fired, len(table)):
                sums[np.arange(len(table)), voter_predictions] += SCORE_SCALE
        return ScoredBlock(sums, bits, self.rule_conjunctions, table)

    def predict_votes(self, rules: Indices, rows: Indices, row_count: int) -> Indices:
        """Return the class of each voter and row, given that ``rules[i]`` fired on ``rows[i]``."""
        votes = np.empty((self.voter_count, row_count), np.int64)
        for voter in range(self.voter_count):
            is_from_voter = self.rule_voters[rules] == voter
            sums = self._summer.sum_rules(
                self.scaled_weights,
                self.scaled_intercepts,
                rules[is_from_voter],
                rows[is_from_voter],
                row_count,
            )
            votes[voter] = np.where(sums.any(axis=1), sums.argmax(axis=1), self.default_class_index)
        return votes

    def expand_votes(self, scored: ScoredBlock) -> tuple[Indices, Indices]:
        """Return the rule index and flat score index of every (fired rule, target class) pair."""
        rules, rows = scored.fired
        repeats = self.target_counts[rules]
        classes = self.target_classes[concatenate_ranges(self.target_ends[rules], repeats)]
        return rules.repeat(repeats), rows.repeat(repeats) * len(self.intercepts) + classes

    def predict_class_indices(self, scored: ScoredBlock) -> Indices:
        """Return the class of each row of `scored`: by the decision threshold, or the best score.

        Among equal scores, the lowest index wins.
        """
        if self.decision is not None:
            probabilities = self.compute_probabilities(scored)
            return self.decision.predict_class_indices(probabilities, self.positive_class_index)
        class_indices = scored.scaled_scores.argmax(axis=1)
        class_indices[scored.is_default] = self.default_class_index
        return class_indices

    def compute_probabilities(self, scored: ScoredBlock) -> Floats:
        """Return the class probabilities of `scored`, of shape (rows, classes)."""
        if self.probability_calibration is not None:
            log_odds = self._compute_logits(scored, self.probability_calibration)
            unnormalized = np.exp(log_odds - log_odds.max(axis=1, keepdims=True))
        elif self.uses_votes:
            unnormalized = np.where(scored.is_default[:, None], self.intercepts, scored.scores)
        else:
            unnormalized = np.exp(scored.scores - scored.scores.max(axis=1, keepdims=True))
        return unnormalized / unnormalized.sum(axis=1, keepdims=True)

    def _compute_logits(self, scored: ScoredBlock, calibration: ProbabilityCalibration) -> Floats:
        intercepts = np.array(calibration.base)
        fired = *scored.fired, len(scored.scaled_scores)
        if calibration.vote_unit is None:
            return self._summer.sum_rules(self.log_odds, intercepts, *fired)
        votes = self._summer.sum_rules(self.weights, np.zeros_like(intercepts), *fired)
        return intercepts + calibration.scale * np.log1p(votes / calibration.vote_unit)

    def rank_classes(self, scored: ScoredBlock, k: int | None) -> Indices:
        """Return up to `k` class indices per row of `scored`, best first, padded with -1."""
        if self.decision is not None:
            predicted = self.predict_class_indices(scored)
            return np.column_stack([predicted, 1 - predicted])[:, :k]
        scores = scored.scores
        width = len(self.intercepts)
        if self.uses_votes:
            width = int((scores > 0).sum(axis=1).max(initial=1))
        width = min(width, k or width)
        if width > _MAX_ARGMAX_WIDTH:
            order = np.argsort(-scores, axis=1, kind="stable")[:, :width]
        else:
            order = np.empty((len(scores), width), np.int64)
            remaining_scores, rows = scores.copy(), np.arange(len(scores))
            for rank in range(width):
                order[:, rank] = remaining_scores.argmax(axis=1)
                remaining_scores[rows, order[:, rank]] = -np.inf
        if self.uses_votes:
            order[np.take_along_axis(scores, order, axis=1) <= 0] = -1
            order[scored.is_default, 0] = self.default_class_index
        return order

    def rank_selected_classes(self, scored: ScoredBlock, is_listed: Flags) -> Indices:
        """Return each row's predicted class, then those in `is_listed` by score, padded with -1."""
        rows = np.arange(len(is_listed))
        keys = np.where(is_listed, -scored.scaled_scores, np.inf)
        keys[rows, self.predict_class_indices(scored)] = -np.inf
        lengths = (keys < np.inf).sum(axis=1)
        order = keys.argsort(axis=1, kind="stable")[:, : lengths.max(initial=1)]
        order[np.arange(order.shape[1]) >= lengths[:, None]] = -1
        return order
