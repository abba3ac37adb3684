"""The model file: versioned JSON, described in docs/model-file.md."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from rulegen.common.atomic_write import FilePath, open_atomic
from rulegen.common.input_limits import INPUT_LIMITS, check_input_limit
from rulegen.data.schema import Input
from rulegen.errors import InputError
from rulegen.model.content import Content
from rulegen.model.invariants import validate_content
from rulegen.model.migration import migrate_model

FORMAT = "rulegen-model"
VERSION = 3
_SIZE_LIMIT_KEY = "bytes in a model file"


@dataclass(frozen=True)
class _Header:
    format: str
    version: int


@dataclass(frozen=True)
class _Document(_Header):
    model: Content


def write_model(content: Content, path: FilePath) -> None:
    """Validate `content` and write it to `path`, replacing any existing file atomically."""
    validate_content(content)
    model = {field.name: getattr(content, field.name) for field in fields(content)}
    model["inputs"] = _encode_inputs(content.inputs)
    document = {"format": FORMAT, "version": VERSION, "model": model}
    encoded = msgspec.json.encode(document, enc_hook=_encode_numpy_scalar)
    encoded = msgspec.json.format(encoded, indent=1) + b"\n"
    check_input_limit(_SIZE_LIMIT_KEY, len(encoded))
    with open_atomic(path) as stream:
        stream.write(encoded)


def _encode_inputs(inputs: tuple[Input, ...]) -> tuple[Any, ...]:
    """Reduce each input whose other fields all have their defaults to its kind and name."""
    return tuple(
        {"kind": source.kind, "name": source.name}
        if source == type(source)(source.name)
        else source
        for source in inputs
    )


def _encode_numpy_scalar(value: object) -> object:
    """Convert `value`, a NumPy scalar recorded by a method or constraint, to a Python scalar."""
    if not isinstance(value, np.generic):
        raise NotImplementedError(f"cannot serialise type {type(value).__name__} to a model file")
    return value.item()


def read_model(path: FilePath) -> Content:
    """Read and validate the model file at `path`, in the current or an earlier format.

    Raise `InputError` if the file is corrupt or has a newer format.
    """
    with Path(path).open("rb") as stream:
        check_input_limit(_SIZE_LIMIT_KEY, Path(path).stat().st_size)
        encoded = stream.read(INPUT_LIMITS[_SIZE_LIMIT_KEY])
    try:
        text = encoded.decode("utf-8-sig")
        header = msgspec.json.decode(text, type=_Header)
        if header.format != FORMAT or header.version < 1:
            raise InputError(
                f"expected format {FORMAT!r} with version >= 1, "
                f"got {header.format!r} with version {header.version}"
            )
        if header.version <= VERSION:
            content = _decode_model(text, header.version)
            validate_content(content)
            return content
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is corrupt or is not a rulegen model: {error}") from None
    raise InputError(
        f"{path} has model format {header.version}, but this rulegen supports up to "
        f"{VERSION}; upgrade rulegen to open it"
    )


def _decode_model(text: str, version: int) -> Content:
    if version == VERSION:
        return msgspec.json.decode(text, type=_Document).model
    try:
        model = migrate_model(msgspec.json.decode(text)["model"], version)
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(f"a field is missing or has the wrong type ({error})") from None
    return msgspec.json.decode(msgspec.json.encode(model), type=Content)
