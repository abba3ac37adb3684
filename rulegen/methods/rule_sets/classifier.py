"""The rule-set estimator."""

import copy
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from rulegen.common.settings import document_settings
from rulegen.data.frames import to_table
from rulegen.engine.limits import Limits
from rulegen.errors import InputError
from rulegen.methods.rule_sets.method import RuleSets
from rulegen.methods.rule_sets.one_vs_rest import ClassRules
from rulegen.training.estimator import RuleEstimator


@dataclass(frozen=True)
class TradeOff:
    """One point on the curve of accuracy against model complexity."""

    max_complexity: int
    rules: int
    conditions: int
    training_accuracy: float
    validation_accuracy: float | None
    estimator: RuleSetClassifier


@document_settings
class RuleSetClassifier(RuleSets, RuleEstimator):
    """A set of rules for each class, learnt by column generation. Two classes share one set.

    Each set minimises ``miss_cost * (rows of the class that no rule covers) + (other rows covered,
    once per rule)``. A backend may be a name or an instance.

    Attributes
    ----------
    classes_, rules_
        The labels, and all rules grouped by class.
    validation_
        Cross-validation metrics, if `max_complexity` was ``"auto"`` or `cv` was given.
    max_complexity_
        By label, the complexity limit of the final solve.
    max_length_
        The maximum number of conditions per rule in the final solve.
    results_
        By label: the `objective` of its rule set, a `lower_bound`, and the iteration log.
    model_
        The fitted `Model`, as `rulegen.load` would return it.
    """

    def trade_off(
        self,
        X: Any,
        y: Any,
        complexities: Sequence[int] = (3, 6, 10, 15, 20, 30, 45),
        validation: tuple[Any, Any] | None = None,
        sample_weight: Any = None,
    ) -> list[TradeOff]:
        """Fit a copy for each `max_complexity`, smallest first. Each reuses the earlier columns.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`. `time_limit` applies to each copy.
        complexities
            The values of `max_complexity` to try.
        validation
            The validation set ``(X, y)`` on which each copy is scored.

        Returns
        -------
        list of TradeOff
            Each copy's size and accuracy, with the fitted copy itself.
        """
        if self.target_recall or self.alert_rate:
            raise InputError(
                "target_recall and alert_rate must be None to compare values of max_complexity, "
                f"got {self.target_recall} and {self.alert_rate}"
            )
        estimators = [
            copy.copy(self).set_params(max_complexity=complexity)
            for complexity in sorted(complexities)
        ]
        for estimator in estimators:
            estimator.check_settings()
        table, points = to_table(X), []
        class_rules: dict[int, ClassRules] = {}
        prepared = estimators[0].prepare(table, y, sample_weight, Limits()) if estimators else None
        for estimator in estimators:
            assert prepared is not None
            with closing(estimator.backends(dense=prepared.data.is_dense)) as backends:
                limits = Limits.after(self.time_limit)
                learnt, class_rules = estimator.learn_with_warm_start(
                    prepared.data, backends, limits, class_rules
                )
            estimator.adopt(estimator.assemble(prepared, learnt), table)
            point = TradeOff(
                max_complexity=estimator.max_complexity,
                rules=len(estimator.rules_),
                conditions=sum(len(rule.conditions) for rule in estimator.rules_),
                training_accuracy=estimator.score(X, y, sample_weight),
                validation_accuracy=None if validation is None else estimator.score(*validation),
                estimator=estimator,
            )
            points.append(point)
        return points
