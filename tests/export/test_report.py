"""The report's content, in a real browser."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rulegen import Model, RuleSetClassifier, load
from rulegen.model.content import SearchSummary
from tests.export.report_helpers import (
    expand_sections,
    fit_card,
    get_visible_texts,
    open_report,
    save_small_model,
)
from tests.support.paths import LOANS, NOTICES


def test_first_section_shows_test_metrics(cli, browser):
    fit_card(cli)
    test_metrics = json.loads(cli("evaluate", "m.json", LOANS, "--json"))["held_out"]
    open_report(cli, browser, LOANS)
    assert get_visible_texts(browser, "h2")[0] == "On 100 test rows"
    expected = [f"{test_metrics[name]:.1%}" for name in ("accuracy", "baseline")]
    assert get_visible_texts(browser, ".tiles dd:not(.interval)")[:2] == expected
    low, high = test_metrics["intervals"]["accuracy"]
    assert get_visible_texts(browser, ".interval")[0] == f"{low:.1%} to {high:.1%}"
    assert f"Average precision\n{test_metrics['average_precision']:.3f}" in get_visible_texts(
        browser, ".tiles div"
    )
    assert len(get_visible_texts(browser, ".bar")) == len(load("m.json").card.lines)
    assert {"Calibration", "Precision and recall by threshold"} <= set(
        get_visible_texts(browser, "figcaption")
    )
    assert browser.get_log("browser") == []


def test_empty_sections_state_the_reason(cli, browser):
    cli("fit", LOANS, "--target", "outcome", "--max-complexity", 6, "-o", "m.json")
    open_report(cli, browser)
    (page,) = get_visible_texts(browser, "body")
    assert "the fit ran no cross-validation" in page
    assert "None can be shown without labelled rows" in page
    assert "This class has no rule: it is predicted when no rule fires" in page


def test_confusion_links_to_rows_and_rule_or_default(cli, browser):
    save_small_model('if text has phrase "rwy clsd" then b\n weight 5')
    long_text = "word " * 500 + "(RWY CLSD) " + "word " * 500
    rows = {"text": [long_text, "hello", "hi", "new"], "label": ["c", "b", "b", "z"]}
    pd.DataFrame(rows).to_csv("rows.csv", index=False)
    open_report(cli, browser, "rows.csv", "--target", "label")
    assert "z (1)" in get_visible_texts(browser, ".warning")[-1]
    assert get_visible_texts(browser, ".confusion summary") == [
        "b predicted as a: 2 rows, 2 by default",
        "c predicted as b: 1 row",
    ]
    browser.find_elements("css selector", ".confusion summary")[1].click()
    assert get_visible_texts(browser, ".confusion mark") == ["RWY CLSD"]
    assert get_visible_texts(browser, ".confusion .misclassified") == [
        "Misclassified: its label is c"
    ]
    assert len(get_visible_texts(browser, ".confusion q")[0]) < 100
    browser.find_element("css selector", ".confusion[open] .causes a").click()
    assert "rwy clsd" in get_visible_texts(browser, "tr:target")[0]


def test_precision_of_negative_rule_counts_other_classes(cli, browser):
    options = "--text message --method scorecard --penalty 0.1".split()
    cli("fit", NOTICES, "--target", "Qcode", *options, "-o", "m.json")
    negative_rules = [rule for rule in load("m.json").rules_ if rule.is_against]
    open_report(cli, browser)
    expand_sections(browser)
    rows = [
        text.split("\t")
        for text in get_visible_texts(browser, ".rules tbody tr")
        if "(against)" in text
    ]
    expected = [f"{1 - rule.precision:.1%}" for rule in negative_rules]
    assert negative_rules
    assert sorted(row[3] for row in rows) == sorted(expected)


def test_convergence_plot_shows_final_objective(cli, browser):
    rng = np.random.default_rng(0)
    model = RuleSetClassifier(max_complexity=10, max_length=2)
    model.fit(rng.random((150, 10)) < 0.5, rng.random(150) < 0.4).save("m.json")
    open_report(cli, browser)
    assert (
        f"Final rules: {model.results_[True].objective:.0f}"
        in get_visible_texts(browser, "#fit .legend")[0]
    )
    assert "Iteration" in browser.find_element("css selector", "#fit svg").text


def save_training_record(**changes):
    content = load("m.json").content
    Model(replace(content, training=replace(content.training, **changes))).save("m.json")


@pytest.mark.parametrize(
    ("searches", "expected", "lp_caption"),
    [
        (
            [SearchSummary("b", 5_355, 0, False, "iteration limit")],
            "The search stopped at the iteration limit. "
            "Optimality is not proved: the objective is 5,355 weighted training errors.",
            "ends above",
        ),
        (
            [SearchSummary("b", 5_620, 5_620, True, "converged")],
            "The search converged. "
            "The rules are proved optimal: the objective is 5,620 weighted training errors.",
            "can end below",
        ),
        (
            [
                SearchSummary("b", 9, 9, True, "converged"),
                SearchSummary("c", 7, 2, False, "stalled"),
            ],
            "The search converged for 1 rule set; it stalled before converging for 1 rule set. "
            "1 of 2 rule sets proved optimal: the objective is 16 weighted training errors, "
            "and the lower bound is 11.",
            "ends above",
        ),
    ],
)
def test_training_section_states_stop_reason_and_proof(
    cli, browser, searches, expected, lp_caption
):
    save_small_model("if text contains one then b")
    save_training_record(searches=tuple(searches), history=((6_000.0, None), (5_619.0, None)))
    open_report(cli, browser)
    assert get_visible_texts(browser, "#search-summary") == [expected]
    assert lp_caption in get_visible_texts(browser, "#fit")[0]


def test_causes_sum_to_the_confusion_count(cli, browser):
    words = ["alpha", "beta", "gamma", "delta", "epsilon"]
    save_small_model("\n".join(f"if text contains {word} then b\n weight 5" for word in words))
    texts = np.repeat(["other", *words], [10_532, 50, 40, 30, 20, 10])
    pd.DataFrame({"text": texts, "label": "c"}).to_csv("rows.csv", index=False)
    open_report(cli, browser, "rows.csv", "--target", "label")
    expand_sections(browser)
    assert get_visible_texts(browser, ".confusion summary") == [
        "c predicted as a: 10,532 rows, 10,532 by default",
        "c predicted as b: 150 rows",
    ]
    causes = get_visible_texts(browser, ".causes li")
    assert [cause.split()[0] for cause in causes] == ["10,532", "50", "40", "30", "30"]
    assert causes[-1] == "30 rows by other rules"


@pytest.mark.parametrize("method", ["rules", "list"])
def test_cross_validation_is_the_only_estimate_without_test_rows(cli, browser, method):
    cli("fit", LOANS, "--target", "outcome", "--method", method, "--cv", 4, "-o", "m.json")
    open_report(cli, browser, LOANS)
    accuracy = load("m.json").validation_.accuracy
    assert get_visible_texts(browser, "h2")[0] == "4-fold cross-validation on 400 training rows"
    assert get_visible_texts(browser, ".tiles dd")[0] == f"{accuracy:.1%}"
    assert f"{accuracy:.3f}" not in get_visible_texts(browser, "#fit")[0]
    assert get_visible_texts(browser, "#acceptance table") == []


def test_partial_cross_validation_states_both_row_counts(cli, browser):
    fit_card(cli)
    save_training_record(validation=replace(load("m.json").validation_, rows=60, fold_count=1))
    open_report(cli, browser)
    assert get_visible_texts(browser, "h2")[0] == "Cross-validation on 60 of the 300 training rows"


def test_acceptance_table_matches_the_predictions(cli, browser):
    fit_card(cli)
    rows = pd.read_csv(LOANS)[:200]
    rows.to_csv("rows.csv", index=False)
    open_report(cli, browser, "rows.csv")
    model = load("m.json")
    is_correct = model.predict(rows) == rows["outcome"]
    probabilities = model.predict_proba(rows).max(axis=1)
    table = [text.split("\t") for text in get_visible_texts(browser, "#acceptance tbody tr")]
    assert len(table) > 2
    for minimum, acceptance_rate, accuracy, _ in table[1:]:
        is_accepted = probabilities >= int(minimum.removesuffix("%")) / 100
        assert acceptance_rate == f"{is_accepted.mean():.1%}"
        assert accuracy == f"{is_correct[is_accepted].mean():.1%}"


def test_card_page_has_one_sign_convention_and_a_worked_example(cli, browser):
    fit_card(cli)
    lines = "+3  income <= 41500\n-4  home = own\n+2  debt_ratio > 0.45"
    load("m.json").with_rules(f"Card for default\nbase points -1 for default\n{lines}").save(
        "m.json"
    )
    row = pd.read_csv(LOANS)[:1].assign(income=1_000, home="own", debt_ratio=0.1)
    row.to_csv("rows.csv", index=False)
    open_report(cli, browser, "rows.csv")

    def get_points(selector):
        rows = (text.split("\t") for text in get_visible_texts(browser, f"{selector} tbody tr"))
        return [(cells[0], cells[1]) for cells in rows]

    assert ("home = own", "-4") in get_points(".card")
    assert get_points(".rules") == [
        ("1. income <= 41500", "+3"),
        ("2. debt_ratio > 0.45", "+2"),
        ("3. home = own", "-4"),
    ]
    assert get_points(".sum") == [
        ("Base points", "-1"),
        ("income <= 41500", "+3"),
        ("debt_ratio <= 0.45", "0"),
        ("home = own", "-4"),
        ("Total", "-2"),
    ]
    (example,) = get_visible_texts(browser, "#worked-example")
    assert "income: 1000; debt_ratio: 0.1; home: own" in example
    model = load("m.json")
    probability = model.predict_proba(pd.read_csv("rows.csv"))[
        0, list(model.classes_).index("default")
    ]
    assert f"The probability of default is {probability:.1%}" in example
    assert get_visible_texts(browser, "#rules .reason") == [
        "Total -2. Mainly rule 3: home = own (-4)"
    ]


def test_examples_show_short_explanations(cli, browser):
    words = "alpha beta gamma delta epsilon zeta eta theta".split()
    save_small_model("\n".join(f"if text contains {word} then b\n weight 2" for word in words))
    rows = pd.DataFrame({"text": [" ".join(words)], "label": "b"})
    rows.to_csv("rows.csv", index=False)
    open_report(cli, browser, "rows.csv", "--target", "label")
    (reason,) = get_visible_texts(browser, ".reason")
    assert reason.startswith("Score +15: ")
    assert load("m.json").explain(rows)[0].candidates[0].short_reason in reason
    assert reason.count(";") < 5


@pytest.mark.parametrize("method", ["scorecard", "list"])
def test_decision_threshold_replaces_the_default_decision(cli, browser, method):
    options = ["--method", method, "--alert-rate", 0.25]
    cli("fit", LOANS, "--target", "outcome", *options, "-o", "m.json")
    decision = load("m.json").content.decision
    open_report(cli, browser, LOANS)
    assert get_visible_texts(browser, "h2")[0] == "Validation on 100 reserved rows"
    assert get_visible_texts(browser, "#decision") == [
        f"Decision threshold: default is predicted if its probability is at least "
        f"{100 * decision.threshold:g}%. It was chosen for an alert rate of 25.0%, "
        f"and attains {decision.attained:.1%} on the reserved rows."
    ]
    assert "Decision threshold" in get_visible_texts(browser, ".legend")[0]
    assert "the default" not in get_visible_texts(browser, "#rules > p")[0]
