"""Time batch prediction from raw text, with one protocol for rulegen and its peers.

Each model turns the same list of raw texts into an array of predictions, on one thread. Models
alternate over several rounds, so that a slow period affects all, and the minimum CPU time counts.
Callers pass each text of a data set once: a repeated test set would favour rulegen, which
tokenizes distinct words only.
"""

import math
import tempfile
from functools import partial

import numpy as np

from isolated_peers import fit_fasttext, predict_fasttext
from measure import time_fastest_call

ROUND_COUNT, CALLS_PER_ROUND = 3, 3


class FastTextClassifier:
    """fastText in the peers' interpreter. `fit_seconds` is the CPU time of the fit there."""

    def fit(self, texts, labels):
        self.classes, class_indices = np.unique(list(labels), return_inverse=True)
        self.directory = tempfile.TemporaryDirectory()
        self.model_path = f"{self.directory.name}/model.bin"
        self.fit_seconds = fit_fasttext(list(texts), class_indices, self.model_path)
        return self

    def predict(self, texts):
        return self.classes[predict_fasttext(self.model_path, texts, 1)[0]]


def time_round(model, texts):
    """Return the minimum CPU seconds of `CALLS_PER_ROUND` predictions of `texts`."""
    if isinstance(model, FastTextClassifier):
        return predict_fasttext(model.model_path, texts, CALLS_PER_ROUND)[1]
    return time_fastest_call(partial(model.predict, texts), CALLS_PER_ROUND)[1]


def time_batches(models, texts):
    """Return the minimum CPU seconds to predict `texts`, for each entry of the dict `models`."""
    durations = dict.fromkeys(models, math.inf)
    for _ in range(ROUND_COUNT):
        for name, model in models.items():
            durations[name] = min(durations[name], time_round(model, texts))
    return durations
