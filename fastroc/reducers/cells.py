"""A table of sums that many threads add to, and that grows as classes turn up."""

import threading

import numpy as np

from fastroc._types import Array
from fastroc.kernels.rows import add_cells
from fastroc.runtime.job import Job

_PRIVATE_CELLS = 1 << 14


class CellSums:
    """Counts rows, or sums values without drift, by a pair of indices."""

    def __init__(self, job: Job, *, weighted: bool) -> None:
        self._job, self._weighted = job, weighted
        self._tables = self._zeros((0, 0))
        self._lock = threading.Lock()

    def add(self, first: Array | None, second: Array, values: Array | None, size: int) -> None:
        """Add a batch whose indices are below `size`. Without `first`, the table has one row."""
        shape = (1 if first is None else size, size)
        own = None
        if shape[0] * shape[1] <= _PRIVATE_CELLS:  # Then threads need not wait for each other.
            own, lost = self._zeros(shape)
            add_cells(first, second, values, own, lost)
        with self._lock:
            table, lost = self._grown(shape)
            if own is None:
                add_cells(first, second, values, table, lost)
            else:
                table[: shape[0], : shape[1]] += own

    def table(self, shape: tuple[int, int]) -> Array:
        """Return the sums."""
        return self._grown(shape)[0][: shape[0], : shape[1]]

    def _zeros(self, shape: tuple[int, int]) -> tuple[Array, Array | None]:
        return (
            (np.zeros(shape), np.zeros(shape))
            if self._weighted
            else (np.zeros(shape, np.int64), None)
        )

    def _grown(self, shape: tuple[int, int]) -> tuple[Array, Array | None]:
        if shape[1] > self._tables[0].shape[1]:
            self._job.require_room(
                shape[0] * shape[1] * (32 if self._weighted else 24),
                f"A matrix of {shape[1]:,} classes",
                "Check that this column holds classes, or raise memory= (--memory).",
            )
            old, self._tables = self._tables[0], self._zeros(shape)
            self._tables[0][: old.shape[0], : old.shape[1]] = old
        return self._tables
