"""The scorecard estimator."""

from rulegen.common.settings import document_settings
from rulegen.methods.scorecard.method import Scorecard
from rulegen.training.estimator import RuleEstimator


@document_settings
class ScorecardClassifier(Scorecard, RuleEstimator):
    """An additive rule model: fired rules add to class scores, whose softmax gives probabilities.

    Attributes
    ----------
    classes_, rules_
        The labels, and all rules grouped by class.
    validation_
        Cross-validation metrics, if `penalty` was ``"auto"`` or `cv` was given.
    max_length_
        The maximum number of conditions per rule in the final solve; 1 without interactions.
    objective_
        The training log loss plus the penalties, before rounding and calibration.
    model_
        The fitted `Model`, as `rulegen.load` would return it.
    """
