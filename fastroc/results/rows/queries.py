"""What can be asked of kept rows. Queries that need a table of one model share a single pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from fastroc._text import quoted
from fastroc._types import Array
from fastroc.columns.batch import Batch, Name
from fastroc.columns.ids import IdType
from fastroc.folds import random_groups
from fastroc.folds.bands import band_metric
from fastroc.folds.curve_metric import CurveMetric
from fastroc.folds.evidence import CLASSES
from fastroc.folds.metrics import curve_metric
from fastroc.folds.random_groups import FEWEST_UNITS, GroupTable
from fastroc.folds.replicates import Measured
from fastroc.kernels.random_groups import GROUPS
from fastroc.reducers.combining import Sums, sums
from fastroc.reducers.influences import auc_variance
from fastroc.reducers.random_groups import Steps, group_masses, group_table, heaviest_cluster
from fastroc.runtime.job import Workspace
from fastroc.runtime.rows import Rows, without
from fastroc.runtime.shuffle import converting, reduced
from fastroc.tally.tally import Tally

_A = TypeVar("_A")

_DOMINANT = 0.3  # A cluster with this share of a class is named.


class SliceRows(NamedTuple):
    """The rows of one slice, with each model's tally of them. `ids` is None without clusters."""

    rows: Rows
    tallies: Sequence[Tally]
    ids: IdType | None
    space: Workspace

    def only(self, *needed: Any) -> Rows:
        """Return the rows with their label, weight and group, and these other columns."""
        scores = [("score", k) for k in range(len(self.tallies))]
        others: list[Name] = ["cluster", "value", "ids", *scores]
        return without([self.rows], [name for name in others if name not in needed])[0]


class Query(Generic[_A]):
    """A question whose answer is small. It must hash, and pickle."""

    def answer(self, held: SliceRows) -> _A:
        """Read the rows for it."""
        raise NotImplementedError


@dataclass(frozen=True)
class TableQuery(Query[_A]):
    """A question about one model's mass by step, class and group."""

    model: int

    @property
    def by_value(self) -> bool:
        """Whether the positives count by what they are worth."""
        return False

    def keys(self, tally: Tally) -> Array:
        """Return the ends of the steps that it needs."""
        raise NotImplementedError

    def read(self, tally: Tally, table: GroupTable, keys: Array) -> _A:
        """Answer it from a table that has at least those steps."""
        raise NotImplementedError


@dataclass(frozen=True)
class Replicates(TableQuery[Measured]):
    """A metric's value in each half-sample."""

    name: str
    count: int = GROUPS
    seed: int = 0

    @property
    def metric(self) -> CurveMetric:
        """The metric's record, which would not pickle."""
        return curve_metric(self.name)

    @property
    def by_value(self) -> bool:
        """Whether the metric counts positives by value."""
        return self.metric.by_value

    def keys(self, tally: Tally) -> Array:
        """Return the keys that end the metric's steps."""
        return random_groups.keys_for(tally, self.metric)

    def read(self, tally: Tally, table: GroupTable, keys: Array) -> Measured:
        """Measure the half-samples."""
        return random_groups.replicates(tally, self.metric, table, keys, self.count, self.seed)


@dataclass(frozen=True)
class BandReplicates(Replicates):
    """The heights of each half-sample's "roc" or "pr" curve, at some places."""

    places: tuple[float, ...] = ()

    @property
    def metric(self) -> CurveMetric:
        """A record that gives all those heights."""
        return band_metric(self.name, np.array(self.places))


@dataclass(frozen=True)
class CellsByGroup(TableQuery[Array]):
    """Each group's tp, fp, fn and tn at a threshold."""

    threshold: float | None
    by_value: bool = False

    def keys(self, tally: Tally) -> Array:
        """Return the last key that is flagged, and the last of all."""
        return random_groups.up_to_last(tally, [tally.order.last_flagged(self.threshold)])

    def read(self, tally: Tally, table: GroupTable, keys: Array) -> Array:
        """Add up the steps on either side."""
        steps = table.at(keys)
        is_flagged = tally.order.flags(tally.order.scores(keys), self.threshold)
        return np.concatenate([steps[is_flagged].sum(axis=0), steps[~is_flagged].sum(axis=0)])


