"""A slab: a stretch of a tally, in whichever of three forms is smallest.

Packed, it has a code per row. Counted, it has a code and sums per score and class. As a table,
it has a byte of count for every code from its first key to its last, and no codes.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fastroc._types import Array
from fastroc.kernels import bitmaps, folds
from fastroc.kernels.ties import list_cells
from fastroc.runtime.memory import Empty
from fastroc.runtime.shelf import Bulky, Shelf, Stored
from fastroc.tally.records import Records
from fastroc.tally.unsorted import Unsorted

_FEW_POSITIVES = 4  # With more than one to so many scores, corners take as long as all points.


class Points(NamedTuple):
    """A slab expanded. `tp[k + 1]` and `fp[k + 1]` count the rows down to `keys[k]`.

    The arrays are working memory: a fold must copy what it returns.
    """

    keys: Array
    tp: Array
    fp: Array
    slab: "Slab"
    number: int


@dataclass(slots=True)
class Slab(Bulky):
    """Ordered records from key `first` to key `last`, with their totals. Never changed."""

    key_type: np.dtype[Any]
    first: int
    last: int
    distinct: int
    positives: float  # These three are Python integers unless the slab is weighted.
    negatives: float
    twice_area: float
    codes: Stored | None
    rows: Stored | None = None
    weights: Stored | None = None
    squares: Stored | None = None
    fences: Stored | None = None  # On disk, it keeps every `fence_rows`-th code at hand.
    fence_rows: int = 0

    @property
    def half(self) -> int:
        """The top bit of its keys."""
        return self.first >> (8 * self.key_type.itemsize - 1)

    @property
    def size(self) -> int:
        """How many records or table cells it stores."""
        return 2 * (self.last - self.first + 1) if self.codes is None else self.codes.shape[0]

    @property
    def columns(self) -> tuple[Stored | None, ...]:
        """Its stored arrays, in the order of `Records`."""
        return self.codes, self.rows, self.weights, self.squares

    @property
    def nbytes(self) -> int:
        """The size of its stored arrays."""
        return sum(self.size * c.dtype.itemsize for c in self.columns if c is not None)

    @property
    def in_memory(self) -> bool:
        """Whether its arrays are in this process."""
        return all(c is None or isinstance(c, np.ndarray | Unsorted) for c in self.columns)

    def stored(self) -> list[Stored]:
        """Return its arrays."""
        return [array for array in (*self.columns, self.fences) if array is not None]

    def loaded(self) -> "Slab":
        """Return it with its arrays in memory."""
        codes, rows, weights, squares = (c if c is None else c[:] for c in self.columns)
        return replace(self, codes=codes, rows=rows, weights=weights, squares=squares, fences=None)

    def code(self, key: int) -> Any:
        """Return the code of a positive row with this key."""
        return code_of_key(key, self.key_type)

    def keys_of(self, codes: Array) -> Array:
        """Return the keys of some of its codes."""
        keys: Array = (codes >> 1) | self._top_bit()
        return keys

    def landmarks(self, step: int) -> Array:
        """Return the key of about every `step`-th record, without reading from disk."""
        if self.codes is None:
            offsets = np.arange(0, self.size, step) // 2
            keys: Array = offsets.astype(self.key_type) + self.key_type.type(self.first)
            return keys
        if self.fences is None:
            return self.keys_of(self.codes[:][::step])
        return self.keys_of(self.fences[:][:: max(step // self.fence_rows, 1)])

    def cells(self, lo: int, hi: int) -> tuple[int, Array]:
        """Return the first key and the cells of a table's stretch from key `lo` to `hi`."""
        assert self.codes is None and self.rows is not None
        lo = max(lo, self.first)
        return lo, self.rows[2 * (lo - self.first) : 2 * (min(hi, self.last) + 1 - self.first)]

    def records(self, lo: int = 0, hi: int = 2**64) -> Records:
        """Return the records with keys from `lo` to `hi`."""
        lo, hi = max(lo, self.first), min(hi, self.last)
        if self.codes is None:
            return table_records(self.cells(lo, hi)[1], self.code(lo))
        window = slice(None)
        bounds = self.code(lo), self.code(hi) | 1
        if self.fences is not None:
            step, fences = self.fence_rows, self.fences[:]
            before = max(fences.searchsorted(bounds[0]) - 1, 0)
            window = slice(before * step, fences.searchsorted(bounds[1], "right") * step)
        found = Records(
            self.codes[window], *(c if c is None else c[window] for c in self.columns[1:])
        )
        if (lo, hi) == (self.first, self.last):
            return found
        codes = found.codes
        return found.take(
            slice(codes.searchsorted(bounds[0]), codes.searchsorted(bounds[1], "right"))
        )

    def in_any_order(self) -> Records:
        """Return all the records, without sorting them if they are not yet."""
        codes = self.codes
        return Records(codes.as_they_are()) if isinstance(codes, Unsorted) else self.records()

    def points(
        self, tp_above: float, fp_above: float, empty: Empty, number: int = 0, corners: bool = False
    ) -> Points:
        """Expand it, given the mass that ranks above it.

        With `corners`, a run of scores that only negatives have may come as a single point.
        """
        keys = empty(self.distinct, self.key_type)
        tp = empty(self.distinct + 1, np.float64)
        fp = empty(self.distinct + 1, np.float64)
        tp[0], fp[0] = tp_above, fp_above
        few = corners and _FEW_POSITIVES * self.positives < self.distinct
        codes = self.codes
        mass = self.rows if self.weights is None else self.weights
        if corners and isinstance(codes, Unsorted):
            codes, mass = codes.corners[:2]
        if codes is None:
            assert mass is not None
            table, first = mass[:], self.key_type.type(self.first)
            if few:
                places, running = (empty(int(self.positives) + 1, np.uint32) for _ in range(2))
                count = folds.list_table_corners(table, first, keys, tp, fp, places, running)
            else:
                count = folds.list_table_points(table, first, keys, tp, fp)
        elif few and mass is None:
            places = empty(int(self.positives) + 1, np.uint32)
            count = folds.list_corners(codes[:], self._top_bit(), keys, tp, fp, places)
        else:
            mass = None if mass is None else mass[:]
            count = folds.list_points(codes[:], mass, self._top_bit(), keys, tp, fp)
        return Points(keys[:count], tp[: count + 1], fp[: count + 1], self, number)

    def _top_bit(self) -> Any:
        return self.key_type.type(self.half << (8 * self.key_type.itemsize - 1))


