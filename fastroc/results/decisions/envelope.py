"""`Envelope`: the convex hull across models, in exact numbers."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from fastroc import _text
from fastroc.columns.counts import RowCounts
from fastroc.errors import InputError
from fastroc.folds.hull import HULL_NOISE
from fastroc.folds.matrix_metrics import why_undefined
from fastroc.folds.thresholds import Split
from fastroc.results.decisions.parent import Parent
from fastroc.results.rows.kept import ModelRows


class HullCandidates(NamedTuple):
    """One model's candidates for a hull, with its class totals."""

    splits: Sequence[Split]
    thresholds: Sequence[Any]
    positives: Any
    negatives: Any
    row_counts: RowCounts = RowCounts()
    parent: Parent = Parent()
    settings: Sequence[Any] = ()  # In a sweep, whose points need not share their totals.
    clusters: ModelRows | None = None

    def places(self) -> list[tuple[Fraction, Fraction]]:
        """Return each candidate's (fpr, tpr)."""
        cells = [split.cells for split in self.splits]
        if self.settings:
            return list(map(roc_place, cells))
        positives, negatives = Fraction(self.positives), Fraction(self.negatives)
        return [(Fraction(fp) / negatives, Fraction(tp) / positives) for tp, fp, _, _ in cells]


class Corner(NamedTuple):
    """A point of the plane, and its index among its model's candidates. The ends have none."""

    x: Any
    y: Any
    model: str | None = None
    number: int = 0


def roc_place(cells: Sequence[Any]) -> tuple[Fraction, Fraction]:
    """Return the exact (fpr, tpr) of some cells."""
    tp, fp, fn, tn = map(Fraction, cells)
    return fp / (fp + tn), tp / (tp + fn)


def require_both(name: str, positives: float, negatives: float) -> None:
    """Refuse a model that has no place in ROC space."""
    if not (positives and negatives):
        reason = why_undefined(positives, negatives, "")
        raise InputError(f"{name} has no ROC point, because {reason}. Score rows of both classes.")


class Envelope:
    """Its `corners` are counts for one curve, and rates across several models."""

    def __init__(self, models: Mapping[str, HullCandidates]) -> None:
        self.models = dict(models)
        self.first = first = next(iter(models.values()))
        self.weighted = any(isinstance(m.positives + m.negatives, float) for m in models.values())
        self.defined = bool(first.positives and first.negatives)
        self.tried = sum(len(model.settings) or 1 for model in models.values())
        noise = HULL_NOISE if self.weighted else 0
        if len(models) == 1 and not first.settings:
            (name,) = models
            end = Corner(first.negatives, first.positives)
            corners = [Corner(s.cells[1], s.cells[0], name, k) for k, s in enumerate(first.splits)]
            if len(corners) == 1:  # A single point may lie under the diagonal.
                corners = _upper_chain(corners, end, noise)
        else:
            end, corners = Corner(Fraction(1), Fraction(1)), []
            for name, model in models.items():
                require_both(f"The model {_text.quoted(name)}", model.positives, model.negatives)
                corners += [Corner(*place, name, k) for k, place in enumerate(model.places())]
            corners = _upper_chain(corners, end, noise)
        inner = corners[1:-1] if self.defined else []
        self.corners = [Corner(0, 0), *inner, end]

    def slope(self, edge: int) -> float:
        """Return the slope of the edge that ends at a vertex."""
        if edge == 0:
            return math.inf
        if edge == len(self.corners):
            return 0.0
        start = self.corners[edge - 1]
        end = self.corners[edge]
        top = self.corners[-1]
        run = (end.x - start.x) * top.y
        return float((end.y - start.y) * top.x / run) if run else math.inf

    def require_one_balance(self, way_out: str) -> None:
        """Refuse models whose shares of positives differ."""
        shares = {}
        for name, model in self.models.items():
            total = Fraction(model.positives + model.negatives)
            shares[name] = Fraction(model.positives) / (total or 1)
            for setting, split in zip(model.settings, model.splits, strict=False):
                tp, fp, fn, tn = split.cells
                shares[f"{name} at {setting}"] = Fraction(tp + fn) / Fraction(tp + fp + fn + tn)
        least, most = min(shares.values()), max(shares.values())
        if most - least > (most * Fraction(1e-9) if self.weighted else 0):
            found = ", ".join(f"{name} {float(share):.6g}" for name, share in shares.items())
            raise InputError(f"The models' shares of positives differ ({found}). {way_out}")


def _upper_chain(points: list[Corner], end: Corner, noise: float) -> list[Corner]:
    """The monotone chain in exact numbers. Of equal points, the first model's is kept."""
    chain: list[Corner] = []
    for point in sorted([Corner(0, 0), end, *points], key=lambda point: (point.x, point.y)):
        x, y = point.x, point.y
        if chain and x - chain[-1].x <= noise * x and abs(y - chain[-1].y) <= noise * y:
            continue
        while len(chain) > 1:
            a, b = chain[-2:]
            margin = noise * (y * (x - a.x) + x * abs(y - a.y)) if noise else 0
            if (b.y - a.y) * (x - a.x) - (b.x - a.x) * (y - a.y) > margin:
                break
            chain.pop()
        chain.append(point)
    return chain
