"""Convert the votes of patterns to probabilities, by cross-validation."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from rulegen.common.bitsets import Floats, Indices, unpack
from rulegen.engine.limits import Limits
from rulegen.methods.lad.ensemble import Ensemble
from rulegen.model.content import ProbabilityCalibration
from rulegen.model.validation_metrics import Validation
from rulegen.pricing.matrix import Conjunction
from rulegen.training.calibration import calibrate_logits
from rulegen.training.dataset import Dataset
from rulegen.training.fit_result import Learnt
from rulegen.training.folds import Fold, make_folds
from rulegen.training.rule_weights import FoldResults, RulesByClass, fit_rule_weights

_SMALL_DATA_FOLD_COUNT = 3
# The fraction of the anchors that a fold tries, so that calibration costs less than two fits.
_ANCHOR_FRACTION, _LARGE_DATA_ANCHOR_FRACTION = 0.4, 0.3
_LARGE_DATA_ROWS = 7_500
_VOTE_UNITS = (0.3, 0.01)  # these make the logits nearly linear, and logarithmic, in the votes
_INTERCEPT_PENALTY = 2.0  # in nats, in addition to the 0.5 that each intercept gains by chance
_SCALE_PRECISION = 0.01  # a weak prior, because votes have no natural scale
_RIDGE = 0.5  # strong, because patterns are nearly pure on the training rows

type FoldEnsembles = Sequence[tuple[Fold, Ensemble]]


def cross_validate(
    fit_ensemble: Callable[[Dataset, Limits, float], Ensemble], data: Dataset, limits: Limits
) -> tuple[FoldEnsembles, bool]:
    """Fit a fraction of the patterns in each fold, and report whether a timeout occurred.

    A fold is omitted if it is unfinished at the deadline, or timed out without any pattern.
    """
    folds, results, timed_out = (
        make_folds(data, small_data_fold_count=_SMALL_DATA_FOLD_COUNT),
        [],
        False,
    )
    fraction = _LARGE_DATA_ANCHOR_FRACTION if data.n_rows >= _LARGE_DATA_ROWS else _ANCHOR_FRACTION
    if data.splitter.has_groups or data.splitter.times is not None or data.splitter.is_user_defined:
        fraction = 1.0  # fewer patterns would understate the metrics of a user-defined split
    limits = replace(limits, last_moment=limits.deadline)  # calibration needs the grace period
    for index, fold in enumerate(folds):
        if limits.expired:
            break
        training_data = fold.data.take(np.flatnonzero(fold.data.weights))
        ensemble = fit_ensemble(training_data, limits.share(1 / (len(folds) - index)), fraction)
        timed_out |= ensemble.timed_out
        if not limits.expired and (any(ensemble.pattern_counts) or not ensemble.timed_out):
            results.append((fold, ensemble))
    return results, timed_out or limits.expired


def calibrate_votes(
    data: Dataset, fold_results: FoldEnsembles, limits: Limits
) -> tuple[ProbabilityCalibration | None, Validation | None]:
    """Fit the calibration of the votes and compute its metrics; both are None without folds."""
    if not fold_results:
        return None, None
    folds = [fold for fold, _ in fold_results]
    fold_votes = [_sum_votes(*pair) for pair in fold_results]
    predictions = [
        _predict_classes(votes, int(data.class_weights.argmax())) for votes in fold_votes
    ]
    candidates = []
    for unit in _VOTE_UNITS:
        logits = [np.log1p(votes.sum(axis=0) / unit) for votes in fold_votes]
        for fit_intercepts in (False,) if limits.expired else (False, True):
            result = calibrate_logits(
                data,
                folds,
                logits,
                predictions=predictions,
                scale_precision=_SCALE_PRECISION,
                fit_intercepts=fit_intercepts,
            )
            # Free intercepts can make the most probable class differ from the predicted one.
            penalty = _INTERCEPT_PENALTY + data.n_classes / 2 if fit_intercepts else 0
            candidates.append((result.total_loss + penalty, unit, result))
    _, unit, ((scale, intercepts), validation, _) = min(candidates, key=lambda item: item[0])
    intercepts = (intercepts - intercepts.max()).round(3)
    return ProbabilityCalibration(
        tuple(intercepts.tolist()), float(f"{scale:.4g}"), unit
    ), validation


def fit_votes(
    data: Dataset, ensemble: Ensemble, fold_results: FoldEnsembles, limits: Limits
) -> Learnt:
    """Fit the weights of all classes' patterns jointly, under the log loss.

    The paper gives every class the same total vote. Among hundreds of imbalanced classes, one
    spurious pattern of a rare class then outvotes many reliable ones of a frequent class.
    """
    patterns = _get_patterns(ensemble)
    fold_patterns = FoldResults(
        [fold for fold, _ in fold_results], [_get_patterns(result) for _, result in fold_results]
    )
    ranking = fit_rule_weights(data, patterns, fold_patterns, limits, _RIDGE)
    return Learnt(
        rules=ranking.make_rules(data, patterns),
        base=ranking.intercepts.tolist(),
        odds=ranking.odds,
        validation=ranking.validation,
        timed_out=ranking.timed_out,
    )


def _get_patterns(ensemble: Ensemble) -> RulesByClass:
    return dict(enumerate(map(list, ensemble.votes[0])))


def _sum_votes(fold: Fold, ensemble: Ensemble) -> Floats:
    """Return the votes on the validation rows, of shape (voters, rows, classes)."""
    literals = fold.data.literals.take_rows(fold.validation_rows)

    def sum_weights(weights: dict[Conjunction, float]) -> Floats:
        fires = unpack(literals.covers(list(weights)), literals.n_rows)
        return np.array(list(weights.values())) @ fires

    votes = [list(map(sum_weights, by_class)) for by_class in ensemble.votes]
    return np.array(votes).transpose(0, 2, 1)


def _predict_classes(votes: Floats, default_class: int) -> Indices:
    voter_predictions = np.where(votes.any(axis=2), votes.argmax(axis=2), default_class)
    return (voter_predictions[:, :, None] == np.arange(votes.shape[2])).sum(axis=0).argmax(axis=1)
