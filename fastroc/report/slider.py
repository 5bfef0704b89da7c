"""The points that the report's slider stops at. Each is a true threshold with its true counts."""

import math
from collections.abc import Sequence
from typing import Any

from fastroc.folds import thresholds
from fastroc.plot.series import Scale, thinned
from fastroc.results.base import state_of
from fastroc.results.curve import Curve

_ALL_POINTS = 10_000
_AXES = [("fpr", Scale()), ("tpr", Scale()), ("precision", Scale())]


def slider_data(curves: Sequence[tuple[str, Curve]]) -> list[dict[str, Any]]:
    """Return each curve's stops, from flagging nothing to flagging everything."""
    return [_stops(name, curve, _ALL_POINTS // len(curves)) for name, curve in curves]


def _stops(name: str, curve: Curve, most: int) -> dict[str, Any]:
    # The hull's vertices are among them, so that the least cost is exact.
    outline = state_of(curve).hull_candidates()
    pairs = zip(outline.thresholds, outline.splits, strict=True)
    corners = [(threshold, *cells[:2]) for threshold, (cells, *_) in pairs][1:]
    hull_step = math.ceil(len(corners) / (most * 0.7))
    tp, fp, scores = thinned(curve, _AXES, 0.01)
    scores = scores.view("u1") if scores.dtype == bool else scores
    spread = list(zip(scores.tolist(), tp.tolist(), fp.tolist(), strict=True))
    best = curve.best()
    chosen = [*spread[:: math.ceil(len(spread) / (most * 0.3))], *corners[::hull_step], corners[-1]]
    chosen += [] if best.threshold is None else [(best.threshold, best.tp, best.fp)]
    stops = sorted({stop[0]: stop for stop in chosen}.values(), reverse=not outline.lower)
    cells = [
        thresholds.cells(state_of(curve).tally, tp, fp) for _, tp, fp in [(None, 0, 0), *stops]
    ]
    # Thresholds travel as text: JavaScript would round an int64.
    texts = [None, *(repr(stop[0]) for stop in stops)]
    return {
        "name": name,
        "positives": curve.positives,
        "negatives": curve.negatives,
        "thresholds": texts,
        "tp": [cell[0] for cell in cells],
        "fp": [cell[1] for cell in cells],
        "start": 0 if best.threshold is None else texts.index(repr(best.threshold)),
        "lower": outline.lower,
        "wholeHull": hull_step == 1,
    }
