"""The paired DeLong test, with weights and clusters. docs/statistics.md has the formulas."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from fastroc import _text
from fastroc._types import Array
from fastroc.folds.arguments import WEIGHT_NOISE
from fastroc.folds.intervals import Interval, class_rows, normal_interval, small_sample_factor
from fastroc.folds.measures import Measures
from fastroc.reducers.by_id import Grouper
from fastroc.reducers.tallies import Segment
from fastroc.runtime.spool import Spool
from fastroc.tally.placements import Ranks, place
from fastroc.tally.tally import Tally

UNTESTABLE = "a class has only one row or cluster"


@dataclass(frozen=True, repr=False)
class Comparison:
    """Two models' AUCs on the same rows, and a two-sided test of their difference.

    `difference` is the score's AUC minus the baseline's. `clusters` is None without `cluster=`.
    """

    difference: Interval
    z: float
    p_value: float
    auc: float
    baseline_auc: float
    rows: int
    dropped: int
    clusters: int | None

    def __repr__(self) -> str:
        return (
            f"Comparison(auc={_text.rate(self.auc)}, baseline_auc={_text.rate(self.baseline_auc)}, "
            f"difference={self.difference!r}, p_value={self.p_value:.3g})"
        )


def compare_segment(
    level: float,
    segment: Segment,
    rows: Callable[[], Iterator[list[Array]]],
    share: float,
    *,
    clustered: bool,
) -> Comparison:
    """Compare a segment's two models. Its rows are label, two scores, any weight, any cluster."""
    aucs = [Measures(tally).auc() for tally in segment.tallies]
    difference, variance, clusters = aucs[0] - aucs[1], math.nan, None
    if difference == difference:
        variance, clusters = _variance(segment, aucs, rows(), share, clustered=clustered)
        if (
            segment.tallies[0].weighted
            and max(abs(difference), abs(variance) ** 0.5) < WEIGHT_NOISE
        ):
            difference, variance = 0.0, 0.0 * variance  # Equal models, summed in different orders.
    interval = normal_interval(difference, variance, level, -1.0)
    if interval.std_error == 0:
        z = math.copysign(math.inf, difference) if difference else 0.0
    else:
        z = difference / interval.std_error
    p_value = math.erfc(abs(z) / math.sqrt(2))
    return Comparison(
        interval, z, p_value, aucs[0], aucs[1], segment.rows, segment.dropped, clusters
    )


def _centred(tally: Tally, auc: float, ranks: Ranks, labels: Array) -> Array:
    """Return the share of the other class that each row is ranked rightly against, less the AUC."""
    values = ranks.above_other_class(labels)
    values *= np.array([1 / tally.positives, -1 / tally.negatives]).take(labels != 0)
    values += np.array([-auc, 1 - auc]).take(labels != 0)
    return values


def _variance(
    segment: Segment,
    aucs: list[float],
    rows: Iterator[list[Array]],
    share: float,
    *,
    clustered: bool,
) -> tuple[float, int | None]:
    score, baseline = segment.tallies
    job, weighted = score.job, score.weighted
    per_class = np.array([1 / score.negatives, 1 / score.positives])
    halfway = Spool(job, share / 4)
    clusters: Grouper[Array] = Grouper(job, segment.rows, share / 2)
    squares: list[tuple[float, float]] = []

    def first(ranks: Ranks, columns: list[Array]) -> None:
        labels, others, *rest = columns
        halfway.add([others, labels, _centred(score, aucs[0], ranks, labels), *rest])

    def second(ranks: Ranks, columns: list[Array]) -> None:
        labels, before, *rest = columns
        influence = before - _centred(baseline, aucs[1], ranks, labels)
        influence *= per_class.take(labels != 0)
        if weighted:
            influence *= rest[0]
        if clustered:
            kinds = np.where(labels != 0, np.uint8(1), np.uint8(2))
            clusters.add([rest[-1], influence, kinds * (rest[0] > 0) if weighted else kinds])
        else:
            influence *= influence
            positive = influence * (labels != 0)
            squares.append((float(positive.sum()), float((influence - positive).sum())))

    place(score, ([batch[1], batch[0], *batch[2:]] for batch in rows), first, share / 2)
    place(baseline, halfway.read(), second, share / 2)
    if not clustered:
        sums = map(math.fsum, zip(*squares, strict=True))
        return sum(
            small_sample_factor(n) * s for n, s in zip(class_rows(score), sums, strict=True)
        ), None
    parts = clusters.reduce(lambda ids, *rest: _moments(_sums(len(ids), *rest)), _one_cluster)
    units, moments = np.sum(parts, axis=0).reshape(2, 3).tolist()
    return sum(small_sample_factor(n) * m for n, m in zip(units, moments, strict=True)), int(
        units[2]
    )


def _sums(count: int, numbers: Array, columns: list[Array]) -> Array:
    """Return, for each cluster, its positives' and negatives' rows, and then their influence."""
    influence, kinds = columns
    cells = 3 * numbers.astype(np.intp) + kinds
    tables = [np.bincount(cells, values, 3 * count).reshape(-1, 3) for values in (None, influence)]
    return np.hstack([table[:, 1:] for table in tables])


def _moments(sums: Array) -> Array:
    """Obuchowski's (1997) three terms, after the number of clusters that each one has."""
    has, (a, b) = sums[:, :2] > 0, sums[:, 2:].T
    return np.array(
        [*has.sum(axis=0), has.any(axis=1).sum(), (a * a).sum(), (b * b).sum(), 2 * (a * b).sum()]
    )


def _one_cluster(_: Array, batches: Iterator[list[Array]], __: float) -> Array:
    return _moments(np.sum([_sums(1, np.zeros(len(b[0]), np.intp), b) for b in batches], axis=0))
