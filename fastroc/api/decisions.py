"""Entry points that choose among classifiers."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastroc._text import listing, quoted
from fastroc._types import Array
from fastroc.api.columns import weight_decoders
from fastroc.columns.labels import BinaryLabels, PredictedLabels
from fastroc.errors import InputError
from fastroc.folds.arguments import Limits
from fastroc.folds.metrics import MatrixMetric, matrix_metric
from fastroc.readers.feed import Feed
from fastroc.reducers.cells import CellSums
from fastroc.results.choosing import Finder, choose, point_finder
from fastroc.results.confusion import Confusion, OperatingPoint
from fastroc.results.curve import Curve
from fastroc.results.hull import Hull, Mixture, as_point, mix_points
from fastroc.results.outlines import hull_across
from fastroc.runtime.config import Engine
from fastroc.runtime.job import Job, local_engine
from fastroc.runtime.scan import scan

Models = Mapping[Any, Curve | Confusion]


def confusion(
    label: Any,
    predicted: Any,
    *,
    data: Any = None,
    weight: Any = None,
    positive: Any = None,
    missing: str = "raise",
    engine: Engine | None = None,
) -> Confusion:
    """Count hard predictions of two classes. The other arguments are as in `curve`.

    Args:
        predicted: The predicted classes, in the labels' own values or as booleans.
    """
    engine = local_engine(engine, "confusion")
    labels = BinaryLabels(label, positive)
    guesses = PredictedLabels(predicted, positive)
    feed = Feed([labels, guesses, *weight_decoders(weight)], data, missing)
    job = Job(engine, feed.reader)
    sums = CellSums(job, weighted=weight is not None)

    def consume(columns: list[Array]) -> None:
        sums.add(columns[0], columns[1], columns[2] if len(columns) > 2 else None, 2)

    counts = scan(feed, job, consume)
    guesses.check_against(labels)
    tn, fp, fn, tp = np.ravel(sums.table((2, 2))).tolist()
    return Confusion(tp=tp, fp=fp, fn=fn, tn=tn, dropped=counts.dropped)


def best(models: Models, metric: str = "youden", **limits: float | None) -> OperatingPoint:
    """Return the best point of any of several curves and confusions; its `.model` says whose.

    The metric and the limits are as in `Curve.best`.

    Raises:
        InfeasibleError: No point meets the limits.
    """
    known = list(vars(Limits()))
    for name in limits.keys() - known:
        raise InputError(f"Unknown limit {quoted(name)}. The limits are {listing(known)}.")
    return best_of(models, matrix_metric(metric), Limits(**limits))


def hull(models: Models) -> Hull:
    """Return the convex hull across curves and single points, given by name."""
    return hull_across(_checked(models))


def mix(left: Confusion, right: Confusion, probability: float) -> Mixture:
    """Return the classifier that uses `right` with `probability` on each row, else `left`."""
    return mix_points(left, right, probability)


def best_of(models: Models, metric: MatrixMetric, limits: Limits) -> OperatingPoint:
    """As `best`, for any matrix metric, such as a cost."""
    finders: dict[str, Finder] = {
        name: functools.partial(_find_named, name, model)
        if isinstance(model, Curve)
        else point_finder(as_point(model, name))
        for name, model in _checked(models).items()
    }
    return choose(finders, metric, limits)


def _find_named(
    name: str, model: Curve, metric: MatrixMetric, limits: Limits
) -> OperatingPoint | None:
    point = model._find(metric, limits)
    return point and as_point(point, name)


def _checked(models: Any) -> Models:
    if not isinstance(models, Mapping) or not models or None in models:
        raise InputError('Give a mapping from name to curve or confusion, as in {"new": curve}.')
    for name, model in models.items():
        if not isinstance(model, Curve | Confusion):
            raise InputError(
                f"The model {quoted(name)} is {quoted(model)}, not a Curve or Confusion."
            )
    return models
