"""The counts at a threshold, and the best that any threshold does."""

import bisect
import functools
import math
from typing import Any

import numpy as np

from fastroc.folds.arguments import Limits
from fastroc.folds.matrix_metrics import matrix_metric
from fastroc.folds.search import best_point
from fastroc.tally.keys import least_flagged, to_keys
from fastroc.tally.slab import Points
from fastroc.tally.tally import Tally

Cells = tuple[Any, Any, Any, Any]


def cells(tally: Tally, tp: float, fp: float) -> Cells:
    """Return (tp, fp, fn, tn), as integers unless the tally is weighted."""
    tp, fp = (float(tp), float(fp)) if tally.weighted else (int(tp), int(fp))
    return tp, fp, tally.positives - tp, tally.negatives - fp


def last_flagged(tally: Tally, threshold: Any) -> Any:
    """Return the greatest key that a threshold flags, or None."""
    least = least_flagged(threshold, tally.dtype)
    return None if least is None else to_keys(np.array([least]))[0]


def cells_at(tally: Tally, threshold: Any) -> Cells:
    """Return the cells of flagging the rows whose score is at least `threshold`."""
    key = last_flagged(tally, threshold)
    if key is None:
        return cells(tally, 0, 0)
    number = bisect.bisect_right(tally.slabs, int(key), key=lambda slab: slab.last)
    if number == len(tally.slabs) or key < tally.slabs[number].first:
        return cells(tally, tally.tp[number], tally.fp[number])
    return cells(tally, *tally.fold(functools.partial(_counts_at, key), [number])[0])


def best_value(tally: Tally, name: str, *, swapped: bool = False, **limits: float) -> float:
    """Return a matrix metric's best value among the thresholds within the limits."""
    metric = matrix_metric(name)
    found = best_point(tally, metric, Limits(**limits), swapped=swapped)
    if found is None:
        return math.nan
    if not swapped:
        return metric.value(*cells(tally, found.tp, found.fp))
    tp, fp, fn, tn = cells(tally, found.fp, found.tp)
    return metric.value(fp, tp, tn, fn)


def ks(tally: Tally) -> float:
    """Return the greatest distance between tpr and fpr."""
    return max(best_value(tally, "youden"), best_value(tally, "youden", swapped=True))


def _counts_at(key: Any, points: Points) -> tuple[float, float]:
    flagged = points.keys.searchsorted(key, "right")
    return float(points.tp[flagged]), float(points.fp[flagged])
