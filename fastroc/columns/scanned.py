"""A column of any type that is read before it is known how it will be sliced."""

import re
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from fastroc._types import Array
from fastroc.columns.batch import Batch, Name
from fastroc.columns.categories import number_values, taken
from fastroc.columns.fields import Column, Field, Kind, Origin
from fastroc.columns.ids import Ids, IdType
from fastroc.columns.numeric import first_inexact
from fastroc.errors import InputError
from fastroc.kernels.groups import hash_bins

# A number is kept as its bits, flipped so that NaN is 0. Rows of zeros are then nulls.
# A float32's word is under 2**32 and no float64's is, so it can be widened with zeros.
_NAN: dict[int, Any] = {
    4: np.float32(np.nan).view(np.uint32),
    8: np.float64(np.nan).view(np.uint64),
}
_HASHES = 1 << 62
_FEW = 1000
_DATE = re.compile(r"\s*\d{4}-\d\d-\d\d")


@dataclass
class ReadingsMet(IdType):
    """What each batch has turned out to hold, and in what types.

    A reading is "number", "hour", "text", or the `unit` of a `Column`.
    """

    readings: set[str] = field(default_factory=set)
    dtypes: set[np.dtype[Any]] = field(default_factory=set)
    binning: str | None = None  # What the column's name asked for.

    def merge(self, other: Self) -> None:
        """Note the other rows' too."""
        super().merge(other)
        self.readings |= other.readings
        self.dtypes |= other.dtypes
        self.binning = self.binning or other.binning

    @property
    def is_text(self) -> bool:
        """Whether its cells are text, whatever they spell."""
        return bool(self.kinds)

    @property
    def float_type(self) -> np.dtype[Any]:
        """The narrower float type, if it holds all of its numbers."""
        return np.dtype("f4" if all(np.can_cast(t, "f4") for t in self.dtypes) else "f8")


class ScannedColumn(Ids):
    """Gives each row a word for its number, or the hash of its text and then any number it spells.

    Under ("counts", k) it adds a row for each distinct text: how often it occurs, and its words.
    """

    keeps_nulls = True

    def __init__(self, spec: Any, role: str = "over") -> None:
        self.field, self.dtype = Field(role, Kind.CATEGORY, spec), np.dtype("f8")
        self.learnt: ReadingsMet = ReadingsMet()
        self._is_typed_number = False

    def decode_into(
        self, batch: Batch, name: Name, column: Column, origin: Origin, position: tuple[int, int]
    ) -> None:
        """Add both columns."""
        if (null := self.missing(column)) is not None:
            column, origin = column.select(~null), origin.select(~null)
        counts = np.empty((0, 2), np.uint64)
        if not len(column.values):
            words = np.empty((0, 1), np.uint64)
        elif column.names is None:
            self._is_typed_number = True
            words = self._number_words(column, origin)[:, None]
        else:
            words, counts = self._text_words(column, origin)
        if self._is_typed_number and self.learnt.is_text:
            what = "numbers in some parts, and text in others,"
            raise origin.fault(self.field, 0, what, "Write every part with one type.")
        batch[name], batch["counts", name[1]] = words, counts  # type: ignore[index]
        if null is not None:
            batch[name] = np.zeros((len(null), words.shape[1]), words.dtype)
            batch[name][~null] = words

    def apart(self, column: Column) -> list[Array]:
        """Only distinct texts are padded, so a few of them need no care."""
        return [] if column.names is None or len(column.names) <= _FEW else super().apart(column)

    def verify(self) -> None:
        """Refuse typed parts whose numbers mean different things."""
        super().verify()
        if len(self.learnt.readings) > 1 and not self.learnt.is_text:
            raise InputError(
                f"The {self.field} has times or durations in some parts, and another type in "
                "others. Write every part with one type."
            )

    def _number_words(self, column: Column, origin: Origin) -> Array:
        values = column.values
        if column.binning and str(self.field.spec).endswith(f":{column.binning}"):
            self.learnt.binning = column.binning
        elif (row := first_inexact(values, np.dtype("f8"))) is not None:
            way_out = "If it is an id, leave it out, or cast it to text with --sql."
            raise origin.fault(self.field, row, "an integer too large for a float", way_out)
        self.learnt.readings.add("hour" if column.binning == "hour" else column.unit or "number")
        self.learnt.dtypes.add(values.dtype)
        size = 4 if np.can_cast(values.dtype, "f4") else 8
        words = np.add(values, 0.0, dtype=f"f{size}").view(f"u{size}")  # -0.0 is 0.0.
        words ^= _NAN[size]
        return words

    def _text_words(self, column: Column, origin: Origin) -> tuple[Array, Array]:
        from fastroc.columns import arrow

        numbers, firsts = number_values(column.values, len(column.names))
        texts = column.names.take(arrow.from_numpy(column.values[firsts]))
        if column.textual:
            from fastroc.columns.text.tidying import tidied

            texts, self.learnt.textual = tidied(texts), True
        origin = origin.of_items(firsts)
        spelt = self.text(Column(np.arange(len(texts)), names=texts), origin)
        counts = np.column_stack([np.bincount(numbers).astype(np.uint64), spelt])
        words = [hashes(spelt)]
        if (measured := self._measured(texts, column, origin)) is None:
            self.learnt.readings.add("text")
        elif measured.null is None or not measured.null.all():
            null = False if measured.null is None else measured.null
            words.append(np.where(null, 0, self._number_words(measured, origin)))
        by_row = [taken(word, numbers)[:, None] for word in words]
        return by_row[0] if len(by_row) == 1 else np.hstack(by_row), counts

    def _measured(self, texts: Any, column: Column, origin: Origin) -> Column | None:
        """Read text as times or, if it is untyped, as numbers. Codes such as 007 stay text."""
        from fastroc.columns import arrow
        from fastroc.columns.times.periods import periods

        if "text" in self.learnt.readings or not arrow.is_text(texts.type):
            return None
        try:
            if any(_DATE.match(str(text)) for text in texts[:9].to_pylist()):
                return periods(texts, "hour", self.field, origin)
            if column.textual and not arrow.matches(texts, r"^\s*0\d").any():
                return column.style.parse(texts, self.field, origin)  # type: ignore[no-any-return]
        except InputError:
            pass
        return None


def hashes(words: Array) -> Array:
    """Return a number for each row of id words, which is never 0. Padding does not change it."""
    found = np.empty(len(words), np.uint64)
    hash_bins(np.ascontiguousarray(words), 0, _HASHES, found)
    return np.asarray(found | np.uint64(_HASHES))


def numbers_in(words: Array, *, is_text: bool, dtype: np.dtype[Any]) -> Array:
    """Return the numbers of a `ScannedColumn`, with NaN for null."""
    place = 1 if is_text else 0  # Text has its hash first.
    if words.shape[1] <= place:
        return np.full(len(words), np.nan, dtype)
    words = words[:, place]
    narrow: Array = (words.astype(np.uint32, copy=False) ^ _NAN[4]).view(np.float32)
    if words.dtype == np.uint32 or dtype == np.float32:
        return narrow.astype(dtype, copy=False)
    with np.errstate(invalid="ignore"):  # Half of a float64 may look like a signalling NaN.
        return np.where(words < 2**32, narrow, (words ^ _NAN[8]).view(np.float64))
