"""Entry points that choose among classifiers."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from fastroc._text import quoted
from fastroc.columns.categories import ClassList
from fastroc.columns.labels import BinaryLabels, PredictedLabels
from fastroc.errors import InputError
from fastroc.folds.arguments import Limits
from fastroc.folds.matrix_metrics import matrix_metric
from fastroc.readers.feed import Feed
from fastroc.reducers.cells import Cells
from fastroc.reducers.combining import Both
from fastroc.results.across import Models, best_across, hull_across
from fastroc.results.base import repaired
from fastroc.results.confusion import LONE_SWEEP, Confusion, OperatingPoint, noted, weighed
from fastroc.results.curve import Curve
from fastroc.results.hull import Hull, Mixture, mix_points
from fastroc.results.sweep import Sweep
from fastroc.runtime.config import Engine
from fastroc.runtime.run import run


def confusion(
    label: Any,
    predicted: Any,
    *,
    data: Any = None,
    weight: Any = None,
    positive: Any = None,
    rest: bool = False,
    ignore: Any = None,
    missing: str = "raise",
    engine: Engine | None = None,
) -> Confusion:
    """Count hard predictions of two classes. The other arguments are as in `curve`.

    Args:
        predicted: The predicted classes, in the labels' own values or as booleans.
    """
    labels, guesses = (
        BinaryLabels(label, positive, rest),
        PredictedLabels(predicted, positive, rest),
    )
    feed = Feed(data, missing, label=[labels], predicted=[guesses], weight=weight, ignore=ignore)
    plan = partial(Cells, [ClassList([0, 1])], weighted=weight is not None)
    both = partial(Both, plan, partial(plan, squared=True))
    counted = [run(plan, feed, engine)] if weight is None else run(both, feed, engine)
    guesses.check_against(labels)
    (tp, fp, fn, tn), *squares = (own.outputs[0][1].T.ravel()[::-1].tolist() for own in counted)
    result = Confusion(tp=tp, fp=fp, fn=fn, tn=tn, dropped=feed.counts.dropped)
    weighed(result, tuple(squares[0]) if squares else None)
    return noted(
        repaired(result, feed.counts.repairs), positive=labels.positive, rows=feed.counts.rows
    )


def sweep(confusions: Mapping[Any, Confusion]) -> Sweep:
    """Return the ROC curve of a classifier that has a setting, given its confusion at each."""
    return Sweep(confusions)


def best(models: Models, metric: str = "youden", **limits: Any) -> OperatingPoint:
    """Return the best point of several curves, sweeps and confusions; its `.model` says whose.

    The metric and the limits are as in `Curve.best`.

    Raises:
        InfeasibleError: No point meets the limits.
    """
    return best_across(_checked(models), matrix_metric(metric), Limits.of(limits))


def hull(models: Models) -> Hull:
    """Return the convex hull across curves, sweeps and single points, given by name."""
    return hull_across(_checked(models))


def mix(left: Confusion, right: Confusion, probability: float) -> Mixture:
    """Return the classifier that uses `right` with `probability` on each row, else `left`."""
    return mix_points(left, right, probability)


def _checked(models: Any) -> Models:
    if isinstance(models, Sweep):
        return {LONE_SWEEP: models}
    if not isinstance(models, Mapping) or not models or None in models:
        raise InputError('Give a mapping from name to curve or confusion, as in {"new": curve}.')
    for name, model in models.items():
        if not isinstance(model, Curve | Confusion | Sweep):
            raise InputError(
                f"The model {quoted(name)} is {quoted(model)}, not a Curve, Sweep or Confusion."
            )
    return models
