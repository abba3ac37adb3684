"""Training statistics in the layout of the NOTAM paper's table."""

import argparse
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from rulegen.backends.registry import get_display_name
from rulegen.backends.usage import Usage
from rulegen.cli.output import print_table
from rulegen.common.formatting import escape_unprintable
from rulegen.engine.result import Result, Stop
from rulegen.training.fit_result import Fit

_SETTINGS_BY_SYMBOL = {
    "P": "miss_cost",
    "C": "max_complexity",
    "I": "max_iterations",
    "N": "negative_ratio",
}
_ROLES = ("selection_pricer", "pricer", "master", "finalizer")


def summarize_backends(
    usages: Sequence[Usage], arguments: argparse.Namespace
) -> list[dict[str, Any]]:
    """List by role each backend that was called, or that `arguments` names."""
    requested = []
    for role in _ROLES:
        choices = getattr(arguments, role, None) or []
        choices = [choices] if isinstance(choices, str) else choices
        requested += [(role, get_display_name(choice)) for choice in choices]
    by_key = {key: Usage(*key) for key in requested} | {
        (usage.role, usage.name): usage for usage in usages
    }
    return [
        asdict(usage) | {"named": key in requested}
        for key, usage in sorted(by_key.items(), key=lambda item: _ROLES.index(item[1].role))
        if usage.calls or key in requested
    ]


def compute_statistics(fit: Fit, backends: list[dict[str, Any]]) -> dict[str, Any]:
    """Compute the statistics of `fit` as means per column generation run (one per class)."""
    results: list[Result] = list(fit.learnt.results.values())
    settings, rules = fit.model.content.training.settings, fit.model.rules_
    columns: Counter[str] = Counter()
    seconds: Counter[str] = Counter()
    for result in results:
        columns.update(result.columns)
        seconds.update(result.seconds)
    run_count = max(len(results), 1)
    stages = sorted(seconds, key=lambda stage: (stage != "master", stage == "finalizer"))
    return {
        "settings": {
            symbol: settings[name]
            for symbol, name in _SETTINGS_BY_SYMBOL.items()
            if name in settings
        },
        "runs": len(results),
        "solved": sum(result.stop is Stop.CONVERGED for result in results),
        "columns": {pricer: total / run_count for pricer, total in columns.items()},
        "rule_length": sum(len(rule.conditions) for rule in rules) / max(len(rules), 1),
        "seconds": {stage: seconds[stage] / run_count for stage in stages}
        | {"total": seconds.total() / run_count},
        "backends": backends,
    }


def print_statistics(statistics: dict[str, Any], *, timed_out: bool) -> None:
    """Print the columns and the time of each stage and each backend, for `--stats`."""
    cells = {
        **statistics["settings"],
        "MPs solved": f"{statistics['solved']} of {statistics['runs']}",
        **{f"{pricer} columns": mean for pricer, mean in statistics["columns"].items()},
        "rule length": statistics["rule_length"],
        **{f"{stage} s": mean for stage, mean in statistics["seconds"].items()},
    }
    print("\nColumns and seconds are means per class:")
    print_table(list(cells), [list(cells.values())])
    print("\nBackend calls and seconds are totals over all classes, folds and workers:")
    header = ["role", "name", "calls", "seconds"]
    print_table(header, [[row[key] for key in header] for row in statistics["backends"]])
    for row in statistics["backends"]:
        if not row["calls"]:
            reason = "not reached before the time limit" if timed_out else "not needed"
            role = row["role"].replace("_", " ")
            print(f"The {role} {escape_unprintable(row['name'])} was {reason}.")
