"""Number rows by id, find keys among sorted ones, and fold many small curves at once.

An id is a row of 64-bit words, padded with zeros to the width of its batch.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from fastroc.kernels.bits import bit_length, mix
from fastroc.kernels.folds import weigh
from fastroc.kernels.jit import Array, Out, U, helper, kernel
from fastroc.kernels.keys import code_of


@helper
def _hash(ids: Array, row: int, salt: Any) -> Any:
    state = salt
    for j in range(ids.shape[1]):
        if ids[row, j]:  # Padding differs between batches, so it must not count.
            state = mix(mix(state + U(j)) ^ ids[row, j])
    return state


@kernel
def hash_bins(ids: Array, salt: int, bins: int, out: Out) -> None:
    """Spread ids over a power of two of bins. Another salt gives an unrelated spread."""
    start = mix(U(salt) + U(1))
    for i in range(len(ids)):
        out[i] = _hash(ids, i, start) & U(bins - 1)


@kernel
def number_ids(ids: Array, slots: Out, numbers: Out, firsts: Out) -> tuple[int, int]:
    """Number the distinct ids from 0 and note each one's first row, until `firsts` is full.

    `slots` holds zeros, a power of two of them and more than `len(firsts)`. Ids are compared
    word for word. Return how many ids were found, and how many rows were numbered.
    """
    mask, count = U(len(slots) - 1), 0
    for i in range(len(ids)):
        slot = _hash(ids, i, U(0)) & mask
        while slots[slot]:
            other = firsts[slots[slot] - np.uint32(1)]
            same = True
            for j in range(ids.shape[1]):
                same &= ids[i, j] == ids[other, j]
            if same:
                break
            slot = (slot + U(1)) & mask
        if slots[slot] == 0:
            if count == len(firsts):
                return count, i
            firsts[count] = i
            count += 1
            slots[slot] = count
        numbers[i] = slots[slot] - np.uint32(1)
    return count, len(ids)


@kernel
def count_up_to(keys: Array, queries: Array, out: Out) -> None:
    """Write how many of the sorted keys are at most each query.

    A table on the leading bits narrows each search to a few keys.
    """
    least = U(keys[0])
    span = U(keys[-1]) - least
    shift = U(max(bit_length(span) - bit_length(U(len(keys))), 0))
    cells = span >> shift
    guide = np.zeros(cells + U(2), np.uint32)
    for k in range(len(keys)):
        guide[((U(keys[k]) - least) >> shift) + U(1)] += np.uint32(1)
    for cell in range(1, len(guide)):
        guide[cell] += guide[cell - 1]
    for i in range(len(queries)):
        query = queries[i]
        c = min((max(U(query), least) - least) >> shift, cells)
        at = U(max(guide[c], np.uint32(1))) - U(1)
        size = U(guide[c + U(1)]) - at
        while size > U(1):
            step = size >> U(1)
            at += step * U(keys[at + step] <= query)
            size -= step
        out[i] = at + U(keys[at] <= query)


@kernel
def mass_above(
    keys: Array, tp: Array, fp: Array, queries: Array, labels: Array, counts: Array, out: Out
) -> None:
    """Write the mass of the other class that ranks above each query, a tie's as half.

    `counts` is from `count_up_to`. `tp` and `fp` start with their values before the first key.
    """
    for i in range(len(queries)):
        k = U(counts[i])
        before = k - U(keys[max(k, U(1)) - U(1)] == queries[i])
        positive = labels[i] != 0
        out[i] = 0.5 * ((fp[k] + fp[before]) * positive + (tp[k] + tp[before]) * (not positive))


@kernel
def total_groups(
    keys: Array, order: Array, groups: Array, labels: Array, weights: Array, totals: Out
) -> None:
    """Fill `totals[:, g]` with group g's rows, positives, negatives and twice its area.

    `keys` are sorted, a tie's positives first, and `order` gives the row of each.
    """
    ends = np.zeros(totals.shape[1] + 1, np.int64)
    for i in range(len(groups)):
        ends[U(groups[i]) + U(1)] += 1
    for g in range(totals.shape[1]):
        totals[0, g] = ends[g + 1]
        ends[g + 1] += ends[g]
    codes, moved = np.empty(len(keys), np.uint32), np.empty(len(keys))
    rank, previous = 0, keys[0]
    for i in range(len(keys)):
        rank += keys[i] != previous
        previous, row = keys[i], order[i]
        at = U(ends[groups[row]])
        ends[groups[row]] += 1
        codes[at], moved[at] = code_of(rank, labels[row]), weights[row]
    start = 0
    for g in range(totals.shape[1]):
        end = ends[g]
        totals[1, g], totals[2, g], totals[3, g], _ = weigh(codes[start:end], moved[start:end])
        start = end
