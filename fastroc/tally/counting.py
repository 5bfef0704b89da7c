"""Batches with few distinct scores are counted as they come, and never stored as rows."""

import numpy as np

from fastroc._types import Array
from fastroc.kernels.ties import SLOT_BITS, count_distinct
from fastroc.runtime.memory import Empty
from fastroc.tally.records import Records, sort_pairs
from fastroc.tally.slab import Slab, seal

_MOST_KEYS = 1 << (SLOT_BITS - 1)


def count_if_tied(
    keys: Array, labels: Array, weights: Array | None, probe_rows: int, empty: Empty
) -> list[Slab] | None:
    """Return a batch as counted slabs, or None if it has too many distinct scores for that."""
    if not looks_tied(keys, probe_rows):
        return None
    most = _most_keys(keys)
    found, rows = empty(most, keys.dtype), empty(2 * most, np.uint32)
    sums = None if weights is None else empty(8 * most, np.float64).reshape(-1, 4)
    count = count_distinct(
        keys, labels, weights, empty(1 << SLOT_BITS, np.uint16), found, rows, sums
    )
    if count < 0:
        return None
    found, entries = found[:count], np.arange(count)
    sort_pairs(found, entries, empty)
    cells: Array = np.stack([2 * entries, 2 * entries + 1], axis=1).ravel()
    occupied = rows[cells] > 0
    ordered, cells = found.repeat(2)[occupied], cells[occupied]
    columns = (None, None) if sums is None else (sums[cells, 0], sums[cells, 1])
    codes = (ordered << 1) | (cells & 1).astype(keys.dtype)
    records = Records(codes, rows[cells].astype(np.int64), *columns)
    border = ordered.searchsorted(keys.dtype.type(1 << (8 * keys.itemsize - 1)))
    upper, lower = records.halves(border)
    return seal(upper, 0, None) + seal(lower, 1, None)


def looks_tied(scores: Array, probe_rows: int) -> bool:
    """Say from a sample whether scores, or their keys, have few enough values to be counted."""
    if len(scores) < 2 * probe_rows:
        return False
    return _estimate_distinct(scores[:: len(scores) // probe_rows]) <= _most_keys(scores)


def _most_keys(keys: Array) -> int:
    return min(_MOST_KEYS, len(keys) // 4)


def _estimate_distinct(sample: Array) -> float:
    """Chao's estimate (1984), from the values that a sample holds once and twice."""
    ordered = np.sort(sample)
    same = ordered[1:] == ordered[:-1]
    if not same.any():
        return np.inf
    lengths = np.diff(np.flatnonzero(~same), prepend=-1, append=len(same))
    once, twice = np.count_nonzero(lengths == 1), np.count_nonzero(lengths == 2)
    return float(len(lengths) + once * (once - 1) / (2 * (twice + 1)))
