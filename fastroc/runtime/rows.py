"""`Rows`: what a spool has set aside, in chunks that are in memory or on disk."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from fastroc._types import Array
from fastroc.columns.batch import Batch, Name, Schema, common_form, joined, padded, widened
from fastroc.kernels.partition import move_runs
from fastroc.runtime.gathering import gathered, in_groups
from fastroc.runtime.job import Workspace
from fastroc.runtime.memory import allocate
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
        return (joined(group, allocate) for group in self.groups(size))

    def groups(self, size: int) -> Iterator[list[Batch]]:
        """As `batches`, but each is still in the pieces that are to be joined."""
        for chunks, bin_ in self.sources:
            reads = (c.read_crosswise(size) if bin_ is None else c.read(bin_, size) for c in chunks)
            found = (widened(b, self.schema) if self.schema else b for read in reads for b in read)
            yield from ([batch] for batch in found) if bin_ is None else in_groups(found, size)

    def nbytes_here(self) -> int:
        """Return the size of those of its chunks' arrays that are in this process's memory."""
        arrays = (a for chunks, _ in self.sources for chunk in chunks for a in chunk.stored())
        return sum(array.nbytes for array in arrays if isinstance(array, np.ndarray))

    def column(self, number: int) -> "Rows":
        """Return one bin of matrices' rows."""
        return Rows(tuple((chunks, number) for chunks, _ in self.sources), self.count, self.schema)

    def within(self, space: Workspace) -> "Rows":
        """Return matrices' rows, on disk if those in memory are more than `space` holds."""
        if self.nbytes_here() <= space.room:
            return self._gathered()
        file, size = spill_file_for(space), space.job.sizes.batch_rows
        sources = []
        for _, alike in itertools.groupby((c for chunks, _ in self.sources for c in chunks), _form):
            chunks = list(alike)
            in_memory = isinstance(chunks[0].stored()[0], np.ndarray)
            sources.append(([written(chunks, file, size)] if in_memory else chunks, None))
        return Rows(tuple(sources), self.count)

    def _gathered(self) -> "Rows":
        """Join the last chunks once many are small, as when a result follows every update."""
        chunks = [chunk for some, _ in self.sources for chunk in some]
        form = chunks and _form(chunks[-1])
        small = list(itertools.takewhile(lambda c: _is_small(c) and _form(c) == form, chunks[::-1]))
        if len(small) < _MOST_SMALL_CHUNKS:
            return self
        parts = [next(chunk.read_crosswise(_CROSSWISE_CELLS)) for chunk in reversed(small)]
        whole = {name: np.concatenate([part[name] for part in parts], -1) for name in parts[0]}
        columns = {name: whole.pop(name).reshape(-1) for name in small[0].columns}
        last = Chunk(summed_bounds(small), dict(columns), dict(whole))
        return Rows((([*chunks[: -len(small)], last], None),), self.count)


def without(bins: Sequence[Rows], names: Sequence[Name]) -> list[Rows]:
    """Leave some columns out of bins, so that they are never read."""
    trimmed: dict[int, list[Chunk]] = {}  # The bins of one spool share their list of chunks.

    def trim(chunks: Sequence[Chunk]) -> list[Chunk]:
        if id(chunks) not in trimmed:
            trimmed[id(chunks)] = [
                Chunk(c.bounds, {name: c.columns[name] for name in c.columns if name not in names})
                for c in chunks
            ]
        return trimmed[id(chunks)]

    return [Rows(tuple((trim(c), bin_) for c, bin_ in rows.sources), rows.count) for rows in bins]


def all_of(bins: Sequence[Rows]) -> Rows:
    """Return the rows of all the bins of one spool, to be read without regard to bins."""
    count = sum(rows.count for rows in bins)
    if not count:
        return Rows()
    ((chunks, _),) = next(rows for rows in bins if rows.count).sources
    return Rows((([Chunk(chunk.bounds[[0, -1]], chunk.columns) for chunk in chunks], 0),), count)


