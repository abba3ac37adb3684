"""Merge the fired rules by what they match, and select the terms that decide each prediction."""

from typing import NamedTuple

import numpy as np

from rulegen.common.bitsets import Flags, Floats, Indices
from rulegen.model.content import Content
from rulegen.model.explanation import INTERCEPT_TERM, Term
from rulegen.model.matches import BlockMatches, MatchIndex
from rulegen.model.scoring import SCORE_SCALE, ScoredBlock, Scorer

# Both limits count the remainder as a term. Only decisive terms exceed the first.
_TERM_COUNT, _MAX_TERM_COUNT = 5, 10
_MAX_SHARE_UNIT = int(SCORE_SCALE) // 100  # a weight is split into multiples of 0.01 or less
_DEFAULT_VOTES_TERM = "voters with no rule for the class"


class _Contributions(NamedTuple):
    """Rule ``rules[i]`` adds the scaled ``weights[i]`` to the flat score index ``cells[i]``."""

    rules: Indices
    cells: Indices
    weights: Floats


class _Groups(NamedTuple):
    """Group g consists of ``values[starts[g]:starts[g + 1]]``."""

    values: list[int]
    starts: list[int]

    def get_values(self, group: int) -> list[int]:
        """Return the values of `group`."""
        return self.values[self.starts[group] : self.starts[group + 1]]


