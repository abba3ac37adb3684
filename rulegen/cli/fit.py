"""The `rulegen fit` command, which trains a model."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from time import perf_counter

from rulegen.backends.usage import UsageMeter
from rulegen.cli import options, training_options
from rulegen.cli.holdout import split_rows
from rulegen.cli.metrics_output import print_overview
from rulegen.cli.output import print_json
from rulegen.cli.statistics import compute_statistics, print_statistics, summarize_backends
from rulegen.common.formatting import escape_unprintable
from rulegen.data.novelty import NewValues
from rulegen.errors import InputError
from rulegen.export.text import format_input_types, format_summary
from rulegen.fitted_model import Model
from rulegen.model.metrics import evaluate_model

_ALL_CORES = -1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `rulegen fit` to `parser`."""
    training_options.add_arguments(parser, help_defaults={"n_jobs": _ALL_CORES})
    parser.add_argument(
        "-o", "--output", metavar="MODEL", required=True, help="model file to write"
    )
    parser.add_argument(
        "--holdout",
        type=float,
        metavar="FRACTION",
        help="fraction of rows for testing and calibration (default: no test set)",
    )
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="address of a Dask scheduler (default: run locally)"
    )
    parser.add_argument(
        "--stats", action="store_true", help="print columns and time by stage, and calls by backend"
    )
    options.add_json_option(parser)


def run(arguments: argparse.Namespace) -> None:
    """Train a model, save it, and print its summary and metrics."""
    options.check_output(arguments.output, *training_options.list_input_files(arguments))
    method = training_options.build_method(arguments)
    if method.n_jobs is None:
        method.n_jobs = _ALL_CORES  # the model does not depend on n_jobs
    method.check_settings()
    split, method = split_rows(
        training_options.read_training_rows(arguments, method), arguments.holdout, method
    )
    start_time, meter = perf_counter(), UsageMeter()
    wrap_backends = meter.wrap_stack if arguments.stats or arguments.json else None
    with _use_cluster(arguments.scheduler, arguments.method):
        rows = split.select_rows(split.is_common & ~split.is_test)
        groups, times = rows.split_columns.groups, rows.split_columns.times
        fit = method.train(
            rows.inputs, rows.labels, watch=wrap_backends, groups=groups, times=times
        )
    seconds = perf_counter() - start_time
    statistics = compute_statistics(fit, summarize_backends(meter.collect_usage(), arguments))

    training = replace(
        fit.model.content.training,
        target=arguments.target,
        notes=(*fit.model.content.training.notes, *split.rows.notes, *split.notes),
    )
    if fit.data.n_rows < len(split.rows.labels):
        training = replace(training, provenance=split.compute_provenance(fit.model))
    model, test_metrics = Model(replace(fit.model.content, training=training)), None
    if arguments.holdout is not None:
        test_rows = split.select_rows(split.is_test)
        table = model.read(test_rows.inputs, NewValues())
        model = method.with_held_out(model, test_rows.inputs, test_rows.labels)
        model = model.calibrate(table, test_rows.labels)
        test_metrics = evaluate_model(model, table, test_rows.labels, kind="held-out")
    paper_metrics = None
    if not split.is_common[split.is_test].all() and split.is_common[split.is_test].any():
        common_rows = split.select_rows(split.is_test & split.is_common)
        table = model.read(common_rows.inputs, NewValues())
        paper_metrics = evaluate_model(model, table, common_rows.labels, kind="held-out")
    model.save(arguments.output)

    if arguments.json:
        print_json(
            {
                "rules": len(model.rules_),
                "classes": len(model.classes_),
                "columns": {schema.name: schema.kind for schema in model.content.inputs},
                "seconds": seconds,
                "training": model.content.training,
                "validation": training.validation,
                "holdout": test_metrics and test_metrics.to_dict(),
                "holdout_paper_protocol": paper_metrics and paper_metrics.to_dict(),
                "statistics": statistics,
            }
        )
        return
    print(format_input_types(replace(model.content, inputs=fit.data.offer.inputs)))
    print(format_summary(model.content))
    print(f"Fitted in {seconds:.1f} s and saved to {escape_unprintable(arguments.output)}.")
    if arguments.stats:
        print_statistics(statistics, timed_out=training.timed_out)
    if test_metrics:
        print()
        print_overview(test_metrics, model.content)
    if paper_metrics:
        print(
            f"By the NOTAM paper's protocol, which tests only the {paper_metrics.overall.rows:,} "
            f"rows of classes with --min-class-size rows: accuracy "
            f"{paper_metrics.overall.accuracy:.3f}."
        )


@contextmanager
def _use_cluster(address: str | None, method: str) -> Iterator[None]:
    """Run joblib tasks on the Dask scheduler at `address`, unless it is None."""
    if address is None:
        yield
        return
    if method in ("scorecard", "list"):
        raise InputError(
            f"--scheduler does not apply to --method {method}, whose tasks are too short for a "
            "cluster; use --jobs"
        )
    try:
        from distributed import Client
        from joblib import parallel_config
    except ImportError:
        raise InputError('--scheduler requires Dask: pip install ".[dask]"') from None
    try:
        client = Client(address)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot connect to a Dask scheduler at {address}: {error}") from None
    with client, parallel_config("dask", n_jobs=_ALL_CORES):
        yield
