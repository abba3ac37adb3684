"""Sum row weights by popcount, over layers of rows with equal weight."""

from typing import NamedTuple

import numpy as np

from rulegen.plugin import Bits, Floats, inline_kernel, kernel, lowest_bit, mix, popcount

_MAX_LAYERS = 12
_FIRST_CHUNK_SIZE = np.uint64(16)  # words; most bounded sums exceed their bound within it
_ZERO, _ONE = np.uint64(0), np.uint64(1)


class Layers(NamedTuple):
    """The rows whose weights have one sign, grouped by weight.

    Duals take few distinct values. Each frequent value has a layer; layer 0 holds all other rows,
    which are summed individually. `spans` holds each layer's word range, and `active` the part of
    each mask that the current node covers. `word_counts` counts its nonzero words, and `words`
    lists them for layer 0 and for sparse layers.
    """

    masks: Bits
    values: Floats
    spans: Bits
    active: Bits
    words: Bits
    word_counts: Bits


@kernel
def build_layers(weights: Floats, sign: float, word_count: int) -> Layers:
    """Build the layers of the rows whose `weights` have the given `sign`."""
    masks = np.zeros((_MAX_LAYERS, word_count), np.uint64)
    values = np.zeros(_MAX_LAYERS, np.float64)
    layer_count, layer = 1, 0
    for word in range(word_count):
        first_row, end_row = 64 * word, min(64 * word + 64, len(weights))
        # Weights mostly come in runs. The first row of a uniform word stands for all 64.
        equal_count = 0
        for index in range(np.uint64(first_row), np.uint64(end_row)):
            equal_count += weights[index] == weights[first_row]
        is_uniform = equal_count == 64
        for row in range(first_row, first_row + 1 if is_uniform else end_row):
            weight = weights[row]
            if weight * sign <= 0:
                continue
            if weight != values[layer]:
                layer = layer_count - 1
                while layer and values[layer] != weight:
                    layer -= 1
                if layer == 0 and layer_count < _MAX_LAYERS:
                    layer, values[layer_count] = layer_count, weight
                    layer_count += 1
            masks[layer, word] |= ~_ZERO if is_uniform else _ONE << np.uint64(row & 63)

    # A layer with fewer than two rows per word is cheaper to sum row by row.
    spans = np.zeros((_MAX_LAYERS, 2), np.uint64)
    kept_count = 1
    for layer in range(1, layer_count):
        first, end, row_count = _measure_layer(masks, layer)
        target = kept_count if row_count >= 2 * (end - first) + 4 else 0
        for word in range(word_count):
            masks[target, word] = masks[layer, word] | (masks[0, word] if target == 0 else _ZERO)
        if target:
            values[kept_count], spans[kept_count, 0], spans[kept_count, 1] = (
                values[layer],
                first,
                end,
            )
            kept_count += 1
    spans[0, 0], spans[0, 1], _ = _measure_layer(
        masks, 0 * kept_count
    )  # a constant would compile again
    active = np.empty((kept_count, word_count), np.uint64)
    words = np.empty((kept_count, word_count), np.uint64)
    return Layers(masks, values[:kept_count], spans, active, words, np.zeros(kept_count, np.uint64))


@kernel
def _measure_layer(masks: Bits, layer: int) -> tuple[int, int, int]:
    """Return the first word of `layer`, the word past its last, and its row count."""
    first = end = row_count = 0
    for word in range(masks.shape[1]):
        if masks[layer, word]:
            first = first if row_count else word
            end = word + 1
            row_count += popcount(masks[layer, word])
    return first, end, row_count


@inline_kernel
def _is_sparse(word_count: np.uint64, span_size: np.uint64) -> np.bool_:
    """Check whether a loop over `word_count` indices beats a vectorised one over the span."""
    return word_count < span_size >> _ONE


@inline_kernel
def restrict_layers(layers: Layers, covers: Bits, depth: int) -> int:
    """Restrict the active masks to ``covers[depth]``, and return the active row count."""
    masks, values, spans, active, words, word_counts = layers
    row_count = 0
    for layer in range(len(values)):
        first, last, word_count = spans[layer, 0], spans[layer, 1], _ZERO
        for word in range(first, last):
            active_bits = active[layer, word] = masks[layer, word] & covers[depth, word]
            word_count += np.uint64(active_bits != 0)
            row_count += popcount(active_bits)
        word_counts[layer], index = word_count, _ZERO
        if layer == 0 or _is_sparse(word_count, last - first):
            for word in range(first, last):
                words[layer, index] = word
                index += np.uint64(active[layer, word] != 0)
    return row_count


@inline_kernel
def sum_active_weights(
    layers: Layers, weights: Floats, bits: Bits, literal: int, max_total: float
) -> tuple[float, int]:
    """Return the total weight and count of the active rows on which `literal` is true.

    The sum may stop early once it exceeds `max_total`.
    """
    _, values, spans, active, words, word_counts = layers
    total, row_count = 0.0, 0
    for index in range(word_counts[0]):
        word = words[0, index]
        remaining_bits = active[0, word] & bits[literal, word]
        while remaining_bits:
            total += weights[64 * np.int64(word) + lowest_bit(remaining_bits)]
            row_count += 1
            remaining_bits &= remaining_bits - _ONE
    for layer in range(1, len(values)):
        first, last = spans[layer, 0], spans[layer, 1]
        is_sparse = _is_sparse(word_counts[layer], last - first)
        if is_sparse:
            first, last = _ZERO, word_counts[layer]
        chunk_size = _FIRST_CHUNK_SIZE if max_total < np.inf else last
        while first < last and total <= max_total:
            chunk_row_count, end = 0, min(first + chunk_size, last)
            if is_sparse:
                for index in range(first, end):
                    word = words[layer, index]
                    chunk_row_count += popcount(active[layer, word] & bits[literal, word])
            else:
                for word in range(first, end):
                    chunk_row_count += popcount(active[layer, word] & bits[literal, word])
            total += values[layer] * chunk_row_count
            row_count, first, chunk_size = row_count + chunk_row_count, end, chunk_size + chunk_size
    return total, row_count


@inline_kernel
def hash_active_rows(layers: Layers, bits: Bits, literal: int) -> np.uint64:
    """Return a hash of the active rows on which `literal` is true."""
    key = _ONE
    for layer in range(len(layers.values)):
        for word in range(layers.spans[layer, 0], layers.spans[layer, 1]):
            key = mix(key + _ONE, layers.active[layer, word] & bits[literal, word])
    return key
