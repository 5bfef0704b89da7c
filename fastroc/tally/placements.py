"""Find where each row ranks in a tally: the step that paired tests and class pairs share.

Only the scores of the positives matter to that, so mostly a whole tally's `Ranks` fit in memory,
and rows are ranked in the order that they have. If not, they are first regrouped by slab.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastroc._types import Array
from fastroc.columns.batch import Batch, Name
from fastroc.columns.order import ScoreOrder
from fastroc.jit.instructions import WINDOW
from fastroc.kernels import ranks as kernels
from fastroc.runtime.job import Workspace
from fastroc.runtime.memory import Empty, allocate, scratch
from fastroc.runtime.reducer import Plan
from fastroc.runtime.rows import Rows
from fastroc.runtime.shuffle import converting, reduce_rows
from fastroc.runtime.spool import Spool
from fastroc.tally.slab import Points, Slab
from fastroc.tally.tally import Tally, class_rows

_R = TypeVar("_R")

_STRETCH_BITS = 14  # So many stretches of keys have a table that stays in cache.
_STEP_BYTES = 17  # Beside its key: its share of the guide, and two masses.


class KeyIndex(NamedTuple):
    """Sorted keys, and the guide to them."""

    keys: Array
    shift: int
    firsts: Array
    guide: Array

    @classmethod
    def of(cls, parts: Sequence[Array], dtype: np.dtype[Any]) -> "KeyIndex":
        """Index distinct keys, given in order and in any number of parts."""
        count = sum(map(len, parts))
        end = np.full(WINDOW, np.iinfo(dtype).max, dtype)
        keys = np.concatenate([*parts, end], out=allocate(count + len(end), dtype))
        span = int(keys[max(count - 1, 0)]) - int(keys[0])
        shift = max(span.bit_length() - min((8 * count).bit_length(), _STRETCH_BITS), 0)
        firsts = np.zeros((span >> shift) + 2, np.uint32)
        guide = allocate(count // kernels.KEYS_PER_CELL + 2, np.uint32)
        guide.fill(0)
        kernels.build_guide(keys, shift, firsts, guide)
        return cls(keys, shift, firsts, guide)

    def count_up_to(self, queries: Array) -> Array:
        """Return how many keys are at most each query."""
        counts = np.empty(len(queries), np.uint32)
        kernels.count_up_to(self.keys, self.shift, self.firsts, queries, counts)
        return counts


class Ranks(NamedTuple):
    """The keys that have positives, with the masses above them."""

    index_: KeyIndex
    masses: Array
    order: ScoreOrder

    @classmethod
    def of(cls, steps: Sequence[tuple[Array, Array]], tp: float, order: ScoreOrder) -> "Ranks":
        """Join the steps of some slabs, which have `tp` above them."""
        index = KeyIndex.of([keys for keys, _ in steps], order.key_type)
        out = allocate(2 * (len(index.keys) - WINDOW + 1), np.float64).reshape(2, -1)
        masses = [np.array([[tp], [0.0]]), *(step_masses for _, step_masses in steps)]
        return cls(index, np.concatenate(masses, 1, out=out).reshape(-1), order)

    @property
    def nbytes(self) -> int:
        """The memory that they take."""
        return self.index_.keys.nbytes + self.index_.guide.nbytes + self.masses.nbytes

    def above(self, scores: Array, labels: Array | None, out: Array) -> Array:
        """Return the mass of the other class that ranks above each row, with ties as half.

        Without labels, that is the positives' mass.
        """
        with scratch() as empty:
            keys = _keys(self.order, scores, empty)
            work = empty(kernels.WORK_LENGTH, np.uint64)
            kernels.mass_above(*self.index_, self.masses, keys, labels, out, work)
        return out


# Makes the batch for a reducer, from some rows and ranks that cover their scores.
Visit = Callable[[Ranks, Batch], Batch]


def ranks_within(tally: Tally, room: int) -> Ranks | None:
    """Return the ranks of a whole tally, unless they would take more than `room` bytes."""
    most = room // (_STEP_BYTES + tally.order.key_type.itemsize)
    if tally.is_remote:  # They would be sent to every task.
        most = min(most, 2 * tally.job.sizes.slab_rows)
    if tally.offsets[-1] > most and class_rows(tally)[0] > most:
        return None
    return Ranks.of(tally.fold(_steps, tally.with_positives, corners=True), 0.0, tally.order)


def place(
    tally: Tally, rows: Rows, score: Name, visit: Visit, plan: Plan[_R], space: Workspace
) -> _R:
    """Reduce what `visit` makes of the rows, given ranks for their column `score`."""
    parts = space.split(ranks=1, reducer=1)
    if (ranks := ranks_within(tally, parts["ranks"].room)) is not None:
        streams = [(converting(visit, ranks), rows)]
        return reduce_rows(plan, streams, space.less(ranks.nbytes)).finish()
    starts = np.array([slab.first for slab in tally.slabs[1:]], tally.order.key_type)
    route = converting(_route, KeyIndex.of([starts], starts.dtype), score, tally.order)
    routed = reduce_rows(Spool, [(route, rows)], parts["ranks"]).finish()
    streams = [
        (partial(_expanded, slab, tp, fp, tally.order, visit), its_rows)
        for slab, tp, fp, its_rows in zip(tally.slabs, tally.tp, tally.fp, routed, strict=False)
    ]
    return reduce_rows(plan, streams, parts["reducer"]).finish()


def _keys(order: ScoreOrder, scores: Array, empty: Empty = np.empty) -> Array:
    with np.errstate(all="ignore"):  # Only rows of no weight have scores that its type lacks.
        scores = scores.astype(order.dtype, copy=False)
    return order.keys(scores, empty)


def _steps(points: Points) -> tuple[Array, Array]:
    with scratch() as empty:
        keys = empty(len(points.keys), points.keys.dtype)
        masses = empty(2 * len(points.tp), np.float64).reshape(2, -1)
        count = kernels.positive_steps(points.keys, points.tp, points.fp, keys, masses)
        return keys[:count].copy(), masses[:, :count].copy()


def _route(starts: KeyIndex, score: Name, order: ScoreOrder, batch: Batch) -> Batch:
    batch["bin"] = starts.count_up_to(_keys(order, batch[score]))
    return batch


def _expanded(
    slab: Slab, tp: float, fp: float, order: ScoreOrder, visit: Visit
) -> Callable[[Batch], Batch]:
    with scratch() as empty:
        return partial(
            visit, Ranks.of([_steps(slab.points(tp, fp, empty, corners=True))], tp, order)
        )
