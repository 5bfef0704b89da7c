"""Read a score per class in one pass, then sort each class's column once."""

import math
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fastroc._text import quoted
from fastroc._types import Array
from fastroc.columns.categories import ClassList
from fastroc.columns.decoders import Weights
from fastroc.errors import InputError
from fastroc.kernels import rows as row_kernels
from fastroc.readers.feed import Feed
from fastroc.reducers.cells import CellSums
from fastroc.results.classes import Multiclass, Multilabel
from fastroc.results.curve import Curve
from fastroc.results.matrix import ConfusionMatrix
from fastroc.runtime.job import Job
from fastroc.runtime.memory import scratch
from fastroc.runtime.progress import progress
from fastroc.runtime.scan import RowCounts, scan
from fastroc.runtime.spool import Spool
from fastroc.tally.builder import Builder
from fastroc.tally.keys import to_keys
from fastroc.tally.placements import Ranks, place
from fastroc.tally.tally import Description, Tally

# Columns are set aside in bands, so that each band is freed as soon as it has been sorted.
_BANDS = 8
_SUM_TOLERANCE = {2: 1e-2, 4: 1e-4, 8: 1e-4}


def scan_multiclass(feed: Feed, job: Job, classes: ClassList, *, softmax: bool) -> Multiclass:
    """Read a feed of the scores (a matrix, or its columns), the label, and any weight."""
    weighted = isinstance(feed.decoders[-1], Weights)
    bands: list[Any] = [Spool(job, 0.5 / _BANDS) for _ in range(_BANDS)]
    confusion, ranks = CellSums(job, weighted=weighted), CellSums(job, weighted=weighted)
    dtype, normalized = np.dtype("f8") if softmax else feed.decoders[0].dtype, True

    def consume(columns: list[Array]) -> None:
        nonlocal normalized
        weights = columns.pop() if weighted else None
        truth, matrix = columns.pop(), _as_matrix(columns)
        top, rank = np.empty((2, len(truth)), np.int32)
        with scratch() as empty:
            keys = to_keys(matrix.reshape(-1), empty).reshape(matrix.shape)
            row_kernels.rank_classes(keys, truth, top, rank)
        confusion.add(truth, top, weights, len(classes))
        ranks.add(None, rank, weights, len(classes))
        with scratch() as empty:
            by_class = _transposed(_softmax(matrix) if softmax else matrix, empty)
            if normalized and not _sums_to_one(by_class):
                normalized = False
            shared = [truth] if weights is None else [truth, weights]
            for spool, band in zip(bands, _bands(len(by_class)), strict=False):
                spool.add([*by_class[band.start : band.stop], *shared])

    counts = scan(feed, job, consume)
    names, size = classes.ordered()[0], len(classes)
    wins, tallies = np.zeros((size, size)), []

    def tally_class(number: int, band: range, share: float) -> Tally:
        def batches() -> Iterator[list[Array]]:
            found: Iterator[list[Array]] = bands[0].read(
                0, [number - band.start, *range(len(band), len(band) + 1 + weighted)]
            )
            return found

        everyone = Builder(job, dtype, weighted=weighted, rows=counts.rows, share=share / 2)
        own = Builder(job, dtype, weighted=weighted, rows=counts.rows, share=share / 4)
        for scores, truth, *weights in batches():
            labels = truth == number
            everyone.add(labels.view(np.uint8), scores, weights[0] if weights else None)
            if len(rows := np.flatnonzero(labels)):
                own.add(
                    np.ones(len(rows), np.uint8),
                    scores[rows],
                    weights[0][rows] if weights else None,
                )
        tally = everyone.finish()
        positives = own.finish(job.side_shelf(int(job.pending_bytes * share / 4)))
        sums = CellSums(job, weighted=True)

        def add(found: Ranks, columns: list[Array]) -> None:
            above = found.positives_above()
            sums.add(None, columns[0], above * columns[1] if weighted else above, size)

        if positives.slabs:
            place(positives, batches(), add, share / 2)
        wins[number] = sums.table((1, size))[0]
        return tally

    with progress(job.engine, "Ordering", None):
        for band in _bands(size):
            tallies += job.each(
                lambda k, share, band=band: tally_class(band[k], band, share),  # type: ignore[misc]
                [counts.rows] * len(band),
                0.5,
            )
            bands.pop(0)
    support = np.array([tally.positives or math.nan for tally in tallies], np.float64)
    wins /= support[:, None]
    wins /= support
    matrix = ConfusionMatrix(confusion.table((size, size)), names, counts.rows, counts.dropped)
    curves = _curves(names, tallies, counts)
    by_rank = ranks.table((1, size))[0]
    return Multiclass(curves, np.minimum(wins, 1, out=wins), by_rank, matrix, normalized=normalized)


