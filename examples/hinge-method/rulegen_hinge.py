"""A method in one file: rules weighted by a hinge-loss LP, for each class against the rest."""

from dataclasses import dataclass, replace

import numpy as np

from rulegen import plugin


@dataclass
class RuleSource:
    """The column source. A rule's column holds the sign of each row that it covers."""

    search: plugin.SearchProblem
    signs: np.ndarray
    pricers: plugin.Cascade

    def price(self, duals, limits):
        """Search for rules of negative reduced cost under `duals`."""
        search = replace(self.search, weights=-duals * self.signs)
        rules = self.pricers.search(search, limits).best.conjunctions
        covered = plugin.unpack(search.literals.covers(rules), len(self.signs))
        costs = [search.offset + search.literal_cost * len(rule) for rule in rules]
        return plugin.Priced(plugin.Columns.of(costs, (covered * self.signs).T, payloads=rules))


@dataclass(kw_only=True, eq=False, repr=False)
class Hinge(plugin.Method):
    """Rules whose weights minimise the hinge loss, plus a price for their size."""

    name = "hinge"
    price: float = plugin.setting(1.0, "For each rule and each condition.", plugin.positive())
    max_length: int = plugin.setting(2, "Conditions in a rule.", plugin.whole())
    rounds: int = plugin.setting(15, "Rounds of pricing for each class.", plugin.whole())
    master: object = plugin.setting("highs", "The LP solver.", plugin.backend_name())
    pricer: object = plugin.setting("beam", "The search.", plugin.backend_name(cascade=True))

    def learn(self, data, backends, limits):
        """Learn the rules and the intercept of each class."""
        rules, intercepts, results = [], [], {}
        for class_index, label in enumerate(data.labels.names):
            class_limits = limits.share(1 / (data.n_classes - class_index))
            results[label], program, values = self.solve_class(
                data, class_index, backends, class_limits
            )
            if values is None:
                raise plugin.InputError("the time limit ran out before anything was learnt")
            payloads = program.columns.listed_payloads
            used = [j for j in np.flatnonzero(values > 1e-6) if payloads[j] is not None]
            rules += data.rules(class_index, [payloads[j] for j in used], values[used].round(3))
            intercepts.append(round(values[0], 3))
        return plugin.Learnt(rules=rules, base=intercepts, results=results)

    def solve_class(self, data, class_index, backends, limits):
        """Minimise the loss, with sign * (intercept + rule weights) + loss >= 1 on every row."""
        signs = np.where(data.labels.codes == class_index, 1.0, -1.0)
        intercept = plugin.Columns.of(0.0, signs[:, None], lower=-np.inf)
        losses = plugin.Columns.slacks(data.weights)
        program = plugin.Program.of_rows(np.ones(data.n_rows), np.inf).extended(intercept, losses)
        search = plugin.SearchProblem(
            data.literals,
            weights=signs,
            allowed=np.arange(data.literals.n_literals),
            max_length=self.max_length,
            offset=self.price,
            literal_cost=self.price,
            cutoff=-1e-6,
            max_results=10,
        )
        source = RuleSource(search, signs, backends.cascade)
        master, callback = backends.new_master(), self.callback
        return plugin.solve_by_columns(
            program, None, source, master, None, limits, self.rounds, callback=callback
        )


@plugin.hookimpl
def rulegen_methods():
    """Register the method under its name."""
    return [Hinge]
