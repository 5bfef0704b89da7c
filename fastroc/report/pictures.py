"""The report's pictures. Each is an image of its own, so that no name in it can reach the page."""

import base64
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import fastroc.plot as plot
from fastroc.folds.metrics import probabilities
from fastroc.plot.series import MOST_NAMED
from fastroc.plot.slicing import is_trend
from fastroc.plot.style import Axes, render
from fastroc.report.survey import Survey
from fastroc.results.base import state_of
from fastroc.results.classes import Multiclass
from fastroc.results.evaluation import Evaluation
from fastroc.results.hull import Hull

_MOST_BYTES = 100_000
_FEW = 4  # Models, in a picture that has intervals.


def pictures(survey: Survey, models: Sequence[Any], hull: Hull | None) -> list[dict[str, str]]:
    """Draw them. `models` are those that have both classes, the most telling first."""
    drawn = {
        caption: render(paint, "svg", (5.2, 4.7), _MOST_BYTES)
        for caption, paint in _painters(survey, models, hull)
    }
    return [{"caption": c, "data": base64.b64encode(svg).decode()} for c, svg in drawn.items()]


def _painters(
    survey: Survey, models: Sequence[Any], hull: Hull | None
) -> Iterator[tuple[str, Callable[[Axes], Any]]]:
    result, costs = survey.result, survey.asked.costs
    if isinstance(result, Multiclass):
        yield "Errors of the top-scoring class.", partial(plot.confusion, result, errors=True)
    if not models:
        return
    # A model has the same colour in every picture, so all list the models in one order.
    drawn = {
        name: survey.curves[name] for name in (models if survey.per_class else models[:MOST_NAMED])
    }
    few = {name: drawn[name] for name in models[:_FEW]}
    some, fewer = (
        f" The first {len(own)} of {len(models):,} models are drawn." * (len(own) < len(models))
        for own in (drawn, few)
    )
    extras: dict[str, Any] = {} if survey.per_class else {"hull": True, "log_fpr": survey.is_rare}
    extras |= vars(costs) if costs and not costs.by_value else {}
    both: list[tuple[str, Callable[[Axes], Any]]] = [
        (f"ROC: up and to the left is better.{some}", partial(plot.roc, drawn, **extras)),
        (f"Precision and recall: up and to the right is better.{some}", partial(plot.pr, drawn)),
    ]
    yield from both[::-1] if survey.is_rare else both
    if survey.per_class:
        return
    if survey.slices:
        trend = is_trend(result)
        keys = survey.parts if trend else survey.slices
        parts = {key: Evaluation({name: survey.parts[key][name] for name in few}) for key in keys}
        options: dict[str, Any] = {"metric": survey.ranker, "level": survey.asked.level}
        caption = "The trend over time." if trend else "The slices, the most surely weak first."
        yield caption + fewer, partial(plot.slices, Evaluation(few, result.by, parts), **options)
    if chances := {n: c for n, c in few.items() if not probabilities(state_of(c).tally)}:
        caption = "Calibration: on the diagonal, scores are true probabilities."
        yield caption + fewer, partial(plot.calibration, chances)
    yield f"Gains: what the top rows catch.{some}", partial(plot.gains, drawn)
    first = {models[0]: drawn[models[0]]}
    yield "Precision, recall and F1 at each threshold.", partial(plot.thresholds, first)
    caption = "Cost curves: lower is cheaper. Misses matter more to the right."
    yield caption, partial(plot.cost, drawn if len(drawn) == len(models) else hull)
