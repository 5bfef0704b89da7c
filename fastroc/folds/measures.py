"""The numbers of one tally. Arguments are trusted, and what is undefined is quietly NaN."""

import bisect
import functools
import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from fastroc._types import Array
from fastroc.folds.arguments import Limits, as_written
from fastroc.folds.metrics import matrix_metric
from fastroc.folds.search import best_point
from fastroc.kernels.folds import precision_sum
from fastroc.kernels.geometry import upper_hull
from fastroc.tally.keys import least_flagged, to_keys
from fastroc.tally.slab import Points
from fastroc.tally.tally import Tally

# A weighted point that is this near a hull's edge, relative to its coordinates, is on it.
HULL_NOISE = 1e-14


class Corners(NamedTuple):
    """The hull's vertices as counts. `keys[k]` belongs to vertex k + 1."""

    tp: list[Any]
    fp: list[Any]
    keys: Array


class Measures:
    """Folds over a tally. Those that touch every slab are done once."""

    def __init__(self, tally: Tally) -> None:
        self.tally: Tally = tally
        self._precision: float | None = None
        self._corners: Corners | None = None

    @property
    def has_both(self) -> bool:
        """Whether both classes occur."""
        return bool(self.tally.positives and self.tally.negatives)

    def cells(self, tp: float, fp: float) -> tuple[Any, Any, Any, Any]:
        """Return (tp, fp, fn, tn), as integers unless the tally is weighted."""
        tally = self.tally
        tp, fp = (float(tp), float(fp)) if tally.weighted else (int(tp), int(fp))
        return tp, fp, tally.positives - tp, tally.negatives - fp

    def auc(self) -> float:
        """Return the area under the ROC curve: without weights, the exact fraction rounded once."""
        tally = self.tally
        if not (tally.positives and tally.negatives):
            return math.nan
        return min(
            self._twice_area(len(tally.slabs)) / (2 * tally.positives * tally.negatives), 1.0
        )

    def average_precision(self) -> float:
        """Return the step sum of precision over recall."""
        if self._precision is None:
            tally = self.tally
            which = [k for k, (positives, _, _) in enumerate(tally.totals) if positives]
            total = math.fsum(tally.fold(slab_precision, which))
            self._precision = min(total / tally.positives, 1.0) if tally.positives else math.nan
        return self._precision

    def corners(self) -> Corners:
        """Return the upper convex hull, from flagging nothing to flagging everything."""
        if self._corners is None:
            tally = self.tally
            noise = HULL_NOISE * tally.weighted
            parts = tally.fold(functools.partial(_slab_hull, noise))
            tp, fp = (np.concatenate([[0.0], *(part[k] for part in parts)]) for k in (0, 1))
            keys = np.concatenate([part[2] for part in parts] or [np.empty(0, np.uint32)])
            tp, fp, keys = _hull_of(tp, fp, keys, noise) if parts else (tp[1:], fp[1:], keys)
            counts = np.array([tp, fp], np.float64 if tally.weighted else np.int64).tolist()
            self._corners = Corners([0, *counts[0]], [0, *counts[1]], keys)
        return self._corners

    def hull_auc(self) -> float:
        """Return the area under the hull."""
        return polygon_area(self.corners().fp, self.corners().tp) if self.has_both else math.nan

    def at(self, threshold: Any) -> tuple[float, float]:
        """Return (tp, fp) of the rows whose score is at least `threshold`."""
        tally = self.tally
        least = least_flagged(threshold, tally.dtype)
        if least is None:
            return 0, 0
        key = to_keys(np.array([least]))[0]
        number = bisect.bisect_right(tally.slabs, int(key), key=lambda slab: slab.last)
        if number == len(tally.slabs) or key < tally.slabs[number].first:
            return tally.tp[number], tally.fp[number]
        return tally.fold(functools.partial(_counts_at, key), [number])[0]

    def best_value(self, name: str, *, swapped: bool = False, **limits: float) -> float:
        """Return a matrix metric's best value among the thresholds within the limits."""
        metric = matrix_metric(name)
        found = best_point(self.tally, metric, Limits(**limits), swapped=swapped)
        if found is None:
            return math.nan
        if not swapped:
            return metric.value(*self.cells(found.tp, found.fp))
        tp, fp, fn, tn = self.cells(found.fp, found.tp)
        return metric.value(fp, tp, tn, fn)

    def ks(self) -> float:
        """Return the greatest distance between tpr and fpr."""
        return max(self.best_value("youden"), self.best_value("youden", swapped=True))

    def eer(self) -> float:
        """Return the rate at which fpr equals 1 - tpr, interpolated."""
        return float(self._crossing(1, 1, Fraction(1))[0]) if self.has_both else math.nan

    def partial_auc(
        self, max_fpr: float | None, min_tpr: float | None, *, standardize: bool
    ) -> float:
        """Return the area left of `max_fpr` or, if that is None, above `min_tpr`."""
        if not self.has_both:
            return math.nan
        if max_fpr is not None:
            width = as_written(max_fpr)
            area = self._crossing(0, 1, width)[1]
        else:
            floor = as_written(min_tpr or 0)
            fpr, before = self._crossing(1, 0, floor)
            width, area = (
                1 - floor,
                self._area(len(self.tally.slabs), 0) - before - floor * (1 - fpr),
            )
        if standardize:  # McClish 1989: the diagonal gives 0.5, a perfect curve 1.
            chance = width * width / 2
            return min(float((1 + (area - chance) / (width - chance)) / 2), 1.0)
        return max(float(area), 0.0)

    def _twice_area(self, slabs: int) -> float:
        """Return twice the area, in counts, under the first so many slabs."""
        pairs = zip(self.tally.totals[:slabs], self.tally.tp, strict=False)
        shares = [area + 2 * above * negatives for (_, negatives, area), above in pairs]
        return math.fsum(shares) if self.tally.weighted else sum(shares)

    def _area(self, slabs: int, twice_more: Fraction | int) -> Fraction:
        pairs = 2 * Fraction(self.tally.positives) * Fraction(self.tally.negatives)
        return (Fraction(self._twice_area(slabs)) + twice_more) / pairs

    def _crossing(self, per_tpr: int, per_fpr: int, level: Fraction) -> tuple[Fraction, Fraction]:
        """Return the fpr and the area at which per_tpr * tpr + per_fpr * fpr reaches `level`."""
        tally = self.tally
        line = per_tpr / Fraction(tally.positives), per_fpr / Fraction(tally.negatives), level
        number = _first_reaching(line, tally.tp, tally.fp) - 1
        fp, twice_area = tally.fold(functools.partial(_slab_crossing, line), [number])[0]
        return fp / Fraction(tally.negatives), self._area(number, twice_area)


