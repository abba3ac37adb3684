"""The settings and the training procedure of rule sets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, override

import numpy as np

from rulegen.backends.stack import Stack
from rulegen.binarization.candidates import CandidateConditions
from rulegen.common.settings import ValueSpec, choice, positive, setting, share, switch, whole
from rulegen.data.table import Table
from rulegen.engine.limits import Limits
from rulegen.errors import InputError
from rulegen.fitted_model import Model
from rulegen.formulations.set_cover.constraints.base import Constraint
from rulegen.formulations.set_cover.solve import CoverSolver
from rulegen.methods.rule_sets.constraint_metrics import (
    add_test_constraint_metrics,
    check_constraints,
    check_constraints_satisfied,
)
from rulegen.methods.rule_sets.fit_result import build_fit_result
from rulegen.methods.rule_sets.one_vs_rest import ClassRules, OneVsRest, get_conjunctions
from rulegen.methods.rule_sets.profiles import DEFAULT_COMPLEXITY, Profile, get_profile
from rulegen.methods.rule_sets.prover import make_prover
from rulegen.methods.rule_sets.retry_proofs import retry_proofs
from rulegen.methods.rule_sets.selection import RuleSetSelector, Selection
from rulegen.model.rule import Label, Rule
from rulegen.training.dataset import Dataset
from rulegen.training.fit_result import Learnt
from rulegen.training.folds import MIN_CROSS_VALIDATION_ROWS, Fold, make_folds
from rulegen.training.method import Method
from rulegen.training.model_selection import SELECTION_TIME_FRACTION
from rulegen.training.parallel import run_tasks
from rulegen.training.shared_settings import backend_name, make_selection_pricer_setting
from rulegen.training.user_rules import read_rules

_RULE_FILE = ValueSpec(argparse_options={"metavar": "FILE", "type": str})
_MULTICLASS_FOLD_COUNT = 3  # for small data, where each class has a separate path
_MIN_MINORITY_ROWS = 200  # that the folds of a single rule set should validate


@dataclass(kw_only=True, eq=False, repr=False)
class RuleSets(Method):
    """A set of rules for each class, learnt by column generation. Two classes share one set."""

    name = "rules"
    published = {
        "binarizer": {
            "tokens": "paper",
            "max_words": 1000,
            "max_forms": 0,
            "keep": "commonest",
            "min_count": 1,
            "only_text": True,
        },
        "miss_cost": 4,
        "max_complexity": 30,
        "max_length": 3,
        "max_iterations": 30,
        "negative_ratio": 20,
        "ranking": "paper",
        "sort_rows": False,
    }

    max_complexity: int | Literal["auto"] = setting(
        "auto",
        "Maximum number of rules plus conditions in each rule set. 'auto' selects it by "
        "cross-validation.",
        whole(minimum=2),
    )
    max_length: int | None = setting(
        None,
        "Maximum number of conditions in a rule. By default it is selected with max_complexity "
        "'auto', and is otherwise 3 for text and 5 for tables.",
        whole(),
    )
    max_rules: int | None = setting(None, "Maximum number of rules in each rule set.", whole())
    miss_cost: float | None = setting(
        None,
        "Cost of a false negative, relative to a false positive. By default the rounded square "
        "root of the number of classes, so for two classes the objective counts errors.",
        positive(),
    )
    negative_ratio: float | None = setting(
        None, "Sample this many rows of other classes for each row of the class.", positive()
    )
    max_iterations: Any = setting(
        "auto",
        "Maximum number of column generation iterations, or none to run until the LP converges. "
        "'auto' applies deterministic work limits to the LP, a local search and a proof.",
        whole(),
        also=[None],
    )
    ranking: str = setting(
        "fitted",
        "'fitted' fits all rule weights jointly and gives probabilities. 'paper' weights each "
        "rule independently, and ranks only classes whose rules fire.",
        choice("fitted", "paper"),
    )
    positive_class: Any = setting(
        None,
        "With two classes, the label that the rules predict. By default the minority class.",
        ValueSpec(argparse_options={"metavar": "LABEL"}),
    )
    prove: bool = setting(
        False, "Continue until each rule set is proved optimal, or until the time limit.", switch()
    )
    constraints: Sequence[Constraint] | None = setting(
        None,
        "A list of constraints that each rule set must satisfy on the training rows, such as "
        "MinPrecision.",
        ValueSpec(check_constraints),
    )
    smoothing: float = setting(
        0.0,
        "Wentges dual smoothing: the weight of the best duals so far in the duals used for "
        "pricing, which damps oscillation.",
        share(zero=True),
    )
    required_rules: Any = setting(
        None,
        "Rules that the model must contain: text with one rule per line, a list, or a fitted "
        "model.",
        _RULE_FILE,
        flag="--require",
    )
    start_rules: Any = setting(
        None,
        "Rules that warm-start the search, in the same formats as the required rules.",
        _RULE_FILE,
        flag="--start",
    )
    master: Any = setting("highs", "The LP solver.", backend_name())
    pricer: Any = setting(
        None,
        "The pricer that searches for rules; several form a cascade. By default bitset for text, "
        "and beam then bitset for tables.",
        backend_name(cascade=True),
    )
    selection_pricer: Any = make_selection_pricer_setting("as the default pricer")
    finalizer: Any = setting(
        None,
        "The integer solver. By default local, and then bitset and highs for a proof.",
        backend_name(),
    )

    @property
    @override
    def holds_rows_back(self) -> bool:
        return self.max_complexity == "auto"

    @property
    @override
    def watched_columns(self) -> list[str]:
        return [name for constraint in self.constraints or () for name in constraint.columns]

    @override
    def check_settings(self) -> None:
        super().check_settings()
        if self.constraints and (self.target_recall or self.alert_rate):
            raise InputError(
                "target_recall and alert_rate must be None with constraints, which a decision "
                f"threshold may violate; got {self.target_recall} and {self.alert_rate}"
            )
        if self.constraints and self.negative_ratio is not None:
            raise InputError(
                "negative_ratio must be None with constraints, which apply to all rows; "
                f"got {self.negative_ratio}"
            )

    @override
    def with_held_out(self, model: Model, table: Table, labels: Any) -> Model:
        if not self.constraints:
            return model
        return add_test_constraint_metrics(model, self.constraints, table, labels)

    @override
    def backends(self, *, dense: bool) -> Stack:
        default = get_profile(is_dense=dense).pricers
        pricer = default if self.pricer is None else self.pricer
        selection_pricer = None
        if self.selection_pricer is not None or (self.pricer is not None and self.holds_rows_back):
            selection_pricer = default if self.selection_pricer is None else self.selection_pricer
        return Stack.of(pricer, self.master, self.finalizer or "local", selection_pricer)

    @override
    def given_rules(
        self, offer: CandidateConditions, classes: Sequence[Label]
    ) -> tuple[list[Rule], list[Rule]]:
        return (
            read_rules("required_rules", self.required_rules, offer, classes),
            read_rules("start_rules", self.start_rules, offer, classes),
        )

    @override
    def learn(self, data: Dataset, backends: Stack, limits: Limits) -> Learnt:
        return self.learn_with_warm_start(data, backends, limits, {})[0]

    def learn_with_warm_start(
        self, data: Dataset, backends: Stack, limits: Limits, previous: Mapping[int, ClassRules]
    ) -> tuple[Learnt, dict[int, ClassRules]]:
        """Run `learn` warm-started from `previous`, and also return the new rules by class."""
        class_indices = self._list_target_classes(data)
        profile = get_profile(is_dense=data.is_dense, class_count=data.n_classes)
        learner = self._make_learner(data, backends, class_indices, profile)
        learner = replace(
            learner,
            start={**learner.start, **get_conjunctions(previous)},
            initial_columns={index: rules.cover.pool for index, rules in previous.items()},
        )
        learner.check_required_rules(class_indices)
        selection = self._select_hyperparameters(
            learner, data, profile, limits.share(SELECTION_TIME_FRACTION)
        )
        class_rules = self._solve_classes(selection.learner, limits)
        if self.prove:
            class_rules = retry_proofs(selection.learner, class_rules, limits, self.n_jobs)
        check_constraints_satisfied(selection.learner, class_rules)
        learnt = build_fit_result(
            data,
            class_rules,
            selection,
            limits.overtime,
            uses_paper_weights=self.ranking == "paper",
        )
        return learnt, class_rules

    def _select_hyperparameters(
        self, learner: OneVsRest, data: Dataset, profile: Profile, limits: Limits
    ) -> Selection:
        """Select the size and length or, if the user gave both a size and `cv`, validate it."""
        if not (self.holds_rows_back or data.splitter.is_user_defined):
            return Selection(learner)
        if len(learner.max_complexity) == 1 and not self.constraints:
            folds = make_folds(data, min_minority_rows=_MIN_MINORITY_ROWS)
        else:
            folds = make_folds(data, small_data_fold_count=_MULTICLASS_FOLD_COUNT)
        if not folds or limits.expired:
            return Selection(learner, timed_out=limits.expired)
        if not self.holds_rows_back:
            return self._cross_validate(learner, folds, limits)
        solver = replace(learner.solver, work_limits=profile.warm_work_limits)
        selector = RuleSetSelector(
            learner=replace(learner, solver=solver),
            data=data,
            folds=folds,
            profile=profile,
            lengths=profile.lengths if self.max_length is None else [self.max_length],
            n_jobs=self.n_jobs,
        )
        return selector.select_model(limits)

    def _cross_validate(
        self, learner: OneVsRest, folds: Sequence[Fold], limits: Limits
    ) -> Selection:
        stack, fold_rules = learner.solver.stack.get_selection_stack(), []
        solver = replace(learner.solver, stack=stack, prover=None, callbacks=())
        for index, fold in enumerate(folds):
            fold_learner = replace(
                learner.restrict_to_fold(fold), solver=solver, uses_paper_weights=False
            )
            class_rules = self._solve_classes(fold_learner, limits.share(1 / (len(folds) - index)))
            fold_rules.append(get_conjunctions(class_rules))
        return Selection(learner, folds, fold_rules, timed_out=limits.expired)

    def _solve_classes(self, learner: OneVsRest, limits: Limits) -> dict[int, ClassRules]:
        class_indices, unit = list(learner.max_complexity), "class" if self.verbose else None
        class_rules = run_tasks(
            OneVsRest.learn_class, learner, class_indices, limits, self.n_jobs, progress=unit
        )
        return dict(sorted(zip(class_indices, class_rules, strict=True)))

    @override
    def _list_warm_ups(self, *, has_text: bool) -> Sequence[str]:
        kernel_names = ["softmax", "cover"] if has_text else ["bitset", "softmax"]
        return [*kernel_names, "shorten", "local"]

    def _list_target_classes(self, data: Dataset) -> list[int]:
        """List the classes that get a rule set, smallest first so that unused time carries over."""
        if self.positive_class is not None:
            if data.n_classes > 2:
                raise InputError(f"positive_class requires exactly 2 classes, got {data.n_classes}")
            return [data.labels.get_class_index(self.positive_class, "positive_class")]
        if data.n_classes == 2 and data.required:
            return [data.labels.names.index(data.required[0].label)]
        if data.n_classes == 2:
            return [data.rarer_class]
        return np.argsort(data.labels.sizes, kind="stable").tolist()

    def _make_learner(
        self, data: Dataset, backends: Stack, class_indices: Sequence[int], profile: Profile
    ) -> OneVsRest:
        complexity = DEFAULT_COMPLEXITY if self.max_complexity == "auto" else self.max_complexity
        needs_support = (
            profile.needs_support
            and self.holds_rows_back
            and data.n_rows >= MIN_CROSS_VALIDATION_ROWS
            and not self.constraints
        )
        prover = make_prover(
            backends,
            len(class_indices),
            prove=self.prove,
            has_constraints=bool(self.constraints),
            has_auto_iterations=self.max_iterations == "auto",
            has_default_finalizer=self.finalizer is None,
        )
        learner = OneVsRest(
            literals=data.literals,
            y_encoded=data.labels.codes,
            weights=data.weights,
            solver=CoverSolver(
                backends,
                self.max_iterations,
                prover,
                is_exhaustive=self.prove,
                work_limits=profile.work_limits,
                smoothing=self.smoothing,
                callbacks=self.callbacks,
            ),
            miss_cost=self.miss_cost or round(data.n_classes**0.5),
            negative_ratio=self.negative_ratio,
            max_complexity=dict.fromkeys(class_indices, complexity),
            max_length=self.max_length or profile.default_length,
            max_rules=self.max_rules,
            seed=data.seed,
            uses_paper_weights=self.ranking == "paper",
            required=data.conjunctions(data.required),
            start=data.conjunctions(data.start),
            class_names=data.labels.names,
            class_factors=data.class_factors,
            constraints=self.constraints or (),
            constraint_columns=data.watched,
            needs_support=needs_support,
            monotone=data.monotone,
        )
        return learner.with_complexity(complexity) if self.holds_rows_back else learner
