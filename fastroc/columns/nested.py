"""Reach inside Arrow's lists, structs and maps, and Spark's vectors, to read any field."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from fastroc._text import listing, quoted
from fastroc._types import Array
from fastroc.columns import arrow
from fastroc.columns.categories import among, distinct
from fastroc.columns.fields import (
    Column,
    Field,
    Kind,
    Origin,
    ShapeError,
    and_not_null,
    offsets_of,
    or_null,
)
from fastroc.columns.numeric import common_type
from fastroc.columns.times.durations import as_numbers
from fastroc.columns.times.instants import tick_of
from fastroc.columns.times.periods import periods
from fastroc.errors import InputError

WIDEST_LIST = 100_000

_T = pa.types
_VECTOR_FIELDS = ["type", "size", "indices", "values"]


def item_type(type_: Any) -> Any:
    """Return the type of a map's items; None for any other type.

    A list of {label, score} is a map. It is mostly sorted by score, so a position means nothing.
    """
    if _T.is_map(type_):
        return type_.item_type
    entry = getattr(type_, "value_type", pa.null())
    is_map = _T.is_struct(entry) and sorted(child.name for child in entry) == ["label", "score"]
    return entry.field("score").type if is_map else None


def element_type(type_: Any) -> Any:
    """Return the type of the elements of a list or Spark vector; None for any other type."""
    if item_type(type_ := arrow.value_type(type_)) is not None:
        return None
    if _is_vector(type_):
        type_ = type_.field("values").type
    if _T.is_list(type_) or _T.is_large_list(type_) or _T.is_fixed_size_list(type_):
        return type_.value_type
    return type_ if _T.is_null(type_) else None


def type_at(type_: Any, steps: tuple[str | int, ...], field: Field, source: str) -> Any:
    """Return the type that `steps` lead to, or explain why they lead nowhere."""
    for step in steps:
        type_ = arrow.value_type(type_)
        keys = [child.name for child in type_] if _T.is_struct(type_) else []
        if isinstance(step, int) and element_type(type_) is not None:
            type_ = element_type(type_)
        elif keys.count(str(step)) == 1:
            type_ = type_.field(str(step)).type
        elif item_type(type_) is not None:
            type_ = item_type(type_)
        elif not _T.is_null(type_):
            holds = f"the fields {listing(keys)}" if keys else str(type_)
            raise InputError(
                f"The {field} is not in {source}: {quoted(step)} picks nothing from a column that "
                f"holds {holds}. Use name[i] for a list or vector, or name.key for a struct, a "
                "map or a list of {label, score}."
            )
    return type_


def typed_steps(type_: Any, steps: tuple[str | int, ...], field: Field) -> list[str | int]:
    """Return sound steps with numbers only for positions: the 1 of name[1] may be a map's key."""
    return [
        str(step) if element_type(type_at(type_, steps[:k], field, "")) is None else step
        for k, step in enumerate(steps)
    ]


def checked_type(type_: Any, field: Field, source: str) -> np.dtype[Any] | None:
    """Refuse a type that cannot serve the field. Return its NumPy type if it must be numeric."""
    many = field.kind in (Kind.MATRIX, Kind.SETS)
    leaf = element_type(type_) if many else type_
    is_map = item_type(type_) is not None
    if many and leaf is None and (is_map or _T.is_struct(type_)):
        leaves = [item_type(type_)] if is_map else [child.type for child in type_]
        dtypes = [dtype for dtype in map(arrow.number_type, leaves) if dtype is not None]
        if dtypes and len(dtypes) == len(leaves):
            return common_type(dtypes)
    if field.kind in (Kind.NUMBER, Kind.MATRIX):
        if leaf is not None and (dtype := arrow.number_type(leaf)) is not None:
            return dtype
    elif leaf is not None and not _T.is_nested(arrow.value_type(leaf)):
        return None
    name = field.spec if isinstance(field.spec, str) else field.role
    if many:
        way_out = "Give a list or vector column, or one column per class."
    elif element_type(type_) is not None:
        way_out = f"Pick one element, as in {quoted(f'{name}[1]')}."
    elif is_map:
        way_out = f"Pick one key, as in {quoted(f'{name}[1]')} or {quoted(f'{name}.cat')}."
    elif _T.is_struct(type_) and len(type_):
        way_out = f"Pick one field, as in {quoted(f'{name}.{type_[0].name}')}."
    else:
        way_out = "Choose another column, or cast this one to numbers."
    raise ShapeError(
        f"The {field} of {source} holds {str(type_)[:80]}, not {field.kind.value}. {way_out}"
    )


