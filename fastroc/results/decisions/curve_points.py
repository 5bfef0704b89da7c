"""The points of one curve: that at a threshold, the best within limits, and those of its hull."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fastroc.columns.order import ScoreOrder, flag_everything
from fastroc.folds import areas, hull, thresholds
from fastroc.folds.arguments import Costs, Limits
from fastroc.folds.guarantees import on_sample
from fastroc.folds.matrix_metrics import MatrixMetric
from fastroc.folds.search import best_point, lowest_within
from fastroc.results.decisions.choosing import MOST_FLAGGED, choose
from fastroc.results.decisions.confusion import OperatingPoint
from fastroc.results.decisions.envelope import HullCandidates
from fastroc.results.rows.clustered import design_effects, flaggings
from fastroc.tally.tally import row_weight

if TYPE_CHECKING:
    from fastroc.results.curve import Curve


def point_at(curve: "Curve", threshold: Any) -> OperatingPoint:
    """Return the point that a threshold gives. None flags nothing."""
    split = thresholds.split_at(curve.tally, threshold)
    return point_of(curve, split, _as_plain_number(threshold, curve.tally.order))


def point_of(curve: "Curve", split: thresholds.Split, threshold: float | None) -> OperatingPoint:
    """Return the point whose counts have been found already."""
    return OperatingPoint.of_split(
        split,
        row_counts=curve.row_counts,
        positive=curve.positive,
        threshold=threshold,
        model=curve.name,
        parent=curve.parent,
        flaggings=flaggings(curve.clusters, threshold),
    )


def choose_point(
    curve: "Curve", metric: MatrixMetric, limits: Limits, costs: Costs | None = None
) -> OperatingPoint:
    """Return the best point, or raise `InfeasibleError`. It records any `costs` of the metric."""
    point = choose({curve.name: partial(find_point, curve, curve.name)}, metric, limits)
    return point if costs is None else replace(point, costs=costs)


def find_point(
    curve: "Curve", model: str, metric: MatrixMetric, limits: Limits
) -> OperatingPoint | None:
    """Return the best point within the limits, if there is any, under the name `model`."""
    tally = curve.tally
    if limits.max_flagged is not None:
        limits.check(row_weight(tally))
    effects = design_effects(curve.clusters, limits) if curve.clusters and limits.level else {}
    if (within := on_sample(limits, tally, effects)) is None:
        return None
    if metric is MOST_FLAGGED and not tally.positives:
        found = lowest_within(tally, within)
    else:
        found = best_point(tally, metric, within)
    if found is None:
        return None
    (split,) = thresholds.splits(tally, [found.key], [found.tp], [found.fp])
    threshold = None if found.key is None else tally.order.exact_score(found.key)
    point = point_of(curve, split, threshold)
    return replace(point, model=model, parent=point.parent._replace(auc=areas.auc(tally)))


def hull_candidates(curve: "Curve") -> HullCandidates:
    """Return the vertices of the curve's own hull."""
    tally = curve.tally
    tp, fp, keys = hull.vertices(tally)
    scores = tally.order.scores(keys)
    if scores.dtype == bool:  # A threshold is a number.
        scores = scores.view(np.uint8)
    return HullCandidates(
        thresholds.splits(tally, [None, *keys], tp, fp),
        [None, *scores.tolist()],
        tally.positives,
        tally.negatives,
        curve.row_counts,
        curve.parent._replace(auc=areas.auc(tally)),
        clusters=curve.clusters,
    )


def _as_plain_number(threshold: Any, order: ScoreOrder) -> float | None:
    """JSON has no fractions or decimals, so one becomes a number that flags the same rows."""
    if isinstance(threshold, int | float | None):
        return int(threshold) if isinstance(threshold, bool) else threshold
    if order.dtype.kind == "f":
        return float(order._replace(dtype=np.dtype("f8")).nearest(threshold))
    key = order.last_flagged(threshold)
    return -flag_everything(order.lower) if key is None else order.exact_score(key)
