"""One model's metric less a baseline's: its interval, its p-value and the verdict."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastroc._text import quoted
from fastroc._types import Array
from fastroc.columns.text.spellings import canonical
from fastroc.errors import InputError
from fastroc.folds.arguments import WEIGHT_NOISE
from fastroc.folds.curve_metric import CurveMetric, both_classes
from fastroc.folds.estimates import Estimate
from fastroc.folds.evidence import NoInterval, across_jump, jumps, unresolved
from fastroc.folds.intervals import Interval, p_value, plain_interval, reach
from fastroc.folds.metrics import curve_metric
from fastroc.folds.replicates import Measured
from fastroc.results.measuring import estimates
from fastroc.results.rows.clustered import variance_of
from fastroc.results.rows.kept import KeptRows, Wanted, prefetch
from fastroc.results.rows.queries import AucVariance, ClassUnits, Query, Replicates, SameScores
from fastroc.tally.tally import run_where_stored

if TYPE_CHECKING:
    from fastroc.results.curve import Curve


class Difference(NamedTuple):
    """A two-sided test. What it lacks is NaN, and `why_untested` then has the reason."""

    metric: str
    value: float
    baseline_value: float
    interval: Interval
    z: float = math.nan
    p_value: float = math.nan
    why_untested: str | None = None
    clusters: int | None = None  # Only the AUC's test counts them.

    @property
    def estimate(self) -> Estimate:
        """The difference, as tables and gates take it."""
        found = self.interval
        return Estimate(found.estimate, found.low, found.high, self.why_untested)

    @property
    def direction(self) -> str:
        """Whether the value is "better" or "worse" than the baseline's, by whatever amount."""
        metric = curve_metric(self.metric)
        is_lower_better = metric.lower_is_better
        if metric.is_ratio:  # Half is as far from 1 as double is.
            is_lower_better = self.value * self.baseline_value > 1
        gain = -self.interval.estimate if is_lower_better else self.interval.estimate
        return "better" if gain > 0 else "worse"

    def verdict(self, p: float) -> str:
        """Return its direction or "unclear", given its p-value or an adjusted one."""
        return self.direction if p < 1 - self.interval.level else "unclear"

    def untested(self, why: str) -> "Difference":
        """Return it without its interval and p-value."""
        interval = replace(self.interval, low=math.nan, high=math.nan)
        return self._replace(interval=interval, z=math.nan, p_value=math.nan, why_untested=why)


def have_same_rows(curve: "Curve", baseline: "Curve") -> bool:
    """Say whether two curves have kept the same rows, and so can be tested in pairs."""
    ours, theirs = curve.model_rows, baseline.model_rows
    return ours is not None and theirs is not None and ours.kept is theirs.kept


def metric_gap(curve: "Curve", baseline: "Curve", name: str) -> Estimate:
    """Return the difference alone."""
    ours, theirs = (estimates(one, [name], None)[name] for one in (curve, baseline))
    gap = ours.value - theirs.value
    is_summed = name == "average_precision" or curve_metric(name).reads_scores
    if abs(gap) < WEIGHT_NOISE and (curve.tally.weighted or is_summed):
        gap = 0.0  # Equal models, summed in different orders.
    return Estimate(gap, why_undefined=theirs.why_undefined or ours.why_undefined)


def paired_tests(
    pairs: Sequence[Sequence["Curve"]], names: Sequence[str], level: float
) -> list[list[Difference]]:
    """Test each of some metrics, for each curve and its baseline."""
    prefetch(
        wanted for curve, baseline in pairs for wanted in paired_queries(curve, baseline, names)
    )
    calls = [partial(_each_paired, curve, baseline, names, level) for curve, baseline in pairs]
    return run_where_stored(calls, [[curve.tally for curve in pair] for pair in pairs])


