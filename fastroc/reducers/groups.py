"""`Groups`: the AUC within each id, with no Python loop over the ids."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from fastroc._types import Array
from fastroc.columns.batch import Batch, Schema
from fastroc.columns.decoders import require_weight
from fastroc.folds.areas import auc
from fastroc.kernels.groups import total_groups
from fastroc.reducers.by_id import ById
from fastroc.reducers.tallies import Tallies
from fastroc.runtime.job import Job, Workspace
from fastroc.runtime.memory import scratch
from fastroc.runtime.reducer import Reducer
from fastroc.runtime.rows import Rows
from fastroc.runtime.shelf import Bulky, Stored
from fastroc.runtime.shuffle import reduced
from fastroc.tally.records import sort_pairs

# How a group counts towards a grouped AUC, given arrays of its positives and negatives.
WEIGHTINGS: dict[str, Callable[[Array, Array], Array]] = {
    "rows": lambda positives, negatives: positives + negatives,
    "uniform": lambda positives, negatives: np.ones(len(positives)),
    "positives": lambda positives, negatives: positives,
    "pairs": lambda positives, negatives: positives * negatives,
}


@dataclass(frozen=True)
class GroupTable(Bulky):
    """Some groups, flattened: their id words, and rows of `rows`, positives, negatives and AUC."""

    groups: int
    ids: Stored
    totals: Stored

    def stored(self) -> list[Stored]:
        """Return both arrays."""
        return [self.ids, self.totals]


class GroupMean(NamedTuple):
    """One model's sums for the mean AUC of some groups, and their tables if those are kept."""

    weighted_sum: float
    weight: float
    used: int
    groups: int
    tables: list[GroupTable]


class Groups(Reducer[tuple[list[GroupMean], Job]]):
    """Reads `ids`, `label`, `scores` and `weight`, and gives a mean for each model."""

    def __init__(self, schema: Schema, weighting: str, space: Workspace, *, keep: bool) -> None:
        self._models, self._job = len(schema.score_types), space.job
        self._by_id = ById(_GroupAucs(schema, weighting, keep), space)

    def add(self, batch: Batch) -> None:
        """Set the rows aside by id."""
        self._by_id.add(batch)

    def settle(self) -> None:
        """Close the bins."""
        self._by_id.settle()

    def merge(self, other: Self) -> None:
        """Join the bins."""
        self._by_id.merge(other._by_id)

    def finish(self) -> tuple[list[GroupMean], Job]:
        """Score every group. The job is the one that keeps the tables."""
        parts = self._by_id.finish()
        return [_added([part[k] for part in parts]) for k in range(self._models)], self._job


@dataclass(frozen=True)
class _GroupAucs:
    schema: Schema
    weighting: str
    keep: bool

    def many(self, ids: Array, numbers: Array, batch: Batch, job: Job) -> list[GroupMean]:
        labels, means = batch.label, []
        for scores, order in zip(batch.scores, self.schema.orders, strict=True):
            positives, table = np.flatnonzero(labels.view(bool)), np.zeros((len(ids), 4))
            with scratch() as empty:
                keys = order.keys(scores, empty)
                sort_pairs(keys.take(positives), positives, empty)
                # Working arrays, since a kernel cannot allocate.
                ends = np.zeros(len(ids) + 2, np.uint32)
                steps, down_to = (empty(len(positives) + 1, t) for t in (keys.dtype, np.float64))
                lost = np.zeros((0 if batch.weight is None else len(ids), 3))
                work = ends, steps, down_to, lost
                total_groups(keys, numbers, labels, batch.weight, positives, table, *work)
            totals = table.T.copy()
            with np.errstate(invalid="ignore", divide="ignore"):
                _, positive_mass, negative_mass, twice_area = totals
                totals[3] = np.minimum(twice_area / (2 * positive_mass * negative_mass), 1.0)
            means.append(self._mean(ids, totals, job))
        return means

    def one(self, id_: Array, rows: Rows, space: Workspace) -> list[GroupMean]:
        # In a job of their own, the tallies leave nothing on this one's shelf.
        alone = Workspace(space.job.another(), space.room, rows.count)
        tallies = reduced(partial(Tallies, self.schema), rows, alone)
        totals = ([[rows.count], [t.positives], [t.negatives], [auc(t)]] for t in tallies)
        return [self._mean(id_, np.array(column, np.float64), space.job) for column in totals]

    def _mean(self, ids: Array, totals: Array, job: Job) -> GroupMean:
        if self.schema.weighted:
            require_weight(totals[1:3, totals[1:3].all(axis=0)], "one class in a group")
        _, positives, negatives, aucs = totals[:, ~np.isnan(totals[3])]
        weights, tables = WEIGHTINGS[self.weighting](positives, negatives), []
        if self.keep:
            tables = [GroupTable(len(ids), *(job.shelf.keep(a.reshape(-1)) for a in (ids, totals)))]
        total, weight = float((weights * aucs).sum()), float(weights.sum())
        return GroupMean(total, weight, len(aucs), len(ids), tables)


def _added(means: list[GroupMean]) -> GroupMean:
    return GroupMean(
        math.fsum(mean.weighted_sum for mean in means),
        math.fsum(mean.weight for mean in means),
        sum(mean.used for mean in means),
        sum(mean.groups for mean in means),
        [table for mean in means for table in mean.tables],
    )
