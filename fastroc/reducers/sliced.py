"""`Sliced`: any reducer, on all the rows and on each slice of them."""

import itertools
import math
from functools import partial
from typing import Generic, NamedTuple, Self, TypeVar

from fastroc._text import plural
from fastroc.columns.batch import Batch
from fastroc.columns.counts import RowCounts
from fastroc.columns.slices import SliceKey, SliceNumbers
from fastroc.readers.feed import Feed
from fastroc.runtime.collector import making_results
from fastroc.runtime.config import Engine
from fastroc.runtime.job import Workspace
from fastroc.runtime.reducer import Plan, Reducer
from fastroc.runtime.rows import Rows, all_of, without
from fastroc.runtime.run import run
from fastroc.runtime.shuffle import each_reduced
from fastroc.runtime.spool import Spool

_R = TypeVar("_R")

CURVE_BYTES = 3000  # A curve and its summary, as Python objects, which cannot spill.
_REPLICATE_BYTES = 9000  # For each curve whose rows are kept.
_FOR_LATER = ("cluster", "random_group")  # Only a second look at kept rows reads these columns.


class Part(NamedTuple, Generic[_R]):
    """The state of one slice, or of all the rows, and what became of its rows.

    If the `rows` were kept, `space` is what they leave free.
    """

    state: _R
    counts: RowCounts
    rows: Rows | None = None
    space: Workspace | None = None


def run_sliced(
    plan: Plan[_R], feed: Feed, engine: Engine | None, *, keeps_rows: bool = False
) -> dict[SliceKey, Part[_R]]:
    """As `run`, for all the rows, whose key is (), and then for each slice in order."""
    keeps_rows |= feed.clusters is not None
    if feed.slices is None and not keeps_rows:
        return {(): Part(run(plan, feed, engine), feed.counts)}
    found = run(partial(Sliced, plan, feed.slices, keeps_rows=keeps_rows), feed, engine)
    parts = {(): found.pop(())._replace(counts=feed.counts)}
    if feed.slices is None:
        return parts
    with making_results(len(found)):
        return parts | {key: found[key] for key in feed.slices.in_order(found)}


class Sliced(Reducer[dict[SliceKey, Part[_R]]]):
    """Sets the rows aside by `slice`, and in the end gives each slice a reducer of its own."""

    def __init__(
        self,
        plan: Plan[_R],
        slices: SliceNumbers | None,
        space: Workspace,
        *,
        keeps_rows: bool,
    ) -> None:
        # Rows that may well fit get the larger share. Others would spill whatever they got.
        # Once checked, a row takes about half of what it does while it is read.
        may_fit = space.job.demands.row_bytes / 2 * (space.rows or math.inf) < space.room
        parts = space.split(rows=2, reducer=1) if may_fit else space.split(rows=1, reducer=2)
        self._plan, self._slices, self._space = plan, slices, space
        self._whole, self._keeps_rows = plan(parts["reducer"]), keeps_rows
        self._least_free = parts["reducer"].room
        self._models, self._curve_bytes = 1, CURVE_BYTES  # Until a batch shows them.
        self._spool: Spool | None = Spool(parts["rows"])
        self._rows: dict[SliceKey, Rows] = {}

    def add(self, batch: Batch) -> None:
        """Reduce the rows as part of the whole, and keep them for their slices."""
        assert self._spool is not None
        if self._slices is None:
            self._spool.add(batch)
        else:
            self._models = sum(scores[0].size for scores in batch.scores) or 1
            self._curve_bytes = CURVE_BYTES + _REPLICATE_BYTES * ("random_group" in batch)
            self._require_room(len(self._slices))
            self._spool.add_to(batch.slice, batch.without("slice"))
        self._whole.add(batch.without("slice", *_FOR_LATER))

    def settle(self) -> None:
        """Key the rows by value: each part of the input numbers the slices in its own way."""
        self._key_rows()
        self._whole.settle()

    def merge(self, other: Self) -> None:
        """Join the rows of each slice."""
        self._whole.merge(other._whole)
        if self._slices is not None and other._slices is not None:
            self._slices.merge(other._slices)
        self._models = max(self._models, other._models)
        self._curve_bytes = max(self._curve_bytes, other._curve_bytes)
        for key, rows in other._rows.items():
            self._rows[key] = self._rows.get(key, Rows()) + rows

    def finish(self) -> dict[SliceKey, Part[_R]]:
        """Return the part of all the rows, and that of each slice."""
        with making_results(len(self._slices or ())):
            return self._parts()

    def _parts(self) -> dict[SliceKey, Part[_R]]:
        self._key_rows()
        slices, counts = self._by_slice()
        self._require_room(len(slices))
        states = {(): self._whole.finish()}
        space = self._free_space()
        found = each_reduced(self._plan, without(list(slices.values()), _FOR_LATER), space)
        states |= zip(slices, found, strict=True)
        every = slices | {(): self._rows[()]}
        counts[()] = RowCounts(every[()].count)
        parts = {key: Part(state, counts[key]) for key, state in states.items()}
        if not self._keeps_rows:
            return parts
        return {key: part._replace(rows=every[key], space=space) for key, part in parts.items()}

    def _by_slice(self) -> tuple[dict[SliceKey, Rows], dict[SliceKey, RowCounts]]:
        """Return each slice's rows and counts. Only now is it known whether 7.0 in text is 7."""
        if self._slices is None:
            return {}, {}
        slices: dict[SliceKey, Rows] = {}
        typed = self._slices.typed_keys()
        for as_read, rows in self._rows.items():
            if as_read:
                key = typed[as_read]
                slices[key] = slices[key] + rows if key in slices else rows
        counts = {key: RowCounts(rows.count) for key, rows in slices.items()}
        for (as_read, may_be_positive), dropped in self._slices.dropped().items():
            lost = RowCounts(dropped=dropped, lost_positives=dropped * may_be_positive)
            counts[typed[as_read]] = RowCounts.total([counts[typed[as_read]], lost])
        return slices, counts

    def _free_space(self) -> Workspace:
        """Return the room that the rows leave. On a cluster they may have used all their share."""
        held = self._rows[()].nbytes_here()
        if self._space.job.engine.dask is not None:
            held = self._space.room
        return self._space.less(min(held, self._space.room - self._least_free))

    def _require_room(self, slices: int) -> None:
        self._space.job.require_room(
            slices * self._models * self._curve_bytes,
            f"The results of {slices:,} slices for {plural(self._models, 'model')}",
            "Raise memory= (--memory), or score fewer models or slices at a time.",
        )

    def _key_rows(self) -> None:
        if self._spool is None:
            return
        bins, self._spool = self._spool.finish(), None
        keys = [] if self._slices is None else self._slices.keys()
        self._rows = dict(zip(keys, itertools.chain(bins, itertools.repeat(Rows())), strict=False))
        self._rows[()] = all_of(bins)
