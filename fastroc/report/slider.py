"""The points that the report's slider stops at. Each is a true threshold with its true counts."""

import math
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from fastroc._types import Array
from fastroc.folds import hull
from fastroc.folds.thresholds import counts_at
from fastroc.plot.scales import Scale, thinned
from fastroc.report.survey import Survey
from fastroc.results.applying_rules import models_for
from fastroc.results.curve import Curve
from fastroc.results.decisions.confusion import OperatingPoint
from fastroc.results.decisions.rule import Rule

MOST_MODELS = 24

_MOST_SLICES = 24
_ALL_STOPS = 6_000
_ALL_COUNTS = 15_000  # Stops times slices.
_FEWEST_STOPS = 250  # For each model, before any slice gets counts.
_RULE = "the rule's threshold"
_AXES = [("fpr", Scale()), ("tpr", Scale()), ("precision", Scale())]
_ROUND_RATES = [float(f"{digit}e-{power}") for power in range(1, 6) for digit in (1, 2, 5)]


def slider_data(survey: Survey, models: Sequence[Any]) -> dict[str, Any]:
    """Return each model's stops, from flagging nothing to flagging everything, and the slices."""
    models = models[:MOST_MODELS]
    keys = survey.slices[: min(_MOST_SLICES, _ALL_COUNTS // (_FEWEST_STOPS * len(models)))]
    if survey.is_trend:
        keys = [key for key in survey.parts if key in keys]
    most = min(_ALL_STOPS, _ALL_COUNTS // (len(keys) + 1)) // len(models)
    by_value = bool(survey.questions.costs and survey.questions.costs.by_value)
    curves = []
    for name in models:
        curve = survey.curves[name]
        start, why = _start(survey, name)
        cuts, has_hull = _stops(curve, start, most, by_value=by_value)
        parts = [curve, *(survey.parts[key][name] for key in keys)]
        curves.append(
            {
                "name": survey.names[name],
                # Thresholds travel as text: JavaScript would round an int64.
                "thresholds": [None, *map(repr, cuts[1:])],
                "parts": [_counts(part, cuts, by_value=by_value) for part in parts],
                "start": cuts.index(start.threshold),
                "why": why,
                "lower": curve.tally.order.lower,
                "wholeHull": has_hull,
            }
        )
    cheapest = models.index(survey.cheapest.model) if survey.cheapest else 0
    return {
        "curves": curves,
        "slices": [survey.places[key] for key in keys],
        "first": next((k for k, model in enumerate(curves) if model["why"] == _RULE), cheapest),
        "areRivals": not survey.per_class,
    }


def _start(survey: Survey, name: Any) -> tuple[OperatingPoint, str | None]:
    """Return where a model starts, and why. The page itself says if that is the least cost."""
    curve, rule, costs = survey.curves[name], survey.questions.rule, survey.questions.costs
    if (
        isinstance(rule, Rule)
        and rule.probability is None  # A mixture has no single threshold.
        and models_for(rule, survey.curves)[None] == name
    ):
        return cast(OperatingPoint, curve.at(rule)), _RULE
    if costs:
        return curve.cheapest(**vars(costs)), None
    return curve.best(), "the best Youden index (recall minus false positive rate)"


def _stops(
    curve: Curve, start: OperatingPoint, most: int, *, by_value: bool
) -> tuple[list[Any], bool]:
    """Return thresholds, and whether every one that could be the cheapest is among them."""
    order, keys = curve.tally.order, hull.vertices(curve.tally).keys
    if by_value:
        keys = np.union1d(keys, hull.value_vertices(curve.tally))
    corners = _plain(order.scores(keys))
    hull_step = math.ceil(len(corners) / (most * 0.6))
    spread = _plain(thinned(curve, _AXES, 0.01).scores)
    chosen = {*spread[:: math.ceil(len(spread) / (most * 0.4))], *corners[::hull_step], corners[-1]}
    exact = [start, *(curve.best("recall", max_fpr=rate) for rate in _ROUND_RATES)]
    chosen |= {point.threshold for point in exact if point.threshold is not None}
    return [None, *sorted(chosen, reverse=not order.lower)], hull_step == 1


def _plain(scores: Array) -> list[Any]:
    return list((scores.view("u1") if scores.dtype == bool else scores).tolist())


def _counts(curve: Curve, cuts: Sequence[Any], *, by_value: bool) -> dict[str, Any]:
    tally = curve.tally
    tp, fp = counts_at(tally, cuts).astype(np.float64 if tally.weighted else np.int64).tolist()
    found = {"positives": curve.positives, "negatives": curve.negatives, "tp": tp, "fp": fp}
    if by_value and tally.values is not None:
        found |= {
            "worth": tally.values.positives,
            "caught": counts_at(tally.values, cuts)[0].tolist(),
        }
    return found
