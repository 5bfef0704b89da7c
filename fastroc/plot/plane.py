"""`Plane`: Axes whose two coordinates are metrics of a confusion matrix."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fastroc._text import quoted, shortened, told_apart
from fastroc._types import Array
from fastroc.errors import InputError
from fastroc.plot.scales import Scale, bent, coordinates
from fastroc.plot.series import Series
from fastroc.plot.style import UNIT, Axes, draw, plain, unused_looks, unused_marker
from fastroc.results.curve import Curve
from fastroc.results.decisions.confusion import LONE_SWEEP, Confusion
from fastroc.results.decisions.mixture import Mixture
from fastroc.results.decisions.sweep import Sweep

_MARK = {"linestyle": "none", "markersize": 8, "mec": "white", "zorder": 5, "clip_on": False}
_RING = {"marker": "o", "markersize": 15, "mfc": "none", "mec": "black", "mew": 1.3}
_SIDES = np.array([[1, -1], [-1, 1], [1, 1], [-1, -1], [1.3, 0], [-1.3, 0]])
_LABEL_ROOM = 0.03  # Of the axes, between two settings that are both labelled.


class Plane:
    """Draws models and points. Each axis is a metric's name and its scale."""

    def __init__(self, ax: Axes, across: tuple[str, Scale], up: tuple[str, Scale]) -> None:
        self.ax = ax
        self._axes = [across, up]
        self._metrics, self._scales = (across[0], up[0]), (across[1], up[1])
        self._sweeps: list[tuple[Sweep, Array, Array, Any]] = []

    def bent(self, x: Any, y: Any) -> tuple[Array, Array]:
        """Return a line that is straight in rates, as these axes show it."""
        x, y = bent(np.asarray(x, np.float64), np.asarray(y, np.float64), self._scales)
        return np.maximum(x, self._scales[0].low / 2), y

    def trace(self, x: Any, y: Any, label: str | None = None, **look: Any) -> None:
        """Draw such a line."""
        draw(self.ax, *self.bent(x, y), label, **look)

    def mark(self, x: Any, y: Any, label: str | None, **look: Any) -> None:
        """Draw points, at the edge if they lie beyond it, with a marker of their own."""
        across, up = self._scales
        x, y = np.clip(x, across.low, across.high), np.clip(y, up.low, up.high)
        draw(self.ax, x, y, label, **_MARK | {"marker": unused_marker(self.ax)} | look)

    def model(
        self,
        one: Series,
        metric: str,
        measure: Callable[[Any], float],
        *,
        start: tuple[float, float] | None = None,
        steps: bool = False,
    ) -> None:
        """Draw a model from the `start` of flagging nothing, with any `metric` in its label."""
        x, y = coordinates(one, self._axes)
        if isinstance(one.model, Confusion):
            self.mark(x, y, one.name, color=one.look["color"])
            return
        label = one.label(metric, measure)
        if isinstance(one.model, Curve):
            first = start or (0, y[0])
            look = one.look | ({"drawstyle": "steps-pre"} if steps else {})
            self.trace(np.r_[first[0], x], np.r_[first[1], y], label, **look)
            return
        if start:  # A sweep's line runs on to the opposite corner, of flagging everything.
            self.trace(np.r_[start[0], x, 1], np.r_[start[1], y, 1 - start[1]], **one.look)
        else:
            self.trace(x, y, **one.look)
        if one.name:
            self.mark(x, y, label, color=one.look["color"], markersize=7)
            self._sweeps.append((one.model, x, y, one.look["color"]))

    def choice(self, point: Confusion, label: str | None, colour: Any = None) -> None:
        """Mark a point, so that a marker beneath it still shows."""
        x, y = ([value] for value in point.rates(*self._metrics).values())
        if label is None:
            self.mark(x, y, None, **_RING)
            return
        colour = colour or self._choice_colour()
        self.mark(x, y, label, color=colour, markersize=11, mfc="none", mec=colour, mew=1.6)

    def chosen(self, point: Confusion | Mixture | None) -> None:
        """Mark a user's point with its two rates, or a mixture on its segment."""
        if isinstance(point, Mixture) and self._metrics == ("fpr", "tpr"):
            ends, colour = (point.left, point.right), self._choice_colour()
            self.trace([end.fpr for end in ends], [end.tpr for end in ends], color=colour, lw=1.4)
            for end in ends:
                self.choice(end, None)
            label = f"Mixture (p = {point.probability:.3g}) of the ringed points"
            self.mark([point.fpr], [point.tpr], label, color=colour, markersize=7, zorder=4)
        elif point is not None:
            rates = checked_point(point).rates(*self._metrics)
            shown = ", ".join(f"{name} {value:.3g}" for name, value in rates.items())
            self.choice(point, f"Chosen: {rule_of(point)}\n{shown}")  # type: ignore[arg-type]

    def fit(self) -> None:
        """Show the unit square."""
        self.ax.set_ylim(UNIT)
        if not self._scales[0].warp:
            self.ax.set_xlim(UNIT)
        self.name_settings()

    def _choice_colour(self) -> Any:
        return next(unused_looks(self.ax, first=["#000000"]))["color"]

    def name_settings(self) -> None:
        """Label each sweep's settings, on whichever side of its point has the most room."""
        if not self._sweeps:
            return
        lines = [self._places(*line.get_data()) for line in self.ax.get_lines()]
        taken = [np.linspace(line[:-1], line[1:], 12).reshape(-1, 2) for line in lines]
        look: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": 8.5}
        for sweep, x, y, colour in self._sweeps:
            places = self._places(x, y)
            taken.append(places)
            for k, text in _shared_labels(told_apart(sweep, 14), places):
                spot = _roomiest(places[k], len(text), np.concatenate(taken))
                taken.append(np.array([spot]))
                self.ax.annotate(plain(text), spot, xycoords="axes fraction", color=colour, **look)

    def _places(self, x: Any, y: Any) -> Array:
        """Return a row for each point: where it lies on the two axes, from 0 to 1."""
        across, up = self._scales
        places = across.place(np.asarray(x)), up.place(np.asarray(y))
        return np.transpose(np.nan_to_num(places))


