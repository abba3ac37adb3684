"""Find, select and weight the patterns of every voter."""

from dataclasses import dataclass, replace

import numpy as np

from rulegen.engine.limits import Limits
from rulegen.engine.result import Result
from rulegen.methods.lad.learner import Learner
from rulegen.methods.lad.sample import Sample
from rulegen.methods.lad.voting import Voting
from rulegen.pricing.matrix import Conjunction
from rulegen.training.dataset import Dataset
from rulegen.training.parallel import run_tasks


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The weighted patterns of a model.

    Attributes
    ----------
    votes
        By voter and class, each pattern's weight.
    pattern_counts
        By class, including duplicates.
    results
        By voter and class, the column generation result of its cover, if it has one.
    objective
        The sum of `PatternModel.compute_objective` over voters and classes, before selection.
    timed_out, reached_work_limit
        Whether that limit stopped a search.
    """

    votes: list[list[dict[Conjunction, float]]]
    pattern_counts: list[int]
    results: dict[tuple[int, int], Result]
    objective: float
    timed_out: bool
    reached_work_limit: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class EnsembleTrainer:
    """Fits an `Ensemble` of `voters` classifiers."""

    learner: Learner
    voting: Voting
    voters: int
    max_rows: int | None
    validation_fraction: float
    n_jobs: int | None
    verbose: bool

    def fit(self, data: Dataset, limits: Limits) -> Ensemble:
        """Find patterns until `limits` expire, then select and weight those that were found."""
        subset = data.sampled(self.max_rows)
        is_validation = np.zeros(subset.n_rows, np.bool_)
        if self.validation_fraction:
            is_validation = subset.splitter.draw_test_rows(self.validation_fraction, data.seed)
        training = Sample.from_dataset(subset, np.flatnonzero(~is_validation))
        validation = None
        if is_validation.any():
            validation = Sample.from_dataset(subset, np.flatnonzero(is_validation))
        samples = (
            [training]
            if self.voters == 1
            else training.draw_balanced_samples(self.voters, data.seed)
        )

        learner = replace(self.learner, samples=samples)
        tasks = learner.make_tasks()
        unit = "task" if self.verbose else None
        outputs = run_tasks(
            type(learner).run_task, learner, tasks, limits, n_jobs=self.n_jobs, progress=unit
        )
        patterns: list[list[list[Conjunction]]] = [[[] for _ in data.labels.names] for _ in samples]
        results = {}
        for task, output in zip(tasks, outputs, strict=True):
            patterns[task.voter][task.class_index] += output.patterns
            if output.result is not None:
                results[task.voter, task.class_index] = output.result
        objective = sum(
            learner.model.compute_objective(sample, class_index, class_patterns)
            for sample, voter_patterns in zip(samples, patterns, strict=True)
            for class_index, class_patterns in enumerate(voter_patterns)
        )

        if self.voters == 1 and subset is not data:  # weights are computed on all rows
            samples = [Sample.from_dataset(data)]
        votes, pattern_counts = [], np.zeros(data.n_classes, np.int64)
        for sample, voter_patterns in zip(samples, patterns, strict=True):
            selected = self.voting.select_patterns(voter_patterns, sample, validation or sample)
            votes.append(
                [self.voting.compute_weights(sample, *pair) for pair in enumerate(selected)]
            )
            pattern_counts += list(map(len, selected))
        return Ensemble(
            votes,
            pattern_counts.tolist(),
            results,
            objective,
            timed_out=any(output.timed_out for output in outputs),
            reached_work_limit=any(output.reached_work_limit for output in outputs),
        )
