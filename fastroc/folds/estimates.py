"""Named metrics of a tally, with their intervals, and the reason for each that has no value."""

import math
from collections.abc import Sequence

from fastroc.folds.bootstrap import bootstrap
from fastroc.folds.evidence import unresolved
from fastroc.folds.intervals import Interval
from fastroc.folds.metrics import CurveMetric, both_classes, curve_metric
from fastroc.tally.tally import Tally

_REPLICATES, _SEED = 1000, 0


def intervals(tally: Tally, names: Sequence[str], level: float) -> list[Interval]:
    """Return intervals by formula where there is one, and the rest from a bootstrap."""
    return [
        m.interval(tally, level) if m.interval else bootstrap(tally, m, _REPLICATES, level, _SEED)
        for m in map(curve_metric, names)
    ]


def measure(
    tally: Tally, names: Sequence[str], level: float | None
) -> tuple[dict[str, float], dict[str, str]]:
    """Return metrics and, with a level, their `_low` and `_high`; then why any is NaN."""
    values: dict[str, float] = {}
    reasons = {}
    found = [] if level is None else intervals(tally, names, level)
    for k, name in enumerate(names):
        metric = curve_metric(name)
        values[name] = found[k].estimate if found else metric.value(tally)
        if math.isnan(values[name]):
            reasons[name] = metric.reason(tally)
        for end in ("low", "high") if found else ():
            values[f"{name}_{end}"] = bound = getattr(found[k], end)
            if math.isnan(bound):
                reasons[f"{name}_{end}"] = why_no_interval(tally, metric, found[k])
    return values, reasons


def why_no_interval(tally: Tally, metric: CurveMetric, interval: Interval) -> str:
    """Give the reason for an interval whose ends are NaN."""
    if math.isnan(interval.estimate):
        return metric.reason(tally)
    reason = metric.not_redrawn if not metric.interval else None
    reason = reason or both_classes(tally) or unresolved(tally, metric, interval.level)
    return reason or "there are too few rows"
