"""`ScoreOrder`: how the scores of one model rank, and which of them a threshold flags."""

import functools
import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastroc._types import Array
from fastroc.columns.numeric import FLOAT_BITS
from fastroc.kernels.keys import float_bits, float_keys

_NARROW, _WIDE = np.dtype("u4"), np.dtype("u8")


class ScoreOrder(NamedTuple):
    """The type of some scores, and whether `lower` ones mean positive.

    It turns scores into keys: unsigned integers that are smallest for the most positive score.
    For `lower`, a key's bits are inverted, since negating the scores would not be exact.
    """

    dtype: np.dtype[Any]
    lower: bool = False

    @property
    def key_type(self) -> np.dtype[Any]:
        """The type of its keys and codes."""
        return _WIDE if self.dtype.itemsize == 8 else _NARROW

    def keys(self, scores: Array, empty: Callable[..., Array] = np.empty) -> Array:
        """Return the keys of contiguous, NaN-free scores of its type."""
        dtype, keys = self.dtype, empty(len(scores), self.key_type)
        if dtype.kind == "f":
            float_keys(scores.view(FLOAT_BITS[dtype.itemsize][0]), keys)
        else:
            np.subtract(_key_of_zero(dtype), scores, out=keys, dtype=keys.dtype, casting="unsafe")
        return np.invert(keys, out=keys) if self.lower else keys

    def scores(self, keys: Any, empty: Callable[..., Array] = np.empty) -> Array:
        """Return the scores that have these keys."""
        dtype, keys = self.dtype, np.asarray(keys, self.key_type)
        keys = ~keys if self.lower else keys
        if dtype.kind != "f":
            scores: Array = (_key_of_zero(dtype) - keys).astype(dtype)
            return scores
        bits = empty(len(keys), FLOAT_BITS[dtype.itemsize][0])
        float_bits(keys, bits)
        return bits.view(dtype)

    def exact_score(self, key: int) -> float:
        """Return one key's score as a Python float, or as an int if the scores are not floats."""
        (score,) = self.scores([key])
        return float(score) if self.dtype.kind == "f" else int(score)

    def last_flagged(self, threshold: Any) -> Any:
        """Return the greatest key that a threshold flags, or None if it flags no score.

        Floats are compared in their own type, and integers exactly. None flags nothing.
        """
        last = None if threshold is None else self._last_score(threshold)
        return None if last is None else self.keys(np.array([last]))[0]

    def flags(self, scores: Array, threshold: Any) -> Array:
        """Return which scores a threshold flags."""
        last = None if threshold is None else self._last_score(threshold)
        if last is None:
            return np.zeros(len(scores), bool)
        return np.asarray(scores <= last if self.lower else scores >= last)

    def nearest(self, threshold: Any) -> Any:
        """Round a threshold to its float type, as NumPy does to compare with one."""
        if abs(threshold) > sys.float_info.max:  # An integer can be too large for `float`.
            threshold = math.inf if threshold > 0 else -math.inf
        with np.errstate(over="ignore"):
            return self.dtype.type(float(threshold))

    def _last_score(self, threshold: Any) -> Any:
        if self.dtype.kind == "f":
            return self.nearest(threshold)
        low, high = _range_of(self.dtype)
        if self.lower:
            return None if threshold < low else self.dtype.type(math.floor(min(threshold, high)))
        return None if threshold > high else self.dtype.type(math.ceil(max(threshold, low)))


def comparator(lower: bool) -> str:
    """Return how a flagged score compares with the threshold."""
    return "<=" if lower else ">="


def flag_everything(lower: bool) -> float:
    """Return the threshold that flags every score."""
    return math.inf if lower else -math.inf


def _range_of(dtype: np.dtype[Any]) -> tuple[int, int]:
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


@functools.cache
def _key_of_zero(dtype: np.dtype[Any]) -> Any:
    """Integers' keys count down from here. It is the middle, unless they fill the key's range."""
    key_type = ScoreOrder(dtype).key_type
    largest = np.iinfo(key_type).max
    return key_type.type(largest if dtype == key_type else largest // 2)
