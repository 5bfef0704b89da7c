"""A metric in each slice."""

from typing import Any

import numpy as np

from fastroc._text import quoted, slice_name, told_apart
from fastroc.errors import InputError
from fastroc.plot.series import MOST_NAMED
from fastroc.plot.style import (
    GREY,
    Axes,
    draw,
    guide,
    legend,
    plain,
    prepare,
    unused_looks,
    unused_marker,
)
from fastroc.readers.names import is_period
from fastroc.results.base import state_of
from fastroc.results.evaluation import Evaluation
from fastroc.results.ranking import worst_first
from fastroc.results.summary import Questions, summarize

MOST_RANKED = 20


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
    questions, parts, by = Questions.of([metric], level), result.slices, ", ".join(result.by)
    if over_time := is_trend(result):
        keys = [key for key in parts if key[0] is not None]
    else:
        firsts = {key: state_of(part[next(iter(result))]) for key, part in parts.items()}
        keys = list(worst_first(firsts, metric, level))[:MOST_RANKED]
    measure = plain(f"{metric}, with {100 * level:g}% intervals")
    some = f": the {len(keys)} worst of {len(parts):,}" * (len(keys) < len(parts) and not over_time)
    title, texts = plain(f"By {by}") + some, ("", measure) if over_time else (measure, "")
    ax = prepare(ax, title, *texts)
    names, looks = map(plain, told_apart(result, 32)), unused_looks(ax)
    for k, (model, name, look) in enumerate(zip(result, names, looks, strict=False)):
        found = summarize([state_of(parts[key][model]) for key in keys], questions)
        value, low, high = (
            np.array([own[metric + end] for own in found]) for end in ("", "_low", "_high")
        )
        look |= {"marker": unused_marker(ax), "markersize": 5 if len(keys) <= 60 else 0}
        if over_time:
            times = np.array([key[0] for key in keys], "M8[m]")
            draw(ax, times, value, name, **look)
            ax.fill_between(times, low, high, color=look["color"], alpha=0.15, linewidth=0)
            continue
        rows = np.arange(len(keys)) + 0.6 * ((k + 0.5) / len(result) - 0.5)
        draw(ax, value, rows, name, **look | {"linestyle": "none"})
        ax.hlines(rows, low, high, color=look["color"], linewidth=1.3)
        for row in rows[np.isnan(value)] if k == 0 else ():
            ax.text(
                0.02, row, "undefined", transform=ax.get_yaxis_transform(), color=GREY, va="center"
            )
        (whole,) = summarize([state_of(result[model])], Questions((metric,)))
        ax.axvline(whole[metric], color=look["color"], linestyle=":", linewidth=1.2)
    if over_time:
        from matplotlib import dates

        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=7))  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    else:
        guide(ax, [], [], "All rows")
        ax.grid(False, axis="y")
        for band in range(0, len(keys), 2):
            ax.axhspan(band - 0.5, band + 0.5, color=GREY, alpha=0.08, linewidth=0)
        values = (slice_name([""] * len(key), key).replace(", =", ", ")[1:] for key in keys)
        ax.set_yticks(range(len(keys)), list(map(plain, told_apart(values, 24))), fontsize=9)
        ax.set_ylim(len(keys) - 0.5, -0.5)
    legend(ax, "best", most=0)
    return ax


def is_trend(result: Evaluation) -> bool:
    """Say whether an evaluation is sliced by one column of periods."""
    return len(result.by) == 1 and is_period(result.by[0], [key[0] for key in result.slices])
