"""Batches in, one tally out, within a workspace.

How rows get ordered is decided here, batch by batch:

- A job with few rows in all is sorted in one go. Buckets would cost more than they save.
- A batch with few distinct scores is counted in a hash table (`counting.py`), and takes no room.
- Any other is scattered into buckets (`arena.py`), so that the ordering happens in cache. A dense
  bucket is then counted in a table, and thin ones are radix sorted.

Small arrays that need no checks skip even the builder (`direct.py`).
"""

import threading
from typing import Any

import numpy as np

from fastroc._types import Array
from fastroc.columns.batch import Batch, joined, scored
from fastroc.runtime.job import Workspace
from fastroc.runtime.memory import scratch
from fastroc.tally.arena import Arena, row_bytes
from fastroc.tally.counting import count_if_tied
from fastroc.tally.keys import key_type, to_keys
from fastroc.tally.merging import Run, Writer
from fastroc.tally.segments import order_rows
from fastroc.tally.tally import Tally

_PIECE_BYTES = 48  # An index entry, with the copies made while it is sorted.
_UNKNOWN_ROWS = 1 << 28
_MOST_COUNTED = 32


class Builder:
    """Takes batches from any number of threads.

    Rows wait in an arena. When that is full they are ordered into a run, which goes to disk
    unless ties have made it small. The runs are merged at the end.
    """

    def __init__(self, space: Workspace, dtype: np.dtype[Any], *, weighted: bool) -> None:
        self._job = job = space.job
        self._room, self._dtype, self._weighted = space.room, dtype, weighted
        self._row_bytes = row_bytes(key_type(dtype), weighted=weighted)
        self._expected = _UNKNOWN_ROWS if space.rows is None else space.rows
        self._few: list[Batch] = []
        self._room_for_few = min(2 * job.sizes.slab_rows, self._room // 32)
        self._arena: Arena | None = None
        self._counted: list[Run] = []
        self._runs: list[Run] = []
        self._side = Writer(job, job.side_shelf(self._room // 8), nested=True)
        self._filling = 0
        self._state = threading.Condition()

    def add(self, labels: Array, scores: Array, weights: Array | None) -> None:
        """Take a batch of checked rows. The arrays are not kept."""
        with self._state:
            self._room_for_few -= len(scores)
            if self._room_for_few >= 0:
                own = None if weights is None else weights.copy()
                self._few.append(scored(labels.copy(), scores.copy(), own))
                return
            few, self._few = self._few, []
        if few:
            earlier = joined(few)
            self._add(earlier.label, earlier["score", 0], earlier.weight)
        self._add(labels, scores, weights)

    @property
    def is_small(self) -> bool:
        """Whether `finish` is a single sort, which leaves other threads nothing to do."""
        return self._room_for_few >= 0

    def finish(self) -> Tally:
        """Return the tally of all the rows."""
        writer = Writer(self._job, self._job.shelf)
        runs = [*self._runs, *self._counted]
        if self._few:
            rows, self._few = joined(self._few), []
            with scratch() as empty:
                keys = to_keys(rows["score", 0], empty)
                runs.append(order_rows(keys, rows.label, rows.weight, empty, writer.seal))
        if self._arena is not None:
            side = Writer(self._job, self._side.shelf)
            runs.append(self._arena.order(side if runs else writer))
        self._arena, self._runs, self._counted = None, [], []
        return Tally(writer.merge(runs), self._dtype, self._weighted, self._job)

    def _add(self, labels: Array, scores: Array, weights: Array | None) -> None:
        sizes = self._job.sizes
        with scratch() as empty:
            keys = to_keys(scores, empty)
            counted = count_if_tied(keys, labels, weights, sizes.probe_rows, empty)
            if counted is not None:
                self._add_counted(counted)
                return
            arena, start = self._reserve(keys)
            try:
                arena.fill(start, keys, labels, weights, sizes.slab_rows, empty)
            finally:
                with self._state:
                    self._filling -= 1
                    self._state.notify_all()

    def _add_counted(self, run: Run) -> None:
        with self._state:
            self._counted.append(run)
            held = sum(map(_nbytes, self._counted))
            if len(self._counted) >= _MOST_COUNTED or held > min(self._room // 8, 16 << 20):
                with self._job.ordering:
                    self._push(self._side.merge(self._counted), tied=True)
                self._counted = []

    def _reserve(self, keys: Array) -> tuple[Arena, int]:
        """Return a stretch of an arena, first ordering the present one if it is full."""
        rows = len(keys)
        with self._state:
            while (arena := self._arena) is not None and self._is_full(arena, rows):
                if self._filling:
                    self._state.wait()
                    continue
                with self._job.ordering:
                    run = arena.order(self._side)
                    self._arena = None
                    self._push(run, tied=4 * sum(slab.distinct for slab in run) < arena.used)
            if arena is None:
                capacity = max(min(self._expected, self._room * 3 // 4 // self._row_bytes), rows)
                arena = self._arena = Arena(capacity, keys, weighted=self._weighted)
            arena.used += rows
            self._filling += 1
            return arena, arena.used - rows

    def _is_full(self, arena: Arena, rows: int) -> bool:
        held = (arena.used + rows) * self._row_bytes + arena.pieces * _PIECE_BYTES
        return arena.used + rows > arena.capacity or held > self._room * 3 // 4

    def _push(self, run: Run, *, tied: bool) -> None:
        """Add a run. Small runs of tied scores are merged at once, so that they do not pile up."""
        if tied and self._runs:
            held, before = _nbytes(run), _nbytes(self._runs[-1])
            if before <= 4 * held and before + held < self._room // 16:
                last = self._runs.pop()
                # A new shelf lets the memory of the two go.
                kept = _nbytes([slab for run in self._runs for slab in run if slab.in_memory])
                self._side = self._side.aside(self._room // 8 - kept)
                run = self._side.merge([last, run])
        self._runs.append(run)


def _nbytes(run: Run) -> int:
    return sum(slab.nbytes for slab in run)
