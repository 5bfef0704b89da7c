"""Write a file or an object so that a failure leaves the old one whole."""

import contextlib
import errno
import os
import stat
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from fastroc._platform import give_name, open_nameless
from fastroc._stores import Stores, extension_of, is_remote, is_uri, store_faults
from fastroc.errors import FastrocError, InputError, MachineError

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]

_USER_FAULTS = {errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOENT, errno.ENAMETOOLONG}
_MOST_PROTECTED = 1 << 18
_UPLOAD_BYTES = 16 << 20
# The identities of the files whose rows this process has read, as they were then.
_protected: set[int] = set()


def path_list(given: Paths) -> list[PathLike]:
    """Return one path, or several, as a list."""
    paths = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError("Give a path, or a list of paths.")
    return paths


def protect(file: PathLike | int, stored: tuple[Any, int] | None = None) -> None:
    """Keep every output from replacing a file of rows, given by path or descriptor.

    For an object, `stored` has its filesystem and size.
    """
    if len(_protected) >= _MOST_PROTECTED:
        _protected.clear()
    identity = _identity(file) if stored is None else _object_identity(file, *stored)
    if identity is not None:
        _protected.add(identity)


def picture_format(path: PathLike) -> str:
    """Return "png", "svg" or "pdf", by a path's extension."""
    extension = extension_of(path)
    if extension not in ("png", "svg", "pdf"):
        raise InputError(f"Cannot tell what to draw to {path}. End its name in .png, .svg or .pdf.")
    return extension


def table_format(path: PathLike) -> str:
    """Return "parquet" or "csv", by a path's extension."""
    extension = extension_of(path)
    if extension not in ("parquet", "pq", "csv"):
        raise InputError(f"Cannot tell what to write to {path}. End its name in .parquet or .csv.")
    return "csv" if extension == "csv" else "parquet"


def address_of(filesystem: Any, path: str) -> str:
    """Return one name for all the names of a file or object."""
    return f"{filesystem.type_name}://{path}" if is_remote(filesystem) else os.path.realpath(path)


def exists(path: PathLike) -> bool:
    """Say whether there is a file or object. One that may only be written counts as absent."""
    if not is_uri(path):
        return os.path.exists(os.path.expanduser(path))
    info = _info(*Stores().locate(path))
    return info is not None and info.is_file


def first_bytes(path: PathLike, most: int) -> bytes:
    """Read the start of a file or object."""
    if not is_uri(path):
        with Path(path).expanduser().open("rb") as file:
            return file.read(most)
    filesystem, inner = Stores().locate(path)
    with store_faults(str(path), "read"), contextlib.suppress(FileNotFoundError):
        return bytes(filesystem.open_input_stream(inner, compression=None).read(most))
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))


def remove(path: PathLike) -> None:
    """Delete a file or object."""
    if not is_uri(path):
        os.unlink(check_target(path))
        return
    filesystem, inner = Stores().locate(path)
    filesystem.delete_file(inner)


def _info(filesystem: Any, path: str) -> Any:
    with contextlib.suppress(OSError):
        return filesystem.get_file_info(path)


def _identity(file: PathLike | int) -> int | None:
    try:
        found = os.stat(file)
    except (OSError, ValueError):
        return None
    return hash((found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns))


def _object_identity(path: PathLike | int, filesystem: Any, size: int) -> int:
    return hash((filesystem.type_name, path, size))


def overwrites_input(path: PathLike) -> InputError:
    """Return the error for an output that would destroy an input."""
    return InputError(f"The output {path} is also an input. Write it somewhere else.")


def check_target(path: PathLike) -> str:
    """Return the address of what writing to `path` would replace, or say why it cannot."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Cannot write to {path!r}. Give the name of a file.")
    filesystem, inner = Stores().locate(path) if is_uri(path) else (None, os.path.expanduser(path))
    if filesystem is not None and is_remote(filesystem):
        info = _info(filesystem, inner)
        if inner.endswith("/") or (info and info.type.name == "Directory"):
            raise InputError(f"Cannot write {path}: it is a folder. Give the name of an object.")
        if info and _object_identity(inner, filesystem, info.size) in _protected:
            raise overwrites_input(path)
        return address_of(filesystem, inner)
    target = Path(os.path.realpath(inner))
    if os.path.exists(target) and not target.is_file():
        kind = "a folder" if target.is_dir() else "not a regular file"
        raise InputError(f"Cannot write {path}: it is {kind}. Give the name of a file.")
    if _identity(target) in _protected:
        raise overwrites_input(path)
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {target.parent}. Create it.")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: {target.parent} is read-only. Choose another.")
    return str(target)


def replacing(path: PathLike) -> contextlib.AbstractContextManager[BinaryIO]:
    """Open a file that takes the name `path` only once the block has ended well."""
    address = check_target(path)
    return _renaming(Path(address)) if os.path.isabs(address) else _uploading(str(path))


@contextlib.contextmanager
def _uploading(uri: str) -> Iterator[BinaryIO]:
    """Write locally, and upload at the end, since Arrow completes an upload that is abandoned.

    A file too large for one write could still be cut short, so it is uploaded as a draft first.
    """
    filesystem, path = Stores().locate(uri)
    with tempfile.TemporaryFile() as file:
        yield file
        is_large = file.seek(0, os.SEEK_END) > _UPLOAD_BYTES
        draft = f"{path}.{os.urandom(6).hex()}.tmp" if is_large else path
        file.seek(0)
        data = file.read(_UPLOAD_BYTES)
        try:
            with store_faults(uri, "write"):
                with filesystem.open_output_stream(draft, compression=None) as stream:
                    stream.write(data)
                    while data := file.read(_UPLOAD_BYTES):
                        stream.flush()  # Or all of it would wait in memory.
                        stream.write(data)
                if is_large:
                    filesystem.copy_file(draft, path)
        finally:
            if is_large:
                with contextlib.suppress(OSError):
                    filesystem.delete_file(draft)


@contextlib.contextmanager
def _renaming(target: Path) -> Iterator[BinaryIO]:
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(6).hex()}.tmp")
    try:
        nameless = open_nameless(target.parent)
        with open(draft if nameless is None else nameless, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            if nameless is not None:
                give_name(nameless, draft)
        if target.exists():
            draft.chmod(stat.S_IMODE(target.stat().st_mode))
        draft.replace(target)
    except OSError as error:
        if isinstance(error, FastrocError):
            raise
        kind = InputError if error.errno in _USER_FAULTS else MachineError
        way_out = "Make room there or choose another folder"
        if isinstance(error, PermissionError):  # Windows does not replace a file that is open.
            way_out = "Close any program that has it open, or choose another name"
        raise kind(
            f"Cannot write {target.name} in {target.parent}: {error.strerror or error}. "
            f"{way_out}; an older file of that name is untouched."
        ) from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def write_text(path: PathLike, text: str) -> None:
    """Replace the file at `path` with UTF-8 text."""
    with replacing(path) as file:
        file.write(text.encode(errors="backslashreplace"))
