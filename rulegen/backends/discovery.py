"""Discover the backends and methods of installed plugins."""

from dataclasses import dataclass
from functools import cache
from importlib import metadata
from typing import Any, NamedTuple

from rulegen.backends.spec import Backend
from rulegen.common.plugin_hooks import PluginFailure, collect_from_plugins


@dataclass(frozen=True)
class InstalledBackend:
    """A backend and the distribution that registered it."""

    backend: Backend
    origin: str
    version: str

    def get_requirement_versions(self) -> dict[str, str | None]:
        """Return the version of each required distribution, or None if absent. Imports nothing."""
        return {name: _get_version(name) for name in self.backend.requires}

    def get_unavailable_reason(self) -> str | None:
        """Return why the backend cannot be used, or None if it is available."""
        missing_names = " ".join(
            name for name, version in self.get_requirement_versions().items() if version is None
        )
        if not missing_names:
            return None
        return f"a required package is not installed; run: pip install {missing_names}"


class InstalledMethod(NamedTuple):
    """A subclass of `Method`, and the distribution that registered it."""

    method_class: Any
    origin: str


@cache
def discover_backends() -> tuple[tuple[InstalledBackend, ...], tuple[PluginFailure, ...]]:
    """Return the backends and load failures of all entry points in the group ``rulegen``."""

    def collect_backends(hooks: Any, origin: str, version: str) -> list[InstalledBackend]:
        backends = [backend for hook_result in hooks.rulegen_backends() for backend in hook_result]
        other_hooks = (
            hooks.rulegen_methods.get_hookimpls() + hooks.rulegen_conditions.get_hookimpls()
        )
        are_backends = all(isinstance(backend, Backend) for backend in backends)
        if not (backends or other_hooks) or not are_backends:
            raise TypeError(
                "expected a @hookimpl function rulegen_backends that returns Backend objects"
            )
        return [InstalledBackend(backend, origin, version) for backend in backends]

    return collect_from_plugins(collect_backends)


@cache
def discover_methods() -> tuple[tuple[InstalledMethod, ...], tuple[PluginFailure, ...]]:
    """Return the methods and load failures of all entry points in the group ``rulegen``."""

    def collect_methods(hooks: Any, origin: str, version: str) -> list[InstalledMethod]:
        method_classes = [
            method_class for hook_result in hooks.rulegen_methods() for method_class in hook_result
        ]
        if not all(
            isinstance(getattr(method_class, "name", None), str) and hasattr(method_class, "train")
            for method_class in method_classes
        ):
            raise TypeError(
                f"rulegen_methods must return named subclasses of Method, got {method_classes!r}"
            )
        return [InstalledMethod(method_class, origin) for method_class in method_classes]

    return collect_from_plugins(collect_methods)


@cache
def _get_version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None
