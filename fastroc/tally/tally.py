"""A tally: every distinct score, highest first, with its positive and negative mass."""

import copy
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastroc.runtime.job import Job
from fastroc.runtime.memory import scratch
from fastroc.runtime.threads import parallel_map, streamed_map
from fastroc.tally.slab import Points, Slab

_R = TypeVar("_R")

# Turns a stored slab into the one to fold, as a bootstrap replicate does.
View = Callable[[Slab], Slab]

_CHEAP_POINTS = 1 << 16  # Fewer are folded sooner than a thread starts.


class Description(NamedTuple):
    """What a curve knows beside its tally. `rows` includes those of weight zero."""

    name: str
    positive: Any
    rows: int
    dropped: int


class Tally:
    """Slabs in order. `tp[k]` and `fp[k]` are the mass above slab k; the last are the totals.

    They are Python integers, of any size, unless the tally is weighted.
    """

    view: View | None = None

    def __init__(self, slabs: list[Slab], dtype: np.dtype[Any], weighted: bool, job: Job) -> None:
        self.slabs, self.dtype, self.weighted, self.job = slabs, dtype, weighted, job
        self._set_totals([(slab.positives, slab.negatives, slab.twice_area) for slab in slabs])

    def _set_totals(self, totals: Sequence[Sequence[float]]) -> None:
        self.totals = totals
        tp = fp = 0.0 if self.weighted else 0
        self.tp, self.fp = [tp], [fp]
        for positives, negatives, _ in totals:
            tp, fp = tp + positives, fp + negatives
            self.tp.append(tp)
            self.fp.append(fp)
        self.positives, self.negatives = tp, fp

    @functools.cached_property
    def offsets(self) -> list[int]:
        """How many distinct scores lie above each slab; the last entry counts them all."""
        return [0, *itertools.accumulate(slab.distinct for slab in self.slabs)]

    def seen_through(self, view: View, totals: Sequence[Sequence[float]]) -> "Tally":
        """Return the weighted tally whose slabs are views of these, given the views' totals."""
        other = copy.copy(self)
        other.view, other.weighted = view, True
        other._set_totals(totals)
        return other

    def fold(
        self, function: Callable[[Points], _R], which: Sequence[int] | None = None
    ) -> list[_R]:
        """Apply a function to the points of each slab, wherever it is. It must pickle."""
        which = range(len(self.slabs)) if which is None else which
        starts = [(k, self.tp[k], self.fp[k]) for k in which]
        return self.map(functools.partial(_expanded, function, self.view), starts)

    def map(self, function: Callable[..., _R], calls: Sequence[tuple[Any, ...]]) -> list[_R]:
        """Call `function(slabs[call[0]], *call)` for each call, wherever the slab is."""
        return self._map_here(function, calls)

    def fold_here(self, function: Callable[[Points], _R]) -> list[_R]:
        """As `fold`, but always in this process, for a function with side effects."""
        starts = list(zip(range(len(self.slabs)), self.tp, self.fp, strict=False))
        return self._map_here(functools.partial(_expanded, function, self.view), starts)

    def stream(self, function: Callable[[Slab, int], _R]) -> Iterator[_R]:
        """Yield `function(slab, number)` for each slab in turn, made in this process."""
        numbers = range(len(self.slabs))
        return streamed_map(lambda k: function(self.slabs[k], k), numbers, self.job.threads)

    def _map_here(self, function: Callable[..., _R], calls: Sequence[tuple[Any, ...]]) -> list[_R]:
        if len(calls) == 1:
            return [function(self.slabs[calls[0][0]], *calls[0])]
        threads = self.job.threads if self.offsets[-1] > _CHEAP_POINTS or len(calls) > 8 else 1
        return parallel_map(lambda call: function(self.slabs[call[0]], *call), calls, threads)


def _expanded(
    function: Callable[[Points], _R],
    view: View | None,
    slab: Slab,
    number: int,
    tp: float,
    fp: float,
) -> _R:
    slab = slab if view is None else view(slab)
    if slab.distinct < 4096:
        return function(slab.points(tp, fp, np.empty, number))
    with scratch() as empty:
        return function(slab.points(tp, fp, empty, number))
