"""Peer learners, configured as docs/benchmarks.md describes.

Each `run_` function takes training rows, their 0/1 labels and test rows. It returns the test
predictions, the model size, and the CPU seconds to fit.
"""

import contextlib
import io
import warnings

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import isolated_peers
from measure import time_call

# The NOTAM paper's settings.
NEGATIVES_PER_POSITIVE, POSITIVE_WEIGHT = 20, 4


@contextlib.contextmanager
def suppress_output():
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        yield


def fit_aix360_one_vs_rest(word_matrix, labels):
    """Fit BooleanRuleCG per class to a 0/1 `word_matrix`, with the NOTAM paper's settings.

    Return each class's rules, as arrays of word indices.
    """
    from aix360.algorithms.rbm import BooleanRuleCG

    rng = np.random.default_rng(0)
    rules_by_class = {}
    for label in np.unique(labels):
        positives, negatives = np.flatnonzero(labels == label), np.flatnonzero(labels != label)
        negative_count = min(NEGATIVES_PER_POSITIVE * len(positives), len(negatives))
        negatives = rng.choice(negatives, negative_count, replace=False)
        row_indices = np.concatenate([positives.repeat(POSITIVE_WEIGHT), negatives])
        word_indices = np.flatnonzero(word_matrix[positives].sum(axis=0))
        columns = pd.MultiIndex.from_tuples(
            [(f"w{index}", "", "") for index in word_indices],
            names=["feature", "operation", "value"],
        )
        frame = pd.DataFrame(word_matrix[row_indices][:, word_indices].toarray(), columns=columns)
        model = BooleanRuleCG(D=3, iterMax=30, silent=True)
        with suppress_output():
            model.fit(frame, pd.Series((labels[row_indices] == label).astype(int)))
        rule_masks = model.z.loc[columns, model.w > 0.5].to_numpy().T
        rules_by_class[label] = [word_indices[mask > 0] for mask in rule_masks]
    return rules_by_class


def match_classes(rules_by_class, word_matrix):
    """Return a rows-by-classes mask of whether any rule of the class matches the row."""
    has_word = word_matrix.toarray() > 0
    is_match = np.zeros((len(has_word), len(rules_by_class)), bool)
    for class_index, class_rules in enumerate(rules_by_class.values()):
        for rule in class_rules:
            is_match[:, class_index] |= has_word[:, rule].all(axis=1)
    return is_match


def encode_numeric(X_train, X_test):
    """One-hot encode categories, impute training medians and drop constant columns."""
    train_count = len(X_train)
    X = pd.get_dummies(pd.concat([X_train, X_test]), dtype=float).astype(float)
    X = X.fillna(X[:train_count].median()).loc[:, X[:train_count].nunique() > 1]
    return X[:train_count], X[train_count:]


# Rule learners: the predictions are labels, and the size is the condition count.


def run_boolean_rule_cg(X_train, y_train, X_test):
    from aix360.algorithms.rbm import BooleanRuleCG, FeatureBinarizer

    X_train, X_test = encode_numeric(X_train, X_test)
    for name in X_train.columns[X_train.nunique() == 2]:  # it fails on a third value
        X_test[name] = X_test[name].where(X_test[name].isin(X_train[name]), X_train[name].max())
    with suppress_output():
        binarizer = FeatureBinarizer(negations=True).fit(X_train)
        model, X_binary = BooleanRuleCG(silent=True), binarizer.transform(X_train)
        _, seconds = time_call(lambda: model.fit(X_binary, pd.Series(y_train, X_train.index)))
        condition_count = int(model.z.loc[:, model.w > 0.5].to_numpy().sum())
        return np.asarray(model.predict(binarizer.transform(X_test))), condition_count, seconds


def run_ripper(X_train, y_train, X_test):
    from wittgenstein import RIPPER

    model = RIPPER(random_state=0)
    with suppress_output():
        _, seconds = time_call(lambda: model.fit(X_train.copy(), y_train, pos_class=1))
        return np.array(model.predict(X_test.copy()), int), model.ruleset_.count_conds(), seconds


def run_figs(X_train, y_train, X_test):
    """Run FIGS. Each split counts as one condition."""
    from imodels import FIGSClassifier

    X_train, X_test = (X.to_numpy() for X in encode_numeric(X_train, X_test))
    with suppress_output():
        model, seconds = time_call(lambda: FIGSClassifier(random_state=0).fit(X_train, y_train))
        return model.predict(X_test), model.complexity_, seconds


def run_rug(X_train, y_train, X_test):
    X_train, X_test = (X.to_numpy() for X in encode_numeric(X_train, X_test))
    return isolated_peers.run_rug(X_train, y_train, X_test)


# Additive models: the predictions are probabilities of class 1, and the size is the feature count.


def run_logistic_regression(X_train, y_train, X_test):
    X_train, X_test = (X.to_numpy() for X in encode_numeric(X_train, X_test))
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    _, seconds = time_call(lambda: model.fit(X_train, y_train))
    return model.predict_proba(X_test)[:, 1], X_train.shape[1], seconds


def run_ebm(X_train, y_train, X_test):
    """Run an explainable boosting machine without interactions."""
    from interpret.glassbox import ExplainableBoostingClassifier

    model = ExplainableBoostingClassifier(interactions=0, outer_bags=1, n_jobs=1, random_state=0)
    with suppress_output():
        _, seconds = time_call(lambda: model.fit(X_train, y_train))
        return model.predict_proba(X_test)[:, 1], X_train.shape[1], seconds
