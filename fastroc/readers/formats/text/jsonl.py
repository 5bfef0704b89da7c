"""JSON Lines. Arrow parses each block, with pinned types; odd blocks go through Python."""

import functools
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.json as pajson

from fastroc._text import quoted
from fastroc.columns import arrow, nested
from fastroc.columns.fields import Kind, Origin
from fastroc.columns.text.numbers import NumberStyle, detect_style, needs_text
from fastroc.columns.text.printed_lists import as_lists
from fastroc.errors import InputError
from fastroc.readers.formats.layout import Block
from fastroc.readers.formats.text.blocks import LONGEST_RECORD, TextLayout
from fastroc.readers.names import Pick, find, loose
from fastroc.readers.paths.file import File
from fastroc.readers.paths.streams import Bytes, way_round
from fastroc.readers.request import Cell, Request
from fastroc.readers.source import Source

_SAMPLE_ROWS = 1000
_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}
_TYPE_NAMES = {bool: "boolean", int: "integer", str: "text", dict: "object"}
_NOT_AN_OBJECT = re.compile(rb"\n[^{\r\n]")


class _Fault(NamedTuple):
    what: str
    way_out: str


_TWICE = _Fault("a duplicate key", "Keep one of the two.")
_ASTRAY = _Fault("no such element or field", "Elements count from 0; give every line one shape.")


