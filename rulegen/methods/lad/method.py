"""The settings and the training procedure of logical analysis of data."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, override

import numpy as np

from rulegen.backends.stack import Stack
from rulegen.common.bitsets import Indices
from rulegen.common.settings import choice, setting, share, switch, whole
from rulegen.engine.limits import Limits
from rulegen.errors import InputError
from rulegen.methods.lad.calibration import calibrate_votes, cross_validate, fit_votes
from rulegen.methods.lad.ensemble import Ensemble, EnsembleTrainer
from rulegen.methods.lad.learner import AnchorLearner, CoverLearner, Learner
from rulegen.methods.lad.patterns import PatternModel
from rulegen.methods.lad.sample import Sample
from rulegen.methods.lad.support import find_support_set
from rulegen.methods.lad.voting import Voting
from rulegen.model.invariants import MAX_VOTERS
from rulegen.model.rule import Rule
from rulegen.training.dataset import Dataset, make_sampling_note
from rulegen.training.fit_result import Learnt
from rulegen.training.method import Method
from rulegen.training.shared_settings import backend_name, make_selection_pricer_setting

_FITTED_ERROR_FRACTION = 0.1  # fitted weights can use less pure patterns
_SEARCH_TIME_FRACTION = 0.7  # calibration gets the rest of the time limit
_SUPPORT_TIME_FRACTION = 0.5
_WORK_LIMIT_NOTE = "The pricer reached its work limit; max_rules=None removes that limit."


class _Profile(NamedTuple):
    """The defaults that depend on the kind of data."""

    pricer: str
    fits_multiclass_votes: bool


# More restarts find larger patterns, but these vote no better. Fewer raise the log loss.
_TABLE_PROFILE = _Profile("boundary:restarts=12", fits_multiclass_votes=False)
_TEXT_PROFILE = _Profile("boundary:restarts=1", fits_multiclass_votes=True)


def _get_profile(*, dense: bool) -> _Profile:
    return _TABLE_PROFILE if dense else _TEXT_PROFILE


@dataclass(kw_only=True, eq=False, repr=False)
class LogicalAnalysis(Method):
    """Logical analysis of data: each class's patterns vote."""

    name = "lad"
    # Each pattern comes from one randomised search, which gives about the paper's degrees.
    published = {
        "binarizer": {
            "cuts": "zones",
            "category_sets": False,
            "keep": "commonest",
            "tokens": "words",
            "max_forms": 0,
        },
        "max_length": None,
        "max_errors": 5,
        "max_covers": None,
        "max_rules": None,
        "max_rows": None,
        "voting": "weighted",
        "calibrated": False,
        "sort_rows": False,
        "pricer": "boundary:best_of=20,restarts=0",
    }

    max_length: int | None = setting(
        7, "Maximum number of conditions in a pattern.", whole(), also=[None]
    )
    max_errors: int | None = setting(
        None,
        "Maximum number of rows of other classes that a pattern may cover. By default it grows "
        "with the class size: 0 under 20 rows, 3 at 100, and 13 at 1,000; with fitted votes, 10% "
        "of the class size.",
        whole(minimum=0),
    )
    margin: int = setting(
        1,
        "A row of another class counts as covered unless it fails this many conditions.",
        whole(),
    )
    max_covers: int | None = setting(
        8,
        "A row's weight falls to 0 once this many patterns cover it, so that later patterns cover "
        "other rows. None keeps the weights constant.",
        whole(),
        also=[None],
    )
    max_rules: int | None = setting(
        75,
        "Maximum number of patterns per class. At most twice as many anchors are searched.",
        whole(),
        also=[None],
    )
    max_rows: int | None = setting(
        30_000,
        "Maximum number of rows to search. Larger data is sampled, and the patterns' weights are "
        "then computed on all rows.",
        whole(),
        also=[None],
    )
    centroids: int | None = setting(
        None,
        "Use this many k-means centroids of each class as anchors, instead of its rows.",
        whole(),
    )
    aggregate: bool = setting(
        False, "Add to each pattern every condition that uncovers no row of its class.", switch()
    )
    selection: str | None = setting(
        None,
        "'informative' drops patterns below an information threshold, which it raises "
        "iteratively. 'cover' finds a small cover of each class by column generation, without "
        "anchors.",
        choice("informative", "cover"),
    )
    max_uncovered: float = setting(
        0.01,
        "With selection 'informative', the maximum fraction of rows that raising the threshold "
        "may uncover.",
        share(zero=True),
    )
    validation_share: float | None = setting(
        None,
        "Fraction of the rows reserved to validate the threshold of selection 'informative'. By "
        "default it is evaluated on the training rows.",
        share(),
    )
    voting: str = setting(
        "auto",
        "Whether a pattern's vote is 'weighted' by its information, 'simple' (equal), or 'fitted' "
        "jointly with all others. 'auto' is fitted for text with over two classes and with a "
        "decision threshold, and otherwise weighted.",
        choice("auto", "weighted", "simple", "fitted"),
    )
    voters: int = setting(
        1,
        "Number of classifiers in a majority vote. If over 1, each is trained on a class-balanced "
        "sample.",
        whole(),
    )
    support: str | None = setting(
        None,
        "Restrict patterns to a support set: a small set of attributes that separates the "
        "classes, found by this algorithm.",
        choice("greedy", "exact"),
    )
    support_margin: int = setting(
        1,
        "Minimum number of support set attributes in which rows of different classes differ.",
        whole(),
    )
    min_importance: float | None = setting(
        None,
        "Drop the columns that occur in less than this fraction of the patterns, and refit.",
        share(),
    )
    calibrated: bool = setting(
        True,
        "Calibrate probabilities by cross-validation. Otherwise they are fractions of the total "
        "vote.",
        switch(),
    )
    master: Any = setting(
        None, "The LP solver for selection 'cover'. By default highs.", backend_name()
    )
    pricer: Any = setting(
        None,
        "The pricer that searches for patterns. By default boundary with few restarts, or beam "
        "for selection 'cover'.",
        backend_name(cascade=True),
    )
    selection_pricer: Any = make_selection_pricer_setting("the default of pricer")
    finalizer: Any = setting(
        None,
        "The integer solver for selection 'cover' or support 'exact'. By default highs with "
        "support 'exact', and otherwise local.",
        backend_name(),
    )

    @override
    def check_settings(self) -> None:
        super().check_settings()
        if self.voters > MAX_VOTERS:
            raise InputError(f"voters must be at most {MAX_VOTERS:,}, got {self.voters:,}")
        if self.voting == "fitted" and self.voters > 1:
            raise InputError(f"voters must be 1 with voting='fitted', got {self.voters}")
        if self.margin > (self.max_length or self.margin):
            raise InputError(
                f"max_length must be at least margin ({self.margin}), got {self.max_length}"
            )
        is_cover, is_exact = self.selection == "cover", self.support == "exact"
        for name, is_used, mode in [
            ("master", is_cover, "with selection='cover'"),
            ("finalizer", is_cover or is_exact, "with selection='cover' or support='exact'"),
            ("selection_pricer", self.calibrated, "with calibrated=True"),
            ("centroids", not is_cover, "without selection='cover'"),
            ("validation_share", self.selection == "informative", "with selection='informative'"),
        ]:
            if (value := getattr(self, name)) is not None and not is_used:
                raise InputError(f"{name}={value!r} would be ignored: LAD uses it only {mode}")

    @override
    def backends(self, *, dense: bool) -> Stack:
        is_cover, is_exact = self.selection == "cover", self.support == "exact"
        default_pricer = "beam" if is_cover else _get_profile(dense=dense).pricer
        default_finalizer = "highs" if is_exact else "local" if is_cover else None
        return Stack.of(
            default_pricer if self.pricer is None else self.pricer,
            (self.master or "highs") if is_cover else None,
            self.finalizer or default_finalizer,
            default_pricer if self.selection_pricer is None else self.selection_pricer,
        )

    @override
    def learn(self, data: Dataset, backends: Stack, limits: Limits) -> Learnt:
        voting = self._resolve_voting(data)
        search_limits = limits.share(_SEARCH_TIME_FRACTION) if self.calibrated else limits
        ensemble, allowed, notes = self._fit_ensemble(data, backends, voting, search_limits)
        rules = _build_rules(data, ensemble)

        def fit_fold(fold_data: Dataset, limits: Limits, fraction: float) -> Ensemble:
            # A class's votes sum to 1 for any number of patterns, so fewer calibrate equally well.
            max_rules = self.max_rules and max(1, round(fraction * self.max_rules))
            method = replace(self, max_rules=max_rules, callback=None, verbose=False)
            return method._fit_ensemble(fold_data, backends.get_selection_stack(), voting, limits)[
                0
            ]

        fold_results, folds_timed_out = (
            cross_validate(fit_fold, data, limits) if self.calibrated else ([], False)
        )
        if voting == "fitted":
            learnt = fit_votes(data, ensemble, fold_results, limits.overtime)
        else:
            odds, validation = calibrate_votes(data, fold_results, limits)
            learnt = Learnt(
                rules=rules,
                base=(data.class_weights / data.class_weights.sum()).tolist(),
                scoring="votes",
                voters=self.voters,
                odds=odds if rules else None,
                validation=validation,
            )
        labels, results = data.labels.names, {}
        for (voter, class_index), result in ensemble.results.items():
            key = labels[class_index] if self.voters == 1 else (labels[class_index], voter)
            results[key] = result.scaled(data.cost_unit)
        cover_costs = [result.objective for result in results.values()]
        objective = sum(cover_costs) if results else ensemble.objective * data.cost_unit
        return replace(
            learnt,
            results=results,
            timed_out=ensemble.timed_out or folds_timed_out or learnt.timed_out or limits.expired,
            notes=(*notes, _WORK_LIMIT_NOTE) if ensemble.reached_work_limit else notes,
            attributes={
                "importances_": _compute_importances(rules),
                "n_patterns_": dict(zip(labels, ensemble.pattern_counts, strict=True)),
                "objective_": objective,
                "support_": [data.offer.conditions[literal] for literal in allowed],
            },
        )

    def _resolve_voting(self, data: Dataset) -> str:
        if self.voting != "auto":
            return self.voting
        # Weighted votes rank uncovered rows above most others, which a low threshold then flags.
        prefers_fit = bool(self.target_recall or self.alert_rate) or (
            data.n_classes > 2 and _get_profile(dense=data.is_dense).fits_multiclass_votes
        )
        return "fitted" if prefers_fit and self.calibrated and self.voters == 1 else "weighted"

    def _fit_ensemble(
        self, data: Dataset, backends: Stack, voting: str, limits: Limits
    ) -> tuple[Ensemble, Indices, tuple[str, ...]]:
        """Select the literals and learn the patterns. Folds repeat both, as both use the labels."""
        conditions, subset = data.offer.conditions, data.sampled(self.max_rows)
        allowed, notes, timed_out = (
            np.arange(len(conditions)),
            make_sampling_note(data, subset),
            False,
        )
        if self.support and conditions:
            support_limits = limits.share(_SUPPORT_TIME_FRACTION)
            finalizer = backends.finalizer if self.support == "exact" else None
            allowed, note = find_support_set(
                Sample.from_dataset(subset),
                conditions,
                self.support_margin,
                finalizer,
                support_limits,
            )
            notes, timed_out = (*notes, note), support_limits.is_nearly_spent
        first_limits = limits.share(1 / 2) if self.min_importance else limits
        ensemble = self._make_trainer(data, allowed, backends, voting).fit(data, first_limits)
        timed_out |= ensemble.timed_out
        if self.min_importance and (
            importances := _compute_importances(_build_rules(data, ensemble))
        ):
            fractions = np.array(
                [importances.get(conditions[literal].column, 0) for literal in allowed]
            )
            important = allowed[fractions >= self.min_importance]
            refit = self._make_trainer(data, important, backends, voting).fit(data, limits)
            timed_out |= refit.timed_out
            if any(refit.pattern_counts) or not refit.timed_out:
                ensemble, allowed = refit, important
        return replace(ensemble, timed_out=timed_out), allowed, notes

    def _make_trainer(
        self, data: Dataset, allowed: Indices, backends: Stack, voting: str
    ) -> EnsembleTrainer:
        column_names = [condition.column for condition in data.offer.conditions]
        arguments: dict[str, Any] = {
            "allowed": allowed,
            "literal_columns": np.unique(column_names, return_inverse=True)[1],
            "model": PatternModel(
                max_length=self.max_length or max(len(allowed), 1),
                max_errors=self.max_errors,
                margin=self.margin,
                max_covers=self.max_covers,
                error_fraction=_FITTED_ERROR_FRACTION if voting == "fitted" else None,
            ),
            "stack": backends,
            "aggregate": self.aggregate,
            "max_rules": self.max_rules,
            "seed": data.seed,
            "class_names": data.labels.names,
            "monotone": data.monotone,
            "callbacks": self.callbacks,
        }
        learner: Learner = AnchorLearner(centroids=self.centroids, **arguments)
        if self.selection == "cover":
            learner = CoverLearner(**arguments)
        return EnsembleTrainer(
            learner=learner,
            voting=Voting(
                weighted=voting != "simple",
                max_rules=self.max_rules,
                max_covers=self.max_covers,
                max_uncovered=self.max_uncovered if self.selection == "informative" else None,
            ),
            voters=self.voters,
            max_rows=self.max_rows,
            validation_fraction=self.validation_share or 0,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        )


def _build_rules(data: Dataset, ensemble: Ensemble) -> list[Rule]:
    return [
        replace(rule, voter=voter)
        for class_index in range(data.n_classes)
        for voter, votes in enumerate(ensemble.votes)
        for rule in data.rules(class_index, list(votes[class_index]), votes[class_index].values())
    ]


def _compute_importances(rules: Sequence[Rule]) -> dict[str, float]:
    rule_counts = Counter(
        column
        for rule in rules
        for column in dict.fromkeys(condition.column for condition in rule.conditions)
    )
    return {column: count / len(rules) for column, count in rule_counts.most_common()}
