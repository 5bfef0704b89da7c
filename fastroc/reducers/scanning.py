"""Read rows once, with columns whose slices are chosen when all of their values are known."""

import heapq
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from fastroc._types import Array
from fastroc.columns.batch import Batch, Schema, scored
from fastroc.columns.scanned import numbers_in
from fastroc.reducers.by_id import ById
from fastroc.reducers.combining import Sums, sums
from fastroc.reducers.sliced import Part, Sliced
from fastroc.reducers.tallies import Tallies
from fastroc.runtime.job import Job, Workspace
from fastroc.runtime.reducer import Reducer
from fastroc.runtime.rows import Rows
from fastroc.runtime.shuffle import converting, reduced
from fastroc.tally.tally import Tally

MOST_VALUES = 200  # Of a column. The others make one slice.


class Counted(NamedTuple):
    """A text, as id words, and how many rows have it."""

    rows: int
    words: list[int]


class Scanned(NamedTuple):
    """Each model's tally, with the rows, and each column's commonest texts."""

    whole: Part[list[Tally]]
    commonest: list[list[Counted]]  # Up to one more than `MOST_VALUES`.


class Scanning(Reducer[Scanned]):
    """Reads what `Tallies` does, and so many columns of `ScannedColumn`, under "over"."""

    def __init__(self, schema: Schema, columns: int, space: Workspace) -> None:
        parts = space.split(rows=8, counts=1)
        self._rows = Sliced(partial(Tallies, schema), None, parts["rows"], keeps_rows=True)
        room = parts["counts"].one_of(columns).expecting(0)
        self._counts = [ById(_Commonest(), room) for _ in range(columns)]

    def add(self, batch: Batch) -> None:
        """Keep the rows, and set aside the counts of their texts."""
        for by_text, counts in zip(self._counts, batch.every("counts"), strict=True):
            by_text.add(Batch({"ids": counts[:, 1:].copy(), "rows": counts[:, 0].copy()}))
        self._rows.add(batch.without(*(("counts", k) for k in range(len(self._counts)))))

    def settle(self) -> None:
        """Settle its parts."""
        for part in (self._rows, *self._counts):
            part.settle()

    def merge(self, other: Self) -> None:
        """Merge its parts."""
        self._rows.merge(other._rows)
        for ours, theirs in zip(self._counts, other._counts, strict=True):
            ours.merge(theirs)

    def finish(self) -> Scanned:
        """Count each text."""
        commonest = [
            heapq.nlargest(MOST_VALUES + 1, (text for part in texts.finish() for text in part))
            for texts in self._counts
        ]
        return Scanned(self._rows.finish()[()], commonest)


class Distribution(Tallies):
    """The tally of the numbers in the column ("over", k), from the lowest, without its nulls."""

    def __init__(self, column: int, is_text: bool, dtype: np.dtype, space: Workspace) -> None:
        super().__init__(Schema((dtype,), weighted=False, lower=True), space)
        self._column, self._is_text, self._dtype = column, is_text, dtype

    def add(self, batch: Batch) -> None:
        """Take each number for the score of a negative."""
        values = numbers_in(batch["over", self._column], is_text=self._is_text, dtype=self._dtype)
        if (null := np.isnan(values)).any():
            values = values[~null]
        super().add(scored(np.zeros(len(values), np.uint8), values, None))


class _Commonest:
    def many(self, ids: Array, numbers: Array, batch: Batch, job: Job) -> list[Counted]:
        rows = np.bincount(numbers, batch["rows"])
        return [
            Counted(int(rows[k]), ids[k].tolist()) for k in np.argsort(-rows)[: MOST_VALUES + 1]
        ]

    def one(self, id_: Array, rows: Rows, space: Workspace) -> list[Counted]:
        return [Counted(int(reduced(Sums, rows, space, converting(_total))[0]), id_[0].tolist())]


def _total(batch: Batch) -> Batch:
    return sums(batch["rows"].sum(keepdims=True))
