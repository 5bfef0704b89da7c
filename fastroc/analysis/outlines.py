"""The hull across named curves and single points."""

from collections.abc import Mapping
from typing import Any

from fastroc.analysis.confusion import Confusion
from fastroc.analysis.curve import Curve
from fastroc.analysis.hull import Hull, Outline, as_point


def hull_across(models: Mapping[Any, Curve | Confusion]) -> Hull:
    """Return the hull of one or more models."""
    return Hull({name: _outline(name, model) for name, model in models.items()})


def _outline(name: str, model: Curve | Confusion) -> Outline:
    if isinstance(model, Curve):
        return model._outline()
    p = as_point(model, name)
    return Outline([p.tp], [p.fp], [p.threshold], p.positives, p.negatives, p._curve, p.dropped)
