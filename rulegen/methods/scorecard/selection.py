"""Paths of scorecards for `ModelSelection`: over the penalty, the rule length and the size."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

from rulegen.common.bitsets import Floats
from rulegen.engine.limits import Limits
from rulegen.methods.scorecard.card import Card, CardConfig, Hyperparameters, Snapshot
from rulegen.training.dataset import Dataset
from rulegen.training.folds import Fold
from rulegen.training.model_selection import ModelCandidate, ModelSelection, compute_log_losses

_SCALE_STEP = 0.4
# Below this scale a path continues only while its cards grow by the factor. A lower penalty on the
# same rules mostly scales their coefficients, which calibration does too.
_SMALL_SCALE, _MIN_GROWTH_FACTOR = 0.03, 1.1
_MIN_LOSS_FRACTION = 0.01  # of the loss without rules; a smaller loss is negligible
_COMPLEXITY_MARGIN = 1.2  # standard errors that a path must gain over the additive one
_MIN_GROWTH_GAIN = 0.03  # the fraction of the loss that doubling `max_rules` must remove
_FULL_FRACTION = 0.9  # of `max_rules`
_BINDING_FRACTION = 0.25  # of the rules, which have `max_length` conditions

type Candidate = ModelCandidate[Hyperparameters, Snapshot]


class CardSelection:
    """Selects a card's hyperparameters on `folds`, pricing with the cascade of `config`."""

    def __init__(
        self, config: CardConfig, data: Dataset, folds: Sequence[Fold], limits: Limits
    ) -> None:
        self._config, self._data, self._folds, self._limits = config, data, folds, limits
        self._empty_cards = [Snapshot.create_empty(config, data)] * len(folds)
        self.driver = ModelSelection[Hyperparameters, Snapshot](
            data, folds, compute_log_losses, self._empty_cards, limits
        )

    def select_model(
        self, defaults: Hyperparameters, *, may_add_rules: bool, may_lengthen: bool
    ) -> Candidate:
        """Search the penalty for additive rules, then for longer ones, then double the limits.

        Parameters
        ----------
        defaults
            Its `max_length` and `max_rules` are the initial limits.
        may_add_rules, may_lengthen
            Whether each is doubled while it binds and the validation loss improves.
        """
        max_length, max_rules = defaults.max_length, defaults.max_rules
        profile, driver = self._config.profile, self.driver
        additive = Hyperparameters(profile.additive_penalties, profile.initial_scale, 1, max_rules)
        best_additive = driver.search(self._trace_path(additive, self._empty_cards))
        if max_length > 1 and self._can_improve():
            longer = Hyperparameters(
                profile.interaction_penalties, profile.initial_scale, max_length, max_rules
            )
            path = self._trace_interaction_path(longer, driver.select_model())
            driver.search(path, margin=_COMPLEXITY_MARGIN, min_gain=profile.min_relative_gain)
        is_noisy = best_additive.parameters is None or best_additive.parameters.scale >= 1
        if profile.sparse_penalties and is_noisy and self._can_improve():
            # The best gain on noise grows with the logarithm of the number of searches.
            scale = math.log2(self._data.n_classes)
            sparse = Hyperparameters(profile.sparse_penalties, scale, 1, max_rules)
            driver.search(
                islice(self._trace_path(sparse, self._empty_cards), 1), margin=_COMPLEXITY_MARGIN
            )
        while may_add_rules and self._double_limit("max_rules"):
            pass
        while may_lengthen and self._double_limit("max_length"):
            pass
        return driver.select_model()

    def _can_improve(self) -> bool:
        """Check whether time remains, and the incumbent's validation loss is not negligible."""
        loss = self._sum_losses(self.driver.incumbent.logits)
        return not self.driver.timed_out and loss > _MIN_LOSS_FRACTION * self._null_loss

    @cached_property
    def _null_loss(self) -> float:
        return self._sum_losses([0 * logits for logits in self.driver.incumbent.logits])

    def _sum_losses(self, logits_by_fold: Sequence[Floats]) -> float:
        losses = map(compute_log_losses, self._folds, logits_by_fold, strict=True)
        return float(sum(fold_losses.sum() for fold_losses in losses))

    def _trace_interaction_path(
        self, parameters: Hyperparameters, additive: Candidate
    ) -> Iterator[Candidate]:
        """Yield candidates with longer rules, starting near the scale of `additive`."""
        profile = self._config.profile
        if additive.parameters is None:
            return self._trace_path(parameters, self._empty_cards)
        scale = additive.parameters.scale
        if profile.min_relative_gain:  # so large a gain shows in the first candidate
            return islice(
                self._trace_path(replace(parameters, scale=scale), additive.fold_models), 1
            )
        starts = additive.fold_models
        if profile.restarts_multiclass and self._data.n_classes > 2:
            starts = self._empty_cards
        scale = min(max(scale / _SCALE_STEP, 1.0), parameters.scale)
        return self._trace_path(replace(parameters, scale=scale), starts)

    def _double_limit(self, name: str) -> bool:
        """Double the incumbent's limit `name` if it binds; return whether the result is better."""
        incumbent = self.driver.select_model()
        parameters = incumbent.parameters
        if parameters is None or not self._can_improve():
            return False
        lengths = [
            len(entry.conjunction) for card in incumbent.fold_models for entry in card.entries
        ]
        if name == "max_rules":
            is_binding = len(lengths) >= _FULL_FRACTION * parameters.max_rules * len(self._folds)
        else:
            longest_count = lengths.count(parameters.max_length)
            is_binding = parameters.max_length > 1 and longest_count > _BINDING_FRACTION * len(
                lengths
            )
        if not is_binding:
            return False
        doubled = replace(parameters, **{name: 2 * getattr(parameters, name)})
        path = islice(self._trace_path(doubled, incumbent.fold_models), 1)
        self.driver.search(path, margin=_COMPLEXITY_MARGIN, min_gain=_MIN_GROWTH_GAIN)
        return self.driver.incumbent is not incumbent

    def _trace_path(
        self, parameters: Hyperparameters, starts: Sequence[Snapshot]
    ) -> Iterator[Candidate]:
        """Yield warm-started candidates of falling penalty."""
        profile, cards = self._config.profile, _load_cards(self._config, self._folds, starts)
        is_additive = parameters.max_length == 1
        limits_by_task = profile.additive_limits if is_additive else profile.interaction_limits
        work_limits = limits_by_task[self._data.n_classes > 2]
        previous_rule_count = 0
        while True:
            for card in cards:
                card.generate_rules(parameters, work_limits, self._limits)
            yield _build_candidate(self._folds, parameters, cards)
            rule_count = sum(len(card.master.entries) for card in cards)
            is_growing = rule_count > _MIN_GROWTH_FACTOR * previous_rule_count
            if parameters.scale < _SMALL_SCALE and not is_growing:
                return
            previous_rule_count = rule_count
            parameters = replace(parameters, scale=_SCALE_STEP * parameters.scale)


def evaluate_cards(
    config: CardConfig,
    folds: Sequence[Fold],
    parameters: Hyperparameters | None,
    snapshots: Sequence[Snapshot],
) -> Candidate:
    """Return the candidate that has one of `snapshots` in each of `folds`."""
    return _build_candidate(folds, parameters, _load_cards(config, folds, snapshots))


def _load_cards(
    config: CardConfig, folds: Sequence[Fold], snapshots: Sequence[Snapshot]
) -> list[Card]:
    pairs = zip(folds, snapshots, strict=True)
    return [Card(config, fold.data, snapshot) for fold, snapshot in pairs]


def _build_candidate(
    folds: Sequence[Fold], parameters: Hyperparameters | None, cards: Sequence[Card]
) -> Candidate:
    pairs = zip(cards, folds, strict=True)
    logits = [card.master.fit.compute_logits(fold.validation_rows) for card, fold in pairs]
    return ModelCandidate(parameters, [card.take_snapshot() for card in cards], logits)
