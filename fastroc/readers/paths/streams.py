"""Open a file or pipe as plain bytes, and tell its format from its first ones."""

import io
import sys
from typing import Any

import pyarrow as pa

from fastroc._platform import shell_word
from fastroc.errors import InputError
from fastroc.readers.paths.file import STDIN, File

_LEAST_REQUEST = 1 << 17
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh": "bz2"}
_BINARY_FORMATS = {b"PAR1": "parquet", b"ARROW1": "arrow", b"\xff\xff\xff\xff": "arrow"}
_UNSUPPORTED = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\xfd7zXZ": "compressed with xz",
    b"\x04\x22\x4d\x18": "compressed with LZ4",
    b"FEA1": "a version 1 Feather file",
    b"Obj\x01": "an Avro file",
    b"\x93NUMPY": "a NumPy array",
    b"PARE": "an encrypted Parquet file",
}
_EXTENSIONS = {
    **dict.fromkeys(["parquet", "parq", "pq", "tally"], "parquet"),
    **dict.fromkeys(["arrow", "arrows", "feather", "ipc"], "arrow"),
    **dict.fromkeys(["csv", "tsv", "tab", "psv", "txt"], "csv"),
    **dict.fromkeys(["jsonl", "ndjson", "json"], "jsonl"),
    "npz": "npz",
}


class Bytes(io.RawIOBase):
    """A stream of bytes that can be looked into before it is read."""

    def __init__(self, stream: Any) -> None:
        self._stream, self._ahead = stream, b""

    def readable(self) -> bool:
        """Always."""
        return True

    def peek(self, size: int) -> bytes:
        """Return the next `size` bytes, fewer only at the end, without consuming them."""
        pieces = [self._ahead] if self._ahead else []
        held = len(self._ahead)
        # In bounded steps: a damaged header can ask for any size.
        while held < size and (more := self._stream.read(min(size - held, 1 << 24))):
            pieces.append(more)
            held += len(more)
        self._ahead = b"".join(pieces)
        return self._ahead[:size]

    def read(self, size: int = -1, /) -> bytes:
        """Consume the next `size` bytes, fewer only at the end."""
        data = self.peek(size)
        self._ahead = self._ahead[size:]
        return data


def open_bytes(file: File) -> tuple[Bytes, bool]:
    """Open a file, decompressing if its first bytes ask for it; also say whether they did."""
    if file.path == STDIN:
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("Nothing is piped to standard input. Pipe data in, or give a path.")
        # The buffered layer has a lock, which a thread that waits for input would hold at exit.
        raw = Bytes(getattr(sys.stdin.buffer, "raw", sys.stdin.buffer))
    elif file.stamp is None:
        raw = Bytes(io.FileIO(file.path))
    else:
        raw = Bytes(file.open(_LEAST_REQUEST))
    head = raw.peek(10)
    for magic, codec in _COMPRESSIONS.items():
        if head.startswith(magic) and (codec != "bz2" or head[4:] in (b"1AY&SY", b"\x17rE8P\x90")):
            return Bytes(pa.CompressedInputStream(pa.PythonFile(raw, mode="r"), codec)), True
    return raw, False


def format_by_name(path: str) -> str | None:
    """Return the format that a file's extension suggests."""
    parts = path.rsplit("/", 1)[-1].lower().split(".")[1:]
    if parts and parts[-1] in ("gz", "zst", "zstd", "bz2"):
        parts.pop()
    return _EXTENSIONS.get(parts[-1]) if parts else None


def format_by_bytes(file: File, stream: Bytes) -> str:
    """Return "parquet", "arrow", "npz", "jsonl" or "csv"."""
    head = stream.peek(4096)
    if head.startswith(b"PK\x03\x04") and b".npy" in head[:512]:
        return "npz"
    for magic, name in _BINARY_FORMATS.items():
        if head.startswith(magic):
            return name
    for magic, what in _UNSUPPORTED.items():
        if head.startswith(magic) and (not magic.isalnum() or b"\0" in head):
            way_out = (
                "Save it as Parquet, Arrow, .npz, or CSV or JSON Lines (plain, gzip, zstd, bz2)."
            )
            if b"[Content_Types]" in head or b"xl/" in head or what.startswith("an Excel"):
                code = f"import pandas; pandas.read_excel({file.name!r}).to_csv('rows.csv')"
                way_out = f"Convert it: python -c {shell_word(code)}"
            raise InputError(f"{file.name} is {what}, which fastroc does not read. {way_out}")
    named = format_by_name(file.path)
    if named in ("parquet", "arrow"):
        return named
    start = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff \t\r\n")  # In any encoding.
    return "jsonl" if named == "jsonl" or start.startswith((b'{"', b"{ ", b"{\n", b"[{")) else "csv"


def way_round(file: File) -> str:
    """Give the flag with which DuckDB reads a JSON file."""
    path = "'" + ("/dev/stdin" if file.path == STDIN else file.name).replace("'", "''") + "'"
    table = path if file.path.endswith(".json") else f"read_json({path})"
    return f"In place of the path, give: --sql {shell_word(f'select * from {table}')}"
