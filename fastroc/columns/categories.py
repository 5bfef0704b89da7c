"""Columns with a limited number of distinct values, and above all classes."""

import threading
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from fastroc._text import listing, quoted
from fastroc._types import Array
from fastroc.columns.decoders import Decoder, Learnt
from fastroc.columns.fields import Column, Field, Kind, Origin, and_not_null, or_null
from fastroc.columns.text.spellings import (
    NULL_WORDS,
    PADDING,
    canonical,
    parse_number,
    python_value,
    tidied,
)
from fastroc.errors import InputError
from fastroc.kernels.groups import number_ids, number_small
from fastroc.kernels.partition import fetch_rows

MOST_CLASSES = 10_000

_TOO_MANY = f"more than {MOST_CLASSES:,} distinct values, the limit for classes,"
_OR_IDS = "Is it a column of scores or ids?"


def number_rows(words: Array, most: int) -> tuple[Array, Array]:
    """Number the distinct rows of a uint64 matrix; return the numbers and each one's first row.

    Numbering stops short, before the row that would be distinct row `most + 1`.
    """
    most = min(most, len(words))
    slots = np.zeros(2 << most.bit_length(), np.uint32)
    numbers, firsts = np.empty(len(words), np.uint32), np.empty(most, np.uint32)
    count, done = number_ids(words, slots, numbers, firsts)
    return numbers[:done], firsts[:count]


def number_values(values: Array, most: int) -> tuple[Array, Array]:
    """As `number_rows`, for a vector of numbers."""
    least = values.min() if values.dtype.kind in "iu" and len(values) else None
    if least is not None and (span := int(values.max()) - int(least) + 1) <= most:
        numbers, firsts = np.empty(len(values), np.uint32), np.empty(span, np.uint32)
        count = number_small(values, least, np.zeros(span, np.uint32), numbers, firsts)
        return numbers, firsts[:count]
    if values.dtype.kind == "f":
        words = (values.astype(np.float64) + 0.0).view(np.uint64)
    else:
        words = values.view(np.uint64) if values.itemsize == 8 else values.astype(np.uint64)
    return number_rows(words.reshape(-1, 1), most)


def distinct(column: Column, most: int) -> tuple[Array, list[Any]]:
    """Number a column's values, as `number_rows` does; return the numbers and the values."""
    values = column.values
    numbers, firsts = number_values(values, most)
    if column.names is None:
        return numbers, values[firsts].tolist()
    from fastroc.columns.arrow import from_numpy

    return numbers, column.names.take(from_numpy(values[firsts])).to_pylist()


def among(column: Column, labels: Sequence[Any]) -> Array:
    """Mark the values that are one of some labels, in any spelling. A null is none of them."""
    wanted = {canonical(label, textual=column.textual) for label in labels}
    found = np.zeros(len(column.values), bool)
    if column.names is None:
        numbers = (parse_number(label) if isinstance(label, str) else label for label in wanted)
        for number in (label for label in numbers if isinstance(label, int | float)):
            with np.errstate(over="ignore"):
                found |= column.values == number
    elif wanted:
        names = (canonical(name, textual=column.textual) for name in column.names.to_pylist())
        found = np.array([name in wanted for name in names], bool)[column.values]
    return and_not_null(found, column.null)


def taken(table: Array, numbers: Array) -> Array:
    """Return `table[numbers]`, without the 64-bit copy of the numbers that NumPy would make."""
    out = np.empty(len(numbers), table.dtype)
    fetch_rows(table, numbers, out)
    return out


def null_words(column: Column, real: Iterable[Any], more: Iterable[str] = ()) -> Array | None:
    """Mark nulls, blanks, and text such as "NA" unless it is one of the `real` labels."""
    if column.offsets is not None or len(column.names) > 4 * MOST_CLASSES:
        return column.null
    words = (
        {*NULL_WORDS, *more} - {str(label).casefold() for label in real} if column.textual else {""}
    )
    names, edges = column.names.to_pylist(), PADDING if column.textual else None
    blank = np.array([isinstance(n, str) and n.strip(edges).lower() in words for n in names])
    return or_null(blank[column.values], column.null) if blank.any() else column.null


