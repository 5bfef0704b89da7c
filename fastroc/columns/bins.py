"""Bins of a number, as in "amount:10,100" and "amount:q10". They are closed on the left."""

import itertools
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fastroc._text import quoted
from fastroc._types import Array
from fastroc.columns.order import ScoreOrder
from fastroc.columns.text.spellings import parse_number
from fastroc.errors import InputError

PERIODS = ("hour", "day", "week", "month", "quarter", "year")

_NUMBER = r"\s*[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|inf)\s*"
_BINS = re.compile(rf"q\d+|{_NUMBER}(,{_NUMBER})*")
_NAME = re.compile(rf"[\[(]({_NUMBER}),({_NUMBER})[\])]")  # Ours, and those of pandas and Polars.
_MOST_QUANTILES = 1000
_FEW_EDGES = 40  # Up to here, comparing with each is quicker than a search.


def is_binning(text: str) -> bool:
    """Say whether what follows a column's colon is a period, edges or a number of quantiles."""
    return text in PERIODS or bool(_BINS.fullmatch(text))


def quantiles_in(spec: Any) -> int | None:
    """Return the 10 of "amount:q10", or None for any other column."""
    match = re.fullmatch(r".+:q(\d{1,9})", spec, re.S) if isinstance(spec, str) else None
    if match and not 2 <= int(match[1]) <= _MOST_QUANTILES:
        raise InputError(f"{quoted(spec)} must ask for 2 to {_MOST_QUANTILES:,} quantiles.")
    return int(match[1]) if match else None


def edges_in(binning: str) -> list[Any]:
    """Read the edges of "amount:10,100". The outer bins need none, and quantiles give none."""
    if binning.startswith("q"):
        return []
    edges: list[Any] = [parse_number(text) for text in binning.split(",")]
    if any(left >= right for left, right in itertools.pairwise(edges)):
        raise InputError(f"The edges of bins must rise, and {quoted(binning)} do not. Sort them.")
    return [edge for edge in edges if abs(edge) != math.inf]


def bin_numbers(values: Array, edges: Sequence[Any]) -> Array:
    """Return how many edges each value has reached. Floats are compared in their own type."""
    order = ScoreOrder(values.dtype)
    if len(edges) > _FEW_EDGES and values.dtype.kind == "f":
        rounded = np.array(list(map(order.nearest, edges)))
        return rounded.searchsorted(values, "right").astype(np.uint16)
    numbers: Array = np.zeros(len(values), np.uint8 if len(edges) <= _FEW_EDGES else np.uint16)
    for edge in edges:
        numbers += order.flags(values, edge).view(np.uint8)
    return numbers


def bin_names(edges: Sequence[Any]) -> list[str]:
    """Name the bin before the first edge, and the one that each edge starts."""
    ends = ["-inf", *(str(plain_number(edge)) for edge in edges)]
    return [*(f"[{low}, {high})" for low, high in itertools.pairwise(ends)), f"[{ends[-1]}, inf]"]


def plain_number(number: Any) -> int | float:
    """Return a number with no more digits than its own type needs."""
    if isinstance(number, int):
        return number
    short = float(str(number))
    return int(short) if short.is_integer() and abs(short) < 1e15 else short


def span_of(name: Any) -> tuple[Any, Any] | None:
    """Return the two ends of a bin, given its name. Any other value has none."""
    match = _NAME.fullmatch(name) if isinstance(name, str) else None
    return (parse_number(match[1]), parse_number(match[2])) if match else None


def are_bins(values: Iterable[Any]) -> bool:
    """Say whether the values of some slices, nulls aside, are all names of bins."""
    present = [value for value in values if value is not None]
    return bool(present) and all(map(span_of, present))
