"""Export a problem as an MPS file for external solvers."""

import tempfile
from pathlib import Path

import numpy as np

from rulegen.backends.registry import backend
from rulegen.common.atomic_write import FilePath, open_atomic
from rulegen.engine.program import Columns, Program
from rulegen.pricing.mip import Form, build_search_program
from rulegen.pricing.problem import SearchProblem


def write_mps(problem: Program | SearchProblem, path: FilePath, form: Form = "compact") -> None:
    """Write `problem` in the MPS format, using the HiGHS writer.

    Parameters
    ----------
    problem
        A program or a search problem. For a search problem, the first variables select among its
        allowed literals, and the last is fixed at 1 to carry its offset, so the optimum equals the
        value of the best conjunction.
    path
        The output file. An existing file is replaced atomically.
    form
        The formulation of a search problem: ``"compact"``, or ``"paper"`` for model (2) of the
        NOTAM paper.
    """
    if isinstance(problem, SearchProblem):
        program = build_search_program(problem, form)
        offset = Columns.of(problem.offset, np.zeros((program.n_rows, 1)), lower=1, upper=1)
        problem = program.extended(offset)
    with tempfile.TemporaryDirectory() as directory, open_atomic(path) as stream:
        temporary_path = Path(directory, "problem.mps")  # the suffix selects the format
        backend("finalizer", "highs").write(problem, temporary_path)
        stream.write(temporary_path.read_bytes())
