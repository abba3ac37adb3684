"""An optional pricer protocol: price single literals for many classes in one call."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from rulegen.common.bitsets import Floats
from rulegen.engine.limits import Limits
from rulegen.pricing.matrix import LiteralMatrix


@dataclass(frozen=True, eq=False)
class BatchProblem:
    """Find, for each of several targets, the literals that reduce a smooth loss most.

    With G and H the sums of a target's gradients and Hessians over a literal's rows, the literal
    is improving if ``|G|`` exceeds the target's L1 penalty. Its coefficient has the sign of ``-G``.

    Attributes
    ----------
    gradients, hessians
        Targets by rows: the first and second derivatives of the loss by the row's logit.
    l1_penalties, l2_penalty
        The penalties on a coefficient; the L1 penalty has one value for each target.
    allows_negative
        Whether a coefficient may be negative.
    max_results
        The maximum number of literals for each target.
    sampling_phase
        A number in [0, 1) that changes between calls, for a pricer that subsamples rows.
    """

    literals: LiteralMatrix
    gradients: Floats
    hessians: Floats
    l1_penalties: Floats
    l2_penalty: float
    allows_negative: bool
    max_results: int
    sampling_phase: float = 0.0


@runtime_checkable
class BatchPricer(Protocol):
    """A pricer that also solves a `BatchProblem`. Scorecards on text use it for single literals."""

    def search_batch(
        self, problem: BatchProblem, limits: Limits
    ) -> Sequence[Sequence[tuple[int, float]]]:
        """Return each target's improving literals as (index, sign) pairs, best first.

        Parameters
        ----------
        problem
            The derivatives and penalties of all targets.
        limits
            The limits on this call.
        """
