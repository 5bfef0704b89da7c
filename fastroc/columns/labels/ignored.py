"""`ignore=`: label values that leave out their rows or, among several labels, their cells."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastroc._text import quoted
from fastroc._types import Array
from fastroc.columns.categories import among
from fastroc.columns.fields import Column, or_null
from fastroc.columns.text.spellings import canonical, python_value
from fastroc.errors import InputError

UNKNOWN = 2  # A cell that is left out, among the 0 and 1 of multilabel data.


class Ignored:
    """The `values` to ignore, and whether `nulls` are among them. It is false if there are none."""

    def __init__(self, given: Any) -> None:
        value = python_value(given)
        if hasattr(value, "__iter__") and not isinstance(value, str | bytes):
            items = list(map(python_value, value))
        else:
            items = [] if given is None else [value]
        if any(isinstance(item, list | tuple | dict | np.ndarray) for item in items):
            raise InputError(
                f"ignore must be a label value or a list of them, not {quoted(given)}."
            )
        self.values = [item for item in items if item is not None and item == item]
        self.nulls = len(self.values) < len(items)

    def __bool__(self) -> bool:
        return bool(self.values) or self.nulls

    def to_plain(self) -> list[Any]:
        """Return the argument that makes it."""
        return [*self.values, None] if self.nulls else list(self.values)

    def refuse(self, positive: Any) -> None:
        """Make sure that the positives stay."""
        if positive in map(canonical, self.values):
            raise InputError(
                f"ignore= (--ignore) names {quoted(positive)}, which is the positive label. Leave "
                "it out, or name another with positive= (--positive)."
            )

    def marks(self, column: Column, missing: Array | None) -> Array:
        """Return where a column of single labels is to be ignored, given where it has none."""
        found = among(column, self.values)
        return or_null(found, missing) if self.nulls else found


def excused(scores: Column, unknown: Array) -> Column:
    """Put a zero where a label is `unknown`: no score is needed there."""
    if scores.values.shape != unknown.shape or not unknown.any():
        return scores
    null = scores.null
    if null is not None and unknown.ndim == 1:
        null = null & ~unknown
    elif null is not None and scores.holes is not None:
        null = null & ((scores.holes & ~unknown).any(axis=1) | ~scores.holes.any(axis=1))
    values = np.where(unknown, scores.values.dtype.type(0), scores.values)
    return replace(scores, values=values, null=null)
