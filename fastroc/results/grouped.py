"""`GroupedAuc`: the mean of per-group AUCs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastroc import _text
from fastroc._public import public
from fastroc._types import Array
from fastroc.columns.batch import padded
from fastroc.columns.ids import IdType
from fastroc.columns.slices import SliceKey
from fastroc.reducers.groups import GroupMean, GroupTable
from fastroc.reducers.sliced import Part
from fastroc.results.base import FromRows, Slices, repaired, repairs_of, slice_values
from fastroc.results.curve_state import restored_job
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


@public
@dataclass(frozen=True, repr=False, eq=False)
class GroupedAuc(FromRows):
    """The weighted mean AUC of the groups that have both classes. The rest are skipped."""

    value: float
    weighting: str
    groups_used: int
    groups_skipped: int
    rows: int
    dropped: int
    _details: GroupDetails
    by: tuple[str, ...] = ()
    slices: Mapping[SliceKey, "GroupedAuc"] = field(default_factory=lambda: Slices({}))

    def table(self) -> Any:
        """Return a `pyarrow.Table` of `group`, `rows`, `positives`, `negatives` and `auc`."""
        from fastroc.results.tables import from_columns

        tables, id_type, weighted, job = self._details
        job.require_room(
            3 * 8 * sum(table.ids.shape[0] + table.totals.shape[0] for table in tables),
            f"The table of {self.groups_used + self.groups_skipped:,} groups",
            "Raise memory=, or use the value alone.",
        )
        parts = self._details.arrays() or [(np.empty((0, 1), np.uint64), np.empty((4, 0)))]
        words = np.concatenate(padded([words for words, _ in parts]))
        rows, *masses, auc = np.hstack([totals for _, totals in parts])
        positives, negatives = masses if weighted else [mass.astype(np.int64) for mass in masses]
        columns = {"group": id_type.to_arrow(words), "rows": rows.astype(np.int64)}
        columns |= {"positives": positives, "negatives": negatives, "auc": auc}
        return from_columns(columns).sort_by("group")

    def to_dict(self) -> dict[str, Any]:
        """Return what `fastroc eval --group --json` has under "grouped_auc", with the rows."""
        summary = _with_rows(self) | repairs_of(self)
        if self.by:
            pairs = self.slices.items()
            summary["slices"] = [
                {"slice": slice_values(self.by, k), **_with_rows(g)} for k, g in pairs
            ]
        return _text.strict_dict(summary)

    def __getstate__(self) -> dict[str, Any]:
        _, id_type, weighted, job = details = self._details
        plain = {"tables": details.arrays(), "ids": vars(id_type), "weighted": weighted}
        return vars(self) | {"_details": plain | {"engine": job.engine}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        plain, job = state["_details"], restored_job(state["_details"]["engine"])
        tables = [
            GroupTable(len(ids), job.shelf.keep(ids.ravel()), job.shelf.keep(totals.ravel()))
            for ids, totals in plain["tables"]
        ]
        details = GroupDetails(tables, IdType(**plain["ids"]), plain["weighted"], job)
        vars(self).update(state, _details=details)

    def _rows_shown(self) -> list[dict[str, Any]]:
        return [
            {"slice": _text.slice_of(slice_values(self.by, key)), "grouped_auc": own.value}
            | {"groups": own.groups_used, "skipped": own.groups_skipped}
            for key, own in {(): self, **self.slices}.items()
        ]

    def __repr__(self) -> str:
        sliced = f"; {len(self.slices):,} slices by {', '.join(self.by)}" if self.by else ""
        return (
            f"GroupedAuc({_text.rate(self.value)}, weighted by {self.weighting}; "
            f"{self.groups_used:,} groups used, {self.groups_skipped:,} with one class skipped"
            f"{sliced})"
        )


def grouped_of(
    parts: Mapping[SliceKey, Part[GroupMean]],
    by: Sequence[str],
    weighting: str,
    details: GroupDetails,
) -> GroupedAuc:
    """Make the result of all the rows and each slice, from its mean, rows and dropped rows."""
    results = {}
    for key, (mean, rows, dropped, *_) in parts.items():
        value = mean.weighted_sum / mean.weight if mean.weight else math.nan
        counts = mean.used, mean.groups - mean.used, rows, dropped
        results[key] = GroupedAuc(value, weighting, *counts, details._replace(tables=mean.tables))
    whole = replace(results.pop(()), by=tuple(by), slices=Slices(results))
    return repaired(whole, parts[()].repairs)


def grouped_summary(grouped: GroupedAuc) -> dict[str, Any]:
    """Return the mean, and what it is the mean of."""
    names = ("value", "weighting", "groups_used", "groups_skipped")
    return {name: getattr(grouped, name) for name in names}


def _with_rows(grouped: GroupedAuc) -> dict[str, Any]:
    undefined = {} if grouped.groups_used else {"value": NO_GROUP}
    counts = {"rows": grouped.rows, "dropped": grouped.dropped, "undefined": undefined}
    return grouped_summary(grouped) | counts


def _arrays(table: GroupTable) -> tuple[Array, Array]:
    return table.ids[:].reshape(table.groups, -1), table.totals[:].reshape(4, -1)
