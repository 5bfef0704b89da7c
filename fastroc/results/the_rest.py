"""Test each slice of one model against all the other rows. docs/statistics.md has the method."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastroc._types import Array
from fastroc.columns.batch import Batch, Schema
from fastroc.folds import random_groups
from fastroc.folds.bootstrap import bootstrap
from fastroc.folds.curve_metric import CurveMetric, both_classes
from fastroc.folds.evidence import NoInterval, unresolved
from fastroc.folds.intervals import plain_interval
from fastroc.folds.metrics import curve_metric
from fastroc.folds.random_groups import GroupTable, too_few
from fastroc.kernels.random_groups import GROUPS
from fastroc.reducers.cells import count_cells
from fastroc.reducers.combining import Sums, sums
from fastroc.reducers.tallies import Tallies
from fastroc.results.differences import Difference, nearer_one, with_p_value
from fastroc.results.rows.clustered import variance_of
from fastroc.results.rows.kept import KeptRows, prefetch
from fastroc.results.rows.queries import ClassUnits, Query, Replicates, SliceRows, TableQuery
from fastroc.runtime.job import Workspace
from fastroc.runtime.rows import Rows, without
from fastroc.runtime.shuffle import reduced
from fastroc.tally.placements import Ranks, place
from fastroc.tally.tally import Tally, effective_rows

if TYPE_CHECKING:
    from fastroc.results.curve import Curve

_AUC_STEPS = 200  # An area's spread needs no more, and their table stays in cache.
_LEAST_PAIRS = 1e-4  # A smaller share of all the pairs would be lost in a subtraction.
_SCORE = "score", 0

# The slices of one column: how many there are, and what gives each row's.
Slicing = tuple[int, Callable[[Batch], Array]]


class Sides(NamedTuple):
    """A metric of a slice and of the rest in each half-sample, and the rest's independent units."""

    ours: Array
    theirs: Array
    units: float


class TheRest:
    """The other rows of every slice of some columns, given all the rows."""

    def __init__(
        self, whole: KeptRows, name: str, level: float, slicings: Sequence[Slicing]
    ) -> None:
        assert whole.held is not None
        self._held, self._tally = whole.held, whole.tally(0)
        self._metric, self._level = curve_metric(name), level
        self._error = _independent_error(self._tally, self._metric, level)
        # The AUC of the rest follows from that of the whole. Any other metric is worked out anew.
        self._is_linear_in_auc = bool(self._metric.auc_times) and not both_classes(self._tally)
        if self._is_linear_in_auc:
            self._table = whole.ask(_CoarseTable(0))
            visit = partial(_right_pairs, slicings, float(self._tally.negatives))
            pairs = place(self._tally, self._held.rows, _SCORE, visit, Sums, self._held.space)
            self._pairs = np.split(pairs, np.cumsum([count for count, _ in slicings]))

    def tests(self, column: int, curves: dict[int, "Curve"]) -> list[Difference]:
        """Test the slices of one column, given by number. They have kept their rows."""
        kept = {k: curve.model_rows.kept for k, curve in curves.items() if curve.model_rows}
        query: Query[Any] = Replicates(0, self._metric.name)
        if self._is_linear_in_auc:
            query = _SliceAndRestAuc(0, self._metric.name, self._table)
        prefetch(
            (kept[k], wanted)
            for k, curve in curves.items()
            if not (both_classes(curve.tally) or self._metric.needs(curve.tally))
            for wanted in (query, ClassUnits())
        )
        found = []
        for k, curve in curves.items():
            others = [one for number, one in kept.items() if number != k]
            if self._is_linear_in_auc:
                reference = self._auc_without(curve.tally, self._pairs[column][k], others)
                sides = partial(kept[k].ask, query)
            else:
                rest = self._joined(others)
                reference = self._metric.value(rest.tally(0))
                sides = partial(self._sides, kept[k], rest)
            found.append(self._test(curve.tally, reference, kept[k], others, sides))
        return found

    def _test(
        self,
        tally: Tally,
        reference: float,
        kept: KeptRows,
        others: Sequence[KeptRows],
        sides: Callable[[], Sides],
    ) -> Difference:
        metric, value = self._metric, self._metric.value(tally)
        interval = plain_interval(value - reference, math.nan, self._level)
        found = Difference(metric.name, value, reference, interval)
        try:
            if why := metric.needs(tally) or both_classes(tally):
                raise NoInterval(why)
            if math.isnan(value) or math.isnan(reference):
                raise NoInterval(
                    "it is undefined here or there" if others else "it is the only slice"
                )
            if why := unresolved(tally, metric, self._level):
                raise NoInterval(why)
            units = kept.units().groups
            ours, theirs, other_units = sides()
            if too_few(other_units):
                raise NoInterval("the other rows are too few")
            with np.errstate(invalid="ignore"):
                variance = max(variance_of(ours - theirs), self._least_variance(tally))
            units = min(units, other_units)
            found = with_p_value(found, variance, units, weighted=tally.weighted)
            return nearer_one(found, ours, theirs, units) if metric.is_ratio else found
        except NoInterval as why_not:
            return found.untested(str(why_not))

    def _least_variance(self, tally: Tally) -> float:
        """Return the variance of a random slice of its size. Few rows can agree by chance."""
        shares = np.clip(np.divide(effective_rows(tally), effective_rows(self._tally)), 0, 0.5)
        return float(np.nan_to_num(self._error**2 / (shares * (1 - shares)).max()))

    def _auc_without(self, tally: Tally, pairs_by_row: float, others: Sequence[KeptRows]) -> float:
        """Take away the rightly ranked pairs that have a row in the slice."""
        positives = math.fsum(other.tally(0).positives for other in others)
        negatives = math.fsum(other.tally(0).negatives for other in others)
        if not (positives and negatives):
            return math.nan
        if positives * negatives < _LEAST_PAIRS * self._tally.positives * self._tally.negatives:
            return self._metric.value(self._joined(others).tally(0))
        # Pairs within the slice were counted for both of their rows, so they come back once.
        right = (self._tally.twice_area() + tally.twice_area()) / 2 - pairs_by_row
        return float(self._metric.auc_times * (right / positives / negatives - 1) + 1)

    def _joined(self, others: Sequence[KeptRows]) -> KeptRows:
        """Tally other slices together, in a job of their own, so that nothing of it stays."""
        rows = sum((other.held.rows for other in others if other.held), Rows())
        tally, (job, room, _) = self._tally, self._held.space
        schema = Schema((tally.order.dtype,), tally.weighted, tally.order.lower, bool(tally.values))
        space = Workspace(job.another(), room, rows.count)
        (scores,) = without([rows], ["cluster", "random_group"])
        tallies = reduced(partial(Tallies, schema), scores, space)
        return KeptRows(SliceRows(rows, tallies, self._held.ids, space))

    def _sides(self, ours: KeptRows, rest: KeptRows) -> Sides:
        query = Replicates(0, self._metric.name)
        units = min(side.groups for side in rest.ask(ClassUnits()))
        return Sides(ours.ask(query).values, rest.ask(query).values, units)


