"""The `rulegen check` command, which runs the conformance checks on a backend."""

import argparse

from rulegen.backends.registry import get_backend_roles, split_options
from rulegen.backends.spec import ROLES
from rulegen.cli import options
from rulegen.cli.output import print_json, print_table
from rulegen.testing import check_backend


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `rulegen check` to `parser`."""
    parser.add_argument("name", metavar="NAME", help="backend name, with any options")
    parser.add_argument(
        "--role", choices=ROLES, help="role to check (default: all roles that have this name)"
    )
    options.add_tolerance_option(parser)
    options.add_json_option(parser)


def run(arguments: argparse.Namespace) -> int:
    """Print the result of each check and return the exit status."""
    name, _ = split_options(arguments.name)
    roles = [arguments.role] if arguments.role else get_backend_roles(name)
    records = [
        {
            "role": role,
            "check": result.name,
            "passed": result.passed,
            "skipped": result.skipped,
            "failure": result.failure,
        }
        for role in roles
        for result in check_backend(role, arguments.name, arguments.tolerance)
    ]
    failure_count = sum(not record["passed"] for record in records)
    if arguments.json:
        print_json(records)
    else:
        rows = [
            [
                record["role"],
                record["check"],
                "skipped"
                if record["skipped"]
                else "ok"
                if record["passed"]
                else f"FAILED: {record['failure']}",
            ]
            for record in records
        ]
        print_table(["role", "check", "result"], rows)
        run_count = sum(not record["skipped"] for record in records)
        print(f"{run_count - failure_count} of {run_count} checks passed.")
    return int(failure_count > 0)
