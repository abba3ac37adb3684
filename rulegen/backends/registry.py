"""Resolve backend and method names to instances and classes."""

import json
from collections.abc import Sequence
from typing import Any

from rulegen.backends.discovery import (
    InstalledBackend,
    discover_backends,
    discover_methods,
)
from rulegen.backends.spec import ROLES, Role
from rulegen.common.parameter_validation import check_choice
from rulegen.common.plugin_hooks import format_failures
from rulegen.errors import BackendError, InputError, make_unknown_name_error

_REQUIRED_METHODS = {
    "master": ("load", "add", "solve"),
    "pricer": ("search",),
    "finalizer": ("solve",),
}


def backend(role: Role, name: str, **options: Any) -> Any:
    """Create the installed backend with the given `role` and `name`.

    Parameters
    ----------
    role
        ``"master"``, ``"pricer"`` or ``"finalizer"``.
    name
        A registered name. Options may follow it, as in ``"cpsat:threads=8,seed=1"``.
    **options
        Passed to the backend's factory.

    Returns
    -------
    object
        A new `Master`, `Pricer` or `Finalizer`, which an estimator accepts instead of a name.

    Raises
    ------
    InputError
        If the role, the name or an option is invalid.
    BackendError
        If a required package is missing, the backend fails to load, or its name is ambiguous.
    """
    name, inline_options = split_options(name)
    installed = find_backend(role, name)
    if reason := installed.get_unavailable_reason():
        raise BackendError(f"the {role} {name!r} is unavailable: {reason}")
    try:
        factory = installed.backend.load_factory()
    except Exception as error:
        raise BackendError(f"the {role} {name!r} failed to load: {error}") from error
    try:
        return factory(**(inline_options | options))
    except TypeError as error:
        raise InputError(f"invalid options for the {role} {name!r}: {error}") from error


def find_backend(role: Role, name: str) -> InstalledBackend:
    """Return the unique registration of `name` in `role`. Raise if it is unknown or ambiguous."""
    check_choice("role", role, ROLES)
    installed, _ = discover_backends()
    in_role = [entry for entry in installed if entry.backend.role == role]
    matches = [entry for entry in in_role if entry.backend.name == name]
    if len(matches) > 1:
        origins = " and ".join(entry.origin for entry in matches)
        raise BackendError(f"the {role} name {name!r} is registered by {origins}; uninstall one")
    if not matches:
        raise _build_unknown_name_error(role, name, in_role)
    return matches[0]


def get_installed_methods() -> dict[str, Any]:
    """Return the installed subclasses of `Method` by name."""
    return {entry.method_class.name: entry.method_class for entry in discover_methods()[0]}


def find_method(name: str) -> Any:
    """Return the installed subclass of `Method` called `name`."""
    installed, failures = discover_methods()
    matches = [entry for entry in installed if entry.method_class.name == name]
    if len(matches) > 1:
        origins = " and ".join(entry.origin for entry in matches)
        raise BackendError(f"the method name {name!r} is registered by {origins}; uninstall one")
    if not matches:
        details = format_failures(failures)
        raise InputError(
            f"{make_unknown_name_error('method', name, get_installed_methods())}{details}"
        )
    return matches[0].method_class


def get_backend_roles(name: str) -> list[Role]:
    """Return the roles in which `name` is registered. Raise `InputError` if there are none."""
    installed, _ = discover_backends()
    roles = {entry.backend.role for entry in installed if entry.backend.name == name}
    if not roles:
        raise _build_unknown_name_error("backend", name, installed)
    return [role for role in ROLES if role in roles]


def list_backend_names(role: Role) -> list[str]:
    """List the backends of `role` whose required packages are installed."""
    in_role = (entry for entry in discover_backends()[0] if entry.backend.role == role)
    return sorted({entry.backend.name for entry in in_role if not entry.get_unavailable_reason()})


def _build_unknown_name_error(
    kind: str, name: str, installed: Sequence[InstalledBackend]
) -> InputError:
    error = make_unknown_name_error(kind, name, sorted({entry.backend.name for entry in installed}))
    return InputError(f"{error}{format_failures(discover_backends()[1])}")


def resolve_backend(role: Role, choice: Any) -> Any:
    """Return the backend for `choice`, which is a name or an instance."""
    if isinstance(choice, str):
        return backend(role, choice)
    methods = _REQUIRED_METHODS[role]
    if isinstance(choice, type) or not all(hasattr(choice, method) for method in methods):
        raise InputError(
            f"{role} must be a name or an instance with {', '.join(methods)}, got {choice!r}"
        )
    return choice


def resolve_stages(role: Role, choices: Any) -> dict[str, Any]:
    """Return backends by display name for `choices`: a name, an instance or a list of them."""
    is_list = isinstance(choices, Sequence) and not isinstance(choices, str)
    choice_list = choices if is_list else [choices]
    if not choice_list:
        raise InputError(f"{role} must list at least one backend, got {choices!r}")
    stages: dict[str, Any] = {}
    for choice in choice_list:
        name = get_display_name(choice)
        if name in stages:
            name = f"{name} {len(stages) + 1}"
        stages[name] = resolve_backend(role, choice)
    return stages


def get_display_name(choice: Any) -> str:
    """Return the backend name in `choice` without options, or the class name of an instance."""
    return split_options(choice)[0] if isinstance(choice, str) else type(choice).__name__


def split_options(text: str) -> tuple[str, dict[str, Any]]:
    """Parse ``"name:key=value,key=value"``. A value that is not valid JSON stays a string."""
    name, _, option_text = text.partition(":")
    options = {}
    for pair in filter(None, option_text.split(",")):
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not equals:
            raise InputError(f"options of {name!r} must have the form key=value, got {pair!r}")
        try:
            options[key] = json.loads(value.lower() if value in ("True", "False") else value)
        except ValueError:
            options[key] = value
    return name, options
