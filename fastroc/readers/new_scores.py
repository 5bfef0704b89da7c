"""Check the scores that a rule, or a calibration, is asked about."""

from typing import Any

import numpy as np

from fastroc._types import Array
from fastroc.columns.decoders import Scores
from fastroc.columns.devices import on_host
from fastroc.columns.tensors import flattened, is_image
from fastroc.readers.array_reader import ArrayReader

ByModel = dict[str | None, Array]


def checked_scores(given: dict[str | None, Any]) -> tuple[ByModel, tuple[int, ...]]:
    """Return each model's scores as a flat array, the first's under None too; and their shape."""
    first, shape = next(iter(given.values())), (-1,)
    if is_image(first) or np.isscalar(first) or getattr(first, "ndim", None) == 0:
        shape = tuple(first.shape) if hasattr(first, "shape") else np.shape(on_host(first))
        given = dict(zip(given, flattened(*given.values()), strict=True))
    decoders = [Scores(column, f"score {m!r}" if m else "score") for m, column in given.items()]
    reader = ArrayReader([decoder.field for decoder in decoders])
    columns = [np.empty(0)] * len(decoders)
    for load in reader.read(None, reader.rows or 1):
        raw = load()
        columns = [column.values for column in raw.columns]
        for decoder, column in zip(decoders, raw.columns, strict=True):
            if (holes := decoder.missing(column)) is not None:
                way_out = "Nothing can be said of a row without a score: fill it in or remove it."
                raise raw.origin.fault(decoder.field, int(holes.argmax()), "NaN or null", way_out)
    return {None: columns[0], **dict(zip(given, columns, strict=True))}, shape
