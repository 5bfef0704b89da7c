"""Find the outputs of multioutput data: the columns of a matrix, or the elements of lists."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fastroc._output import replacing
from fastroc._private_folder import PrivateFolder
from fastroc.columns.devices import on_host
from fastroc.columns.fields import Allowance, Field, Kind, ShapeError
from fastroc.errors import InputError
from fastroc.readers.choosing import open_reader
from fastroc.readers.formats.opening import reading
from fastroc.readers.paths.listing import list_files
from fastroc.readers.paths.streams import open_bytes
from fastroc.readers.source import Source, as_source, is_lake_table, is_paths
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


@contextlib.contextmanager
def copied(data: Any) -> Iterator[Source]:
    """Give the same data with each pipe copied to a temporary file."""
    source, paths = as_source(data), []
    with contextlib.closing(PrivateFolder()) as folder:
        for k, file in enumerate(list_files(source.data, source.filesystem)):
            paths.append(
                file.path if file.stamp else os.path.join(folder.path, f"copy {k} of a pipe")
            )
            if not file.stamp:
                with reading(file), replacing(paths[-1]) as copy:
                    shutil.copyfileobj(open_bytes(file)[0], copy, 1 << 20)
        yield replace(source, data=paths)


def list_width(name: str, role: str, data: Any) -> int | None:
    """Return the length of a list column's rows, or None if it is not a list column.

    A stream can be read only once, so its column is taken for a single output.
    """
    rows = as_source(data).data
    is_table = hasattr(rows, "__len__") or hasattr(rows, "count_rows") or is_lake_table(rows)
    if as_source(data).is_piped or not (is_paths(rows) or is_table or isinstance(rows, Query)):
        return None
    try:
        reader = open_reader([Field(role, Kind.SETS, name)], data)
    except ShapeError:
        return None
    with reader.opened(_FOR_A_LOOK) if as_source(data).on else contextlib.nullcontext():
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
