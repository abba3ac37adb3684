"""Format a two-class scorecard as text."""

import math

from rulegen.common.formatting import format_signed_weight, format_term, format_weight
from rulegen.export.text import format_summary
from rulegen.model.content import Content
from rulegen.model.points_card import CardLine, PointsCard

_MAX_PROBABILITY_ROWS = 41


def format_card(content: Content, card: PointsCard) -> str:
    """Format the summary of `content`, the lines of `card` and its probability table."""
    label = format_term(card.label)
    paragraphs = [
        [format_summary(content), *format_card_instructions(card)],
        [f"Card for {label}", f"base points {format_signed_weight(card.base)} for {label}"],
        *([_format_line(line) for line in lines] for lines in card.columns.values()),
    ]
    if card.interactions:
        paragraphs.append(["# Interactions", *map(_format_line, card.interactions)])
    if table := compute_probability_table(card):
        rows = (f"# {total:>5}  {probability:.3f}" for total, probability in table)
        paragraphs.append([f"# total  probability of {label}", *rows])
    return "\n\n".join(map("\n".join, paragraphs))


def format_card_instructions(card: PointsCard) -> list[str]:
    """Return the sentences that map a total on `card` to a prediction and a probability."""
    log_odds = "total" if card.scale == 1 else f"{format_weight(card.scale)} * total"
    if offset := round(card.offset, 6):
        log_odds += f" {'+' if offset > 0 else '-'} {format_weight(abs(offset))}"
    condition = "total of 0 or more" if card.wins_ties else "total above 0"
    if card.threshold is not None:
        condition = f"probability of at least {format_weight(card.threshold)}"
    return [
        "Add the base points and those of each line that holds; a value without a line gets 0.",
        f"A {condition} predicts {format_term(card.label)}, "
        f"and any other {format_term(card.other)}.",
        f"The probability of {format_term(card.label)} is 1 / (1 + exp(-({log_odds}))).",
    ]


def compute_probability_table(card: PointsCard) -> list[tuple[int, float]]:
    """Return ascending (total, probability) pairs; none unless `card` has integer points."""
    coefficients = [card.base, *(line.points for line in card.lines)]
    if not card.lines or any(value != round(value) for value in coefficients):
        return []
    min_total, max_total = map(round, card.span)
    step = math.ceil((max_total - min_total + 1) / _MAX_PROBABILITY_ROWS)
    totals = range(min_total - min_total % step, max_total + step, step)
    return [(total, float(card.probability(total))) for total in totals]


def _format_line(line: CardLine) -> str:
    return f"{format_signed_weight(line.points) if line.points else '0':>7}  {line}"
