"""Find keys among sorted ones without a search, and the mass that ranks above them.

A binary search waits for one cache miss after another. Here a guide leads each key to within a few
places of its own, and loops without branches let the misses of many rows overlap.

Sorted keys end in `WINDOW` copies of their type's largest value, so a window can start at any key.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from fastroc.jit import Array, Out, U, helper, kernel, summing_kernel
from fastroc.jit.instructions import WINDOW, count_below, prefetch

KEYS_PER_CELL = 4  # On average. A window then nearly always covers a whole cell.
_BLOCK = 1024  # The queries that go through each stage together.
_AHEAD = 32  # A query's keys are fetched so many queries before they are compared.
WORK_LENGTH = _BLOCK + _AHEAD


@kernel
def positive_steps(keys: Array, tp: Array, fp: Array, steps: Out, masses: Out) -> int:
    """Write the keys that have positives, and return how many there are.

    Column k of `masses` gets tp after the k-th, and the fp above it with those that tie as half.
    """
    count = U(0)
    for i in range(U(len(keys))):
        after = i + U(1)
        steps[count] = keys[i]
        masses[0, count], masses[1, count] = tp[after], 0.5 * (fp[i] + fp[after])
        count += U(tp[after] > tp[i])
    return int(count)


@helper
def _cell(key: Any, least: Any, most: Any, shift: Any, firsts: Array) -> Any:
    """Return a key's cell: find its stretch by its leading bits, and interpolate within that."""
    offset = min(max(U(key), least), most) - least
    stretch, fraction = offset >> shift, offset << (U(63) - shift) << U(1) >> U(32)
    first = U(firsts[stretch])
    place = first + ((U(firsts[stretch + U(1)]) - first) * fraction >> U(32))
    return place // U(KEYS_PER_CELL)


@kernel
def build_guide(keys: Array, shift: int, firsts: Out, guide: Out) -> None:
    """Write how many keys come before each stretch, and before each cell. Both begin as zeros."""
    count = len(keys) - WINDOW
    least, most = U(keys[0]), U(keys[max(count - 1, 0)])
    for k in range(count):
        firsts[((U(keys[k]) - least) >> U(shift)) + U(1)] += np.uint32(1)
    for k in range(1, len(firsts)):
        firsts[k] += firsts[k - 1]
    for k in range(count):
        guide[_cell(keys[k], least, most, U(shift), firsts) + U(1)] += np.uint32(1)
    for k in range(1, len(guide)):
        guide[k] += guide[k - 1]


@helper
def _bisect(keys: Array, start: Any, end: Any, query: Any) -> Any:
    while start < end:
        middle = (start + end) >> U(1)
        start, end = (middle + U(1), end) if keys[middle] <= query else (start, middle)
    return start


@kernel
def count_up_to(keys: Array, shift: int, firsts: Array, queries: Array, out: Out) -> None:
    """Write how many of the keys are at most each query. It is quick if they are few."""
    count = U(len(keys) - WINDOW)
    least, most = U(keys[0]), U(keys[max(count, U(1)) - U(1)])
    for i in range(U(len(queries))):
        query = queries[i]
        stretch = (min(max(U(query), least), most) - least) >> U(shift)
        at = U(firsts[stretch])
        at += U(keys[at] <= query)
        if keys[at] <= query:
            at = _bisect(keys, at, U(firsts[stretch + U(1)]), query)
        out[i] = min(at, count)


@kernel
def mass_above(
    keys: Array,
    shift: int,
    firsts: Array,
    guide: Array,
    masses: Array,
    queries: Array,
    labels: Array | None,
    out: Out,
    work: Out,
) -> None:
    """Write the mass of the other class that ranks above each row, a tie's as half.

    `keys` and `masses` are from `positive_steps`, with a column in front for the mass above them
    all, and flattened. Without labels, every row is a negative. `work` is `WORK_LENGTH` long.
    """
    count, columns = U(len(keys) - WINDOW), U(len(masses) // 2)
    least, most = U(keys[0]), U(keys[max(count, U(1)) - U(1)])
    for start in range(0, len(queries), _BLOCK):
        block, mass = queries[start : start + _BLOCK], out[start : start + _BLOCK]
        for i in range(U(len(block))):
            work[i] = _cell(block[i], least, most, U(shift), firsts)
        for i in range(U(len(block))):
            work[i] = guide[work[i]]
        for i in range(U(len(block))):
            query, at, later = block[i], work[i], work[i + U(_AHEAD)]
            prefetch(keys, later)
            prefetch(keys, later + U(WINDOW - 1))
            passed = count_below(keys, at, query)
            at += passed
            if passed == U(WINDOW) and keys[at] < query:  # A crowded cell, which is rare.
                end = U(guide[_cell(query, least, most, U(shift), firsts) + U(1)])
                at = _bisect(keys, at, end, query - U(1))
            positive = U(0) if labels is None else U(labels[U(start) + i] != 0)
            tied = U(keys[at] == query) & U(at < count)
            at += positive * columns
            prefetch(masses, at)
            # In half steps: a tied negative is between two masses, a positive past its own key.
            work[i] = at + at + (tied << positive)
        for i in range(U(len(block))):
            mass[i] = 0.5 * (masses[work[i] >> U(1)] + masses[(work[i] + U(1)) >> U(1)])


@summing_kernel
def influences(
    above: Out,
    baseline: Array,
    labels: Array,
    weights: Array | None,
    positives: float,
    negatives: float,
    difference: float,
) -> tuple[float, float]:
    """Turn the mass `above` each row into its influence on the `difference` of two AUCs.

    Return the sums of their squares, over the positives and over the negatives.
    """
    per_pair, per_positive, per_negative = 1 / (positives * negatives), 1 / positives, 1 / negatives
    of_positives = of_negatives = 0.0
    for i in range(len(above)):
        gap, positive = (above[i] - baseline[i]) * per_pair, labels[i] != 0
        value = -gap - difference * per_positive if positive else gap - difference * per_negative
        value *= 1.0 if weights is None else weights[i]
        above[i] = value
        of_positives += value * value if positive else 0.0
        of_negatives += 0.0 if positive else value * value
    return of_positives, of_negatives
