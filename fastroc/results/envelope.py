"""`Envelope`: the convex hull across models, in exact numbers. It is the state of a `Hull`."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from fastroc import _text
from fastroc.errors import InputError
from fastroc.folds.hull import HULL_NOISE
from fastroc.folds.matrix_metrics import why_undefined


class HullCandidates(NamedTuple):
    """One model's candidates for a hull: counts and thresholds, with its class totals."""

    splits: Sequence[Any]  # Each as a `folds.thresholds.Split`.
    thresholds: Sequence[Any]
    positives: Any
    negatives: Any
    curve: int | None = None
    dropped: int = 0
    lower: bool = False
    settings: Sequence[Any] = ()  # In a sweep, whose points need not share their totals.

    def places(self) -> list[tuple[Fraction, Fraction]]:
        """Return each candidate's (fpr, tpr)."""
        if self.settings:
            return [roc_place(split[0]) for split in self.splits]
        across, up = Fraction(self.negatives), Fraction(self.positives)
        return [(Fraction(c[1]) / across, Fraction(c[0]) / up) for c, *_ in self.splits]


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
    """`corners` are (x, y, model, index among its candidates), on any common scale."""

    def __init__(self, models: Mapping[str, HullCandidates]) -> None:
        self.models = dict(models)
        self.first = first = next(iter(models.values()))
        self.weighted = any(isinstance(m.positives + m.negatives, float) for m in models.values())
        self.defined = bool(first.positives and first.negatives)
        noise = HULL_NOISE * self.weighted
        self.tried = sum(len(model.settings) or 1 for model in models.values())
        if len(models) == 1 and not first.settings:
            (name,), end = models, (first.negatives, first.positives)
            corners = [(c[1], c[0], name, k) for k, (c, *_) in enumerate(first.splits)]
            if len(corners) == 1:
                corners = _upper_chain(corners, end, noise)
        else:
            for name, model in models.items():
                require_both(f"The model {_text.quoted(name)}", model.positives, model.negatives)
            end = Fraction(1), Fraction(1)
            rates = [
                (*place, n, k) for n, m in models.items() for k, place in enumerate(m.places())
            ]
            corners = _upper_chain(rates, end, noise)
        inner = corners[1:-1] if self.defined else []
        self.corners: list[Any] = [(0, 0, None, 0), *inner, (*end, None, 1)]

    def slope(self, edge: int) -> float:
        """Return the slope of the edge that ends at a vertex."""
        if not 0 < edge < len(self.corners):
            return 0.0 if edge else math.inf
        (x0, y0, *_), (x1, y1, *_) = self.corners[edge - 1 : edge + 1]
        width, height = self.corners[-1][:2]
        return float((y1 - y0) * width / run) if (run := (x1 - x0) * height) else math.inf

    def require_one_balance(self, way_out: str) -> None:
        """Refuse models whose shares of positives differ."""
        shares = {
            name: Fraction(o.positives) / (Fraction(o.positives + o.negatives) or 1)
            for name, o in self.models.items()
        }
        for name, own in self.models.items():
            for setting, (cells, *_) in zip(own.settings, own.splits, strict=False):
                shares[f"{name} at {setting}"] = Fraction(cells[0] + cells[2]) / Fraction(
                    sum(cells)
                )
        least, most = min(shares.values()), max(shares.values())
        if most - least > (most * Fraction(1e-9) if self.weighted else 0):
            found = ", ".join(f"{name} {float(share):.6g}" for name, share in shares.items())
            raise InputError(f"The models' shares of positives differ ({found}). {way_out}")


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
