"""Columns that have a value per class: score matrices, and the labels of multilabel data."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from fastroc._types import Array
from fastroc.columns.categories import MOST_CLASSES, ClassLabels, ClassList
from fastroc.columns.decoders import Decoder, Learnt, Scores
from fastroc.columns.fields import Column, Field, Kind, Origin
from fastroc.columns.labels import BinaryLabels, LabelsMet
from fastroc.errors import InputError


class ScoreMatrix(Scores):
    """A row of scores per example. It comes first in a feed: it says how many classes there are."""

    def __init__(self, spec: Any, classes: ClassList, least: int) -> None:
        super().__init__(spec, "scores", Kind.MATRIX)
        self._classes, self._least = classes, least
        self.learnt = classes

    def decode(self, column: Column, origin: Origin, position: tuple[int, int]) -> Array:
        """Check the batch's width."""
        width = column.values.shape[1]
        if not self._least <= width <= MOST_CLASSES:
            way_out = f"Give one per class, for {self._least} to {MOST_CLASSES:,} classes."
            raise origin.fault(self.field, 0, f"{width:,} values", way_out)
        self._classes.by_position(width)
        if width != len(self._classes):
            what = f"{width:,} values, where there are {len(self._classes):,} classes,"
            raise origin.fault(self.field, 0, what, "Every row needs one score per class.")
        return super().decode(column, origin, position)


@dataclass
class FormsMet(Learnt):
    """The values of indicators, and whether rows have come as indicators (True) or as lists."""

    labels: LabelsMet
    forms: set[bool] = field(default_factory=set)

    def merge(self, other: Self) -> None:
        """Note the other rows' forms and values too."""
        self.labels.merge(other.labels)
        self.forms |= other.forms


class LabelSets(ClassLabels):
    """Each row's labels, as a row of 0 and 1. They come as such a row, or as a list of classes."""

    def __init__(self, spec: Any, classes: ClassList, positive: Any) -> None:
        super().__init__(spec, classes, "labels", Kind.SETS)
        self._binary = BinaryLabels(spec, positive, "labels")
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

    def decode(self, column: Column, origin: Origin, position: tuple[int, int]) -> Array:
        """Return the indicator matrix."""
        size, values = len(self.classes), column.values
        if column.offsets is None:
            lengths = np.full(len(values), values.shape[1])
            indicator = True
        elif column.names is not None:
            lengths = np.diff(column.offsets)
            indicator = self._has_words and bool((lengths == size).all())
        else:
            lengths = np.diff(column.offsets)
            indicator = (values.dtype.kind == "b" and len(values) > 0) or bool(
                (lengths == size).all() and np.isin(values, (-1, 0, 1)).all()
            )
        if indicator not in self.learnt.forms:
            self.learnt.forms.add(indicator)
            self._check_forms(f", as near {origin.place(0)}")
        rows = np.arange(len(lengths)).repeat(lengths)
        items = replace(column, values=values.reshape(-1), offsets=None)
        if indicator:
            if (lengths != size).any():
                row = int((lengths != size).argmax())
                what = f"{lengths[row]:,} values, where there are {size:,} scores,"
                raise origin.fault(self.field, row, what, "Give one 0 or 1 per score.")
            return self._binary.decode(items, origin.of_items(rows), position).reshape(-1, size)
        marks = np.zeros((len(lengths), size), np.uint8)
        marks[rows, super().decode(items, origin.of_items(rows), position)] = 1
        repeats = marks.sum(axis=1) != lengths
        if column.names is None and repeats.any():
            ragged = lengths != size
            row = int(
                (ragged if np.isin(values, (0, 1)).all() and ragged.any() else repeats).argmax()
            )
            what = f"a list of {lengths[row]:,} values that is neither of the two forms"
            way_out = f"Give every row {size:,} values of 0 or 1, or list each of its labels once."
            raise origin.fault(self.field, row, what, way_out)
        return marks


class OneHot(LabelSets):
    """Each row's class, from a row of 0 and 1 that has a single 1."""

    def __init__(self, spec: Any, classes: ClassList) -> None:
        super().__init__(spec, classes, None)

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