def scan_multilabel(feed: Feed, job: Job, classes: ClassList, score_fields: int) -> Multilabel:
    """Read a feed of the scores and the labels (each a matrix, or its columns), and any weight."""
    weighted = isinstance(feed.decoders[-1], Weights)
    spool, lock = Spool(job, 0.5), threading.Lock()
    sums = np.zeros((2, 3))  # For each metric: Σ w·value, Σ w, and the rows that have no value.

    def consume(columns: list[Array]) -> None:
        weights = columns.pop() if weighted else None
        scores, labels = _as_matrix(columns[:score_fields]), _as_matrix(columns[score_fields:])
        values = np.empty((2, len(scores)))
        mass = np.ones(len(scores)) if weights is None else weights
        with scratch() as empty:
            keys = to_keys(scores.reshape(-1), empty).reshape(scores.shape)
            row_kernels.score_rows(keys, labels, *values)
            spool.add(
                [*_transposed(labels, empty), *_transposed(scores, empty), *[mass] * weighted]
            )
        nan = np.isnan(values)
        terms = np.where(nan, 0, values) * mass, ~nan * mass, nan & (mass > 0)
        with lock:
            sums[:] += np.stack([term.sum(axis=1) for term in terms], axis=1)

    counts = scan(feed, job, consume)
    names, size = classes.ordered()[0], len(classes)

    def tally_label(number: int, share: float) -> Tally:
        builder = Builder(
            job, feed.decoders[0].dtype, weighted=weighted, rows=counts.rows, share=share
        )
        for labels, scores, *weights in spool.read(
            0, [number, size + number, *[2 * size] * weighted]
        ):
            builder.add(labels, scores, weights[0] if weights else None)
        return builder.finish()

    with progress(job.engine, "Ordering", None):
        tallies = job.each(tally_label, [counts.rows] * size, 0.5)
    samples = {
        name: (total / (weight or math.nan), int(left_out))
        for name, (total, weight, left_out) in zip(
            ("auc", "average_precision"), sums.tolist(), strict=True
        )
    }
    return Multilabel(_curves(names, tallies, counts), samples, spool)


def _bands(size: int) -> list[range]:
    """Each band repeats the label and weight, so it has at least sixteen columns."""
    width = max(-(-size // _BANDS), 16)
    return [range(start, min(start + width, size)) for start in range(0, size, width)]


def _curves(names: Sequence[Any], tallies: Sequence[Tally], counts: RowCounts) -> dict[Any, Curve]:
    return {
        name: Curve(
            tally,
            Description(str(name), name, counts.rows, counts.dropped),
            f" (class {quoted(name)})",
        )
        for name, tally in zip(names, tallies, strict=True)
    }


def _as_matrix(columns: Sequence[Array]) -> Array:
    return columns[0] if columns[0].ndim == 2 else np.stack(columns, axis=1)


def _transposed(matrix: Array, empty: Any) -> Array:
    bits = np.dtype(f"u{matrix.itemsize}")
    out: Array = empty(matrix.size, bits).reshape(matrix.shape[::-1])
    row_kernels.transpose(matrix.view(bits), out)
    return out.view(matrix.dtype)


def _softmax(logits: Array) -> Array:
    values = logits.astype(np.float64)
    top = values.max(axis=1, keepdims=True)
    if np.isinf(top).any():
        raise InputError(
            "softmax is undefined for a row whose highest score is infinite. Clip the logits, or "
            "rank them as they are."
        )
    with np.errstate(over="ignore"):
        values -= top
    np.exp(values, out=values)
    values /= values.sum(axis=1, keepdims=True)
    return values


def _sums_to_one(by_class: Array) -> bool:
    with np.errstate(invalid="ignore", over="ignore"):
        totals = by_class.sum(axis=0, dtype=np.float64)
    return bool((abs(totals - 1) <= _SUM_TOLERANCE.get(by_class.itemsize, 0)).all())