def code_of_key(key: int, key_type: np.dtype[Any]) -> Any:
    """Return the code of a positive row with this key."""
    return key_type.type((key << 1) % (1 << 8 * key_type.itemsize))


def table_records(table: Array, first_code: Any) -> Records:
    """Return the occupied cells of a table as counted records."""
    room = np.count_nonzero(table) + 1
    codes, rows = np.empty(room, first_code.dtype), np.empty(room, np.int64)
    list_cells(table, first_code, codes, rows)
    return Records(codes[:-1], rows[:-1])


def totalled(records: Records, half: int) -> Slab:
    """Total sorted records, as a slab that refers to their arrays."""
    codes, rows, weights, _ = records
    totals: tuple[float, float, float, int]
    if weights is not None:
        totals = folds.total_weights(codes, weights)
    else:
        totals = folds.total_rows(codes, rows)
        if rows is not None and 2 * totals[0] * totals[1] >= 2**64:
            totals = (*totals[:2], _wide_area(records), totals[3])
    top = half << (8 * codes.itemsize - 1)
    first, last = codes.item(0) >> 1 | top, codes.item(-1) >> 1 | top
    positives, negatives, twice_area, distinct = totals
    return Slab(codes.dtype, first, last, distinct, positives, negatives, twice_area, *records)


