"""Benchmark harness: record a fit's subproblems and replay them. See docs/harness.md."""

from rulegen.bench.corpus import Corpus
from rulegen.bench.fits import compare_fits
from rulegen.bench.plots import plot_report
from rulegen.bench.recording import record
from rulegen.bench.replay import replay
from rulegen.bench.report import Report
from rulegen.bench.solve_recording import record_solve
from rulegen.bench.source_replay import replay_sources
from rulegen.bench.tables import format_latex, format_markdown

__all__ = [
    "Corpus",
    "Report",
    "compare_fits",
    "format_latex",
    "format_markdown",
    "plot_report",
    "record",
    "record_solve",
    "replay",
    "replay_sources",
]
