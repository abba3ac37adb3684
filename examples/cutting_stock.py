"""Cutting stock on rulegen's engine: cut pieces from as few rolls as possible."""

from dataclasses import dataclass

import numpy as np

from rulegen.plugin import Columns, Priced, Program, solve_by_columns


@dataclass
class Patterns:
    """The column source. A column says how many pieces of each width one roll yields."""

    roll: int
    widths: np.ndarray
    demands: np.ndarray

    def price(self, duals, limits):
        """Return the pattern of the highest dual value, and Farley's bound."""
        # A knapsack: best[capacity] is the pattern of the highest dual value that fits.
        best = [np.zeros(len(self.widths))]
        for capacity in range(1, self.roll + 1):
            options = [
                best[capacity - width] + piece
                for width, piece in zip(self.widths, np.eye(len(self.widths)), strict=True)
                if width <= capacity
            ]
            best.append(max([best[-1], *options], key=lambda pattern: pattern @ duals))
        dual_value = best[-1] @ duals
        column = Columns.of(1.0, best[-1][:, None], integer=True) if dual_value > 1 + 1e-9 else None
        # Scaled down by the best pattern's value, the duals are feasible, so they give a bound.
        return Priced(column, bound=duals @ self.demands / max(dual_value, 1.0))


def cut_rolls(roll, widths, demands, master="highs", finalizer="highs", **options):
    """Cut `demands` pieces of `widths` from as few rolls of width `roll` as possible."""
    widths, demands = np.array(widths), np.array(demands, float)
    per_roll = roll // widths
    single_width_patterns = Columns.of(1.0, np.diag(per_roll), integer=True)
    return solve_by_columns(
        Program(single_width_patterns, demands, np.full(len(widths), np.inf)),
        np.ceil(demands / per_roll),
        Patterns(roll, widths, demands),
        master,
        finalizer,
        cost_step=1,  # roll counts are integers, so a bound of 452.25 proves 453
        **options,
    )


if __name__ == "__main__":
    result, program, rolls = cut_rolls(100, widths=[45, 36, 31, 14], demands=[97, 610, 395, 211])
    verdict = "optimal" if result.optimal else f"no plan needs fewer than {result.lower_bound:.0f}"
    print(f"{result.objective:.0f} rolls: {verdict}. The LP needs {result.relaxation:.2f}.")
    for pattern, times in zip(program.matrix.toarray().T, rolls.round(), strict=True):
        if times:
            print(f"{times:4.0f} x {pattern.astype(int)}")