def runs_of(counts: Sequence[int], size: int) -> list[range]:
    """Group neighbouring bins into runs of at most `size` rows. A larger bin is a run by itself."""
    ends = np.cumsum([0, *counts])
    runs = []
    first = 0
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
    has_rows = edges[:, 0] < edges[:, -1]
    if has_rows.any():  # The others' ids may be far wider, and all would be padded to match.
        chunks, edges = list(itertools.compress(chunks, has_rows)), edges[has_rows]
    sizes, parts = np.diff(edges), []
    for chunk, (lo, hi) in zip(chunks, edges[:, [0, -1]].tolist(), strict=True):
        parts.append(part := Batch({name: array[lo:hi] for name, array in chunk.columns.items()}))
        part.update({name: np.tile(array[:], len(bins)) for name, array in chunk.shared.items()})
    if len(chunks) == 1 or len(bins) == 1:
        return joined(parts)
    # The output is in order of bin, then chunk. Chunk c's rows of bin b start at `targets[c, b]`.
    by_bin = sizes.T
    targets = (by_bin.cumsum().reshape(by_bin.shape) - by_bin).T.copy()
    batch = Batch()
    for name in parts[0]:
        columns = padded([part[name] for part in parts])
        assert len({column.dtype for column in columns}) == 1, "They are moved byte for byte."
        batch[name] = out = np.empty((sizes.sum(), *columns[0].shape[1:]), columns[0].dtype)
        width = out[:1].nbytes
        for column, counts, places in zip(columns, sizes, targets, strict=True):
            move_runs(
                column.ravel().view(np.uint8), width, counts, places, out.ravel().view(np.uint8)
            )
    return batch


def spill_file_for(space: Workspace) -> SpillFile:
    """Return the file that a spool is to spill to."""
    return space.job.spool_file or SpillFile(space.job.engine.spill_dir)


def _is_small(chunk: Chunk) -> bool:
    return isinstance(chunk.stored()[0], np.ndarray) and chunk.bounds[-1] <= _CROSSWISE_CELLS // 8


def _form(chunk: Chunk) -> list[object]:
    return [(type(array), array.dtype) for array in chunk.stored()]


def written(chunks: list[Chunk], file: SpillFile, size: int) -> Chunk:
    """Write chunks as one, so that a bin is read back in few, long pieces."""
    bounds = summed_bounds(chunks)
    columns, shared = {}, {}
    for name in chunks[0].columns:
        row, dtype = common_form([chunk.columns[name] for chunk in chunks])
        columns[name] = file.reserve((int(bounds[-1]), *row), dtype)
    unshared = [Chunk(chunk.bounds, chunk.columns) for chunk in chunks]
    counts, at = np.diff(bounds).tolist(), 0

    def batches(run: range) -> Iterable[Batch]:
        if len(run) > 1:
            return [_interleaved(unshared, run)]
        return gathered((batch for chunk in unshared for batch in chunk.read(run[0], size)), size)

    for batch in itertools.chain.from_iterable(map(batches, runs_of(counts, size))):
        check_interrupt()
        for name, extent in columns.items():
            extent.write(at, padded([batch[name]], extent)[0])
        at += batch.rows
    for name, first in chunks[0].shared.items():
        shared[name], at = file.reserve((int(bounds[1]),), first.dtype), 0
        for chunk in chunks:
            shared[name].write(at, chunk.shared[name][:])
            at += math.prod(chunk.shared[name].shape)
    return Chunk(bounds, dict(columns), dict(shared))


def summed_bounds(chunks: Sequence[Chunk]) -> Array:
    """Return the bounds that the bins would have if the chunks were one."""
    total = np.zeros(max((len(chunk.bounds) for chunk in chunks), default=1), np.int64)
    for chunk in chunks:
        total[: len(chunk.bounds)] += chunk.bounds
        total[len(chunk.bounds) :] += chunk.bounds[-1]
    return total
