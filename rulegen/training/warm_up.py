"""Small jobs that fill the kernel cache. A first fit runs some of them in a subprocess."""

import gc
import os
import sys
import threading

lazy import numpy as np

lazy from rulegen.backends.registry import backend
lazy from rulegen.engine.limits import Limits
lazy from rulegen.engine.program import Program
lazy from rulegen.formulations.logistic.softmax import SignedRule, SoftmaxFit
lazy from rulegen.formulations.set_cover.formulation import Formulation
lazy from rulegen.formulations.set_cover.partition import RowPartition
lazy from rulegen.formulations.set_cover.pool import Pool
lazy from rulegen.formulations.set_cover.problem import CoverProblem
lazy from rulegen.pricing.matrix import LiteralMatrix
lazy from rulegen.pricing.problem import SearchProblem


def _build_literals() -> LiteralMatrix:
    return LiteralMatrix.from_dense([[1, 0], [1, 1], [0, 1]])


def _build_search() -> SearchProblem:
    return SearchProblem(_build_literals(), np.array([-1.0, 1, 1]), np.arange(2), max_length=2)


def warm_up_bitset() -> None:
    """Compile the exact pricer."""
    backend("pricer", "bitset").search(_build_search(), Limits())


def warm_up_beam() -> None:
    """Compile the beam pricer."""
    backend("pricer", "beam").search(_build_search(), Limits())


def warm_up_cover() -> Program:
    """Compile the set-cover formulation, and return its program."""
    pool = Pool(
        CoverProblem(_build_literals(), np.ones(2), np.ones(1), max_complexity=4, max_length=2)
    )
    rules, partition = pool.add_rules([(0,), (1,)]), RowPartition(pool.problem)
    partition.split_parts(pool.covers)
    pool.compute_objective(pool.prune_rules((0,)))
    return Formulation(pool, partition, integer=True).build_program(rules)


def warm_up_local() -> None:
    """Compile the tabu search."""
    backend("finalizer", "local").solve(warm_up_cover(), Limits())


def warm_up_softmax() -> None:
    """Compile the fitting of rule weights."""
    fit = SoftmaxFit(np.array([0, 0, 1]), np.ones(3))
    fit.add_rules(_build_literals(), [SignedRule(0, 1.0, (0,))], np.zeros(1))
    fit.optimize_weights(1.0, Limits())


def warm_up_shortening() -> None:
    """Compile the removal of redundant conditions."""
    _build_literals().shortened((0, 1))


WARM_UP_JOBS = {
    "bitset": warm_up_bitset,
    "beam": warm_up_beam,
    "cover": warm_up_cover,
    "local": warm_up_local,
    "softmax": warm_up_softmax,
    "shorten": warm_up_shortening,
}


def _exit_with_parent() -> None:
    """Exit when standard input closes, which it does however the parent process terminates."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    # The imports are lazy so that this thread starts before the slow ones.
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    gc.disable()  # compiling makes many objects, and this process ends soon
    for name in sys.argv[1:]:
        WARM_UP_JOBS[name]()
