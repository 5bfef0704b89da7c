"""The `fastroc` command, and `python -m fastroc`."""

import contextlib
import gc
import io
import os
import signal
import sys
import traceback
from typing import Any

from fastroc._platform import STOP_SIGNALS


class _Unfailing(io.FileIO):
    """Standard error. A message that cannot be written must not change the exit code."""

    def write(self, data: Any, /) -> int:
        with contextlib.suppress(OSError):
            return super().write(data)
        return len(data)


def run() -> None:
    """Run the command line as a process of its own."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Unused, and its idle threads spin.
    stopped_by: list[int] = []

    def stop(number: int, _: object) -> None:
        stopped_by.append(number)  # An exception runs the clean-up that a signal would skip.
        raise KeyboardInterrupt

    for number in STOP_SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, stop)
    if sys.stderr is not None and not sys.stderr.isatty():
        raw = _Unfailing(sys.stderr.fileno(), "w", closefd=False)
        sys.stderr = io.TextIOWrapper(
            io.BufferedWriter(raw), sys.stderr.encoding, "backslashreplace", line_buffering=True
        )
    if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may lack some of a user's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(100_000)  # Imports make many objects and no garbage.
    try:
        from fastroc.cli.main import main

        # On Windows click would expand *, ~ and %name% in every argument, even in a column's name.
        main(prog_name="fastroc", windows_expand_args=False)
    except Exception:  # As from a broken installation. Exit code 1 is for a failed check.
        traceback.print_exc()
        sys.exit(3)
    finally:
        if stopped_by:  # A library's threads may still be running, and would abort a normal exit.
            os._exit(128 + stopped_by[0])
        gc.freeze()


if __name__ == "__main__":
    run()
