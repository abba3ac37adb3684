"""An append-only journal of result rows, from which an interrupted run resumes."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from rulegen.bench.cases import History
from rulegen.common.atomic_write import FilePath, open_atomic
from rulegen.errors import InputError


@dataclass(frozen=True)
class ResultRow:
    """The result of one run of one backend on one case.

    Attributes
    ----------
    status
        ``optimal`` (the bound equals the value), ``unproved``, ``time limit``, ``failed`` (the
        backend raised an error or its result failed verification), ``crashed``, or
        ``contradicted`` (the bound exceeds the objective of a feasible solution).
    data_set, label, iteration, seed
        The fields of the case's `Origin`.
    test_accuracy, condition_count
        A fit's accuracy on its held-out rows, and its model's size. None for other cases.
    repeat
        The index of the repeat, from 0.
    """

    case: int
    size: int
    backend: str
    status: str
    build_seconds: float
    solve_seconds: float
    value: float = math.inf
    bound: float = -math.inf
    detail: str = ""
    history: History = ()
    cpu_seconds: float = 0.0
    data_set: str = ""
    label: str = ""
    iteration: int | None = None
    seed: int | None = None
    test_accuracy: float | None = None
    condition_count: int | None = None
    repeat: int = 0

    @property
    def seconds(self) -> float:
        """The wall time of the call, including model building."""
        return self.build_seconds + self.solve_seconds


class Journal:
    """A JSON Lines file of settings, then rows. In memory if `output_directory` is None."""

    def __init__(self, output_directory: FilePath | None, settings: dict[str, Any]) -> None:
        self.rows: dict[tuple[str, int, int], ResultRow] = {}
        self.path = None if output_directory is None else Path(output_directory, "journal.jsonl")
        if self.path is None:
            return
        self.path.parent.mkdir(parents=True, exist_ok=True)
        # Bytes after the last newline are a row truncated by an interruption.
        lines = self.path.read_bytes().split(b"\n")[:-1] if self.path.exists() else []
        try:
            saved_settings, *rows = map(json.loads, lines or [json.dumps(settings).encode()])
            for row in (ResultRow(**entry) for entry in rows):
                self.rows[row.backend, row.case, row.repeat] = row
            mismatches = [
                f"{name}={saved_settings[name]!r} (now {value!r})"
                for name, value in settings.items()
                if saved_settings[name] != value
            ]
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{self.path} is corrupt ({error}); use another output directory"
            ) from None
        if mismatches:
            raise InputError(
                f"{output_directory} contains results for {' and '.join(mismatches)}; "
                "use another output directory"
            )
        with open_atomic(self.path, "w") as stream:
            stream.writelines(json.dumps(entry) + "\n" for entry in (settings, *rows))

    def append_row(self, row: ResultRow) -> None:
        """Store `row`, and append it to the journal file if there is one."""
        self.rows[row.backend, row.case, row.repeat] = row
        if self.path is not None:
            with self.path.open("a") as stream:
                stream.write(json.dumps(asdict(row)) + "\n")
