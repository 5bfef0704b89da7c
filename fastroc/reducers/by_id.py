"""Bring the rows of each id together, however many ids there are and however large one is."""

from collections.abc import Callable, Iterator, Sequence
from typing import Generic, TypeVar

import numpy as np

from fastroc._types import Array
from fastroc.columns.categories import number_rows
from fastroc.kernels.groups import hash_bins
from fastroc.runtime.job import Job
from fastroc.runtime.scan import joined, padded
from fastroc.runtime.spool import Spool
from fastroc.runtime.threads import parallel_map

_R = TypeVar("_R")

_BIN_ROWS = 1 << 16  # A bin this small is grouped in cache.
_MOST_BINS = 1 << 10
_LEAST_FINER_BINS = 16  # For a bin that was too large, however few its rows.


class Grouper(Generic[_R]):
    """Spreads rows over bins by a hash of their ids, which are their first column."""

    def __init__(self, job: Job, rows: int | None, share: float, salt: int = 0) -> None:
        self._job, self._share, self._salt = job, share, salt
        per_bin = min(_BIN_ROWS, job.sizes.slab_rows)
        self._bins = min(1 << (rows // per_bin).bit_length(), _MOST_BINS) if rows else 256
        self._bins = max(self._bins, _LEAST_FINER_BINS if salt else 1)
        self._spool = Spool(job, share / 2)
        self._row_bytes = 0

    def add(self, columns: Sequence[Array]) -> None:
        """Take a batch, from any thread."""
        bins = np.empty(len(columns[0]), np.uint32)
        hash_bins(columns[0], self._salt, self._bins, bins)
        self._row_bytes = max(self._row_bytes, sum(column[:1].nbytes for column in columns))
        self._spool.add(columns, bins)

    def reduce(
        self,
        many: Callable[[Array, Array, list[Array]], _R],
        one: Callable[[Array, Iterator[list[Array]], float], _R],
    ) -> list[_R]:
        """Reduce every group, and return the results in no particular order.

        `many` gets whole groups: their ids, each row's group number, and the other columns.
        `one` gets the id, the batches and the memory share of a group too large for that.
        """
        job, counts = self._job, self._spool.counts()
        limit = max(job.sizes.sort_bytes // (self._row_bytes + 48), 1)

        def in_memory(bin_: int) -> _R:
            ids, *rest = joined(list(self._spool.read(bin_)))
            numbers, firsts = number_rows(ids, len(ids))
            return many(ids[firsts], numbers, rest)

        small = [bin_ for bin_, rows in enumerate(counts) if 0 < rows <= limit]
        results = parallel_map(in_memory, small, job.threads)
        for bin_ in (bin_ for bin_, rows in enumerate(counts) if rows > limit):
            sole = self._sole_id(bin_)
            if sole is not None:
                batches = (batch[1:] for batch in self._spool.read(bin_))
                results.append(one(sole, batches, self._share / 2))
                continue
            finer: Grouper[_R] = Grouper(job, 4 * counts[bin_], self._share / 2, self._salt + 1)
            for batch in self._spool.read(bin_):
                finer.add(batch)
            results += finer.reduce(many, one)
        return results

    def _sole_id(self, bin_: int) -> Array | None:
        first = None
        for (ids,) in self._spool.read(bin_, [0]):
            first, ids = padded([ids[:1].copy() if first is None else first, ids])
            if (ids != first).any():
                return None
        return first
