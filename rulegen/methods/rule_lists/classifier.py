"""The rule list estimator."""

from rulegen.methods.rule_lists.method import RuleLists
from rulegen.plugin import RuleEstimator, document_settings


@document_settings
class RuleListClassifier(RuleLists, RuleEstimator):
    """An ordered list of rules: the first rule that matches a row decides its class.

    Attributes
    ----------
    classes_, rules_
        The labels, and the rules in list order.
    validation_
        Cross-validation metrics, if `penalty` was ``"auto"`` or `cv` was given.
    penalty_
        The given or selected `penalty`.
    objective_
        The weight of the training errors, plus `penalty_` for each rule and each condition. The
        search is heuristic and proves no lower bound.
    model_
        The fitted `Model`, as `rulegen.load` would return it.
    """
