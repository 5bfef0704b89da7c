"""Records: codes, with optional columns that say how much each one stands for."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastroc._types import Array
from fastroc.kernels.sort import radix_sort, work_length
from fastroc.kernels.ties import sum_ties
from fastroc.runtime.memory import Empty


class Records(NamedTuple):
    """Codes of one half (see `kernels.keys`). With no `rows`, each is one row."""

    codes: Array
    rows: Array | None = None
    weights: Array | None = None
    squares: Array | None = None  # Given exactly when both of the above are.

    def take(self, index: Any) -> "Records":
        """Return the records that a slice, mask or index array picks."""
        return Records(self.codes[index], *(c if c is None else c[index] for c in self[1:]))

    def reversed(self) -> "Records":
        """Return them from the last to the first."""
        return self.take(slice(None, None, -1))

    def halves(self, border: int) -> tuple["Records", "Records"]:
        """Return those before an index, and the rest."""
        return self.take(slice(border)), self.take(slice(border, None))

    def counted(self, *, weighted: bool) -> "Records":
        """Return the same records with every column spelt out."""
        rows = np.ones(len(self.codes), np.int64) if self.rows is None else self.rows
        if not weighted or self.squares is not None:
            return self._replace(rows=rows)
        if self.weights is None:
            return Records(self.codes, rows, rows.astype(np.float64), rows.astype(np.float64))
        return Records(self.codes, rows, self.weights, self.weights * self.weights)

    def collapsed(self) -> "Records":
        """Return sorted records with one for each distinct code."""
        codes = self.codes
        starts = np.flatnonzero(np.concatenate([[True], codes[1:] != codes[:-1]]))
        if self.rows is None:
            rows = np.diff(starts, append=len(codes))
        else:
            rows = np.add.reduceat(self.rows, starts)
        if self.weights is None:
            return Records(codes[starts], rows)
        squares = self.weights * self.weights if self.squares is None else self.squares
        weights, square_sums = np.empty((2, len(starts)))
        sum_ties(self.weights, starts, weights)
        sum_ties(squares, starts, square_sums)
        return Records(codes[starts], rows, weights, square_sums)

    def cut(self, size: int) -> Iterator["Records"]:
        """Cut sorted records into stretches of about `size`, never inside a tie."""
        count = len(self.codes)
        if count < 2 * size:
            yield self
            return
        ends = np.searchsorted(self.codes, self.codes[size:-size:size] | 1, side="right")
        bounds = sorted({0, count, *ends.tolist()})
        yield from (self.take(slice(*span)) for span in itertools.pairwise(bounds))


def sort_pairs(
    values: Array, load: Array | None, empty: Empty, bounds: Array | None = None
) -> None:
    """Sort unsigned integers in place, stably, and an array of 8-byte items along with them.

    With `bounds`, the stretch between each two is sorted by itself.
    """
    spare = empty(len(values), values.dtype)
    bounds = np.array([0, len(values)]) if bounds is None else bounds
    work = empty(work_length(len(values), len(bounds) - 1), np.uint32)
    if load is None:
        radix_sort(values, None, spare, None, bounds, work)
    else:
        spare_load = empty(len(values), np.uint64)
        radix_sort(values, load.view(np.uint64), spare, spare_load, bounds, work)


def sorted_together(pieces: Sequence[Records], empty: Empty) -> Records:
    """Join records of one half and sort them."""
    if any(piece.rows is not None for piece in pieces):
        weighted = pieces[0].weights is not None
        pieces = [piece.counted(weighted=weighted) for piece in pieces]
    count = sum(len(piece.codes) for piece in pieces)
    codes, *others = (
        None if parts[0] is None else np.concatenate(parts, out=empty(count, parts[0].dtype))
        for parts in zip(*pieces, strict=True)
    )
    assert codes is not None
    loads = [column for column in others if column is not None]
    if len(loads) <= 1:
        sort_pairs(codes, loads[0] if loads else None, empty)
        return Records(codes, *others)
    order = np.arange(count)
    sort_pairs(codes, order, empty)
    return Records(codes, *(c if c is None else c[order] for c in others))
