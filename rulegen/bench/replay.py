"""Replay recorded cases on several backends."""

import inspect
import os
import platform
import random
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from importlib import metadata
from itertools import batched, product
from typing import Any

from joblib.externals.loky import BrokenProcessPool
from tqdm import tqdm

from rulegen.backends.discovery import discover_backends
from rulegen.backends.registry import (
    backend,
    find_backend,
    get_display_name,
    list_backend_names,
    resolve_backend,
    resolve_stages,
    split_options,
)
from rulegen.backends.spec import ROLES, Role
from rulegen.bench.cases import Case, History
from rulegen.bench.corpus import Corpus
from rulegen.bench.journal import Journal, ResultRow
from rulegen.bench.report import Report
from rulegen.bench.sweeps import expand_sweeps
from rulegen.bench.worker import Worker
from rulegen.common.atomic_write import FilePath
from rulegen.common.formatting import escape_unprintable
from rulegen.common.parameter_validation import (
    check_choice,
    check_count,
    check_fraction,
    check_positive,
)
from rulegen.engine.certificate import DEFAULT_TOLERANCE
from rulegen.engine.limits import Limits
from rulegen.errors import InputError
from rulegen.pricing.cascade import Cascade
from rulegen.pricing.mip_pricer import MipPricer
from rulegen.pricing.problem import SearchProblem, SearchResult
from rulegen.pricing.verify import is_bound_violated

_TIMEOUT_FRACTION = 0.95  # of the time limit, because solvers stop slightly before it
_MAX_LIVE_WORKERS = 8  # bounds the memory of a large sweep
_PROGRESS_DELAY_SECONDS = 2


def replay(
    corpus: Corpus | Sequence[Corpus] | Mapping[str, Corpus],
    backends: Sequence[Any] | Mapping[str, Any] | None = None,
    role: Role = "pricer",
    *,
    time_limit: float = 5.0,
    threads: int = 1,
    output_directory: FilePath | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
    repeats: int = 1,
) -> Report:
    """Time backends of one role on every case of a corpus, and verify their results.

    Parameters
    ----------
    corpus
        The result of `record` or `Corpus.load`, or a list of those. In a mapping, each key is the
        data set name of the cases that have none.
    backends
        Names or instances, or a mapping from labels to those. By default, every installed backend
        of `role`. A list of pricers, or their names joined by ``+``, is a cascade. Outside a
        mapping, ``"beam:width=1|4|16"`` is a sweep: one backend per combination of values.
    role
        ``"pricer"``, ``"master"`` or ``"finalizer"``.
    time_limit
        The time limit of each call, in seconds.
    threads
        The thread count, passed in `Limits` and to every named backend with a `threads` option.
    output_directory
        The directory of the journal. Each row is appended when it completes, and rows already in
        the journal are not run again.
    tolerance
        The masters' tolerance, used to verify their duals.
    repeats
        The number of runs of each backend on each case. Each repeat uses new processes. With two
        or more, each ratio has a confidence interval.

    Returns
    -------
    Report
        A row for each run. A backend's error or crash is a row, and is not raised.
    """
    check_choice("role", role, ROLES)
    check_count("threads", threads)
    check_fraction("tolerance", tolerance)
    if isinstance(corpus, Mapping):
        corpora = list(corpus.items())
    else:
        corpora = [("", item) for item in ([corpus] if isinstance(corpus, Corpus) else corpus)]
    if not corpora:
        raise InputError(f"corpus must contain at least one corpus, got {corpus!r}")
    cases = [case for name, item in corpora for case in _list_cases(item, name, role, tolerance)]
    if not isinstance(backends, Mapping):
        specs = [backends] if isinstance(backends, str) else backends or list_backend_names(role)
        specs = expand_sweeps(specs)
        backends = {get_backend_label(spec): spec for spec in specs}
        if len(backends) < len(specs):
            raise InputError(
                f"backends must have unique names, got {list(map(get_backend_label, specs))}; "
                "pass a mapping from labels to backends"
            )
    instances = {label: _create_backend(role, spec, threads) for label, spec in backends.items()}
    settings = {
        "role": role,
        "corpus": ",".join(item.compute_digest() for _, item in corpora),
        "threads": threads,
        "tolerance": tolerance,
    }
    history = corpora[0][1].history if len(corpora) == 1 else ()
    return run_cases(cases, instances, time_limit, settings, output_directory, history, repeats)


def _list_cases(corpus: Corpus, name: str, role: Role, tolerance: float) -> list[Case]:
    """Return the cases of `role` in `corpus`, with `name` as the default data set name."""
    cases: Sequence[Any] = corpus.get_cases(role)
    if not cases:
        raise InputError(
            f"{name or 'corpus'} has no case for role {role!r}: the recorded fit used no {role}"
        )
    changes = {"tolerance": tolerance} if role == "master" else {}
    return [
        replace(case, origin=replace(case.origin, data_set=case.origin.data_set or name), **changes)
        for case in cases
    ]


