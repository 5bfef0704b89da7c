"""Check the scores that a rule, or a calibration, is asked about."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastroc._types import Array
from fastroc.columns.batch import joined
from fastroc.columns.decoders import Decoder, Scores
from fastroc.columns.devices import on_host
from fastroc.columns.fields import Allowance
from fastroc.columns.tensors import flattened, is_image
from fastroc.errors import InputError
from fastroc.readers.array_reader import ArrayReader
from fastroc.readers.feed import Feed
from fastroc.readers.inputs import Inputs
from fastroc.readers.source import as_source

ByModel = dict[str | None, Array]

_NO_SCORE = "Nothing can be said of a row without a score: fill it in or remove it."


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
                raise raw.origin.fault(decoder.field, int(holes.argmax()), "NaN or null", _NO_SCORE)
    return {None: columns[0], **dict(zip(given, columns, strict=True))}, shape


def scores_in(
    data: Any, scores: Sequence[Decoder], keys: Sequence[Decoder], allowance: Allowance
) -> list[Array]:
    """Read whole columns of a frame, a mapping or files, in the order of their rows."""
    if as_source(data).join is not None:
        raise InputError("A join keeps no order of rows. Join first, and predict on the result.")
    feed = Feed(Inputs(data), key=keys, score=scores)
    feed.missing_hint, reader = _NO_SCORE, feed.reader
    with reader.opened(allowance):
        loads = (load for part in reader.parts for load in reader.read(part, allowance.batch_rows))
        batches = [batch for k, load in enumerate(loads) if (batch := feed.check(load(), (0, k)))]
    return joined(batches).scores if batches else [np.empty(0)] * len(scores)
