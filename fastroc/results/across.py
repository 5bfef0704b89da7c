"""The hull, and the best point, across named curves and single points."""

import functools
from collections.abc import Mapping
from typing import Any

from fastroc.folds.arguments import Limits
from fastroc.folds.matrix_metrics import MatrixMetric
from fastroc.results.base import state_of
from fastroc.results.choosing import Finder, choose, point_finder
from fastroc.results.confusion import (
    Confusion,
    OperatingPoint,
    as_point,
    curve_of,
    is_lower,
    split_of,
)
from fastroc.results.curve import Curve
from fastroc.results.envelope import HullCandidates
from fastroc.results.hull import Hull
from fastroc.results.sweep import Sweep, candidates_of, finders_of

Models = Mapping[Any, Curve | Confusion | Sweep]


def hull_across(models: Models) -> Hull:
    """Return the hull of one or more models."""
    return Hull({name: _candidates(name, model) for name, model in models.items()})


def best_across(models: Models, metric: MatrixMetric, limits: Limits) -> OperatingPoint:
    """Return the best point of any model, by any matrix metric, such as a cost."""
    finders: dict[Any, Finder] = {}
    for name, model in models.items():
        if isinstance(model, Curve):
            finders[name] = functools.partial(_find_named, name, model)
        elif isinstance(model, Sweep):
            finders |= finders_of(model, name)
        else:
            finders[name] = point_finder(as_point(model, name))
    return choose(finders, metric, limits)


def _find_named(
    name: str, model: Curve, metric: MatrixMetric, limits: Limits
) -> OperatingPoint | None:
    point = state_of(model).find(metric, limits)
    return point and as_point(point, name)


def _candidates(name: str, model: Curve | Confusion | Sweep) -> HullCandidates:
    if isinstance(model, Curve):
        return state_of(model).hull_candidates()
    if isinstance(model, Sweep):
        return candidates_of(model)
    p = as_point(model, name)
    totals = p.positives, p.negatives
    return HullCandidates(
        [tuple(split_of(p))], [p.threshold], *totals, curve_of(p), p.dropped, is_lower(p)
    )
