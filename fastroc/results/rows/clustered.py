"""Intervals and guarantees for one model on rows that come in clusters."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastroc._types import Array
from fastroc.errors import InfeasibleError
from fastroc.folds import binomial, evidence, random_groups
from fastroc.folds.arguments import WEIGHT_NOISE, Limits
from fastroc.folds.curve_metric import CurveMetric, both_classes
from fastroc.folds.evidence import NoInterval
from fastroc.folds.guarantees import LIMITED_RATES, error_share
from fastroc.folds.intervals import (
    Interval,
    never_separated,
    reach,
    share_interval,
    share_variance,
    skewed_interval,
)
from fastroc.folds.matrix_metrics import MatrixMetric, matrix_metric
from fastroc.folds.replicates import Measured
from fastroc.folds.steps import coarse
from fastroc.folds.thresholds import Split, split_at
from fastroc.results.rows.kept import ModelRows
from fastroc.results.rows.queries import AucVariance, CellsByGroup, ClassUnits, Query, Replicates
from fastroc.tally.tally import Tally

_MOST_UNDEFINED = 0.01  # Of the replicates.
_WIDER_RATE = 3  # A design effect is measured where errors are so many times as common.


class Flagging(NamedTuple):
    """A threshold on rows that have clusters. A mixture has two, each with its `share`."""

    rows: ModelRows
    threshold: float | None
    share: float = 1.0

    def query(self, metric: MatrixMetric) -> CellsByGroup:
        """Return the query for its cells."""
        return CellsByGroup(self.rows.model, self.threshold, bool(metric.by_value))


def flaggings(rows: ModelRows | None, threshold: float | None) -> tuple[Flagging, ...]:
    """Return what a point must know of its curve's clusters, if that has any."""
    return () if rows is None else (Flagging(rows, threshold),)


def queries_for(rows: ModelRows, tally: Tally, metric: CurveMetric) -> list[Query[Any]]:
    """Return all that `curve_interval` will ask."""
    if metric.needs(tally) or not (metric.has_interval and tally.slabs):
        return []
    if metric.of_cells and metric.of_cells.share:
        return [ClassUnits(), Flagging(rows, metric.threshold).query(metric.of_cells)]
    if metric.auc_times:
        return [ClassUnits(), AucVariance((rows.model,))]
    floor = queries_for(rows, tally, metric.never_below) if metric.never_below else []
    return [ClassUnits(), Replicates(rows.model, metric.name), *floor]


def curve_interval(rows: ModelRows, tally: Tally, metric: CurveMetric, level: float) -> Interval:
    """Return a defined metric's interval. It is never narrower than any formula's."""
    if metric.of_cells and metric.of_cells.share:
        split = split_at(tally, metric.threshold)
        return point_interval([Flagging(rows, metric.threshold)], metric.of_cells, split, level)
    if not metric.auc_times:
        return redrawn_interval(rows, tally, metric, level, Replicates(rows.model, metric.name))
    units = rows.kept.units()
    variance, _ = rows.kept.ask(AucVariance((rows.model,)))
    variance *= metric.auc_times**2
    found = skewed_interval(metric.value(tally), variance, level, metric.span, units.groups)
    if not variance:  # Nothing shows how the rows of a cluster agree, so they may do so wholly.
        found = never_separated(found, units.clusters, metric.span)
    found = evidence.beyond_ties(tally, metric, found, _clusters(rows))
    return _widened_to_formula(tally, metric, found)


def redrawn_interval(
    rows: ModelRows, tally: Tally, metric: CurveMetric, level: float, query: Replicates
) -> Interval:
    """Return the interval that the spread of some half-samples gives."""
    if why := both_classes(tally) or evidence.unresolved(tally, metric, level):
        raise NoInterval(why)
    estimate, units = metric.value(tally), rows.kept.units()
    replicates = rows.kept.ask(query)
    variance = variance_of(replicates.values)
    scale = (metric.never_below or metric).span
    found = skewed_interval(estimate, variance, level, scale, units.groups)
    if metric.never_below:
        found = replace(found, low=curve_interval(rows, tally, metric.never_below, level).low)
    elif replicates.lows is not None:
        low = _low_without_luck(found, replicates, units.groups)
        found = replace(found, low=min(found.low, low))
    if evidence.jumps(tally, metric, replicates):
        found = evidence.covering(found, evidence.across_jump(replicates.values, level), metric)
    widened = _beyond_tied_losses if metric.reads_scores else evidence.never_certain
    found = widened(tally, metric, found, _clusters(rows))
    dropped = int(np.isnan(replicates.values).sum())
    found = replace(found, replicates=query.count - dropped, dropped=dropped)
    return _widened_to_formula(tally, metric, found)


def variance_of(replicates: Array) -> float:
    """Return the variance of a value's replicates, unless too many of them are undefined."""
    defined = replicates[np.isfinite(replicates)]
    if len(defined) < (1 - _MOST_UNDEFINED) * len(replicates):
        raise NoInterval("it is undefined for too many halves of these rows; score more rows")
    return float(defined.var())


