"""Read the descriptions of class labels from a file."""

from collections.abc import Sequence

from rulegen.data.categories import find_label_indices
from rulegen.data.column import format_cell
from rulegen.data.files.source import Source
from rulegen.errors import InputError


def read_descriptions(source: Source, labels: Sequence[object]) -> dict[object, str]:
    """Read the description of each of `labels` from `source`.

    The last two columns are a code and its description. An optional first column names the parts
    of compound labels, in order: with the parts subject and condition, QMRLC ends with the subject
    MR and the condition LC.
    """
    table = source.read_table((), include_others=True, min_rows=0)
    if not 2 <= len(table.names) <= 3:
        raise InputError(
            f"{source.path} must have 2 or 3 columns ([part,] code, description), "
            f"got {len(table.names)}"
        )
    # The first row is taken as data too, since it need not be a header.
    columns = ([name, *map(str.strip, table[name].texts)] for name in table.names)
    rows = list(zip(*columns, strict=True))
    descriptions = (
        _describe_simple_labels(rows, labels)
        if len(table.names) == 2
        else _describe_compound_labels(rows, labels)
    )
    if not any(descriptions.values()):
        raise InputError(f"{source.path} describes none of the model's labels")
    return descriptions


def _describe_simple_labels(
    rows: Sequence[tuple[str, ...]], labels: Sequence[object]
) -> dict[object, str]:
    label_indices = find_label_indices(labels, (code for code, _ in rows))
    pairs = zip(label_indices, rows, strict=True)
    return {labels[index]: description for index, (_, description) in pairs if index >= 0}


def _describe_compound_labels(
    rows: Sequence[tuple[str, ...]], labels: Sequence[object]
) -> dict[object, str]:
    codes_by_part: dict[str, dict[str, str]] = {}
    for part, code, description in rows:
        codes_by_part.setdefault(part, {})[code] = description
    first_part, first_code, _ = rows[0]
    is_header = len(codes_by_part[first_part]) == 1 and not any(
        first_code in format_cell(label) for label in labels
    )
    parts = list(codes_by_part.values())[1:] if is_header else list(codes_by_part.values())
    return {label: _describe_compound_label(format_cell(label), parts) for label in labels}


def _describe_compound_label(label: str, parts: Sequence[dict[str, str]]) -> str:
    descriptions = []
    for part in reversed(parts):
        code = max(filter(label.endswith, part), key=len, default="")
        if not code:
            return ""
        descriptions.append(part[code])
        label = label.removesuffix(code)
    return ": ".join(reversed(descriptions))
