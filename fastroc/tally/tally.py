"""A tally: every distinct score, from the most positive, with its positive and negative mass."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from fastroc._types import Array
from fastroc.columns.order import ScoreOrder
from fastroc.kernels.folds import total_rows, total_weights
from fastroc.runtime.cluster import home_of, on_workers
from fastroc.runtime.job import Job
from fastroc.runtime.memory import scratch
from fastroc.runtime.threads import parallel_map
from fastroc.tally.slab import Points, Slab

_R = TypeVar("_R")

_CHEAP_POINTS = 1 << 16  # Fewer are folded sooner than a thread starts.


class Tally:
    """Slabs in order. `tp[k]` and `fp[k]` are the mass above slab k; the last are the totals.

    They are Python integers, of any size, unless the tally is weighted. `offsets` counts the
    distinct scores in the same way.
    """

    # With `value=`: a second tally, of the positives alone, weighted by what they are worth.
    values: "Tally | None" = None

    def __init__(self, slabs: list[Slab], order: ScoreOrder, weighted: bool, job: Job) -> None:
        self.slabs, self.order, self.weighted, self.job = slabs, order, weighted, job
        tp = fp = 0.0 if weighted else 0
        self.tp, self.fp, self.offsets = [tp], [fp], [0]
        for slab in slabs:
            self.tp.append(tp := tp + slab.positives)
            self.fp.append(fp := fp + slab.negatives)
            self.offsets.append(self.offsets[-1] + slab.distinct)
        self.positives, self.negatives = tp, fp

    def __deepcopy__(self, _: object) -> "Tally":
        return self  # It never changes, so copies of a result can share it.

    @property
    def with_positives(self) -> list[int]:
        """The numbers of the slabs that have any."""
        return [k for k, slab in enumerate(self.slabs) if slab.positives]

    @property
    def is_remote(self) -> bool:
        """Whether its slabs are on a cluster."""
        return self.job.engine.dask is not None and home_of(self.slabs[:1]) is not None

    def emptied(self) -> "Tally":
        """Return a tally of the same kind, with no rows."""
        empty = Tally([], self.order, self.weighted, self.job)
        return empty.valued(self.values and self.values.emptied())

    def valued(self, values: "Tally | None") -> "Tally":
        """Give a new tally its `values`."""
        self.values = values
        return self

    def unflagged(self, points: Points) -> tuple[Array, Array]:
        """Return fn and tn at each of a slab's points, after the first."""
        rests = [self.positives - points.tp[1:], self.negatives - points.fp[1:]]
        if self.weighted:
            slab, below = points.slab, self._below[points.number].tolist()
            codes, _, weights, _ = slab.records().reversed()
            upturned = replace(slab, codes=codes.copy(), weights=np.ascontiguousarray(weights))
            _, fn, tn, _, _ = upturned.points(below[0], below[1], np.empty)
            for k, (total, summed) in enumerate([(self.positives, fn), (self.negatives, tn)]):
                rests[k] = rest_of(total, rests[k], summed[-2::-1])
        return rests[0], rests[1]

    @functools.cached_property
    def _below(self) -> Array:
        masses = [(0.0, 0.0), *((slab.positives, slab.negatives) for slab in self.slabs[:0:-1])]
        return np.cumsum(masses, axis=0)[::-1]

    def twice_area(self, slabs: int | None = None) -> float:
        """Return twice the area, in counts, under the whole curve or its first so many slabs."""
        pairs = zip(self.slabs[:slabs], self.tp, strict=False)
        shares = [slab.twice_area + 2 * above * slab.negatives for slab, above in pairs]
        return math.fsum(shares) if self.weighted else sum(shares)

    def fold(
        self,
        function: Callable[[Points], _R],
        which: Sequence[int] | None = None,
        *,
        corners: bool = False,
    ) -> list[_R]:
        """Apply a function to the points of each slab, wherever it is. It must pickle.

        Ask for `corners` if it would not notice that a run of negatives is a single point.
        """
        which = range(len(self.slabs)) if which is None else which
        starts = [(k, self.tp[k], self.fp[k]) for k in which]
        return self.map(partial(_expanded, function, corners), starts)

    def map(self, function: Callable[..., _R], calls: Sequence[tuple[Any, ...]]) -> list[_R]:
        """Call `function(slabs[call[0]], *call)` for each call, wherever the slab is."""
        if not self.is_remote:
            return self._map_here(function, calls)
        slabs = [self.slabs[call[0]] for call in calls]
        sent = [partial(function, slab, *call) for slab, call in zip(slabs, calls, strict=True)]
        return on_workers(self.job, sent, (home_of([slab]) for slab in slabs))

    def fold_here(self, function: Callable[[Points], _R]) -> list[_R]:
        """As `fold`, but always in this process, for a function with side effects."""
        starts = list(zip(range(len(self.slabs)), self.tp, self.fp, strict=False))
        return self._map_here(partial(_expanded, function, False), starts)

    def _map_here(self, function: Callable[..., _R], calls: Sequence[tuple[Any, ...]]) -> list[_R]:
        if len(calls) == 1:
            return [function(self.slabs[calls[0][0]], *calls[0])]
        threads = self.job.threads if self.offsets[-1] > _CHEAP_POINTS or len(calls) > 8 else 1
        return parallel_map(lambda call: function(self.slabs[call[0]], *call), calls, threads)


