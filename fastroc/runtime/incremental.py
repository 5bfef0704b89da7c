"""A reducer that is held open: batches arrive for as long as the user likes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Generic, TypeVar

from fastroc.columns.batch import Batch, Schema
from fastroc.runtime.config import Engine
from fastroc.runtime.gathering import gathered
from fastroc.runtime.job import Demands, Job, Workspace
from fastroc.runtime.reducer import Reducer
from fastroc.runtime.shelf import Shelf, SpillFile
from fastroc.runtime.threads import drain

_T = TypeVar("_T", bound=Reducer[Any])

_BLOCK_SCORES = 1 << 18  # Small batches are joined into blocks that are worth a reducer's costs.
_MOST_RECENT = 1 << 10  # However few its rows, a batch takes most of a kilobyte.
_MOST_WAITING_BYTES = 128 << 20


@dataclass(frozen=True)
class _State(Generic[_T]):
    """`rows` and `dropped` count those of the reducer and the blocks, but not the `recent`."""

    reducer: _T | None = None
    rows: int = 0
    dropped: int = 0
    blocks: Sequence[Batch] = ()
    recent: list[tuple[Batch | None, int]] = field(default_factory=list)


class Incremental(Generic[_T]):
    """Rows wait, and then go to a new reducer, into which the old one is merged.

    Nothing that is held is ever changed, and a batch is taken in by a single assignment or append.
    So Ctrl-C or a full disk, at any moment, loses at most that batch.
    """

    def __init__(
        self,
        plan: Callable[[Schema, Workspace], _T],
        engine: Engine,
        will_shrink: Callable[[Batch], bool],
    ) -> None:
        """Rows that `will_shrink` when they are reduced do not wait for the room to fill."""
        self._plan, self._engine, self._will_shrink = plan, engine, will_shrink
        job = Job(engine)
        self._room = min(self._spaces(job)["waiting"].room, _MOST_WAITING_BYTES)
        self._block = min(_BLOCK_SCORES, job.sizes.batch_rows)
        self._file = SpillFile(engine.spill_dir)
        self._state: _State[_T] = _State()
        self._recent_scores = 0

    @property
    def counts(self) -> tuple[int, int]:
        """The rows that have been used, and dropped."""
        state = self._state
        rows = sum(batch.rows for batch, _ in state.recent if batch is not None)
        return state.rows + rows, state.dropped + sum(dropped for _, dropped in state.recent)

    def add(self, batch: Batch | None, dropped: int) -> None:
        """Take a batch, which is copied, and the count of the rows that were dropped from it."""
        scores = 1 if batch is None else batch["score", 0].size
        self._recent_scores += scores
        large = small = None
        if scores >= self._block:
            large = batch
        elif batch is not None:
            small = _copied(batch)
        if self._recent_scores < self._block and len(self._state.recent) < _MOST_RECENT:
            self._state.recent.append((small, dropped))
            return
        state = self._gathered(small, large, dropped)
        size = sum(column.nbytes for block in state.blocks for column in block.values())
        if state.blocks and (size > self._room or self._will_shrink(state.blocks[-1])):
            state = self._reduced(state)
        elif large is not None:  # Only now is it sure to need a copy.
            state = replace(state, blocks=[*state.blocks[:-1], _copied(large)])
        self._state, self._recent_scores = state, 0

    def reducer(self) -> _T | None:
        """Return the settled reducer of all the rows, if there are any."""
        self._state, self._recent_scores = self._reduced(self._gathered(None, None, 0)), 0
        return self._state.reducer

    def restore(self, reducer: Callable[[Workspace], _T] | None, rows: int, dropped: int) -> None:
        """Start from a reducer that has rows already."""
        space = self._workspace(Demands(rows))
        held = reducer and reducer(space)
        if held is not None:
            held.settle()
        space.job.spool_file = None
        self._state = _State(held, rows, dropped)

    def _gathered(self, small: Batch | None, large: Batch | None, dropped: int) -> _State[_T]:
        """Return the state with the recent batches, and a new one of either size, as blocks."""
        state = self._state
        recent = [*state.recent, (small, dropped)]
        blocks = list(gathered((batch for batch, _ in recent if batch), 2 * self._block))
        if large is not None:
            blocks.append(large)
        rows = sum(block.rows for block in blocks)
        lost = sum(count for _, count in recent)
        return _State(
            state.reducer, state.rows + rows, state.dropped + lost, [*state.blocks, *blocks]
        )

    def _reduced(self, state: _State[_T]) -> _State[_T]:
        reducer = state.reducer
        for schema in dict.fromkeys(block.schema for block in state.blocks):
            blocks = [block for block in state.blocks if block.schema == schema]
            width = 2 * sum(column[:1].nbytes for column in blocks[0].values())
            space = self._workspace(Demands(sum(block.rows for block in blocks), width))
            fresh, job = self._plan(schema, space), space.job
            parts = _sliced(blocks, job.sizes.batch_rows)
            threads = job.threads if sum(b["score", 0].size for b in blocks) > self._block else 1
            drain([parts], partial(_add, fresh), threads)
            fresh.settle()
            if reducer is not None:
                fresh.merge(reducer)
                fresh.compact(job.shelf.room)
            reducer, job.spool_file = fresh, None
        return _State(reducer, state.rows, state.dropped)

    def _workspace(self, demands: Demands) -> Workspace:
        job = Job(self._engine, demands)
        # The old tallies have the other half, until the new ones have joined them.
        job.shelf = Shelf(job.budget.kept // 2, SpillFile(self._engine.spill_dir))
        job.spool_file = self._file  # A file for each new reducer would use up the descriptors.
        return self._spaces(job)["reducer"].expecting(demands.rows or 0)

    @staticmethod
    def _spaces(job: Job) -> dict[str, Workspace]:
        return job.workspace().split(waiting=1, reducer=1)


def _add(reducer: Reducer[Any], batch: Batch, _: object) -> None:
    reducer.add(batch)


def _copied(batch: Batch) -> Batch:
    return Batch({name: column.copy() for name, column in batch.items()})


def _sliced(blocks: Sequence[Batch], size: int) -> Iterator[Batch]:
    for block in blocks:
        for start in range(0, block.rows, size):
            yield block.part(start, start + size)
