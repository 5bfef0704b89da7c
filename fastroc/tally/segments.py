"""Rows that are few enough for one sort: one curve's, or those of many small curves end to end."""

import itertools
from collections.abc import Sequence

import numpy as np

from fastroc._types import Array
from fastroc.columns.batch import Batch, Name, Schema
from fastroc.columns.order import ScoreOrder
from fastroc.kernels.folds import total_each
from fastroc.kernels.keys import pack
from fastroc.runtime.job import Job
from fastroc.runtime.memory import Empty, scratch
from fastroc.runtime.threads import parallel_map
from fastroc.tally.merging import Run, Writer
from fastroc.tally.records import Records, sort_pairs
from fastroc.tally.slab import Slab, most_records, seal
from fastroc.tally.tally import Tally


def slabs_alone(keys: Array, labels: Array, weights: Array | None) -> Run:
    """Order the rows of one curve, into slabs that are on no shelf."""
    count = len(keys)
    bounds = np.array([0, 0, count])
    records = _ordered(keys, labels, weights, bounds, np.empty)
    border = bounds.item(1)
    if border in (0, count):
        return seal(records, int(border == 0), None)
    upper, lower = records.halves(border)
    return seal(upper, 0, None) + seal(lower, 1, None)


def tally_models(batches: Sequence[Batch], schema: Schema, job: Job) -> list[Tally]:
    """Return each model's tally, taking as many models at a time as make a slab's worth of rows."""
    orders = schema.orders
    rows = sum(batch.rows for batch in batches)
    if not rows:
        return [Tally([], order, schema.weighted, job) for order in orders]
    step, runs = max(job.sizes.slab_rows // rows, 1), []
    for _, alike in itertools.groupby(range(len(orders)), orders.__getitem__):
        models = list(alike)
        runs += [models[k : k + step] for k in range(0, len(models), step)]

    def end_to_end(names: list[Name]) -> Array:
        return np.concatenate([batch[name] for name in names for batch in batches])

    def tallies(run: list[int]) -> list[Tally]:
        labels = end_to_end(["label"] * len(run))
        scores = end_to_end([("score", k) for k in run])
        weights = end_to_end(["weight"] * len(run)) if schema.weighted else None
        bounds = np.arange(len(run) + 1) * rows
        return tally_each(labels, scores, weights, bounds, orders[run[0]], job)

    return list(itertools.chain(*parallel_map(tallies, runs, job.threads)))


def tally_each(
    labels: Array, scores: Array, weights: Array | None, bounds: Array, order: ScoreOrder, job: Job
) -> list[Tally]:
    """Return the tally of the rows between each two bounds, with a few calls for them all."""
    halves, writer = bounds.repeat(2)[:-1], Writer(job, job.shelf)
    with scratch() as empty:
        records = _ordered(order.keys(scores, empty), labels, weights, halves, empty)
        runs = _as_views(records.codes, halves, job) if weights is None else None
        if runs is None:
            spans = enumerate(itertools.pairwise(halves.tolist()))
            runs = [writer.seal(records.take(slice(*span)), k % 2) for k, span in spans]
    return [
        Tally(first + second, order, weights is not None, job)
        for first, second in zip(runs[::2], runs[1::2], strict=True)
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
