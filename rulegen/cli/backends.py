"""The `rulegen backends` command, which lists the installed backends."""

import argparse
from typing import Any

from rulegen.backends.discovery import InstalledBackend, discover_backends
from rulegen.backends.registry import backend
from rulegen.backends.spec import ROLES
from rulegen.cli import options
from rulegen.cli.output import print_json, print_table
from rulegen.common.formatting import escape_unprintable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `rulegen backends` to `parser`."""
    options.add_json_option(parser)


def run(arguments: argparse.Namespace) -> None:
    """Print each backend with its requirements, and the plugins that failed to load."""
    installed, failures = discover_backends()
    entries = sorted(
        installed, key=lambda entry: (ROLES.index(entry.backend.role), entry.backend.name)
    )
    records = [_build_record(entry) for entry in entries]
    if arguments.json:
        print_json({"backends": records, "failed_plugins": failures})
        return
    rows = [
        [
            *(record[field] for field in ("role", "name", "origin", "version")),
            ", ".join(
                f"{name} {version or '(not installed)'}"
                for name, version in record["requires"].items()
            ),
            record["reason"] or "available",
        ]
        for record in records
    ]
    print_table(["role", "name", "origin", "version", "requires", "status"], rows)
    for failure in failures:
        plugin = f"{failure.plugin!r} of {failure.origin}"
        print(escape_unprintable(f"The plugin {plugin} failed to load: {failure.reason}"))


def _build_record(entry: InstalledBackend) -> dict[str, Any]:
    try:
        backend(entry.backend.role, entry.backend.name)
        reason = None
    except (Exception, SystemExit) as error:  # one failure must not abort the listing
        reason = str(error)
    return {
        "role": entry.backend.role,
        "name": entry.backend.name,
        "origin": entry.origin,
        "version": entry.version,
        "requires": entry.get_requirement_versions(),
        "available": reason is None,
        "reason": reason,
    }
