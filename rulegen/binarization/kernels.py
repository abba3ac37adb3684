"""Kernels for supervised discretization."""

import heapq
import math

import numpy as np

from rulegen.common.bitsets import Floats, Indices
from rulegen.pricing.jit import kernel

# A small bonus for balanced splits. Without it, a column that matters only together with others
# would be cut at its noisy ends.
_BALANCE_WEIGHT = 0.02
_TOLERANCE = 1e-9


@kernel
def _compute_x_log_x(x: float) -> float:
    return x * math.log(x) if x > 1e-300 else 0.0


@kernel
def _find_best_split(
    edges: Indices,
    y_encoded: Indices,
    weights: Floats,
    class_count: int,
    first: int,
    end: int,
    min_gain: float,
) -> tuple[float, int]:
    """Return the gain and index of the best cut among the distinct values `first` to `end`.

    If no cut gains `min_gain`, return the median cut, which is independent of the labels.
    """
    left, right = np.zeros(class_count), np.zeros(class_count)
    for row in range(edges[first], edges[end]):
        right[y_encoded[row]] += weights[row]
    total, parent_entropy = 0.0, 0.0
    for weight in right:
        total += weight
        parent_entropy -= _compute_x_log_x(weight)
    parent_entropy += _compute_x_log_x(total)
    if parent_entropy <= _TOLERANCE * total:
        return 0.0, -1
    # A class's term is recomputed only after its weight in `left` has changed.
    class_terms, term_weights = np.zeros(class_count), np.zeros(class_count)
    term_weights[:] = -1.0
    total_term = _compute_x_log_x(total)
    best_gain, best_cut, left_weight = 0.0, -1, 0.0
    best_information, median, median_distance = 0.0, -1, np.inf
    for cut in range(first, end - 1):
        for row in range(edges[cut], edges[cut + 1]):
            left[y_encoded[row]] += weights[row]
            left_weight += weights[row]
        if abs(2 * left_weight - total) < median_distance - _TOLERANCE * total:
            median, median_distance = cut, abs(2 * left_weight - total)
        # The best cut never lies inside a run of one class (Fayyad and Irani).
        row = edges[cut]
        while row + 1 < edges[cut + 2] and y_encoded[row] == y_encoded[row + 1]:
            row += 1
        if row + 1 == edges[cut + 2]:
            continue
        side_terms = _compute_x_log_x(left_weight) + _compute_x_log_x(total - left_weight)
        information = parent_entropy - side_terms
        for class_index in range(class_count):
            weight = left[class_index]
            if weight != term_weights[class_index]:
                right_term = _compute_x_log_x(right[class_index] - weight)
                class_terms[class_index] = _compute_x_log_x(weight) + right_term
                term_weights[class_index] = weight
            information += class_terms[class_index]
        gain = information + _BALANCE_WEIGHT * (total_term - side_terms)
        if gain > best_gain + _TOLERANCE * total:
            best_gain, best_cut, best_information = gain, cut, information
    # A cut that separates two classes perfectly is kept, however small its gain.
    if (
        min_gain
        and best_information < min(min_gain, parent_entropy * (1 - _TOLERANCE))
        and median >= 0
    ):
        return min(_BALANCE_WEIGHT * parent_entropy, min_gain), median
    return best_gain, best_cut


@kernel
def _merge_tied_rows(
    edges: Indices, y_encoded: Indices, weights: Floats, class_count: int
) -> tuple[Indices, Indices, Floats]:
    """Return `edges`, `y_encoded` and `weights` with one row for each pair of value and class."""
    merged_edges, merged_classes = np.zeros(len(edges), np.int64), np.zeros(len(weights), np.int64)
    merged_weights, row_by_class = np.zeros(len(weights)), np.zeros(class_count, np.int64)
    row_by_class[:], row_count = -1, 0
    for value in range(len(edges) - 1):
        for row in range(edges[value], edges[value + 1]):
            class_index = y_encoded[row]
            if row_by_class[class_index] < merged_edges[value]:
                row_by_class[class_index], merged_classes[row_count] = row_count, class_index
                row_count += 1
            merged_weights[row_by_class[class_index]] += weights[row]
        merged_edges[value + 1] = row_count
    return merged_edges, merged_classes, merged_weights


