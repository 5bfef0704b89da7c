"""Check a field's raw values and turn them into what the engine takes."""

from typing import Any

import numpy as np

from fastroc._types import Array
from fastroc.columns.fields import Column, Field, Kind, Origin
from fastroc.columns.numeric import contains_nan, first_inexact
from fastroc.kernels.checks import all_within

# Products of two sums of weights must stay within float64.
HEAVIEST_WEIGHT = 1e100
LONGEST_ID = 1024


class Decoder:
    """Decodes one field, batch by batch, on any number of threads."""

    # Whether a null is a value like any other. Such fields are decoded for dropped rows too.
    keeps_nulls = False

    def __init__(self, field: Field) -> None:
        self.field = field
        self.dtype: np.dtype[Any] = np.dtype("f8")

    def missing(self, column: Column) -> Array | None:
        """Return which rows have no value, or None if all have one."""
        values = column.values
        if column.offsets is not None or not contains_nan(values.reshape(-1)):
            return column.null
        nan = np.asarray(np.isnan(values).reshape(len(values), -1).any(axis=1))
        return nan if column.null is None else nan | column.null

    def decode(self, column: Column, origin: Origin, position: tuple[int, int]) -> Array:
        """Decode a batch with no missing value. `position` orders it among the batches."""
        raise NotImplementedError


class Scores(Decoder):
    """Numbers, or rows of numbers, in the one type that the whole input shares."""

    def __init__(self, spec: Any, role: str = "score", kind: Kind = Kind.NUMBER) -> None:
        super().__init__(Field(role, kind, spec))

    def decode(self, column: Column, origin: Origin, position: tuple[int, int]) -> Array:
        """Widen the batch, if that changes no value."""
        values = column.values
        at = first_inexact(values, self.dtype)
        if at is not None:
            raise origin.fault(
                self.field,
                at // values[0].size,
                f"the integer {values.flat[at]}, which the {self.dtype} of the other scores "
                "cannot hold,",
                "Widening would merge distinct scores: write every part with one type.",
            )
        return values.astype(self.dtype, copy=False)


class Weights(Decoder):
    """Finite weights that are not negative, as float64."""

    def __init__(self, spec: Any) -> None:
        super().__init__(Field("weight", Kind.NUMBER, spec))

    def decode(self, column: Column, origin: Origin, position: tuple[int, int]) -> Array:
        """Check the batch's range."""
        weights = column.values.astype(np.float64, copy=False)
        if all_within(weights, 0.0, HEAVIEST_WEIGHT):
            return weights
        row = int(((weights < 0) | (weights > HEAVIEST_WEIGHT)).argmax())
        value = float(weights[row])
        if 0 < value < np.inf:
            what, way_out = "a huge", f"Scale all weights to below {HEAVIEST_WEIGHT:g}."
        else:
            what = "a negative" if value < 0 else "an infinite"
            way_out = "Weights must be finite and not negative; a weight of 0 removes its row."
        raise origin.fault(self.field, row, f"{what} value, {value!r},", way_out)


class Ids(Decoder):
    """Group or cluster ids, each as a row of 64-bit words that holds all of its bits."""

    def __init__(self, spec: Any, role: str) -> None:
        super().__init__(Field(role, Kind.ID, spec))
        self._types: set[str] = set()
        self._textual = False

    def missing(self, column: Column) -> Array | None:
        """An empty cell of a text file is missing too."""
        if not column.textual:
            return super().missing(column)
        from fastroc.columns import arrow

        blank = arrow.view(_trimmed(column.names, length=True)) == 0
        return arrow.either(column.null, blank[column.values] if blank.any() else None)

    def decode(self, column: Column, origin: Origin, position: tuple[int, int]) -> Array:
        """Return one row of words per id."""
        words = (
            self._numbers(column, origin) if column.names is None else self._text(column, origin)
        )
        if len(self._types) > 1:
            what = f"ids of two types ({' and '.join(sorted(self._types))})"
            raise origin.fault(self.field, 0, what, "Write every part with one type.")
        return words

    def to_arrow(self, words: Array) -> Any:
        """Return the ids that `decode` made these words from."""
        import pyarrow as pa

        from fastroc.columns import arrow

        (kind,) = self._types
        if kind != "string":
            return arrow.from_numpy(words[:, 0].copy().view(kind))
        text = words.view(np.uint8)
        lengths = text.shape[1] - 1 - (text[:, ::-1] != 0).argmax(axis=1)
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        data = text[np.arange(text.shape[1]) < lengths[:, None]]
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
        ids = pa.Array.from_buffers(pa.large_binary(), len(text), buffers)
        try:
            ids = ids.cast(pa.large_string())
            integers = ids.cast(pa.int64()) if self._textual else None
        except pa.ArrowInvalid:
            return ids
        return integers if integers and integers.cast(ids.type).equals(ids) else ids

    def _numbers(self, column: Column, origin: Origin) -> Array:
        values = column.values
        if values.dtype.kind == "f":
            rounded = abs(values) >= 2.0 ** (np.finfo(values.dtype).nmant + 1)
            if rounded.any():
                what = f"an id too large for {values.dtype} to hold exactly"
                way_out = "Distinct ids may have merged: store them as integers or strings."
                raise origin.fault(self.field, int(rounded.argmax()), what, way_out)
            values = values.astype(np.float64) + 0.0
        elif values.dtype != np.uint64:
            values = values.astype(np.int64, copy=False)
        self._types.add(values.dtype.name)
        return values.view(np.uint64).reshape(-1, 1)

    def _text(self, column: Column, origin: Origin) -> Array:
        import pyarrow as pa

        from fastroc.columns import arrow
        from fastroc.kernels.text import pad_strings

        names = _trimmed(column.names) if column.textual else column.names
        names = names.take(arrow.from_numpy(column.values))
        names = names if arrow.is_text(names.type) else names.cast(pa.string())
        names = names.cast(pa.large_binary())
        _, offsets, text = names.buffers()
        offsets = np.frombuffer(offsets, np.int64, len(names) + 1, names.offset * 8)
        lengths = np.diff(offsets)
        if lengths.max() > LONGEST_ID:
            what = f"an id of {lengths.max():,} bytes"
            way_out = f"The limit is {LONGEST_ID:,}: is this the right column?"
            raise origin.fault(self.field, int(lengths.argmax()), what, way_out)
        words = np.zeros((len(names), lengths.max() // 8 + 1), np.uint64)
        pad_strings(np.frombuffer(text or b"", np.uint8), offsets, words.view(np.uint8))
        self._types.add("string")
        self._textual |= column.textual
        return words


def _trimmed(names: Any, *, length: bool = False) -> Any:
    import pyarrow.compute as pc

    trimmed = pc.utf8_trim_whitespace(names)
    return pc.binary_length(trimmed) if length else trimmed
