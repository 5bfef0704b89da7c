"""What a sample is too small to show. docs/statistics.md has the reasoning."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fastroc._types import Array
from fastroc.folds import binomial
from fastroc.folds.arguments import WEIGHT_NOISE
from fastroc.folds.curve_metric import CurveMetric
from fastroc.folds.intervals import Interval
from fastroc.folds.replicates import Measured
from fastroc.folds.steps import by_value, coarse, made_of
from fastroc.folds.thresholds import split_at
from fastroc.tally.slab import Points
from fastroc.tally.tally import Tally, class_rows, effective_rows, heaviest_rows

CLASSES = ("positives", "negatives")
_ROWS = math.inf, math.inf  # The clusters of each class, if every row is independent.
_FAVOURITE = 0.25  # If this share of replicates pick one threshold, few are near enough to matter.


class NoInterval(Exception):
    """Says why the rows give no interval."""


def unresolved(tally: Tally, metric: CurveMetric, level: float) -> str | None:
    """Say why a metric has no interval, if a class has too few rows for its rate."""
    if metric.resolves is None:
        return None
    side, share = metric.resolves
    rows = effective_rows(tally)[side]
    needed = binomial.rows_needed(share, (1 - level) / 2)
    if rows >= needed or not rows:
        return None
    enough = "no number is enough" if math.isinf(needed) else f"it takes {math.ceil(needed):,}"
    return f"{_counted(tally, side)} are too few to resolve a rate of {share:.3g}; {enough}"


def under_one_row(tally: Tally, metric: CurveMetric) -> str | None:
    """Say so if a metric's rate is less than one row of its class."""
    if metric.resolves is None or metric.needs(tally):
        return None
    side, share = metric.resolves
    if not (share and 0 < share * effective_rows(tally)[side] < 1 - 1e-9):
        return None
    less = f"a rate of {share:.3g} is less than one of the {_counted(tally, side)}"
    return f"rests on a single extreme score: {less}. Score more rows"


def rows_of_class(count: float, side: int, *, weighted: bool) -> str:
    """Say how many rows one of the `CLASSES` has or, if they are weighted, is worth."""
    noun = f"effective {CLASSES[side]}" if weighted else CLASSES[side]
    return f"{int(count):,} {noun}"


def _counted(tally: Tally, side: int) -> str:
    return rows_of_class(effective_rows(tally)[side], side, weighted=tally.weighted)


def never_certain(
    tally: Tally, metric: CurveMetric, interval: Interval, clusters: Sequence[float] = _ROWS
) -> Interval:
    """Widen an interval that rules out more than a flawless sample could.

    Such a sample may have missed a few positives that rank last, or negatives that rank first.
    With `clusters`, each class has so many.
    """
    if math.isnan(interval.low):
        return interval
    sign = -1 if metric.lower_is_better else 1  # Times this, higher is better.
    caught = tally.values if metric.by_value and tally.values else tally
    # If nothing shows how the rows of a cluster agree, they may do so wholly.
    units = _ROWS if interval.std_error > WEIGHT_NOISE else clusters
    p, n = _unseen_shares(tally, metric, interval.level, units)
    # The shares of the positives, and then of the negatives, at four scores from high to low.
    positives_last = np.array([[0, 1 - p, 0, p], [0, 0, 1, 0]])
    negatives_first = np.array([[0, 1, 0, 0], [n, 0, 1 - n, 0]])
    all_wrong = np.array([[0, 0, 1, 0], [0, 1, 0, 0]])
    flawed = [positives_last, negatives_first]
    nearly_right = [sign * _value_of(tally, metric, shares) for shares in flawed]
    nearly_wrong = [sign * _value_of(tally, metric, shares[:, ::-1]) for shares in flawed]

    worse, better = sorted([sign * interval.low, sign * interval.high])
    if caught is not tally:  # Amounts are skewed: one more, as large as any, may have been missed.
        worse *= caught.positives / (caught.positives + heaviest_rows(caught)[0])
    worse = np.fmin.reduce([worse, *nearly_right])
    # Some metrics have their worst value elsewhere than at a ranking that is all wrong.
    if sign * interval.estimate >= sign * _value_of(tally, metric, all_wrong):
        better = np.fmax.reduce([better, *nearly_wrong])
    interval = beyond_ties(tally, metric, interval, clusters)
    return covering(interval, [sign * worse, sign * better], metric)


def beyond_ties(
    tally: Tally, metric: CurveMetric, interval: Interval, clusters: Sequence[float] = _ROWS
) -> Interval:
    """Widen an interval if most of a class is tied, or on one side of the metric's threshold.

    Such rows show too little of how the class varies. It may have a few more, which were never
    drawn, that rank first or last.
    """
    if math.isnan(interval.low):
        return interval
    if metric.threshold is None and not may_hide_rows(tally, metric, interval, clusters):
        return interval
    seen = _seen_shares(tally, metric)
    tied = seen.max(axis=1)
    # A class that is all tied does not show how the rows of a cluster agree.
    units = np.where(tied > 1 - WEIGHT_NOISE, clusters, math.inf).tolist()
    unseen = _unseen_shares(tally, metric, interval.level, units)
    moved = []
    for side, end in itertools.product(np.flatnonzero(tied > 0.5), (0, -1)):
        shares = seen.copy()
        shares[side] *= 1 - unseen[side]
        shares[side, end] = unseen[side]
        moved.append(_value_of(tally, metric, shares))
    rounding = interval.estimate - _value_of(tally, metric, seen)  # Coarse steps move a metric.
    return covering(interval, [value + rounding for value in moved], metric)


