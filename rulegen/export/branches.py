"""The branches of a rule list, as the text, the table and the report show them."""

from dataclasses import dataclass

from rulegen.model.content import Content
from rulegen.model.first_match import compute_branch_probabilities, get_branch_classes
from rulegen.model.rule import Rule


@dataclass(frozen=True)
class Branch:
    """One branch of a rule list.

    Attributes
    ----------
    number
        The one-based index in the list.
    rule
        Its conditions, class and training statistics. The else branch has no conditions.
    probability
        The probability of its class.
    """

    number: int
    rule: Rule
    probability: float

    @property
    def keyword(self) -> str:
        """The keyword that starts the branch: ``if``, ``else if`` or ``else``."""
        if not self.rule.conditions:
            return "else"
        return "if" if self.number == 1 else "else if"


def list_branches(content: Content) -> list[Branch]:
    """Return the rules of `content` and then its else branch; nothing unless it is a rule list."""
    if content.rule_list is None:
        return []
    class_indices, class_sizes = get_branch_classes(content), content.training.class_sizes
    else_counts, default_index = content.rule_list.else_counts, class_indices[-1]
    else_rule = Rule(content.classes[default_index], ())
    if else_counts and class_sizes:
        else_rule = Rule(else_rule.label, (), 1.0, *else_counts, class_sizes[default_index])
    probabilities = compute_branch_probabilities(content).max(axis=1).tolist()
    pairs = zip([*content.rules, else_rule], probabilities, strict=True)
    return [Branch(number, *pair) for number, pair in enumerate(pairs, 1)]
