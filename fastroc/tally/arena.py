"""The hot path: scatter batches into buckets as they come, then order each slab in cache."""

import itertools
from typing import Any

import numpy as np

from fastroc._types import Array
from fastroc.kernels import partition
from fastroc.kernels.partition import BUCKET_BITS, LENGTH_BITS
from fastroc.runtime.memory import Empty, allocate, scratch
from fastroc.runtime.threads import parallel_map
from fastroc.tally.merging import Run, Writer
from fastroc.tally.records import Records, sort_pairs
from fastroc.tally.slab import seal_table, seal_unsorted

_BUCKETS = 1 << BUCKET_BITS
_TABLE_CELLS = 1 << 16
_SAMPLE_BUCKET_BITS = 11
_LEAST_ZOOM_BITS = 6  # Less than this is not worth the risk of crowded ends.


def _code_type(key_type: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(np.uint16) if key_type.itemsize == 4 else key_type


def row_bytes(key_type: np.dtype[Any], *, weighted: bool) -> int:
    """Return the size of one row in an arena."""
    return _code_type(key_type).itemsize + 8 * weighted


def _zoom(keys: Array) -> tuple[int, int]:
    """Choose a finer scale for wide keys that crowd into a few buckets, as scores near 1 do.

    The sample gets a few thousand buckets in the middle. Keys beyond either end share the last
    bucket there, so a poor choice costs time but changes no answer. Return the key at which the
    buckets start, and how many bits of a key lie within one.
    """
    sample, unzoomed = keys[:: len(keys) // 256 + 1], 64 - BUCKET_BITS
    least, most = int(sample.min()), int(sample.max())
    shift = max((most - least).bit_length() - _SAMPLE_BUCKET_BITS, 0)
    if keys.itemsize == 4 or shift > unzoomed - _LEAST_ZOOM_BITS:
        return 0, unzoomed
    return max(least % 2**63 - (_BUCKETS // 4 << shift), 0), shift


def _bounds_of(buckets: Array) -> Array:
    """Return where each bucket's pieces start, and where the last end."""
    return np.flatnonzero(np.concatenate([[True], buckets[1:] != buckets[:-1], [True]]))


class Arena:
    """Room for unordered rows. Threads fill stretches of it that they have been given."""

    def __init__(self, capacity: int, first_keys: Array, *, weighted: bool) -> None:
        key_type, self._zoom = first_keys.dtype, _zoom(first_keys)
        self.capacity, self.used, self.pieces = capacity, 0, 0
        self._key_type = key_type
        self._is_countable = key_type.itemsize == 4 and not weighted
        self._codes = allocate(capacity, _code_type(key_type))
        self._weights = allocate(capacity, np.float64) if weighted else None
        self._index: list[tuple[int, Array, Array]] = []

    def fill(
        self,
        start: int,
        keys: Array,
        labels: Array,
        weights: Array | None,
        longest: int,
        empty: Empty,
    ) -> None:
        """Scatter a batch into the stretch at `start`, in pieces of at most `longest` rows."""
        counts = empty(_BUCKETS, np.uint32)
        most = partition.count_buckets(keys, *self._zoom, counts) + len(keys) // longest
        buckets, pieces = np.empty(most, np.uint32), np.empty(most, np.uint64)
        found = partition.list_pieces(counts, start, longest, buckets, pieces)
        rows = slice(start, start + len(keys))
        moved = None if self._weights is None else self._weights[rows]
        partition.scatter(keys, *self._zoom, labels, weights, counts, self._codes[rows], moved)
        self._index.append((start, buckets[:found], pieces[:found]))
        self.pieces += found

    def order(self, writer: Writer) -> Run:
        """Order everything that was put in."""
        self._index.sort(key=lambda entry: entry[0])
        buckets, pieces = (np.concatenate([entry[k] for entry in self._index]) for k in (1, 2))
        with scratch() as empty:
            sort_pairs(buckets, pieces, empty)
        ends = np.concatenate([[0], np.cumsum((pieces & ((1 << LENGTH_BITS) - 1)).view(np.int64))])
        tasks, crowded = self._plan(buckets, ends, writer)
        side = writer.aside(writer.shelf.room_left // 2)

        def work(task: tuple[int, int, bool]) -> Run:
            lo, hi, dense = task
            make = self._count if dense else self._sort
            target = side if int(buckets[lo]) in crowded else writer
            return make(buckets[lo:hi], pieces[lo:hi], ends[lo : hi + 1] - ends[lo], target)

        runs = parallel_map(work, tasks, writer.job.threads, nested=writer.nested)
        if not crowded:
            return [slab for run in runs for slab in run]
        # A bucket too large for one sort was sorted in parts, whose scores overlap. Merge those
        # parts: the k-th parts of all the buckets make one run.
        layers: dict[int, Run] = {}
        by_bucket = itertools.groupby(zip(tasks, runs, strict=True), lambda p: buckets[p[0][0]])
        for _, stretches in by_bucket:
            for k, (_, run) in enumerate(stretches):
                layers.setdefault(k, []).extend(run)
        return writer.merge(list(layers.values()))

    def _plan(
        self, buckets: Array, ends: Array, writer: Writer
    ) -> tuple[list[tuple[int, int, bool]], set[int]]:
        """Group the pieces into tasks. Also return the buckets that need several."""
        sizes = writer.sizes
        bounds = _bounds_of(buckets)
        firsts = bounds[:-1]
        ids, rows = buckets[firsts].astype(np.int64), np.diff(ends[bounds])
        dense = (rows >= sizes.dense_rows) & self._is_countable
        alone = ~dense & (rows >= sizes.slab_rows)
        group = np.where(dense, ids // sizes.table_buckets, ends[firsts] // sizes.slab_rows)
        # The thin buckets at either end are sorted, and so must not share a slab with the others.
        full = rows >= sizes.bitmap_rows
        in_middle = np.logical_or.accumulate(full) & np.logical_or.accumulate(full[::-1])[::-1]
        # Between each two buckets: the reasons to start another task.
        other_group = (np.diff(group) != 0) | np.diff(dense) | np.diff(in_middle)
        beside_large = alone[1:] | alone[:-1]
        other_half = np.diff(ids // (_BUCKETS // 2)) != 0
        gap_in_table = dense[1:] & (np.diff(ids) != 1)
        cut = other_group | beside_large | other_half | gap_in_table
        limit = sizes.sort_bytes // (
            2 * (self._key_type.itemsize + 8 * (self._weights is not None))
        )
        tasks, crowded = [], set()
        for a, b in itertools.pairwise([0, *(np.flatnonzero(cut) + 1).tolist(), len(ids)]):
            lo, hi = int(bounds[a]), int(bounds[b])
            if alone[a] and rows[a] > limit:
                crowded.add(int(ids[a]))
                parts = (ends[lo:hi] - ends[lo]) // max(limit // 4, 1)
                splits = [lo, *(lo + 1 + np.flatnonzero(np.diff(parts))).tolist(), hi]
                tasks += [(*span, False) for span in itertools.pairwise(splits)]
            else:
                tasks.append((lo, hi, bool(dense[a])))
        return tasks, crowded

    def _sort(self, buckets: Array, pieces: Array, ends: Array, writer: Writer) -> Run:
        rows, half = int(ends[-1]), int(buckets[0]) >> (BUCKET_BITS - 1)
        may_wait = self._is_countable and writer.shelf is writer.job.shelf  # Merges sort anyway.
        with scratch() as empty:
            codes, weights = empty(rows, self._key_type), None
            partition.gather(self._codes, buckets if codes.itemsize == 4 else None, pieces, codes)
            if self._weights is not None:
                weights = empty(rows, np.float64)
                partition.gather(
                    self._weights.view(np.uint64), None, pieces, weights.view(np.uint64)
                )
            bounds = ends[_bounds_of(buckets)]
            if rows < writer.sizes.bitmap_rows * (len(bounds) - 1):
                bounds = bounds[[0, -1]]
            elif may_wait and (slab := seal_unsorted(codes, bounds, half, writer.shelf, empty)):
                return [slab]
            sort_pairs(codes, weights, empty, bounds)
            return writer.seal(Records(codes, None, weights), half)

    def _count(self, buckets: Array, pieces: Array, ends: Array, writer: Writer) -> Run:
        rows, first = int(ends[-1]), int(buckets[0]) << (32 - BUCKET_BITS)
        cells = (int(buckets[-1]) - int(buckets[0]) + 1) * _TABLE_CELLS
        with scratch() as empty:

            def counted(dtype: type) -> Array:
                table = empty(cells, dtype)
                table.fill(0)
                partition.count_pieces(self._codes, buckets, pieces, table)
                return table

            if rows < 128 * cells:
                slab = seal_table(counted(np.uint8), first, self._key_type, writer.shelf, rows)
                if slab is not None:
                    return [slab]
            return writer.seal_counts(counted(np.int64), first, self._key_type)
