"""A stable in-cache radix sort of unsigned integers, with an optional 64-bit payload.

Two least-significant-digit passes order the leading bits of the values' range. A slab is a
narrow slice of the scores, so those bits nearly settle it; the few groups that still share
them are sorted again. On slabs this is two to four times faster than NumPy's SIMD sort
(bench/test_kernels.py), and it moves weights without an argsort.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from fastroc.jit import Array, Out, U, helper, kernel
from fastroc.jit.instructions import bit_length

_FEW = 24
_WIDEST_DIGIT = 12
_DIGITS = 1 << _WIDEST_DIGIT


def work_length(values: int, stretches: int) -> int:
    """Return how many uint32 `radix_sort` works in: two histograms, and a stack of stretches."""
    return 2 * _DIGITS + 2 * (values // _FEW + stretches + 1)


@helper
def _insertion_sort(values: Out, load: Out | None, lo: Any, hi: Any) -> None:
    for i in range(lo + U(1), hi):
        j = i
        while j > lo and values[j - U(1)] > values[j]:
            k = j - U(1)
            values[j], values[k] = values[k], values[j]
            if load is not None:
                load[j], load[k] = load[k], load[j]
            j = k


@helper
def _move_by_digit(
    values: Array,
    load: Array | None,
    span: tuple[Any, Any],
    digit: tuple[Any, Any, Any],
    cursors: Out,
    out: Out,
    out_load: Out | None,
) -> None:
    least, shift, mask = digit
    at = span[0]
    for d in range(mask + U(1)):
        count = U(cursors[d])
        cursors[d] = at
        at += count
    for i in range(span[0], span[1]):
        value = values[i]
        d = ((U(value) - least) >> shift) & mask
        to = cursors[d]
        cursors[d] = to + np.uint32(1)
        out[to] = value
        if load is not None and out_load is not None:
            out_load[to] = load[i]


@kernel
def radix_sort(
    values: Out, load: Out | None, spare: Out, spare_load: Out | None, bounds: Array, work: Out
) -> None:
    """Sort the `values` between each two `bounds`, and `load` with them. The spares are as long."""
    low_counts, high_counts, todo = work[:_DIGITS], work[_DIGITS : 2 * _DIGITS], work[2 * _DIGITS :]
    depth = 0
    for k in range(len(bounds) - 1, 0, -1):
        todo[depth], todo[depth + 1] = bounds[k - 1], bounds[k]
        depth += 2 * (bounds[k] - bounds[k - 1] > 1)
    while depth:
        depth -= 2
        lo, hi = U(todo[depth]), U(todo[depth + 1])
        least = most = values[lo]
        for i in range(lo, hi):
            least, most = min(least, values[i]), max(most, values[i])
        base = U(least)
        bits = bit_length(U(most) - base)
        if bits == 0:
            continue
        width = min((bit_length(hi - lo) + 7) // 2, _WIDEST_DIGIT, (bits + 1) // 2)
        shift = U(max(bits - 2 * width, 0))
        upper, mask = shift + U(width), U((1 << width) - 1)
        for d in range(1 << width):
            low_counts[d] = high_counts[d] = 0
        for i in range(lo, hi):
            offset = U(values[i]) - base
            low_counts[(offset >> shift) & mask] += np.uint32(1)
            high_counts[offset >> upper] += np.uint32(1)
        _move_by_digit(values, load, (lo, hi), (base, shift, mask), low_counts, spare, spare_load)
        _move_by_digit(spare, spare_load, (lo, hi), (base, upper, mask), high_counts, values, load)

        i = lo + U(1) if shift else hi
        while i < hi:
            if values[i - U(1)] > values[i]:
                lead = (U(values[i]) - base) >> shift
                start = i
                while start > lo and (U(values[start - U(1)]) - base) >> shift == lead:
                    start -= U(1)
                while i < hi and (U(values[i]) - base) >> shift == lead:
                    i += U(1)
                if i - start <= U(_FEW):
                    _insertion_sort(values, load, start, i)
                else:
                    todo[depth], todo[depth + 1] = start, i
                    depth += 2
            i += U(1)
