"""The tuning constants of rule sets, for tables and for text, as chosen on validation rows."""

from dataclasses import dataclass, replace

from rulegen.formulations.set_cover.work_limits import WorkLimits

DEFAULT_COMPLEXITY = 25  # if there are too few rows to select one


@dataclass(frozen=True, kw_only=True)
class Profile:
    """The constants for one kind of data.

    Attributes
    ----------
    pricers
        The default cascade.
    default_length
        `max_length` if nothing is selected.
    lengths
        The values of `max_length` that selection tries, longest first.
    penalty_step, min_growth
        The ratio of successive penalties, and the factor by which the rule sets must have grown
        to be scored again.
    size_factor
        The final solve may use this multiple of the complexity that the path reached.
    needs_support
        Whether each rule costs as much as one false negative, which excludes rules on rare words.
    work_limits, warm_work_limits
        The work limits of the final solve: from a cold start, and after selection.
    """

    pricers: tuple[str, ...]
    default_length: int
    lengths: tuple[int, ...]
    penalty_step: float
    min_growth: float
    size_factor: float
    needs_support: bool
    work_limits: WorkLimits
    warm_work_limits: WorkLimits


# On thresholds the integrality gap is large, so local search matters more than on words.
_TABLES = Profile(
    pricers=("beam", "bitset"),
    default_length=5,
    lengths=(5, 3, 2),
    penalty_step=2.0,
    min_growth=1.0,
    size_factor=1.0,
    needs_support=False,
    work_limits=WorkLimits(),
    warm_work_limits=WorkLimits(
        search_work=20_000_000, iterations=4, lp_work=5_000_000, exchange_rounds=1
    ),
)
_TEXT = Profile(
    pricers=("bitset",),
    default_length=3,
    lengths=(3, 2),
    penalty_step=4.0,
    min_growth=1.2,
    size_factor=1.5,
    needs_support=True,
    work_limits=WorkLimits(),
    warm_work_limits=WorkLimits(),
)
_MULTICLASS_LENGTHS = (8, 4)  # a class among many needs more conditions to delimit it
_MULTICLASS_MIN_GROWTH = 1.2  # scoring fits the weights of all rules
# Among many classes on a table, four times this work gains about 0.005 in accuracy.
_MANY_CLASSES = 8
_MANY_CLASSES_WORK_LIMITS = WorkLimits(
    search_work=10_000_000,
    iterations=8,
    lp_work=10_000_000,
    exchange_rounds=1,
    restart_iterations=1,
)


def get_profile(*, is_dense: bool, class_count: int = 2) -> Profile:
    """Return the profile for tabular data if `is_dense`, otherwise the one for text."""
    if not is_dense:
        return _TEXT
    if class_count == 2:
        return _TABLES
    work_limits = _MANY_CLASSES_WORK_LIMITS if class_count >= _MANY_CLASSES else WorkLimits()
    return replace(
        _TABLES,
        lengths=_MULTICLASS_LENGTHS,
        min_growth=_MULTICLASS_MIN_GROWTH,
        work_limits=work_limits,
        warm_work_limits=replace(_TABLES.warm_work_limits, exchange_rounds=0),
    )
