"""The convex hull of one or several classifiers (Provost and Fawcett 2001)."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from fastroc import _text
from fastroc.columns.order import flag_everything
from fastroc.errors import InfeasibleError, InputError, warn_undefined
from fastroc.folds import arguments
from fastroc.folds.arguments import Costs, Limits, as_written
from fastroc.folds.hull import polygon_area
from fastroc.folds.matrix_metrics import why_undefined
from fastroc.folds.search import winner
from fastroc.results.base import Shown
from fastroc.results.decisions.choosing import cheapest, point_finder
from fastroc.results.decisions.confusion import OperatingPoint
from fastroc.results.decisions.envelope import Envelope, require_both
from fastroc.results.decisions.mixture import Mixture
from fastroc.results.rows.clustered import flaggings
from fastroc.results.table import Table


@dataclass(frozen=True, kw_only=True, repr=False)
class Vertex(OperatingPoint):
    """A corner of a hull. It is cheapest for iso-cost slopes from `slopes[0]` to `slopes[1]`."""

    slopes: tuple[float, float]


@dataclass(frozen=True, eq=False, repr=False)
class Hull(Shown):
    """The upper convex hull in ROC space, from (0, 0) to (1, 1), without collinear vertices."""

    envelope: Envelope

    @property
    def fpr(self) -> NDArray[np.float64]:
        """The vertices' false positive rates."""
        return _rates([corner.x for corner in self.envelope.corners])

    @property
    def tpr(self) -> NDArray[np.float64]:
        """The vertices' true positive rates."""
        return _rates([corner.y for corner in self.envelope.corners])

    @functools.cached_property
    def vertices(self) -> tuple[Vertex, ...]:
        """The corners, from flagging nothing to flagging everything."""
        return tuple(map(self._vertex, range(len(self.envelope.corners))))

    @property
    def dominated(self) -> list[str]:
        """The models that have no vertex, and so are never the cheapest."""
        winners = {corner.model for corner in self.envelope.corners}
        return [name for name in self.envelope.models if name not in winners]

    def auc(self) -> float:
        """Return the area under the hull."""
        first, corners = self.envelope.first, self.envelope.corners
        if not self.envelope.defined:
            reason = why_undefined(first.positives, first.negatives, "")
            warn_undefined(f"The hull's area is undefined: {reason}.")
            return math.nan
        return polygon_area([corner.x for corner in corners], [corner.y for corner in corners])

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
        costs, envelope = Costs(cost_fp, cost_fn, prevalence), self.envelope
        if costs.by_value:
            raise InputError(
                'A hull counts rows, so with cost_fn="value" the cheapest point may lie under it. '
                "Call cheapest on each curve."
            )
        if prevalence is None:
            envelope.require_one_balance("Pass prevalence=, the share of positives in production.")
        if limits.get("level") is not None and limits.get("min_precision") is not None:
            raise InputError(
                "A hull's vertices were chosen for their precision on these rows, so none can be "
                "guaranteed to keep it. Call cheapest on each curve."
            )
        if limits:
            finders = {str(k): point_finder(vertex) for k, vertex in enumerate(self.vertices)}
            return self._chosen(cast(Vertex, cheapest(finders, costs, limits, envelope.tried)))
        cells = [vertex.cells for vertex in self.vertices]
        index = winner(costs.metric, cells, weighted=envelope.weighted)
        if index is None:
            require_both("The model", envelope.first.positives, envelope.first.negatives)
        vertex = self._chosen(self.vertices[index or 0])
        return vertex if prevalence is None else replace(vertex, costs=costs)

    def mixture(self, *, fpr: float | None = None, tpr: float | None = None) -> Mixture:
        """Return the mixture with the most tpr at exactly `fpr`, or the least fpr at `tpr`."""
        if (fpr is None) == (tpr is None):
            raise InputError("Give mixture exactly one of fpr= and tpr=.")
        if fpr is not None:
            return self.mixture_meeting(Limits(max_fpr=arguments.rate("fpr", fpr)))
        return self.mixture_meeting(Limits(min_tpr=arguments.rate("tpr", tpr)))

    def mixture_meeting(self, limits: Limits) -> Mixture:
        """Return the best mixture that meets one limit exactly."""
        ((name, given),) = limits.given().items()
        excess = self._excess(limits)
        within = [k for k, over in enumerate(excess) if over <= 0]
        if name == "min_precision" and within == [0]:
            raise InfeasibleError(
                f"No mixture reaches min_precision={given}. The nearest is "
                f"{self._vertex(1).rate('precision'):.6g}."
            )
        # The edge on which the limit is met. Recall wants the first such point, the rest the last.
        wants_first = name == "min_tpr"
        edge = max(within[0] - 1, 0) if wants_first else min(within[-1], len(excess) - 2)
        start, end = excess[edge : edge + 2]
        chance = start / (start - end) if max(start, end) > 0 else Fraction(not wants_first)
        left, right = (self._chosen(self._vertex(k)) for k in (edge, edge + 1))
        return Mixture(left, right, float(chance), chance)

    def winning_slopes(self) -> list[tuple[str | None, float, float]]:
        """Return each stretch of slopes, as (model, low, high), over which one model wins."""
        found = []
        for name, group in itertools.groupby(self.vertices, lambda vertex: vertex.model):
            vertices = list(group)
            found.append((name, vertices[-1].slopes[0], vertices[0].slopes[1]))
        return [(name, low, high) for name, low, high in found if low < high]

    def to_dict(self, *, flat: bool = False) -> dict[str, Any]:
        """Return what `fastroc threshold --json` prints under "hull"."""
        vertices = [v.place | v.rates("fpr", "tpr") | {"slopes": v.slopes} for v in self.vertices]
        area = self.auc() if self.envelope.defined else None
        return _text.strict_dict(
            {"auc": area, "dominated": self.dominated, "vertices": vertices}, flat=flat
        )

    def overview(self) -> Table:
        """Return the vertices."""
        return Table(
            [
                {
                    "model": v.step.model or "",
                    "threshold": _text.threshold(v.threshold),
                    **v.rates("fpr", "tpr"),
                }
                for v in self.vertices
            ]
        )

    def __repr__(self) -> str:
        models, corners = list(self.envelope.models), self.envelope.corners
        area = _text.rate(self.auc() if self.envelope.defined else None)
        rest = f", models={models}, dominated={self.dominated}" if len(models) > 1 else ""
        return f"Hull({len(corners):,} vertices, auc={area}{rest})"

    def _excess(self, limits: Limits) -> list[Fraction]:
        """Return how far each corner is beyond one limit, which is a line in ROC space."""
        first, corners = self.envelope.first, self.envelope.corners
        require_both("The model", first.positives, first.negatives)
        positives, negatives = Fraction(first.positives), Fraction(first.negatives)
        limits.check(float(positives + negatives) / (first.row_counts.rows or 1))
        ((name, given),) = limits.given().items()
        if name == "max_flagged":
            bound = arguments.mass_of(given, positives + negatives)
        else:
            bound = as_written(given)
        lines: dict[str, tuple[Any, Any, Any]] = {
            "max_fpr": (1, 0, bound),
            "min_tpr": (0, -1, -bound),
            "max_flagged": (negatives, positives, bound),
            "min_precision": (bound * negatives, (bound - 1) * positives, 0),
        }
        per_fpr, per_tpr, level = lines[name]
        width, height = Fraction(corners[-1].x), Fraction(corners[-1].y)
        return [
            per_fpr * Fraction(c.x) / width + per_tpr * Fraction(c.y) / height - level
            for c in corners
        ]

    def _chosen(self, vertex: Vertex) -> Vertex:
        """Tell the best vertex how good the best model is, in case they are all reversed."""
        auc = max(model.parent.auc for model in self.envelope.models.values())
        return replace(vertex, parent=vertex.parent._replace(auc=auc))

    def _vertex(self, k: int) -> Vertex:
        envelope, corner = self.envelope, self.envelope.corners[k]
        if corner.model is None:
            model, flags_all = envelope.first, k > 0
            # From the totals themselves, which sums of weighted cells may miss by a bit.
            split = model.splits[0]._replace(cells=(model.positives, model.negatives, 0, 0))
            split, setting = split.at_end(flags_all=flags_all), None
            threshold = flag_everything(model.parent.order.lower) if flags_all else None
        else:
            model = envelope.models[corner.model]
            split, threshold = model.splits[corner.number], model.thresholds[corner.number]
            setting = model.settings[corner.number] if model.settings else None
        return Vertex.of_split(
            split,
            row_counts=model.row_counts,
            threshold=threshold,
            model=corner.model,
            setting=setting,
            parent=model.parent._replace(auc=math.nan),
            flaggings=flaggings(model.clusters, threshold),
            slopes=(envelope.slope(k + 1), envelope.slope(k)),
        )


def _rates(counts: Sequence[Any]) -> NDArray[np.float64]:
    total = counts[-1] or math.nan
    rates = np.array([count / total for count in counts], np.float64)
    rates.flags.writeable = False
    return rates
