"""Parquet: only the needed columns, page by page, each row group on its own."""

import contextlib
import functools
import io
import math
import re
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fastroc._types import Array
from fastroc.columns import arrow
from fastroc.columns.fields import Kind
from fastroc.columns.times.instants import tick_of, ticks
from fastroc.columns.times.pandas_periods import frequency, type_of
from fastroc.errors import InputError
from fastroc.readers.conditions import Condition
from fastroc.readers.formats.layout import Block, TypedLayout
from fastroc.readers.names import Pick
from fastroc.readers.paths.file import File
from fastroc.readers.request import Request

TALLY_KEY = b"fastroc"

_SPAN_ROWS = 1 << 20  # Row groups are read together up to this size,
_SPANS = 40  # and beyond it while a file still has this many parts.
_PAGE_BYTES = 5 << 19  # A column's read buffer, its page and its dictionary.
_FOOTER_BYTES = 4 << 20
_TAIL_BYTES = 1 << 16  # Arrow reads this much first, in the hope that it holds the footer.


def open_parquet(source: Any, *, pre_buffer: bool = False, **options: Any) -> Any:
    """Open a file for streaming. With the default options, PyArrow would hold all of it."""
    return pq.ParquetFile(
        source,
        pre_buffer=pre_buffer,
        buffer_size=1 << 18,
        page_checksum_verification=True,
        **options,
    )


class Footers:
    """The most recently parsed footers of a job. All of them might not fit in memory."""

    def __init__(self) -> None:
        self._footers: dict[File, Any] = {}
        self._has_forgotten = False
        self._bytes = 0
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Footers, ()

    def open(self, file: File, source: Any, **options: Any) -> Any:
        """Open a Parquet file, parsing its footer only if it is not at hand."""
        parquet = open_parquet(source, metadata=self._footers.get(file), **options)
        with self._lock:
            if file not in self._footers:
                self._footers[file] = footer = parquet.metadata
                self._bytes += footer.serialized_size
                while self._bytes > _FOOTER_BYTES and len(self._footers) > 2:
                    self._bytes -= self._footers.pop(next(iter(self._footers))).serialized_size
                    self._has_forgotten = True
        return parquet

    def will_have(self, file: File) -> bool:
        """Say whether a file's footer is sure to be at hand."""
        return file in self._footers and not self._has_forgotten


class _Chunks(io.RawIOBase):
    """Describes a file's column chunks, without reading any of their bytes.

    PyArrow aborts the process if it meets a fault while describing one. Starting to read it meets
    that fault first, and safely. So this stands in for the file, and notes if a read gets to it.
    """

    def __init__(self, footer: Any, size: int) -> None:
        self._size, self._is_reached = size, False
        self._parquet = open_parquet(pa.PythonFile(weakref.proxy(self), mode="r"), metadata=footer)

    def describe(self, index: int, leaf: int) -> Any:
        """Return a chunk's metadata, or None if it cannot be read."""
        self._is_reached = False
        with contextlib.suppress(OSError, pa.ArrowException):
            next(self._parquet.reader.iter_batches(1, [index], [leaf], False), None)
        return self._parquet.metadata.row_group(index).column(leaf) if self._is_reached else None

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0, /) -> int:
        return self._size

    def read(self, size: int = -1, /) -> bytes:
        self._is_reached = True
        return b""


class _Span(NamedTuple):
    """Neighbouring row groups, and where their rows lie in the file."""

    groups: range
    start: int
    rows: int


