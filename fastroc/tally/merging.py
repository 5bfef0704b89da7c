"""Order records and put the slabs on a shelf, and merge sequences of slabs."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastroc._types import Array
from fastroc.kernels.ties import count_codes
from fastroc.runtime.job import Job
from fastroc.runtime.memory import scratch
from fastroc.runtime.shelf import Shelf
from fastroc.runtime.threads import parallel_map
from fastroc.tally.records import Records, sorted_together
from fastroc.tally.slab import Slab, code_of_key, seal, seal_table, shelved, table_records
from fastroc.tally.unsorted import Unsorted

# Slabs in rising key order, with no key in two of them.
Run = list[Slab]
_Range = tuple[int, int, list[Slab]]


class Writer:
    """Makes slabs on one shelf. `nested` says that the job's other threads are waiting for it."""

    def __init__(self, job: Job, shelf: Shelf, *, nested: bool = False) -> None:
        self.job, self.shelf, self.sizes, self.nested = job, shelf, job.sizes, nested
        self._most_cells = self.sizes.table_buckets << 16

    def aside(self, room: int) -> "Writer":
        """Return a writer for slabs that are only a step on the way."""
        return Writer(self.job, self.job.side_shelf(room), nested=self.nested)

    def seal(self, records: Records, half: int) -> Run:
        """Store sorted records."""
        stretches = records.cut(self.sizes.slab_rows)
        return [
            s for part in stretches for s in seal(part, half, self.shelf, self.sizes.fence_rows)
        ]

    def copy(self, slab: Slab) -> Slab:
        """Store a slab that another shelf holds."""
        return shelved(slab, self.shelf, self.sizes.fence_rows)

    def seal_counts(self, table: Array, first: int, key_type: np.dtype[Any]) -> Run:
        """Store a table of int64 counts that starts at key `first`."""
        if table.max() < 256 and 12 * np.count_nonzero(table) > len(table):
            slab = seal_table(table.astype(np.uint8), first, key_type, self.shelf, int(table.sum()))
            assert slab is not None
            return [slab]
        half = first >> (8 * key_type.itemsize - 1)
        return self.seal(table_records(table, code_of_key(first, key_type)), half)

    def merge(self, runs: Sequence[Run]) -> Run:
        """Merge runs of one key type, all weighted or none, a bounded range of keys at a time."""
        runs = [run for run in runs if run]
        slabs = [slab for run in runs for slab in run]
        if len(runs) < 2:
            return slabs
        width = max(slab.nbytes // slab.size + 8 * (slab.rows is not None) for slab in slabs)
        target = max(min(self.sizes.sort_bytes // (4 * width), 4 * self.sizes.slab_rows), 2)
        # A range's size is known to within two steps per run. On disk a step is at least a fence,
        # which limits the runs at a time.
        step = max(min(self.sizes.fence_rows, target // len(runs)), 1)
        fan_in = max(target // self.sizes.fence_rows, 2)
        fine_enough = len(runs) <= fan_in or (step >= 64 and all(s.in_memory for s in slabs))
        if not fine_enough and sum(slab.size for slab in slabs) > target:
            side = self.aside(self.shelf.room_left // 2)
            groups = -(-len(runs) // fan_in)
            return self.merge([side.merge(runs[k::groups]) for k in range(groups)])
        ranges = [
            span for cluster in _clusters(slabs) for span in self._ranges(cluster, target, step)
        ]
        merged = parallel_map(
            lambda span: self._merge_range(*span, target),
            ranges,
            self.job.threads,
            nested=self.nested,
        )
        return [slab for run in merged for slab in run]

    def _ranges(self, cluster: list[Slab], target: int, step: int) -> list[_Range]:
        lo = cluster[0].first
        hi = max(slab.last for slab in cluster)
        if len(cluster) == 1 or sum(slab.size for slab in cluster) <= target:
            return [(lo, hi, cluster)]
        if any(slab.codes is None for slab in cluster):  # So that a range fits in a table.
            target = min(target, self._most_cells * 3 // 4)
        threads = self.job.threads if any(isinstance(s.codes, Unsorted) for s in cluster) else 1
        each = parallel_map(lambda slab: slab.landmarks(step), cluster, threads, nested=self.nested)
        marks = np.sort(np.concatenate(each))
        starts = np.unique(marks[:: max(target // step, 1)])
        bounds = itertools.pairwise([*starts.tolist(), hi + 1])
        ranges: list[_Range] = [(start, end - 1, []) for start, end in bounds]
        for slab in cluster:
            a, b = starts.searchsorted(np.array([slab.first, slab.last], starts.dtype), "right")
            for _, _, members in ranges[a - 1 : b]:
                members.append(slab)
        return [span for span in ranges if span[2]]

    def _merge_range(self, lo: int, hi: int, members: list[Slab], target: int) -> Run:
        head = members[0]
        if len(members) == 1 and lo <= head.first and head.last <= hi:
            return members
        cells = 2 * (hi - lo + 1)
        fits = head.weights is None and cells <= self._most_cells
        tables = [slab.cells(lo, hi) for slab in members if fits and slab.codes is None]
        held = sum(len(counts) for _, counts in tables)
        if 2 * held < cells:  # They cover too little of the range.
            tables, held = [], 0
        pieces = []
        for slab in members:
            if tables and slab.codes is None:
                continue
            piece = slab.records(lo, hi)
            if len(piece.codes):
                # Only a heavy tie makes a range overflow, and that collapses to almost nothing.
                pieces.append(piece.collapsed() if held > 2 * target else piece)
                held += len(pieces[-1].codes)
        if not held:
            return []
        with scratch() as empty:
            if not fits or 2 * held < cells:
                return self.seal(sorted_together(pieces, empty), head.half)
            table = empty(cells, np.int64)
            table.fill(0)
            for first, counts in tables:
                table[2 * (first - lo) :][: len(counts)] += counts
            for piece in pieces:
                count_codes(piece.codes, piece.rows, head.code(lo), table)
            return self.seal_counts(table, lo, head.key_type)


def _clusters(slabs: list[Slab]) -> list[list[Slab]]:
    """Group slabs whose ranges of keys overlap."""
    clusters: list[list[Slab]] = []
    reach = -1
    for slab in sorted(slabs, key=lambda slab: slab.first):
        if slab.first > reach:
            clusters.append([])
        clusters[-1].append(slab)
        reach = max(reach, slab.last)
    return clusters