def polygon_area(x: list[Any], y: list[Any]) -> float:
    """Return the share of its bounding box that lies under a line from the origin."""
    twice = [(x[k] - x[k - 1]) * (y[k] + y[k - 1]) for k in range(1, len(x))]
    total = math.fsum(twice) if isinstance(x[-1], float) else sum(twice)
    return min(float(total / (2 * x[-1] * y[-1])), 1.0)


def slab_precision(points: Points) -> float:
    """Return a slab's share of average precision, times the positives."""
    return precision_sum(points.tp, points.fp)


def _hull_of(tp: Array, fp: Array, keys: Array, noise: float) -> tuple[Array, Array, Array]:
    """Return the hull's vertices after the starting point."""
    chain = np.empty(len(tp), np.int64)
    chain = chain[1 : upper_hull(tp, fp, noise, chain)]
    return tp[chain], fp[chain], keys[chain - 1]


def _slab_hull(noise: float, points: Points) -> tuple[Array, Array, Array]:
    return _hull_of(points.tp, points.fp, points.keys, noise)


def _counts_at(key: Any, points: Points) -> tuple[float, float]:
    flagged = points.keys.searchsorted(key, "right")
    return float(points.tp[flagged]), float(points.fp[flagged])


def _first_reaching(line: tuple[Fraction, Fraction, Fraction], tp: Any, fp: Any) -> int:
    """Return the first point after the start at which the line's level is reached."""
    a, b, level = line
    return bisect.bisect_left(
        range(len(tp)), level, lo=1, key=lambda k: a * Fraction(tp[k]) + b * Fraction(fp[k])
    )


def _slab_crossing(
    line: tuple[Fraction, Fraction, Fraction], points: Points
) -> tuple[Fraction, Fraction]:
    tp, fp = points.tp, points.fp
    k = _first_reaching(line, tp, fp)
    start, tp0, tp1, fp0, fp1 = map(Fraction, (tp[0], tp[k - 1], tp[k], fp[k - 1], fp[k]))
    a, b, level = line
    step = a * (tp1 - tp0) + b * (fp1 - fp0)
    part = (level - a * tp0 - b * fp0) / step if step else Fraction(0)
    gains = tp[:k] - tp[0]
    inside = Fraction(float(np.sum(np.diff(fp[:k]) * (gains[1:] + gains[:-1]))))
    before = inside + 2 * start * (fp0 - Fraction(fp[0]))
    return fp0 + part * (fp1 - fp0), before + part * (fp1 - fp0) * (2 * tp0 + part * (tp1 - tp0))
