"""Whether a metric rises or falls over time. docs/statistics.md has the method."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastroc._types import Array
from fastroc.folds.evidence import NoInterval
from fastroc.folds.intervals import p_value, reach
from fastroc.results.curve import Curve
from fastroc.results.measuring import measure
from fastroc.results.rows.clustered import variance_of
from fastroc.results.rows.kept import prefetch
from fastroc.results.rows.queries import Replicates
from fastroc.tally.tally import effective_rows

_FEWEST_PERIODS = 3
_LEVEL = 0.95  # Of the intervals that the errors are taken from.


class Trend(NamedTuple):
    """A line through the periods that have an interval: its two ends, and their places."""

    first: int
    last: int
    start: float
    end: float
    p_value: float


def trend_of(curves: Sequence[Curve], times: Array, metric: str, whole: Curve) -> Trend | None:
    """Fit a line to a metric of each period's curve, or return None if too few can be judged."""
    estimates = [found[metric] for found in measure(curves, [metric], _LEVEL)]
    used = [k for k, estimate in enumerate(estimates) if estimate.interval]
    if len(used) < _FEWEST_PERIODS:
        return None
    values, lows, highs = np.array([estimates[k][:3] for k in used], np.float64).T
    # The farther end counts: where a metric jumps at a tie, its interval reaches to one side only.
    variances = (np.maximum(highs - values, values - lows) / reach(_LEVEL)) ** 2
    # A period's own error would be a biased weight: it is smallest where the value is highest.
    weights = np.array([min(effective_rows(curves[k].tally)) for k in used], np.float64)
    places = times[used] - np.average(times[used], weights=weights)
    levers = weights * places / (weights @ places**2)
    slope = float(levers @ values)
    line = np.average(values, weights=weights) + slope * places

    variance, units = float(levers**2 @ variances), math.inf
    if whole.clusters:  # A user's rows lie in many periods.
        try:
            variance = max(variance, _clustered([curves[k] for k in used], levers, metric))
            units = whole.clusters.kept.units().groups
        except NoInterval:
            return None
    # One bad week is no trend, so scatter beyond the errors counts against the line.
    scatter = weights @ (values - line) ** 2 / (weights @ variances) * len(used) / (len(used) - 2)
    z = slope / math.sqrt(variance * max(scatter, 1))
    return Trend(used[0], used[-1], float(line[0]), float(line[-1]), p_value(z, units))


def _clustered(curves: Sequence[Curve], levers: Array, metric: str) -> float:
    asked = [(rows.kept, Replicates(rows.model, metric)) for c in curves if (rows := c.clusters)]
    prefetch(asked)
    return variance_of(levers @ np.array([kept.ask(query).values for kept, query in asked]))
