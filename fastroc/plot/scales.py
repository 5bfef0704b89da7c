"""Axes that may be warped, and a curve's points, thinned on the axes that are drawn."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from fastroc._types import Array
from fastroc.folds.matrix_metrics import matrix_metric
from fastroc.folds.thinning import Thinned, thin
from fastroc.plot.series import Series
from fastroc.results.curve import Curve
from fastroc.results.decisions.sweep import Sweep
from fastroc.tally.slab import Points

# No point that is left out lies further than this share of the axes from one that is drawn.
TOLERANCE = 1e-3


@dataclass(frozen=True)
class Scale:
    """An axis from `low` to `high`, linear unless it has a `warp`."""

    low: float = 0.0
    high: float = 1.0
    warp: Callable[[Array], Array] | None = None

    def place(self, values: Array) -> Array:
        """Return where values fall along the axis, from 0 to 1."""
        warp = self.warp or np.asarray
        low, high = warp(np.array([self.low, self.high])) / 2  # Halves cannot overflow.
        inside = np.clip(values.astype(np.float64), self.low, self.high)
        places: Array = (warp(inside) / 2 - low) / (high - low or 1)
        return places


def probit(rates: Array) -> Array:
    """Return the normal quantiles of rates. Those of 0 and 1 are far off, but finite."""
    inside = np.clip(rates, 1e-15, 1 - 1e-15)
    return np.reshape([NormalDist().inv_cdf(r) if r == r else r for r in inside.flat], inside.shape)


def unprobit(quantiles: Array) -> Array:
    """Undo `probit`."""
    return np.reshape([NormalDist().cdf(z) for z in np.ravel(quantiles)], np.shape(quantiles))


def values_of(name: str, totals: tuple[float, float], points: Sequence[Array]) -> Array:
    """Return "threshold" or a matrix metric, at each of some points."""
    tp, fp, scores = points
    if name == "threshold":
        return scores
    with np.errstate(all="ignore"):
        values: Array = matrix_metric(name).formula(tp, fp, totals[0] - tp, totals[1] - fp)
    return values


def thinned(
    curve: Curve, axes: Sequence[tuple[str, Scale]], tolerance: float = TOLERANCE
) -> Thinned:
    """Return a curve's points, thinned in the space of these axes."""
    totals = float(curve.positives), float(curve.negatives)
    return thin(curve.tally, functools.partial(_project, axes, totals), tolerance)


def coordinates(series: Series, axes: Sequence[tuple[str, Scale]]) -> list[Array]:
    """Return the values to draw along each axis."""
    model = series.model
    if not isinstance(model, Curve):
        each = model.values() if isinstance(model, Sweep) else [model]
        return [np.array([point.rate(name) for point in each]) for name, _ in axes]
    points = thinned(model, axes, TOLERANCE * (5 if series.name is None else 1))
    return [values_of(name, (model.positives, model.negatives), points) for name, _ in axes]


def bent(x: Array, y: Array, scales: tuple[Scale, Scale]) -> tuple[Array, Array]:
    """Add points along long segments, which are straight in rates but curved on warped axes."""
    if not any(scale.warp for scale in scales):
        return x, y
    steps = np.arange(len(x), dtype=np.float64)
    for _ in range(48):  # Each round halves the long segments.
        xs, ys = (np.interp(steps, np.arange(len(x)), values) for values in (x, y))
        across = abs(np.diff(scales[0].place(xs)))
        up = abs(np.diff(scales[1].place(ys)))
        long = (np.hypot(across, up) > 0.02) & (np.minimum(across, up) > TOLERANCE / 2)
        if not long.any():
            break
        steps = np.union1d(steps, (steps[:-1] + steps[1:])[long] / 2)
    return xs, ys


def _project(
    axes: Sequence[tuple[str, Scale]], totals: tuple[float, float], *points: Array
) -> list[Array]:
    return [scale.place(values_of(name, totals, points)) for name, scale in axes]


def _outer_keys(points: Points) -> Array:
    return np.concatenate([points.keys[:2], points.keys[-2:]])


def score_range(curve: Curve) -> Scale:
    """Return the range of the finite scores."""
    tally = curve.tally
    numbers = range(len(tally.slabs))
    # Only the outermost score at each end can be infinite, so two from each end are enough.
    outer = tally.fold(_outer_keys, sorted({*numbers[:2], *numbers[-2:]}))
    scores = tally.order.scores(np.concatenate(outer)).astype(np.float64) if outer else np.empty(0)
    finite = np.clip(scores[np.isfinite(scores)], -1e300, 1e300)
    return Scale(finite.min(), finite.max()) if len(finite) else Scale()
