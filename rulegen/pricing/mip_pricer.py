"""An adapter that turns any finalizer into a pricer."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from rulegen.common.parameter_validation import check_choice, check_count
from rulegen.engine.adapter import WORK_LIMIT
from rulegen.engine.interrupt import run_interruptibly
from rulegen.engine.limits import Limits
from rulegen.engine.roles import Finalizer
from rulegen.engine.solution import Status
from rulegen.pricing.mip import FORMS, Form, build_search_program
from rulegen.pricing.mip_literals import compute_literal_bounds, rank_literals
from rulegen.pricing.problem import SearchProblem, SearchResult

_MAX_INLINE_CELLS = 1_000_000  # rows times literals; smaller programs need no worker thread
_FORMULATION_WORK, _CELLS_PER_WORK = 0.005, 2e7
_FIRST_SUBSET_SIZE = 16


@dataclass(frozen=True)
class MipPricer:
    """A pricer that solves the MIP formulation and returns every improving conjunction found.

    Attributes
    ----------
    solver
        The finalizer that solves the MIP.
    form
        ``"compact"``, or ``"paper"`` for model (2) of the NOTAM paper.
    rounding
        Round the objective coefficients up to multiples of ``1 / rounding``; the paper uses 100.
        The bound is lowered by the maximum rounding error.
    """

    solver: Finalizer
    form: Form = "compact"
    rounding: int | None = None

    def __post_init__(self) -> None:
        check_choice("form", self.form, FORMS)
        check_count("rounding", self.rounding, optional=True)

    def search(self, problem: SearchProblem, limits: Limits) -> SearchResult:
        """Solve a search problem as a MIP.

        Parameters
        ----------
        problem
            The search problem.
        limits
            The limits on this call. With a work limit, growing subsets of the literals are solved.
        """
        if not len(problem.allowed):
            return SearchResult(bound=math.inf)
        if limits.expired:
            return SearchResult()
        if limits.work is None:
            return self._solve_program(problem, limits)
        # `nodes` is scaled for combinatorial searches, whose nodes are far cheaper than a MIP's.
        return self._search_subsets(problem, replace(limits, nodes=None), limits.work)

    def _search_subsets(self, problem: SearchProblem, limits: Limits, work: float) -> SearchResult:
        """Solve over growing subsets of the literals, until one yields a column or `work` is spent.

        The root node over all literals usually exceeds the work limit. A subset is cheap, since
        rows that agree on its literals merge.
        """
        bounds = compute_literal_bounds(problem)
        is_useful = bounds < problem.cutoff
        if not is_useful.any():
            return SearchResult(bound=float(bounds.min()))
        order = np.flatnonzero(is_useful)[rank_literals(problem, problem.allowed[is_useful])]
        result, subset_size = SearchResult(bound=float(bounds.min())), _FIRST_SUBSET_SIZE
        while True:
            subset = replace(problem, allowed=np.sort(problem.allowed[order[:subset_size]]))
            subset_result = self._solve_program(subset, replace(limits, work=work - result.work))
            omitted_bound = float(np.delete(bounds, order[:subset_size]).min(initial=math.inf))
            result = replace(
                subset_result,
                bound=max(result.bound, min(subset_result.bound, omitted_bound)),
                build_seconds=result.build_seconds + subset_result.build_seconds,
                work=result.work + subset_result.work,
            )
            if result.conjunctions or result.reason or subset_size >= len(order) or limits.expired:
                return result
            if result.work >= work:
                return replace(result, reason=WORK_LIMIT.reason)
            subset_size *= 2

    def _solve_program(self, problem: SearchProblem, limits: Limits) -> SearchResult:
        """Formulate `problem` over all its allowed literals, and solve it."""
        cell_count = problem.literals.n_rows * len(problem.allowed)
        formulation_work = _FORMULATION_WORK + cell_count / _CELLS_PER_WORK
        if limits.work is not None:
            if formulation_work >= limits.work:
                return SearchResult(reason=WORK_LIMIT.reason)
            limits = replace(limits, work=limits.work - formulation_work)
        start_time = perf_counter()
        rounded_problem, rounding_error = self._round_problem(problem)
        formulate = partial(build_search_program, rounded_problem, self.form)
        is_small = cell_count < _MAX_INLINE_CELLS
        program = formulate() if is_small else run_interruptibly(formulate, lambda: None, limits)
        if limits.expired:
            return SearchResult()
        formulation_seconds = perf_counter() - start_time
        solution = self.solver.solve(program, limits)

        points = [] if solution.values is None else [solution.values, *solution.others]
        selections = (problem.allowed[point[: len(problem.allowed)] > 0.5] for point in points)
        conjunctions = list(dict.fromkeys(tuple(literals.tolist()) for literals in selections))
        bound = problem.offset + solution.bound
        if conjunctions and solution.status is Status.OPTIMAL:
            # The solver's bound includes its tolerances, so recompute the optimum's value.
            exact = float(rounded_problem.values(conjunctions).min())
            bound = exact if math.isclose(bound, exact, rel_tol=1e-6, abs_tol=1e-5) else bound
        values = problem.values(conjunctions)
        improving = [
            conjunctions[index]
            for index in values.argsort(kind="stable")
            if values[index] < problem.cutoff
        ]
        build_seconds = formulation_seconds + solution.build_seconds
        improving = improving[: problem.max_results]
        work = formulation_work + solution.work
        return SearchResult(
            improving, bound - rounding_error, build_seconds, reason=solution.reason, work=work
        )

    def close(self) -> None:
        """Close the solver, if it has a `close` method."""
        if close := getattr(self.solver, "close", None):
            close()

    def _round_problem(self, problem: SearchProblem) -> tuple[SearchProblem, float]:
        """Return `problem` with rounded coefficients, and the maximum error of its values."""
        if self.rounding is None:
            return problem, 0.0
        exact = np.append(problem.weights, problem.literal_cost)
        rounded = np.ceil(exact * self.rounding - 1e-7) / self.rounding
        errors = (rounded - exact).clip(min=0)
        rounding_error = float(errors[:-1].sum() + problem.max_length * errors[-1])
        return replace(
            problem, weights=rounded[:-1], literal_cost=max(rounded[-1], 0.0)
        ), rounding_error


def mip_pricer(solver: Callable[..., Finalizer], **defaults: Any) -> Callable[..., MipPricer]:
    """Return a pricer factory that accepts `form`, `rounding` and the solver's options.

    Parameters
    ----------
    solver
        A finalizer factory. It receives all options except `form` and `rounding`.
    **defaults
        Default options for `solver`.
    """

    def create_pricer(
        form: Form = "compact", rounding: int | None = None, **options: Any
    ) -> MipPricer:
        return MipPricer(solver(**(defaults | options)), form, rounding)

    return create_pricer
