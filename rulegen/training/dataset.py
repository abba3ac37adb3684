"""The training data that every method receives: literals, labels and weights."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from rulegen.binarization.candidates import CandidateConditions
from rulegen.common.bitsets import Bits, Floats, Indices, count, pack
from rulegen.data.column import Categories
from rulegen.model.rule import Label, Rule
from rulegen.pricing.matrix import Conjunction, LiteralMatrix
from rulegen.training.duplicates import Duplicates
from rulegen.training.labels import ClassGroup, Labels
from rulegen.training.monotone import NOT_MONOTONE, Monotone
from rulegen.training.sampling import draw_capped_sample
from rulegen.training.splitting import Splitter

_DENSE_FRACTION = 0.1  # the mean support of thresholds is above this, and that of words below
_FREQUENCY_TOLERANCE = 1e-12  # class frequencies this close count as equal


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset:
    """Training rows of at least two classes, sorted by class and then by a hash of their values.

    Attributes
    ----------
    literals
        The truth value of each candidate condition on each row.
    labels
        ``labels.codes`` has each row's class, as an index into ``labels.names``.
    weights
        Each row's weight, with `class_weight` applied. In a fold, validation rows have weight 0.
    class_factors
        The factor that `class_weight` applies to the rows of each class.
    cost_unit
        The sample weight that corresponds to a value of 1 in `weights`.
    repeats
        The duplicate rows and frequency weights that were detected.
    offer
        The schema, and the candidate condition that each literal represents.
    seed
        The random seed, resolved from `random_state`.
    splitter
        Splits the rows, respecting duplicates, groups and time.
    required, start
        The user's required rules and warm-start rules.
    watched
        The values of the method's `watched_columns`.
    monotone
        The user's monotonicity constraints, which `allowed` enforces.
    """

    literals: LiteralMatrix
    labels: Labels
    weights: Floats
    class_factors: Floats
    cost_unit: float
    repeats: Duplicates
    offer: CandidateConditions
    seed: int
    splitter: Splitter
    required: Sequence[Rule] = ()
    start: Sequence[Rule] = ()
    watched: Mapping[str, Categories] = field(default_factory=dict)
    monotone: Monotone = NOT_MONOTONE

    @property
    def n_rows(self) -> int:
        """The number of rows, including a fold's rows of weight 0."""
        return len(self.weights)

    @property
    def n_classes(self) -> int:
        """The number of classes, including any that `take` has left without rows."""
        return len(self.labels.classes)

    @cached_property
    def is_dense(self) -> bool:
        """Whether literals have high support, which is true of thresholds but not of words."""
        literals = self.literals
        return bool(literals.sizes.sum() > _DENSE_FRACTION * literals.n_rows * literals.n_literals)

    @cached_property
    def class_weights(self) -> Floats:
        """The total weight of each class."""
        return np.bincount(self.labels.codes, self.weights, self.n_classes).astype(np.float64)

    @property
    def frequencies(self) -> Floats:
        """Each class's fraction of the rows, before `class_weight` applies."""
        counts = self.class_weights / self.class_factors
        return counts / counts.sum()

    @property
    def rarer_class(self) -> int:
        """The index of the minority class of two; 1 in a tie."""
        first, second = self.frequencies[:2]
        return 1 if second <= first + _FREQUENCY_TOLERANCE else 0

    @property
    def overstatement(self) -> float:
        """The ratio of a standard error to one that treats the rows as independent observations."""
        if self.repeats.has_frequency_weights:
            return float(self.weights.sum() / (self.weights @ self.weights)) ** 0.5
        return self.repeats.duplication_factor**0.5

    def allowed(self, code: int, sign: float = 1.0) -> Indices:
        """Return the indices of the literals that satisfy the monotonicity constraints.

        Parameters
        ----------
        code
            The index of the class that the rules score.
        sign
            1 for rules with positive weights, and -1 for rules with negative weights.
        """
        usable = self.monotone.get_allowed_mask([code], sign)
        return np.arange(self.literals.n_literals) if usable is None else np.flatnonzero(usable)

    def rows_of(self, codes: Sequence[int]) -> Bits:
        """Return the bitset of the rows of some classes.

        Parameters
        ----------
        codes
            The class indices.
        """
        rows = np.zeros(self.n_rows, np.bool_)
        find_first_row = self.labels.codes.searchsorted
        for class_index in codes:
            rows[find_first_row(class_index) : find_first_row(class_index + 1)] = True
        return pack(rows)

    def take(self, rows: Indices) -> Dataset:
        """Return a subset of the rows. Every class is kept, even if it has no row left.

        Parameters
        ----------
        rows
            Row indices in ascending order.
        """
        return replace(
            self,
            literals=self.literals.take_rows(rows),
            labels=Labels(self.labels.classes, self.labels.codes[rows]),
            weights=self.weights[rows],
            repeats=self.repeats.take(rows),
            splitter=self.splitter.take(rows),
            watched={name: column.take(rows) for name, column in self.watched.items()},
            offer=replace(self.offer, table=self.offer.table.take(rows)),
        )

    def sampled(self, most: int | None) -> Dataset:
        """Return a sample that caps the largest classes at one size and keeps the others complete.

        Parameters
        ----------
        most
            The approximate number of rows to keep; None keeps all.
        """
        if most is None or self.n_rows <= most:
            return self
        return self.take(np.flatnonzero(draw_capped_sample(self.labels.codes, most, self.seed)))

    def conjunctions(self, rules: Sequence[Rule]) -> dict[int, list[Conjunction]]:
        """Convert rules to conjunctions of literal indices, grouped by class index.

        Parameters
        ----------
        rules
            The rules to convert. A rule is skipped unless all its conditions are candidates.
        """
        literals = {
            condition: index
            for index, condition in enumerate(self.offer.conditions if rules else ())
        }
        by_class: dict[int, dict[Conjunction, None]] = {}
        for rule in rules:
            if all(condition in literals for condition in rule.conditions):
                conjunction = tuple(sorted(literals[condition] for condition in rule.conditions))
                by_class.setdefault(self.labels.names.index(rule.label), {})[conjunction] = None
        return {class_index: list(unique) for class_index, unique in by_class.items()}

    def rules(
        self,
        target: int | ClassGroup,
        conjunctions: Sequence[Conjunction],
        weights: Iterable[float],
    ) -> list[Rule]:
        """Convert conjunctions of literals to rules, with their training metrics.

        Parameters
        ----------
        target
            The index of the class that receives the weights, or a group of classes.
        conjunctions, weights
            One weight for each conjunction. A negative weight lowers the class's score.

        Returns
        -------
        list of Rule
            One for each conjunction, in order, as `Learnt.rules` takes them.
        """
        names = self.labels.names
        conditions: Sequence[Any] = self.offer.conditions
        label: Label
        if isinstance(target, ClassGroup):
            label, class_indices = target
            members = tuple(names[class_index] for class_index in class_indices)
        else:
            label, class_indices, members = names[target], (target,), ()
        covers, class_rows = self.literals.covers(conjunctions), self.rows_of(class_indices)
        class_size = int(count(class_rows))
        counts = zip(count(covers).tolist(), count(covers & class_rows).tolist(), strict=True)
        return [
            Rule(
                label=label,
                conditions=tuple(conditions[literal] for literal in conjunction),
                weight=float(weight),
                covers=support,
                correct=correct,
                class_size=class_size,
                members=members,
            )
            for conjunction, weight, (support, correct) in zip(
                conjunctions, weights, counts, strict=True
            )
        ]


def make_sampling_note(data: Dataset, sample: Dataset) -> tuple[str, ...]:
    """Return the model's note that its rules come from `sample`; none if that is all of `data`.

    Parameters
    ----------
    data, sample
        All training rows, and the rows that were searched.
    """
    note = f"The rules were found on a sample of {sample.n_rows:,} rows (max_rows)."
    return () if sample is data else (note,)
