"""The NOTAM paper's solvers against the default backends, on a sample of the classes."""

import tempfile
from pathlib import Path

import datasets
from rulegen.cli.main import main

BACKEND_OPTIONS = ["--master glop --pricer enumeration --pricer cpsat --finalizer gurobi", ""]
MAX_CLASS_SIZE, CLASS_STRIDE = 150, 8

if __name__ == "__main__":
    train = datasets.load_notam()[0]
    class_sizes = train.Qcode.value_counts()
    sampled_classes = class_sizes[class_sizes <= MAX_CLASS_SIZE].index[::CLASS_STRIDE]
    with tempfile.TemporaryDirectory() as directory:
        data_path, model_path = Path(directory, "sample.csv"), Path(directory, "model.json")
        train[train.Qcode.isin(sampled_classes)].to_csv(data_path, index=False)
        for backend_options in BACKEND_OPTIONS:
            print(f"\n{backend_options or 'default backends'}")
            options = f"--target Qcode --text message --as-published --stats {backend_options}"
            main(["fit", str(data_path), *options.split(), "-o", str(model_path)])
