"""Describe how the rule sets' searches ended, and what they proved."""

from collections import Counter
from collections.abc import Sequence

from rulegen.common.formatting import format_count
from rulegen.export.html import format_magnitude
from rulegen.model.content import SearchSummary

_STOP_DESCRIPTIONS = {
    "converged": "converged",
    "stalled": "stalled before converging",
    "callback": "was stopped by a callback",
    "infeasible": "found no feasible solution",
}


def format_search_summary(searches: Sequence[SearchSummary]) -> str:
    """State whether `searches` converged and what they proved; return "" if there are none."""
    if not searches:
        return ""
    stop_counts = Counter(map(format_stop_reason, searches))
    outcomes = [
        f"{stop} for {format_count(count, 'rule set')}" if len(stop_counts) > 1 else stop
        for stop, count in stop_counts.most_common()
    ]
    proved_count = sum(search.optimal for search in searches)
    proof = f"{proved_count:,} of {format_count(len(searches), 'rule set')} proved optimal"
    if proved_count in (0, len(searches)):
        proof = "The rules are proved optimal" if proved_count else "Optimality is not proved"
    objective = format_magnitude(sum(search.objective for search in searches))
    result = f"the objective is {objective} weighted training errors"
    lower_bound = sum(search.lower_bound for search in searches)
    if proved_count < len(searches) and lower_bound > 0:
        result += f", and the lower bound is {format_magnitude(lower_bound)}"
    return f"The search {'; it '.join(outcomes)}. {proof}: {result}."


def format_stop_reason(search: SearchSummary) -> str:
    """Format why `search` ended, as a verb phrase."""
    description = _STOP_DESCRIPTIONS.get(search.stop, f"stopped at the {search.stop}")
    return f"{description} ({search.reason})" if search.reason else description
