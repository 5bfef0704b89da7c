"""A metric in each slice."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fastroc._text import quoted, slice_value, told_apart
from fastroc._types import Array
from fastroc.columns.slices import SliceKey
from fastroc.errors import InputError
from fastroc.folds import arguments
from fastroc.plot.series import MOST_NAMED
from fastroc.plot.style import (
    GREY,
    Axes,
    draw,
    guide,
    legend,
    named_looks,
    plain,
    prepare,
    unused_marker,
)
from fastroc.readers.names import is_period
from fastroc.results.evaluation import Evaluation
from fastroc.results.measuring import measure
from fastroc.results.ranking import worst_first

MOST_RANKED = 20

_MOST_MARKED = 60
_MOST_DATES = 4  # Written in full, no more fit on an axis.


def slices(
    result: Any, ax: Axes | None = None, *, metric: str = "auc", level: float = 0.95
) -> Axes:
    """Draw a metric of each slice of an `Evaluation`, with its interval.

    Periods make a line. Other slices are ranked by how surely the first model is weak there, and
    the 20 worst are drawn.
    """
    if not (isinstance(result, Evaluation) and result.by) or len(result) > MOST_NAMED:
        raise InputError(
            f"Cannot draw the slices of {quoted(result)}. Give the result of evaluate with by=, "
            f"of at most {MOST_NAMED} models."
        )
    level = arguments.proportion("level", level)
    draw_slices = _trend if is_trend(result) else _ranking
    ax = draw_slices(result, ax, metric, level)
    legend(ax, "best", most=0)
    return ax


def _trend(result: Evaluation, ax: Axes | None, metric: str, level: float) -> Axes:
    keys = [key for key in result.slices if key[0] is not None]
    times = np.array([key[0] for key in keys], "M8[m]")
    ax = prepare(ax, _title(result), "", _axis_label(metric, level))
    for model, name, look in _looks(result, ax, len(keys)):
        value, low, high = _measured(result, model, keys, metric, level)
        draw(ax, times, value, name, **look)
        ax.fill_between(times, low, high, color=look["color"], alpha=0.15, linewidth=0)
    ticks = np.unique(np.linspace(0, len(keys) - 1, _MOST_DATES if keys else 0).round().astype(int))
    ax.set_xticks(times[ticks], [keys[k][0].replace("T", "\n") for k in ticks])
    return ax


def _ranking(result: Evaluation, ax: Axes | None, metric: str, level: float) -> Axes:
    firsts = {key: part.first for key, part in result.slices.items()}
    keys = list(worst_first(firsts, metric, level))[:MOST_RANKED]
    title = _title(result)
    if len(keys) < len(firsts):
        title += f": the {len(keys)} worst of {len(firsts):,}"
    ax = prepare(ax, title, _axis_label(metric, level), "")
    for k, (model, name, look) in enumerate(_looks(result, ax, len(keys))):
        value, low, high = _measured(result, model, keys, metric, level)
        rows = np.arange(len(keys)) + 0.6 * ((k + 0.5) / len(result) - 0.5)
        draw(ax, value, rows, name, **look | {"linestyle": "none"})
        ax.hlines(rows, low, high, color=look["color"], linewidth=1.3)
        if k == 0:
            by_row = ax.get_yaxis_transform()
            for row in rows[np.isnan(value)]:
                ax.text(0.02, row, "undefined", transform=by_row, color=GREY, va="center")
        (whole,) = measure([result[model]], [metric])
        ax.axvline(whole[metric].value, color=look["color"], linestyle=":", linewidth=1.2)
    guide(ax, [], [], "All rows")
    ax.grid(False, axis="y")
    for band in range(0, len(keys), 2):
        ax.axhspan(band - 0.5, band + 0.5, color=GREY, alpha=0.08, linewidth=0)
    values = (", ".join(map(slice_value, key)) for key in keys)
    ax.set_yticks(range(len(keys)), list(map(plain, told_apart(values, 24))), fontsize=9)
    ax.set_ylim(len(keys) - 0.5, -0.5)
    return ax


def _title(result: Evaluation) -> str:
    return plain(f"By {', '.join(result.by)}")


def _axis_label(metric: str, level: float) -> str:
    return plain(f"{metric}, with {100 * level:g}% intervals")


def _looks(result: Evaluation, ax: Axes, points: int) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Yield each model, its label and its look."""
    size = 5 if points <= _MOST_MARKED else 0
    for model, name, look in named_looks(ax, result):
        yield model, name, look | {"marker": unused_marker(ax), "markersize": size}


def _measured(
    result: Evaluation, model: str, keys: Sequence[SliceKey], metric: str, level: float
) -> Array:
    """Return three rows: a model's value in each slice, and the low and high ends."""
    found = measure([result.slices[key][model] for key in keys], [metric], level)
    return np.array([one[metric][:3] for one in found], np.float64).reshape(-1, 3).T


def is_trend(result: Evaluation) -> bool:
    """Say whether an evaluation is sliced by one column of periods."""
    return len(result.by) == 1 and is_period(result.by[0], [key[0] for key in result.slices])
