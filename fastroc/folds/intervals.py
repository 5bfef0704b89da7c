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
from fastroc.folds.binomial import Side
from fastroc.folds.matrix_metrics import MatrixMetric
from fastroc.folds.thresholds import Split
from fastroc.kernels.folds import precision_moments, squared_deviations
from fastroc.tally.slab import Points
from fastroc.tally.tally import Tally, class_rows, effective_rows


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

    def to_dict(self, *, flat: bool = False) -> dict[str, Any]:
        """Return its attributes as plain values, with None for NaN."""
        given = {name: value for name, value in asdict(self).items() if value is not None}
        return _text.strict_dict(given, flat=flat)

    def __repr__(self) -> str:
        estimate, low, high = map(_text.rate, (self.estimate, self.low, self.high))
        lost = f", {self.dropped} undefined replicates dropped" if self.dropped else ""
        return f"Interval({estimate}, {100 * self.level:g}% from {low} to {high}{lost})"


def reach(level: float, units: float = math.inf) -> float:
    """Return how many standard errors an interval spans on either side.

    An error that was measured over few independent `units` is itself uncertain, and a little small.
    """
    if math.isinf(units):
        return -NormalDist().inv_cdf((1 - level) / 2)
    from scipy.special import stdtrit

    return float(-stdtrit(units - 1, (1 - level) / 2) * math.sqrt(small_sample_factor(units)))


def p_value(z: float, units: float = math.inf) -> float:
    """Return the two-sided p-value that agrees with `reach`."""
    if math.isinf(units):
        return math.erfc(abs(z) / math.sqrt(2))
    from scipy.special import stdtr

    return float(2 * stdtr(units - 1, -abs(z) / math.sqrt(small_sample_factor(units))))


def plain_interval(
    estimate: float,
    variance: float,
    level: float,
    span: tuple[float, float] = (-math.inf, math.inf),
    units: float = math.inf,
) -> Interval:
    """Return the interval that is symmetric, but for being kept within a span."""
    error = math.sqrt(max(variance, 0.0)) if not math.isnan(variance) else math.nan
    margin = reach(level, units) * error
    low, high = max(estimate - margin, span[0]), min(estimate + margin, span[1])
    return Interval(estimate, low, high, error, level)


def skewed_interval(
    estimate: float,
    variance: float,
    level: float,
    span: tuple[float, float] = (0.0, 1.0),
    units: float = math.inf,
) -> Interval:
    """Return the interval that is symmetric in the logit of a span, or the log of an open one."""
    plain = plain_interval(estimate, variance, level, span, units)
    least, most = span
    if not (-math.inf < least < estimate < most and plain.std_error > 0):
        return plain
    above, below = estimate - least, most - estimate
    margin = reach(level, units) * plain.std_error * (1 / above + 1 / below)
    stretch = math.exp(min(margin, 700))  # Much more would overflow.
    if math.isinf(most):
        low, high = above / stretch, above * stretch
    else:
        low, high = ((most - least) * above / (above + below * s) for s in (stretch, 1 / stretch))
    return replace(plain, low=least + low, high=least + high)


def small_sample_factor(units: float) -> float:
    """Return n / (n - 1), which is undefined for a single unit."""
    return units / (units - 1) if units > 1 else math.nan


def delong(tally: Tally, level: float) -> Interval:
    """Return the interval of the AUC (DeLong, DeLong and Clarke-Pearson 1988)."""
    auc = areas.auc(tally)
    if math.isnan(auc):
        return plain_interval(auc, auc, level)
    totals = float(tally.positives), float(tally.negatives)
    parts = tally.fold(functools.partial(_slab_deviations, totals, auc), corners=True)
    variance = sum(
        small_sample_factor(rows) * (math.fsum(part[k] for part in parts) / total / total)
        for k, (rows, total) in enumerate(zip(class_rows(tally), totals, strict=True))
    )
    return never_separated(skewed_interval(auc, variance, level), min(effective_rows(tally)))


def never_separated(auc: Interval, units: float, span: tuple[float, float] = (0, 1)) -> Interval:
    """Widen an AUC's interval, since rows that were never drawn may rank the other way."""
    if math.isnan(auc.low):
        return auc
    unseen = binomial.unseen(units, (1 - auc.level) / 2) * (span[1] - span[0])
    return replace(auc, low=min(auc.low, span[1] - unseen), high=max(auc.high, span[0] + unseen))


def share_interval(
    metric: MatrixMetric, split: Split, level: float, design_effect: float = 1.0
) -> Interval:
    """Return Clopper and Pearson's interval. Clusters multiply the variance by a design effect."""
    assert metric.share is not None
    if (counted := split.value if metric.by_value else split) is None:
        return Interval(math.nan, math.nan, math.nan, math.nan, level)
    estimate = metric.value(*counted.cells)
    hits, misses = (counted.side(cells).clustered(design_effect) for cells in metric.share)
    if not hits.squares + misses.squares > 0:
        return Interval(estimate, math.nan, math.nan, math.nan, level)
    low, high = binomial.bounds(hits, misses, (1 - level) / 2)
    return Interval(estimate, low, high, math.sqrt(share_variance(hits, misses)), level)


def share_variance(hits: Side, misses: Side) -> float:
    """Return the variance of a share, by the delta method."""
    mass = hits.mass + misses.mass
    spread = (misses.mass / mass) ** 2 * hits.squares + (hits.mass / mass) ** 2 * misses.squares
    return float(spread / mass / mass)


def precision_interval(tally: Tally, level: float) -> Interval:
    """Return the interval of average precision: the delta method, on the logit scale."""
    estimate = areas.average_precision(tally)
    if not (tally.positives and tally.negatives):
        return plain_interval(estimate, math.nan, level)
    moments = tally.fold(functools.partial(_slab_moments, estimate), corners=True)
    slopes, squares, first, second = np.transpose(moments[::-1])
    # A row also moves the precision in every slab below its own, which shifts its influence.
    shift = np.cumsum(slopes, axis=1) - slopes
    spread = float(np.sum(second + shift * (2 * first + shift * squares)))
    factor = small_sample_factor(class_rows(tally)[0])
    variance = factor * spread / tally.positives / tally.positives
    return skewed_interval(estimate, variance, level)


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


def _slab_moments(estimate: float, points: Points) -> Array:
    moments = np.empty((2, 4))
    precision_moments(points.tp, points.fp, *_squares(points), estimate, moments)
    return moments
