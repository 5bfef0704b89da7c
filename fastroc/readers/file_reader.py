"""Read a list of files as one table: check each one's columns first, then stream their parts."""

import contextlib
import copy
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from fastroc._output import protect
from fastroc._stores import side_by_side
from fastroc._types import Array
from fastroc.columns import arrow
from fastroc.columns.fields import Allowance, Kind, Origin, RawBatch, Reader, Stream
from fastroc.columns.numeric import common_type
from fastroc.columns.text.numbers import NumberStyle
from fastroc.errors import InputError
from fastroc.readers.conditions import Condition
from fastroc.readers.formats.lakes import snapshot
from fastroc.readers.formats.layout import Block, Layout
from fastroc.readers.formats.opening import Opener, reading
from fastroc.readers.names import Pick, refuse_truth_as_guess
from fastroc.readers.paths.file import STDIN, File
from fastroc.readers.paths.listing import list_files
from fastroc.readers.paths.streams import format_by_name
from fastroc.readers.request import Cell, Request
from fastroc.readers.source import Source, is_paths

_READ_AHEAD_SHARE = 0.15

# A file's layout, its constant fields, and the fields' numeric types.
_BoundFile: TypeAlias = tuple[Layout, dict[int, Cell], dict[int, Any]]


@dataclass(frozen=True, eq=False)
class FilePart:
    """A stretch of a file. `constants` are the fields that have one value in all of it."""

    layout: Layout
    span: Any
    rows: int | None
    constants: dict[int, Cell]


class FileReader(Reader):
    """Streams files of one format. Types that differ between files are widened, never narrowed."""

    def __init__(self, source: Source, request: Request) -> None:
        self._request, self.paths = request, request.paths
        self.name, files = _data_files(source, request.pushed)
        opener = Opener(source, files, request)
        is_remote = any(file.is_remote for file in files)
        if request.is_choosing and (first := next(filter(None, map(opener.peek, files)), None)):
            request.choose([*first.columns, *first.file.partitions], first.textual)
        for file in files:
            stored = (file.filesystem, file.size) if file.is_remote else None
            protect(0 if file.path == STDIN else file.path, stored)
        self.share = _READ_AHEAD_SHARE if is_remote else 0.0
        self._plans: dict[FilePart, Any] = {}
        chosen = list(_in_matching_folders(files, self._partition_conditions(files, opener)))
        bind = functools.partial(self._bind, opener, len(files) == 1)
        self._take_parts(filter(None, side_by_side(bind, chosen, is_remote)))

    def _take_parts(self, bound: Iterator[_BoundFile]) -> None:
        """Cut the files into parts, and find the types and sizes that serve them all."""
        wanted = self._request.wanted
        parts: list[FilePart] = []
        found: list[set[np.dtype[Any]]] = [set() for _ in range(wanted)]
        self.row_bytes = 8 * wanted
        for layout, constants, dtypes in bound:
            spans = layout.spans()
            parts += [FilePart(layout, span, rows, constants) for span, rows in spans]
            self.row_bytes = max(self.row_bytes, layout.row_bytes)
            self.buffer_bytes = max(self.buffer_bytes, layout.buffer_bytes)
            for k, dtype in dtypes.items():
                if spans and dtype is not None and k < wanted:
                    found[k].add(dtype)
        if any(part.layout.has_decimal_comma for part in parts):
            for part in parts:
                part.layout.doubt_points()
        self.parts = parts
        used = list(dict.fromkeys(part.layout.file for part in parts))
        if all(file.stamp for file in used):
            self.sources = [file.identity() for file in used]
        self.is_shared = all(part.layout.is_shared for part in parts)
        self.dtypes = [common_type(dtypes) if dtypes else None for dtypes in found]
        counts = [part.rows for part in parts if part.rows is not None]
        self.rows = sum(counts) if len(counts) == len(parts) else None

    @contextlib.contextmanager
    def opened(self, allowance: Allowance) -> Iterator[None]:
        """Fetch ahead from stores, and in the end make sure that their objects held still."""
        if not (stored := [part for part in self.parts if part.layout.file.is_remote]):
            yield
            return
        from fastroc.readers.paths.fetching import ReadAhead

        with contextlib.closing(ReadAhead(allowance.memory, allowance.threads)) as ahead:
            self._plans = {
                p: ahead.plan(p.layout.file.fetch, p.layout.ranges(p.span)) for p in stored
            }
            ahead.claim()
            yield
        files = list(dict.fromkeys(part.layout.file for part in stored))
        list(side_by_side(lambda file: file.check_unchanged(), files, remote=True))

    def read(self, part: FilePart, batch_rows: int) -> Stream:
        """Stream one part, and make sure that its file held still."""
        layout, file = part.layout, part.layout.file
        if plan := self._plans.pop(part, None):
            layout = copy.copy(layout)
            layout.file = replace(file, plan=plan)
        with reading(file):
            deleted = layout.deleted()
            for block in layout.read(part.span, batch_rows):
                yield functools.partial(self._extract, part, block, deleted)
            if plan:
                plan.close()
            else:
                file.check_unchanged()

    def _extract(
        self, part: FilePart, block: Callable[[], Block], deleted: Array | None
    ) -> RawBatch:
        with reading(part.layout.file):
            found, origin, rows = block()
            cells, keep = dict(zip(part.layout.picks, found, strict=True)), None
            for k, cell in part.constants.items():
                cells[k] = replace(cell, array=arrow.repeated(cell.array, rows))
            if deleted is not None:
                lo, hi = np.searchsorted(deleted, [origin.start, origin.start + rows])
                keep = np.ones(rows, bool)
                keep[deleted[lo:hi] - origin.start] = False
            return self._request.extract([cells[k] for k in range(len(cells))], origin, rows, keep)

    def _partition_conditions(self, files: list[File], opener: Opener) -> list[Condition]:
        """Return the conditions that folders' names settle. A real column of that name wins."""
        conditions = [
            c for c in self._request.pushed if any(c.column in f.partitions for f in files)
        ]
        if not conditions:
            return []
        for file in files:
            with contextlib.suppress(InputError):
                if (layout := opener.peek(file)) is not None:
                    return [c for c in conditions if not layout.has(c.column)]
        return conditions

    def _bind(self, opener: Opener, is_alone: bool, file: File) -> _BoundFile | None:
        """Find the fields in a file, unless it is empty."""
        request = self._request
        with reading(file):
            if (layout := opener.open(file)) is None or (layout.is_empty and not is_alone):
                return None
            request.check_names([*layout.columns, *file.partitions], file.name, layout.textual)
            places = dict(enumerate(map(layout.locate, request.fields)))
            picks = {k: place for k, place in places.items() if isinstance(place, Pick)}
            constants = {k: place for k, place in places.items() if isinstance(place, Cell)}
            if not picks and file.partitions:  # Something must be decoded, to count the rows.
                raise InputError(
                    f"Every column asked for is a partition key of {file.name}. Name a real one."
                )
            refuse_truth_as_guess(request.fields, picks)  # Names in text match loosely.
            dtypes = layout.bind(request, picks)
            for k, pick in layout.picks.items():
                request.paths.setdefault(request.fields[k].spec, (pick.root, *pick.steps))
            for k, cell in constants.items():
                if cell.style is None:
                    dtypes[k] = request.check_type(k, cell.array.type, cell.pick, file.name)
                elif request.fields[k].kind is Kind.NUMBER:
                    dtypes[k] = np.dtype("f8")
        return layout, constants, dtypes


