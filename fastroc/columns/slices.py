"""The `by` columns, and the slices that their values make."""

import datetime
import threading
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Self, TypeAlias

import numpy as np

from fastroc._text import listing
from fastroc._types import Array
from fastroc.columns.categories import Registry, distinct, number_rows, taken
from fastroc.columns.decoders import Decoder, Learnt
from fastroc.columns.fields import Column, Field, Kind, Origin
from fastroc.columns.text.spellings import composed, typed
from fastroc.errors import InputError

MOST_SLICES = 10_000

# A slice's value in each `by` column. All the rows together are the empty tuple.
SliceKey: TypeAlias = tuple[Any, ...]


class _ValuesMet(Registry, Learnt):
    """One column's values, by number, and whether they were read from untyped text."""

    textual = False

    def merge(self, other: Self) -> None:
        self.textual |= other.textual


class SliceValues(Decoder):
    """One `by` column, as numbers. Null, NaN and an empty cell are the value None."""

    keeps_nulls = True

    def __init__(self, spec: Any) -> None:
        super().__init__(Field("by", Kind.CATEGORY, spec))
        self.learnt: _ValuesMet = _ValuesMet()

    def decode(self, column: Column, origin: Origin, position: tuple[int, int]) -> Array:
        """Return each row's number among the values met."""
        null = Decoder.missing(self, column)
        present = column if null is None else column.select(~null)
        numbers, found = distinct(present, MOST_SLICES + 1)
        if column.period:
            from fastroc.columns.times.periods import period_names

            found = period_names(found, column.period)
        elif column.textual:
            self.learnt.textual = True
            found = [composed(text) or None for text in found]
        numbers = taken(self.learnt.look_up(found), numbers)
        if len(self.learnt.numbers) > MOST_SLICES or len(numbers) < len(present.values):
            raise _too_many(str(self.field))
        if null is None:
            return numbers
        everything = self.learnt.look_up([None]).repeat(len(null))
        everything[~null] = numbers
        return everything


class SliceNumbers(Learnt):
    """Numbers the combinations of the `by` columns' values, and counts their dropped rows."""

    def __init__(self, columns: Sequence[SliceValues]) -> None:
        self._columns = columns
        self._combinations = Registry()
        self._dropped_here: Counter[int] = (
            Counter()
        )  # By twice the slice, plus 1 if maybe positive.
        self._dropped_elsewhere: Counter[tuple[SliceKey, int]] = Counter()
        self._lock = threading.Lock()

    def number(self, columns: Sequence[Array]) -> Array:
        """Return each row's slice, given its number in each column."""
        if len(columns) == 1:
            return columns[0]
        words = np.stack(columns, axis=1, dtype=np.uint64)
        numbers, firsts = number_rows(words, MOST_SLICES + 1)
        known = self._combinations.look_up(map(tuple, words[firsts].tolist()))
        if len(self._combinations.numbers) > MOST_SLICES:
            raise _too_many("combination of the by columns")
        return taken(known, numbers)

    def __len__(self) -> int:
        return len(
            (self._columns[0].learnt if len(self._columns) == 1 else self._combinations).numbers
        )

    def drop(self, columns: Sequence[Array], maybe_positive: Array) -> None:
        """Count rows that were dropped."""
        numbers, counts = np.unique(2 * self.number(columns) + maybe_positive, return_counts=True)
        with self._lock:
            self._dropped_here.update(dict(zip(numbers.tolist(), counts.tolist(), strict=True)))

    def keys(self) -> list[SliceKey]:
        """Return the slice of each number that `number` has given."""
        values = [list(column.learnt.numbers) for column in self._columns]
        if len(values) == 1:
            return [(value,) for value in values[0]]
        return [
            tuple(column[k] for column, k in zip(values, combination, strict=True))
            for combination in self._combinations.numbers
        ]

    def dropped(self) -> Counter[tuple[SliceKey, int]]:
        """Return each known slice's dropped rows: 0 for negatives, and 1 for the others."""
        counts = self._dropped_elsewhere.copy()
        for number, key in enumerate(self.keys()):
            for kind in (0, 1):
                counts[key, kind] += self._dropped_here[2 * number + kind]
        return counts

    def merge(self, other: Self) -> None:
        """Add the other's slices, which it has numbered in an order of its own."""
        self._dropped_elsewhere.update(other.dropped())
        check_count(len(self._dropped_elsewhere) // 2)

    def in_order(self, keys: Sequence[SliceKey]) -> dict[SliceKey, SliceKey]:
        """Map sorted keys, with values from text in their natural type, to the keys as read."""
        columns = [
            typed([key[k] for key in keys]) if column.learnt.textual else [key[k] for key in keys]
            for k, column in enumerate(self._columns)
        ]
        final = dict(zip(zip(*columns, strict=True), keys, strict=True))
        order = sorted_keys(final, [str(column.field) for column in self._columns])
        return {key: final[key] for key in order}


def sorted_keys(keys: Iterable[SliceKey], columns: Sequence[str]) -> list[SliceKey]:
    """Sort slices, with None last, and refuse a column whose values are of several types."""
    keys = list(keys)
    for k, column in enumerate(columns):
        if len(kinds := {_kind(key[k]) for key in keys if key[k] is not None}) > 1:
            raise InputError(
                f"The {column} has values of several types ({listing(sorted(kinds))}), which "
                "cannot be matched. Write every part with one type."
            )
        _refuse_rounded({key[k] for key in keys if isinstance(key[k], float)}, column)
    return sorted(keys, key=lambda key: [(v is None, 0 if v is None else v) for v in key])


def check_count(count: int) -> None:
    """Refuse more slices than the limit, from parts that each had fewer."""
    if count > MOST_SLICES:
        raise _too_many("by column")


def _refuse_rounded(values: set[float], column: str) -> None:
    with np.errstate(over="ignore"):
        twins = [v for v in values if v != (short := float(np.float32(v))) and short in values]
    if twins:
        raise InputError(
            f"The {column} has {min(twins)} both as float64 and as float32, which would make two "
            "slices. Write every part with one type."
        )


def _kind(value: Any) -> str:
    if isinstance(value, int | float):
        return "number"
    if isinstance(value, datetime.datetime):  # pandas has a subclass, for nanoseconds.
        return "datetime with a zone" if value.tzinfo else "datetime"
    return type(value).__name__


def _too_many(cause: str) -> InputError:
    return InputError(
        f"The {cause} makes more than {MOST_SLICES:,} slices, which is the limit. For a mean AUC "
        "over users or other ids, use grouped_auc (--group)."
    )
