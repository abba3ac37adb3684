"""Select hyperparameters by cross-validation. Every method uses this one driver."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rulegen.common.bitsets import Floats
from rulegen.engine.limits import Limits
from rulegen.model.validation_metrics import log_softmax
from rulegen.training.dataset import Dataset
from rulegen.training.folds import Fold
from rulegen.training.independence_test import SMALL_SAMPLE_ROWS, has_label_dependence

SELECTION_TIME_FRACTION = 0.5  # of a time limit

# Margins are in standard errors of the paired difference between two validation losses.
TIE_MARGIN = 0.3  # a smaller gain is a tie, which the simpler candidate wins
_STEP_MARGIN = 0.2  # the same for each step along one path
_NOISE_MARGIN = 2.4  # over the empty model, if the training rows show no signal
_SMALL_SAMPLE_MARGIN = -1.0  # a fold of a small sample learns much less than all its rows do
_MIN_CLASS_WEIGHT = 1e-9  # keeps the logarithm finite for a class that a fold lacks

# Maps a fold and the logits of its validation rows to each row's weighted loss.
type Loss = Callable[[Fold, Floats], Floats]


@dataclass(frozen=True, eq=False)
class ModelCandidate[Parameters, FoldModel]:
    """One hyperparameter setting, fitted in every fold.

    Attributes
    ----------
    parameters
        The hyperparameters for the final solve; None for the model without rules.
    fold_models
        The model of each fold.
    logits
        For each fold, validation rows by classes: the scores beyond the log class weights. They
        are all zero for a model without rules.
    """

    parameters: Parameters | None
    fold_models: Sequence[FoldModel]
    logits: Sequence[Floats]

    @cached_property
    def is_empty(self) -> bool:
        """Whether the logits are constant in every fold."""
        return not any(np.ptp(logits, axis=0).any() for logits in self.logits)


def compute_log_losses(fold: Fold, logits: Floats) -> Floats:
    """Return the weighted log loss of each validation row of `fold`."""
    log_probabilities = log_softmax(logits + _compute_log_prior(fold))
    return (
        -fold.validation_weights
        * log_probabilities[np.arange(len(logits)), fold.validation_classes]
    )


def compute_errors(fold: Fold, logits: Floats) -> Floats:
    """Return the weight of each misclassified validation row of `fold`, and 0 for the others."""
    predictions = (logits + _compute_log_prior(fold)).argmax(axis=1)
    return fold.validation_weights * (predictions != fold.validation_classes)


def _compute_log_prior(fold: Fold) -> Floats:
    return np.log(fold.data.class_weights.clip(min=_MIN_CLASS_WEIGHT))


class ModelSelection[Parameters, FoldModel]:
    """Scores paths of candidates on the validation rows, and keeps the best candidate.

    Parameters
    ----------
    data, folds
        All training rows, and at least one fold of them.
    loss
        Such as `compute_log_losses` or `compute_errors`.
    empty_models
        Each fold's model without rules, which wins unless a candidate is significantly better.
    limits
        Once they expire, no further candidate is requested.
    step_margin
        The standard errors that each step along a path must gain.

    Attributes
    ----------
    incumbent
        The best candidate so far, before any comparison with the empty model.
    timed_out
        Whether `limits` stopped a path early.
    """

    def __init__(
        self,
        data: Dataset,
        folds: Sequence[Fold],
        loss: Loss,
        empty_models: Sequence[FoldModel],
        limits: Limits,
        *,
        step_margin: float = _STEP_MARGIN,
    ) -> None:
        self._step_margin = step_margin
        self._data, self._folds, self._loss, self._limits = data, folds, loss, limits
        self._losses: dict[ModelCandidate[Parameters, FoldModel], Floats] = {}
        zeros = [np.zeros((len(fold.validation_rows), data.n_classes)) for fold in folds]
        self._empty = ModelCandidate[Parameters, FoldModel](None, empty_models, zeros)
        self.incumbent = self._empty
        self.timed_out = False

    def search(
        self,
        path: Iterable[ModelCandidate[Parameters, FoldModel]],
        *,
        max_stall_steps: int = 1,
        margin: float = TIE_MARGIN,
        min_gain: float = 0.0,
    ) -> ModelCandidate[Parameters, FoldModel]:
        """Follow `path` while its validation loss falls, and update `incumbent`.

        Parameters
        ----------
        path
            Candidates from simple to complex. A generator can warm-start each from the last.
        max_stall_steps
            Stop after this many nonempty candidates in a row that do no better than a tie.
        margin
            The standard errors by which the path's winner must beat `incumbent`. A path that is
            simpler than the incumbent's takes a negative margin, so that it wins ties.
        min_gain
            The fraction of the loss of `incumbent` that the path's winner must also remove.

        Returns
        -------
        ModelCandidate
            The path's winner: its simplest candidate that ties with its best.
        """
        candidates: list[ModelCandidate[Parameters, FoldModel]] = []
        best, stall_steps = self._empty, 0
        for candidate in path:
            if not candidate.is_empty:
                candidates.append(candidate)
                stall_steps += 1
                if best is self._empty or self.is_better(candidate, best, TIE_MARGIN):
                    stall_steps = 0
                if best is self._empty or self.is_better(candidate, best, 0.0):
                    best = candidate
            self.timed_out |= self._limits.expired
            if stall_steps >= max_stall_steps or self.timed_out:
                break
        winner = self._find_simplest_tie(candidates, best)
        if margin < 0:
            is_accepted = not self.is_better(self.incumbent, winner, -margin)
        else:
            is_accepted = self.is_better(winner, self.incumbent, margin)
        if min_gain:
            max_loss = (1 - min_gain) * self._get_losses(self.incumbent).sum()
            is_accepted &= bool(self._get_losses(winner).sum() < max_loss)
        if winner is not self._empty and (is_accepted or self.incumbent is self._empty):
            self.incumbent = winner
        self._losses.clear()  # it would keep every candidate's models alive
        return winner

    def select_model(self) -> ModelCandidate[Parameters, FoldModel]:
        """Return `incumbent` if it beats the model without rules, and otherwise that model."""
        if self.is_better(self.incumbent, self._empty, _NOISE_MARGIN):
            return self.incumbent
        # All rows together show a weak dependence that the validation rows cannot confirm.
        margin = _SMALL_SAMPLE_MARGIN if self._data.n_rows < SMALL_SAMPLE_ROWS else TIE_MARGIN
        has_gain = self.is_better(self.incumbent, self._empty, margin)
        return self.incumbent if has_gain and has_label_dependence(self._data) else self._empty

    def is_better(
        self,
        candidate: ModelCandidate[Parameters, FoldModel],
        other: ModelCandidate[Parameters, FoldModel],
        margin: float,
    ) -> bool:
        """Check whether `candidate` has a lower loss than `other` by `margin` standard errors."""
        gains = self._get_losses(other) - self._get_losses(candidate)
        return bool(gains.sum() > margin * self._compute_standard_error(gains))

    def _find_simplest_tie(
        self,
        path: Sequence[ModelCandidate[Parameters, FoldModel]],
        best: ModelCandidate[Parameters, FoldModel],
    ) -> ModelCandidate[Parameters, FoldModel]:
        """Return the first candidate that `best` does not beat by `step_margin` for each step."""
        best_index = path.index(best) if path else 0
        for index, candidate in enumerate(path[:best_index]):
            if not self.is_better(best, candidate, self._step_margin * (best_index - index)):
                return candidate
        return best

    def _get_losses(self, candidate: ModelCandidate[Parameters, FoldModel]) -> Floats:
        if candidate not in self._losses:
            by_fold = map(self._loss, self._folds, candidate.logits, strict=True)
            self._losses[candidate] = np.concatenate(list(by_fold))
        return self._losses[candidate]

    def _compute_standard_error(self, gains: Floats) -> float:
        """Estimate the standard error of ``gains.sum()``, if the true gain is zero."""
        data, rows = self._data, np.concatenate([fold.validation_rows for fold in self._folds])
        if data.repeats.has_frequency_weights:
            weights = np.concatenate([fold.validation_weights for fold in self._folds])
            return math.sqrt(gains**2 @ (data.class_factors[data.labels.codes[rows]] / weights))
        units = rows if data.splitter.units is None else data.splitter.units[rows]
        unit_gains = np.bincount(units - units.min(), gains)
        return math.sqrt(np.square(unit_gains).sum())
