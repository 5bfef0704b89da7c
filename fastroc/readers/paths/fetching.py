"""Read objects from a store, where each request is slow: few requests, and many at once."""

import bisect
import collections
import io
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeAlias

from fastroc._stores import REQUESTS

# What a part will read, as (start, size): in stages, such as row groups, whose ranges advance
# side by side.
Ranges: TypeAlias = Sequence[Sequence[tuple[int, int]]]
Fetch: TypeAlias = Callable[[int, int], Any]

_SMALLEST, _LARGEST = 1 << 18, 16 << 20  # A request.
_GAP = 1 << 16  # Unwanted bytes that cost less than another request.
_MOST_AHEAD = 256 << 20


@dataclass(eq=False)
class _Block:
    fetch: Fetch
    start: int
    end: int
    turn: tuple[int, float]
    future: Future[Any] | None = None
    is_ahead: bool = True  # True until the block is read or given up.


class ReadAhead:
    """Fetches blocks in the order in which they will be read, as far ahead as `room` allows.

    Half of the room is for the blocks that `threads` are in the middle of.
    """

    def __init__(self, room: int, threads: int) -> None:
        self._free, self._own_room = min(room // 2, _MOST_AHEAD), room // 2 // threads
        self._queue: collections.deque[_Block] = collections.deque()
        self._pool, self._lock = ThreadPoolExecutor(REQUESTS), threading.Lock()

    def plan(self, fetch: Fetch, ranges: Ranges) -> "Plan":
        """Queue the next part's ranges."""
        width = max(map(len, ranges), default=0) + 1
        size = max(min(self._own_room // width, self._free // REQUESTS, _LARGEST), _SMALLEST)
        pieces = sorted(
            (at, min(at + size, start + length), (stage, (at - start) / length))
            for stage, spans in enumerate(ranges)
            for start, length in spans
            for at in range(start, start + length, size)
        )
        blocks: list[_Block] = []
        for start, end, turn in pieces:
            if blocks and start <= (last := blocks[-1]).end + _GAP and end - last.start <= size:
                last.end, last.turn = max(last.end, end), min(last.turn, turn)
            else:
                blocks.append(_Block(fetch, start, end, turn))
        self._queue += sorted(blocks, key=lambda block: block.turn)
        return Plan(self, blocks, width)

    def claim(self, blocks: Sequence[_Block] = ()) -> None:
        """Stop counting some blocks as ahead, and fetch as many more as there is room for."""
        with self._lock:
            for block in blocks:
                if block.is_ahead and block.future is not None:
                    self._free += block.end - block.start
                block.is_ahead = False
            while self._queue and self._free > 0:
                if (block := self._queue.popleft()).is_ahead:
                    self._free -= block.end - block.start
                    block.future = self._pool.submit(block.fetch, block.start, block.end)

    def close(self) -> None:
        """Fetch no more."""
        with self._lock:
            self._queue.clear()
        self._pool.shutdown(wait=False, cancel_futures=True)


class Plan:
    """One part's blocks. The `width` that were used last are kept."""

    def __init__(self, ahead: ReadAhead, blocks: list[_Block], width: int) -> None:
        self._ahead, self._blocks, self._width = ahead, blocks, width
        self._held: dict[_Block, Any] = {}

    def bytes_from(self, position: int) -> memoryview | None:
        """Return the rest of the block that has a position, if one does."""
        k = bisect.bisect_right(self._blocks, position, key=lambda block: block.start)
        if not k or position >= (block := self._blocks[k - 1]).end:
            return None
        if (data := self._held.pop(block, None)) is None:
            self._ahead.claim([block])
            future, block.future = block.future, None
            data = future.result() if future else block.fetch(block.start, block.end)
        self._held[block] = data
        if len(self._held) > self._width:
            del self._held[next(iter(self._held))]
        return memoryview(data)[position - block.start :]

    def close(self) -> None:
        """Let go of every block, read or not."""
        self._ahead.claim(self._blocks)
        for block in self._blocks:
            block.future = None
        self._held.clear()


class StoredFile(io.RawIOBase):
    """An object as a file. What no `plan` has is fetched on demand, `least` bytes or more."""

    def __init__(self, fetch: Fetch, size: int, plan: Plan | None, least: int) -> None:
        self._fetch, self._size, self._plan, self._least = fetch, size, plan, least
        self._position = 0
        self._start = 0
        self._last = memoryview(b"")

    def readable(self) -> bool:
        """Always."""
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = 0, /) -> int:
        """Move, without a request."""
        starts = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}
        self._position = starts[whence] + offset
        return self._position

    def read(self, size: int | None = -1, /) -> bytes:
        """Return the next bytes, fewer only at the end."""
        end = self._size if size is None or size < 0 else min(self._position + size, self._size)
        pieces = []
        while (at := self._position) < end:
            piece = self._plan.bytes_from(at) if self._plan else None
            if piece is None:
                if not 0 <= at - self._start < len(self._last):
                    stop = min(max(end, at + self._least), self._size)
                    self._start, self._last = at, memoryview(self._fetch(at, stop))
                piece = self._last[at - self._start :]
            pieces.append(piece[: end - at])
            self._position += len(pieces[-1])
        return b"".join(pieces)
