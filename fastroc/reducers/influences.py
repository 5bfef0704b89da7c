"""The exact variance of an AUC, or of two AUCs' difference. docs/statistics.md has the formulas."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fastroc._types import Array
from fastroc.columns.batch import Batch, Name
from fastroc.folds.areas import auc
from fastroc.folds.intervals import small_sample_factor
from fastroc.kernels.groups import sum_clusters
from fastroc.kernels.ranks import influences
from fastroc.reducers.by_id import ById
from fastroc.reducers.combining import Sums, sums
from fastroc.runtime.job import Job, Workspace
from fastroc.runtime.memory import scratch
from fastroc.runtime.rows import Rows, without
from fastroc.runtime.shuffle import converting, reduce_rows
from fastroc.runtime.spool import Spool
from fastroc.tally.placements import Ranks, place, ranks_within
from fastroc.tally.tally import Tally, class_rows


class _Plan(NamedTuple):
    """What turns ranks into influences. Without a `first` model, the second is tested by itself."""

    first: Name | None
    first_ranks: Ranks | None  # If they do not fit, the rows have a column "above" instead.
    second: Name
    totals: tuple[float, float, float]  # The positives, the negatives and the AUCs' difference.


def auc_variance(
    tallies: Sequence[Tally],
    models: Sequence[int],
    rows: Rows,
    space: Workspace,
    *,
    clustered: bool,
) -> tuple[float, int | None]:
    """Return DeLong's variance for one model, or for the difference of two.

    If the rows are `clustered`, return Obuchowski's, with the number of clusters.
    """
    (rows,) = without([rows], ["random_group"])
    # `place` leaves half of its room to the reducer. Plain sums need none, so ranks take that.
    spaces = space.split(first=1, second=2 if clustered else 1)
    second, first, first_ranks, first_auc = tallies[models[-1]], None, None, 1.0
    if len(models) == 2:
        first, tally = ("score", models[0]), tallies[models[0]]
        first_ranks, first_auc = ranks_within(tally, spaces["first"].room), auc(tally)
        if first_ranks is None:
            visit = partial(_with_mass_above, first)
            (rows,) = place(tally, rows, first, visit, Spool, spaces["second"])
    free = spaces["second"] if first_ranks is None else space.less(first_ranks.nbytes)
    totals = float(second.positives), float(second.negatives), first_auc - auc(second)
    plan = _Plan(first, first_ranks, ("score", models[-1]), totals)
    if not clustered:
        squares = place(second, rows, plan.second, partial(_influences, plan), Sums, space)
        return _variance(class_rows(second), squares), None
    by_cluster = partial(ById, _ClusterMoments())
    parts = place(second, rows, plan.second, partial(_influences, plan), by_cluster, free)
    units, moments = np.sum(parts, axis=0).reshape(2, 3)
    return _variance(units.tolist(), moments), int(units[2])


def _with_mass_above(score: Name, ranks: Ranks, batch: Batch) -> Batch:
    batch["above"] = ranks.above(batch[score], batch.label, np.empty(batch.rows))
    return batch.without(score)


def _influences(plan: _Plan, ranks: Ranks, batch: Batch) -> Batch:
    """Return each row's influence on the difference or, without clusters, their summed squares."""
    labels, weights = batch.label, batch.weight
    with scratch() as empty:
        values = (np.empty if "cluster" in batch else empty)(batch.rows, np.float64)
        if plan.first is None:  # A perfect model has no variance, so it can stand in.
            np.multiply(labels == 0, plan.totals[0], out=values)
        elif plan.first_ranks is None:
            values[:] = batch["above"]
        else:
            plan.first_ranks.above(batch[plan.first], labels, values)
        other = ranks.above(batch[plan.second], labels, empty(batch.rows, np.float64))
        squares = influences(values, other, labels, weights, *plan.totals)
    if "cluster" not in batch:
        return sums(np.array(squares))
    # 1 for a positive, 2 for a negative, and 0 for a row of no weight.
    kinds = (labels == 0).view(np.uint8) + np.uint8(1)
    if weights is not None:
        kinds *= weights > 0
    return Batch({"ids": batch["cluster"], "influence": values, "kind": kinds})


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
