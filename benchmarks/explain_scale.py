"""The length of explanations, and the time of `explain` at ten times the rows and the rules."""

from dataclasses import replace
from functools import partial

import numpy as np

import datasets
from measure import print_table, time_call
from rulegen import Model, ScorecardClassifier

SCALE_FACTOR, ROW_COUNT, REPEATS = 10, 1_000, 2


def measure_data_set(name):
    texts, labels, validation_texts, _ = datasets.load_text_split(name, validation=True)
    model = ScorecardClassifier().fit(texts, labels).model_
    small_model = Model(replace(model.content, rules=model.content.rules[::SCALE_FACTOR]))
    batch = validation_texts.tolist()[:ROW_COUNT]
    explanations = model.explain(validation_texts.tolist())
    best = [explanation.candidates[0] for explanation in explanations]
    shown_counts = np.array([len(each.main_terms) + bool(each.remainder) for each in best])
    small_seconds, seconds, large_seconds = (
        time_call(partial(predictor.explain, rows), REPEATS)[1]
        for predictor, rows in ((small_model, batch), (model, batch), (model, batch * SCALE_FACTOR))
    )
    return {
        "Data": name,
        "Median terms, all": f"{np.median([len(each.terms) for each in best]):.0f}",
        "Shown": f"{np.median(shown_counts):.0f}",
        "At most 5": f"{np.mean(shown_counts <= 5):.0%}",
        "Rows per second": f"{len(batch) / seconds:,.0f}",
        "Time at 10x rows": f"{large_seconds / seconds:.1f}x",
        "At 10x rules": f"{seconds / small_seconds:.1f}x",
    }


if __name__ == "__main__":
    print_table([measure_data_set(name) for name in ("notam", "notams_uk")])
