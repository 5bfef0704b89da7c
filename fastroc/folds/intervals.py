"""Standard errors from each row's influence on a metric. docs/statistics.md has the formulas."""

import functools
import math
from dataclasses import asdict, dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np

from fastroc import _text
from fastroc._types import Array
from fastroc.folds import areas, binomial
from fastroc.folds.matrix_metrics import MatrixMetric
from fastroc.folds.thresholds import Split
from fastroc.kernels.folds import precision_slopes, precision_spread, squared_deviations
from fastroc.tally.slab import Points
from fastroc.tally.tally import Tally, class_rows, effective_rows, effective_sample_size


@dataclass(frozen=True, repr=False)
class Interval:
    """An estimate with its confidence interval.

    For a bootstrap, `replicates` counts those used and `dropped` those that were undefined.
    """

    estimate: float
    low: float
    high: float
    std_error: float
    level: float
    replicates: int | None = None
    dropped: int | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return its attributes as plain values, with None for NaN."""
        return _text.strict_dict({k: v for k, v in asdict(self).items() if v is not None})

    def __repr__(self) -> str:
        estimate, low, high = map(_text.rate, (self.estimate, self.low, self.high))
        lost = f", {self.dropped} undefined replicates dropped" if self.dropped else ""
        return f"Interval({estimate}, {100 * self.level:g}% from {low} to {high}{lost})"


def normal_interval(estimate: float, variance: float, level: float, least: float) -> Interval:
    """Return estimate ± z standard errors, kept between `least` and 1."""
    error = math.sqrt(max(variance, 0.0)) if not math.isnan(variance) else math.nan
    reach = _quantile(level) * error
    return Interval(
        estimate, max(estimate - reach, least), min(estimate + reach, 1.0), error, level
    )


def small_sample_factor(units: float) -> float:
    """Return n / (n - 1), which is undefined for a single unit."""
    return units / (units - 1) if units > 1 else math.nan


def delong(tally: Tally, level: float) -> Interval:
    """Return the interval of the AUC (DeLong, DeLong and Clarke-Pearson 1988)."""
    auc = areas.auc(tally)
    if math.isnan(auc):
        return normal_interval(auc, auc, level, 0.0)
    totals = float(tally.positives), float(tally.negatives)
    parts = tally.fold(functools.partial(_slab_deviations, totals, auc), corners=True)
    variance = sum(
        small_sample_factor(rows) * (math.fsum(part[k] for part in parts) / total / total)
        for k, (rows, total) in enumerate(zip(class_rows(tally), totals, strict=True))
    )
    interval = normal_interval(auc, variance, level, 0.0)
    if math.isnan(variance):
        return interval
    # Rows that were never drawn may rank the other way, even if the classes do not overlap here.
    unseen = binomial.unseen(min(effective_rows(tally)), (1 - level) / 2)
    return replace(interval, low=min(interval.low, 1 - unseen), high=max(interval.high, unseen))


def share_interval(metric: MatrixMetric, split: Split, level: float) -> Interval:
    """Return Clopper and Pearson's interval."""
    assert metric.share is not None
    cells, squares = split.value if metric.by_value and split.value else split[:2]
    if metric.by_value and not split.value:
        return Interval(math.nan, math.nan, math.nan, math.nan, level)
    estimate, (hits, misses) = (
        metric.value(*cells),
        (sum(cells[k] for k in s) for s in metric.share),
    )
    rows = mass = hits + misses
    if squares is not None:
        rows = effective_sample_size(mass, sum(squares[k] for side in metric.share for k in side))
    if not rows > 0:
        return Interval(estimate, math.nan, math.nan, math.nan, level)
    low, high = binomial.bounds(hits * (rows / mass), misses * (rows / mass), (1 - level) / 2)
    return Interval(estimate, low, high, math.sqrt(estimate * (1 - estimate) / rows), level)


def gini_interval(tally: Tally, level: float) -> Interval:
    """Return DeLong's interval, on Gini's scale."""
    auc = delong(tally, level)
    ends = {key: 2 * getattr(auc, key) - 1 for key in ("estimate", "low", "high")}
    return replace(auc, **ends, std_error=2 * auc.std_error)


def precision_interval(tally: Tally, level: float) -> Interval:
    """Return the interval of average precision: the delta method, on the logit scale."""
    estimate = areas.average_precision(tally)
    if not (tally.positives and tally.negatives):
        return normal_interval(estimate, math.nan, level, 0.0)
    slopes = np.array(tally.fold(_slab_slopes, corners=True))
    onward = np.cumsum(slopes[::-1], axis=0)[::-1]
    spread = math.fsum(tally.fold(functools.partial(_slab_spread, onward, estimate), corners=True))
    variance = (
        small_sample_factor(class_rows(tally)[0]) * spread / tally.positives / tally.positives
    )
    plain = normal_interval(estimate, variance, level, 0.0)
    if not (0 < estimate < 1 and plain.std_error > 0):
        return plain
    stretch = math.exp(min(_quantile(level) * plain.std_error / (estimate * (1 - estimate)), 700))
    low, high = (estimate / (estimate + (1 - estimate) * s) for s in (stretch, 1 / stretch))
    return replace(plain, low=low, high=high)


def _quantile(level: float) -> float:
    return -NormalDist().inv_cdf((1 - level) / 2)


def _squares(points: Points) -> tuple[Array, Array]:
    """Return the running Σw² of the positives and of the negatives."""
    slab = points.slab
    if slab.weights is None:
        return points.tp, points.fp
    squares = np.square(slab.weights[:]) if slab.squares is None else slab.squares
    squared = replace(slab, weights=squares).points(0.0, 0.0, np.empty)
    return squared.tp, squared.fp


def _slab_deviations(
    totals: tuple[float, float], auc: float, points: Points
) -> tuple[float, float]:
    of_positives, of_negatives = _squares(points)
    return (
        squared_deviations(of_positives, points.fp, totals[1], 1 - auc),
        squared_deviations(of_negatives, points.tp, totals[0], auc),
    )


def _slab_slopes(points: Points) -> tuple[float, float]:
    return precision_slopes(points.tp, points.fp)


def _slab_spread(onward: Any, estimate: float, points: Points) -> float:
    up, down = onward[points.number].tolist()
    return precision_spread(points.tp, points.fp, *_squares(points), up, down, estimate)
