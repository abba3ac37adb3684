"""Condition types. Each class evaluates, formats and parses its condition, and generates its SQL.

To add a type, write its class, list it in `BundledCondition`, and generate candidates for it in
`rulegen.binarization`. A plugin subclasses `ConditionKind` instead.
"""

from rulegen.conditions.base import Condition
from rulegen.conditions.equality import Equals, NoneOf, NotEquals, OneOf
from rulegen.conditions.kinds import AnyCondition, format_conditions, parse_conditions, split_ranges
from rulegen.conditions.plugin_condition import PluginCondition
from rulegen.conditions.presence import IsMissing, IsPresent
from rulegen.conditions.text import Contains, Lacks, TextCondition
from rulegen.conditions.text_forms import HasPattern, HasPhrase, HasWordStart, StartsWith
from rulegen.conditions.thresholds import (
    Above,
    AtLeast,
    AtMost,
    Below,
    Between,
    LowerBound,
    UpperBound,
)

__all__ = [
    "Above",
    "AnyCondition",
    "AtLeast",
    "AtMost",
    "Below",
    "Between",
    "Condition",
    "Contains",
    "Equals",
    "HasPattern",
    "HasPhrase",
    "HasWordStart",
    "IsMissing",
    "IsPresent",
    "Lacks",
    "LowerBound",
    "NoneOf",
    "NotEquals",
    "OneOf",
    "PluginCondition",
    "StartsWith",
    "TextCondition",
    "UpperBound",
    "format_conditions",
    "parse_conditions",
    "split_ranges",
]
