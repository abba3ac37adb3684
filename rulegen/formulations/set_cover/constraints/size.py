"""The two size constraints of every rule set."""

from dataclasses import dataclass

from rulegen.formulations.set_cover.constraints.base import ClassRows, Constraint, LinearRow


@dataclass(frozen=True)
class Complexity(Constraint):
    """An upper bound on rules plus conditions: constraint (1c) of the NOTAM paper.

    Attributes
    ----------
    limit
        The maximum number of rules plus conditions.
    """

    limit: int

    def rows(self, data: ClassRows | None = None) -> list[LinearRow]:
        """Return the single row of the constraint, which does not depend on `data`."""
        return [LinearRow(upper=self.limit, per_rule=1, per_condition=1)]


@dataclass(frozen=True)
class RuleCount(Constraint):
    """An upper bound on the number of rules.

    Attributes
    ----------
    limit
        The maximum number of rules.
    """

    limit: int

    def rows(self, data: ClassRows | None = None) -> list[LinearRow]:
        """Return the single row of the constraint, which does not depend on `data`."""
        return [LinearRow(upper=self.limit, per_rule=1)]
