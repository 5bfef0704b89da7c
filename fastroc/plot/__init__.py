"""Pictures of results. Each function takes a result and optional Axes, and returns the Axes."""

from fastroc.plot.curves import det, pr, roc, thresholds
from fastroc.plot.decisions import confusion, cost

__all__ = ["confusion", "cost", "det", "pr", "roc", "thresholds"]
