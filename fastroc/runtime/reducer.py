"""`Reducer`: the form of every job."""

from collections.abc import Callable
from typing import Generic, Self, TypeAlias, TypeVar

from fastroc._types import Array
from fastroc.columns.batch import Batch
from fastroc.runtime.job import Workspace

_R = TypeVar("_R", covariant=True)
_T = TypeVar("_T")


class Reducer(Generic[_R]):
    """Takes batches, and gives a state at the end.

    On one machine, threads share one reducer: `add`, then `finish`. On Dask and in an accumulator,
    each part of the rows has a reducer of its own, which is settled and then merged.
    """

    def add(self, batch: Batch) -> None:
        """Take a batch, from any thread. Its arrays may be reused afterwards."""
        raise NotImplementedError

    def settle(self) -> None:
        """Do what needs no other reducer's rows, and let go of working memory.

        No batch follows. A settled reducer can be pickled, and settling it again does nothing.
        """

    def merge(self, other: Self) -> None:
        """Take in another's rows, leaving it as it is. Both are settled."""
        raise NotImplementedError

    def compact(self, kept: int) -> None:
        """In an accumulator: bring what was merged within its workspace, and `kept` bytes."""

    def finish(self) -> _R:
        """Return the state of all the rows, whether or not it has been settled."""
        raise NotImplementedError


# Makes an empty reducer. It must pickle, as a class or a `functools.partial` of one does.
Plan: TypeAlias = Callable[[Workspace], Reducer[_T]]


class QuickForMany(Reducer[_R]):
    """A reducer that can do many small jobs, such as slices, sooner than one for each."""

    def of_each(self, batch: Batch, bounds: Array) -> list[_R]:
        """Return the state of the rows between each two bounds. It is not changed itself."""
        raise NotImplementedError
