"""The ids of groups and clusters."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from fastroc._types import Array
from fastroc.columns.batch import ID_WIDTHS
from fastroc.columns.decoders import Decoder, Learnt
from fastroc.columns.fields import Column, Field, Kind, Origin, offsets_of, or_null
from fastroc.columns.numeric import may_be_rounded
from fastroc.errors import InputError
from fastroc.kernels.groups import hash_groups, read_whole_numbers
from fastroc.kernels.text import longest_string, pad_strings

LONGEST_ID = 1024

_ONE_TYPE = "Write every part with one type."


@dataclass
class IdType(Learnt):
    """What an id column holds: "string" or a NumPy type's name, and whether it is untyped text."""

    kinds: set[str] = field(default_factory=set)
    textual: bool = False
    has_typed_text: bool = False
    has_lost_points: bool = False  # Whether untyped text had a 7.0, which was read as 7.

    def merge(self, other: Self) -> None:
        """Note the other rows' types too."""
        self.kinds |= other.kinds
        self.textual |= other.textual
        self.has_typed_text |= other.has_typed_text
        self.has_lost_points |= other.has_lost_points

    def to_arrow(self, words: Array) -> Any:
        """Return the ids that `Ids` made these words from."""
        import pyarrow as pa

        from fastroc.columns import arrow

        (kind,) = self.kinds
        if kind != "string":
            return arrow.from_numpy(words[:, 0].astype(np.uint64).view(kind))
        text = words.view(np.uint8)
        lengths = text.shape[1] - 1 - (text[:, ::-1] != 0).argmax(axis=1)
        offsets = offsets_of(lengths)
        data = text[np.arange(text.shape[1]) < lengths[:, None]]
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
        ids = pa.Array.from_buffers(pa.large_binary(), len(text), buffers)
        try:
            ids = ids.cast(pa.large_string())
            integers = ids.cast(pa.int64()) if self.textual else None
        except pa.ArrowInvalid:
            return ids
        return integers if integers and integers.cast(ids.type).equals(ids) else ids


class Ids(Decoder):
    """Group or cluster ids, each as a row of 64-bit words that holds all of its bits.

    A batch of small integers has 32-bit words instead, since every row may be kept.
    """

    def __init__(self, spec: Any, role: str) -> None:
        super().__init__(Field(role, Kind.ID, spec))
        self.learnt: IdType = IdType()

    def missing(self, column: Column) -> Array | None:
        """An empty cell of a text file is missing too."""
        if not column.textual:
            return super().missing(column)
        blank = np.diff(_name_bytes(column)[1]) == 0
        return or_null(blank[column.values], column.null) if blank.any() else column.null

    def apart(self, column: Column) -> list[Array]:
        """Keep a few long ids from padding all the others."""
        if column.names is None or not len(column.values):
            return []
        offsets, picks = _spans(column)[1:]
        if longest_string(offsets, picks) // 8 < ID_WIDTHS[0]:
            return []
        kinds = np.searchsorted(ID_WIDTHS, np.diff(offsets) // 8 + 1)[picks]
        found = np.flatnonzero(np.bincount(kinds))
        return [kinds == kind for kind in found[::-1]] if len(found) > 1 else []

    def decode(self, column: Column, origin: Origin, position: tuple[int, int]) -> Array:
        """Return one row of words per id."""
        words = self._numbers(column, origin) if column.names is None else self.text(column, origin)
        if len(self.learnt.kinds) > 1:
            raise origin.fault(self.field, 0, self._two_types(), _ONE_TYPE)
        return words

    def random_groups(self, words: Array) -> Array:
        """Hash decoded ids into groups. A whole number gets the same, stored in any type."""
        if words.dtype == np.uint32:
            return random_groups(words)
        if "string" in self.learnt.kinds:
            text, words = words.view(np.uint8), words.copy()
            read_whole_numbers(text, words)
        elif "float64" in self.learnt.kinds:
            values = words.view(np.float64)
            words = np.where(values % 1, words, values.astype(np.int64).view(np.uint64))
        return random_groups(words)

    def verify(self) -> None:
        """Refuse parts that were read apart, and have different types."""
        if len(self.learnt.kinds) > 1:
            raise InputError(f"The {self.field} has {self._two_types()}. {_ONE_TYPE}")
        if self.learnt.has_typed_text and self.learnt.has_lost_points:
            raise InputError(
                f"The {self.field} has an id such as 7.0 in a text file, where that is 7, and "
                "typed text in another file, where it is not. Write every part in one format."
            )

    def _two_types(self) -> str:
        return f"ids of two types ({' and '.join(sorted(self.learnt.kinds))})"

    def _numbers(self, column: Column, origin: Origin) -> Array:
        values = column.values
        if values.dtype.kind == "f":
            what = f"an id too large for {values.dtype} to hold exactly"
            way_out = "Distinct ids may have merged: store them as integers or strings."
            origin.refuse(self.field, may_be_rounded(values), what, way_out)
            values = values.astype(np.float64) + 0.0
        elif values.dtype != np.uint64:
            values = values.astype(np.int64, copy=False)
        self.learnt.kinds.add(values.dtype.name)
        words = values.view(np.uint64).reshape(-1, 1)
        is_small = values.dtype.kind != "f" and words.max(initial=0) < 2**32
        return words.astype(np.uint32) if is_small else words

    def text(self, column: Column, origin: Origin) -> Array:
        """Return the words of a column that has names."""
        text, offsets, picks = _spans(column)
        if (longest := longest_string(offsets, picks)) > LONGEST_ID:
            what = f"a value of {longest:,} bytes"
            way_out = f"The limit is {LONGEST_ID:,}: is this the right column?"
            raise origin.fault(self.field, int(np.diff(offsets)[picks].argmax()), what, way_out)
        words = np.empty(len(picks) * (longest // 8 + 1), np.uint64).reshape(len(picks), -1)
        pad_strings(text, offsets, picks, words)
        self.learnt.kinds.add("string")
        if column.textual:
            from fastroc.columns.text.tidying import without_points

            self.learnt.textual = True
            if not without_points(column.names).equals(column.names):
                self.learnt.has_lost_points = True
        else:
            self.learnt.has_typed_text = True
        return words


def random_groups(ids: Array) -> Array:
    """Hash ids into the groups that intervals are redrawn from."""
    groups = np.empty(len(ids), np.uint8)
    hash_groups(np.ascontiguousarray(ids), groups)
    return groups


def _spans(column: Column) -> tuple[Array, Array, Array]:
    """Return the bytes of a column's names, their offsets, and each row's name."""
    return *_name_bytes(column), column.values.astype(np.int64, copy=False)


def _name_bytes(column: Column) -> tuple[Array, Array]:
    import pyarrow as pa

    from fastroc.columns import arrow

    names = column.names
    if column.textual:
        from fastroc.columns.text.tidying import tidied, without_points

        names = without_points(tidied(names))
    elif not arrow.is_text(names.type):
        names = names.cast(pa.string())
    return arrow.bytes_of(names)
