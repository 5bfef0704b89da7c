"""What multiclass and multilabel share: a matrix of scores becomes a tally for each column."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from fastroc._types import Array
from fastroc.columns.batch import Batch, Schema, scored
from fastroc.columns.labels.ignored import UNKNOWN
from fastroc.kernels.rows import transpose
from fastroc.reducers.tallies import Tallies
from fastroc.runtime.job import Job, Workspace
from fastroc.runtime.memory import Empty
from fastroc.runtime.reducer import Reducer
from fastroc.runtime.rows import Rows
from fastroc.runtime.shuffle import each_reduced
from fastroc.runtime.spool import Spool
from fastroc.tally.tally import Tally


class ByColumn(Reducer[tuple[list[Tally], Rows]]):
    """Takes transposed matrices, and gives a tally for each of their rows, and the rows again.

    For multiclass, "label" has class numbers, and row k of the scores is for class `first + k`.
    For multilabel, `first` is None and "label" is a matrix too.

    The rows wait in one workspace, and the tallies are built in the other.
    """

    def __init__(
        self, schema: Schema, rows: Workspace, tallies: Workspace, first: int | None
    ) -> None:
        self._row_space, self._tally_space = rows, tallies
        self._schema, self._first, self._width = schema, first, 0
        self._spool: Spool | None = Spool(self._row_space)
        self._rows, self._tallies = Rows(), Tallies.holding([], self._tally_space)

    def add(self, batch: Batch) -> None:
        """Set the rows aside: a builder for each of thousands of columns would not fit."""
        assert self._spool is not None
        self._width = len(batch["score", 0])
        self._spool.add_matrices(batch)

    def settle(self) -> None:
        """Order each column."""
        if self._spool is None:
            return
        self._rows, self._spool = self._spool.matrices(), None
        columns = [self._rows.column(k) for k in range(self._width)]
        convert = _known if self._first is None else partial(_against_the_rest, self._first)
        found = each_reduced(partial(Tallies, self._schema), columns, self._tally_space, convert)
        self._tallies = Tallies.holding([tally for (tally,) in found], self._tally_space)

    def merge(self, other: Self) -> None:
        """Join the tallies, and the rows."""
        self._tallies.merge(other._tallies)
        self._rows, self._schema = other._rows + self._rows, self._schema.joined(other._schema)

    def compact(self, kept: int) -> None:
        """Keep both within the budget."""
        self._tallies.compact(kept)
        self._rows = self._rows.within(self._row_space)

    def finish(self) -> tuple[list[Tally], Rows]:
        """Return the tallies, and the rows with one score type and weighting."""
        self.settle()
        tallies = self._tallies.finish() if self._rows.count else []
        return tallies, replace(self._rows, schema=self._schema)


def as_matrix(columns: Sequence[Array]) -> Array:
    """Return scores with a row per example, whether they came as a matrix or as columns."""
    return columns[0] if columns[0].ndim == 2 else np.stack(columns, axis=1)


def transposed(matrix: Array, empty: Empty) -> Array:
    """Return a matrix with a row per class."""
    bits = np.dtype(f"u{matrix.itemsize}")
    out: Array = empty(matrix.size, bits).reshape(matrix.shape[::-1])
    transpose(matrix.view(bits), out)
    return out.view(matrix.dtype)


def plain_rows(rows: Rows, job: Job) -> list[dict[str, Any]]:
    """Return matrices' rows for a pickle."""
    return [
        {"labels": batch["label"], "scores": batch["score", 0], "weights": batch.weight}
        for batch in rows.batches(job.sizes.batch_rows)
    ]


def plain_schema(rows: Rows) -> dict[str, Any]:
    """Return the score type and weighting of a `ByColumn`'s rows, for a pickle."""
    assert rows.schema is not None
    return {"score_type": rows.schema.score_types[0].name, "weighted": rows.schema.weighted}


def add_plain_rows(plain: list[dict[str, Any]], add: Callable[[Batch], None]) -> None:
    """Undo `plain_rows`."""
    for rows in plain:
        add(scored(rows["labels"], rows["scores"], rows["weights"]))


def _against_the_rest(first: int, column: Any, batch: Batch) -> Batch:
    batch["label"] = (batch.label == first + column).view(np.uint8)
    return batch


def _known(_: Any, batch: Batch) -> Batch:
    if batch.label.max(initial=0) < UNKNOWN:
        return batch
    known = batch.label != UNKNOWN
    return Batch({name: column[known] for name, column in batch.items()})
