"""One-pass checks of raw columns."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastroc.jit import Array, Out, kernel


@kernel
def mark_labels(values: Array, positive: Any, negative: Any, out: Out) -> bool:
    """Set `out` to 1 where a value is `positive`, else 0. Return whether no third value occurs."""
    stray = False
    for i in range(len(values)):
        out[i] = values[i] == positive
        stray |= (values[i] != positive) & (values[i] != negative)
    return not stray


@kernel
def first_other(values: Array, a: Any, b: Any) -> int:
    """Return the index of the first value that is neither `a` nor `b`, or -1."""
    for i in range(len(values)):
        if values[i] != a and values[i] != b:
            return i
    return -1


@kernel
def has_nan(bits: Array, infinity: Any) -> bool:
    """Say whether floats, viewed as signed integers, hold a NaN."""
    magnitude = np.iinfo(bits.dtype).max
    found = False
    for i in range(len(bits)):
        found |= (bits[i] & magnitude) > infinity
    return found


@kernel
def all_within(values: Array, low: float, high: float) -> bool:
    """Say whether every value lies in [low, high]. NaN does not."""
    within = True
    for i in range(len(values)):
        within &= (values[i] >= low) & (values[i] <= high)
    return within
