"""Build the result of a fit from the rule sets of its classes."""

from collections.abc import Mapping
from dataclasses import replace

from rulegen.engine.limits import Limits
from rulegen.engine.result import Stop
from rulegen.methods.rule_sets.constraint_metrics import (
    compute_constraint_metrics,
)
from rulegen.methods.rule_sets.one_vs_rest import ClassRules, get_conjunctions
from rulegen.methods.rule_sets.selection import Selection
from rulegen.model.content import SearchSummary
from rulegen.training.dataset import Dataset
from rulegen.training.fit_result import Learnt
from rulegen.training.rule_weights import FoldResults, fit_rule_weights

# A selected single set is nearly pure on the training rows, so its weights shrink more.
_SINGLE_SET_RIDGE, _RIDGE = 1.0, 0.05


def build_fit_result(
    data: Dataset,
    class_rules: Mapping[int, ClassRules],
    selection: Selection,
    limits: Limits,
    *,
    uses_paper_weights: bool,
) -> Learnt:
    """Weight `class_rules`, as the paper does or by a joint fit, and summarize the searches."""
    names = data.labels.names
    results = {
        names[index]: rules.cover.result.scaled(data.cost_unit)
        for index, rules in class_rules.items()
    }
    conjunctions = get_conjunctions(class_rules)
    sizes = {names[index]: selection.learner.max_complexity[index] for index in class_rules}
    learnt = Learnt(
        rules=(),
        base=(),
        results=results,
        searches=[
            SearchSummary(
                label=label,
                objective=result.objective,
                lower_bound=result.lower_bound,
                optimal=result.optimal,
                stop=result.stop.value,
                reason=result.reason,
            )
            for label, result in results.items()
            if sizes[label]  # a complexity limit of 0 needs no search
        ],
        timed_out=selection.timed_out
        or any(result.stop is Stop.TIME_LIMIT for result in results.values()),
        constraints=compute_constraint_metrics(
            selection.learner,
            conjunctions,
            list(zip(selection.folds, selection.fold_rules, strict=True)),
        ),
        attributes={"max_complexity_": sizes, "max_length_": selection.learner.max_length},
    )
    if uses_paper_weights:
        return _apply_paper_weights(learnt, data, class_rules)
    fold_results = FoldResults(selection.folds, selection.fold_rules, selection.logits)
    ridge = _SINGLE_SET_RIDGE if len(class_rules) == 1 and selection.folds else _RIDGE
    ranking = fit_rule_weights(data, conjunctions, fold_results, limits, ridge)
    return replace(
        learnt,
        rules=ranking.make_rules(data, conjunctions),
        base=ranking.intercepts.tolist(),
        odds=ranking.odds,
        timed_out=learnt.timed_out or ranking.timed_out,
        validation=None if data.required else ranking.validation,
    )


def _apply_paper_weights(
    learnt: Learnt, data: Dataset, class_rules: Mapping[int, ClassRules]
) -> Learnt:
    rules = []
    for class_index, solution in class_rules.items():
        weights = () if solution.paper_weights is None else solution.paper_weights
        rules += data.rules(class_index, solution.cover.conjunctions, weights)
    intercepts = (data.class_weights / data.class_weights.sum()).tolist()
    if len(class_rules) == 1 and rules:  # the class that has no rules is the default
        intercepts = [0.0 if class_index in class_rules else 1.0 for class_index in (0, 1)]
    return replace(learnt, rules=rules, base=intercepts, scoring="votes")