class MainTermSelector:
    """Computes `Candidate.main_terms` for blocks of rows. Weights are scaled by `SCORE_SCALE`."""

    def __init__(self, content: Content, scorer: Scorer) -> None:
        self._scorer, self._index, self._labels = scorer, MatchIndex(content), content.classes
        self._rule_hashes = np.random.default_rng(0).integers(2**63, size=len(content.rules))
        self._share_unit = np.gcd.reduce(
            np.fmod(scorer.scaled_weights, _MAX_SHARE_UNIT).astype(np.int64),
            initial=_MAX_SHARE_UNIT,
        )

    def select_terms(
        self, scored: ScoredBlock, predictions: Indices, cells: Indices
    ) -> list[tuple[Term, ...]]:
        """Return the main terms of each of `cells`, which are flat indices into `scored.scores`.

        `predictions` has the predicted class of each row; `cells` includes all of them.
        """
        row_count, class_count = scored.scaled_scores.shape
        row_indices, scores = np.arange(row_count), scored.scaled_scores.copy()
        scores[row_indices, predictions] = -np.inf
        runners_up = scores.argmax(axis=1)
        winner_cells = row_indices * class_count + predictions
        runner_up_cells = row_indices * class_count + runners_up
        used_cells = np.union1d(cells, runner_up_cells)

        # Term r is the intercept of row r; the merged matches follow.
        fired = self._list_contributions(scored, used_cells)
        matches = BlockMatches(self._index, scored.table)
        owners, match_ids = matches.locate_matches(fired.rules, fired.cells // class_count)
        terms, matches_by_term, rules_by_term = self._merge_matches(
            match_ids, fired.rules[owners], fired.cells[owners] // class_count
        )
        term_count = row_count + len(matches_by_term.starts) - 1
        rule_sums = np.bincount(fired.cells, fired.weights, scores.size)
        intercepts = (scored.scaled_scores.reshape(-1) - rule_sums)[used_cells]
        terms = np.concatenate([used_cells // class_count, terms + row_count])
        term_cells = np.concatenate([used_cells, fired.cells[owners]])
        weights = np.concatenate([intercepts, self._split_weights(fired.weights, owners)])

        rows = term_cells // class_count
        term_rows = np.zeros(term_count, np.int64)
        term_rows[terms] = rows
        signs = (term_cells == winner_cells[rows]) * 1.0 - (term_cells == runner_up_cells[rows])
        margins = np.bincount(terms, signs * weights, term_count)
        is_decisive = _find_decisive_terms(term_rows, margins) & ~scored.is_default[term_rows]

        # The predicted class also lists the decisive terms that only lower the runner-up's score.
        decisive_terms = np.flatnonzero(is_decisive)
        keys = np.append(
            term_cells * term_count + terms,
            winner_cells[term_rows[decisive_terms]] * term_count + decisive_terms,
        )
        keys, inverse = np.unique(keys, return_inverse=True)
        weights = np.bincount(inverse[: len(weights)], weights, len(keys))
        term_cells, terms = np.divmod(keys, term_count)
        is_winner = term_cells == winner_cells[term_rows[terms]]
        is_listed = (weights != 0) | (is_winner & is_decisive[terms])
        listed = np.flatnonzero(is_listed & np.isin(term_cells, cells))
        priorities = np.where(is_decisive, margins, 0)[terms]
        shown = listed[_select_entries(term_cells[listed], priorities[listed], weights[listed])]

        descriptions = np.empty(term_count, object)
        descriptions[:row_count] = (
            INTERCEPT_TERM if self._scorer.voter_count == 1 else _DEFAULT_VOTES_TERM
        )
        described = np.unique(terms[shown][terms[shown] >= row_count])
        descriptions[described] = [
            matches.describe_matches(
                row, matches_by_term.get_values(group), rules_by_term.get_values(group)
            )
            for row, group in zip(
                term_rows[described].tolist(), (described - row_count).tolist(), strict=True
            )
        ]
        terms, term_cells, is_winner = terms[shown], term_cells[shown], is_winner[shown]
        runner_up_labels = np.array(self._labels, object)[runners_up[term_rows[terms]]]
        runner_up_labels[~(is_winner & is_decisive[terms])] = None
        all_terms = tuple(
            map(
                Term,
                (weights[shown] / SCORE_SCALE).tolist(),
                descriptions[terms].tolist(),
                np.where(is_winner, margins[terms] / SCORE_SCALE, 0).tolist(),
                runner_up_labels.tolist(),
                strict=True,
            )
        )
        starts, ends = term_cells.searchsorted(cells), term_cells.searchsorted(cells, "right")
        return [all_terms[start:end] for start, end in np.column_stack([starts, ends]).tolist()]

    def _list_contributions(self, scored: ScoredBlock, used_cells: Indices) -> _Contributions:
        """List what the rules add to `used_cells`. A voter's strongest rule carries its vote."""
        scorer, class_count = self._scorer, len(self._labels)
        rules, cells = scorer.expand_votes(scored)
        is_used = np.zeros(scored.scaled_scores.size, np.bool_)
        is_used[used_cells] = True
        kept = np.flatnonzero(is_used[cells])
        rules, cells = rules[kept], cells[kept]
        if scorer.voter_count == 1:
            return _Contributions(rules, cells, scorer.scaled_weights[rules])
        votes = scorer.predict_votes(*scored.fired, len(scored.table))
        voters = scorer.rule_voters[rules]
        kept = np.flatnonzero(votes[voters, cells // class_count] == cells % class_count)
        kept = kept[scorer.weight_ranks[rules[kept]].argsort()]
        kept = kept[np.unique((cells * scorer.voter_count + voters)[kept], return_index=True)[1]]
        return _Contributions(rules[kept], cells[kept], np.full(len(kept), SCORE_SCALE))

    def _split_weights(self, weights: Floats, owners: Indices) -> Floats:
        """Split each of `weights` equally among its occurrences in the sorted `owners`."""
        counts = np.bincount(owners, minlength=len(weights))
        shares = (weights / counts / self._share_unit).round() * self._share_unit
        split_weights = shares[owners]
        split_weights[counts.cumsum() - counts] += weights - shares * counts
        return split_weights

    def _merge_matches(
        self, match_ids: Indices, rules: Indices, rows: Indices
    ) -> tuple[Indices, _Groups, _Groups]:
        """Merge the matches that have the same row and rules into terms.

        Return the term of each entry, and the match ids and rules of each term.
        """
        distinct_ids, first_entries, inverse = np.unique(
            match_ids, return_index=True, return_inverse=True
        )
        rule_count = max(len(self._rule_hashes), 1)
        pairs = np.sort(inverse * rule_count + rules)
        pair_matches, pair_rules = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], rule_count)
        signatures = np.zeros(len(distinct_ids), np.int64)
        np.add.at(signatures, pair_matches, self._rule_hashes[pair_rules])  # wraps on overflow
        match_rows = rows[first_entries]
        order = np.lexsort((signatures, match_rows))
        is_first = (np.diff(match_rows[order], prepend=-1) != 0) | (
            np.diff(signatures[order], prepend=0) != 0
        )
        term_by_match = np.empty(len(order), np.int64)
        term_by_match[order] = is_first.cumsum() - 1
        term_count = int(is_first.sum())
        return (
            term_by_match[inverse],
            _group_values(term_by_match, distinct_ids, term_count),
            _group_values(term_by_match[pair_matches], pair_rules, term_count),
        )


def _group_values(groups: Indices, values: Indices, group_count: int) -> _Groups:
    order = groups.argsort(kind="stable")
    starts = groups[order].searchsorted(np.arange(group_count + 1))
    return _Groups(values[order].tolist(), starts.tolist())


def _find_decisive_terms(rows: Indices, margins: Floats) -> Flags:
    """Mark the fewest terms of each row whose `margins` outweigh all of its negative margins.

    A row whose margins have no positive sum has no decisive term.
    """
    order = np.lexsort((-margins, rows))
    rows, margins = rows[order], margins[order]
    gains = margins.clip(min=0).astype(np.int64)
    preceding_gains = gains.cumsum() - gains
    preceding_gains -= preceding_gains[rows.searchsorted(rows)]
    losses = -np.bincount(rows, margins.clip(max=0))
    is_decisive = np.empty(len(order), np.bool_)
    is_decisive[order] = (preceding_gains <= losses[rows]) & (np.bincount(rows, margins) > 0)[rows]
    return is_decisive


def _select_entries(cells: Indices, priorities: Floats, weights: Floats) -> Indices:
    """Return the entries to show, by cell: those with positive `priorities`, then the largest."""
    order = np.lexsort((-np.abs(weights), -priorities, cells))
    cells = cells[order]
    starts = cells.searchsorted(cells)
    ranks, sizes = np.arange(len(cells)) - starts, cells.searchsorted(cells, "right") - starts
    limits = np.where(priorities[order] > 0, _MAX_TERM_COUNT, _TERM_COUNT)
    return order[(ranks < limits - 1) | (sizes <= limits)]
