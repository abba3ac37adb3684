"""Exception and warning classes."""

from collections.abc import Iterable
lazy from difflib import get_close_matches

_MAX_LISTED_NAMES = 12  # in an error message, when there is no close match


class RulegenError(Exception):
    """Base class of all rulegen exceptions."""


class InputError(RulegenError, ValueError):
    """The data, a parameter or a model file is invalid."""


class CellTypeError(InputError, TypeError):
    """A cell has an unsupported type, such as a list."""


class TimeLimitError(InputError):
    """The time limit expired before a model was found."""


class NewValuesWarning(UserWarning):
    """Many rows have a category unseen in training, or a column that rules test is empty."""


class BackendError(RulegenError, RuntimeError):
    """A backend is unavailable, failed, or returned a provably incorrect result."""


def make_unknown_name_error(kind: str, name: object, valid_names: Iterable[object]) -> InputError:
    """Build the error for an unknown `name`, suggesting the closest match in `valid_names`."""
    names = [str(valid_name) for valid_name in valid_names]
    by_casefold = {valid_name.casefold(): valid_name for valid_name in names}
    if matches := get_close_matches(str(name).casefold(), by_casefold, n=1):
        return InputError(f"there is no {kind} {name!r}; did you mean {by_casefold[matches[0]]!r}?")
    listing = ", ".join(map(repr, names[:_MAX_LISTED_NAMES]))
    if len(names) > _MAX_LISTED_NAMES:
        listing += ", ..."
    return InputError(f"there is no {kind} {name!r}; found {listing or 'none'}")