@kernel
def split_by_entropy(
    edges: Indices,
    y_encoded: Indices,
    weights: Floats,
    class_count: int,
    max_cuts: int,
    min_gain: float,
) -> Indices:
    """Return up to `max_cuts` cuts, by repeatedly splitting the range with the largest gain.

    Rows are sorted by value, and distinct value v fills the rows ``edges[v]`` to ``edges[v + 1]``.
    """
    edges, y_encoded, weights = _merge_tied_rows(edges, y_encoded, weights, class_count)
    starts, ends = np.zeros(max_cuts + 1, np.int64), np.zeros(max_cuts + 1, np.int64)
    gains, cuts = np.zeros(max_cuts + 1), np.zeros(max_cuts + 1, np.int64)
    ends[0], best = len(edges) - 1, np.int64(0)
    for size in range(1, max_cuts + 1):
        for part in (best, size - 1):
            gains[part], cuts[part] = _find_best_split(
                edges, y_encoded, weights, class_count, starts[part], ends[part], min_gain
            )
            if size == 1:
                break
        best = 0
        for part in range(size):
            if gains[part] > gains[best] * (1 + _TOLERANCE):
                best = part
        if cuts[best] < 0:
            return starts[1:size] - 1
        starts[size], ends[size] = cuts[best] + 1, ends[best]
        ends[best] = cuts[best] + 1
    return starts[1:] - 1


@kernel
def _compute_merge_loss(positive: Floats, negative: Floats, zones: tuple[int, int, int]) -> float:
    """Return the information of the best of three `zones`, minus that of their union."""
    best = merged_positive = merged_negative = 0.0
    for zone in zones:
        best = max(best, abs(math.sqrt(positive[zone]) - math.sqrt(negative[zone])))
        merged_positive += positive[zone]
        merged_negative += negative[zone]
    return best - abs(math.sqrt(merged_positive) - math.sqrt(merged_negative))


@kernel
def merge_zones(positive: Floats, negative: Floats, max_cuts: int) -> Indices:
    """Merge zones greedily by triples (LAD paper, section 2.2), and return the cuts.

    `positive` and `negative` hold each distinct value's weight inside and outside the class, and
    are overwritten. A zone is indexed by its first value. Merging continues while it gains
    information, and then until at most `max_cuts` cuts remain.
    """
    size = len(positive)
    previous, following = np.full(size + 1, -1), np.full(size + 1, size)
    zone, zone_count = 0, 1
    for value in range(1, size):
        if (positive[value] > negative[value]) == (positive[zone] > negative[zone]):
            positive[zone] += positive[value]
            negative[zone] += negative[value]
        else:
            following[zone], previous[value] = value, zone
            zone, zone_count = value, zone_count + 1

    # Entries are (loss, middle zone, its version); a merge invalidates the adjacent entries.
    versions = np.zeros(size, np.int64)
    queue = [(0.0, np.int64(0), np.int64(-1))]
    first, last = np.int64(0), np.int64(size)
    while True:
        while first < size and first <= last:
            versions[first] += 1
            if previous[first] >= 0 and following[first] < size:
                loss = _compute_merge_loss(
                    positive, negative, (previous[first], first, following[first])
                )
                heapq.heappush(queue, (loss, first, versions[first]))
            first = following[first]
        if not queue:
            break
        loss, middle, version = heapq.heappop(queue)
        if version != versions[middle]:
            continue
        if loss >= 0 and zone_count <= max_cuts + 1:
            break
        zone, right = previous[middle], following[middle]
        for merged in (middle, right):
            positive[zone] += positive[merged]
            negative[zone] += negative[merged]
            versions[merged] += 1
        last = following[zone] = following[right]
        previous[last], zone_count = zone, zone_count - 2
        first = max(previous[zone], 0)

    cuts, zone = np.empty(zone_count - 1, np.int64), 0
    for index in range(zone_count - 1):
        zone = following[zone]
        cuts[index] = zone - 1
    return cuts
