"""A job's input: a reader, and the decoders that check what it reads."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastroc._text import quoted
from fastroc._types import Array
from fastroc.columns.decoders import Decoder
from fastroc.columns.fields import Column, Field, RawBatch, Reader
from fastroc.columns.labels import BinaryLabels
from fastroc.errors import InputError
from fastroc.readers.arrays import ArrayReader
from fastroc.readers.names import resolve
from fastroc.readers.source import Source

DROP_HINT = 'Fill those rows in, or leave them out with missing="drop" (--drop-missing).'


@dataclass(frozen=True, slots=True)
class Batch:
    """Checked columns, one per decoder; none if no row is left.

    `lost` has the dropped rows of each decoder that keeps nulls.
    """

    columns: list[Array]
    rows: int
    dropped: int = 0
    lost: Sequence[Array] = ()


class Feed:
    """Opens an input and checks its batches."""

    def __init__(self, decoders: Sequence[Decoder], data: Any, missing: str) -> None:
        check_missing(missing)
        self.decoders = decoders
        self._drop = missing == "drop"
        self.reader = open_reader([decoder.field for decoder in decoders], data)
        for decoder, dtype in zip(decoders, self.reader.dtypes, strict=True):
            if dtype is not None:
                decoder.dtype = dtype

    def check(self, raw: RawBatch, position: tuple[int, int]) -> Batch:
        """Refuse or drop rows with a missing value, and decode the rest."""
        if not raw.rows:
            return Batch([], 0)
        pairs = list(zip(self.decoders, raw.columns, strict=True))
        holes = [
            (int(mask.argmax()), k, mask)
            for k, (decoder, column) in enumerate(pairs)
            if not decoder.keeps_nulls
            and (mask := decoder.missing(column)) is not None
            and mask.any()
        ]
        if not holes:
            return Batch([d.decode(column, raw.origin, position) for d, column in pairs], raw.rows)
        if not self._drop:
            row, k, _ = min(holes, key=lambda hole: hole[:2])
            raise raw.origin.fault(pairs[k][0].field, row, _hole(pairs[k][1], row), DROP_HINT)
        gone = np.logical_or.reduce([mask for _, _, mask in holes])
        keep, dropped = ~gone, int(np.count_nonzero(gone))
        lost = [d.decode(c.select(gone), raw.origin, position) for d, c in pairs if d.keeps_nulls]
        if dropped == raw.rows:
            return Batch([], 0, dropped, lost)
        origin = raw.origin.select(keep)
        columns = [d.decode(column.select(keep), origin, position) for d, column in pairs]
        return Batch(columns, raw.rows - dropped, dropped, lost)

    def check_labels(self) -> None:
        """Once all threads have stopped, refuse bad labels as one thread would have."""
        for decoder in self.decoders:
            if isinstance(decoder, BinaryLabels) and (found := decoder.error()):
                raise InputError(str(found)) from None

    def no_rows(self, dropped: int, read: int) -> InputError:
        """Return the error for an input with nothing to score."""
        if dropped:
            why = f"all {dropped:,} rows have a missing value. Check the columns that you named"
        elif read or getattr(self.reader, "filtered", False):
            why = "none meets the where conditions. Check their values and letter case"
        else:
            why = "it is empty. Check the step that produced it"
        return InputError(f"There are no rows to score in {self.reader.name}: {why}.")


def check_missing(missing: str) -> None:
    """Refuse an unknown policy for missing values."""
    if missing not in ("raise", "drop"):
        raise InputError(f'missing must be "raise" or "drop", not {quoted(missing)}.')


def as_source(data: Any) -> Source:
    """Wrap plain data in a `Source` with no options."""
    return data if isinstance(data, Source) else Source(data)


def is_paths(data: Any) -> bool:
    """Say whether `data` is a path or a list of paths."""
    items = data if isinstance(data, list | tuple) else [data]
    return all(isinstance(item, str | os.PathLike) for item in items)


def open_reader(fields: Sequence[Field], data: Any) -> Reader:
    """Return the reader for a `data=` argument."""
    if data is None:
        return ArrayReader(fields)
    for field in fields:
        if not isinstance(field.spec, str):
            raise InputError(
                f"With data=, the {field.role} must be a column name, not a value of type "
                f"{type(field.spec).__name__}. Pass names with data=, or arrays without it."
            )
    if isinstance(data, Mapping):
        names = [str(name) for name in data]
        picks = [resolve(field, names, "the data") for field in fields]
        if not any(pick.steps for pick in picks):
            return ArrayReader([replace(field, spec=data[field.spec]) for field in fields])
    source = as_source(data)
    if is_paths(source.data):
        from fastroc.readers.files import FileReader

        return FileReader(source, fields)
    from fastroc.readers.tables import TableReader

    return TableReader(source, fields)


def _hole(column: Column, row: int) -> str:
    if column.names is None and not (column.null is not None and column.null[row]):
        return "NaN"
    return "a missing value (null)"
