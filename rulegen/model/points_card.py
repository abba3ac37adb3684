"""The tabular view of a binary scorecard: the ranges of each column, with their points."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from rulegen.common.bitsets import Floats
from rulegen.conditions import (
    Above,
    AnyCondition,
    AtLeast,
    AtMost,
    Below,
    Between,
    Equals,
    IsMissing,
    IsPresent,
    LowerBound,
    NoneOf,
    NotEquals,
    OneOf,
    PluginCondition,
    UpperBound,
    format_conditions,
    split_ranges,
)
from rulegen.conditions.operands import encode_operand
from rulegen.data.column import MISSING_CODE, Column
from rulegen.data.schema import CategoryInput, Input, OrderedInput
from rulegen.model.content import Content, ProbabilityCalibration
from rulegen.model.rule import Label, Rule

_MAX_LISTED_CATEGORIES = 6  # above this, zero-point categories print as a complement
_DECIMALS = 9  # sums of points are rounded to the same precision as scores


class CardLine(NamedTuple):
    """One line of a scorecard.

    Attributes
    ----------
    conditions, points
        A row receives `points` if it satisfies all `conditions`.
    kind
        ``"range"`` for one of the ranges or category sets that partition a column's ordinary
        values; ``"special"`` for a missing or special value; otherwise ``"rule"``.
    """

    conditions: tuple[AnyCondition, ...]
    points: float
    kind: Literal["range", "special", "rule"] = "rule"

    def __str__(self) -> str:
        return format_conditions(self.conditions)


@dataclass(frozen=True)
class PointsCard:
    """A binary scorecard. A row's total is `base` plus the points of each line that it satisfies.

    Attributes
    ----------
    label, other
        The class that positive points favour, and the other class.
    threshold
        The model's decision threshold on the probability of `label`, which overrides the sign of
        the total; None if it has none.
    wins_ties
        Whether a total of exactly 0 predicts `label`. A positive total always does.
    base
        The intercept, printed as "base points".
    columns
        The lines of each column. Those of number, date and category columns do not overlap.
    interactions
        The lines that involve several columns.
    scale, offset
        The log odds of `label` are ``scale * total + offset``.
    """

    label: Label
    other: Label
    wins_ties: bool
    threshold: float | None
    base: float
    columns: dict[str, list[CardLine]]
    interactions: list[CardLine]
    scale: float
    offset: float

    @classmethod
    def of(cls, content: Content) -> Self | None:
        """Build the scorecard of a model; return None unless it is a binary scorecard model.

        Parameters
        ----------
        content
            The model's data, as in `Model.content`.
        """
        is_card = content.training.method == "scorecard" and content.scoring == "points"
        if not is_card or len(content.classes) != 2 or any(rule.members for rule in content.rules):
            return None
        positive_index = content.positive_class_index
        label, intercept = (
            content.classes[positive_index],
            content.base[positive_index] - content.base[1 - positive_index],
        )
        by_column: dict[str | None, list[CardLine]] = defaultdict(list)
        for rule in content.rules:
            first_column, *other_columns = {condition.column for condition in rule.conditions}
            points = rule.weight if rule.label == label else -rule.weight
            column = None if other_columns else first_column  # None collects the interactions
            by_column[column].append(CardLine(rule.conditions, points))
        used_inputs = (source for source in content.inputs if source.name in by_column)
        calibration = content.odds or ProbabilityCalibration(content.base)
        return cls(
            label=label,
            other=content.classes[1 - positive_index],
            wins_ties=positive_index == 0,
            threshold=content.decision.threshold if content.decision else None,
            base=round(intercept, _DECIMALS),
            columns={
                source.name: _build_column_lines(source, by_column[source.name])
                for source in used_inputs
            },
            interactions=_merge_lines(by_column[None]),
            scale=calibration.scale,
            offset=calibration.base[positive_index]
            - calibration.base[1 - positive_index]
            - calibration.scale * intercept,
        )

    @property
    def lines(self) -> list[CardLine]:
        """All lines, in print order."""
        return [*(line for lines in self.columns.values() for line in lines), *self.interactions]

    def rule(self, line: CardLine) -> Rule:
        """Convert a line to a rule for the class that its points favour.

        Parameters
        ----------
        line
            One of `lines`.
        """
        return Rule(
            self.label if line.points >= 0 else self.other, line.conditions, abs(line.points)
        )

    def probability(self, total: Any) -> Floats:
        """Compute the probability of `label`.

        Parameters
        ----------
        total
            A total of points, or an array of totals.
        """
        log_odds = self.scale * np.asarray(total) + self.offset
        return 0.5 + 0.5 * np.tanh(log_odds / 2)  # the logistic function, without overflow

    @property
    def span(self) -> tuple[float, float]:
        """A lower and an upper bound on the total of any row."""
        min_total = max_total = self.base
        for lines in [*self.columns.values(), self.interactions]:
            line_points = np.array([0, *(line.points for line in lines)])
            # Unlike a range, ``is present`` holds for special values too.
            is_partition = _is_partition(lines) and not isinstance(
                lines[0].conditions[0], IsPresent
            )
            min_total += line_points.min() if is_partition else line_points.clip(max=0).sum()
            max_total += line_points.max() if is_partition else line_points.clip(min=0).sum()
        return float(min_total), float(max_total)


def compute_min_signed_points(lines: Sequence[CardLine], sign: float) -> float:
    """Return the minimum of ``sign * points`` over the ordinary values that `lines` score."""
    line_points = [sign * line.points for line in lines if line.kind != "special"]
    if _is_partition(lines):
        return min(line_points)
    if all(isinstance(line.conditions[0], Equals) for line in lines):  # mutually exclusive
        return min(line_points if len(line_points) == 2 else [0, *line_points])
    return sum(min(points, 0) for points in line_points)


def _is_partition(lines: Sequence[CardLine]) -> bool:
    """Return whether `lines` are ranges or category sets that partition the ordinary values."""
    return any(line.kind == "range" for line in lines)


def _build_column_lines(source: Input, rules: list[CardLine]) -> list[CardLine]:
    conditions = [condition for rule in rules for condition in rule.conditions]
    if any(isinstance(condition, PluginCondition) for condition in conditions):
        return _merge_lines(rules)  # its operand does not enumerate the values that satisfy it
    if isinstance(source, CategoryInput):
        return _build_category_lines(source, rules)
    special_values = getattr(source, "special_values", ())
    if isinstance(source, OrderedInput) and all(
        condition.get_monotonicity(source) is not None or isinstance(condition, Between)
        for condition in conditions
    ):
        return _build_range_lines(source, special_values, rules)
    return _merge_lines(rules)


def _build_range_lines(
    source: OrderedInput, special_values: Sequence[float], rules: list[CardLine]
) -> list[CardLine]:
    name, conditions = source.name, [condition for rule in rules for condition in rule.conditions]
    # A cut is a value, and whether the range below includes that value.
    thresholds = {
        (encode_operand(bound.value), isinstance(bound, AtMost | Above)): bound.value
        for bound in split_ranges(conditions)
        if isinstance(bound, LowerBound | UpperBound)
    }
    cuts = sorted(thresholds)
    # Each range is evaluated at its upper bound or, if it excludes that value, just below it.
    samples = [
        value if is_inclusive and value not in special_values else np.nextafter(value, -np.inf)
        for value, is_inclusive in cuts
    ]
    column = Column(name, np.array([*samples, np.inf, *special_values, np.nan]), parsed_as=source)
    totals = _sum_points(column, rules)

    step_indices = [index for index in range(len(cuts)) if totals[index] != totals[index + 1]]
    edges = [None, *((thresholds[cuts[index]], cuts[index][1]) for index in step_indices), None]
    lines = [
        CardLine(_build_range_conditions(name, low, high), totals[index], "range")
        for (low, high), index in zip(pairwise(edges), [*step_indices, len(cuts)], strict=True)
    ]
    special_points = dict(zip(special_values, totals[len(cuts) + 1 :], strict=False))
    if not step_indices:  # ``is present`` also holds for the special values
        special_points = {
            value: round(points - totals[0], _DECIMALS) for value, points in special_points.items()
        }
    lines += [
        CardLine((Equals(name, value),), points, "special")
        for value, points in special_points.items()
        if points
    ]
    return lines + _build_missing_lines(name, totals[-1])


def _build_range_conditions(
    name: str, low: tuple[Any, bool] | None, high: tuple[Any, bool] | None
) -> tuple[AnyCondition, ...]:
    lower_conditions = [] if low is None else [(Above if low[1] else AtLeast)(name, low[0])]
    upper_conditions = [] if high is None else [(AtMost if high[1] else Below)(name, high[0])]
    return (*lower_conditions, *upper_conditions) or (IsPresent(name),)


def _build_category_lines(source: CategoryInput, rules: list[CardLine]) -> list[CardLine]:
    name, tested_categories = source.name, set[str]()
    for condition in (condition for rule in rules for condition in rule.conditions):
        tested_categories.update(condition.compared_values)
    names = sorted(tested_categories)
    # The last name represents every category that no rule names.
    dictionary = [*names, max(names, default="") + "?"]
    codes = np.array([*range(len(dictionary)), MISSING_CODE])
    *totals, other_points, missing_points = _sum_points(
        Column(name, codes, dictionary, parsed_as=source), rules
    )
    by_points: dict[float, list[str]] = defaultdict(list)
    for category, total in zip(names, totals, strict=True):
        if total != other_points:
            by_points[total].append(category)
    lines = [
        CardLine((_build_membership_condition(name, categories),), total, "range")
        for total, categories in sorted(by_points.items(), reverse=True)
    ]
    listed = sorted(category for categories in by_points.values() for category in categories)
    unlisted = [category for category in source.categories or () if category not in listed]
    remainder: AnyCondition = IsPresent(name)
    if not other_points and 0 < len(unlisted) <= _MAX_LISTED_CATEGORIES:
        remainder = _build_membership_condition(name, unlisted)
    elif listed:
        remainder = NoneOf(name, tuple(listed)) if len(listed) > 1 else NotEquals(name, listed[0])
    return [
        *lines,
        CardLine((remainder,), other_points, "range"),
        *_build_missing_lines(name, missing_points),
    ]


def _build_membership_condition(name: str, categories: Sequence[str]) -> AnyCondition:
    return OneOf(name, tuple(categories)) if len(categories) > 1 else Equals(name, categories[0])


def _build_missing_lines(name: str, points: float) -> list[CardLine]:
    return [CardLine((IsMissing(name),), points, "special")] if points else []


def _sum_points(column: Column, rules: Sequence[CardLine]) -> list[float]:
    """Return the total points that `rules` give each cell of `column`."""
    totals = np.zeros(len(column))
    for rule in rules:
        totals += rule.points * np.all(
            [condition.evaluate_column(column) for condition in rule.conditions], axis=0
        )
    return (totals.round(_DECIMALS) + 0.0).tolist()


def _merge_lines(rules: Sequence[CardLine]) -> list[CardLine]:
    """Sum the points of `rules` that have equal conditions, and sort by decreasing points."""
    totals: dict[tuple[AnyCondition, ...], float] = defaultdict(float)
    for rule in rules:
        totals[rule.conditions] += rule.points
    lines = (CardLine(conditions, round(total, _DECIMALS)) for conditions, total in totals.items())
    return sorted(lines, key=lambda line: -line.points)


def convert_card_to_content(content: Content, card: PointsCard) -> Content:
    """Return a copy of `content` with one rule per line of `card`."""
    return replace(content, rules=tuple(map(card.rule, card.lines)))
