"""Merge runs that lie on a cluster: cut them at common keys, and merge each range in a task."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fastroc._types import Array
from fastroc.runtime.cluster import home_of, on_workers, task_size
from fastroc.runtime.job import Job
from fastroc.tally.merging import Run, Writer
from fastroc.tally.slab import Slab, seal

_FAN_IN = 16  # Runs merged in one round. More rounds keep the number of tasks linear.
_SAMPLES_PER_TASK = 256


class _Span(NamedTuple):
    """The keys from `lo` to `hi` of one series, and the task that merges them."""

    series: int
    lo: int
    hi: int
    task: int


def exchange(series: Sequence[Sequence[Run]], job: Job) -> list[Run]:
    """Merge each series' runs into one, whose slabs are spread over the workers."""
    while True:
        starts = range(0, max(map(len, series)), _FAN_IN)
        rounds = [_merged([runs[k : k + _FAN_IN] for runs in series], job) for k in starts]
        if len(rounds) == 1:
            return rounds[0]
        series = list(zip(*rounds, strict=True))


def _merged(series: list[Sequence[Run]], job: Job) -> list[Run]:
    spans = _spans([[slab for run in runs for slab in run] for runs in series], job)
    cuts = [
        (k, number, slab)
        for k, span in enumerate(spans)
        for number, run in enumerate(series[span.series])
        for slab in run
        if span.lo <= slab.last and slab.first <= span.hi
    ]
    calls = [partial(_cut_slab, slab, spans[k].lo, spans[k].hi) for k, _, slab in cuts]
    tasks = [(spans[k].task, home_of([slab])) for k, _, slab in cuts]
    pieces: list[list[Run]] = [[[] for _ in series[span.series]] for span in spans]
    for (k, number, _), piece in zip(cuts, on_workers(job, calls, tasks, leave=True), strict=True):
        pieces[k][number] += piece
    merges = [partial(_merge, runs, job) for runs in pieces]
    merged: list[Run] = [[] for _ in series]
    done = on_workers(job, merges, [span.task for span in spans], leave=True)
    for span, run in zip(spans, done, strict=True):
        merged[span.series] += run
    return merged


def _spans(series: list[list[Slab]], job: Job) -> list[_Span]:
    """Cut the series, laid end to end, into tasks with about equal numbers of records."""
    sizes = [sum(slab.size for slab in slabs) for slabs in series]
    size = task_size(job, sum(sizes) // 2, job.sizes.task_rows // 4)
    step = max(size // _SAMPLES_PER_TASK, 1)
    sampled = [s for slabs, total in zip(series, sizes, strict=True) if total > size for s in slabs]
    calls = [partial(_landmarks, slab, step) for slab in sampled]
    samples = iter(on_workers(job, calls, (home_of([slab]) for slab in sampled)))
    spans, held = [], 0
    for number, (slabs, total) in enumerate(zip(series, sizes, strict=True)):
        cuts = {0: held}  # Where each span starts, with the records before it.
        if total > size:
            found = [next(samples) for _ in slabs]
            keys = np.concatenate(found)
            shares = [np.full(len(f), s.size / len(f)) for f, s in zip(found, slabs, strict=True)]
            order = np.argsort(keys)
            ends = held + np.cumsum(np.concatenate(shares)[order])
            crossings = np.flatnonzero(np.diff(ends // size, prepend=held // size))
            cuts |= zip(keys[order][crossings].tolist(), ends[crossings].tolist(), strict=True)
        for lo, end in zip(cuts, [*list(cuts)[1:], 2**64], strict=True):
            spans.append(_Span(number, lo, end - 1, int(cuts[lo] // size)))
        held += total
    return [span for span in spans if series[span.series]]


def _landmarks(slab: Slab, step: int) -> Array:
    return slab.landmarks(step)


def _cut_slab(slab: Slab, lo: int, hi: int) -> Run:
    """Always in memory, so that a merge goes the same way wherever it is made again."""
    if lo <= slab.first and slab.last <= hi:
        return [slab.loaded()]
    return seal(slab.records(lo, hi), slab.half, None)


def _merge(runs: list[Run], job: Job) -> Run:
    return Writer(job, job.shelf).merge(runs)
