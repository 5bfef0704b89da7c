"""Tally on a Dask cluster: the client plans and folds, and the slabs stay on the workers.

Every task is deterministic, so Dask can recompute whatever a lost worker held.
"""

import contextlib
import copy
import pickle
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from fastroc._types import Array
from fastroc.columns.categories import MOST_SLICES, SliceValues, too_many_slices
from fastroc.columns.decoders import Scores, Weights
from fastroc.columns.labels import BinaryLabels
from fastroc.errors import InputError, MachineError
from fastroc.readers.feed import Feed
from fastroc.readers.files import FileReader
from fastroc.reducers import cluster_tasks as tasks
from fastroc.reducers.cluster_tasks import Key, Opaque, Outline, Span
from fastroc.reducers.tallies import Segment, Segments
from fastroc.runtime.config import SMALLEST_BUDGET
from fastroc.runtime.job import Job
from fastroc.runtime.progress import progress
from fastroc.tally.slab import Slab
from fastroc.tally.tally import Tally

_R = TypeVar("_R")

_FAN_IN = 16  # Shards merged in one round. More rounds keep the number of tasks linear.
_WORKER_WAIT_SECONDS = 60


@dataclass(frozen=True)
class _Shard:
    future: Any
    outline: Outline


def tally_on_cluster(feed: Feed, job: Job) -> Segments:
    """As `tally_models`, with the job's Dask client."""
    reader = feed.reader
    if not isinstance(reader, FileReader) or any(not p.layout.is_shared for p in reader.parts):
        raise InputError(
            "Dask workers read their own files, so data must be files that they can all reach, "
            "not arrays, a table or a pipe. Write it to Parquet, or use an engine without dask."
        )
    with _cluster_faults():
        cluster = _Cluster(job)
        segments, layers = cluster.read(feed)
        with progress(job.engine, "Exchanging", None):
            while True:
                rounds = [layers[k : k + _FAN_IN] for k in range(0, len(layers), _FAN_IN)]
                layers = [
                    cluster.outlined(futures) for futures in list(map(cluster.exchange, rounds))
                ]
                if len(layers) == 1:
                    break
        futures = [shard.future for shard in layers[0]]
        heads = cluster.client.gather([cluster.submit(tasks.heads, future) for future in futures])
    dtypes = [decoder.dtype for decoder in feed.decoders if isinstance(decoder, Scores)]
    weighted = any(isinstance(decoder, Weights) for decoder in feed.decoders)
    slabs: dict[Key, list[Slab]] = defaultdict(list)
    for future, found in zip(futures, heads, strict=True):
        for key, run in found.items():
            slabs[key] += [_remote(_Address(future, key, k), *head) for k, head in enumerate(run)]
    for values, segment in segments.items():
        for model, dtype in enumerate(dtypes):
            segment.tallies.append(_RemoteTally(slabs[values, model], dtype, weighted, job))
    return segments


