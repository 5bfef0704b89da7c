"""A temporary folder that goes away however the process ends."""

import os
import shutil
import subprocess
import sys
import tempfile
import weakref

# Its input ends when this process does, even by kill -9.
_JANITOR = "import sys; sys.stdin.read(); import shutil; shutil.rmtree(sys.argv[1], True)"


class PrivateFolder:
    """For libraries that need files with names. `close` removes it, as collecting it does."""

    def __init__(self, parent: str | os.PathLike[str] | None = None) -> None:
        self.path = tempfile.mkdtemp(prefix="fastroc-", dir=parent)
        janitor = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _JANITOR, self.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Or a signal to the whole group would end it too.
        )
        self.close = weakref.finalize(self, _remove, self.path, janitor, os.getpid())


def _remove(path: str, janitor: "subprocess.Popen[bytes]", owner: int) -> None:
    if os.getpid() == owner:  # And not a fork of it.
        shutil.rmtree(path, ignore_errors=True)
        janitor.kill()
        janitor.communicate()
