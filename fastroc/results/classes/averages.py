"""Average a metric over classes, leaving out those for which it is undefined."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastroc import _text
from fastroc._types import Array
from fastroc.errors import warn_undefined

AVERAGES = ("macro", "weighted", "micro")


def averaged(values: Array, classes: Mapping[Any, Any], how: str | None) -> Any:
    """Return the "macro" or "weighted" mean of each class's value, or with None the values.

    `classes` has each one's curve or confusion, whose positives are its weight.
    """
    if how is None:
        return values
    support = [one.positives for one in classes.values()] if how == "weighted" else None
    return mean_of_defined(values, support)


def mean_of_defined(values: Array, weights: list[float] | None = None) -> float:
    """Return the (weighted) mean of the values that are not NaN, or NaN if there is none."""
    masses = np.ones(len(values)) if weights is None else np.array(weights, np.float64)
    used = ~np.isnan(values)
    total = masses[used].sum()
    return float((values[used] * masses[used]).sum() / total) if total else math.nan


def warn_left_out(metric: str, values: Array, classes: Mapping[Any, Any], how: str | None) -> None:
    """Name, in one warning, the classes for which a metric is undefined."""
    undefined = [name for name, value in zip(classes, values, strict=True) if math.isnan(value)]
    if undefined:
        fate = "" if how is None else ", and left out of the average"
        noun = "class" if len(undefined) == 1 else "classes"
        warn_undefined(f"{metric} is undefined for the {noun} {_text.listing(undefined)}{fate}.")
