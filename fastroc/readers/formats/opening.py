"""Tell a file's format, read its footer or header, and explain a file that cannot be read."""

import contextlib
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from fastroc.errors import FastrocError, InputError, MachineError
from fastroc.readers.formats.lakes.table_files import TableFile, TableLayout
from fastroc.readers.formats.layout import Layout
from fastroc.readers.formats.parquet import Footers, ParquetLayout
from fastroc.readers.names import find
from fastroc.readers.paths.file import File
from fastroc.readers.paths.streams import Bytes, format_by_bytes, format_by_name, open_bytes
from fastroc.readers.request import Request
from fastroc.readers.source import Source

_DAMAGE = (
    pa.ArrowException,
    OSError,
    ValueError,
    EOFError,
    LookupError,
    OverflowError,
    zipfile.BadZipFile,
    zlib.error,
)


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


class Opener:
    """Reads the footers or headers of a job's files, which must be of one format."""

    def __init__(self, source: Source, files: list[File], request: Request) -> None:
        self._source, self._request = source, request
        self._peeked: dict[int, Layout | None] = {}
        self._footers = Footers()
        self._first: tuple[str, str] | None = None
        for file in files:  # By name first: a stray file would be blamed for lacking columns.
            if not source.format and (name := format_by_name(file.path)) in ("parquet", "arrow"):
                self._check_format(file, name)

    def peek(self, file: File) -> Layout | None:
        """As `open`, which will then give the same layout: a pipe cannot be opened twice."""
        with reading(file):
            self._peeked[id(file)] = self.open(file)
        return self._peeked[id(file)]

    def open(self, file: File) -> Layout | None:
        """Return a file's layout, or None for a text file with nothing in it."""
        if id(file) in self._peeked:
            return self._peeked.pop(id(file))
        if isinstance(file, TableFile):
            return TableLayout(file, self._footers)
        name = self._source.format or format_by_name(file.path)
        can_seek = file.stamp and (file.size or not file.is_remote)
        if name == "parquet" and file.path.endswith(".parquet") and can_seek:  # Skip its head.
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
            from fastroc.readers.formats.npz import NpzLayout

            return NpzLayout(file, spooled)
        if name == "parquet":
            return ParquetLayout(file, self._footers, spooled)
        if name == "arrow":
            from fastroc.readers.formats.ipc import IpcLayout

            return IpcLayout(file, stream, spooled)
        names = [*(field.spec for field in self._request.fields), *self._request.fill_names]
        wanted = [name for name in names if not find(name, list(file.partitions))]
        if name == "jsonl":
            from fastroc.readers.formats.text.jsonl import JsonLayout

            return JsonLayout(file, stream, self._source, wanted)
        from fastroc.readers.formats.text.delimited import DelimitedLayout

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
