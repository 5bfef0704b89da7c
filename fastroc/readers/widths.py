"""Learn how long the lists of a column are, by reading it ahead of the job."""

from typing import Any

import numpy as np

from fastroc.columns.fields import Field, Kind
from fastroc.columns.nested import ShapeError
from fastroc.errors import InputError
from fastroc.readers.feed import as_source, is_paths, open_reader


def list_width(name: str, role: str, data: Any) -> int | None:
    """Return the one length of a list column's rows, or None if it is not a list column."""
    source = as_source(data).data
    if not (is_paths(source) or hasattr(source, "__len__") or hasattr(source, "count_rows")) or (
        isinstance(source, str) and source == "-"
    ):
        raise InputError(f"A stream can be read only once: name each output, as in '{name}[0]'.")
    field = Field(role, Kind.SETS, name)
    try:
        reader = open_reader([field], data)
    except ShapeError:
        return None
    width = None
    for part in reader.parts:
        for load in reader.read(part, 1 << 14):
            raw = load()
            for column in raw.columns:
                if column.offsets is None:
                    return int(column.values.shape[1])
                rows = np.arange(raw.rows) if column.null is None else np.flatnonzero(~column.null)
                lengths = np.diff(column.offsets)[rows]
                width = int(lengths[0]) if width is None and len(rows) else width
                if (lengths != width).any():
                    at = (lengths != width).argmax()
                    what = f"a list of length {lengths[at]}, where others have {width},"
                    raise raw.origin.fault(field, rows[at], what, "Give one value per output.")
    return width or None
