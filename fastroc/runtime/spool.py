"""`Spool`: the reducer that sets rows aside in bins, for a second look. It spills if it must."""

import itertools
import threading
from typing import Any, Self

import numpy as np

from fastroc._types import Array
from fastroc.columns.batch import Batch, Name, by_width
from fastroc.kernels.partition import move_rows, places_by_bin
from fastroc.runtime.job import Workspace
from fastroc.runtime.memory import Blocks, scratch
from fastroc.runtime.reducer import Reducer
from fastroc.runtime.rows import Chunk, Rows, spill_file_for, summed_bounds, written
from fastroc.runtime.shelf import Stored


class Spool(Reducer[list[Rows]]):
    """Takes batches from any number of threads.

    All must have the same columns and types, except that the words of ids may differ in size.
    """

    def __init__(self, space: Workspace) -> None:
        self._room, self._batch_rows = space.room, space.job.sizes.batch_rows
        self._blocks = self._new_blocks()
        self._file = spill_file_for(space)
        self._lock = threading.Lock()
        self._fresh: list[Chunk] = []
        self._spilled: list[Chunk] = []
        self._types: dict[Name, np.dtype[Any]] = {}
        self._bins: list[Rows] = []
        self._is_settled = False

    def add(self, batch: Batch) -> None:
        """Copy rows in, each to the bin in its "bin" column, or else all to bin 0."""
        if "bin" in batch:
            self.add_to(batch["bin"], batch.without("bin"))
        else:
            self._keep(Chunk(np.array([0, batch.rows]), self._copied(batch)))

    def add_to(self, bins: Array, batch: Batch) -> None:
        """Copy rows in, each to its bin."""
        blocks, copies = self._blocks, {}
        bounds = np.zeros(int(bins.max()) + 3, np.int64)
        with scratch() as empty:
            places = empty(batch.rows, np.uint32)
            places_by_bin(bins, bounds, places)
            for name, column in batch.items():
                bits, out = f"u{column.itemsize}", blocks.empty(column.size, column.dtype)
                move_rows(column.ravel().view(bits), column[0].size, places, out.view(bits))
                copies[name] = out.reshape(column.shape)
        self._keep(Chunk(blocks.copy(bounds[:-1]), dict(copies)))

    def add_matrices(self, batch: Batch) -> None:
        """Copy in matrices that have a row for each bin, and vectors that all the bins share."""
        matrices = Batch({name: m.reshape(-1) for name, m in batch.items() if m.ndim == 2})
        bins, rows = batch[next(iter(matrices))].shape
        shared = self._copied(batch.without(*matrices))
        self._keep(Chunk(np.arange(bins + 1) * rows, self._copied(matrices), shared))

    def settle(self) -> None:
        """Take no more rows."""
        if self._is_settled:
            return
        groups = by_width(self._spilled + self._fresh, lambda chunk: chunk.columns)
        chunks = list(itertools.chain(*groups))
        counts = np.diff(summed_bounds(chunks)).tolist()
        self._bins = [Rows(((chunks, k),), n) if n else Rows() for k, n in enumerate(counts)]
        self._is_settled = True
        del self._fresh, self._spilled, self._blocks, self._file, self._lock  # So that it pickles.

    def merge(self, other: Self) -> None:
        """Join the rows, bin by bin."""
        pairs = itertools.zip_longest(self._bins, other._bins, fillvalue=Rows())
        self._bins = [ours + theirs for ours, theirs in pairs]

    def finish(self) -> list[Rows]:
        """Hand the bins over, up to the last that has rows. They are freed with the list."""
        self.settle()
        bins, self._bins = self._bins, []
        return bins

    def matrices(self) -> Rows:
        """Return the rows that `add_matrices` was given."""
        chunks = self._spilled + self._fresh
        return Rows(((chunks, None),), sum(int(c.bounds[1]) for c in chunks)) if chunks else Rows()

    def _new_blocks(self) -> Blocks:
        return Blocks(min(self._room // 8, 64 << 20))

    def _copied(self, batch: Batch) -> dict[Name, Stored]:
        return {name: self._blocks.copy(column) for name, column in batch.items()}

    def _keep(self, chunk: Chunk) -> None:
        columns = chunk.columns | chunk.shared
        types = {name: array.dtype for name, array in columns.items() if len(array.shape) == 1}
        with self._lock:
            self._types = self._types or types
            assert types == self._types, "Chunks are joined byte for byte."
            self._fresh.append(chunk)
            if self._blocks.nbytes > self._room:
                chunks, self._fresh, self._blocks = self._fresh, [], self._new_blocks()
                for alike in by_width(chunks, lambda chunk: chunk.columns):
                    self._spilled.append(written(alike, self._file, self._batch_rows))
