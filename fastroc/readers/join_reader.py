"""Add another source's columns to each row. We read both sides, and DuckDB matches them."""

import contextlib
import functools
import hashlib
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, replace
from typing import Any

import numpy as np
import pyarrow as pa

from fastroc._text import listing, quoted, suggestion
from fastroc.columns import arrow, nested
from fastroc.columns.fields import Allowance, Field, Kind, Origin, RawBatch, Reader, Stream
from fastroc.columns.text.tidying import tidied
from fastroc.errors import InputError
from fastroc.readers import sql
from fastroc.readers.join_keys import as_key, key_types
from fastroc.readers.names import Pick, find, loose
from fastroc.readers.request import Cell, Request
from fastroc.readers.source import Source, as_source

_SIDE_ROWS = 1 << 19  # In a batch on its way to DuckDB.
_LEFT, _RIGHT = 0, 1
_ALIASES = ("l", "r")
_BY_SIDE = re.compile(r"^(left|right)\.")


class _Side(Request):
    """One side of a join: the keys, and then those of the job's fields that it has, as Arrow."""

    is_choosing = True

    def __init__(self, side: str, keys: Sequence[str], job: Request, source: Source) -> None:
        self.name, self._job, self._source = side, job, source
        self._keys = [Field("key", Kind.ID, key) for key in keys]
        self.columns: Sequence[str] = ()
        self.names: dict[int, str] = {}  # Of the job's fields that it has, by their number.
        self.carried: list[int] = []  # The rest are conditions that it applies itself.
        self.types: dict[int, list[Any]] = {}
        self.cells: dict[int, Cell] = {}
        self.orders: dict[int, Any] = {}  # Of ordered slice columns, which the join would lose.
        super().__init__([*self._keys, *job.fields])

    def choose(self, columns: Sequence[str], textual: bool) -> None:
        """Take the fields that are among the columns."""
        job, is_left, self.columns = self._job, self.name == "left", columns
        spelt = loose if textual else str
        for k, key in enumerate(self._keys):
            if "=" in key.spec and spelt(key.spec) not in map(spelt, columns):
                left, _, right = key.spec.partition("=")
                self._keys[k] = replace(key, spec=(left if is_left else right).strip())
        for k, field in enumerate(job.fields):
            for name in (field.spec, field.spec.removeprefix(f"{self.name}.")):
                if find(name, columns, textual=textual):
                    self.names.setdefault(k, name)
        pushed = [k for k in self.names if is_left and k >= job.wanted and k not in job.fills]
        self.carried = [k for k in self.names if k not in pushed]
        fields = [*self._keys, *(replace(job.fields[k], spec=self.names[k]) for k in self.carried)]
        tested = ((self.names[k], job.conditions[k - job.wanted]) for k in pushed)
        tests = [(name, condition.op, condition.value) for name, condition in tested]
        super().__init__(fields, tests if is_left else self._source.where or ())

    def may_hold_numbers(self, k: int) -> bool:
        """A condition that it carries is tested after the join."""
        return super().may_hold_numbers(k) or self.fields[k].role == "where"

    def is_untyped(self, k: int) -> bool:
        """Say whether column `k` has come as text from a format that has no types."""
        return k in self.cells and self.cells[k].style is not None

    def check_type(self, k: int, type_: Any, pick: Pick, name: str) -> np.dtype[Any] | None:
        """Note the type too."""
        field = self.fields[k]
        self.types.setdefault(k, []).append(_plain(nested.type_at(type_, pick.steps, field, name)))
        if field.role == "where":
            return nested.checked_type(self.types[k][-1], replace(field, kind=Kind.CATEGORY), name)
        return super().check_type(k, type_, pick, name)

    def convert(self, k: int, array: Any, cell: Cell, origin: Origin) -> Any:
        """Keep it as Arrow, once any numbers in text have been read."""
        field, array = self.fields[k], arrow.unwrapped(array)
        self.cells[k] = replace(cell, array=None)
        if field.role == "by" and (order := arrow.order_of(array)) is not None:
            self.orders.setdefault(k, order)
        if field.kind is Kind.NUMBER and (cell.style is not None or field.role != "where"):
            column = super().convert(k, array, cell, origin)
            return arrow.from_numpy(column.values, column.null)
        array = arrow.decoded(array).cast(_plain(array.type))
        if field.role == "key" and cell.style is not None:
            array = tidied(array.cast(pa.large_string()))
            return arrow.blanked(array, arrow.matches(array, r"^(\\N)?$"))
        return array


