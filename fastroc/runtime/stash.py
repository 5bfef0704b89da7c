"""`Stash`: the reducer that only sets rows aside, for a second look."""

from typing import Self

from fastroc._types import Array
from fastroc.columns.batch import Batch
from fastroc.runtime.job import Workspace
from fastroc.runtime.reducer import Reducer
from fastroc.runtime.spool import Rows, Spool, add_up


class Stash(Reducer[list[Rows]]):
    """Gives the rows back by the number in their "bin" column, or else all in bin 0."""

    def __init__(self, space: Workspace) -> None:
        self._spool: Spool | None = Spool(space)
        self._bins: list[Rows] = []

    def add(self, batch: Batch) -> None:
        """Copy the rows."""
        self.add_to(batch.get("bin"), batch.without("bin"))

    def add_to(self, bins: Array | None, batch: Batch) -> None:
        """Copy the rows to these bins."""
        assert self._spool is not None
        self._spool.add(batch, bins)

    def settle(self) -> None:
        """Close the spool."""
        if self._spool is not None:
            self._bins, self._spool = self._spool.bins(), None

    def merge(self, other: Self) -> None:
        """Join the bins."""
        self._bins = add_up(self._bins, other._bins)

    def finish(self) -> list[Rows]:
        """Hand the bins over, up to the last that has rows. They are freed with the list."""
        self.settle()
        bins, self._bins = self._bins, []
        return bins
