"""Use the remaining time to resume the proofs of classes that timed out."""

from collections import Counter
from dataclasses import replace

from rulegen.engine.limits import Limits
from rulegen.engine.result import Stop
from rulegen.errors import TimeLimitError
from rulegen.methods.rule_sets.one_vs_rest import ClassRules, OneVsRest
from rulegen.training.parallel import run_tasks

_MAX_RETRIES = 3


def retry_proofs(
    learner: OneVsRest, class_rules: dict[int, ClassRules], limits: Limits, n_jobs: int | None
) -> dict[int, ClassRules]:
    """Resume each class in `class_rules` that timed out, and return the merged results."""
    for _ in range(_MAX_RETRIES):
        class_indices = [
            index
            for index, rules in class_rules.items()
            if rules.cover.result.stop is Stop.TIME_LIMIT
        ]
        if not class_indices or limits.is_nearly_spent:
            break
        resumed = replace(
            learner,
            start={index: class_rules[index].cover.conjunctions for index in class_indices},
            initial_columns={index: class_rules[index].cover.pool for index in class_indices},
        )
        try:
            results = run_tasks(OneVsRest.learn_class, resumed, class_indices, limits, n_jobs)
        except TimeLimitError:
            break
        class_rules = class_rules | {
            index: _merge_runs(class_rules[index], rules)
            for index, rules in zip(class_indices, results, strict=True)
        }
    return class_rules


def _merge_runs(first: ClassRules, second: ClassRules) -> ClassRules:
    """Combine two runs: the better rules, the higher lower bound, and both iteration logs."""
    earlier, later = first.cover.result, second.cover.result
    better = second if later.objective < earlier.objective else first
    objective = better.cover.result.objective
    result = replace(
        later,
        objective=objective,
        lower_bound=min(objective, max(earlier.lower_bound, later.lower_bound)),
        iterations=earlier.iterations + later.iterations,
        finalizer_seconds=earlier.finalizer_seconds + later.finalizer_seconds,
        later_seconds=dict(Counter(earlier.later_seconds) + Counter(later.later_seconds)),
    )
    return replace(better, cover=replace(better.cover, result=result))
