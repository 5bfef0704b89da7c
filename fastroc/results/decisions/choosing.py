"""Choose an operating point among models, and say how near an impossible limit one can get."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fastroc import _text
from fastroc.errors import InfeasibleError
from fastroc.folds.arguments import Costs, Limits
from fastroc.folds.guarantees import LIMITED_RATES, is_guaranteed
from fastroc.folds.matrix_metrics import MatrixMetric, matrix_metric
from fastroc.folds.search import Objective, winner
from fastroc.results.decisions.confusion import OperatingPoint
from fastroc.results.rows.clustered import design_effects

# Returns one model's best point within the limits, if it has any.
Finder = Callable[[MatrixMetric, Limits], OperatingPoint | None]


def point_finder(point: OperatingPoint) -> Finder:
    """Return the finder of a model that is a single point."""
    totals = point.positives, point.negatives

    def find(metric: MatrixMetric, limits: Limits) -> OperatingPoint | None:
        row_weight = sum(totals) / (point.row_counts.rows or 1) if _is_weighted(point) else 1
        limits.check(row_weight)
        if limits.level is not None:
            effects = design_effects(point.flaggings[0].rows, limits) if point.flaggings else {}
            if not is_guaranteed(limits, point.split, effects):
                return None
            limits = Limits()
        tp, fp = np.array([[point.tp], [point.fp]], np.float64)
        value = np.array(point.value.cells)[:, None] if point.value else None
        (merit,) = Objective(metric, limits, totals, _is_weighted(point)).merit(tp, fp, None, value)
        return point if merit > -np.inf else None

    return find


def choose(
    finders: Mapping[str, Finder], metric: MatrixMetric, limits: Limits, models: int | None = None
) -> OperatingPoint:
    """Return the best point, or raise `InfeasibleError`. By default, each finder is a model."""
    limits = limits.among(models or len(finders))
    point = _best(finders, metric, limits)
    if point is not None:
        # Without positives, a metric such as F1 is 0 everywhere, and cannot choose.
        is_tied = not (point.positives or metric.lower_is_better or point.split.measure(metric))
        if not (is_tied and limits.max_fpr is not None):
            return point
    any_point = _best(finders, matrix_metric("accuracy"), limits)
    if any_point is not None and not any_point.positives and limits.max_fpr is not None:
        return _best(finders, MOST_FLAGGED, limits) or any_point  # As in anomaly detection.
    if any_point is not None or not limits.given():
        reason = any_point.reason(metric) if any_point else "there are no rows with any weight"
        within = " within the limits" if limits.given() else ""
        raise InfeasibleError(f"{metric.name} is undefined at every point{within}: {reason}.")
    raise _infeasible(finders, limits)


def _infeasible(finders: Mapping[str, Finder], limits: Limits) -> InfeasibleError:
    asked = " and ".join(f"{name}={value}" for name, value in limits.given().items())
    if limits.level is not None:
        asked += f" at level {limits.level}, which asks more of a sample"
    ways = _relaxations(finders, limits, keep_others=True)
    ways = ways or _relaxations(finders, limits, keep_others=False)
    nearest = "A class that it needs has no rows."
    if ways:
        nearest = f"The nearest: {'; or '.join(ways)}."
    return InfeasibleError(f"No operating point meets {asked}. {nearest}")


def cheapest(
    finders: Mapping[str, Finder],
    costs: Costs,
    limits: Mapping[str, Any],
    models: int | None = None,
) -> OperatingPoint:
    """As `choose`, for the least cost within a user's limits."""
    within = Limits.of(limits)
    costs.check(within)
    return replace(choose(finders, costs.metric, within, models), costs=costs)


def _is_weighted(point: OperatingPoint) -> bool:
    return isinstance(point.positives + point.negatives, float)


def _best(
    finders: Mapping[str, Finder], metric: MatrixMetric, limits: Limits
) -> OperatingPoint | None:
    points = [point for find in finders.values() if (point := find(metric, limits)) is not None]
    cells = [metric.cells(point.cells, point.value and point.value.cells) for point in points]
    index = winner(metric, cells, weighted=bool(metric.by_value) or any(map(_is_weighted, points)))
    return None if index is None else points[index]


def _relaxations(finders: Mapping[str, Finder], limits: Limits, *, keep_others: bool) -> list[str]:
    """For each limit, describe the point that comes nearest to it."""
    ways = []
    for name in limits.given():
        lifted: dict[str, Any] = {name: None}
        others = replace(limits, **lifted) if keep_others else Limits()
        metric = _FLAGGED if name == "max_flagged" else matrix_metric(LIMITED_RATES[name])
        if (point := _best(finders, metric, others)) is not None:
            model = f" of {_text.quoted(point.model)}" if len(finders) > 1 else ""
            if point.setting is None:
                place = f"threshold {_text.threshold(point.threshold)}"
            else:
                place = f"setting {_text.quoted(point.setting)}"
            ways.append(f"{metric.name} {metric.value(*point.cells):.6g}, at {place}{model}")
    return ways


def _flagged(tp: float, fp: float, fn: float, tn: float) -> float:
    return tp + fp


_FLAGGED = MatrixMetric("flagged", _flagged, lower_is_better=True)
MOST_FLAGGED = MatrixMetric("most flagged", _flagged)  # The goal where there are no positives.
