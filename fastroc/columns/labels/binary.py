"""Binary labels: which value is positive, and that there are no more than two."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastroc._text import listing, quoted
from fastroc._types import Array
from fastroc.columns.categories import among, distinct, null_words, taken
from fastroc.columns.decoders import Decoder, Learnt
from fastroc.columns.fields import Column, Field, Kind, Origin
from fastroc.columns.labels.ignored import UNKNOWN, Ignored
from fastroc.columns.text.spellings import canonical, python_value
from fastroc.errors import InputError
from fastroc.kernels.checks import first_other, mark_labels

_MOST_SPELLINGS = 64


class LabelError(InputError):
    """Labels that are not binary. Call `verify` once all threads have stopped."""


@dataclass(frozen=True)
class Occurrence:
    """Where a label value first occurs."""

    position: tuple[int, ...]
    value: Any
    locate: Callable[[], str]  # Finding a line of text is slow, so it waits for an error.
    is_positive: bool

    @property
    def place(self) -> str:
        """The file and row."""
        return self.locate()

    @classmethod
    def at(cls, place: str, position: tuple[int, ...], value: Any, positive: bool) -> "Occurrence":
        """Make one whose place is known."""
        return cls(position, value, functools.partial(str, place), positive)

    def __reduce__(self) -> tuple[Any, ...]:  # `locate` may hold a whole block of text.
        return Occurrence.at, (self.place, self.position, self.value, self.is_positive)


class LabelsMet(dict[Any, Occurrence], Learnt):
    """The first occurrence of each label, by its canonical spelling."""

    def merge(self, other: Self) -> None:
        """Keep the earlier occurrence of each."""
        for label, occurrence in other.items():
            self[label] = min(occurrence, self.get(label, occurrence), key=lambda o: o.position)

    def to_plain(self) -> list[tuple[Any, Any, str, bool]]:
        """Return each label, its first spelling, its place and whether it is positive, in order."""
        order = sorted(self.items(), key=lambda item: item[1].position)
        return [(label, first.value, first.place, first.is_positive) for label, first in order]

    @classmethod
    def from_plain(cls, plain: list[tuple[Any, Any, str, bool]]) -> "LabelsMet":
        """Undo `to_plain`. They all come before any batch that is read afterwards."""
        return cls(
            (label, Occurrence.at(place, (-1, 0, k), value, positive))
            for k, (label, value, place, positive) in enumerate(plain)
        )

    def detached(self) -> "LabelsMet":
        """Return a copy that holds on to nothing of the batches."""
        return LabelsMet.from_plain(self.to_plain())

    def integer_pair(self, positive: Any) -> tuple[int, int] | None:
        """Return the positive and negative label, once both are settled and are integers."""
        negatives = [label for label, occurrence in self.items() if not occurrence.is_positive]
        settled = len(negatives) == 1 and type(negatives[0]) is type(positive) is int
        return (positive, negatives[0]) if settled else None


def positive_label(given: Any, rest: bool = False) -> Any:
    """Return the label that a `positive=` argument means."""
    if rest and given is None:
        raise InputError("rest= (--rest) needs positive= (--positive): the label against the rest.")
    positive = 1 if given is None else canonical(given)
    if not np.isscalar(positive) or positive != positive:
        raise InputError(f"positive must be one label value, not {quoted(given)}.")
    return positive


class BinaryLabels(Decoder):
    """Labels as uint8, 1 for the positive class. With `rest`, the others may be any number."""

    def __init__(self, spec: Any, positive: Any, rest: bool = False, role: str = "label") -> None:
        super().__init__(Field(role, Kind.CATEGORY, spec))
        self._given, self._rest = python_value(positive), rest
        self.positive = positive_label(positive, rest)
        self.learnt: LabelsMet = LabelsMet()

    def missing(self, column: Column) -> Array | None:
        """Text that spells a missing value is missing too."""
        if column.names is None:
            return super().missing(column)
        return null_words(column, [self.positive], {"none", "."} if self._given is None else ())

    def may_be_positive(self, column: Column) -> Array:
        """Mark the rows that are positive or have no label. Nothing is learnt or refused."""
        missing = self.missing(column)
        marks = np.ones(len(column.values), bool) if missing is None else missing.copy()
        known = np.ones_like(marks) if missing is None else ~missing
        if known.any():
            numbers, found = distinct(column.select(known), len(marks))
            marks[known] = np.array([self._is_positive(v, column) for v in found])[numbers]
        return marks

    def _is_positive(self, value: Any, column: Column) -> bool:
        label, positive = (canonical(v, textual=column.textual) for v in (value, self.positive))
        return bool(label == positive)

    def decode(self, column: Column, origin: Origin, position: tuple[int, int]) -> Array:
        """Mark the positives."""
        values, names = column.values, column.names

        def note(value: Any, row: int) -> bool:
            label = canonical(value, textual=column.textual)
            is_positive = self._is_positive(value, column)
            known = self.learnt.get(label)
            if known is None or (*position, row) < known.position:
                locate = functools.partial(origin.place, row)
                self.learnt[label] = Occurrence((*position, row), value, locate, is_positive)
            return is_positive

        if self._rest:
            if not self.learnt:  # One label shows their type.
                note(python_value(values[0]) if names is None else names[values[0]].as_py(), 0)
            return among(column, [self.positive]).view(np.uint8)
        if names is None or len(names) <= 2:
            if values.dtype.kind == "b":
                values = values.view(np.uint8)
            elif values.dtype == np.float16:
                values = values.astype(np.float32)
            rows = [0, max(first_other(values, values[0], values[0]), 0)]
            raw = [python_value(column.values[row]) for row in rows]
            raw = raw if names is None else [names[index].as_py() for index in raw]
            first, second = (note(*pair) for pair in zip(raw, rows, strict=True))
            a, b = values[rows if first else rows[::-1]]
            marks = np.empty(len(values), np.uint8)
            if mark_labels(values, a, b, marks):
                if first == second:
                    marks.fill(first)
                self._check_up_to(position)
                return marks
        numbers, found = distinct(column, _MOST_SPELLINGS)
        rows = [int((numbers == k).argmax()) for k in range(len(found))]
        verdicts = np.zeros(len(found), np.uint8)
        for k in np.argsort(rows):
            verdicts[k] = note(found[k], rows[k])
        self._check_up_to(position)
        if len(numbers) < len(values):
            raise origin.fault(self.field, len(numbers), "too many spellings", "Clean it up.")
        return taken(verdicts, numbers)

    def _check_up_to(self, position: tuple[int, int]) -> None:
        """A later batch's fault must not stop this one, or an earlier fault would go unseen."""
        seen = {
            k: first for k, first in self.learnt.copy().items() if first.position[:2] <= position
        }
        if (error := self._error_among(seen)) is not None:
            raise error

    def verify(self) -> None:
        """Refuse labels that are not binary, as a single thread would have."""
        if (error := self._error_among(self.learnt)) is not None:
            raise InputError(str(error)) from None

    def _error_among(self, occurrences: dict[Any, Occurrence]) -> LabelError | None:
        if self._rest:
            return None
        seen = sorted(occurrences.items(), key=lambda item: item[1].position)
        values = listing(occurrence.value for _, occurrence in seen)
        others = [occurrence for _, occurrence in seen if not occurrence.is_positive]
        odd = [first for label, first in seen if self._given is None and label not in (1, 0, -1)]
        if len(odd) == 1 and len(seen) > 2:
            third = odd[0]
        elif len(seen) > 2:
            third = seen[2][1]
        elif odd or (len(others) > 1 and self._given is None):
            first = (odd or others[1:])[0]
            swapped = (
                isinstance(first.value, float) and math.isfinite(first.value) and first.value % 1
            )
            return LabelError(
                f"The {self.field} has the value {quoted(first.value)} at {first.place}, so which "
                "class is positive cannot be known. Labels that are not booleans, 0 and 1, or -1 "
                f"and 1 need positive= (--positive); values found: {values}."
                + (" Is this a column of scores?" if swapped else "")
            )
        elif len(others) > 1:
            return LabelError(
                f"The positive label {quoted(self._given)} is neither of the values {values} of "
                f"the {self.field} (the second is at {others[1].place}). Set positive= "
                "(--positive) to one of them."
            )
        else:
            return None
        return LabelError(
            f"The {self.field} has a third value, {quoted(third.value)}, at {third.place}; values "
            f"found: {values}. Binary labels have two: leave others out with ignore= (--ignore) or "
            "where= (--where), set one against the rest with positive= and rest= (--positive, "
            "--rest), or use multiclass, or confusion with classes."
        )


