"""Pictures of results. Each function takes a result and optional Axes, and returns the Axes."""

from fastroc.plot.curves import det, gains, pr, roc
from fastroc.plot.decisions import confusion, cost
from fastroc.plot.distributions import calibration, scores, thresholds
from fastroc.plot.slicing import slices
from fastroc.plot.style import save

__all__ = [
    "calibration",
    "confusion",
    "cost",
    "det",
    "gains",
    "pr",
    "roc",
    "save",
    "scores",
    "slices",
    "thresholds",
]
