"""The covering program over a subset of the pool's rules: model (1) of the NOTAM paper.

It has one row for each part of the partition of the positives, followed by the constraint rows. Its
variables are a miss for each part, any elastic variables, and then the rules.
"""

from dataclasses import dataclass

import numpy as np

from rulegen.common.bitsets import Bits, Floats, Indices, unpack
from rulegen.engine.program import Columns, Program
from rulegen.formulations.set_cover.duals import CoverDuals
from rulegen.formulations.set_cover.kernels import spread_duals
from rulegen.formulations.set_cover.partition import RowPartition
from rulegen.formulations.set_cover.pool import Pool, RuleSet
from rulegen.pricing.jit import kernel
from rulegen.pricing.matrix import weigh

_ONE = np.uint64(1)
# In the LP a constraint's row may be violated, at this multiple of the cost of missing every row.
_ELASTIC_PENALTY = 10.0


@dataclass(frozen=True, eq=False)
class Formulation:
    """The mapping between a covering problem and the rows and variables of its program.

    Attributes
    ----------
    partition
        The partition of the positives. It must have been split by every rule passed to a method.
    integer
        Whether this is the integer program, or its relaxation.
    """

    pool: Pool
    partition: RowPartition
    integer: bool

    def build_program(self, rules: Indices) -> Program:
        """Build the program that selects among `rules`."""
        problem, part_count = self.pool.problem, self.partition.part_count
        row_lower, row_upper = np.empty((2, part_count + len(problem.rows)))
        row_lower[:part_count], row_lower[part_count:] = 1.0, -np.inf
        row_upper[:part_count], row_upper[part_count:] = np.inf, problem.row_upper
        if not problem.side_rows:
            miss_coefficients = np.empty((part_count, 0))
            return Program(self._build_columns(miss_coefficients, rules), row_lower, row_upper)
        miss_coefficients = np.column_stack(
            [self.partition.sum_by_part(row) for row in problem.miss_coefficients.T]
        )
        if self.integer:
            program = Program(self._build_columns(miss_coefficients, rules), row_lower, row_upper)
            return self._add_exact_miss_rows(
                program, np.flatnonzero((miss_coefficients < 0).any(axis=1))
            )
        misses = Program(self._build_columns(miss_coefficients, rules[:0]), row_lower, row_upper)
        return misses.extended(self._build_elastic_columns(), self.build_rule_columns(rules))

    def build_dual_program(self, rules: Indices) -> Program:
        """Build the dual of the relaxation over `rules`, which must have no side constraints.

        It has a row for each rule, whose dual is the rule's value, and a part's miss cost is only a
        bound. So the simplex method needs few iterations, however many parts there are. Variables
        are measured from `compute_max_duals` downwards, which makes the origin dual feasible.
        """
        pool, problem = self.pool, self.pool.problem
        covers, upper = pool.covers.take(rules, axis=0), self.compute_max_duals()
        starts, rows, values = _build_sparse_rows(
            covers, pool.row_coefficients[rules], self.partition.find_representatives()
        )
        costs = np.concatenate([np.ones(self.partition.part_count), problem.row_upper])
        upper[self.partition.part_count :] = np.inf
        lower, is_integer = np.zeros(len(costs)), np.zeros(len(costs), np.bool_)
        savings = weigh(covers, problem.miss_costs) - pool.costs[rules]
        columns = Columns(costs, starts, rows, values, lower, upper, is_integer)
        return Program(columns, savings, np.full(len(rules), np.inf))

    def compute_max_duals(self) -> Floats:
        """Return the upper bound of each row's dual: a part's miss cost, or 0 for a constraint."""
        problem = self.pool.problem
        return np.concatenate(
            [self.partition.sum_by_part(problem.miss_costs), np.zeros(len(problem.rows))]
        )

    def build_rule_columns(self, rules: Indices) -> Columns:
        """Build the columns of `rules`, for adding to a loaded program."""
        return self._build_columns(np.empty((0, 0)), rules)

    def encode_solution(self, rules: Indices, selected: RuleSet) -> Floats:
        """Encode the rule set `selected` as a point of the integer program over `rules`."""
        is_missed = unpack(self.pool.find_uncovered(selected), self.pool.problem.positive_count)
        misses = np.zeros(self.partition.part_count)
        misses[self.partition.part_indices[is_missed]] = 1
        return np.append(misses, np.isin(rules, selected))

    def get_rule_values(self, rules: Indices, values: Floats) -> Floats:
        """Return the entries of the solution `values` that belong to `rules`."""
        return values[len(values) - len(rules) :]

    def disaggregate_duals(self, row_duals: Floats) -> CoverDuals:
        """Convert the relaxation's `row_duals` to duals of the unmerged rows."""
        problem, partition = self.pool.problem, self.partition
        constraint_duals = [min(dual, 0.0) for dual in row_duals[partition.part_count :].tolist()]
        by_constraint = dict(zip(problem.rows, constraint_duals, strict=True))
        miss_costs = np.maximum(problem.compute_lagrangian_miss_costs(by_constraint), 0.0)
        part_duals = np.array(row_duals[: partition.part_count], np.float64)
        return CoverDuals(
            spread_duals(part_duals, partition.part_indices, miss_costs), by_constraint
        )

    def aggregate_duals(self, duals: CoverDuals) -> Floats:
        """Convert `duals` to one dual per program row, inverting `disaggregate_duals`."""
        constraint_duals = [duals.by_constraint.get(row, 0.0) for row in self.pool.problem.rows]
        return np.append(self.partition.sum_by_part(duals.rows), constraint_duals)

    def _build_columns(self, miss_coefficients: Floats, rules: Indices) -> Columns:
        """Build a miss column for each row of `miss_coefficients`, then the columns of `rules`."""
        pool, partition, miss_count = self.pool, self.partition, len(miss_coefficients)
        costs = pool.costs[rules]
        if miss_count:
            costs = np.concatenate([partition.sum_by_part(pool.problem.miss_costs), costs])
        starts, rows, values = _build_sparse_columns(
            pool.covers.take(rules, axis=0),
            pool.row_coefficients.take(rules, axis=0),
            miss_coefficients,
            partition.find_representatives(),
        )
        # In the LP, an upper bound on a rule would take a dual that pricing never sees.
        lower = np.zeros(len(costs))
        upper = lower + (1.0 if self.integer else np.inf)
        if pool.problem.side_rows:
            upper[:miss_count] = 1.0
        is_integer = (np.ones if self.integer else np.zeros)(len(costs), np.bool_)
        return Columns(costs, starts, rows, values, lower, upper, is_integer)

    def _build_elastic_columns(self) -> Columns:
        """Build columns that keep the LP feasible until generated rules satisfy the constraints."""
        problem = self.pool.problem
        rows = [self.partition.part_count + problem.rows.index(row) for row in problem.side_rows]
        matrix = np.zeros((self.partition.part_count + len(problem.rows), len(rows)))
        matrix[rows, np.arange(len(rows))] = -1
        return Columns.of(_ELASTIC_PENALTY * (1 + problem.miss_costs.sum()), matrix)

    def _add_exact_miss_rows(self, program: Program, parts: Indices) -> Program:
        """Force the miss of each of `parts` to 0 once a rule covers that part.

        This is needed where a miss helps to satisfy a constraint. The row is ``max_rules * miss +
        (rules that cover the part) <= max_rules``.
        """
        from scipy import sparse  # slow to import, and only needed with constraints

        max_rules, matrix = self.pool.problem.max_rule_count, program.matrix.tocsr()
        factors = np.where(
            np.arange(len(program.columns)) < self.partition.part_count, max_rules, 1.0
        )
        matrix = sparse.vstack([matrix, matrix[parts] @ sparse.diags_array(factors)])
        return Program(
            Columns.of(program.columns.costs, matrix, upper=1, integer=True),
            np.append(program.row_lower, np.full(len(parts), -np.inf)),
            np.append(program.row_upper, np.full(len(parts), max_rules)),
        )


