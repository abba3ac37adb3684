"""Generalised assignment by branch-and-price.

Usage: python examples/assignment.py FILE

Give each job to one machine, within the machines' capacities, at the least cost. The file holds m
and n, the m by n costs, the m by n weights and the m capacities, all integers.

A column is a set of jobs that fits one machine. Its payload is the machine and a flag for each job.
"""

import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rulegen.plugin import Columns, Priced, Program, kernel, solve_by_columns

ASCENT_STEPS = 50  # in each pricing round; a step costs far less than an LP solve
COLUMNS_PER_MACHINE = 10
# The volume algorithm's step: its start, its change, and its maximum as a fraction of the bound.
INITIAL_STEP, STEP_GROWTH, STEP_DECAY, MAX_GAP = 0.1, 1.2, 0.9, 0.01
DEFLECTION = 0.1  # the weight of the latest subgradient in the direction


@kernel
def find_best_loads(duals, costs, weights, capacities, is_forced, loads):
    """Solve the knapsack of each machine by dynamic programming, and write it to `loads`."""
    for machine, capacity in enumerate(capacities):
        jobs = []
        for job in range(len(duals)):
            loads[machine, job] = is_forced[machine, job]
            if duals[job] > costs[machine, job] and not is_forced[machine, job]:
                jobs.append(job)
        best = np.zeros((len(jobs) + 1, capacity + 1))
        for step, job in enumerate(jobs):
            weight, profit = weights[machine, job], duals[job] - costs[machine, job]
            for used in range(capacity + 1):
                with_job = best[step, used - weight] + profit if used >= weight else 0.0
                best[step + 1, used] = max(best[step, used], with_job)
        for step in range(len(jobs) - 1, -1, -1):
            if best[step + 1, capacity] > best[step, capacity]:
                loads[machine, jobs[step]] = True
                capacity -= weights[machine, jobs[step]]


@kernel
def raise_bound(duals, center, direction, target, costs, weights, capacities, is_forced):
    """Price `duals`, then ascend from `center`. Return every load, and the best Lagrangian bound.

    `center` and `direction` are updated in place, so that the next call continues from them.
    """
    all_loads = np.empty((ASCENT_STEPS, *costs.shape), np.bool_)
    best_bound, step_size = -np.inf, INITIAL_STEP
    point, previous_center = duals.copy(), center.copy()
    for step in range(ASCENT_STEPS):
        loads = all_loads[step]
        find_best_loads(point, costs, weights, capacities, is_forced, loads)
        bound, squared_norm = 0.0, 1e-9
        for job in range(len(point)):  # loops compile faster than array expressions
            subgradient = 1
            for machine in range(len(costs)):
                if loads[machine, job]:
                    bound += costs[machine, job]
                    subgradient -= 1
            bound += subgradient * point[job]
            if step > 0:
                direction[job] += DEFLECTION * (subgradient - direction[job])
            squared_norm += direction[job] ** 2
        is_improved, best_bound = bound > best_bound, max(bound, best_bound)
        step_size *= STEP_GROWTH if is_improved else STEP_DECAY
        length = step_size * min(target - best_bound, MAX_GAP * abs(best_bound)) / squared_norm
        for job in range(len(point)):
            if is_improved:
                center[job] = point[job]
            point[job] = center[job] + length * direction[job] if step else previous_center[job]
    return all_loads, best_bound


@dataclass
class Assignment:
    """The column source, and the branching: a decision says whether a job goes to a machine."""

    costs: np.ndarray  # infinite where a decision forbids the assignment
    weights: np.ndarray
    capacities: np.ndarray
    is_forced: np.ndarray
    center: np.ndarray  # the best duals so far, which all nodes share
    direction: np.ndarray

    def price(self, duals, limits):
        """Return each machine's best load under `duals`, and other improving loads."""
        machine_count, job_count = self.costs.shape
        job_duals, machine_duals = duals[:job_count], duals[job_count:]
        capacities = self.capacities - (self.weights * self.is_forced).sum(axis=1)
        if (capacities < 0).any():
            return Priced(None, bound=np.inf)
        knapsacks = (self.costs, self.weights, capacities, self.is_forced)
        loads, bound = raise_bound(job_duals, self.center, self.direction, duals.sum(), *knapsacks)
        costs = np.where(loads, self.costs, 0).sum(axis=2)
        is_improving = costs < loads @ job_duals + machine_duals
        distinct = {}
        for step in (0, *range(ASCENT_STEPS - 1, 0, -1)):  # the latest steps are the best
            for machine in np.flatnonzero(is_improving[step]).tolist():
                distinct[machine, loads[step, machine].tobytes()] = step, machine
            if len(distinct) >= COLUMNS_PER_MACHINE * machine_count:
                break
        steps, machines = np.array(list(distinct.values()), int).reshape(-1, 2).T
        loads, costs = loads[steps, machines], costs[steps, machines]
        matrix = np.vstack([loads.T, np.eye(machine_count)[:, machines]])
        payloads = list(zip(machines.tolist(), loads, strict=True))
        return Priced(Columns.of(costs, matrix, integer=True, payloads=payloads), bound)

    def branch(self, payloads, values):
        """Branch on the most fractional assignment of a job to a machine."""
        fractions = np.zeros(self.costs.shape)
        for (machine, load), value in zip(payloads, values, strict=True):
            fractions[machine] += value * load
        machine, job = np.unravel_index(np.abs(fractions - 0.5).argmin(), fractions.shape)
        return [(machine, job, True), (machine, job, False)]

    def allows(self, decision, payload):
        """Check whether a machine's load obeys `decision`."""
        (machine, job, is_assigned), (owner, load) = decision, payload
        if owner == machine:
            return load[job] == is_assigned
        return not (is_assigned and load[job])

    def source(self, decisions):
        """Return the column source that obeys `decisions`."""
        costs, is_forced = self.costs.copy(), self.is_forced.copy()
        for machine, job, is_assigned in decisions:
            is_forced[machine, job] = is_assigned
            costs[(np.arange(len(costs)) == machine) != is_assigned, job] = np.inf
        return replace(self, costs=costs, is_forced=is_forced, direction=0 * self.direction)


def assign_jobs(costs, weights, capacities, **options):
    """Solve the problem. Return the result and each machine's jobs."""
    costs, is_forced = costs.astype(float), np.zeros(costs.shape, bool)
    center = costs.min(axis=0)
    problem = Assignment(costs, weights, capacities, is_forced, center, np.zeros(len(center)))
    # Each job is in exactly one load, and each machine takes exactly one, which may be empty.
    rows = Program.of_rows(1, np.ones(sum(costs.shape)))
    defaults = {"finalizer": None, "diving": False, "cost_step": 1}
    result, program, values = solve_by_columns(
        rows, None, problem, branching=problem, **defaults | options
    )
    selected = [] if values is None else np.flatnonzero(values)
    loads = (program.columns.payloads[column] for column in selected)
    return result, {machine: np.flatnonzero(load) for machine, load in loads}


def read_instance(path):
    """Read the costs, weights and capacities from `path`."""
    machine_count, job_count, *numbers = map(int, Path(path).read_text().split())
    costs, weights = np.reshape(
        numbers[: 2 * machine_count * job_count], (2, machine_count, job_count)
    )
    return costs, weights, np.array(numbers[2 * machine_count * job_count :])


if __name__ == "__main__":
    result, jobs = assign_jobs(*read_instance(sys.argv[1]))
    print(f"{result.objective:.0f}", "optimal" if result.optimal else "")
    for machine in sorted(jobs):
        print(f"machine {machine + 1}:", *jobs[machine] + 1)