def describe_columns(source: Source) -> tuple[str, list[tuple[str, str]]]:
    """Return the first file's name, and its columns with their types."""
    files = _data_files(source, [])[1]
    for layout in filter(None, map(Opener(source, files, Request([])).peek, files)):
        keys = [(key, "partition") for key in layout.file.partitions if key not in layout.columns]
        return layout.file.name, [*zip(layout.columns, layout.types(), strict=True), *keys]
    raise InputError("Every file is empty: there are no rows. Check the step that wrote them.")


def _data_files(source: Source, conditions: Sequence[Condition]) -> tuple[str, list[File]]:
    """Return a name for the data, and its files, without a folder's files of another format."""
    if not is_paths(source.data):
        return "the table", snapshot(source.data, conditions)
    files = list_files(source.data, source.filesystem)
    chosen = "csv" if source.format == "tsv" else source.format
    if chosen:
        fitting = [
            f for f in files if not f.from_folder or format_by_name(f.path) in (None, chosen)
        ]
        files = fitting or files
    name = files[0].name + (f" and {len(files) - 1:,} more" if len(files) > 1 else "")
    return name, [found for f in files for found in (snapshot(f, conditions) if f.lake else [f])]


def _in_matching_folders(files: list[File], conditions: list[Condition]) -> Iterator[File]:
    @functools.cache
    def holds(k: int, text: str | None) -> bool:
        origin = Origin(f"the folder {conditions[k].column}={text}")
        return bool(conditions[k].test(arrow.from_strings([text]), origin, NumberStyle())[0])

    for file in files:
        keys = file.partitions if conditions else {}
        if all(holds(k, keys[c.column]) for k, c in enumerate(conditions) if c.column in keys):
            yield file
