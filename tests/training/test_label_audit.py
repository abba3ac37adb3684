import json

import numpy as np
import pandas as pd

from rulegen import RuleSetClassifier, ScorecardClassifier, audit


def make_swapped_labels():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 10, (600, 4)), columns=list("abcd"))
    labels, swapped = np.where(frame.a > 5, "x", np.where(frame.b > 3, "y", "z")), [5, 77, 301, 550]
    labels[swapped] = [{"x": "y", "y": "z", "z": "x"}[label] for label in labels[swapped]]
    return frame, labels, swapped


def test_audit_finds_swapped_labels_that_a_fit_memorises():
    frame, labels, swapped = make_swapped_labels()
    estimator = RuleSetClassifier(max_complexity=25)
    assert estimator.fit(frame, labels).score(frame.iloc[swapped], labels[swapped]) > 0
    suspects = audit(estimator, frame, labels)
    assert set(swapped) <= {suspect.row for suspect in suspects[:8]}


def test_audit_ignores_threshold_and_never_suggests_current_label():
    frame, labels, _ = make_swapped_labels()
    labels = (labels == "x") ^ (np.arange(len(labels)) % 7 == 0)
    settings = {"penalty": 1, "max_rules": 3, "class_weight": {True: 20}}
    suspects = audit(ScorecardClassifier(alert_rate=0.8, **settings), frame, labels, folds=2)
    assert suspects
    assert all(suspect.suggestion.label != suspect.label for suspect in suspects)
    assert suspects == audit(ScorecardClassifier(**settings), frame, labels, folds=2)


def test_audit_command_reports_lines_and_reasons(cli):
    frame, labels, swapped = make_swapped_labels()
    labels[0] = "w"  # a class of one row is skipped
    frame.assign(label=labels).to_csv("rows.csv", index=False)
    cli("fit", "rows.csv", "--target", "label", "--method", "lad", "-o", "m.json")
    suspects = json.loads(cli("audit", "m.json", "rows.csv", "--json"))
    assert sorted(suspect["line"] - 2 for suspect in suspects[:4]) == swapped
    assert all(
        suspect["reason"] and suspect["suggestion"] != suspect["label"] for suspect in suspects
    )
