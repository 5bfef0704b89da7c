"""What `Multiclass` and `Multilabel` share: a curve per class, and their averages."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastroc import _text
from fastroc._output import PathLike
from fastroc.columns.counts import RowCounts
from fastroc.errors import InputError, warn_undefined
from fastroc.folds.metrics import DEFAULT_METRICS, curve_metric
from fastroc.readers.names import UNNAMED
from fastroc.results.base import MOST_SHOWN, Closing, Keyed, Scored, save_record
from fastroc.results.classes.confusion_matrix import mean_of_defined, warn_left_out
from fastroc.results.curve import Curve
from fastroc.results.evaluation import Evaluation
from fastroc.results.measuring import measure, overview_rows
from fastroc.results.table import Mass, Name, Table
from fastroc.storage.records import Lineage, Record, SavedCurve
from fastroc.storage.shards import Shards, new_shard
from fastroc.tally.pooling import pooled
from fastroc.tally.tally import Tally

NEEDS_ROWS = "it needs the rows, which a loaded or merged result does not have"


class PerClass(Keyed[Any, Curve], Scored, Closing):
    """A mapping from class to the `Curve` of that class against the rest."""

    _noun = "class"

    def __init__(
        self,
        classes: Sequence[Any],
        tallies: Sequence[Tally],
        row_counts: RowCounts,
        lineages: Sequence[Lineage] | None,
    ) -> None:
        self.row_counts = row_counts
        lineages = lineages or [Lineage(new_shard(), UNNAMED)] * len(classes)
        self._items = {
            name: Curve(
                tally, str(name), name, row_counts, f" (class {_text.quoted(name)})", lineage
            )
            for name, tally, lineage in zip(classes, tallies, lineages, strict=True)
        }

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
        return Evaluation({str(name): curve for name, curve in self.items()})

    def close(self) -> None:
        """Close every curve."""
        for curve in self.values():
            curve.close()

    def average(self, metric: str, how: str | None, *, warn: bool = False) -> Any:
        """Return the "macro", "weighted" or "micro" average, or with None each class's value."""
        if how == "micro":
            value = self._micro[metric]
            if warn and math.isnan(value):
                warn_undefined(f"The micro-averaged {metric} is undefined: all labels are equal.")
            return value
        values = np.array([found[metric].value for found in measure(list(self.values()), [metric])])
        if warn:
            warn_left_out(metric, self.classes, values, averaged=how is not None)
        support = [curve.positives for curve in self.values()] if how == "weighted" else None
        return values if how is None else mean_of_defined(values, support)

    def overview(self) -> Table:
        """Return the counts and default metrics of the first classes."""
        curves = dict(itertools.islice(self.items(), MOST_SHOWN + 1))
        found = overview_rows(list(curves.values()))
        return Table(
            [{"class": Name(name), **cells} for name, cells in zip(curves, found, strict=True)]
        )

    def _class_table(self, more_cells: Sequence[dict[str, Any]]) -> Table:
        """Return each class's counts, metrics and further cells, and why its AUC is undefined."""
        found = measure(list(self.values()), DEFAULT_METRICS)
        return Table(
            [
                {
                    "class": Name(name),
                    "positives": Mass(curve.positives),
                    "negatives": Mass(curve.negatives),
                }
                | estimates
                | more
                | {"undefined": Name(estimates["auc"].why_undefined)}
                for (name, curve), estimates, more in zip(
                    self.items(), found, more_cells, strict=True
                )
            ]
        )

    def _averages(self, kinds: Sequence[str]) -> dict[str, dict[str, float]]:
        return {
            metric: {how: self.average(metric, how) for how in kinds} for metric in DEFAULT_METRICS
        }

    @functools.cached_property
    def _micro(self) -> dict[str, float]:
        """The metrics of all (row, class) pairs as one curve, which is too large to keep."""
        shards = [(str(name), curve.tally) for name, curve in self.items()]
        (whole,) = pooled([shards], self.first.tally.job.another())
        return {name: curve_metric(name).value(whole) for name in DEFAULT_METRICS}

    def _save(self, path: PathLike, kind: str, details: dict[str, Any]) -> None:
        curves = [
            SavedCurve(c.tally, c.name, c.positive, c.row_counts, (), c.lineage)
            for c in self.values()
        ]
        save_record(Record(kind, curves, details), path)

    def _in_brief(self) -> str:
        auc = _text.rate(self.average("auc", "macro"))
        absent = [name for name, one in self.items() if not (one.positives and one.negatives)]
        note = f"; undefined and left out: {_text.listing(absent)}" if absent else ""
        return f"{len(self):,} classes, {self.rows:,} rows, macro auc={auc}{note}"


def without_rows(what: str) -> InputError:
    """Return the error for an answer that saving and merging do not keep."""
    return InputError(f"{what} is absent: {NEEDS_ROWS}. Score all the rows in one call.")
