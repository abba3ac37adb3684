"""Convert the model of an earlier file format to the next format, keeping its predictions."""

from typing import Any

type ModelDocument = dict[str, Any]


def migrate_model(model: ModelDocument, version: int) -> ModelDocument:
    """Convert `model` from format `version` to the current format."""
    for migrate in (_migrate_format_1, _migrate_format_2)[version - 1 :]:
        model = migrate(model)
    return model


def _migrate_format_1(model: ModelDocument) -> ModelDocument:
    """Mark units and categories as null, because format 1 recorded neither."""
    unrecorded = {"number": {"unit": None}, "category": {"categories": None}}
    inputs = [source | unrecorded.get(source["kind"], {}) for source in model["inputs"]]
    return model | {"inputs": inputs}


def _migrate_format_2(model: ModelDocument) -> ModelDocument:
    """Make explicit the values whose default or meaning differs in format 3."""
    inputs = []
    for source in model["inputs"]:
        has_scale = source.get("unit", "") != "" or source.get("smallest") or source.get("largest")
        if source["kind"] == "text":
            source = {"tokens": "words"} | source
        elif source["kind"] == "number" and not has_scale:
            # A column of zeros had no magnitudes, which in format 3 marks an unrecorded column.
            source = source | {"largest": 0.0}
        inputs.append(source)
    return model | {"inputs": inputs}
