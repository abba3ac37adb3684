"""A report's summary as a Markdown or LaTeX table."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Any

from rulegen.bench.intervals import CONFIDENCE_LEVEL
from rulegen.bench.report import Report, Summary

_SIGNIFICANT_DIGITS = 3
_MIN_PERCENTAGE = 0.01  # smaller positive gaps are shown as an inequality
_FAILURE_HEADINGS = ("timed out", "failed", "contradicted")
_LATEX_ESCAPES = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX_ESCAPES |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
_LATEX_ESCAPES |= {symbol: f"\\{symbol}" for symbol in "&%$#_{}"} | {"[": "{[}", "]": "{]}"}
_LATEX_ESCAPES |= {"*": "{*}"}  # a leading * or [ would be an argument of the previous line break
_MARKDOWN_SPECIAL_CHARACTER = re.compile(r"([\\`*_\[\]<>|&~$])")


@dataclass(frozen=True)
class NumberCell:
    """A formatted number. `is_best` marks the best value of a column whose values differ."""

    text: str
    is_best: bool = False

    def __str__(self) -> str:
        return self.text


type TableRow = list[str | NumberCell]


def format_significant(value: float) -> str:
    """Format `value` with three significant digits and no exponent."""
    scientific = f"{value:.{_SIGNIFICANT_DIGITS - 1}e}"
    decimal_count = max(0, _SIGNIFICANT_DIGITS - 1 - int(scientific.partition("e")[2]))
    return f"{float(scientific):,.{decimal_count}f}"


def _format_milliseconds(seconds: float) -> str:
    return format_significant(1000 * seconds)


def _format_gap(gap: float) -> str:
    return f"<{_MIN_PERCENTAGE}%" if 0 < 100 * gap < _MIN_PERCENTAGE else f"{gap:.2%}"


def _format_interval(limits: tuple[float, float]) -> str:
    return f"[{', '.join(map(format_significant, limits))}]"


@dataclass(frozen=True)
class _Column:
    heading: str
    attribute: str
    format_value: Callable[[Any], str] = str
    select_best: Callable[[Iterable[Any]], Any] | None = None

    def get_value(self, summary: Summary) -> Any:
        return getattr(summary, self.attribute)

    def build_cells(self, summaries: Sequence[Summary]) -> list[NumberCell]:
        values = list(map(self.get_value, summaries))
        texts = ["-" if value is None else self.format_value(value) for value in values]
        best_text = None
        if self.select_best and len(set(texts)) > 1:
            best_value = self.select_best(value for value in values if value is not None)
            best_text = self.format_value(best_value)
        return [NumberCell(text, text == best_text) for text in texts]


_COLUMNS = (
    _Column("cases", "cases"),
    _Column("solved", "solved", select_best=max),
    _Column("proved", "proved", select_best=max),
    _Column("timed out", "timed_out"),
    _Column("failed", "failed"),
    _Column("contradicted", "contradicted"),
    _Column("ms", "seconds", _format_milliseconds, min),
    _Column("CPU ms", "cpu_seconds", _format_milliseconds, min),
    _Column("ratio", "ratio", format_significant, min),
    _Column(f"{CONFIDENCE_LEVEL:.0%} CI", "ratio_interval", _format_interval),
    _Column("gap", "gap", _format_gap, min),
    _Column("test accuracy", "test_accuracy", "{:.1%}".format, max),
    _Column("conditions", "condition_count", "{:.1f}".format, min),
)


def build_table(
    report: Report, by_data_set: bool = False, optional_headings: Sequence[str] = ()
) -> tuple[list[str], list[TableRow]]:
    """Return the header and the rows of the summary of `report`.

    With `by_data_set`, each data set has a block of rows. A column is omitted if it has no value,
    or if it is in `optional_headings` and all its values are zero.
    """
    names: Sequence[str | None] = report.data_sets if by_data_set else [None]
    blocks = {name: report.summarize_backends(name) for name in names}

    def is_shown(column: _Column) -> bool:
        values = {column.get_value(summary) for block in blocks.values() for summary in block}
        return values != {None} and (values != {0} or column.heading not in optional_headings)

    columns = list(filter(is_shown, _COLUMNS))
    rows: list[TableRow] = []
    for name, summaries in blocks.items():
        prefix = [] if name is None else [name]
        cells = zip(*(column.build_cells(summaries) for column in columns), strict=True)
        rows += [[*prefix, item.backend, *row] for item, row in zip(summaries, cells, strict=True)]
    text_headings = ["data set", "backend"] if by_data_set else ["backend"]
    return [*text_headings, *(column.heading for column in columns)], rows


def describe_ranking(report: Report) -> str:
    """Return a note that says how the backends of `report` are ranked."""
    note = f"Ranked by cases solved, then by {report.ranked_by}, on which the ratio is based."
    return note + (f" Medians of {report.repeat_count} repeats." if report.repeat_count > 1 else "")


def format_markdown(report: Report, by_data_set: bool = False) -> str:
    """Format a report's summary as a Markdown table, with the best entries in bold.

    Parameters
    ----------
    report
        The result of `replay` or `compare_fits`.
    by_data_set
        Whether to summarize each data set separately.
    """

    def format_cell(cell: str | NumberCell) -> str:
        text = _MARKDOWN_SPECIAL_CHARACTER.sub(r"\\\1", " ".join(str(cell).split()))
        return f"**{text}**" if isinstance(cell, NumberCell) and cell.is_best else text

    header, rows = build_table(report, by_data_set)
    table: list[Sequence[str | NumberCell]] = [header, *rows]
    lines = [f"| {' | '.join(map(format_cell, row))} |" for row in table]
    lines.insert(1, "".join("|---" if isinstance(cell, str) else "|--:" for cell in rows[0]) + "|")
    return "\n".join([*lines, "", describe_ranking(report), ""])


def format_latex(report: Report, by_data_set: bool = False) -> str:
    """Format a report's summary as a LaTeX ``tabular``, with the best entries in bold.

    It requires no package. To fit a page, it omits the failure counts that are zero in all rows.

    Parameters
    ----------
    report
        The result of `replay` or `compare_fits`.
    by_data_set
        Whether to summarize each data set separately.
    """

    def format_cell(cell: str | NumberCell) -> str:
        text = " ".join(str(cell).split()).translate(str.maketrans(_LATEX_ESCAPES))
        return rf"\textbf{{{text}}}" if isinstance(cell, NumberCell) and cell.is_best else text

    def format_row(cells: Sequence[str | NumberCell]) -> str:
        return " & ".join(map(format_cell, cells)) + r" \\"

    header, rows = build_table(report, by_data_set, _FAILURE_HEADINGS)
    alignments = "".join("l" if isinstance(cell, str) else "r" for cell in rows[0])
    lines = [rf"\begin{{tabular}}{{{alignments}}}", r"\hline", format_row(header)]
    for block in batched(rows, len(report.by_backend), strict=True):
        lines += [r"\hline", *map(format_row, block)]
    note = rf"\multicolumn{{{len(header)}}}{{l}}{{\footnotesize {describe_ranking(report)}}}"
    return "\n".join([*lines, r"\hline", note, r"\end{tabular}", ""])
