"""Look up the condition kinds of installed plugins."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple, get_args

from rulegen.common.parameter_validation import check_choice
from rulegen.common.plugin_hooks import PluginFailure, collect_from_plugins, format_failures
from rulegen.conditions.bundled import BundledCondition
from rulegen.conditions.plugin_kind import ConditionKind
from rulegen.data.schema import Input, Kind
from rulegen.errors import BackendError, InputError, make_unknown_name_error

_OPERATOR = re.compile(r"[a-z]+( [a-z]+)*")


class InstalledKind(NamedTuple):
    """A condition kind, and the distribution that registered it."""

    kind: ConditionKind
    package: str


@cache
def discover_kinds() -> tuple[tuple[InstalledKind, ...], tuple[PluginFailure, ...]]:
    """Return the condition kinds and load failures of all installed plugins."""

    def collect_kinds(hooks: Any, package: str, version: str) -> list[InstalledKind]:
        kinds = [kind for hook_result in hooks.rulegen_conditions() for kind in hook_result]
        for kind in kinds:
            _check_kind(kind)
        return [InstalledKind(kind, package) for kind in kinds]

    return collect_from_plugins(collect_kinds)


def _check_kind(kind: object) -> None:
    if not isinstance(kind, ConditionKind):
        raise TypeError(f"rulegen_conditions must return ConditionKind instances, got {kind!r}")
    if not _OPERATOR.fullmatch(kind.operator):
        raise ValueError(f"operator must be lowercase ASCII words, got {kind.operator!r}")
    for column_kind in kind.column_kinds:
        check_choice("column_kinds", column_kind, get_args(Kind))
    for condition_type in get_args(BundledCondition):
        bundled_operator = condition_type.__struct_config__.tag
        word_pairs = zip(kind.operator.split(), bundled_operator.split(), strict=False)
        if all(first == second for first, second in word_pairs):
            raise ValueError(
                f"operator {kind.operator!r} collides with the bundled {bundled_operator!r}"
            )


def list_plugin_operators() -> list[str]:
    """List the installed operators, each before any that is its prefix."""
    return sorted({entry.kind.operator for entry in discover_kinds()[0]}, reverse=True)


def describe_load_failures() -> str:
    """Format the plugins that failed to load, as a suffix for an error message."""
    return format_failures(discover_kinds()[1])


def find_kind(operator: str) -> InstalledKind:
    """Return the unique registration of `operator`. Raise if it is unknown or ambiguous."""
    matches = [entry for entry in discover_kinds()[0] if entry.kind.operator == operator]
    if len(matches) > 1:
        packages = " and ".join(entry.package for entry in matches)
        raise BackendError(f"the operator {operator!r} is registered by {packages}; uninstall one")
    if not matches:
        error = make_unknown_name_error("plugin operator", operator, list_plugin_operators())
        raise InputError(f"{error}{describe_load_failures()}")
    return matches[0]


def check_plugin_operators(operators: Sequence[str], inputs: Sequence[Input]) -> None:
    """Raise an error unless each of `operators` is installed and applies to one of `inputs`."""
    for operator in operators:
        column_kinds = find_kind(operator).kind.column_kinds
        if not any(source.kind in column_kinds for source in inputs):
            raise InputError(
                f"extra_conditions: {operator!r} requires a {' or '.join(column_kinds)} column "
                "that is not in a sparse binary matrix, but the data has none"
            )


def find_package_kind(package: str, operator: str) -> ConditionKind:
    """Return the kind that `package` registers for `operator`, or raise `BackendError`.

    Both arguments may come from a model file, so they are only compared, never imported.
    """
    for entry in discover_kinds()[0]:
        if (entry.package, entry.kind.operator) == (package, operator):
            return entry.kind
    raise BackendError(
        f"the model requires the operator {operator!r} of the package {package!r}, which is not "
        f"installed or does not register it{describe_load_failures()}"
    )