def rest_of(total: Any, subtracted: Any, summed: Any) -> Any:
    """Choose what is left of a sum of weights. Subtraction would lose a rest that is small."""
    return np.where(subtracted > 1e-3 * total, subtracted, summed)


def remembered(fold: Callable[[Tally], _R]) -> Callable[[Tally], _R]:
    """Keep a fold's answer with its tally, for one that touches every slab."""
    key = f"{fold.__module__}.{fold.__name__}"

    @functools.wraps(fold)
    def once(tally: Tally) -> _R:
        answers: dict[str, _R] = vars(tally)
        if key not in answers:
            answers[key] = fold(tally)
        return answers[key]

    return once


@remembered
def class_rows(tally: Tally) -> tuple[int, int]:
    """Count the positive and negative rows that have any weight."""
    if not tally.weighted:
        return int(tally.positives), int(tally.negatives)
    counts = tally.map(_slab_rows, [(k,) for k in range(len(tally.slabs))])
    return sum(count[0] for count in counts), sum(count[1] for count in counts)


def _slab_rows(slab: Slab, _: int) -> tuple[int, int]:
    records = slab.records()
    return total_rows(records.codes, records.rows)[:2]


def row_weight(tally: Tally) -> float:
    """Return what an average row weighs."""
    return (tally.positives + tally.negatives) / max(sum(class_rows(tally)), 1)


@remembered
def slab_squares(tally: Tally) -> Array:
    """Return Σw² of each weighted slab's positives and negatives."""
    return np.reshape(tally.map(_slab_squares, [(k,) for k in range(len(tally.slabs))]), (-1, 2))


def _slab_squares(slab: Slab, _: int) -> tuple[float, float]:
    records = slab.records()
    squares = np.square(records.weights) if records.squares is None else records.squares  # type: ignore[arg-type]
    return total_weights(records.codes, squares)[:2]


@remembered
def heaviest_rows(tally: Tally) -> tuple[float, float]:
    """Return the greatest weight of a positive, and of a negative.

    Tied rows are known only by their sums, so they count as Σw² / Σw.
    """
    if not tally.weighted:
        return 1.0, 1.0
    found = tally.map(_slab_heaviest, [(k,) for k in range(len(tally.slabs))])
    positive, negative = np.max([(0.0, 0.0), *found], axis=0).tolist()
    return positive, negative


