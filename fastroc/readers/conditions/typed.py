"""Conditions on columns that have a type. Each value becomes a literal of that type, exactly."""

import math
import sys
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa

from fastroc._types import Array
from fastroc.columns import arrow
from fastroc.columns.times import instants
from fastroc.readers.conditions.comparison import Comparison, exact_number, number_of

_TIME_FORMS = "Give a date or a time, such as 2026-01-31 or 2026-01-31T09:30."


def match_numbers(test: Comparison, column: Array, values: Sequence[Any]) -> Array:
    """Floats are compared in their own precision, and integers exactly."""
    if column.dtype == bool:
        column = column.astype("u1")
    dtype = column.dtype
    if dtype.kind == "f":
        literals: Array | bool = test.once(dtype, lambda: _floats(test, values, dtype))
    else:
        literals = test.once(dtype, lambda: _integers(test, _numbers(test, values), dtype))
    return _compared(test, column, literals)


def match_decimals(test: Comparison, array: Any, values: Sequence[Any]) -> Array:
    """Compare the integers that decimals are stored as."""
    if array.type.byte_width < 16:  # Arrow's is_in lacks the narrow ones.
        array = array.cast(pa.decimal128(array.type.precision, array.type.scale))
    literals = test.once(array.type, lambda: _decimals(test, array.type, values))
    if isinstance(literals, bool):
        return np.full(len(array), literals)
    return test.compared(array, literals)


def match_times(test: Comparison, array: Any, values: Sequence[Any]) -> Array:
    """Compare the integers that dates and times are stored as."""
    type_, ticks = array.type, instants.ticks(array)
    literals = test.once(type_, lambda: _integers(test, _ticks(test, type_, values), ticks.dtype))
    return _compared(test, ticks, literals)


def match_others(test: Comparison, array: Any, values: Sequence[Any]) -> Array:
    """Compare text, bytes and the like. A value that is text is read as the column's type."""
    return test.compared(array, test.once(array.type, lambda: _literals(test, array, values)))


def _decimals(test: Comparison, type_: Any, values: Sequence[Any]) -> Any:
    most = 10**type_.precision - 1
    scaled = [number * Fraction(10) ** type_.scale for number in _numbers(test, values)]
    if isinstance(wholes := _wholes(test, scaled, -most, most), bool):
        return wholes
    stored = b"".join(whole.to_bytes(type_.byte_width, "little", signed=True) for whole in wholes)
    return pa.Array.from_buffers(type_, len(wholes), [None, pa.py_buffer(stored)])


def _ticks(test: Comparison, type_: Any, values: Sequence[Any]) -> list[Fraction]:
    zone, ticks = getattr(type_, "tz", None), []
    for value in values:
        if (instant := instants.instant_of(value)) is None:
            raise test.mismatch(value, "dates or times", _TIME_FORMS)
        if instant.is_zoned and not zone:
            raise test.zone_error(value)
        if zone and not instant.is_zoned:
            instant = instant.in_zone(zone)
        ticks.append(Fraction(instant.nanoseconds, instants.tick_of(type_)))
    return ticks


def _literals(test: Comparison, array: Any, values: Sequence[Any]) -> Any:
    literals = [pa.nulls(0, array.type)]
    for value in values:
        try:
            if isinstance(value, str):
                literal = arrow.from_strings([value])
            else:
                literal = pa.array([value])
                test._replace(op="<").compared(array[:1], literal)  # A cast would make 1 into "1".
            literals.append(literal.cast(array.type))
        except (pa.ArrowException, TypeError, OverflowError):
            raise test.mismatch(value, f"values of type {array.type}") from None
    return pa.concat_arrays(literals)


def _numbers(test: Comparison, values: Sequence[Any]) -> list[Any]:
    for value in values:
        number = number_of(value)
        if number is None or (isinstance(number, int) and abs(number) > sys.float_info.max):
            raise test.mismatch(value, "numbers")
    return list(map(exact_number, values))


def _wholes(test: Comparison, numbers: Sequence[Any], least: int, most: int) -> list[int] | bool:
    """Return integers that a range's integers compare with alike, or else their one verdict."""
    if not test.is_order:
        return [int(n) for n in numbers if least <= n <= most and n == math.floor(n)]
    (number,) = numbers
    if not least <= number <= most:
        return bool(test.holds(least, number))
    return [math.ceil(number) if test.op in ("<", ">=") else math.floor(number)]


def _integers(test: Comparison, numbers: Sequence[Any], dtype: np.dtype[Any]) -> Array | bool:
    wholes = _wholes(test, numbers, np.iinfo(dtype).min, np.iinfo(dtype).max)
    return wholes if isinstance(wholes, bool) else np.array(wholes, dtype)


def _floats(test: Comparison, values: Sequence[Any], dtype: np.dtype[Any]) -> Array:
    _numbers(test, values)  # It refuses any that is not one.
    with np.errstate(over="ignore"):
        return np.array(list(map(number_of, values)), dtype)


def _compared(test: Comparison, column: Array, literals: Array | bool) -> Array:
    if isinstance(literals, bool):
        return np.full(len(column), literals)
    if len(literals) == 1:
        return np.asarray(test.holds(column, literals[0]))
    return np.isin(column, literals)