class AmongOthers(BinaryLabels):
    """A column that shares its positive label with others. If it is boolean, it needs none."""

    def decode(self, column: Column, origin: Origin, position: tuple[int, int]) -> Array:
        """Mark the positives."""
        if self.positive not in (0, 1):
            if column.values.dtype == bool:
                return np.not_equal(column.values.view(np.uint8), 0).view(np.uint8)
            if column.textual and len(column.names) <= _MOST_SPELLINGS:
                words = {text.strip().lower() for text in distinct(column, _MOST_SPELLINGS)[1]}
                if words <= {"true", "false"}:
                    return among(column, [True]).view(np.uint8)
        return super().decode(column, origin, position)


class OneOfSeveral(AmongOthers):
    """One label of multilabel data. An ignored cell is `UNKNOWN`, and the rest of its row stays."""

    def __init__(
        self, spec: Any, positive: Any, rest: bool, ignored: Ignored, role: str = "label"
    ) -> None:
        super().__init__(spec, positive, rest, role)
        self._ignored = ignored

    def missing(self, column: Column) -> Array | None:
        """An ignored cell is not missing."""
        found, unknown = super().missing(column), self.unknown(column)
        return found if found is None or unknown is None else found & ~unknown

    def unknown(self, column: Column) -> Array | None:
        """Return the ignored cells."""
        return self._ignored.marks(column, super().missing(column)) if self._ignored else None

    def decode(self, column: Column, origin: Origin, position: tuple[int, int]) -> Array:
        """Mark the positives, and the ignored."""
        if (unknown := self.unknown(column)) is None:
            return super().decode(column, origin, position)
        marks, known = np.full(len(unknown), UNKNOWN, np.uint8), ~unknown
        if known.any():
            marks[known] = super().decode(column.select(known), origin.select(known), position)
        return marks


class PredictedLabels(AmongOthers):
    """Hard predictions: the labels' own values, or booleans that say "positive"."""

    def __init__(self, spec: Any, positive: Any, rest: bool) -> None:
        super().__init__(spec, positive, rest, "predicted")

    def check_against(self, labels: BinaryLabels) -> None:
        """Refuse a negative prediction that is not the negative label. 0 and -1 are alike."""
        both = {
            label
            for side in (self, labels)
            for label, first in side.learnt.items()
            if not first.is_positive
        }
        flags = [
            any(first.value is True or first.value is False for first in side.learnt.values())
            for side in (self, labels)
        ]
        if self.positive == 0 and flags == [True, False]:
            raise InputError(
                f"With positive=0, True in the {self.field} could mean flagged or class 1. Predict "
                "in the labels' own values."
            )
        if self._given is not None and len(both) > 1 and not self._rest:
            third = next(first for first in self.learnt.values() if not first.is_positive)
            raise InputError(
                f"The {self.field} has a third value, {quoted(third.value)}, at {third.place}: the "
                f"labels are {listing(met.value for met in labels.learnt.values())}. Predict in "
                "the labels' own values, or use confusion_matrix for more than two classes."
            )
