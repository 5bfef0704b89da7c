"""Put slices and classes in order, worst first."""

import math
from collections.abc import Mapping
from typing import Any, TypeVar

from fastroc.folds.metrics import curve_metric
from fastroc.results.curve_state import CurveState
from fastroc.results.summary import Questions, summarize
from fastroc.tally.tally import class_rows

_K = TypeVar("_K")


def shortfall(name: str, summary: Mapping[str, Any], *, surely: bool = False) -> float:
    """Say how bad a summary's metric is, on a scale where more is worse; -inf if undefined.

    `surely` takes the kindest end of its interval, so that a tiny slice does not lead by chance.
    """
    low, high = (summary[name + end] for end in (("_low", "_high") if surely else ("", "")))
    if math.isnan(low):
        return -math.inf
    if (metric := curve_metric(name)).is_ratio:
        return max(math.log(low or 1e-300), -math.log(high or 1e-300))
    return float(low if metric.lower_is_better else -high)


def worst_first(curves: Mapping[_K, CurveState], name: str, level: float) -> dict[_K, float]:
    """Give each curve's sure `shortfall`, from the worst. Without intervals, its values must do."""
    metric = curve_metric(name)
    has_interval = bool(metric.interval) or not metric.not_redrawn
    found = summarize(list(curves.values()), Questions((name,), level if has_interval else None))
    ranks = {
        key: (shortfall(name, own, surely=has_interval), shortfall(name, own))
        for key, own in zip(curves, found, strict=True)
    }
    return {key: ranks[key][0] for key in sorted(curves, key=ranks.__getitem__, reverse=True)}


def is_small(curve: CurveState, least: int) -> bool:
    """Say whether a slice has fewer than so many positive rows."""
    return bool(least) and possible_positives(curve) < least


def possible_positives(curve: CurveState) -> int:
    """Count the dropped rows that were not negatives too: an outage must not shrink a slice."""
    return class_rows(curve.tally)[0] + curve.description.lost_positives
