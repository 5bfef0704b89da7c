"""Columns that have a value per class: score matrices, and the labels of multilabel data."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from fastroc._text import listing
from fastroc._types import Array
from fastroc.columns.categories import MOST_CLASSES, ClassLabels, ClassList
from fastroc.columns.decoders import Decoder, Learnt, Scores
from fastroc.columns.fields import Column, Field, Kind, Origin
from fastroc.columns.labels.affixes import order_by_name, readings
from fastroc.columns.labels.binary import LabelsMet, OneOfSeveral
from fastroc.columns.labels.ignored import Ignored
from fastroc.columns.text.spellings import typed
from fastroc.errors import InputError

_GLANCE = 32  # Rows.


@dataclass
class MatrixMet(Learnt):
    """The classes, and whether every row so far has had its scores in falling or rising order."""

    classes: ClassList
    falls: bool = True
    rises: bool = True
    firsts: set[Any] = field(default_factory=set)  # A few of the first column's values.

    def merge(self, other: Self) -> None:
        """Note the other rows too."""
        self.classes.merge(other.classes)
        self.falls &= other.falls
        self.rises &= other.rises
        self.firsts |= other.firsts

    def note(self, rows: Array) -> None:
        """Look at some rows. Nearly always, the first few settle it."""
        for some in (rows[:_GLANCE], rows):
            if self.falls and (some[:, 1:] > some[:, :-1]).any():
                self.falls = False
            if self.rises and (some[:, 1:] < some[:, :-1]).any():
                self.rises = False
        if len(self.firsts) < 2:
            self.firsts.update(rows[:_GLANCE, 0].tolist())

    @property
    def is_sorted(self) -> bool:
        """Whether the rows vary, and yet all run the same way."""
        return self.falls != self.rises and len(self.firsts) > 1


class ScoreMatrix(Scores):
    """A row of scores per example. It comes first in a feed: it says how many classes there are."""

    def __init__(self, spec: Any, classes: ClassList, least: int) -> None:
        super().__init__(spec, "scores", Kind.MATRIX)
        self._classes, self._least = classes, least
        self.learnt: MatrixMet = MatrixMet(classes)

    def decode(self, column: Column, origin: Origin, position: tuple[int, int]) -> Array:
        """Check the batch's width."""
        width = column.values.shape[1]
        if not self._least <= width <= MOST_CLASSES:
            way_out = f"Give one per class, for {self._least} to {MOST_CLASSES:,} classes."
            raise origin.fault(self.field, 0, f"{width:,} values", way_out)
        if column.keys is not None:
            order = _key_order(column.keys, self._classes, self.field, origin)
            column = replace(column, values=column.values.take(order, axis=1))
            self._classes.keys = [str(column.keys[k]) for k in order] if column.keys else None
        else:
            self.learnt.note(column.values)
        self._classes.by_position(width)
        if width != len(self._classes):
            what = f"{width:,} values, where there are {len(self._classes):,} classes,"
            raise origin.fault(self.field, 0, what, "Every row needs one score per class.")
        return super().decode(column, origin, position)


def _key_order(given: list[Any], classes: ClassList, field: Field, origin: Origin) -> Array:
    """Return each class's place among the keys of a map or struct, which name the classes."""
    keys, numbers = typed(given), range(len(given))
    is_numbered = any(set(offer) == set(numbers) for offer in [keys, *readings(given)])
    classes.default_to(numbers if is_numbered else sorted(keys))
    if (order := order_by_name(given, classes)) is not None:
        return np.array(order)
    what = f"the keys {listing(keys)}, where the classes are {listing(classes.given or ())},"
    way_out = "Every row needs a value under each class's name. Check classes= (--classes)."
    raise origin.fault(field, 0, what, way_out)


@dataclass
class FormsMet(Learnt):
    """The values of indicators, and whether rows have come as indicators (True) or as lists."""

    labels: LabelsMet
    forms: set[bool] = field(default_factory=set)
    has_keys: bool = False  # Whether the indicators have come under their classes' names.

    def merge(self, other: Self) -> None:
        """Note the other rows' forms and values too."""
        self.labels.merge(other.labels)
        self.forms |= other.forms
        self.has_keys |= other.has_keys


