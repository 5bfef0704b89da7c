"""Row conditions: test them on batches, and on what is known of a part before it is read."""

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
from fastroc.errors import InputError
from fastroc.sources import arrow
from fastroc.sources.model import Array, Field, Kind, Origin
from fastroc.sources.values import NULL_WORDS, canonical, parse_number, plain

_OPERATORS: dict[str, tuple[Callable[[Any, Any], Any], str]] = {
    "==": (operator.eq, "equal"),
    "<": (operator.lt, "less"),
    "<=": (operator.le, "less_equal"),
    ">": (operator.gt, "greater"),
    ">=": (operator.ge, "greater_equal"),
}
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
        return [plain(value) for value in (self.value if self.op == "in" else [self.value])]

    def test(self, array: Any, origin: Origin, *, textual: bool) -> Array:
        """Return which rows meet the condition."""
        column = arrow.categories(array, self.field, origin)
        null = column.null
        if column.values.dtype.kind == "f":
            null = arrow.either(null, np.isnan(column.values))
        op = self.op if self.op in _OPERATORS else "=="
        hits = np.zeros(len(column.values), bool)
        if column.names is not None and textual:
            cells = [(cell or "").strip() for cell in column.names.to_pylist()]
            null = arrow.either(null, np.array([not cell for cell in cells])[column.values])
        for value in self._values:
            if value is None:
                continue
            if column.names is None:
                hits |= self._test_numbers(column.values, op, value)
            elif textual:
                hits |= np.array([self._test_text(cell, op, value) for cell in cells])[
                    column.values
                ]
            else:
                hits |= self._test_typed(column.names, op, value)[column.values]
        if null is not None:
            hits[null] = None in self._values
        if self.op == "!=":
            return ~hits if null is None else ~hits & ~null
        return hits

    def may_match(self, least: Any, most: Any) -> bool:
        """Say whether a value between a row group's least and greatest could meet the condition."""
        if self.op == "!=" or None in self._values:
            return True
        for value in self._values:
            if isinstance(least, int | float):
                value = self._number(value)
                # Equality is tested in the column's own type, which may round a float.
                if isinstance(least, float) and self.op in ("==", "in"):
                    return True
            elif type(least) is datetime.date and isinstance(value, str):
                try:
                    value = datetime.date.fromisoformat(value)
                except ValueError:
                    return True
            elif type(least) not in (str, datetime.date) or type(value) is not type(least):
                return True
            if value is None or least != least or most != most:
                return True
            if self.op in ("==", "in"):
                if least <= value <= most:
                    return True
            elif _OPERATORS[self.op][0](least if self.op[0] == "<" else most, value):
                return True
        return False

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
            "Give a value of the column's own type."
        )

    def _test_numbers(self, values: Array, op: str, value: Any) -> Any:
        number = self._number(value)
        if number is None:
            raise self._mismatch(value, "numbers")
        if values.dtype.kind == "b":
            values = values.view(np.uint8)
        elif values.dtype.kind == "f" and op != "==":
            values = values.astype(np.float64, copy=False)
        with np.errstate(over="ignore"):
            return _OPERATORS[op][0](values, number)

    def _test_text(self, cell: str, op: str, value: Any) -> bool:
        number = self._number(value)
        if number is None or (op == "==" and _CODE.fullmatch(str(value))):
            return bool(_OPERATORS[op][0](cell, str(value)))
        found = canonical(cell, textual=True)
        if not isinstance(found, str):
            return bool(_OPERATORS[op][0](found, number))
        if op != "==" and found not in NULL_WORDS:
            raise self._mismatch(value, f"the text {quoted(cell)}")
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
