"""The `fastroc` command, and `python -m fastroc`."""

import gc
import os
import signal
import sys
import traceback


def run() -> None:
    """Run the command line as a process of its own."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Unused, and its idle threads spin.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    gc.set_threshold(100_000)  # Imports make many objects and no garbage.
    try:
        from fastroc.cli.main import main

        main(prog_name="fastroc")
    except Exception:  # As from a broken installation. Exit code 1 is for a failed check.
        traceback.print_exc()
        sys.exit(3)
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
