"""What every file format provides once a file's footer or header has been read."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from fastroc._types import Array
from fastroc.columns import arrow
from fastroc.columns.fields import Field, Kind, Origin
from fastroc.columns.text.numbers import NumberStyle
from fastroc.columns.times.pandas_periods import column_of, type_of
from fastroc.readers.names import Pick, find, resolve
from fastroc.readers.paths.file import File
from fastroc.readers.request import Cell, Request

# The cells of the fields that the file holds, where they are from, and how many rows they have.
Block: TypeAlias = tuple[list[Cell], Origin, int]


class Layout:
    """One file's columns, and how to read those that a request has been bound to."""

    textual = False  # Whether names match loosely and values have no type of their own.
    has_decimal_comma = False
    is_empty = False
    hint = ""  # What else to say of a column that it lacks.
    row_bytes = 0
    buffer_bytes = 0
    _spooled: Any = None  # A temporary copy of the file's bytes, if one had to be made.

    def __init__(self, file: File, columns: Sequence[str]) -> None:
        self.file = file
        self.columns = columns
        self.picks: dict[int, Pick] = {}

    @property
    def is_shared(self) -> bool:
        """Whether another process could open the file too."""
        return self.file.stamp is not None and self._spooled is None

    def has(self, name: str) -> bool:
        """Say whether a name picks one of its columns, which then wins over a folder's name."""
        return find(name, self.columns, textual=self.textual) is not None

    def locate(self, field: Field) -> Pick | Cell:
        """Return where a field is in the file, or else the one value that it has in every row."""
        keys, name = self.file.partitions, self.file.name
        key = find(field.spec, list(keys)) if keys else None
        if key is None:  # The keys are listed too, for an error to suggest.
            columns = [*self.columns, *(key for key in keys if key not in self.columns)]
        elif key.steps or self.has(field.spec) or field.kind in (Kind.MATRIX, Kind.SETS):
            columns = list(self.columns)
        else:
            text = arrow.from_strings([keys[key.root]])
            return Cell(text, resolve(field, list(keys), name), NumberStyle())
        return resolve(field, columns, name, textual=self.textual, hint=self.hint)

    def types(self) -> list[str]:
        """Describe each column's type."""
        raise NotImplementedError

    def bind(self, request: Request, picks: dict[int, Pick]) -> dict[int, np.dtype[Any] | None]:
        """Prepare to read `picks`, keyed by field, and return the numeric type of each."""
        raise NotImplementedError

    def doubt_points(self) -> None:
        """Take note that another file of the job has decimal commas."""

    def spans(self) -> list[tuple[Any, int | None]]:
        """Return the stretches that can be read independently, with their rows where known."""
        return [(None, None)]

    def ranges(self, span: Any) -> list[list[tuple[int, int]]]:
        """Return the bytes that reading a stretch takes, as `fetching.Ranges`."""
        return [[(0, self.file.size)]] if self._spooled is None else []

    def deleted(self) -> Array | None:
        """Return the positions, in order, of the rows that a lake's table has deleted."""
        return None

    def read(self, span: Any, batch_rows: int) -> Iterator[Callable[[], Block]]:
        """Stream one stretch."""
        raise NotImplementedError

    def _seekable(self, least: int = 0) -> Any:
        """Open the file as `File.open` does, unless it has been copied."""
        return self.file.open(least) if self._spooled is None else self._spooled


class TypedLayout(Layout):
    """A file with an Arrow schema."""

    def __init__(self, file: File, schema: Any) -> None:
        super().__init__(file, schema.names)
        self.schema = schema

    def types(self) -> list[str]:
        """Give Arrow's names for the types."""
        return [str(type_) for type_ in self.schema.types]

    def bind(self, request: Request, picks: dict[int, Pick]) -> dict[int, np.dtype[Any] | None]:
        """Check the columns' types against the request."""
        self.picks = picks
        return {
            k: request.check_type(k, type_of(self.schema.field(pick.root)), pick, self.file.name)
            for k, pick in picks.items()
        }

    def block(self, batch: Any, start: int) -> Block:
        """Return the bound columns of a record batch that begins at row `start`."""
        cells = [Cell(column_of(batch, pick.root), pick) for pick in self.picks.values()]
        return cells, Origin(self.file.name, start), len(batch)
