"""`Labels`: any number of true labels per row, and a score per label."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from fastroc._types import Array
from fastroc.columns.batch import Batch, Schema, scored
from fastroc.columns.labels.ignored import UNKNOWN
from fastroc.columns.order import ScoreOrder
from fastroc.kernels.rows import score_rows
from fastroc.reducers.by_column import (
    ByColumn,
    add_plain_rows,
    as_matrix,
    plain_rows,
    plain_schema,
    transposed,
)
from fastroc.reducers.cells import count_cells
from fastroc.reducers.combining import Sums, sums
from fastroc.runtime.job import Workspace
from fastroc.runtime.memory import scratch
from fastroc.runtime.reducer import Reducer
from fastroc.runtime.rows import Rows
from fastroc.runtime.shuffle import converting, reduce_rows
from fastroc.tally.tally import Tally


class LabelScores(NamedTuple):
    """The state of `Labels`. After loading or merging, there are only the tallies."""

    tallies: list[Tally]
    # For the AUC and average precision of each row: Σ w·value, Σ w, and the rows that have none.
    samples: Array | None = None
    rows: Rows | None = None


class Labels(Reducer[LabelScores]):
    """Reads a matrix of `label`s, `scores` and `weight`."""

    def __init__(
        self, schema: Schema, space: Workspace, *, keeps_rows: bool = True, held_open: bool = False
    ) -> None:
        self._keeps_rows = keeps_rows
        parts = space.split(rows=1, tallies=1)
        one_type = schema._replace(score_types=schema.score_types[:1])
        self._order = schema.orders[0]
        self._columns = ByColumn(
            one_type, parts["rows"], parts["tallies"], None, held_open=held_open
        )
        self._samples = Sums(space)

    def add(self, batch: Batch) -> None:
        """Score each row as a curve of its own, and set the columns aside."""
        labels = batch.label
        scores = as_matrix(batch.scores)
        weight = batch.weight
        with scratch() as empty:
            keys = self._order.keys(scores.reshape(-1), empty)
            values = score_rows(keys.reshape(scores.shape), labels)
            self._columns.add(scored(transposed(labels, empty), transposed(scores, empty), weight))
        nan = np.isnan(values)
        mass = np.ones(len(scores)) if weight is None else weight
        terms = np.where(nan, 0, values) * mass, ~nan * mass, nan & (mass > 0)
        self._samples.add(sums(np.stack([term.sum(axis=1) for term in terms], axis=1).ravel()))

    def settle(self) -> None:
        """Take no more rows."""
        self._columns.settle()

    def merge(self, other: Self) -> None:
        """Join the columns, and add the sums."""
        self._columns.merge(other._columns)
        self._samples.merge(other._samples)

    def compact(self, kept: int) -> None:
        """Keep the columns within the budget."""
        self._columns.compact(kept)
        self._samples.compact(kept)

    def finish(self) -> LabelScores:
        """Return the tallies, with the rows that subset accuracy needs."""
        tallies, rows = self._columns.finish()
        samples = self._samples.finish().reshape(2, 3) if tallies else np.zeros((2, 3))
        return LabelScores(tallies, samples, rows if self._keeps_rows else None)

    def saved(self) -> dict[str, Any]:
        """Return what a reducer that is held open needs to go on, as plain values."""
        tallies, samples, rows = self.finish()
        assert rows is not None
        return plain_schema(rows) | {"rows": plain_rows(rows, tallies[0].job), "samples": samples}

    def restore(self, saved: dict[str, Any]) -> None:
        """Undo `saved`, in place of adding batches."""
        add_plain_rows(saved["rows"], self._columns.add)
        self._samples.add(sums(saved["samples"].ravel()))


def subset_accuracy(rows: Rows, thresholds: Sequence[float | None], like: Tally) -> float:
    """Return the share of rows in which flagging at these thresholds gets every label right."""
    if not rows.count:
        return math.nan
    order = (
        like.order if rows.schema is None else like.order._replace(dtype=rows.schema.score_types[0])
    )
    last = [order.last_flagged(threshold) for threshold in thresholds]
    bounds = np.array([[0 if key is None else key] for key in last], order.key_type)
    flags_any = np.array([[key is not None] for key in last])
    convert = converting(_matches, bounds, flags_any, order, rows.schema is not None)
    wrong, right = reduce_rows(Sums, [(convert, rows)], like.job.workspace()).finish().tolist()
    return float(right / (right + wrong or math.nan))


def _matches(
    bounds: Array, flags_any: Array, order: ScoreOrder, is_transposed: bool, batch: Batch
) -> Batch:
    """The rows of `ByColumn` are transposed, and those of slices are as they were read."""
    scores, labels = as_matrix(batch.scores), batch.label
    keys = order.keys(scores.ravel()).reshape(scores.shape)
    if not is_transposed:
        keys, labels = keys.T, labels.T
    agree = ((((keys <= bounds) & flags_any) == labels) | (labels == UNKNOWN)).all(axis=0)
    return sums(count_cells(None, agree.view(np.uint8), batch.weight, (1, 2))[0])
