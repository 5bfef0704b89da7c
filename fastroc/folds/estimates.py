"""Named metrics of a tally, with their intervals, and the reason for each that has no value."""

import math
from collections.abc import Callable
from typing import NamedTuple

from fastroc._text import rate
from fastroc.folds.bootstrap import bootstrap
from fastroc.folds.curve_metric import CurveMetric, both_classes
from fastroc.folds.evidence import NoInterval, unresolved
from fastroc.folds.intervals import Interval
from fastroc.folds.metrics import curve_metric
from fastroc.tally.tally import Tally

_REPLICATES, _SEED = 1000, 0

# Gives a defined metric's interval at a level, or raises `NoInterval`.
Method = Callable[[Tally, CurveMetric, float], Interval]


class Estimate(NamedTuple):
    """A metric and, if one was asked for, its interval. What is undefined is NaN, with a reason."""

    value: float
    low: float | None = None
    high: float | None = None
    why_undefined: str | None = None

    @property
    def interval(self) -> tuple[float, float] | None:
        """Its two ends, if it has them."""
        if self.low is None or self.high is None or math.isnan(self.low):
            return None
        return self.low, self.high

    def flat(self, name: str) -> dict[str, float]:
        """Return its numbers under the names that JSON and Arrow tables give them."""
        if self.low is None or self.high is None:
            return {name: self.value}
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}

    def reasons(self, name: str) -> dict[str, str]:
        """Return the reason for each number of `flat` that is NaN."""
        if self.why_undefined is None:
            return {}
        return {
            key: self.why_undefined for key, number in self.flat(name).items() if math.isnan(number)
        }

    def __str__(self) -> str:
        if self.low is None or math.isnan(self.value):
            return rate(self.value)
        return f"{rate(self.value)} [{rate(self.low)}, {rate(self.high)}]"


def estimate(
    tally: Tally, name: str, level: float | None = None, method: Method | None = None
) -> Estimate:
    """Measure a metric. With a level, add its interval: by default, that of independent rows."""
    metric = curve_metric(name)
    if math.isnan(value := metric.value(tally)):
        end = None if level is None else math.nan
        return Estimate(value, end, end, metric.reason(tally))
    if level is None:
        return Estimate(value)
    try:
        if not metric.has_interval:
            raise NoInterval(metric.not_redrawn)
        found = (method or _independent)(tally, metric, level)
        if math.isnan(found.low) or math.isnan(found.high):
            few = unresolved(tally, metric, level) or "there are too few rows"
            raise NoInterval(both_classes(tally) or few)
    except NoInterval as why:
        return Estimate(value, math.nan, math.nan, str(why))
    return Estimate(value, found.low, found.high)


def _independent(tally: Tally, metric: CurveMetric, level: float) -> Interval:
    if metric.interval:
        return metric.interval(tally, level)
    return bootstrap(tally, metric, _REPLICATES, level, _SEED)
