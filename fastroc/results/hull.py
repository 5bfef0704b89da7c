"""The convex hull of one or several classifiers, and mixtures of two of its vertices.

Provost and Fawcett (2001) describe the hull and its lines of equal cost; Scott, Niranjan and
Prager (1998) how a random choice between two classifiers reaches the line between them.
"""

import functools
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastroc import _text
from fastroc.errors import InfeasibleError, InputError, warn_undefined
from fastroc.folds import arguments
from fastroc.folds.arguments import Costs, Limits, as_written
from fastroc.folds.measures import HULL_NOISE, polygon_area
from fastroc.folds.metrics import why_undefined
from fastroc.folds.search import winner
from fastroc.results.confusion import Confusion, OperatingPoint
from fastroc.results.rule import Rule, Step


class HullCandidates(NamedTuple):
    """One model's candidates for a hull: counts and thresholds, with its class totals."""

    tp: Sequence[Any]
    fp: Sequence[Any]
    thresholds: Sequence[Any]
    positives: Any
    negatives: Any
    curve: int | None = None
    dropped: int = 0


@dataclass(frozen=True, kw_only=True, repr=False)
class Vertex(OperatingPoint):
    """A corner of a hull. It is cheapest for iso-cost slopes from `slopes[0]` to `slopes[1]`."""

    slopes: tuple[float, float]


@dataclass(frozen=True, repr=False)
class Mixture:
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
        steps = Step.of(self.left), Step.of(self.right)
        if self.probability in (0, 1):
            return Rule((steps[int(self.probability)],), None, self.fpr, self.tpr)
        return Rule(steps, self.probability, self.fpr, self.tpr)

    def _blend(self, value: Callable[[OperatingPoint], Fraction]) -> float:
        chance = as_written(self.probability) if self._exact is None else self._exact
        return float((1 - chance) * value(self.left) + chance * value(self.right))

    def __repr__(self) -> str:
        return "Mixture" + repr(self.rule).removeprefix("Rule")


def as_point(model: Confusion, name: str) -> OperatingPoint:
    """Name a point. A hard classifier has threshold 1, for its 0/1 predictions."""
    if isinstance(model, OperatingPoint):
        return replace(model, model=name)
    return OperatingPoint(**vars(model), threshold=1, model=name)


def require_both(name: str, positives: float, negatives: float) -> None:
    """Refuse a model that has no place in ROC space."""
    if not (positives and negatives):
        reason = why_undefined(positives, negatives, "")
        raise InputError(f"{name} has no ROC point, because {reason}. Score rows of both classes.")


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
    if a.model is not None and a.model == b.model and a._curve != b._curve:
        a, b = as_point(a, "left"), as_point(b, "right")
    return Mixture(a, b, arguments.rate("probability", probability))


