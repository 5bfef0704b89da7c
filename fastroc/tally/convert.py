"""Slabs as plain columns: for files, and to change their type."""

from typing import NamedTuple

import numpy as np

from fastroc._types import Array
from fastroc.columns.numeric import first_inexact
from fastroc.columns.order import ScoreOrder
from fastroc.errors import InputError
from fastroc.tally.merging import Run, Writer
from fastroc.tally.records import Records
from fastroc.tally.slab import Slab


class ScoreRows(NamedTuple):
    """Distinct scores, in a tally's order. `sums` are the rows and, if weighted, Σw and Σw².

    Each has a row per score: its positives' value, then its negatives'.
    """

    scores: Array
    sums: list[Array]
    order: ScoreOrder


def to_score_rows(slab: Slab, order: ScoreOrder, *, weighted: bool) -> ScoreRows:
    """Spell a slab out."""
    codes, *columns = slab.records().collapsed().counted(weighted=weighted)
    new = np.concatenate([[True], (codes[1:] ^ codes[:-1]) > 1])
    cells = 2 * (np.cumsum(new) - 1) + (codes & 1).astype(np.intp)
    sums = []
    for column in columns:
        if column is not None:
            sums.append(np.zeros((slab.distinct, 2), column.dtype))
            sums[-1].reshape(-1)[cells] = column
    return ScoreRows(order.scores(slab.keys_of(codes[new])), sums, order)


def from_score_rows(table: ScoreRows, writer: Writer) -> Run:
    """Undo `to_score_rows`."""
    keys = table.order.keys(table.scores)
    cells = np.flatnonzero(table.sums[0].reshape(-1) != 0)
    keys = keys[cells >> 1]
    codes = (keys << 1) | (cells & 1).astype(keys.dtype)
    records = Records(codes, *(column.reshape(-1)[cells] for column in table.sums))
    border = keys.searchsorted(keys.dtype.type(1 << (8 * keys.itemsize - 1)))
    run = []
    for half, part in enumerate(records.halves(border)):
        assert part.rows is not None
        if part.weights is None and part.rows.sum() < 2 * len(part.rows):
            part = Records(part.codes.repeat(part.rows))
        run += writer.seal(part, half)
    return run


def converted(
    slab: Slab, source: ScoreOrder, target: ScoreOrder, weighted: bool, name: str, writer: Writer
) -> Run:
    """Give a slab's scores another type, and its rows a weight of 1 if they need one."""
    scores, sums, _ = to_score_rows(slab, source, weighted=weighted)
    at = first_inexact(scores, target.dtype)
    if at is not None:
        raise InputError(
            f"{name} has the {source.dtype} score {scores[at]}, which the {target.dtype} of the "
            "others cannot hold, so merging would change it. Score every shard in one type."
        )
    return from_score_rows(ScoreRows(scores.astype(target.dtype), sums, target), writer)
