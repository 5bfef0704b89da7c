"""Turn paths, folders, globs and URIs into a list of files, each once."""

import contextlib
import fnmatch
import os
import posixpath
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import fs as pafs

from fastroc._text import suggestion
from fastroc.errors import InputError
from fastroc.readers.commits import Commits, check_transactions

STDIN = "-"

_MAGIC = re.compile(r"[*?\[]")
_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_NOT_DATA = re.compile(
    r"(\.(crc|md|html|png|svg|pdf|log|ya?ml|bak|old|orig|tmp|swp|inprogress|_copying_|metadata)"
    r"|~|\$folder\$|^readme(\.txt)?|^license"
    r"|(?<!\.)manifest|[0-9a-f]{12}-manifest\.csv)$",  # Redshift's and Athena's.
    re.I,
)
_COMPRESSED = re.compile(r"\.(gz|zstd?|bz2)$")
_NULL_PARTITIONS = ("__HIVE_DEFAULT_PARTITION__", "NULL", "_NULL_")  # Hive, DuckDB, Snowflake.


@dataclass(frozen=True)
class File:
    """A file to read. `stamp` is its size and time of change; a pipe has none."""

    filesystem: Any
    path: str
    name: str
    stamp: tuple[int, int | None] | None
    from_folder: bool = False

    @property
    def partitions(self) -> dict[str, str | None]:
        """The `key=value` folders above the file."""
        pairs = (part.partition("=") for part in self.path.split("/")[:-1])
        return {
            unquote(key): None if value in _NULL_PARTITIONS else unquote(value)
            for key, equals, value in pairs
            if key and equals
        }

    def open(self) -> Any:
        """Open it for reading at any place."""
        return self.filesystem.open_input_file(self.path)

    def check_unchanged(self) -> None:
        """Refuse to go on if the file is not the one that was listed."""
        if self.stamp is None:
            return
        info = self.filesystem.get_file_info(self.path)
        if not info.is_file or (info.size, info.mtime_ns) != self.stamp:
            fate = "changed" if info.is_file else "vanished"
            raise InputError(
                f"{self.name} {fate} while it was being read, so no answer can be trusted. "
                "Run again once nothing is writing there."
            )


def list_files(data: Any, filesystem: Any) -> list[File]:
    """Return the files that `data` names, in a stable order."""
    given = [os.fspath(path) for path in (data if isinstance(data, list | tuple) else [data])]
    if not given or not all(given):
        raise InputError("No path was given. Name a file, a folder or a glob.")
    files: dict[Any, File] = {}
    shared: dict[Any, Commits] = {}
    for name in given:
        try:
            found = _Lister(name, filesystem).committed_files(shared, alone=len(given) == 1)
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"Cannot list {name}: {error}. Check the path and access.") from error
        if found is None:
            raise InputError(
                f"There are no data files in {name}. Names that start with _ or . are skipped."
            )
        for file in found:
            local = isinstance(file.filesystem, pafs.LocalFileSystem) and file.stamp
            key = os.path.realpath(file.path) if local else (file.filesystem.type_name, file.path)
            files.setdefault(key, file)
    if not files:
        raise InputError(f"No file of {given[0]} has been committed. Check the job that wrote it.")
    check_transactions([file.path for file in files.values()])
    return list(files.values())


