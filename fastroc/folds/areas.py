"""Areas under a curve, whole or in part. Arguments are trusted, and what is undefined is NaN."""

import bisect
import functools
import math
from fractions import Fraction
from typing import Any

import numpy as np

from fastroc.folds.arguments import as_written
from fastroc.kernels.folds import precision_sum
from fastroc.tally.slab import Points
from fastroc.tally.tally import Tally, remembered


def auc(tally: Tally) -> float:
    """Return the area under the ROC curve: without weights, the exact fraction rounded once."""
    pairs = tally.positives * tally.negatives
    return min(tally.twice_area() / (2 * pairs), 1.0) if pairs else math.nan


@remembered
def average_precision(tally: Tally) -> float:
    """Return the step sum of precision over recall."""
    total = math.fsum(tally.fold(_slab_precision, tally.with_positives, corners=True))
    return min(total / tally.positives, 1.0) if tally.positives else math.nan


def eer(tally: Tally) -> float:
    """Return the rate at which fpr equals 1 - tpr, interpolated. Both classes must occur."""
    return float(_crossing(tally, 1, 1, Fraction(1))[0])


def partial_auc(
    tally: Tally, max_fpr: float | None, min_tpr: float | None, *, standardize: bool = False
) -> float:
    """Return the area left of `max_fpr` or, if that is None, above `min_tpr`."""
    if not (tally.positives and tally.negatives):
        return math.nan
    if max_fpr is not None:
        width = as_written(max_fpr)
        area = _crossing(tally, 0, 1, width)[1]
    else:
        floor = as_written(min_tpr or 0)
        fpr, before = _crossing(tally, 1, 0, floor)
        width = 1 - floor
        area = _area(tally, len(tally.slabs), 0) - before - floor * (1 - fpr)
    if standardize:
        return min(float(standardized(area, width)), 1.0)
    return max(float(area), 0.0)


def standardized(area: Any, width: Any) -> Any:
    """Scale a partial area so that the diagonal gives 0.5 and a perfect curve 1 (McClish 1989)."""
    chance = width * width / 2
    return (1 + (area - chance) / (width - chance)) / 2


def _slab_precision(points: Points) -> float:
    return precision_sum(points.tp, points.fp)


def _area(tally: Tally, slabs: int, twice_more: Fraction | int) -> Fraction:
    pairs = 2 * Fraction(tally.positives) * Fraction(tally.negatives)
    return (Fraction(tally.twice_area(slabs)) + twice_more) / pairs


def _crossing(
    tally: Tally, per_tpr: int, per_fpr: int, level: Fraction
) -> tuple[Fraction, Fraction]:
    """Return the fpr and the area at which per_tpr * tpr + per_fpr * fpr reaches `level`."""
    tp, fp = tally.tp, tally.fp
    line = per_tpr / Fraction(tp[-1]), per_fpr / Fraction(fp[-1]), level
    number = _first_reaching(line, tp, fp) - 1
    crossed, twice_area = tally.fold(functools.partial(_slab_crossing, line), [number])[0]
    return crossed / Fraction(fp[-1]), _area(tally, number, twice_area)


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
