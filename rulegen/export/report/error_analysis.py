"""Error analysis on labelled rows: examples of each class, and the causes of confusions."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rulegen.common.bitsets import Indices, find_set_bits
from rulegen.data.files.labels import LabelledRows
from rulegen.export.report.excerpts import Segment, build_excerpt
from rulegen.model.explanation import Candidate
from rulegen.model.metrics import Confusion
from rulegen.model.points_card import CardLine, convert_card_to_content
from rulegen.model.predictor import Predictor
from rulegen.model.rule import Label, Rule
from rulegen.model.scoring import Scorer

_MAX_CORRECT_EXAMPLES, _MAX_ERROR_EXAMPLES, _MAX_CONFUSION_EXAMPLES = 2, 1, 3
_MAX_CAUSES, _MAX_LINE_NUMBERS = 3, 50
_MAX_QUOTED_RULES = 3  # an example quotes the columns of this many rules
_RANKING_BATCH_ROWS = 10_000  # bounds the number of `Candidate` objects in memory


class Example(NamedTuple):
    """An example row.

    Attributes
    ----------
    prediction
        The predicted class, with the terms of its score.
    rule
        The top rule for the predicted class, or None if none fired for it.
    card_lines
        For a binary scorecard, the lines that the row satisfies.
    """

    line_number: int
    label: Any
    is_misclassified: bool
    prediction: Candidate
    rule: Rule | None
    segments: list[Segment]
    card_lines: list[CardLine]


class ConfusionDetails(NamedTuple):
    """The rows of one confusion. `causes`, `remainder_count` and `default_count` partition them.

    Attributes
    ----------
    causes
        The most frequent top rules for the predicted class, with their row counts.
    remainder_count
        The number of rows whose top rule is not in `causes`.
    default_count
        The number of rows on which no rule fired for the predicted class.
    line_numbers
        The line numbers of the first rows in the file.
    """

    confusion: Confusion
    causes: list[tuple[Rule, int]]
    remainder_count: int
    default_count: int
    examples: list[Example]
    line_numbers: list[int]


@dataclass(eq=False)
class ErrorAnalysis:
    """The labels and predictions of the rows of `labelled` at `row_indices`."""

    model: Predictor
    labelled: LabelledRows
    row_indices: Indices

    def __post_init__(self) -> None:
        model, labels = self.model, self.labelled.labels
        self._table = self.labelled.parsed_table.take(self.row_indices)
        self._y_encoded = model.codes_of(labels, len(labels))[self.row_indices]
        self._predicted = np.concatenate(
            [model.scorer.predict_class_indices(block) for block in model.blocks(self._table)]
        )
        line_numbers = self.labelled.raw_table.origin.line_numbers
        self._line_numbers = np.arange(1, len(labels) + 1) if line_numbers is None else line_numbers
        self._card_lines = model.card.lines if model.card else []
        self._card_scorer = (
            Scorer(convert_card_to_content(model.content, model.card)) if model.card else None
        )

    def count_unknown_labels(self) -> list[tuple[Any, int]]:
        """Return (label, row count) pairs for labels unknown to the model, most frequent first."""
        return Counter(
            self.labelled.labels[self.row_indices[self._y_encoded < 0]].tolist()
        ).most_common()

    def select_examples(self) -> dict[Label, list[Example]]:
        """Select correctly classified and misclassified examples for each predicted class."""
        is_misclassified, selections = self._y_encoded != self._predicted, []
        for class_index in range(len(self.model.classes_)):
            is_predicted = self._predicted == class_index
            selections += [
                np.flatnonzero(is_predicted & ~is_misclassified)[:_MAX_CORRECT_EXAMPLES],
                np.flatnonzero(is_predicted & is_misclassified)[:_MAX_ERROR_EXAMPLES],
            ]
        examples: dict[Label, list[Example]] = {}
        for example in self._build_examples(np.concatenate(selections)):
            examples.setdefault(example.prediction.label, []).append(example)
        return examples

    def analyze_confusion(self, confusion: Confusion) -> ConfusionDetails:
        """Find the rules, examples and line numbers of `confusion`."""
        true_class, predicted_class = map(
            self.model.content.classes.index, (confusion.label, confusion.predicted)
        )
        indices = np.flatnonzero(
            (self._y_encoded == true_class) & (self._predicted == predicted_class)
        )
        batches = np.split(indices, range(_RANKING_BATCH_ROWS, len(indices), _RANKING_BATCH_ROWS))
        row_counts = Counter(
            rule
            for batch in batches
            for (prediction,) in self.model.rank(self._table.take(batch), 1)
            for rule in _get_supporting_rules(prediction)[:1]
        )
        causes = row_counts.most_common(_MAX_CAUSES)
        return ConfusionDetails(
            confusion=confusion,
            causes=causes,
            remainder_count=row_counts.total() - sum(row_count for _, row_count in causes),
            default_count=len(indices) - row_counts.total(),
            examples=self._build_examples(indices[:_MAX_CONFUSION_EXAMPLES]),
            line_numbers=self._line_numbers[self.row_indices[indices[:_MAX_LINE_NUMBERS]]].tolist(),
        )

    def _find_card_lines(self, indices: Indices) -> list[list[CardLine]]:
        lines_by_row: list[list[CardLine]] = [[] for _ in indices]
        if self._card_scorer is not None:
            pairs = find_set_bits(self._card_scorer.evaluate_rules(self._table.take(indices)))
            for line_index, row_index in zip(*pairs, strict=True):
                lines_by_row[row_index].append(self._card_lines[line_index])
        return lines_by_row

    def _build_examples(self, indices: Indices) -> list[Example]:
        explanations = self.model.explain(self._table.take(indices), 1)
        predictions = [explanation.candidates[0] for explanation in explanations]
        card_lines = self._find_card_lines(indices)
        return list(map(self._build_example, indices, predictions, card_lines, strict=True))

    def _build_example(
        self, index: int, prediction: Candidate, card_lines: list[CardLine]
    ) -> Example:
        row, inputs = int(self.row_indices[index]), self.model.scorer.evaluator.used_inputs
        rules = _get_supporting_rules(prediction)[:_MAX_QUOTED_RULES]
        conditions = rules[0].conditions if rules else ()
        if rules and self.model.card is None:  # every column of a card counts in its total
            columns = {condition.column for rule in rules for condition in rule.conditions}
            inputs = [schema for schema in inputs if schema.name in columns]
        return Example(
            line_number=int(self._line_numbers[row]),
            label=self.labelled.labels[row],
            is_misclassified=bool(self._y_encoded[index] != self._predicted[index]),
            prediction=prediction,
            rule=rules[0] if rules else None,
            segments=build_excerpt(self.labelled.raw_table, row, inputs, conditions),
            card_lines=card_lines,
        )


def _get_supporting_rules(prediction: Candidate) -> list[Rule]:
    return [rule for rule in prediction.rules if not rule.is_against]