@kernel
def _build_sparse_columns(
    covers: Bits,
    row_coefficients: Floats,
    miss_coefficients: Floats,
    representatives: Indices,
) -> tuple:
    """Return the CSC starts, rows and values of the miss columns, then the rule columns."""
    miss_count, rule_count, part_count = len(miss_coefficients), len(covers), len(representatives)
    max_nonzeros = miss_count * (1 + miss_coefficients.shape[1]) + rule_count * (
        part_count + row_coefficients.shape[1]
    )
    starts = np.zeros(miss_count + rule_count + 1, np.int32)
    rows, values = np.empty(max_nonzeros + 1, np.int32), np.empty(max_nonzeros + 1, np.float64)
    end = 0
    for column in range(miss_count + rule_count):
        # Each entry is written, and then kept only if it is not zero: this avoids a branch.
        if column < miss_count:
            rows[end], values[end] = column, 1.0
            end += 1
            coefficients = miss_coefficients[column]
        else:
            cover, coefficients = covers[column - miss_count], row_coefficients[column - miss_count]
            for part in range(part_count):
                rows[end], values[end] = part, 1.0
                end += _get_bit(cover, representatives[part])
        for index in range(len(coefficients)):
            if coefficients[index]:
                rows[end], values[end] = part_count + index, coefficients[index]
                end += 1
        starts[column + 1] = end
    return starts, rows[:end], values[:end]


@kernel
def _build_sparse_rows(covers: Bits, row_coefficients: Floats, representatives: Indices) -> tuple:
    """Return the CSR starts, rule indices and values of the parts' rows, then the constraints'."""
    part_count, row_count = len(representatives), len(representatives) + row_coefficients.shape[1]
    starts = np.zeros(row_count + 1, np.int32)
    rules = np.empty(row_count * len(covers) + 1, np.int32)
    values, end = np.empty(len(rules)), 0
    for row in range(row_count):
        for rule in range(len(covers)):
            is_part = row < part_count
            rules[end], values[end] = (
                rule,
                1.0 if is_part else row_coefficients[rule, row - part_count],
            )
            end += _get_bit(covers[rule], representatives[row]) if is_part else 1
        starts[row + 1] = end
    return starts, rules[:end], values[:end]


@kernel
def _get_bit(bits: Bits, index: int) -> int:
    return int((bits[index >> 6] >> np.uint64(index & 63)) & _ONE != 0)
