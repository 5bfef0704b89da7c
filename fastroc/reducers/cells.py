"""`Cells`: confusion matrices of any size. Everything that counts one comes here."""

import threading
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from fastroc._types import Array
from fastroc.columns.batch import Batch
from fastroc.columns.categories import ClassList
from fastroc.kernels.rows import add_cells
from fastroc.runtime.job import Job, Workspace
from fastroc.runtime.reducer import Reducer

_PRIVATE_CELLS = 1 << 14  # Up to here a batch has a table of its own, and threads need not wait.


def count_cells(
    first: Array | None, second: Array, weights: Array | None, shape: tuple[int, int]
) -> Array:
    """Count rows, or sum weights without drift, by a pair of indices. Without `first`, it is 0."""
    table = np.zeros(shape, np.int64 if weights is None else np.float64)
    add_cells(first, second, weights, table, None if weights is None else np.zeros(shape))
    return table


class CellTable:
    """As `count_cells`, for many batches from many threads. It grows as classes turn up."""

    def __init__(self, job: Job, *, weighted: bool) -> None:
        self._job = job
        self._sums: Array = np.zeros((0, 0), np.float64 if weighted else np.int64)
        self._lost: Array | None = None  # What rounding has taken from large, weighted tables.
        self._lock = threading.Lock()

    def add(self, first: Array | None, second: Array, weights: Array | None, size: int) -> None:
        """Add a batch whose indices are below `size`."""
        shape = (1 if first is None else size, size)
        if shape[0] * shape[1] <= _PRIVATE_CELLS:
            self.add_table(count_cells(first, second, weights, shape))
            return
        with self._lock:
            self._grow(shape)
            if weights is not None and self._lost is None:
                self._lost = np.zeros(self._sums.shape)
            add_cells(first, second, weights, self._sums, self._lost)

    def add_table(self, table: Array, indices: Array | None = None) -> None:
        """Add sums. `indices` gives the place here of each class of a square table."""
        if not table.size:
            return
        with self._lock:
            self._sums = self._sums.astype(np.result_type(self._sums, table), copy=False)
            if indices is None:
                self._grow(table.shape)
                self._sums[: table.shape[0], : table.shape[1]] += table
            else:
                indices = indices[: len(table)]
                self._grow((int(indices.max()) + 1,) * 2)
                self._sums[np.ix_(indices, indices)] += table

    def table(self, shape: tuple[int, int] | None = None) -> Array:
        """Return the sums so far, or in a table of this shape."""
        self._lost = None
        self._grow(shape or (0, 0))
        return self._sums

    def _grow(self, shape: tuple[int, ...]) -> None:
        old = self._sums
        if shape[1] > old.shape[1]:
            self._job.require_room(
                shape[0] * shape[1] * (32 if old.dtype.kind == "f" else 24),
                f"A matrix of {shape[1]:,} classes",
                "Check that this column holds classes, or raise memory= (--memory).",
            )
            self._sums, self._lost = np.zeros(shape, old.dtype), None
            self._sums[: old.shape[0], : old.shape[1]] = old


class Counted(NamedTuple):
    """Each output's classes and matrix, and the mass of the rows with any and with no error."""

    outputs: list[tuple[list[Any], Array]]
    wrong: float
    right: float
    heaviest: tuple[float, float] = (1.0, 1.0)  # If `squared`: among the rows of class 0, and of 1.


class Cells(Reducer[Counted]):
    """Reads a numbered `label` and `predicted` for each output, and `weight`, maybe `squared`."""

    def __init__(
        self,
        classes: Sequence[ClassList],
        space: Workspace,
        *,
        weighted: bool,
        squared: bool = False,
    ) -> None:
        self._classes, self._squared = classes, squared
        self._tables = [CellTable(space.job, weighted=weighted) for _ in classes]
        self._matches = CellTable(space.job, weighted=weighted)
        self._heaviest = [[0.0, 0.0]]

    def add(self, batch: Batch) -> None:
        """Count the rows."""
        pairs = list(zip(batch.every("label"), batch.every("predicted"), strict=True))
        weight = np.square(batch["weight"]) if self._squared else batch.weight
        if self._squared:
            self._heaviest.append(
                [batch["weight"][pairs[0][0] == k].max(initial=0) for k in (0, 1)]
            )
        for table, classes, (truth, guess) in zip(self._tables, self._classes, pairs, strict=True):
            table.add(truth, guess, weight, len(classes))
        if len(pairs) > 1:
            agree = np.logical_and.reduce([truth == guess for truth, guess in pairs])
            self._matches.add(None, agree.view(np.uint8), weight, 2)

    def merge(self, other: Self) -> None:
        """Add the other's tables, whose classes may have turned up in another order."""
        for k, classes in enumerate(self._classes):
            self._tables[k].add_table(
                other._tables[k].table(), classes.indices_of(other._classes[k])
            )
        self._matches.add_table(other._matches.table())
        self._heaviest += other._heaviest

    def finish(self) -> Counted:
        """Put the classes in order."""
        outputs = []
        for table, classes in zip(self._tables, self._classes, strict=True):
            names, order = classes.ordered()
            outputs.append((names, table.table((len(names),) * 2)[np.ix_(order, order)]))
        if len(outputs) > 1:
            return Counted(outputs, *self._matches.table((1, 2))[0].tolist())
        matrix = outputs[0][1]
        wrong = matrix.sum(where=~np.eye(len(matrix), dtype=bool))
        return Counted(outputs, wrong, matrix.trace(), tuple(np.max(self._heaviest, 0).tolist()))