def may_hide_rows(
    tally: Tally, metric: CurveMetric, interval: Interval, clusters: Sequence[float]
) -> bool:
    """Say whether most of a class has one score, and the interval is narrow enough to mind.

    The quickest checks come first, since every slice of a job may ask.
    """
    if not _has_ties(tally):
        return False
    unseen = max(_unseen_shares(tally, metric, interval.level, clusters))
    if interval.high - interval.low > 2 * unseen:
        return False
    # A tie lies within one slab. Only for the negatives must that slab be sorted.
    positives = tally.fold(_heaviest_positive_tie, tally.with_positives, corners=True)
    crowded = [k for k, slab in enumerate(tally.slabs) if slab.negatives > tally.negatives / 2]
    negatives = tally.fold(_heaviest_negative_tie, crowded)
    return bool(
        max(positives, default=0) > tally.positives / 2
        or max(negatives, default=0) > tally.negatives / 2
    )


def jumps(tally: Tally, metric: CurveMetric, replicates: Measured) -> bool:
    """Say whether a metric at a rate hangs on which side of that rate a tie falls."""
    if metric.resolves is None or replicates.points is None or not _has_ties(tally):
        return False
    favourite = np.bincount(replicates.points).max() / len(replicates.points)
    return bool(_FAVOURITE <= favourite < 1)


def across_jump(replicates: Array, level: float) -> list[float]:
    """Return the ends of the interval of a metric that `jumps`.

    Two chances multiply in a replicate: that the tie falls on the truth's side, and that the
    value there reaches the truth. So the tail is that of their product, as in Fisher's method.
    """
    from scipy.special import gammainccinv

    tail = math.exp(-gammainccinv(2, (1 - level) / 2))
    return list(np.nanquantile(replicates, [tail, 1 - tail]).tolist())


def covering(interval: Interval, values: Sequence[float], metric: CurveMetric) -> Interval:
    """Widen an interval to hold some values, and keep it to those that the metric can take."""
    ends = np.array([interval.low, interval.high, *values])
    # Rounding can leave the estimate itself just outside the span.
    least, most = min(metric.span[0], interval.estimate), max(metric.span[1], interval.estimate)
    low, high = np.clip([np.nanmin(ends), np.nanmax(ends)], least, most).tolist()
    return replace(interval, low=low + 0.0, high=high + 0.0)  # Never -0.0.


def _heaviest_positive_tie(points: Points) -> float:
    return float((points.tp[1:] - points.tp[:-1]).max())


def _heaviest_negative_tie(points: Points) -> float:
    return float((points.fp[1:] - points.fp[:-1]).max())


def _has_ties(tally: Tally) -> bool:
    """Say whether so many rows repeat a score that most of a class could share one."""
    rows = class_rows(tally)
    repeats = sum(rows) - tally.offsets[-1]
    return repeats > 0 and repeats + 1 > min(rows) / 2


def _unseen_shares(
    tally: Tally, metric: CurveMetric, level: float, units: Sequence[float]
) -> list[float]:
    """Return the share of each class that its rows, as at most so many units, can have missed."""
    caught = tally.values if metric.by_value and tally.values else tally
    rows = effective_rows(caught)[0], effective_rows(tally)[1]
    return [binomial.unseen(min(pair), (1 - level) / 2) for pair in zip(rows, units, strict=True)]


def _seen_shares(tally: Tally, metric: CurveMetric) -> Array:
    """Return each class's shares at the steps that a metric sees, between two empty steps."""
    if metric.of_cells is not None:
        split = split_at(tally, metric.threshold)
        cells = metric.of_cells.cells(split.cells, split.value.cells if split.value else None)
        mass = np.array([cells[::2], cells[1::2]], np.float64)
    elif metric.by_value and tally.values:
        mass = by_value(coarse(tally), tally.values).mass
    else:
        mass = coarse(tally).mass
    totals = mass.sum(axis=1, keepdims=True)
    return np.pad(mass / np.where(totals > 0, totals, 1), [(0, 0), (1, 1)])


def _value_of(tally: Tally, metric: CurveMetric, shares: Array) -> float:
    """Return the metric if each of the tally's classes were shared so among some scores."""
    mass = shares * np.array([[tally.positives], [tally.negatives]], np.float64)
    if metric.of_cells is not None:  # The threshold flags the upper two of four scores.
        tp, fp = mass[:, :2].sum(axis=1).tolist()
        fn, tn = mass[:, 2:].sum(axis=1).tolist()
        return metric.of_cells.value(tp, fp, fn, tn)
    keys = np.arange(shares.shape[1], dtype=tally.order.key_type)
    return metric.value(made_of(keys, mass, tally))
