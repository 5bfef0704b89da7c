"""`Sliced`: any reducer, on all the rows and on each slice of them."""

import itertools
from functools import partial
from typing import Any, Generic, NamedTuple, Self, TypeVar

from fastroc._text import plural
from fastroc.columns.batch import Batch
from fastroc.columns.counts import RowCounts
from fastroc.columns.slices import SliceKey, SliceNumbers
from fastroc.readers.feed import Feed
from fastroc.runtime.config import Engine
from fastroc.runtime.job import Workspace
from fastroc.runtime.reducer import Plan, Reducer
from fastroc.runtime.rows import Rows
from fastroc.runtime.run import run
from fastroc.runtime.shuffle import each_reduced
from fastroc.runtime.spool import Spool

_R = TypeVar("_R")

CURVE_BYTES = 3000  # A curve and its summary, as Python objects, which cannot spill.


class Part(NamedTuple, Generic[_R]):
    """The state of one slice, or of all the rows, and what became of its rows."""

    state: _R
    counts: RowCounts


def run_sliced(
    plan: Plan[_R], feed: Feed, engine: Engine | None, each: Plan[Any] | None = None
) -> dict[SliceKey, Part[Any]]:
    """As `run`, for all the rows, whose key is (), and then for each slice in order.

    The slices get the reducer of `each`, if that is given.
    """
    if feed.slices is None:
        return {(): Part(run(plan, feed, engine), feed.counts)}
    models = len(feed.schema.score_types) or 1
    whole, found = run(partial(Sliced, plan, each or plan, feed.slices, models), feed, engine)
    parts, dropped = {(): Part(whole, feed.counts)}, feed.slices.dropped()
    for key, as_read in feed.slices.in_order(list(found)).items():
        state, rows = found[as_read]
        negatives, others = dropped[as_read, 0], dropped[as_read, 1]
        parts[key] = Part(state, RowCounts(rows, negatives + others, lost_positives=others))
    return parts


class Sliced(Reducer[tuple[_R, dict[SliceKey, tuple[_R, int]]]]):
    """Sets the rows aside by `slice`, and in the end gives each slice a reducer of its own."""

    def __init__(
        self, plan: Plan[_R], each: Plan[_R], slices: SliceNumbers, models: int, space: Workspace
    ) -> None:
        parts = space.split(rows=1, reducer=2)
        self._plan, self._slices, self._space = each, slices, parts["reducer"]
        self._whole, self._models = plan(self._space), models
        self._spool: Spool | None = Spool(parts["rows"])
        self._rows: dict[SliceKey, Rows] = {}

    def add(self, batch: Batch) -> None:
        """Reduce the rows as part of the whole, and keep them for their slices."""
        assert self._spool is not None
        self._require_room(len(self._slices))
        rest = batch.without("slice")
        self._spool.add_to(batch.slice, rest)
        self._whole.add(rest)

    def settle(self) -> None:
        """Key the rows by value: each part of the input numbers the slices in its own way."""
        self._key_rows()
        self._whole.settle()

    def merge(self, other: Self) -> None:
        """Join the rows of each slice."""
        self._whole.merge(other._whole)
        for key, rows in other._rows.items():
            self._rows[key] = self._rows.get(key, Rows()) + rows

    def finish(self) -> tuple[_R, dict[SliceKey, tuple[_R, int]]]:
        """Return the state of the whole, and that of each slice with its number of rows."""
        self._key_rows()
        self._require_room(len(self._rows))
        whole = self._whole.finish()
        states = each_reduced(self._plan, list(self._rows.values()), self._space)
        counts = (rows.count for rows in self._rows.values())
        return whole, dict(zip(self._rows, zip(states, counts, strict=True), strict=True))

    def _require_room(self, slices: int) -> None:
        self._space.job.require_room(
            slices * self._models * CURVE_BYTES,
            f"The results of {slices:,} slices for {plural(self._models, 'model')}",
            "Raise memory= (--memory), or score fewer models or slices at a time.",
        )

    def _key_rows(self) -> None:
        if self._spool is not None:
            bins = itertools.chain(self._spool.finish(), itertools.repeat(Rows()))
            self._rows, self._spool = dict(zip(self._slices.keys(), bins, strict=False)), None
