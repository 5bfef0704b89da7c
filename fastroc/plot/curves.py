"""One rate against another: ROC, precision-recall, DET and gains."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastroc._text import rate
from fastroc.errors import InputError
from fastroc.folds.arguments import Costs, proportion
from fastroc.folds.evidence import NoInterval
from fastroc.plot.plane import Plane, rule_of
from fastroc.plot.scales import Scale, probit, unprobit
from fastroc.plot.series import MOST_NAMED, Series, curves_of, is_defined, models_of, series_of
from fastroc.plot.style import Axes, guide, legend, named_looks, prepare, unused_looks
from fastroc.results import bands
from fastroc.results.curve import Curve
from fastroc.results.decisions.confusion import Confusion
from fastroc.results.decisions.hull import Hull
from fastroc.results.decisions.mixture import Mixture
from fastroc.results.decisions.sweep import Sweep
from fastroc.results.several_models import hull_across

_HULL = {"color": "#333333", "linestyle": "--", "linewidth": 1}
_Costs = float | Sequence[float] | None


def roc(
    result: Any,
    ax: Axes | None = None,
    *,
    hull: bool = False,
    cost_fp: _Costs = None,
    cost_fn: _Costs = None,
    prevalence: _Costs = None,
    point: Confusion | Mixture | None = None,
    log_fpr: bool = False,
    band: float | None = None,
    label: str | None = None,
    color: Any = None,
) -> Axes:
    """Draw ROC curves, sweeps through their settings, and hard classifiers as points.

    Args:
        result: A `Curve`, `Sweep`, `Confusion` or mapping of them; an `Evaluation` or its
            `slices`; a `Multiclass` or `Multilabel`; a `Hull`; or a `Mixture`.
        hull: Also draw the convex hull across the models.
        cost_fp: With `cost_fn` and `prevalence`, draws the iso-cost line at the hull's optimum.
            Lists draw several.
        point: An operating point to mark, or a `Mixture` to mark on its segment.
        log_fpr: Use a logarithmic FPR axis, which suits rare positives.
        band: Shade each curve's pointwise confidence band at this level, as in 0.95.
        label: The name of a single model in the legend; `color` is its colour.
    """
    point = result if isinstance(result, Mixture) else point
    models = {} if isinstance(result, Hull | Mixture) else models_of(result)
    costs = _each_cost(cost_fp, cost_fn, prevalence)
    outline = None
    if isinstance(result, Hull):
        outline = result
    elif (hull or costs) and models and all(map(is_defined, models.values())):
        outline = hull_across(models)
    across = Scale(_least_rate(models, outline, "negatives"), 1.0, np.log10) if log_fpr else Scale()
    x_label = "False positive rate (log scale)" if log_fpr else "False positive rate"
    ax = prepare(ax, "ROC", x_label, "True positive rate (recall)")
    plane = Plane(ax, ("fpr", across), ("tpr", Scale()))
    for one in series_of(models, ax, label, color):
        plane.model(one, "AUC", lambda model: model.auc(), start=(0, 0))
        _shade(ax, one, "roc", band)
        if isinstance(one.model, Sweep) and one.name and not (costs or point):
            best = one.model.best("corner_distance")
            plane.choice(best, f"Nearest the corner: {rule_of(best, named=False)}")
    if outline is not None:
        plane.trace(outline.fpr, outline.tpr, f"Convex hull (AUC {rate(outline.auc())})", **_HULL)
    if isinstance(result, Hull):
        _vertices(plane, result)
    guide(ax, *plane.bent([0, 1], [0, 1]), "Chance")
    if outline is not None:
        for name, prices in costs.items():
            _iso_cost(plane, outline, prices, name if len(costs) > 1 else "")
    plane.chosen(point)
    plane.fit()
    if log_fpr:
        ax.set(xscale="log", xlim=(across.low, 1))
    legend(ax, "upper left" if log_fpr else "lower right", most=4 if log_fpr else 7)
    return ax


def pr(
    result: Any,
    ax: Axes | None = None,
    *,
    point: Confusion | None = None,
    band: float | None = None,
    label: str | None = None,
    color: Any = None,
) -> Axes:
    """Draw precision against recall, as steps, over the prevalence. The rest is as in `roc`."""
    models = models_of(result)
    ax = prepare(ax, "Precision and recall", "Recall", "Precision")
    plane = Plane(ax, ("recall", Scale()), ("precision", Scale()))
    shares = set()
    for one in series_of(models, ax, label, color):
        is_curve = isinstance(one.model, Curve)
        name = "AP" if is_curve else ""
        plane.model(one, name, lambda model: model.average_precision(), steps=is_curve)
        _shade(ax, one, "pr", band)
        rows = _some_rows(one.model)
        shares.add(float(f"{rows.positives / (rows.positives + rows.negatives):.9g}"))
    if len(shares) <= MOST_NAMED:
        for share in sorted(shares):
            name = f"Prevalence ({share:.3g})" if len(shares) == 1 else "Prevalences"
            guide(ax, [0, 1], [share, share], name)
    plane.chosen(point)
    plane.fit()
    legend(ax, "best", most=4)
    return ax


def det(
    result: Any,
    ax: Axes | None = None,
    *,
    point: Confusion | None = None,
    label: str | None = None,
    color: Any = None,
) -> Axes:
    """Draw the miss rate against the fpr, on normal-quantile axes. The rest is as in `roc`."""
    models = models_of(result)
    ax = prepare(ax, "Detection error trade-off", "False positive rate", "False negative rate")
    lows = [_least_rate(models, None, side) for side in ("negatives", "positives")]
    if ax.get_xscale() == "function":  # An earlier call may have resolved smaller rates.
        lows = [min(lows[0], ax.get_xlim()[0]), min(lows[1], ax.get_ylim()[0])]
    across, up = (Scale(low, 0.99, probit) for low in lows)
    plane = Plane(ax, ("fpr", across), ("fnr", up))
    for one in series_of(models, ax, label, color):
        name = "EER" if isinstance(one.model, Curve) else ""
        plane.model(one, name, lambda model: model.metric("eer"), start=(0, 1))
    guide(ax, [0.01, 0.99], [0.99, 0.01], "Chance")
    plane.chosen(point)
    ax.set_xscale("function", functions=(probit, unprobit))
    ax.set_yscale("function", functions=(probit, unprobit))
    for axis, scale in ((ax.xaxis, across), (ax.yaxis, up)):
        ticks = _rate_ticks(scale)
        texts = [f"{100 * t:g}%" if t >= 1e-3 else f"$10^{{{math.log10(t):.0f}}}$" for t in ticks]
        axis.set_ticks(ticks, texts, fontsize=8.5)
    ax.set(xlim=(lows[0], 0.99), ylim=(lows[1], 0.99))
    plane.name_settings()
    legend(ax, "best", most=5)
    return ax


def gains(
    result: Any, ax: Axes | None = None, *, label: str | None = None, color: Any = None
) -> Axes:
    """Draw the share of the positives that each share of the top rows catches."""
    curves = curves_of(result)
    ax = prepare(ax, "Gains", "Share of rows flagged", "Recall")
    plane = Plane(ax, ("flagged_rate", Scale()), ("recall", Scale()))
    for one in series_of(curves, ax, label, color):
        plane.model(one, "top 10%:", lambda model: model.metric("recall@top=10%"), start=(0, 0))
    guide(ax, [0, 1], [0, 1], "Chance")
    plane.fit()
    legend(ax, "lower right")
    return ax


def _shade(ax: Axes, one: Series, kind: str, level: float | None) -> None:
    if level is None or one.name is None or not isinstance(one.model, Curve):
        return
    try:
        ends = bands.band(one.model, kind, proportion("band", level))
    except NoInterval as why:
        raise InputError(f"{one.model.name!r} has no band: {why}. Leave band= out.") from None
    ax.fill_between(*ends, color=one.look["color"], alpha=0.18, linewidth=0)


def _each_cost(cost_fp: _Costs, cost_fn: _Costs, prevalence: _Costs) -> dict[str, Costs]:
    """Return each set of costs, named for what varies."""
    given = {"cost_fp": cost_fp, "cost_fn": cost_fn, "prevalence": prevalence}
    fixed: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if not fixed:
        return {}
    lists = {name: list(value) for name, value in fixed.items() if np.ndim(value)}
    if len(set(map(len, lists.values()))) > 1:
        raise InputError("Lists of costs must have one length: each line takes one from each.")
    rows = [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)] or [{}]
    each = {}
    for row in rows:
        costs = Costs(**fixed | row)
        each[", ".join(f"{name} {value:g}" for name, value in row.items())] = costs
    return each


def _iso_cost(plane: Plane, hull: Hull, costs: Costs, name: str) -> None:
    """One line crosses the square. Several are short, so that each is seen to touch the hull."""
    best = hull.cheapest(**vars(costs))
    colour = next(unused_looks(plane.ax))["color"]
    x, y = best.fpr, best.tpr
    slope = costs.slope(best.positives, best.negatives)
    run, rise = math.cos(math.atan(slope)), math.sin(math.atan(slope))
    reach = 0.14 if name else 2
    back = on = reach
    if run > 1e-9:  # It stops at the square's sides,
        back, on = min(back, x / run), min(on, (1 - x) / run)
    if rise:  # and at its bottom and top.
        back, on = min(back, y / rise), min(on, (1 - y) / rise)
    line = [x - back * run, x + on * run], [y - back * rise, y + on * rise]
    plane.trace(*line, None if name else f"Iso-cost line (slope {slope:.3g})", color=colour, lw=1.2)
    plane.choice(best, f"{name or 'Least cost'}: {rule_of(best)}", colour if name else None)


def _vertices(plane: Plane, hull: Hull) -> None:
    for name, text, look in named_looks(plane.ax, hull.envelope.models):
        corners = [(v.fpr, v.tpr) for v in hull.vertices if v.model == name]
        label = text if corners else f"{text} (never wins)"
        x, y = np.reshape(corners, (-1, 2)).T
        plane.mark(x, y, label, color=look["color"], markersize=6)


def _some_rows(model: Any) -> Any:
    """Return what has a model's class totals: for a sweep, its first setting."""
    return next(iter(model.values())) if isinstance(model, Sweep) else model


def _least_rate(models: Mapping[Any, Any], hull: Hull | None, side: str) -> float:
    """Return the power of ten at or below the rate that one row of a class makes."""
    rows = [100.0]
    for model in map(_some_rows, filter(is_defined, models.values())):
        share = getattr(model, side) / (model.positives + model.negatives)
        rows.append(share * model.rows if isinstance(model, Curve) else getattr(model, side))
    if hull is not None and not models:
        rows.append(1 / hull.fpr[hull.fpr > 0].min())
    return float(10.0 ** -min(math.ceil(math.log10(max(rows))), 12))


def _rate_ticks(scale: Scale) -> list[float]:
    """Return the axis's end, and as many round rates above it as have room for their labels."""
    ticks: list[float] = []
    powers = (10.0**k for k in range(round(math.log10(scale.low)), -1))
    for tick in (*powers, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99):
        if not ticks or np.diff(scale.place(np.array([ticks[-1], tick])))[0] > 0.072:
            ticks.append(tick)
    return ticks
