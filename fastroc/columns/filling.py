"""`fill=`: a value in place of a column's nulls."""

from typing import Any

import numpy as np
import pyarrow as pa

from fastroc._text import quoted
from fastroc._types import Array
from fastroc.columns import arrow
from fastroc.columns.categories import null_words
from fastroc.columns.fields import Field, Kind, Origin, or_null
from fastroc.columns.numeric import null_or_nan
from fastroc.columns.text.numbers import NumberStyle
from fastroc.columns.text.spellings import parse_number, python_value
from fastroc.errors import InputError


def with_fill(
    array: Any, value: Any, field: Field, origin: Origin, style: NumberStyle | None
) -> tuple[Any, Array]:
    """Return the filled array, and where it was null, NaN or, in untyped text, blank."""
    array, value = arrow.unwrapped(array), python_value(value)
    number = parse_number(value) if isinstance(value, str) else value
    if pa.types.is_null(array.type):
        is_number = isinstance(number, int | float) or field.kind is Kind.NUMBER
        array = array.cast(pa.float64() if is_number else pa.string())
    if style is not None and field.kind is Kind.NUMBER:
        column = style.parse(array, field, origin)
    elif arrow.number_type(array.type) is not None:
        column = arrow.numbers(array, field, origin)
    else:
        return _others_filled(array, value, field, origin, textual=style is not None)
    values = column.values
    if (holes := null_or_nan(column)) is None:
        holes = np.zeros(len(values), bool)
    try:
        with np.errstate(over="raise"):
            held = values.dtype.type(number)
    except (TypeError, ValueError, ArithmeticError):
        number = None
    if number is None or (values.dtype.kind != "f" and held.item() != number):
        raise _misfit(value, field, values.dtype)
    return arrow.from_numpy(np.where(holes, held, values)), holes


def _others_filled(
    array: Any, value: Any, field: Field, origin: Origin, *, textual: bool
) -> tuple[Any, Array]:
    import pyarrow.compute as pc

    if pa.types.is_nested(array.type):
        raise _misfit(value, field, array.type)
    order, array = arrow.order_of(array), arrow.unviewed(arrow.decoded(array))
    holes = arrow.nulls(array)
    if field.role in ("label", "predicted") and arrow.is_text(array.type):
        holes = null_words(arrow.categories(array, field, origin, textual=textual), [value])
    elif textual:  # Elsewhere, NA may be Namibia.
        holes = or_null(arrow.matches(array, r"^\s*$"), holes)
    holes = np.zeros(len(array), bool) if holes is None else holes
    try:
        held = arrow.from_strings([str(value)]).cast(array.type)
    except pa.ArrowException:
        raise _misfit(value, field, array.type) from None
    array = pc.if_else(arrow.from_numpy(holes), held[0], array)
    return array if order is None else arrow.in_order(array, order, held), holes


def _misfit(value: Any, field: Field, type_: Any) -> InputError:
    return InputError(
        f"The {field} holds {type_}, so it cannot be filled with {quoted(value)}. Give fill= "
        "(--fill) a value of the column's own type."
    )
