"""Cross-checked result rows, and their summary by backend."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, geometric_mean, median
from typing import Any, Self

from rulegen.bench.cases import History
from rulegen.bench.intervals import estimate_ratio
from rulegen.bench.journal import ResultRow
from rulegen.engine.certificate import TOLERANCE_FACTOR
from rulegen.errors import InputError
from rulegen.pricing.verify import is_bound_violated

_SHIFT_SECONDS = 1e-4  # of the geometric mean; damps timer noise on the fastest calls
_MAX_SCALE = 1e300  # keeps the tolerance finite when both values are infinite
_MIN_DIVISOR = 1e-9  # replaces zero in time ratios and relative gaps


@dataclass(frozen=True)
class Summary:
    """The results of one backend over all cases.

    Attributes
    ----------
    solved
        The number of cases on which every run reached the best known value within the time limit.
    proved
        The number of cases on which every run's lower bound proved optimality.
    timed_out, failed, contradicted
        The number of cases on which any run had that outcome.
    seconds, cpu_seconds
        The median over repeats of the shifted geometric mean of wall time and of CPU time. An
        unsolved case counts as the time limit.
    ratio
        The median time divided by that of the fastest backend.
        `Report.ranked_by` says which time.
    gap
        The mean relative gap to the best known value, capped at 1 per case.
    ratio_lower, ratio_upper
        The 95% confidence interval of `ratio` on these cases. None with a single repeat.
    test_accuracy, condition_count
        The means over the rows that have those fields. None if no row does.
    """

    backend: str
    cases: int
    solved: int
    proved: int
    timed_out: int
    failed: int
    contradicted: int
    seconds: float
    cpu_seconds: float
    ratio: float
    gap: float
    ratio_lower: float | None = None
    ratio_upper: float | None = None
    test_accuracy: float | None = None
    condition_count: float | None = None

    @property
    def ratio_interval(self) -> tuple[float, float] | None:
        """`ratio_lower` and `ratio_upper`. None with a single repeat."""
        if self.ratio_lower is None or self.ratio_upper is None:
            return None
        return self.ratio_lower, self.ratio_upper


@dataclass(frozen=True)
class Report:
    """The results of a comparison of backends.

    Attributes
    ----------
    rows
        One row for each backend, case and repeat.
    best
        The best verified value of each case.
    settings
        The role, limits, machine and package versions.
    history
        The recorded fit's objective and lower bound by iteration.
    """

    rows: list[ResultRow]
    best: list[float]
    settings: dict[str, Any]
    history: History = ()

    @classmethod
    def from_rows(
        cls,
        rows: Sequence[ResultRow],
        recorded_values: Sequence[float],
        settings: dict[str, Any],
        history: History,
    ) -> Self:
        """Build a report, flagging each row whose lower bound exceeds a feasible objective.

        Parameters
        ----------
        rows
            One row for each backend, case and repeat.
        recorded_values
            For each case, the objective that the recorded fit reached.
        settings, history
            The attributes of the same names.
        """
        incumbents = [(value, "the recorded fit") for value in recorded_values]
        for row in rows:
            incumbents[row.case] = min(incumbents[row.case], (row.value, row.backend))

        def check_bound(row: ResultRow) -> ResultRow:
            value, source = incumbents[row.case]
            if not _is_greater(row.bound, value, settings):
                return row
            detail = f"lower bound {row.bound:g} exceeds the objective {value:g} found by {source}"
            return replace(row, status="contradicted", detail=detail)

        best_values = [value for value, _ in incumbents]
        return cls(list(map(check_bound, rows)), best_values, settings, history)

    @property
    def by_backend(self) -> dict[str, list[ResultRow]]:
        """The rows grouped by backend label."""
        groups: dict[str, list[ResultRow]] = {}
        for row in self.rows:
            groups.setdefault(row.backend, []).append(row)
        return groups

    @property
    def ranked_by(self) -> str:
        """``"CPU time"`` if every backend had one thread, else ``"wall time"``."""
        return self.settings.get("ranked_by", "wall time")

    @property
    def data_sets(self) -> list[str]:
        """The names of the cases' data sets."""
        return list(dict.fromkeys(row.data_set for row in self.rows))

    @property
    def repeat_count(self) -> int:
        """The number of runs of each backend on each case."""
        return len({row.repeat for row in self.rows})

    @property
    def contradicted(self) -> list[ResultRow]:
        """The rows whose lower bound exceeds the objective of a feasible solution."""
        return [row for row in self.rows if row.status == "contradicted"]

    def is_solved(self, row: ResultRow) -> bool:
        """Return whether a row reached the best known value within the time limit.

        Parameters
        ----------
        row
            An element of `rows`.
        """
        has_result = row.status in ("optimal", "unproved") and (
            row.value < math.inf or row.status == "optimal"
        )
        return has_result and not _is_greater(row.value, self.best[row.case], self.settings)

    def summarize_backends(self, data_set: str | None = None) -> list[Summary]:
        """Return one summary per backend, by descending solved count, then by ascending time.

        Parameters
        ----------
        data_set
            An element of `data_sets`, to summarize only its cases.
        """
        if data_set is not None:
            if data_set not in self.data_sets:
                raise InputError(f"data_set must be one of {self.data_sets}, got {data_set!r}")
            rows = [row for row in self.rows if row.data_set == data_set]
            return replace(self, rows=rows).summarize_backends()
        times = {
            name: self._compute_repeat_times(rows, self.time_attribute)
            for name, rows in self.by_backend.items()
        }
        fastest_times = min(times.values(), key=median)
        summaries = [
            self._summarize_rows(rows, *estimate_ratio(times[name], fastest_times))
            for name, rows in self.by_backend.items()
        ]
        return sorted(summaries, key=lambda item: (-item.solved, median(times[item.backend])))

    @property
    def time_attribute(self) -> str:
        """The attribute of rows and summaries that holds the time named by `ranked_by`."""
        return "cpu_seconds" if self.ranked_by == "CPU time" else "seconds"

    def _summarize_rows(
        self, rows: list[ResultRow], ratio: float, lower: float | None, upper: float | None
    ) -> Summary:
        def count_cases(predicate: Callable[[ResultRow], bool]) -> int:
            return len({row.case for row in rows if predicate(row)})

        case_count = len({row.case for row in rows})
        return Summary(
            rows[0].backend,
            cases=case_count,
            solved=case_count - count_cases(lambda row: not self.is_solved(row)),
            proved=case_count - count_cases(lambda row: row.status != "optimal"),
            timed_out=count_cases(lambda row: row.status == "time limit"),
            failed=count_cases(lambda row: row.status in ("failed", "crashed")),
            contradicted=count_cases(lambda row: row.status == "contradicted"),
            seconds=median(self._compute_repeat_times(rows, "seconds")),
            cpu_seconds=median(self._compute_repeat_times(rows, "cpu_seconds")),
            ratio=ratio,
            gap=fmean(map(self._compute_gap, rows)),
            ratio_lower=lower,
            ratio_upper=upper,
            test_accuracy=_compute_mean(row.test_accuracy for row in rows),
            condition_count=_compute_mean(row.condition_count for row in rows),
        )

    def _compute_repeat_times(self, rows: list[ResultRow], attribute: str) -> list[float]:
        return [
            self._compute_mean_time([row for row in rows if row.repeat == repeat], attribute)
            for repeat in sorted({row.repeat for row in rows})
        ]

    def _compute_mean_time(self, rows: list[ResultRow], attribute: str) -> float:
        time_limit = self.settings["time_limit"]
        times = (getattr(row, attribute) if self.is_solved(row) else time_limit for row in rows)
        shifted_mean = geometric_mean(seconds + _SHIFT_SECONDS for seconds in times)
        return max(shifted_mean - _SHIFT_SECONDS, _MIN_DIVISOR)

    def _compute_gap(self, row: ResultRow) -> float:
        best_value = self.best[row.case]
        if not _is_greater(row.value, best_value, self.settings):
            return 0.0
        if row.value == math.inf:
            return 1.0
        return min(1.0, (row.value - best_value) / max(abs(best_value), _MIN_DIVISOR))


def _compute_mean(values: Iterable[float | None]) -> float | None:
    present_values = [value for value in values if value is not None]
    return fmean(present_values) if present_values else None


def _is_greater(value: float, reference: float, settings: dict[str, Any]) -> bool:
    """Return whether `value` exceeds `reference`, allowing masters the tolerance in `settings`."""
    slack = TOLERANCE_FACTOR * settings["tolerance"] if settings["role"] == "master" else 0
    scale = max(1.0, min(abs(value), abs(reference), _MAX_SCALE))
    return is_bound_violated(value - slack * scale, reference)
