"""Find the outputs of multioutput data: the columns of a matrix, or the elements of lists."""

import contextlib
from typing import Any

import numpy as np

from fastroc.columns.devices import on_host
from fastroc.columns.fields import Allowance, Field, Kind, ShapeError
from fastroc.errors import InputError
from fastroc.readers import frames
from fastroc.readers.choosing import open_reader
from fastroc.readers.source import as_source, is_lake_table, is_paths
from fastroc.readers.sql import Query

_FOR_A_LOOK = Allowance(128 << 20, 1, None, 1 << 14)


def matrix_columns(given: Any, role: str) -> dict[int, Any]:
    """Return the columns of a matrix, or of a list of rows, by number."""
    if isinstance(given := on_host(given), list | tuple):
        for row, values in enumerate(given):
            if np.ndim(values) != 1 or len(values) != len(given[0]):
                raise InputError(
                    f"Row {row} of the {role} (counting from 0) is not a list as long as the "
                    "first. Every row needs one value per output."
                )
        return dict(enumerate(map(list, zip(*given, strict=True)))) or {0: []}
    matrix = np.asanyarray(given)
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise InputError(f"The {role} has shape {matrix.shape}. Give a column per output.")
    return dict(enumerate(matrix.T))


def list_width(name: str, role: str, data: Any) -> int | None:
    """Return the length of a list column's rows, or None if it is not a list column.

    A stream can be read only once, so its column is taken for a single output.
    """
    source = as_source(data)
    rows = source.data
    is_table = hasattr(rows, "__len__") or hasattr(rows, "count_rows") or is_lake_table(rows)
    is_table |= frames.library_of(rows) is not None
    if source.is_piped or not (is_paths(rows) or is_table or isinstance(rows, Query)):
        return None
    try:
        reader = open_reader([Field(role, Kind.SETS, name)], data)
    except ShapeError:
        return None
    with reader.opened(_FOR_A_LOOK) if source.on else contextlib.nullcontext():
        for load in (load for part in reader.parts for load in reader.read(part, 1 << 10)):
            for column in load().columns:
                if column.offsets is None:
                    return int(column.values.shape[1])
                lengths = np.diff(column.offsets)
                if column.null is not None:
                    lengths = lengths[~column.null]
                if len(lengths):
                    return int(lengths[0]) or None
    return None
