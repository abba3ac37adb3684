"""Measure how the report's CPU time and size grow with ten times the rows and the rules."""

import contextlib
import io
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from rulegen import RuleSetClassifier
from rulegen.cli.main import main

ROW_COUNT, RULE_COUNT, CLASS_COUNT, WORDS_PER_ROW = 10_000, 1_000, 20, 12
REPEAT_COUNT = 2
LABELS = [f"class{index}" for index in range(CLASS_COUNT)]


def measure_report(directory: Path, row_count: int, rule_count: int) -> tuple[float, int]:
    """Return the CPU seconds and bytes of a report on random texts, with one rule per word."""
    model_path, data_path, page_path = (directory / name for name in ("m.json", "d.csv", "r.html"))
    texts = pd.DataFrame({"text": [f"about {label}" for label in LABELS]})
    model = RuleSetClassifier(text="text").fit(texts, LABELS).model_
    rules = (
        f"if text contains w{index} then {LABELS[index % CLASS_COUNT]}\n weight 1"
        for index in range(rule_count)
    )
    model.with_rules("\n".join(rules)).save(model_path)
    rng = np.random.default_rng(0)
    words = rng.integers(rule_count, size=(row_count, WORDS_PER_ROW)).tolist()
    rows = {
        "text": [" ".join(f"w{word}" for word in row) for row in words],
        "label": rng.choice(LABELS[:2], row_count),
    }
    pd.DataFrame(rows).to_csv(data_path, index=False)
    argv = ["report", str(model_path), str(data_path), "--target", "label", "-o", str(page_path)]
    seconds = []
    for _ in range(REPEAT_COUNT):
        start = time.process_time()
        with contextlib.redirect_stdout(io.StringIO()):
            main(argv)
        seconds.append(time.process_time() - start)
    return min(seconds), page_path.stat().st_size


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        for row_factor, rule_factor in [(1, 1), (10, 1), (1, 10), (10, 10)]:
            sizes = ROW_COUNT * row_factor, RULE_COUNT * rule_factor
            seconds, byte_count = measure_report(Path(directory), *sizes)
            print(f"{sizes[0]:,} rows, {sizes[1]:,} rules: {seconds:.2f} s, {byte_count:,} bytes")
