"""`GroupedAuc`: the mean of per-group AUCs, with no Python loop over the groups."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fastroc import _text
from fastroc._types import Array
from fastroc.columns.decoders import Ids
from fastroc.folds.measures import Measures
from fastroc.folds.metrics import WEIGHTINGS
from fastroc.kernels.groups import total_groups
from fastroc.reducers.by_id import Grouper
from fastroc.runtime.job import Job
from fastroc.runtime.memory import scratch
from fastroc.runtime.scan import padded
from fastroc.runtime.shelf import Stored
from fastroc.tally.builder import Builder
from fastroc.tally.keys import to_keys
from fastroc.tally.records import sort_pairs


class _Part(NamedTuple):
    """Some groups: sums for the mean, and on a shelf their id words and table columns."""

    weighted_sum: float
    weight: float
    used: int
    groups: int
    words: Stored | None
    columns: Stored | None


@dataclass(frozen=True, repr=False, eq=False)
class GroupedAuc:
    """The weighted mean AUC of the groups that have both classes. The rest are skipped."""

    value: float
    weighting: str
    groups_used: int
    groups_skipped: int
    rows: int
    dropped: int
    _details: tuple[Sequence[_Part], Ids, Job, bool] = field(compare=False)

    def table(self) -> Any:
        """Return a `pyarrow.Table` of `group`, `rows`, `positives`, `negatives` and `auc`."""
        from fastroc.results.tables import from_columns

        parts, ids, job, weighted = self._details
        stored = [
            (p.words, p.columns, p.groups)
            for p in parts
            if p.words is not None and p.columns is not None
        ]
        job.require_room(
            3 * 8 * sum(words.shape[0] + columns.shape[0] for words, columns, _ in stored),
            f"The table of {self.groups_used + self.groups_skipped:,} groups",
            "Raise memory=, or use the value alone.",
        )
        words = np.concatenate(padded([words[:].reshape(count, -1) for words, _, count in stored]))
        rows, *masses, auc = np.hstack([columns[:].reshape(4, -1) for _, columns, _ in stored])
        positives, negatives = masses if weighted else [mass.astype(np.int64) for mass in masses]
        columns = {"group": ids.to_arrow(words), "rows": rows.astype(np.int64)}
        columns |= {"positives": positives, "negatives": negatives, "auc": auc}
        return from_columns(columns).sort_by("group")

    def __repr__(self) -> str:
        return (
            f"GroupedAuc({_text.rate(self.value)}, weighted by {self.weighting}; "
            f"{self.groups_used:,} groups used, {self.groups_skipped:,} with one class skipped)"
        )


class GroupedAucBuilder:
    """Takes batches of (ids, labels, scores and any weights) from any number of threads."""

    def __init__(
        self, job: Job, weighting: str, rows: int | None, share: float, *, keep: bool
    ) -> None:
        self._job, self._weighting, self._keep = job, weighting, keep
        self._grouper: Grouper[_Part] = Grouper(job, rows, share)
        self._weighted = False

    def add(self, columns: Sequence[Array]) -> None:
        """Take a batch."""
        self._weighted = len(columns) > 3
        self._grouper.add(columns)

    def finish(self, ids: Ids, rows: int, dropped: int) -> GroupedAuc:
        """Score every group."""
        parts = self._grouper.reduce(self._many, self._one)
        used, weight = sum(part.used for part in parts), math.fsum(part.weight for part in parts)
        value = math.fsum(part.weighted_sum for part in parts) / weight if weight else math.nan
        skipped = sum(part.groups for part in parts) - used
        details = parts, ids, self._job, self._weighted
        return GroupedAuc(value, self._weighting, used, skipped, rows, dropped, details)

    def _many(self, ids: Array, numbers: Array, columns: list[Array]) -> _Part:
        labels, scores, *weights = columns
        # The sort is stable, so starting with the positives puts them first in every tie.
        order = np.concatenate([np.flatnonzero(labels != 0), np.flatnonzero(labels == 0)])
        totals = np.empty((4, len(ids)))
        with scratch() as empty:
            keys = to_keys(scores.take(order), empty)
            sort_pairs(keys, order, empty)
            total_groups(
                keys, order, numbers, labels, weights[0] if weights else np.ones(len(keys)), totals
            )
        with np.errstate(invalid="ignore", divide="ignore"):
            totals[3] = np.minimum(totals[3] / (2 * totals[1] * totals[2]), 1.0)
        return self._part(ids, totals)

    def _one(self, id_: Array, batches: Iterator[list[Array]], share: float) -> _Part:
        builder, rows = None, 0
        for labels, scores, *weights in batches:
            builder = builder or Builder(
                self._job, scores.dtype, weighted=self._weighted, rows=None, share=share
            )
            builder.add(labels, scores, weights[0] if weights else None)
            rows += len(labels)
        assert builder is not None
        tally = builder.finish(self._job.side_shelf(self._job.shelf.room_left // 2))
        totals = [rows, tally.positives, tally.negatives, Measures(tally).auc()]
        return self._part(id_, np.array(totals, np.float64).reshape(4, 1))

    def _part(self, ids: Array, totals: Array) -> _Part:
        _, positives, negatives, auc = totals[:, ~np.isnan(totals[3])]
        weights = WEIGHTINGS[self._weighting](positives, negatives)
        kept = [self._job.shelf.keep(a.reshape(-1)) if self._keep else None for a in (ids, totals)]
        return _Part(float((weights * auc).sum()), float(weights.sum()), len(auc), len(ids), *kept)
