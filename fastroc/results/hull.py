"""The convex hull of one or several classifiers, and mixtures of two of its vertices.

Provost and Fawcett (2001) describe the hull and its lines of equal cost; Scott, Niranjan and
Prager (1998) how a random choice between two classifiers reaches the line between them.
"""

import functools
import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from fastroc import _text
from fastroc._public import public
from fastroc.errors import InfeasibleError, InputError, warn_undefined
from fastroc.folds import arguments
from fastroc.folds.arguments import Costs, Limits, as_written
from fastroc.folds.hull import polygon_area
from fastroc.folds.matrix_metrics import why_undefined
from fastroc.folds.search import winner
from fastroc.results.base import Result, Shown
from fastroc.results.choosing import cheapest, point_finder
from fastroc.results.confusion import (
    Confusion,
    OperatingPoint,
    as_point,
    at_setting,
    cells_of,
    chosen_for,
    curve_of,
    point_summary,
    rates_of,
    rule_of,
    step_of,
    weighed,
)
from fastroc.results.envelope import Envelope, HullCandidates, require_both
from fastroc.results.rule import Rule


@public
@dataclass(frozen=True, kw_only=True, repr=False)
class Vertex(OperatingPoint):
    """A corner of a hull. It is cheapest for iso-cost slopes from `slopes[0]` to `slopes[1]`."""

    slopes: tuple[float, float]


@public
@dataclass(frozen=True, repr=False)
class Mixture(Shown):
    """A random choice per row: `right` with `probability`, and otherwise `left`."""

    left: OperatingPoint
    right: OperatingPoint
    probability: float
    _exact: Fraction | None = field(default=None, compare=False)

    @property
    def fpr(self) -> float:
        """The expected false positive rate."""
        return self._blend(lambda point: Fraction(point.fp) / Fraction(point.negatives))

    @property
    def tpr(self) -> float:
        """The expected true positive rate."""
        return self._blend(lambda point: Fraction(point.tp) / Fraction(point.positives))

    @property
    def rule(self) -> Rule:
        """The rule that applies this mixture to new scores."""
        points = self.left, self.right
        if self.probability in (0, 1):
            return rule_of([points[int(self.probability)]], None, self.fpr, self.tpr)
        return rule_of(points, self.probability, self.fpr, self.tpr)

    def to_dict(self) -> dict[str, Any]:
        """Return it with its rule, as `fastroc threshold --mix --json` prints them."""
        ends = {"left": point_summary(self.left), "right": point_summary(self.right)}
        rates = {name: getattr(self, name) for name in ("probability", "fpr", "tpr")}
        return _text.document(ends | rates | {"rule": self.rule.to_dict()})

    def _rows_shown(self) -> list[dict[str, Any]]:
        rows = [
            {"model": step_of(point).model or "", "threshold": _text.threshold(point.threshold)}
            | {"probability": chance, "fpr": point.fpr, "tpr": point.tpr}
            for point, chance in ((self.left, 1 - self.probability), (self.right, self.probability))
        ]
        blend = {"probability": "", "fpr": self.fpr, "tpr": self.tpr}
        return [*rows, {"model": "(mixed)", "threshold": "", **blend}]

    def _blend(self, value: Callable[[OperatingPoint], Fraction]) -> float:
        chance = as_written(self.probability) if self._exact is None else self._exact
        return float((1 - chance) * value(self.left) + chance * value(self.right))

    def __repr__(self) -> str:
        return "Mixture" + repr(self.rule).removeprefix("Rule")


def mix_points(left: Confusion, right: Confusion, probability: float) -> Mixture:
    """Mix two points, naming them "left" and "right" where their own names would clash."""
    points = []
    for name, point in (("left", left), ("right", right)):
        if not isinstance(point, Confusion):
            raise InputError(
                f"{name} must be an operating point, a vertex or a Confusion, not "
                f"{_text.quoted(point)}. Choose a point of a curve with at, best or cheapest."
            )
        require_both(name, point.positives, point.negatives)
        points.append(point if isinstance(point, OperatingPoint) else as_point(point, name))
    a, b = points
    if a.model is not None and a.model == b.model and curve_of(a) != curve_of(b):
        a, b = as_point(a, "left"), as_point(b, "right")
    return Mixture(a, b, arguments.rate("probability", probability))


