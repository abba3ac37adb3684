from dataclasses import replace

import numpy as np
import pytest

from rulegen import InputError, bench
from rulegen.bench.journal import ResultRow
from rulegen.bench.tables import format_significant

SETTINGS = {"role": "pricer", "time_limit": 100.0, "ranked_by": "CPU time"}


def build_rows(seconds):
    """Return solved rows from an array indexed by backend, case and repeat."""
    return [
        ResultRow(
            case, 1, "ab"[index], "optimal", 0.0, time, 0.0, 0.0, cpu_seconds=time, repeat=repeat
        )
        for (index, case, repeat), time in np.ndenumerate(np.array(seconds, dtype=float))
    ]


def build_report(rows, **settings):
    case_count = len({row.case for row in rows})
    return bench.Report.from_rows(rows, [0.0] * case_count, SETTINGS | settings, ())


@pytest.mark.parametrize(("repeats", "true_ratio"), [(2, 1), (3, 1), (10, 1), (5, 2)])
def test_interval_covers_true_ratio_despite_process_effects(repeats, true_ratio):
    generator, trial_count, case_count, covered_count = np.random.default_rng(0), 400, 6, 0
    for _ in range(trial_count):
        process_factors = generator.lognormal(0, 0.1, (2, 1, repeats))
        seconds = process_factors * generator.lognormal(0, 0.02, (2, case_count, repeats))
        seconds *= generator.lognormal(0, 1, (case_count, 1))
        seconds[1] *= true_ratio
        lower, upper = build_report(build_rows(seconds)).summarize_backends()[1].ratio_interval
        covered_count += lower <= true_ratio <= upper
    assert 0.92 <= covered_count / trial_count <= 0.98


def test_ratio_uses_median_over_repeats():
    summary = build_report(build_rows([[[1, 1, 1]], [[2, 3, 50]]])).summarize_backends()[1]
    assert (summary.cases, summary.solved) == (1, 1)
    assert (summary.ratio, summary.seconds) == pytest.approx((3, 3))


def test_single_repeat_has_no_interval():
    report = build_report(build_rows([[[1]], [[2]]]))
    assert report.summarize_backends()[1].ratio_interval is None
    assert "CI" not in bench.format_markdown(report)


def test_case_that_fails_in_one_repeat_is_unsolved():
    rows = build_rows([[[1, 1], [1, 1]]])
    rows[0] = replace(rows[0], status="crashed")
    (summary,) = build_report(rows).summarize_backends()
    assert (summary.cases, summary.solved, summary.proved, summary.failed) == (2, 1, 1, 1)


@pytest.mark.parametrize(("ranked_by", "expected"), [("CPU time", "b"), ("wall time", "a")])
def test_ranking_uses_the_stated_time(ranked_by, expected):
    first, second = build_rows([[[1]], [[2]]])
    report = build_report([replace(first, cpu_seconds=4), second], ranked_by=ranked_by)
    assert report.summarize_backends()[0].backend == expected
    assert ranked_by in bench.format_markdown(report)
    assert ranked_by in bench.format_latex(report)


def test_each_data_set_has_its_own_ranking():
    rows = build_rows([[[1], [8]], [[2], [2]]])
    report = build_report([replace(row, data_set=f"set_{row.case}") for row in rows])
    slower = [report.summarize_backends(name)[1] for name in report.data_sets]
    assert [(item.backend, round(item.ratio, 6)) for item in slower] == [("b", 2), ("a", 4)]
    assert r"| set\_1 | b |" in bench.format_markdown(report, by_data_set=True)
    assert r"set\_1 & b &" in bench.format_latex(report, by_data_set=True)
    with pytest.raises(InputError, match="'other'"):
        report.summarize_backends("other")


def test_tables_mark_best_entries_and_show_fit_means():
    rows = build_rows([[[0.5], [0.5]], [[2], [2]]])
    assert "accuracy" not in bench.format_markdown(build_report(rows))
    fit_results = zip(rows, (0.7, 0.8, 0.9, 1.0), (2, 3, 8, 8), strict=True)
    report = build_report(
        [
            replace(row, test_accuracy=accuracy, condition_count=count)
            for row, accuracy, count in fit_results
        ]
    )
    assert "| **500** | **1.00** | 0.00% | 75.0% | **2.5** |" in bench.format_markdown(report)
    assert r"2,000 & 4.00 & 0.00\% & \textbf{95.0\%} & 8.0" in bench.format_latex(report)


@pytest.mark.parametrize(
    ("value", "expected"), [(0.012345, "0.0123"), (1, "1.00"), (9.996, "10.0"), (12345, "12,300")]
)
def test_numbers_have_three_significant_digits(value, expected):
    assert format_significant(value) == expected
