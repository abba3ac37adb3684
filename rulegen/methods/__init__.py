"""The bundled methods. They register through an entry point, like third-party methods."""

from rulegen.common.plugin_hooks import hookimpl
lazy from rulegen.methods.lad.method import LogicalAnalysis
lazy from rulegen.methods.rule_lists.method import RuleLists
lazy from rulegen.methods.rule_sets.method import RuleSets
lazy from rulegen.methods.scorecard.method import Scorecard


@hookimpl
def rulegen_methods() -> list[type]:
    """Return the bundled methods. They load lazily, so that a backend lookup imports none."""
    return [RuleSets, LogicalAnalysis, Scorecard, RuleLists]
