"""`Pairs`: the variance of two AUCs' difference. docs/statistics.md has the formulas."""

import math
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from fastroc._types import Array
from fastroc.columns.batch import Batch, Schema
from fastroc.folds.areas import auc
from fastroc.folds.intervals import small_sample_factor
from fastroc.kernels.groups import sum_clusters
from fastroc.kernels.ranks import influences
from fastroc.reducers.by_id import ById
from fastroc.reducers.combining import Sums, sums
from fastroc.reducers.tallies import Tallies
from fastroc.runtime.job import Job, Workspace
from fastroc.runtime.memory import scratch
from fastroc.runtime.reducer import Reducer
from fastroc.runtime.rows import Rows
from fastroc.runtime.shuffle import converting, reduce_rows
from fastroc.runtime.spool import Spool
from fastroc.tally.placements import Ranks, place, ranks_within
from fastroc.tally.tally import Tally, class_rows

_SCORE, _BASELINE = ("score", 0), ("score", 1)


class Paired(NamedTuple):
    """The tallies of a score and a baseline, and the variance of their AUCs' difference."""

    tallies: list[Tally]
    variance: float
    clusters: int | None
    identical: bool  # Whether the two have the same score in every row.


class Pairs(Reducer[Paired]):
    """Reads `label`, two `scores`, `weight` and, if `clustered`, `ids`."""

    def __init__(self, schema: Schema, space: Workspace, *, clustered: bool) -> None:
        row_bytes = (
            1 + sum(t.itemsize for t in schema.score_types) + 8 * (schema.weighted + clustered)
        )
        rows_fit = 2 * row_bytes * (space.rows or math.inf) < space.room
        parts = space.split(rows=1, ranking=1 if rows_fit else 7)  # Else they spill anyway.
        self._space, self._clustered = parts["ranking"], clustered
        self._tallies = Tallies(schema, self._space)
        self._spool = Spool(parts["rows"])
        self._identical = True

    def add(self, batch: Batch) -> None:
        """Tally the rows, and keep them: each must find its rank in both tallies."""
        if self._identical and not np.array_equal(batch[_SCORE], batch[_BASELINE]):
            self._identical = False
        self._spool.add(batch)
        self._tallies.add(batch)

    def settle(self) -> None:
        """Settle both."""
        self._spool.settle()
        self._tallies.settle()

    def merge(self, other: Self) -> None:
        """Merge both."""
        self._identical &= other._identical
        self._spool.merge(other._spool)
        self._tallies.merge(other._tallies)

    def finish(self) -> Paired:
        """Rank the rows by both models, and add up their influences."""
        score, baseline = tallies = self._tallies.finish()
        if math.isnan(auc(score)):
            return Paired(tallies, math.nan, None, self._identical)
        (rows,) = self._spool.finish()
        space = self._space.expecting(rows.count)
        # `place` leaves half of its room to the reducer. Plain sums need none, so ranks take that.
        spaces = space.split(score=1, baseline=2 if self._clustered else 1)
        if (ranks := ranks_within(score, spaces["score"].room)) is None:
            (rows,) = place(score, rows, _SCORE, _with_mass_above, Spool, spaces["baseline"])
        totals = float(score.positives), float(score.negatives), auc(score) - auc(baseline)
        visit = partial(_influences, ranks, totals, self._clustered)
        if not self._clustered:
            squares = place(baseline, rows, _BASELINE, visit, Sums, space)
            return Paired(tallies, _variance(class_rows(score), squares), None, self._identical)
        plan = partial(ById, _ClusterMoments())
        parts = place(baseline, rows, _BASELINE, visit, plan, spaces["baseline"])
        units, moments = np.sum(parts, axis=0).reshape(2, 3)
        return Paired(tallies, _variance(units.tolist(), moments), int(units[2]), self._identical)


def _with_mass_above(ranks: Ranks, batch: Batch) -> Batch:
    batch["above"] = ranks.above(batch[_SCORE], batch.label, np.empty(batch.rows))
    return batch.without(_SCORE)


def _influences(
    score: Ranks | None, totals: tuple[float, ...], clustered: bool, baseline: Ranks, batch: Batch
) -> Batch:
    """Return each row's influence on the difference or, without clusters, their summed squares.

    If `score` is None, the column "above" has its ranks already.
    """
    labels, weights = batch.label, batch.weight
    with scratch() as empty:
        values = (np.empty if clustered else empty)(batch.rows, np.float64)
        if score is None:
            values[:] = batch["above"]
        else:
            score.above(batch[_SCORE], labels, values)
        other = baseline.above(batch[_BASELINE], labels, empty(batch.rows, np.float64))
        squares = influences(values, other, labels, weights, *totals)
    if not clustered:
        return sums(np.array(squares))
    # 1 for a positive, 2 for a negative, and 0 for a row of no weight.
    kinds = (labels == 0).view(np.uint8) + np.uint8(1)
    if weights is not None:
        kinds *= weights > 0
    return Batch({"ids": batch.ids, "influence": values, "kind": kinds})


def _variance(units: tuple[int, ...] | list[float], moments: Array) -> float:
    return sum(small_sample_factor(n) * float(m) for n, m in zip(units, moments, strict=True))


class _ClusterMoments:
    def many(self, ids: Array, numbers: Array, batch: Batch, job: Job) -> Array:
        return _moments(_cluster_sums(len(ids), numbers, batch))

    def one(self, id_: Array, rows: Rows, space: Workspace) -> Array:
        return _moments(reduce_rows(Sums, [(converting(_as_one), rows)], space).finish()[None])


def _as_one(batch: Batch) -> Batch:
    return sums(_cluster_sums(1, np.zeros(batch.rows, np.uint32), batch)[0])


def _cluster_sums(count: int, numbers: Array, batch: Batch) -> Array:
    """Return, for each cluster, its positives' and negatives' rows, and then their influence."""
    table = np.zeros((count, 3, 2))  # The kinds of row are: of no weight, positive and negative.
    sum_clusters(numbers, batch["kind"], batch["influence"], table)
    return table[:, 1:].transpose(0, 2, 1).reshape(count, 4)


def _moments(totals: Array) -> Array:
    """Obuchowski's (1997) three terms, after the number of clusters that each one has."""
    positives, negatives, a, b = totals.T.copy()
    units = map(np.count_nonzero, (positives > 0, negatives > 0, positives + negatives > 0))
    return np.array([*units, (a * a).sum(), (b * b).sum(), 2 * (a * b).sum()])
