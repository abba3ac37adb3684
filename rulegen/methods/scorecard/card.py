"""The master problem and the pricing of one scorecard, on one set of rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rulegen.common.bitsets import Floats
from rulegen.engine.column_generation import Relaxation, generate_columns
from rulegen.engine.limits import Limits
from rulegen.engine.stopping import AnyOf, Callback, LevelledOff, MaxIterations
from rulegen.formulations.logistic.softmax import SignedRule, SoftmaxFit
from rulegen.methods.scorecard.master import CardDuals, CardMaster, Penalties
from rulegen.methods.scorecard.pricing import CardPricing, Direction
from rulegen.methods.scorecard.profiles import Profile, WorkLimits
from rulegen.pricing.cascade import Cascade
from rulegen.training.dataset import Dataset
from rulegen.training.labels import ClassGroup
from rulegen.training.parallel import get_worker_count

# An iteration admits at most this fraction of `max_rules`; batch pricing finds more good rules.
_ADMITTED_FRACTION, _BATCH_ADMITTED_FRACTION, _MIN_ADMITTED = 1 / 8, 1 / 4, 4


@dataclass(frozen=True)
class Hyperparameters:
    """The values that selection chooses. The effective penalties are `penalties` times `scale`."""

    penalties: Penalties
    scale: float
    max_length: int
    max_rules: int


class Snapshot(NamedTuple):
    """A card's rules and their weights, from which another card can start.

    Attributes
    ----------
    intercepts
        The intercepts, relative to the log prior of each class.
    unit
        If given, every weight is an integer multiple of it.
    """

    entries: list[SignedRule]
    weights: Floats
    noise: Floats
    intercepts: Floats
    unit: float | None = None

    @classmethod
    def create_empty(cls, config: CardConfig, data: Dataset) -> Snapshot:
        """Return the card without rules."""
        target_count = data.n_classes + len(config.groups)
        return cls([], np.zeros(0), np.zeros(target_count), np.zeros(data.n_classes))


@dataclass(frozen=True, eq=False, kw_only=True)
class CardConfig:
    """The configuration that is common to all the cards of one fit."""

    groups: Sequence[ClassGroup]
    cascade: Cascade
    max_rules: int
    max_conditions: int | None
    profile: Profile
    needs_support: bool  # whether every rule needs a support of over one row
    n_jobs: int | None


class Card:
    """A card on the rows of `data` that have weight, empty or started from a snapshot."""

    def __init__(self, config: CardConfig, data: Dataset, start: Snapshot | None = None) -> None:
        groups = [group.class_indices for group in config.groups]
        fit = SoftmaxFit(
            data.labels.codes,
            data.weights,
            groups,
            None if start is None else start.intercepts,
            get_worker_count(config.n_jobs),
        )
        self.master = CardMaster(
            data.literals, fit, config.profile.penalties, config.max_rules, config.max_conditions
        )
        self.master.needs_support = config.needs_support
        if start is not None:
            self.master.warm_start(start.entries, start.weights, start.noise)
        # With two classes, a negative coefficient for one equals a positive one for the other.
        signs = (1.0, -1.0) if data.n_classes > 2 else (1.0,)
        self.pricing = CardPricing(
            literals=data.literals,
            y_encoded=data.labels.codes,
            cascade=config.cascade,
            penalties=self.master.penalties,
            max_length=1,
            directions=[
                Direction(target, sign) for target in range(len(fit.targets)) for sign in signs
            ],
            target_names=[*data.labels.names, *(group.name for group in config.groups)],
            has_sparse_literals=config.profile.has_sparse_literals,
            is_monotone=bool(data.monotone.classes),
            n_jobs=config.n_jobs,
            get_usable_mask=lambda direction: data.monotone.get_allowed_mask(
                fit.targets[direction.target], direction.sign
            ),
        )

    def generate_rules(
        self,
        parameters: Hyperparameters,
        work_limits: WorkLimits,
        limits: Limits,
        callbacks: Sequence[Callback] = (),
    ) -> Relaxation[CardDuals]:
        """Run column generation with `parameters`, warm-started from the current rules."""
        master, pricing = self.master, self.pricing
        master.penalties = pricing.penalties = parameters.penalties.scale_penalties(
            parameters.scale
        )
        master.max_rules, pricing.max_length = parameters.max_rules, parameters.max_length
        admitted_count = min(_ADMITTED_FRACTION * master.max_rules, 2 * len(master.fit.targets))
        if pricing.has_sparse_literals:
            admitted_count = _BATCH_ADMITTED_FRACTION * master.max_rules
        master.max_admitted = max(int(admitted_count), work_limits.min_admitted, _MIN_ADMITTED)
        pricing.restart_pricing(work_limits)
        stop = AnyOf(
            MaxIterations(work_limits.max_iterations),
            LevelledOff(work_limits.max_stall_iterations, work_limits.min_improvement),
        )
        return generate_columns(master, pricing, limits, stop, callbacks, bound=0.0)

    def take_snapshot(self) -> Snapshot:
        """Return a copy of the current rules, weights and intercepts."""
        master, fit = self.master, self.master.fit
        return Snapshot(
            list(master.entries),
            fit.terms.weights.copy(),
            master.noise.copy(),
            fit.intercept_offsets,
        )
