"""URIs, and the object stores that they name. PyArrow's filesystems do the talking."""

import contextlib
import functools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar
from urllib.parse import quote, unquote

from fastroc._platform import path_of_file_uri, with_slashes
from fastroc.errors import FastrocError, InputError, MachineError

_T = TypeVar("_T")
_R = TypeVar("_R")

REQUESTS = 24  # At once. Arrow keeps 25 connections to a store.

SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
# A key's secret may hold a slash, and a glob's ? is not the start of a query.
_URI = re.compile(
    rf"({SCHEME.pattern})((?:[^/@:]*:[^@]*|[^/@]*)@)?([^/?]*)(.*?)(\?[\w.%-]+=.*)?", re.S
)
_LOCAL = ("local", "py::fsspec+('file', 'local')")


def is_uri(path: Any) -> bool:
    """Say whether a path starts as s3:// does."""
    return isinstance(path, str) and bool(SCHEME.match(path))


def is_remote(filesystem: Any) -> bool:
    """Say whether each request to a filesystem may be slow."""
    return filesystem.type_name not in _LOCAL


def extension_of(path: Any) -> str:
    """Return what follows the last point of a path or URI, in lower case."""
    match = _URI.fullmatch(str(path))
    return (match[4] if match else str(path)).rpartition(".")[2].lower()


class Stores:
    """Finds the filesystem of each path. URIs with one root share one, and its connections."""

    def __init__(self) -> None:
        self._rooted = functools.cache(_rooted)

    def locate(self, path: str | os.PathLike[str]) -> tuple[Any, str]:
        """Return a filesystem, and the path within it."""
        from pyarrow import fs

        if (match := _URI.fullmatch(name := os.fspath(path))) is None:
            return fs.LocalFileSystem(), with_slashes(os.path.abspath(os.path.expanduser(name)))
        scheme, user, host, rest, query = match.groups("")
        if user:  # Arrow needs any slash in a secret to be escaped.
            user = quote(unquote(user[:-1]), safe=":") + "@"
        filesystem, root = self._rooted(f"{scheme}{user}{host}/{query}")
        path = root.rstrip("/") + unquote(rest)
        return filesystem, path if is_remote(filesystem) else path_of_file_uri(path)


def _rooted(uri: str) -> tuple[Any, str]:
    from pyarrow import ArrowException, fs

    try:
        with store_faults(uri, "reach"):
            return fs.FileSystem.from_uri(uri)  # type: ignore[no-any-return]
    except (ArrowException, ImportError, ValueError) as error:
        reason = str(error)
    # Raised out here, so that no traceback shows the library's own message, with its secrets.
    raise InputError(f"Cannot use {uri}: {reason}. Check its scheme and its options.")


@contextlib.contextmanager
def store_faults(name: str, verb: str) -> Iterator[None]:
    """Blame the store for a request that failed after the client's own retries."""
    try:
        yield
    except OSError as error:
        if isinstance(error, FastrocError):
            raise
        said = " ".join(str(error).split()).rpartition("AWS Error ")[2][:300].rstrip(".")
        if re.search("NO_SUCH_BUCKET|Bucket .* not found", said):
            raise InputError(f"Cannot {verb} {name}: there is no such bucket. Check it.") from None
        raise MachineError(
            f"Cannot {verb} {name}: the store refused or did not answer ({said}). Check the "
            "credentials and their rights, the endpoint and the region, or try again later."
        ) from None


def side_by_side(function: Callable[[_T], _R], items: Sequence[_T], remote: bool) -> Iterator[_R]:
    """Map in order: many at once if each call waits for a store."""
    if not remote or len(items) < 2:
        yield from map(function, items)
        return
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(REQUESTS)
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
