"""`Tallies`: the tally of each model."""

from collections.abc import Sequence
from typing import Self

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
    """Reads `label`, `scores` and `weight`."""

    def __init__(self, schema: Schema, space: Workspace) -> None:
        self._job, self._lower = space.job, schema.lower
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
        if batch.rows:
            self._builder.add(batch)

    def of_each(self, batch: Batch, bounds: Array) -> list[list[Tally]]:
        """Order and total all the stretches at once."""
        label, weight = batch.label, batch.weight
        models = [
            tally_each(label, scores, weight, bounds, self._job, self._lower)
            for scores in batch.scores
        ]
        return list(map(list, zip(*models, strict=True)))

    def settle(self) -> None:
        """Order the rows."""
        builder, self._builder = self._builder, None
        if builder is not None:
            self._shards = [builder.finish()]

    def merge(self, other: Self) -> None:
        """Note the other's tallies. They are pooled later, all at once."""
        self._shards = self._shards + other._shards

    def compact(self, kept: int) -> None:
        """Lay these rows on top of those that were merged in."""
        if len(self._shards) == 2:
            new, old = self._shards
            self._shards = [stacked(list(zip(old, new, strict=True)), self._job, kept)]

    def finish(self) -> list[Tally]:
        """Return a tally for each model."""
        self.settle()
        if len(self._shards) > 1 or any(tally.is_remote for tally in self._shards[0]):
            series = [[("A part", t) for t in own] for own in zip(*self._shards, strict=True)]
            self._shards = [pooled(series, self._job)]
        return self._shards[0]
