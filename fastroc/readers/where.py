"""Row conditions: test them on batches, and on what is known of a part before it is read."""

import datetime
import functools
import math
import operator
import re
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa

from fastroc._text import quoted
from fastroc._types import Array
from fastroc.columns import arrow, moments
from fastroc.columns.fields import Field, Kind, Origin
from fastroc.columns.moments import Moment, moment_of
from fastroc.columns.spellings import NULL_WORDS, parse_number, python_value
from fastroc.columns.text_numbers import NumberStyle, detect_style, unclear_mark
from fastroc.errors import InputError

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_FUNCTIONS = {"<": "less", "<=": "less_equal", ">": "greater", ">=": "greater_equal"}
_CODE = re.compile(r"0[0-9]+")  # A postcode or the like: 01234 is not 1234.
_NULL_WORD = f"(?i)^({'|'.join(map(re.escape, sorted(NULL_WORDS)))})$"
_LARGE = 10**13  # From about here, float64 cannot tell cents apart.
_TIME_FORMS = "Give a date or a time, such as 2026-01-31 or 2026-01-31T09:30."


@dataclass(frozen=True)
class Condition:
    """One `(column, op, value)`. As in SQL, a null meets none, unless the value is None."""

    column: str
    op: str
    value: Any

    @property
    def field(self) -> Field:
        """What to read for this condition. To be put in order, text is mostly read as floats."""
        value = self._values[0] if self.op in _ORDERS else None
        as_floats = _number(value) is not None and not _is_long(value)
        return Field("where", Kind.NUMBER if as_floats else Kind.CATEGORY, self.column)

    @property
    def _values(self) -> list[Any]:
        given = self.value if self.op == "in" else [self.value]
        return [v if isinstance(v, np.datetime64) else python_value(v) for v in given]

    def test(self, array: Any, origin: Origin, style: NumberStyle | None) -> Array:
        """Return which rows meet the condition. Untyped text comes with its `style`."""
        values = [value for value in self._values if value is not None]
        hits, null = self._tested(arrow.unwrapped(array), values, origin, style)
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
            low, high = least, most
            if isinstance(least, int | Decimal):
                readings = [_exact(value)]
            elif isinstance(least, float) and (number := _number(value)) is not None:
                with np.errstate(over="ignore"):  # It is compared in the column's own type.
                    readings = [float(kind(number)) for kind in (np.float16, np.float32, float)]
            elif isinstance(least, datetime.date):
                first, last, moment = map(moment_of, (least, most, value))
                if not (first and last and moment) or moment.is_zoned > first.is_zoned:
                    return True
                slack = moments.DAY * (moment.is_zoned < first.is_zoned)  # For the column's zone.
                low, high = first.nanoseconds - slack, last.nanoseconds + slack
                readings = [moment.nanoseconds]
            elif type(least) is not str or type(value) is not str or _number(value) is not None:
                return True
            if any(reading is None or self._reaches(low, high, reading) for reading in readings):
                return True
        return False

    def _reaches(self, least: Any, most: Any, value: Any) -> bool:
        if self.op not in _ORDERS:
            return bool(least <= value <= most)
        return bool(self._holds(least, value) or self._holds(most, value))

    def _holds(self, left: Any, right: Any) -> Any:
        return _ORDERS.get(self.op, operator.eq)(left, right)

    def _tested(
        self, array: Any, values: list[Any], origin: Origin, style: NumberStyle | None
    ) -> tuple[Array, Array | None]:
        """Return which rows equal any value, or are in order with it, and which are null."""
        field, type_, size = self.field, arrow.value_type(array.type), len(array)
        if pa.types.is_decimal(type_) or moments.tick_of(type_):
            array = array.cast(type_)
            test = self._test_decimals if pa.types.is_decimal(type_) else self._test_times
            return _any([test(array, value) for value in values], size), arrow.nulls(array)
        if arrow.is_text(type_) and self.op in _ORDERS and _number(values[0]) is not None:
            array = arrow.unviewed(array).cast(pa.large_string())
            style = style or detect_style(filter(None, array[:2000].to_pylist()), (), None, ",")
        if style is not None and field.kind is Kind.NUMBER:
            column = style.parse(array, field, origin)
        else:
            column = arrow.categories(array, field, origin)
        if column.names is None:
            nan = np.isnan(column.values) if column.values.dtype.kind == "f" else None
            hits = _any([self._test_numbers(column.values, value) for value in values], size)
            return hits, column.null if nan is None else arrow.either(column.null, nan)
        if style is None:
            found = [self._test_typed(column.names, value) for value in values]
            return _any(found, len(column.names))[column.values], column.null
        hits, blank, unclear = self._test_text(column.names, values, style)
        if unclear[column.values].any():
            row = int(unclear[column.values].argmax())
            raise unclear_mark(array[row].as_py(), field, origin, row)
        return hits[column.values], arrow.either(column.null, blank[column.values])

    def _mismatch(self, value: Any, holds: str, way_out: str = "") -> InputError:
        return InputError(
            f"The where condition on {quoted(self.column)} compares {holds} with {quoted(value)}. "
            + (way_out or "Give a value of the column's own type, or name another column.")
        )

    def _zone_error(self, value: Any) -> InputError:
        way_out = "Leave the zone out of the value, as in 2026-01-31T09:30."
        return self._mismatch(value, "times that have no zone", way_out)

    def _compared(self, array: Any, value: Any) -> Array:
        """Compare an Arrow array with an Arrow scalar. A null meets nothing."""
        import pyarrow.compute as pc

        found = pc.call_function(_FUNCTIONS.get(self.op, "equal"), [array, value])
        null = arrow.nulls(found)
        return arrow.view(found) if null is None else arrow.view(found) & ~null

    def _whole(self, number: Any, least: int, most: int) -> int | bool:
        """Return an integer that the range's integers compare with alike, or their one verdict."""
        if not least <= number <= most:
            return bool(self._holds(least, number))
        if self.op not in _ORDERS and number != math.floor(number):
            return False
        return int(math.ceil(number) if self.op in ("<", ">=") else math.floor(number))

    def _test_integers(self, values: Array, number: Any) -> Array:
        whole = self._whole(number, np.iinfo(values.dtype).min, np.iinfo(values.dtype).max)
        if isinstance(whole, bool):
            return np.full(len(values), whole)
        return np.asarray(self._holds(values, values.dtype.type(whole)))

    def _test_numbers(self, values: Array, value: Any) -> Array:
        """Floats are compared in their own precision, and integers exactly."""
        if (number := _number(value)) is None:
            raise self._mismatch(value, "numbers")
        if values.dtype.kind != "f":
            return self._test_integers(
                values.astype("u1") if values.dtype == bool else values, _exact(value)
            )
        with np.errstate(over="ignore"):
            return np.asarray(self._holds(values, np.array(number, values.dtype)))

    def _test_decimals(self, array: Any, value: Any) -> Array:
        if (number := _exact(value)) is None:
            raise self._mismatch(value, "numbers")
        scale, most = array.type.scale, 10**array.type.precision - 1
        whole = self._whole(number * Fraction(10) ** scale, -most, most)
        if isinstance(whole, bool):
            return np.full(len(array), whole)
        stored = whole.to_bytes(array.type.byte_width, "little", signed=True)
        return self._compared(
            array, pa.Array.from_buffers(array.type, 1, [None, pa.py_buffer(stored)])[0]
        )

    def _test_times(self, array: Any, value: Any) -> Array:
        moment, zone = moment_of(value), getattr(array.type, "tz", None)
        if moment is None:
            raise self._mismatch(value, "dates or times", _TIME_FORMS)
        if moment.is_zoned and not zone:
            raise self._zone_error(value)
        moment = moment.in_zone(zone) if zone and not moment.is_zoned else moment
        units = Fraction(moment.nanoseconds, moments.tick_of(array.type))
        return self._test_integers(moments.ticks(array), units)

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
        readings = style.readings(cells)
        valid = [arrow.view(reading.is_valid()) for reading in readings]
        is_number = _any(valid, size)
        if any(_number(v) is not None for v in values) or (
            is_number.any() and (is_number | word).all()
        ):
            blank = word  # Among numbers, a word such as NA is a null.
        hits, unclear = [], []
        for value in values:
            spelt = _tidied(arrow.from_strings([str(value)]))[0]
            if (moment := moment_of(value)) is not None:
                hits.append(self._test_dates(cells, blank, value, moment))
            elif _number(value) is None or (
                self.op not in _ORDERS and _CODE.fullmatch(spelt.as_py())
            ):
                if self.op in _ORDERS:  # Numbers and dates are never put in the order of text.
                    self._refuse(value, cells, is_number | arrow.matches(cells, moments.DATE))
                hits.append(self._compared(cells, spelt))
            else:
                if self.op in _ORDERS:
                    self._refuse(value, cells, ~is_number & ~blank)
                else:  # With decimal commas, 1.5 is no number, but may be a version.
                    hits.append(self._compared(cells, spelt) & ~is_number)
                found = [self._test_spelt(reading, value) for reading in readings]
                unclear.append((found[0] != found[-1]) & valid[0] & valid[-1])
                hits += found
        return _any(hits, size), blank, _any(unclear, size)

    def _test_spelt(self, numbers: Any, value: Any) -> Array:
        """Compare numbers in text as floats and, where those cannot tell, by all their digits."""
        floats, number = arrow.view(numbers.cast(pa.float64())), float(_number(value) or 0)
        valid = arrow.view(numbers.is_valid())
        hits: Array = self._holds(floats, number) & valid
        for row in np.flatnonzero((floats == number) & valid).tolist() if _is_long(value) else ():
            if "e" not in (text := numbers[row].as_py()):  # An exponent marks a rounded float.
                hits[row] = self._holds(_exact(text), _exact(value))
        return hits

    def _test_dates(self, cells: Any, blank: Array, value: Any, moment: Moment) -> Array:
        usable = arrow.matches(cells, moments.PATTERN)
        if moment.is_zoned and (usable & ~arrow.matches(cells, moments.ZONED)).any():
            raise self._zone_error(value)
        if self.op in _ORDERS:
            self._refuse(value, cells, ~usable & ~blank, "Write its dates as in 2026-01-31.")
        else:  # Other days cannot be equal, so they need not even exist.
            days = np.datetime64(moment.nanoseconds // moments.DAY, "D") + np.arange(-2, 3)
            usable = usable & arrow.matches(cells, f"^({'|'.join(map(str, days))})")
        try:
            signs = moments.signs_against(arrow.blanked(cells, ~usable), moment)
        except pa.ArrowInvalid as error:
            raise self._mismatch(
                value, f"a date that does not exist ({error})", "Mend it."
            ) from None
        return np.asarray(self._holds(signs, 0) & usable)

    def _refuse(self, value: Any, cells: Any, strangers: Array, way_out: str = "") -> None:
        if strangers.any():
            raise self._mismatch(value, quoted(cells[int(strangers.argmax())].as_py()), way_out)


def _number(value: Any) -> int | float | None:
    if isinstance(value, Decimal | Fraction):
        return float(value)
    if isinstance(value, str):
        return parse_number(value)
    return value if isinstance(value, int | float) else None


def _exact(value: Any) -> Any:
    """As `_number`, with every digit that was written."""
    number = _number(value)
    if not (isinstance(number, float) and math.isfinite(number) and number):
        return number
    return (
        Fraction(value) if isinstance(value, float) and value.is_integer() else Fraction(str(value))
    )


def _is_long(value: Any) -> bool:
    """Say whether a number has digits that matter, and that a float may lose."""
    number = abs(_number(value) or 0)
    digits = re.sub(r"\D", "", str(value)).strip("0")
    is_float = isinstance(value, float) or "e" in str(value).lower()
    return not is_float and number < math.inf and (number >= _LARGE or len(digits) > 17)


def _any(masks: list[Array], size: int) -> Array:
    return functools.reduce(np.logical_or, masks, np.zeros(size, bool))


def _tidied(text: Any) -> Any:
    """Trim text, store its accents in one way, and make a null an empty cell."""
    import pyarrow.compute as pc

    filled = pc.coalesce(text.cast(pa.string()), arrow.from_strings([""])[0])
    return pc.utf8_normalize(pc.utf8_trim_whitespace(filled), "NFD")
