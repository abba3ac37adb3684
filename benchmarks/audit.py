"""Recall of `rulegen audit` in its top 6% of rows, with 3% of the NOTAM labels corrupted."""

import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd

import datasets

NOISE_FRACTION, REVIEW_FRACTION = 0.03, 0.06
COMMANDS = (
    "fit rows.csv --target Qcode --text message -o model.json",
    "audit model.json rows.csv --keep row -o suspects.csv",
)


def main():
    frame, rng = datasets.read_frame("notam")[["message", "Qcode"]], np.random.default_rng(0)
    noisy_indices = rng.choice(len(frame), round(NOISE_FRACTION * len(frame)), replace=False)
    for index, label in zip(noisy_indices, frame.Qcode[noisy_indices], strict=True):
        # The wrong label is drawn in proportion to its frequency.
        frame.loc[index, "Qcode"] = rng.choice(frame.Qcode[frame.Qcode != label])
    with tempfile.TemporaryDirectory() as directory:
        frame.to_csv(f"{directory}/rows.csv", index_label="row")
        for command in COMMANDS:
            arguments = [sys.executable, "-m", "rulegen", *command.split()]
            subprocess.run(arguments, cwd=directory, check=True)
        ranked_indices = pd.read_csv(f"{directory}/suspects.csv").row
    recall = np.isin(noisy_indices, ranked_indices[: round(REVIEW_FRACTION * len(frame))]).mean()
    print(f"{recall:.1%} of the corrupted rows are in the top {REVIEW_FRACTION:.0%}")


if __name__ == "__main__":
    main()
