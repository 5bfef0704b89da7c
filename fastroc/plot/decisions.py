"""Cost curves and confusion matrices."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastroc import _text
from fastroc._types import Array
from fastroc.errors import InputError
from fastroc.plot.series import MOST_NAMED, models_of
from fastroc.plot.style import GREY, Axes, draw, guide, legend, named_looks, plain, prepare
from fastroc.results.classes.confusion_matrix import ConfusionMatrix
from fastroc.results.decisions.confusion import Confusion
from fastroc.results.decisions.envelope import Envelope, HullCandidates
from fastroc.results.decisions.hull import Hull
from fastroc.results.several_models import hull_across

_MOST_TICKS = 34
_MOST_NUMBERED = 12
_MOST_CELLS = 250
_DARK = 0.63  # From here along the colours, white text reads better than black.
_RING: dict[str, Any] = {"linestyle": "none", "markerfacecolor": "none", "markersize": 9}
_RINGS = (("#000000", "o"), ("#009E73", "s"), ("#AA4499", "D"))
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
    models = hull.envelope.models
    if len(models) > MOST_NAMED:
        models = {name: model for name, model in models.items() if name not in hull.dominated}
    top = 0.0
    colours = {}
    for name, text, look in named_looks(ax, models):
        x, y = _cost_curve(name, models[name])
        draw(ax, x, y, f"{text} (never wins)" if name in hull.dominated else text, **look)
        top = max(top, np.nan_to_num(y).max())
        colours[name] = look["color"]
    guide(ax, [0, 0.5, 1], [0, 0.5, 0], "No model")
    top = min(max(1.6 * top, 0.05), 0.72)
    if len(models) > 1:
        for winner, low, high in hull.winning_slopes():
            colour = GREY if winner is None else colours[winner]
            ax.fill_between(
                [1 / (1 + high), 1 / (1 + low)], -0.07 * top, -0.02 * top, color=colour, linewidth=0
            )
        ax.set_title("Cost curves (the strip shows which model wins)")
    if others := len(hull.envelope.models) - len(models):
        ax.set_title(f"{ax.get_title()}\n{others:,} more models never win", fontsize=10)
    ax.set(xlim=(0, 1), ylim=(-0.08 * top if len(models) > 1 else 0, top))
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
    result = result.confusion_matrix() if hasattr(result, "confusion_matrix") else result
    counts, names = _counts_and_names(result, names)
    title = "Errors" if errors else "Confusion matrix"
    ax = prepare(ax, title, "Predicted class", "True class", grid=False)
    is_dark = _heat_map(ax, counts, errors=errors)
    _name_classes(ax, names)
    if len(names) <= _MOST_NUMBERED:
        _number_cells(ax, counts, is_dark, errors=errors)
    else:
        _name_errors(ax, result, names)
    return ax


def _heat_map(ax: Axes, counts: Array, *, errors: bool) -> Array:
    """Colour each cell by its share of its row, and return which cells are dark."""
    import matplotlib
    from matplotlib.colors import PowerNorm

    size = len(counts)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    if errors:
        np.fill_diagonal(shares, np.nan)
        norm = PowerNorm(1, 0, np.fmax.reduce(shares, None, initial=0) or 1)
    else:
        norm = PowerNorm(0.5, 0, 1)
    # With more cells than pixels, each pixel shows its largest share, so that no error vanishes.
    starts = np.arange(0, size, math.ceil(size / _MOST_CELLS))
    pooled = np.fmax.reduceat(np.fmax.reduceat(shares, starts, 0), starts, 1)
    edges = (-0.5, size - 0.5, size - 0.5, -0.5)
    colours = matplotlib.colormaps["Oranges" if errors else "Blues"].with_extremes(bad="#DDDDDD")
    image = ax.imshow(pooled, cmap=colours, norm=norm, extent=edges, interpolation="nearest")
    ticks = None if errors else [0, 0.01, 0.1, 0.25, 0.5, 1]
    bar = ax.figure.colorbar(
        image, ax=ax, shrink=0.7, ticks=ticks, format=lambda share, _: f"{100 * share:.3g}%"
    )
    bar.set_label("Share of the true class")
    return np.ma.filled(norm(shares), 0) > _DARK


def _name_classes(ax: Axes, names: Sequence[str]) -> None:
    shown = range(0, len(names), math.ceil(len(names) / _MOST_TICKS))
    labels = [names[k] for k in shown]
    points = 9 if len(names) <= _MOST_NUMBERED else 7
    is_crowded = len(names) > 2 and sum(map(len, labels)) > 36
    ax.set_xticks(shown, labels, fontsize=points, rotation=90 if is_crowded else 0)
    ax.set_yticks(shown, labels, fontsize=points)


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


def _cost_curve(name: str, model: HullCandidates) -> tuple[Array, Array]:
    """Return the corners of a model's cost curve: one for each edge of its hull."""
    if len(model.splits) == 1:  # A hard classifier has one point, and so one straight line.
        tp, fp, _, _ = model.splits[0].cells
        return np.array([0.0, 1.0]), np.array([fp / model.negatives, 1 - tp / model.positives])
    hull = Hull(Envelope({name: model}))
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
        colour, marker = _RINGS[k]
        label = f"{names[i]} → {names[j]}: {share:.0%}"
        draw(ax, [j], [i], label, color=colour, marker=marker, **_RING)
    if ax.get_lines():
        legend(ax, "best")
