"""`Classes`: one true class per row, and a score per class."""

import math
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from fastroc._types import Array
from fastroc.columns.batch import Batch, Schema, scored
from fastroc.columns.order import ScoreOrder
from fastroc.errors import InputError
from fastroc.kernels.rows import rank_classes
from fastroc.reducers.by_column import (
    ByColumn,
    add_plain_rows,
    as_matrix,
    plain_rows,
    plain_schema,
    transposed,
)
from fastroc.reducers.cells import CellTable, count_cells
from fastroc.reducers.combining import Sums, sums
from fastroc.runtime.job import Workspace
from fastroc.runtime.memory import scratch
from fastroc.runtime.reducer import Reducer
from fastroc.runtime.rows import Rows
from fastroc.runtime.shuffle import each_bin
from fastroc.tally.placements import Ranks, place
from fastroc.tally.tally import Tally

# The columns are kept in bands, so that each band's rows are freed as soon as it is done. Each
# repeats the label and weight, and so is not made narrow.
_BANDS, _NARROWEST_BAND = 8, 16
_ROUNDING = 1e-6
_SUM_TOLERANCE = {2: 1e-2, 4: 1e-4, 8: 1e-4}  # By the bytes in a score.


class ClassScores(NamedTuple):
    """The state of `Classes`."""

    tallies: list[Tally]
    matrix: Array  # Of predicting the top-scoring class.
    ranks: Array  # The mass of the rows whose true class is beaten by 0, 1, 2... others.
    normalized: bool
    softmax: bool | None  # Whether it was taken. The first tally files do not say.
    # [i, j] is the AUC of column i on classes i and j; or a function that works those out.
    wins: Array | Callable[[], Array] | None

    def emptied(self) -> "ClassScores":
        """Return the state of no rows, for the same classes."""
        return self._replace(
            tallies=[tally.emptied() for tally in self.tallies],
            matrix=np.zeros_like(self.matrix),
            ranks=np.zeros_like(self.ranks),
            wins=np.full(self.matrix.shape, np.nan),
        )


