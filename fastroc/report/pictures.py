"""The report's pictures. Each is an image of its own, so that no name in it can reach the page."""

import base64
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import fastroc.plot as plot
from fastroc.folds.calibration import brier
from fastroc.folds.curve_metric import probabilities
from fastroc.plot.series import MOST_NAMED
from fastroc.plot.slicing import MOST_RANKED
from fastroc.plot.style import Axes, render
from fastroc.report.survey import Survey
from fastroc.results.classes.multiclass import Multiclass
from fastroc.results.curve import Curve
from fastroc.results.decisions.hull import Hull
from fastroc.results.evaluation import Evaluation

Painter = partial[Axes]

_MOST_BYTES = 100_000
_FEW = 4  # Models, in a picture that has intervals.


def pictures(survey: Survey, models: Sequence[Any], hull: Hull | None) -> list[dict[str, str]]:
    """Draw them. `models` are those that have both classes, the most telling first."""
    painters = dict(_painters(survey, models, hull))
    last = {caption: paint for caption, paint in painters.items() if paint.func is plot.calibration}
    # Calibration needs sums over every score. Drawing takes one core, so the others find those
    # meanwhile: `brier` leaves them with the tally.
    with ThreadPoolExecutor(1) as pool:
        for paint in last.values():
            for curve in paint.args[0].values():
                pool.submit(brier, curve.tally)
        images = {
            caption: _image(paint) for caption, paint in painters.items() if caption not in last
        }
    images |= {caption: _image(paint) for caption, paint in last.items()}
    return [{"caption": caption, "data": images[caption]} for caption in painters]


def _image(paint: Painter) -> str:
    return base64.b64encode(render(paint, "svg", (5.2, 4.7), _MOST_BYTES)).decode()


def _painters(
    survey: Survey, models: Sequence[Any], hull: Hull | None
) -> Iterator[tuple[str, Painter]]:
    result, costs = survey.result, survey.questions.costs
    if isinstance(result, Multiclass):
        yield "Errors of the top-scoring class.", partial(plot.confusion, result, errors=True)
    if not models:
        return
    # A model has the same colour in every picture, so all list the models in one order.
    drawn = {
        name: survey.curves[name] for name in (models if survey.per_class else models[:MOST_NAMED])
    }
    few = {name: drawn[name] for name in models[:_FEW]}
    some = _left_out(len(drawn), len(models))
    fewer = _left_out(len(few), len(models))
    extras: dict[str, Any] = {} if survey.per_class else {"hull": True, "log_fpr": survey.is_rare}
    if costs and not costs.by_value:
        extras |= vars(costs)
    both: list[tuple[str, Painter]] = [
        (f"ROC: up and to the left is better.{some}", partial(plot.roc, drawn, **extras)),
        (f"Precision and recall: up and to the right is better.{some}", partial(plot.pr, drawn)),
    ]
    yield from both[::-1] if survey.is_rare else both
    if survey.per_class:
        return
    if survey.slices:
        caption, painter = _of_slices(survey, few)
        yield caption + fewer, painter
    if chances := {name: curve for name, curve in few.items() if not probabilities(curve.tally)}:
        caption = "Calibration: on the diagonal, scores are true probabilities."
        yield caption + fewer, partial(plot.calibration, chances)
    yield f"Gains: what the top rows catch.{some}", partial(plot.gains, drawn)
    first = {models[0]: drawn[models[0]]}
    yield "Precision, recall and F1 at each threshold.", partial(plot.thresholds, first)
    caption = "Cost curves: lower is cheaper. Misses matter more to the right."
    yield caption, partial(plot.cost, drawn if len(drawn) == len(models) else hull)


def _of_slices(survey: Survey, curves: dict[Any, Curve]) -> tuple[str, Painter]:
    keys = survey.parts if survey.is_trend else survey.slices[:MOST_RANKED]
    parts = {key: Evaluation({name: survey.parts[key][name] for name in curves}) for key in keys}
    caption = "Each period in turn." if survey.is_trend else "Each slice, from the weakest."
    if len(keys) < len(survey.parts):
        caption = f"The weakest {len(keys)} of the {len(survey.parts):,} slices."
    shown = Evaluation(curves, survey.result.by, parts)
    return caption, partial(plot.slices, shown, metric=survey.ranker, level=survey.level)


def _left_out(drawn: int, models: int) -> str:
    return f" The first {drawn} of {models:,} models are drawn." if drawn < models else ""
