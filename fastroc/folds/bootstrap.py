"""The Poisson bootstrap. A replicate is the curve's steps with redrawn masses."""

import functools
import math

import numpy as np

from fastroc._types import Array
from fastroc.folds import calibration, evidence
from fastroc.folds import steps as cutting
from fastroc.folds.curve_metric import CurveMetric
from fastroc.folds.intervals import Interval
from fastroc.folds.replicates import Curves, Measured
from fastroc.folds.steps import Steps
from fastroc.runtime.threads import check_interrupt, parallel_map
from fastroc.tally.tally import Tally

_DRAWS_AT_ONCE = 1 << 15  # They stay in cache. Changing this changes what a seed draws.
_SCOUTS = 64  # Replicates that only show where a best threshold may fall.


def bootstrap(tally: Tally, metric: CurveMetric, count: int, level: float, seed: int) -> Interval:
    """Return a metric's percentile interval."""
    estimate = metric.value(tally)
    if math.isnan(estimate) or metric.not_redrawn or evidence.unresolved(tally, metric, level):
        return Interval(estimate, math.nan, math.nan, math.nan, level, 0, count)
    replicates = _replicates(tally, metric, estimate, count, seed)
    values, _, lows = replicates
    defined, tail = values[~np.isnan(values)], (1 - level) / 2
    low = high = error = math.nan
    if len(defined) > 1:
        low, high = np.quantile(defined, [tail, 1 - tail]).tolist()
        if evidence.jumps(tally, metric, replicates):
            low, high = evidence.across_jump(defined, level)
        error = float(defined.std(ddof=1))
        if lows is not None:
            low = min(low, float(np.quantile(np.fmax(lows, 0), tail)))
        if metric.never_below and metric.never_below.interval:
            low = metric.never_below.interval(tally, level).low
    interval = Interval(estimate, low, high, error, level, len(defined), count - len(defined))
    return evidence.never_certain(tally, metric, interval)


def _replicates(
    tally: Tally, metric: CurveMetric, estimate: float, count: int, seed: int
) -> Measured:
    """Choose the steps that suit a metric, and redraw them."""
    draw = functools.partial(redrawn, tally, metric, seed)
    if metric.threshold is not None:
        return draw(cutting.either_side(tally, tally.order.last_flagged(metric.threshold)), count)
    steps = cutting.with_runs_joined(cutting.coarse(tally))
    if not cutting.is_coarsened(tally):
        return draw(steps, count)
    sample = undrawn(tally, metric, steps)
    if sample.points is None:  # An area: coarse steps move it, but all its replicates alike.
        values = draw(steps, count).values
        least = min(np.fmin.reduce(values), 0)
        most = 1 if np.fmax.reduce(values, initial=estimate) <= 1 else np.inf  # A share stays one.
        return Measured(np.clip(values + (estimate - sample.values[0]), least, most))

    # A few replicates show where the best threshold falls. That stretch is then cut finely.
    scouts = draw(steps, _SCOUTS)
    assert scouts.points is not None
    points = np.append(scouts.points[~np.isnan(scouts.values)], sample.points)
    margin = 2 + int(np.ptp(points)) // 2
    steps = cutting.close_up(tally, steps, max(points.min() - margin, 0), points.max() + margin)
    return draw(cutting.with_runs_joined(steps), count)


def seeded(seed: int | list[int]) -> np.random.RandomState:
    """Return random numbers that, unlike a Generator's, are the same in every version of NumPy."""
    return np.random.RandomState(np.random.PCG64(seed))


def redrawn(tally: Tally, metric: CurveMetric, seed: int, steps: Steps, count: int) -> Measured:
    """Redraw a mass W with squares Q as (Q / W) · Poisson(W² / Q)."""
    values = tally.values if metric.by_value else None
    keys, mass, squares = steps if values is None else cutting.by_value(steps, values)
    with np.errstate(all="ignore"):
        scales = np.where(squares > 1e-290, squares / mass, mass)  # Tiny squares underflow.
        means = np.nan_to_num(mass / scales)
    if tally.weighted or values:  # The order of summing weights must not choose the sampler.
        means = means.astype(np.float32)
        scales = np.divide(mass, means, out=scales, where=means > 0)
    size = max(_DRAWS_AT_ONCE // len(keys), 1)
    sample = Curves.of(mass[None])

    def some(start: int) -> Measured:
        check_interrupt()
        drawn = (
            seeded([seed, start]).poisson(means, (min(size, count - start), *means.shape)) * scales
        )
        return measured(tally, metric, keys, Curves.of(drawn, sample))

    threads = tally.job.threads if metric.replicated or len(keys) > 1000 else 1
    return Measured.joined(parallel_map(some, range(0, count, size), threads))


def undrawn(tally: Tally, metric: CurveMetric, steps: Steps) -> Measured:
    """Measure a tally's own steps, as a single curve."""
    return measured(tally, metric, steps.keys, Curves.of(steps.mass[None]))


def measured(tally: Tally, metric: CurveMetric, keys: Array, curves: Curves) -> Measured:
    """Measure curves like a tally's, whose steps end at these keys."""
    if metric.reads_scores:
        curves = curves._replace(chances=calibration.clipped_chances(tally.order, keys))
    with np.errstate(all="ignore"):
        if metric.replicated is not None:
            return metric.replicated(curves)
        if metric.of_cells is not None:
            flagged = [int(tally.order.flags(tally.order.scores(keys), metric.threshold).sum())]
            values = curves.of_cells(metric.of_cells, curves.tp[:, flagged], curves.fp[:, flagged])
            return Measured(values[:, 0])
    masses = (np.diff(pair) for pair in zip(curves.tp, curves.fp, strict=True))
    return Measured(np.array([metric.value(cutting.made_of(keys, mass, tally)) for mass in masses]))