def point_interval(
    flaggings: Sequence[Flagging], metric: MatrixMetric, split: Split, level: float
) -> Interval:
    """Return the exact interval of a share, on as few rows as it is worth (Korn and Graubard)."""
    return share_interval(metric, split, level, _design_effect(flaggings, metric, split, level))


def design_effects(rows: ModelRows, limits: Limits) -> dict[str, float]:
    """Return how many times clusters multiply the variance of the rate of each limit."""
    assert limits.level is not None
    # The level of the interval that has one claim's share of the risk beyond each end.
    two_sided = max(1 - 2 * (1 - limits.level) / limits.claims, 0.5)
    effects = {}
    for name in limits.given():
        try:
            tally = rows.kept.tally(rows.model)
            threshold = _where_to_measure(tally, name, limits)
            flaggings, rate = [Flagging(rows, threshold)], matrix_metric(LIMITED_RATES[name])
            effects[name] = _design_effect(flaggings, rate, split_at(tally, threshold), two_sided)
        except NoInterval as why:
            raise InfeasibleError(f"{name} cannot be guaranteed: {why}.") from None
    return effects


def _clusters(rows: ModelRows) -> list[float]:
    """Return the effective number of clusters of each class."""
    return [side.clusters for side in rows.kept.ask(ClassUnits())]


def _beyond_tied_losses(
    tally: Tally, metric: CurveMetric, found: Interval, clusters: Sequence[float]
) -> Interval:
    """Allow for clusters, never drawn, that have the worst loss, if most of a class has one."""
    if found.std_error < WEIGHT_NOISE * max(found.estimate, 1):
        raise NoInterval("it is the same in every cluster, so nothing shows how clusters differ")
    worst = metric.span[1]
    if math.isinf(worst) or not evidence.may_hide_rows(tally, metric, found, clusters):
        return found
    unseen = binomial.unseen(max(clusters), (1 - found.level) / 2)
    return evidence.covering(found, [found.estimate + unseen * (worst - found.estimate)], metric)


def _design_effect(
    flaggings: Sequence[Flagging], metric: MatrixMetric, split: Split, level: float
) -> float:
    assert metric.share is not None
    kept, counted = flaggings[0].rows.kept, split.value if metric.by_value else split
    assert counted is not None
    cells = sum(one.share * one.rows.kept.ask(one.query(metric)) for one in flaggings)
    hits, misses = (np.asarray(cells)[list(side)].sum(axis=0) for side in metric.share)
    sides = [counted.side(side) for side in metric.share]
    classes = {cell % 2 for side in metric.share for cell in side}  # 0 for tp and fn.
    kept.units(classes)  # Raises if one of them has too few clusters.
    groups = random_groups.effective_groups(hits + misses)
    if random_groups.too_few(groups):
        raise NoInterval(f"its rows lie in fewer than {random_groups.FEWEST_UNITS} clusters")
    if hits.any() and misses.any():
        effect = random_groups.share_variance(hits, misses) / share_variance(*sides)
    else:  # Nothing shows how the rows of a cluster agree, so they may do so wholly.
        rows = sum(side.mass for side in sides) ** 2 / sum(side.squares for side in sides)
        effect = rows / random_groups.effective_clusters(hits + misses)
    return max(effect * (reach(level, groups) / reach(level)) ** 2, 1.0)


def _where_to_measure(tally: Tally, name: str, limits: Limits) -> float | None:
    """Return a threshold with more errors than a limit allows: its own few would mislead."""
    share = error_share(name, limits)
    wider = max(min(_WIDER_RATE * share, 0.5), share)
    steps = coarse(tally)
    tp, fp = steps.mass.cumsum(axis=1)
    if name == "max_fpr":
        step = fp.searchsorted(wider * fp[-1])
    elif name == "min_tpr":
        step = max(tp.searchsorted((1 - wider) * tp[-1], "right") - 1, 0)
    else:
        step = np.flatnonzero(fp <= wider * (tp + fp)).max(initial=np.searchsorted(tp, tp[-1] / 2))
    return tally.order.exact_score(steps.keys[min(step, len(tp) - 1)])


def _low_without_luck(found: Interval, replicates: Measured, groups: float) -> float:
    """Return the lower end of a best value, which is lucky in the sample."""
    assert replicates.lows is not None
    low = float(np.quantile(np.fmax(replicates.lows, 0), (1 - found.level) / 2))
    widened = (found.estimate - low) * reach(found.level, groups) / reach(found.level)
    return max(found.estimate - widened, 0.0)


def _widened_to_formula(tally: Tally, metric: CurveMetric, found: Interval) -> Interval:
    """Widen it to the interval for independent rows, which allows for skew and unseen rows."""
    if metric.interval is None:
        return found
    independent = metric.interval(tally, found.level)
    return replace(
        found, low=min(found.low, independent.low), high=max(found.high, independent.high)
    )
