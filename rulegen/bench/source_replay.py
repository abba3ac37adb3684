"""Replay recorded duals on a user's column sources."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rulegen.bench.corpus import Corpus
from rulegen.bench.replay import run_cases
from rulegen.bench.report import Report
from rulegen.bench.source_case import SourceBackend, SourceCase
from rulegen.common.atomic_write import FilePath
from rulegen.engine.program import Columns
from rulegen.engine.subproblem import Subproblem
from rulegen.errors import InputError


def replay_sources(
    corpus: Corpus,
    sources: Mapping[str, Any],
    *,
    is_feasible: Callable[[Columns], bool] | None = None,
    time_limit: float = 5.0,
    output_directory: FilePath | None = None,
    repeats: int = 1,
) -> Report:
    """Time column sources on the recorded duals, and verify their reduced costs and bounds.

    Parameters
    ----------
    corpus
        The result of `record_solve`.
    sources
        A mapping from labels to sources for the recorded instance. Each is one source, or a list
        with a `Subproblem` or a source for each recorded subproblem.
    is_feasible
        Returns whether all the given `Columns` are valid for the problem, with correct costs.
        Without it, every well-formed column is trusted.
    time_limit, output_directory, repeats
        As in `replay`.

    Returns
    -------
    Report
        A row for each run. Its value is the least reduced cost of the source's columns, capped at
        the convexity dual, or at 0 for a plain source.
    """
    if not corpus.sources:
        raise InputError("corpus has no case for a column source; record one with record_solve")
    if not isinstance(sources, Mapping) or not sources:
        raise InputError(
            f"sources must be a nonempty mapping of labels to sources, got {sources!r}"
        )
    backends = {
        label: SourceBackend(_list_sources(label, source, corpus.sources), is_feasible)
        for label, source in sources.items()
    }
    settings = {"role": "source", "corpus": corpus.compute_digest(), "threads": 1}
    return run_cases(
        corpus.sources, backends, time_limit, settings, output_directory, corpus.history, repeats
    )


def _list_sources(label: str, source: Any, cases: Sequence[SourceCase]) -> tuple[Any, ...]:
    items = source if isinstance(source, list | tuple) else [source]
    sources = tuple(item.source if isinstance(item, Subproblem) else item for item in items)
    for item in sources:
        if isinstance(item, type) or not hasattr(item, "price"):
            raise InputError(f"sources[{label!r}] must be an instance with price, got {item!r}")
    if len(sources) < (min_count := 1 + max(case.subproblem_index for case in cases)):
        raise InputError(
            f"sources[{label!r}] must list at least {min_count} subproblems, got {len(sources)}"
        )
    return sources
