"""The second pass over kept rows: count their mass by step, class and random group."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from fastroc._types import Array
from fastroc.columns.batch import Batch, Name
from fastroc.columns.order import ScoreOrder
from fastroc.folds.random_groups import GroupTable
from fastroc.kernels.random_groups import GROUPS, count_groups
from fastroc.reducers.by_id import ById
from fastroc.reducers.combining import Sums, sums
from fastroc.runtime.job import Job, Workspace
from fastroc.runtime.memory import scratch
from fastroc.runtime.reducer import Reducer
from fastroc.runtime.rows import Rows
from fastroc.runtime.shuffle import converting, reduced
from fastroc.tally.placements import KeyIndex

_IN_CACHE = 1 << 16  # Rows.
_MOST_PER_CELL = 1 << 32


class Steps(NamedTuple):
    """How to find a row's step: its score's column and order, and the key that ends each step."""

    score: Name
    order: ScoreOrder
    keys: Array


def group_table(steps: Steps, rows: Rows, space: Workspace, *, by_value: bool) -> GroupTable:
    """Count rows in these steps. `by_value` counts what the positives are worth."""
    plan = partial(_Counter, steps, by_value, rows.count)
    return GroupTable(steps.keys, reduced(plan, rows, space))


def group_masses(rows: Rows, space: Workspace) -> Array:
    """Return the mass by class and group."""
    masses: Array = reduced(partial(_Counter, None, False, rows.count), rows, space)[0]
    return masses.astype(np.float64)


def heaviest_cluster(side: int, group: int, rows: Rows, space: Workspace) -> tuple[float, Array]:
    """Return the mass and the id of the cluster of a group that has most of one class."""
    plan: Callable[[Workspace], Any] = partial(ById, _Heaviest())
    found = reduced(plan, rows, space, converting(_of_one_group, side, group))
    mass, words = max(found, key=lambda pair: pair[0])
    return mass, words


class _Counter(Reducer[Array]):
    def __init__(self, steps: Steps | None, by_value: bool, rows: int, _: Workspace) -> None:
        self._steps, self._by_value, self._rows = steps, by_value, rows
        self._shape = 1 if steps is None else len(steps.keys), 2, GROUPS
        if steps is not None:
            self._starts = KeyIndex.of([steps.keys[:-1] + 1], steps.keys.dtype)
        self._tables: list[Array] = []  # A thread takes one out while it counts.

    def add(self, batch: Batch) -> None:
        labels, groups, weights = batch.label, batch["random_group"], batch.weight
        if self._by_value:
            weights = np.where(labels, batch["value"], 1.0 if weights is None else weights)
        elif weights is None and self._rows >= _MOST_PER_CELL:
            weights = np.ones(batch.rows)
        try:
            table = self._tables.pop()
        except IndexError:
            table = np.zeros(self._shape, np.uint32 if weights is None else np.float64)
        for start in range(0, batch.rows, _IN_CACHE):
            some = slice(start, start + _IN_CACHE)
            mass = None if weights is None else weights[some]
            count_groups(
                self._step_of(batch, some), labels[some], groups[some], mass, table.ravel()
            )
        self._tables.append(table)

    def settle(self) -> None:
        while len(self._tables) > 1:
            self._tables[0] += self._tables.pop()

    def merge(self, other: Self) -> None:
        if self._tables and other._tables:
            self._tables = [self._tables[0] + other._tables[0]]
        self._tables = self._tables or other._tables

    def finish(self) -> Array:
        self.settle()
        return self._tables[0] if self._tables else np.zeros(self._shape)

    def _step_of(self, batch: Batch, some: slice) -> Array | None:
        if self._steps is None:
            return None
        with scratch() as empty:
            score, order, _ = self._steps
            return self._starts.count_up_to(order.keys(batch[score][some], empty))


def _of_one_group(side: int, group: int, batch: Batch) -> Batch:
    rows = (batch["random_group"] == group) & ((batch.label == 0) == side)
    mass = np.ones(batch.rows) if batch.weight is None else batch.weight
    return Batch({"ids": batch["cluster"][rows], "mass": mass[rows]})


class _Heaviest:
    def many(self, ids: Array, numbers: Array, batch: Batch, job: Job) -> tuple[float, Array]:
        masses = np.bincount(numbers, batch["mass"])
        return float(masses.max()), ids[[masses.argmax()]]

    def one(self, id_: Array, rows: Rows, space: Workspace) -> tuple[float, Array]:
        return float(reduced(Sums, rows, space, converting(_total_mass))[0]), id_


def _total_mass(batch: Batch) -> Batch:
    return sums(batch["mass"].sum(keepdims=True))
