"""`RowNumbers`: each row's place in the input, however the input is cut into batches."""

import threading
from collections.abc import Sequence
from typing import Any

from fastroc.runtime.threads import check_interrupt

_UNCOUNTED_PART = 1 << 40  # More rows than any one part has.


class RowNumbers:
    """Threads decode a part's batches at once, so each learns its start from the one before."""

    def __init__(self, starts: Sequence[int]) -> None:
        self._starts = {(part, 0): start for part, start in enumerate(starts)}
        self._changed = threading.Condition()

    def claim(self, position: tuple[int, int], rows: int) -> int:
        """Return the number of a batch's first row."""
        part, batch = position
        with self._changed:
            while position not in self._starts:
                check_interrupt()
                self._changed.wait(0.1)
            start = self._starts.pop(position)
            self._starts[part, batch + 1] = start + rows
            self._changed.notify_all()
        return start


def part_starts(parts: Sequence[Any]) -> list[int]:
    """Return the number of each part's first row."""
    starts, start = [], 0
    for part in parts:
        starts.append(start)
        start += getattr(part, "rows", None) or _UNCOUNTED_PART
    return starts
