"""The recorded calls to a master, and the LP that they define."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from rulegen.engine.limits import Limits
from rulegen.engine.program import Columns, Program
from rulegen.engine.reloading import ReloadingMaster
from rulegen.engine.solution import Solution, Status

ModificationMethod = Literal["set_bounds", "set_costs", "remove_columns", "add_rows", "remove_rows"]


@dataclass(frozen=True, eq=False)
class Modification:
    """A call to a method of `IncrementalMaster`."""

    method: ModificationMethod
    arguments: tuple[np.ndarray, ...]


class MasterStep(NamedTuple):
    """At most one `load`, `add` or modification, then a solve if `has_solve` is true.

    A corpus stores the fields by position, and format 1 has only the first two.
    """

    program: Program | None = None
    columns: Columns | None = None
    modification: Modification | None = None
    has_solve: bool = True

    def update_master(self, master: Any) -> None:
        """Apply this step to `master`, without the solve."""
        if self.program is not None:
            master.load(self.program)
        elif self.columns is not None:
            master.add(self.columns)
        elif self.modification is not None:
            getattr(master, self.modification.method)(*self.modification.arguments)


class ProgramTracker:
    """The LP that a sequence of steps defines, computed independently of any solver."""

    def __init__(self) -> None:
        self._storage = _StoringMaster()
        self._master = ReloadingMaster(self._storage)

    def apply_step(self, step: MasterStep) -> None:
        """Update the LP by `step`."""
        step.update_master(self._master)

    def get_program(self) -> Program:
        """Return the LP after the steps so far."""
        self._master.solve(Limits())  # flushes the pending modifications
        return self._storage.program


class _StoringMaster:
    def load(self, program: Program) -> None:
        self.program = program

    def add(self, columns: Columns) -> None:
        self.program = self.program.extended(columns)

    def solve(self, limits: Limits) -> Solution:
        return Solution(Status.LIMIT)
