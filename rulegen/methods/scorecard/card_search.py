"""Select hyperparameters, then run the final solve: column generation, or local search."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from rulegen.engine.finalizing import GENERATION_TIME_FRACTION
from rulegen.engine.limits import Limits
from rulegen.engine.result import Result, Stop
from rulegen.engine.stopping import Callback
from rulegen.methods.scorecard.card import Card, CardConfig, Hyperparameters, Snapshot
from rulegen.methods.scorecard.logistic import LogisticCard
from rulegen.methods.scorecard.postprocessing import average_cards
from rulegen.methods.scorecard.profiles import COLD_START_LIMITS
from rulegen.methods.scorecard.selection import Candidate, CardSelection, evaluate_cards
from rulegen.methods.scorecard.small_card import SmallCardSearch
from rulegen.pricing.cascade import Cascade
from rulegen.training.dataset import Dataset
from rulegen.training.folds import Fold
from rulegen.training.model_selection import SELECTION_TIME_FRACTION

_COLD_START_SWEEPS, _REFIT_SWEEPS = 50, 5  # of coordinate descent; a refit follows sampling


class CardSolution(NamedTuple):
    """A card for all rows, with the candidate that cross-validates it, if there are folds."""

    card: Snapshot
    candidate: Candidate | None
    max_length: int
    result: Result | None
    timed_out: bool
    penalized_loss: float


@dataclass(frozen=True, eq=False, kw_only=True)
class CardSearch:
    """Finds rules on `sample` and fits their coefficients on all `data`.

    Attributes
    ----------
    defaults
        The hyperparameters without selection, and the initial limits with it.
    selects_hyperparameters
        Whether `folds` choose the hyperparameters; otherwise they only evaluate `defaults`.
    may_add_rules, may_lengthen
        Whether selection may exceed the limits in `defaults`.
    """

    config: CardConfig
    selection_cascade: Cascade
    data: Dataset
    sample: Dataset
    folds: Sequence[Fold]
    defaults: Hyperparameters
    selects_hyperparameters: bool
    may_add_rules: bool
    may_lengthen: bool
    callbacks: Sequence[Callback]

    def run_column_generation(self, limits: Limits) -> CardSolution:
        """Generate rules, warm-started from the mean of the selected cards if there are any."""
        config, sample, parameters = self.config, self.sample, self.defaults
        selection_limits = limits.share(SELECTION_TIME_FRACTION)
        candidate = self._cross_validate(selection_limits) if self.folds else None
        timed_out = bool(self.folds) and selection_limits.expired
        start, work_limits, sweeps = None, COLD_START_LIMITS, _COLD_START_SWEEPS
        if self.selects_hyperparameters and candidate is not None:
            start = average_cards(candidate.fold_models)
            if candidate.parameters is None:
                loss = Card(config, self.data, start).master.compute_penalized_loss()
                return CardSolution(start, candidate, 1, None, timed_out, loss)
            max_rule_length = max((len(entry.conjunction) for entry in start.entries), default=1)
            parameters = replace(candidate.parameters, max_length=max_rule_length)
            work_limits, sweeps = config.profile.final_limits, config.profile.final_sweeps

        card = Card(config, sample, start)
        run = card.generate_rules(
            parameters, work_limits, limits.share(GENERATION_TIME_FRACTION), self.callbacks
        )
        card.master.prune_rules()
        if sample is not self.data:
            penalties, sweeps = card.master.penalties, _REFIT_SWEEPS
            card = Card(config, self.data, card.take_snapshot())
            card.master.penalties = penalties
        refit_limits = limits.overtime.share(0.5)
        card.master.run_coordinate_descent(refit_limits, sweeps)
        loss = card.master.fit.compute_loss()
        result = Result(loss, 0.0, run.objective, run.stop, run.iterations, 0.0, reason=run.reason)
        timed_out |= run.stop is Stop.TIME_LIMIT or refit_limits.expired
        penalized_loss = card.master.compute_penalized_loss()
        return CardSolution(
            card.take_snapshot(),
            candidate,
            parameters.max_length,
            result,
            timed_out,
            penalized_loss,
        )

    def run_local_search(self, limits: Limits) -> CardSolution:
        """Fit a two-class card of a few conditions. Selection compares it with the empty card."""
        sample, max_length = self.sample, self.defaults.max_length
        search = SmallCardSearch(
            config=self.config,
            selection_cascade=self.selection_cascade,
            data=sample,
            penalty=self.defaults.scale,
            max_length=max_length,
            callbacks=self.callbacks,
        )
        search_limits = limits.share(1 - SELECTION_TIME_FRACTION if self.folds else 1)
        card = search.find_card(search_limits)
        timed_out, candidate = search_limits.expired, None
        if self.folds:
            fold_searches = (
                replace(search, data=fold.data, is_full_search=False) for fold in self.folds
            )
            cards = [fold_search.find_card(limits).take_snapshot() for fold_search in fold_searches]
            # Folds that timed out give no valid estimate.
            if not limits.expired:
                candidate = evaluate_cards(self.config, self.folds, self.defaults, cards)
        if self.selects_hyperparameters and candidate is not None:
            driver = CardSelection(self.config, sample, self.folds, limits).driver
            driver.search([candidate])
            candidate = driver.select_model()
        if candidate is not None and candidate.parameters is None:
            card = LogisticCard.from_rules(self.data, card.ridge)
        elif sample is not self.data and not sample.monotone.classes:
            card = LogisticCard.from_rules(self.data, card.ridge, card.rules).fit_coefficients()
        elif sample is not self.data:  # a coefficient must not change its sign
            card = LogisticCard.from_snapshot(
                self.data, card.ridge, card.take_snapshot()
            ).fit_coefficients(free_count=1)
        stop = Stop.TIME_LIMIT if timed_out else Stop.STALLED
        result = Result(card.objective, 0.0, card.objective, stop, tuple(search.iterations), 0.0)
        max_rule_length = max(map(len, card.rules), default=1)
        return CardSolution(
            card.take_snapshot(),
            candidate,
            max_rule_length,
            result,
            timed_out or limits.expired,
            search.compute_cost(card),
        )

    def _cross_validate(self, limits: Limits) -> Candidate | None:
        config = replace(self.config, cascade=self.selection_cascade)
        if self.selects_hyperparameters:
            return CardSelection(config, self.sample, self.folds, limits).select_model(
                self.defaults, may_add_rules=self.may_add_rules, may_lengthen=self.may_lengthen
            )
        snapshots = []
        for fold in self.folds:
            card = Card(config, fold.data)
            card.generate_rules(self.defaults, COLD_START_LIMITS, limits)
            snapshots.append(card.take_snapshot())
        if limits.expired:  # unfinished cards would give a wrong estimate and calibration
            return None
        return evaluate_cards(config, self.folds, self.defaults, snapshots)
