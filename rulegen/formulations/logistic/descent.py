"""Coordinate descent on the softmax loss, by one thread or by one thread per block of rows.

A descent is a sequence of *tasks*. Each applies the previous step to a block and sums the next
rule's moments on it. Every thread derives the same steps from those sums, in its own buffers.
A task takes microseconds, which is too short for a lock, so threads synchronise by spinning.
"""

import math
from typing import NamedTuple

from rulegen.common.bitsets import Floats, Indices
from rulegen.formulations.logistic.atomics import compare_and_swap, load_atomic
from rulegen.formulations.logistic.kernels import (
    BLOCK_COUNT,
    RuleTerms,
    SoftmaxState,
    shift_scores,
    sum_moments,
    unmanaged_kernel,
)

_EXITED, _NO_RULE = -1.0, -1
# Reads of a counter before a thread takes another's block (about 1 us), or exits (about 1 ms).
_CLAIM_SPIN_COUNT, _MAX_SPIN_COUNT = 2_000, 2_000_000
_MIN_STEP, _MIN_CURVATURE = 1e-4, 1e-12
_ACTIVATION_STEP_COUNT = 2
_LAZY_GAIN_FRACTION = 0.95  # a rule that retains this fraction of its cached gain counts as best


class Worker(NamedTuple):
    """One thread's view of a descent. Only `counters` and `moments` are shared between threads.

    Attributes
    ----------
    counters
        A row for each block. Its first element is 2t until a thread claims task t, 2t + 1 while
        the task runs, and then 2t + 2.
    moments
        Blocks by tasks by 2: the results of the tasks.
    first_block
        The block that this thread claims first.
    steps, scratch
        The total step of each rule, initially zero; and a buffer with one value per row.
    """

    counters: Indices
    moments: Floats
    first_block: int
    steps: Floats
    scratch: Floats


@unmanaged_kernel
def _wait_until(counter: Indices, min_value: int, spin_count: int) -> bool:
    """Read `counter` up to `spin_count` times, and return whether it reached `min_value`."""
    while spin_count and load_atomic(counter) < min_value:
        spin_count -= 1
    return spin_count > 0


@unmanaged_kernel
def _get_block_range(terms: RuleTerms, rule: int, block: int) -> tuple[int, int]:
    split = terms.starts[rule] + terms.split_offsets[rule]
    return (split, terms.starts[rule + 1]) if block else (terms.starts[rule], split)


@unmanaged_kernel
def _run_task(
    state: SoftmaxState,
    terms: RuleTerms,
    worker: Worker,
    task: int,
    previous_rule: int,
    step: float,
    rule: int,
    is_alone: bool,
) -> tuple[bool, bool, tuple[float, float]]:
    """Apply `step` to `previous_rule`. Return whether to continue, `is_alone` and `rule`'s moments.

    A thread claims every block that is left unclaimed, so it can finish the descent alone. It
    exits if the other thread stalls inside a task, so oversubscribed cores spin only briefly.
    `is_alone` is whether the other thread missed the last task, so is not worth waiting for.
    """
    moments = worker.moments
    for offset in range(BLOCK_COUNT):
        block = (worker.first_block + offset) % BLOCK_COUNT
        counter = worker.counters[block]
        spin_count = _CLAIM_SPIN_COUNT if offset and not is_alone else 1
        is_claimed = _wait_until(counter, 2 * task + 1, spin_count)
        if is_claimed or not compare_and_swap(counter, 2 * task, 2 * task + 1):
            is_alone = False
            continue
        is_alone |= offset > 0
        if step:
            start, end = _get_block_range(terms, previous_rule, block)
            logit_step = terms.signs[previous_rule] * step
            shift_scores(state, terms.targets[previous_rule], terms.rows[start:end], logit_step)
        sums = (0.0, 0.0)
        if rule != _NO_RULE:
            start, end = _get_block_range(terms, rule, block)
            sums = sum_moments(state, terms.targets[rule], terms.rows[start:end], worker.scratch)
        moments[block, task, 0], moments[block, task, 1] = sums
        compare_and_swap(counter, 2 * task + 1, 2 * task + 2)
    expected = curvature = 0.0
    for block in range(BLOCK_COUNT):
        if not _wait_until(worker.counters[block], 2 * task + 2, _MAX_SPIN_COUNT):
            return False, is_alone, (0.0, 0.0)
        expected += moments[block, task, 0]
        curvature += moments[block, task, 1]
    return True, is_alone, (expected, curvature)


@unmanaged_kernel
def _compute_step(
    terms: RuleTerms,
    rule: int,
    weight: float,
    moments: tuple[float, float],
    min_weight: float,
    ridge: float,
    lasso: float,
) -> tuple[float, float]:
    """Return the step from the `weight` of `rule`, and the first-order decrease in loss.

    It is a Newton step, damped against overshoot: curvature grows at most exponentially.
    """
    expected, curvature = moments
    slope = terms.signs[rule] * (expected - terms.observed[rule]) + ridge * weight + lasso
    step = -math.copysign(math.log1p(abs(slope) / (max(curvature, _MIN_CURVATURE) + ridge)), slope)
    step = max(step, min_weight - weight)
    is_weight_zeroed = weight != 0 and step == -weight
    if abs(step) <= _MIN_STEP and not is_weight_zeroed:
        return 0.0, 0.0
    return step, abs(step * slope)


