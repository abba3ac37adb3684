"""The estimator for logical analysis of data."""

from rulegen.common.settings import document_settings
from rulegen.methods.lad.method import LogicalAnalysis
from rulegen.training.estimator import RuleEstimator


@document_settings
class LADClassifier(LogicalAnalysis, RuleEstimator):
    """Logical analysis of data: a classifier in which each class's patterns vote.

    A pattern covers as many rows of its class as possible, and few rows of other classes. Rows
    that no pattern covers get the class with the lowest expected cost.

    Attributes
    ----------
    classes_, rules_
        The labels, and all patterns grouped by class.
    validation_
        Cross-validation metrics.
    importances_
        By column, the fraction of the patterns in which it occurs.
    n_patterns_
        By label, the number of voting patterns, including duplicates, which `rules_` merges.
    objective_
        The negated total weight that the searched patterns cover, discounted by `max_covers`.
        With selection ``"cover"``, the total cost of the covers.
    support_
        The conditions that patterns could use.
    """
