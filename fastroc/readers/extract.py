"""From a part's Arrow columns to a raw batch: follow picks, apply conditions, convert."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastroc.columns import arrow, nested
from fastroc.columns.fields import Column, Field, Kind, Origin, RawBatch
from fastroc.readers.names import Pick
from fastroc.readers.source import Source
from fastroc.readers.where import Condition


@dataclass(frozen=True)
class Cell:
    """One field's Arrow array in a batch. `parse` reads it as numbers if it is untyped text."""

    array: Any
    steps: tuple[str | int, ...] = ()
    parse: Callable[[Any, Field, Origin], Column] | None = None


class Request:
    """The fields that a job wants, followed by those that its conditions need."""

    def __init__(self, source: Source, fields: Sequence[Field]) -> None:
        self.wanted = len(fields)
        self.conditions = [Condition(*condition) for condition in source.where or ()]
        self.fields = [*fields, *(condition.field for condition in self.conditions)]

    def check_type(self, k: int, type_: Any, pick: Pick, name: str) -> np.dtype[Any] | None:
        """Refuse a column whose Arrow type cannot serve field `k`; return its numeric type."""
        field = self.fields[k]
        type_ = nested.type_at(type_, pick.steps, field, name)
        if k >= self.wanted:  # A typed column is compared as it is.
            field = Field(field.role, Kind.CATEGORY, field.spec)
        return nested.checked_type(type_, field, name)

    def extract(self, cells: Sequence[Cell], origin: Origin, read: int) -> RawBatch:
        """Convert the rows that meet the conditions. The others may hold anything."""
        keep = None
        for condition, cell in zip(self.conditions, cells[self.wanted :], strict=True):
            field = condition.field
            array = nested.follow(cell.array, cell.steps, field, origin)
            if cell.parse is not None and field.kind is Kind.NUMBER:
                column = cell.parse(array, field, origin)
                array = arrow.from_numpy(column.values, column.null)
            hits = condition.test(array, origin, textual=cell.parse is not None)
            keep = hits if keep is None else keep & hits
        rows = read if keep is None else int(np.count_nonzero(keep))
        if not rows:
            return RawBatch([], origin, 0, read)
        chosen = None
        if keep is not None and rows < read:
            origin, chosen = origin.select(keep), arrow.from_numpy(keep)
        columns = []
        for field, cell in zip(self.fields[: self.wanted], cells, strict=False):
            array = cell.array if chosen is None else arrow.unviewed(cell.array).filter(chosen)
            array = nested.follow(array, cell.steps, field, origin)
            if cell.parse is not None and field.kind is Kind.NUMBER:
                columns.append(cell.parse(array, field, origin))
            else:
                textual = cell.parse is not None
                columns.append(nested.to_column(array, field, origin, textual=textual))
        return RawBatch(columns, origin, rows, read)
