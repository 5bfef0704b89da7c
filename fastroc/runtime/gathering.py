"""Gather small batches into large ones. Each batch has a fixed cost further on."""

from collections.abc import Hashable, Iterable, Iterator

from fastroc.columns.batch import Batch, joined, width_of
from fastroc.runtime.memory import allocate
from fastroc.runtime.threads import check_interrupt

_LARGE_ENOUGH = 1 << 18  # Rows. Joining such batches costs more than it saves.


class Gatherer:
    """Lets batches wait, in groups that are alike enough to be joined. It copies nothing."""

    def __init__(self, most_rows: int) -> None:
        self._most_rows = most_rows
        self._groups: dict[Hashable, list[Batch]] = {}
        self.rows = 0

    def has_room(self, batch: Batch) -> bool:
        """Say whether a batch would leave it within its rows."""
        return self.rows + batch.rows <= self._most_rows

    def add(self, batch: Batch) -> list[list[Batch]]:
        """Let a batch wait. Return the groups that have had to make room for it, if any."""
        ready = [] if self.has_room(batch) else self.take()
        form = width_of(batch), *batch, *[column.dtype for column in batch.values()]
        self._groups.setdefault(form, []).append(batch)
        self.rows += batch.rows
        return ready

    def take(self) -> list[list[Batch]]:
        """Hand over all the groups."""
        groups, self._groups, self.rows = self._groups, {}, 0
        return list(groups.values())


def in_groups(batches: Iterable[Batch], most_rows: int) -> Iterator[list[Batch]]:
    """Group small batches for joining, up to so many rows. A large one is a group by itself."""
    gatherer = Gatherer(most_rows)
    for batch in batches:
        check_interrupt()
        if batch.rows >= _LARGE_ENOUGH:
            yield from gatherer.take()
            yield [batch]
        else:
            yield from gatherer.add(batch)
    yield from gatherer.take()


def gathered(batches: Iterable[Batch], most_rows: int) -> Iterator[Batch]:
    """Join small batches, up to so many rows."""
    return (joined(group, allocate) for group in in_groups(batches, most_rows))
