"""The `by` columns, and the slices that their values make."""

import datetime
import threading
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self, TypeAlias

import numpy as np

from fastroc._text import listing, quoted
from fastroc._types import Array
from fastroc.columns.bins import PERIODS, are_bins, bin_names, bin_numbers, edges_in, span_of
from fastroc.columns.categories import Registry, distinct, number_rows, taken
from fastroc.columns.decoders import Decoder, Learnt
from fastroc.columns.fields import Column, Field, Kind, Origin
from fastroc.columns.text.spellings import tidied, typed
from fastroc.errors import InputError

MOST_SLICES = 10_000

# A slice's value in each `by` column. All the rows together are the empty tuple.
SliceKey: TypeAlias = tuple[Any, ...]


class _ValuesMet(Registry, Learnt):
    """One column's values, by number, and whether they were read from untyped text."""

    textual = False
    ranks: Mapping[Any, int] = {}  # Of an ordered categorical column.

    def merge(self, other: Self) -> None:
        self.ranks = {**other.ranks, **self.ranks}


class SliceValues(Decoder):
    """One `by` column, as numbers. Null, NaN and an empty cell are the value None.

    One that is cut at quantiles must be given their `edges`.
    """

    keeps_nulls = True

    def __init__(self, spec: Any, edges: Sequence[Any] | None = None) -> None:
        super().__init__(Field("by", Kind.CATEGORY, spec))
        self.learnt: _ValuesMet = _ValuesMet()
        self._edges = edges

    def decode(self, column: Column, origin: Origin, position: tuple[int, int]) -> Array:
        """Return each row's number among the values met."""
        numbers, found = self.values_of(column, MOST_SLICES + 1)
        numbers = taken(self.learnt.look_up(found), numbers)
        if len(self.learnt.numbers) > MOST_SLICES:
            raise _too_many(str(self.field))
        return numbers

    def values_of(self, column: Column, most: int) -> tuple[Array, list[Any]]:
        """Return a batch's distinct values, and before them each row's place among those."""
        null = self.missing(column)
        present = column if null is None else column.select(~null)
        names = None
        if column.binning and column.binning not in PERIODS:
            edges = edges_in(column.binning) if self._edges is None else self._edges
            values = present.values.astype(self.dtype, copy=False)
            present, names = Column(bin_numbers(values, edges)), bin_names(edges)
        numbers, found = distinct(present, most)
        if len(numbers) < len(present.values):
            raise _too_many(str(self.field))
        found = self._named(found, column) if names is None else [names[k] for k in found]
        if null is None or not null.any():
            return numbers, found
        everything = np.full(len(null), len(found), np.uint32)
        everything[~null] = numbers
        return everything, [*found, None]

    def _named(self, found: list[Any], column: Column) -> list[Any]:
        if column.binning:
            from fastroc.columns.times.periods import period_names

            return period_names(found, column.binning)
        if column.textual:
            self.learnt.textual = True
            return [tidied(text) or None for text in found]
        if column.is_ordered and not self.learnt.ranks:
            self.learnt.ranks = {name: k for k, name in enumerate(column.names.to_pylist())}
        return found


class SliceNumbers(Learnt):
    """Numbers the combinations of the `by` columns' values, and counts their dropped rows."""

    def __init__(self, columns: Sequence[SliceValues]) -> None:
        self._columns = columns
        self._combinations = Registry()
        # By twice the slice's number, plus 1 for rows that may be positive.
        self._dropped_here: Counter[int] = Counter()
        self._dropped_elsewhere: Counter[tuple[SliceKey, int]] = Counter()
        self._keys_elsewhere: set[SliceKey] = set()
        self._textual_elsewhere: set[int] = set()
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
        registry = self._columns[0].learnt if len(self._columns) == 1 else self._combinations
        return len(registry.numbers)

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
        """Count the dropped rows by slice and kind: 0 for negatives, and 1 for the others."""
        counts, keys = self._dropped_elsewhere.copy(), self.keys()
        for number, rows in self._dropped_here.items():
            counts[keys[number // 2], number % 2] += rows
        return counts

    def merge(self, other: Self) -> None:
        """Add the other's slices, which it has numbered in an order of its own."""
        self._dropped_elsewhere.update(other.dropped())
        self._keys_elsewhere.update(other.keys(), other._keys_elsewhere)
        self._textual_elsewhere |= other._textual()
        check_count(len(self._keys_elsewhere))

    def typed_keys(self) -> dict[SliceKey, SliceKey]:
        """Map each key as read to one with text's values in their natural type. Two may merge."""
        keys = list({*self.keys(), *self._keys_elsewhere})
        columns = [[key[k] for key in keys] for k in range(len(self._columns))]
        for k in self._textual():
            columns[k] = typed(columns[k])
        return dict(zip(keys, zip(*columns, strict=True), strict=True))

    def in_order(self, keys: Iterable[SliceKey]) -> list[SliceKey]:
        """Sort slices."""
        names = [str(column.field) for column in self._columns]
        return sorted_keys(keys, names, [column.learnt.ranks for column in self._columns])

    def _textual(self) -> set[int]:
        """Return the numbers of the columns that have been read from untyped text."""
        here = {k for k, column in enumerate(self._columns) if column.learnt.textual}
        return here | self._textual_elsewhere


def sorted_keys(
    keys: Iterable[SliceKey], columns: Sequence[str], ranks: Sequence[Mapping[Any, int]] = ()
) -> list[SliceKey]:
    """Sort slices, with None last, and refuse a column whose values are of several types.

    Bins go by their ends, and a column's values by their `ranks` if all have one.
    """
    keys, places = list(keys), []
    for k, column in enumerate(columns):
        if len(kinds := {kind_of(key[k]) for key in keys if key[k] is not None}) > 1:
            raise InputError(
                f"The {column} has values of several types ({listing(sorted(kinds))}), which "
                "cannot be matched. Write every part with one type. A text file's values are "
                "numbers only if all of them are, so score such files in one call."
            )
        _refuse_rounded({key[k] for key in keys if isinstance(key[k], float)}, column)
        places.append(_places({key[k] for key in keys} - {None}, ranks[k] if ranks else {}))
    return sorted(keys, key=lambda key: list(map(dict.get, places, key)))


def by_columns(by: Sequence[str]) -> list[str]:
    """Name slice columns as `sorted_keys` does in an error."""
    return [f"by column {quoted(name)}" for name in by]


def _places(values: set[Any], ranks: Mapping[Any, int]) -> dict[Any, int]:
    order: Any = span_of if are_bins(values) else None
    if values <= ranks.keys():
        order = ranks.get
    return {value: k for k, value in enumerate([*sorted(values, key=order), None])}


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


def kind_of(value: Any) -> str:
    """Name the kind of a slice's value. Values of two kinds cannot be matched."""
    if isinstance(value, int | float):
        return "number"
    if isinstance(value, datetime.datetime):  # pandas has a subclass, for nanoseconds.
        return "datetime with a zone" if value.tzinfo else "datetime"
    return type(value).__name__


def _too_many(cause: str) -> InputError:
    return InputError(
        f"The {cause} makes more than {MOST_SLICES:,} slices, which is the limit. Bin a number, as "
        "in 'amount:q10'. For a mean AUC over users or other ids, use grouped_auc (--group)."
    )
