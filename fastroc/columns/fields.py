"""What a job asks of its input, and what a reader hands back."""

import enum
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastroc._text import quoted
from fastroc._types import Array
from fastroc.columns.counts import RowCounts
from fastroc.errors import InputError


class ShapeError(InputError):
    """A column whose type or shape cannot serve its field."""


class Kind(enum.Enum):
    """How a column is to be read."""

    NUMBER = "numbers"
    CATEGORY = "labels or other plain values"
    ID = "integers or strings"
    MATRIX = "lists of numbers"
    SETS = "lists of labels"


@dataclass(frozen=True)
class Field:
    """One column that a job needs. `spec` is its name, or the values themselves."""

    role: str
    kind: Kind
    spec: Any

    def __str__(self) -> str:
        named = isinstance(self.spec, str)
        return f"{self.role} column {quoted(self.spec)}" if named else f"{self.role} column"


@dataclass(frozen=True, slots=True)
class Column:
    """A field's values in one batch: contiguous, native-endian, and arbitrary where `null`.

    With `names`, an Arrow array, the values are indices into it; `textual` says that those are
    untyped text, as from CSV. With `offsets`, row i has the values from `offsets[i]` to the next.
    Where rows have several values, `holes` marks those that are null, and a matrix may have the
    `keys` of its columns. With a `binning` that is a period, the values count such periods from
    1970; with any other, they are the numbers to bin. Untyped text has the `style` of its numbers.
    """

    values: Array
    null: Array | None = None
    names: Any = None
    textual: bool = False
    offsets: Array | None = None
    holes: Array | None = None
    keys: list[Any] | None = None
    binning: str | None = None
    style: Any = None
    is_ordered: bool = False  # Whether the order of its `names` means something.
    unit: str | None = None  # Of numbers that stand for durations or times of day.

    def select(self, keep: Array) -> "Column":
        """Return the rows where `keep` is true."""
        null = None if self.null is None else self.null[keep]
        offsets = self.offsets
        if offsets is not None:
            lengths = np.diff(offsets)
            offsets = offsets_of(lengths[keep])
            keep = keep.repeat(lengths)
        holes = None if self.holes is None else self.holes[keep]
        return replace(self, values=self.values[keep], null=null, offsets=offsets, holes=holes)

    def items(self) -> "Column":
        """Return the values of all its rows, end to end."""
        holes = None if self.holes is None else self.holes.reshape(-1)
        return Column(self.values.reshape(-1), holes, self.names, self.textual)


def offsets_of(lengths: Array) -> Array:
    """Return where each of some lists starts, followed by the end of the last."""
    return np.concatenate([[0], np.cumsum(lengths)])


def or_null(mask: Array, null: Array | None) -> Array:
    """Add any nulls to a mask."""
    return mask if null is None else mask | null


def and_not_null(mask: Array, null: Array | None) -> Array:
    """Take any nulls out of a mask."""
    return mask if null is None else mask & ~null


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a batch came from, for error messages. `line_of` maps a row to a line of text."""

    file: str | None
    start: int = 0
    line_of: Callable[[int], int] | None = None
    kept: Array | None = None
    has_guessed_encoding: bool = False
    name_of: Callable[[int], str] | None = None  # For rows that have no order, as after a join.
    # Rows are numbered through the whole input: on from the first or, if out of order, each.
    first_number: int = 0
    each_number: Array | None = None

    def select(self, keep: Array) -> "Origin":
        """Return the origin of the rows where `keep` is true."""
        return self.of_items(np.flatnonzero(keep))

    def of_items(self, rows: Array) -> "Origin":
        """Return the origin of items that each come from one of `rows`."""
        return replace(self, kept=rows if self.kept is None else self.kept[rows])

    def numbers(self, rows: int) -> Array:
        """Return the number in the whole input of each of the batch's rows."""
        if self.each_number is not None:
            return self.each_number[slice(rows) if self.kept is None else self.kept]
        if self.kept is None:
            return np.arange(self.first_number, self.first_number + rows)
        return self.kept + self.first_number

    def place(self, row: int) -> str:
        """Name the place of one row of the batch."""
        row = int(row if self.kept is None else self.kept[row])
        if self.name_of is not None:
            return self.name_of(row)
        if self.line_of is not None:
            return f"line {self.line_of(row)} of {self.file}"
        return f"row {self.start + row}{f' of {self.file}' if self.file else ''} (counting from 0)"

    def fault(self, field: Field, row: int, what: str, way_out: str) -> InputError:
        """Return the error for a bad value."""
        return InputError(f"The {field} has {what} at {self.place(row)}. {way_out}")

    def refuse(self, field: Field, is_bad: Array, what: str, way_out: str) -> None:
        """Raise the error for the first bad row, if there is one."""
        if is_bad.any():
            raise self.fault(field, int(is_bad.argmax()), what, way_out)


@dataclass(frozen=True, slots=True)
class RawBatch:
    """Unchecked columns, one per field. `read` counts the rows before any filter.

    `repairs` has the counts of any join or fill.
    """

    columns: list[Column]
    origin: Origin
    rows: int
    read: int
    repairs: RowCounts = RowCounts()  # noqa: RUF009  It is a tuple.


# Getting the next item of a stream is serial; calling the item is not.
Stream: TypeAlias = Iterator[Callable[[], RawBatch]]


class Allowance(NamedTuple):
    """What a reader may use for work of its own."""

    memory: int
    threads: int
    spill_dir: Any
    batch_rows: int


class Reader:
    """An input, cut into parts that can be read independently."""

    name: str
    parts: Sequence[Any] = (None,)
    dtypes: list[np.dtype[Any] | None]  # For each numeric field, a type that holds every part's.
    rows: int | None = None  # An upper bound, where it is known.
    row_bytes: int  # Memory for one decoded row,
    buffer_bytes = 0  # and for one part being read.
    share = 0.0  # Of the budget, for its `Allowance`.
    is_shared = False  # Whether another process could read it too.
    paths: Mapping[str, tuple[str | int, ...]] = {}  # How the column of each name is reached.
    sources: Sequence[str] = ()  # What tells each of its files from any other, if it reads files.

    def opened(self, allowance: Allowance) -> AbstractContextManager[None]:
        """Return the context in which all its parts are read."""
        return nullcontext()

    def read(self, part: Any, batch_rows: int) -> Stream:
        """Stream one part."""
        raise NotImplementedError
