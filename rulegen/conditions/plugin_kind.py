"""The interface through which a plugin adds a kind of condition."""

from collections.abc import Iterable, Sequence
from typing import Any

from numpy.typing import ArrayLike

from rulegen.common.bitsets import Floats, Indices


class ConditionKind:
    """The base class of a plugin's conditions, which are written ``column operator "operand"``.

    Its methods receive no missing or special value; those satisfy no plugin condition. Text is
    passed unchanged, a category normalised (case-folded, with ``007`` as ``7``), a number as a
    float, and a date as seconds since 1970. Calls may be concurrent.

    Attributes
    ----------
    operator
        Lowercase ASCII words, separated by single spaces. It must not start with a bundled
        operator, or be the first words of one.
    column_kinds
        The columns that it applies to: any of ``"text"``, ``"category"``, ``"number"`` and
        ``"date"``.
    """

    operator: str
    column_kinds: tuple[str, ...]

    def propose_operands(
        self, values: Sequence[Any], class_indices: Indices, weights: Floats
    ) -> Iterable[str]:
        """Return the operands of one column's candidate conditions, in a deterministic order.

        Parameters
        ----------
        values, class_indices, weights
            One entry per training row. Each fold makes a call with its own training rows.
        """
        raise NotImplementedError

    def evaluate_values(self, operand: str, values: Sequence[Any]) -> ArrayLike:
        """Return one Boolean per value, which must depend on that value and `operand` only.

        Parameters
        ----------
        operand
            An operand that `check_operand` accepts.
        values
            The values to test.
        """
        raise NotImplementedError

    def check_operand(self, operand: str) -> None:
        """Raise `ValueError` if `operand` is invalid. By default every string is valid.

        Parameters
        ----------
        operand
            Untrusted text from a rule or a model file.
        """

    def format_sql(
        self, operand: str, value_sql: str, operand_sql: str, dialect: str
    ) -> str | None:
        """Return an SQL predicate equivalent to `evaluate_values`, or None (the default).

        Parameters
        ----------
        operand
            The operand. Do not insert it into SQL unescaped.
        value_sql, operand_sql
            The SQL expression of the value, and `operand` as an SQL string literal.
        dialect
            The name of the dialect, as passed to `Model.to_sql`.
        """
        return None
