"""`Multilabel`: any number of true labels per row, and a score per label."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from fastroc import _text
from fastroc.columns.counts import RowCounts
from fastroc.columns.labels.binary import positive_label
from fastroc.errors import InputError, warn_undefined
from fastroc.folds.arguments import Limits
from fastroc.folds.matrix_metrics import matrix_metric
from fastroc.folds.metrics import DEFAULT_METRICS
from fastroc.reducers.labels import LabelScores, subset_accuracy
from fastroc.results.base import Shown, sliced_summary
from fastroc.results.choosing_each import best_of_each
from fastroc.results.classes.averages import AVERAGES
from fastroc.results.classes.confusion_matrix import RATES, EachClass
from fastroc.results.classes.per_class import NEEDS_ROWS, PerClass, without_rows
from fastroc.results.decisions.confusion import OperatingPoint, added
from fastroc.results.decisions.rule_set import RuleSet
from fastroc.results.questions import Questions
from fastroc.results.table import Name, Table
from fastroc.storage.records import Lineage, SavedCurve, decoded, encoded
from fastroc.tally.tally import run_where_stored


class LabelDecisions(EachClass[OperatingPoint], Shown):
    """A mapping from label to its `Confusion` at a threshold."""

    _noun = "label"

    def __init__(self, points: Mapping[Any, OperatingPoint], subset_accuracy: float | None) -> None:
        self._items, self._subset_accuracy = dict(points), subset_accuracy

    @property
    def hamming_loss(self) -> float:
        """The share of (row, label) decisions that are wrong."""
        total = added(list(self.values()))
        return (total.fp + total.fn) / (total.positives + total.negatives or math.nan)

    @property
    def subset_accuracy(self) -> float:
        """The share of rows in which every label is right. Loading and merging do not keep it."""
        if self._subset_accuracy is None:
            raise without_rows("Subset accuracy")
        return self._subset_accuracy

    def rates(self) -> dict[str, float | None]:
        """Return both of those by name, with None for one that is absent."""
        return {"hamming_loss": self.hamming_loss, "subset_accuracy": self._subset_accuracy}

    def to_dict(self, *, flat: bool = False) -> dict[str, Any]:
        """Return both rates, and each label's counts and metrics under "table"."""
        table = [{"class": name, **point.place, **point.summary()} for name, point in self.items()]
        undefined = {name: NEEDS_ROWS for name, rate in self.rates().items() if rate is None}
        return _text.strict_dict(
            {**self.rates(), "table": table, "undefined": undefined}, flat=flat
        )

    def overview(self) -> Table:
        """Return each label's counts and rates."""
        return Table([{"class": Name(name), **point.row(*RATES)} for name, point in self.items()])

    def __repr__(self) -> str:
        rates = ", ".join(f"{name}={_text.rate(rate)}" for name, rate in self.rates().items())
        return f"LabelDecisions({len(self):,} labels, {rates})"


