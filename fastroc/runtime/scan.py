"""Read an input once, on all threads, and hand checked batches to a consumer."""

import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fastroc._types import Array
from fastroc.columns.fields import RawBatch
from fastroc.columns.labels import LabelError
from fastroc.errors import warn
from fastroc.readers.feed import Batch, Feed
from fastroc.runtime.job import Job
from fastroc.runtime.progress import progress
from fastroc.runtime.threads import drain


@dataclass
class RowCounts:
    """Rows that were used, dropped for a missing value, and read before any filter."""

    rows: int = 0
    dropped: int = 0
    read: int = 0


def joined(chunks: Sequence[Sequence[Array]]) -> list[Array]:
    """Join batches column by column. Narrower rows of id words are padded with zeros."""
    if len(chunks) == 1:
        return list(chunks[0])
    return [np.concatenate(padded(parts)) for parts in zip(*chunks, strict=True)]


def padded(parts: Sequence[Array], width: int | None = None) -> Sequence[Array]:
    """Pad matrices with columns of zeros to one width, by default the widest's."""
    if parts[0].ndim == 1:
        return parts
    wide = width or max(part.shape[1] for part in parts)
    return [p if p.shape[1] == wide else np.pad(p, [(0, 0), (0, wide - p.shape[1])]) for p in parts]


def scan(
    feed: Feed,
    job: Job,
    consume: Callable[[list[Array]], None],
    on_dropped: Callable[[Batch], None] | None = None,
    *,
    allow_empty: bool = False,
) -> RowCounts:
    """Feed every row to `consume`, from several threads at once and in no fixed order."""
    reader, batch_rows = feed.reader, job.sizes.batch_rows
    counts, lock = RowCounts(), threading.Lock()
    waiting: list[list[Array]] = []
    waiting_rows = 0
    doubts: set[str | None] = set()

    def take(load: Callable[[], RawBatch], position: tuple[int, int]) -> None:
        nonlocal waiting, waiting_rows
        raw = load()
        batch = feed.check(raw, position)
        advance(raw.read)
        doubts.add(raw.warning)
        if batch.dropped and on_dropped is not None:
            on_dropped(batch)
        ready = [batch.columns] if batch.rows else []
        with lock:
            counts.rows += batch.rows
            counts.dropped += batch.dropped
            counts.read += raw.read
            # The batches of small files are joined: each has a fixed cost further on.
            if 0 < batch.rows < batch_rows // 4:
                # A view would keep all of a wide or mostly filtered batch alive.
                waiting.append([c if c.base is None else c.copy() for c in batch.columns])
                waiting_rows += batch.rows
                ready = []
                if waiting_rows >= batch_rows // 2:
                    ready, waiting, waiting_rows = waiting, [], 0
        if ready:
            consume(joined(ready))

    small = reader.rows is not None and reader.rows <= batch_rows and len(reader.parts) == 1
    if reader.rows is not None and reader.rows > 2 * job.sizes.slab_rows:
        small = False
        batch_rows = min(batch_rows, max(-(-reader.rows // job.threads), job.sizes.slab_rows))
    streams = [reader.read(part, batch_rows) for part in reader.parts]
    try:
        with progress(job.engine, "Reading", reader.rows) as advance:
            drain(streams, take, 1 if small else job.threads)
    except LabelError:
        feed.check_labels()
        raise
    feed.check_labels()
    for doubt in filter(None, doubts):
        warn(doubt)
    if waiting:
        consume(joined(waiting))
    if not counts.rows and not allow_empty:
        raise feed.no_rows(counts.dropped, counts.read)
    if reader.buffer_bytes:
        sys.modules["pyarrow"].default_memory_pool().release_unused()
    return counts
