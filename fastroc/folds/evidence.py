"""What a sample is too small to show. docs/statistics.md has the reasoning."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fastroc._types import Array
from fastroc.folds import binomial
from fastroc.folds.curve_metric import CurveMetric
from fastroc.folds.intervals import Interval
from fastroc.folds.steps import made_of
from fastroc.tally.tally import Tally, effective_rows, heaviest_rows

CLASSES = ("positives", "negatives")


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
    tally: Tally, metric: CurveMetric, interval: Interval, units: Sequence[float] = (math.inf,) * 2
) -> Interval:
    """Widen an interval that rules out more than a flawless sample could.

    Such a sample may have missed a few positives that rank last, or negatives that rank first.
    With clusters, each class counts as at most so many `units`.
    """
    if math.isnan(interval.low):
        return interval
    tail = (1 - interval.level) / 2
    sign = -1 if metric.lower_is_better else 1  # Times this, higher is better.
    caught = tally.values if metric.by_value and tally.values else tally
    p = binomial.unseen(min(effective_rows(caught)[0], units[0]), tail)
    n = binomial.unseen(min(effective_rows(tally)[1], units[1]), tail)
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
    return covering(interval, [sign * worse, sign * better], metric)


def covering(interval: Interval, values: Sequence[float], metric: CurveMetric) -> Interval:
    """Widen an interval to hold some values, and keep it to those that the metric can take."""
    ends = np.array([interval.low, interval.high, *values])
    # Rounding can leave the estimate itself just outside the span.
    least, most = min(metric.span[0], interval.estimate), max(metric.span[1], interval.estimate)
    low, high = np.clip([np.nanmin(ends), np.nanmax(ends)], least, most).tolist()
    return replace(interval, low=low + 0.0, high=high + 0.0)  # Never -0.0.


def _value_of(tally: Tally, metric: CurveMetric, shares: Array) -> float:
    """Return the metric if each of the tally's classes were shared so among four scores."""
    mass = shares * np.array([[tally.positives], [tally.negatives]], np.float64)
    if metric.of_cells is not None:  # The threshold flags the upper two scores.
        tp, fp = mass[:, :2].sum(axis=1).tolist()
        fn, tn = mass[:, 2:].sum(axis=1).tolist()
        return metric.of_cells.value(tp, fp, fn, tn)
    return metric.value(made_of(np.arange(4, dtype=tally.order.key_type), mass, tally))
