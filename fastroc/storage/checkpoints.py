"""A tally as a checkpoint holds it: plain arrays that mean the same in any release."""

from typing import Any

import numpy as np

from fastroc._types import Array
from fastroc.columns.numeric import native
from fastroc.columns.order import ScoreOrder
from fastroc.runtime.job import Job
from fastroc.tally.merging import Writer
from fastroc.tally.records import Records
from fastroc.tally.slab import Slab, totalled
from fastroc.tally.tally import Tally, streamed


def to_plain(tally: Tally) -> dict[str, Any]:
    """Return a tally as a list of stretches, one for each slab, so that no sum changes a bit.

    A stretch has scores in the tally's order, whether each is a positive's, and as in a tally file
    any `rows`, `weights` and `squares`.
    """
    return {
        "score_type": tally.order.dtype.name,
        "weighted": tally.weighted,
        "lower": tally.order.lower,
        "stretches": [stretch for _, stretch in streamed([tally], _stretch)],
    }


def from_plain(plain: dict[str, Any], job: Job) -> Tally:
    """Undo `to_plain`."""
    order = ScoreOrder(np.dtype(plain["score_type"]), plain["lower"])
    writer = Writer(job, job.shelf)
    slabs = [writer.copy(_slab(stretch, order)) for stretch in plain["stretches"]]
    return Tally(slabs, order, plain["weighted"], job)


def _stretch(slab: Slab, tally: Tally, _: int) -> dict[str, Array | None]:
    codes, rows, weights, squares = slab.records()
    return {
        "scores": tally.order.scores(slab.keys_of(codes)),
        "positive": (codes & 1) == 0,
        "rows": None if rows is None else rows.astype(np.min_scalar_type(rows.max())),
        "weights": weights,
        "squares": squares,
    }


def _slab(stretch: dict[str, Any], order: ScoreOrder) -> Slab:
    keys = order.keys(native(stretch["scores"]))
    codes = (keys << 1) | ~stretch["positive"]
    rows = None if stretch["rows"] is None else stretch["rows"].astype(np.int64)
    half = int(keys[0]) >> (8 * keys.itemsize - 1)
    return totalled(Records(codes, rows, stretch["weights"], stretch["squares"]), half)
