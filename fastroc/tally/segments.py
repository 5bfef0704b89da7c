"""Rows that are few enough for one sort: one curve's, or those of many small curves end to end."""

import itertools
from collections.abc import Callable

import numpy as np

from fastroc._types import Array
from fastroc.kernels.folds import total_each
from fastroc.kernels.keys import pack
from fastroc.runtime.job import Job
from fastroc.runtime.memory import Empty, scratch
from fastroc.tally.keys import to_keys
from fastroc.tally.merging import Run, Writer
from fastroc.tally.records import Records, sort_pairs
from fastroc.tally.slab import Slab, most_records
from fastroc.tally.tally import Tally


def order_rows(
    keys: Array,
    labels: Array,
    weights: Array | None,
    empty: Empty,
    seal: Callable[[Records, int], Run],
) -> Run:
    """Order the rows of one curve."""
    count = len(keys)
    bounds = np.array([0, 0, count])
    records, border = _ordered(keys, labels, weights, bounds, empty), bounds.item(1)
    if border in (0, count):
        return seal(records, int(border == 0))
    return seal(records(slice(border)), 0) + seal(records(slice(border, None)), 1)


def tally_each(
    labels: Array, scores: Array, weights: Array | None, bounds: Array, job: Job
) -> list[Tally]:
    """Return the tally of the rows between each two bounds, with a few calls for them all."""
    halves, writer = bounds.repeat(2)[:-1], Writer(job, job.shelf)
    with scratch() as empty:
        records = _ordered(to_keys(scores, empty), labels, weights, halves, empty)
        runs = _as_views(records.codes, halves, job) if weights is None else None
        if runs is None:
            spans = enumerate(itertools.pairwise(halves.tolist()))
            runs = [writer.seal(records(slice(*span)), k % 2) for k, span in spans]
    return [
        Tally(upper + lower, scores.dtype, weights is not None, job)
        for upper, lower in zip(runs[::2], runs[1::2], strict=True)
    ]


def _ordered(
    keys: Array, labels: Array, weights: Array | None, halves: Array, empty: Empty
) -> Records:
    codes = empty(len(keys), keys.dtype)
    moved = None if weights is None else empty(len(keys), np.float64)
    pack(keys, labels, weights, halves, codes, moved)
    sort_pairs(codes, moved, empty, halves)
    return Records(codes, None, moved)


def _as_views(codes: Array, halves: Array, job: Job) -> list[Run] | None:
    """Make slabs that share one copy of the codes, unless they would be better stored otherwise."""
    totals = np.zeros((len(halves) - 1, 6), np.uint64)
    total_each(codes, halves, totals)
    if len(codes) > most_records(int(totals[:, 3].sum())) or codes.nbytes > job.shelf.room_left:
        return None
    kept = job.shelf.held(codes)
    totals[:, 4:] >>= 1
    totals[1::2, 4:] |= 1 << (8 * codes.itemsize - 1)
    spans, dtype = itertools.pairwise(halves.tolist()), codes.dtype
    return [
        [Slab(dtype, first, last, distinct, tp, fp, area, kept[lo:hi])] if distinct else []
        for (tp, fp, area, distinct, first, last), (lo, hi) in zip(
            totals.tolist(), spans, strict=True
        )
    ]
