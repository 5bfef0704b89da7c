"""The checks of a feed, in a few microseconds, for arrays that have nothing unusual about them."""

import functools
from typing import Any

import numpy as np

from fastroc.columns.batch import Batch, scored
from fastroc.columns.decoders import HEAVIEST_WEIGHT
from fastroc.columns.numeric import contains_nan, native
from fastroc.kernels.checks import all_within, mark_labels

_SCORE_TYPES = frozenset(map(np.dtype, "?bBhHiIlLqQefd"))
_LABEL_TYPES = _SCORE_TYPES - {np.dtype("e")}


def clean_rows(label: Any, score: Any, weight: Any, positive: int, negative: int) -> Batch | None:
    """Return the checked rows, or None if a feed must look closer."""
    if not (type(label) is type(score) is np.ndarray and label.ndim == 1):
        return None
    if label.shape != score.shape or not len(label):
        return None
    if label.dtype not in _LABEL_TYPES or score.dtype not in _SCORE_TYPES:
        return None
    label, score = native(label), native(score)
    if label.dtype.kind == "b":
        label = label.view(np.uint8)
    marks = np.empty(len(label), np.uint8)
    pair = _as_type(label.dtype, positive, negative)
    if pair is None or not mark_labels(label, *pair, marks) or contains_nan(score):
        return None
    if weight is None:
        return scored(marks, score, None)
    if type(weight) is not np.ndarray or weight.shape != score.shape:
        return None
    if weight.dtype not in _SCORE_TYPES:
        return None
    weights = native(weight.astype(np.float64, copy=False))
    return scored(marks, score, weights) if all_within(weights, 0.0, HEAVIEST_WEIGHT) else None


@functools.lru_cache(maxsize=64)
def _as_type(dtype: np.dtype[Any], positive: int, negative: int) -> tuple[Any, Any] | None:
    least = 0 if dtype.kind == "u" else -127  # Every type holds these exactly.
    if not (least <= positive <= 127 and least <= negative <= 127):
        return None
    return dtype.type(positive), dtype.type(negative)