class Registry:
    """Gives each distinct value a number, on any thread."""

    def __init__(self) -> None:
        self.numbers: dict[Any, int] = {}
        self._lock = threading.Lock()

    def look_up(self, values: Iterable[Any]) -> Array:
        """Return the values' numbers, new ones for those not met before."""
        with self._lock:
            known = self.numbers
            return np.array([known.setdefault(value, len(known)) for value in values], np.uint32)


class ClassList(Learnt):
    """The classes of a job, in order: those given, or else those met."""

    def __init__(self, classes: Sequence[Any] | None) -> None:
        self.given: list[Any] | None = None
        self._met = Registry()
        self._spellings: dict[Any, Any] = {}
        self.is_by_position = False  # Whether columns were taken for the classes 0, 1, 2...
        self.is_reordered = False  # Whether their names put them in another order.
        self.has_text_labels = False
        self.columns: list[str] | None = None  # Each class's column of scores, if it has its own,
        self.keys: list[str] | None = None  # or else its key in a map or struct of them.
        # The classes that the score columns' names may stand for, as p_cat for cat.
        self._name_readings: list[list[Any]] = []
        self._is_settled = False  # Whether labels have been met that chose among those.
        self._lock = threading.Lock()
        if classes is None:
            return
        if isinstance(classes, str | set | frozenset) or not hasattr(classes, "__iter__"):
            raise InputError(f"classes must be a list in column order, not {quoted(classes)}.")
        self.default_to(classes)

    def default_to(self, classes: Iterable[Any]) -> None:
        """Fix the classes, unless that has been done."""
        if self.given is not None:
            return
        names = classes if isinstance(classes, range) else list(classes)
        if not 0 < len(names) <= MOST_CLASSES:
            raise InputError(f"Give 1 to {MOST_CLASSES:,} classes, not {len(names):,}.")
        self._fix([python_value(name) for name in names])

    @property
    def possible(self) -> list[Any]:
        """The names that its classes have, or may yet get."""
        return [*(self.given or ()), *(name for reading in self._name_readings for name in reading)]

    def by_position(self, count: int, name_readings: Sequence[list[Any]] = ()) -> None:
        """Number so many classes, unless they are fixed. Labels may yet pick a reading."""
        if self.given is None:
            self.default_to(range(count))
            self.is_by_position, self._name_readings = True, list(name_readings)

    def settle(self, labels: list[Any], *, textual: bool) -> None:
        """Keep the readings that have these labels. Take one, unless the labels are positions."""
        with self._lock:
            if not (labels and self._name_readings):
                return
            fitting = [
                reading
                for reading in self._name_readings
                if (ClassList(reading).look_up(labels, textual=textual) >= 0).all()
            ]
            may_choose = fitting and not self._is_settled
            if may_choose and (self.look_up(labels, textual=textual) < 0).any():
                self._fix(fitting[0])
                self.is_by_position, fitting = False, []
            self._name_readings, self._is_settled = fitting, True

    @property
    def rival(self) -> list[Any] | None:
        """Other classes than its own that all the labels would fit as well."""
        return self._name_readings[0] if self._is_settled and self._name_readings else None

    def _fix(self, names: list[Any]) -> None:
        self._exact = {canonical(name): k for k, name in enumerate(names)}
        self._loose = {canonical(name, textual=True): k for k, name in enumerate(names)}
        if len(self._exact) < len(names):
            raise InputError(f"classes names a class twice: {listing(names)}.")
        self.given = names

    def look_up(self, values: list[Any], *, textual: bool) -> Array:
        """Return each value's index, or -1 for one that is not among the given classes."""
        if self.given is None:
            labels = [canonical(value, textual=textual) for value in values]
            for label, value in zip(labels, values, strict=True):
                spelling = value
                if isinstance(value, str) and isinstance(label, str):
                    spelling = tidied(value) if textual else value.strip()
                elif textual:
                    spelling = label
                self._spell(label, spelling)
            return self._met.look_up(labels).astype(np.int32)
        loose = self._loose if textual and len(self._loose) == len(self.given) else {}
        found = [
            self._exact.get(canonical(value), loose.get(canonical(value, textual=textual), -1))
            for value in values
        ]
        for k, value in enumerate(values):  # 01 is the class 1, where there is no class 01.
            if found[k] < 0 and isinstance(value, str):
                found[k] = self._exact.get(parse_number(value), -1)
        return np.array(found, np.int32)

    def merge(self, other: Self) -> None:
        """Take in the classes that were met, or found from a matrix's width, in other rows."""
        self.indices_of(other)

    def indices_of(self, other: Self) -> Array:
        """As `merge`; return this list's index for each index of the other."""
        if other.given is None:
            for label, spelling in other._spellings.items():
                self._spell(label, spelling)
            indices = self._met.look_up(other._met.numbers)
            if len(self) > MOST_CLASSES:
                raise InputError(f"There are {_TOO_MANY} in all the parts. {_OR_IDS}")
            return indices
        if self.given is None or (other._is_settled and not self._is_settled):
            self._fix(other.given)
            self.is_by_position, self._name_readings = other.is_by_position, other._name_readings
        self._is_settled |= other._is_settled
        self._name_readings = [
            reading for reading in self._name_readings if reading in other._name_readings
        ]
        self.has_text_labels |= other.has_text_labels
        self.keys = self.keys or other.keys
        if len(self) != len(other):
            raise InputError(
                f"Some rows have {len(self):,} scores and others {len(other):,}. Every row needs "
                "one score per class."
            )
        if self.given != other.given and other._is_settled:
            raise InputError(
                f"Some labels are among the classes {listing(self.given or ())}, and others among "
                f"{listing(other.given)}. Name the classes with classes= (--classes)."
            )
        return np.arange(len(self))

    def _spell(self, label: Any, spelling: Any) -> None:
        known = self._spellings.setdefault(label, spelling)
        if repr(spelling) < repr(known):  # The same choice in any reading order.
            self._spellings[label] = spelling

    def __len__(self) -> int:
        return len(self._met.numbers if self.given is None else self.given)

    def ordered(self) -> tuple[list[Any], Array]:
        """Return the classes, sorted unless given, and the `look_up` index of each."""
        if self.given is not None:
            return self.given, np.arange(len(self.given))
        labels = list(self._met.numbers)
        is_mixed = len({isinstance(label, int | float) for label in labels}) > 1
        sortable = list(map(str, labels)) if is_mixed else labels
        order = sorted(range(len(labels)), key=sortable.__getitem__)
        return [self._spellings[labels[k]] for k in order], np.array(order)


