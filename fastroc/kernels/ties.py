"""Add up rows that share a score and a class."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastroc.jit import Array, Out, U, helper, kernel

SLOT_BITS = 17


@helper
def add_compensated(total: float, lost: float, value: float) -> tuple[float, float]:
    """One step of Kahan's sum: return the new total, and what rounding took from it."""
    step = value - lost
    grown = total + step
    return grown, (grown - total) - step


@kernel
def count_distinct(
    keys: Array,
    labels: Array,
    weights: Array | None,
    slots: Out,
    found: Out,
    rows: Out,
    sums: Out | None,
) -> int:
    """Count rows by key in a hash table. Return how many keys there are, or -1 past `len(found)`.

    Key e has its positives at `rows[2e]` and its negatives at `rows[2e + 1]`. Each row of `sums`
    has the sum of weights, the sum of their squares, and the compensation of both. Entry 0
    doubles as the mark of an empty slot: its key then matches wherever its probe ends.
    """
    for s in range(len(slots)):
        slots[s] = 0
    for e in range(len(rows)):
        rows[e] = 0
    found[0], count = keys[0], 1
    for i in range(len(keys)):
        key = keys[i]
        slot = (U(key) * U(0x9E3779B97F4A7C15)) >> U(64 - SLOT_BITS)
        while found[slots[slot]] != key:
            if slots[slot]:
                slot = (slot + U(1)) & U((1 << SLOT_BITS) - 1)
            elif count == len(found):
                return -1
            else:
                slots[slot], found[count] = count, key
                count += 1
        cell = (U(slots[slot]) << U(1)) | U(labels[i] == 0)
        if weights is not None and sums is not None and weights[i] > 0:
            if rows[cell] == 0:
                sums[cell, 0] = sums[cell, 1] = sums[cell, 2] = sums[cell, 3] = 0.0
            w = weights[i]
            sums[cell, 0], sums[cell, 2] = add_compensated(sums[cell, 0], sums[cell, 2], w)
            sums[cell, 1], sums[cell, 3] = add_compensated(sums[cell, 1], sums[cell, 3], w * w)
        if weights is None or weights[i] > 0:
            rows[cell] += np.uint32(1)
    return count


@kernel
def count_codes(codes: Array, rows: Array | None, first: Any, table: Out) -> None:
    """Add codes to a table that starts at code `first`."""
    for i in range(len(codes)):
        table[codes[i] - first] += 1 if rows is None else rows[i]


@kernel
def list_cells(table: Array, first: Any, codes: Out, rows: Out) -> None:
    """List the occupied cells of such a table. The outputs need one place more than there are."""
    count = U(0)
    for i in range(U(len(table))):
        # Every cell is written, and an empty one overwritten: a branch could not be predicted.
        codes[count], rows[count] = first + i, table[i]
        count += U(table[i] != 0)


@kernel
def sum_ties(values: Array, starts: Array, out: Out) -> None:
    """Sum each stretch of `values` that begins at one of `starts`, without drift."""
    for k in range(len(starts)):
        total = lost = 0.0
        end = starts[k + 1] if k + 1 < len(starts) else len(values)
        for i in range(U(starts[k]), U(end)):
            total, lost = add_compensated(total, lost, values[i])
        out[k] = total
