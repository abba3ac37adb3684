"""The base class of rule learning methods, which runs the stages of a fit."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from rulegen.backends.stack import Stack
from rulegen.binarization.candidates import CandidateConditions, ConditionSettings
from rulegen.binarization.cuts import Target
from rulegen.common.settings import (
    check_settings,
)
from rulegen.data.table import Table
from rulegen.engine.clock import clock
from rulegen.engine.interrupt import defer_unsafe_interrupts
from rulegen.engine.limits import Limits
from rulegen.engine.stopping import Callback
from rulegen.errors import InputError
from rulegen.fitted_model import Model
from rulegen.model.content import RateTarget
from rulegen.model.rule import Label, Rule
from rulegen.pricing.precompilation import precompile_in_background
from rulegen.training.assembly import assemble_fit
from rulegen.training.dataset import Dataset
from rulegen.training.decision_threshold import ThresholdSearch
from rulegen.training.fit_result import Fit, Learnt, PreparedData
from rulegen.training.monotone import Monotone
from rulegen.training.preparation import TrainingRows, prepare_training_rows
from rulegen.training.shared_settings import SharedSettings
from rulegen.training.split_columns import parse_split_columns
from rulegen.training.user_rules import (
    apply_user_conditions,
    check_required_rules,
    make_forbidden_predicate,
)

_SEED_LIMIT = 2**31  # a drawn seed fits a signed 32-bit integer


def get_default_pricers(*, dense: bool) -> list[str]:
    """Return the default pricer cascade: for thresholds if `dense`, and otherwise for words."""
    return ["beam", "bitset"] if dense else ["bitset"]


@dataclass(kw_only=True, eq=False, repr=False)
class Method(SharedSettings):
    """The base class of methods, with their shared settings. Subclasses implement `learn`."""

    name: ClassVar[str]  # the value of --method
    # The settings of the method's paper, if any. The binarizer's are a nested dict.
    published: ClassVar[Mapping[str, Any] | None] = None

    @classmethod
    def as_published(cls, **overrides: Any) -> Self:
        """Create an instance with the settings of the method's paper.

        Parameters
        ----------
        **overrides
            Settings that replace the paper's.

        Raises
        ------
        InputError
            If the method has no `published` settings.
        """
        if cls.published is None:
            raise InputError(f"the method {cls.name} has no published settings")
        binarizer = cls.new_binarizer(**cls.published["binarizer"])
        return cls(**{**cls.published, "binarizer": binarizer, **overrides})

    @staticmethod
    def new_binarizer(**settings: Any) -> ConditionSettings:
        """Create a value for the setting `binarizer`.

        Parameters
        ----------
        **settings
            The settings of the binarizer.
        """
        return ConditionSettings(**settings)

    def backends(self, *, dense: bool) -> Stack:
        """Create the backends of a fit.

        By default, the settings `master`, `pricer` and `finalizer` name them, if they exist.

        Parameters
        ----------
        dense
            True for data with thresholds, and False for data with words.
        """
        pricer = getattr(self, "pricer", None) or get_default_pricers(dense=dense)
        return Stack.of(pricer, getattr(self, "master", None), getattr(self, "finalizer", None))

    def learn(self, data: Dataset, backends: Stack, limits: Limits) -> Learnt:
        """Learn rules. This is the only method that a subclass must implement.

        Parameters
        ----------
        data
            The training rows, as literals, labels and weights.
        backends
            The result of `backends`. They are closed afterwards.
        limits
            When they expire, return the incumbent, with `timed_out` set.

        Returns
        -------
        Learnt
            The rules and intercepts, from which the model is assembled.
        """
        raise NotImplementedError

    @property
    def callbacks(self) -> list[Callback]:
        """The user's callback, as `generate_columns` takes it."""
        return [] if self.callback is None else [self.callback]

    @property
    def holds_rows_back(self) -> bool:
        """Whether the method cross-validates, so that cuts must not leak validation labels."""
        return False

    @property
    def watched_columns(self) -> Sequence[str]:
        """Columns whose values `learn` needs as `Dataset.watched`, such as protected groups."""
        return ()

    def with_held_out(self, model: Model, table: Table, labels: Any) -> Model:
        """Return the model with any method-specific test-set metrics added to its record.

        Parameters
        ----------
        model
            The fitted model.
        table, labels
            The test rows and their labels.
        """
        return model

    def given_rules(
        self, offer: CandidateConditions, classes: Sequence[Label]
    ) -> tuple[list[Rule], list[Rule]]:
        """Return the user's required rules and warm-start rules.

        Parameters
        ----------
        offer
            The candidate conditions, with the schema for parsing the rules.
        classes
            The class labels.
        """
        return [], []

    def check_settings(self) -> None:
        """Raise an error for invalid settings or unusable backends, before any data is read."""
        check_settings(self)
        if self.target_recall is not None and self.alert_rate is not None:
            raise InputError(
                "target_recall and alert_rate are mutually exclusive, "
                f"got {self.target_recall} and {self.alert_rate}"
            )
        self.backends(dense=False)

    def condition_settings(self) -> ConditionSettings:
        """Return a copy of `binarizer` with this method's `text` and `n_jobs`."""
        if not isinstance(self.binarizer, ConditionSettings | None):
            raise InputError(f"binarizer must be a rulegen.Binarizer, got {self.binarizer!r}")
        binarizer = self.binarizer or ConditionSettings()
        values = {field.name: getattr(binarizer, field.name) for field in fields(binarizer)}
        text = binarizer.text if self.text is None else self.text
        return replace(ConditionSettings(**values), text=text, n_jobs=self.n_jobs)

    @defer_unsafe_interrupts()
    def train(
        self,
        table: Table,
        y: Any,
        sample_weight: Any = None,
        watch: Callable[[Stack], Stack] | None = None,
        *,
        groups: Any = None,
        times: Any = None,
    ) -> Fit:
        """Fit a model without scikit-learn: `prepare`, `learn`, then `assemble`.

        Parameters
        ----------
        table, y, sample_weight
            The rows, their labels, and optional weights.
        watch
            Maps the method's backends to those that the fit uses.
        groups, times
            The values that constrain the splits: see the estimators' `fit`.

        Returns
        -------
        Fit
            The model, with the result of `learn` and the training data.
        """
        self.check_settings()
        limits = Limits.after(self.time_limit)
        warm_ups = (
            ()
            if self.n_jobs == 1
            else self._list_warm_ups(has_text=bool(self.text) or table.is_text_list)
        )

        def fit_model(method: Method, weights: Any, limits: Limits) -> Fit:
            prepared = method.prepare(table, y, weights, limits, groups=groups, times=times)
            with clock.suspend():
                backends = method.backends(dense=prepared.data.is_dense)
            with closing(backends):
                learnt = method.learn(prepared.data, watch(backends) if watch else backends, limits)
            return method.assemble(prepared, learnt)

        with precompile_in_background(warm_ups, show_notice=self.verbose):
            if (rate := self.target_recall or self.alert_rate) is None:
                return fit_model(self, sample_weight, limits)
            target: RateTarget = "target_recall" if self.target_recall else "alert_rate"
            rows = self._prepare_rows(table, y, sample_weight, groups, times)
            search = ThresholdSearch.from_rows(
                target, float(rate), rows, table, sample_weight, self._resolve_seed()
            )
            # Without a split of the training rows, model selection needs the default folds.
            cv = None if search.exhausts_custom_splits else self.cv

            def fit_weighted_model(weights: Any, class_weight: Any, limits: Limits) -> Fit:
                # The rows of dropped classes already have weight 0.
                method = replace(self, class_weight=class_weight, min_class_size=1, cv=cv)
                return fit_model(method, weights, limits)

            return search.find_fit(fit_weighted_model, self.class_weight, limits)

    def _prepare_rows(
        self, table: Table, y: Any, sample_weight: Any, groups: Any, times: Any
    ) -> TrainingRows:
        return prepare_training_rows(
            table,
            y,
            sample_weight,
            parse_split_columns(table, groups, times),
            cv=self.cv,
            conditions=self.condition_settings(),
            min_class_size=self.min_class_size,
            class_weight=self.class_weight,
            watched=self.watched_columns,
            sort_rows=self.sort_rows,
        )

    def prepare(
        self,
        table: Table,
        y: Any,
        sample_weight: Any,
        limits: Limits,
        *,
        groups: Any = None,
        times: Any = None,
    ) -> PreparedData:
        """Parse the rows, generate the candidate conditions, and evaluate them.

        Parameters
        ----------
        table, y, sample_weight, groups, times
            As for `train`.
        limits
            The limits of the entire fit.
        """
        conditions = self.condition_settings()
        check_time = partial(limits.check, "generating the candidate conditions")
        rows = self._prepare_rows(table, y, sample_weight, groups, times)
        target = Target(
            rows.labels.codes,
            rows.weights,
            len(rows.labels.classes),
            rows.duplicates.duplication_factor,
        )
        make_monotone = partial(
            Monotone.from_setting, self.monotone or {}, rows.parsed.inputs, labels=rows.labels
        )
        offer = conditions.generate_candidates(
            rows.parsed,
            target,
            uses_cross_validation=self.holds_rows_back,
            has_groups=rows.splitter.has_groups,
            monotone=make_monotone([]).classes,
            check_time=check_time,
        )
        is_forbidden = make_forbidden_predicate(self.forbidden, offer)
        required, start = self.given_rules(offer, rows.labels.names)
        check_required_rules(required, offer, is_forbidden)
        if required or start or self.forbidden:
            offer = apply_user_conditions(offer, [*required, *start], is_forbidden)
        data = Dataset(
            literals=conditions.evaluate_conditions(
                offer.table, offer.inputs, offer.conditions, check_time
            ),
            labels=rows.labels,
            weights=rows.weights,
            class_factors=rows.class_factors,
            cost_unit=rows.cost_unit,
            repeats=rows.duplicates,
            offer=offer,
            splitter=rows.splitter,
            watched=rows.watched,
            seed=self._resolve_seed(),
            required=required,
            start=start,
            monotone=make_monotone(offer.conditions),
        )
        data.monotone.check_rules(required, data.labels.names, "the required rule")
        name = getattr(y, "name", None)
        return PreparedData(data, name if isinstance(name, str) and name else None, rows.notes)

    def assemble(self, prepared: PreparedData, learnt: Learnt) -> Fit:
        """Build the model, with its rules sorted by class and weight unless they form a list.

        Parameters
        ----------
        prepared, learnt
            The results of `prepare` and `learn`.
        """
        return assemble_fit(self, prepared, learnt)

    def _list_warm_ups(self, *, has_text: bool) -> Sequence[str]:
        """Name the warm-up jobs that a first fit needs late: see `precompile_in_background`."""
        return ()

    def _resolve_seed(self) -> int:
        if self.random_state is None:
            return int(np.random.default_rng().integers(_SEED_LIMIT))
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(_SEED_LIMIT))
        return int(self.random_state)
