"""`Accumulator`: a curve from batches that arrive one at a time."""

import copy
import threading
from typing import Any

import numpy as np

from fastroc._types import Array
from fastroc.api import legacy  # noqa: F401
from fastroc.api.columns import weight_decoders
from fastroc.columns.decoders import Scores
from fastroc.columns.labels import BinaryLabels, LabelError
from fastroc.columns.numeric import common_type, first_inexact
from fastroc.columns.ordinary import ordinary_rows
from fastroc.errors import InputError
from fastroc.readers.feed import Feed, check_missing
from fastroc.results.curve import Curve
from fastroc.runtime.config import Engine
from fastroc.runtime.job import Job, local_engine
from fastroc.tally.builder import Builder
from fastroc.tally.convert import merge_tallies
from fastroc.tally.tally import Description, Tally

_Rows = tuple[Array, Array, Array | None]

# Rows are ordered at least this often, so that ties are collapsed long before memory runs out.
_ARENA_ROWS = 1 << 24
_STAGED_ROWS = 1 << 18


class _Stage:
    """Gathers small batches of one type into one that is worth a builder's fixed costs."""

    def __init__(self, job: Job, dtype: np.dtype[Any], *, weighted: bool) -> None:
        self.builder = Builder(job, dtype, weighted=weighted, rows=_ARENA_ROWS, share=0.5)
        self._size, self._used = min(job.sizes.batch_rows, _STAGED_ROWS), 0
        self._labels, self._scores = np.empty(self._size, np.uint8), np.empty(self._size, dtype)
        self._weights = np.empty(self._size) if weighted else None

    def add(self, labels: Array, scores: Array, weights: Array | None) -> None:
        done = 0
        while done < len(labels):
            count = min(len(labels) - done, self._size - self._used)
            source, target = slice(done, done + count), slice(self._used, self._used + count)
            self._labels[target], self._scores[target] = labels[source], scores[source]
            if weights is not None and self._weights is not None:
                self._weights[target] = weights[source]
            done, self._used = source.stop, target.stop
            if self._used == self._size:
                self.flush()

    def flush(self) -> None:
        if used := self._used:
            weights = None if self._weights is None else self._weights[:used]
            self.builder.add(self._labels[:used], self._scores[:used], weights)
            self._used = 0


