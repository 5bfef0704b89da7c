"""The hull, and the best point, across named curves, sweeps and single points."""

import functools
from collections.abc import Mapping
from typing import Any

from fastroc.folds.arguments import Limits
from fastroc.folds.matrix_metrics import MatrixMetric
from fastroc.results.curve import Curve
from fastroc.results.decisions.choosing import Finder, choose, point_finder
from fastroc.results.decisions.confusion import Confusion, OperatingPoint, clusters_of
from fastroc.results.decisions.curve_points import find_point, hull_candidates
from fastroc.results.decisions.envelope import Envelope, HullCandidates
from fastroc.results.decisions.hull import Hull
from fastroc.results.decisions.sweep import Sweep

Models = Mapping[Any, Curve | Confusion | Sweep]


def hull_across(models: Models) -> Hull:
    """Return the hull of one or more models."""
    return Hull(Envelope({name: _candidates(name, model) for name, model in models.items()}))


def best_across(models: Models, metric: MatrixMetric, limits: Limits) -> OperatingPoint:
    """Return the best point of any model, by any matrix metric, such as a cost."""
    finders: dict[Any, Finder] = {}
    for name, model in models.items():
        if isinstance(model, Curve):
            finders[name] = functools.partial(find_point, model, name)
        elif isinstance(model, Sweep):
            finders |= model.finders(name)
        else:
            finders[name] = point_finder(model.named(name))
    return choose(finders, metric, limits)


def _candidates(name: str, model: Curve | Confusion | Sweep) -> HullCandidates:
    if isinstance(model, Curve):
        return hull_candidates(model)
    if isinstance(model, Sweep):
        return model.hull_candidates()
    point = model.named(name)
    return HullCandidates(
        [point.split],
        [point.threshold],
        point.positives,
        point.negatives,
        point.row_counts,
        point.parent,
        clusters=clusters_of([point]),
    )
