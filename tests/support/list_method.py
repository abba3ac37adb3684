"""A third-party method with first-match scoring, and a reference implementation of that scoring."""

from dataclasses import dataclass

import numpy as np

from rulegen import plugin
from rulegen.training.folds import make_folds


@dataclass(kw_only=True, eq=False, repr=False)
class GreedyList(plugin.Method):
    """Append the single condition that best isolates one class among the remaining rows."""

    name = "greedy-list"
    rule_count: int = plugin.setting(6, "The number of rules.", plugin.whole(minimum=0))

    def learn(self, data, backends, limits):
        rules, remaining = self.build_list(data)
        return plugin.Learnt(
            rules=[data.rules(index, [conjunction], [1])[0] for index, conjunction in rules],
            base=remaining / remaining.sum(),
            scoring="first_match",
            fold_lists={fold: self.build_list(fold.data)[0] for fold in make_folds(data)},
        )

    def build_list(self, data):
        """Return (class index, conjunction) pairs, and the smoothed class weights that remain."""
        covers = plugin.unpack(data.literals.bits, data.n_rows)
        weights = np.eye(data.n_classes)[data.labels.codes] * data.weights[:, None]
        rules = []
        for _ in range(self.rule_count):
            captured = covers @ weights
            precisions = captured / (captured.sum(axis=1, keepdims=True) + 5)
            literal, class_index = np.unravel_index(precisions.argmax(), precisions.shape)
            rules.append((int(class_index), (int(literal),)))
            weights[covers[literal]] = 0
        return rules, weights.sum(axis=0) + 1e-6


def find_first_matches(model, X):
    """Return the index of each row's first rule that fires; the rule count if none does."""
    default_label, rule_count = model.content.classes[0], len(model.rules_)
    fired = [
        set(model.with_rules(f"{rule}\nelse {default_label}").covered_rows(X).by_rule[0])
        for rule in model.rules_
    ]
    return np.array(
        [
            next((index for index, rows in enumerate(fired) if row in rows), rule_count)
            for row in X.index
        ]
    )
