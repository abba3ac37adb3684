"""HTML from templates, in which all text is escaped."""

from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup

from rulegen.common.formatting import escape_unprintable, format_count, format_signed_weight
from rulegen.conditions import format_conditions
from rulegen.export.branches import list_branches
from rulegen.export.text import format_summary
from rulegen.model.content import Content

_MAX_NOTEBOOK_RULES = 60


@cache
def load_templates(package: str) -> jinja2.Environment:
    """Create the Jinja environment for the ``templates`` directory of `package`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_escape_output,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "format_count": format_count,
        "format_signed": lambda weight: format_signed_weight(weight) if weight else "0",
        "format_conditions": format_conditions,
        "format_percent": _format_percent,
        "format_number": format_magnitude,
    }
    return environment


def _escape_output(value: Any) -> Any:
    return value if isinstance(value, Markup) else escape_unprintable(value)


def _format_percent(fraction: float | None, decimals: int = 1) -> str:
    if fraction is None:
        return "–"
    text, resolution = f"{fraction:.{decimals}%}", 0.01 / 10**decimals
    # Rounding must not present a likely outcome as a certain one.
    if fraction < 1 and text == f"{1:.{decimals}%}":
        return f">{1 - resolution:.{decimals}%}"
    if fraction > 0 and text == f"{0:.{decimals}%}":
        return f"<{resolution:.{decimals}%}"
    return text


def format_magnitude(value: float) -> str:
    """Format `value` to four significant digits or, from 1,000, as an integer with separators."""
    return f"{value:,.0f}" if abs(value) >= 1_000 else f"{value:.4g}"


def render_notebook_html(content: Content) -> str:
    """Render the summary and the first rules of `content` for a notebook cell."""
    template = load_templates("rulegen.export").get_template("notebook.html")
    return template.render(
        content=content,
        branches=list_branches(content),
        summary=format_summary(content),
        max_rules=_MAX_NOTEBOOK_RULES,
    )
