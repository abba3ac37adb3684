"""Helpers that write input files and run the `fit` and `predict` commands on them."""

from pathlib import Path

from tests.support.outputs import parse_csv_records


def write_lines(path, *lines):
    Path(path).write_text("".join(f"{line}\n" for line in lines))
    return path


def run_fit(cli, path, *arguments, target="y", max_complexity=12, **options):
    settings = ["--target", target, "--max-complexity", max_complexity]
    return cli("fit", path, *settings, "-o", "m.json", *arguments, **options)


def run_predict(cli, path, *arguments):
    output = cli("predict", "m.json", path, *arguments)
    return [row["prediction"] for row in parse_csv_records(output)]
