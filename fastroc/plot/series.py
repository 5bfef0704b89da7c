"""What there is to draw in a result, and its points, thinned on the axes that are drawn."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from fastroc._text import quoted
from fastroc._types import Array
from fastroc.errors import InputError
from fastroc.folds.matrix_metrics import matrix_metric
from fastroc.folds.thinning import Thinned, thin
from fastroc.plot.style import COLOURS, GREY, line_style
from fastroc.results.base import state_of
from fastroc.results.confusion import Confusion
from fastroc.results.curve import Curve

# No point that is left out lies further than this share of the axes from one that is drawn.
TOLERANCE = 1e-3

_MOST_NAMED = 12
_MOST_FAINT = 100


class Series(NamedTuple):
    """One model. Without a name it is drawn faintly, as one of a crowd."""

    name: Any
    model: Any
    look: dict[str, Any]


def models_of(result: Any) -> dict[Any, Any]:
    """Return a result's curves and confusions by name."""
    if isinstance(result, Curve):
        return {state_of(result).description.name: result}
    if isinstance(result, Confusion):
        return {getattr(result, "model", None) or "classifier": result}
    models = dict(result) if isinstance(result, Mapping) else {}
    if models and all(isinstance(model, Curve | Confusion) for model in models.values()):
        return models
    raise InputError(
        f"Cannot draw {quoted(result)}. Give a Curve, a Confusion, a mapping of them by name, or "
        "the result of evaluate, multiclass or multilabel."
    )


def series_of(result: Any) -> tuple[list[Series], str]:
    """Return what to draw and a note for the title. Of a crowd, the worst few are named."""
    models = models_of(result)
    if len(models) <= _MOST_NAMED:
        return [Series(n, m, line_style(k)) for k, (n, m) in enumerate(models.items())], ""
    defined = [(n, m) for n, m in models.items() if m.positives and m.negatives]
    ranked = sorted(defined, key=lambda p: p[1].auc() if isinstance(p[1], Curve) else p[1].youden)
    named, rest = ranked[: len(COLOURS) - 1], ranked[len(COLOURS) - 1 :]
    rest = rest[:: max(math.ceil(len(rest) / _MOST_FAINT), 1)]
    faint = {"color": GREY, "linewidth": 0.6, "alpha": 0.4, "rasterized": True}
    series = [Series(None, model, faint) for _, model in rest]
    series += [Series(name, model, line_style(k)) for k, (name, model) in enumerate(named)]
    return series, f": the {len(named)} with the lowest AUC of {len(models):,}, others in grey"


@dataclass(frozen=True)
class Scale:
    """An axis from `low` to `high`, linear unless it has a `warp`."""

    low: float = 0.0
    high: float = 1.0
    warp: Callable[[Array], Array] | None = None

    def place(self, values: Array) -> Array:
        """Return where values fall along the axis, from 0 to 1."""
        warp = self.warp or np.asarray
        low, high = warp(np.array([self.low, self.high])) / 2  # Halves cannot overflow.
        inside = np.clip(values.astype(np.float64), self.low, self.high)
        places: Array = (warp(inside) / 2 - low) / (high - low or 1)
        return places


def probit(rates: Array) -> Array:
    """Return the normal quantiles of rates. Those of 0 and 1 are far off, but finite."""
    inside = np.clip(rates, 1e-15, 1 - 1e-15)
    return np.reshape([NormalDist().inv_cdf(r) if r == r else r for r in inside.flat], inside.shape)


def unprobit(quantiles: Array) -> Array:
    """Undo `probit`."""
    return np.reshape([NormalDist().cdf(z) for z in np.ravel(quantiles)], np.shape(quantiles))


def values_of(name: str, totals: tuple[float, float], points: Sequence[Array]) -> Array:
    """Return "threshold", "fnr" or a matrix metric, at each of some points."""
    tp, fp, scores = points
    if name == "threshold":
        return scores
    with np.errstate(all="ignore"):
        metric = matrix_metric("tpr" if name == "fnr" else name)
        values: Array = metric.formula(tp, fp, totals[0] - tp, totals[1] - fp)
    return 1 - values if name == "fnr" else values


def thinned(
    curve: Curve, axes: Sequence[tuple[str, Scale]], tolerance: float = TOLERANCE
) -> Thinned:
    """Return a curve's points, thinned in the space of these axes."""
    totals = float(curve.positives), float(curve.negatives)
    return thin(state_of(curve).tally, functools.partial(_project, axes, totals), tolerance)


def coordinates(series: Series, axes: Sequence[tuple[str, Scale]]) -> list[Array]:
    """Return the values to draw along each axis."""
    model = series.model
    points: Sequence[Array]
    if isinstance(model, Curve):
        points = thinned(model, axes, TOLERANCE * (5 if series.name is None else 1))
    else:
        points = np.array([[model.tp], [model.fp], [math.nan]], np.float64)  # type: ignore[assignment]
    return [values_of(name, (model.positives, model.negatives), points) for name, _ in axes]


def bent(x: Array, y: Array, scales: tuple[Scale, Scale]) -> tuple[Array, Array]:
    """Add points along long segments, which are straight in rates but curved on warped axes."""
    if not any(scale.warp for scale in scales):
        return x, y
    steps = np.arange(len(x), dtype=np.float64)
    for _ in range(48):
        xs, ys = (np.interp(steps, np.arange(len(x)), values) for values in (x, y))
        across, up = abs(np.diff(scales[0].place(xs))), abs(np.diff(scales[1].place(ys)))
        long = (np.hypot(across, up) > 0.02) & (np.minimum(across, up) > TOLERANCE / 2)
        if not long.any():
            break
        steps = np.union1d(steps, (steps[:-1] + steps[1:])[long] / 2)
    return xs, ys


def _project(
    axes: Sequence[tuple[str, Scale]], totals: tuple[float, float], *points: Array
) -> list[Array]:
    return [scale.place(values_of(name, totals, points)) for name, scale in axes]
