"""A pricer that grows one conjunction, a literal at a time."""

import numpy as np

from rulegen.plugin import Backend, SearchResult, hookimpl


class GreedyPricer:
    """Adds the literal that lowers the objective most, up to the length limit."""

    def search(self, problem, limits):
        """Return the feasible prefixes of the greedy conjunction that are below the cutoff."""
        conjunction, candidates = (), []
        unused = problem.allowed.tolist()
        while unused and len(conjunction) < problem.max_length and not limits.expired:
            values = problem.values([(*conjunction, literal) for literal in unused])
            best = int(np.argmin(values))
            conjunction += (unused.pop(best),)
            if values[best] < problem.cutoff and problem.respects_guard(conjunction):
                candidates.append((values[best], conjunction))
        # A heuristic proves nothing, so it leaves the bound at minus infinity.
        return SearchResult([rule for _, rule in sorted(candidates)[: problem.max_results]])


@hookimpl
def rulegen_backends():
    """Register the pricer under the name "greedy"."""
    return [Backend("greedy", "pricer", GreedyPricer)]