def paired_queries(curve: "Curve", baseline: "Curve", names: Sequence[str]) -> Wanted:
    """Return what `paired_test` will ask of the rows, to `prefetch`."""
    ours, theirs = curve.model_rows, baseline.model_rows
    if ours is None or theirs is None or both_classes(curve.tally):
        return []
    models = ours.model, theirs.model
    queries: list[Query[Any]] = [SameScores(models)]
    for metric in map(curve_metric, names):
        if metric.needs(curve.tally) or metric.needs(baseline.tally) or not metric.has_interval:
            continue
        if ours.kept.is_clustered or not metric.auc_times:
            queries.append(ClassUnits())
        if metric.auc_times:
            queries.append(AucVariance(models))
        else:
            queries += [Replicates(model, metric.name) for model in models]
    return [(ours.kept, query) for query in queries]


def paired_test(curve: "Curve", baseline: "Curve", name: str, level: float) -> Difference:
    """Test two models on the rows that they share."""
    metric, gap = curve_metric(name), metric_gap(curve, baseline, name)
    values = metric.value(curve.tally), metric.value(baseline.tally)
    found = Difference(name, *values, plain_interval(gap.value, math.nan, level))
    why = gap.why_undefined or both_classes(curve.tally) or unresolved(curve.tally, metric, level)
    if why or not metric.has_interval:
        return found._replace(why_untested=why or metric.not_redrawn)
    ours, theirs = curve.model_rows, baseline.model_rows
    assert ours is not None and theirs is not None
    kept, models = ours.kept, (ours.model, theirs.model)
    try:
        variance, clusters = _paired_variance(kept, models, metric)
        if not metric.auc_times:
            first, second = _replicates(kept, models, metric)
            if jumps(curve.tally, metric, first) or jumps(baseline.tally, metric, second):
                variance = max(variance, _variance_across_jump(first, second, gap.value, level))
        interval = plain_interval(gap.value, variance, level)
        found = found._replace(interval=interval, clusters=clusters)
        is_normal = metric.auc_times and not kept.is_clustered
        units = math.inf if is_normal else kept.units().groups
        if math.isnan(variance):
            raise NoInterval("a class has only one row")
        # Equal scores of two types can differ in what a threshold flags, or where they are clipped.
        values_agree = math.isclose(*values, rel_tol=WEIGHT_NOISE, abs_tol=WEIGHT_NOISE)
        if values_agree and kept.ask(SameScores(models)):
            return found._replace(interval=plain_interval(0.0, 0.0, level), z=0.0, p_value=1.0)
        found = with_p_value(found, variance, units, weighted=curve.tally.weighted)
        if metric.is_ratio:
            first, second = _replicates(kept, models, metric)
            return nearer_one(found, first.values, second.values, units)
        return found
    except NoInterval as why_not:
        return found.untested(str(why_not))


def unpaired_interval(curve: "Curve", baseline: "Curve", name: str, level: float) -> Estimate:
    """Compare curves of independent rows, by adding up their own intervals (Zou 2008)."""
    ours, theirs = (estimates(one, [name], level)[name] for one in (curve, baseline))
    gap = metric_gap(curve, baseline, name).value
    if bool(curve.clusters) != bool(baseline.clusters):
        why = "only one side was read with clusters; score both with cluster= (--cluster)"
        return Estimate(gap, math.nan, math.nan, why)
    if not (ours.interval and theirs.interval):
        why = ours.why_undefined or f"in the baseline, {theirs.why_undefined}"
        return Estimate(gap, math.nan, math.nan, why)
    down = math.hypot(ours.value - ours.interval[0], theirs.interval[1] - theirs.value)
    up = math.hypot(ours.interval[1] - ours.value, theirs.value - theirs.interval[0])
    least, most = _span(curve_metric(name))
    return Estimate(gap, max(gap - down, least), min(gap + up, most))


