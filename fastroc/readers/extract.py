"""From a part's Arrow columns to a raw batch: follow picks, apply conditions, convert."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from fastroc.columns import arrow, nested
from fastroc.columns.fields import Field, Kind, Origin, RawBatch
from fastroc.columns.periods import check_times, periods
from fastroc.columns.printed_lists import parsed_lists
from fastroc.columns.text_numbers import NumberStyle
from fastroc.readers.names import Pick
from fastroc.readers.source import Source
from fastroc.readers.where import Condition


@dataclass(frozen=True)
class Cell:
    """A column in a batch, and what is left to pick from it. Untyped text has a `style`."""

    array: Any
    pick: Pick
    style: NumberStyle | None = None


class Request:
    """The fields that a job wants, followed by those that its conditions need."""

    def __init__(self, source: Source, fields: Sequence[Field]) -> None:
        self.wanted = len(fields)
        self.conditions = [Condition(*condition) for condition in source.where or ()]
        self.fields = [*fields, *(condition.field for condition in self.conditions)]

    def may_hold_numbers(self, k: int) -> bool:
        """Say whether field `k`, if it is text, may have to be read as numbers."""
        return self.fields[k].kind is Kind.NUMBER or k >= self.wanted

    def check_type(self, k: int, type_: Any, pick: Pick, name: str) -> np.dtype[Any] | None:
        """Refuse a column whose Arrow type cannot serve field `k`; return its numeric type."""
        field = self.fields[k]
        type_ = nested.type_at(type_, pick.steps, field, name)
        if pick.period:
            check_times(type_, field, name)
        if k >= self.wanted:  # A typed column is compared as it is.
            field = Field(field.role, Kind.CATEGORY, field.spec)
        return nested.checked_type(type_, field, name)

    def extract(self, cells: Sequence[Cell], origin: Origin, read: int) -> RawBatch:
        """Convert the rows that meet the conditions. The others may hold anything."""
        keep, warning = None, origin.doubt
        if warning and not any(map(_uses_accents, self.fields, cells)):
            warning = None
        for condition, cell in zip(self.conditions, cells[self.wanted :], strict=True):
            array = _picked(cell.array, cell, condition.field, origin)
            hits = condition.test(array, origin, cell.style)
            keep = hits if keep is None else keep & hits
        rows = read if keep is None else int(np.count_nonzero(keep))
        if not rows:
            return RawBatch([], origin, 0, read, warning)
        chosen = None
        if keep is not None and rows < read:
            origin, chosen = origin.select(keep), arrow.from_numpy(keep)
        columns = []
        for field, cell in zip(self.fields[: self.wanted], cells, strict=False):
            array = cell.array if chosen is None else arrow.unviewed(cell.array).filter(chosen)
            array = _picked(array, cell, field, origin)
            if cell.pick.period:
                columns.append(periods(array, cell.pick.period, field, origin))
            elif cell.style is not None and field.kind is Kind.NUMBER:
                columns.append(cell.style.parse(array, field, origin))
            else:
                textual = cell.style is not None
                columns.append(nested.to_column(array, field, origin, textual=textual))
        return RawBatch(columns, origin, rows, read, warning)


def _picked(array: Any, cell: Cell, field: Field, origin: Origin) -> Any:
    is_list = cell.pick.steps or field.kind in (Kind.MATRIX, Kind.SETS)
    if is_list and cell.style is not None and arrow.is_text(array.type):
        array = parsed_lists(array, field, origin)
    return nested.follow(array, cell.pick.steps, field, origin)


def _uses_accents(field: Field, cell: Cell) -> bool:
    """Ids do not count: any encoding keeps them apart."""
    import pyarrow.compute as pc

    texts = cell.array.flatten() if pa.types.is_list(cell.array.type) else cell.array
    if field.kind not in (Kind.CATEGORY, Kind.SETS) or not arrow.is_text(texts.type):
        return False
    return pc.all(pc.string_is_ascii(getattr(texts, "dictionary", texts))).as_py() is False
