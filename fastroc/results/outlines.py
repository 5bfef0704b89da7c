"""The hull across named curves and single points."""

from collections.abc import Mapping
from typing import Any

from fastroc.results.confusion import Confusion
from fastroc.results.curve import Curve
from fastroc.results.hull import Hull, HullCandidates, as_point


def hull_across(models: Mapping[Any, Curve | Confusion]) -> Hull:
    """Return the hull of one or more models."""
    return Hull({name: _outline(name, model) for name, model in models.items()})


def _outline(name: str, model: Curve | Confusion) -> HullCandidates:
    if isinstance(model, Curve):
        return model._outline()
    p = as_point(model, name)
    return HullCandidates(
        [p.tp], [p.fp], [p.threshold], p.positives, p.negatives, p._curve, p.dropped
    )
