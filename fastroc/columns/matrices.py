"""Columns that have a value per class: score matrices, and the labels of multilabel data."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastroc._types import Array
from fastroc.columns.categories import MOST_CLASSES, ClassLabels, ClassList
from fastroc.columns.decoders import Scores
from fastroc.columns.fields import Column, Kind, Origin
from fastroc.columns.labels import BinaryLabels
from fastroc.errors import InputError


class ScoreMatrix(Scores):
    """A row of scores per example. It comes first in a feed: it says how many classes there are."""

    def __init__(self, spec: Any, classes: ClassList, least: int) -> None:
        super().__init__(spec, "scores", Kind.MATRIX)
        self._classes, self._least = classes, least

    def decode(self, column: Column, origin: Origin, position: tuple[int, int]) -> Array:
        """Check the batch's width."""
        width = column.values.shape[1]
        if not self._least <= width <= MOST_CLASSES:
            way_out = f"Give one per class, for {self._least} to {MOST_CLASSES:,} classes."
            raise origin.fault(self.field, 0, f"{width:,} values", way_out)
        self._classes.default_to(range(width))
        if width != len(self._classes):
            what = f"{width:,} values, where there are {len(self._classes):,} classes,"
            raise origin.fault(self.field, 0, what, "Every row needs one score per class.")
        return super().decode(column, origin, position)


class LabelSets(ClassLabels):
    """Each row's labels, as a row of 0 and 1. They come as such a row, or as a list of classes."""

    def __init__(self, spec: Any, classes: ClassList, positive: Any) -> None:
        super().__init__(spec, classes, "labels", Kind.SETS)
        self._binary = BinaryLabels(spec, positive, "labels")
        self._forms: set[bool] = set()

    def decode(self, column: Column, origin: Origin, position: tuple[int, int]) -> Array:
        """Return the indicator matrix."""
        size, values = len(self.classes), column.values
        if column.offsets is None:
            lengths = np.full(len(values), values.shape[1])
            indicator = True
        else:
            lengths = np.diff(column.offsets)
            indicator = column.names is None and (
                (values.dtype.kind == "b" and len(values) > 0)
                or bool((lengths == size).all() and np.isin(values, (-1, 0, 1)).all())
            )
        self._forms.add(indicator)
        if len(self._forms) > 1:
            raise InputError(
                f"The {self.field} has rows of 0 and 1 in some places and lists of labels in "
                f"others, as near {origin.place(0)}. Write every row in one way."
            )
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
