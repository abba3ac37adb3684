"""Stabilisation by Wentges' smoothing, around any column source."""

import math
from collections import Counter
from collections.abc import Sized
from dataclasses import replace
from typing import Any

from rulegen.common.parameter_validation import check_fraction
from rulegen.engine.limits import Limits
from rulegen.engine.roles import Priced, SmoothableSource

_MIN_STEP = 0.1  # of the weight after a mis-pricing, so that there are at most ten in a row


class Smoothed[Batch: Sized, Duals]:
    """Prices between the master's duals and those that gave the best bound, to damp their swings.

    After a *mis-pricing*, which finds no column for the master, it steps towards the
    master's duals and at last prices those. So it finds nothing only if `source` does. Each bound
    is the source's own for the duals that it was given, and so is valid.

    Parameters
    ----------
    source
        Besides `price` it needs `improves`, which evaluates columns under the master's duals.
    alpha
        The weight of the best duals so far: from 0, which changes nothing, up to below 1.
    centre
        Duals to start from, such as a parent node's.
    """

    def __init__(
        self, source: SmoothableSource[Batch, Duals], alpha: float, centre: Duals | None = None
    ) -> None:
        check_fraction("smoothing", alpha, allow_zero=True)
        self.source = source
        self.alpha = alpha
        self.centre = centre
        self._best_bound = -math.inf

    def price(self, duals: Duals, limits: Limits) -> Priced[Batch]:
        """Return columns that improve the master under `duals`, with the best bound so far."""
        seconds: Counter[str] = Counter()
        weight = 0.0 if self.centre is None else self.alpha
        while True:
            smoothed = _interpolate_duals(duals, self.centre, weight) if weight else duals
            priced = self.source.price(smoothed, limits)
            seconds.update(priced.seconds)
            # Without any bound the centre follows the points priced, as in Neame's rule.
            if priced.bound > self._best_bound or self._best_bound == -math.inf:
                self.centre, self._best_bound = smoothed, priced.bound
            columns = priced.columns
            is_useful = (
                columns is not None and len(columns) and self.source.improves(columns, duals)
            )
            if is_useful or not weight or limits.expired:
                return replace(priced, bound=self._best_bound, seconds=seconds)
            step = max(1 - self.alpha, _MIN_STEP)
            weight = max(0.0, round(weight - step, 9))  # rounded, so that it reaches exactly 0


def _interpolate_duals(duals: Any, centre: Any, weight: float) -> Any:
    return centre * weight + duals * (1 - weight)
