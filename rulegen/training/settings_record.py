"""Serialize the settings of a fit for the model file."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from rulegen.backends.registry import get_display_name
from rulegen.backends.spec import ROLES
from rulegen.binarization.candidates import ConditionSettings
from rulegen.formulations.set_cover.constraints.base import Constraint
from rulegen.model.rule import Rule

# These settings affect how a fit runs, but not its model.
_EXCLUDED_SETTINGS = ("n_jobs", "verbose", "start_rules", "callback")


def serialize_settings(method: Any) -> dict[str, Any]:
    """Return the settings of `method` as JSON-compatible values."""
    recorded = {}
    for name in sorted(
        field.name for field in fields(method) if field.name not in _EXCLUDED_SETTINGS
    ):
        value = getattr(method, name)
        if name == "cv" and isinstance(value, list | tuple):
            value = f"{len(value)} explicit splits"
        recorded[name] = (
            _serialize_backends(value)
            if name in (*ROLES, "selection_pricer")
            else _serialize_value(value)
        )
    return recorded


def _serialize_backends(choice: Any) -> Any:
    """Return the backend names in `choice` without options, which may contain a licence key."""
    if isinstance(choice, list | tuple):
        return list(map(get_display_name, choice))
    return None if choice is None else get_display_name(choice)


def _serialize_value(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Rule | Constraint):
        return str(value)
    if isinstance(value, ConditionSettings):
        return {field.name: _serialize_value(getattr(value, field.name)) for field in fields(value)}
    value = getattr(value, "rules_", value)  # a fitted model is recorded as its rules
    if isinstance(value, list | tuple | set | np.ndarray):
        return [_serialize_value(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): _serialize_value(item) for key, item in value.items()}
    return value if isinstance(value, str | int | float | None) else get_display_name(value)
