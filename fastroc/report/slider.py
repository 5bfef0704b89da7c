"""The points that the report's slider stops at. Each is a true threshold with its true counts."""

import math
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from fastroc.folds.thresholds import counts_at
from fastroc.plot.scales import Scale, thinned
from fastroc.report.survey import Survey
from fastroc.results.applying_rules import models_for
from fastroc.results.curve import Curve
from fastroc.results.decisions.confusion import OperatingPoint

MOST_MODELS = 24

_MOST_SLICES = 24
_ALL_STOPS = 6_000
_ALL_COUNTS = 15_000  # Stops times slices.
_RULE = "the rule's threshold"
_AXES = [("fpr", Scale()), ("tpr", Scale()), ("precision", Scale())]
_ROUND_RATES = [float(f"{digit}e-{power}") for power in range(1, 6) for digit in (1, 2, 5)]


def slider_data(survey: Survey, models: Sequence[Any]) -> dict[str, Any]:
    """Return each model's stops, from flagging nothing to flagging everything, and the slices."""
    models = models[:MOST_MODELS]
    keys = survey.slices[: min(_MOST_SLICES, _ALL_COUNTS // (250 * len(models)))]
    most = min(_ALL_STOPS, _ALL_COUNTS // (len(keys) + 1)) // len(models)
    curves = []
    for name in models:
        curve, (start, why) = survey.curves[name], _start(survey, name)
        cuts, counts, has_hull = _stops(curve, start, most)
        parts = [(curve, counts)]
        for part in (survey.parts[key][name] for key in keys):
            parts.append((part, counts_at(part.tally, cuts)))
        curves.append(
            {
                "name": survey.names[name],
                # Thresholds travel as text: JavaScript would round an int64.
                "thresholds": [None, *map(repr, cuts[1:])],
                "parts": [_counts(*part) for part in parts],
                "start": cuts.index(start.threshold),
                "why": why,
                "lower": curve.tally.order.lower,
                "wholeHull": has_hull,
            }
        )
    first = next((k for k, model in enumerate(curves) if model["why"] == _RULE), 0)
    return {"curves": curves, "slices": [survey.places[key] for key in keys], "first": first}


def _start(survey: Survey, name: Any) -> tuple[OperatingPoint, str]:
    curve, rule, costs = survey.curves[name], survey.questions.rule, survey.questions.costs
    if rule and rule.probability is None and models_for(rule, survey.curves)[None] == name:
        return cast(OperatingPoint, curve.at(rule)), _RULE
    if costs:
        return curve.cheapest(
            **vars(costs)
        ), "the least cost by value" if costs.by_value else "the least cost"
    return curve.best(), "the best Youden index (recall minus false positive rate)"


def _stops(curve: Curve, start: OperatingPoint, most: int) -> tuple[list[Any], Any, bool]:
    """Return thresholds, their tp and fp, and whether all of the hull's vertices are among them."""
    outline = curve.hull_candidates()
    pairs = zip(outline.thresholds, outline.splits, strict=True)
    corners = [(threshold, *split.cells[:2]) for threshold, split in pairs][1:]
    hull_step = math.ceil(len(corners) / (most * 0.6))
    tp, fp, scores = thinned(curve, _AXES, 0.01)
    scores = scores.view("u1") if scores.dtype == bool else scores
    spread = list(zip(scores.tolist(), tp.tolist(), fp.tolist(), strict=True))
    chosen = [*spread[:: math.ceil(len(spread) / (most * 0.4))], *corners[::hull_step], corners[-1]]
    exact = [start, *(curve.best("recall", max_fpr=rate) for rate in _ROUND_RATES)]
    chosen += [(p.threshold, p.tp, p.fp) for p in exact if p.threshold is not None]
    stops = sorted(
        {stop[0]: stop for stop in chosen}.values(), reverse=not outline.parent.order.lower
    )
    cuts, *counts = zip((None, 0, 0), *stops, strict=True)
    return list(cuts), np.array(counts, np.float64), hull_step == 1


def _counts(curve: Curve, counts: Any) -> dict[str, Any]:
    tp, fp = counts.astype(np.float64 if curve.tally.weighted else np.int64).tolist()
    return {"positives": curve.positives, "negatives": curve.negatives, "tp": tp, "fp": fp}
