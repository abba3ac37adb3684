import pytest

from rulegen import RuleSetClassifier, bench


@pytest.fixture(scope="package")
def corpus(notices):
    return bench.record(RuleSetClassifier.as_published(), *notices, max_cases=4)
