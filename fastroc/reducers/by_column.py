"""What multiclass and multilabel share: a matrix of scores becomes a tally for each column."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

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


class _Progress(NamedTuple):
    """Tallies, and the rows that they lack. Both change in one step, so that Ctrl-C is safe."""

    tallies: Tallies
    unordered: Rows


class ByColumn(Reducer[tuple[list[Tally], Rows]]):
    """Takes transposed matrices, and gives a tally for each of their rows, and the rows again.

    For multiclass, "label" has class numbers, and row k of the scores is for class `first + k`.
    For multilabel, `first` is None and "label" is a matrix too.

    The rows wait in one workspace, and the tallies are built in the other. If it is `held_open`,
    that is put off while the rows fit in memory: merging tallies would take as much again.
    """

    def __init__(
        self,
        schema: Schema,
        rows: Workspace,
        tallies: Workspace,
        first: int | None,
        *,
        held_open: bool,
    ) -> None:
        self._row_space, self._tally_space, self._held_open = rows, tallies, held_open
        self._schema, self._first, self._width = schema, first, 0
        self._spool: Spool | None = Spool(self._row_space)
        self._rows, self._kept_bytes = Rows(), 0
        self._progress = _Progress(Tallies.holding([], tallies), Rows())

    def add(self, batch: Batch) -> None:
        """Set the rows aside: a builder for each of thousands of columns would not fit."""
        assert self._spool is not None
        self._width = len(batch["score", 0])
        self._spool.add_matrices(batch)

    def settle(self) -> None:
        """Take no more rows."""
        if self._spool is None:
            return
        self._rows, self._spool = self._spool.matrices(), None
        self._progress = self._progress._replace(unordered=self._rows)
        if not self._held_open:
            self._order()

    def merge(self, other: Self) -> None:
        """Join the tallies, and the rows."""
        if self._schema != other._schema:  # Only rows of one kind can be ordered together.
            self._order()
            other._order()
        ours, theirs = self._progress, other._progress
        ours.tallies.merge(theirs.tallies)
        self._progress = _Progress(ours.tallies, theirs.unordered + ours.unordered)
        self._rows, self._schema = other._rows + self._rows, self._schema.joined(other._schema)

    def compact(self, kept: int) -> None:
        """Keep both within the budget."""
        self._kept_bytes = kept
        self._progress.tallies.compact(kept)
        # At most, a cell has a score and a label, and a row has a class and a weight.
        row_bytes = self._width * (self._schema.score_types[0].itemsize + 1) + 12
        if self._rows.count * row_bytes > self._row_space.room:
            self._order()
        self._rows = self._rows.within(self._row_space)

    def finish(self) -> tuple[list[Tally], Rows]:
        """Return the tallies, and the rows with one score type and weighting."""
        self.settle()
        self._order()
        tallies = self._progress.tallies.finish() if self._rows.count else []
        return tallies, replace(self._rows, schema=self._schema)

    def _order(self) -> None:
        old, unordered = self._progress
        if not unordered.count:
            return
        columns = [unordered.column(k) for k in range(self._width)]
        convert = _known if self._first is None else partial(_against_the_rest, self._first)
        found = each_reduced(partial(Tallies, self._schema), columns, self._tally_space, convert)
        tallies = Tallies.holding([tally for (tally,) in found], self._tally_space)
        tallies.merge(old)
        tallies.compact(self._kept_bytes)
        self._progress = _Progress(tallies, Rows())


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
