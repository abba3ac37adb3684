"""Candidate classes for a row, each with a breakdown of its score."""

from dataclasses import dataclass

import msgspec

from rulegen.common.formatting import format_signed_weight, format_term, format_weight
from rulegen.model.content import DecisionThreshold
from rulegen.model.rule import Label, Rule

INTERCEPT_TERM = "base points"  # as a printed scorecard labels it
_REMAINDER_TERM = "other terms"
_DECIMALS = 9  # the precision of scores


class Term(msgspec.Struct, frozen=True, gc=False):
    """A word, phrase or set of columns, with the merged weight of the rules that match it.

    Attributes
    ----------
    weight
        Its part of the candidate's score. A rule that matches several words gives each an equal
        share of its weight.
    description
        The words as the row spells them, or the conditions on the columns.
    margin
        For the predicted class, `weight` minus the term's weight for the runner-up; otherwise 0.
    decides_against
        The runner-up, if this is one of the fewest terms whose margins outweigh all negative
        margins; otherwise None.
    """

    weight: float
    description: str
    margin: float = 0.0
    decides_against: Label | None = None

    def format_note(self) -> str:
        """Format the runner-up's weight if only that makes the term decisive; otherwise ""."""
        if self.decides_against is None or self.weight > 0:
            return ""
        runner_up_weight = format_signed_weight(self.weight - self.margin)
        return f", but {runner_up_weight} for {format_term(self.decides_against)}"

    def __str__(self) -> str:
        return f"{self.description} ({format_signed_weight(self.weight)}{self.format_note()})"


class Candidate(msgspec.Struct, frozen=True, gc=False):  # faster to allocate than a dataclass
    """A candidate class for one row.

    Attributes
    ----------
    label
        The class.
    score
        The intercept `base` plus the weights of `rules`; with several `voters`, the number of
        voters that predict the class; in a rule list, the probability.
    rules
        The rules that fired for this class, by decreasing weight. In a rule list, only the first
        rule that fired counts, and it belongs to the predicted class even if a decision threshold
        overrides its label.
    probability
        The predicted probability of the class.
    is_default
        Whether no rule of any class fired and this is the default class.
    branch_number
        In a rule list, the number of the rule that decided the row, from 1; the else branch
        follows the last rule. None for other models.
    main_terms
        The merged terms of a short explanation, decisive ones first. None in a rule list, and
        unless the candidate comes from `explain`.
    """

    label: Label
    score: float
    rules: tuple[Rule, ...]
    probability: float
    base: float = 0.0
    is_default: bool = False
    voters: int = 1
    branch_number: int | None = None
    main_terms: tuple[Term, ...] | None = None

    @property
    def terms(self) -> list[tuple[float, str]]:
        """All terms of the score, one per rule, as (weight, description) pairs."""
        if self.branch_number is not None:
            return [
                (self.score, f"rule {self.branch_number}: {rule.reason}") for rule in self.rules
            ]
        if self.voters > 1:
            by_voter = sorted(self.rules, key=lambda rule: rule.voter)
            return [(rule.weight, f"voter {rule.voter + 1}: {rule.reason}") for rule in by_voter]
        terms = [(rule.weight, rule.reason) for rule in self.rules]
        return [(self.base, INTERCEPT_TERM), *terms] if self.base else terms

    @property
    def reason(self) -> str:
        """All terms of the score, formatted on one line."""
        reasons = [
            description if self.branch_number else f"{description} ({format_signed_weight(weight)})"
            for weight, description in self.terms
        ]
        return self._join_reasons(reasons)

    @property
    def remainder(self) -> float:
        """The part of the score that `main_terms` omits; 0 if that is None."""
        if self.main_terms is None:
            return 0.0
        return round(self.score - sum([term.weight for term in self.main_terms]), _DECIMALS) + 0.0

    @property
    def short_reason(self) -> str:
        """`main_terms` and `remainder` on one line, or `reason` if `main_terms` is None."""
        if self.main_terms is None:
            return self.reason
        return self._join_reasons(list(map(str, _list_shown_terms(self))))

    def _join_reasons(self, reasons: list[str]) -> str:
        return "; ".join(["default: no rule fired", *reasons] if self.is_default else reasons)