class Units(NamedTuple):
    """How many independent units one class has."""

    groups: float  # Its effective number of random groups, which gives the degrees of freedom.
    clusters: float  # An estimate of its effective number of clusters.
    why_too_few: str | None


@dataclass(frozen=True)
class ClassUnits(Query[list[Units]]):
    """The units of the positives, and of the negatives."""

    def answer(self, held: SliceRows) -> list[Units]:
        """Count them."""
        return self.given(held, group_masses(held.only(), held.space))

    def given(self, held: SliceRows, by_class: Array) -> list[Units]:
        """Answer from the mass by class and group."""
        found = []
        for side, masses in enumerate(by_class):
            groups = random_groups.effective_groups(masses)
            why = _why_too_few(held, side, masses) if random_groups.too_few(groups) else None
            found.append(Units(groups, random_groups.effective_clusters(masses), why))
        return found


@dataclass(frozen=True)
class AucVariance(Query[tuple[float, int | None]]):
    """The exact variance of one model's AUC, or of the difference of two, and the clusters."""

    models: tuple[int, ...]

    def answer(self, held: SliceRows) -> tuple[float, int | None]:
        """Rank the rows."""
        rows = held.only("cluster", *(("score", k) for k in self.models))
        clustered = held.ids is not None
        return auc_variance(held.tallies, self.models, rows, held.space, clustered=clustered)


@dataclass(frozen=True)
class SameScores(Query[bool]):
    """Whether two models have the same score in every row."""

    models: tuple[int, int]

    def answer(self, held: SliceRows) -> bool:
        """Compare them. A few rows mostly settle it."""
        rows = held.only(*(("score", k) for k in self.models))
        if _differing(self.models, next(rows.batches(1000)))["sums"].any():
            return False
        return not reduced(Sums, rows, held.space, converting(_differing, self.models)).any()


def answer_all(
    queries: Sequence[Query[Any]],
    tallies: Sequence[Tally],
    ids: IdType | None,
    rows: Rows,
    space: Workspace,
) -> dict[Query[Any], Any]:
    """Answer queries about one slice, in as few passes as they allow."""
    held = SliceRows(rows, tallies, ids, space)
    answers: dict[Query[Any], Any] = {}
    passes: dict[tuple[int, bool], list[TableQuery[Any]]] = {}
    for query in queries:
        if isinstance(query, TableQuery):
            passes.setdefault((query.model, query.by_value), []).append(query)
    for (model, by_value), sharing in passes.items():
        tally, score = tallies[model], ("score", model)
        keys = {query: query.keys(tally) for query in sharing}
        steps = Steps(score, tally.order, np.unique(np.concatenate(list(keys.values()))))
        columns = held.only(score, "value") if by_value else held.only(score)
        table = group_table(steps, columns, space, by_value=by_value)
        answers |= {query: query.read(tally, table, keys[query]) for query in sharing}
        if (units := ClassUnits()) in queries and units not in answers and not by_value:
            answers[units] = units.given(held, table.mass.sum(axis=0, dtype=np.float64))
    return answers | {query: query.answer(held) for query in queries if query not in answers}


def _why_too_few(held: SliceRows, side: int, masses: Array) -> str:
    name, groups = CLASSES[side], random_groups.effective_groups(masses)
    if not groups:
        return f"there are no {name}"
    count = int(10 * groups) / 10  # Rounded down, so that it never looks like enough.
    unit = "row" if held.ids is None else "cluster"
    units = unit if groups < 1.1 else f"{unit}s"
    why = f"the {name} are worth only {count:g} independent {units}, and it takes {FEWEST_UNITS}"
    if held.ids is None or masses.max() < _DOMINANT * masses.sum():
        return why
    mass, words = heaviest_cluster(side, int(masses.argmax()), held.only("cluster"), held.space)
    if mass < _DOMINANT * masses.sum():
        return why
    cluster = quoted(held.ids.to_arrow(words)[0].as_py())
    return f"{why}: the cluster {cluster} has {mass / masses.sum():.0%} of them"


def _differing(models: tuple[int, int], batch: Batch) -> Batch:
    ours, theirs = (batch["score", k] for k in models)
    return sums(np.array([np.count_nonzero(ours != theirs)]))
