"""Cost curves and confusion matrices."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastroc import _text
from fastroc._types import Array
from fastroc.errors import InputError
from fastroc.plot.series import MOST_NAMED, models_of
from fastroc.plot.style import GREY, Axes, draw, guide, legend, plain, prepare, unused_looks
from fastroc.results.classes.confusion_matrix import ConfusionMatrix
from fastroc.results.decisions.confusion import Confusion
from fastroc.results.decisions.envelope import Envelope
from fastroc.results.decisions.hull import Hull
from fastroc.results.several_models import hull_across

_MOST_TICKS = 34
_MOST_NUMBERED = 12
_MOST_CELLS = 250
_DARK = 0.63  # From here along the colours, white text reads better than black.
_RINGS = ("#000000", "#009E73", "#AA4499")
_RING_MARKERS = ("o", "s", "D")
_SIDES = ["positive", "negative"]


def cost(result: Any, ax: Axes | None = None) -> Axes:
    """Draw each model's least expected cost over all operating conditions, and who wins where.

    These are Drummond and Holte's cost curves. The condition is the positives' share of the cost
    at stake: p·cost_fn / (p·cost_fn + (1 - p)·cost_fp) at prevalence p. `result` is a `Hull`, or
    curves and confusions as in `roc`.
    """
    hull = result if isinstance(result, Hull) else hull_across(models_of(result))
    ax = prepare(
        ax,
        "Cost curves",
        "Positives' share of the cost at stake",
        "Expected cost (share of the stake)",
    )
    models, top = hull.envelope.models, 0.0
    if len(models) > MOST_NAMED:
        models = {name: model for name, model in models.items() if name not in hull.dominated}
    looks = dict(zip(models, unused_looks(ax), strict=False))
    for (name, outline), text in zip(models.items(), _text.told_apart(models, 32), strict=True):
        if len(outline.splits) == 1:  # A hard classifier has one point, and so one straight line.
            x = np.array([0.0, 1.0])
            tp, fp, _, _ = outline.splits[0].cells
            y = np.array([fp / outline.negatives, 1 - tp / outline.positives])
        else:
            x, y = _envelope(Hull(Envelope({name: outline})))
        top = max(top, np.nan_to_num(y).max())
        label = f"{plain(text)} (never wins)" if name in hull.dominated else plain(text)
        draw(ax, x, y, label, **looks[name])
    guide(ax, [0, 0.5, 1], [0, 0.5, 0], "No model")
    top = min(max(1.6 * top, 0.05), 0.72)
    if len(looks) > 1:
        for winner, low, high in hull.winning_slopes():
            colour = GREY if winner is None else looks[winner]["color"]
            ax.fill_between(
                [1 / (1 + high), 1 / (1 + low)], -0.07 * top, -0.02 * top, color=colour, linewidth=0
            )
        ax.set_title("Cost curves (the strip shows which model wins)")
    if others := len(hull.envelope.models) - len(models):
        ax.set_title(f"{ax.get_title()}\n{others:,} more models never win", fontsize=10)
    ax.set(xlim=(0, 1), ylim=(-0.08 * top if len(looks) > 1 else 0, top))
    legend(ax, "upper center", most=4)
    return ax


def confusion(
    result: Any,
    ax: Axes | None = None,
    *,
    errors: bool = False,
    names: Sequence[Any] | None = None,
) -> Axes:
    """Draw a `Confusion`, `ConfusionMatrix` or `Multiclass` as a heat map of each row's shares.

    Args:
        errors: Leave the diagonal out, and stretch the colours over the errors.
        names: The classes' names, in the order drawn. Of two, the positive one comes first.
    """
    import matplotlib
    from matplotlib.colors import PowerNorm

    result = result.confusion_matrix() if hasattr(result, "confusion_matrix") else result
    counts, names = _counts_and_names(result, names)
    size = len(names)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    if errors:
        np.fill_diagonal(shares, np.nan)
    top = np.fmax.reduce(shares, None, initial=0) or 1 if errors else 1
    ax = prepare(
        ax, "Errors" if errors else "Confusion matrix", "Predicted class", "True class", grid=False
    )
    # With more cells than pixels, each pixel shows its largest share, so that no error vanishes.
    starts = np.arange(0, size, math.ceil(size / _MOST_CELLS))
    pooled = np.fmax.reduceat(np.fmax.reduceat(shares, starts, 0), starts, 1)
    edges = (-0.5, size - 0.5, size - 0.5, -0.5)
    colours = matplotlib.colormaps["Oranges" if errors else "Blues"].with_extremes(bad="#DDDDDD")
    norm = PowerNorm(1 if errors else 0.5, 0, top)
    image = ax.imshow(pooled, cmap=colours, norm=norm, extent=edges, interpolation="nearest")
    ticks = None if errors else [0, 0.01, 0.1, 0.25, 0.5, 1]
    bar = ax.figure.colorbar(
        image, ax=ax, shrink=0.7, ticks=ticks, format=lambda share, _: f"{100 * share:.3g}%"
    )
    bar.set_label("Share of the true class")
    shown = range(0, size, math.ceil(size / _MOST_TICKS))
    labels = [names[k] for k in shown]
    points = 9 if size <= _MOST_NUMBERED else 7
    ax.set_xticks(
        shown,
        labels,
        fontsize=points,
        rotation=90 if size > 2 and sum(map(len, labels)) > 36 else 0,
    )
    ax.set_yticks(shown, labels, fontsize=points)
    if size <= _MOST_NUMBERED:
        _number_cells(ax, counts, np.ma.filled(norm(shares), 0) > _DARK, errors=errors)
    else:
        _name_errors(ax, result, names)
    return ax


def _counts_and_names(result: Any, names: Sequence[Any] | None) -> tuple[Array, list[str]]:
    if isinstance(result, Confusion):
        positive = result.positive
        classes = [positive, f"not {positive}"] if isinstance(positive, str) else _SIDES
        counts = np.array([[result.tp, result.fn], [result.fp, result.tn]])
    elif isinstance(result, ConfusionMatrix):
        classes, counts = result.classes, result.matrix
    else:
        raise InputError(
            f"Cannot draw {_text.quoted(result)} as a confusion matrix. Give a Confusion, such as "
            "curve.at(0.5), a ConfusionMatrix or a Multiclass."
        )
    if names is not None and (isinstance(names, str) or len(names) != len(classes)):
        raise InputError(f"names must list {len(classes):,} classes, not {_text.quoted(names)}.")
    labels = list(map(plain, _text.told_apart(classes if names is None else names, 16)))
    if isinstance(result, Confusion) and labels != _SIDES:
        labels = [f"{label}\n({side})" for label, side in zip(labels, _SIDES, strict=True)]
    return counts, labels


def _number_cells(ax: Axes, counts: Array, is_dark: Array, *, errors: bool) -> None:
    points = 10 if len(counts) <= 5 else 7
    for (i, j), count in np.ndenumerate(counts):
        text = _text.mass(count) if len(counts) <= 3 else _compact(count)
        if errors and (i == j or not count):
            text = ""
        colour = "white" if is_dark[i, j] else "black"
        ax.text(j, i, text, ha="center", va="center", color=colour, fontsize=points)


def _envelope(hull: Hull) -> tuple[Array, Array]:
    """Return the corners of a hull's cost curve: one for each edge of the hull."""
    run, rise = np.diff(hull.fpr), np.diff(hull.tpr)
    x = run / (run + rise)
    return np.r_[0, x, 1], np.r_[0, x * (1 - hull.tpr[1:]) + (1 - x) * hull.fpr[1:], 0]


def _compact(count: float) -> str:
    for unit, size in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if count >= 0.9995 * size:
            return f"{count / size:.3g}{unit}"
    return f"{count:.3g}"


def _name_errors(ax: Axes, matrix: ConfusionMatrix, names: Sequence[str]) -> None:
    """Too many classes to label each: ring the commonest errors, and name them."""
    for k, (i, j, _, share) in enumerate(zip(*matrix.commonest_errors(len(_RINGS)), strict=True)):
        look = {
            "marker": _RING_MARKERS[k],
            "linestyle": "none",
            "markerfacecolor": "none",
            "markersize": 9,
        }
        draw(ax, [j], [i], f"{names[i]} → {names[j]}: {share:.0%}", color=_RINGS[k], **look)
    if ax.get_lines():
        legend(ax, "best")
