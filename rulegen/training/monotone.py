"""Monotonicity constraints: a larger value in a column never makes a given class less likely.

They hold by construction. An increasing condition is allowed only in rules that raise the class's
score, and a decreasing condition only in rules that lower it.
"""

import argparse
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rulegen.common.bitsets import Flags
from rulegen.common.settings import ValueSpec
from rulegen.conditions import Condition
from rulegen.data.schema import CategoryInput, Input, OrderedInput
from rulegen.errors import InputError, make_unknown_name_error
from rulegen.model.rule import Label, Rule
from rulegen.training.labels import Labels


@dataclass(frozen=True, eq=False)
class Monotone:
    """The monotonicity constraints of a fit.

    Attributes
    ----------
    classes
        By column, the index of the class that a larger value favours.
    sources
        By column, its schema entry.
    trends
        By column, `Condition.get_monotonicity` of each literal: NaN for a non-monotone literal,
        and 0 for the literals of other columns.
    """

    classes: Mapping[str, int]
    sources: Mapping[str, Input]
    trends: Mapping[str, np.ndarray]

    @classmethod
    def from_setting(
        cls,
        labels_by_column: Mapping[Any, Any],
        inputs: Sequence[Input],
        conditions: Sequence[Condition],
        labels: Labels,
    ) -> Self:
        """Build the constraints from `labels_by_column`, rejecting unknown columns and labels."""
        sources = {source.name: source for source in inputs}
        classes, trends = {}, {}
        for column, label in labels_by_column.items():
            name = str(column) if str(column) in sources else f"x{column}"
            if name not in sources:
                raise InputError(
                    f"monotone: {make_unknown_name_error('column', str(column), sources)}"
                )
            source = sources[name]
            is_boolean = isinstance(source, CategoryInput) and source.is_boolean
            if not (isinstance(source, OrderedInput) or is_boolean):
                raise InputError(
                    f"monotone requires a numeric, date or Boolean column,  "
                    f"but {name!r} holds {'text' if source.kind == 'text' else 'categories'}"
                )
            classes[name] = labels.get_class_index(label, "monotone")
            monotonicities = [
                condition.get_monotonicity(source) if condition.column == name else 0
                for condition in conditions
            ]
            trends[name] = np.array(monotonicities, np.float64)
        return cls(classes, sources, trends)

    def get_allowed_mask(self, class_indices: Collection[int], sign: float = 1.0) -> Flags | None:
        """Return a mask of the literals allowed in rules for `class_indices`; None allows all.

        `sign` is 1 for rules with positive weights, and -1 for rules with negative weights.
        """
        allowed_mask = None
        for name, class_index in self.classes.items():
            column_mask = (
                self.trends[name] * _get_direction(class_index in class_indices, sign) >= 0
            )
            allowed_mask = column_mask if allowed_mask is None else allowed_mask & column_mask
        return allowed_mask

    def find_violation(self, rule: Rule, names: Sequence[Label]) -> str | None:
        """Return a column whose constraint `rule` violates, or None. `names` are the labels."""
        for condition in rule.conditions:
            if (class_index := self.classes.get(condition.column)) is None:
                continue
            trend = condition.get_monotonicity(self.sources[condition.column])
            direction = _get_direction(
                names[class_index] in rule.labels, -1 if rule.is_against else 1
            )
            if trend is None or trend * direction < 0:
                return condition.column
        return None

    def check_rules(self, rules: Sequence[Rule], names: Sequence[Label], subject: str) -> None:
        """Raise `InputError`, starting with `subject`, if one of `rules` violates a constraint."""
        for rule in rules if self.classes else ():
            if column := self.find_violation(rule, names):
                raise InputError(f"{subject} '{rule}' violates the monotone column {column!r}")


NOT_MONOTONE = Monotone({}, {}, {})


def _get_direction(is_target: bool, sign: float) -> float:
    """Return a positive value if a rule raises the constrained class's probability."""
    return sign if is_target else -sign


def _check_monotone_setting(name: str, value: Any) -> None:
    if not isinstance(value, Mapping):
        raise InputError(
            f"{name} must map each column to the label that a larger value favours, got {value!r}"
        )


class _AddPairsAction(argparse.Action):
    """An argparse action that accumulates ``COL=LABEL`` or ``COL LABEL`` pairs."""

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: Any, arguments: Any, option: Any = None
    ) -> None:
        if all("=" in argument for argument in arguments):
            arguments = [part for argument in arguments for part in argument.split("=", 1)]
        if len(arguments) % 2:
            parser.error(
                f"{option} takes a label for each column, as in COL=LABEL, got {arguments}"
            )
        pairs = dict(zip(arguments[::2], arguments[1::2], strict=True))
        setattr(namespace, self.dest, getattr(namespace, self.dest, {}) | pairs)


MONOTONE_VALUES = ValueSpec(
    _check_monotone_setting, {"metavar": "COL=LABEL", "nargs": "+", "action": _AddPairsAction}
)
