"""Floats to keys and back, and keys to codes.

A key is an unsigned integer that falls as the score rises. A code is a key shifted left, with 1
in the freed bit for a negative row. It loses the key's top bit, which is called its half.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from fastroc.jit import Array, Out, U, helper, kernel


@kernel
def float_keys(bits: Array, keys: Out) -> None:
    """Turn NaN-free floats, viewed as signed integers, into keys. -0.0 and 0.0 share one."""
    zero = U(np.iinfo(keys.dtype).max) >> U(1)
    mask = np.iinfo(bits.dtype).max
    for i in range(len(bits)):
        magnitude = U(bits[i] & mask)
        keys[i] = zero + magnitude if bits[i] < 0 else zero - magnitude


@kernel
def float_bits(keys: Array, bits: Out) -> None:
    """Undo `float_keys`."""
    zero = U(np.iinfo(keys.dtype).max) >> U(1)
    sign = U(np.iinfo(bits.dtype).max) + U(1)
    for i in range(len(keys)):
        bits[i] = (keys[i] - zero) | sign if keys[i] > zero else zero - keys[i]


@helper
def code_of(key: Any, label: Any) -> Any:
    """Pack a key and a label, so that a tie's positives sort first."""
    return (U(key) << U(1)) | U(label == 0)


@kernel
def pack(
    keys: Array, labels: Array, weights: Array | None, bounds: Out, codes: Out, moved: Out | None
) -> None:
    """Write the codes of the rows between each two even `bounds`, with those of half 0 first.

    The odd bound between them is set to where half 1 starts.
    """
    top = U(8 * keys.itemsize - 1)
    for k in range(1, len(bounds), 2):
        front, back = U(bounds[k - 1]), U(bounds[k + 1])
        for i in range(front, back):
            half = U(keys[i]) >> top
            back -= half
            at = back if half else front
            front += U(1) - half
            codes[at] = code_of(keys[i], labels[i])
            if weights is not None and moved is not None:
                moved[at] = weights[i]
        bounds[k] = front
