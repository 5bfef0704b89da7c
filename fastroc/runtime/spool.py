"""Rows set aside in bins, to be read back one bin at a time. Past its share, it goes to disk."""

import threading
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fastroc._types import Array
from fastroc.kernels.partition import order_by_bin
from fastroc.runtime.job import Job
from fastroc.runtime.memory import Blocks, scratch
from fastroc.runtime.scan import joined, padded
from fastroc.runtime.shelf import SpillFile, Stored
from fastroc.runtime.threads import check_interrupt


class _Chunk(NamedTuple):
    bounds: Array  # Bin b has the rows from bounds[b] to bounds[b + 1].
    columns: Sequence[Stored]


class Spool:
    """Takes batches of columns from any number of threads."""

    def __init__(self, job: Job, share: float) -> None:
        self._room = int(job.pending_bytes * share)
        self._batch_rows = job.sizes.batch_rows
        self._blocks = Blocks(min(self._room // 8, 64 << 20))
        self._file = SpillFile(job.engine.spill_dir)
        self._fresh: list[_Chunk] = []
        self._spilled: list[_Chunk] = []
        self._lock = threading.Lock()

    def add(self, columns: Sequence[Array], bins: Array | None = None) -> None:
        """Copy rows in, each to its bin; without bins, to bin 0."""
        rows, blocks = len(columns[0]), self._blocks
        copies = [
            blocks.empty(column.size, column.dtype).reshape(column.shape) for column in columns
        ]
        if bins is None:
            bounds = np.array([0, rows])
            for column, copy in zip(columns, copies, strict=True):
                copy[:] = column
        else:
            bounds = blocks.empty(int(bins.max()) + 3, np.int64)
            bounds.fill(0)
            with scratch() as empty:
                order = empty(rows, np.intp)
                order_by_bin(bins, bounds, order)
                for column, copy in zip(columns, copies, strict=True):
                    column.take(order, axis=0, out=copy, mode="clip")
            bounds = bounds[:-1]
        with self._lock:
            self._fresh.append(_Chunk(bounds, copies))
            if self._blocks.nbytes > self._room:
                self._spill()

    def counts(self) -> list[int]:
        """Return the rows in each bin, up to the last that has any."""
        return list(np.diff(_summed_bounds(self._spilled + self._fresh)).tolist())

    def read(self, bin_: int = 0, columns: Sequence[int] | None = None) -> Iterator[list[Array]]:
        """Yield a bin's rows, or some columns of them, in batches of bounded size."""
        return self._read(self._spilled + self._fresh, bin_, columns)

    def _read(
        self, chunks: list[_Chunk], bin_: int, picked: Sequence[int] | None
    ) -> Iterator[list[Array]]:
        parts: list[list[Array]] = []
        held = 0
        for bounds, columns in chunks:
            lo, hi = bounds[bin_ : bin_ + 2].tolist() if bin_ + 1 < len(bounds) else (0, 0)
            chosen = columns if picked is None else [columns[k] for k in picked]
            for start in range(lo, hi, self._batch_rows):
                end = min(start + self._batch_rows, hi)
                if parts and held + end - start > self._batch_rows:
                    check_interrupt()
                    yield joined(parts)
                    parts, held = [], 0
                parts.append([column[start:end] for column in chosen])
                held += end - start
        if parts:
            yield joined(parts)

    def _spill(self) -> None:
        """Write the chunks as one, so that a bin is read back in few, long pieces."""
        chunks, self._fresh = self._fresh, []
        self._blocks = Blocks(min(self._room // 8, 64 << 20))
        bounds = _summed_bounds(chunks)
        shapes = [
            max(c.shape[1:] for c in parts)
            for parts in zip(*(c.columns for c in chunks), strict=True)
        ]
        extents = [
            self._file.reserve((int(bounds[-1]), *shape), column.dtype)
            for shape, column in zip(shapes, chunks[0].columns, strict=True)
        ]
        at = 0
        for bin_ in np.flatnonzero(np.diff(bounds)).tolist():
            for batch in self._read(chunks, bin_, None):
                for extent, column in zip(extents, batch, strict=True):
                    extent.write(at, padded([column], *extent.shape[1:])[0])
                at += len(batch[0])
        self._spilled.append(_Chunk(bounds, extents))


def _summed_bounds(chunks: list[_Chunk]) -> Array:
    total = np.zeros(max((len(chunk.bounds) for chunk in chunks), default=1), np.int64)
    for bounds, _ in chunks:
        total[: len(bounds)] += bounds
        total[len(bounds) :] += bounds[-1]
    return total
