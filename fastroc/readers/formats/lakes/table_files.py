"""A table's Parquet file, whose columns may since have been renamed, added or dropped."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from fastroc._types import Array
from fastroc.columns import nested
from fastroc.columns.fields import Field, Origin
from fastroc.errors import InputError
from fastroc.readers.conditions import Condition
from fastroc.readers.formats.parquet import Footers, ParquetLayout
from fastroc.readers.names import Pick, resolve
from fastroc.readers.paths.file import File
from fastroc.readers.request import Cell

FIELD_ID = b"PARQUET:field_id"


@dataclass(frozen=True)
class Table:
    """A snapshot's name and schema. `stored_as` gives a field's id, and its names in files."""

    name: str
    schema: Any
    stored_as: Callable[[Any], tuple[bytes | None, Sequence[str]]]
    unreadable: frozenset[str] = frozenset()  # Columns whose absence does not mean null.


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
    """Has the table's columns, and finds each under its id or its former name."""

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
        """Follow a pick through the table's schema and the file's, side by side."""
        table = self.file.table
        pick = resolve(field, self.columns, table.name)
        ours = table.schema.field(pick.root)
        type_ = nested.type_at(ours.type, pick.steps, field, table.name)
        if pick.root in self.file.values:
            return Cell(self.file.values[pick.root], pick)
        theirs, steps = self._stored(ours, self.schema), []
        root = theirs and theirs.name
        for step in pick.steps:
            if (
                theirs
                and pa.types.is_struct(ours.type)
                and ours.type.get_field_index(str(step)) >= 0
            ):
                theirs = self._stored(ours := ours.type.field(str(step)), theirs.type)
                steps.append(theirs and theirs.name)
            elif theirs:
                steps.append(step)
                if not pa.types.is_struct(ours.type):
                    ours, theirs = _inner(ours), _inner(theirs)
        if theirs is None and pick.root not in table.unreadable:  # Added after it was written.
            return Cell(pa.nulls(1, type_), replace(pick, steps=()))
        if theirs is None or (
            pa.types.is_struct(type_)
            and [getattr(self._stored(child, theirs.type), "name", None) for child in type_]
            != ([child.name for child in type_] if len(type_) == len(theirs.type) else None)
        ):
            raise InputError(
                f"The {field} of {table.name} has a default or other fields than when "
                f"{self.file.name} was written. Name its fields one by one, or rewrite the table."
            )
        return Pick(root, tuple(steps), pick.period)

    def deleted(self) -> Array | None:
        """Return the positions that its deletion vector or delete files list."""
        return self.file.deleted() if self.file.deleted else None

    def _stored(self, ours: Any, fields: Any) -> Any:
        number, names = self.file.table.stored_as(ours)
        by_id = {field.metadata.get(FIELD_ID): field for field in fields if field.metadata}
        if number is not None and by_id.keys() - {None}:
            return by_id.get(number)
        by_name = {field.name.casefold(): field for field in fields} | {
            field.name: field for field in fields
        }
        return next(
            filter(None, (by_name.get(n) or by_name.get(n.casefold()) for n in names)), None
        )


def store_options(filesystem: Any) -> dict[str, Any]:
    """Return what a library needs to reach the S3 store of a PyArrow filesystem."""
    if filesystem.type_name != "s3":
        return {}
    options: dict[str, Any] = filesystem.__reduce__()[1][0]
    if (endpoint := options.get("endpoint_override")) and "://" not in endpoint:
        options["endpoint_override"] = f"{options['scheme']}://{endpoint}"
    return {name: value for name, value in options.items() if value}


def _inner(field: Any) -> Any:
    return field.type.item_field if pa.types.is_map(field.type) else field.type.value_field
