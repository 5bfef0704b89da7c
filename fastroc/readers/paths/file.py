"""`File`: one file or object, as it was when it was listed."""

import zlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from fastroc._output import address_of
from fastroc._stores import is_remote, store_faults
from fastroc.errors import InputError, MachineError

STDIN = "-"

_NULL_PARTITIONS = ("__HIVE_DEFAULT_PARTITION__", "NULL", "_NULL_")  # Hive, DuckDB, Snowflake.
_SECOND = 10**9
_PROBES, _PROBE_BYTES = 3, 4096


class _Handle:
    """Opening an object takes a request, so it stays open. fsspec's files would read far ahead."""

    def __init__(self) -> None:
        self._stream: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Handle, ()

    def read(self, file: "File", start: int, end: int) -> bytes:
        if fsspec := getattr(getattr(file.filesystem, "handler", None), "fs", None):
            return bytes(fsspec.cat_file(file.path, start=start, end=end))
        stream = self._stream or file.filesystem.open_input_file(file.path)
        if file.filesystem.type_name in ("s3", "gcs", "abfs"):
            self._stream = stream
        data: bytes = stream.read_at(end - start, start)
        return data


@dataclass(frozen=True)
class File:
    """A file to read. `stamp` is its size and time of change; a pipe has none."""

    filesystem: Any = field(hash=False)
    path: str
    name: str
    stamp: tuple[int, int | None] | None
    from_folder: bool = False
    lake: str | None = None  # "Delta" or "Iceberg", if it stands for a whole table.
    plan: Any = field(default=None, compare=False)  # Its bytes that are being fetched ahead.
    _handle: _Handle = field(default_factory=_Handle, compare=False, repr=False)

    @cached_property
    def address(self) -> str:
        """One name for all of its names."""
        return address_of(self.filesystem, self.path) if self.stamp else self.path

    @cached_property
    def is_remote(self) -> bool:
        """Whether it is in a store."""
        return self.stamp is not None and is_remote(self.filesystem)

    @property
    def size(self) -> int:
        """Its bytes, unless it is a pipe."""
        return self.stamp[0] if self.stamp else 0

    @property
    def seconds(self) -> int:
        """When it was changed, or 0 if that is unknown. A store is not always more exact."""
        time = self.stamp[1] if self.stamp else None
        return (time or 0) // _SECOND

    @cached_property
    def partitions(self) -> dict[str, str | None]:
        """The `key=value` folders above the file."""
        pairs = (part.partition("=") for part in self.path.split("/")[:-1])
        return {
            unquote(key): None if value in _NULL_PARTITIONS else unquote(value)
            for key, equals, value in pairs
            if key and equals
        }

    def identity(self) -> str:
        """Return what tells it from any other file, and from another that once had its name.

        A job that is run again may first copy its input, so on a disk the time of change would not
        do. Some of the bytes are taken instead.
        """
        if self.is_remote:
            return f"{self.address} {self.size} {self.seconds}"
        with self.open() as file:
            starts = (self.size * k // _PROBES for k in range(_PROBES))
            probes = [file.read_at(_PROBE_BYTES, start) for start in starts]
            probes.append(file.read_at(_PROBE_BYTES, max(self.size - _PROBE_BYTES, 0)))
        return f"{self.address} {self.size} {zlib.crc32(b''.join(probes))}"

    def open(self, least: int = 0) -> Any:
        """Open it for reading at any place. A store is asked for `least` bytes at a time."""
        if not self.is_remote:
            return self.filesystem.open_input_file(self.path)
        from fastroc.readers.paths.fetching import StoredFile

        return pa.PythonFile(StoredFile(self.fetch, self.size, self.plan, least), mode="r")

    def fetch(self, start: int, end: int) -> bytes:
        """Get some bytes from a store, in one request."""
        try:
            with store_faults(self.name, "read"):
                data = self._handle.read(self, start, end)
                if len(data) < end - start:
                    raise OSError("its reply was cut short")
        except MachineError as error:
            if "SLOW_DOWN" not in str(error) and "UNAVAILABLE" not in str(error):
                self.check_unchanged()
            raise
        return data

    def check_unchanged(self) -> None:
        """Refuse to go on if the file is not the one that was listed."""
        if self.stamp is None:
            return
        with store_faults(self.name, "read"):
            info = self.filesystem.get_file_info(self.path)
        # A store's listing may have milliseconds where its other answers have seconds.
        (size, time), slack = self.stamp, _SECOND if self.is_remote else 1
        is_touched = time and info.mtime_ns and abs(info.mtime_ns - time) >= slack
        if not info.is_file or info.size != size or is_touched:
            fate = "changed" if info.is_file else "vanished"
            raise InputError(
                f"{self.name} {fate} while it was being read, so no answer can be trusted. "
                "Run again once nothing is writing there."
            )
