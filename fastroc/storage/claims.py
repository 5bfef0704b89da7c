"""Let one process at a time update a file, on a disk or in a store.

Stores have no locks. So a process puts a claim beside the file, and goes ahead if it then sees no
other. It keeps the claim fresh, so that the claim of one that was killed runs out.
"""

import contextlib
import os
import posixpath
import random
import threading
import time
from collections.abc import Iterator
from typing import Any

from pyarrow import fs

from fastroc._stores import store_faults
from fastroc.readers.paths.file import File

_REFRESH_SECONDS, _LIFE_SECONDS = 3, 30
_LONGEST_PAUSE = 0.5


@contextlib.contextmanager
def claimed(file: File) -> Iterator[None]:
    """Wait until no other process has claimed a file, and keep them out while the block runs."""
    filesystem, (folder, name) = file.filesystem, posixpath.split(file.path)
    prefix = f"{folder}/.{name[:100]}.claim-"
    claim, is_done = prefix + os.urandom(8).hex(), threading.Event()

    def write() -> None:
        filesystem.open_output_stream(claim).close()

    def keep_fresh() -> None:
        while not is_done.wait(_REFRESH_SECONDS):
            with contextlib.suppress(OSError):
                write()

    keeper = threading.Thread(target=keep_fresh, daemon=True)
    try:
        with store_faults(file.name, "claim"):
            write()
            while _has_rivals(filesystem, prefix, claim):
                filesystem.delete_file(claim)  # Or two would wait for each other.
                time.sleep(random.SystemRandom().uniform(0, _LONGEST_PAUSE))
                write()
        keeper.start()
        yield
    finally:
        is_done.set()
        if keeper.is_alive():
            keeper.join()
        with contextlib.suppress(OSError):
            filesystem.delete_file(claim)


def _has_rivals(filesystem: Any, prefix: str, claim: str) -> bool:
    """Remove the claims that have run out. Their age is told by the store's own clock."""
    listed = filesystem.get_file_info(fs.FileSelector(posixpath.dirname(claim)))
    times = {info.path: info.mtime_ns for info in listed if info.path.startswith(prefix)}
    now, found = times.pop(claim), False
    for path, written in times.items():
        if written is None or now - written < _LIFE_SECONDS * 10**9:
            found = True
        else:
            with contextlib.suppress(OSError):
                filesystem.delete_file(path)
    return found
