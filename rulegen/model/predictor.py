"""Predict, rank and explain with the rules of a fitted model."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice, repeat
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rulegen.common.atomic_write import FilePath
from rulegen.common.bitsets import Floats, Indices
from rulegen.common.parameter_validation import check_count
from rulegen.data.categories import find_label_indices
from rulegen.data.frames import to_column, to_table
from rulegen.data.novelty import NewValues
from rulegen.data.table import Table
from rulegen.errors import InputError, NewValuesWarning
from rulegen.model import file
from rulegen.model.conformal import build_conformal_calibration, compute_probability_threshold
from rulegen.model.content import Content
from rulegen.model.explanation import Candidate, Explanation, Reason, Term
from rulegen.model.first_match import FirstMatchScorer
from rulegen.model.rule import Rule
from rulegen.model.scoring import ScoredBlock, Scorer
from rulegen.model.validation_metrics import Validation
lazy from rulegen.model.editing import replace_rules
lazy from rulegen.model.main_terms import MainTermSelector
lazy from rulegen.model.points_card import PointsCard
lazy from rulegen.model.reasons import ReasonCodeGenerator


class Predictor:
    """Prediction, ranking and explanation that depend only on NumPy. `Model` adds the exports."""

    def __init__(self, content: Content) -> None:
        self.content = content
        self.rules_ = list(content.rules)
        is_text = isinstance(content.classes[0], str)
        self.classes_: NDArray[Any] = np.array(content.classes, object if is_text else None)

    @property
    def validation_(self) -> Validation | None:
        """The cross-validation metrics; None if the fit used no validation rows."""
        return self.content.training.validation

    @cached_property
    def scorer(self) -> Scorer:
        """The array representation of the rules, built on first use."""
        return (FirstMatchScorer if self.content.rule_list else Scorer)(self.content)

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict the class of each row.

        Parameters
        ----------
        X
            Rows with the columns that the rules use.

        Returns
        -------
        ndarray
            One element of `classes_` per row.
        """
        return self.classes_[
            np.concatenate([self.scorer.predict_class_indices(scored) for scored in self.blocks(X)])
        ]

    def predict_proba(self, X: Any) -> Floats:
        """Predict the class probabilities of each row.

        Parameters
        ----------
        X
            Rows with the columns that the rules use.

        Returns
        -------
        ndarray
            One row per row of `X`, and one column per element of `classes_`.
        """
        return np.concatenate(
            [self.scorer.compute_probabilities(scored) for scored in self.blocks(X)]
        )

    def rank(self, X: Any, k: int | None = 3) -> list[list[Candidate]]:
        """Rank the classes for each row, with the rules that fired.

        Parameters
        ----------
        X
            Rows with the columns that the rules use.
        k
            The maximum number of candidates per row; None for no limit.

        Returns
        -------
        list of list of Candidate
            For each row, by decreasing score. A voting model lists only the classes that received
            a vote, or the default class if none did.
        """
        return self._rank_rows(X, k, with_main_terms=False)

    def _rank_rows(self, X: Any, k: int | None, *, with_main_terms: bool) -> list[list[Candidate]]:
        check_count("k", k, optional=True)
        return [
            candidates
            for scored in self.blocks(X)
            for candidates in self.listed(
                scored, self.scorer.rank_classes(scored, k), with_main_terms=with_main_terms
            )
        ]

    def calibrate(self, X: Any, y: Any) -> Self:
        """Calibrate the model for `candidates`, by split conformal prediction.

        Parameters
        ----------
        X, y
            Rows that were not used for training, and their labels.

        Returns
        -------
        Model
            A calibrated copy with the same predictions.
        """
        table = to_table(X)
        y_remaining, misses = self.codes_of(y, len(table)), []
        for scored in self.blocks(table):
            y_block, y_remaining = np.split(y_remaining, [len(scored.scores)])
            probabilities = self.scorer.compute_probabilities(scored)[
                np.arange(len(y_block)), y_block
            ]
            probabilities = np.where(
                y_block >= 0, probabilities, 0.0
            )  # an unknown label has probability 0
            is_error = self.scorer.predict_class_indices(scored) != y_block
            misses.append(probabilities[is_error])
        return type(self)(
            replace(self.content, calibration=build_conformal_calibration(len(table), misses))
        )

    def candidates(self, X: Any, coverage: float = 0.95) -> list[list[Candidate]]:
        """Return a conformal prediction set for each row.

        A set contains the true class with marginal probability `coverage`, and is small where the
        model is confident. Requires a model returned by `calibrate`.

        Parameters
        ----------
        X
            Rows from the same distribution as the calibration rows.
        coverage
            The requested coverage, in (0, 1).

        Returns
        -------
        list of list of Candidate
            For each row, the predicted class and then the other likely classes, by score.

        Raises
        ------
        InputError
            If the model is not calibrated, or its calibration rows cannot support `coverage`.
        """
        min_probability = compute_probability_threshold(self.content.calibration, coverage)
        candidate_lists = []
        for scored in self.blocks(X):
            # The ranking is by score, so it may differ from the order of the probabilities.
            is_listed = self.scorer.compute_probabilities(scored) >= min_probability
            candidate_lists += self.listed(
                scored, self.scorer.rank_selected_classes(scored, is_listed)
            )
        return candidate_lists

    def codes_of(self, y: Any, n_rows: int) -> Indices:
        """Encode labels as indices into `classes_`, with -1 for an unknown label.

        Parameters
        ----------
        y
            The labels, none of them missing. They are matched in the same way as categories.
        n_rows
            The expected number of labels.
        """
        column = to_column("the labels", y)
        if not n_rows or len(column) != n_rows:
            raise InputError(
                f"X and y must have the same nonzero length, "
                f"got {n_rows} rows and {len(column)} labels"
            )
        if (is_missing := column.categories.codes < 0).any():
            raise InputError(f"row {int(is_missing.argmax()) + 1} has no label")
        cells, codes = column.distinct_cells
        return np.array(find_label_indices(self.content.classes, cells), np.int64)[codes]

    def explain(self, X: Any, k: int | None = 2) -> list[Explanation]:
        """Explain the scores of each row.

        Parameters
        ----------
        X
            Rows with the columns that the rules use.
        k
            The maximum number of candidates per row; None for no limit.

        Returns
        -------
        list of Explanation
            One per row. `str` formats its main terms as text.
        """
        table = to_table(X)
        table = self.read(table) if self.card else table
        ranked = self._rank_rows(table, k, with_main_terms=True)
        reasons = self.reasons(table) if self.card else [()] * len(ranked)
        decisions = repeat(self.content.decision)
        return list(map(Explanation, map(tuple, ranked), reasons, decisions, strict=False))

    def reasons(self, X: Any, predictions: list[Any] | None = None) -> list[tuple[Reason, ...]]:
        """Return the reason codes of a binary scorecard: the columns that contributed most.

        Parameters
        ----------
        X
            Rows with the columns that the scorecard uses.
        predictions
            The class to explain for each row, such as the result of a custom threshold. Defaults
            to the result of `predict`.

        Returns
        -------
        list of tuple of Reason
            Up to four per row, by decreasing contribution.

        Raises
        ------
        InputError
            If the model is not a binary scorecard.
        """
        if self.card is None:
            raise InputError(
                f"reasons requires a two-class scorecard, got method "
                f"{self.content.training.method!r} with {len(self.classes_)} classes"
            )
        table = self.read(X)
        predictions = list(self.predict(table) if predictions is None else predictions)
        return ReasonCodeGenerator(self.content, self.card).compute_reasons(table, predictions)

    @cached_property
    def card(self) -> PointsCard | None:
        """The ranges and points of each column for a binary scorecard; otherwise None."""
        return PointsCard.of(self.content)

    def with_rules(self, text: str) -> Self:
        """Return a copy whose rules are parsed from `text`, such as an edited `str` of this model.

        Parameters
        ----------
        text
            All rules of the new model, one per line. A new rule without a weight gets one that
            outweighs the other rules. A rule list keeps the order of the lines, and ends with
            ``else CLASS``.

        Returns
        -------
        Model
            If anything changed, it has no optimality proofs, validation metrics or calibration.
        """
        return type(self)(replace_rules(self.content, text))

    def save(self, path: FilePath) -> None:
        """Write the model as JSON.

        Parameters
        ----------
        path
            The destination. An existing file is replaced atomically.
        """
        file.write_model(self.content, path)

    def read(self, X: Any, new_values: NewValues | None = None) -> Table:
        """Parse the columns that the rules use, according to the model's schema.

        Parameters
        ----------
        X
            Rows with the columns that the rules use.
        new_values
            A counter of the categories that were not seen in training. If None, a
            `NewValuesWarning` is issued for each column in which they are frequent.
        """
        table = to_table(X)
        if table.is_parsed:
            return table
        table, counter = self.scorer.evaluator.parse_table(table), new_values or NewValues()
        counter.add_table(table)
        if new_values is None:
            for message in counter.format_warnings():
                warnings.warn(message, NewValuesWarning, stacklevel=2)
        return table

    def blocks(self, X: Any) -> Iterator[ScoredBlock]:
        """Score rows block by block, so that memory use does not grow with the row count.

        Parameters
        ----------
        X
            Rows with the columns that the rules use.
        """
        table = to_table(X)
        if table.sparse is None:  # parsing a sparse matrix up front would densify every block
            table = self.read(table)
        yield from self.scorer.score_blocks(table)

    @cached_property
    def _term_selector(self) -> MainTermSelector:
        return MainTermSelector(self.content, self.scorer)

    def listed(
        self, scored: ScoredBlock, top: Indices, *, with_main_terms: bool = False
    ) -> list[list[Candidate]]:
        """Build the candidates of each row, with the rules that fired.

        Parameters
        ----------
        scored
            One block from `blocks`.
        top
            For each row, the class indices to list, padded with -1.
        with_main_terms
            Whether to compute `Candidate.main_terms`.
        """
        scorer, labels = self.scorer, self.content.classes
        rows, ranks = np.nonzero(top >= 0)
        class_indices = top[rows, ranks]
        cells = rows * len(labels) + class_indices

        candidate_by_cell = np.full(scored.scores.size, -1, np.int32)
        candidate_by_cell[cells] = np.arange(len(cells))
        rule_indices, voted_cells = scorer.expand_votes(scored)
        candidate_indices = candidate_by_cell[voted_cells]
        rule_indices, candidate_indices = (
            rule_indices[candidate_indices >= 0],
            candidate_indices[candidate_indices >= 0],
        )
        # A composite key sorts by candidate, and then by decreasing rule weight.
        order = (
            candidate_indices * np.int64(len(self.rules_)) + scorer.weight_ranks[rule_indices]
        ).argsort()
        fired_rules: tuple[Rule, ...] = tuple(
            map(self.content.rules.__getitem__, rule_indices[order].tolist())
        )
        ends = np.bincount(candidate_indices, minlength=len(cells)).cumsum().tolist()

        branch_numbers: Iterable[int | None] = repeat(None)
        if self.content.rule_list:
            numbers_by_row = np.full(len(top), len(self.rules_) + 1)
            capturing_rules, captured_rows = scored.fired
            numbers_by_row[captured_rows] = capturing_rules + 1
            branch_numbers = numbers_by_row[rows].tolist()

        main_terms: Iterable[tuple[Term, ...] | None] = repeat(None)
        if with_main_terms and not self.content.rule_list and len(top):
            main_terms = self._term_selector.select_terms(scored, top[:, 0], cells)

        candidates = map(
            Candidate,
            [labels[class_index] for class_index in class_indices.tolist()],
            scored.scores.reshape(-1)[cells].tolist(),
            [fired_rules[start:end] for start, end in zip([0, *ends], ends, strict=False)],
            scorer.compute_probabilities(scored).reshape(-1)[cells].tolist(),
            (scorer.score_intercepts[class_indices] + 0.0).tolist(),
            (scored.is_default[rows] & (ranks == 0)).tolist(),
            repeat(scorer.voter_count),
            branch_numbers,
            main_terms,
        )
        return [list(islice(candidates, size)) for size in (top >= 0).sum(axis=1).tolist()]