class ParquetLayout(TypedLayout):
    """A Parquet file. `spooled` holds its bytes if it came through a pipe or a decompressor."""

    _may_be_joined = True

    def __init__(self, file: File, footers: Footers, spooled: Any = None) -> None:
        self.file, self._footers, self._spooled = file, footers, spooled
        source = self._seekable()
        self._opened: Any = footers.open(file, source)
        footer = self._opened.metadata
        self._chunks: Any = _Chunks(footer, source.size())
        self._footer_bytes = footer.serialized_size + 8
        super().__init__(file, self._opened.schema_arrow)
        self.is_empty = footer.num_rows == 0 and not any(
            footer.row_group(k).num_rows for k in range(footer.num_row_groups)
        )
        if TALLY_KEY in (footer.metadata or ()):
            raise InputError(
                f"{file.name} is a saved tally, not a table of rows. Open it with fr.load, or give "
                "it to fastroc eval, threshold, check or merge without --label and --score."
            )
        if spooled is None and self._may_be_joined and _is_joined(footer, self._chunks, source):
            raise InputError(
                f"{file.name} is several Parquet files joined, as by cat, and its footer describes "
                "only the last. Pass the files themselves."
            )

    def bind(self, request: Request, picks: dict[int, Pick]) -> dict[int, np.dtype[Any] | None]:
        """Check the columns' types, and prepare to read them."""
        dtypes = super().bind(request, picks)
        self.choose_columns(request, picks)
        return dtypes

    def choose_columns(self, request: Request, picks: dict[int, Pick]) -> None:
        """Choose the leaf columns to decode, and the row groups that may hold a wanted row."""
        paths, footer = self._opened.reader.column_paths, self._opened.metadata
        leaves = {k: _leaves(paths, pick) for k, pick in picks.items()}
        self._leaves = sorted({leaf for found in leaves.values() for leaf in found})
        types = {k: type_of(self.schema.field(pick.root)) for k, pick in picks.items()}
        int96 = [k for k in self._leaves if footer.schema.column(k).physical_type == "INT96"]
        self._unit = "ns" if not int96 or self._needs_nanoseconds(int96) else "us"
        tests = [
            (request.conditions[k - request.wanted], leaves[k][0])
            for k, type_ in types.items()
            if k >= request.wanted
            and k not in request.fills
            and not pa.types.is_nested(type_)
            and not frequency(self.schema.field(picks[k].root))  # Its bounds are not its names.
        ]
        groups = self._choose_groups(tests)
        self._as_dictionary: list[int] = []
        ids = []
        for k, type_ in types.items():
            kind, leaf = request.fields[k].kind, leaves[k][0]
            if not arrow.is_text(type_) or picks[k].binning:
                continue
            if kind is Kind.CATEGORY and getattr(type_, "ordered", False):
                continue  # It comes as a dictionary anyway, and asking for one loses its order.
            if kind is Kind.CATEGORY and self._has_few_values(groups, leaf):
                self._as_dictionary.append(leaf)
            elif kind in (Kind.CATEGORY, Kind.ID):
                ids.append(leaf)
        uneven = {
            leaf
            for k, type_ in types.items()
            for leaf in leaves[k]
            if arrow.number_type(type_) is None
            and not tick_of(type_)
            and leaf not in self._as_dictionary
        }
        self._measure(groups, sorted(uneven), ids)
        self._opened = self._chunks = self.schema = None  # Thousands of wide schemas would add up.

    def _choose_groups(self, tests: list[tuple[Condition, int]]) -> list[int]:
        """Return the row groups that may meet conditions on leaves. Neighbours share a span."""
        footer = self._opened.metadata
        chosen = list[int]()
        start = 0
        span_rows = min(max(footer.num_rows // _SPANS, _SPAN_ROWS), 4 * _SPAN_ROWS)
        self._spans: list[_Span] = []
        for index in range(footer.num_row_groups):
            rows = footer.row_group(index).num_rows
            if rows and all(
                _may_match(test, self._chunks.describe(index, leaf), footer.schema.column(leaf))
                for test, leaf in tests
            ):
                span = _Span(range(index, index + 1), start, rows)
                if chosen[-1:] == [index - 1] and self._spans[-1].rows + rows <= span_rows:
                    last = self._spans.pop()
                    span = _Span(range(last.groups.start, index + 1), last.start, last.rows + rows)
                self._spans.append(span)
                chosen.append(index)
            start += rows
        if start != footer.num_rows:
            raise pa.ArrowInvalid("its row groups do not add up to its row count")
        return chosen

    def _has_few_values(self, groups: list[int], leaf: int) -> bool:
        """Say whether a text column's chunks are small enough to be one dictionary each.

        Arrow would otherwise build one of all the values of a row group, whatever the batch size.
        """
        chunks = filter(None, (self._chunks.describe(index, leaf) for index in groups))
        return all(c.total_uncompressed_size <= _PAGE_BYTES + 3 * c.num_values for c in chunks)

    def _measure(self, groups: list[int], uneven: list[int], ids: list[int]) -> None:
        """Note the memory that reading takes and, from a store, the bytes to fetch."""
        self._ranges: dict[int, list[tuple[int, int]]] = {}
        extra_bytes = 0
        for index in groups:
            group = self._opened.metadata.row_group(index)
            if uneven and not extra_bytes:  # Lists and ids: see how wide some rows are.
                fitting = _FOOTER_BYTES * group.num_rows // (group.total_byte_size + 1)
                batches = self._opened.reader.iter_batches(
                    max(min(fitting, 256), 1), [index], uneven, False
                )
                some = next(batches, None)
                extra_bytes = 1 if some is None else 4 * some.nbytes // len(some) + 1
            for leaf in ids:
                extra_bytes = max(extra_bytes, self._id_bytes(index, leaf, extra_bytes))
            if self.file.is_remote and self._spooled is None:
                chunks = (self._chunks.describe(index, leaf) for leaf in self._leaves)
                self._ranges[index] = list(map(_range_of, filter(None, chunks)))
            pages = min(len(self._leaves) * _PAGE_BYTES, 2 * group.total_byte_size)
            self.buffer_bytes = max(self.buffer_bytes, pages)
        self.row_bytes = 12 * len(self._leaves) + extra_bytes

    def _needs_nanoseconds(self, leaves: list[int]) -> bool:
        """Choose the unit of INT96 times. Spark has microseconds; nanoseconds wrap at 2262."""
        groups, found = range(self._opened.num_row_groups), False
        files = (
            self._footers.open(self.file, self._seekable(), coerce_int96_timestamp_unit=unit)
            for unit in ("ns", "us")
        )
        batches = (file.reader.iter_batches(1 << 14, groups, leaves, False) for file in files)
        for pair in zip(*batches, strict=True):
            fine, coarse = (np.concatenate(list(map(_ticks, batch.columns))) for batch in pair)
            found |= bool((fine % 1000).any())
            if (fine // 1000 != coarse).any() or not found:
                return False
        return found

    def _id_bytes(self, index: int, leaf: int, expected: int) -> int:
        """Return the memory for an id of a row group, whose first rows may not be typical.

        If its dictionary has a much longer one, which any number of rows may repeat, keep that.
        """
        if not self._ranges:  # From a store, only the first is worth a request.
            parquet = self._footers.open(self.file, self._seekable(), read_dictionary=[leaf])
            with contextlib.suppress(OSError, pa.ArrowException):
                names = next(parquet.reader.iter_batches(1, [index], [leaf], False))[0].dictionary
                if arrow.longest(names) > max(expected, 64) and leaf not in self._as_dictionary:
                    self._as_dictionary.append(leaf)
        chunk = self._chunks.describe(index, leaf)
        return 3 * chunk.total_uncompressed_size // max(chunk.num_values, 1) if chunk else 0

    def spans(self) -> list[tuple[Any, int | None]]:
        """Return runs of row groups."""
        return [(span, span.rows) for span in self._spans]

    def ranges(self, span: Any) -> list[list[tuple[int, int]]]:
        """Return the wanted chunks of each row group, after the footer unless that is at hand."""
        stages = [self._ranges[index] for index in span.groups if index in self._ranges]
        if not stages or self._footers.will_have(self.file):
            return stages
        tail = min(max(self._footer_bytes, _TAIL_BYTES), self.file.size)
        return [[(self.file.size - tail, tail)], *stages]

    def read(self, span: Any, batch_rows: int) -> Iterator[Callable[[], Block]]:
        """Decode one run of row groups."""
        groups, start, rows = span
        even_rows = math.ceil(rows / math.ceil(rows / batch_rows))
        done = 0
        for as_dictionary in (
            self._as_dictionary,
            [],
        ):  # A second try skips the rows that are done.
            parquet = self._footers.open(
                self.file,
                self._seekable(),
                read_dictionary=as_dictionary,
                coerce_int96_timestamp_unit=self._unit,
            )
            seen = 0
            try:
                for batch in parquet.reader.iter_batches(even_rows, groups, self._leaves, False):
                    if (seen := seen + len(batch)) > done:
                        fresh = batch.slice(len(batch) - (seen - done))
                        yield functools.partial(self.block, fresh, start + done)
                        done = seen
                break
            except (OSError, pa.ArrowNotImplementedError) as error:
                # PyArrow cannot make a dictionary of delta-encoded strings, in whichever page.
                if not (as_dictionary and "implemented" in str(error).lower()):
                    raise
                self._as_dictionary = []
        if done != rows:
            raise pa.ArrowInvalid("its pages do not hold the rows that its footer promises")


def _ticks(times: Any) -> Array:
    """Return the times in a column, which may be nested, as integers."""
    if pa.types.is_struct(times.type):
        return np.concatenate(list(map(_ticks, times.flatten())))
    return _ticks(times.flatten()) if pa.types.is_nested(times.type) else ticks(times.drop_null())


def _leaves(paths: list[list[str]], pick: Pick) -> list[int]:
    """Return the leaf columns under a pick, so that a struct's other fields stay unread."""
    for depth in range(len(pick.steps), -1, -1):  # A list's or map's leaves have other names.
        prefix = [pick.root, *pick.steps[:depth]]
        if found := [k for k, path in enumerate(paths) if path[: len(prefix)] == prefix]:
            break
    return found


def _range_of(chunk: Any) -> tuple[int, int]:
    offsets = chunk.dictionary_page_offset, chunk.data_page_offset
    return min(filter(None, offsets), default=0), chunk.total_compressed_size


def _is_joined(footer: Any, chunks: _Chunks, file: Any) -> bool:
    """In joined files, the footer starts later than the last column says, by the earlier files."""
    last, end = (footer.num_row_groups - 1, footer.num_columns - 1), 4
    if footer.num_rows and footer.num_columns and (chunk := chunks.describe(*last)):
        end = sum(_range_of(chunk))
    gap = file.size() - 8 - footer.serialized_size - end  # Mostly nothing, or a few indexes.
    for start in range(0, gap, _FOOTER_BYTES):
        data = file.read_at(min(gap - start, _FOOTER_BYTES) + 7, start)
        for seam in re.finditer(b"PAR1PAR1", data):
            with contextlib.suppress(OSError, pa.ArrowException):  # It may be in a string.
                if _ends_a_footer(file, start + seam.start() + 4):
                    return True
    return False


def _ends_a_footer(file: Any, end: int) -> bool:
    size = int.from_bytes(file.read_at(4, end - 8), "little") + 12
    return size <= end and bool(pq.read_metadata(pa.BufferReader(file.read_at(size, end - size))))


def _may_match(condition: Condition, chunk: Any, column: Any) -> bool:
    if condition.op == "!=" or chunk is None:
        return True
    if chunk.physical_type != column.physical_type:
        raise pa.ArrowInvalid("its footer gives a column two types")
    statistics = chunk.statistics
    if statistics is None or not statistics.has_min_max:
        return True
    try:
        return condition.may_match(statistics.min, statistics.max)
    except (ValueError, OverflowError):  # A bound cut short in mid-character, or a far date.
        return True
