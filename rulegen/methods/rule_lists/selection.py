"""Select the penalty and the starting list on validation rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from rulegen.methods.rule_lists.rule_list import RuleList
from rulegen.methods.rule_lists.search import MIN_PENALTY, ListSearch
from rulegen.plugin import Fold, Limits, ModelCandidate, ModelSelection, compute_errors

type ListCandidate = ModelCandidate[float, RuleList]

_MIN_GROWTH = 1.5  # the factor by which the lists must grow to be scored again
_STEP_MARGIN = 0.6  # in standard errors; a step along a path often doubles the list
# Covering wins only on data with little noise, and is slow on any other.
_MAX_COVERING_PENALTY, _MAX_COVERING_ERROR_RATE = 2 * MIN_PENALTY, 0.15
_COVERING_STEPS = 2  # a third penalty gained no validation accuracy
_NOISE_PENALTY_FACTOR = 2.0  # times the training error rate; lower penalties fit only noise
_DECISION_LOGIT = 100.0  # exceeds any difference between log class weights


def select_candidate(search: ListSearch, folds: Sequence[Fold]) -> ListCandidate:
    """Return the best penalty, with the list of each fold. It is None if no new rule helps."""
    searches = [replace(search, data=fold.data) for fold in folds]
    initial_lists = [fold_search.make_initial_list() for fold_search in searches]
    make_selection = partial(
        ModelSelection[float, RuleList],
        search.data,
        folds,
        compute_errors,
        initial_lists,
        step_margin=_STEP_MARGIN,
    )
    selection = make_selection(search.limits)
    selection.search(_generate_growing_path(searches, folds))
    winner = selection.select_model()
    if (
        winner.parameters is None
        or search.limits.expired
        or _is_noisy(winner.parameters, winner.fold_models[0])
    ):
        return winner
    pruned = _generate_pruning_path(searches, folds, winner.parameters)
    candidates = sorted(
        [winner, *pruned], key=lambda candidate: _count_conditions(candidate.fold_models)
    )
    selection = make_selection(Limits())  # all candidates are already fitted
    selection.search(candidates, max_stall_steps=len(candidates))
    return selection.select_model()


def _is_noisy(penalty: float, rule_list: RuleList) -> bool:
    return penalty > _MAX_COVERING_PENALTY or rule_list.error_rate > _MAX_COVERING_ERROR_RATE


def _count_conditions(lists: Sequence[RuleList]) -> int:
    return sum(rule_list.condition_count for rule_list in lists)


def _generate_growing_path(
    searches: Sequence[ListSearch], folds: Sequence[Fold]
) -> Iterator[ListCandidate]:
    """Grow each fold's list from its required rules, under a falling penalty."""
    lists, scored_size = [search.make_initial_list() for search in searches], 0
    for penalty in searches[0].list_penalties(MIN_PENALTY):
        lists = _improve_lists(searches, lists, penalty, replacing=True)
        size = _count_conditions(lists)
        is_last = penalty / 2 < max(MIN_PENALTY, _NOISE_PENALTY_FACTOR * lists[0].error_rate)
        if size >= _MIN_GROWTH * scored_size or is_last:
            scored_size = size
            yield _make_candidate(folds, lists, penalty)
        if is_last and size:
            return


def _generate_pruning_path(
    searches: Sequence[ListSearch], folds: Sequence[Fold], penalty: float
) -> Iterator[ListCandidate]:
    """Cover each fold's rows sequentially, then prune the lists under a rising penalty."""
    lists = [search.cover_sequentially(penalty) for search in searches]
    for _ in range(_COVERING_STEPS):
        lists = _improve_lists(searches, lists, penalty, replacing=False)
        yield _make_candidate(folds, lists, penalty)
        penalty *= 2


def _improve_lists(
    searches: Sequence[ListSearch], lists: Sequence[RuleList], penalty: float, *, replacing: bool
) -> list[RuleList]:
    return [
        search.improve_list(rule_list, penalty, replacing=replacing)
        for search, rule_list in zip(searches, lists, strict=True)
    ]


def _make_candidate(
    folds: Sequence[Fold], lists: Sequence[RuleList], penalty: float
) -> ListCandidate:
    class_indices = np.arange(folds[0].data.n_classes)
    logits = [
        _DECISION_LOGIT * (rule_list.predictions[fold.validation_rows, None] == class_indices)
        for fold, rule_list in zip(folds, lists, strict=True)
    ]
    return ModelCandidate(penalty, lists, logits)
