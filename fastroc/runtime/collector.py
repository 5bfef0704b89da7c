"""Keep Python's garbage collector out of the way while thousands of results are made."""

import contextlib
import gc
from collections.abc import Iterator

_MANY = 1000


@contextlib.contextmanager
def making_results(count: int) -> Iterator[None]:
    """Pause it if there are many. None is garbage, yet scanning them would double the time."""
    pauses = count >= _MANY and gc.isenabled()
    try:
        if pauses:
            gc.disable()
        yield
    finally:
        if pauses:
            gc.enable()
