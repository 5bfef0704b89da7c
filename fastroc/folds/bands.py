"""The heights of many redrawn curves at the same places, for a confidence band."""

import math
from typing import Literal

import numpy as np

from fastroc._types import Array
from fastroc.folds.curve_metric import CurveMetric
from fastroc.folds.replicates import Curves, Measured


def band_metric(kind: str, places: Array) -> CurveMetric:
    """Return a record that measures a "roc" curve's recalls, or a "pr" curve's precisions."""

    def heights(curves: Curves) -> Measured:
        rows = []
        for tp, fp in zip(curves.tp, curves.fp, strict=True):
            if kind == "roc":
                hits, _ = _counts_at(places, fp / fp[-1], "right", tp, fp)
                rows.append(hits / tp[-1])
            else:
                hits, alarms = _counts_at(places, tp / tp[-1], "left", tp, fp)
                rows.append(hits / (hits + alarms))
        return Measured(np.array(rows))

    return CurveMetric(kind, lambda tally: math.nan, replicated=heights)


def _counts_at(
    places: Array, rates: Array, side: Literal["left", "right"], tp: Array, fp: Array
) -> list[Array]:
    """Interpolate tp and fp where a rate reaches each place: at this `side` of equal rates."""
    end = rates.searchsorted(places, side).clip(1, len(rates) - 1)
    part = np.clip((places - rates[end - 1]) / (rates[end] - rates[end - 1]), 0, 1)
    return [counts[end - 1] + part * (counts[end] - counts[end - 1]) for counts in (tp, fp)]