def unpaired_auc(curve: "Curve", baseline: "Curve", level: float) -> Difference:
    """As `unpaired_interval`, with DeLong's test, in which the two variances add up."""
    require_comparable(curve, baseline)
    gap, metric = unpaired_interval(curve, baseline, "auc", level), curve_metric("auc")
    values = metric.value(curve.tally), metric.value(baseline.tally)
    found = Difference("auc", *values, plain_interval(gap.value, math.nan, level))
    if gap.interval is None:
        return found._replace(why_untested=gap.why_undefined)
    variance = sum(one.auc_interval(level).std_error ** 2 for one in (curve, baseline))
    clustered = [rows for one in (curve, baseline) if (rows := one.clusters)]
    units = min((rows.kept.units().groups for rows in clustered), default=math.inf)
    try:
        found = with_p_value(found, variance, units, weighted=curve.tally.weighted)
    except NoInterval as why:
        found = found._replace(
            interval=plain_interval(gap.value, 0.0, level), why_untested=str(why)
        )
    low, high = min(found.interval.low, gap.interval[0]), max(found.interval.high, gap.interval[1])
    return found._replace(interval=replace(found.interval, low=low, high=high))


def require_comparable(curve: "Curve", baseline: "Curve") -> None:
    """Refuse curves of other rows that take another label for the positive one."""
    ours, theirs = curve.positive, baseline.positive
    if str(canonical(ours)) != str(canonical(theirs)) and not (curve.scope and baseline.scope):
        raise InputError(
            f"The positive label is {quoted(ours)} here and {quoted(theirs)} in the "
            "baseline. Score both with the same positive= (--positive)."
        )


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values for their number (Holm 1979). NaN is no test, and stays as it is."""
    adjusted = np.array(p_values, np.float64)
    order = np.argsort(adjusted)[: np.count_nonzero(~np.isnan(adjusted))]
    scaled = adjusted[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return list(adjusted.tolist())


def _each_paired(
    curve: "Curve", baseline: "Curve", names: Sequence[str], level: float
) -> list[Difference]:
    return [paired_test(curve, baseline, name, level) for name in names]


def _paired_variance(
    kept: KeptRows, models: tuple[int, int], metric: CurveMetric
) -> tuple[float, int | None]:
    """Return the variance of the difference and, for the AUC, the number of any clusters."""
    if metric.auc_times:
        variance, clusters = kept.ask(AucVariance(models))
        return metric.auc_times**2 * variance, clusters
    kept.units()  # Too few units is the better reason, if replicates are undefined too.
    first, second = _replicates(kept, models, metric)
    with np.errstate(invalid="ignore"):
        return variance_of(first.values - second.values), None


def _variance_across_jump(first: Measured, second: Measured, gap: float, level: float) -> float:
    """Return the variance at which the interval of a difference reaches across a jump."""
    ends = across_jump(first.values - second.values, level)
    return (max(abs(end - gap) for end in ends) / reach(level)) ** 2


def _replicates(kept: KeptRows, models: tuple[int, int], metric: CurveMetric) -> list[Measured]:
    return [kept.ask(Replicates(model, metric.name)) for model in models]


def with_p_value(found: Difference, variance: float, units: float, *, weighted: bool) -> Difference:
    """Add the interval and p-value that a variance gives, which was measured over some units."""
    gap, level = found.interval.estimate, found.interval.level
    metric = curve_metric(found.metric)
    noise = WEIGHT_NOISE if weighted or metric.reads_scores else 1e-15
    if variance < (noise * max(found.value, found.baseline_value, 1)) ** 2:  # Only rounding.
        raise NoInterval("these rows give the difference no variance")
    interval = plain_interval(gap, variance, level, _span(metric), units)
    z = gap / interval.std_error
    return found._replace(interval=interval, z=z, p_value=p_value(z, units))


def nearer_one(found: Difference, ours: Array, theirs: Array, units: float) -> Difference:
    """Raise the p-value of two ratios' difference to that of their being equally far from 1.

    They are that if they are equal, and also if their product is 1. Both have replicates.
    """
    error = math.sqrt(variance_of(ours * theirs)) or math.ulp(1)
    z = (found.value * found.baseline_value - 1) / error
    return found._replace(p_value=max(found.p_value, p_value(z, units)))


def _span(metric: CurveMetric) -> tuple[float, float]:
    """Return the range of a difference of two values of a metric."""
    least, most = metric.span
    return least - most, most - least
