"""An immutable rule list, with its predictions and errors on the training rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from rulegen.methods.rule_lists.kernels import rematch_rows
from rulegen.plugin import Bits, Conjunction, Dataset, Flags, Floats, Indices, unpack


class ListRule(NamedTuple):
    """A conjunction of literals, and the index of the class that it predicts."""

    class_index: int
    conjunction: Conjunction


@dataclass(frozen=True, eq=False)
class RuleList:
    """Ordered `rules` on `data`. Arrays mirror them, so that an edit loops over no rules in Python.

    Attributes
    ----------
    classes
        The class index of each rule, then that of the unmatched rows.
    literals, starts
        Rule r has ``literals[starts[r]:starts[r + 1]]``.
    matches
        The index of the first rule that matches each row; ``len(rules)`` if none does.
    """

    data: Dataset
    rules: tuple[ListRule, ...]
    classes: Indices
    literals: Indices
    starts: Indices
    matches: Indices

    @classmethod
    def from_rules(cls, data: Dataset, rules: Sequence[ListRule]) -> Self:
        """Evaluate `rules` on `data`, with the best default class."""
        classes = np.array([*(rule.class_index for rule in rules), 0])
        literals = np.array([literal for rule in rules for literal in rule.conjunction], np.int64)
        starts = np.cumsum([0, *(len(rule.conjunction) for rule in rules)])
        matches = np.zeros(data.n_rows, np.int64)
        rematch_rows(data.literals.bits, literals, starts, matches, 0)
        return cls(data, tuple(rules), classes, literals, starts, matches).choose_default_class()

    def __iter__(self) -> Iterator[ListRule]:
        return iter(self.rules)

    @property
    def predictions(self) -> Indices:
        """The predicted class index of each row."""
        return self.classes.take(self.matches)

    @cached_property
    def is_correct(self) -> Flags:
        """Whether each row is classified correctly."""
        is_correct: Flags = self.predictions == self.data.labels.codes
        return is_correct

    @property
    def condition_count(self) -> int:
        """The number of conditions in all rules."""
        return len(self.literals)

    @property
    def error_rate(self) -> float:
        """The fraction of the training weight that is misclassified."""
        return self.compute_objective(0.0) / float(self.data.weights.sum())

    @property
    def default_weights(self) -> Floats:
        """The weight of each class among the unmatched rows, or among all if none is unmatched."""
        data, is_unmatched = self.data, self.matches == len(self.rules)
        weights = np.bincount(data.labels.codes, data.weights * is_unmatched, data.n_classes)
        return weights.astype(np.float64) if weights.any() else data.class_weights

    def choose_default_class(self) -> Self:
        """Return the list with the default class that makes the fewest errors."""
        default_class = int(self.default_weights.argmax())
        if default_class == self.classes[-1]:
            return self
        return replace(self, classes=np.append(self.classes[:-1], default_class))

    def compute_objective(self, penalty: float) -> float:
        """Return the weight of the errors, plus `penalty` for each rule and each condition."""
        error_weight = float(self.data.weights[~self.is_correct].sum())
        return error_weight + penalty * (len(self.rules) + self.condition_count)

    def compute_capture_costs(self, class_index: int) -> Floats:
        """Return the change in each row's error if it is predicted as `class_index`."""
        has_class = self.data.labels.codes == class_index
        costs: Floats = self.data.weights * (
            self.is_correct.view(np.int8) - has_class.view(np.int8)
        )
        return costs

    def insert_rule(self, index: int, rule: ListRule, cover: Bits) -> RuleList:
        """Return the list with `rule`, which matches the rows `cover`, at `index`."""
        is_reached = self.matches >= index
        matches = self.matches + is_reached
        matches[is_reached & unpack(cover, len(matches))] = index
        start, length = self.starts[index], len(rule.conjunction)
        return RuleList(
            self.data,
            (*self.rules[:index], rule, *self.rules[index:]),
            np.concatenate([self.classes[:index], [rule.class_index], self.classes[index:]]),
            np.concatenate([self.literals[:start], rule.conjunction, self.literals[start:]]),
            np.concatenate([self.starts[: index + 1], self.starts[index:] + length]),
            matches,
        )

    def remove_rule(self, index: int) -> RuleList:
        """Return the list without the rule at `index`."""
        start, end = self.starts[index : index + 2].tolist()
        literals = np.concatenate([self.literals[:start], self.literals[end:]])
        starts = np.concatenate([self.starts[:index], self.starts[index + 1 :] - (end - start)])
        matches = self.matches - (self.matches > index)
        rematch_rows(self.data.literals.bits, literals, starts, matches, index)
        rules = self.rules[:index] + self.rules[index + 1 :]
        classes = np.concatenate([self.classes[:index], self.classes[index + 1 :]])
        return RuleList(self.data, rules, classes, literals, starts, matches)
