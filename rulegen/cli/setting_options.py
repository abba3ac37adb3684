"""Command-line options generated from declared settings."""

import argparse
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from rulegen.common.settings import Setting

_NONE_SPELLINGS = ("none", "all")


def add_options(
    group: Any, settings: Iterable[Setting], help_defaults: Mapping[str, Any] | None = None
) -> None:
    """Add the options of `settings` to `group`. An omitted option sets no attribute.

    `help_defaults` overrides, by setting name, the default that the help text shows.
    """
    for setting in settings:
        if setting.value_spec.argparse_options is None:
            continue
        keywords = dict(setting.value_spec.argparse_options)
        if keywords.get("action") == "switch":
            keywords["action"] = argparse.BooleanOptionalAction
        if "type" in keywords:
            keywords["type"] = _build_value_parser(keywords["type"], setting)
        default = (help_defaults or {}).get(setting.name, setting.default)
        help_text = _format_help(setting.description, default).replace("%", "%%")
        group.add_argument(
            setting.flag, dest=setting.name, default=argparse.SUPPRESS, help=help_text, **keywords
        )


def add_help_entry(group: Any, setting: Setting, help_defaults: Mapping[str, Any]) -> None:
    """List `setting` in the help of `group`, when another group already defines its option."""
    # argparse rejects a duplicate option, and has no public way to list one in two groups.
    scratch_parser = argparse.ArgumentParser(add_help=False)
    add_options(scratch_parser, [setting], help_defaults)
    group._group_actions.extend(scratch_parser._actions)


def get_option_values(arguments: argparse.Namespace, settings: Iterable[Setting]) -> dict[str, Any]:
    """Return the values of those `settings` whose option is in `arguments`, by name."""
    return {
        setting.name: getattr(arguments, setting.name)
        for setting in settings
        if setting.value_spec.argparse_options is not None and setting.name in arguments
    }


def _format_help(description: str, default: Any) -> str:
    """Append `default` to `description`, unless it is None and `description` explains it."""
    if default is None and "default" in description.lower():
        return description
    if isinstance(default, bool):
        default = "on" if default else "off"
    return f"{description} (default: {'none' if default is None else default})".lstrip()


def _build_value_parser(convert: Callable[[str], Any], setting: Setting) -> Callable[[str], Any]:
    """Extend `convert` to accept the special values of `setting`, such as ``auto``."""

    def parse_value(text: str) -> Any:
        if text in setting.special_values:
            return text
        if text in _NONE_SPELLINGS and None in setting.special_values:
            return None
        return convert(text)

    parse_value.__name__ = "value"  # argparse quotes this name in its error message
    return parse_value
