import json
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulegen import EqualOpportunity, InputError, MinPrecision, RuleSetClassifier, load
from rulegen.plugin import Constraint, LinearRow
from tests.support.brute_force import enumerate_conjunctions
from tests.support.paths import LOANS
from tests.support.strategies import random_generators


@dataclass
class MinRecall(Constraint):
    """A minimum recall, which the empty rule set violates."""

    min_recall: float

    def rows(self, data):
        positives = data.weights * data.is_positive
        return [LinearRow(on_missed=positives, upper=(1 - self.min_recall) * positives.sum())]


def is_satisfied(constraint, covers, y, groups, weights):
    """Check `constraint` from its definition. `covers` has a row for each rule."""
    is_covered = covers.any(axis=0)
    true_positives, tolerance = weights @ (is_covered & y), 1e-9
    if isinstance(constraint, MinRecall):
        return true_positives >= constraint.min_recall * (weights @ y) - tolerance
    if isinstance(constraint, MinPrecision):
        false_positives = (covers @ (weights * ~y)).sum()
        return true_positives >= constraint.share * (true_positives + false_positives) - tolerance
    group_weights = [weights * (y & (groups == name)) for name in set(groups[y])]
    return (
        np.ptp(
            [member_weights @ is_covered / member_weights.sum() for member_weights in group_weights]
        )
        <= constraint.max_gap + tolerance
    )


def make_small_table(rng):
    X = pd.DataFrame(rng.random((24, 4)) < 0.5, columns=list("abcd"))
    X["group"] = rng.choice(list("xyz")[: rng.integers(2, 4)], 24)
    y = np.append([True, False], (X.a | (rng.random(24) < 0.3 + 0.3 * (X.group == "x")))[2:])
    return X, y, np.ones(24) if rng.random() < 0.6 else rng.uniform(0.5, 2, 24)


def compute_covers(model, X):
    return np.array([X.index.isin(rows) for rows in model.covered_rows(X).by_rule], bool).reshape(
        -1, 24
    )


constraint_lists = st.lists(
    st.sampled_from(
        [MinPrecision(0.8), MinPrecision(1), MinRecall(0.85)]
        + [EqualOpportunity("group", gap) for gap in (0, 0.1, 0.25)]
    ),
    min_size=1,
    max_size=2,
)
backends = st.sampled_from(
    [
        {},
        {"master": "glop", "finalizer": "cpsat"},
        {"finalizer": "scip", "pricer": ["beam", "bitset"], "smoothing": 0.5},
    ]
)


@settings(max_examples=120)
@given(random_generators, constraint_lists, backends, st.booleans())
def test_constrained_proof_matches_brute_force(
    rng, constraints, backend_options, has_required_rule
):
    X, y, weights = make_small_table(rng)
    groups, truth = X.group.to_numpy(), np.hstack([X[list("abcd")], ~X[list("abcd")]])
    required = [(1,)] if has_required_rule else []
    rules = [rule for rule in enumerate_conjunctions(range(8), 2) if rule not in required]
    optimum = np.inf
    for count in range(4 - len(required)):
        for selected in combinations(rules, count):
            if sum(1 + len(rule) for rule in (*required, *selected)) <= 6:
                covers = np.array(
                    [truth[:, rule].all(axis=1) for rule in (*required, *selected)], bool
                )
                covers = covers.reshape(-1, 24)
                if all(
                    is_satisfied(constraint, covers, y, groups, weights)
                    for constraint in constraints
                ):
                    cost = weights @ (y & ~covers.any(axis=0)) + (covers @ (weights * ~y)).sum()
                    optimum = min(optimum, cost)

    model = RuleSetClassifier(
        constraints=constraints,
        forbidden=["group"],
        max_complexity=6,
        max_length=2,
        positive_class=True,
        required_rules="if b = True then True" if has_required_rule else None,
        prove=True,
        **backend_options,
    )
    try:
        result = model.fit(X, y, sample_weight=weights).results_[True]
    except InputError as error:
        assert "the constraint" in str(error)
        requires_rule = any(isinstance(constraint, MinPrecision) for constraint in constraints)
        assert optimum == np.inf or (requires_rule and optimum == pytest.approx(weights @ y))
        return
    assert result.optimal
    assert result.objective == pytest.approx(optimum)
    assert all(
        is_satisfied(constraint, compute_covers(model, X), y, groups, weights)
        for constraint in constraints
    )


