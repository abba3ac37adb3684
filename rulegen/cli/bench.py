"""The `rulegen bench` command, which benchmarks backends."""

import argparse
import sys
from dataclasses import astuple, fields
from itertools import cycle
from pathlib import Path
from typing import Any

from rulegen import bench
from rulegen.backends.spec import ROLES, Role
from rulegen.bench import plots
from rulegen.bench.replay import split_cascade
from rulegen.bench.report import Summary
from rulegen.bench.sweeps import expand_sweeps
from rulegen.bench.tables import build_table, describe_ranking
from rulegen.cli import options, training_options
from rulegen.cli.output import format_json, open_csv_output, print_json, print_table
from rulegen.common.atomic_write import open_atomic
from rulegen.common.formatting import escape_unprintable, format_count
from rulegen.errors import InputError, RulegenError
from rulegen.pricing.mip import FORMS
from rulegen.training.estimator import to_estimator

_DEFAULT_FIT_TIME_LIMIT = 60.0  # seconds
_CORPUS_HELP = "corpus file written by `bench record`"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `rulegen bench` to `parser`."""
    actions = parser.add_subparsers(metavar="ACTION", required=True)

    record = actions.add_parser("record", help="save the subproblems of a fit as a corpus")
    # The options of a fit depend on --method, so those parsers need the raw arguments.
    record.set_defaults(argv=parser.get_default("argv"))
    training_options.add_arguments(record)
    record.add_argument(
        "-o", "--output", metavar="CORPUS", required=True, help="corpus file to write"
    )
    record.add_argument(
        "--max-cases",
        type=int,
        default=20,
        metavar="N",
        help="maximum number of subproblems per role (default: 20)",
    )
    record.set_defaults(action=_record_corpus)

    replay = actions.add_parser("replay", help="time backends on a corpus (default: all pricers)")
    replay.add_argument("corpora", metavar="CORPUS", nargs="+", help=_CORPUS_HELP)
    replay.add_argument(
        "--repeats",
        type=int,
        default=1,
        metavar="N",
        help="runs per backend and case; 2 or more give confidence intervals (default: 1)",
    )
    replay.add_argument(
        "--role",
        choices=ROLES,
        help="role to compare (default: that of the named backends, or pricer)",
    )
    replay.add_argument(
        "--time-limit",
        type=float,
        default=5.0,
        metavar="SECONDS",
        help="time limit per backend call (default: 5)",
    )
    replay.add_argument(
        "--threads", type=int, default=1, metavar="N", help="threads per backend (default: 1)"
    )
    options.add_tolerance_option(replay)
    replay.set_defaults(action=_replay_corpus)

    fits = actions.add_parser("fits", help="time complete fits over a grid of backends")
    fits.set_defaults(argv=parser.get_default("argv"))
    training_options.add_arguments(
        fits, is_grid=True, help_defaults={"time_limit": _DEFAULT_FIT_TIME_LIMIT}
    )
    fits.add_argument(
        "--seeds",
        type=int,
        nargs="+",
        default=[],
        metavar="N",
        help="repeat each fit on a sample of 80%% of the rows per seed "
        "(default: one fit on all rows)",
    )
    fits.set_defaults(action=_compare_fits)

    mps = actions.add_parser("mps", help="write the problems of a corpus as MPS files")
    mps.add_argument("corpus", metavar="CORPUS", help=_CORPUS_HELP)
    mps.add_argument(
        "-o", "--output", metavar="DIRECTORY", required=True, help="directory for the MPS files"
    )
    mps.add_argument(
        "--form",
        choices=FORMS,
        default="compact",
        help="formulation of the pricing MIP (default: compact)",
    )
    mps.set_defaults(action=_write_mps)

    for subparser in (replay, fits):
        for role in ROLES:
            subparser.add_argument(
                f"--{role}",
                dest=f"{role}s",
                metavar="NAME",
                action="append",
                help=f"{role} to compare; may be repeated; NAME:key=a|b sweeps an option",
            )
        subparser.add_argument(
            "-o",
            "--output",
            metavar="DIRECTORY",
            help="directory for results and plots; an interrupted run resumes from it",
        )
    for subparser in (record, replay, fits):
        options.add_json_option(subparser)


def run(arguments: argparse.Namespace) -> int:
    """Run the requested action and return its exit status."""
    return arguments.action(arguments)


def _record_corpus(arguments: argparse.Namespace) -> int:
    options.check_output(arguments.output, *training_options.list_input_files(arguments))
    estimator = to_estimator(training_options.build_method(arguments))
    rows = training_options.read_training_rows(arguments, estimator)
    corpus = bench.record(
        estimator, rows.inputs, rows.labels, arguments.max_cases, Path(arguments.data).name
    )
    corpus.save(arguments.output)
    case_counts = {role: len(corpus.get_cases(role)) for role in ROLES}
    if arguments.json:
        print_json(case_counts)
    else:
        description = ", ".join(
            format_count(case_count, f"{role} case") for role, case_count in case_counts.items()
        )
        print(f"Saved {description} to {escape_unprintable(arguments.output)}.")
    return 0


def _write_mps(arguments: argparse.Namespace) -> int:
    paths = bench.Corpus.load(arguments.corpus).write_mps(arguments.output, arguments.form)
    print(f"Wrote {format_count(len(paths), 'file')} to {escape_unprintable(arguments.output)}.")
    return 0


def _get_requested_backends(arguments: argparse.Namespace) -> dict[Role, list[str]]:
    return {
        role: expand_sweeps(names) for role in ROLES if (names := getattr(arguments, f"{role}s"))
    }


def _replay_corpus(arguments: argparse.Namespace) -> int:
    names_by_role = _get_requested_backends(arguments)
    role: Any = arguments.role or next(iter(names_by_role), "pricer")
    if set(names_by_role) - {role}:
        raise InputError(
            f"replay compares backends of one role at a time, got {sorted({role, *names_by_role})}"
        )
    if len(set(arguments.corpora)) < len(arguments.corpora):
        raise InputError(f"CORPUS must name each file once, got {arguments.corpora}")
    report = bench.replay(
        {path: bench.Corpus.load(path) for path in arguments.corpora},
        names_by_role.get(role),
        role,
        time_limit=arguments.time_limit,
        threads=arguments.threads,
        output_directory=arguments.output,
        tolerance=arguments.tolerance,
        repeats=arguments.repeats,
    )
    return _write_report(report, arguments)


def _compare_fits(arguments: argparse.Namespace) -> int:
    paths, targets = arguments.data, arguments.target
    if len(targets) not in (1, len(paths)):
        raise InputError(
            f"--target must be given once, or once for each of the {len(paths)} files, "
            f"got {len(targets)} values"
        )
    if len(set(paths)) < len(paths):
        raise InputError(f"DATA must name each file once, got {paths}")
    if len(paths) > 1 and arguments.group_by:
        raise InputError(f"--group-by requires exactly one DATA file, got {len(paths)}")
    inputs, labels = {}, {}
    for path, target in zip(paths, cycle(targets)):
        file_arguments = argparse.Namespace(**vars(arguments) | {"data": path, "target": target})
        estimator = to_estimator(training_options.build_method(file_arguments))
        rows = training_options.read_training_rows(file_arguments, estimator)
        is_unique = sum(Path(other).name == Path(path).name for other in paths) == 1
        name = Path(path).name if is_unique else path
        inputs[name], labels[name] = rows.inputs, rows.labels
    grid: dict[str, list[Any]] = {
        role: [split_cascade(name) if role == "pricer" else name for name in names]
        for role, names in _get_requested_backends(arguments).items()
    }
    report = bench.compare_fits(
        estimator,  # identical for all files, which share the options
        inputs,
        labels,
        grid,
        time_limit=getattr(arguments, "time_limit", _DEFAULT_FIT_TIME_LIMIT),
        output_directory=arguments.output,
        seeds=arguments.seeds,
    )
    return _write_report(report, arguments)


def _write_report(report: bench.Report, arguments: argparse.Namespace) -> int:
    """Print `report` and write it to `--output`. Return 1 if a backend was contradicted, else 0."""
    summary, header = report.summarize_backends(), [field.name for field in fields(Summary)]
    by_data_set = {name: report.summarize_backends(name) for name in report.data_sets}
    has_several_data_sets = len(by_data_set) > 1
    document = {
        **report.settings,
        "summary": summary,
        "data_sets": by_data_set,
        "rows": report.rows,
    }
    if arguments.json:
        print_json(document)
    else:
        if has_several_data_sets:
            print_table(*build_table(report, by_data_set=True))
            print()
        print_table(*build_table(report))
        print(describe_ranking(report))
        # Reversed, so that the first detail of each backend and status overwrites the later ones.
        first_details = {(row.backend, row.status): row for row in report.rows[::-1] if row.detail}
        for row in first_details.values():
            print(escape_unprintable(f"{row.backend}, case {row.case}, {row.status}: {row.detail}"))
    if arguments.output is not None:
        output_directory = Path(arguments.output)
        text_by_name = {
            "results.json": format_json(document),
            "summary.md": bench.format_markdown(report),
            "summary.tex": bench.format_latex(report),
        }
        if has_several_data_sets:
            text_by_name["data_sets.md"] = bench.format_markdown(report, by_data_set=True)
            text_by_name["data_sets.tex"] = bench.format_latex(report, by_data_set=True)
            with open_csv_output(str(output_directory / "data_sets.csv")) as output:
                output.write_rows([["data_set", *header, "ranked_by"]])
                output.write_rows(
                    [name, *astuple(item), report.ranked_by]
                    for name, items in by_data_set.items()
                    for item in items
                )
        for name, text in text_by_name.items():
            with open_atomic(output_directory / name, "w", encoding="utf-8") as stream:
                stream.write(text)
        with open_csv_output(str(output_directory / "summary.csv")) as output:
            output.write_rows([[*header, "ranked_by"]])
            output.write_rows([*astuple(item), report.ranked_by] for item in summary)
        with open_csv_output(str(output_directory / "results.csv")) as output:
            names = [field.name for field in fields(report.rows[0]) if field.name != "history"]
            environment = [report.settings["machine"], str(report.settings["versions"])]
            output.write_rows([[*names, "machine", "versions"]])
            output.write_rows(
                [*(getattr(row, name) for name in names), *environment] for row in report.rows
            )
        try:
            bench.plot_report(report, output_directory, plots.PLOT_FORMATS)
        except RulegenError as error:  # the tables are still valid if plotting fails
            print(f"rulegen: {error}", file=sys.stderr)
    return int(bool(report.contradicted))
