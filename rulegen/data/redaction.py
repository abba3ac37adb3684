"""Remove from a schema the training values that prediction does not need."""

from collections.abc import Collection

from rulegen.data.categories import BOOLEAN_SPELLINGS, hash_category, normalize_category
from rulegen.data.schema import CategoryInput, Input, NumberInput, TextInput

# A short list is an enumeration, such as own, rent and mortgage, which a scorecard prints in full.
_MAX_LISTED_CATEGORIES = 12


def redact_unused_input(column_input: Input) -> Input:
    """Return `column_input` with only its name, its kind and the user's settings."""
    if isinstance(column_input, NumberInput):
        return NumberInput(column_input.name, special_values=column_input.special_values)
    if isinstance(column_input, TextInput):
        return TextInput(column_input.name, column_input.tokens)
    return type(column_input)(column_input.name)


def hash_untested_categories(column_input: CategoryInput, tested: Collection[str]) -> CategoryInput:
    """Return `column_input` with hashes instead of the categories that no condition depends on.

    Parameters
    ----------
    column_input
        The schema entry of a column that some rule tests.
    tested
        The categories that its conditions name.
    """
    if column_input.categories is None:
        return column_input
    if not column_input.category_hashes and len(column_input.categories) <= _MAX_LISTED_CATEGORIES:
        return column_input
    # A category that shares a key with these decides how other spellings match.
    required_keys = {
        *map(normalize_category, [*tested, *column_input.literal_values]),
        *BOOLEAN_SPELLINGS,
    }
    names = {*column_input.categories, *tested}
    listed = {name for name in names if normalize_category(name) in required_keys}
    hashes = {*column_input.category_hashes, *map(hash_category, names - listed)}
    return CategoryInput(
        column_input.name, tuple(sorted(listed)), column_input.literal_values, tuple(sorted(hashes))
    )
