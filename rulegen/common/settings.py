"""Declarative settings: a default, a description and the allowed values.

Settings are dataclass fields. Validation, command-line options and the reference documentation
are generated from them.
"""

import dataclasses
import inspect
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from rulegen.common.parameter_validation import (
    check_choice,
    check_count,
    check_fraction,
    check_positive,
)


@dataclass(frozen=True)
class ValueSpec:
    """The allowed values of a setting.

    Attributes
    ----------
    check
        Called with the setting's name and a value; raises `InputError` if the value is invalid.
    argparse_options
        Keyword arguments of `add_argument`; None for a setting without a command-line option.
    """

    check: Callable[[str, Any], None] = lambda name, value: None
    argparse_options: dict[str, Any] | None = None


def whole(minimum: int = 1) -> ValueSpec:
    """Allow a `setting` to take integers.

    Parameters
    ----------
    minimum
        The smallest allowed value.
    """
    return ValueSpec(partial(check_count, minimum=minimum), {"type": int, "metavar": "N"})


def positive(metavar: str = "X") -> ValueSpec:
    """Allow a `setting` to take finite numbers greater than 0.

    Parameters
    ----------
    metavar
        The placeholder for the value in ``--help``.
    """
    return ValueSpec(check_positive, {"type": float, "metavar": metavar})


def share(*, zero: bool = False) -> ValueSpec:
    """Allow a `setting` to take fractions in the open interval (0, 1).

    Parameters
    ----------
    zero
        Whether 0 is also allowed.
    """
    return ValueSpec(
        partial(check_fraction, allow_zero=zero), {"type": float, "metavar": "FRACTION"}
    )


def choice(*choices: str) -> ValueSpec:
    """Allow a `setting` to take one of a fixed set of strings.

    Parameters
    ----------
    *choices
        The allowed strings.
    """
    return ValueSpec(partial(check_choice, choices=choices), {"choices": choices})


def switch() -> ValueSpec:
    """Allow a `setting` to take a boolean, with the options ``--name`` and ``--no-name``."""
    return ValueSpec(partial(check_choice, choices=(True, False)), {"action": "switch"})


def make_names_spec(metavar: str = "COL") -> ValueSpec:
    """Allow a `setting` to take a name or a list of names, shown as `metavar` in ``--help``."""
    return ValueSpec(argparse_options={"metavar": metavar, "nargs": "+", "action": "extend"})


@dataclass(frozen=True)
class Setting:
    """The declaration of one setting.

    Attributes
    ----------
    extra_values
        Values allowed in addition to `value_spec` and `default`, such as None or ``"auto"``.
    flag
        The command-line option.
    """

    name: str
    default: Any
    description: str
    value_spec: ValueSpec
    extra_values: Sequence[Any]
    flag: str

    @property
    def special_values(self) -> list[Any]:
        """The sentinel values (None and strings) that bypass `value_spec`."""
        return [
            value
            for value in (self.default, *self.extra_values)
            if value is None or isinstance(value, str)
        ]

    def check_value(self, value: Any) -> None:
        """Raise `InputError` if `value` is invalid for this setting."""
        is_special = (value is None or isinstance(value, str)) and value in self.special_values
        if not is_special:
            self.value_spec.check(self.name, value)


def setting(
    default: Any,
    meaning: str,
    values: ValueSpec | None = None,
    *,
    also: Sequence[Any] = (),
    flag: str | None = None,
) -> Any:
    """Declare a dataclass field as a setting.

    Parameters
    ----------
    default
        The default value, which is always allowed.
    meaning
        A one-sentence description for the reference documentation and ``--help``.
    values
        The allowed values, such as ``whole(minimum=2)``. By default any value is allowed, and the
        setting has no command-line option.
    also
        Additional allowed values, such as None or ``"auto"``.
    flag
        The command-line option. Defaults to the field name with hyphens.

    Returns
    -------
    dataclasses.Field
        The field, with the declaration stored in its metadata.
    """
    metadata = {
        "description": meaning,
        "value_spec": values or ValueSpec(),
        "extra_values": also,
        "flag": flag,
    }
    return dataclasses.field(default=default, metadata=metadata)


def get_settings(owner: Any) -> list[Setting]:
    """Return the settings of `owner`, a dataclass or an instance of one."""
    return [
        Setting(
            name=field.name,
            default=field.default,
            description=field.metadata.get("description", ""),
            value_spec=field.metadata.get("value_spec") or _infer_value_spec(field.default),
            extra_values=field.metadata.get("extra_values", ()),
            flag=field.metadata.get("flag") or f"--{field.name.replace('_', '-')}",
        )
        for field in dataclasses.fields(owner)
    ]


def _infer_value_spec(default: Any) -> ValueSpec:
    """Infer the allowed values of an undeclared field from the type of its `default`."""
    if isinstance(default, bool):
        return switch()
    return ValueSpec(
        argparse_options={"type": type(default)} if type(default) in (int, float, str) else None
    )


def check_settings(owner: Any) -> None:
    """Raise `InputError` for the first setting of `owner` that has an invalid value."""
    for declaration in get_settings(owner):
        declaration.check_value(getattr(owner, declaration.name))


def document_settings[T](cls: type[T]) -> type[T]:
    """Add the settings of `cls` to its docstring, before any Attributes section."""
    lines = ["Parameters", "----------"]
    for declaration in get_settings(cls):
        lines += [f"{declaration.name} : default {declaration.default!r}"]
        lines += textwrap.wrap(
            declaration.description, 92, initial_indent="    ", subsequent_indent="    "
        )
    summary, heading, attributes = inspect.cleandoc(cls.__doc__ or "").partition("Attributes\n---")
    cls.__doc__ = "\n".join([summary.rstrip(), "", *lines, "", heading + attributes]).rstrip()
    return cls