class Classes(Reducer[ClassScores]):
    """Reads `label`, `scores` and `weight`. If `held_open`, finishing keeps the rows."""

    def __init__(
        self, schema: Schema, space: Workspace, *, softmax: bool | None, held_open: bool = False
    ) -> None:
        dtype = np.dtype("f8") if softmax else schema.score_types[0]
        self._schema, self._space = schema._replace(score_types=(dtype,)), space
        self._softmax, self._held_open, self._normalized = softmax, held_open, True
        self._matrix, self._ranks = (CellTable(space.job, weighted=schema.weighted) for _ in "ab")
        self._bands: dict[range, ByColumn] = {}  # Made when the first batch shows the width.
        self._lock = threading.Lock()

    def add(self, batch: Batch) -> None:
        """Rank the classes within each row, and set the columns aside."""
        truth = batch.label
        matrix = as_matrix(batch.scores)
        weight = batch.weight
        size = matrix.shape[1]
        if self._softmax is None and not self._schema.lower:
            refuse_logits(matrix)
        top, rank = np.empty((2, len(truth)), np.int32)
        with scratch() as empty:
            keys = ScoreOrder(matrix.dtype, self._schema.lower).keys(matrix.reshape(-1), empty)
            rank_classes(keys.reshape(matrix.shape), truth, top, rank)
        self._matrix.add(truth, top, weight, size)
        self._ranks.add(None, rank, weight, size)
        with scratch() as empty:
            by_class = transposed(_softmax(matrix) if self._softmax else matrix, empty)
            if self._normalized and not _sums_to_one(by_class):
                self._normalized = False
            for band, columns in self._banded(size).items():
                columns.add(scored(truth, by_class[band.start : band.stop], weight))

    def settle(self) -> None:
        """Take no more rows."""
        for columns in self._bands.values():
            columns.settle()

    def merge(self, other: Self) -> None:
        """Add the other's sums, and join each band."""
        self._matrix.add_table(other._matrix.table())
        self._ranks.add_table(other._ranks.table())
        self._normalized &= other._normalized
        if other._bands:
            size = max(band.stop for band in other._bands)
            for band, columns in self._banded(size).items():
                columns.settle()
                columns.merge(other._bands[band])

    def compact(self, kept: int) -> None:
        """Keep each band within its part of the budget."""
        for columns in self._bands.values():
            columns.compact(kept // len(self._bands))

    def finish(self) -> ClassScores:
        """Score each class against the rest and, unless that can wait, against each other."""
        size = self._matrix.table().shape[1]
        if not size:  # A slice whose rows were all dropped.
            return ClassScores([], np.empty((0, 0)), np.empty(0), True, None, None)
        tallies = []
        duels = []
        space = self._space.split(rows=1, tallies=1)["tallies"]
        wins: Any = None if self._held_open else np.empty((size, size))
        for band in list(self._bands):
            of_band, rows = (
                self._bands[band] if self._held_open else self._bands.pop(band)
            ).finish()
            tallies += of_band
            if self._held_open:
                duels.append(partial(_band_wins, of_band, rows, size, space))
            else:
                wins[band.start : band.stop] = _band_wins(of_band, rows, size, space)
            del rows
        matrix, ranks = self._matrix.table(), self._ranks.table()[0]
        wins = partial(_wins_later, tallies, duels) if self._held_open else _as_aucs(tallies, wins)
        return ClassScores(tallies, matrix, ranks, self._normalized, bool(self._softmax), wins)

    def saved(self) -> dict[str, Any]:
        """Return what a reducer that is held open needs to go on, as plain values."""
        bands = [columns.finish()[1] for columns in self._bands.values()]
        return plain_schema(bands[0]) | {
            "bands": [plain_rows(rows, self._space.job) for rows in bands],
            "matrix": self._matrix.table(),
            "ranks": self._ranks.table(),
            "normalized": self._normalized,
        }

    def restore(self, saved: dict[str, Any]) -> None:
        """Undo `saved`, in place of adding batches."""
        self._matrix.add_table(saved["matrix"])
        self._ranks.add_table(saved["ranks"])
        self._normalized = saved["normalized"]
        bands = self._banded(len(saved["matrix"])).values()
        for columns, rows in zip(bands, saved["bands"], strict=True):
            add_plain_rows(rows, columns.add)

    def _banded(self, size: int) -> dict[range, ByColumn]:
        with self._lock:
            if not self._bands:
                width = max(-(-size // _BANDS), _NARROWEST_BAND)
                bands = [range(k, min(k + width, size)) for k in range(0, size, width)]
                parts = self._space.split(rows=1, tallies=1)
                rooms = parts["rows"].one_of(len(bands)), parts["tallies"]
                self._bands = {
                    band: ByColumn(self._schema, *rooms, band.start, held_open=self._held_open)
                    for band in bands
                }
            return self._bands


def _band_wins(tallies: list[Tally], rows: Rows, size: int, space: Workspace) -> Array:
    tasks = [(partial(_class_wins, tally, size), rows.column(k)) for k, tally in enumerate(tallies)]
    return np.array(each_bin(tasks, space))


def _class_wins(tally: Tally, size: int, rows: Rows, space: Workspace) -> Array:
    """Return, for each class, the mass of pairs in which this column ranks its own class higher."""
    if not tally.positives:
        return np.zeros(size)
    return place(tally, rows, ("score", 0), partial(_beaten, size), Sums, space)


def _beaten(size: int, ranks: Ranks, batch: Batch) -> Batch:
    above = ranks.above(batch["score", 0], None, np.empty(batch.rows))
    mass = above if batch.weight is None else above * batch.weight
    return sums(count_cells(None, batch.label, mass, (1, size))[0])


def _wins_later(tallies: list[Tally], bands: Sequence[Callable[[], Array]]) -> Array:
    return _as_aucs(tallies, np.concatenate([band() for band in bands]))


def _as_aucs(tallies: list[Tally], wins: Array) -> Array:
    support = np.array([tally.positives or math.nan for tally in tallies], np.float64)
    wins /= support[:, None]
    wins /= support
    return np.minimum(wins, 1, out=wins)


def _softmax(logits: Array) -> Array:
    values = logits.astype(np.float64)
    with np.errstate(over="ignore"):
        values -= checked_peaks(values)
    np.exp(values, out=values)
    values /= values.sum(axis=1, keepdims=True)
    return values


def check_softmax(softmax: bool | None, lower: bool) -> None:
    """Refuse both at once."""
    if softmax and lower:
        raise InputError("softmax takes logits, where higher is likelier. Leave it or lower out.")


def refuse_logits(scores: Array) -> None:
    """Refuse scores that are no probabilities: how they rank within a class depends on softmax."""
    least, most = float(scores.min()), float(scores.max())
    if least < 0 or most > 1 + _ROUNDING:
        raise InputError(
            f"The scores include {least if least < 0 else most:g}, so they are not probabilities. "
            "If they are logits, give softmax=True (--softmax). To rank each column as it is, give "
            "softmax=False (--no-softmax)."
        )


def checked_peaks(logits: Array) -> Array:
    """Return each row's highest score, as a column, if softmax can be taken."""
    top: Array = logits.max(axis=1, keepdims=True)
    if np.isinf(top).any():
        raise InputError(
            "softmax is undefined for a row whose highest score is infinite. Clip the logits, or "
            "rank them as they are."
        )
    return top


def _sums_to_one(by_class: Array) -> bool:
    """Probabilities may have been rounded: to a few significant digits, or to a few decimals."""
    with np.errstate(invalid="ignore", over="ignore"):
        gaps = abs(by_class.sum(axis=0, dtype=np.float64) - 1)
    if (gaps <= _SUM_TOLERANCE.get(by_class.itemsize, 0)).all():
        return True
    if by_class.dtype.kind != "f" or by_class.min() < 0 or by_class.max() > 1:
        return False
    for scale in (1e2, 1e3, 1e4):
        if gaps.max() <= len(by_class) / scale / 2 + 1e-6 and _is_whole(by_class * scale):
            return True
    return bool(gaps.max() <= 5e-3)


def _is_whole(values: Array) -> bool:
    return bool((abs(values - values.round()) < 1e-3).all())
