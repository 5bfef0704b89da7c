"""Scores of any type to keys, and back. A key is an unsigned integer that falls as scores rise.

Where `lower` scores mean positive, its bits are inverted. Negating the scores would not be exact.
"""

import functools
import math
from typing import Any

import numpy as np

from fastroc._types import Array
from fastroc.columns.numeric import FLOAT_BITS
from fastroc.kernels.keys import float_bits, float_keys
from fastroc.runtime.memory import Empty

_NARROW, _WIDE = np.dtype("u4"), np.dtype("u8")


def key_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return the type of the keys and codes of scores of this type."""
    return _WIDE if dtype.itemsize == 8 else _NARROW


def to_keys(scores: Array, empty: Empty = np.empty, lower: bool = False) -> Array:
    """Return the keys of native, NaN-free scores."""
    dtype = scores.dtype
    keys = empty(len(scores), key_type(dtype))
    if dtype.kind == "f":
        float_keys(scores.view(FLOAT_BITS[dtype.itemsize][0]), keys)
    else:
        np.subtract(_key_of_zero(dtype), scores, out=keys, dtype=keys.dtype, casting="unsafe")
    return np.invert(keys, out=keys) if lower else keys


def to_scores(
    keys: Array, dtype: np.dtype[Any], empty: Empty = np.empty, lower: bool = False
) -> Array:
    """Return the scores that have these keys."""
    keys = ~keys if lower else keys
    if dtype.kind != "f":
        scores: Array = (_key_of_zero(dtype) - keys).astype(dtype)
        return scores
    bits = empty(len(keys), FLOAT_BITS[dtype.itemsize][0])
    float_bits(keys, bits)
    return bits.view(dtype)


def exact_score(key: int, dtype: np.dtype[Any], lower: bool) -> float:
    """Return one key's score as a Python float, or as an int if the scores are not floats."""
    score = to_scores(np.array([key], key_type(dtype)), dtype, lower=lower)[0]
    return float(score) if dtype.kind == "f" else int(score)


def last_flagged(threshold: Any, dtype: np.dtype[Any], lower: bool) -> Any:
    """Return the greatest key that a threshold flags, or None."""
    if not lower:
        last = least_flagged(threshold, dtype)
    elif dtype.kind == "f":
        last = -least_flagged(-threshold, dtype)
    else:
        low, high = _range_of(dtype)
        last = None if threshold < low else dtype.type(math.floor(min(threshold, high)))
    return None if last is None else to_keys(np.array([last]), lower=lower)[0]


def least_flagged(threshold: Any, dtype: np.dtype[Any]) -> Any:
    """Return the least value of `dtype` that is at least `threshold` exactly, or None.

    `threshold` is a Python number: those compare without rounding, whatever their types.
    """
    if dtype.kind != "f":
        low, high = _range_of(dtype)
        return None if threshold > high else dtype.type(math.ceil(max(threshold, low)))
    largest = float(np.finfo(dtype).max)
    if threshold == -math.inf or threshold > largest:
        return dtype.type(math.inf if threshold > 0 else -math.inf)
    nearest = dtype.type(float(max(threshold, -largest)))
    return nearest if float(nearest) >= threshold else np.nextafter(nearest, dtype.type(math.inf))


def _range_of(dtype: np.dtype[Any]) -> tuple[int, int]:
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


@functools.cache
def _key_of_zero(dtype: np.dtype[Any]) -> Any:
    keys = key_type(dtype)
    return keys.type(np.iinfo(keys).max >> (dtype != keys))
