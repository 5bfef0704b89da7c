"""Batches in, a tally for each model out, within a workspace.

How rows get ordered is decided here, batch by batch:

- A job with few rows in all is sorted in one go (`segments.py`). Buckets would cost more than they
  save.
- A batch with few distinct scores is counted in a hash table (`counting.py`), and takes no room.
- Any other is scattered into buckets (`arena.py`), so that the ordering happens in cache. A dense
  bucket is then counted in a table. Thinner ones with few positives are ranked with a bitmap, and
  sorted only if every score is asked for (`unsorted.py`). The rest are radix sorted.

Small arrays that need no checks skip even this (`direct.py`).
"""

import threading

from fastroc._types import Array
from fastroc.columns.batch import Batch, Schema, joined
from fastroc.columns.order import ScoreOrder
from fastroc.runtime.gathering import Gatherer
from fastroc.runtime.job import Workspace
from fastroc.runtime.memory import Blocks, scratch
from fastroc.tally.arena import Arena, row_bytes
from fastroc.tally.counting import count_if_tied
from fastroc.tally.merging import Run, Writer
from fastroc.tally.segments import tally_models
from fastroc.tally.tally import Tally

_PIECE_BYTES = 48  # An index entry, with the copies made while it is sorted.
_UNKNOWN_ROWS = 1 << 28
_MOST_COUNTED_RUNS = 32


class Builder:
    """Takes batches from any number of threads."""

    def __init__(self, schema: Schema, space: Workspace) -> None:
        self._schema, self._space = schema, space.one_of(len(schema.score_types))
        self._few = Gatherer(min(space.job.few_rows, self._space.room // 32))
        self._blocks = Blocks(min(space.room // 8, 16 << 20))
        self._models: list[_Model] = []
        self._lock = threading.Lock()

    def add(self, batch: Batch) -> None:
        """Take a batch of checked rows. Its arrays are not kept."""
        with self._lock:
            if not self._models and self._few.has_room(batch):
                columns = batch.without("ids").items()
                self._few.add(Batch({name: self._blocks.copy(c) for name, c in columns}))
                return
            few, self._blocks = self._few.take(), Blocks(0)
            if not self._models:
                orders, weighted = self._schema.orders, self._schema.weighted
                self._models = [_Model(self._space, order, weighted) for order in orders]
        for part in [*map(joined, few), batch]:
            for model, scores in zip(self._models, part.scores, strict=True):
                model.add(part.label, scores, part.weight)

    def finish(self) -> list[Tally]:
        """Return the tallies of all the rows."""
        if self._models:
            return [model.finish() for model in self._models]
        few = [batch for group in self._few.take() for batch in group]
        return tally_models(few, self._schema, self._space.job)


class _Model:
    """Builds one model's tally.

    Rows wait in an arena. When that is full they are ordered into a run, which goes to disk
    unless ties have made it small. The runs are merged at the end.
    """

    def __init__(self, space: Workspace, order: ScoreOrder, weighted: bool) -> None:
        self._job = job = space.job
        self._room, self._order, self._weighted = space.room, order, weighted
        self._row_bytes = row_bytes(order.key_type, weighted=weighted)
        self._expected = _UNKNOWN_ROWS if space.rows is None else space.rows
        self._arena: Arena | None = None
        self._counted: list[Run] = []
        self._runs: list[Run] = []
        self._side = Writer(job, job.side_shelf(self._room // 8), nested=True)
        self._filling = 0
        self._state = threading.Condition()

    def finish(self) -> Tally:
        """Return the tally, and let go of the arena."""
        writer = Writer(self._job, self._job.shelf)
        runs = [*self._runs, *self._counted]
        if self._arena is not None:
            side = Writer(self._job, self._side.shelf)
            runs.append(self._arena.order(side if runs else writer))
        self._arena, self._runs, self._counted = None, [], []
        return Tally(writer.merge(runs), self._order, self._weighted, self._job)

    def add(self, labels: Array, scores: Array, weights: Array | None) -> None:
        """Count a batch, or scatter it."""
        sizes = self._job.sizes
        with scratch() as empty:
            keys = self._order.keys(scores, empty)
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
            if len(self._counted) >= _MOST_COUNTED_RUNS or held > min(self._room // 8, 16 << 20):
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
