"""Identifier quoting and line wrapping, which are the same in all dialects."""

import re
from bisect import bisect

from rulegen.errors import InputError

MAX_LINE_LENGTH = 100

_MIN_WRAPPED_LENGTH = 45  # an earlier break would leave most of the line empty
_QUOTED_IDENTIFIER = '"(?:[^"]|"")+"'
_TABLE_NAME_PART = re.compile(rf"({_QUOTED_IDENTIFIER})(?=\.|\Z)|([^.]+)")
_CLAUSE_START = r"(?:AND|OR|WHEN|THEN|ELSE|FROM|WHERE|GROUP|ORDER|LIMIT|\|\|) "
_TOKEN = re.compile(
    rf"(?P<boundary> (?:(?<=, )|(?={_CLAUSE_START})))|(?P<space> )"
    r"""|'[^']*'|"[^"]*"|/\*.*?\*/|\bCASE\b|\bEND\b|[()]"""
)
_DEPTH_CHANGES = {"(": 1, "CASE": 1, ")": -1, "END": -1}


def quote_identifier(name: str) -> str:
    """Return `name` as one quoted identifier."""
    if "\0" in name:
        raise InputError(f"an SQL identifier cannot contain NUL, got {name!r}")
    return '"' + name.replace('"', '""') + '"'


def quote_table_name(table: str) -> str:
    """Quote each dot-separated part of `table`. A part in double quotes may contain dots."""
    parts = _TABLE_NAME_PART.findall(table)
    if not parts or ".".join(quoted or bare for quoted, bare in parts) != table:
        raise InputError(f"table must be a name such as 'loans' or 'schema.loans', got {table!r}")
    names = (bare or quoted[1:-1].replace('""', '"') for quoted, bare in parts)
    return ".".join(map(quote_identifier, names))


def is_control_character(character: str) -> bool:
    """Return whether `character` is a C0 or C1 control code, which a terminal may interpret."""
    return character < " " or "\x7f" <= character <= "\x9f"


def format_case(*branches: tuple[str, str], default: str | None = None) -> str:
    """Format a CASE expression from (predicate, value) `branches`."""
    clauses = [f"WHEN {predicate} THEN {value}" for predicate, value in branches]
    if default is not None:
        clauses.append(f"ELSE {default}")
    return f"CASE {' '.join(clauses)} END"


def indent_lines(lines: list[str]) -> list[str]:
    """Indent `lines` by one level. Newlines inside quoted identifiers are not affected."""
    return [f"  {line}" for line in lines]


def wrap_line(line: str) -> list[str]:
    """Split `line` to fit `MAX_LINE_LENGTH`, at the least nested spaces outside quotes."""
    if len(line) <= MAX_LINE_LENGTH:
        return [line]
    code = line.lstrip(" ")
    indent = line.removesuffix(code)
    continuation_indent = indent + "  "
    costs = _compute_break_costs(code)
    lines, start, spaces = [], 0, list(costs)
    while len(code) - start > (width := MAX_LINE_LENGTH - len(indent)):
        candidates = spaces[bisect(spaces, start) : bisect(spaces, start + width)]
        if candidates:
            late = [index for index in candidates if index - start >= _MIN_WRAPPED_LENGTH]
            end = min(reversed(late or candidates[-1:]), key=costs.__getitem__)
        elif (end := next((index for index in costs if index > start), -1)) < 0:
            break
        lines.append(indent + code[start:end])
        start, indent = end + 1, continuation_indent
    return [*lines, indent + code[start:]]


def _compute_break_costs(code: str) -> dict[int, tuple[bool, int]]:
    """Map each unquoted space's index to (splits a clause, nesting depth)."""
    costs, depth = {}, 0
    for token in _TOKEN.finditer(code):
        if token.lastgroup:
            costs[token.start()] = (token.lastgroup == "space", depth)
        else:
            depth += _DEPTH_CHANGES.get(token[0], 0)
    return costs
