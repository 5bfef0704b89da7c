"""One job's share of the machine: how the memory budget is divided, and the sizes that follow."""

import threading
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from fastroc._text import quoted, size
from fastroc.columns.fields import Reader
from fastroc.errors import InputError
from fastroc.runtime.config import Engine, default_budget
from fastroc.runtime.shelf import Shelf, SpillFile
from fastroc.runtime.threads import parallel_map

_R = TypeVar("_R")

# Shares of the budget. The rest is slack for the allocators.
_WORKING = 0.40  # Each thread's batch and slab.
_PENDING = 0.28  # Rows that wait to be ordered.
_KEPT = 0.20  # Ordered slabs.
_THREAD_FLOOR = 12 << 20


@dataclass(frozen=True)
class Sizes:
    """Granularities. They affect speed and memory, never an answer."""

    batch_rows: int = 1 << 20
    slab_rows: int = 1 << 17
    sort_bytes: int = 32 << 20  # The most that one sort may hold, spare copy included.
    dense_rows: int = 12_000  # From here on, a bucket is counted in a table instead of sorted.
    table_buckets: int = 8
    fence_rows: int = 1 << 10  # A slab on disk keeps every so-many-th code in memory.
    probe_rows: int = 1 << 10  # The sample that shows whether a batch has few distinct scores.
    task_rows: int = 1 << 25  # For one Dask task.


LARGEST = Sizes()


class Job:
    """The threads, sizes and storage that one call works with, and its results after it."""

    def __init__(
        self, engine: Engine | None, reader: Reader | None = None, largest: Sizes | None = None
    ) -> None:
        self.engine = engine = checked_engine(engine)
        self.memory = memory = int(engine.memory or default_budget())
        buffers, row_bytes = (reader.buffer_bytes, reader.row_bytes) if reader else (0, 16)
        floor = _THREAD_FLOOR + buffers + 64 * row_bytes
        if memory * _WORKING < floor:
            raise InputError(
                f"A memory budget of {size(memory)} is too small to read these columns. The "
                f"minimum is {size(floor / _WORKING)}: raise memory= (--memory), or score fewer."
            )
        self.threads = min(engine.threads or 1, int(memory * _WORKING // floor))
        # While one thread orders slabs, another may be waiting with a batch in hand.
        half = int(memory * _WORKING // self.threads - buffers) // 2
        self.largest = largest = largest or LARGEST
        # A large job has tasks to spare, and larger ones hold the GIL for a smaller share.
        tasks = ((reader and reader.rows) or 0) // (largest.batch_rows * max(self.threads, 8))
        scale = 4 if tasks >= 8 else 2 if tasks >= 3 else 1
        self.sizes = replace(
            largest,
            batch_rows=max(
                min(scale * largest.batch_rows, min(half, scale << 27) // (2 * row_bytes + 16)), 1
            ),
            slab_rows=min(scale * largest.slab_rows, half // 160),
            sort_bytes=min(largest.sort_bytes, half // 2),
            table_buckets=max(min(scale * largest.table_buckets, half >> 22), 1),
        )
        # Held while a full arena is ordered, which takes every thread's working memory.
        self.ordering = threading.Lock()
        self.pending_bytes = int(memory * _PENDING)
        self.shelf = Shelf(int(memory * _KEPT), SpillFile(engine.spill_dir))
        self._side_file: Callable[[], SpillFile | None] = lambda: None

    def __reduce__(self) -> tuple[Any, ...]:
        return Job, (None,)  # A pickled result may be opened on another machine.

    def side_shelf(self, room: int) -> Shelf:
        """Return a shelf for intermediate slabs, whose disk space goes with the last of them."""
        file = self._side_file() or SpillFile(self.engine.spill_dir)
        self._side_file = weakref.ref(file)  # A file each would use up the process's descriptors.
        return Shelf(room, file)

    def another(self) -> "Job":
        """Return a job with the same settings and nothing stored."""
        return Job(self.engine)

    def each(self, task: Callable[[int, float], _R], rows: Sequence[int], share: float) -> list[_R]:
        """Run tasks of known sizes: small ones side by side, large ones on all threads in turn.

        A task gets its index, and its part of this `share` of the pending memory.
        """
        fits = self.pending_bytes * share / self.threads / 32
        limit = min(fits, max(sum(rows) / (2 * self.threads), self.sizes.slab_rows))
        small = [k for k, count in enumerate(rows) if count <= limit]
        done = parallel_map(lambda k: task(k, share / self.threads), small, self.threads)
        results = dict(zip(small, done, strict=True))
        return [results[k] if k in results else task(k, share) for k in range(len(rows))]

    def require_room(self, needed: int, what: str, way_out: str) -> None:
        """Refuse to build a result that the budget cannot hold."""
        if needed > self.memory * (1 - _WORKING) - self.shelf.nbytes:
            raise InputError(
                f"{what} would take {size(needed)}, more than the memory budget of "
                f"{size(self.memory)} has room for. {way_out}"
            )


def checked_engine(engine: Any) -> Engine:
    """Return the engine that an `engine=` argument means."""
    if engine is not None and not isinstance(engine, Engine):
        raise InputError(f"engine must be a fastroc.Engine, not {quoted(engine)}.")
    return engine or Engine()


def local_engine(engine: Any, name: str) -> Engine:
    """As `checked_engine`, for an entry point that does not run on a cluster."""
    checked = checked_engine(engine)
    if checked.dask is not None:
        raise InputError(
            f"{name} does not run on Dask; only curve and evaluate over files do. Use an engine "
            "without dask= (--dask), which spills to disk past its memory budget."
        )
    return checked
