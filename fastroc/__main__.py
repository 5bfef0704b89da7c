"""The `fastroc` command, and `python -m fastroc`."""

import gc
import io
import os
import signal
import sys
import traceback

from fastroc._platform import STOP_SIGNALS


def run() -> None:
    """Run the command line as a process of its own."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Unused, and its idle threads spin.
    for stop in STOP_SIGNALS:  # An exit runs the clean-up that a signal would skip.
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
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
        gc.freeze()


if __name__ == "__main__":
    run()
