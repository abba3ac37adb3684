"""Match the rules of two models by hashing and sorting, without comparing every pair."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from rulegen.conditions import LowerBound, OneOf, UpperBound, split_ranges
from rulegen.conditions.operands import encode_operand
from rulegen.data.categories import find_label_indices
from rulegen.model.first_match import compute_branch_probabilities, get_branch_classes
from rulegen.model.predictor import Predictor
from rulegen.model.rule import Label, Rule

_PROBABILITY_DECIMALS = 6
NUMERIC_FIELDS = ("weight", "log_odds", "probability")


@dataclass(frozen=True)
class RuleVersion:
    """A rule, or a line of a two-class scorecard, as one model has it.

    Attributes
    ----------
    rule
        The printed rule.
    position, probability
        In a rule list, its one-based position and the probability of its class. Otherwise None.
    weight, log_odds
        As in `Rule`. None in a rule list.
    voter
        In an ensemble, the one-based number of its voter. Otherwise None.
    """

    rule: str
    position: int | None = None
    weight: float | None = None
    log_odds: float | None = None
    probability: float | None = None
    voter: int | None = None


@dataclass(frozen=True)
class RuleChange:
    """A rule that both models have in different versions.

    Attributes
    ----------
    old, new
        The two versions.
    fields
        What differs: ``"threshold"``, ``"class"``, ``"position"``, ``"weight"``, ``"log_odds"`` or
        ``"probability"``. A shift caused by other rules is not a change of position.
    """

    old: RuleVersion
    new: RuleVersion
    fields: tuple[str, ...]


class RuleDiff(NamedTuple):
    """The rules that differ between two models, and the number that do not."""

    added: list[RuleVersion]
    removed: list[RuleVersion]
    changed: list[RuleChange]
    unchanged_count: int


class _Entry(NamedTuple):
    """A rule, with keys that do not depend on the order of its conditions."""

    version: RuleVersion
    labels: frozenset[Label]
    structure: frozenset[Hashable]  # the conditions without their thresholds
    thresholds: tuple[tuple[str, Literal["lower", "upper"], float, str], ...]
    voter: int


def compare_rules(old: Predictor, new: Predictor) -> RuleDiff:
    """Return the rules that were added, removed and changed from `old` to `new`."""
    aliases = match_classes(old, new)
    card_label = old.card.label if old.card else None
    old_entries = _build_entries(old, {label: label for label in old.content.classes}, card_label)
    new_entries = _build_entries(new, aliases, card_label)
    old_unmatched, new_unmatched = dict(enumerate(old_entries)), dict(enumerate(new_entries))
    key_functions: list[Callable[[_Entry], Hashable]] = [
        lambda entry: (entry.voter, entry.structure, entry.labels, entry.thresholds),
        lambda entry: (entry.voter, entry.structure, entry.labels),
        lambda entry: (entry.voter, entry.structure, entry.thresholds),
    ]
    pairs = sorted(
        pair
        for get_key in key_functions
        for pair in _pop_matches(old_unmatched, new_unmatched, get_key)
    )
    are_lists = old.content.rule_list and new.content.rule_list
    moved = _find_moved([new_index for _, new_index in pairs]) if are_lists else set()
    changed = []
    for old_index, new_index in pairs:
        before, after = old_entries[old_index], new_entries[new_index]
        differs = {
            "threshold": before.thresholds != after.thresholds,
            "class": before.labels != after.labels,
            "position": new_index in moved,
        } | {
            name: getattr(before.version, name) != getattr(after.version, name)
            for name in NUMERIC_FIELDS
        }
        if fields := tuple(name for name in differs if differs[name]):
            changed.append(RuleChange(before.version, after.version, fields))
    return RuleDiff(
        added=[entry.version for entry in new_unmatched.values()],
        removed=[entry.version for entry in old_unmatched.values()],
        changed=changed,
        unchanged_count=len(pairs) - len(changed),
    )


def match_classes(old: Predictor, new: Predictor) -> dict[Label, Label]:
    """Map each class of `new` to its spelling in `old`, such as "1" to 1, or else to itself."""
    old_classes, new_classes = old.content.classes, new.content.classes
    indices = find_label_indices(old_classes, new_classes)
    return {
        label: label if index < 0 or label in old_classes else old_classes[index]
        for label, index in zip(new_classes, indices, strict=True)
    }


def _build_entries(
    model: Predictor, aliases: dict[Label, Label], card_label: Label | None
) -> list[_Entry]:
    """List the rules of `model`; for a card, its lines as points for `card_label` if possible."""
    content, rules = model.content, model.content.rules
    if card := model.card:
        label, sign = (card.other, -1) if aliases[card.other] == card_label else (card.label, 1)
        rules = tuple(Rule(label, line.conditions, sign * line.points + 0.0) for line in card.lines)
    if content.rule_list:
        branches = zip(
            rules, compute_branch_probabilities(content), get_branch_classes(content), strict=False
        )
        versions = [
            RuleVersion(
                str(rule), position, probability=round(float(row[index]), _PROBABILITY_DECIMALS)
            )
            for position, (rule, row, index) in enumerate(branches, 1)
        ]
    else:
        versions = [
            RuleVersion(
                str(rule),
                weight=rule.weight,
                log_odds=rule.log_odds,
                voter=rule.voter + 1 if content.voters > 1 else None,
            )
            for rule in rules
        ]
    return [_build_entry(*pair, aliases) for pair in zip(rules, versions, strict=True)]


def _build_entry(rule: Rule, version: RuleVersion, aliases: dict[Label, Label]) -> _Entry:
    structure: set[Hashable] = set()
    thresholds: set[Any] = set()
    for condition in split_ranges(rule.conditions):
        if isinstance(condition, LowerBound | UpperBound):
            bound = (condition.column, "lower" if isinstance(condition, LowerBound) else "upper")
            structure.add(bound)
            thresholds.add((*bound, encode_operand(condition.value), condition.operator))
        elif isinstance(condition, OneOf):
            structure.add((condition.column, condition.operator, frozenset(condition.value)))
        else:
            structure.add(condition)
    labels = frozenset(aliases[label] for label in rule.labels)
    return _Entry(version, labels, frozenset(structure), tuple(sorted(thresholds)), rule.voter)


def _pop_matches(
    old: dict[int, _Entry], new: dict[int, _Entry], get_key: Callable[[_Entry], Hashable]
) -> list[tuple[int, int]]:
    """Remove the entries with equal keys, paired in order of threshold. Return their indices."""
    groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, entries in enumerate((old, new)):
        for index, entry in sorted(entries.items(), key=lambda item: item[1].thresholds):
            groups[get_key(entry)][side].append(index)
    pairs = [pair for group in groups.values() for pair in zip(*group, strict=False)]
    for old_index, new_index in pairs:
        del old[old_index], new[new_index]
    return pairs


def _find_moved(indices: Sequence[int]) -> set[int]:
    """Return the elements of the distinct `indices` outside a longest increasing subsequence."""
    tails: list[int] = []
    predecessors: dict[int, int | None] = {}
    for index in indices:
        length = bisect_left(tails, index)
        predecessors[index] = tails[length - 1] if length else None
        tails[length : length + 1] = [index]
    moved, current = set(indices), tails[-1] if tails else None
    while current is not None:
        moved.remove(current)
        current = predecessors[current]
    return moved
