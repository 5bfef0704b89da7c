"""`Multiclass` and `Multilabel`: a curve per class, and their averages."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from fastroc import _text
from fastroc._types import Array
from fastroc.errors import InputError, warn_undefined
from fastroc.folds import arguments
from fastroc.folds.measures import Measures
from fastroc.folds.metrics import curve_metric
from fastroc.results.confusion import OperatingPoint
from fastroc.results.curve import Curve
from fastroc.results.evaluation import DEFAULT_METRICS, Keyed, OnSameRows, measure
from fastroc.results.matrix import ConfusionMatrix, mean_of_defined, pooled, warn_left_out
from fastroc.runtime.spool import Spool
from fastroc.tally.convert import merge_tallies
from fastroc.tally.keys import least_flagged


class PerClass(OnSameRows[Any, Curve]):
    """A mapping from class to the `Curve` of that class against the rest."""

    _noun = "class"

    def __init__(self, curves: Mapping[Any, Curve]) -> None:
        self._items = dict(curves)

    @property
    def classes(self) -> list[Any]:
        """The classes, in the order of the score columns."""
        return list(self._items)

    def table(self) -> Any:
        """Return a `pyarrow.Table` with a row per class. `undefined` explains any null."""
        from fastroc.results.tables import from_rows

        return from_rows(self._class_rows())

    def close(self) -> None:
        """Close every curve."""
        for curve in self.values():
            curve.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _class_rows(self) -> list[dict[str, Any]]:
        rows = []
        for name, curve in self.items():
            values, reasons = measure(curve, DEFAULT_METRICS, None)
            counts = {"positives": curve.positives, "negatives": curve.negatives}
            rows.append({"class": name, **counts, **values, "undefined": reasons.get("auc")})
        return rows

    def _each(self, metric: str) -> Array:
        return np.array([curve_metric(metric)(curve._measures) for curve in self.values()])

    @functools.cached_property
    def _micro(self) -> dict[str, float]:
        """The metrics of all (row, class) pairs as one curve, which is too large to keep."""
        tallies = [curve._tally for curve in self.values()]
        merged = merge_tallies(tallies, list(map(str, self)), tallies[0].job.another())
        return {name: curve_metric(name)(Measures(merged)) for name in DEFAULT_METRICS}

    def _average(self, metric: str, average: str | None, *, warn: bool = True) -> Any:
        if average == "micro":
            if warn and math.isnan(self._micro[metric]):
                warn_undefined(f"The micro-averaged {metric} is undefined: all labels are equal.")
            return self._micro[metric]
        values = self._each(metric)
        if warn:
            warn_left_out(metric, self.classes, values, averaged=average is not None)
        if average is None:
            return values
        support = [curve.positives for curve in self.values()] if average == "weighted" else None
        return mean_of_defined(values, support)

    def _summary(self) -> str:
        auc = _text.rate(self._average("auc", "macro", warn=False))
        absent = [name for name, curve in self.items() if not curve._measures.has_both]
        note = f"; undefined and left out: {_text.listing(absent)}" if absent else ""
        return f"{len(self):,} classes, {self.rows:,} rows, macro auc={auc}{note}"


class Multiclass(PerClass):
    """One true class per row, and a score per class. Make one with `fastroc.multiclass`."""

    _AVERAGES = ("macro", "weighted", "micro", None)

    def __init__(
        self,
        curves: Mapping[Any, Curve],
        wins: Array,
        ranks: Array,
        confusion: ConfusionMatrix,
        *,
        normalized: bool,
    ) -> None:
        """`wins[i, j]` is the AUC of column i on classes i and j. `ranks` has mass by true rank."""
        super().__init__(curves)
        self._wins, self._ranks, self._confusion, self._normalized = (
            wins,
            ranks,
            confusion,
            normalized,
        )

    @property
    def normalized(self) -> bool:
        """Whether every row of scores sums to 1. If not, `softmax=True` may give other AUCs."""
        return self._normalized

    def auc(self, *, strategy: str = "ovr", average: str | None = "macro") -> Any:
        """Return the one-vs-rest ("ovr") or Hand and Till's one-vs-one ("ovo") AUC.

        `average` is "macro", "weighted" or, for "ovr" only, "micro" or None for one per class.
        A class without rows is left out, with a warning.
        """
        arguments.choice("strategy", strategy, ("ovr", "ovo"))
        arguments.choice("average", average, self._AVERAGES[: 4 if strategy == "ovr" else 2])
        if strategy == "ovr":
            return self._average("auc", average)
        warn_left_out("auc", self.classes, self._each("auc"), averaged=True)
        return self._one_vs_one(weighted=average == "weighted")

    def average_precision(self, *, average: str | None = "macro") -> Any:
        """Return the one-vs-rest average precision, averaged as in `auc`."""
        arguments.choice("average", average, self._AVERAGES)
        return self._average("average_precision", average)

    def pairwise(self) -> Any:
        """Return a `pyarrow.Table` of every pair of classes, hardest first.

        `auc_a` ranks the pair's rows by the column of `class_a`, and `auc_b` by that of
        `class_b`; `auc` is their mean.
        """
        from fastroc.results.tables import column, from_columns

        a, b, auc = self._pairs()
        order = np.argsort(auc, kind="stable")
        a, b, names = a[order], b[order], column(self.classes)
        pairs = {"class_a": names.take(column(a)), "class_b": names.take(column(b))}
        return from_columns(
            pairs | {"auc": auc[order], "auc_a": self._wins[a, b], "auc_b": self._wins[b, a]}
        )

    def top_k_accuracy(self, k: int) -> float:
        """Return the share of rows whose class is among the `k` best. The first wins ties."""
        total = self._ranks.sum()
        if not total:
            warn_undefined("top_k_accuracy is undefined: there are no rows with any weight.")
        return float(self._ranks[: arguments.whole("k", k, 1)].sum() / total) if total else math.nan

    def confusion_matrix(self) -> ConfusionMatrix:
        """Return the confusion matrix of predicting each row's top-scoring class."""
        return self._confusion

    def __repr__(self) -> str:
        note = "" if self._normalized else "; rows do not sum to 1, so consider softmax=True"
        return f"Multiclass({self._summary()}{note})"

    def _class_rows(self) -> list[dict[str, Any]]:
        rows = super()._class_rows()
        for row, one in zip(rows, self._confusion.values(), strict=True):
            row |= {name: one._quiet(name) for name in ("precision", "recall", "f1")}
            row["undefined"] = row.pop("undefined")
        return rows

    def _pairs(self) -> tuple[Array, Array, Array]:
        a, b = np.triu_indices(len(self), 1)
        return a, b, (self._wins[a, b] + self._wins[b, a]) / 2

    def _one_vs_one(self, *, weighted: bool) -> float:
        a, b, auc = self._pairs()
        support = np.array([curve.positives for curve in self.values()], np.float64)
        return mean_of_defined(auc, support[a] + support[b] if weighted else None)


