"""Turn paths, folders, globs and URIs into a list of files, each once."""

import contextlib
import fnmatch
import os
import posixpath
import re
import stat
from collections.abc import Iterator
from functools import partial
from typing import Any

import pyarrow as pa
from pyarrow import fs as pafs

from fastroc._platform import with_slashes
from fastroc._secrets import redacted
from fastroc._stores import SCHEME, Stores, is_remote, is_uri, side_by_side, store_faults
from fastroc._text import suggestion
from fastroc.errors import FastrocError, InputError
from fastroc.readers.paths.commits import Commits, check_transactions, table_at
from fastroc.readers.paths.file import STDIN, File
from fastroc.readers.paths.streams import format_by_name

_MAGIC = re.compile(r"[*?\[]")
_NOT_DATA = re.compile(
    r"(\.(crc|md|html|png|svg|pdf|log|ya?ml|bak|old|orig|tmp|swp|inprogress|_copying_|metadata)"
    r"|~|\$folder\$|^readme(\.txt)?|^license"
    r"|(?<!\.)manifest|[0-9a-f]{12}-manifest\.csv)$",  # Redshift's and Athena's.
    re.I,
)
_SNAPSHOT = re.compile(r"(^|[./])metadata\.json(\.gz)?$")
_COMPRESSED = re.compile(r"\.(gz|zstd?|bz2)$")


def list_files(data: Any, filesystem: Any) -> list[File]:
    """Return the files that `data` names, in a stable order. A lake's table is one of them."""
    given = [os.fspath(path) for path in (data if isinstance(data, list | tuple) else [data])]
    if not given or not all(given):
        raise InputError("No path was given. Name a file, a folder or a glob.")
    stores, files = Stores(), dict[Any, File]()
    shared: dict[Any, Commits] = {}
    listers = [_Lister(name, filesystem, stores) for name in given]
    listed = partial(_Lister.committed_files, shared=shared, alone=len(given) == 1)
    for found in side_by_side(listed, listers, any(lister.is_remote for lister in listers)):
        for file in found:  # Two stores may have the same path.
            files.setdefault((file.address, file.size, file.seconds), file)
    if not files:
        raise InputError(f"No file of {given[0]} has been committed. Check the job that wrote it.")
    check_transactions([file.path for file in files.values()])
    return list(files.values())