class JoinReader(Reader):
    """Streams the left side past a table of the right one, which spills if it must."""

    share = sql.SHARE

    def __init__(
        self, source: Source, request: Request, open_side: Callable[[Source, Request], Reader]
    ) -> None:
        self._keys = list(source.on or ())
        other = as_source(source.join)
        if other.join is not None:
            raise InputError("The data to join has a join of its own. Use one join, or --sql.")
        if other.fill:
            raise InputError("Give fill= beside join=, where it also fills rows without a match.")
        request.fills |= {
            k: value
            for k, field in enumerate(request.fields)
            for name, value in (source.fill or {}).items()
            if _BY_SIDE.sub("", name) == field.spec or _BY_SIDE.sub("", field.spec) == name
        }
        self._sides = (
            _Side("left", self._keys, request, source),
            _Side("right", self._keys, request, other),
        )
        first = open_side(source, self._sides[_LEFT])
        try:
            self._readers = first, open_side(other, self._sides[_RIGHT])
        except InputError as error:
            if not re.search("--(columns|format|delimiter|sql)", str(error)):
                raise
            raise InputError(
                f"{error} But this is the data to join, which those flags do not reach: write the "
                "whole join in --sql, or in Python give join= a Source with these options."
            ) from None
        for side, reader in zip(self._sides, self._readers, strict=True):
            if not side.columns:
                raise InputError(f"{reader.name} is empty. Check the step that produced it.")
        left, right = self._readers
        self.name, self.rows = f"{left.name} joined to {right.name}", left.rows
        self.row_bytes = left.row_bytes + right.row_bytes
        self.buffer_bytes = max(left.buffer_bytes, right.buffer_bytes)
        self._place_fields(request)
        if left.sources and right.sources:  # Which rows match depends on both.
            joined = hashlib.blake2b(ascii(sorted(right.sources)).encode()).hexdigest()
            self.sources = [f"{source} {joined}" for source in left.sources]

    def _place_fields(self, request: Request) -> None:
        """Find each field's side, and keep the conditions that must wait until after the join."""
        homes = [self._home_of(k, field) for k, field in enumerate(request.fields)]
        names = (n for side in self._sides for c in side.columns for n in (c, f"{side.name}.{c}"))
        unique = {name.casefold(): name for name in names}
        request.check_names(list(unique.values()), self.name, textual=True)
        # Each field's side, and its column there.
        self._places = [
            (side, len(self._keys) + self._sides[side].carried.index(k))
            for k, side in enumerate(homes)
            if k in self._sides[side].carried
        ]
        late = [
            c
            for k, c in enumerate(request.conditions, request.wanted)
            if k in self._sides[homes[k]].carried
        ]
        fill = {request.fields[k].spec: value for k, value in request.fills.items()}
        self._request = Request(request.fields[: request.wanted], list(map(astuple, late)), fill)
        self.dtypes = [
            self._readers[side].dtypes[at] for side, at in self._places[: request.wanted]
        ]

    @contextlib.contextmanager
    def opened(self, allowance: Allowance) -> Iterator[None]:
        """Load the right side, and start the join."""
        ahead = int(allowance.memory * max(reader.share for reader in self._readers))
        self._database = sql.Database(
            allowance._replace(memory=allowance.memory - ahead), "The join"
        )
        self._failure: BaseException | None = None
        rows = min(allowance.batch_rows, _SIDE_ROWS)
        with contextlib.ExitStack() as stack:
            for reader in self._readers:
                stack.enter_context(reader.opened(allowance._replace(memory=ahead // 2, threads=1)))
            stack.callback(self._database.close)
            self._raw = [self._raw_batches(side, rows) for side in (_LEFT, _RIGHT)]
            left, right = self._types = self._column_types(_LEFT), self._column_types(_RIGHT)
            for k, key in enumerate(self._keys):
                left[k], right[k] = key_types(key, left[k], right[k])
            yield

    def read(self, part: Any, batch_rows: int) -> Stream:
        """Stream the joined rows. Only names of our own go into the SQL."""
        connection = self._database.connection
        keys = [f"c{k}" for k in range(len(self._keys))]
        chosen = [f"{_ALIASES[side]}.c{at}" for side, at in self._places]
        chosen += [f"l.{key}" for key in keys]
        matches = " and ".join(f"l.{key} = r.{key}" for key in keys)
        query = (  # A full join ends with the rows of the right side that matched none.
            f"select {', '.join(chosen)}, r.found, l.number from scored l full join r on {matches}"
        )
        try:
            with self._database.faults():
                # It cannot know that the stream is the larger side.
                connection.execute("set disabled_optimizers = 'join_order,build_side_probe_side'")
                connection.register("added", self._stream(_RIGHT))
                connection.execute("create temp table r as select *, true as found from added")
                self._refuse_repeats(keys)
                connection.register("scored", self._stream(_LEFT))
                for batch in connection.sql(query).to_arrow_reader(batch_rows):
                    yield functools.partial(self._extract, batch.columns)
        except Exception as error:
            raise self._failure or error from None

    def _refuse_repeats(self, keys: list[str]) -> None:
        known = " and ".join(f"{key} is not null" for key in keys)
        query = f"select {', '.join(keys)} from r where {known} group by all having count(*) > 1"
        if len(repeated := self._database.connection.sql(f"{query} limit 1").to_arrow_table()):
            key = self._key_of(repeated.columns, 0)
            raise InputError(
                f"{self._readers[_RIGHT].name} has several rows with {key}, so joining would "
                "repeat scores. Keep one row per key, add a key to on= (--on), or use --sql."
            )

    def _home_of(self, k: int, field: Field) -> int:
        homes = [side for side in (_LEFT, _RIGHT) if k in self._sides[side].names]
        names = list(dict.fromkeys(name for side in self._sides for name in side.columns))
        if not homes:
            raise InputError(
                f"There is no {field} in {self.name}.{suggestion(field.spec, names)} Their columns "
                f"are {listing(names, 30)}."
            )
        if len(homes) > 1 and not find(field.spec, self._keys, textual=True):
            raise InputError(
                f"Both sides of the join have the {field}. Say which is meant: "
                f"{quoted(f'left.{field.spec}')} or {quoted(f'right.{field.spec}')}."
            )
        return homes[0]

    def _raw_batches(self, side: int, batch_rows: int) -> Iterator[Any]:
        reader = self._readers[side]
        for part in reader.parts:
            for load in reader.read(part, batch_rows):
                if (raw := load()).rows:
                    yield raw

    def _column_types(self, side: int) -> list[Any]:
        """Return one type for each column. Text has none until its first rows have been read."""
        request, first = self._sides[side], next(self._raw[side], None)
        self._raw[side] = itertools.chain([first] if first else [], self._raw[side])
        types = []
        for k, dtype in enumerate(self._readers[side].dtypes):
            field = request.fields[k]
            found = [*request.types.get(k, ()), *([first.columns[k].type] if first else [])]
            try:
                schemas = [pa.schema([("", type_)]) for type_ in {pa.null(), *found}]
                if field.role == "where" and len(set(filter(pa.types.is_floating, found))) > 1:
                    raise pa.ArrowInvalid  # A float is compared in its own precision.
                type_ = pa.unify_schemas(schemas, promote_options="permissive").types[0]
            except pa.ArrowException:
                raise InputError(
                    f"The {field} of {self._readers[side].name} has the types "
                    f"{listing(sorted(set(map(str, found))))}. Write every part with one type."
                ) from None
            is_number = field.kind is Kind.NUMBER and dtype is not None
            types.append(pa.from_numpy_dtype(dtype) if is_number else type_)
        return types

    def _stream(self, side: int) -> Any:
        types, fields = self._types[side], self._sides[side].fields
        schema = pa.schema([(f"c{k}", _carrier(type_)) for k, type_ in enumerate(types)])
        if side == _LEFT:  # The join keeps no order.
            schema = schema.append(pa.field("number", pa.int64()))
        is_untyped = [any(one.is_untyped(k) for one in self._sides) for k in range(len(self._keys))]

        def carried(k: int, raw: Any) -> Any:
            if fields[k].role != "key":
                return _as(raw.columns[k].cast(types[k]), schema.types[k])
            keys = as_key(raw.columns[k], types[k], fields[k], raw.origin, respelt=is_untyped[k])
            return _as(keys, schema.types[k])

        def batches() -> Iterator[Any]:
            done = 0
            try:
                for raw in self._raw[side]:
                    arrays = [carried(k, raw) for k in range(len(types))]
                    if side == _LEFT:
                        arrays.append(arrow.from_numpy(np.arange(done, done + raw.rows)))
                    done += raw.rows
                    yield pa.RecordBatch.from_arrays(arrays, schema=schema)
            except pa.ArrowInvalid as error:
                self._failure = InputError(
                    f"The parts of {self._readers[side].name} differ in type, and widening would "
                    f"change a value ({error}). Write every part with one type."
                )
                raise
            except (InputError, OSError, MemoryError, KeyboardInterrupt, SystemExit) as error:
                self._failure = error  # DuckDB would keep only its text.
                raise

        return _Stream(schema, batches())

    def _extract(self, columns: Sequence[Any]) -> RawBatch:
        if unused := columns[-1].null_count:  # Only the rows of the left side have a number.
            is_scored = columns[-1].is_valid()
            columns = [column.filter(is_scored) for column in columns]
        *columns, found, numbers = columns
        cells = []
        for (side, at), array in zip(self._places, columns, strict=False):
            cell = self._sides[side].cells.get(at, Cell(None, Pick("")))
            values = _as(array, self._types[side][at])
            if at in self._sides[side].orders:
                values = arrow.in_order(values, self._sides[side].orders[at])
            cells.append(Cell(values, Pick("", (), cell.pick.binning), cell.style))
        keys = columns[len(cells) :]
        origin = Origin(
            None,
            name_of=lambda row: f"the row with {self._key_of(keys, row)}",
            each_number=arrow.view(numbers),
        )
        raw = self._request.extract(cells, origin, len(found))
        repairs = raw.repairs._replace(unmatched=found.null_count, unused=unused, is_repaired=True)
        return replace(raw, repairs=repairs)

    def _key_of(self, keys: Sequence[Any], row: int) -> str:
        values = (
            _as(arrow.unwrapped(column), t)[row].as_py()
            for column, t in zip(keys, self._types[_LEFT], strict=False)
        )
        shown = (v.decode(errors="replace") if isinstance(v, bytes) else v for v in values)
        return " and ".join(
            f"{key} = {quoted(v)}" for key, v in zip(self._keys, shown, strict=True)
        )


class _Stream:
    """Batches that DuckDB pulls itself. A PyArrow reader would be read ahead without limit."""

    def __init__(self, schema: Any, batches: Iterator[Any]) -> None:
        self._schema, self._batches = schema, batches

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return pa.RecordBatchReader.from_batches(self._schema, self._batches).__arrow_c_stream__()


def _plain(type_: Any) -> Any:
    type_ = arrow.value_type(type_)
    if type_ in (pa.string(), pa.string_view()):
        return pa.large_string()
    return pa.large_binary() if type_ == pa.binary_view() else type_


def _carrier(type_: Any) -> Any:
    """Return a type that comes through DuckDB unchanged."""
    if pa.types.is_temporal(type_) or pa.types.is_float16(type_):
        return getattr(pa, f"int{type_.bit_width}")()
    return pa.bool_() if pa.types.is_null(type_) else type_


def _as(array: Any, type_: Any) -> Any:
    """Convert to a carrier type, or back."""
    if pa.types.is_null(type_):
        return pa.nulls(len(array))
    is_disguised = _carrier(type_) != type_ or _carrier(array.type) != array.type
    return array.view(type_) if is_disguised and array.type != pa.null() else array.cast(type_)
