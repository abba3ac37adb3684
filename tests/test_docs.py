import inspect
import pydoc
import re
import runpy

import pytest

import rulegen
import rulegen.plugin
from tests.support.manual import PAGES, ROOT, parse_examples, run_examples


@pytest.mark.parametrize("page", list(filter(parse_examples, PAGES)), ids=lambda page: page.name)
def test_examples_run_and_print_what_is_shown(page, tmp_path):
    for example, printed in run_examples(page, tmp_path):
        assert example.matches_output(printed), f"{example.code}printed:\n{printed}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", e.lower()).replace(" ", "-") for e in headings]


def test_the_reference_pages_are_current():
    for page, text in runpy.run_path(ROOT / "scripts" / "write_reference.py")[
        "render_pages"
    ]().items():
        assert page.read_text() == text, "run: python scripts/write_reference.py"


def test_help_shows_the_plugin_api():
    shown = pydoc.plain(pydoc.render_doc(rulegen.plugin))
    assert "class SearchProblem" in shown
    assert "solve_by_columns(" in shown


def test_exported_names_have_a_docstring():
    for module in (rulegen, rulegen.plugin):
        for name in module.__all__:
            thing = getattr(module, name)
            if inspect.isclass(thing) or inspect.isfunction(getattr(thing, "__wrapped__", thing)):
                assert thing.__doc__, name
                assert not thing.__doc__.startswith(f"{name}("), name  # a dataclass's own
