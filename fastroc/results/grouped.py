"""`GroupedAuc`: the mean of per-group AUCs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastroc import _text
from fastroc._types import Array
from fastroc.columns.batch import padded
from fastroc.columns.counts import RowCounts
from fastroc.columns.ids import IdType
from fastroc.columns.slices import SliceKey
from fastroc.errors import InputError
from fastroc.reducers.groups import GroupMean, GroupTable
from fastroc.reducers.sliced import Part
from fastroc.results.base import Scored, Slices, slice_cell, sliced_by, sliced_summary
from fastroc.results.table import Table, arrow_table
from fastroc.runtime.cluster import home_of, on_workers
from fastroc.runtime.job import Job

NO_GROUP = "no group has both classes"


class GroupDetails(NamedTuple):
    """What the table of groups is made from."""

    tables: Sequence[GroupTable]
    id_type: IdType
    weighted: bool
    job: Job

    def arrays(self) -> list[tuple[Array, Array]]:
        """Return each table's id words and totals, in this process."""
        calls = [partial(_arrays, table) for table in self.tables]
        if not self.tables or home_of(self.tables[:1]) is None:
            return [call() for call in calls]
        return on_workers(self.job, calls, (home_of([table]) for table in self.tables))


@dataclass(frozen=True, repr=False, eq=False)
class GroupedAuc(Scored):
    """The weighted mean AUC of the groups that have both classes. The rest are skipped."""

    value: float
    weighting: str
    groups_used: int
    groups_skipped: int
    row_counts: RowCounts
    details: GroupDetails
    by: tuple[str, ...] = ()
    slices: Mapping[SliceKey, "GroupedAuc"] = field(default_factory=Slices)

    def table(self) -> Any:
        """Return a `pyarrow.Table` of `group`, `rows`, `positives`, `negatives` and `auc`."""
        tables, id_type, weighted, job = self.details
        if self.groups_used + self.groups_skipped and not tables:
            raise InputError("evaluate keeps no table of groups. Use fastroc.grouped_auc.")
        job.require_room(
            3 * 8 * sum(table.ids.shape[0] + table.totals.shape[0] for table in tables),
            f"The table of {self.groups_used + self.groups_skipped:,} groups",
            "Raise memory=, or use the value alone.",
        )
        parts = self.details.arrays() or [(np.empty((0, 1), np.uint64), np.empty((4, 0)))]
        words = np.concatenate(padded([words for words, _ in parts]))
        rows, *masses, auc = np.hstack([totals for _, totals in parts])
        positives, negatives = masses if weighted else [mass.astype(np.int64) for mass in masses]
        columns = {"group": id_type.to_arrow(words), "rows": rows.astype(np.int64)}
        columns |= {"positives": positives, "negatives": negatives, "auc": auc}
        return arrow_table(columns).sort_by("group")

    def mean(self) -> dict[str, Any]:
        """Return the mean, and what it is the mean of."""
        names = ("value", "weighting", "groups_used", "groups_skipped")
        return {name: getattr(self, name) for name in names}

    def to_dict(self, *, flat: bool = False) -> dict[str, Any]:
        """Return what `fastroc eval --group --json` has under "grouped_auc", with the rows."""
        return _text.strict_dict(sliced_summary(self, _summary), flat=flat)

    def cells(self) -> dict[str, Any]:
        """Return its row in a table."""
        return {
            "grouped_auc": self.value,
            "groups": self.groups_used,
            "skipped": self.groups_skipped,
        }

    def overview(self) -> Table:
        """Return the mean of all the rows, and of each slice."""
        parts = {(): self, **self.slices}
        return Table(
            [{"slice": slice_cell(self.by, key), **part.cells()} for key, part in parts.items()]
        )

    def __repr__(self) -> str:
        return (
            f"GroupedAuc({_text.rate(self.value)}, weighted by {self.weighting}; "
            f"{self.groups_used:,} groups used, {self.groups_skipped:,} with one class skipped"
            f"{sliced_by(self.by, len(self.slices))})"
        )


def grouped_of(
    parts: Mapping[SliceKey, Part[GroupMean]],
    by: Sequence[str],
    weighting: str,
    details: GroupDetails,
) -> GroupedAuc:
    """Make the result of all the rows, with that of each slice."""
    results = {}
    for key, (mean, counts, *_) in parts.items():
        value = mean.weighted_sum / mean.weight if mean.weight else math.nan
        skipped = mean.groups - mean.used
        tables = details._replace(tables=mean.tables)
        results[key] = GroupedAuc(value, weighting, mean.used, skipped, counts, tables)
    return replace(results.pop(()), by=tuple(by), slices=Slices(results))


def _summary(grouped: GroupedAuc) -> dict[str, Any]:
    undefined = {} if grouped.groups_used else {"value": NO_GROUP}
    return grouped.mean() | grouped.row_counts.to_dict() | {"undefined": undefined}


def _arrays(table: GroupTable) -> tuple[Array, Array]:
    return table.ids[:].reshape(table.groups, -1), table.totals[:].reshape(4, -1)
