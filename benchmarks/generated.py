"""Seeded synthetic data of any size. Nearly all rows are distinct."""

import numpy as np
import pandas as pd

VOCABULARY_SIZE = 20_000


def generate_texts(row_count, class_count, seed=0, word_count=12):
    """Return texts and labels. Words are Zipf-like, except for three that indicate the class."""
    rng = np.random.default_rng(seed)
    class_weights = 1 / np.arange(5, class_count + 5)
    labels = rng.choice(class_count, row_count, p=class_weights / class_weights.sum())
    class_keywords = rng.integers(50, 50 + 6 * class_count, (class_count, 6))
    words = (VOCABULARY_SIZE ** rng.random((row_count, word_count))).astype(int)
    words[:, :3] = class_keywords[labels[:, None], rng.integers(6, size=(row_count, 3))]
    vocabulary = np.array([f"w{index}" for index in range(VOCABULARY_SIZE)], object)
    messages = [" ".join(row) for row in vocabulary[rng.permuted(words, axis=1)].tolist()]
    return pd.Series(messages, name="message"), pd.Series(labels).map("c{}".format)


def generate_table(row_count, column_count, class_count=2, seed=0):
    """Return features and noisy labels from planted rules. Every fifth column is categorical."""
    rng = np.random.default_rng(seed)
    rule_columns = rng.integers(column_count, size=(4 * class_count, 3))
    values = rng.normal(size=(row_count, column_count))
    scores = rng.gumbel(size=(row_count, class_count))
    for rule_index, column_indices in enumerate(rule_columns):
        signs = (-1) ** (rule_index + np.arange(3))
        is_match = (values[:, column_indices] * signs > -0.2).all(axis=1)
        scores[:, rule_index % class_count] += 4 * is_match
    categories = np.array(list("abcdefgh"), object)
    columns = {
        f"v{index}": categories[(2 * column + 4).clip(0, 7).astype(int)]
        if index % 5 == 4
        else column.round(4)
        for index, column in enumerate(values.T)
    }
    return pd.DataFrame(columns), pd.Series(scores.argmax(axis=1)).map("c{}".format)


def generate_noisy_table(row_count, noise_rate, column_count=20, seed=0):
    """Return features, and labels of which a fraction `noise_rate` is flipped."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(row_count, column_count)).round(4)).add_prefix("v")
    y = X.eval("(v0 > 0.3 and v1 < 0.5) or (v2 > 0 and v3 > 0 and v4 < 0.7) or v5 + v6 > 1.8")
    return X, y ^ (rng.random(row_count) < noise_rate)