class LabelDecisions(Keyed[Any, OperatingPoint]):
    """A mapping from label to its `Confusion` at a threshold."""

    _noun = "label"

    def __init__(self, points: Mapping[Any, OperatingPoint], subset_accuracy: float) -> None:
        self._items, self._subset_accuracy = dict(points), subset_accuracy

    @property
    def hamming_loss(self) -> float:
        """The share of (row, label) decisions that are wrong."""
        total = pooled(list(self.values()))
        return (total.fp + total.fn) / (total.positives + total.negatives or math.nan)

    @property
    def subset_accuracy(self) -> float:
        """The share of rows in which every label is right."""
        return self._subset_accuracy

    def __repr__(self) -> str:
        loss, accuracy = map(_text.rate, (self.hamming_loss, self.subset_accuracy))
        return (
            f"LabelDecisions({len(self):,} labels, hamming_loss={loss}, subset_accuracy={accuracy})"
        )


class Multilabel(PerClass):
    """Any number of true labels per row, and a score per label. See `fastroc.multilabel`."""

    _noun = "label"
    _AVERAGES = ("macro", "weighted", "micro", "samples", None)

    def __init__(
        self, curves: Mapping[Any, Curve], samples: Mapping[str, tuple[float, int]], rows: Spool
    ) -> None:
        """`samples` has each metric's mean over rows, and how many rows have none.

        `rows` has the label columns, the score columns, and any weight.
        """
        super().__init__(curves)
        self._samples, self._rows = samples, rows

    def auc(self, *, average: str | None = "macro") -> Any:
        """Return the AUC: "macro", "weighted", "micro", "samples", or with None one per label.

        A label, or for "samples" a row, where it is undefined is left out, with a warning.
        """
        return self._average("auc", average)

    def average_precision(self, *, average: str | None = "macro") -> Any:
        """Return the average precision, averaged as in `auc`."""
        return self._average("average_precision", average)

    def at(self, thresholds: Any) -> LabelDecisions:
        """Flag `score >= threshold`, given one threshold, or a list or mapping of one per label."""
        points = {
            name: self[name].at(t) for name, t in zip(self, self._spread(thresholds), strict=True)
        }
        dtype, width = next(iter(self.values()))._tally.dtype, len(self)
        least = [
            None if p.threshold is None else least_flagged(p.threshold, dtype)
            for p in points.values()
        ]
        right, total = [], []
        for columns in self._rows.read():
            agree = np.ones(len(columns[0]), bool)
            for labels, scores, bound in zip(columns, columns[width:], least, strict=False):
                agree &= (labels != 0) == (bound is not None and scores >= bound)
            weights = columns[-1] if len(columns) > 2 * width else np.ones(len(agree))
            right.append(weights[agree].sum())
            total.append(weights.sum())
        return LabelDecisions(points, math.fsum(right) / (math.fsum(total) or math.nan))

    def close(self) -> None:
        """Close every curve, and free the rows that `at` needs."""
        super().close()
        vars(self).pop("_rows", None)

    def __repr__(self) -> str:
        return f"Multilabel({self._summary()})"

    def _average(self, metric: str, average: str | None, *, warn: bool = True) -> Any:
        arguments.choice("average", average, self._AVERAGES)
        if average != "samples":
            return super()._average(metric, average, warn=warn)
        value, left_out = self._samples[metric]
        if left_out and warn:
            lack = "no label or every label" if metric == "auc" else "no label"
            warn_undefined(
                f"{metric} is undefined for {left_out:,} rows with {lack}, which are left out."
            )
        return value

    def _spread(self, thresholds: Any) -> Sequence[Any]:
        if isinstance(thresholds, Mapping) or set(getattr(thresholds, "keys", set)()) & set(self):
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
