"""Peers without a build for this project's Python, each run in a subprocess.

RULEGEN_PEER_PYTHON names the interpreter of their environment, which needs pandas but not rulegen.
Each function times the peer's calls inside the subprocess, so start-up and data transfer are
excluded. Pass built-in types and NumPy arrays only: pandas pickles depend on its version.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from functools import wraps
from pathlib import Path

import numpy as np
import pandas as pd

from measure import time_call, time_fastest_call

PYTHON_VARIABLE = "RULEGEN_PEER_PYTHON"
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
FASTTEXT_SETTINGS = {"lr": 1, "epoch": 25, "wordNgrams": 2, "dim": 64, "bucket": 200_000}
FASTTEXT_REPLACEMENTS = {symbol: f" {symbol} " for symbol in ".,?!():;"} | {"\n": " ", "\r": " "}


def run_isolated(function):
    """Decorate a function of this module to run in the peers' interpreter, on one thread."""

    @wraps(function)
    def call_subprocess(*arguments):
        if PYTHON_VARIABLE not in os.environ:
            raise SystemExit(
                f"Set {PYTHON_VARIABLE} to the peers' interpreter; see docs/benchmarks.md."
            )
        with tempfile.TemporaryDirectory() as directory:
            # Peers print from native code, so standard output cannot carry the result.
            exchange_path = Path(directory, "exchange.pickle")
            exchange_path.write_bytes(pickle.dumps(arguments))
            subprocess.run(
                [os.environ[PYTHON_VARIABLE], "-E", __file__, function.__name__, exchange_path],
                env=os.environ | dict.fromkeys(THREAD_VARIABLES, "1"),
                stdout=subprocess.DEVNULL,
                check=True,
            )
            return pickle.loads(exchange_path.read_bytes())

    return call_subprocess


@run_isolated
def time_streed(features, labels, repeats):
    """Return the median CPU seconds to fit an optimal tree of depth 3 to an `intc` matrix."""
    from pystreed import STreeDClassifier

    def fit_tree():
        return STreeDClassifier(max_depth=3, cost_complexity=0).fit(features, labels)

    return time_call(fit_tree, repeats)[1]


def normalize_for_fasttext(texts):
    """Lower-case `texts` and space out their punctuation, joined as in rulegen's tokenizer."""
    joined = "\0".join(texts).lower()
    for old, new in FASTTEXT_REPLACEMENTS.items():
        joined = joined.replace(old, new)
    return joined.split("\0")


@run_isolated
def fit_fasttext(texts, class_indices, model_path):
    """Fit fastText to raw `texts`, save it to `model_path`, and return the CPU seconds to fit."""
    import fasttext

    def fit_model():
        pairs = zip(class_indices, normalize_for_fasttext(texts), strict=True)
        lines = [f"__label__{index} {text}\n" for index, text in pairs]
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
            file.writelines(np.random.default_rng(0).permutation(lines))
            file.flush()
            return fasttext.train_supervised(file.name, thread=1, verbose=0, **FASTTEXT_SETTINGS)

    model, seconds = time_call(fit_model)
    model.save_model(model_path)
    return seconds


@run_isolated
def predict_fasttext(model_path, texts, repeats):
    """Return the class indices of raw `texts`, and the minimum CPU seconds to predict them."""
    import fasttext

    model = fasttext.load_model(model_path)
    index_by_label = {label: int(label.removeprefix("__label__")) for label in model.labels}

    def predict_class_indices():
        rankings = model.predict(normalize_for_fasttext(texts))[0]
        return np.array([index_by_label[ranking[0]] for ranking in rankings])

    return time_fastest_call(predict_class_indices, repeats)


@run_isolated
def run_optbinning(train_columns, labels, test_columns, categorical_names):
    """Return the test probabilities of class 1, the CPU seconds to fit, and the bin count."""
    from optbinning import BinningProcess, Scorecard
    from sklearn.linear_model import LogisticRegression

    train, test = (
        pd.DataFrame(columns).astype(dict.fromkeys(categorical_names, object))
        for columns in (train_columns, test_columns)
    )
    binning = BinningProcess(list(train), categorical_variables=categorical_names)
    scorecard, seconds = time_call(
        lambda: Scorecard(binning, LogisticRegression()).fit(train, labels)
    )
    bin_counts = scorecard.table(style="detailed").query("Count > 0").groupby("Variable").size()
    return scorecard.predict_proba(test)[:, 1], seconds, int(bin_counts[bin_counts > 1].sum())


@run_isolated
def run_rug(train, labels, test):
    """Return the test predictions, the condition count, and the CPU seconds to fit."""
    from ruleopt import RUGClassifier
    from ruleopt.rule_cost import Length

    model = RUGClassifier(rule_cost=Length(), max_depth=3, random_state=0)
    _, seconds = time_call(lambda: model.fit(train, labels))
    return model.predict(test), sum(map(len, model.decision_rules.values())), seconds


@run_isolated
def solve_gcg_assignment(path):
    """Return the objective, status and CPU seconds of PyGCGOpt, given the decomposition."""
    from pygcgopt import Model, quicksum

    machine_count, job_count, *numbers = map(int, Path(path).read_text().split())
    size = machine_count * job_count
    costs, weights, capacities = numbers[:size], numbers[size : 2 * size], numbers[2 * size :]
    model = Model()
    model.hideOutput()
    assigned = [model.addVar(vtype="B", obj=cost) for cost in costs]
    job_rows = [model.addCons(quicksum(assigned[job::job_count]) == 1) for job in range(job_count)]
    blocks = []
    for machine, capacity in enumerate(capacities):
        indices = range(machine * job_count, (machine + 1) * job_count)
        load = quicksum(weights[index] * assigned[index] for index in indices)
        blocks.append([model.addCons(load <= capacity)])

    def solve_model():
        model.addDecompositionFromConss(job_rows, *blocks)
        model.optimize()

    _, seconds = time_call(solve_model)
    return round(model.getObjVal()), model.getStatus(), seconds


if __name__ == "__main__":
    peer_function, exchange_path = globals()[sys.argv[1]].__wrapped__, Path(sys.argv[2])
    result = peer_function(*pickle.loads(exchange_path.read_bytes()))
    exchange_path.write_bytes(pickle.dumps(result))
