"""Row conditions: test them on batches, and on what is known of a part before it is read."""

import contextlib
import datetime
import operator
import re
from collections.abc import Callable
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
from fastroc.columns.spellings import NULL_WORDS, composed, parse_number, python_value
from fastroc.errors import InputError

_OPERATORS: dict[str, tuple[Callable[[Any, Any], Any], str]] = {
    "==": (operator.eq, "equal"),
    "<": (operator.lt, "less"),
    "<=": (operator.le, "less_equal"),
    ">": (operator.gt, "greater"),
    ">=": (operator.ge, "greater_equal"),
}
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_CODE = re.compile(r"0[0-9]+")  # A postcode or the like: 01234 is not 1234.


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

    def test(self, array: Any, origin: Origin, *, textual: bool) -> Array:
        """Return which rows meet the condition."""
        column = arrow.categories(array, self.field, origin)
        null = column.null
        if column.values.dtype.kind == "f":
            null = arrow.either(null, np.isnan(column.values))
        op = self.op if self.op in _OPERATORS else "=="
        hits = np.zeros(len(column.values), bool)
        values = [value for value in self._values if value is not None]
        if column.names is None:
            for value in values:
                hits |= self._test_numbers(column.values, op, value)
        elif textual or (self.field.kind is Kind.NUMBER and arrow.is_text(column.names.type)):
            cells = _cells(column.names.to_pylist(), [self._number(v) is not None for v in values])
            null = arrow.either(null, np.array([not cell for cell in cells])[column.values])
            for value in values:
                found = [bool(cell) and self._test_text(cell, op, value) for cell in cells]
                hits |= np.array(found)[column.values]
        else:
            for value in values:
                hits |= self._test_typed(column.names, op, value)[column.values]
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
        return bool(_OPERATORS[self.op][0](least if self.op[0] == "<" else most, value))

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

    def _test_numbers(self, values: Array, op: str, value: Any) -> Any:
        number = self._number(value)
        if number is None:
            raise self._mismatch(value, "numbers")
        if values.dtype.kind == "b":
            values = values.view(np.uint8)
        with np.errstate(over="ignore"):
            return _OPERATORS[op][0](values, number)

    def _test_text(self, cell: str, op: str, value: Any) -> bool:
        """Compare as numbers, or as dates, if the value is one; never put those in text order."""
        value = composed(value) if isinstance(value, str) else value
        if op == "==" and (cell == str(value) or _CODE.fullmatch(str(value))):
            return cell == str(value)
        wanted = next((v for v in (self._number(value), _moment(value)) if v is not None), None)
        found = _cell_number(cell) if self._number(value) is not None else _moment(cell)
        if wanted is None and _moment(cell) is None and _cell_number(cell) is None:
            return bool(_OPERATORS[op][0](cell, str(value)))
        zones = {getattr(side, "tzinfo", None) is None for side in (wanted, found)}
        if wanted is not None and found is not None and len(zones) == 1:
            return bool(_OPERATORS[op][0](found, wanted))
        if op != "==" or (found is not None and wanted is not None):
            raise self._mismatch(value, quoted(cell))
        return False

    def _test_typed(self, names: Any, op: str, value: Any) -> Array:
        import pyarrow.compute as pc

        try:
            if isinstance(value, str):
                scalar = arrow.from_strings([value]).cast(names.type)[0]
            else:
                scalar = pa.scalar(value)
            return arrow.view(pc.call_function(_OPERATORS[op][1], [names, scalar]))
        except (pa.ArrowException, TypeError, OverflowError):
            raise self._mismatch(value, f"values of type {names.type}") from None


def _cell_number(cell: str) -> int | float | None:
    return parse_number(cell if _THOUSANDS.fullmatch(cell) else cell.replace(",", ".", 1))


def _cells(names: list[Any], numeric_values: list[bool]) -> list[str]:
    """Trim text. Among numbers, a word such as NA is blanked: it is a null."""
    cells = ["" if name is None else composed(str(name)) for name in names]
    others = [cell for cell in cells if cell.lower() not in NULL_WORDS]
    numeric = any(numeric_values) or (others and all(_cell_number(c) is not None for c in others))
    return ["" if numeric and cell.lower() in NULL_WORDS else cell for cell in cells]


def _moment(value: Any) -> Any:
    """Return a date, a time, or ISO text for one, as a datetime; anything else as None."""
    if isinstance(value, str) and _DATE.match(value):
        with contextlib.suppress(ValueError):
            return datetime.datetime.fromisoformat(value)
    if isinstance(value, datetime.date) and not isinstance(value, datetime.datetime):
        return datetime.datetime.combine(value, datetime.time())
    return value if isinstance(value, datetime.datetime) else None
