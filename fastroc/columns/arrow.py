"""View Arrow arrays as NumPy columns.

Buffers are read directly, because `to_numpy` and `pa.array` import pandas where it is
installed, which takes longer than scoring ten million rows.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fastroc._types import Array
from fastroc.columns.fields import Column, Field, Kind, Origin, or_null
from fastroc.columns.numeric import EXACT_INTEGERS, native

_T = pa.types
_PLAIN_NUMBERS = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
_NUMBER_TYPES = {pa.from_numpy_dtype(dtype).id: dtype for dtype in map(np.dtype, _PLAIN_NUMBERS)}
_STRINGS = [pa.string(), pa.large_string(), pa.string_view()]
_BYTES = [pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(length=1)]
_TEXT_TYPES = {type_.id for type_ in _STRINGS + _BYTES}


def is_text(type_: Any) -> bool:
    """Say whether an Arrow type holds strings or bytes, dictionary-encoded or not."""
    return value_type(type_).id in _TEXT_TYPES


def value_type(type_: Any) -> Any:
    """Return an Arrow type without its dictionary or extension wrapping."""
    if isinstance(type_, pa.BaseExtensionType):
        return value_type(type_.storage_type)
    return value_type(type_.value_type) if _T.is_dictionary(type_) else type_


def number_type(type_: Any) -> np.dtype[Any] | None:
    """Return the NumPy type that an Arrow type's numbers are read as, or None if it has none."""
    type_ = value_type(type_)
    if _T.is_decimal(type_):
        return np.dtype("i8" if type_.scale == 0 else "f8")
    return np.dtype(bool) if _T.is_null(type_) else _NUMBER_TYPES.get(type_.id)


def unwrapped(array: Any) -> Any:
    """Return one plain array for a chunked or extension array."""
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    return array.storage if isinstance(array, pa.ExtensionArray) else array


def decoded(array: Any) -> Any:
    """As `unwrapped`, with a dictionary's values in place of their indices."""
    array = unwrapped(array)
    return unviewed(array.dictionary).take(array.indices) if _T.is_dictionary(array.type) else array


def nulls(array: Any) -> Array | None:
    """Return where an array is null, or None if nowhere."""
    if not array.null_count:
        return None
    return np.ones(len(array), bool) if _T.is_null(array.type) else ~_bits(array, 0)


def view(array: Any) -> Array:
    """Return the values of a boolean, integer or float array, whatever its nulls hide."""
    dtype = number_type(array.type)
    assert dtype is not None
    if not len(array) or _T.is_null(array.type):
        return np.zeros(len(array), dtype)
    if dtype.kind == "b":
        return _bits(array, 1)
    start = array.offset * dtype.itemsize
    return native(np.frombuffer(array.buffers()[1], dtype, len(array), start))


def from_numpy(values: Array, null: Array | None = None) -> Any:
    """Wrap a numeric or boolean array as an Arrow one."""
    values = native(values)
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    valid = None if null is None else pa.py_buffer(np.packbits(~null, bitorder="little"))
    type_ = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(type_, len(values), [valid, pa.py_buffer(data)])


