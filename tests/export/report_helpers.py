"""Helpers for the report's browser tests."""

from pathlib import Path

import pandas as pd

from rulegen import RuleSetClassifier
from tests.support.paths import LOANS


def open_report(cli, browser, *argv, width=1_000, color_scheme="light"):
    """Open the report on m.json. The browser is shared, so every setting is set again."""
    cli("report", "m.json", *argv, "-o", "page.html")
    viewport = {"width": width, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", viewport)
    features = [{"name": "prefers-color-scheme", "value": color_scheme}]
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
    browser.get_log("browser")
    browser.get(Path("page.html").resolve().as_uri())


def get_visible_texts(browser, selector):
    script = (
        "return [...document.querySelectorAll(arguments[0])]"
        ".filter(element => element.checkVisibility()).map(element => element.innerText)"
    )
    return browser.execute_script(script, selector)


def search_rules(browser, text):
    browser.execute_script(
        "document.getElementById('query').focus(); document.activeElement.select()"
    )
    browser.execute_cdp_cmd("Input.insertText", {"text": text})
    return get_visible_texts(browser, ".rules tbody tr")


def expand_sections(browser):
    browser.execute_script(
        "document.querySelectorAll('details').forEach(element => element.open = true)"
    )


def fit_card(cli):
    options = "--method scorecard --max-conditions 8 --max-points 5 --holdout 0.25".split()
    cli("fit", LOANS, "--target", "outcome", *options, "-o", "m.json")


def save_small_model(rules, labels="abc"):
    """Save a model with `rules`, whose default class is the first of `labels`."""
    texts = ["one two", "three four", "five six"] * 4
    model = RuleSetClassifier(text="text").fit(pd.DataFrame({"text": texts}), [*labels] * 4).model_
    intercepts = "".join(
        f'base points {-index} for "{label}"\n' for index, label in enumerate(labels)
    )
    model.with_rules(intercepts + rules).save("m.json")
