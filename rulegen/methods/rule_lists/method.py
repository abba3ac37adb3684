"""The settings and the training procedure of rule lists."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, override

from rulegen.methods.rule_lists.rule_list import ListRule, RuleList
from rulegen.methods.rule_lists.search import MIN_PENALTY, ListSearch
from rulegen.methods.rule_lists.selection import select_candidate
from rulegen.plugin import (
    SELECTION_TIME_FRACTION,
    CandidateConditions,
    Dataset,
    InputError,
    Learnt,
    Limits,
    Method,
    Rule,
    Stack,
    ValueSpec,
    backend_name,
    make_folds,
    make_sampling_note,
    positive,
    read_rules,
    setting,
    whole,
)

_DEFAULT_PRICER = "beam:width=4,refined=1"
_TABLE_MAX_LENGTH, _TEXT_MAX_LENGTH = 12, 3
_MIN_NODES, _MAX_WORK = 2_000, 1.0  # of one search; the local search needs no proof
_FOLD_COUNT = 3  # for small data


@dataclass(kw_only=True, eq=False, repr=False)
class RuleLists(Method):
    """An ordered list of rules, learnt by local search. The first rule that matches decides."""

    name = "list"

    penalty: float | Literal["auto"] = setting(
        "auto",
        "The cost of each rule and of each condition, in misclassified rows. 'auto' selects it by "
        "cross-validation.",
        positive(),
    )
    max_conditions: int | None = setting(
        None, "Maximum number of conditions in the entire list.", whole()
    )
    max_length: int | None = setting(
        None,
        f"Maximum number of conditions in a rule. By default {_TEXT_MAX_LENGTH} for text and "
        f"{_TABLE_MAX_LENGTH} for tables.",
        whole(),
    )
    max_rows: int | None = setting(
        100_000,
        "Maximum number of rows to search. Larger data is sampled, and the rules' statistics and "
        "probabilities are then computed on all rows.",
        whole(),
        also=[None],
    )
    required_rules: Any = setting(
        None,
        "Rules that start the list, in the given order: text with one rule per line, a list, or a "
        "fitted model.",
        ValueSpec(argparse_options={"metavar": "FILE", "type": str}),
        flag="--require",
    )
    pricer: Any = setting(
        None,
        "The pricer that searches for rules; several form a cascade. By default "
        f"{_DEFAULT_PRICER}.",
        backend_name(cascade=True),
    )
    selection_pricer: Any = setting(
        None,
        "The pricer of hyperparameter selection and cross-validation. By default as the default "
        "pricer.",
        backend_name(cascade=True),
    )

    @property
    @override
    def holds_rows_back(self) -> bool:
        return self.penalty == "auto" or self.cv is not None

    @override
    def check_settings(self) -> None:
        super().check_settings()
        for name in ("monotone", "callback"):
            if value := getattr(self, name):
                raise InputError(f"the method {self.name} does not support {name}, got {value!r}")

    @override
    def backends(self, *, dense: bool) -> Stack:
        pricer, selection_pricer = (
            _DEFAULT_PRICER if choice is None else choice
            for choice in (self.pricer, self.selection_pricer)
        )
        return Stack.of(pricer, selection_pricer=selection_pricer)

    @override
    def given_rules(
        self, offer: CandidateConditions, classes: Sequence[Any]
    ) -> tuple[list[Rule], list[Rule]]:
        rules = read_rules("required_rules", self.required_rules, offer, classes)
        return rules, []

    @override
    def learn(self, data: Dataset, backends: Stack, limits: Limits) -> Learnt:
        sample = _draw_weighted_sample(data, self.max_rows)
        fraction = float(sample.weights.sum() / data.weights.sum())
        max_length = self.max_length or (_TABLE_MAX_LENGTH if data.is_dense else _TEXT_MAX_LENGTH)
        # A tree search scans all literals once for each condition of its first full conjunction.
        max_nodes = max(_MIN_NODES, max_length * data.literals.n_literals)
        search = ListSearch(
            data=sample,
            cascade=backends.cascade,
            limits=replace(limits, nodes=max_nodes, work=_MAX_WORK),
            max_length=max_length,
            max_conditions=self.max_conditions or math.inf,
            required=self._convert_required_rules(data),
        )
        selection_search = replace(
            search,
            cascade=backends.get_selection_stack().cascade,
            limits=search.limits.share(SELECTION_TIME_FRACTION),
        )
        folds = make_folds(sample, _FOLD_COUNT) if self.holds_rows_back else []
        if self.penalty == "auto" and folds:
            candidate = select_candidate(selection_search, folds)
            timed_out, fold_lists = selection_search.limits.expired, candidate.fold_models
            if candidate.parameters is None:
                # At this penalty no rule can gain more than it costs.
                penalty, rule_list = float(sample.weights.sum()), search.make_initial_list()
            else:
                penalty = candidate.parameters
                starts = [RuleList.from_rules(sample, fitted.rules) for fitted in fold_lists]
                rule_list = search.improve_best_list(starts, penalty)
        else:
            penalty = MIN_PENALTY if self.penalty == "auto" else float(self.penalty) * fraction
            fold_lists = [
                replace(selection_search, data=fold.data).find_list(penalty) for fold in folds
            ]
            timed_out = bool(folds) and selection_search.limits.expired
            rule_list = search.find_list(penalty)
        rule_list, penalty = RuleList.from_rules(data, rule_list.rules), penalty / fraction
        fold_rules = {fold: fitted.rules for fold, fitted in zip(folds, fold_lists, strict=True)}
        return Learnt(
            rules=[
                rule
                for class_index, conjunction in rule_list.rules
                for rule in data.rules(class_index, [conjunction], [1.0])
            ],
            base=(rule_list.default_weights / rule_list.default_weights.sum()).tolist(),
            scoring="first_match",
            fold_lists={} if data.required else fold_rules,
            timed_out=timed_out or limits.expired,
            notes=make_sampling_note(data, sample),
            attributes={
                "penalty_": penalty,
                "objective_": data.cost_unit * rule_list.compute_objective(penalty),
            },
        )

    def _convert_required_rules(self, data: Dataset) -> tuple[ListRule, ...]:
        """Return the distinct required rules in order, and check them against the size limits."""
        rules = dict.fromkeys(
            ListRule(class_index, conjunctions[0])
            for rule in data.required
            for class_index, conjunctions in data.conjunctions([rule]).items()
        )
        length = max((len(rule.conjunction) for rule in rules), default=0)
        if self.max_length is not None and length > self.max_length:
            raise InputError(
                f"max_length must be at least the {length} conditions of the longest of "
                f"required_rules, got {self.max_length}"
            )
        condition_count = sum(len(rule.conjunction) for rule in rules)
        if self.max_conditions is not None and condition_count > self.max_conditions:
            raise InputError(
                f"max_conditions must be at least the {condition_count} conditions of "
                f"required_rules, got {self.max_conditions}"
            )
        return tuple(rules)


def _draw_weighted_sample(data: Dataset, max_rows: int | None) -> Dataset:
    """Sample about `max_rows` rows, and weight them so that each class keeps its frequency."""
    if (sample := data.sampled(max_rows)) is data:
        return data
    class_factors = data.class_weights / sample.class_weights
    weights = sample.weights * class_factors[sample.labels.codes]
    return replace(sample, weights=weights * (sample.weights.sum() / weights.sum()))
