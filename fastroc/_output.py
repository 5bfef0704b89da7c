"""Write a file beside its target and rename it, so that a failure leaves the old file whole."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from fastroc.errors import FastrocError, InputError, MachineError

PathLike = str | os.PathLike[str]

_USER_FAULTS = {errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOENT, errno.ENAMETOOLONG}
_MOST_NOTED = 1 << 18
_scored: set[int | None] = set()  # The files whose rows this process has read, as they were then.


def protect(file: PathLike | int) -> None:
    """Keep every output from replacing a file of rows, given by path or descriptor."""
    if len(_scored) >= _MOST_NOTED:
        _scored.clear()
    if (identity := _identity(file)) is not None:
        _scored.add(identity)


def _identity(file: PathLike | int) -> int | None:
    try:
        found = os.stat(file)
    except (OSError, ValueError):
        return None
    return hash((found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns))


def check_target(path: PathLike) -> Path:
    """Return the file that writing to `path` would replace, or say why it cannot be written."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Cannot write to {path!r}. Give the name of a file.")
    target = Path(os.path.realpath(os.path.expanduser(path)))
    if os.path.exists(target) and not target.is_file():
        kind = "a folder" if target.is_dir() else "not a regular file"
        raise InputError(f"Cannot write {path}: it is {kind}. Give the name of a file.")
    if _identity(target) in _scored:
        raise InputError(f"The output {path} is also an input. Write it somewhere else.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {target.parent}. Create it.")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: {target.parent} is read-only. Choose another.")
    return target


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file that takes the name `path` only once the block has ended well."""
    target = check_target(path)
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(6).hex()}.tmp")
    try:
        nameless = _open_nameless(target.parent)
        with open(draft if nameless is None else nameless, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            if nameless is not None:
                _give_name(nameless, draft)
        if target.exists():
            draft.chmod(stat.S_IMODE(target.stat().st_mode))
        draft.replace(target)
    except OSError as error:
        if isinstance(error, FastrocError):
            raise
        kind = InputError if error.errno in _USER_FAULTS else MachineError
        raise kind(
            f"Cannot write {target.name} in {target.parent}: {error.strerror or error}. "
            "Make room there or choose another folder; an older file of that name is untouched."
        ) from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def write_text(path: PathLike, text: str) -> None:
    """Replace the file at `path` with UTF-8 text."""
    with replacing(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def _open_nameless(folder: Path) -> int | None:
    """A file without a name leaves nothing behind, even after kill -9. Linux only."""
    if not hasattr(os, "O_TMPFILE") or not os.path.isdir("/proc/self/fd"):
        return None
    try:
        return os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666)
    except OSError:
        return None


def _give_name(descriptor: int, name: Path) -> None:
    table = os.open("/proc/self/fd", os.O_RDONLY)
    try:
        os.link(str(descriptor), name, src_dir_fd=table, follow_symlinks=True)
    finally:
        os.close(table)
