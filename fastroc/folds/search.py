"""Find the best threshold without listing them all.

Within a stretch of the curve, no point beats the corner made of the stretch's last tp and first
fp. So whole slabs, and then blocks of points, are ruled out by their corners. Nothing is assumed
about how a metric varies with the threshold: precision, for one, goes up and down.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from fastroc._types import Array
from fastroc.errors import InputError
from fastroc.folds.arguments import WEIGHT_NOISE, Limits, as_written, mass_of
from fastroc.folds.matrix_metrics import MatrixMetric, matrix_metric
from fastroc.folds.steps import last_keys, sides
from fastroc.tally.slab import Points, Slab
from fastroc.tally.tally import Tally, remembered

_BLOCK = 64  # Points that are ruled out together.
_SHORTLIST = 32  # Of a plateau, the first so many points and the highest so many are kept.


class Found(NamedTuple):
    """A point of a curve. `key` is its lowest flagged score's, or None if it flags nothing."""

    tp: float
    fp: float
    key: int | None


_ORIGIN = Found(0.0, 0.0, None)


@dataclass(frozen=True)
class Objective:
    """What to make best, within which limits. `swapped` treats the negatives as the positives."""

    metric: MatrixMetric
    limits: Limits
    totals: tuple[Any, Any]  # Floats, or a column of them for each of several curves.
    weighted: bool
    swapped: bool = False

    def merit(self, tp: Array, fp: Array, flagged: Array | None = None, value: Any = None) -> Array:
        """Return the metric, higher being better: -inf outside the limits, NaN if undefined."""
        positives, negatives = self.totals
        with np.errstate(all="ignore"):
            cells = self.metric.cells((tp, fp, positives - tp, negatives - fp), value)
            values = self.metric.formula(*cells)
            flagged = tp + fp if flagged is None else flagged
            noise = WEIGHT_NOISE if self.weighted else 0.0
            allowed = self.limits.allow(tp, fp, flagged, (positives, negatives), noise)
        return np.where(allowed, -values if self.metric.lower_is_better else values, -np.inf)

    def shortlist(self, tp: Array, fp: Array) -> Array:
        """Return the few points, in a curve's order, that floats cannot tell from the best."""
        merit = self.merit(tp, fp)
        top = np.fmax.reduce(merit, initial=-np.inf)
        near = np.flatnonzero((merit >= top - slack(self.metric, top)) & (merit > -np.inf))
        if len(near) > 1:
            near = near[np.diff(tp[near], prepend=-1) > 0]  # Of equal tp, the least fp,
            near = near[np.diff(fp[near], append=np.inf) > 0]  # and of equal fp, the most tp.
        if len(near) <= 2 * _SHORTLIST:
            return near
        highest = near[np.argpartition(-merit[near], _SHORTLIST)[:_SHORTLIST]]
        return np.union1d(near[:_SHORTLIST], highest)

    def promising(self, tp: Array, fp: Array, known: tuple[Array, Array]) -> Array:
        """Return the stretches between these points that may equal them, and those `known`."""
        corner_tp, corner_fp = tp[1:], fp[:-1]
        # A hair above the origin, precision is 1, not undefined: the bound stays generous.
        bound = self.merit(
            np.where(corner_tp + corner_fp > 0, corner_tp, 1e-200), corner_fp, tp[:-1] + fp[:-1]
        )
        keep = bound != -np.inf
        tps, fps = np.concatenate([known[0], tp]), np.concatenate([known[1], fp])
        merit = self.merit(tps, fps)
        top = np.fmax.reduce(merit, initial=-np.inf)
        if top > -np.inf:
            keep &= ~(bound < top - 2 * slack(self.metric, top))
            # On a plateau every bound ties, but the point that will win beats most corners.
            tied = np.flatnonzero(merit == top)
            tied = tied[fps[tied] == fps[tied].min()]
            best_tp, best_fp = tps[tied].max(), fps[tied[0]]
            beaten = (corner_tp <= best_tp) & (corner_fp >= best_fp)
            keep &= ~beaten | ((corner_tp == best_tp) & (corner_fp == best_fp))
        return np.flatnonzero(keep)


