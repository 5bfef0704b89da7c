"""The heights of many redrawn curves at the same places, for a confidence band."""

import math

import numpy as np

from fastroc._types import Array
from fastroc.folds.curve_metric import CurveMetric
from fastroc.folds.replicates import Curves, Measured


def band_metric(kind: str, places: Array) -> CurveMetric:
    """Return a record that measures a "roc" curve's recalls, or a "pr" curve's precisions."""

    def heights(curves: Curves) -> Measured:
        across = curves.fpr if kind == "roc" else curves.tpr
        rows = []
        for x, tp, fp in zip(across, curves.tp, curves.fp, strict=True):
            end = x.searchsorted(places, "right" if kind == "roc" else "left").clip(1, len(x) - 1)
            part = np.clip((places - x[end - 1]) / (x[end] - x[end - 1]), 0, 1)
            hits, alarms = (c[end - 1] + part * (c[end] - c[end - 1]) for c in (tp, fp))
            rows.append(hits / (tp[-1] if kind == "roc" else hits + alarms))
        return Measured(np.array(rows))

    return CurveMetric(kind, lambda tally: math.nan, replicated=heights)
