"""Pictures along the scores: each class's scores, calibration, and metrics by threshold."""

import math
from typing import Any

import numpy as np

from fastroc._text import told_apart
from fastroc.errors import InputError
from fastroc.folds import binomial
from fastroc.folds.binomial import Side
from fastroc.folds.curve_metric import probabilities
from fastroc.folds.thresholds import counts_at
from fastroc.plot.plane import checked_point
from fastroc.plot.scales import Scale, coordinates, score_range
from fastroc.plot.series import Series, curves_of, series_of
from fastroc.plot.style import (
    UNIT,
    Axes,
    draw,
    guide,
    legend,
    plain,
    prepare,
    unused_looks,
    unused_marker,
)
from fastroc.results.curve import Curve
from fastroc.results.decisions.confusion import OperatingPoint
from fastroc.results.probabilities import calibration_columns
from fastroc.tally.tally import effective_rows

_BINS = 50
_FEWEST_BINS = 5
_MOST_CURVES = 4
_BY_THRESHOLD = {"precision": "Precision", "recall": "Recall", "f1": "F1"}


def scores(result: Any, ax: Axes | None = None, *, label: str | None = None) -> Axes:
    """Draw how each class's scores are spread, for a curve or a few of them.

    Infinite scores count in the outermost bins.
    """
    curves = _few(result, label)
    ax = prepare(ax, _title("Scores", curves), "Score", "Share of the class")
    ranges = [score_range(curve) for curve in curves.values()]
    low = min(span.low for span in ranges)
    high = max(span.high for span in ranges)
    margin = 0 if low < high else max(abs(low) / 100, 0.5)
    edges = np.linspace(low - margin, high + margin, _BINS + 1)
    looks = unused_looks(ax)
    tallest = 0
    for name, curve in curves.items():
        tally = curve.tally
        way = 1 if tally.order.lower else -1
        flagged = counts_at(tally, edges[1:-1][::way].tolist())
        for side, mass, total in zip(
            ("Positives", "Negatives"), flagged, (curve.positives, curve.negatives), strict=True
        ):
            shares = np.diff([0, *mass, total])[::way] / (total or math.nan)
            tallest = np.fmax(tallest, shares.max())
            look = next(looks)
            text = side if len(curves) == 1 and label is None else f"{name}: {side.lower()}"
            draw(ax, edges, np.r_[shares, shares[-1]], text, drawstyle="steps-post", **look)
            ax.stairs(np.nan_to_num(shares), edges, fill=True, color=look["color"], alpha=0.12)
    if tallest > 0.3:  # One bin would flatten all the others.
        ax.set(yscale="log", ylabel="Share of the class (log scale)")
    else:
        ax.set_ylim(bottom=0)
    legend(ax, "best")
    return ax


def calibration(
    result: Any,
    ax: Axes | None = None,
    *,
    bins: int = 10,
    label: str | None = None,
    color: Any = None,
) -> Axes:
    """Draw the share of positives against the predicted probability, with 95% intervals.

    Bins have equal width or, where that would fill fewer than five, equal mass. The intervals
    are those of independent rows, so a curve with clusters has none.
    """
    curves = curves_of(result)
    for name, curve in curves.items():
        if reason := probabilities(curve.tally):
            raise InputError(f"Calibration needs probabilities, but for {name!r} {reason}.")
    ax = prepare(ax, "Calibration", "Predicted probability", "Share of positives")
    top = ax.get_xlim()[1] if ax.get_lines() else 0.0
    for one in series_of(curves, ax, label, color):
        tally = one.model.tally
        table = calibration_columns(tally, bins, "uniform")
        if len(table["mass"]) < min(_FEWEST_BINS, bins):
            table = calibration_columns(tally, bins, "quantile")
        x = 1 - table["mean_score"] if tally.order.lower else table["mean_score"]
        y = table["positive_rate"]
        look = one.look | ({"marker": unused_marker(ax), "markersize": 5} if one.name else {})
        draw(ax, x, y, one.label("ECE", lambda curve: curve.metric("ece")), **look)
        if one.name and not one.model.clusters:
            rows = table["mass"] * (sum(effective_rows(tally)) / table["mass"].sum())
            sides = zip(rows * y, rows * (1 - y), strict=True)
            ends = [binomial.bounds(Side(a, a), Side(b, b), 0.025) for a, b in sides]
            ax.vlines(x, *np.transpose(ends), color=look["color"], linewidth=1, alpha=0.6)
        top = min(max(top, 1.1 * x.max(), 1.1 * y.max()), 1)
    guide(ax, [0, 1], [0, 1], "Perfect")
    ax.set(xlim=np.multiply(UNIT, top or 1), ylim=np.multiply(UNIT, top or 1))
    legend(ax, "best", most=5)
    return ax


def thresholds(
    result: Any,
    ax: Axes | None = None,
    *,
    point: OperatingPoint | None = None,
    label: str | None = None,
) -> Axes:
    """Draw precision, recall and F1 against the threshold, for a curve or a few of them."""
    curves = _few(result, label)
    signs = " or ".join(
        sorted({"≤" if curve.tally.order.lower else "≥" for curve in curves.values()})
    )
    x_label = f"Threshold (flag score {signs} threshold)"
    ax = prepare(ax, _title("By threshold", curves), x_label, "Value")
    is_alone = len(curves) == 1 and label is None and not ax.get_lines()
    looks = unused_looks(ax)
    for model, curve in curves.items():
        across = score_range(curve)
        axes = [("threshold", across), *((name, Scale()) for name in _BY_THRESHOLD)]
        cuts, *columns = coordinates(Series(model, curve, {}), axes)
        cuts = np.clip(cuts.astype(np.float64), across.low, across.high)
        for name, values, look in zip(_BY_THRESHOLD.values(), columns, looks, strict=False):
            look |= {"drawstyle": "steps-pre" if curve.tally.order.lower else "steps-post"}
            if len(cuts) < 3:  # So short a line may not show.
                look["marker"] = unused_marker(ax)
            draw(ax, cuts, values, name if is_alone else f"{model}: {name}", **look)
    if point is not None:
        _mark_threshold(ax, point)
    ax.set(ylim=UNIT)
    legend(ax, "best", most=4)
    return ax


def _mark_threshold(ax: Axes, point: OperatingPoint) -> None:
    if (threshold := getattr(checked_point(point), "threshold", None)) is None:
        raise InputError("That point has no threshold to mark. Give one that flags some rows.")
    rates = point.rates(*_BY_THRESHOLD)
    shown = f"precision {rates['precision']:.3g}, recall {rates['recall']:.3g}"
    text = f"Chosen: ≈{threshold:.3g}\n{shown}"
    x = np.clip(float(threshold), *ax.dataLim.intervalx)
    ax.axvline(x, color="black", linewidth=0.8)
    look = next(unused_looks(ax, first=["#000000"])) | {"linestyle": "none"}
    draw(ax, [x] * len(rates), list(rates.values()), text, marker=unused_marker(ax), **look)


def _few(result: Any, label: str | None) -> dict[str, Curve]:
    curves = curves_of(result)
    if len(curves) > (_MOST_CURVES if label is None else 1):
        raise InputError(
            "This is drawn for up to four curves, or one with label=. Pick: result[name]."
        )
    names = told_apart(curves, 24) if label is None else [label]
    return dict(zip(map(plain, names), curves.values(), strict=True))


def _title(title: str, curves: dict[str, Curve]) -> str:
    return f"{title}: {next(iter(curves))}" if len(curves) == 1 else title
