"""The node log and the final statistics of a verbose solve."""

import logging
import math
import sys
from time import perf_counter

from rulegen.engine.nodes import NodeResult, NodeSolver
from rulegen.engine.result import Result, compute_gap

_HEADINGS = ("time node open depth iterations columns cuts relaxation bound incumbent gap").split()
_WIDTHS = (8, 7, 7, 6, 11, 8, 6, 14, 14, 14, 9)
_ALWAYS_LOGGED_NODES, _LOG_INTERVAL_SECONDS = 20, 1.0


class SearchLog:
    """Writes to standard output if `verbose`, and otherwise logs at the debug level."""

    def __init__(self, solver: NodeSolver, *, verbose: bool) -> None:
        self._solver, self._level = solver, logging.DEBUG
        self._logger = logging.getLogger(__name__)
        if verbose:  # a logger of its own leaves the application's configuration alone
            self._logger, self._level = logging.Logger(__name__), logging.INFO
            self._logger.addHandler(logging.StreamHandler(sys.stdout))
        self._start_time = self._last_time = perf_counter()
        self._last_incumbent = math.inf
        self._write_row(_HEADINGS)

    def log_node(self, result: NodeResult, open_count: int) -> None:
        """Log the first nodes, each new incumbent, and otherwise a node a second."""
        if not self._logger.isEnabledFor(self._level):
            return
        state, master, now = self._solver.state, self._solver.master, perf_counter()
        is_improved = state.objective < self._last_incumbent
        is_due = now - self._last_time >= _LOG_INTERVAL_SECONDS
        if not (is_improved or is_due or state.node_count <= _ALWAYS_LOGGED_NODES):
            return
        self._last_time, self._last_incumbent = now, state.objective
        counts = (state.node_count, open_count, result.node.depth, len(state.iterations))
        relaxation = math.inf if result.solution is None else result.objective
        self._write_row(
            [
                f"{'*' if is_improved else ''}{now - self._start_time:.2f}",
                *map(str, (*counts, len(master.members), len(result.node.cuts))),
                *map(_format_value, (relaxation, state.lower_bound, state.objective)),
                _format_gap(compute_gap(state.objective, state.lower_bound, state.cost_unit)),
            ]
        )

    def log_result(self, result: Result) -> None:
        """Log the final statistics of `result`."""
        total_seconds = sum(result.seconds.values())
        statistics = {
            "Status": "optimal" if result.optimal else result.stop.value,
            "Objective": _format_value(result.objective),
            "Lower bound": _format_value(result.lower_bound),
            "Gap": _format_gap(result.gap),
            "Root relaxation": _format_value(result.relaxation),
            "Nodes": result.node_count,
            "Iterations": len(result.iterations),
            "Columns": len(self._solver.master.pool),
            "Cuts": self._solver.cut_count,
            "Total time": f"{total_seconds:.3f} s",
        }
        for stage, seconds in result.seconds.items():
            statistics[f"  {stage}"] = f"{seconds:.3f} s ({seconds / (total_seconds or 1):.0%})"
        lines = (f"{name:<18}{value}" for name, value in statistics.items())
        self._logger.log(self._level, "\n%s", "\n".join(lines))

    def _write_row(self, cells: list[str]) -> None:
        self._logger.log(self._level, "%s", "".join(map(str.rjust, cells, _WIDTHS, strict=True)))


def _format_value(value: float) -> str:
    return f"{value:.8g}" if math.isfinite(value) else "-"


def _format_gap(gap: float) -> str:
    return f"{gap:.2%}" if math.isfinite(gap) else "-"
