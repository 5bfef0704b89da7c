"""Slabs as plain columns with one row per score, and tallies of different types merged."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastroc._types import Array
from fastroc.columns.numeric import common_type, first_inexact
from fastroc.errors import InputError
from fastroc.runtime.job import Job
from fastroc.runtime.threads import parallel_map
from fastroc.tally.keys import to_keys, to_scores
from fastroc.tally.merging import Run, Writer
from fastroc.tally.records import Records
from fastroc.tally.slab import Slab
from fastroc.tally.tally import Tally


class ScoreRows(NamedTuple):
    """Distinct scores, highest first. `sums` are the rows and, if weighted, Σw and Σw².

    Each has a row per score: its positives' value, then its negatives'.
    """

    scores: Array
    sums: list[Array]


def to_score_rows(slab: Slab, dtype: np.dtype[Any], *, weighted: bool) -> ScoreRows:
    """Spell a slab out."""
    codes, *columns = slab.records().collapsed().counted(weighted=weighted)
    new = np.concatenate([[True], (codes[1:] ^ codes[:-1]) > 1])
    cells = 2 * (np.cumsum(new) - 1) + (codes & 1).astype(np.intp)
    sums = []
    for column in columns:
        if column is not None:
            sums.append(np.zeros((slab.distinct, 2), column.dtype))
            sums[-1].reshape(-1)[cells] = column
    return ScoreRows(to_scores(slab.keys_of(codes[new]), dtype), sums)


def from_score_rows(table: ScoreRows, writer: Writer) -> Run:
    """Undo `to_score_rows`."""
    keys = to_keys(table.scores)
    cells = np.flatnonzero(table.sums[0].reshape(-1) != 0)
    keys = keys[cells >> 1]
    codes = (keys << 1) | (cells & 1).astype(keys.dtype)
    records = Records(codes, *(column.reshape(-1)[cells] for column in table.sums))
    border = keys.searchsorted(keys.dtype.type(1 << (8 * keys.itemsize - 1)))
    run = []
    for half, part in enumerate([records(slice(border)), records(slice(border, None))]):
        assert part.rows is not None
        if part.weights is None and part.rows.sum() < 2 * len(part.rows):
            part = Records(part.codes.repeat(part.rows))
        run += writer.seal(part, half)
    return run


def merge_tallies(tallies: Sequence[Tally], names: Sequence[str], job: Job) -> Tally:
    """Return the tally of all their rows. An unweighted row weighs 1 beside weighted ones."""
    dtype = common_type(tally.dtype for tally in [t for t in tallies if t.slabs] or tallies)
    weighted = any(tally.weighted for tally in tallies)
    side = Writer(job, job.side_shelf(job.pending_bytes // 2))

    def converted(tally: Tally, name: str) -> Run:
        def convert(slab: Slab) -> Run:
            scores, sums = to_score_rows(slab, tally.dtype, weighted=weighted)
            at = first_inexact(scores, dtype)
            if at is not None:
                raise InputError(
                    f"{name} has the {tally.dtype} score {scores[at]}, which the {dtype} of the "
                    "others cannot hold, so merging would change it. Score every shard in one type."
                )
            return from_score_rows(ScoreRows(scores.astype(dtype), sums), side)

        if (tally.dtype, tally.weighted) == (dtype, weighted):
            return tally.slabs
        return [slab for run in parallel_map(convert, tally.slabs, job.threads) for slab in run]

    runs = [converted(tally, name) for tally, name in zip(tallies, names, strict=True)]
    return Tally(Writer(job, job.shelf).merge(runs), dtype, weighted, job)
