from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulegen import Binarizer, InputError, LADClassifier, backend, load
from rulegen.plugin import Limits
from tests.methods.lad.helpers import make_noisy_data
from tests.support.brute_force import compute_search_values, enumerate_conjunctions
from tests.support.paths import LOANS
from tests.support.strategies import random_generators, search_problems

ALL_ANCHORS = {"max_covers": None, "max_rules": None}


@settings(max_examples=12)
@given(random_generators, st.integers(0, 2), st.integers(1, 2))
@pytest.mark.parametrize("pricer", ["bitset", "cpsat", "highs", "scip"])
def test_exact_pricers_find_the_maximal_pattern_of_every_anchor(pricer, rng, max_errors, margin):
    X, y = rng.integers(0, 2, (14, 5)), np.arange(14) % 2
    expected = {0: set(), 1: set()}
    for anchor, label in zip(X, y, strict=True):
        sizes = [0]
        for fixed in enumerate_conjunctions(
            [column for column in range(5) if np.ptp(X[:, column])], 4
        ):
            misses = (X[:, fixed] != anchor[list(fixed)]).sum(axis=1)
            if (misses[y != label] < margin).sum() <= max_errors:
                sizes.append((misses[y == label] == 0).sum())
        expected[label].add(max(sizes))
    model = LADClassifier(
        max_errors=max_errors, margin=margin, max_length=4, pricer=pricer, **ALL_ANCHORS
    )
    rules = model.fit(X, y).rules_
    for label, sizes in expected.items():
        actual = {rule.correct for rule in rules if rule.label == label}
        # A pattern that covers as many negative as positive rows has no vote, so it may be dropped.
        assert {size for size in sizes if size > max_errors} <= actual <= sizes


@settings(max_examples=300)
@given(search_problems(), st.sampled_from([None, 1, 3]), st.sampled_from(["empty", "full"]))
def test_boundary_results_are_feasible_and_no_worse_than_any_literal(case, best_of, start):
    truth, guarded, problem = case
    values = compute_search_values(truth, problem, guarded)
    pricer = backend("pricer", "boundary", best_of=best_of, start=start)
    result_values = [
        values[conjunction] for conjunction in pricer.search(problem, Limits()).conjunctions
    ]
    literal_values = [value for conjunction, value in values.items() if len(conjunction) == 1]
    assert min([*result_values, problem.cutoff]) <= min(literal_values, default=np.inf) + 1e-8


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"voting": "simple", "max_errors": 5},
        {"aggregate": True, "max_length": 4},
        {"centroids": 10},
        {"selection": "informative", **ALL_ANCHORS},
        {"selection": "informative", "validation_share": 0.3},
        {"selection": "cover", "max_errors": 8, "max_rules": 4},
        {
            "selection": "cover",
            "max_errors": 8,
            "max_rules": 4,
            "master": "glop",
            "finalizer": "scip",
        },
        {"support": "greedy", "max_errors": 6},
        {"min_importance": 0.3},
        {"voters": 3},
        {"max_rules": 5},
        {"max_rows": 200},
        {"pricer": "beam", "binarizer": Binarizer(cuts="zones", intervals=True)},
    ],
    ids=str,
)
def test_every_mode_respects_limits_and_round_trips_through_a_file(options, tmp_path):
    (X, y, _), (X_test, _, y_clean) = make_noisy_data(), make_noisy_data(seed=1)
    model = LADClassifier(**options).fit(X, y)
    assert model.score(X_test, y_clean) > 0.9
    # The default is 4 for classes of this size. Rows that the search did not see can add errors.
    is_sampled = options.keys() & {"validation_share", "voters", "max_rows"}
    max_errors = options.get("max_errors", 15 if is_sampled else 4)
    for label in (0, 1):
        rules = [rule for rule in model.rules_ if rule.label == label and not rule.voter]
        assert sum(rule.weight for rule in rules) == pytest.approx(1, abs=0.01)
        assert model.max_rules is None or len(rules) <= model.max_rules
        assert max(len(rule.conditions) for rule in rules) <= model.max_length
        assert max(rule.covers - rule.correct for rule in rules) <= max_errors
    model.save(tmp_path / "model.json")
    assert np.array_equal(
        load(tmp_path / "model.json").predict_proba(X_test), model.predict_proba(X_test)
    )
    assert LADClassifier(n_jobs=2, **options).fit(X, y).rules_ == model.rules_


@pytest.mark.parametrize("margin", [2, 3])
def test_default_pricer_is_accurate_with_a_margin(margin):
    X = pd.read_csv(LOANS)
    y = X.pop("outcome")
    assert LADClassifier(margin=margin, max_length=4 * margin).fit(X, y).score(X, y) > 0.85


def test_weights_are_proportional_to_information():
    rules = LADClassifier(selection="cover", max_rules=4).fit(*make_noisy_data()[:2]).rules_
    rules = [rule for rule in rules if rule.label == 1]
    information = np.array(
        [rule.correct**0.5 - (rule.covers - rule.correct) ** 0.5 for rule in rules]
    )
    assert len(rules) > 1
    assert [rule.weight for rule in rules] == pytest.approx(
        information / information.sum(), rel=0.01
    )


