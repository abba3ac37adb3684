"""The declarations of the settings that methods share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulegen.binarization.candidates import ConditionSettings, Names
from rulegen.common.settings import (
    ValueSpec,
    make_names_spec,
    positive,
    setting,
    share,
    switch,
    whole,
)
from rulegen.engine.stopping import Callback
from rulegen.errors import InputError
from rulegen.training.monotone import MONOTONE_VALUES
from rulegen.training.splitting import CV_VALUES


def _check_jobs(name: str, value: Any) -> None:
    if not isinstance(value, int | np.integer) or value == 0:
        raise InputError(f"{name} must be a nonzero integer (-1 uses all cores), got {value!r}")


def _check_seed(name: str, value: Any) -> None:
    if not isinstance(value, np.random.RandomState):
        whole(minimum=0).check(name, value)


def _check_callable(name: str, value: Any) -> None:
    if not callable(value):
        raise InputError(f"{name} must be callable, got {value!r}")


def make_selection_pricer_setting(default_description: str) -> Any:
    """Declare the setting `selection_pricer`, whose default `default_description` names."""
    meaning = "The pricer of hyperparameter selection and cross-validation. By default"
    return setting(None, f"{meaning} {default_description}.", backend_name(cascade=True))


def backend_name(*, cascade: bool = False) -> ValueSpec:
    """Return the `values` of a `setting` that takes a backend name, with any options.

    In Python the setting also takes a backend instance.

    Parameters
    ----------
    cascade
        Whether the command-line option may be repeated to give a list.
    """
    option = {"metavar": "NAME"}
    if cascade:
        option["action"] = "append"
    return ValueSpec(argparse_options=option)


@dataclass(kw_only=True, eq=False, repr=False)
class SharedSettings:
    """The settings of every method."""

    text: Names = setting(
        None, "The free-text columns. By default, those whose values resemble sentences."
    )
    binarizer: ConditionSettings | None = setting(
        None, "A Binarizer, which generates the candidate conditions."
    )
    forbidden: Names = setting(
        None, "Columns and words that no rule may use.", make_names_spec("NAME"), flag="--forbid"
    )
    monotone: Mapping[Any, Any] | None = setting(
        None,
        "Monotonicity constraints: for a numeric, date or Boolean column, the label whose "
        "probability never decreases as the value increases.",
        MONOTONE_VALUES,
    )
    min_class_size: int = setting(1, "Drop the classes that have fewer rows than this.", whole())
    class_weight: Any = setting(
        None,
        "'balanced' gives all classes equal total weight. In Python it may map labels to weights.",
        ValueSpec(argparse_options={"choices": ["balanced"]}),
    )
    target_recall: float | None = setting(
        None,
        "With two classes, store the decision threshold whose recall of the positive class is "
        "nearest to this, on a reserved quarter of the rows.",
        share(),
    )
    alert_rate: float | None = setting(
        None,
        "With two classes, store the decision threshold that predicts the positive class for "
        "about this fraction of the rows, on a reserved quarter of them.",
        share(),
    )
    cv: Any = setting(
        None,
        "The number of cross-validation folds. In Python it may be a scikit-learn splitter, or a "
        "list of training and validation indices. By default up to 5, fewer with more rows.",
        CV_VALUES,
    )
    time_limit: float | None = setting(
        None, "The time limit of the entire fit, in seconds.", positive("SECONDS")
    )
    n_jobs: int | None = setting(
        None,
        "The number of parallel workers; -1 uses all cores. It does not affect the model.",
        ValueSpec(_check_jobs, {"type": int, "metavar": "N"}),
        flag="--jobs",
    )
    random_state: Any = setting(
        0,
        "The random seed for sampling and splitting.",
        ValueSpec(_check_seed, {"type": int, "metavar": "N"}),
        also=[None],
        flag="--seed",
    )
    sort_rows: bool = setting(
        True,
        "Sort the rows by a hash of their values, so that row order does not affect the model.",
        switch(),
    )
    callback: Callback | None = setting(
        None,
        "Called with each Iteration of the final fit. Returning True stops that run of column "
        "generation, and the fit finishes with the columns generated so far.",
        ValueSpec(_check_callable),
    )
    verbose: bool = setting(False, "Show progress on a terminal.")