def slack(metric: MatrixMetric, value: Any) -> Any:
    """Return how far rounding may have moved a value of this metric."""
    return WEIGHT_NOISE * abs(value) + (1e-14 if metric.difference else 0.0)


def winner(metric: MatrixMetric, cells: Sequence[Sequence[Any]], *, weighted: bool) -> int | None:
    """Return the index of the best (tp, fp, fn, tn), comparing exactly; None if none is defined.

    Of equally good ones, the least fpr wins, then the most tpr, then the first.
    """
    sign = -1 if metric.lower_is_better else 1
    merits = {k: sign * v for k, c in enumerate(cells) if (v := metric.exact(*c)) is not None}
    if not merits:
        return None
    top = max(merits.values())
    floor = top - Fraction(slack(metric, top)) if weighted else top

    def rank(k: int) -> tuple[Fraction, Fraction]:
        tp, fp, fn, tn = map(Fraction, cells[k])
        return fp / (fp + tn or 1), -tp / (tp + fn or 1)

    return min((k for k, merit in merits.items() if merit >= floor), key=rank)


def best_point(
    tally: Tally, metric: MatrixMetric, limits: Limits, *, swapped: bool = False
) -> Found | None:
    """Return the best point within the limits, or None if there is none with a defined value.

    If `swapped`, the metric and the limits take the negatives for the positives.
    """
    if tally.weighted and metric.name in ("npv", "mcc") and _is_lopsided(tally):
        raise InputError(
            f"The best {metric.name} cannot be found: most rows weigh under {WEIGHT_NOISE:g} of "
            "the total, and are lost beside the heaviest. Cap the weights, or use another metric."
        )
    tp, fp = np.array([tally.fp, tally.tp] if swapped else [tally.tp, tally.fp], np.float64)
    positives, negatives = tp[-1], fp[-1]
    goal = Objective(metric, limits, (positives, negatives), tally.weighted, swapped)
    if metric.by_value:
        return _best_by_value(tally, goal, tp, fp)
    ends = goal.shortlist(tp, fp)
    known = tp[ends], fp[ends]
    slabs = goal.promising(tp, fp, known).tolist()
    found = [_ORIGIN] if len(goal.shortlist(tp[:1], fp[:1])) else []
    search = functools.partial(_search_slab, goal, known)
    for more in tally.fold(search, slabs, corners=not swapped):
        found += more
    if not found:
        return None
    tps, fps = np.array([point[:2] for point in found]).T
    found = [found[k] for k in goal.shortlist(tps, fps)]
    cells = [(p.tp, p.fp, positives - p.tp, negatives - p.fp) for p in found]
    index = winner(metric, cells, weighted=tally.weighted)
    if index is None:
        return None
    best = found[index]
    return Found(best.fp, best.tp, best.key) if swapped else best


def _best_by_value(tally: Tally, goal: Objective, tp: Array, fp: Array) -> Found | None:
    """Set the value caught beside the corners of each slab that may win, the likeliest first."""
    metric, values = goal.metric, tally.values
    all_missed = None if values is None else np.array([[0], [0], [values.positives], [0]])
    (at_origin,) = goal.merit(tp[:1], fp[:1], value=all_missed)  # It refuses None.
    assert values is not None
    found = [(at_origin, _ORIGIN)]
    top = np.fmax(at_origin, -np.inf)
    ends = sides(values, last_keys(tally))[0]  # The value's cells at the end of each slab.
    bounds = goal.merit(tp[1:], fp[:-1], tp[:-1] + fp[:-1], ends)
    for number in sorted(tally.with_positives, key=lambda k: -bounds[k]):
        if bounds[number] > -np.inf and bounds[number] >= top - 2 * slack(metric, top):
            ((keys, tps, fps),) = tally.fold(gaining_points, [number], corners=True)
            near = [(k, keys) for k, slab in enumerate(values.slabs) if _overlaps(slab, keys)]
            later = sum(values.map(_value_after, near), np.zeros(len(keys)))
            caught, _, missed, _ = ends[:, number]
            merit = goal.merit(tps, fps, value=(caught - later, 0, missed + later))
            top = np.fmax.reduce(merit, initial=top)
            if len(best := np.flatnonzero(merit >= top - slack(metric, top))):
                k = best[0]
                found.append((merit[k], Found(float(tps[k]), float(fps[k]), int(keys[k]))))
    floor = top - slack(metric, top)
    tied = [point for merit, point in found if merit > -np.inf and merit >= floor]
    return min(tied, key=lambda point: (point.fp, -point.tp), default=None)