@settings(max_examples=60)
@given(
    random_generators,
    constraint_lists,
    st.sampled_from(["local", "highs", "cpsat", "scip"]),
    st.sampled_from(["bitset", "beam", "enumeration", "boundary", "highs"]),
)
def test_every_backend_satisfies_constraints_or_raises(rng, constraints, finalizer, pricer):
    X, y, weights = make_small_table(rng)
    model = RuleSetClassifier(
        constraints=constraints,
        max_complexity=8,
        max_length=2,
        max_iterations=2,
        positive_class=True,
        finalizer=finalizer,
        pricer=pricer,
    )
    try:
        model.fit(X, y, sample_weight=weights)
    except InputError as error:
        assert "the constraint" in str(error)
        assert not all(isinstance(constraint, EqualOpportunity) for constraint in constraints)
        return
    covers = compute_covers(model, X)
    assert all(
        is_satisfied(constraint, covers, y, X.group.to_numpy(), weights)
        for constraint in constraints
    )


def test_every_class_satisfies_constraint(notices):
    model = RuleSetClassifier(constraints=[MinPrecision(1)], miss_cost=20).fit(*notices)
    assert len({rule.label for rule in model.rules_}) > 2
    assert all(rule.precision == 1 for rule in model.rules_)


def test_equal_opportunity_on_compas(data_directory):
    X = pd.read_csv(next(data_directory.glob("compas.csv*")))
    X = X[X.race.isin(X.race.value_counts().index[:2])]
    y = X.pop("two_year_recid")
    model = RuleSetClassifier(forbidden=["race"], constraints=[EqualOpportunity("race", 0.05)])
    predicted = pd.Series(model.fit(X, y).predict(X), X.index)
    assert np.ptp(predicted[y == 1].groupby(X.race).mean()) <= 0.05
    assert model.score(X, y) >= 0.615


def test_cli_reports_training_test_and_group_metrics(cli):
    output = cli(
        *["fit", LOANS, "--target", "outcome", "--drop", "home", "--holdout", 0.3, "-o", "m.json"],
        *["--equal-opportunity", "home", 0.1, "--min-precision", 0.6],
    )
    assert "Constraint: recall gap of at most 0.1 by home. It is 0." in output
    model = load("m.json")
    assert all(condition.column != "home" for rule in model.rules_ for condition in rule.conditions)
    precision, gap = model.content.training.constraints
    assert precision.training[0] >= 0.6
    assert gap.training[0] <= 0.1
    metrics = json.loads(cli("evaluate", "m.json", LOANS, "--by", "home", "--json"))
    recalls = [group["recall"] for name, group in metrics["groups"].items() if name]
    assert np.ptp(recalls) == pytest.approx(gap.held_out[0])
    assert metrics["held_out"]["precision"] == pytest.approx(precision.held_out[0])
    assert f"The recall gap is {gap.held_out[0]:.3f}." in cli(
        "evaluate", "m.json", LOANS, "--by", "home"
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"constraints": [MinRecall(1), MinPrecision(1)]},
            "no rule set for .default. of this size can meet",
        ),
        ({"constraints": [EqualOpportunity("hmoe", 0.1)]}, "'home'"),
        ({"constraints": [EqualOpportunity("income", 0.1)]}, "at most 12 groups"),
        ({"constraints": MinPrecision(0.9)}, "must be a list"),
        ({"constraints": [MinPrecision(0.9)], "negative_ratio": 2}, "negative_ratio"),
    ],
)
def test_invalid_or_infeasible_constraints_raise(settings, message):
    X = pd.read_csv(LOANS)
    with pytest.raises(InputError, match=message):
        RuleSetClassifier(max_complexity=4, **settings).fit(X.drop(columns="outcome"), X.outcome)


def test_constrained_model_with_fixed_complexity_can_be_saved(cli):
    options = "--min-precision 0.9 --max-complexity 8 --max-length 2".split()
    cli("fit", LOANS, "--target", "outcome", *options, "-o", "m.json")
    assert "Constraint" in cli("show", "m.json")