class _Lister:
    """Lists what one path names."""

    def __init__(self, name: str, filesystem: Any, stores: Stores) -> None:
        self._name = redacted(name)
        self._walked: set[str] = set()
        self._listed: dict[str, list[Any]] = {}
        self._fs, path = stores.locate(name) if filesystem is None else _wrapped(filesystem, name)
        self.is_remote = is_remote(self._fs)
        path = path if self.is_remote else with_slashes(path)
        self._path = path.rstrip("/") or path
        self._local = isinstance(self._fs, pafs.LocalFileSystem)
        parts = self._path.split("/")
        fixed = next((k for k, part in enumerate(parts) if _MAGIC.search(part)), len(parts))
        self._root = "/" if parts[:fixed] == [""] else "/".join(parts[:fixed])
        self._pattern = parts[fixed:]
        relative = self._local and not os.path.isabs(name) and not is_uri(name)
        self._prefix = with_slashes(os.getcwd()).rstrip("/") + "/" if relative else ""
        self._scheme = name.partition("://")[0] + "://" if is_uri(name) and self.is_remote else ""

    def committed_files(self, shared: dict[Any, Commits], *, alone: bool) -> list[File]:
        """Return its files. One that is named alone always counts."""
        try:
            with store_faults(self._name, "list") if self.is_remote else contextlib.nullcontext():
                files = list(self._files())
                if not files:
                    raise InputError(
                        f"There are no data files in {self._name}. Names that start with _ or . "
                        "are skipped."
                    )
                is_named = files[0].path == self._path
                if not files[0].stamp or files[0].lake or (alone and is_named):
                    return files
                # A disk is searched up to its root. On a store, each step is a request.
                top = posixpath.dirname(self._path) if is_named else self._root
                key = None if self._local else (id(self._fs), top)
                commits = Commits(self._fs, self._names_in, None if self._local else top)
                commits = shared.setdefault(key, commits)
                return [f for f in files if commits.counts(f.path, from_folder=f.from_folder)]
        except FastrocError:
            raise
        except (OSError, pa.ArrowException) as error:
            raise InputError(
                f"Cannot list {self._name}: {error}. Check the path and access."
            ) from error

    def _names_in(self, folder: str) -> list[str]:
        try:
            return [posixpath.basename(info.path) for info in self._children(folder, deep=False)]
        except OSError:  # One may read a folder without rights to those above it.
            return self._listed.setdefault(folder, [])

    def _files(self) -> Iterator[File]:
        if self._name == STDIN:
            yield File(self._fs, STDIN, "standard input", None)
            return
        if self._local and os.path.exists(self._path):
            mode = os.stat(self._path).st_mode
            if not stat.S_ISREG(mode) and not stat.S_ISDIR(mode):
                yield File(self._fs, self._path, self._name, None)
                return
        if info := self._itself():
            if info.is_file:
                lake = "Iceberg" if _SNAPSHOT.search(self._path) else None
            else:
                lake = table_at(self._path, self._names_in)
            if lake in ("Delta", "Iceberg"):
                yield File(self._fs, self._path, self._name, (0, None), lake=lake)
                return
            matches = [info]
        elif not self._pattern:
            raise self._not_found()
        elif not (matches := list(self._glob(self._root, self._pattern))):
            raise InputError(f"No file matches {self._name}. Check the pattern.")
        for match in matches:
            yield from [self._file(match)] if match.is_file else self._walk(match.path)

    def _itself(self) -> Any:
        """Return what has exactly this path, if anything does.

        A store may let one list a folder and not ask about its name, or the reverse. So the
        likelier is tried first, and a refusal counts only if the other finds nothing.
        """

        def named() -> Any:
            info = self._fs.get_file_info(self._path)
            return None if info.type == pafs.FileType.NotFound else info

        def listed() -> Any:
            if self._pattern:
                self._children(self._root)
                siblings = self._listed.get(posixpath.dirname(self._path), ())
                return next((info for info in siblings if info.path == self._path), None)
            children = self._children(self._path, deep=False)
            is_folder = any(info.path != self._path for info in children)
            return pafs.FileInfo(self._path, pafs.FileType.Directory) if is_folder else None

        if self._local and self._pattern and not os.path.exists(self._path):
            return None  # On Windows, Arrow would fail on the name.
        if not self.is_remote:
            return named()
        is_file = not self._pattern and format_by_name(self._path)
        first, second = (named, listed) if is_file else (listed, named)
        try:
            if (info := first()) or self._pattern or is_file:
                return info
        except OSError as error:
            with contextlib.suppress(OSError):
                if "DENIED" in str(error) and (info := second()):
                    return info
            raise
        with contextlib.suppress(OSError):
            return second()

    def _not_found(self) -> InputError:
        folder, base = posixpath.split(self._path)
        near = os.listdir(folder) if self._local and os.path.isdir(folder) else []
        hint = suggestion(base, near[:5000]) or " Check the path."
        return InputError(f"There is no such file or folder: {self._name} does not exist.{hint}")

    def _file(self, info: Any, *, from_folder: bool = False) -> File:
        name = self._scheme + info.path.removeprefix(self._prefix)
        name = self._name if info.path == self._path else name
        return File(self._fs, info.path, name, (info.size, info.mtime_ns), from_folder)

    def _children(self, folder: str, *, deep: bool = True) -> list[Any]:
        """A store is listed once, to every depth, because each request to it is slow.

        A disk is listed a folder at a time: Arrow would follow its links round in circles.
        """
        deep = deep and not self._local
        known = self._listed.get(folder)
        below = (info.path for info in known or () if info.type == pafs.FileType.Directory)
        if known is None or (deep and not all(map(self._listed.__contains__, below))):
            # Without its slash, "C:" would mean the working folder on that drive.
            start = folder.rstrip("/") + "/" if self._local else folder
            selector = pafs.FileSelector(start, allow_not_found=True, recursive=deep)
            found: dict[str, list[Any]] = {folder: []}
            for info in sorted(self._fs.get_file_info(selector), key=lambda info: info.path):
                found.get(posixpath.dirname(info.path), found[folder]).append(info)
                if deep and info.type == pafs.FileType.Directory:
                    found[info.path] = []
            self._listed |= found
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
        matches = fnmatch.fnmatchcase if self.is_remote else fnmatch.fnmatch  # As the system would.
        for info in self._children(folder):
            base = posixpath.basename(info.path)
            if (_is_hidden(info) and head[:1] != base[0]) or not matches(base, head):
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
        return filesystem, SCHEME.sub("", path, count=1)
    if not hasattr(filesystem, "_strip_protocol"):
        raise InputError(
            f"filesystem must be a PyArrow or fsspec filesystem, not a {type(filesystem).__name__}."
        )
    filesystem.invalidate_cache()  # It may remember a listing from before new files came.
    bare = filesystem._strip_protocol(path)  # noqa: SLF001  fsspec has no public way.
    return pafs.PyFileSystem(pafs.FSSpecHandler(filesystem)), bare