def _slab_heaviest(slab: Slab, _: int) -> tuple[float, float]:
    codes, _rows, weights, squares = slab.records().collapsed()
    assert weights is not None and squares is not None
    typical, is_negative = squares / np.where(weights, weights, 1), (codes & 1).astype(bool)
    return typical[~is_negative].max(initial=0), typical[is_negative].max(initial=0)


def effective_rows(tally: Tally) -> tuple[float, float]:
    """Return how many rows of equal weight the positives, and the negatives, are worth."""
    if not tally.weighted:
        return tally.positives, tally.negatives
    positives, negatives = slab_squares(tally).sum(axis=0).tolist()
    return effective_sample_size(tally.positives, positives), effective_sample_size(
        tally.negatives, negatives
    )


def effective_sample_size(mass: float, squares: float) -> float:
    """Return Kish's effective number of rows, (Σw)² / Σw²."""
    return mass / squares * mass if squares else 0.0


def run_where_stored(
    calls: Sequence[Callable[[], _R]], needs: Sequence[Sequence[Tally]]
) -> list[_R]:
    """Make calls that each fold some tallies. On a cluster, many small ones make a few tasks.

    A call goes to the worker that has all of its tallies, if one does. It must pickle.
    """
    homes = {
        k: home
        for k, tallies in enumerate(needs)
        if tallies[0].is_remote and (home := home_of(_slabs_of(tallies)))
    }
    sent: dict[int, _R] = {}
    if homes:
        found = on_workers(needs[min(homes)][0].job, [calls[k] for k in homes], homes.values())
        sent = dict(zip(homes, found, strict=True))
    elif needs:  # Tiny ones would only fight over the GIL, and a large one uses every thread.
        job, size = needs[0][0].job, needs[0][0].job.sizes.slab_rows
        points = [tallies[0].offsets[-1] for tallies in needs]
        large = max(2 * size, sum(points) / (2 * job.threads))
        middling = [k for k, count in enumerate(points) if size // 32 < count < large]
        found = parallel_map(lambda k: calls[k](), middling, job.threads)
        sent = dict(zip(middling, found, strict=True))
    return [sent[k] if k in sent else call() for k, call in enumerate(calls)]


def _slabs_of(tallies: Sequence[Tally]) -> Iterator[Slab]:
    return (slab for t in tallies for part in (t, t.values) if part for slab in part.slabs)


def streamed(
    tallies: Sequence[Tally], function: Callable[[Slab, Tally, int], _R]
) -> Iterator[tuple[int, _R]]:
    """Yield each tally's index with `function(slab, tally, slab's number)`, slab after slab.

    The slabs are brought to this process, a slab's worth of records per thread at a time.
    """
    job = tallies[0].job
    places = [(k, number) for k, tally in enumerate(tallies) for number in range(len(tally.slabs))]
    ends = itertools.accumulate(tallies[k].slabs[number].size for k, number in places)
    step = job.threads * job.sizes.slab_rows
    for _, group in itertools.groupby(zip(places, ends, strict=True), lambda p: (p[1] - 1) // step):
        some = [place for place, _ in group]
        slabs = [tallies[k].slabs[number] for k, number in some]
        if all(tallies[k].is_remote for k, _ in some):
            fetches = [partial(_fetched, slab) for slab in slabs]
            slabs = on_workers(tallies[some[0][0]].job, fetches, (home_of([s]) for s in slabs))
        calls = [partial(function, s, tallies[k], n) for s, (k, n) in zip(slabs, some, strict=True)]
        found = parallel_map(lambda call: call(), calls, job.threads)
        yield from zip((k for k, _ in some), found, strict=True)


def _fetched(slab: Slab) -> Slab:
    return slab


def _expanded(
    function: Callable[[Points], _R], corners: bool, slab: Slab, number: int, tp: float, fp: float
) -> _R:
    if slab.distinct < 4096:
        return function(slab.points(tp, fp, np.empty, number, corners))
    with scratch() as empty:
        return function(slab.points(tp, fp, empty, number, corners))