class Hull:
    """The upper convex hull in ROC space, from (0, 0) to (1, 1), without collinear vertices."""

    def __init__(self, outlines: Mapping[str, HullCandidates]) -> None:
        self._outlines = dict(outlines)
        self._first = first = next(iter(outlines.values()))
        self._weighted = any(
            isinstance(o.positives + o.negatives, float) for o in outlines.values()
        )
        self._defined = bool(first.positives and first.negatives)
        # Corners are (x, y, model, index), in exact numbers on any common scale.
        if len(outlines) == 1:
            (name,) = outlines
            corners = [
                (x, y, name, k) for k, (x, y) in enumerate(zip(first.fp, first.tp, strict=True))
            ]
            end = first.negatives, first.positives
            if len(corners) == 1:
                corners = _upper_chain(corners, end, HULL_NOISE * self._weighted)
        else:
            for name, outline in outlines.items():
                require_both(
                    f"The model {_text.quoted(name)}", outline.positives, outline.negatives
                )
            end = Fraction(1), Fraction(1)
            rates = [
                (
                    Fraction(fp) / Fraction(o.negatives),
                    Fraction(tp) / Fraction(o.positives),
                    name,
                    k,
                )
                for name, o in outlines.items()
                for k, (fp, tp) in enumerate(zip(o.fp, o.tp, strict=True))
            ]
            corners = _upper_chain(rates, end, HULL_NOISE * self._weighted)
        inner = corners[1:-1] if self._defined else []
        self._corners: list[Any] = [(0, 0, None, 0), *inner, (*end, None, 1)]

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
        return tuple(map(self._vertex, range(len(self._corners))))

    @property
    def dominated(self) -> list[str]:
        """The models that have no vertex, and so are never the cheapest."""
        winners = {corner[2] for corner in self._corners}
        return [name for name in self._outlines if name not in winners]

    def auc(self) -> float:
        """Return the area under the hull."""
        if not self._defined:
            reason = why_undefined(self._first.positives, self._first.negatives, "")
            warn_undefined(f"The hull's area is undefined: {reason}.")
            return math.nan
        return polygon_area(*([corner[axis] for corner in self._corners] for axis in (0, 1)))

    def cheapest(
        self, *, cost_fp: float = 1, cost_fn: float = 1, prevalence: float | None = None
    ) -> Vertex:
        """Return the vertex of least expected cost.

        `prevalence` is the share of positives in production. It is required if the models were
        scored on different class balances.
        """
        costs = Costs(cost_fp, cost_fn, prevalence)
        if prevalence is None:
            self._require_one_balance("Pass prevalence=, the share of positives in production.")
        cells = [vertex._cells for vertex in self.vertices]
        index = winner(costs.metric, cells, weighted=self._weighted)
        if index is None:
            require_both("The model", self._first.positives, self._first.negatives)
        return self.vertices[index or 0]

    def mixture(self, *, fpr: float | None = None, tpr: float | None = None) -> Mixture:
        """Return the mixture with the most tpr at exactly `fpr`, or the least fpr at `tpr`."""
        if (fpr is None) == (tpr is None):
            raise InputError("Give mixture exactly one of fpr= and tpr=.")
        if fpr is not None:
            return self._meeting(Limits(max_fpr=arguments.rate("fpr", fpr)))
        return self._meeting(Limits(min_tpr=arguments.rate("tpr", tpr)))

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_"):
            raise AttributeError("A Hull cannot be changed.")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        area = _text.rate(self.auc() if self._defined else None)
        several = len(self._outlines) > 1
        rest = f", models={list(self._outlines)}, dominated={self.dominated}" if several else ""
        return f"Hull({len(self._corners):,} vertices, auc={area}{rest})"

    def _meeting(self, limits: Limits) -> Mixture:
        """Return the best mixture that meets one limit, each being a line in ROC space."""
        positives, negatives = map(Fraction, (self._first.positives, self._first.negatives))
        require_both("The model", self._first.positives, self._first.negatives)
        ((name, given),) = limits.given().items()
        value = as_written(given)
        lines: dict[str, tuple[Any, Any, Any]] = {
            "max_fpr": (1, 0, value),
            "min_tpr": (0, -1, -value),
            "max_flagged": (negatives, positives, value),
            "min_precision": (value * negatives, (value - 1) * positives, 0),
        }
        per_fpr, per_tpr, level = lines[name]
        width, height = map(Fraction, self._corners[-1][:2])
        excess = [
            per_fpr * Fraction(x) / width + per_tpr * Fraction(y) / height - level
            for x, y, _, _ in self._corners
        ]
        within = [k for k, over in enumerate(excess) if over <= 0]
        if name == "min_precision" and within == [0]:
            raise InfeasibleError(
                f"No mixture reaches min_precision={given}. The nearest is "
                f"{self._vertex(1)._quiet('precision'):.6g}."
            )
        k = max(within[0] - 1, 0) if name == "min_tpr" else min(within[-1], len(excess) - 2)
        step = excess[k] - excess[k + 1]
        chance = min(max(excess[k] / step, 0), 1) if step else name != "min_tpr"
        if name != "min_tpr" and within[-1] == k + 1:
            chance = 1
        return Mixture(self._vertex(k), self._vertex(k + 1), float(chance), Fraction(chance))

    def _reigns(self) -> list[tuple[str | None, float, float]]:
        """Return each stretch of slopes, as (model, low, high), over which one model wins."""
        reigns = []
        for name, group in itertools.groupby(self.vertices, lambda vertex: vertex.model):
            own = list(group)
            reigns.append((name, own[-1].slopes[0], own[0].slopes[1]))
        return [(name, low, high) for name, low, high in reigns if low < high]

    def _require_one_balance(self, way_out: str) -> None:
        shares = {
            name: Fraction(o.positives) / (Fraction(o.positives + o.negatives) or 1)
            for name, o in self._outlines.items()
        }
        least, most = min(shares.values()), max(shares.values())
        if most - least > (most * Fraction(1e-9) if self._weighted else 0):
            found = ", ".join(f"{name} {float(share):.6g}" for name, share in shares.items())
            raise InputError(f"The models' shares of positives differ ({found}). {way_out}")

    def _rates(self, axis: int) -> NDArray[np.float64]:
        total = self._corners[-1][axis] or math.nan
        rates = np.array([corner[axis] / total for corner in self._corners], np.float64)
        rates.flags.writeable = False
        return rates

    def _slope(self, edge: int) -> float:
        """Return the slope of the edge that ends at a vertex."""
        if not 0 < edge < len(self._corners):
            return 0.0 if edge else math.inf
        (x0, y0, *_), (x1, y1, *_) = self._corners[edge - 1 : edge + 1]
        width, height = self._corners[-1][:2]
        return float((y1 - y0) * width / run) if (run := (x1 - x0) * height) else math.inf

    def _vertex(self, k: int) -> Vertex:
        _, _, name, index = self._corners[k]
        o = self._outlines.get(name, self._first)
        if name is None:
            tp, fp, threshold = (
                o.positives * index,
                o.negatives * index,
                -math.inf if index else None,
            )
        else:
            tp, fp, threshold = o.tp[index], o.fp[index], o.thresholds[index]
        return Vertex(
            tp=tp,
            fp=fp,
            fn=o.positives - tp,
            tn=o.negatives - fp,
            dropped=o.dropped,
            threshold=threshold,
            model=name,
            _curve=o.curve,
            slopes=(self._slope(k + 1), self._slope(k)),
        )


def _upper_chain(points: list[Any], end: tuple[Any, Any], noise: float) -> list[Any]:
    """The monotone chain in exact numbers. Of equal points, the first model's is kept."""
    chain: list[Any] = []
    for point in sorted([(0, 0, None, 0), (*end, None, 1), *points], key=lambda p: p[:2]):
        x, y = point[:2]
        if chain and x - chain[-1][0] <= noise * x and abs(y - chain[-1][1]) <= noise * y:
            continue
        while len(chain) > 1:
            (x0, y0, *_), (x1, y1, *_) = chain[-2:]
            margin = noise and noise * (y * (x - x0) + x * abs(y - y0))
            if (y1 - y0) * (x - x0) - (x1 - x0) * (y - y0) > margin:
                break
            chain.pop()
        chain.append(point)
    return chain
