"""Turn paths, folders, globs and URIs into a list of files, each once."""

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

STDIN = "-"

_MAGIC = re.compile(r"[*?\[]")
_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_NOT_DATA = re.compile(
    r"(\.(crc|md|html|png|svg|pdf|log|ya?ml|bak|old|orig|tmp|swp|inprogress|_copying_)"
    r"|~|\$folder\$|^readme(\.txt)?|^license)$",
    re.I,
)
_COMPRESSED = re.compile(r"\.(gz|zstd?|bz2)$")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_TABLE_FORMATS = {
    "Delta": ("_delta_log", "deltalake.DeltaTable(path).to_pyarrow_dataset()"),
    "Hudi": (".hoodie", "the Arrow table that a Hudi reader gives for a snapshot"),
    "Iceberg": ("metadata", "catalog.load_table(name).scan().to_arrow_batch_reader()"),
}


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
            unquote(key): None if value == _NULL_PARTITION else unquote(value)
            for key, equals, value in pairs
            if key and equals
        }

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
    checked: set[str] = set()
    for name in given:
        try:
            found = list(_Lister(name, filesystem, checked, alone=len(given) == 1).files())
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"Cannot list {name}: {error}. Check the path and access.") from error
        if not found:
            raise InputError(
                f"There are no data files in {name}. Names that start with _ or . are skipped."
            )
        for file in found:
            local = isinstance(file.filesystem, pafs.LocalFileSystem) and file.stamp
            key = os.path.realpath(file.path) if local else (file.filesystem.type_name, file.path)
            files.setdefault(key, file)
    return list(files.values())


class _Lister:
    """Lists what one path names."""

    def __init__(self, name: str, filesystem: Any, checked: set[str], *, alone: bool) -> None:
        self._name, self._checked, self._alone = name, checked, alone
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

    def files(self) -> Iterator[File]:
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
            if not (match.is_file and match is info and self._alone):
                self._check_ancestors(posixpath.dirname(match.path))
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
        self._check_table(folder, names)
        if "_spark_metadata" in names:
            raise InputError(
                f"{folder} is the output of a Spark stream, and may hold parts that were never "
                "committed. If it has none, pass its files with a glob; otherwise export it."
            )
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

    def _check_ancestors(self, folder: str) -> None:
        """A glob or a partition may lie inside a table, whose log sits further up."""
        while folder not in self._checked:
            self._checked.add(folder)
            self._check_table(folder, None)
            parent, base = posixpath.split(folder)
            if "=" not in base and base != "data":
                return
            folder = parent

    def _check_table(self, folder: str, names: set[str] | None) -> None:
        for kind, (marker, reader) in _TABLE_FORMATS.items():
            path = posixpath.join(folder, marker)
            if names is not None and marker not in names:
                continue
            if self._fs.get_file_info(path).type != pafs.FileType.Directory:
                continue
            if kind == "Iceberg" and not any(
                ".metadata.json" in info.path for info in self._children(path)
            ):
                continue
            raise InputError(
                f"{folder} is a {kind} table: its files include replaced and deleted rows, which "
                f"only its log tells apart. In Python, pass it as a dataset: data={reader}."
            )


def _is_hidden(info: Any) -> bool:
    name = posixpath.basename(info.path)
    return name.startswith(".") or (name.startswith("_") and (info.is_file or "=" not in name))


def _wrapped(filesystem: Any, path: str) -> tuple[Any, str]:
    if isinstance(filesystem, pafs.FileSystem):
        return filesystem, _URI.sub("", path, count=1)
    if not hasattr(filesystem, "_strip_protocol"):
        raise InputError(
            f"filesystem must be a PyArrow or fsspec filesystem, not a {type(filesystem).__name__}."
        )
    bare = filesystem._strip_protocol(path)  # noqa: SLF001  fsspec has no public way.
    return pafs.PyFileSystem(pafs.FSSpecHandler(filesystem)), bare