class Multilabel(PerClass):
    """Any number of true labels per row, and a score per label. See `fastroc.multilabel`."""

    _noun = "label"
    _kind = "multilabel"
    _kinds_of_average = (*AVERAGES, "samples")

    def __init__(
        self,
        classes: Sequence[Any],
        scores: LabelScores,
        row_counts: RowCounts,
        lineages: Sequence[Lineage] | None,
        positive: Any,
        truth: str | list[str] | None = None,
    ) -> None:
        super().__init__(classes, scores.tallies, row_counts, lineages)
        self.positive = positive_label(positive)  # The value that marks a label as true.
        self.truth = truth  # The column that its labels were read from, or that of each label.
        self._samples, self._rows = scores.samples, scores.rows

    @classmethod
    def _of_saved(
        cls, curves: Sequence[SavedCurve], lineages: Sequence[Lineage], details: dict[str, Any]
    ) -> Self:
        scores = LabelScores([curve.tally for curve in curves])
        classes, positive = [curve.positive for curve in curves], decoded(details["positive"])
        return cls(classes, scores, curves[0].counts, lineages, positive, details.get("truth"))

    def auc(self, *, average: str | None = "macro") -> Any:
        """Return the AUC: "macro", "weighted", "micro", "samples", or with None one per label.

        A label, or for "samples" a row, where it is undefined is left out, with a warning.
        """
        return self.metric("auc", average)

    def table(self, metrics: Sequence[str] = DEFAULT_METRICS, *, level: float | None = None) -> Any:
        """Return a `pyarrow.Table` with a row per label. `undefined` explains any null."""
        asked = Questions(metrics=metrics, level=level)
        return self._class_table([{}] * len(self), asked).to_arrow()

    def best(self, metric: str = "youden", **limits: Any) -> RuleSet:
        """Return a threshold for each label, as `Curve.best` chooses it.

        With `level`, each label's guarantee holds by itself.

        Raises:
            InfeasibleError: Some labels cannot meet the limits. It lists them all.
        """
        return best_of_each(self, matrix_metric(metric), Limits.of(limits)).rules

    def at(self, thresholds: Any) -> LabelDecisions:
        """Flag `score >= threshold`, given one, a list or mapping of them, or a `RuleSet`."""
        pairs = zip(self.values(), self._one_each(thresholds), strict=True)
        calls = [partial(curve.at, threshold) for curve, threshold in pairs]
        points: list[Any] = run_where_stored(calls, [[curve.tally] for curve in self.values()])
        accuracy = None
        if self._rows is not None:
            accuracy = subset_accuracy(self._rows, [p.threshold for p in points], self.first.tally)
        return LabelDecisions(dict(zip(self, points, strict=True)), accuracy)

    def to_dict(
        self,
        thresholds: Any = 0.5,
        *,
        metrics: Sequence[str] | None = None,
        level: float | None = None,
        flat: bool = False,
    ) -> dict[str, Any]:
        """Return what `fastroc multilabel --json` prints; `thresholds` are as in `at`."""
        asked = Questions(metrics=metrics, level=level)
        summary = sliced_summary(self, lambda part: part.summary(asked, thresholds))
        return _text.document(summary, flat=flat)

    def close(self) -> None:
        """Close every curve, and free the rows that `at` needs."""
        super().close()
        self._rows = None

    # The parts of its summaries.

    def average(self, metric: str, how: str | None, *, warn: bool = False) -> Any:
        """As for any classes, or with "samples" the mean over the rows."""
        if how != "samples":
            return super().average(metric, how, warn=warn)
        if self._samples is None:
            raise without_rows("The samples average")
        if metric not in DEFAULT_METRICS:
            raise InputError(
                f"Only auc and average_precision have a samples average, not {metric}."
            )
        total, weight, left_out = self._samples[DEFAULT_METRICS.index(metric)].tolist()
        if left_out and warn:
            lack = "no label or every label" if metric == "auc" else "no label"
            warn_undefined(
                f"{metric} is undefined for {int(left_out):,} rows with {lack}, which are left out."
            )
        return total / (weight or math.nan)

    def summary(self, asked: Questions, thresholds: Any) -> dict[str, Any]:
        """Return its averages, and its table of labels at some thresholds."""
        decisions = self.at(thresholds)
        cells = [{"threshold": p.threshold, **_rates(p, asked.level)} for p in decisions.values()]
        return {
            **self.row_counts.to_dict(),
            "classes": self.classes,
            **self.averages(asked.metrics),
            **decisions.rates(),
            "table": self._class_table(cells, asked).to_rows(),
            "undefined": self.absent(asked.metrics),
        }

    def details(self) -> dict[str, Any]:
        """Return what a tally file holds of it, beside its curves."""
        return {"positive": encoded(self.positive), "truth": self.truth}

    def averages(self, metrics: Sequence[str]) -> dict[str, dict[str, float]]:
        """Return each kind of average of each metric."""
        found = super().averages(metrics)
        for metric in found.keys() & DEFAULT_METRICS:
            has_rows = self._samples is not None
            found[metric]["samples"] = self.average(metric, "samples") if has_rows else math.nan
        return found

    def absent(self, metrics: Sequence[str]) -> dict[str, str]:
        """Return why each value that needs the rows is missing, if they are."""
        if self._samples is not None:
            return {}
        return dict.fromkeys(("samples", "subset_accuracy"), NEEDS_ROWS)

    def class_table(self, decisions: LabelDecisions, asked: Questions) -> Table:
        """Return the rows of `table`, with each label's threshold as text and its rates there."""
        cells = [
            {"threshold": repr(p.threshold), **_rates(p, asked.level)} for p in decisions.values()
        ]
        return self._class_table(cells, asked)

    def _one_each(self, thresholds: Any) -> Sequence[Any]:
        # A pandas series counts as a mapping if its index has labels.
        is_keyed = hasattr(thresholds, "keys") and not set(thresholds.keys()).isdisjoint(self)
        if isinstance(thresholds, Mapping) or is_keyed:
            thresholds = dict(thresholds)
            if set(thresholds) == set(self):
                return [thresholds[name] for name in self]
        elif np.ndim(thresholds) == 0:
            return [thresholds] * len(self)
        elif len(thresholds) == len(self):
            return list(thresholds)
        raise InputError(
            f"Give one threshold, or one for each of the labels {_text.listing(self)}."
        )


def _rates(point: OperatingPoint, level: float | None) -> dict[str, Any]:
    """Return a label's rates, of which those that are shares of rows can have an interval."""
    return {name: point.estimate(name, None if name == "f1" else level) for name in RATES}