def test_aggregation_keeps_coverage_and_raises_the_degree():
    X, y, _ = make_noisy_data()
    X["g"] = X.a + X.b + X.c
    plain, aggregated = (
        LADClassifier(aggregate=flag, **ALL_ANCHORS).fit(X, y).rules_ for flag in (False, True)
    )
    assert {rule.correct for rule in plain if rule.correct > 5} <= {
        rule.correct for rule in aggregated
    }
    assert np.mean([len(rule.conditions) for rule in aggregated]) > np.mean(
        [len(rule.conditions) for rule in plain]
    )


def test_uncovered_rows_get_the_minimum_cost_class():
    X, y = pd.DataFrame({"x": [1, 2, 3, 8, 9]}), [0, 0, 0, 1, 1]
    missing_row = pd.DataFrame({"x": [np.nan]})
    assert LADClassifier().fit(X, y).predict(missing_row).tolist() == [0]
    assert LADClassifier(class_weight={1: 5}).fit(X, y).predict(missing_row).tolist() == [1]


def test_contradictory_rows_give_an_empty_model():
    model = LADClassifier(support="exact").fit([[0], [0], [1], [1], [1]], [0, 1, 0, 1, 1])
    assert "always predicting 1" in str(model)


def test_majority_vote_matches_manual_rule_evaluation():
    X, y, _ = make_noisy_data()
    model = LADClassifier(voters=5).fit(X, y)
    for row, candidates in zip(X.head(40).to_dict("records"), model.rank(X.head(40)), strict=True):
        sums = np.zeros((5, 2))
        for rule in model.rules_:
            if all(
                eval(f"{row[condition.column]} {condition.operator} {condition.value}")
                for condition in rule.conditions
            ):
                sums[rule.voter, rule.label] += rule.weight
        voter_predictions = np.where(sums.any(axis=1), sums.argmax(axis=1), np.bincount(y).argmax())
        assert candidates[0].score == (voter_predictions == candidates[0].label).sum() >= 3
    assert "of 5 voters" in str(model.explain(X.head(1))[0])


@pytest.mark.parametrize(
    "argument", [{"master": "glop"}, {"finalizer": "scip", "support": "greedy"}]
)
def test_unused_backend_raises_input_error(argument):
    with pytest.raises(InputError, match="would be ignored"):
        LADClassifier(**argument).fit(*make_noisy_data()[:2])


class RecordingPricer:
    """Reports `work` for each search, and expires all limits in search number `expire_at`."""

    def __init__(self, work=0.0, expire_at=None):
        self.work, self.expire_at, self.work_limits = work, expire_at, []

    def search(self, problem, limits):
        self.work_limits.append(limits.work)
        result = backend("pricer", "boundary", restarts=0).search(problem, limits)
        if len(self.work_limits) == self.expire_at:
            limits.cancellation.requested = True
        return replace(result, work=self.work)


def test_pricer_runs_only_the_final_fit_and_selection_pricer_the_folds():
    X, y, _ = make_noisy_data()
    uncalibrated, final, selection = RecordingPricer(), RecordingPricer(), RecordingPricer()
    LADClassifier(pricer=uncalibrated, calibrated=False).fit(X, y)
    assert LADClassifier(pricer=final).fit(X, y).validation_.accuracy > 0.85
    assert len(final.work_limits) == len(uncalibrated.work_limits) > 0
    model = LADClassifier(selection_pricer=selection).fit(X, y)
    assert selection.work_limits
    assert model.rules_ == LADClassifier().fit(X, y).rules_


def test_work_is_bounded_unless_max_rules_is_none():
    X, y, _ = make_noisy_data()
    bounded, published = RecordingPricer(work=3), RecordingPricer(work=3)
    model = LADClassifier(pricer=bounded).fit(X, y)
    assert bounded.work_limits == [0.25] * 6  # three searches exceed a class's 7.5 units
    assert "work limit" in str(model)
    model = LADClassifier.as_published(pricer=published).fit(X, y)
    assert published.work_limits == [None] * len(y)
    assert "work limit" not in str(model)


@pytest.mark.parametrize("stage", ["pricer", "selection_pricer"])
@pytest.mark.parametrize("options", [{}, {"voting": "fitted"}, {"min_importance": 0.1}], ids=str)
def test_timeout_is_reported_and_keeps_the_patterns(stage, options):
    X, y, _ = make_noisy_data()
    model = LADClassifier(**{stage: RecordingPricer(expire_at=3)}, **options).fit(X, y)
    assert model.model_.content.training.timed_out
    assert model.rules_
    assert all(rule.weight > 0 for rule in model.rules_)


def test_cli_accepts_lad_options_and_rejects_others(cli):
    X, y, _ = make_noisy_data()
    X.assign(y=y).to_csv("rows.csv", index=False)
    fit = ["fit", "rows.csv", "--target", "y", "--method", "lad", "-o", "m.json"]
    assert "majority of 3 voters" in cli(*fit, "--voters", 3, "--stats")
    assert "does not apply to --method lad" in cli(*fit, "--miss-cost", 2, fails=True)
