"""Entry points that choose among classifiers."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from fastroc._text import quoted
from fastroc.columns.categories import ClassList
from fastroc.columns.labels.binary import AmongOthers
from fastroc.columns.tensors import flattened, is_image, refuse_class_axis
from fastroc.errors import InputError
from fastroc.folds import arguments
from fastroc.folds.arguments import Limits
from fastroc.folds.matrix_metrics import matrix_metric
from fastroc.folds.thresholds import Split
from fastroc.readers.feed import Feed
from fastroc.readers.inputs import Inputs
from fastroc.reducers.cells import Cells, Counted
from fastroc.reducers.combining import Both
from fastroc.results.curve import Curve
from fastroc.results.decisions.confusion import LONE_SWEEP, Confusion, OperatingPoint
from fastroc.results.decisions.envelope import require_both
from fastroc.results.decisions.hull import Hull
from fastroc.results.decisions.mixture import Mixture
from fastroc.results.decisions.sweep import Sweep
from fastroc.results.several_models import Models, best_across, hull_across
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
    if is_image(label) and is_image(predicted):
        refuse_class_axis(label, "fastroc.confusion_matrix of each row's class")
        label, predicted, weight = flattened(label, predicted, weight)
    inputs = Inputs(
        data=data, weight=weight, positive=positive, rest=rest, ignore=ignore, missing=missing
    )
    labels = AmongOthers(label, positive, rest)
    guesses = inputs.predicted_labels(predicted)
    feed = Feed(inputs, label=[labels], predicted=[guesses])
    plan = partial(Cells, [ClassList([0, 1])], weighted=weight is not None)
    if weight is None:
        counts, squares = run(plan, feed, engine), None
    else:  # Intervals need the sums of squared weights too.
        counts, squares = run(partial(Both, plan, partial(plan, squared=True)), feed, engine)
    guesses.check_against(labels)
    split = Split(_four_cells(counts), None)
    if squares is not None:
        of_negatives, of_positives = squares.heaviest
        split = Split(split.cells, _four_cells(squares), None, (of_positives, of_negatives))
    return Confusion.of_split(split, row_counts=feed.counts, positive=labels.positive)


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
    first, second = _as_point(left, "left"), _as_point(right, "right")
    if (
        first.model is not None
        and first.model == second.model
        and first.parent.curve_id != second.parent.curve_id
    ):
        first, second = first.named("left"), second.named("right")  # Two models with one name.
    return Mixture(first, second, arguments.rate("probability", probability))


def _as_point(point: Any, name: str) -> OperatingPoint:
    if not isinstance(point, Confusion):
        raise InputError(
            f"{name} must be an operating point, a vertex or a Confusion, not "
            f"{quoted(point)}. Choose a point of a curve with at, best or cheapest."
        )
    require_both(name, point.positives, point.negatives)
    return point if isinstance(point, OperatingPoint) else point.named(name)


def _four_cells(counted: Counted) -> tuple[float, float, float, float]:
    ((_, matrix),) = counted.outputs
    (tn, fp), (fn, tp) = matrix.tolist()
    return tp, fp, fn, tn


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
