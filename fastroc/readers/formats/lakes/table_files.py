"""A table's Parquet file, whose columns may since have been renamed, added or dropped."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from fastroc._types import Array
from fastroc.columns import arrow
from fastroc.columns.fields import Field, Origin
from fastroc.errors import InputError
from fastroc.readers.conditions import Condition
from fastroc.readers.formats.layout import Block
from fastroc.readers.formats.parquet import Footers, ParquetLayout
from fastroc.readers.names import Pick, resolve
from fastroc.readers.paths.file import File
from fastroc.readers.request import Cell, Request

FIELD_ID = b"PARQUET:field_id"


@dataclass(frozen=True)
class Table:
    """A snapshot's name and schema. `stored_as` gives a field's id, and its names in files."""

    name: str
    schema: Any
    stored_as: Callable[[Any], tuple[bytes | None, Sequence[str]]]
    defaults: Mapping[bytes | None, Any] = field(default_factory=dict)  # By field id.

    def stored(self, wanted: Any, fields: Any) -> Any:
        """Find one of its fields among those of a file's schema or struct. It may not be there."""
        number, names = self.stored_as(wanted)
        by_id = {field.metadata.get(FIELD_ID): field for field in fields if field.metadata}
        if number is not None and by_id.keys() - {None}:
            return by_id.get(number)
        by_name = {field.name.casefold(): field for field in fields}
        by_name |= {field.name: field for field in fields}
        found = (by_name.get(name) or by_name.get(name.casefold()) for name in names)
        return next(filter(None, found), None)

    def absent(self, wanted: Any, count: int) -> Any:
        """Return the values of a field that was added after some rows were written."""
        default = self.defaults.get(self.stored_as(wanted)[0])
        if default is None:
            return pa.nulls(count, wanted.type)
        return pa.repeat(pa.scalar(default, wanted.type), count)

    def conformed(self, array: Any, stored: Any, wanted: Any) -> Any:
        """Give the values of a file's field the names and types that the table has for it."""
        array, type_ = arrow.unwrapped(array), wanted.type
        if pa.types.is_struct(type_):
            read = dict(zip((child.name for child in array.type), array.flatten(), strict=True))
            children = []
            for child in type_:
                source = self.stored(child, stored.type)
                if source is not None and source.name in read:
                    children.append(self.conformed(read[source.name], source, child))
                else:  # If it is there and was not read, nothing will look at it.
                    children.append(self.absent(child, len(array)))
            names = [child.name for child in type_]
            return pa.StructArray.from_arrays(children, names, mask=array.is_null())
        if pa.types.is_nested(type_):
            array = pa.concat_arrays([array])  # Arrow takes no sliced offsets beside a mask.
            items = array.items if pa.types.is_map(type_) else array.values
            items = self.conformed(items, _inner(stored), _inner(wanted))
            parts = [array.keys, items] if pa.types.is_map(type_) else [items]
            if pa.types.is_fixed_size_list(array.type):
                return type(array).from_arrays(items, array.type.list_size, mask=array.is_null())
            return type(array).from_arrays(array.offsets, *parts, mask=array.is_null())
        if arrow.is_text(type_) or array.type == type_:
            return array
        return array.cast(type_, safe=not pa.types.is_timestamp(array.type))


@dataclass(frozen=True)
class TableFile(File):
    """By column, `values` has its partition as arrays of one, and `bounds` its least and most."""

    table: Any = field(default=None, compare=False)
    values: dict[str, Any] = field(default_factory=dict, compare=False)
    bounds: dict[str, tuple[Any, Any]] = field(default_factory=dict, compare=False)
    deleted: Callable[[], Array] | None = field(default=None, compare=False)

    @property
    def partitions(self) -> dict[str, str | None]:
        """Only the log knows them. The folders' names mean nothing."""
        return {}

    def may_match(self, conditions: Sequence[Condition]) -> bool:
        """Say whether the log leaves it open that a row meets the conditions."""
        return all(
            c.test(self.values[c.column], Origin(self.name), None)[0]
            if c.column in self.values
            else c.column not in self.bounds or c.may_match(*self.bounds[c.column])
            for c in conditions
        )

    def check_unchanged(self) -> None:
        """A table never changes a file."""


class TableLayout(ParquetLayout):
    """Has the table's columns. It finds each by its id or former name, and gives it its type."""

    _may_be_joined = False
    file: TableFile

    def __init__(self, file: TableFile, footers: Footers) -> None:
        try:
            super().__init__(file, footers)
        except FileNotFoundError:
            raise InputError(
                f"{file.table.name} needs {file.name}, which is gone. If the table was vacuumed "
                "while it was read, run again; if it was moved or copied in part, restore it."
            ) from None
        self.columns = file.table.schema.names

    def types(self) -> list[str]:
        """Give the table's types."""
        return list(map(str, self.file.table.schema.types))

    def locate(self, field: Field) -> Pick | Cell:
        """Return a pick in the table's schema, or the one value that the field has in this file."""
        table = self.file.table
        pick = resolve(field, self.columns, table.name)
        if pick.root in self.file.values:
            return Cell(self.file.values[pick.root], pick)
        wanted = table.schema.field(pick.root)
        return pick if table.stored(wanted, self.schema) else Cell(table.absent(wanted, 1), pick)

    def bind(self, request: Request, picks: dict[int, Pick]) -> dict[int, np.dtype[Any] | None]:
        """Check the table's types against the request, and choose the file's own columns."""
        table = self.file.table
        self._fields = {
            pick.root: table.stored(table.schema.field(pick.root), self.schema)
            for pick in picks.values()
        }
        self.picks = picks
        dtypes = {
            k: request.check_type(k, table.schema.field(pick.root).type, pick, table.name)
            for k, pick in picks.items()
        }
        self.choose_columns(request, {k: self._as_stored(pick) for k, pick in picks.items()})
        return dtypes

    def block(self, batch: Any, start: int) -> Block:
        """Return the bound columns as the table has them."""
        table = self.file.table
        columns = {
            name: table.conformed(batch.column(stored.name), stored, table.schema.field(name))
            for name, stored in self._fields.items()
        }
        cells = [Cell(columns[pick.root], pick) for pick in self.picks.values()]
        return cells, Origin(self.file.name, start), len(batch)

    def deleted(self) -> Array | None:
        """Return the positions that its deletion vector or delete files list."""
        return self.file.deleted() if self.file.deleted else None

    def _as_stored(self, pick: Pick) -> Pick:
        """Follow a pick through the file's structs, as far as they have its fields."""
        table, root = self.file.table, self._fields[pick.root]
        wanted, stored, steps = table.schema.field(pick.root), root, []
        for step in map(str, pick.steps):
            if not pa.types.is_struct(wanted.type) or wanted.type.get_field_index(step) < 0:
                break
            wanted = wanted.type.field(step)
            if (stored := table.stored(wanted, stored.type)) is None:
                break
            steps.append(stored.name)
        return Pick(root.name, tuple(steps), pick.binning)


def _inner(field: Any) -> Any:
    return field.type.item_field if pa.types.is_map(field.type) else field.type.value_field
