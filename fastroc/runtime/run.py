"""`run`: read an input once, into a reducer, on threads or on Dask."""

import copy
import math
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from fastroc.columns.batch import Batch, joined
from fastroc.columns.decoders import Learnt
from fastroc.columns.fields import RawBatch, Reader
from fastroc.columns.labels.binary import LabelError
from fastroc.errors import InputError
from fastroc.readers.feed import Feed
from fastroc.runtime.cluster import each_task, task_size
from fastroc.runtime.config import Engine
from fastroc.runtime.gathering import Gatherer
from fastroc.runtime.job import Demands, Job
from fastroc.runtime.progress import progress
from fastroc.runtime.reducer import Plan, Reducer
from fastroc.runtime.row_numbers import RowNumbers, part_starts
from fastroc.runtime.shuffle import merged
from fastroc.runtime.threads import drain

_R = TypeVar("_R")

_ORDINARY_ROW_BYTES = 128  # Dask tasks get fewer rows that are wider than this.


def run(plan: Plan[_R], feed: Feed, engine: Engine | None) -> _R:
    """Return the finished state of all the feed's rows. What was learnt of them is in `feed`."""
    reader = feed.reader
    job = Job(engine, Demands(reader.rows, reader.row_bytes, reader.buffer_bytes, reader.share))
    if job.engine.dask is None:
        reducer = plan(job.workspace(reader.rows))
        scan(feed, job, reducer.add)
    else:
        reducer = merged(_read_on_workers(plan, feed, job))
    feed.conclude()
    with progress(job.engine, "Ordering", None):
        return reducer.finish()


def scan(
    feed: Feed,
    job: Job,
    add: Callable[[Batch], None],
    first_part: int = 0,
    starts: Sequence[int] | None = None,
) -> None:
    """Hand every row to `add`, from several threads at once and in no fixed order.

    If the feed has only some of an input's parts, `first_part` and `starts` say where they lie.
    """
    reader, batch_rows = feed.reader, job.sizes.batch_rows
    numbers = RowNumbers(starts or part_starts(reader.parts)) if feed.numbers_rows else None

    def numbered(load: Callable[[], RawBatch], position: tuple[int, int]) -> RawBatch:
        if numbers is None:
            return load()
        raw = None
        try:
            raw = load()
        finally:  # The next batch is waiting to hear, even of a failure.
            first = numbers.claim(position, raw.read if raw else 0)
        return replace(raw, origin=replace(raw.origin, first_number=first))

    def take(load: Callable[[], RawBatch], position: tuple[int, int]) -> None:
        for raw in feed.pieces(numbered(load, position)):
            batch = feed.check(raw, (first_part + position[0], position[1]))
            advance(raw.read)
            if batch is not None:
                hand_on(batch)

    def hand_on(batch: Batch) -> None:
        if batch.rows >= batch_rows // 4:
            add(batch)
            return
        # Small batches are joined first. Copy them: a view would keep its whole source alive.
        copied = Batch({name: c if c.base is None else c.copy() for name, c in batch.items()})
        with lock:
            ready = small.add(copied)
        for group in ready:
            add(joined(group))

    if reader.rows is not None and reader.rows > 2 * job.sizes.slab_rows:
        batch_rows = min(batch_rows, max(math.ceil(reader.rows / job.threads), job.sizes.slab_rows))
    small, lock = Gatherer(batch_rows // 2), threading.Lock()
    streams = [reader.read(part, batch_rows) for part in reader.parts]
    try:
        with reader.opened(job.allowance), progress(job.engine, "Reading", reader.rows) as advance:
            drain(streams, take, _reading_threads(reader, job))
    except LabelError:
        feed.verify()
        raise
    for group in small.take():
        add(joined(group))
    if reader.buffer_bytes:
        sys.modules["pyarrow"].default_memory_pool().release_unused()


def _reading_threads(reader: Reader, job: Job) -> int:
    """Return 1 if there is a single batch, or if threads would only fight over the GIL."""
    if reader.rows is None:
        return job.threads
    if len(reader.parts) <= 1:
        is_one_batch = reader.rows <= min(job.sizes.batch_rows, 2 * job.sizes.slab_rows)
        return 1 if is_one_batch else job.threads
    has_tiny_parts = reader.rows * reader.row_bytes < len(reader.parts) * job.sizes.part_bytes
    waits_for_store = reader.share > 0
    return 1 if has_tiny_parts and not waits_for_store else job.threads


def _read_on_workers(plan: Plan[_R], feed: Feed, job: Job) -> Iterator[Reducer[_R]]:
    """Give each task some parts, and yield its reducer once its labels agree with the others'."""
    reader = feed.reader
    if not reader.is_shared:
        raise InputError(
            "Dask workers read their own files, so data must be files that they can all reach, "
            "not arrays, a table, a pipe, a join or a query. Write it to Parquet, or use an "
            "engine without dask."
        )
    most = job.sizes.task_rows * _ORDINARY_ROW_BYTES // max(reader.row_bytes, _ORDINARY_ROW_BYTES)
    size = task_size(job, reader.rows or 0, most)
    groups: dict[int, list[Any]] = {0: []}  # By the number of their first part.
    first = held = 0
    for number, part in enumerate(reader.parts):
        if held >= size:
            first, held = number, 0
        groups.setdefault(first, []).append(part)
        held += part.rows or size
    calls, starts = [], part_starts(reader.parts)
    for first, parts in groups.items():
        piece = copy.copy(feed)
        piece.reader = copy.copy(reader)
        piece.reader.parts, piece.reader.rows = (
            parts,
            reader.rows and sum(part.rows for part in parts),
        )
        calls.append(partial(_read, plan, piece, first, starts[first : first + len(parts)], job))
    with progress(job.engine, "Reading", reader.rows) as advance:
        for reducer, learnt in each_task(job, calls, leave=True):
            before = feed.so_far.read
            feed.merge(learnt)
            feed.verify()
            advance(feed.so_far.read - before)
            yield reducer


def _read(
    plan: Plan[_R], feed: Feed, first: int, starts: list[int], job: Job
) -> tuple[Reducer[_R], list[Learnt]]:
    reducer = plan(job.workspace(job.demands.rows))
    scan(feed, job, reducer.add, first, starts)
    reducer.settle()
    return reducer, feed.learnt