class JsonLayout(TextLayout):
    """A file with one JSON object per line. A key that a line lacks is null there."""

    def __init__(self, file: File, stream: Bytes, source: Source, wanted: list[str]) -> None:
        super().__init__(file, stream, source)
        head = self.uncommented(self.head()[0])
        if re.match(rb"\s*\[\s*\{", head):
            raise self._is_array()
        self._rows = [row for _, row in itertools.islice(self._objects(head, 1), _SAMPLE_ROWS)]
        for name in wanted:
            if not find(name, list({key for row in self._rows for key in row}), textual=True):
                self._rows += self._first_with(name)
        # Keys that differ only in case are one column, unless a row has both.
        counts = (Counter(map(loose, row)) for row in self._rows)
        self._distinct = {key for count in counts for key, times in count.items() if times > 1}
        keys = dict.fromkeys(key for row in self._rows for key in row)
        spellings = {key if loose(key) in self._distinct else loose(key): key for key in keys}
        self.columns = list(spellings.values())

    def _is_array(self) -> InputError:
        return InputError(
            f"{self.file.name} is one JSON array, not JSON Lines. {way_round(self.file)}"
        )

    def _too_long(self, line: int) -> InputError:
        is_array = line == 1 and self._text and self._text.peek(64).lstrip()[:1] == b"["
        return self._is_array() if is_array else super()._too_long(line)

    def _first_with(self, name: str) -> list[dict[str, Any]]:
        """Look further for a key that the first lines lack: writers leave out those of nulls."""
        start = re.split(r"[^ -~]|[.:\[\s]", name.strip().lower())[0].encode()
        if self.file.stamp is None:
            blocks: Any = [(self.uncommented(self.head(LONGEST_RECORD)[0]), 1, False)]
            self.hint = f" In a pipe, keys are sought in the first {LONGEST_RECORD >> 20} MiB."
        else:
            blocks = self.blocks(self.reopened(), 1 << 20)
        for data, line, _ in blocks:
            if b'"' + start in data.lower():
                rows = (row for _, row in self._objects(data, line))
                having = (row for row in rows if find(name, list(row), textual=True))
                if found := list(itertools.islice(having, _SAMPLE_ROWS)):
                    return found
        return []

    def types(self) -> list[str]:
        """Judge each column by its first value."""
        firsts = [self._sample(Pick(column))[:1] or [None] for column in self.columns]
        return [_TYPE_NAMES.get(type(value), type(value).__name__) for (value,) in firsts]

    def bind(self, request: Request, picks: dict[int, Pick]) -> dict[int, np.dtype[Any] | None]:
        """Pin a type for each field, going by the sample."""
        self.picks = picks = {k: self._by_keys(pick) for k, pick in picks.items()}
        self._keys: dict[int, list[str]] = {}
        self._fields = {k: request.fields[k] for k in picks}
        self._styles = dict.fromkeys(picks, NumberStyle())
        dtypes: dict[int, np.dtype[Any] | None] = {}
        roots: dict[str, Any] = {}
        for k, pick in picks.items():
            type_, dtypes[k] = self._pin_type(k, request.may_hold_numbers(k))
            for step in reversed(pick.steps):
                type_ = pa.struct({step: type_}) if isinstance(step, str) else pa.list_(type_)
            roots[pick.root] = _united(roots.get(pick.root, type_), type_)
        self._schema = None if any(t is None for t in roots.values()) else pa.schema(roots)
        del self._rows
        self.release()
        return dtypes

    def _pin_type(self, k: int, may_hold_numbers: bool) -> tuple[Any, np.dtype[Any] | None]:
        """Check a field's sample. Return the Arrow type to parse it as, and any numeric type."""
        field, pick, name = self._fields[k], self.picks[k], self.file.name
        sample = self._sample(pick)
        type_ = _type_of(sample)
        dtype = np.dtype("f8") if field.kind is Kind.MATRIX else None
        if field.kind is Kind.MATRIX and pa.types.is_list(type_):
            type_ = pa.list_(pa.float64())
        elif field.kind in (Kind.MATRIX, Kind.SETS) and pa.types.is_struct(type_):
            self._keys[k] = list(dict.fromkeys(key for value in sample for key in value))
            are_flags = all(pa.types.is_boolean(child.type) for child in type_)
            leaf = pa.bool_() if are_flags else pa.float64()
            type_ = pa.struct(dict.fromkeys(self._keys[k], leaf))
        if may_hold_numbers and not pa.types.is_nested(type_):
            texts = [_as_text(value) or "" for value in sample]
            self._styles[k] = style = detect_style(texts, (), self.source.decimal, ",")
            if field.kind is Kind.NUMBER:
                type_, dtype = pa.from_numpy_dtype(style.dtype), style.dtype
        if sample:
            nested.checked_type(type_, field, name)
        elif pick.steps and not self._sample(Pick(pick.root, pick.steps[:1])):
            nested.type_at(_type_of(self._sample(Pick(pick.root))), pick.steps, field, name)
        return type_, dtype

    def _by_keys(self, pick: Pick) -> Pick:
        """Make the 1 of name[1] a key, where it picks from objects."""
        steps: tuple[str | int, ...] = ()
        for step in pick.steps:
            is_key = any(isinstance(value, dict) for value in self._sample(Pick(pick.root, steps)))
            steps += (str(step) if is_key else step,)
        return replace(pick, steps=steps)

    def parse(self, data: bytes, line: int) -> Block:
        """Parse a block."""
        origin = Origin(self.file.name, line_of=functools.partial(self._line_of, data, line))
        arrays = self._parse_quickly(data, origin)
        if arrays is None:
            rows = [row for _, row in self._objects(data, line)]
            arrays = {k: self._collect(rows, k, origin) for k in self.picks}
        cells = [
            Cell(a, replace(self.picks[k], steps=()), self._styles[k]) for k, a in arrays.items()
        ]
        return cells, origin, len(cells[0].array)

    def _parse_quickly(self, data: bytes, origin: Origin) -> dict[int, Any] | None:
        if self._schema is None or not data.startswith(b"{") or _NOT_AN_OBJECT.search(data):
            return None
        options = pajson.ParseOptions(self._schema, unexpected_field_behavior="ignore")
        try:
            table = pajson.read_json(
                arrow.reader_of(data), pajson.ReadOptions(False, len(data) + 2), options
            )
            table.validate(full=True)
            arrays = {
                k: arrow.unwrapped(
                    nested.follow(table[pick.root], pick.steps, self._fields[k], origin)
                )
                for k, pick in self.picks.items()
            }
        except (pa.ArrowInvalid, InputError):
            return None
        for k, array in arrays.items():
            if needs_text(array) or (array.null_count and not self._are_null(data, array, k)):
                return None
            if self._fields[k].kind in (Kind.CATEGORY, Kind.ID) and not arrow.is_text(array.type):
                is_measured = self.picks[k].binning or self._fields[k].role == "over"
                if pa.types.is_floating(array.type) and not is_measured:
                    return None  # Arrow would spell it in another way than Python does.
                arrays[k] = array.cast(pa.string())
        return arrays

    def _are_null(self, data: bytes, array: Any, k: int) -> bool:
        """Look again at the lines where Arrow found nothing: a key may be spelt in another case."""
        text = np.frombuffer(data, np.uint8)
        starts = np.append(0, np.flatnonzero(text[:-1] == ord("\n")) + 1)
        bounds = np.append(starts[text[starts] == ord("{")], len(data))
        if len(bounds) != len(array) + 1:
            return False
        spans = zip(bounds[:-1][arrow.nulls(array)], bounds[1:][arrow.nulls(array)], strict=True)
        rows = self._objects(b"".join(data[lo:hi] for lo, hi in spans), 0)
        try:
            return all(self._follow(row, self.picks[k]) is None for _, row in rows)
        except InputError:
            return False

    def _collect(self, rows: list[dict[str, Any]], k: int, origin: Origin) -> Any:
        field = self._fields[k]
        values = [self._follow(row, self.picks[k]) for row in rows]
        many, keys = field.kind in (Kind.MATRIX, Kind.SETS), self._keys.get(k)
        if keys:
            values = [list(map(v.get, keys)) if isinstance(v, dict) else v for v in values]
        for row, value in enumerate(values):
            if isinstance(value, _Fault):
                raise origin.fault(field, row, value.what, value.way_out)
            items = value if many and isinstance(value, list) else [value]
            odd = value is not None and many != isinstance(value, list)
            if odd or any(isinstance(item, list | dict) for item in items):
                what = f"{quoted(value)}, where {field.kind.value} belong,"
                raise origin.fault(field, row, what, "Give every line the same shape.")
        if not many:
            return arrow.from_strings([_as_text(value) for value in values])
        lengths = np.array([len(value or ()) for value in values], np.int32)
        null = np.array([value is None for value in values], bool)
        items = arrow.from_strings([_as_text(item) for value in values for item in value or ()])
        if not keys:
            return as_lists(items, lengths, null, field, origin)
        lists = as_lists(items, lengths, null, replace(field, kind=Kind.MATRIX), origin)
        parts = [nested.follow(lists, (j,), field, origin) for j in range(len(keys))]
        return pa.StructArray.from_arrays(parts, keys)

    def _objects(self, data: bytes, first_line: int) -> Iterator[tuple[int, dict[str, Any]]]:
        decoder = json.JSONDecoder(object_pairs_hook=_marking_twins)
        for line, text in enumerate(data.splitlines(), first_line):
            if not text.strip():
                continue
            try:
                row = decoder.decode(text.decode().lstrip("\ufeff"))
                cause = "it is not an object"
            except UnicodeDecodeError as error:
                raise InputError(
                    f"Line {line} of {self.file.name} is not UTF-8 text. Name its encoding with "
                    "encoding= (--encoding)."
                ) from error
            except (ValueError, RecursionError) as error:
                row, cause = None, getattr(error, "msg", str(error)[:100])
            if not isinstance(row, dict):
                if text.lstrip().startswith((b"#", b"//")):
                    cause += "; if it is a comment, set comment= (--comment)"
                raise InputError(
                    f"Line {line} of {self.file.name} is not JSON Lines ({cause}): "
                    f"{quoted(text[:80].decode(errors='replace'))}. Each line must hold one whole "
                    "object, as to_json(orient='records', lines=True) writes them."
                )
            yield line, row

    def _line_of(self, data: bytes, line: int, row: int) -> int:
        lines = (number for number, text in enumerate(data.splitlines(), line) if text.strip())
        return next(itertools.islice(lines, row, None), line)

    def _follow(self, row: dict[str, Any], pick: Pick) -> Any:
        value: Any = row.get(pick.root)
        if pick.root not in row and (name := loose(pick.root)) not in self._distinct:
            value = next((item for key, item in row.items() if loose(key) == name), None)
        for step in pick.steps:
            if value is None or isinstance(value, _Fault):
                return value
            value = _labelled_as_map(value)
            if isinstance(step, str):
                value = value.get(step) if isinstance(value, dict) else _ASTRAY
            else:
                value = _vector_as_list(value)
                value = value[step] if isinstance(value, list) and step < len(value) else _ASTRAY
        return _vector_as_list(_labelled_as_map(value))

    def _sample(self, pick: Pick) -> list[Any]:
        values = (self._follow(row, pick) for row in self._rows)
        return [value for value in values if value is not None and not isinstance(value, _Fault)]


