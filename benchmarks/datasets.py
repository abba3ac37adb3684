"""The real data sets, read from the directory that RULEGEN_DATA names."""

import os
from pathlib import Path

import pandas as pd
from sklearn.model_selection import train_test_split

TEST_FRACTION = 0.2

# For each table: the target column, and the columns that are not features.
RULE_SET_TABLES = {  # the binary tables on which rule sets are compared with other rule learners
    "tic_tac_toe": ("class", []),
    "mushroom": ("class", []),
    "spambase": ("spam", []),
    "magic": ("class", []),
    "adult": ("income", ["split"]),
    "bank_marketing": ("y", []),
    "banknote": ("class", []),
    "heart_cleveland": ("num", []),
    "ilpd": ("liver_patient", []),
    "ionosphere": ("class", []),
    "musk1": ("musk", ["molecule_name", "conformation_name"]),
    "pima": ("diabetes", []),
    "transfusion": ("donated_march_2007", []),
    "wdbc": ("diagnosis", []),
}
BINARY_TABLES = RULE_SET_TABLES | {
    "german_credit": ("risk", []),
    "compas": ("two_year_recid", []),
    "telco_churn": ("Churn", []),
    "mammography": ("calcification", []),
    "myocardial_infarction": ("LET_IS", []),
}
MULTICLASS_TABLES = {
    "car_evaluation": ("class", []),
    "nursery": ("class", []),
    "satellite": ("class", ["split"]),
    "shuttle": ("class", ["split"]),
    "letter": ("letter", []),
    "pendigits": ("target", []),
    "segment": ("target", []),
    "vehicle": ("target", []),
}
TEXT_DATA_SETS = ("notam", "notams_uk", "banking77", "sms_spam")


def get_data_directory():
    if "RULEGEN_DATA" not in os.environ:
        raise SystemExit("Set RULEGEN_DATA to the data directory; see docs/benchmarks.md.")
    return Path(os.environ["RULEGEN_DATA"])


def read_frame(name):
    (path,) = get_data_directory().glob(f"{name}.csv*")
    return pd.read_csv(path, keep_default_na=False, na_values=[""])


def load_notam():
    """Return the training, validation and test sets."""
    frame = read_frame("notam").fillna("")
    return tuple(frame[frame.split == split] for split in ("train", "validation", "test"))


def load_table(name):
    """Return the features and labels of the table `name`."""
    target, excluded_columns = (BINARY_TABLES | MULTICLASS_TABLES)[name]
    frame = read_frame(name)
    y = frame[target]
    if name in ("heart_cleveland", "myocardial_infarction"):  # any disease, or any cause of death
        y = y.clip(upper=1)
    if name == "myocardial_infarction":
        excluded_columns = ["ID", *frame.columns[-12:-1]]
    return frame.drop(columns=[target, *excluded_columns]), y


def generate_splits(X, y, split_count=5, *, validation=False):
    """Yield stratified 80/20 splits as `X_train, X_test, y_train, y_test`.

    With `validation`, each training set is split again, and the test set is not used.
    """
    for seed in range(split_count):
        split = train_test_split(X, y, test_size=TEST_FRACTION, stratify=y, random_state=seed)
        if validation:
            X_train, _, y_train, _ = split
            split = train_test_split(X_train, y_train, test_size=TEST_FRACTION, random_state=seed)
        yield split


def generate_binary_splits(name, split_count=5, *, validation=False):
    """Yield `X_train, y_train, X_test, y_test` for the table `name`, with labels 0 and 1.

    Class 1 is the minority class, except that for tic-tac-toe it is the wins.
    """
    X, y = load_table(name)
    positive_label = "positive" if name == "tic_tac_toe" else y.value_counts().idxmin()
    for X_train, X_test, *labels in generate_splits(X, y, split_count, validation=validation):
        y_train, y_test = ((series == positive_label).to_numpy(int) for series in labels)
        yield X_train, y_train, X_test, y_test


def load_text_split(name, *, validation=False):
    """Return training texts, training labels, test texts and test labels.

    With `validation`, a validation set replaces the test set.
    """
    if name == "notam":
        train, validation_set, test = load_notam()
        test = validation_set if validation else test
        return train.message, train.Qcode, test.message, test.Qcode
    train = read_frame(name).fillna("")
    if name == "notams_uk":  # the latest 20% is the test set, including its unseen classes
        for _ in range(1 + validation):
            dates = train.snapshot_date
            is_test = dates > dates.sort_values().iloc[len(train) * 4 // 5]
            train, test = train[~is_test], train[is_test]
        return train.message, train.Qcode, test.message, test.Qcode
    if name == "banking77":
        train, test = train[train.split == "train"], train[train.split == "test"]
        if validation:
            train, test = train_test_split(
                train, test_size=TEST_FRACTION, stratify=train.category, random_state=0
            )
        return train.text, train.category, test.text, test.category
    X_train, X_test, y_train, y_test = next(
        generate_splits(train.text, train.label, validation=validation)
    )
    return X_train, y_train, X_test, y_test
