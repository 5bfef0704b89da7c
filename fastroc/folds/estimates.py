"""Named metrics of a tally, with their intervals, and the reason for each that has no value."""

import math
from typing import NamedTuple

from fastroc._text import rate
from fastroc.folds.bootstrap import bootstrap
from fastroc.folds.curve_metric import CurveMetric, both_classes
from fastroc.folds.evidence import unresolved
from fastroc.folds.metrics import curve_metric
from fastroc.tally.tally import Tally

_REPLICATES, _SEED = 1000, 0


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


def estimate(tally: Tally, name: str, level: float | None = None) -> Estimate:
    """Measure a metric. With a level, add its interval, by formula or else by bootstrap."""
    metric = curve_metric(name)
    if level is None:
        value = metric.value(tally)
        return Estimate(value, why_undefined=metric.reason(tally) if math.isnan(value) else None)
    if metric.interval:
        found = metric.interval(tally, level)
    else:
        found = bootstrap(tally, metric, _REPLICATES, level, _SEED)
    why = None
    if math.isnan(found.estimate):
        why = metric.reason(tally)
    elif math.isnan(found.low) or math.isnan(found.high):
        why = _why_no_interval(tally, metric, level)
    return Estimate(found.estimate, found.low, found.high, why)


def _why_no_interval(tally: Tally, metric: CurveMetric, level: float) -> str:
    if metric.not_redrawn and not metric.interval:
        return metric.not_redrawn
    return both_classes(tally) or unresolved(tally, metric, level) or "there are too few rows"
