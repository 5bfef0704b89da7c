"""ROC, precision-recall, DET and threshold curves."""

import math
from typing import Any

import numpy as np

from fastroc._text import rate
from fastroc.errors import InputError
from fastroc.folds.arguments import Costs
from fastroc.plot.series import (
    Scale,
    Series,
    bent,
    coordinates,
    models_of,
    probit,
    series_of,
    unprobit,
)
from fastroc.plot.style import GREY, Axes, draw, legend, line_style, plain, prepare
from fastroc.results.across import hull_across
from fastroc.results.base import state_of
from fastroc.results.confusion import Confusion
from fastroc.results.curve import Curve
from fastroc.results.hull import Hull, Mixture
from fastroc.tally.slab import Points

_MARKER = {
    "linestyle": "none",
    "markersize": 8,
    "markeredgecolor": "white",
    "zorder": 5,
    "clip_on": False,
}
_BASELINE = {"color": GREY, "linestyle": ":", "linewidth": 1.2}
_UNIT = (-0.01, 1.01)


def roc(
    result: Any,
    ax: Axes | None = None,
    *,
    hull: bool = False,
    cost_fp: float | None = None,
    cost_fn: float | None = None,
    prevalence: float | None = None,
    point: Confusion | Mixture | None = None,
    log_fpr: bool = False,
) -> Axes:
    """Draw ROC curves, and hard classifiers as points.

    Args:
        result: A `Curve`, `Confusion` or mapping of them; an `Evaluation`, `Multiclass` or
            `Multilabel`; a `Hull`; or a `Mixture`.
        hull: Also draw the convex hull across the models.
        cost_fp: With `cost_fn` and `prevalence`, draws the iso-cost line at the hull's optimum.
        point: An operating point to mark, or a `Mixture` to mark on its segment.
        log_fpr: Use a logarithmic FPR axis, which suits rare positives.
    """
    point = result if isinstance(result, Mixture) else point
    series, note = ([], "") if isinstance(result, Hull | Mixture) else series_of(result)
    costed = (cost_fp, cost_fn, prevalence) != (None, None, None)
    outline = result if isinstance(result, Hull) else None
    if (hull or costed) and series and all(_is_defined(one) for one in series):
        outline = hull_across(models_of(result))
    across = Scale(_least_rate(series, outline, "negatives"), 1.0, np.log10) if log_fpr else Scale()
    scales = across, Scale()
    ax = prepare(
        ax,
        "ROC" + note,
        "False positive rate" + " (log scale)" * log_fpr,
        "True positive rate (recall)",
    )

    def trace(x: Any, y: Any, label: str | None = None, **look: Any) -> None:
        x, y = bent(np.asarray(x, np.float64), np.asarray(y, np.float64), scales)
        draw(ax, np.maximum(x, across.low / 2) if log_fpr else x, y, label, **look)

    def mark(x: float, y: float, label: str | None, **look: Any) -> None:
        draw(ax, [max(x, across.low)], [y], label, **look | _MARKER)

    for one in filter(_is_defined, series):
        fpr, tpr = coordinates(one, [("fpr", across), ("tpr", Scale())])
        if isinstance(one.model, Curve):
            trace(np.r_[0, fpr], np.r_[0, tpr], _label(one, "AUC", one.model.auc()), **one.look)
        else:
            mark(fpr[0], tpr[0], _label(one), marker="s", **one.look)
    _list_undefined(ax, series)
    if outline is not None:
        label = f"Convex hull (AUC {rate(outline.auc())})"
        trace(outline.fpr, outline.tpr, label, color="#333333", linestyle="--", linewidth=1)
    if outline is result and outline is not None:
        for k, name in enumerate(state_of(outline).models):
            own = np.array([(v.fpr, v.tpr) for v in outline.vertices if v.model == name]).reshape(
                -1, 2
            )
            look: dict[str, Any] = line_style(k) | {
                "marker": "o",
                "linestyle": "none",
                "markersize": 4,
            }
            draw(
                ax,
                own[:, 0],
                own[:, 1],
                plain(name) + ("" if len(own) else " (never wins)"),
                **look,
            )
    trace([0, 1], [0, 1], "Chance", **_BASELINE)
    if costed and outline is not None:
        costs = Costs(
            1 if cost_fp is None else cost_fp, 1 if cost_fn is None else cost_fn, prevalence
        )
        best = outline.cheapest(**vars(costs))
        slope = costs.slope(best.positives, best.negatives)
        trace(
            *_line_through(best.fpr, best.tpr, slope),
            f"Iso-cost line (slope {slope:.3g})",
            color="#7B3294",
            linewidth=1.1,
        )
        mark(best.fpr, best.tpr, f"Least cost: {_rule(best)}", marker="o", color="#7B3294")
    if isinstance(point, Mixture):
        ends = point.left, point.right
        trace([end.fpr for end in ends], [end.tpr for end in ends], color="black", linewidth=2.2)
        for end in ends:
            mark(end.fpr, end.tpr, None, marker="o", color="black")
        mark(
            point.fpr,
            point.tpr,
            f"Mixture (p = {point.probability:.3g})",
            marker="D",
            color="#7B3294",
        )
    elif point is not None:
        mark(point.fpr, point.tpr, f"Chosen: {_rule(point)}", marker="o", color="black")
    ax.set(
        xscale="log" if log_fpr else "linear",
        xlim=(across.low, 1) if log_fpr else _UNIT,
        ylim=_UNIT,
    )
    legend(ax, "lower right" if not log_fpr else "below" if costed or point else "upper left")
    return ax


