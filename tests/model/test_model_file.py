import json
import signal
import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulegen import InputError, RuleSetClassifier, load
from rulegen.common.atomic_write import open_atomic
from tests.support.paths import LOANS, NOTICES, ROOT

RELEASED_FILES = sorted((ROOT / "tests" / "released").glob("*.json"))


@pytest.fixture
def saved_model(notices, tmp_path):
    model = RuleSetClassifier().fit(*notices)
    model.save(tmp_path / "m.json")
    return model, tmp_path / "m.json"


def test_save_and_load_round_trip(saved_model, notices):
    model, path = saved_model
    assert load(path).content == model.model_.content
    assert load(path).rank(notices[0]) == model.rank(notices[0])
    assert not any(text.lower() in path.read_text().lower() for text in notices[0])


def test_explain_does_not_change_saved_file(saved_model, notices):
    model, path = saved_model
    before = path.read_bytes()
    assert all(map(str, model.explain(notices[0])))
    model.save(path)
    assert path.read_bytes() == before


def test_prediction_imports_no_training_dependencies(saved_model):
    code = (
        f"import rulegen, sys; rulegen.load({str(saved_model[1])!r}).explain(['ILS U/S']);"
        "print({'sklearn', 'numba', 'scipy', 'highspy', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("corrupt_document", "message"),
    [
        (lambda document: document.update(version=99), "upgrade rulegen"),
        (lambda document: document.update(format="other"), "not a rulegen model"),
        (lambda document: document["model"]["rules"][0].update(label="?"), "unknown class"),
        (lambda document: document["model"]["rules"][0].update(weight="heavy"), "weight"),
        (
            lambda document: document["model"]["rules"][0]["conditions"][0].update(operator=">"),
            "is invalid for",
        ),
        (
            lambda document: document["model"]["rules"][0]["conditions"][0].update(operator="~"),
            "operator",
        ),
        (lambda document: document["model"]["base"].pop(), "base must have one value per class"),
    ],
)
def test_load_rejects_corrupt_or_newer_file(saved_model, corrupt_document, message):
    document = json.loads(saved_model[1].read_text())
    corrupt_document(document)
    saved_model[1].write_text(json.dumps(document))
    with pytest.raises(InputError, match=message):
        load(saved_model[1])


def test_interrupted_atomic_write_preserves_existing_file(tmp_path):
    path = tmp_path / "existing"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), open_atomic(path) as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def read_sample_rows(path):
    return pd.read_csv(NOTICES if "text" in path.name else LOANS).head(40)


@pytest.mark.parametrize("path", RELEASED_FILES, ids=lambda path: path.stem)
def test_released_file_preserves_fields_and_predictions(path, tmp_path):
    model, expected = load(path), pd.read_csv(path.with_suffix(".csv"))
    assert model.predict(read_sample_rows(path)).tolist() == expected.prediction.tolist()
    assert [ranking[0].score for ranking in model.rank(read_sample_rows(path))] == pytest.approx(
        expected.score
    )
    if "probability" in expected:
        probabilities = [ranking[0].probability for ranking in model.rank(read_sample_rows(path))]
        assert probabilities == pytest.approx(expected.probability)
    model.save(tmp_path / "again.json")
    original = json.loads(path.read_text())["model"]
    resaved = json.loads(msgspec.json.encode(load(tmp_path / "again.json").content))
    # Format 1 gave every input the fields of all kinds.
    for source in original["inputs"] if path.name.startswith("v1") else ():
        if source["kind"] != "text":
            del source["tokens"]
    assert dict(iter_leaves(original)).items() <= dict(iter_leaves(resaved)).items()
    assert load(tmp_path / "again.json").content == model.content


def test_format_1_model_preserves_cell_parsing(tmp_path):
    document = json.loads((ROOT / "tests" / "released" / "v1-rules-table.json").read_text())
    triples = [("debt_ratio", ">", 11.5), ("home", "=", "rent"), ("late_before", "=", "True")]
    conditions = [
        dict(zip(("column", "operator", "value"), triple, strict=True)) for triple in triples
    ]
    document["model"]["rules"] = [document["model"]["rules"][0] | {"conditions": conditions}]
    (tmp_path / "m.json").write_text(json.dumps(document))
    rows = {
        "debt_ratio": ["12%", "11%", "12", "12"],
        "home": ["rent", "rent", "rent", "Rent"],
        "late_before": ["TRUE"] * 4,
    }
    predictions = load(tmp_path / "m.json").predict(rows).tolist()
    assert predictions == ["default", "repaid", "default", "repaid"]


def iter_leaves(node, key_path=()):
    if isinstance(node, dict | list):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from iter_leaves(child, (*key_path, key))
    else:
        yield key_path, node


@settings(max_examples=400)
@given(st.sampled_from(RELEASED_FILES), st.data())
def test_mutated_file_is_usable_or_raises_input_error(tmp_path_factory, path, data):
    document = parent = json.loads(path.read_text())
    while True:
        key = data.draw(
            st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent)))
        )
        if not (
            isinstance(parent[key], dict | list) and parent[key] and data.draw(st.integers(0, 6))
        ):
            break
        parent = parent[key]
    parent[key] = data.draw(
        st.sampled_from([None, -1, 0, 2, 1e308, 10**30, "", "text", "in", [], ["x"], {}, True])
    )
    mutated = tmp_path_factory.getbasetemp() / "mutated.json"
    mutated.write_text(json.dumps(document))
    try:
        model, rows = load(mutated), read_sample_rows(path)
        assert np.isfinite(model.predict_proba(rows)).all()
        assert all(
            [str(model), model.to_sql("t"), model._repr_html_(), *map(str, model.explain(rows))]
        )
    except InputError:
        pass


WRITE_FAULTS = {
    "killed": "os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)",
    "full disk": "resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))",
}


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs POSIX signals and limits")
@pytest.mark.parametrize("fault", WRITE_FAULTS)
@pytest.mark.parametrize("command", ["fit", "predict"])
def test_write_fault_preserves_existing_file(cli, fault, command):
    fit_arguments = ["fit", str(NOTICES), "--target", "Qcode", "--text", "message"]
    cli(*fit_arguments, "-o", "m.json")
    Path("existing").write_text("old")
    arguments = [
        *(fit_arguments if command == "fit" else ["predict", "m.json", str(NOTICES)]),
        "-o",
        "existing",
    ]
    code = "import os, resource, signal; from rulegen.cli.main import main\n"
    code += f"{WRITE_FAULTS[fault]}; exit(main({arguments}))"
    process = subprocess.run([sys.executable, "-B", "-c", code], capture_output=True, text=True)
    assert process.returncode == -signal.SIGKILL or "File too large" in process.stderr
    assert "Traceback" not in process.stderr
    assert Path("existing").read_text() == "old"
