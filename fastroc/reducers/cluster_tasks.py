"""What Dask workers run. A shard is some slabs of each of some segments."""

import functools
import os
import pickle
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastroc._types import Array
from fastroc.columns.categories import SliceValues
from fastroc.columns.fields import Reader
from fastroc.columns.labels import BinaryLabels
from fastroc.errors import InputError
from fastroc.reducers.tallies import tally_models
from fastroc.runtime.config import Engine
from fastroc.runtime.job import Job, Sizes
from fastroc.tally.merging import Run, Writer
from fastroc.tally.slab import seal

# A slice's values, and a model's number.
Key: TypeAlias = tuple[tuple[Any, ...], int]

_SAMPLES = 256


class Span(NamedTuple):
    """The keys from `lo` to `hi` of one segment."""

    key: Key
    lo: int
    hi: int


class Sample(NamedTuple):
    """Evenly spaced keys of one segment of a shard."""

    keys: Array
    records: int
    first: int
    last: int

    def overlaps(self, span: Span) -> bool:
        """Say whether the shard may have keys in a span."""
        return span.lo <= self.last and self.first <= span.hi


Outline: TypeAlias = dict[Key, Sample]


@dataclass(frozen=True)
class Settings:
    """What every task's job is made from."""

    memory: int
    spill_dir: str | os.PathLike[str] | None
    largest: Sizes

    def job(self, reader: Reader | None = None) -> Job:
        """Return a job of one thread, whose slabs come out the same every time."""
        engine = Engine(threads=1, memory=self.memory, spill_dir=self.spill_dir)
        return Job(engine, reader, self.largest)


class Opaque:
    """An argument that Dask passes on as it is, without looking for tasks inside."""

    def __init__(self, value: Any) -> None:
        self.value = value


@dataclass
class Shard:
    """A task's result. One that comes from reading also has what the client must add up."""

    runs: dict[Key, Run]
    counts: dict[tuple[Any, ...], tuple[int, int]] = field(default_factory=dict)
    decoders: list[Any] = field(default_factory=list)

    def __sizeof__(self) -> int:
        return sum(slab.nbytes + 500 for run in self.runs.values() for slab in run)


def read(sent: bytes) -> Shard:
    """Tally some parts of the input."""
    feed, settings, number = pickle.loads(sent)
    segments = tally_models(feed, settings.job(feed.reader), allow_empty=True)
    shard = Shard({})
    for values, segment in segments.items():
        shard.counts[values] = segment.rows, segment.dropped
        shard.runs |= {(values, k): t.slabs for k, t in enumerate(segment.tallies) if t.slabs}
    for decoder in feed.decoders:
        found: Any = isinstance(decoder, SliceValues) and decoder.textual
        if isinstance(decoder, BinaryLabels):
            found = {
                k: replace(
                    s, position=(number, *s.position), locate=functools.partial(str, s.place)
                )
                for k, s in decoder.seen.items()
            }
        shard.decoders.append(found)
    return shard


def report(shard: Shard) -> tuple[Outline, Any, Any]:
    """Describe a shard in a few numbers."""
    outline = {}
    for key, run in shard.runs.items():
        records = sum(slab.size for slab in run)
        keys = np.concatenate([slab.landmarks(max(records // (8 * _SAMPLES), 1)) for slab in run])
        wanted = max(_SAMPLES // len(shard.runs), 4)
        keys = keys[:: max(len(keys) // wanted, 1)].copy()
        outline[key] = Sample(keys, records, run[0].first, run[-1].last)
    return outline, shard.counts, shard.decoders


def cut(shard: Shard, order: Opaque) -> Shard:
    """Copy some spans out of a shard, to be sent to the worker that merges them."""
    spans = order.value
    runs: dict[Key, Run] = defaultdict(list)
    for key, lo, hi in spans:
        for slab in shard.runs[key]:
            if lo <= slab.first and slab.last <= hi:
                runs[key].append(slab)
            elif lo <= slab.last and slab.first <= hi:
                runs[key] += seal(slab.records(lo, hi), slab.half, None)
    return Shard(dict(runs))


def merge(settings: Opaque, *pieces: Shard) -> Shard:
    """Merge the pieces of one range."""
    job = settings.value.job()
    writer = Writer(job, job.shelf)
    keys = dict.fromkeys(key for piece in pieces for key in piece.runs)
    runs = {key: writer.merge([piece.runs.get(key, []) for piece in pieces]) for key in keys}
    return Shard({key: run for key, run in runs.items() if run})


def heads(shard: Shard) -> dict[Key, list[Any]]:
    """Return each slab without its arrays, with their length and types."""
    bare: dict[str, Any] = dict.fromkeys(("codes", "rows", "weights", "squares", "fences"))
    return {
        key: [
            (replace(slab, **bare), slab.size, [c if c is None else c.dtype for c in slab.columns])
            for slab in run
        ]
        for key, run in shard.runs.items()
    }


def fetch(shard: Shard, order: Opaque) -> Array:
    """Return some rows of one column of one slab."""
    key, number, column, rows = order.value
    stored = shard.runs[key][number].columns[column]
    assert stored is not None
    values: Array = stored[rows]
    return values


def apply(shard: Shard, order: Opaque) -> list[Any]:
    """Call a function on some of a shard's slabs."""
    function, calls = order.value
    results = []
    for key, number, totals, call in calls:
        slab = next(iter(shard.runs.get(key, [])[number:]), None)
        if slab is None or (slab.first, slab.positives, slab.negatives) != totals:
            raise InputError(
                "A worker was lost, and reading its files again gave other rows. Run the job again "
                "once nothing is writing to them."
            )
        results.append(function(slab, *call))
    return results