def pr(result: Any, ax: Axes | None = None) -> Axes:
    """Draw precision against recall, as steps, over the prevalence. `result` is as in `roc`."""
    series, note = series_of(result)
    ax = prepare(ax, "Precision and recall" + note, "Recall", "Precision")
    baselines, areas = set(), []
    for one in filter(_is_defined, series):
        recall, precision = coordinates(one, [("recall", Scale()), ("precision", Scale())])
        baselines.add(
            float(f"{one.model.positives / (one.model.positives + one.model.negatives):.9g}")
        )
        if isinstance(one.model, Curve):
            areas.append(one.model.average_precision())
            steps = np.r_[0, recall], np.r_[precision[0], precision]
            draw(ax, *steps, _label(one, "AP", areas[-1]), drawstyle="steps-pre", **one.look)
        else:
            draw(ax, recall, precision, _label(one), marker="s", **one.look | _MARKER)
    _list_undefined(ax, series)
    for k, share in enumerate(sorted(baselines) if len(baselines) <= 12 else ()):
        label = f"Prevalence ({share:.3g})" if len(baselines) == 1 else "Prevalences"
        draw(ax, [0, 1], [share, share], None if k else label, **_BASELINE)
    ax.set(xlim=_UNIT, ylim=_UNIT)
    legend(ax, "lower left" if areas and np.mean(areas) > 0.6 else "upper right")
    return ax


def det(result: Any, ax: Axes | None = None) -> Axes:
    """Draw the miss rate against the false positive rate, on normal-quantile axes."""
    series, note = series_of(result)
    ax = prepare(
        ax, "Detection error trade-off" + note, "False positive rate", "False negative rate"
    )
    lows = [max(_least_rate(series, None, side), 1e-7) for side in ("negatives", "positives")]
    across, up = (Scale(low, 0.99, probit) for low in lows)
    for one in filter(_is_defined, series):
        fpr, fnr = coordinates(one, [("fpr", across), ("fnr", up)])
        if isinstance(one.model, Curve):
            line = bent(np.r_[0, fpr], np.r_[1, fnr], (across, up))
            draw(ax, *line, _label(one, "EER", one.model.metric("eer")), **one.look)
        else:
            spot = np.clip(fpr, across.low, 0.99), np.clip(fnr, up.low, 0.99)
            draw(ax, *spot, _label(one), marker="s", **one.look | _MARKER)
    _list_undefined(ax, series)
    draw(ax, [0.01, 0.99], [0.99, 0.01], "Chance", **_BASELINE)
    ax.set_xscale("function", functions=(probit, unprobit))
    ax.set_yscale("function", functions=(probit, unprobit))
    for axis, low in zip((ax.xaxis, ax.yaxis), lows, strict=True):
        ticks = [t for t in (1e-6, 1e-3, 0.01, 0.05, 0.2, 0.5, 0.8, 0.99) if t >= low]
        axis.set_ticks(
            ticks, [f"{100 * t:.4f}".rstrip("0").rstrip(".") + "%" for t in ticks], fontsize=8.5
        )
    ax.set(xlim=(lows[0], 0.99), ylim=(lows[1], 0.99))
    legend(ax, "lower left")
    return ax


