"""The effect of a warm start, a MIP finalizer and an optimality proof on the NOTAM task."""

from functools import partial

import datasets
from measure import print_table, time_call
from rulegen import RuleSetClassifier
from rulegen.model.metrics import evaluate_model


def main():
    train, _, test = datasets.load_notam()
    initial_model = RuleSetClassifier.as_published().fit(train.message, train.Qcode)
    rows = []
    for name, settings in {
        "Default": {},
        "Warm start from the default": {"start_rules": initial_model},
        'finalizer="highs"': {"finalizer": "highs"},
        "prove=True": {"prove": True, "time_limit": 120},
    }.items():
        model = RuleSetClassifier.as_published(**settings)
        _, seconds = time_call(partial(model.fit, train.message, train.Qcode))
        results = model.results_.values()
        metrics = evaluate_model(model.model_, test.message, test.Qcode)
        rows.append(
            {
                "Fit": name,
                "Proved": sum(result.optimal for result in results),
                "Objective": sum(result.objective for result in results),
                "Lower bound": sum(result.lower_bound for result in results),
                "Whole-list accuracy": metrics.whole_list,
                "Top 1": metrics.top_k[1],
                "Top 3": metrics.top_k[3],
                "Seconds": f"{seconds:.2f}",
            }
        )
    print_table(rows)


if __name__ == "__main__":
    main()