def from_strings(strings: Sequence[str | None]) -> Any:
    """Build an Arrow array of strings."""
    encoded = [(text or "").encode(errors="backslashreplace") for text in strings]
    offsets = np.cumsum([0, *map(len, encoded)]).astype(np.int32)
    valid = np.packbits(np.array([text is not None for text in strings], bool), bitorder="little")
    buffers = [pa.py_buffer(buffer) for buffer in (valid, offsets, b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def blanked(array: Any, null: Array) -> Any:
    """Return an array with nulls where `null` is true."""
    return array.take(from_numpy(np.arange(len(array)), null))


def longest(text: Any) -> int:
    """Return the bytes in the longest of some strings."""
    import pyarrow.compute as pc

    return int(pc.max(pc.binary_length(unviewed(text))).as_py() or 0)


def bytes_of(text: Any) -> tuple[Array, Array]:
    """Return the bytes of some strings, and where each starts, followed by the end."""
    if text.type not in (pa.string(), pa.binary()):
        text = text.cast(pa.large_binary())
    _, ends, data = text.buffers()
    wide = np.dtype("i8" if text.type == pa.large_binary() else "i4")
    offsets = np.frombuffer(ends, wide, len(text) + 1, text.offset * wide.itemsize)
    return np.frombuffer(data or b"", np.uint8), offsets


def matches(text: Any, pattern: str) -> Array:
    """Return where a regular expression is found in an array of strings."""
    import pyarrow.compute as pc

    return view(pc.match_substring_regex(text, pattern))


def reader_of(text: bytes) -> Any:
    """Return a reader of Arrow's own copy of some lines, with a line end added.

    Arrow's threads may let go of their input after Python has shut down, which aborts the
    process if Python owns it.
    """
    buffer = pa.allocate_buffer(len(text) + 1)
    copy = np.frombuffer(buffer, np.uint8)
    copy[:-1], copy[-1] = np.frombuffer(text, np.uint8), ord("\n")
    return pa.BufferReader(buffer)


def repeated(value: Any, count: int) -> Any:
    """Repeat an array of one value: text as a dictionary, which takes less to read."""
    indices = from_numpy(np.zeros(count, np.int8))
    if not is_text(value.type):
        return value.take(indices)
    return pa.DictionaryArray.from_arrays(indices, value, safe=False)


def numbers(array: Any, field: Field, origin: Origin) -> Column:
    """Read an array whose type has a `number_type`."""
    array = decoded(array)
    null = nulls(array)
    if _T.is_decimal(array.type):
        return Column(_decimals(array, null, field, origin), null)
    return Column(view(array), null)


def categories(array: Any, field: Field, origin: Origin, *, textual: bool = False) -> Column:
    """Read plain values of any type: numbers as they are, the rest as indices into `names`."""
    array = unwrapped(array)
    if number_type(array.type) is not None:
        return numbers(array, field, origin)
    if not _T.is_dictionary(array.type):
        if field.kind is Kind.ID:
            return Column(np.arange(len(array)), nulls(array), unviewed(array), textual)
        array = unviewed(array).dictionary_encode()
    names = unviewed(array.dictionary)
    indices = view(array.indices)
    null = nulls(array.indices)
    names.validate(full=True)  # Parquet's reader does not check that text is UTF-8.
    if not len(names):
        names = from_strings([None])
    if null is not None:
        indices = np.where(null, 0, indices)
    null_names = nulls(names)
    if null_names is not None and (marked := null_names[indices]).any():
        null = or_null(marked, null)
    return Column(indices, null, names, textual, is_ordered=array.type.ordered)


def order_of(array: Any) -> Any:
    """Return the categories of an ordered dictionary array, or None for any other."""
    is_ordered = _T.is_dictionary(array.type) and array.type.ordered and len(array.dictionary)
    return array.dictionary if is_ordered else None


def in_order(array: Any, *orders: Any) -> Any:
    """Make plain values an ordered dictionary array, whose first categories are those given."""
    encoded = pa.concat_arrays([a.cast(array.type) for a in (*orders, array)]).dictionary_encode()
    indices = encoded.indices[len(encoded) - len(array) :]
    return pa.DictionaryArray.from_arrays(indices, encoded.dictionary, ordered=True)


def unviewed(array: Any) -> Any:
    """Cast away the view types, which Polars exports and few of Arrow's functions take."""
    if _T.is_string_view(array.type):
        return array.cast(pa.large_string())
    return array.cast(pa.large_binary()) if _T.is_binary_view(array.type) else array


def _bits(array: Any, buffer: int) -> Array:
    packed = np.frombuffer(array.buffers()[buffer], np.uint8)[array.offset // 8 :]
    skip = array.offset % 8
    return np.unpackbits(packed, count=skip + len(array), bitorder="little")[skip:].view(bool)


def _decimals(array: Any, null: Array | None, field: Field, origin: Origin) -> Array:
    """Whole decimals become int64; others the nearest float64, which Arrow's own cast misses."""
    scale = array.type.scale
    if not len(array):
        return np.zeros(0, number_type(array.type))
    if array.type.byte_width < 16:
        array = array.cast(pa.decimal128(38, scale))
    width = array.type.byte_width // 8
    words = np.frombuffer(array.buffers()[1], "<i8", len(array) * width, array.offset * width * 8)
    words = words.reshape(-1, width)
    if null is not None:
        words = np.where(null[:, None], 0, words)
    digits = words[:, 0].copy()
    wide = (words[:, 1:] != digits[:, None] >> 63).any(axis=1)
    if scale == 0:
        way_out = "Cast the column to a string or a float first."
        origin.refuse(field, wide, "a decimal beyond 64 bits", way_out)
        return digits
    if 0 < scale <= 22 and not wide.any() and np.abs(digits / 1.0).max() < EXACT_INTEGERS / 2:
        return np.asarray(digits / 10.0**scale)  # Both are exact: one rounding.
    values = view(array.cast(pa.string()).cast(pa.float64()))
    values = values if null is None else np.where(null, 0.0, values)
    if field.role not in ("weight", "value"):  # Those are only added up, so a tie does no harm.
        what = (
            "a decimal with more digits than float64 holds, so that it cannot tell it from others,"
        )
        way_out = "Cast it to double, as with --sql, or scale it to 64-bit integers."
        origin.refuse(field, ~_came_from_floats(array, values, words), what, way_out)
    return values


def _came_from_floats(decimals: Any, floats: Array, words: Array) -> Array:
    """Say which decimals are what a writer makes of their floats. Those tie only if the floats do.

    A writer takes a float's shortest text, or its exact value, or multiplies it by the scale.
    """
    import pyarrow.compute as pc

    with np.errstate(over="ignore"):
        scaled = np.rint(floats * 10.0**decimals.type.scale)
    ways = [
        (from_numpy(floats).cast(pa.string()), decimals),
        (from_numpy(floats), decimals),
        (from_numpy(scaled), decimals.view(_whole_type(decimals.type))),
    ]
    is_made = np.asarray(~words.any(axis=1))  # Zeros, and nulls.
    for made, wanted in ways:
        if not is_made.all():
            is_made |= view(pc.equal(made.cast(wanted.type, safe=False), wanted))
    return is_made


def _whole_type(type_: Any) -> Any:
    return (pa.decimal128 if type_.byte_width == 16 else pa.decimal256)(type_.precision, 0)
