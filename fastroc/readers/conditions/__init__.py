"""Row conditions: test them on batches, and on what is known of a part before it is read."""

import datetime
import functools
import sys
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from fastroc._types import Array
from fastroc.columns import arrow
from fastroc.columns.fields import Field, Kind, Origin, and_not_null, or_null
from fastroc.columns.numeric import null_or_nan
from fastroc.columns.text.numbers import NumberStyle, detect_style, unclear_mark
from fastroc.columns.text.spellings import python_value, tidied
from fastroc.columns.times import instants
from fastroc.columns.times.instants import instant_of
from fastroc.readers.conditions import typed, untyped
from fastroc.readers.conditions.comparison import Comparison, exact_number, is_long, number_of


@dataclass(frozen=True)
class Condition:
    """One `(column, op, value)`. As in SQL, a null meets none, unless the value is None."""

    column: str
    op: str
    value: Any

    @property
    def field(self) -> Field:
        """What to read for this condition. To be put in order, text is mostly read as floats."""
        value = self._values[0] if self._test.is_order else None
        as_floats = number_of(value) is not None and not is_long(value)
        return Field("where", Kind.NUMBER if as_floats else Kind.CATEGORY, self.column)

    @functools.cached_property
    def beyond_cp1252(self) -> str | None:
        """A value that text in Windows-1252 could never equal, if it has one."""
        texts = (tidied(value) for value in self._values if isinstance(value, str))
        return next((t for t in texts if t.encode("cp1252", "replace").decode("cp1252") != t), None)

    @functools.cached_property
    def _test(self) -> Comparison:
        return Comparison(self.column, self.op, {})

    @functools.cached_property
    def _values(self) -> list[Any]:
        given = self.value if self.op == "in" else [self.value]
        return [v if isinstance(v, np.datetime64) else python_value(v) for v in given]

    def test(self, array: Any, origin: Origin, style: NumberStyle | None) -> Array:
        """Return which rows meet the condition. Untyped text comes with its `style`."""
        values = [value for value in self._values if value is not None]
        hits, null = self._tested(arrow.unwrapped(array), values, origin, style)
        if null is not None:
            hits[null] = None in self._values
        return and_not_null(~hits, null) if self.op == "!=" else hits

    def may_match(self, least: Any, most: Any) -> bool:
        """Say whether a value between a row group's least and greatest could meet the condition."""
        if self.op == "!=" or None in self._values or least != least or most != most:
            return True
        return any(self._may_meet(least, most, value) for value in self._values)

    def _may_meet(self, least: Any, most: Any, value: Any) -> bool:
        """A value that cannot be put in order with the bounds rules nothing out."""
        if value != value:
            return True
        if isinstance(least, int | Decimal):
            exact = exact_number(value)
            return exact is None or self._reaches(least, most, exact)
        if isinstance(least, datetime.date):
            first, last, instant = map(instant_of, (least, most, value))
            if not (first and last and instant) or (instant.is_zoned and not first.is_zoned):
                return True
            slack = 0 if instant.is_zoned == first.is_zoned else instants.DAY  # For its zone.
            low, high = first.nanoseconds - slack, last.nanoseconds + slack
            return self._reaches(low, high, instant.nanoseconds)
        if (number := number_of(value)) is None:
            are_words = type(least) is str and type(value) is str
            return not are_words or self._reaches(least, most, value)
        if not isinstance(least, float) or abs(number) > sys.float_info.max:
            return True
        with np.errstate(over="ignore"):  # It is compared in the column's own type.
            rounded = [float(kind(number)) for kind in (np.float16, np.float32, float)]
        return any(self._reaches(least, most, each) for each in rounded)

    def _reaches(self, least: Any, most: Any, value: Any) -> bool:
        if not self._test.is_order:
            return bool(least <= value <= most)
        return bool(self._test.holds(least, value) or self._test.holds(most, value))

    def _tested(
        self, array: Any, values: list[Any], origin: Origin, style: NumberStyle | None
    ) -> tuple[Array, Array | None]:
        """Return which rows equal any value, or are in order with it, and which are null."""
        field, type_ = self.field, arrow.value_type(array.type)
        if pa.types.is_decimal(type_) or instants.tick_of(type_):
            array = array.cast(type_)
            match = typed.match_decimals if pa.types.is_decimal(type_) else typed.match_times
            return match(self._test, array, values), arrow.nulls(array)
        if arrow.is_text(type_) and self._test.is_order and number_of(values[0]) is not None:
            try:
                array = arrow.unviewed(array).cast(pa.large_string())
            except pa.ArrowInvalid:
                raise self._test.mismatch(values[0], "bytes that are not text") from None
            style = style or detect_style(filter(None, array[:2000].to_pylist()), (), None, ",")
        if style is not None and field.kind is Kind.NUMBER:
            column = style.parse(array, field, origin)
        else:
            column = arrow.categories(array, field, origin)
        if column.names is None:
            return typed.match_numbers(self._test, column.values, values), null_or_nan(column)
        if style is None:
            return typed.match_others(self._test, column.names, values)[column.values], column.null
        hits, blank, unclear = untyped.match_text(self._test, column.names, values, style)
        if unclear[column.values].any():
            row = int(unclear[column.values].argmax())
            raise unclear_mark(array[row].as_py(), field, origin, row)
        return hits[column.values], or_null(blank[column.values], column.null)
