"""Tally several models, overall and in slices, in one read of the input."""

import functools
import itertools
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastroc._types import Array
from fastroc.columns.categories import (
    MOST_SLICES,
    Registry,
    SliceValues,
    number_rows,
    too_many_slices,
)
from fastroc.columns.decoders import Scores, Weights
from fastroc.readers.feed import Batch, Feed
from fastroc.runtime.job import Job
from fastroc.runtime.progress import progress
from fastroc.runtime.scan import scan
from fastroc.runtime.spool import Spool
from fastroc.tally.builder import Builder
from fastroc.tally.tally import Tally


@dataclass
class Segment:
    """The tallies of some rows, one per model."""

    tallies: list[Tally] = field(default_factory=list)
    rows: int = 0
    dropped: int = 0
    extra: Any = None


# Keyed by the slice's values; all rows together are the empty tuple.
Segments = dict[tuple[Any, ...], Segment]

# A second look at a segment: gets it, a way to read its rows again, and a share of memory.
Revisit = Callable[[Segment, Callable[[], Iterator[list[Array]]], float], Any]


def tally_models(
    feed: Feed, job: Job, revisit: Revisit | None = None, *, allow_empty: bool = False
) -> Segments:
    """Read a feed of the label, the scores, any weight, any ids and any slice columns, in order.

    What `revisit` returns becomes each segment's `extra`.
    """
    dtypes = [decoder.dtype for decoder in feed.decoders if isinstance(decoder, Scores)]
    weighted = any(isinstance(decoder, Weights) for decoder in feed.decoders)
    by = [decoder for decoder in feed.decoders if isinstance(decoder, SliceValues)]
    width = len(feed.decoders) - len(by)

    def builders(rows: int | None, share: float) -> list[Builder]:
        each = share / len(dtypes)
        return [Builder(job, dtype, weighted=weighted, rows=rows, share=each) for dtype in dtypes]

    def add(targets: list[Builder], columns: Sequence[Array]) -> None:
        for builder, scores in zip(targets, columns[1:], strict=False):
            builder.add(columns[0], scores, columns[1 + len(dtypes)] if weighted else None)

    def finish(targets: list[Builder]) -> list[Tally]:
        return [targets.pop(0).finish() for _ in dtypes]

    overall = builders(feed.reader.rows, 0.5 if by or revisit else 1)
    slicer, spool = _Slicer(by), Spool(job, 0.5)

    def consume(columns: list[Array]) -> None:
        if by or revisit:
            spool.add(columns[:width], slicer.number(columns[width:]) if by else None)
        add(overall, columns)

    def tally_slice(number: int, share: float) -> Segment:
        targets = builders(rows[number], share)
        for columns in spool.read(number):
            add(targets, columns)
        segment = Segment(finish(targets), rows[number], slicer.dropped[number])
        if revisit:
            segment.extra = revisit(segment, functools.partial(spool.read, number), share)
        return segment

    def every_row() -> Iterator[list[Array]]:
        return itertools.chain.from_iterable(map(spool.read, range(len(rows))))

    counts = scan(feed, job, consume, slicer.drop if by else None, allow_empty=allow_empty)
    with progress(job.engine, "Ordering", None):
        whole = Segment(finish(overall), counts.rows, counts.dropped)
        if not (by or revisit):
            return {(): whole}
        keys, rows = slicer.keys() if by else [], spool.counts()
        rows += [0] * (len(keys) - len(rows))
        if revisit:
            whole.extra = revisit(whole, every_row, 0.5)
        slices = job.each(tally_slice, rows[: len(keys)], 0.5)
        return {(): whole, **dict(zip(keys, slices, strict=True))}


class _Slicer:
    """Numbers the combinations of the slice columns' values."""

    def __init__(self, by: list[SliceValues]) -> None:
        self._by = by
        self._combinations = Registry()
        self.dropped: Counter[int] = Counter()
        self._lock = threading.Lock()

    def number(self, columns: Sequence[Array]) -> Array:
        if len(columns) == 1:
            return columns[0]
        words = np.stack(columns, axis=1, dtype=np.uint64)
        numbers, firsts = number_rows(words, MOST_SLICES + 1)
        known = self._combinations.look_up(map(tuple, words[firsts].tolist()))
        if len(self._combinations.numbers) > MOST_SLICES:
            raise too_many_slices("combination of the by columns")
        return known.take(numbers)

    def drop(self, batch: Batch) -> None:
        numbers, counts = np.unique(self.number(batch.lost), return_counts=True)
        with self._lock:
            self.dropped.update(dict(zip(numbers.tolist(), counts.tolist(), strict=True)))

    def keys(self) -> list[tuple[Any, ...]]:
        values = [list(decoder.registry.numbers) for decoder in self._by]
        if len(values) == 1:
            return [(value,) for value in values[0]]
        return [
            tuple(column[k] for column, k in zip(values, combination, strict=True))
            for combination in self._combinations.numbers
        ]
