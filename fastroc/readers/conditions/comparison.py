"""`Comparison`: a condition's column and operator, and how its values read as numbers."""

import math
import operator
import re
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple, TypeVar

from fastroc._text import quoted
from fastroc._types import Array
from fastroc.columns import arrow
from fastroc.columns.fields import and_not_null
from fastroc.columns.text.spellings import parse_number
from fastroc.errors import InputError

_T = TypeVar("_T")

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_FUNCTIONS = {"<": "less", "<=": "less_equal", ">": "greater", ">=": "greater_equal"}
_LARGE = 10**13  # From about here, float64 cannot tell cents apart.


class Comparison(NamedTuple):
    """An order, which has one value; or else equality with any of some values."""

    column: str
    op: str
    memo: dict[Any, Any]

    @property
    def is_order(self) -> bool:
        """Whether it is one of < <= > >=."""
        return self.op in _ORDERS

    def once(self, key: Any, make: Callable[[], _T]) -> _T:
        """Keep what is made of the values, of which there may be thousands, for the next batch."""
        if key not in self.memo:
            self.memo[key] = make()
        found: _T = self.memo[key]
        return found

    def holds(self, left: Any, right: Any) -> Any:
        """Compare Python values, or NumPy arrays."""
        return _ORDERS.get(self.op, operator.eq)(left, right)

    def compared(self, array: Any, literals: Any) -> Array:
        """Compare an Arrow array with one of literals, of its own type. A null meets nothing."""
        import pyarrow.compute as pc

        if not self.is_order:
            return arrow.view(pc.is_in(array, literals, skip_nulls=True))
        found = pc.call_function(_FUNCTIONS[self.op], [array, literals[0]])
        return and_not_null(arrow.view(found), arrow.nulls(found))

    def mismatch(self, value: Any, holds: str, way_out: str = "") -> InputError:
        """Return the error for a value that the column cannot be compared with."""
        return InputError(
            f"The where condition on {quoted(self.column)} compares {holds} with {quoted(value)}. "
            + (way_out or "Give a value of the column's own type, or name another column.")
        )

    def zone_error(self, value: Any) -> InputError:
        """Return the error for a value with a zone, against times without one."""
        way_out = "Leave the zone out of the value, as in 2026-01-31T09:30."
        return self.mismatch(value, "times that have no zone", way_out)


def number_of(value: Any) -> int | float | None:
    """Return the number that a value is or spells, if any."""
    if isinstance(value, Decimal | Fraction):
        return float(value)
    if isinstance(value, str):
        return parse_number(value)
    return value if isinstance(value, int | float) else None


def exact_number(value: Any) -> Any:
    """As `number_of`, with every digit that was written."""
    number = number_of(value)
    if not (isinstance(number, float) and math.isfinite(number) and number):
        return number
    is_whole_float = isinstance(value, float) and value.is_integer()
    return Fraction(value if is_whole_float else str(value))


def is_long(value: Any) -> bool:
    """Say whether a number has digits that matter, and that a float may lose."""
    number = abs(number_of(value) or 0)
    digits = re.sub(r"\D", "", str(value)).strip("0")
    is_float = isinstance(value, float) or "e" in str(value).lower()
    return not is_float and number < math.inf and (number >= _LARGE or len(digits) > 17)
