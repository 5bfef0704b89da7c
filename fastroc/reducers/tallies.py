"""`Tallies`: the tally of each model."""

import copy
from collections.abc import Sequence
from typing import Self

import numpy as np

from fastroc._types import Array
from fastroc.columns.batch import Batch, Schema
from fastroc.runtime.job import Workspace
from fastroc.runtime.reducer import QuickForMany
from fastroc.tally.builder import Builder
from fastroc.tally.layers import stacked
from fastroc.tally.pooling import pooled
from fastroc.tally.segments import tally_each
from fastroc.tally.tally import Tally


class Tallies(QuickForMany[list[Tally]]):
    """Reads `label`, `scores`, `weight` and `value`."""

    def __init__(self, schema: Schema, space: Workspace) -> None:
        self._job, self._orders = space.job, schema.orders
        self._values: Tallies | None = None
        if schema.valued:
            space = space.one_of(2)
            self._values = Tallies(schema._replace(weighted=True, valued=False), space)
        self._builder = Builder(schema, space) if schema.score_types else None
        self._shards: list[list[Tally]] = []  # Each has a tally per model, of some of the rows.

    @classmethod
    def holding(cls, tallies: Sequence[Tally], space: Workspace) -> "Tallies":
        """Return a settled reducer of tallies that have been built already."""
        reducer: Tallies = cls(Schema((), False), space)
        reducer._shards = [list(tallies)] if tallies else []
        return reducer

    def add(self, batch: Batch) -> None:
        """Give it to the builder."""
        assert self._builder is not None
        if self._values is not None:
            self._values.add(_by_value(batch)[0])
            batch = batch.without("value")
        if batch.rows:
            self._builder.add(batch)

    def of_each(self, batch: Batch, bounds: Array) -> list[list[Tally]]:
        """Order and total all the stretches at once."""
        label, weight = batch.label, batch.weight
        models = [
            tally_each(label, scores, weight, bounds, order, self._job)
            for scores, order in zip(batch.scores, self._orders, strict=True)
        ]
        found = list(map(list, zip(*models, strict=True)))
        if self._values is None:
            return found
        positives, rows = _by_value(batch)
        return list(map(_valued, found, self._values.of_each(positives, rows.searchsorted(bounds))))

    def settle(self) -> None:
        """Order the rows."""
        builder, self._builder = self._builder, None
        if builder is not None:
            self._shards = [builder.finish()]
        if self._values is not None:
            self._values.settle()

    def merge(self, other: Self) -> None:
        """Note the other's tallies. They are pooled later, all at once."""
        self._shards = self._shards + other._shards
        if self._values is not None and other._values is not None:
            self._values.merge(other._values)

    def compact(self, kept: int) -> None:
        """Lay these rows on top of those that were merged in."""
        if len(self._shards) == 2:
            new, old = self._shards
            self._shards = [stacked(list(zip(old, new, strict=True)), self._job, kept)]

    def finish(self) -> list[Tally]:
        """Return a tally for each model."""
        self.settle()
        if len(self._shards) > 1 or any(tally.is_remote for tally in self._shards[0]):
            series = [[("A part", t) for t in parts] for parts in zip(*self._shards, strict=True)]
            self._shards = [pooled(series, self._job)]
        found = self._shards[0]
        return found if self._values is None else _valued(found, self._values.finish())


def _by_value(batch: Batch) -> tuple[Batch, Array]:
    """Return the rows that are worth anything, weighted by that, and their numbers."""
    rows = np.flatnonzero(batch["value"] > 0)
    positives = Batch({("score", k): scores[rows] for k, scores in enumerate(batch.scores)})
    positives.update(label=batch.label[rows], weight=batch["value"][rows])
    return positives, rows


def _valued(tallies: list[Tally], values: list[Tally]) -> list[Tally]:
    return [
        copy.copy(tally).valued(of_values) for tally, of_values in zip(tallies, values, strict=True)
    ]
