"""Plots of a report. They require the `plots` extra."""

from collections.abc import Iterator, Sequence
from itertools import cycle
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np

from rulegen.bench.report import Report
from rulegen.bench.sweeps import group_sweeps
from rulegen.common.atomic_write import FilePath, open_atomic
from rulegen.common.parameter_validation import check_choice
from rulegen.errors import RulegenError

PLOT_FORMATS = ("png", "svg", "pdf")
_MIN_SECONDS = 1e-9  # replaces zero in time ratios
_MARKERS = "os^vD<>pP*h"


def plot_report(
    report: Report, output_directory: FilePath, formats: Sequence[str] = ("png",)
) -> list[Path]:
    """Plot the performance profile, time against size, and bound and objective by iteration.

    For an option sweep, also plot time against solution quality.

    Parameters
    ----------
    report
        The result of `replay` or `compare_fits`.
    output_directory
        Created if it does not exist.
    formats
        Any of ``"png"``, ``"svg"`` and ``"pdf"``.

    Returns
    -------
    list of Path
        The files written. A plot without data is omitted.
    """
    for file_format in formats:
        check_choice("formats", file_format, PLOT_FORMATS)
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise RulegenError("plots need matplotlib; run: pip install matplotlib") from None
    Path(output_directory).mkdir(parents=True, exist_ok=True)
    paths = []
    for name, draw_plot in (
        ("profile", _draw_profile),
        ("size", _draw_time_by_size),
        ("convergence", _draw_convergence),
        ("quality", _draw_quality),
    ):
        figure = Figure(figsize=(8.5, 4.8), layout="constrained")
        axes = figure.subplots()
        draw_plot(report, axes)
        if axes.has_data():
            axes.grid(alpha=0.25)
            for text in figure.legend(loc="outside right upper", frameon=False).get_texts():
                text.set_parse_math(False)
            for file_format in formats:
                paths.append(Path(output_directory, f"{name}.{file_format}"))
                with open_atomic(paths[-1]) as stream:
                    figure.savefig(stream, format=file_format, dpi=120)
    return paths


def _iterate_series(report: Report) -> Iterator[tuple[list[Any], dict[str, Any]]]:
    """Yield the rows and the line style of each backend in `report`."""
    for (name, rows), marker in zip(report.by_backend.items(), cycle(_MARKERS)):
        yield rows, {"label": name, "marker": marker, "markersize": 4}


def _draw_profile(report: Report, axes: Any) -> None:
    """Draw the Dolan-Moré performance profile of `report` on `axes`."""
    # An unsolved run has infinite time. The array is indexed by backend, case and repeat.
    backend_indices = {name: index for index, name in enumerate(report.by_backend)}
    run_seconds = np.full((len(backend_indices), len(report.best), report.repeat_count), np.inf)
    for row in filter(report.is_solved, report.rows):
        seconds = max(getattr(row, report.time_attribute), _MIN_SECONDS)
        run_seconds[backend_indices[row.backend], row.case, row.repeat] = seconds
    is_solved = np.isfinite(run_seconds).all(axis=2)
    case_seconds = np.where(is_solved, np.median(run_seconds, axis=2), np.inf)
    min_seconds = case_seconds.min(axis=0)
    ratios_by_backend = [
        np.sort(times[mask] / min_seconds[mask])
        for times, mask in zip(case_seconds, is_solved, strict=True)
    ]
    max_ratio = 2 * np.concatenate(ratios_by_backend).max(initial=1)
    for ratios, (_, style) in zip(ratios_by_backend, _iterate_series(report), strict=True):
        fractions = np.append(np.arange(len(ratios) + 1), len(ratios)) / len(report.best)
        axes.step([1, *ratios, max_ratio], fractions, where="post", markevery=slice(1, -1), **style)
    axes.set(
        xscale="log", ylim=(-0.02, 1.02), title=f"Performance profile over {len(report.best)} cases"
    )
    axes.set(
        xlabel=f"{report.ranked_by} ratio to the fastest backend", ylabel="fraction of cases solved"
    )


def _draw_time_by_size(report: Report, axes: Any) -> None:
    for rows, style in _iterate_series(report):
        timed_rows = [row for row in rows if row.status not in ("failed", "crashed")]
        sizes, seconds = [row.size for row in timed_rows], [row.seconds for row in timed_rows]
        axes.plot(sizes, seconds, ls="", **style)
    axes.axhline(report.settings["time_limit"], color="grey", ls=":", label="time limit")
    unit = {"pricer": "rows x literals", "fit": "rows"}.get(report.settings["role"], "nonzeros")
    axes.set(xscale="log", yscale="log", xlabel=unit, ylabel="seconds", title="Time against size")


def _draw_quality(report: Report, axes: Any) -> None:
    """Draw each backend's measured time against its mean gap, if `report` contains a sweep."""
    groups = group_sweeps(report.by_backend)
    if all(len(members) == 1 for members in groups.values()):
        return
    gaps = {summary.backend: 100 * summary.gap for summary in report.summarize_backends()}
    # Not the summary's time, in which a fast but inexact run counts as the time limit.
    milliseconds = {
        label: 1000 * geometric_mean(times)
        for label, rows in report.by_backend.items()
        if (times := [getattr(row, report.time_attribute) for row in rows if row.cpu_seconds])
    }
    for (name, members), marker in zip(groups.items(), cycle(_MARKERS)):
        points = {
            label: (milliseconds[label], gaps[label]) for label in members if label in milliseconds
        }
        if not points:
            continue
        is_sweep = len(members) > 1
        legend_label = name if is_sweep else next(iter(members))
        (line,) = axes.plot(*zip(*points.values(), strict=True), marker=marker, label=legend_label)
        for label in points if is_sweep else ():
            style = {"color": line.get_color(), "parse_math": False, "textcoords": "offset points"}
            axes.annotate(members[label], points[label], (4, 6), **style)
    axes.set(xscale="log", title="Time against solution quality")
    axes.set(xlabel=f"{report.ranked_by} (ms, geometric mean)")
    axes.set(ylabel="mean gap to the best known value (%)")
    axes.margins(0.08)


def _draw_convergence(report: Report, axes: Any) -> None:
    histories = {row.backend: row.history for row in report.rows if row.history and row.case == 0}
    for name, history in (histories or {"recorded fit": report.history}).items():
        if history:
            objectives, bounds = np.array(history).T
            iterations = np.arange(1, len(history) + 1)
            (line,) = axes.plot(iterations, objectives, label=name)
            axes.plot(iterations, bounds, ls="--", color=line.get_color())
    axes.xaxis.get_major_locator().set_params(integer=True)
    title = "Master objective (solid) and lower bound (dashed)"
    title += ", first case" if histories else ""
    axes.set(xlabel="iteration", ylabel="objective", title=title)
