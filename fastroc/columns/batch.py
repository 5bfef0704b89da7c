"""`Batch`: some checked rows, as named columns."""

import bisect
import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from fastroc._types import Array
from fastroc.columns.numeric import common_type
from fastroc.columns.order import ScoreOrder

# A role, such as "weight"; with a number where a role has several columns, as in ("score", 1).
Name: TypeAlias = str | tuple[str, int]

_T = TypeVar("_T")

# Ids are padded to the longest in their batch, so rows are parted at these widths, in words.
ID_WIDTHS = (4, 10, 32)


class Schema(NamedTuple):
    """What all the batches of a job have in common."""

    score_types: tuple[np.dtype[Any], ...]
    weighted: bool
    lower: bool = False  # Whether lower scores mean positive.
    valued: bool = False  # Whether there is a `value`, already multiplied by any weight.

    @property
    def orders(self) -> list[ScoreOrder]:
        """How each model's scores rank."""
        return [ScoreOrder(dtype, self.lower) for dtype in self.score_types]

    def joined(self, other: "Schema") -> "Schema":
        """Return the schema that holds the rows of both."""
        types = map(common_type, zip(self.score_types, other.score_types, strict=True))
        return self._replace(score_types=tuple(types), weighted=self.weighted or other.weighted)


class Batch(dict[Name, Array]):
    """Columns of one length. A step on the way to a result may add names of its own."""

    __slots__ = ()

    @property
    def rows(self) -> int:
        """How many rows it has."""
        return len(next(iter(self.values())))

    @property
    def label(self) -> Array:
        """1 for a positive row, or a class's index; a matrix if a row has several labels."""
        return self["label"] if "label" in self else np.stack(self.every("label"), axis=1)

    @property
    def scores(self) -> list[Array]:
        """A column for each model or class, or one matrix of them."""
        return self.every("score")

    @property
    def weight(self) -> Array | None:
        """The rows' weights, as float64, if there are any."""
        return self.get("weight")

    @property
    def slice(self) -> Array:
        """The number of each row's slice."""
        return self["slice"]

    @property
    def ids(self) -> Array:
        """Each row's group or cluster, as a row of 64-bit words."""
        return self["ids"]

    @property
    def schema(self) -> Schema:
        """Its own types."""
        return Schema(tuple(scores.dtype for scores in self.scores), "weight" in self)

    def every(self, role: str) -> list[Array]:
        """Return the numbered columns of a role."""
        names = itertools.takewhile(
            self.__contains__, zip(itertools.repeat(role), itertools.count())
        )
        return [self[name] for name in names]

    def part(self, start: int, end: int) -> "Batch":
        """Return a view of some neighbouring rows."""
        return Batch({name: column[start:end] for name, column in self.items()})

    def without(self, *names: Name) -> "Batch":
        """Return the other columns."""
        return Batch({name: column for name, column in self.items() if name not in names})


def scored(label: Array, score: Array, weight: Array | None) -> Batch:
    """Return the batch of one model."""
    batch = Batch({"label": label, ("score", 0): score})
    if weight is not None:
        batch["weight"] = weight
    return batch


def widened(batch: Batch, schema: Schema) -> Batch:
    """Give a batch the score types of a wider schema and, if it lacks them, weights of 1."""
    for k, dtype in enumerate(schema.score_types):
        batch["score", k] = batch["score", k].astype(dtype, copy=False)
    if schema.weighted and batch.weight is None:
        batch["weight"] = np.ones(batch["score", 0].shape[-1])
    return batch


def width_of(columns: Mapping[Name, Any]) -> int:
    """Number the ranges of width within which ids are padded alike. No id is in two of them."""
    ids = columns.get("ids", columns.get("cluster"))
    return 0 if ids is None else bisect.bisect_left(ID_WIDTHS, ids.shape[-1])


def by_width(
    parts: Iterable[_T], columns: Callable[[_T], Any] = lambda part: part
) -> list[list[_T]]:
    """Group batches, or what has such `columns`, so that joining a group pads its ids little."""
    groups: dict[int, list[_T]] = {}
    for part in parts:
        groups.setdefault(width_of(columns(part)), []).append(part)
    return list(groups.values())


def joined(batches: Sequence[Batch], empty: Callable[[int, Any], Array] = np.empty) -> Batch:
    """Join batches that have the same columns, in arrays that `empty` makes."""
    if len(batches) == 1:
        return batches[0]
    assert len(set(map(len, batches))) == 1, "A column would be lost."
    whole = Batch()
    for name in batches[0]:
        parts = padded([batch[name] for batch in batches])
        row, dtype = common_form(parts)
        shape = sum(map(len, parts)), *row
        out = empty(math.prod(shape), dtype)
        whole[name] = np.concatenate(parts, out=out.reshape(shape))
    return whole


def common_form(parts: Sequence[Any]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    """Return the shape of a row, and the type, that hold the rows of all these columns."""
    return max(part.shape[1:] for part in parts), np.result_type(*{part.dtype for part in parts})


def padded(parts: Sequence[Array], *others: Any) -> list[Array]:
    """Pad matrices of id words with zeros to one form, which holds that of any `others` too."""
    if parts[0].ndim == 1:
        return list(parts)
    row, dtype = common_form([*parts, *others])
    parts = [part.astype(dtype, copy=False) for part in parts]
    return [
        p if p.shape[1:] == row else np.pad(p, [(0, 0), (0, row[0] - p.shape[1])]) for p in parts
    ]