class _Cluster:
    def __init__(self, job: Job) -> None:
        self._job, self.client = job, job.engine.dask
        self.client.wait_for_workers(1, timeout=_WORKER_WAIT_SECONDS)
        self._slots = max(sum(self.client.nthreads().values()), 1)
        memory = job.engine.memory
        if memory is None:  # Half of a worker is left for the shards that it holds.
            workers = self.client.scheduler_info()["workers"].values()
            shares = [
                w["memory_limit"] // (2 * w["nthreads"]) for w in workers if w["memory_limit"]
            ]
            memory = max(min(shares, default=job.memory), SMALLEST_BUDGET)
        self._settings = tasks.Settings(int(memory), job.engine.spill_dir, job.largest)

    def submit(self, function: Callable[..., Any], *args: Any) -> Any:
        """Dask places the task: one pinned to a worker is stranded if all go down at once."""
        return self.client.submit(function, *args, pure=False)

    def read(self, feed: Feed) -> tuple[Segments, list[list[_Shard]]]:
        """Tally groups of parts, and check the labels and rows of all of them together."""
        limit = min(self._job.sizes.task_rows, (feed.reader.rows or 0) // self._slots)
        groups: list[list[Any]] = []
        held = limit
        for part in feed.reader.parts:
            if held >= limit:
                groups.append([])
                held = 0
            groups[-1].append(part)
            held += part.rows or 0
        futures = []
        for number, parts in enumerate(groups):
            own = copy.copy(feed)
            own.reader = copy.copy(feed.reader)
            own.reader.parts = parts
            own.reader.rows = feed.reader.rows and sum(part.rows for part in parts)
            sent = pickle.dumps((own, self._settings, number))
            futures.append(self.submit(tasks.read, sent))
        segments: Segments = defaultdict(Segment)
        reports = [self.submit(tasks.report, future) for future in futures]
        layers = []
        with progress(self._job.engine, "Reading", feed.reader.rows) as advance:
            for future, report in zip(futures, reports, strict=True):
                outline, counts, decoders = report.result()
                layers.append([_Shard(future, outline)])
                for mine, theirs in zip(feed.decoders, decoders, strict=True):
                    if isinstance(mine, BinaryLabels):
                        mine.absorb(theirs)
                    elif isinstance(mine, SliceValues):
                        mine.textual |= theirs
                for values, (rows, dropped) in counts.items():
                    segments[values].rows += rows
                    segments[values].dropped += dropped
                if len(segments) > MOST_SLICES + 1:
                    raise too_many_slices("by column")
                advance(sum(counts[()]))
        if not segments[()].rows:
            raise feed.no_rows(segments[()].dropped, 0)
        return dict(segments), layers

    def exchange(self, layers: list[list[_Shard]]) -> list[Any]:
        """Merge layers of shards into one layer, whose shards hold disjoint ranges."""
        shards = [shard for layer in layers for shard in layer]
        futures = []
        for spans in self._cut_points(shards):
            pieces = []
            for shard in shards:
                held = [s for s in spans if (o := shard.outline.get(s.key)) and o.overlaps(s)]
                if held:
                    pieces.append(self.submit(tasks.cut, shard.future, Opaque(held)))
            futures.append(self.submit(tasks.merge, Opaque(self._settings), *pieces))
        return futures

    def outlined(self, futures: list[Any]) -> list[_Shard]:
        reports = self.client.gather([self.submit(tasks.report, future) for future in futures])
        return [_Shard(future, report[0]) for future, report in zip(futures, reports, strict=True)]

    def _cut_points(self, shards: list[_Shard]) -> list[list[Span]]:
        """Cut the segments, laid end to end, into ranges with about equal numbers of records."""
        samples: dict[Key, list[tasks.Sample]] = defaultdict(list)
        for shard in shards:
            for key, sample in shard.outline.items():
                samples[key].append(sample)
        total = sum(sample.records for found in samples.values() for sample in found)
        target = max(min(total / (2 * self._slots), self._job.sizes.task_rows / 4), 1)
        ranges: list[list[Span]] = [[]]
        held = 0.0
        for key, found in samples.items():
            keys = np.concatenate([sample.keys for sample in found])
            sizes = np.concatenate([np.full(len(s.keys), s.records / len(s.keys)) for s in found])
            order = np.argsort(keys)
            ends = held + np.cumsum(sizes[order])
            crossings = np.flatnonzero(np.diff(ends // target, prepend=0))
            lo = 0
            for hi in np.unique(keys[order][crossings]).tolist():
                ranges[-1].append(Span(key, lo, hi))
                ranges.append([])
                lo = hi + 1
            ranges[-1].append(Span(key, lo, 2**64))
            held = ends[-1] % target
        return ranges


@dataclass(frozen=True)
class _Address:
    future: Any
    key: Key
    number: int


@dataclass(frozen=True)
class _RemoteArray:
    """A column of a slab on a worker, fetched when it is sliced."""

    address: _Address
    column: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __getitem__(self, rows: slice, /) -> Array:
        future, where = self.address.future, (self.address.key, self.address.number, self.column)
        with _cluster_faults():
            fetched = future.client.submit(tasks.fetch, future, Opaque((*where, rows)), pure=False)
            return np.array(fetched.result())

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self[:],)


def _remote(address: _Address, head: Slab, size: int, dtypes: list[Any]) -> Slab:
    codes, rows, weights, squares = (
        None if dtype is None else _RemoteArray(address, k, (size,), dtype)
        for k, dtype in enumerate(dtypes)
    )
    return replace(head, codes=codes, rows=rows, weights=weights, squares=squares)


class _RemoteTally(Tally):
    """A tally whose folds run where its slabs are."""

    def map(self, function: Callable[..., _R], calls: Sequence[tuple[Any, ...]]) -> list[_R]:
        """Send one task to each shard that holds some of the slabs."""
        by_shard: dict[Any, list[tuple[int, Any]]] = defaultdict(list)
        for position, call in enumerate(calls):
            slab = self.slabs[call[0]]
            column = slab.rows if slab.codes is None else slab.codes
            if not isinstance(column, _RemoteArray):  # Unpickled, and so here.
                return super().map(function, calls)
            address, totals = column.address, (slab.first, slab.positives, slab.negatives)
            by_shard[address.future].append((position, (address.key, address.number, totals, call)))
        client = self.job.engine.dask
        results: dict[int, _R] = {}
        with _cluster_faults():
            futures = [
                client.submit(
                    tasks.apply, shard, Opaque((function, [c for _, c in own])), pure=False
                )
                for shard, own in by_shard.items()
            ]
            for own, found in zip(by_shard.values(), client.gather(futures), strict=True):
                results.update(zip((position for position, _ in own), found, strict=True))
        return [results[position] for position in range(len(calls))]


@contextlib.contextmanager
def _cluster_faults() -> Iterator[None]:
    from distributed import KilledWorker, client

    closed = getattr(client, "ClosedClientError", OSError)  # Older releases lack it.
    try:
        yield
    except MachineError:
        raise
    except (KilledWorker, CancelledError, closed, OSError) as error:
        raise MachineError(
            f"The Dask cluster failed: {str(error)[:300] or type(error).__name__}. Check that it "
            "is up and that its workers have enough memory, then run the job again."
        ) from error
