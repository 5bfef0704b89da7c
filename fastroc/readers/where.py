"""Row conditions: test them on batches, and on what is known of a part before it is read."""

import contextlib
import datetime
import functools
import math
import re
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa

from fastroc._text import quoted
from fastroc._types import Array
from fastroc.columns import arrow
from fastroc.columns.fields import Field, Kind, Origin
from fastroc.columns.numeric import EXACT_INTEGERS
from fastroc.columns.spellings import NULL_WORDS, parse_number, python_value
from fastroc.columns.text_numbers import NumberStyle, detect_style, unclear_mark
from fastroc.errors import InputError

_FUNCTIONS = {"<": "less", "<=": "less_equal", ">": "greater", ">=": "greater_equal"}
_CODE = re.compile(r"0[0-9]+")  # A postcode or the like: 01234 is not 1234.
_NULL_WORD = f"(?i)^({'|'.join(map(re.escape, sorted(NULL_WORDS)))})$"
_DATE = r"^\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
_TIME = r"[T ]([01]\d|2[0-3])(:[0-5]\d(:[0-5]\d(\.\d+)?)?)?"
_ZONE = r"(Z|[+-]\d\d(:?\d\d)?)"


@dataclass(frozen=True)
class Condition:
    """One `(column, op, value)`. As in SQL, a null meets none, unless the value is None."""

    column: str
    op: str
    value: Any

    @property
    def field(self) -> Field:
        """What to read for this condition. Text is read as numbers to be put in order."""
        ordering = self.op not in ("==", "!=", "in") and self._number(self._values[0]) is not None
        return Field("where", Kind.NUMBER if ordering else Kind.CATEGORY, self.column)

    @property
    def _values(self) -> list[Any]:
        return [python_value(value) for value in (self.value if self.op == "in" else [self.value])]

    def test(self, array: Any, origin: Origin, style: NumberStyle | None) -> Array:
        """Return which rows meet the condition. Untyped text comes with its `style`."""
        field = self.field
        if field.kind is Kind.NUMBER and arrow.is_text(array.type):
            array = arrow.unviewed(arrow.unwrapped(array)).cast(pa.large_string())
            style = style or detect_style(filter(None, array[:2000].to_pylist()), (), None, ",")
            column = style.parse(array, field, origin)
        else:
            column = arrow.categories(array, field, origin)
        null, values = column.null, [value for value in self._values if value is not None]
        if column.names is None:
            if column.values.dtype.kind == "f":
                null = arrow.either(null, np.isnan(column.values))
            hits = _any([self._test_numbers(column.values, v) for v in values], len(array))
        elif style is None:
            found = [self._test_typed(column.names, value) for value in values]
            hits = _any(found, len(column.names))[column.values]
        else:
            hits, blank, unclear = self._test_text(column.names, values, style)
            if unclear[column.values].any():
                row = int(unclear[column.values].argmax())
                raise unclear_mark(array[row].as_py(), field, origin, row)
            hits, null = hits[column.values], arrow.either(null, blank[column.values])
        if null is not None:
            hits[null] = None in self._values
        if self.op == "!=":
            return ~hits if null is None else ~hits & ~null
        return hits

    def may_match(self, least: Any, most: Any) -> bool:
        """Say whether a value between a row group's least and greatest could meet the condition."""
        if self.op == "!=" or None in self._values or least != least or most != most:
            return True
        for value in self._values:
            readings: list[Any] = [value]
            if isinstance(least, int | float):
                readings = [self._number(value)]
                if isinstance(least, float) and readings[0] is not None:
                    with np.errstate(over="ignore"):  # It is compared in the column's own type.
                        readings += [float(kind(readings[0])) for kind in (np.float16, np.float32)]
            elif isinstance(least, datetime.date):
                least, most, readings = _moment(least), _moment(most), [_moment(value)]
                if readings[0] is None or least.tzinfo or readings[0].tzinfo:
                    return True
            elif type(least) is not str or type(value) is not str or self.field.kind is Kind.NUMBER:
                return True
            if any(reading is None or self._reaches(least, most, reading) for reading in readings):
                return True
        return False

    def _reaches(self, least: Any, most: Any, value: Any) -> bool:
        if self.op in ("==", "in"):
            return bool(least <= value <= most)
        lower, upper = (least, value) if self.op[0] == "<" else (value, most)
        return bool(lower <= upper if self.op.endswith("=") else lower < upper)

    @staticmethod
    def _number(value: Any) -> int | float | None:
        if isinstance(value, Decimal | Fraction):
            return float(value)
        if isinstance(value, str):
            return parse_number(value)
        return value if isinstance(value, int | float) else None

    def _mismatch(self, value: Any, holds: str) -> InputError:
        return InputError(
            f"The where condition on {quoted(self.column)} compares {holds} with {quoted(value)}. "
            "Give a value of the column's own type, such as 2.5, 2026-01-31 or 2026-01-31T09:30Z."
        )

    def _compared(self, array: Any, value: Any) -> Array:
        """Compare an Arrow array with an Arrow scalar. A null meets nothing."""
        import pyarrow.compute as pc

        found = pc.call_function(_FUNCTIONS.get(self.op, "equal"), [array, value])
        null = arrow.nulls(found)
        return arrow.view(found) if null is None else arrow.view(found) & ~null

    def _test_numbers(self, values: Array, value: Any) -> Array:
        """Floats are compared in their own precision, and integers exactly with integers."""
        number = self._number(value)
        if number is None:
            raise self._mismatch(value, "numbers")
        dtype = np.dtype("u1") if values.dtype.kind == "b" else values.dtype
        if dtype.kind != "f" and (number < np.iinfo(dtype).min or number > np.iinfo(dtype).max):
            number = math.copysign(math.inf, number)
        if dtype.kind != "f" and isinstance(number, float):
            dtype = np.dtype("f8")
        with np.errstate(over="ignore"):
            both = [values.astype(dtype, copy=False), np.array([number], dtype)]
        # Arrow does not compare float16.
        array, wanted = (arrow.from_numpy(a.astype("f4") if dtype == "f2" else a) for a in both)
        return self._compared(array, wanted[0])

    def _test_typed(self, names: Any, value: Any) -> Array:
        try:
            if isinstance(value, str):
                return self._compared(names, arrow.from_strings([value]).cast(names.type)[0])
            return self._compared(names, pa.scalar(value))
        except (pa.ArrowException, TypeError, OverflowError):
            raise self._mismatch(value, f"values of type {names.type}") from None

    def _test_text(
        self, names: Any, values: list[Any], style: NumberStyle
    ) -> tuple[Array, Array, Array]:
        """Return which cells match, which are blank, and which hang on an unknown decimal mark."""
        cells, size = _tidied(names), len(names)
        blank, word = (arrow.matches(cells, pattern) for pattern in ("^$", _NULL_WORD))
        numbers = style.readings(cells)
        is_number = _any([arrow.view(reading.is_valid()) for reading in numbers], size)
        if any(self._number(v) is not None for v in values) or (
            is_number.any() and (is_number | word).all()
        ):
            blank = word  # Among numbers, a word such as NA is a null.
        hits, unclear = [], []
        for value in values:
            number, spelt = self._number(value), _tidied(arrow.from_strings([str(value)]))[0]
            if _moment(value) is not None:
                hits.append(self._test_dates(cells, blank, value))
                if self.op in _FUNCTIONS:
                    continue
            elif self.op in _FUNCTIONS:  # Numbers and dates are never put in the order of text.
                self._refuse(value, cells, is_number | arrow.matches(cells, _DATE))
            hits.append(self._compared(cells, spelt))
            if number is None or _CODE.fullmatch(spelt.as_py()):
                continue
            if isinstance(number, float) or abs(number) < EXACT_INTEGERS:
                wanted = arrow.from_numpy(np.array([number], np.float64))[0]
                found = [self._compared(reading, wanted) for reading in numbers]
                valid = [arrow.view(reading.is_valid()) for reading in numbers]
                unclear.append((found[0] != found[-1]) & valid[0] & valid[-1])
                hits += found
        return _any(hits, size), blank, _any(unclear, size)

    def _test_dates(self, cells: Any, blank: Array, value: Any) -> Array:
        import pyarrow.compute as pc

        moment = _moment(value)
        naive = arrow.matches(cells, f"{_DATE}({_TIME})?$")
        zoned = arrow.matches(cells, f"{_DATE}{_TIME}{_ZONE}$")
        alike, unlike = (naive, zoned) if moment.tzinfo is None else (zoned, naive)
        self._refuse(value, cells, ~alike & ~blank if self.op in _FUNCTIONS else unlike)
        if self.op not in _FUNCTIONS:  # Other days cannot be equal, so they need not even exist.
            days = np.datetime64(moment.date()) + np.arange(-2, 3)
            alike = alike & arrow.matches(cells, f"^({'|'.join(map(str, days))})")
        type_ = pa.timestamp("us", moment.tzinfo and "UTC")
        cut = pc.replace_substring_regex(arrow.blanked(cells, ~alike), r"(\.\d{6})\d+", r"\1")
        wanted = arrow.from_strings([datetime.datetime.isoformat(moment)])
        try:
            return self._compared(cut.cast(type_), wanted.cast(type_)[0])
        except pa.ArrowInvalid as error:
            raise self._mismatch(value, f"a date that does not exist ({error})") from None

    def _refuse(self, value: Any, cells: Any, strangers: Array) -> None:
        if strangers.any():
            raise self._mismatch(value, quoted(cells[int(strangers.argmax())].as_py()))


def _any(masks: list[Array], size: int) -> Array:
    return functools.reduce(np.logical_or, masks, np.zeros(size, bool))


def _tidied(text: Any) -> Any:
    """Trim text, store its accents in one way, and make a null an empty cell."""
    import pyarrow.compute as pc

    filled = pc.coalesce(text.cast(pa.string()), arrow.from_strings([""])[0])
    return pc.utf8_normalize(pc.utf8_trim_whitespace(filled), "NFD")


def _moment(value: Any) -> Any:
    """Return a date, a time, or ISO text for one, as a datetime; anything else as None."""
    if isinstance(value, str) and re.match(_DATE, value):
        with contextlib.suppress(ValueError):
            return datetime.datetime.fromisoformat(value)
    if isinstance(value, datetime.date) and not isinstance(value, datetime.datetime):
        return datetime.datetime.combine(value, datetime.time())
    return value if isinstance(value, datetime.datetime) else None
