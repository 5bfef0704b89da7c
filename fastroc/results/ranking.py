"""Put slices and classes in order, worst first."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, TypeVar

from fastroc.folds.estimates import Estimate
from fastroc.folds.metrics import curve_metric
from fastroc.results.measuring import measure
from fastroc.tally.tally import class_rows

if TYPE_CHECKING:
    from fastroc.results.curve import Curve

_K = TypeVar("_K")


def shortfall(name: str, estimate: Estimate, *, surely: bool = False) -> float:
    """Say how bad a metric is, on a scale where more is worse; -inf if it is undefined.

    `surely` takes the better end of its interval, so that a tiny slice does not lead by chance.
    """
    low = high = estimate.value
    if surely:
        low, high = estimate.interval or (math.nan, math.nan)
    if math.isnan(low):
        return -math.inf
    if (metric := curve_metric(name)).is_ratio:
        return max(math.log(low or 1e-300), -math.log(high or 1e-300))
    return float(low if metric.lower_is_better else -high)


def worst_first(curves: Mapping[_K, "Curve"], name: str, level: float) -> dict[_K, float]:
    """Give each curve's sure `shortfall`, from the worst. Without intervals, its values must do."""
    has_interval = curve_metric(name).has_interval
    found = measure(list(curves.values()), [name], level if has_interval else None)
    ranks = {
        key: (
            shortfall(name, estimates[name], surely=has_interval),
            shortfall(name, estimates[name]),
        )
        for key, estimates in zip(curves, found, strict=True)
    }
    return {key: ranks[key][0] for key in sorted(curves, key=ranks.__getitem__, reverse=True)}


def is_small(curve: "Curve", least: int) -> bool:
    """Say whether a slice has fewer than so many positive rows."""
    return bool(least) and possible_positives(curve) < least


def possible_positives(curve: "Curve") -> int:
    """Count the dropped rows that were not negatives too: an outage must not shrink a slice."""
    return class_rows(curve.tally)[0] + curve.row_counts.lost_positives
