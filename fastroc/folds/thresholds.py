"""The counts at a threshold, and the best that any threshold does."""

import bisect
import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastroc.folds.arguments import Limits
from fastroc.folds.binomial import Side
from fastroc.folds.matrix_metrics import MatrixMetric, matrix_metric
from fastroc.folds.search import best_point
from fastroc.folds.steps import sides
from fastroc.tally.slab import Points
from fastroc.tally.tally import Tally, heaviest_rows, rest_of, slab_squares

Cells = tuple[Any, Any, Any, Any]


class Split(NamedTuple):
    """A point's (tp, fp, fn, tn), and Σw² in each of them unless they count rows.

    With `value=`, it has a split of the positives' value as well.
    """

    cells: Cells
    squares: tuple[float, ...] | None
    value: "Split | None" = None
    heaviest: tuple[float, float] = (1.0, 1.0)  # The greatest weight of a row of each class.

    def measure(self, metric: MatrixMetric) -> float:
        """Return a metric of it."""
        value = None if self.value is None else self.value.cells
        return metric.value(*metric.cells(self.cells, value))

    def side(self, cells: Sequence[int]) -> Side:
        """Return the rows in some of its cells, which are given by number."""
        squares = self.squares or self.cells
        return Side(
            sum(self.cells[k] for k in cells),
            sum(squares[k] for k in cells),
            max(self.heaviest[k % 2] for k in cells),  # Even cells have the positives.
        )

    def at_end(self, *, flags_all: bool) -> "Split":
        """Return the split of the same rows that flags all of them, or none."""

        def moved(sums: Any) -> Any:
            tp, fp, fn, tn = sums
            totals, zeros = (tp + fn, fp + tn), (0 * tp, 0 * fp)  # Zeros of the same type.
            return totals + zeros if flags_all else zeros + totals

        squares = None if self.squares is None else moved(self.squares)
        value = None if self.value is None else self.value.at_end(flags_all=flags_all)
        return Split(moved(self.cells), squares, value, self.heaviest)


def summed_splits(parts: Sequence[Split], shares: Sequence[float] | None = None) -> Split:
    """Add splits up, or these shares of them."""

    def total(sums: Sequence[Any]) -> Any:
        pairs = list(zip(shares or [1] * len(parts), sums, strict=True))
        return tuple(sum(share * cells[k] for share, cells in pairs) for k in range(4))

    squares = value = None
    if any(part.squares for part in parts):
        squares = total([part.squares or part.cells for part in parts])
    if len(values := [part.value for part in parts if part.value]) == len(parts):
        value = summed_splits(values, shares)
    heaviest = max(part.heaviest[0] for part in parts), max(part.heaviest[1] for part in parts)
    return Split(total([part.cells for part in parts]), squares, value, heaviest)


def cells(tally: Tally, tp: float, fp: float) -> Cells:
    """Return (tp, fp, fn, tn), as integers unless the tally is weighted."""
    tp, fp = (float(tp), float(fp)) if tally.weighted else (int(tp), int(fp))
    return tp, fp, tally.positives - tp, tally.negatives - fp


def split_at(tally: Tally, threshold: Any) -> Split:
    """Return what comes of flagging the rows up to and at a threshold. None flags none."""
    key = tally.order.last_flagged(threshold)
    return splits(tally, [key], *_flagged_to(tally, [key]))[0]


def counts_at(tally: Tally, thresholds: Sequence[Any]) -> Any:
    """Return an array of the tp, and one of the fp, at each of some thresholds."""
    keys = [tally.order.last_flagged(t) for t in thresholds]
    return _flagged_to(tally, keys)


def _flagged_to(tally: Tally, keys: Sequence[Any]) -> Any:
    """Return tp and fp down to each key. Only a slab that has one inside it is put in order."""
    counts = np.zeros((2, len(keys)))
    inside: dict[int, list[int]] = {}
    for k, key in enumerate(keys):
        if key is None:
            continue
        number = bisect.bisect_right(tally.slabs, int(key), key=lambda slab: slab.last)
        if number == len(tally.slabs) or int(key) < tally.slabs[number].first:
            counts[:, k] = tally.tp[number], tally.fp[number]
        else:
            inside.setdefault(number, []).append(k)
    sought = {number: np.array([keys[k] for k in asked]) for number, asked in inside.items()}
    found = tally.fold(functools.partial(_slab_counts, sought), list(inside)) if inside else []
    for asked, more in zip(inside.values(), found, strict=True):
        counts[:, asked] = more
    return counts


def splits(tally: Tally, keys: Sequence[Any], tp: Sequence[Any], fp: Sequence[Any]) -> list[Split]:
    """Complete some points, in order. Each flags down to its key; the first's may be None."""
    found = [cells(tally, *point) for point in zip(tp, fp, strict=True)]
    values = [None] * len(keys) if tally.values is None else values_at(tally, keys)
    if not tally.weighted:
        return [Split(point, None, value) for point, value in zip(found, values, strict=True)]
    totals = np.array([tally.positives, tally.negatives])
    done = []
    for point, summed, value in zip(found, _summed(tally, keys), values, strict=True):
        fn, tn = rest_of(totals, np.array(point[2:]), np.array(summed.cells[2:])).tolist()
        done.append(summed._replace(cells=(point[0], point[1], fn, tn), value=value))
    return done


def values_at(tally: Tally, keys: Sequence[Any]) -> list[Split]:
    """Return the `value` of the splits at some keys, which are as in `splits`."""
    assert tally.values is not None
    return _summed(tally.values, keys)


def _summed(tally: Tally, keys: Sequence[Any]) -> list[Split]:
    """Return Σw and Σw² in the cells of a weighted tally, at each key."""
    squares = slab_squares(tally).sum(0).tolist()
    flagging_none = []
    if keys[0] is None:
        flagging_none = [((0.0, 0.0, tally.positives, tally.negatives), (0.0, 0.0, *squares))]
    real_keys = np.array(keys[len(flagging_none) :], tally.order.key_type)
    found = sides(tally, real_keys).transpose(2, 0, 1).tolist()
    heaviest = heaviest_rows(tally)
    return [
        Split(tuple(sums), tuple(squared), None, heaviest)
        for sums, squared in flagging_none + found
    ]


def best_value(tally: Tally, name: str, **limits: Any) -> float:
    """Return a matrix metric's best value among the thresholds within the limits."""
    metric = matrix_metric(name)
    found = best_point(tally, metric, Limits(**limits))
    if found is None:
        return math.nan
    if metric.by_value:
        return splits(tally, [found.key], [found.tp], [found.fp])[0].measure(metric)
    return metric.value(*cells(tally, found.tp, found.fp))


def ks(tally: Tally) -> float:
    """Return the greatest distance between tpr and fpr."""
    youden = matrix_metric("youden")
    lowest = best_point(tally, youden, Limits(), swapped=True)
    if lowest is None:
        return math.nan
    return max(best_value(tally, "youden"), -youden.value(*cells(tally, lowest.tp, lowest.fp)))


def _slab_counts(sought: dict[int, Any], points: Points) -> tuple[Any, Any]:
    flagged = points.keys.searchsorted(sought[points.number], "right")
    return points.tp[flagged], points.fp[flagged]
