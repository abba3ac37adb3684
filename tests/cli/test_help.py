"""The option help that `rulegen fit` generates from declared settings."""

import re

import pytest

from rulegen.backends.registry import find_method
from rulegen.cli.main import main
from rulegen.common.settings import get_settings


@pytest.fixture
def help_sections(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "1000")
    monkeypatch.setenv("PYTHON_COLORS", "0")
    with pytest.raises(SystemExit):
        main(["fit", "--help"])
    sections = (text.partition(":\n") for text in capsys.readouterr().out.split("\n\n"))
    return {title: body for title, _, body in sections}


@pytest.mark.parametrize("method", ["rules", "lad", "scorecard", "list"])
def test_help_lists_every_option_of_method(help_sections, method):
    text = f"{help_sections['every method']}\n{help_sections[f'--method {method}']}"
    settings = get_settings(find_method(method))
    expected = {setting.flag for setting in settings if setting.value_spec.argparse_options}
    assert set(re.findall(r"^  (--[\w-]+)", text, re.MULTILINE)) == expected


@pytest.mark.parametrize(
    ("section", "option", "default"),
    [
        ("every method", "--jobs", "-1"),
        ("every method", "--time-limit", "none"),
        ("--method rules", "--prove", "off"),
        ("--method rules", "--max-complexity", "auto"),
        ("--method lad", "--voters", "1"),
    ],
)
def test_help_ends_with_default(help_sections, section, option, default):
    entries = re.split(r"^  (?=--)", help_sections[section], flags=re.MULTILINE)
    (entry,) = (entry for entry in entries if entry.startswith(option))
    assert entry.rstrip().endswith(f"(default: {default})")
