"""Small reducers that others are built from."""

import math
from typing import Self, TypeVar

import numpy as np

from fastroc._types import Array
from fastroc.columns.batch import Batch
from fastroc.runtime.job import Workspace
from fastroc.runtime.reducer import Plan, Reducer

_A = TypeVar("_A")
_B = TypeVar("_B")


class Both(Reducer[tuple[_A, _B]]):
    """Two reducers on the same rows."""

    def __init__(self, first: Plan[_A], second: Plan[_B], space: Workspace) -> None:
        self._first, self._second = first(space.one_of(2)), second(space.one_of(2))

    def add(self, batch: Batch) -> None:
        """Give both the batch."""
        self._first.add(batch)
        self._second.add(batch)

    def settle(self) -> None:
        """Settle both."""
        self._first.settle()
        self._second.settle()

    def merge(self, other: Self) -> None:
        """Merge both."""
        self._first.merge(other._first)
        self._second.merge(other._second)

    def finish(self) -> tuple[_A, _B]:
        """Return both states."""
        return self._first.finish(), self._second.finish()


class Sums(Reducer[Array]):
    """Adds up the vectors that `sums` wraps. Their order changes no bit."""

    def __init__(self, _: Workspace) -> None:
        self._terms: list[Array] = []

    def add(self, batch: Batch) -> None:
        """Keep a batch's sums."""
        self._terms.append(batch["sums"])

    def merge(self, other: Self) -> None:
        """Keep the other's too."""
        self._terms = self._terms + other._terms

    def compact(self, kept: int) -> None:
        """Keep only the totals."""
        self._terms = [self.finish()]

    def finish(self) -> Array:
        """Return the totals."""
        if len(self._terms) == 1:
            return self._terms[0].astype(np.float64)
        return np.array([math.fsum(terms) for terms in np.array(self._terms).T.tolist()])


def sums(values: Array) -> Batch:
    """Wrap one batch's sums for `Sums`."""
    return Batch({"sums": values})
