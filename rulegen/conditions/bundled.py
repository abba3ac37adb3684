"""The union of the condition types that need no plugin."""

from rulegen.conditions.equality import Equals, NoneOf, NotEquals, OneOf
from rulegen.conditions.presence import IsMissing, IsPresent
from rulegen.conditions.text import Contains, Lacks
from rulegen.conditions.text_forms import HasPattern, HasPhrase, HasWordStart, StartsWith
from rulegen.conditions.thresholds import Above, AtLeast, AtMost, Below, Between

BundledCondition = (
    AtMost
    | Above
    | Below
    | AtLeast
    | Between
    | Equals
    | NotEquals
    | OneOf
    | NoneOf
    | IsMissing
    | IsPresent
    | Contains
    | Lacks
    | HasPhrase
    | HasWordStart
    | HasPattern
    | StartsWith
)
