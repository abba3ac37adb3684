"""Reason codes for the predictions of a binary scorecard, as required in lending."""

from functools import cache

import numpy as np

from rulegen.common.bitsets import Indices, find_set_bits
from rulegen.common.formatting import format_term
from rulegen.data.table import Table
from rulegen.model.content import Content
from rulegen.model.explanation import Reason
from rulegen.model.points_card import (
    CardLine,
    PointsCard,
    compute_min_signed_points,
    convert_card_to_content,
)
from rulegen.model.scoring import Scorer

MAX_REASONS = 4
_MIN_CONTRIBUTION = 1e-9
_BLOCK_CELLS = 1_000_000  # rows times factors ranked at once
_DECIMALS = 9  # the precision of scores


class ReasonCodeGenerator:
    """Ranks columns by their points relative to the range that most favours the other class."""

    def __init__(self, content: Content, card: PointsCard) -> None:
        self._card, self._lines = card, card.lines
        self._scorer = Scorer(convert_card_to_content(content, card))
        # A factor is a column, or a single line for a word or an interaction.
        text_columns = {source.name for source in content.inputs if source.kind == "text"}
        self._factors: list[list[CardLine]] = []
        for name, lines in card.columns.items():
            self._factors += [[line] for line in lines] if name in text_columns else [lines]
        self._factors += [[line] for line in card.interactions]
        self._factor_by_line = np.arange(len(self._factors)).repeat(list(map(len, self._factors)))
        self._points = np.array([line.points for line in self._lines], np.float64)
        # Row 0 is for predictions of the other class, and row 1 for the card's class.
        self._min_points = np.array(
            [
                [compute_min_signed_points(lines, sign) for lines in self._factors]
                for sign in (-1, 1)
            ]
        )

    def compute_reasons(self, table: Table, predictions: list[object]) -> list[tuple[Reason, ...]]:
        """Return the top reasons for `predictions`, one tuple per row of the parsed `table`."""
        if not self._factors:
            return [()] * len(predictions)
        sides = np.array([label == self._card.label for label in predictions], np.int64)
        block_size, reasons = max(1, _BLOCK_CELLS // len(self._factors)), []
        for start in range(0, len(sides), block_size):
            block = slice(start, start + block_size)
            reasons += self._compute_block_reasons(table.take(block), sides[block])
        return reasons

    def _compute_block_reasons(self, table: Table, sides: Indices) -> list[tuple[Reason, ...]]:
        """Return the reasons of each row; `sides` is 1 where the card's class is predicted."""
        line_indices, rows = find_set_bits(self._scorer.evaluate_rules(table))
        shape, row_indices = (len(sides), len(self._factors)), np.arange(len(sides))
        cells = rows * shape[1] + self._factor_by_line[line_indices]
        points = np.bincount(cells, self._points[line_indices], shape[0] * shape[1]).reshape(shape)
        contributions = points * (2 * sides[:, None] - 1) - self._min_points[sides]
        order = cells.argsort(kind="stable")
        cells, sorted_lines = cells[order], tuple(line_indices[order].tolist())

        reasons: list[list[Reason]] = [[] for _ in range(len(sides))]
        build_reason = cache(self._build_reason)
        for _ in range(MAX_REASONS):
            factors = contributions.argmax(axis=1)
            top_cells = row_indices * shape[1] + factors
            for row_reasons, factor_index, start, end, contribution in zip(
                reasons,
                factors.tolist(),
                cells.searchsorted(top_cells).tolist(),
                cells.searchsorted(top_cells, "right").tolist(),
                contributions[row_indices, factors].tolist(),
                strict=True,
            ):
                if contribution > _MIN_CONTRIBUTION:
                    row_reasons.append(
                        build_reason(factor_index, sorted_lines[start:end], contribution)
                    )
            contributions[row_indices, factors] = -np.inf
        return list(map(tuple, reasons))

    def _build_reason(
        self, factor_index: int, line_indices: tuple[int, ...], contribution: float
    ) -> Reason:
        matched_lines = [self._lines[line_index] for line_index in line_indices]
        lines = self._factors[factor_index]
        columns = tuple(dict.fromkeys(condition.column for condition in lines[0].conditions))
        if matched_lines:
            description = " and ".join(map(str, matched_lines))
        elif len(lines) == 1:
            description = f"not ({lines[0]})"
        else:
            description = f"{format_term(columns[0])} is missing, or has no line"
        return Reason(columns, description, round(contribution, _DECIMALS))