@public
class Hull(Result[Envelope], Shown):
    """The upper convex hull in ROC space, from (0, 0) to (1, 1), without collinear vertices."""

    def __init__(self, models: Mapping[str, HullCandidates]) -> None:
        self._state = Envelope(models)

    @functools.cached_property
    def fpr(self) -> NDArray[np.float64]:
        """The vertices' false positive rates."""
        return self._rates(0)

    @functools.cached_property
    def tpr(self) -> NDArray[np.float64]:
        """The vertices' true positive rates."""
        return self._rates(1)

    @functools.cached_property
    def vertices(self) -> tuple[Vertex, ...]:
        """The corners, from flagging nothing to flagging everything."""
        return tuple(_vertex(self._state, k) for k in range(len(self._state.corners)))

    @property
    def dominated(self) -> list[str]:
        """The models that have no vertex, and so are never the cheapest."""
        winners = {corner[2] for corner in self._state.corners}
        return [name for name in self._state.models if name not in winners]

    def auc(self) -> float:
        """Return the area under the hull."""
        if not self._state.defined:
            reason = why_undefined(self._state.first.positives, self._state.first.negatives, "")
            warn_undefined(f"The hull's area is undefined: {reason}.")
            return math.nan
        return polygon_area(*([corner[axis] for corner in self._state.corners] for axis in (0, 1)))

    def cheapest(
        self,
        *,
        cost_fp: float = 1,
        cost_fn: float = 1,
        prevalence: float | None = None,
        **limits: Any,
    ) -> Vertex:
        """Return the vertex of least expected cost, among those within the limits of `best`.

        `prevalence` is the share of positives in production. It is required if the models were
        scored on different class balances.
        """
        costs = Costs(cost_fp, cost_fn, prevalence)
        if costs.by_value:
            raise InputError(
                'A hull counts rows, so with cost_fn="value" the cheapest point may lie under it. '
                "Call cheapest on each curve."
            )
        if prevalence is None:
            self._state.require_one_balance(
                "Pass prevalence=, the share of positives in production."
            )
        if limits:
            finders = {str(k): point_finder(vertex) for k, vertex in enumerate(self.vertices)}
            return cast(Vertex, cheapest(finders, costs, limits, self._state.tried))
        cells = [cells_of(vertex) for vertex in self.vertices]
        index = winner(costs.metric, cells, weighted=self._state.weighted)
        if index is None:
            require_both("The model", self._state.first.positives, self._state.first.negatives)
        vertex = self.vertices[index or 0]
        return vertex if prevalence is None else chosen_for(vertex, costs)

    def mixture(self, *, fpr: float | None = None, tpr: float | None = None) -> Mixture:
        """Return the mixture with the most tpr at exactly `fpr`, or the least fpr at `tpr`."""
        if (fpr is None) == (tpr is None):
            raise InputError("Give mixture exactly one of fpr= and tpr=.")
        if fpr is not None:
            return mixture_meeting(self._state, Limits(max_fpr=arguments.rate("fpr", fpr)))
        return mixture_meeting(self._state, Limits(min_tpr=arguments.rate("tpr", tpr)))

    def to_dict(self) -> dict[str, Any]:
        """Return what `fastroc threshold --json` prints under "hull"."""
        vertices = [
            {
                "model": v.model,
                **({} if v.setting is None else {"setting": v.setting}),
                "threshold": v.threshold,
                **rates_of(v, "fpr", "tpr"),
                "slopes": v.slopes,
            }
            for v in self.vertices
        ]
        area = self.auc() if self._state.defined else None
        return _text.strict_dict({"auc": area, "dominated": self.dominated, "vertices": vertices})

    def _rows_shown(self) -> list[dict[str, Any]]:
        return [
            {"model": step_of(v).model or "", "threshold": _text.threshold(v.threshold)}
            | rates_of(v, "fpr", "tpr")
            for v in self.vertices
        ]

    def __getstate__(self) -> dict[str, Any]:
        return {"models": {name: own._asdict() for name, own in self._state.models.items()}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._state = Envelope({n: HullCandidates(**own) for n, own in state["models"].items()})

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_"):
            raise AttributeError("A Hull cannot be changed.")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        area = _text.rate(self.auc() if self._state.defined else None)
        several = len(self._state.models) > 1
        rest = f", models={list(self._state.models)}, dominated={self.dominated}" if several else ""
        return f"Hull({len(self._state.corners):,} vertices, auc={area}{rest})"

    def _rates(self, axis: int) -> NDArray[np.float64]:
        total = self._state.corners[-1][axis] or math.nan
        rates = np.array([corner[axis] / total for corner in self._state.corners], np.float64)
        rates.flags.writeable = False
        return rates


def mixture_meeting(envelope: Envelope, limits: Limits) -> Mixture:
    """Return the best mixture that meets one limit, each being a line in ROC space."""
    positives, negatives = map(Fraction, (envelope.first.positives, envelope.first.negatives))
    require_both("The model", envelope.first.positives, envelope.first.negatives)
    ((name, given),) = limits.given().items()
    limits.check(weighted=envelope.weighted)
    value = (
        arguments.mass_of(given, positives + negatives)
        if name == "max_flagged"
        else as_written(given)
    )
    lines: dict[str, tuple[Any, Any, Any]] = {
        "max_fpr": (1, 0, value),
        "min_tpr": (0, -1, -value),
        "max_flagged": (negatives, positives, value),
        "min_precision": (value * negatives, (value - 1) * positives, 0),
    }
    per_fpr, per_tpr, level = lines[name]
    width, height = map(Fraction, envelope.corners[-1][:2])
    excess = [
        per_fpr * Fraction(x) / width + per_tpr * Fraction(y) / height - level
        for x, y, _, _ in envelope.corners
    ]
    within = [k for k, over in enumerate(excess) if over <= 0]
    if name == "min_precision" and within == [0]:
        raise InfeasibleError(
            f"No mixture reaches min_precision={given}. The nearest is "
            f"{rates_of(_vertex(envelope, 1), 'precision')['precision']:.6g}."
        )
    k = max(within[0] - 1, 0) if name == "min_tpr" else min(within[-1], len(excess) - 2)
    step = excess[k] - excess[k + 1]
    chance = min(max(excess[k] / step, 0), 1) if step else name != "min_tpr"
    if name != "min_tpr" and within[-1] == k + 1:
        chance = 1
    return Mixture(_vertex(envelope, k), _vertex(envelope, k + 1), float(chance), Fraction(chance))


def reigns(hull: Hull) -> list[tuple[str | None, float, float]]:
    """Return each stretch of slopes, as (model, low, high), over which one model wins."""
    found = []
    for name, group in itertools.groupby(hull.vertices, lambda vertex: vertex.model):
        own = list(group)
        found.append((name, own[-1].slopes[0], own[0].slopes[1]))
    return [(name, low, high) for name, low, high in found if low < high]


def _vertex(envelope: Envelope, k: int) -> Vertex:
    _, _, name, index = envelope.corners[k]
    o = envelope.models.get(name, envelope.first)
    cells, squares, value = o.splits[0 if name is None else index]
    last = math.inf if o.lower else -math.inf
    threshold = o.thresholds[index] if name is not None else last if index else None
    if name is None:  # It flags no row, or every row.
        cells = tuple(total * k for k in (index, 1 - index) for total in (o.positives, o.negatives))
        squares = squares and _all_or_none(squares, index)
        value = value and tuple(_all_or_none(own, index) for own in value)
    tp, fp, fn, tn = cells
    vertex = Vertex(
        tp=tp,
        fp=fp,
        fn=fn,
        tn=tn,
        dropped=o.dropped,
        threshold=threshold,
        model=name,
        _curve=o.curve,
        _lower=o.lower,
        slopes=(envelope.slope(k + 1), envelope.slope(k)),
    )
    setting = o.settings[index] if o.settings and name is not None else None
    return at_setting(weighed(vertex, squares, value), setting)


def _all_or_none(cells: Any, flagged: int) -> tuple[Any, ...]:
    return tuple((cells[c] + cells[c + 2]) * k for k in (flagged, 1 - flagged) for c in (0, 1))