def _marking_twins(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    row = dict(pairs)
    if len(row) < len(pairs):
        keys = [key for key, _ in pairs]
        row.update((key, _TWICE) for key in set(keys) if keys.count(key) > 1)
    return row


def _labelled_as_map(value: Any) -> Any:
    """A list of {label, score} is a map, as in `nested.item_type`."""
    if not (isinstance(value, list) and value and isinstance(value[0], dict)):
        return value
    if not all(isinstance(item, dict) and item.keys() == {"label", "score"} for item in value):
        return value
    return _marking_twins([(_as_text(item["label"]) or "", item["score"]) for item in value])


def _vector_as_list(value: Any) -> Any:
    """Spark writes a vector as an object: dense with type 1, sparse with type 0."""
    if not (isinstance(value, dict) and isinstance(value.get("values"), list)):
        return value
    size, indices = value.get("size"), value.get("indices")
    if value.get("type") == 0 and type(size) is int and size <= nested.WIDEST_LIST:
        if not (isinstance(indices, list) and all(type(index) is int for index in indices)):
            return value
        entries = dict(zip(indices, value["values"], strict=True))
        return [entries.get(index, 0.0) for index in range(size)]
    return value["values"] if value.get("type") == 1 else value


def _as_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else str(value).lower()


def _type_of(sample: list[Any]) -> Any:
    kinds = {type(value) for value in sample}
    if kinds == {list}:
        return pa.list_(_type_of([item for value in sample for item in value if item is not None]))
    if kinds == {dict}:
        return pa.struct({key: _type_of([value]) for key, value in sample[0].items()})
    if kinds == {int, float}:
        return pa.float64()
    return _TYPES.get(min(kinds, key=str, default=str), pa.string())


def _united(a: Any, b: Any) -> Any:
    """Return a type that serves two picks from one column, or None."""
    if a is None or a == b:
        return a
    if not (pa.types.is_struct(a) and pa.types.is_struct(b)):
        return None
    fields = {child.name: child.type for child in a}
    for child in b:
        fields[child.name] = _united(fields.get(child.name, child.type), child.type)
    return None if any(type_ is None for type_ in fields.values()) else pa.struct(fields)
