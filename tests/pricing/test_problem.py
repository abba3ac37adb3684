"""Tests of search problem validation."""

from dataclasses import replace

import pytest

from rulegen import InputError
from tests.pricing.problems import SMALL_PROBLEM


@pytest.mark.parametrize("change", [{"weights": [1]}, {"allowed": [3]}, {"literal_cost": -1}])
def test_malformed_problem_raises_input_error(change):
    with pytest.raises(InputError):
        replace(SMALL_PROBLEM, **change)
