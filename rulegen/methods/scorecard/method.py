"""The settings and the training procedure of scorecards."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, override

import numpy as np

from rulegen.backends.stack import Stack
from rulegen.common.settings import ValueSpec, positive, setting, whole
from rulegen.engine.limits import Limits
from rulegen.errors import InputError
from rulegen.methods.scorecard.card import CardConfig, Hyperparameters
from rulegen.methods.scorecard.card_search import CardSearch
from rulegen.methods.scorecard.groups import infer_groups, resolve_user_groups
from rulegen.methods.scorecard.integer_points import round_to_integer_points
from rulegen.methods.scorecard.postprocessing import compute_card_parameters, simplify_card
from rulegen.methods.scorecard.profiles import RULES_PER_CLASS, choose_profile
from rulegen.methods.scorecard.selection import evaluate_cards
from rulegen.methods.scorecard.small_card import MAX_LOCAL_SEARCH_CONDITIONS
from rulegen.training.calibration import calibrate_logits
from rulegen.training.dataset import Dataset, make_sampling_note
from rulegen.training.fit_result import Learnt
from rulegen.training.folds import make_folds
from rulegen.training.method import Method
from rulegen.training.shared_settings import backend_name, make_selection_pricer_setting

_SMALL_DATA_FOLD_COUNT = 4
_SCALE_PRECISION = 10.0  # the penalty minimises the log loss, so the Platt scale is near 1


def _check_groups(name: str, value: Any) -> None:
    if not isinstance(value, Mapping):
        raise InputError(f"{name} must map each group's name to its labels, got {value!r}")


@dataclass(kw_only=True, eq=False, repr=False)
class Scorecard(Method):
    """An additive rule model, generated under the softmax loss."""

    name = "scorecard"

    max_rules: int | None = setting(
        None,
        "Maximum total number of rules. By default 25 times the number of classes; with penalty "
        "'auto', more for wide tables and for text, and doubled while the validation loss "
        "improves.",
        whole(),
    )
    max_conditions: int | None = setting(
        None, "Maximum total number of conditions in all rules.", whole()
    )
    max_points: int | None = setting(
        None,
        "Round every rule's points to an integer of at most this absolute value.",
        whole(),
    )
    max_length: int | None = setting(
        None,
        "Maximum number of conditions in a rule. With penalty 'auto', cross-validation selects "
        "the length; with a fixed penalty the default is 2 for text and 4 for tables.",
        whole(),
    )
    max_rows: int | None = setting(
        100_000,
        "Maximum number of rows to search. Larger data is sampled, and the coefficients are then "
        "refitted on all rows.",
        whole(),
        also=[None],
    )
    class_groups: Mapping[Any, Iterable[Any]] | None = setting(
        None,
        "A mapping from group names to labels. One rule can score all classes of a group. By "
        "default groups are inferred from the labels or by clustering; {} disables them.",
        ValueSpec(_check_groups),
    )
    penalty: float | Literal["auto"] = setting(
        "auto",
        "Regularisation strength, relative to the residual noise of each class. Larger values "
        "give fewer rules. 'auto' selects it by cross-validation.",
        positive(),
    )
    pricer: Any = setting(
        None,
        "The pricer of the final solve. By default a narrow beam for tables; for text, scan for "
        "single conditions and bitset for longer rules.",
        backend_name(cascade=True),
    )
    selection_pricer: Any = make_selection_pricer_setting("the default of pricer")

    @property
    @override
    def holds_rows_back(self) -> bool:
        return self.penalty == "auto" or self.cv is not None

    @override
    def backends(self, *, dense: bool) -> Stack:
        # Later iterations make up for what a narrow beam misses.
        default = "beam:width=4,refined=1" if dense else ["bitset", "scan"]
        pricer = default if self.pricer is None else self.pricer
        return Stack.of(pricer, selection_pricer=self.selection_pricer or default)

    @override
    def learn(self, data: Dataset, backends: Stack, limits: Limits) -> Learnt:
        sample, groups = data.sampled(self.max_rows), self.class_groups
        is_auto = self.penalty == "auto"
        has_folds = self.holds_rows_back and not limits.expired
        folds = make_folds(sample, _SMALL_DATA_FOLD_COUNT) if has_folds else []
        user_max_rules = self.max_rules or self.max_conditions
        profile, max_rules = choose_profile(
            data, user_max_rules or (None if is_auto else RULES_PER_CLASS * data.n_classes)
        )
        config = CardConfig(
            groups=infer_groups(sample)
            if groups is None
            else resolve_user_groups(groups, data.labels),
            cascade=backends.cascade,
            max_rules=max_rules,
            max_conditions=self.max_conditions,
            profile=profile,
            needs_support=is_auto and bool(folds) and not data.repeats.has_frequency_weights,
            n_jobs=self.n_jobs,
        )
        max_length = self.max_length or profile.max_length
        search = CardSearch(
            config=config,
            selection_cascade=backends.get_selection_stack().cascade,
            data=data,
            sample=sample,
            folds=folds,
            defaults=Hyperparameters(
                profile.penalties,
                1.0 if self.penalty == "auto" else self.penalty,
                min(max_length, self.max_conditions or max_length),
                max_rules,
            ),
            selects_hyperparameters=is_auto and bool(folds),
            may_add_rules=user_max_rules is None,
            may_lengthen=self.max_length is None and self.max_conditions is None,
            callbacks=self.callbacks,
        )
        is_small = (
            data.n_classes == 2 and (self.max_conditions or np.inf) <= MAX_LOCAL_SEARCH_CONDITIONS
        )
        solve = search.run_local_search if is_small else search.run_column_generation
        solution = solve(limits)

        card, candidate = simplify_card(data, config.groups, solution.card), solution.candidate
        if self.max_points is not None:
            round_card = partial(
                round_to_integer_points, config, max_points=self.max_points, limits=limits
            )
            card = round_card(data, card)
            if candidate is not None:  # the estimate must be that of a card with integer points
                pairs = zip(folds, candidate.fold_models, strict=True)
                cards = [round_card(fold.data, fold_card) for fold, fold_card in pairs]
                candidate = evaluate_cards(config, folds, candidate.parameters, cards)

        scale, validation = 1.0, None
        if candidate is not None:
            scaling, validation, _ = calibrate_logits(
                data, folds, candidate.logits, scale_precision=_SCALE_PRECISION
            )
            # The scale corrects shrinkage on `sample`, which a refit on all rows does not have.
            scale = scaling.scale if sample is data else 1.0
        parameters = compute_card_parameters(data, config.groups, card, scale)
        return Learnt(
            rules=parameters.rules,
            base=parameters.intercepts,
            odds=parameters.calibration,
            results={} if solution.result is None else {"card": solution.result},
            validation=validation,
            timed_out=solution.timed_out,
            notes=make_sampling_note(data, sample),
            attributes={"max_length_": solution.max_length, "objective_": solution.penalized_loss},
        )

    @override
    def _list_warm_ups(self, *, has_text: bool) -> Sequence[str]:
        return ["bitset" if has_text else "beam", "shorten"]
