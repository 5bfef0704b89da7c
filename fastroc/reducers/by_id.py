"""Bring the rows of each id together, however many ids there are and however large one is."""

import itertools
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Protocol, Self, TypeVar

import numpy as np

from fastroc._types import Array
from fastroc.columns.batch import ID_WIDTHS, Batch, joined, padded, width_of
from fastroc.columns.categories import number_rows
from fastroc.kernels.groups import hash_bins
from fastroc.reducers.combining import Sums, sums
from fastroc.runtime.job import Job, Workspace
from fastroc.runtime.reducer import Reducer
from fastroc.runtime.rows import Rows
from fastroc.runtime.shuffle import are_here, converting, each_bin, each_run, reduce_rows
from fastroc.runtime.spool import Spool

_R = TypeVar("_R")
_C = TypeVar("_C", covariant=True)

_BIN_ROWS = 1 << 16  # A bin this small is grouped in cache.
_MOST_BINS = 1 << 10
_LEAST_FINER_BINS = 16  # For a bin that was too large, however few its rows.
_WORKING_BYTES = 48  # Per row, beside its columns.


class PerId(Protocol[_C]):
    """What to work out for each id. It must pickle."""

    def many(self, ids: Array, numbers: Array, batch: Batch, job: Job) -> _C:
        """Reduce whole groups, given their ids and each row's group number."""

    def one(self, id_: Array, rows: Rows, space: Workspace) -> _C:
        """Reduce a group that is too large for that."""


class ById(Reducer[list[_R]]):
    """Spreads rows over bins by a hash of their `ids`. Its results are in no particular order."""

    def __init__(self, work: PerId[_R], space: Workspace, salt: int = 0) -> None:
        parts = space.split(rows=2, groups=1)
        self._work, self._space, self._salt = work, parts["groups"], salt
        self._spool = Spool(parts["rows"])
        per_bin = min(_BIN_ROWS, space.job.sizes.slab_rows)
        bins = min(1 << (space.rows // per_bin).bit_length(), _MOST_BINS) if space.rows else 256
        self._bins = max(bins, _LEAST_FINER_BINS if salt else 1)
        self._row_bytes: Counter[int] = Counter()  # By the ids' width, each of which has its bins.

    def add(self, batch: Batch) -> None:
        """Set the rows aside."""
        if not batch.rows:
            return
        for part in _by_own_width(batch):
            bins, width = np.empty(part.rows, np.uint32), width_of(part)
            hash_bins(part.ids, self._salt, self._bins, bins)
            bins += np.uint32(width * self._bins)
            self._row_bytes[width] = max(
                self._row_bytes[width], sum(c[:1].nbytes for c in part.values())
            )
            self._spool.add_to(bins, part)

    def settle(self) -> None:
        """Close the bins."""
        self._spool.settle()

    def merge(self, other: Self) -> None:
        """Join the bins."""
        self._spool.merge(other._spool)
        self._row_bytes |= other._row_bytes

    def finish(self) -> list[_R]:
        """Reduce every group."""
        bins, results = self._spool.finish(), []
        for width, row_bytes in sorted(self._row_bytes.items()):
            results += self._reduce(bins[width * self._bins : (width + 1) * self._bins], row_bytes)
        return results

    def _reduce(self, bins: list[Rows], row_bytes: int) -> list[_R]:
        """Reduce the bins of the ids of one width."""
        job, done = self._space.job, {}
        most_rows = max(job.sizes.sort_bytes // (row_bytes + _WORKING_BYTES), 1)

        def reduce(_: range, batch: Batch, bounds: Array) -> list[list[_R]]:
            return [
                [_reduce_whole(self._work, batch.part(lo, hi), job)] if lo < hi else []
                for lo, hi in itertools.pairwise(bounds.tolist())
            ]

        if are_here(bins, job):
            share = sum(rows.count for rows in bins) // (4 * job.threads)
            done = each_run(reduce, bins, min(most_rows, max(share, _BIN_ROWS)), job)
        rest = [k for k, rows in enumerate(bins) if rows.count and k not in done]
        task = partial(_reduce_bin, self._work, self._salt, most_rows)
        done |= zip(rest, each_bin([(task, bins[k]) for k in rest], self._space), strict=True)
        return [result for k in sorted(done) for result in done[k]]


def _by_own_width(batch: Batch) -> Iterator[Batch]:
    """Undo any padding that has made short ids as wide as long ones: equal ids must meet."""
    ids, width = batch.ids, width_of(batch)
    if not width or ids[:, ID_WIDTHS[width - 1]].all():
        yield batch
        return
    words = ids.shape[1] - (ids[:, ::-1] != 0).argmax(axis=1)
    widths = np.searchsorted(ID_WIDTHS, words)
    for rows in (widths == width for width in np.unique(widths)):
        trimmed = batch | {"ids": ids[:, : words[rows].max()]}
        yield Batch({name: np.ascontiguousarray(column[rows]) for name, column in trimmed.items()})


def _reduce_whole(work: PerId[_R], batch: Batch, job: Job) -> _R:
    numbers, firsts = number_rows(batch.ids, batch.rows)
    return work.many(batch.ids[firsts], numbers, batch, job)


def _reduce_bin(
    work: PerId[_R], salt: int, most_rows: int, rows: Rows, space: Workspace
) -> list[_R]:
    if rows.count <= most_rows:
        return [_reduce_whole(work, joined(list(rows.batches(rows.count))), space.job)]
    first = next(rows.batches(1)).ids.copy()
    (others,) = reduce_rows(Sums, [(converting(_count_other_ids, first), rows)], space).finish()
    if not others:  # The bin is one giant group.
        return [work.one(first, rows, space)]
    finer = partial(ById, work, salt=salt + 1)
    return reduce_rows(finer, [(None, rows)], space.expecting(4 * rows.count)).finish()


def _count_other_ids(id_: Array, batch: Batch) -> Batch:
    first, ids = padded([id_, batch.ids])
    return sums(np.array([np.count_nonzero(ids != first)]))