def _roomiest(place: Array, letters: int, taken: Array) -> tuple[float, float]:
    """Return the spot beside a point that is inside the axes, and furthest from what is drawn."""
    spots = place + _SIDES * [0.028 + 0.007 * letters, 0.036]
    room = np.hypot(*(spots[:, None] - taken).T).min(axis=0)
    inside = ((spots > 0.01) & (spots < 0.99)).all(axis=1)
    x, y = spots[np.argmax(np.where(inside, 1, 0) + room.clip(0, 0.028))]
    return x, y


def _shared_labels(names: list[str], places: Array) -> Iterator[tuple[int, str]]:
    """Settings that lie too near to label apart share a label, as its first and last."""
    first = 0
    for k in range(1, len(names) + 1):
        if k == len(names) or np.hypot(*(places[k] - places[first])) >= _LABEL_ROOM:
            run = names[first:k]
            yield first, ", ".join(run) if len(run) < 3 else f"{run[0]} … {run[-1]}"
            first = k


def checked_point(point: Any) -> Confusion:
    """Refuse what cannot be marked."""
    if not isinstance(point, Confusion):
        raise InputError(f"point must be an operating point, as from best, not {quoted(point)}.")
    return point


def rule_of(point: Any, *, named: bool = True) -> str:
    """Say in a few words what a point flags."""
    model = getattr(point, "model", None)
    if getattr(point, "setting", None) is not None:
        name = f"{shortened(model, 20)} at " if named and model != LONE_SWEEP else ""
        return plain(f"{name}setting {shortened(point.setting, 20)}")
    if model is not None and point.threshold is not None:
        return f"{plain(shortened(model, 20))} at ≈{point.threshold:.3g}"
    if not point.tp + point.fp:
        return "flag nothing"
    return "this point" if point.fn + point.tn else "flag everything"