class LabelSets(ClassLabels):
    """Each row's labels, as a row of 0 and 1. They come as such a row, or as a list of classes."""

    def __init__(
        self, spec: Any, classes: ClassList, positive: Any, rest: bool, ignored: Ignored
    ) -> None:
        super().__init__(spec, classes, "labels", Kind.SETS)
        self._binary = OneOfSeveral(spec, positive, rest, ignored, "labels")
        self.positive, self._ignored, self._rest = self._binary.positive, ignored, rest
        self._has_words = isinstance(positive, str) and positive not in (classes.given or ())
        self.learnt: FormsMet = FormsMet(self._binary.learnt)

    def verify(self) -> None:
        """Refuse parts that disagree."""
        self._binary.verify()
        self._check_forms("")

    def _check_forms(self, where: str) -> None:
        if len(self.learnt.forms) > 1:
            raise InputError(
                f"The {self.field} has rows of 0 and 1 in some places and lists of labels in "
                f"others{where}. Write every row in one way."
            )

    def missing(self, column: Column) -> Array | None:
        """A row is not missing for a cell that is ignored."""
        if not self._ignored.nulls:
            return super().missing(column)
        return None if column.null is None else column.null & (_lengths(column) == 0)

    def unknown(self, column: Column) -> Array | None:
        """Return the ignored cells, if the rows are indicators."""
        if not self._ignored:
            return None
        column = self._in_class_order(column, Origin(None))
        cells = self._binary.unknown(column.items())
        size = _lengths(column).max(initial=0)
        if cells is None or not size or not self._is_indicator(column, size):
            return None
        return cells.reshape(-1, size)

    def _in_class_order(self, column: Column, origin: Origin) -> Column:
        if column.keys is None:
            return column
        self.classes.settle(column.keys, textual=False)
        order = _key_order(column.keys, self.classes, self.field, origin)
        holes = None if column.holes is None else column.holes.take(order, axis=1)
        return replace(column, values=column.values.take(order, axis=1), holes=holes)

    def _is_indicator(self, column: Column, size: int) -> bool:
        if column.offsets is None:
            return True
        is_full, values = bool((_lengths(column) == size).all()), column.values
        if column.names is not None:
            return self._has_words and is_full
        if (unknown := self._binary.unknown(column.items())) is not None:
            values = values[~unknown]
        is_binary = is_full and (self._rest or bool(np.isin(values, (-1, 0, 1)).all()))
        return is_binary or (values.dtype.kind == "b" and len(values) > 0)

    def decode(self, column: Column, origin: Origin, position: tuple[int, int]) -> Array:
        """Return the indicator matrix."""
        column = self._in_class_order(column, origin)
        self.learnt.has_keys |= column.keys is not None
        size = len(self.classes)
        values = column.values
        lengths = _lengths(column)
        indicator = self._is_indicator(column, size)
        if indicator not in self.learnt.forms:
            self.learnt.forms.add(indicator)
            self._check_forms(f", as near {origin.place(0)}")
        rows = np.arange(len(lengths)).repeat(lengths)
        items = column.items()
        if indicator:
            if (lengths != size).any():
                row = int((lengths != size).argmax())
                what = f"{lengths[row]:,} values, where there are {size:,} scores,"
                raise origin.fault(self.field, row, what, "Give one 0 or 1 per score.")
            return self._binary.decode(items, origin.of_items(rows), position).reshape(-1, size)
        marks = np.zeros((len(lengths), size), np.uint8)
        if (padding := self._binary.unknown(items)) is not None:
            items, rows = items.select(~padding), rows[~padding]
            lengths = np.bincount(rows, minlength=len(lengths))
        marks[rows, super().decode(items, origin.of_items(rows), position)] = 1
        repeats = marks.sum(axis=1) != lengths
        if column.names is None and repeats.any():
            ragged = lengths != size
            is_cut_indicator = np.isin(values, (0, 1)).all() and ragged.any()
            row = int((ragged if is_cut_indicator else repeats).argmax())
            what = f"a list of {lengths[row]:,} values that is neither of the two forms"
            way_out = f"Give every row {size:,} values of 0 or 1, or list each of its labels once."
            raise origin.fault(self.field, row, what, way_out)
        return marks


class OneHot(LabelSets):
    """Each row's class, from a row of 0 and 1 that has a single 1."""

    def __init__(self, spec: Any, classes: ClassList) -> None:
        super().__init__(spec, classes, None, False, Ignored(None))

    def decode(self, column: Column, origin: Origin, position: tuple[int, int]) -> Array:
        """Return each row's class."""
        marks = super().decode(column, origin, position)
        if (odd := (counts := marks.sum(axis=1)) != 1).any():
            what = f"{counts[odd][0]} classes, where one-hot labels have one,"
            way_out = "For rows with any number of labels, use multilabel."
            raise origin.fault(self.field, int(odd.argmax()), what, way_out)
        return np.asarray(marks.argmax(axis=1), np.int32)


class ListLength(Decoder):
    """Checks that a list column has one value per output. The values are read one by one."""

    def __init__(self, spec: str, role: str, length: int) -> None:
        super().__init__(Field(role, Kind.SETS, spec))
        self._length = length

    def missing(self, column: Column) -> Array | None:
        """A missing value is for the decoder of its own output to find."""
        return None

    def decode(self, column: Column, origin: Origin, position: tuple[int, int]) -> Array:
        """Return the lengths."""
        if column.offsets is None:  # A matrix, whose rows cannot differ.
            return np.full(len(column.values), self._length)
        lengths = np.diff(column.offsets)
        if (ragged := lengths != self._length).any():
            row = int(ragged.argmax())
            what = f"a list of length {lengths[row]}, where others have {self._length},"
            raise origin.fault(self.field, row, what, "Give one value per output.")
        return lengths


def _lengths(column: Column) -> Array:
    if column.offsets is None:
        return np.full(len(column.values), column.values.shape[-1])
    return np.diff(column.offsets)