def follow(array: Any, steps: tuple[str | int, ...], field: Field, origin: Origin) -> Any:
    """Return the array that `steps` lead to. Nulls on the way make null values."""
    for step in steps:
        array = arrow.unwrapped(array)
        if _T.is_null(array.type):
            break
        if item_type(array.type) is not None:
            array = _under_key(array, step, field, origin)
        elif isinstance(step, str) or element_type(array.type) is None:
            array = array.flatten()[array.type.get_field_index(str(step))]
        else:
            array = _element(array, step, field, origin)
    return array


def to_column(array: Any, field: Field, origin: Origin, *, textual: bool = False) -> Column:
    """Read an array of a type that `checked_type` has accepted."""
    if field.kind is Kind.NUMBER:
        return arrow.numbers(array, field, origin)
    if field.kind in (Kind.MATRIX, Kind.SETS) and element_type(array.type) is None:
        return _keyed_matrix(arrow.unwrapped(array), field, origin)
    if field.kind is Kind.MATRIX:
        return _matrix(arrow.unwrapped(array), field, origin)
    if field.kind is Kind.SETS:
        items, offsets, null = _lists(arrow.unwrapped(array))
        rows = np.repeat(np.arange(len(array)), np.diff(offsets))
        column = arrow.categories(items, field, origin.of_items(rows), textual=textual)
        if column.null is not None:
            null = or_null(np.bincount(rows[column.null], minlength=len(array)) > 0, null)
        return replace(column, null=null, offsets=offsets, holes=column.null)
    if field.role == "over" and tick_of(arrow.value_type(array.type)):
        return periods(array, "hour", field, origin)  # A scan then chooses how many to join.
    if field.role == "over" and _T.is_temporal(arrow.value_type(array.type)):
        return as_numbers(array)
    return arrow.categories(array, field, origin, textual=textual)


def _is_vector(type_: Any) -> bool:
    return bool(_T.is_struct(type_)) and [child.name for child in type_] == _VECTOR_FIELDS


def _lists(array: Any) -> tuple[Any, Array, Array | None]:
    """Return a list array's items, each row's offset into them, and its nulls, which are empty."""
    null = arrow.nulls(array)
    if _T.is_null(array.type) or not len(array):
        return pa.nulls(0), np.zeros(len(array) + 1, np.int64), null
    if _T.is_fixed_size_list(array.type):
        bounds = (array.offset + np.arange(len(array) + 1)) * array.type.list_size
    else:
        bounds = arrow.view(array.offsets)
    if null is None:
        items = array.values.slice(int(bounds[0]), int(bounds[-1] - bounds[0]))
        return items, bounds.astype(np.int64) - bounds[0], None
    return array.flatten(), offsets_of(np.where(null, 0, np.diff(bounds))), null


def _entries(array: Any, field: Field, origin: Origin) -> tuple[Any, Array, Array, Array, Any]:
    """Return (items, their rows, their positions, each row's length, nulls) of Spark vectors."""
    kind, size, indices, values = array.flatten()
    items, offsets, null = _lists(values)
    stored = np.diff(offsets)
    sparse = and_not_null(arrow.view(kind) == 0, null)
    listed, index_offsets, _ = _lists(indices)
    lengths = np.where(sparse, arrow.view(size), stored)
    rows = np.repeat(np.arange(len(array)), stored)
    positions = np.arange(len(rows)) - offsets[rows]
    broken = np.diff(index_offsets) != np.where(sparse, stored, 0)
    if not broken.any():
        positions[sparse[rows]] = arrow.view(listed)
        broken[rows[(positions < 0) | (positions >= lengths[rows])]] = True
    what = "a vector whose indices do not match its values"
    origin.refuse(field, broken, what, "Write the file again.")
    return items, rows, positions, lengths, null


def _element(array: Any, index: int, field: Field, origin: Origin) -> Any:
    vector = _is_vector(array.type)
    if vector:
        items, rows, positions, lengths, null = _entries(array, field, origin)
    else:
        items, offsets, null = _lists(array)
        lengths = np.diff(offsets)
    short = and_not_null(lengths <= index, null)
    if short.any():
        row = int(short.argmax())
        what = f"a list of length {lengths[row]}, with no element {index},"
        raise origin.fault(field, row, what, "Elements count from 0.")
    if not vector:
        if not len(items):
            return pa.nulls(len(array))
        return items.take(arrow.from_numpy(offsets[:-1] + index, null))
    hit = positions == index
    column = _spread(arrow.numbers(items, field, origin).select(hit), rows[hit], len(array))
    if column.null is not None:
        null = or_null(column.null, null)
    return arrow.from_numpy(column.values, null)