class ClassLabels(Decoder):
    """Class labels, as indices from a `ClassList`."""

    def __init__(
        self, spec: Any, classes: ClassList, role: str = "label", kind: Kind = Kind.CATEGORY
    ) -> None:
        super().__init__(Field(role, kind, spec))
        self.classes = classes
        self.learnt: Learnt = classes

    def missing(self, column: Column) -> Array | None:
        """Text that spells a missing value is missing too, unless a class has that name."""
        if column.names is None:
            return super().missing(column)
        return null_words(column, self.classes.possible)

    def decode(self, column: Column, origin: Origin, position: tuple[int, int]) -> Array:
        """Return each row's class."""
        numbers, found = distinct(column, MOST_CLASSES + 1)
        for k, value in enumerate(found if self.classes.given is None else ()):
            number = parse_number(value) if isinstance(value, str) else value
            if isinstance(canonical(number), float) and (column.textual or column.names is None):
                way_out = "Is it a column of scores? If these are classes, list them in classes=."
                what = f"the fraction {quoted(value)}"
                raise origin.fault(self.field, int((numbers == k).argmax()), what, way_out)
        self.classes.settle(found, textual=column.textual)
        if column.names is not None and not column.textual:
            self.classes.has_text_labels = True
        indices = self.classes.look_up(found, textual=column.textual)
        if (indices < 0).any():
            stranger = int((indices < 0).argmax())
            what = f"the value {quoted(found[stranger])}, which is not a class,"
            way_out = (
                f"The classes are {listing(self.classes.given or ())}. Name them all, in the order "
                "of the score columns, with classes= (--classes)."
            )
            raise origin.fault(self.field, int((numbers == stranger).argmax()), what, way_out)
        if len(self.classes) > MOST_CLASSES or len(numbers) < len(column.values):
            raise origin.fault(self.field, len(numbers) - 1, _TOO_MANY, _OR_IDS)
        return taken(indices, numbers)
