"""The report's search, links, printing and layout, in a real browser."""

import base64
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from rulegen import RuleSetClassifier
from tests.export.report_helpers import (
    expand_sections,
    fit_card,
    get_visible_texts,
    open_report,
    save_small_model,
    search_rules,
)
from tests.support.paths import LOANS, NOTICES

MIN_CONTRAST_RATIO = 4.5  # WCAG level AA
# Whether the element is in the viewport, with nothing drawn over it.
IS_UNOBSCURED = """
const element = document.querySelector(arguments[0]), box = element.getBoundingClientRect();
return element.contains(document.elementFromPoint(box.left + 9, box.top + box.height / 2));
"""
FIND_BROKEN_WORDS = """
const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), words = [];
while (walker.nextNode()) {
  for (const match of walker.currentNode.data.matchAll(/\\w+/g)) {
    const range = new Range();
    range.setStart(walker.currentNode, match.index);
    range.setEnd(walker.currentNode, match.index + match[0].length);
    if (range.getClientRects().length > 1) words.push(match[0]);
  }
}
return words;
"""
GET_COLOR_PAIRS = """
const pageColor = getComputedStyle(document.querySelector("thead")).backgroundColor;
return [...document.querySelectorAll("a, small, .correct, .misclassified, td")].map((element) => {
  const row = element.closest("tr:target");
  return [getComputedStyle(element).color, row ? getComputedStyle(row).backgroundColor : pageColor];
});
"""


def wait_until_unobscured(browser, selector):
    from selenium.webdriver.support.wait import WebDriverWait

    WebDriverWait(browser, timeout=30, poll_frequency=0.05).until(
        lambda _: browser.execute_script(IS_UNOBSCURED, selector)
    )


@pytest.fixture
def large_page(cli, browser):
    words = [f"w{number}" for number in range(800)]
    words[:4] = "ice", "service", "notice", "ice"
    labels = ["MRLC", "MXLC", "OBCE", "NVAS"]
    texts = ["one two", "three four", "five six", "seven eight"] * 4
    model = RuleSetClassifier(text="text").fit(pd.DataFrame({"text": texts}), labels * 4).model_
    rules = (
        f"if text contains {word} then {labels[index % 4]}\n weight 1"
        for index, word in enumerate(words)
    )
    group_rule = 'Group "*LC" is MRLC, MXLC.\nif text has word starting cran then group "*LC"'
    model.with_rules("\n".join([*rules, group_rule])).save("m.json")
    Path("codes.csv").write_text("code,meaning\nOBCE,Obstacle erected\n")
    open_report(cli, browser, "--descriptions", "codes.csv")


@pytest.mark.usefixtures("large_page")
def test_search_matches_prefixes_codes_and_rule_numbers(browser):
    expected_counts = {
        "ice": 2,
        "serv": 1,
        "contains": 0,
        "crane": 1,
        "QMRLC ice": 1,
        "QMR ice": 1,
        "QNV": 200,
        "obst erect notice": 1,
    }
    assert {text: len(search_rules(browser, text)) for text in expected_counts} == expected_counts
    for text in ("rule 337", "337"):
        assert [row.split(".")[0] for row in search_rules(browser, text)] == ["337"]
    search_rules(browser, "text")
    assert get_visible_texts(browser, "#matches") == ["Matching rules: 801"]
    assert len(get_visible_texts(browser, "#rules summary")) == 5
    expand_sections(browser)
    assert len(get_visible_texts(browser, ".rules tbody tr")) == 801
    assert "Precision of group" in get_visible_texts(browser, ".rules th")


def test_search_distinguishes_labels_by_punctuation(cli, browser):
    rules = 'if text contains one then ">50K"\nif text contains two then "<=50K"'
    save_small_model(rules, labels=["a", ">50K", "<=50K"])
    open_report(cli, browser)
    for label, word in [(">50K", "one"), ("<=50K", "two")]:
        (row,) = search_rules(browser, label)
        assert word in row


@pytest.mark.usefixtures("large_page")
def test_linked_rule_and_its_headings_are_in_view_after_reload(browser):
    search_rules(browser, "ice")
    browser.execute_script("location.hash = 'rule-337'")
    wait_until_unobscured(browser, "#rule-337")
    browser.refresh()
    wait_until_unobscured(browser, "#rule-337")
    heading = "details:has(#rule-337) th"
    wait_until_unobscured(browser, heading)
    assert get_visible_texts(browser, heading)[0] == "Conditions for MXLC"


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs the program pdftotext")
@pytest.mark.usefixtures("large_page")
def test_printed_pages_have_all_rules_with_their_headings(browser):
    assert get_visible_texts(browser, ".rules tbody tr") == []
    pdf = base64.b64decode(browser.print_page())
    text = subprocess.check_output(["pdftotext", "-layout", "-", "-"], input=pdf).decode()
    assert len(re.findall(r"\d\. text ", text)) == 801
    for page in text.split("\f"):
        assert (". text " in page) == ("Conditions for" in page)
        assert not page.rstrip().endswith(("rules)", "Recall"))


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (LOANS, "--target outcome --method scorecard --max-conditions 8 --max-points 5"),
        (LOANS, "--target outcome --method list"),
        (NOTICES, "--target Qcode --text message --method scorecard"),
    ],
    ids=["card", "list", "text"],
)
def test_narrow_viewport_has_no_overflow_or_broken_words(cli, browser, data, options):
    cli("fit", data, *options.split(), "--holdout", 0.25, "-o", "m.json")
    open_report(cli, browser, data, width=320)
    expand_sections(browser)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 320
    assert browser.execute_script(FIND_BROKEN_WORDS) == []


def compute_luminance(color):
    channels = [int(value) / 255 for value in re.findall(r"\d+", color)]
    linear = [
        value / 12.92 if value <= 0.04045 else ((value + 0.055) / 1.055) ** 2.4
        for value in channels
    ]
    return sum(
        weight * value for weight, value in zip((0.2126, 0.7152, 0.0722), linear, strict=True)
    )


@pytest.mark.parametrize("color_scheme", ["light", "dark"])
def test_text_contrast(cli, browser, color_scheme):
    fit_card(cli)
    open_report(cli, browser, LOANS, color_scheme=color_scheme)
    browser.execute_script("location.hash = 'rule-1'")
    for colors in set(map(tuple, browser.execute_script(GET_COLOR_PAIRS))):
        text, background = map(compute_luminance, colors)
        assert (text > background) == (color_scheme == "dark")
        assert (max(text, background) + 0.05) / (min(text, background) + 0.05) >= MIN_CONTRAST_RATIO