@unmanaged_kernel
def sweep_coordinates(
    state: SoftmaxState, terms: RuleTerms, worker: Worker, penalties: tuple[float, float, Floats]
) -> float:
    """Take one step on each weight in turn, updating `state` and ``worker.steps``.

    `penalties` are the minimum weight, L2 and L1. Returns the first-order decrease in loss, or a
    negative number if this thread exited early.
    """
    (min_weight, ridge, lasso), rule_count = penalties, len(terms.weights)
    total_gain, step, is_alone = 0.0, 0.0, True
    for task in range(rule_count + 1):
        rule = task if task < rule_count else _NO_RULE
        is_running, is_alone, moments = _run_task(
            state, terms, worker, task, task - 1, step, rule, is_alone
        )
        if not is_running:
            return _EXITED
        if rule != _NO_RULE:
            weight = terms.weights[rule]
            step, gain = _compute_step(terms, rule, weight, moments, min_weight, ridge, lasso[rule])
            worker.steps[rule] = step
            total_gain += gain
    return total_gain


@unmanaged_kernel
def _compute_gain(
    terms: RuleTerms, rule: int, moments: tuple[float, float], ridge: float, lasso: float
) -> float:
    """Compute the guaranteed objective decrease of one damped step from a weight of zero."""
    slope = terms.signs[rule] * (moments[0] - terms.observed[rule])
    curvature = max(moments[1], _MIN_CURVATURE) + ridge
    ratio = max(-slope - lasso, 0.0) / curvature
    return curvature * ((1 + ratio) * math.log1p(ratio) - ratio)


@unmanaged_kernel
def compute_gains(
    state: SoftmaxState,
    terms: RuleTerms,
    ridge: float,
    lasso: Floats,
    gains: Floats,
    scratch: Floats,
) -> None:
    """Write to `gains` the objective decrease from adding each zero-weight rule of `terms`."""
    for rule in range(len(gains)):
        rows = terms.rows[terms.starts[rule] : terms.starts[rule + 1]]
        moments = sum_moments(state, terms.targets[rule], rows, scratch)
        gains[rule] = _compute_gain(terms, rule, moments, ridge, lasso[rule])


@unmanaged_kernel
def _sift_down(heap: Indices, keys: Floats) -> None:
    """Restore the max-heap of indices `heap`, after the key of its root has decreased."""
    index, root = 0, heap[0]
    while 2 * index + 1 < len(heap):
        child = 2 * index + 1
        if child + 1 < len(heap) and keys[heap[child + 1]] > keys[heap[child]]:
            child += 1
        if keys[heap[child]] <= keys[root]:
            break
        heap[index], index = heap[child], child
    heap[index] = root


@unmanaged_kernel
def activate_rules(
    state: SoftmaxState,
    terms: RuleTerms,
    worker: Worker,
    penalties: tuple[float, Floats, Floats],
    net_gains: Floats,
    heap: Indices,
    min_gain: float,
    max_rules: int,
) -> float:
    """Greedily give a weight to up to `max_rules` rules whose net gain exceeds `min_gain`.

    `penalties` are L2, L1 and L0. `heap` is a max-heap of the rules by `net_gains`; both are
    private to the thread. Updates and returns the same as `sweep_coordinates`.
    """
    (ridge, lasso, l0_penalties), task_count = penalties, worker.moments.shape[1]
    rule, step, step_count, total_gain, is_alone = _NO_RULE, 0.0, 0, 0.0, True
    for task in range(task_count):
        is_last = task == task_count - 1 or not max_rules or net_gains[heap[0]] <= min_gain
        previous_rule, rule = rule, _NO_RULE if is_last else heap[0]
        is_running, is_alone, moments = _run_task(
            state, terms, worker, task, previous_rule, step, rule, is_alone
        )
        if not is_running:
            return _EXITED
        if is_last:
            break
        # Gains usually decrease as rules are added, so only the highest is recomputed.
        if not step_count:
            threshold = max(_LAZY_GAIN_FRACTION * net_gains[rule], min_gain)
            gain = _compute_gain(terms, rule, moments, ridge, lasso[rule])
            net_gains[rule], step = gain - l0_penalties[rule], 0.0
            if net_gains[rule] <= threshold:
                _sift_down(heap, net_gains)
                continue
        weight = worker.steps[rule]
        step, gain = _compute_step(terms, rule, weight, moments, 0.0, ridge, lasso[rule])
        worker.steps[rule] += step
        total_gain, step_count = total_gain + gain, (step_count + 1) % _ACTIVATION_STEP_COUNT
        if not step_count:
            net_gains[rule], max_rules = -1.0, max_rules - 1
            _sift_down(heap, net_gains)
    return total_gain
