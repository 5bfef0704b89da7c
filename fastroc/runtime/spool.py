"""Rows set aside in bins, to be read back one bin at a time. Past its room, a spool spills."""

import itertools
import math
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastroc._types import Array
from fastroc.columns.batch import Batch, Name, Schema, by_width, joined, padded, widened, width_of
from fastroc.kernels.partition import move_rows, move_runs, places_by_bin
from fastroc.runtime.job import Workspace
from fastroc.runtime.memory import Blocks, scratch
from fastroc.runtime.shelf import Bulky, SpillFile, Stored
from fastroc.runtime.threads import check_interrupt

_CROSSWISE_CELLS = 1 << 20
_MOST_SMALL_CHUNKS = 32


@dataclass(frozen=True, eq=False)
class Chunk(Bulky):
    """Rows in order of bin: bin b has those from `bounds[b]` to `bounds[b + 1]`.

    Where the bins are the columns of a matrix, `shared` has what is the same for each of them.
    """

    bounds: Array
    columns: dict[Name, Stored]
    shared: dict[Name, Stored] = field(default_factory=dict)

    def stored(self) -> list[Stored]:
        """Return its columns."""
        return [*self.columns.values(), *self.shared.values()]

    def count(self, bin_: int) -> int:
        """Return how many rows a bin has."""
        return int(self.bounds[bin_ + 1] - self.bounds[bin_]) if bin_ + 1 < len(self.bounds) else 0

    def read(self, bin_: int, size: int) -> Iterator[Batch]:
        """Yield a bin's rows, at most `size` at a time."""
        lo, hi = self.bounds[bin_ : bin_ + 2].tolist() if bin_ + 1 < len(self.bounds) else (0, 0)
        for start in range(lo, hi, size):
            end = min(start + size, hi)
            batch = Batch({name: column[start:end] for name, column in self.columns.items()})
            for name, column in self.shared.items():
                batch[name] = column[start - lo : end - lo]
            yield batch

    def edges(self, first: int, end: int) -> Array:
        """Return the bounds of the bins from `first` to before `end`."""
        return self.bounds.take(np.arange(first, end + 1), mode="clip")

    def read_crosswise(self, size: int) -> Iterator[Batch]:
        """Yield batches as `Spool.add_matrices` takes them."""
        bins, rows = len(self.bounds) - 1, int(self.bounds[1])
        step = max(min(size, _CROSSWISE_CELLS // bins), 1)
        for lo in range(0, rows, step):
            hi = min(lo + step, rows)
            batch = Batch({name: column[lo:hi] for name, column in self.shared.items()})
            for name, column in self.columns.items():
                if isinstance(column, np.ndarray) or rows <= step:
                    batch[name] = column[:].reshape(bins, rows)[:, lo:hi]
                else:
                    batch[name] = np.stack([column[at + lo : at + hi] for at in self.bounds[:-1]])
            yield batch


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows that can be read again: a bin of each of some spools, here or on a cluster.

    The bin None stands for all the bins of `Spool.add_matrices`, side by side.
    Chunks that differ in score type or weighting, as an accumulator's can, need a `schema`:
    every batch is widened to it as it is read.
    """

    sources: tuple[tuple[Sequence[Chunk], int | None], ...] = ()
    count: int = 0
    schema: Schema | None = None

    def __add__(self, other: "Rows") -> "Rows":
        assert self.schema is None and other.schema is None
        return Rows(self.sources + other.sources, self.count + other.count)

    def batches(self, size: int) -> Iterator[Batch]:
        """Yield the rows, in batches of at most `size`."""
        for chunks, bin_ in self.sources:
            reads = (c.read_crosswise(size) if bin_ is None else c.read(bin_, size) for c in chunks)
            found = (widened(b, self.schema) if self.schema else b for own in reads for b in own)
            yield from found if bin_ is None else _filled(found, size)

    def column(self, number: int) -> "Rows":
        """Return one bin of matrices' rows."""
        return Rows(tuple((chunks, number) for chunks, _ in self.sources), self.count, self.schema)

    def within(self, space: Workspace) -> "Rows":
        """Return matrices' rows, on disk if those in memory are more than `space` holds."""
        held = [a for chunks, _ in self.sources for chunk in chunks for a in chunk.stored()]
        if sum(a.nbytes for a in held if isinstance(a, np.ndarray)) <= space.room:
            return self._gathered()
        file, size = _file_for(space), space.job.sizes.batch_rows
        sources = []
        for _, alike in itertools.groupby((c for chunks, _ in self.sources for c in chunks), _form):
            chunks = list(alike)
            in_memory = isinstance(chunks[0].stored()[0], np.ndarray)
            sources.append(([_written(chunks, file, size)] if in_memory else chunks, None))
        return Rows(tuple(sources), self.count)

    def _gathered(self) -> "Rows":
        """Join the last chunks once many are small, as when a result follows every update."""
        chunks = [chunk for own, _ in self.sources for chunk in own]
        form = chunks and _form(chunks[-1])
        small = list(itertools.takewhile(lambda c: _is_small(c) and _form(c) == form, chunks[::-1]))
        if len(small) < _MOST_SMALL_CHUNKS:
            return self
        parts = [next(chunk.read_crosswise(_CROSSWISE_CELLS)) for chunk in reversed(small)]
        whole = {name: np.concatenate([part[name] for part in parts], -1) for name in parts[0]}
        columns = {name: whole.pop(name).reshape(-1) for name in small[0].columns}
        last = Chunk(_summed_bounds(small), dict(columns), dict(whole))
        return Rows((([*chunks[: -len(small)], last], None),), self.count)


def add_up(one: Sequence[Rows], other: Sequence[Rows]) -> list[Rows]:
    """Join two lists of bins, bin by bin."""
    return [a + b for a, b in itertools.zip_longest(one, other, fillvalue=Rows())]


def runs_of(counts: Sequence[int], size: int) -> list[range]:
    """Group neighbouring bins into runs of at most `size` rows. A larger bin is a run by itself."""
    ends, runs, first = np.cumsum([0, *counts]), [], 0
    while first < len(counts):
        end = max(int(ends.searchsorted(ends[first] + size, "right")) - 1, first + 1)
        runs.append(range(first, end))
        first = end
    return runs


def end_to_end(bins: Sequence[Rows]) -> Batch:
    """Return the rows of some bins, bin after bin. There must be some."""
    chunks, first = next(rows for rows in bins if rows.count).sources[0]
    neighbours = first is not None and all(
        len(rows.sources) == 1 and rows.sources[0][0] is chunks and rows.sources[0][1] == k
        for k, rows in enumerate(bins, first)
    )
    if first is not None and neighbours:
        return _interleaved(chunks, range(first, first + len(bins)))
    return joined([batch for rows in bins for batch in rows.batches(rows.count)])


def _interleaved(chunks: Sequence[Chunk], bins: range) -> Batch:
    """Read each chunk once, not once for each bin."""
    edges = np.array([chunk.edges(bins.start, bins.stop) for chunk in chunks])
    sizes, parts = np.diff(edges), []
    for chunk, (lo, hi) in zip(chunks, edges[:, [0, -1]].tolist(), strict=True):
        parts.append(part := Batch({name: own[lo:hi] for name, own in chunk.columns.items()}))
        part.update({name: np.tile(own[:], len(bins)) for name, own in chunk.shared.items()})
    if len(chunks) == 1 or len(bins) == 1:
        return joined(parts)
    targets = (sizes.T.cumsum().reshape(sizes.T.shape) - sizes.T).T.copy()
    batch = Batch()
    for name in parts[0]:
        columns = padded([part[name] for part in parts])
        batch[name] = out = np.empty((sizes.sum(), *columns[0].shape[1:]), columns[0].dtype)
        width = out[:1].nbytes
        for column, own, places in zip(columns, sizes, targets, strict=True):
            move_runs(column.ravel().view(np.uint8), width, own, places, out.ravel().view(np.uint8))
    return batch


class Spool:
    """Takes batches from any number of threads. All must have the same columns and types."""

    def __init__(self, space: Workspace) -> None:
        self._room, self._batch_rows = space.room, space.job.sizes.batch_rows
        self._blocks = self._new_blocks()
        self._file = _file_for(space)
        self._fresh: list[Chunk] = []
        self._spilled: list[Chunk] = []
        self._types: dict[Name, np.dtype[Any]] = {}
        self._lock = threading.Lock()

    def add(self, batch: Batch, bins: Array | None = None) -> None:
        """Copy rows in, each to its bin; without bins, to bin 0."""
        if bins is None:
            self._keep(Chunk(np.array([0, batch.rows]), self._copied(batch)))
            return
        blocks, copies = self._blocks, {}
        bounds = blocks.empty(int(bins.max()) + 3, np.int64)
        bounds.fill(0)
        with scratch() as empty:
            places = empty(batch.rows, np.uint32)
            places_by_bin(bins, bounds, places)
            for name, column in batch.items():
                bits, out = f"u{column.itemsize}", blocks.empty(column.size, column.dtype)
                move_rows(column.ravel().view(bits), column[0].size, places, out.view(bits))
                copies[name] = out.reshape(column.shape)
        self._keep(Chunk(bounds[:-1], dict(copies)))

    def add_matrices(self, batch: Batch) -> None:
        """Copy in matrices that have a row for each bin, and vectors that all the bins share."""
        matrices = Batch({name: m.reshape(-1) for name, m in batch.items() if m.ndim == 2})
        bins, rows = batch[next(iter(matrices))].shape
        shared = self._copied(batch.without(*matrices))
        self._keep(Chunk(np.arange(bins + 1) * rows, self._copied(matrices), shared))

    def bins(self) -> list[Rows]:
        """Return the rows of each bin, up to the last that has any."""
        groups = by_width(self._spilled + self._fresh, lambda chunk: chunk.columns)
        chunks = list(itertools.chain(*groups))
        counts = np.diff(_summed_bounds(chunks)).tolist()
        return [Rows(((chunks, k),), count) if count else Rows() for k, count in enumerate(counts)]

    def matrices(self) -> Rows:
        """Return the rows that `add_matrices` was given."""
        chunks = self._spilled + self._fresh
        return Rows(((chunks, None),), sum(int(c.bounds[1]) for c in chunks)) if chunks else Rows()

    def _new_blocks(self) -> Blocks:
        return Blocks(min(self._room // 8, 64 << 20))

    def _copied(self, batch: Batch) -> dict[Name, Stored]:
        return {name: self._blocks.copy(column) for name, column in batch.items()}

    def _keep(self, chunk: Chunk) -> None:
        types = {name: own.dtype for name, own in (chunk.columns | chunk.shared).items()}
        with self._lock:
            self._types = self._types or types
            assert types == self._types, "Chunks are joined byte for byte."
            self._fresh.append(chunk)
            if self._blocks.nbytes > self._room:
                chunks, self._fresh, self._blocks = self._fresh, [], self._new_blocks()
                for alike in by_width(chunks, lambda chunk: chunk.columns):
                    self._spilled.append(_written(alike, self._file, self._batch_rows))


def _file_for(space: Workspace) -> SpillFile:
    return space.job.spool_file or SpillFile(space.job.engine.spill_dir)


def _is_small(chunk: Chunk) -> bool:
    return isinstance(chunk.stored()[0], np.ndarray) and chunk.bounds[-1] <= _CROSSWISE_CELLS // 8


def _form(chunk: Chunk) -> list[object]:
    return [(type(array), array.dtype) for array in chunk.stored()]


def _filled(batches: Iterable[Batch], size: int) -> Iterator[Batch]:
    """Join small batches, up to `size` rows."""
    parts: list[Batch] = []
    held = 0
    for batch in batches:
        rows = batch.rows
        if parts and (held + rows > size or width_of(batch) != width_of(parts[0])):
            check_interrupt()
            yield joined(parts)
            parts, held = [], 0
        parts.append(batch)
        held += rows
    if parts:
        yield joined(parts)


def _written(chunks: list[Chunk], file: SpillFile, size: int) -> Chunk:
    """Write chunks as one, so that a bin is read back in few, long pieces."""
    bounds = _summed_bounds(chunks)
    columns, shared = {}, {}
    for name, first in chunks[0].columns.items():
        width = max(chunk.columns[name].shape[1:] for chunk in chunks)
        columns[name] = file.reserve((int(bounds[-1]), *width), first.dtype)
    own = [Chunk(chunk.bounds, chunk.columns) for chunk in chunks]
    counts, at = np.diff(bounds).tolist(), 0

    def batches(run: range) -> Iterable[Batch]:
        if len(run) > 1:
            return [_interleaved(own, run)]
        return _filled((batch for chunk in own for batch in chunk.read(run[0], size)), size)

    for batch in itertools.chain.from_iterable(map(batches, runs_of(counts, size))):
        check_interrupt()
        for name, extent in columns.items():
            extent.write(at, padded([batch[name]], *extent.shape[1:])[0])
        at += batch.rows
    for name, first in chunks[0].shared.items():
        shared[name], at = file.reserve((int(bounds[1]),), first.dtype), 0
        for chunk in chunks:
            shared[name].write(at, chunk.shared[name][:])
            at += math.prod(chunk.shared[name].shape)
    return Chunk(bounds, dict(columns), dict(shared))


def _summed_bounds(chunks: Sequence[Chunk]) -> Array:
    total = np.zeros(max((len(chunk.bounds) for chunk in chunks), default=1), np.int64)
    for chunk in chunks:
        total[: len(chunk.bounds)] += chunk.bounds
        total[len(chunk.bounds) :] += chunk.bounds[-1]
    return total
