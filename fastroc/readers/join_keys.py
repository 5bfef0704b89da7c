"""The keys of a join: two types are compared exactly, or not at all."""

import bisect
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastroc._text import quoted
from fastroc.columns import arrow
from fastroc.columns.fields import Field, Origin, or_null
from fastroc.columns.numeric import may_be_rounded
from fastroc.columns.text.tidying import plainly_spelt, without_points
from fastroc.errors import InputError

_T = pa.types
_UNITS = ["s", "ms", "us", "ns"]
_TIME = r"^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(?:\.0*|(\.\d*[1-9])0*)?$"


def key_types(name: str, left: Any, right: Any) -> tuple[Any, Any]:
    """Return the type that each side is to be cast to."""
    if _T.is_null(left):
        left = right
    elif _T.is_null(right):
        right = left
    if _T.is_integer(left) and _T.is_integer(right):
        return left, right  # DuckDB compares these exactly, signed or not.
    for a, b in ((left, right), (right, left)):
        is_whole = _T.is_integer(a) or (_T.is_decimal(a) and a.scale == 0)
        if a == b or (arrow.is_text(a) and arrow.is_text(b)):
            common = pa.large_binary() if arrow.is_text(a) else a
        elif is_whole and (arrow.is_text(b) or arrow.number_type(b) is not None):
            common = a if a == pa.uint64() or _T.is_decimal(a) else pa.int64()
        elif _T.is_timestamp(a) and _T.is_timestamp(b) and bool(a.tz) == bool(b.tz):
            common = pa.timestamp(max(a.unit, b.unit, key=_UNITS.index), a.tz)
        elif _T.is_temporal(a) and (arrow.is_text(b) or (_T.is_date(a) and _T.is_date(b))):
            common = a
        else:
            continue
        return common, common
    raise InputError(
        f"The key {quoted(name)} holds {left} on one side of the join and {right} on the other, "
        "which cannot be compared exactly. Give both one type, as with a cast in --sql."
    )


def as_key(array: Any, type_: Any, field: Field, origin: Origin, *, respelt: bool) -> Any:
    """Cast keys, refusing any that the cast would change.

    Where a side is untyped text, numbers, times, spaces and accents are `respelt` in one way.
    """
    if _T.is_floating(array.type):
        values = arrow.view(array)
        null = or_null(np.isnan(values), arrow.nulls(array))
        what, way_out = f"a value too large for {array.type}", "Store ids as integers or text."
        origin.refuse(field, may_be_rounded(values) & ~null, what, way_out)
        array = arrow.blanked(array, null)
    if respelt and _T.is_large_string(array.type):
        array = plainly_spelt(array)
    is_spelt = arrow.is_text(array.type) and arrow.number_type(type_) is not None
    if is_spelt or (respelt and arrow.is_text(array.type) and arrow.is_text(type_)):
        array = without_points(array)
        if pc.any(pc.match_substring(array, ":")).as_py():
            array = pc.replace_substring_regex(array, _TIME, r"\1 \2\3")

    def cast(values: Any) -> Any:
        try:
            found = values.cast(type_)
        except pa.ArrowInvalid:
            return None
        return None if is_spelt and not found.cast(values.type).equals(values) else found

    if (keys := cast(array)) is not None:
        return keys
    # Arrow does not say where a cast failed, so find the shortest start that fails.
    row = bisect.bisect(range(len(array)), False, key=lambda k: cast(array[: k + 1]) is None)
    what = (
        f"{quoted(array[row].as_py())}, which is not exactly a value of the other side's {type_},"
    )
    raise origin.fault(field, row, what, "Write both sides' keys in one way.")