@dataclass(frozen=True)
class _CoarseTable(TableQuery[GroupTable]):
    """The table of all the rows, in as many steps as an area needs."""

    def keys(self, tally: Tally) -> Array:
        keys = random_groups.keys_for(tally, curve_metric("auc"))
        return random_groups.up_to_last(tally, keys[:: len(keys) // _AUC_STEPS + 1])

    def read(self, tally: Tally, table: GroupTable, keys: Array) -> GroupTable:
        return GroupTable(keys, table.at(keys))


@dataclass(frozen=True)
class _SliceAndRestAuc(TableQuery[Sides]):
    """The AUC, or a metric that is a line of it, of a slice and of the other rows."""

    name: str
    whole: GroupTable = field(compare=False)  # A slice has only one, and arrays do not hash.

    def keys(self, tally: Tally) -> Array:
        return self.whole.keys

    def read(self, tally: Tally, table: GroupTable, keys: Array) -> Sides:
        mass = table.at(keys)
        rest = self.whole.mass - mass
        rest[rest < 1e-9 * mass] = 0  # That is only rounding.
        auc, times = curve_metric("auc"), curve_metric(self.name).auc_times
        ours, theirs = (
            random_groups.replicates(tally, auc, GroupTable(keys, side), keys, GROUPS, 0).values
            for side in (mass, rest)
        )
        units = min(map(random_groups.effective_groups, rest.sum(axis=0)))
        return Sides(times * ours, times * theirs, units)


def _independent_error(tally: Tally, metric: CurveMetric, level: float) -> float:
    if math.isnan(metric.value(tally)):
        return math.nan
    if metric.interval:
        return metric.interval(tally, level).std_error
    return bootstrap(tally, metric, GROUPS, level, 0).std_error


def _right_pairs(
    slicings: Sequence[Slicing], negatives: float, ranks: Ranks, batch: Batch
) -> Batch:
    """Sum, by slice, the mass of the other class that each row is ranked rightly against."""
    right = ranks.above(batch[_SCORE], batch.label, np.empty(batch.rows))
    positives = np.flatnonzero(batch.label.view(bool))
    right[positives] = negatives - right[positives]
    if batch.weight is not None:
        right *= batch.weight
    totals = [count_cells(None, slices(batch), right, (1, count))[0] for count, slices in slicings]
    return sums(np.concatenate(totals))
