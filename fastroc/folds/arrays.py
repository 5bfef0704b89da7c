"""Every point of a curve, or a thinned few, as arrays."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastroc._types import Array
from fastroc.folds.thinning import thin
from fastroc.runtime.memory import allocate, scratch
from fastroc.tally.slab import Points
from fastroc.tally.tally import Tally

# Writes columns for some points, given their tp, their fp, and the class totals.
Filler = Callable[[Array, Array, tuple[float, float], Sequence[Array]], None]


def fill_counts(tp: Array, fp: Array, totals: tuple[float, float], out: Sequence[Array]) -> None:
    """Write tp and fp. `listed` writes fn and tn, if there are columns for them."""
    out[0][:], out[1][:] = tp, fp


def fill_roc(tp: Array, fp: Array, totals: tuple[float, float], out: Sequence[Array]) -> None:
    """Write fpr and tpr."""
    np.divide(fp, totals[1] or math.nan, out=out[0])
    np.divide(tp, totals[0] or math.nan, out=out[1])


def fill_pr(tp: Array, fp: Array, totals: tuple[float, float], out: Sequence[Array]) -> None:
    """Write precision and recall."""
    np.divide(tp, np.add(tp, fp, out=out[0]), out=out[0])
    np.divide(tp, totals[0] or math.nan, out=out[1])


def listed(
    tally: Tally,
    fill: Filler,
    dtypes: Sequence[Any],
    *,
    lead: int = 0,
    tolerance: float | None = None,
) -> list[Array]:
    """Return the thresholds and then `fill`'s columns, each after `lead` entries left blank."""
    totals = float(tally.tp[-1]), float(tally.fp[-1])
    if tolerance:
        tp, fp, scores = thin(tally, functools.partial(_project, fill, totals), tolerance)
        columns = [np.empty(lead + len(tp), dtype) for dtype in dtypes]
        columns[0][lead:] = scores
        fill(tp, fp, totals, [values[lead:] for values in columns[1:]])
        return columns
    offsets = tally.offsets
    tally.job.require_room(
        offsets[-1] * sum(np.dtype(dtype).itemsize for dtype in dtypes),
        f"The arrays for {offsets[-1]:,} thresholds",
        "Thin the curve with roc(tolerance=) or pr(tolerance=), or stream it with write_table.",
    )
    columns = [allocate(lead + offsets[-1], dtype) for dtype in dtypes]

    def write(points: Points) -> None:
        rows = slice(lead + offsets[points.number], lead + offsets[points.number + 1])
        with scratch() as empty:
            columns[0][rows] = tally.order.scores(points.keys, empty)
        fill(points.tp[1:], points.fp[1:], totals, [values[rows] for values in columns[1:]])
        if len(columns) > 3:
            columns[3][rows], columns[4][rows] = tally.unflagged(points)

    tally.fold_here(write)
    return columns


def _project(
    fill: Filler, totals: tuple[float, float], tp: Array, fp: Array, _: Array
) -> list[Array]:
    out = [np.empty(len(tp)), np.empty(len(tp))]
    fill(tp, fp, (totals[0] or 1, totals[1] or 1), out)
    return out