def thresholds(result: Any, ax: Axes | None = None) -> Axes:
    """Draw precision, recall and F1 against the threshold, for a curve or a few of them."""
    curves = {name: m for name, m in models_of(result).items() if isinstance(m, Curve)}
    if not 1 <= len(curves) <= 4:
        raise InputError("Thresholds can be drawn for one to four curves. Pick one: result[name].")
    title = f"By threshold: {plain(next(iter(curves)))}" if len(curves) == 1 else "By threshold"
    signs = {"≤" if state_of(curve).tally.lower else "≥" for curve in curves.values()}
    ax = prepare(
        ax, title, f"Threshold (flag score {' or '.join(sorted(signs))} threshold)", "Value"
    )
    names = ("precision", "recall", "f1")
    for number, (model, curve) in enumerate(curves.items()):
        across = _score_range(curve)
        axes = [("threshold", across), *((name, Scale()) for name in names)]
        cuts, *columns = coordinates(Series(model, curve, {}), axes)
        cuts = np.clip(cuts.astype(np.float64), across.low, across.high)
        for k, (name, values) in enumerate(
            zip(("Precision", "Recall", "F1"), columns, strict=True)
        ):
            look = line_style(k) | {
                "linestyle": ("-", "--", ":", "-.")[number],
                "drawstyle": "steps-post",
            }
            label = name if len(curves) == 1 else f"{plain(model, 24)}: {name}"
            draw(ax, cuts, values, label, marker="o" if len(cuts) < 3 else None, **look)
    ax.set(ylim=_UNIT)
    legend(ax, "best")
    return ax


def _is_defined(series: Series) -> bool:
    return bool(series.model.positives and series.model.negatives)


def _list_undefined(ax: Axes, series: list[Series]) -> None:
    for one in series:
        if not _is_defined(one):
            draw(ax, [], [], f"{plain(one.name)} (undefined: one class)", linestyle="none")


def _label(series: Series, metric: str = "", value: float = math.nan) -> str | None:
    if series.name is None:
        return None
    return plain(series.name) + (f" ({metric} {value:.4f})" if metric else "")


def _rule(point: Any) -> str:
    if getattr(point, "model", None) is None or point.threshold is None:
        return (
            "flag nothing"
            if not point.tp + point.fp
            else "flag everything"
            if not point.fn + point.tn
            else "this point"
        )
    return f"{plain(point.model, 24)} at ≈{point.threshold:.3g}"


def _least_rate(series: list[Series], hull: Hull | None, side: str) -> float:
    """Return the power of ten at or below the rate that one row of a class makes."""
    rows = [100.0]
    for model in (one.model for one in filter(_is_defined, series)):
        share = getattr(model, side) / (model.positives + model.negatives)
        rows.append(share * model.rows if isinstance(model, Curve) else getattr(model, side))
    if hull is not None and not series:
        rows.append(1 / hull.fpr[hull.fpr > 0].min())
    return float(10.0 ** -min(math.ceil(math.log10(max(rows))), 12))


def _line_through(x: float, y: float, slope: float) -> tuple[list[float], list[float]]:
    """Return the part of a rising line that lies in the unit square."""
    if slope in (0, math.inf):
        return ([0, 1], [y, y]) if slope == 0 else ([x, x], [0, 1])
    left, right = max(0, x - y / slope), min(1, x + (1 - y) / slope)
    return [left, right], [y + slope * (left - x), y + slope * (right - x)]


def _outer_keys(points: Points) -> Any:
    return np.r_[points.keys[:2], points.keys[-2:]]


def _score_range(curve: Curve) -> Scale:
    """Return the range of the finite scores."""
    tally = state_of(curve).tally
    count = len(tally.slabs)
    outer = tally.fold(_outer_keys, sorted({0, 1, count - 2, count - 1} & set(range(count))))
    scores = tally.scores(np.concatenate(outer)).astype(np.float64) if outer else np.empty(0)
    finite = np.clip(scores[np.isfinite(scores)], -1e300, 1e300)
    return Scale(finite.min(), finite.max()) if len(finite) else Scale()
