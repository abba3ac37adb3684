import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp

from rulegen import InputError, RuleSetClassifier, ScorecardClassifier, load

FACILITIES, STATES = ["runway", "taxiway", "beacon"], ["closed", "open", "moved"]
GROUPS = {
    part: [f"{t}-{s}" for t in FACILITIES for s in STATES if part in (t, s)]
    for part in FACILITIES + STATES
}


def make_notices(row_count, seed=0):
    """Generate texts that contain both parts of their label, the second with 20% noise."""
    rng = np.random.default_rng(seed)
    label_parts = [(rng.choice(FACILITIES), rng.choice(STATES)) for _ in range(row_count)]
    texts = [
        f"{facility} w{rng.integers(30)} {state if rng.random() < 0.8 else rng.choice(STATES)}"
        for facility, state in label_parts
    ]
    return texts, ["-".join(parts) for parts in label_parts]


@pytest.mark.parametrize(
    "model", [ScorecardClassifier(class_groups=GROUPS), RuleSetClassifier()], ids=repr
)
def test_explanation_terms_sum_to_the_scores(model, tmp_path):
    texts, labels = make_notices(600)
    model.fit(texts, labels).save(tmp_path / "model.json")
    loaded, sample_texts = load(tmp_path / "model.json"), texts[:30]
    probabilities = loaded.predict_proba(sample_texts)
    for text, row, predicted, explanation in zip(
        sample_texts,
        probabilities,
        model.predict(sample_texts),
        loaded.explain(sample_texts, None),
        strict=True,
    ):
        scores = dict(zip(loaded.classes_, loaded.content.base, strict=True))
        for rule in loaded.rules_:
            for label in (
                rule.labels
                if all(
                    condition.find_matching_indices(text.split()) for condition in rule.conditions
                )
                else ()
            ):
                scores[label] += rule.weight
        first, second = explanation.candidates[:2]
        assert first.label == predicted == loaded.classes_[row.argmax()]
        assert row == pytest.approx(np.exp([*scores.values()] - logsumexp([*scores.values()])))
        for candidate in explanation.candidates:
            assert candidate.score == pytest.approx(scores[candidate.label])
            assert candidate.score == pytest.approx(sum(amount for amount, _ in candidate.terms))
        assert sum(amount for amount, _ in explanation.differences) == pytest.approx(
            first.score - second.score
        )
    assert all(rule.weight == round(rule.weight, 2) for rule in loaded.rules_)
    assert " leads " in str(loaded.explain(sample_texts)[0])


@pytest.mark.parametrize("pricer", [None, "beam", "boundary", "enumeration", "highs"])
def test_six_group_rules_separate_nine_classes(pricer):
    model = ScorecardClassifier(max_rules=6, class_groups=GROUPS, pricer=pricer, max_length=1)
    assert model.fit(*make_notices(300)).score(*make_notices(500, 1)) > 0.8
    assert len(model.rules_) <= 6


def test_probabilities_are_calibrated_and_candidate_lists_reach_coverage():
    model = ScorecardClassifier().fit(*make_notices(1500)).calibrate(*make_notices(2000, 1))
    texts, labels = make_notices(3000, 2)
    assert model.predict_proba(texts).max(axis=1).mean() == pytest.approx(
        model.score(texts, labels), abs=0.03
    )
    candidate_lists = model.candidates(texts, 0.95)
    is_covered = [
        label in [candidate.label for candidate in candidates]
        for candidates, label in zip(candidate_lists, labels, strict=True)
    ]
    assert np.mean(is_covered) == pytest.approx(0.95, abs=0.015)
    assert 1 < np.mean([len(candidates) for candidates in candidate_lists]) < 3


def test_coefficients_are_refitted_on_all_rows_after_sampling():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (20_000, 3))
    y = rng.random(len(X)) < np.where(X[:, 0], 0.2, 0.02)
    model = ScorecardClassifier(max_rows=1000).fit(X, y)
    assert "a sample of 1,000 rows" in str(model)
    assert model.predict_proba([[1, 0, 0], [0, 0, 0]])[:, 1] == pytest.approx(
        [0.2, 0.02], abs=0.015
    )


def test_unattainable_coverage_raises_input_error():
    model = ScorecardClassifier().fit(*make_notices(100))
    with pytest.raises(InputError, match="requires a calibrated model"):
        model.candidates(["runway"])
    with pytest.raises(InputError, match=r"at most 0\.909"):
        model.calibrate(*make_notices(10, 1)).candidates(["runway"])


def test_mixed_text_and_numeric_model_is_independent_of_n_jobs():
    texts, labels = make_notices(500)
    frame = pd.DataFrame({"note": texts, "size": np.arange(500) % 50})
    y = np.char.startswith(labels, "runway") & (frame["size"] > 20)
    serial, parallel = (
        ScorecardClassifier(text="note", n_jobs=n_jobs).fit(frame, y) for n_jobs in (1, 2)
    )
    assert serial.score(frame, y) == 1
    assert serial.rules_ == parallel.rules_


def test_cli_supports_class_groups_and_coverage(cli):
    texts, labels = make_notices(600)
    frame = pd.DataFrame({"text": texts, "code": labels, "row": range(600)})
    frame.assign(thing=frame.code.str.split("-").str[0]).to_csv("rows.csv", index=False)
    fit = [
        "fit",
        "rows.csv",
        "--target",
        "code",
        "--text",
        "text",
        "--method",
        "scorecard",
        "-o",
        "m.json",
    ]
    assert "does not determine the column 'row'" in cli(*fit, "--group-by", "row", fails=True)
    cli(*fit, "--group-by", "thing", "--holdout", 0.3)
    assert 'Group "thing runway" is runway-closed, runway-moved, runway-open.' in cli(
        "show", "m.json"
    )
    rows = list(
        csv.DictReader(io.StringIO(cli("predict", "m.json", "rows.csv", "--coverage", 0.95)))
    )
    is_covered = [y in json.loads(row["candidates"]) for row, y in zip(rows, labels, strict=True)]
    assert np.mean(is_covered) > 0.93
