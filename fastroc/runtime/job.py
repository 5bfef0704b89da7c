"""One call's share of the machine: its threads, its budget, and the sizes that follow."""

import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from fastroc._platform import within_addresses
from fastroc._text import quoted, size
from fastroc.columns.fields import Allowance
from fastroc.errors import InputError
from fastroc.runtime.budget import Budget, divided
from fastroc.runtime.config import SMALLEST_BUDGET, Engine, default_budget
from fastroc.runtime.shelf import Shelf, SpillFile

_BATCH_SCALES = ((8, 4), (3, 2), (0, 1))  # From so many batches a thread, each is so much larger.
_MOST_BATCH_BYTES = 128 << 20
_SLAB_ROW_BYTES = 160  # With the working arrays of a sort and of a fold.
_TABLE_BUCKET_BYTES = 4 << 20  # A bucket's 65,536 counts, and the records made of them.
_THREAD_FLOOR = 12 << 20
_THREAD_CEILING = 1 << 30  # Two of the largest batches.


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
    bitmap_rows: int = 300  # Thinner buckets are sorted sooner than their bitmaps are scanned.
    part_bytes: int = 1 << 18  # Smaller parts of an input are read sooner by one thread.


LARGEST = Sizes()


class Demands(NamedTuple):
    """What an input asks of a job: its rows if known, and memory per row and per open part.

    Its `share` of the budget is set aside for it.
    """

    rows: int | None = None
    row_bytes: int = 16
    buffer_bytes: int = 0
    share: float = 0.0


class Job:
    """The threads, sizes and storage that one call works with, and its results after it."""

    def __init__(
        self, engine: Engine | None, demands: Demands | None = None, largest: Sizes | None = None
    ) -> None:
        self.engine = engine = checked_engine(engine)
        memory, threads = within_addresses(
            int(engine.memory or default_budget()), engine.threads or 1
        )
        self.memory = memory = max(memory, SMALLEST_BUDGET)
        self.demands = _, row_bytes, buffers, share = demands or Demands()
        budget = Budget.of(int(memory * (1 - share)))
        floor = _THREAD_FLOOR + buffers + 64 * row_bytes
        if budget.working < floor:
            raise InputError(
                f"A memory budget of {size(memory)} is too small to read these columns. The "
                f"minimum is {size(Budget.least(floor) / (1 - share))}: raise memory= (--memory), "
                "or score fewer."
            )
        self.threads = min(threads, budget.working // floor)
        self.budget = budget = budget.working_at_most(self.threads * (_THREAD_CEILING + floor))
        # While one thread orders slabs, another may be waiting with a batch in hand.
        room = (budget.working // self.threads - buffers) // 2
        self.largest = largest = largest or LARGEST
        self.sizes = _fitted(largest, room, self.demands, self.threads)
        # More rows than this are ordered sooner in buckets than by one sort.
        self.few_rows = 2 * min(self.sizes.slab_rows, largest.slab_rows)
        # Held while a full arena is ordered, which takes every thread's working memory.
        self.ordering = threading.Lock()
        self.shelf = Shelf(budget.kept, SpillFile(engine.spill_dir))
        # A spool has a file of its own, which goes with its rows, unless this one is set.
        self.spool_file: SpillFile | None = None
        self._side_file: Callable[[], SpillFile | None] = lambda: None

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled result brings its arrays along, so its job can start empty."""
        return Job, (self.engine,)

    def __deepcopy__(self, _: object) -> "Job":
        return self

    @property
    def allowance(self) -> Allowance:
        """What its reader may use."""
        room = int(self.memory * self.demands.share)
        return Allowance(room, self.threads, self.engine.spill_dir, self.sizes.batch_rows)

    def workspace(self, rows: int | None = None) -> "Workspace":
        """Return all the room for waiting rows."""
        return Workspace(self, self.budget.waiting, rows)

    def side_shelf(self, room: int) -> Shelf:
        """Return a shelf for intermediate slabs, whose disk space goes with the last of them."""
        file = self._side_file() or SpillFile(self.engine.spill_dir)
        self._side_file = weakref.ref(file)  # A file each would use up the process's descriptors.
        return Shelf(room, file)

    def another(self) -> "Job":
        """Return a job with the same settings and nothing stored."""
        return Job(self.engine)

    def require_room(self, needed: int, what: str, way_out: str) -> None:
        """Refuse to build a result that the budget cannot hold."""
        if needed > self.memory - self.budget.working - self.shelf.nbytes:
            raise InputError(
                f"{what} would take {size(needed)}, more than the memory budget of "
                f"{size(self.memory)} has room for. {way_out}"
            )


class Workspace(NamedTuple):
    """A part of a job's budget for waiting rows: `room` bytes, for at most `rows` if known."""

    job: Job
    room: int
    rows: int | None

    def split(self, **shares: float) -> dict[str, "Workspace"]:
        """Divide it into named parts, in proportion."""
        parts = divided(self.room, shares)
        return {name: Workspace(self.job, room, self.rows) for name, room in parts.items()}

    def one_of(self, count: int) -> "Workspace":
        """Return one of so many equal parts."""
        return Workspace(self.job, self.room // count, self.rows)

    def less(self, nbytes: int) -> "Workspace":
        """Return the room that is left when so many bytes are in use."""
        return Workspace(self.job, self.room - nbytes, self.rows)

    def expecting(self, rows: int) -> "Workspace":
        """Return the same room, for so many rows."""
        return Workspace(self.job, self.room, rows)


def checked_engine(engine: Any) -> Engine:
    """Return the engine that an `engine=` argument means."""
    if engine is not None and not isinstance(engine, Engine):
        raise InputError(f"engine must be a fastroc.Engine, not {quoted(engine)}.")
    return engine or Engine()


def _fitted(largest: Sizes, room: int, demands: Demands, threads: int) -> Sizes:
    """Return the sizes at which a batch, or the ordering of a slab, fits in `room` bytes."""
    # A large job has tasks to spare, and larger ones hold the GIL for a smaller share.
    tasks = (demands.rows or 0) // (largest.batch_rows * max(threads, 8))
    scale = next(scale for least, scale in _BATCH_SCALES if tasks >= least)
    slab_scale = max(scale, 2) if tasks else scale
    batch_bytes = min(room, scale * _MOST_BATCH_BYTES)
    row_bytes = 2 * demands.row_bytes + 16  # As read and as checked, and then its key and place.
    return replace(
        largest,
        batch_rows=max(min(scale * largest.batch_rows, batch_bytes // row_bytes), 1),
        slab_rows=min(slab_scale * largest.slab_rows, room // _SLAB_ROW_BYTES),
        sort_bytes=min(largest.sort_bytes, room // 2),
        table_buckets=max(min(scale * largest.table_buckets, room // _TABLE_BUCKET_BYTES), 1),
    )
