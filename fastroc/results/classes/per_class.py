"""What `Multiclass` and `Multilabel` share: a curve per class, and their averages."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from fastroc import _text
from fastroc._output import PathLike
from fastroc.columns.counts import RowCounts
from fastroc.columns.slices import SliceKey
from fastroc.errors import InputError, warn_undefined
from fastroc.folds import arguments
from fastroc.folds.metrics import DEFAULT_METRICS, curve_metric
from fastroc.readers.names import UNNAMED
from fastroc.results.base import (
    MOST_SHOWN,
    Closing,
    Keyed,
    Scored,
    Slices,
    save_record,
    slice_cell,
    sliced_by,
)
from fastroc.results.classes.averages import AVERAGES, averaged, warn_left_out
from fastroc.results.curve import Curve
from fastroc.results.evaluation import Evaluation
from fastroc.results.measuring import measure, overview_rows
from fastroc.results.questions import Questions
from fastroc.results.table import Name, Table, masses
from fastroc.storage.records import Lineage, Record, SavedCurve
from fastroc.storage.shards import Shards, new_shard
from fastroc.tally.pooling import pooled
from fastroc.tally.tally import Tally

NEEDS_ROWS = "it needs the rows, which a loaded or merged result does not have"


class PerClass(Keyed[Any, Curve], Scored, Closing):
    """A mapping from class to the `Curve` of that class against the rest.

    With `by=`, `slices` has a result of the same kind for each slice.
    """

    _noun = "class"
    _kind: str  # As a tally file names it.
    _kinds_of_average: tuple[str, ...] = AVERAGES
    by: tuple[str, ...] = ()
    slices: Mapping[SliceKey, Any] = Slices()

    def __init__(
        self,
        classes: Sequence[Any],
        tallies: Sequence[Tally],
        row_counts: RowCounts,
        lineages: Sequence[Lineage] | None,
    ) -> None:
        self.row_counts = row_counts
        self._micro: dict[str, float] = {}
        lineages = lineages or [Lineage(new_shard(), UNNAMED)] * len(classes)
        self._items = {
            name: Curve(
                tally, str(name), name, row_counts, f" (class {_text.quoted(name)})", lineage
            )
            for name, tally, lineage in zip(classes, tallies, lineages, strict=True)
        }

    @classmethod
    def of_record(cls, record: Record) -> Self:
        """Undo `save`."""
        parts: dict[SliceKey, list[SavedCurve]] = {}
        for curve in record.curves:
            parts.setdefault(curve.slice, []).append(curve)
        lineages = [curve.lineage for curve in parts[()]]
        details = [record.details, *record.details.get("slices", ())]
        results = {
            key: cls._of_saved(curves, lineages, its_details)
            for (key, curves), its_details in zip(parts.items(), details, strict=True)
        }
        return results.pop(()).with_slices(record.details.get("by", ()), results)

    def with_slices(self, by: Sequence[str], slices: Mapping[SliceKey, Self]) -> Self:
        """Give a new result its slices."""
        self.by, self.slices = tuple(by), Slices(slices)
        for key, part in slices.items():
            for curve in part.values():
                curve.scope += f" in {_text.slice_name(by, key)}"
        return self

    @property
    def parts(self) -> dict[SliceKey, Self]:
        """All the rows, under the key (), and then each slice."""
        return {(): self, **self.slices}

    @property
    def classes(self) -> list[Any]:
        """The classes, in the order of the score columns."""
        return list(self._items)

    @property
    def shards(self) -> Shards:
        """The ids of the rows that it holds."""
        return self.first.lineage.shards

    def as_models(self) -> Evaluation:
        """Return each class, against the rest, as a model that is named for it."""
        slices = {key: part.as_models() for key, part in self.slices.items()}
        return Evaluation({str(name): curve for name, curve in self.items()}, self.by, slices)

    def average_precision(self, *, average: str | None = "macro") -> Any:
        """Return the average precision of each class against the rest, averaged as in `auc`."""
        return self.metric("average_precision", average)

    def metric(self, name: str, average: str | None = "macro") -> Any:
        """Return any named metric of a curve, averaged as in `auc`."""
        curve_metric(name)
        arguments.choice("average", average, (*self._kinds_of_average, None))
        return self.average(name, average, warn=True)

    def save(self, path: PathLike) -> None:
        """Write a `.tally` file, for `fastroc.load` and `merge`. What needs rows is not kept."""
        curves = [
            SavedCurve(c.tally, c.name, c.positive, c.row_counts, key, c.lineage)
            for key, part in self.parts.items()
            for c in part.values()
        ]
        kind, details = self._kind, self.details()
        if self.by:  # A reader that knows nothing of slices must not take them for classes.
            kind = f"sliced_{kind}"
            details |= {"by": self.by, "slices": [part.details() for part in self.slices.values()]}
        save_record(Record(kind, curves, details), path)

    def close(self) -> None:
        """Close every curve."""
        for closing in (*self.values(), *self.slices.values()):
            closing.close()

    def __repr__(self) -> str:
        auc = _text.rate(self.average("auc", "macro"))
        absent = [name for name, one in self.items() if not (one.positives and one.negatives)]
        note = f"; undefined and left out: {_text.listing(absent)}" if absent else ""
        note += sliced_by(self.by, len(self.slices))
        size = f"{len(self):,} classes, {self.rows:,} rows"
        return f"{type(self).__name__}({size}, macro auc={auc}{note})"

    # The parts of its summaries.

    def details(self) -> dict[str, Any]:
        """Return what a tally file holds of it, beside its curves."""
        raise NotImplementedError

    def average(self, metric: str, how: str | None, *, warn: bool = False) -> Any:
        """Return the "macro", "weighted" or "micro" average, or with None each class's value."""
        if how == "micro":
            value = self._pooled([metric])[metric]
            if warn and math.isnan(value):
                warn_undefined(f"The micro-averaged {metric} is undefined for these rows.")
            return value
        values = np.array([found[metric].value for found in measure(list(self.values()), [metric])])
        if warn:
            warn_left_out(metric, values, self, how)
        return averaged(values, self, how)

    def averages(self, metrics: Sequence[str]) -> dict[str, dict[str, float]]:
        """Return each kind of average of each metric."""
        self._pooled(metrics)  # All in one go.
        return {metric: {how: self.average(metric, how) for how in AVERAGES} for metric in metrics}

    def losses(self, metrics: Sequence[str]) -> dict[str, float]:
        """Return those of some metrics that are of all the classes together, and no averages."""
        return {}

    def slice_table(self, metrics: Sequence[str]) -> Table:
        """Return the macro averages in each slice."""
        return Table(
            [
                {"slice": slice_cell(self.by, key), "rows": part.rows}
                | {name: part.average(name, "macro") for name in metrics}
                | part.losses(metrics)
                for key, part in self.slices.items()
            ]
        )

    def overview(self) -> Table:
        """Return the counts and default metrics of the first classes."""
        curves = dict(itertools.islice(self.items(), MOST_SHOWN + 1))
        found = overview_rows(list(curves.values()))
        return Table(
            [{"class": Name(name), **cells} for name, cells in zip(curves, found, strict=True)]
        )

    @classmethod
    def _of_saved(
        cls, curves: Sequence[SavedCurve], lineages: Sequence[Lineage], details: dict[str, Any]
    ) -> Self:
        raise NotImplementedError

    def _class_table(self, more_cells: Sequence[dict[str, Any]], asked: Questions) -> Table:
        """Return each class's counts, metrics and further cells, and why any is undefined."""
        found = measure(list(self.values()), asked.metrics, asked.level)
        rows = []
        for (name, curve), estimates, more in zip(self.items(), found, more_cells, strict=True):
            counts = masses({"positives": curve.positives, "negatives": curve.negatives})
            reasons = (one.why_undefined for one in estimates.values() if one.why_undefined)
            undefined = Name(next(reasons, None))
            rows.append(
                {"class": Name(name), **counts, **estimates, **more, "undefined": undefined}
            )
        return Table(rows)

    def _pooled(self, metrics: Sequence[str]) -> dict[str, float]:
        """Measure all (row, class) pairs as one curve, which is too large to keep."""
        if any(name not in self._micro for name in metrics):
            shards = [(str(name), curve.tally) for name, curve in self.items()]
            (whole,) = pooled([shards], self.first.tally.job.another())
            for name in (*DEFAULT_METRICS, *metrics):
                self._micro[name] = curve_metric(name).value(whole)
        return self._micro


def without_rows(what: str) -> InputError:
    """Return the error for an answer that saving and merging do not keep."""
    return InputError(f"{what} is absent: {NEEDS_ROWS}. Score all the rows in one call.")