def _map_entries(array: Any, field: Field, origin: Origin) -> tuple[Column, Any, Array]:
    """Return a map column's keys and items, and the row of each."""
    is_list = not _T.is_map(array.type)
    entries, offsets, _ = _lists(array if is_list else array.view(pa.list_(array.type.field(0))))
    keys, items = entries.flatten() if len(entries) else (entries, entries)
    if is_list and len(entries) and entries.type.field(0).name == "score":
        keys, items = items, keys
    rows = np.arange(len(array)).repeat(np.diff(offsets))
    return arrow.categories(keys, field, origin.of_items(rows)), items, rows


def _under_key(array: Any, key: str | int, field: Field, origin: Origin) -> Any:
    keys, items, rows = _map_entries(array, field, origin)
    hits = np.flatnonzero(among(keys, [key]))
    counts = np.bincount(rows[hits], minlength=len(array))
    places = np.zeros(len(array), np.int64)
    if (counts > 1).any():
        what = f"the key {quoted(key)} twice"
        raise origin.fault(field, int(counts.argmax()), what, "Keep one of the two.")
    places[rows[hits]] = hits
    return items.take(arrow.from_numpy(places, counts == 0)) if len(hits) else pa.nulls(len(array))


def _keyed_matrix(array: Any, field: Field, origin: Origin) -> Column:
    """Read a struct or a map as a matrix with a column for each key."""
    if _T.is_struct(array.type):
        keys = [child.name for child in array.type]
        columns = [arrow.numbers(part, field, origin) for part in array.flatten()]
        values = np.stack([column.values for column in columns], axis=1)
        if all(column.null is None for column in columns):
            return Column(values, keys=keys)
        none = np.zeros(len(array), bool)
        masks = [none if column.null is None else column.null for column in columns]
        return Column(values, np.logical_or.reduce(masks), holes=np.stack(masks, axis=1), keys=keys)
    named, items, rows = _map_entries(array, field, origin)
    places, keys = distinct(named, len(rows))
    null, width = arrow.nulls(array), len(keys)
    odd = and_not_null(np.bincount(rows, minlength=len(array)) != width, null)
    if not odd.any():
        cells = rows * width + places
        odd[np.flatnonzero(np.bincount(cells) > 1) // max(width, 1)] = True
    if odd.any():
        what = f"a map that does not have each of the keys {listing(keys)} once"
        raise origin.fault(field, int(odd.argmax()), what, "Every row needs one score per class.")
    column = _spread(arrow.numbers(items, field, origin.of_items(rows)), cells, len(array) * width)
    if column.null is not None:
        null = or_null(np.asarray(column.null.reshape(-1, width).any(axis=1)), null)
    return Column(column.values.reshape(len(array), width), null, keys=keys)


def _spread(column: Column, places: Array, size: int) -> Column:
    """Put a sparse vector's values in their places, among the zeros that it leaves out."""
    values, null = np.zeros(size, column.values.dtype), None
    values[places] = column.values
    if column.null is not None:
        null = np.zeros(size, bool)
        null[places] = column.null
    return Column(values, null)


def _matrix(array: Any, field: Field, origin: Origin) -> Column:
    rows = None
    if _is_vector(array.type):
        items, rows, positions, lengths, null = _entries(array, field, origin)
    else:
        items, offsets, null = _lists(array)
        lengths = np.diff(offsets)
    present = np.ones(len(array), bool) if null is None else ~null
    width = max(int(lengths[present.argmax()]), 0) if present.any() else 0
    ragged = present & ((lengths != width) | (lengths > WIDEST_LIST))
    if ragged.any():
        row = int(ragged.argmax())
        limit = f"the limit is {WIDEST_LIST:,}" if width > WIDEST_LIST else f"others have {width}"
        what = f"a list of length {lengths[row]:,}, where {limit},"
        raise origin.fault(field, row, what, "Every row needs one value per class.")
    if _T.is_decimal(items.type):  # Only decimals can be refused item by item.
        origin = origin.of_items(np.flatnonzero(present).repeat(width))
    column = arrow.numbers(items, field, origin)
    if rows is not None:
        column = _spread(column, rows * width + positions, len(array) * width)
    elif null is not None:
        column = _spread(column, np.flatnonzero(present.repeat(width)), len(array) * width)
    shape = (len(array), width)
    if column.null is None:
        return Column(column.values.reshape(shape), null)
    holes = column.null.reshape(shape)
    null = or_null(np.asarray(holes.any(axis=1)), null)
    return Column(column.values.reshape(shape), null, holes=holes)
