"""Find where each row ranks in a tally: the step that paired tests and class pairs share."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastroc._types import Array
from fastroc.columns.batch import Batch, Name
from fastroc.kernels.groups import count_up_to, mass_above
from fastroc.runtime.job import Workspace
from fastroc.runtime.reducer import Plan
from fastroc.runtime.shuffle import converting, pour
from fastroc.runtime.spool import Rows
from fastroc.runtime.stash import Stash
from fastroc.tally.keys import to_keys
from fastroc.tally.slab import Points, Slab, seal
from fastroc.tally.tally import Tally, class_rows

_R = TypeVar("_R")


class Ranks(NamedTuple):
    """Some of a tally's keys, with the points before the first and after each."""

    keys: Array
    tp: Array
    fp: Array

    def above(self, keys: Array, labels: Array | None = None) -> Array:
        """Return the mass of the other class that ranks above each row, with ties as half.

        Without labels, that is the positives' mass.
        """
        counts, mass = np.empty(len(keys), np.uint32), np.empty(len(keys))
        labels = np.zeros(len(keys), np.uint8) if labels is None else labels
        count_up_to(self.keys, keys, counts)
        mass_above(self.keys, self.tp, self.fp, keys, labels, counts, mass)
        return mass


# Makes the batch for a reducer, from the ranks, the rows' keys and their other columns.
Visit = Callable[[Ranks, Array, Batch], Batch]


def place(
    tally: Tally, rows: Rows, score: Name, visit: Visit, plan: Plan[_R], space: Workspace
) -> _R:
    """Rank each row's `score` in a tally, and reduce what `visit` makes of that.

    For a large tally the rows are first regrouped by slab, so that each slab is expanded once.
    """
    if tally.offsets[-1] <= 2 * tally.job.sizes.slab_rows:
        parts = tally.fold(_copied)
        keys = np.concatenate([part.keys for part in parts])
        tp, fp = (np.concatenate([[0.0], *(part[k][1:] for part in parts)]) for k in (1, 2))
        look_up = converting(_look_up, Ranks(keys, tp, fp), score, tally.dtype, visit)
        return pour(plan, [(look_up, rows)], space).finish()
    parts_of_space = space.split(routed=1, reducer=1)
    starts = np.array([slab.first for slab in tally.slabs[1:]], tally.slabs[0].key_type)
    route = converting(_route, starts, score, tally.dtype)
    routed = pour(Stash, [(route, rows)], parts_of_space["routed"]).finish()
    streams = [
        (partial(_expanded, slab, tp, fp, visit), own)
        for slab, tp, fp, own in zip(tally.slabs, tally.tp, tally.fp, routed, strict=False)
    ]
    return pour(plan, streams, parts_of_space["reducer"]).finish()


def positives_of(tally: Tally) -> Tally:
    """Return the tally of the positive rows alone, if it is small; or else the tally itself.

    Either gives the positives' mass above a score.
    """
    slab_rows = tally.job.sizes.slab_rows
    calls = [(k,) for k, (positives, _, _) in enumerate(tally.totals) if positives]
    if tally.offsets[-1] <= slab_rows // 8 or class_rows(tally)[0] > 2 * slab_rows:
        return tally
    slabs = [slab for run in tally.map(_positives, calls) for slab in run]
    return Tally(slabs, tally.dtype, tally.weighted, tally.job)


def _positives(slab: Slab, _: int) -> list[Slab]:
    records = slab.records()
    return seal(records(np.flatnonzero((records.codes & 1) == 0)), slab.half, None)


def _copied(points: Points) -> Ranks:
    return Ranks(points.keys.copy(), points.tp.copy(), points.fp.copy())


def _keys(batch: Batch, score: Name, dtype: np.dtype[Any]) -> Array:
    return to_keys(batch[score].astype(dtype, copy=False))


def _look_up(ranks: Ranks, score: Name, dtype: np.dtype[Any], visit: Visit, batch: Batch) -> Batch:
    return visit(ranks, _keys(batch, score, dtype), batch.without(score))


def _route(starts: Array, score: Name, dtype: np.dtype[Any], batch: Batch) -> Batch:
    routed = batch.without(score)
    routed["key"], routed["bin"] = _keys(batch, score, dtype), np.zeros(batch.rows, np.uint32)
    if len(starts):
        count_up_to(starts, routed["key"], routed["bin"])
    return routed


def _expanded(slab: Slab, tp: float, fp: float, visit: Visit) -> Callable[[Batch], Batch]:
    ranks = Ranks(*slab.points(tp, fp, np.empty)[:3])
    return lambda batch: visit(ranks, batch["key"], batch.without("key"))