def _overlaps(slab: Slab, keys: Array) -> bool:
    return len(keys) > 0 and slab.first <= int(keys[-1]) and slab.last >= int(keys[0])


def _value_after(slab: Slab, _: int, keys: Array) -> Array:
    """Return the value that lies after each key, and not after the last."""
    codes, _rows, weights, _squares = slab.records(int(keys[0]), int(keys[-1]))
    assert weights is not None
    onward = np.append((weights * (codes & 1 == 0))[::-1].cumsum()[::-1], 0)
    return onward[slab.keys_of(codes).searchsorted(keys, "right")]


def gaining_points(points: Points) -> tuple[Array, Array, Array]:
    """Return the keys, tp and fp of the points that gain a positive. No other can be best."""
    gains = np.flatnonzero(points.tp[1:] > points.tp[:-1])
    return points.keys[gains], points.tp[gains + 1], points.fp[gains + 1]


def lowest_within(tally: Tally, limits: Limits) -> Found | None:
    """Without positives: return the point that flags the most within the limits."""
    most = as_written(limits.max_fpr or 0) * Fraction(tally.negatives)
    if limits.max_flagged is not None:
        most = min(most, mass_of(limits.max_flagged, tally.negatives))
    mass = Limits(max_flagged=float(most) if tally.weighted else int(most))
    return best_point(tally, matrix_metric("recall"), mass, swapped=True)


@remembered
def _is_lopsided(tally: Tally) -> bool:
    """Say whether most rows are so light that fn and tn, found by subtraction, lose them."""
    least = WEIGHT_NOISE * (tally.positives + tally.negatives)
    light = tally.map(_light_records, [(k, least) for k in range(len(tally.slabs))])
    return 2 * sum(light) > sum(slab.size for slab in tally.slabs)


def _light_records(slab: Slab, _: int, least: float) -> int:
    return int(np.count_nonzero(np.asarray(slab.records().weights) < least))


def _search_slab(goal: Objective, known: tuple[Array, Array], points: Points) -> list[Found]:
    """Return a slab's shortlist of points."""
    # Corners are enough, since a point that adds only negatives loses to the one before it. But
    # that one may be the origin, where some metrics are undefined: then every point is needed.
    if not points.tp[1] and not goal.swapped:
        points = points.slab.points(points.tp[0], points.fp[0], np.empty, points.number)
    tp, fp = (points.fp, points.tp) if goal.swapped else (points.tp, points.fp)
    last = len(tp) - 1
    if last <= 8 * _BLOCK:
        picks = np.arange(1, last + 1)
    else:
        edges = np.append(np.arange(0, last, _BLOCK), last)
        starts = edges[goal.promising(tp[edges], fp[edges], known)]
        picks = (starts[:, None] + np.arange(1, _BLOCK + 1)).ravel()
        picks = picks[picks <= last]
    if not len(picks):
        return []
    picks = picks[goal.shortlist(tp[picks], fp[picks])]
    return list(map(Found, tp[picks].tolist(), fp[picks].tolist(), points.keys[picks - 1].tolist()))