class Accumulator:
    """Builds an exact curve batch by batch, within the engine's memory budget.

    With few distinct scores, its memory stays flat however many rows arrive. The arguments are
    as in `fastroc.curve`. Threads may share one.
    """

    def __init__(
        self, *, positive: Any = None, missing: str = "raise", engine: Engine | None = None
    ) -> None:
        check_missing(missing)
        self._job, self._missing = Job(local_engine(engine, "Accumulator")), missing
        self._labels = BinaryLabels(None, positive)
        self._pair: tuple[int, int] | None = None
        self._stages: dict[tuple[np.dtype[Any], bool], _Stage] = {}
        self._dtypes: set[np.dtype[Any]] = set()
        self._wide_integer: Any = None  # A score that float64 cannot hold.
        self._rows = self._dropped = self._updates = 0
        self._restored: list[Tally] = []
        self._broken = False
        self._lock = threading.Lock()

    def update(self, label: Any, score: Any, weight: Any = None) -> None:
        """Add a batch: arrays of any one shape. One that is rejected changes nothing.

        The arrays are copied, so they can be reused. A batch without weights weighs 1 a row.
        """
        with self._lock:
            self._require_whole()
            label, score, weight = _flattened(label, score, weight)
            rows = self._pair and ordinary_rows(label, score, weight, *self._pair)
            batches, dropped, labels = (
                ([rows], 0, None) if rows else self._checked(label, score, weight)
            )
            self._admit_types([scores for _, scores, _ in batches])
            self._broken = True  # Until the whole batch is in: a full disk may stop us halfway.
            for marks, scores, weights in batches:
                kind = scores.dtype, weights is not None
                if kind not in self._stages:
                    self._stages[kind] = _Stage(self._job, kind[0], weighted=kind[1])
                self._stages[kind].add(marks, scores, weights)
                self._rows += len(marks)
            self._broken = False
            self._dropped += dropped
            self._updates += 1
            if labels is not None:
                self._labels, self._pair = labels, labels.integer_pair()

    def curve(self) -> Curve:
        """Return the curve of the rows so far. Later updates do not change it."""
        with self._lock:
            self._require_whole()
            if not self._rows:
                raise InputError("There are no rows to score yet. Call update first.")
            job, self._broken = self._job.another(), True
            for stage in self._stages.values():
                stage.flush()
            self._broken = False
            tallies = self._restored + [s.builder.finish(job.shelf) for s in self._stages.values()]
            tally = merge_tallies(tallies, ["A batch"] * len(tallies), job)
            return Curve(
                tally, Description("score", self._labels.positive, self._rows, self._dropped)
            )

    def __getstate__(self) -> dict[str, Any]:
        restored = [self.curve()._tally] if self._rows else []
        return vars(self) | {"_restored": restored, "_stages": {}, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def __repr__(self) -> str:
        return f"Accumulator({self._rows:,} rows, {self._dropped:,} dropped)"

    def _require_whole(self) -> None:
        if self._broken:
            raise InputError(
                "This accumulator was interrupted while it stored a batch, and holds part of it. "
                "Start a new accumulator."
            )

    def _checked(
        self, label: Any, score: Any, weight: Any
    ) -> tuple[list[_Rows], int, BinaryLabels]:
        """Check a whole batch, against a copy of the labels seen so far."""
        labels = copy.copy(self._labels)
        labels.field, labels.seen = BinaryLabels(label, None).field, dict(labels.seen)
        feed = Feed([labels, Scores(score), *weight_decoders(weight)], None, self._missing)
        try:
            loads = feed.reader.read(None, feed.reader.rows or 1)
            found = [feed.check(load(), (self._updates, 0)) for load in loads]
        except LabelError as error:
            raise InputError(str(error)) from None
        labels.field = self._labels.field
        rows = [(c[0], c[1], c[2] if len(c) > 2 else None) for b in found if (c := b.columns)]
        return rows, sum(batch.dropped for batch in found), labels

    def _admit_types(self, batches: list[Array]) -> None:
        for scores in batches:
            if scores.dtype in self._dtypes and scores.dtype.kind == "f":
                continue
            wide = self._wide_integer
            if wide is None and (at := first_inexact(scores, np.dtype("f8"))) is not None:
                wide = scores[at]
            dtypes = self._dtypes | {scores.dtype}
            if wide is not None and common_type(dtypes).kind == "f":
                raise InputError(
                    f"The batches' scores have types {', '.join(sorted(map(str, dtypes)))}, and "
                    f"no one type holds them and {wide} exactly. Give every batch one type."
                )
            self._dtypes, self._wide_integer = dtypes, wide


def _flattened(*columns: Any) -> list[Any]:
    """Flatten arrays of one shape. One-dimensional columns of any kind pass as they are."""
    label, score, weight = columns
    if weight is None and type(label) is type(score) is np.ndarray and label.shape == score.shape:
        return [label.ravel(), score.ravel(), None]
    arrays, shapes = [], set()
    for column in columns:
        if column is not None and not isinstance(column, np.ndarray):
            shape = getattr(column, "shape", None)
            is_nested = isinstance(column, list | tuple) and column and np.ndim(column[0]) > 0
            if is_nested or np.isscalar(column) or (shape is not None and len(shape) != 1):
                try:
                    column = np.asarray(column)
                except (TypeError, ValueError, RuntimeError) as error:
                    raise InputError(f"The batch cannot be read as an array: {error}") from error
        if isinstance(column, np.ndarray):
            shapes.add(column.shape)
            column = column if column.ndim == 1 else np.asanyarray(column).reshape(-1)
        elif hasattr(column, "__len__"):
            shapes.add((len(column),))
        arrays.append(column)
    if len(shapes) > 1 and len({tuple(n for n in shape if n != 1) for shape in shapes}) > 1:
        raise InputError(
            f"The batch's arrays have the shapes {' and '.join(map(str, sorted(shapes)))}. Give "
            "the label, score and weight one shape, with the same length on every axis."
        )
    return arrays