class _Lister:
    """Lists what one path names."""

    def __init__(self, name: str, filesystem: Any) -> None:
        self._name = name
        self._walked: set[str] = set()
        self._listed: dict[str, list[Any]] = {}
        if filesystem is not None:
            self._fs, self._path = _wrapped(filesystem, name)
        elif _URI.match(name):
            self._fs, self._path = pafs.FileSystem.from_uri(name)
        else:
            self._fs, self._path = pafs.LocalFileSystem(), os.path.abspath(os.path.expanduser(name))
        self._path = self._path.rstrip("/") or self._path
        self._local = isinstance(self._fs, pafs.LocalFileSystem)
        relative = self._local and not os.path.isabs(name) and not _URI.match(name)
        self._prefix = os.getcwd().rstrip("/") + "/" if relative else ""

    def committed_files(self, shared: dict[Any, Commits], *, alone: bool) -> list[File] | None:
        """Return None if there are no files at all. One file that is named alone always counts."""
        files = list(self._files())
        if not files or not files[0].stamp or (alone and files[0].path == self._path):
            return files or None
        # A disk is searched up to its root. On a store, each step is a request.
        top = "" if self._local else posixpath.dirname(_MAGIC.split(self._path)[0] + "/")
        commits = shared.setdefault(
            (self._fs.type_name, top), Commits(self._fs, self._names_in, top)
        )
        return [file for file in files if commits.counts(file.path, from_folder=file.from_folder)]

    def _names_in(self, folder: str) -> list[str]:
        with contextlib.suppress(OSError):
            return [posixpath.basename(info.path) for info in self._children(folder)]
        return []

    def _files(self) -> Iterator[File]:
        if self._name == STDIN:
            yield File(self._fs, STDIN, "standard input", None)
            return
        if self._local and os.path.exists(self._path):
            mode = os.stat(self._path).st_mode
            if not stat.S_ISREG(mode) and not stat.S_ISDIR(mode):
                yield File(self._fs, self._path, self._name, None)
                return
        info = self._fs.get_file_info(self._path)
        if info.type != pafs.FileType.NotFound:
            matches = [info]
        else:
            parts = self._path.split("/")
            fixed = next((k for k, part in enumerate(parts) if _MAGIC.search(part)), None)
            if fixed is None:
                raise self._not_found()
            root = "/".join(parts[:fixed]) or ("/" if fixed else "")
            matches = list(self._glob(root, parts[fixed:]))
            if not matches:
                raise InputError(f"No file matches {self._name}. Check the pattern.")
        for match in matches:
            yield from [self._file(match)] if match.is_file else self._walk(match.path)

    def _not_found(self) -> InputError:
        folder, base = posixpath.split(self._path)
        near = os.listdir(folder) if self._local and os.path.isdir(folder) else []
        hint = suggestion(base, near[:5000]) or " Check the path."
        return InputError(f"There is no such file or folder: {self._name} does not exist.{hint}")

    def _file(self, info: Any, *, from_folder: bool = False) -> File:
        name = self._name if info.path == self._path else info.path.removeprefix(self._prefix)
        return File(self._fs, info.path, name, (info.size, info.mtime_ns), from_folder)

    def _children(self, folder: str) -> list[Any]:
        """A store is listed once, to every depth, because each request to it is slow.

        A disk is listed a folder at a time: Arrow would follow its links round in circles.
        """
        if folder not in self._listed:
            selector = pafs.FileSelector(folder, allow_not_found=True, recursive=not self._local)
            self._listed[folder] = []
            for info in sorted(self._fs.get_file_info(selector), key=lambda info: info.path):
                parent = posixpath.dirname(info.path)
                self._listed[parent if parent in self._listed else folder].append(info)
                if selector.recursive and info.type == pafs.FileType.Directory:
                    self._listed[info.path] = []
        return self._listed[folder]

    def _first_visit(self, folder: str, purpose: str) -> bool:
        """Links can lead in a circle."""
        key = purpose + (os.path.realpath(folder) if self._local else folder)
        first = key not in self._walked
        self._walked.add(key)
        return first

    def _glob(self, folder: str, pattern: list[str]) -> Iterator[Any]:
        head, rest = pattern[0], pattern[1:]
        if head == "**":
            if not self._first_visit(folder, "/".join(pattern)):
                return
            yield from self._glob(folder, rest or ["*"])
        for info in self._children(folder):
            base = posixpath.basename(info.path)
            if (_is_hidden(info) and head[:1] != base[0]) or not fnmatch.fnmatchcase(base, head):
                continue
            if info.type == pafs.FileType.Directory and (rest or head == "**"):
                yield from self._glob(info.path, pattern if head == "**" else rest)
            elif not rest and head != "**" and not (head.endswith("*") and _NOT_DATA.search(base)):
                yield info

    def _walk(self, folder: str) -> Iterator[File]:
        if not self._first_visit(folder, ""):
            return
        children = self._children(folder)
        names = {posixpath.basename(info.path) for info in children}
        for info in children:
            base = posixpath.basename(info.path)
            if _is_hidden(info):
                continue
            if info.type == pafs.FileType.Directory:
                yield from self._walk(info.path)
            elif not info.is_file:
                raise InputError(f"{info.path} is a broken link or not a file. Mend or remove it.")
            elif not _NOT_DATA.search(base):
                if _COMPRESSED.search(base) and _COMPRESSED.sub("", base) in names:
                    raise InputError(
                        f"{info.path} lies beside its uncompressed twin, so its rows would count "
                        "twice. Remove one, or choose with a glob."
                    )
                yield self._file(info, from_folder=True)


def _is_hidden(info: Any) -> bool:
    name = posixpath.basename(info.path)
    is_partition = not info.is_file and ("=" in name or name == "_NULL_")
    return name.startswith((".", "_")) and not (is_partition and name[0] == "_")


def _wrapped(filesystem: Any, path: str) -> tuple[Any, str]:
    if isinstance(filesystem, pafs.FileSystem):
        return filesystem, _URI.sub("", path, count=1)
    if not hasattr(filesystem, "_strip_protocol"):
        raise InputError(
            f"filesystem must be a PyArrow or fsspec filesystem, not a {type(filesystem).__name__}."
        )
    bare = filesystem._strip_protocol(path)  # noqa: SLF001  fsspec has no public way.
    return pafs.PyFileSystem(pafs.FSSpecHandler(filesystem)), bare
