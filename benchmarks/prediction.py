"""Prediction time against a linear SVM and fastText, and the command's start-up time."""

import subprocess
import sys
import tempfile
import time
from functools import partial

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

import datasets
from batch_timing import FastTextClassifier, time_batches
from measure import print_table, time_call, time_fastest_call
from rulegen import RuleSetClassifier, ScorecardClassifier

SINGLE_CALL_COUNT = 200
BASELINE_NAME = "CountVectorizer and LinearSVC"


def time_command(*arguments):
    run_command = partial(subprocess.run, arguments, check=True, stdout=subprocess.DEVNULL)
    return time_call(run_command, 7, time.perf_counter)[1]


def time_single_text(model, texts):
    """Return the mean CPU seconds of a call that predicts one of `texts`."""

    def predict_singly():
        return [model.predict([text]) for text in texts[:SINGLE_CALL_COUNT]]

    return time_fastest_call(predict_singly, 5)[1] / SINGLE_CALL_COUNT


def main():
    train, validation, test = datasets.load_notam()
    texts = [*validation.message, *test.message]
    models = {
        BASELINE_NAME: make_pipeline(CountVectorizer(binary=True, min_df=2), LinearSVC(C=0.3)),
        "Rule sets": RuleSetClassifier(),
        "Scorecard": ScorecardClassifier(),
    }
    for model in models.values():
        model.fit(train.message, train.Qcode)
    fasttext = FastTextClassifier().fit(train.message, train.Qcode)
    batch_seconds = time_batches(models | {"fastText": fasttext}, texts)
    single_seconds = {name: time_single_text(model, texts) for name, model in models.items()}
    rows = {
        name: {
            "Model": name,
            f"{len(texts):,} texts, ms": f"{1000 * seconds:.0f}",
            "Batch speedup": f"{batch_seconds[BASELINE_NAME] / seconds:.1f}",
            "Rate / fastText": f"{batch_seconds['fastText'] / seconds:.2f}",
        }
        for name, seconds in batch_seconds.items()
    }
    for name, seconds in single_seconds.items():
        rows[name]["One text, ms"] = 1000 * seconds
        rows[name]["Single-text speedup"] = f"{single_seconds[BASELINE_NAME] / seconds:.1f}"
    print_table(rows.values())
    with tempfile.TemporaryDirectory() as directory:
        model_path, data_path = f"{directory}/model.json", f"{directory}/row.csv"
        models["Rule sets"].save(model_path)
        test.head(1).to_csv(data_path)
        import_seconds = time_command(sys.executable, "-c", "import sklearn.svm")
        for arguments in (["predict", model_path, data_path], ["--help"]):
            seconds = time_command("rulegen", *arguments)
            print(
                f"rulegen {arguments[0]}: {seconds:.2f} s, "
                f"{seconds / import_seconds:.2f} of the time to import sklearn.svm"
            )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
