"""The plugin hooks, and the loader that isolates each plugin's failures from the others."""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib import metadata
from typing import Any

import pluggy

_PROJECT_NAME = "rulegen"  # also the entry point group

hookimpl = pluggy.HookimplMarker(_PROJECT_NAME)
_hookspec = pluggy.HookspecMarker(_PROJECT_NAME)


@_hookspec
def rulegen_backends() -> Iterable[Any]:
    """List the plugin's `Backend` objects. The hook must not import a solver."""
    return ()


@_hookspec
def rulegen_methods() -> Iterable[type]:
    """List the plugin's subclasses of `Method`. It is called only on method lookup."""
    return ()


@_hookspec
def rulegen_conditions() -> Iterable[Any]:
    """List the plugin's `ConditionKind` objects. It is called only on operator lookup."""
    return ()


@dataclass(frozen=True)
class PluginFailure:
    """A plugin that failed to load."""

    plugin: str
    origin: str
    reason: str


def collect_from_plugins[T](
    collect: Callable[[Any, str, str], list[T]],
) -> tuple[tuple[T, ...], tuple[PluginFailure, ...]]:
    """Call `collect` with the hooks, distribution name and version of each installed plugin."""
    registrations: list[T] = []
    failures = []
    for entry_point in metadata.entry_points(group=_PROJECT_NAME):
        origin, version = (
            (entry_point.dist.name, entry_point.dist.version) if entry_point.dist else ("?", "?")
        )
        try:
            # A manager per plugin: in a shared one, a hook that raises discards all results.
            manager = pluggy.PluginManager(_PROJECT_NAME)
            manager.add_hookspecs(sys.modules[__name__])
            manager.register(entry_point.load())
            manager.check_pending()
            registrations += collect(manager.hook, origin, version)
        except (Exception, SystemExit) as error:
            failures.append(
                PluginFailure(entry_point.name, origin, f"{type(error).__name__}: {error}")
            )
    return tuple(registrations), tuple(failures)


def format_failures(failures: Sequence[PluginFailure]) -> str:
    """Format `failures` as a suffix for an error message."""
    return "".join(
        f" (plugin {failure.plugin!r} failed to load: {failure.reason})" for failure in failures
    )
