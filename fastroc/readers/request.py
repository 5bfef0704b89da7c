"""From a part's Arrow columns to a raw batch: follow picks, apply conditions, convert."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from fastroc._text import quoted
from fastroc._types import Array
from fastroc.columns import arrow, nested
from fastroc.columns.counts import RowCounts
from fastroc.columns.fields import Field, Kind, Origin, RawBatch
from fastroc.columns.filling import with_fill
from fastroc.columns.text.accents import check_accents, unknown_encoding
from fastroc.columns.text.numbers import NumberStyle
from fastroc.columns.text.printed_lists import parsed_lists
from fastroc.columns.times.periods import check_times, periods
from fastroc.readers.conditions import Condition
from fastroc.readers.names import Path, Pick, find, resolve


@dataclass(frozen=True)
class Cell:
    """A column in a batch, and what is left to pick from it. Untyped text has a `style`."""

    array: Any
    pick: Pick
    style: NumberStyle | None = None


class Request:
    """The fields that a job wants, followed by those that its conditions need."""

    is_choosing = False  # Whether it takes only those of its fields that the source has.

    def __init__(
        self,
        fields: Sequence[Field],
        where: Sequence[tuple[str, str, Any]] = (),
        fill: Mapping[str, Any] | None = None,
    ) -> None:
        self.wanted = len(fields)
        self.conditions = [Condition(*condition) for condition in where]
        self.fields = [*fields, *(condition.field for condition in self.conditions)]
        self.paths: dict[str, Path] = {}  # Of each name, once it has been found.
        self.fill_names = list(fill or ())  # They must exist, even if they are not read.
        self.fills: dict[int, Any] = {}  # By the field's number.
        for k, field in enumerate(self.fields):
            if fill and (pick := find(field.spec, list(fill), textual=True)) and not pick.steps:
                self.fills[k] = fill[pick.root]

    @property
    def pushed(self) -> list[Condition]:
        """The conditions that can rule out what is stored, without reading it."""
        return [c for k, c in enumerate(self.conditions, self.wanted) if k not in self.fills]

    def choose(self, columns: Sequence[str], textual: bool) -> None:
        """Take note of the source's columns, if it `is_choosing`."""

    def check_names(self, columns: Sequence[str], source: str, textual: bool) -> None:
        """Refuse a fill for a column that does not exist."""
        for name in self.fill_names:
            resolve(Field("fill", Kind.CATEGORY, name), columns, source, textual=textual)
        if textual:
            return
        for k in list(self.fills):
            if (spec := self.fields[k].spec) in columns and spec not in self.fill_names:
                self.fills.pop(k, None)  # The fill is for a column in another letter case.

    def may_hold_numbers(self, k: int) -> bool:
        """Say whether field `k`, if it is text, may have to be read as numbers."""
        field = self.fields[k]
        return field.kind is Kind.NUMBER or field.role in ("by", "over") or k >= self.wanted

    def check_type(self, k: int, type_: Any, pick: Pick, name: str) -> np.dtype[Any] | None:
        """Refuse a column whose Arrow type cannot serve field `k`; return its numeric type."""
        field = self.fields[k]
        whole, type_ = type_, nested.type_at(type_, pick.steps, field, name)
        self.paths[field.spec] = (pick.root, *nested.typed_steps(whole, pick.steps, field))
        if pick.is_binned_number:
            field = replace(field, kind=Kind.NUMBER)
        elif pick.binning:
            check_times(type_, field, name)
        if k >= self.wanted:  # A typed column is compared as it is.
            field = Field(field.role, Kind.CATEGORY, field.spec)
        if k in self.fills and pa.types.is_null(type_) and field.kind is Kind.NUMBER:
            type_ = pa.float64()
        return nested.checked_type(type_, field, name)

    def extract(
        self, cells: Sequence[Cell], origin: Origin, read: int, keep: Array | None = None
    ) -> RawBatch:
        """Convert the rows to `keep` that meet the conditions. The others may hold anything."""
        filled = np.zeros(read if self.fills else 0, bool)
        if origin.has_guessed_encoding:
            self._check_encoding(cells, origin)
        for k, condition in enumerate(self.conditions, self.wanted):
            array = self._values(k, cells[k].array, cells[k], origin, filled)
            hits = condition.test(array, origin, cells[k].style)
            keep = hits if keep is None else keep & hits
        rows = read if keep is None else int(np.count_nonzero(keep))
        chosen = None
        if keep is not None and rows < read:
            origin, chosen = origin.select(keep), arrow.from_numpy(keep)
            filled = filled[keep] if self.fills else filled
        columns = []
        for k, cell in enumerate(cells[: self.wanted] if rows else ()):
            array = cell.array if chosen is None else arrow.unviewed(cell.array).filter(chosen)
            array = self._values(k, array, cell, origin, filled)
            columns.append(self.convert(k, array, cell, origin))
        repairs = RowCounts(
            filled=int(filled.sum()), is_repaired=bool(self.fill_names or self.fills)
        )
        return RawBatch(columns, origin, rows, read, repairs)

    def convert(self, k: int, array: Any, cell: Cell, origin: Origin) -> Any:
        """Return the values of field `k` as a `Column`."""
        field = self.fields[k]
        if cell.pick.is_binned_number:
            field = replace(field, kind=Kind.NUMBER)
        elif cell.pick.binning:
            return periods(array, cell.pick.binning, field, origin)
        if cell.style is not None and field.kind is Kind.NUMBER:
            column = cell.style.parse(array, field, origin)
        else:
            column = nested.to_column(array, field, origin, textual=cell.style is not None)
        if cell.style is None and cell.pick.binning is None:
            return column
        return replace(column, binning=column.binning or cell.pick.binning, style=cell.style)

    def _check_encoding(self, cells: Sequence[Cell], origin: Origin) -> None:
        for field, cell in zip(self.fields, cells, strict=True):
            check_accents(cell.array, field, origin)
        for condition in self.conditions:
            if (stranger := condition.beyond_cp1252) is not None:
                raise unknown_encoding(f"it cannot hold {quoted(stranger)}", origin)

    def _values(self, k: int, array: Any, cell: Cell, origin: Origin, filled: Array) -> Any:
        """Follow a cell's pick, and fill its nulls, marking those rows in `filled`."""
        field = self.fields[k]
        is_list = cell.pick.steps or field.kind in (Kind.MATRIX, Kind.SETS)
        if is_list and cell.style is not None and arrow.is_text(array.type):
            array = parsed_lists(array, field, origin)
        array = nested.follow(array, cell.pick.steps, field, origin)
        if k in self.fills:
            array, holes = with_fill(array, self.fills[k], field, origin, cell.style)
            filled |= holes
        return array
