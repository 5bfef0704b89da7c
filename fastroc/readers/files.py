"""Read a list of files as one table: check each one's columns first, then stream their parts."""

import contextlib
import functools
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from fastroc._output import protect
from fastroc.columns import arrow
from fastroc.columns.fields import Field, Kind, Origin, RawBatch, Stream
from fastroc.columns.numeric import common_type
from fastroc.columns.text_numbers import NumberStyle
from fastroc.errors import FastrocError, InputError, MachineError
from fastroc.readers.extract import Cell, Request
from fastroc.readers.layout import Block, Layout
from fastroc.readers.listing import STDIN, File, list_files
from fastroc.readers.names import Pick, find, resolve
from fastroc.readers.parquet import Footers, ParquetLayout
from fastroc.readers.source import Source
from fastroc.readers.streams import Bytes, format_by_bytes, format_by_name, open_bytes
from fastroc.readers.where import Condition

_DAMAGE: tuple[type[Exception], ...] = (
    pa.ArrowException,
    OSError,
    ValueError,
    EOFError,
    LookupError,
    OverflowError,
)
_DAMAGE += (zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class Part:
    """A stretch of a file. `constants` are the fields that its folders' names supply."""

    layout: Layout
    span: Any
    rows: int | None
    constants: dict[int, Pick]


class FileReader:
    """Streams files of one format. Types that differ between files are widened, never narrowed."""

    def __init__(self, source: Source, fields: Sequence[Field]) -> None:
        self._request = request = Request(source, fields)
        self.filtered = bool(request.conditions)
        files = _data_files(source)
        self.name = files[0].name + (f" and {len(files) - 1:,} more" if len(files) > 1 else "")
        self.row_bytes, self.buffer_bytes = 8 * len(fields), 0
        for file in files:
            if file.filesystem.type_name in ("local", "py::fsspec+('file', 'local')"):
                protect(0 if file.path == STDIN else file.path)
        parts: list[Part] = []
        found: list[set[np.dtype[Any]]] = [set() for _ in fields]
        opener = _Opener(source, files, [field.spec for field in request.fields])
        by_folder = self._partition_conditions(files, opener)
        for file in _in_matching_folders(files, by_folder):
            with reading(file):
                layout = opener.open(file)
                if layout is None or (layout.is_empty and len(files) > 1):
                    continue
                constants, dtypes = self._bind(layout)
            spans = layout.spans()
            parts += [Part(layout, span, rows, constants) for span, rows in spans]
            self.row_bytes = max(self.row_bytes, layout.row_bytes)
            self.buffer_bytes = max(self.buffer_bytes, layout.buffer_bytes)
            for k, dtype in dtypes.items():
                if spans and dtype is not None and k < len(fields):
                    found[k].add(dtype)
        if any(part.layout.has_decimal_comma for part in parts):
            for part in parts:
                part.layout.doubt_points()
        self.parts: Sequence[Any] = parts
        self.is_shared = all(part.layout.is_shared for part in parts)
        self.dtypes = [common_type(dtypes) if dtypes else None for dtypes in found]
        counts = [part.rows for part in parts if part.rows is not None]
        self.rows = sum(counts) if len(counts) == len(parts) else None

    def read(self, part: Part, batch_rows: int) -> Stream:
        """Stream one part, and make sure that its file held still."""
        file = part.layout.file
        with reading(file):
            for block in part.layout.read(part.span, batch_rows):
                yield functools.partial(self._extract, part, block)
            file.check_unchanged()

    def _extract(self, part: Part, block: Callable[[], Block]) -> RawBatch:
        with reading(part.layout.file):
            found, origin, rows = block()
            cells = dict(zip(part.layout.picks, found, strict=True))
            for k, pick in part.constants.items():
                text = part.layout.file.partitions[pick.root]
                cells[k] = Cell(arrow.repeated(text, rows), pick, NumberStyle())
            return self._request.extract([cells[k] for k in range(len(cells))], origin, rows)

    def _partition_conditions(self, files: list[File], opener: "_Opener") -> list[Condition]:
        """Return the conditions that folders' names settle. A real column of that name wins."""
        conditions = [
            c for c in self._request.conditions if any(c.column in f.partitions for f in files)
        ]
        for file in files if conditions else ():
            with contextlib.suppress(InputError), reading(file):
                if file.stamp and (layout := opener.open(file)) is not None:
                    return [c for c in conditions if not layout.has(c.column)]
        return conditions

    def _bind(self, layout: Layout) -> tuple[dict[int, Pick], dict[int, Any]]:
        keys, name = layout.file.partitions, layout.file.name
        columns = [*layout.columns, *(key for key in keys if key not in layout.columns)]
        picks: dict[int, Pick] = {}
        constants = {}
        for k, field in enumerate(self._request.fields):
            is_scalar = field.kind not in (Kind.MATRIX, Kind.SETS)
            key = find(field.spec, list(keys))
            if is_scalar and key and not key.steps and not layout.has(field.spec):
                constants[k] = resolve(field, list(keys), name)
            else:
                known = layout.columns if key else columns
                picks[k] = resolve(field, known, name, textual=layout.textual, hint=layout.hint)
        if not picks:  # Something must be decoded, to count the rows.
            raise InputError(
                f"Every column asked for is a partition key of {name}. Name a real one."
            )
        numeric = [k for k in constants if self._request.fields[k].kind is Kind.NUMBER]
        return constants, layout.bind(self._request, picks) | dict.fromkeys(numeric, np.dtype("f8"))


def describe_columns(source: Source) -> tuple[str, list[tuple[str, str]]]:
    """Return the first file's name, and its columns with their types."""
    files = _data_files(source)
    opener = _Opener(source, files, [])
    for file in files:
        with reading(file):
            if (layout := opener.open(file)) is not None:
                keys = [(key, "partition") for key in file.partitions if key not in layout.columns]
                return file.name, [*zip(layout.columns, layout.types(), strict=True), *keys]
    raise InputError("Every file is empty: there are no rows. Check the step that wrote them.")


@contextlib.contextmanager
def reading(file: File) -> Iterator[None]:
    """Turn whatever a library raises on a bad file into one clear error."""
    try:
        yield
    except InputError:
        file.check_unchanged()
        raise
    except (FastrocError, MemoryError):
        raise
    except PermissionError as error:
        raise InputError(f"Cannot open {file.name}: permission denied. Check its mode.") from error
    except _DAMAGE as error:
        file.check_unchanged()
        if "launch worker thread" in str(error):
            raise MachineError(f"Cannot read {file.name}: {error}. Raise the ulimit.") from error
        if "crypt" in str(error).replace(file.path, ""):
            raise InputError(
                f"{file.name} is encrypted, and fastroc takes no keys. Open it with PyArrow and "
                "its keys, and pass that dataset as data=; or write a plain copy."
            ) from error
        detail = " ".join(str(error).split())[:200].rstrip(".")
        raise InputError(
            f"Cannot read {file.name}: it is truncated, damaged or of another format ({detail}). "
            "Copy or write it again, or set format= (--format)."
        ) from error


class _Opener:
    """Reads the footers or headers of a job's files, which must be of one format."""

    def __init__(self, source: Source, files: list[File], wanted: list[str]) -> None:
        self._source, self._wanted = source, wanted
        self._footers = Footers()
        self._first: tuple[str, str] | None = None
        for file in files:  # By name first: a stray file would be blamed for lacking columns.
            if not source.format and (name := format_by_name(file)) in ("parquet", "arrow"):
                self._check_format(file, name)

    def open(self, file: File) -> Layout | None:
        """Return a file's layout, or None for a text file with nothing in it."""
        name = self._source.format or format_by_name(file)
        if name == "parquet" and file.stamp and file.path.endswith(".parquet"):
            self._check_format(file, name)
            return ParquetLayout(file, self._footers)
        stream, compressed = open_bytes(file)
        name = self._source.format or format_by_bytes(file, stream)
        head = stream.peek(4096)
        is_blank = len(head) < 4096 and not head.strip(b" \t\r\n\xef\xbb\xbf")
        if is_blank and name not in ("parquet", "arrow"):
            return None
        self._check_format(file, name)
        seeks = name in ("parquet", "npz") or stream.peek(6) == b"ARROW1"
        spooled = _spool(stream) if seeks and (compressed or not file.stamp) else None
        if name == "npz":
            from fastroc.readers.npz import NpzLayout

            return NpzLayout(file, spooled)
        if name == "parquet":
            return ParquetLayout(file, self._footers, spooled)
        if name == "arrow":
            from fastroc.readers.ipc import IpcLayout

            return IpcLayout(file, stream, spooled)
        wanted = [column for column in self._wanted if not find(column, list(file.partitions))]
        if name == "jsonl":
            from fastroc.readers.text.jsonl import JsonLayout

            return JsonLayout(file, stream, self._source, wanted)
        from fastroc.readers.text.delimited import DelimitedLayout

        return DelimitedLayout(file, stream, self._source, wanted)

    def _check_format(self, file: File, name: str) -> None:
        """A folder with the same rows in two formats would count them twice."""
        if self._source.columns and name not in ("csv", "tsv"):
            raise InputError(f"{file.name} names its own columns. Leave columns= (--columns) out.")
        if not file.from_folder:
            return
        self._first = self._first or (name, file.name)
        if name != self._first[0]:
            raise InputError(
                f"The folder mixes formats: {self._first[1]} is {self._first[0]} but {file.name} "
                f"is {name}. Choose one with format= (--format), or with a glob."
            )


def _data_files(source: Source) -> list[File]:
    """With a format given, a folder's files of other formats are passed over."""
    files = list_files(source.data, source.filesystem)
    chosen = "csv" if source.format == "tsv" else source.format
    kept = [
        f for f in files if not (chosen and f.from_folder) or format_by_name(f) in (None, chosen)
    ]
    return kept or files


def _in_matching_folders(files: list[File], conditions: list[Condition]) -> Iterator[File]:
    verdicts: dict[tuple[int, str | None], bool] = {}
    for file in files:
        keys, origin = file.partitions, Origin(file.name)
        for k, condition in enumerate(conditions):
            if condition.column not in keys:
                continue
            if (k, text := keys[condition.column]) not in verdicts:
                verdicts[k, text] = condition.test(arrow.repeated(text, 1), origin, NumberStyle())[
                    0
                ]
            if not verdicts[k, text]:
                break
        else:
            yield file


def _spool(stream: Bytes) -> Any:
    """Copy a stream to a nameless file: formats with a footer need to seek."""
    try:
        copy = tempfile.TemporaryFile()  # noqa: SIM115  Closed with the layout that holds it.
        tail = b""
        while chunk := stream.read(1 << 20):
            if b"PAR1PAR1" in tail + chunk or b"ARROW1ARROW1" in tail + chunk:
                raise InputError("The input is several files joined. Pass their paths instead.")
            tail = chunk[-12:]
            copy.write(chunk)
        copy.flush()
    except OSError as error:
        if error.errno is None:  # From the decompressor.
            raise
        raise MachineError(
            f"Cannot copy the input to {tempfile.gettempdir()}: {error.strerror}. Make room there, "
            "or pass an uncompressed file."
        ) from error
    return pa.PythonFile(copy, mode="r")