def seal(records: Records, half: int, shelf: Shelf | None, fence_rows: int = 0) -> list[Slab]:
    """Make a slab of sorted records, or none if all weigh nothing.

    Without a shelf, the slab may go on using the records' arrays.
    """
    weights = records.weights
    if weights is not None and len(weights) and not weights.min():
        records = records.take(weights > 0)
    if not len(records.codes):
        return []
    slab = totalled(records, half)
    if len(records.codes) > most_records(slab.distinct, counted=records.rows is not None):
        records = records.collapsed()
        slab = totalled(records, half)
    return [slab if shelf is None else shelved(slab, shelf, fence_rows)]


def seal_unsorted(
    codes: Array, bounds: Array, half: int, shelf: Shelf, empty: Empty
) -> Slab | None:
    """Make a slab of 32-bit codes that are only in buckets, with `bounds` between those.

    Return None if they are better sorted now: for their positives, their ties or the disk.
    """
    positives = bitmaps.count_positives(codes)
    if 2 * _FEW_POSITIVES * positives > len(codes) or 4 * codes.nbytes > shelf.room_left:
        return None
    corners = empty(3 * positives + 1, np.uint32)
    rows = empty(3 * positives + 1, np.int64)
    bitmap = empty(bitmaps.WORDS, np.uint64)
    ranks = empty(bitmaps.WORDS, np.uint32)
    repeats = empty(len(codes), np.uint16)
    count, distinct = bitmaps.find_corners(codes, bounds, corners, rows, bitmap, ranks, repeats)
    if len(codes) > most_records(distinct):
        return None
    corners, rows = shelf.held(corners[:count]), shelf.held(rows[:count])
    slab = totalled(Records(corners, rows), half)
    first = slab.keys_of(codes[: bounds[1]].min()).item()
    unsorted = Unsorted(codes, bounds, Records(corners, rows), shelf)
    return replace(slab, first=first, distinct=distinct, codes=unsorted, rows=None)


def most_records(distinct: int, *, counted: bool = False) -> int:
    """Return how many records may stand for so many scores before their ties are collapsed."""
    return 2 * distinct + (0 if counted else max(4 * distinct, 64))


def shelved(slab: Slab, shelf: Shelf, fence_rows: int) -> Slab:
    """Return a slab whose arrays are copies on a shelf."""
    arrays = [column if column is None else column[:] for column in slab.columns]
    codes, rows, weights, squares = (a if a is None else shelf.keep(a) for a in arrays)
    on_disk = not isinstance(codes, np.ndarray)
    fences = arrays[0][::fence_rows].copy() if on_disk and arrays[0] is not None else None
    stored: dict[str, Any] = {"codes": codes, "rows": rows, "weights": weights, "squares": squares}
    return replace(slab, **stored, fences=fences, fence_rows=fence_rows)


def seal_table(
    table: Array, first: int, key_type: np.dtype[Any], shelf: Shelf, rows: int
) -> Slab | None:
    """Make a slab of a table of bytes that starts at key `first`.

    Return None if it does not add up to `rows`, as when a count has wrapped round.
    """
    positives, negatives, twice_area, distinct = folds.total_table(table)
    if positives + negatives != rows:
        return None
    lo, hi = folds.occupied_keys(table)
    kept = shelf.keep(table[2 * lo : 2 * hi + 2])
    return Slab(
        key_type, first + lo, first + hi, distinct, positives, negatives, twice_area, None, kept
    )


def _wide_area(records: Records) -> int:
    """The area in Python integers, for a slab that holds billions of rows."""
    codes, rows, _, _ = records.collapsed()
    assert rows is not None
    area = tp = tied = 0
    previous = -1
    for code, count in zip(codes.tolist(), rows.tolist(), strict=True):
        if code & 1:
            area += count * (2 * tp - (tied if previous == code - 1 else 0))
        else:
            tp, tied = tp + count, count
        previous = code
    return area
