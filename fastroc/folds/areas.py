"""Areas under a curve, whole or in part. Arguments are trusted, and what is undefined is NaN."""

import bisect
import functools
import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from fastroc.folds.arguments import as_written
from fastroc.kernels.folds import precision_sum
from fastroc.tally.slab import Points
from fastroc.tally.tally import Tally, remembered


class _Line(NamedTuple):
    """The points at which per_tp * tp + per_fp * fp equals `level`."""

    per_tp: Fraction
    per_fp: Fraction
    level: Fraction

    def at(self, tp: Any, fp: Any) -> Fraction:
        """Return the level of the parallel line through a point."""
        return self.per_tp * Fraction(tp) + self.per_fp * Fraction(fp)

    def first_reaching(self, tp: Any, fp: Any) -> int:
        """Return the first point of a curve, after its start, that is on the line or beyond it."""
        return bisect.bisect_left(
            range(len(tp)), self.level, 1, key=lambda k: self.at(tp[k], fp[k])
        )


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
    fpr, _ = _crossing(tally, per_tpr=1, per_fpr=1, level=Fraction(1))
    return float(fpr)


def partial_auc(
    tally: Tally, max_fpr: float | None, min_tpr: float | None, *, standardize: bool = False
) -> float:
    """Return the area left of `max_fpr` or, if that is None, above `min_tpr`."""
    if not (tally.positives and tally.negatives):
        return math.nan
    if max_fpr is not None:
        width = as_written(max_fpr)
        _, area = _crossing(tally, per_fpr=1, level=width)
    else:
        floor = as_written(min_tpr or 0)
        fpr, before = _crossing(tally, per_tpr=1, level=floor)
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
    tally: Tally, *, per_tpr: int = 0, per_fpr: int = 0, level: Fraction
) -> tuple[Fraction, Fraction]:
    """Return the fpr and the area at which per_tpr * tpr + per_fpr * fpr reaches `level`."""
    positives, negatives = Fraction(tally.positives), Fraction(tally.negatives)
    line = _Line(per_tpr / positives, per_fpr / negatives, level)
    number = line.first_reaching(tally.tp, tally.fp) - 1
    ((fp, twice_area),) = tally.fold(functools.partial(_slab_crossing, line), [number])
    return fp / negatives, _area(tally, number, twice_area)


def _slab_crossing(line: _Line, points: Points) -> tuple[Fraction, Fraction]:
    """Return the fp at which a slab crosses a line, and twice the slab's area up to there."""
    tp, fp = points.tp, points.fp
    k = line.first_reaching(tp, fp)
    tp0, tp1, fp0, fp1 = map(Fraction, (tp[k - 1], tp[k], fp[k - 1], fp[k]))
    step = line.at(tp1, fp1) - line.at(tp0, fp0)
    part = (line.level - line.at(tp0, fp0)) / step if step else Fraction(0)
    # The area has three pieces: under the slab's start, above that, and in the step that is cut.
    base = 2 * Fraction(tp[0]) * (fp0 - Fraction(fp[0]))
    gains = tp[:k] - tp[0]
    above = Fraction(float(np.sum(np.diff(fp[:k]) * (gains[1:] + gains[:-1]))))
    width = part * (fp1 - fp0)
    return fp0 + width, base + above + width * (2 * tp0 + part * (tp1 - tp0))
