"""`Pairs`: the variance of two AUCs' difference. docs/statistics.md has the formulas."""

import math
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from fastroc._types import Array
from fastroc.columns.batch import Batch, Schema
from fastroc.folds.areas import auc
from fastroc.folds.intervals import small_sample_factor
from fastroc.reducers.by_id import ById
from fastroc.reducers.combining import Sums, sums
from fastroc.reducers.tallies import Tallies
from fastroc.runtime.job import Job, Workspace
from fastroc.runtime.reducer import Reducer
from fastroc.runtime.shuffle import converting, pour
from fastroc.runtime.spool import Rows
from fastroc.runtime.stash import Stash
from fastroc.tally.placements import Ranks, place
from fastroc.tally.tally import Tally, class_rows

# A row's kind, within its cluster. One of weight zero is of kind 0.
_POSITIVE, _NEGATIVE = np.uint8(1), np.uint8(2)


class Paired(NamedTuple):
    """The tallies of a score and a baseline, and the variance of their AUCs' difference."""

    tallies: list[Tally]
    variance: float
    clusters: int | None


class Pairs(Reducer[Paired]):
    """Reads `label`, two `scores`, `weight` and, if `clustered`, `ids`."""

    def __init__(self, schema: Schema, space: Workspace, *, clustered: bool) -> None:
        parts = space.split(rows=1, ranking=1)
        self._space, self._clustered = parts["ranking"], clustered
        self._tallies, self._stash = Tallies(schema, self._space), Stash(parts["rows"])

    def add(self, batch: Batch) -> None:
        """Tally the rows, and keep them: each must find its rank in both tallies."""
        self._stash.add(batch)
        self._tallies.add(batch)

    def settle(self) -> None:
        """Settle both."""
        self._stash.settle()
        self._tallies.settle()

    def merge(self, other: Self) -> None:
        """Merge both."""
        self._stash.merge(other._stash)
        self._tallies.merge(other._tallies)

    def finish(self) -> Paired:
        """Rank the rows by one model and then the other, and add up their influences."""
        score, baseline = tallies = self._tallies.finish()
        if not (score.positives and score.negatives):
            return Paired(tallies, math.nan, None)
        # The rows that are ranked halfway take the room of those that were read.
        (rows,), space = self._stash.finish(), self._space
        visit = partial(_with_placements, _Centre.of(score))
        (rows,) = place(score, rows, ("score", 0), visit, Stash, space.expecting(rows.count))
        space, centre = space.expecting(rows.count), _Centre.of(baseline)
        if not self._clustered:
            squares = place(baseline, rows, ("score", 1), partial(_squares, centre), Sums, space)
            return Paired(tallies, _variance(class_rows(score), squares), None)
        plan = partial(ById, _ClusterMoments())
        parts = place(baseline, rows, ("score", 1), partial(_by_cluster, centre), plan, space)
        units, moments = np.sum(parts, axis=0).reshape(2, 3)
        return Paired(tallies, _variance(units.tolist(), moments), int(units[2]))


class _Centre(NamedTuple):
    """What turns the mass above a row into its placement, less the AUC. Negatives come first."""

    scales: Array
    offsets: Array
    per_class: Array

    @classmethod
    def of(cls, tally: Tally) -> "_Centre":
        area, positives, negatives = auc(tally), tally.positives, tally.negatives
        columns = [1 / positives, -1 / negatives], [-area, 1 - area], [1 / negatives, 1 / positives]
        return cls(*map(np.array, columns))

    def placements(self, ranks: Ranks, keys: Array, labels: Array) -> Array:
        values = ranks.above(keys, labels)
        values *= self.scales.take(labels != 0)
        values += self.offsets.take(labels != 0)
        return values

    def influences(self, ranks: Ranks, keys: Array, batch: Batch) -> Array:
        """Return each row's influence on the first model's AUC, less that on this one's."""
        values: Array = batch["placement"] - self.placements(ranks, keys, batch.label)
        values *= self.per_class.take(batch.label != 0)
        if batch.weight is not None:
            values *= batch.weight
        return values


def _with_placements(centre: _Centre, ranks: Ranks, keys: Array, batch: Batch) -> Batch:
    batch["placement"] = centre.placements(ranks, keys, batch.label)
    return batch


def _squares(centre: _Centre, ranks: Ranks, keys: Array, batch: Batch) -> Batch:
    squares = np.square(centre.influences(ranks, keys, batch))
    of_positives = squares * (batch.label != 0)
    return sums(np.array([of_positives.sum(), (squares - of_positives).sum()]))


def _by_cluster(centre: _Centre, ranks: Ranks, keys: Array, batch: Batch) -> Batch:
    kinds = np.where(batch.label != 0, _POSITIVE, _NEGATIVE)
    if batch.weight is not None:
        kinds *= batch.weight > 0
    return Batch(
        {"ids": batch.ids, "influence": centre.influences(ranks, keys, batch), "kind": kinds}
    )


def _variance(units: tuple[int, ...] | list[float], moments: Array) -> float:
    return sum(small_sample_factor(n) * float(m) for n, m in zip(units, moments, strict=True))


class _ClusterMoments:
    def many(self, ids: Array, numbers: Array, batch: Batch, job: Job) -> Array:
        return _moments(_cluster_sums(len(ids), numbers, batch))

    def one(self, id_: Array, rows: Rows, space: Workspace) -> Array:
        return _moments(pour(Sums, [(converting(_as_one), rows)], space).finish()[None])


def _as_one(batch: Batch) -> Batch:
    return sums(_cluster_sums(1, np.zeros(batch.rows, np.intp), batch)[0])


def _cluster_sums(count: int, numbers: Array, batch: Batch) -> Array:
    """Return, for each cluster, its positives' and negatives' rows, and then their influence."""
    cells = 3 * numbers.astype(np.intp) + batch["kind"]
    tables = (np.bincount(cells, values, 3 * count) for values in (None, batch["influence"]))
    return np.hstack([table.reshape(-1, 3)[:, 1:] for table in tables])


def _moments(totals: Array) -> Array:
    """Obuchowski's (1997) three terms, after the number of clusters that each one has."""
    has, (a, b) = totals[:, :2] > 0, totals[:, 2:].T
    return np.array(
        [*has.sum(axis=0), has.any(axis=1).sum(), (a * a).sum(), (b * b).sum(), 2 * (a * b).sum()]
    )
