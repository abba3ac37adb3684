"""The tuning constants of scorecards, for tables and for text. All come from validation rows."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from rulegen.methods.scorecard.master import Penalties
from rulegen.training.dataset import Dataset

RULES_PER_CLASS = 25
_RULES_PER_COLUMN, _MAX_TABLE_FACTOR = 2, 2
_RULES_PER_TEXT, _MAX_TEXT_FACTOR = 0.7, 4
_MAX_TEXT_CELLS = 50_000_000  # rows times classes; each rule stores a list of its rows
_LARGE_RULE_COUNT = 1_000


class WorkLimits(NamedTuple):
    """Deterministic limits on one run of column generation.

    Attributes
    ----------
    max_iterations, max_stall_iterations, min_improvement
        The run also stops when `max_stall_iterations` reduce the loss by less than the fraction
        `min_improvement`.
    rules_per_search
        The `max_results` of each search.
    min_admitted
        An iteration may admit this many rules, however small the card.
    pricing_work
        The total `Limits.work` of all searches.
    """

    max_iterations: int
    max_stall_iterations: int = 1
    min_improvement: float = 0.02
    rules_per_search: int = 10
    min_admitted: int = 0
    pricing_work: float = 8.0


COLD_START_LIMITS = WorkLimits(200, 6, 0.006, pricing_work=100.0)
_TWO_CLASS_LIMITS = WorkLimits(2, rules_per_search=20, min_admitted=16)


@dataclass(frozen=True, kw_only=True)
class Profile:
    """The constants for one type of data.

    Attributes
    ----------
    penalties
        The penalties at ``penalty=1``.
    additive_penalties, interaction_penalties
        The penalties that selection scales, for rules of one condition and for longer rules.
    sparse_penalties
        If given, the penalties of one more additive candidate, with a few large coefficients.
    additive_limits, interaction_limits
        The work for one such candidate in one fold, for two classes and for more.
    initial_scale
        The largest scale of the penalties that selection tries.
    min_relative_gain
        The fraction of the validation loss that longer rules or more rules must remove.
    max_length
        The first length that selection tries after 1, and the default with a fixed penalty.
    final_limits, final_sweeps
        The work of the warm-started final solve, and its last sweeps of coordinate descent.
    has_sparse_literals
        Whether few literals can improve the loss, so that it is faster to filter them before a
        search, and to price single literals in batches.
    restarts_multiclass
        Whether longer rules for over two classes start from an empty card, because they would be
        slow to displace the rules of a full additive one.
    """

    penalties: Penalties
    additive_penalties: Penalties
    interaction_penalties: Penalties
    sparse_penalties: Penalties | None = None
    additive_limits: tuple[WorkLimits, WorkLimits] = (_TWO_CLASS_LIMITS, WorkLimits(2))
    interaction_limits: tuple[WorkLimits, WorkLimits] = (
        _TWO_CLASS_LIMITS._replace(max_iterations=3),
        WorkLimits(6),
    )
    initial_scale: float = 6.25
    min_relative_gain: float = 0.0
    max_length: int
    final_limits: WorkLimits
    final_sweeps: int
    has_sparse_literals: bool
    restarts_multiclass: bool


# Thresholds can fit noise in a way that words cannot, so their coefficients shrink more.
_TABLE_PENALTIES = Penalties(per_rule=0.07, per_condition=0.03, ridge=1.5, l0_penalty=0.6)
_TEXT_PENALTIES = replace(_TABLE_PENALTIES, ridge=0.15)
_LARGE_TEXT_PENALTIES = Penalties(per_rule=0.03, per_condition=0.015, ridge=0.7, l0_penalty=0.6)

TABLE = Profile(
    penalties=_TABLE_PENALTIES,
    # Many small coefficients follow a smooth trend better than a few large ones.
    additive_penalties=Penalties(per_rule=0.014, per_condition=0.006, ridge=6.0, l0_penalty=0.0),
    interaction_penalties=_TABLE_PENALTIES,
    # A ridge that suppresses noisy columns also suppresses a strong effect on a few rows.
    sparse_penalties=Penalties(
        per_rule=0.014, per_condition=0.006, ridge=0.3, l0_penalty=0.0, rule_l0_penalty=3.0
    ),
    max_length=4,
    final_limits=WorkLimits(200, 3, 0.004),
    final_sweeps=50,
    has_sparse_literals=False,
    restarts_multiclass=True,
)
TEXT = Profile(
    penalties=_TEXT_PENALTIES,
    additive_penalties=_TEXT_PENALTIES,
    interaction_penalties=_TEXT_PENALTIES,
    max_length=2,
    final_limits=WorkLimits(200, 2, 0.03),
    final_sweeps=5,
    has_sparse_literals=True,
    restarts_multiclass=False,
)
# Thousands of rules are slow to change, and any further iteration lowers their loss a little.
_LARGE_TEXT = replace(
    TEXT,
    additive_penalties=_LARGE_TEXT_PENALTIES,
    interaction_penalties=_LARGE_TEXT_PENALTIES,
    interaction_limits=(_TWO_CLASS_LIMITS._replace(max_iterations=1), WorkLimits(1)),
    initial_scale=2.5,
    min_relative_gain=0.1,
)


def choose_profile(data: Dataset, max_rules: int | None) -> tuple[Profile, int]:
    """Return the profile of `data`, and `max_rules` or else the rule count to start from."""
    rule_count = RULES_PER_CLASS * data.n_classes
    # Text needs many rules, however many numeric columns accompany it.
    if data.is_dense and all(source.kind != "text" for source in data.offer.inputs):
        column_rule_count = _RULES_PER_COLUMN * len(data.offer.inputs)
        rule_count = min(max(rule_count, column_rule_count), _MAX_TABLE_FACTOR * rule_count)
        return TABLE, max_rules or rule_count
    if data.n_rows * data.n_classes <= _MAX_TEXT_CELLS:
        text_rule_count = round(_RULES_PER_TEXT * data.n_rows)
        rule_count = min(max(rule_count, text_rule_count), _MAX_TEXT_FACTOR * rule_count)
    rule_count = max_rules or rule_count
    return _LARGE_TEXT if rule_count >= _LARGE_RULE_COUNT else TEXT, rule_count
