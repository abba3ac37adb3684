"""The fallback for a master that cannot modify its LP in place."""

from dataclasses import replace

import numpy as np

from rulegen.common.bitsets import Floats, Indices
from rulegen.engine.limits import Limits
from rulegen.engine.program import Columns, Program
from rulegen.engine.roles import Master
from rulegen.engine.solution import Solution


class ReloadingMaster:
    """Makes any `Master` an `IncrementalMaster`: it edits a copy of the LP, and reloads that."""

    def __init__(self, master: Master) -> None:
        self._master = master
        self._is_stale = False

    def load(self, program: Program) -> None:
        """Replace the LP by `program`."""
        self._program, self._is_stale = program, True
        self._added_columns: list[Columns] = []

    def add(self, columns: Columns) -> None:
        """Append `columns`, which needs no reload."""
        self._added_columns.append(columns)
        if not self._is_stale:
            self._master.add(columns)

    def solve(self, limits: Limits) -> Solution:
        """Reload the LP if it has been modified, and solve it within `limits`."""
        if self._is_stale:
            self._master.load(self._get_program())
            self._is_stale = False
        return self._master.solve(limits)

    def set_bounds(self, indices: Indices, lower: Floats, upper: Floats) -> None:
        """Set the bounds of the variables at `indices`."""
        self._set_values(indices, lower=lower, upper=upper)

    def set_costs(self, indices: Indices, costs: Floats) -> None:
        """Set the costs of the variables at `indices`."""
        self._set_values(indices, costs=costs)

    def remove_columns(self, indices: Indices) -> None:
        """Remove the variables at `indices`."""
        program = self._get_program()
        remaining = np.delete(np.arange(len(program.columns)), indices)
        self.load(replace(program, columns=program.columns.take(remaining)))

    def add_rows(self, matrix: Floats, lower: Floats, upper: Floats) -> None:
        """Append the rows of `matrix`, with their bounds."""
        program = self._get_program()
        columns = program.columns.append_rows(matrix, program.n_rows)
        self.load(
            Program(
                columns, np.append(program.row_lower, lower), np.append(program.row_upper, upper)
            )
        )

    def remove_rows(self, indices: Indices) -> None:
        """Remove the rows at `indices`."""
        program = self._get_program()
        self.load(program.take_rows(np.delete(np.arange(program.n_rows), indices)))

    def _get_program(self) -> Program:
        if self._added_columns:
            self._program, self._added_columns = self._program.extended(*self._added_columns), []
        return self._program

    def _set_values(self, indices: Indices, **new_values: Floats) -> None:
        program = self._get_program()
        arrays = {name: getattr(program.columns, name).copy() for name in new_values}
        for name, values in new_values.items():
            arrays[name][indices] = values
        self.load(replace(program, columns=replace(program.columns, **arrays)))