def _list_shown_terms(candidate: Candidate) -> list[Term]:
    """Return the main terms of `candidate` and a nonzero remainder, or else all of its terms."""
    if candidate.main_terms is None:
        return [Term(*term) for term in candidate.terms]
    terms, remainder = list(candidate.main_terms), candidate.remainder
    return [*terms, Term(remainder, _REMAINDER_TERM)] if remainder else terms


@dataclass(frozen=True)
class Reason:
    """A reason code: a column or interaction of a binary scorecard that affected a prediction.

    Attributes
    ----------
    columns
        The names of the columns involved.
    found
        The conditions that the row satisfies, as text.
    points
        The difference in points from the range that most favours the other class.
    """

    columns: tuple[str, ...]
    found: str
    points: float

    def __str__(self) -> str:
        return f"{self.found} ({format_weight(self.points)})"


@dataclass(frozen=True)
class Explanation:
    """The explanation of one row's prediction. `str` formats its main terms as text.

    Attributes
    ----------
    candidates
        The candidate classes, by decreasing score. A decision threshold puts its class first.
    reasons
        For a binary scorecard, up to four reason codes, by decreasing contribution.
    decision
        The model's decision threshold, if it has one.
    """

    candidates: tuple[Candidate, ...]
    reasons: tuple[Reason, ...] = ()
    decision: DecisionThreshold | None = None

    @property
    def label(self) -> Label:
        """The predicted class."""
        return self.candidates[0].label

    @property
    def rules(self) -> tuple[Rule, ...]:
        """The rules that fired for the predicted class, by decreasing weight."""
        return self.candidates[0].rules

    @property
    def differences(self) -> list[tuple[float, str]]:
        """The terms of the score margin between the top two candidates, by decreasing magnitude."""
        if len(self.candidates) < 2 or self.candidates[0].voters > 1:
            return []
        first, second = self.candidates[:2]
        if first.branch_number:  # the scores of a rule list are not sums
            return []
        terms = [] if first.base == second.base else [(first.base - second.base, INTERCEPT_TERM)]
        for sign, candidate, other in ((1, first, second), (-1, second, first)):
            terms += [
                (sign * rule.weight, str(rule))
                for rule in candidate.rules
                if rule not in other.rules
            ]
        return sorted(terms, key=lambda term: -abs(term[0]))

    def __str__(self) -> str:
        lines = []
        for rank, candidate in enumerate(self.candidates, 1):
            default_note = ", the default: no rule fired" if candidate.is_default else ""
            if candidate.branch_number:
                probability = f"probability {candidate.probability:.3f}"
                lines.append(f"{rank}. {format_term(candidate.label)}, {probability}{default_note}")
                lines += [f"   decided by {description}" for _, description in candidate.terms]
                continue
            score = f"score {format_weight(candidate.score)}"
            if candidate.voters > 1:
                score = (
                    f"predicted by {format_weight(candidate.score)} of {candidate.voters} voters"
                )
            lines.append(f"{rank}. {format_term(candidate.label)}, {score}{default_note}")
            lines += [
                f"   {format_signed_weight(term.weight):>9}  {term.description}{term.format_note()}"
                for term in _list_shown_terms(candidate)
            ]
        main_terms = self.candidates[0].main_terms or ()
        decisive_terms = [term for term in main_terms if term.decides_against is not None]
        if decisive_terms and len(self.candidates) > 1:
            first, second = self.candidates[:2]
            margin_text = f"{format_term(first.label)} leads {format_term(second.label)}"
            margin_text += f" by {format_weight(first.score - second.score)}"
            margins = (Term(term.margin, term.description) for term in decisive_terms)
            lines.append(f"{margin_text}, mainly through {'; '.join(map(str, margins))}")
        if self.decision is not None:
            is_flagged, top = self.label == self.decision.label, self.candidates[0]
            lines.append(
                f"The probability of {format_term(self.decision.label)}, "
                f"{top.probability if is_flagged else 1 - top.probability:.4g}, "
                f"{'reaches' if is_flagged else 'is below'} the decision threshold "
                f"{format_weight(self.decision.threshold)}."
            )
        if self.reasons:
            reason_text = "; ".join(map(str, self.reasons))
            lines.append(f"Main reasons, in points from the best range: {reason_text}")
        return "\n".join(lines)
