import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score

from rulegen import load
from rulegen.model.intervals import compute_auc_interval, compute_wilson_interval
from rulegen.model.thresholds import THRESHOLDS, compute_threshold_metrics, find_threshold
from rulegen.model.validation_metrics import compute_average_precision
from tests.support.outputs import parse_csv_records
from tests.support.paths import LOANS, NOTICES, ROOT


def generate_tied_scores(seed, row_count=200):
    generator = np.random.default_rng(seed)
    scores = generator.random(row_count).round(1)
    return generator.random(row_count) < scores / 2, scores


@pytest.mark.parametrize(("success_count", "count"), [(0, 7), (7, 7), (1, 1), (81, 263)])
def test_wilson_interval_matches_scipy(success_count, count):
    expected = stats.binomtest(success_count, count).proportion_ci(method="wilson")
    assert compute_wilson_interval(np.arange(count) < success_count) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(3))
def test_auc_interval_matches_pairwise_definition(seed):
    is_positive, scores = generate_tied_scores(seed)
    wins = (np.sign(scores[is_positive, None] - scores[~is_positive]) + 1) / 2
    standard_error = np.hypot(stats.sem(wins.mean(axis=0)), stats.sem(wins.mean(axis=1)))
    expected = stats.norm.interval(0.95, wins.mean(), standard_error)
    assert compute_auc_interval(is_positive, scores) == pytest.approx(expected)


def test_undefined_intervals_are_none():
    scores = np.arange(6.0)
    assert compute_wilson_interval(np.zeros(0, bool)) is None
    assert compute_auc_interval(scores == 3, scores) is None
    assert compute_auc_interval(scores >= 3, scores) is None


@pytest.mark.parametrize("seed", range(3))
def test_average_precision_matches_scikit_learn(seed):
    rows = generate_tied_scores(seed)
    assert compute_average_precision(*rows) == pytest.approx(average_precision_score(*rows))


@pytest.mark.parametrize("rate", [0.001, 0.2, 0.55, 0.999])
def test_threshold_is_nearest_to_rate_and_between_scores(rate):
    is_positive, scores = generate_tied_scores(0)
    threshold = find_threshold(scores, is_positive * 1.0, rate)
    errors = [abs((scores[is_positive] >= cut).mean() - rate) for cut in np.unique(scores)[1:]]
    assert abs((scores[is_positive] >= threshold).mean() - rate) == min(errors)
    assert np.abs(scores - threshold).min() > 0.02


def test_threshold_does_not_separate_rounding_errors():
    assert find_threshold(np.array([0.3, 0.3 + 1e-9]), np.ones(2), 0.5) is None


def test_thresholds_are_quantiles_only_for_rare_class():
    scores = np.linspace(0, 0.004, 1000)
    points = compute_threshold_metrics(scores > 0.0039, scores)
    assert [point.flagged for point in points] == [500, 200, 100, 50, 20, 10, 5, 2, 1]
    points = compute_threshold_metrics(scores > 0.002, scores)
    assert tuple(point.threshold for point in points) == THRESHOLDS


@pytest.mark.parametrize(("name", "path"), [("table", LOANS), ("text", NOTICES)])
def test_acceptance_table_matches_min_probability(cli, name, path):
    model_path = ROOT / "tests" / "released" / f"v3-scorecard-{name}.json"
    labels = pd.read_csv(path)[load(model_path).content.training.target]
    table = json.loads(cli("evaluate", model_path, path, "--json"))["acceptance"]
    assert len({point["accepted"] for point in table}) > 2
    for point in table:
        output = cli("predict", model_path, path, "--min-probability", point["min_probability"])
        pairs = zip(parse_csv_records(output), labels, strict=True)
        is_correct = [row["prediction"] == label for row, label in pairs if row["prediction"]]
        assert point["accepted"] == len(is_correct)
        assert point["acceptance_rate"] == len(is_correct) / len(labels)
        assert point["accuracy"] == (np.mean(is_correct) if is_correct else None)
    assert "1.5" in cli("predict", model_path, path, "--min-probability", 1.5, fails=True)