def run_cases(
    cases: Sequence[Case],
    backends: Mapping[str, Any],
    time_limit: float,
    settings: dict[str, Any],
    output_directory: FilePath | None,
    history: History = (),
    repeats: int = 1,
) -> Report:
    """Time `backends` on the `cases` missing from the journal, and cross-check all rows."""
    check_positive("time_limit", time_limit)
    check_count("repeats", repeats)
    settings = settings | {
        "time_limit": time_limit,
        "machine": _describe_machine(),
        "versions": _collect_versions(),
    }
    journal = Journal(output_directory, settings)
    threads = settings.get("threads", 1)
    keys = list(product(backends, range(len(cases)), range(repeats)))
    pending = {key for key in keys if key not in journal.rows}
    with tqdm(
        total=len(keys),
        initial=len(keys) - len(pending),
        unit="run",
        smoothing=0,  # backends differ too much in speed for a moving average
        delay=_PROGRESS_DELAY_SECONDS,
        leave=False,
        disable=None,
    ) as progress_bar:
        for row in _run_interleaved(cases, backends, time_limit, threads, pending):
            journal.append_row(row)
            progress_bar.set_postfix_str(escape_unprintable(row.backend), refresh=False)
            progress_bar.update()
    # A backend's own option overrides the common thread count.
    is_serial = settings.get("threads") == 1 and set(map(_get_thread_count, backends.values())) == {
        1
    }
    settings["ranked_by"] = "CPU time" if is_serial else "wall time"
    rows = [journal.rows[key] for key in keys]
    return Report.from_rows(rows, [case.known for case in cases], settings, history)


def _run_interleaved(
    cases: Sequence[Case],
    backends: Mapping[str, Any],
    time_limit: float,
    threads: int,
    pending: set[tuple[str, int, int]],
) -> Iterator[ResultRow]:
    """Yield a row for each (label, case index, repeat) in `pending`.

    Backends alternate on each case in random order, so that a drift in the machine's speed affects
    them equally. Each repeat has new processes, because each process has a systematic speed.
    """
    smallest_case = min(cases, key=lambda case: case.size)
    for repeat in sorted({repeat for _, _, repeat in pending}):
        generator = random.Random(repeat)
        shuffled_labels = generator.sample(list(backends), len(backends))
        for labels in batched(shuffled_labels, _MAX_LIVE_WORKERS, strict=False):
            with ExitStack() as stack:
                workers = {
                    label: stack.enter_context(
                        Worker(backends[label], smallest_case, time_limit, threads)
                    )
                    for label in labels
                }
                for index, case in enumerate(cases):
                    for label in generator.sample(labels, len(labels)):
                        if (label, index, repeat) in pending:
                            row = _measure_case(workers[label], label, index, case)
                            yield replace(row, repeat=repeat, **asdict(case.origin))


def _get_thread_count(instance: Any) -> int:
    """Return the `threads` option of the backend `instance`, or 1 if it has none."""
    solver = instance.solver if isinstance(instance, MipPricer) else instance
    return getattr(solver, "threads", 1)


def _measure_case(worker: Worker, label: str, case_index: int, case: Case) -> ResultRow:
    time_limit = worker.time_limit
    make_row = partial(ResultRow, case=case_index, size=case.size, backend=label)
    make_error_row = partial(make_row, build_seconds=0.0, solve_seconds=time_limit)
    try:
        measurement = worker.run_case(case)
    except TimeoutError:
        detail = f"no result within time_limit={time_limit:g} s"
        return make_error_row(status="time limit", detail=detail)
    except BrokenProcessPool as error:
        return make_error_row(status="crashed", detail=str(error).strip().split("\n")[0])
    except (Exception, SystemExit) as error:
        return make_error_row(status="failed", detail=f"{type(error).__name__}: {error}")
    timed_out = measurement.seconds >= _TIMEOUT_FRACTION * time_limit
    open_gap_status = "time limit" if timed_out else "unproved"
    has_gap = is_bound_violated(measurement.value, measurement.bound)
    row_fields = {field.name for field in fields(ResultRow)}
    return make_row(
        status=open_gap_status if has_gap else "optimal",
        solve_seconds=measurement.seconds - measurement.build_seconds,
        **{name: value for name, value in vars(measurement).items() if name in row_fields},
    )


def split_cascade(spec: Any) -> list[Any]:
    """Return the stages of `spec`: one backend, a list of pricers, or names joined by ``+``."""
    if isinstance(spec, str):
        return re.split(r"\+(?=[^\d])", spec)  # but not at the exponent sign in 1e+6
    return list(spec) if isinstance(spec, list | tuple) else [spec]


def get_backend_label(spec: Any) -> str:
    """Return the report label of the backend or cascade `spec`."""
    return "+".join(
        stage if isinstance(stage, str) else get_display_name(stage)
        for stage in split_cascade(spec)
    )


@dataclass(frozen=True)
class _CascadePricer:
    cascade: Cascade
    threads: int  # the maximum over the stages

    def search(self, problem: SearchProblem, limits: Limits) -> SearchResult:
        best = self.cascade.search(problem, limits).best
        return SearchResult(best.conjunctions, best.bound)


def _create_backend(role: Role, spec: Any, threads: int) -> Any:
    """Instantiate `spec`, passing `threads` to each named backend that accepts it."""
    if role == "pricer" and len(stages := split_cascade(spec)) > 1:
        pricers = [_create_backend(role, stage, threads) for stage in stages]
        thread_count = max(map(_get_thread_count, pricers))
        return _CascadePricer(Cascade(resolve_stages(role, pricers)), thread_count)
    if isinstance(spec, list | tuple) and len(spec) == 1:
        (spec,) = spec
    if not isinstance(spec, str) or threads == 1:
        return resolve_backend(role, spec)
    name, options = split_options(spec)
    parameters = inspect.signature(
        find_backend(role, name).backend.load_factory()
    ).parameters.values()
    if any(
        parameter.name == "threads" or parameter.kind is parameter.VAR_KEYWORD
        for parameter in parameters
    ):
        options.setdefault("threads", threads)
    return backend(role, name, **options)


def _describe_machine() -> str:
    return f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}"


def _collect_versions() -> dict[str, str | None]:
    versions: dict[str, str | None] = {name: metadata.version(name) for name in ("numpy", "numba")}
    for installed in discover_backends()[0]:
        versions |= {installed.origin: installed.version, **installed.get_requirement_versions()}
    return versions
