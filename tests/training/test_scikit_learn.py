import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from rulegen import Binarizer, LADClassifier, RuleSetClassifier, ScorecardClassifier

ZERO_TRAINING_ERROR_FAILURES = {
    "check_class_weight_classifiers": "the rules fit its 50 rows without an error, and then no "
    "weight can change them"
}
EXPECTED_FAILURES = {LADClassifier: ZERO_TRAINING_ERROR_FAILURES}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@parametrize_with_checks(
    [Binarizer(), RuleSetClassifier(), LADClassifier(), ScorecardClassifier()],
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES.get(type(estimator), {}),
)
def test_estimator_checks(estimator, check):
    check(estimator)
