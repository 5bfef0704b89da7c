"""`Multiclass`: one true class per row, and a score per class."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from fastroc import _text
from fastroc._types import Array
from fastroc.columns.counts import RowCounts
from fastroc.errors import warn_undefined
from fastroc.folds import arguments, calibration
from fastroc.folds.curve_metric import probabilities
from fastroc.folds.metrics import DEFAULT_METRICS
from fastroc.reducers.classes import ClassScores
from fastroc.results.base import sliced_summary
from fastroc.results.classes.averages import AVERAGES
from fastroc.results.classes.confusion_matrix import RATES, ConfusionMatrix
from fastroc.results.classes.per_class import NEEDS_ROWS, PerClass, without_rows
from fastroc.results.questions import Questions
from fastroc.results.table import Table, arrow_column, arrow_table
from fastroc.runtime.job import Job
from fastroc.storage.records import Lineage, SavedCurve, decoded, encoded

_PAIR_AVERAGES = ("macro", "weighted")
_OF_ALL_CLASSES = ("log_loss", "brier")
_MOST_PAIRS = 5000
_SPARE_PAIRS = 8  # So many times the pairs that are wanted may pile up between sorts.
_PAIR_BYTES = 100  # For each row of the table of pairs, while it is made.


class Multiclass(PerClass):
    """One true class per row, and a score per class. Make one with `fastroc.multiclass`.

    Attributes:
        normalized: Whether every row of scores sums to 1.
    """

    _kind = "multiclass"

    def __init__(
        self,
        classes: Sequence[Any],
        scores: ClassScores,
        row_counts: RowCounts,
        lineages: Sequence[Lineage] | None,
        ignored: Sequence[Any],
    ) -> None:
        super().__init__(classes, scores.tallies, row_counts, lineages)
        self.ranks, self.normalized, self._wins = scores.ranks, scores.normalized, scores.wins
        self._confusion = ConfusionMatrix(scores.matrix, classes, row_counts, ignored)
        self.softmax = scores.softmax

    @classmethod
    def _of_saved(
        cls, curves: Sequence[SavedCurve], lineages: Sequence[Lineage], details: dict[str, Any]
    ) -> Self:
        tallies, cells = [curve.tally for curve in curves], details["cells"]
        mass = np.float64 if tallies[0].weighted else np.int64
        matrix = np.zeros((len(tallies), len(tallies)), mass)
        matrix[cells["label"], cells["predicted"]] = cells["count"]
        ranks = np.array(details["ranks"], mass)
        scores = ClassScores(
            tallies, matrix, ranks, details["normalized"], details.get("softmax"), None
        )
        classes = [curve.positive for curve in curves]
        ignored = list(map(decoded, details.get("ignored", ())))
        return cls(classes, scores, curves[0].counts, lineages, ignored)

    @property
    def has_pairs(self) -> bool:
        """Whether one-vs-one can be asked for. After loading or merging, it cannot."""
        return self._wins is not None

    def auc(self, *, strategy: str = "ovr", average: str | None = "macro") -> Any:
        """Return the one-vs-rest ("ovr") or Hand and Till's one-vs-one ("ovo") AUC.

        `average` is "macro", "weighted" or, for "ovr" only, "micro" or None for one per class.
        A class without rows is left out, with a warning.
        """
        arguments.choice("strategy", strategy, ("ovr", "ovo"))
        arguments.choice(
            "average", average, (*AVERAGES, None) if strategy == "ovr" else _PAIR_AVERAGES
        )
        against_the_rest = self.average("auc", average, warn=True)
        return against_the_rest if strategy == "ovr" else self.one_vs_one(average)

    def metric(self, name: str, average: str | None = "macro") -> Any:
        """Return any named metric of a curve, one against the rest and averaged as in `auc`.

        With any average, "log_loss" and "brier" are those of all the classes together.
        """
        if name not in _OF_ALL_CLASSES or average is None:
            return super().metric(name, average)
        arguments.choice("average", average, AVERAGES)
        if why := self._why_no_chances():
            warn_undefined(f"{name} is undefined: {why}.")
        return self._loss(name)

    def table(self, metrics: Sequence[str] = DEFAULT_METRICS, *, level: float | None = None) -> Any:
        """Return a `pyarrow.Table` with a row per class. `undefined` explains any null."""
        return self.class_table(Questions(metrics=metrics, level=level)).to_arrow()

    def pairwise(self) -> Any:
        """Return a `pyarrow.Table` of every pair of classes, hardest first.

        `auc_a` ranks the pair's rows by the column of `class_a`, and `auc_b` by that of
        `class_b`; `auc` is their mean.
        """
        count = len(self) * (len(self) - 1) // 2
        job = self.first.tally.job if self.first.is_open else Job(None)
        job.require_room(
            _PAIR_BYTES * count + 16 * len(self) ** 2,
            f"The table of {count:,} pairs of classes",
            "Raise memory=, or see the hardest pairs in to_dict().",
        )
        return self.hardest_pairs(count)

    def top_k_accuracy(self, k: int) -> float:
        """Return the share of rows whose class is among the `k` best. The first wins ties."""
        within = self.ranks[: arguments.whole("k", k, 1)].sum()
        total = self.ranks.sum()
        if not total:
            warn_undefined("top_k_accuracy is undefined: there are no rows with any weight.")
            return math.nan
        return float(within / total)

    def confusion_matrix(self) -> ConfusionMatrix:
        """Return the confusion matrix of predicting each row's top-scoring class."""
        return self._confusion

    def to_dict(
        self,
        metrics: Sequence[str] | None = None,
        *,
        level: float | None = None,
        flat: bool = False,
    ) -> dict[str, Any]:
        """Return what `fastroc multiclass --json` prints. A `level` is for each class's metrics."""
        asked = Questions(metrics=metrics, level=level)
        return _text.document(sliced_summary(self, lambda part: part.summary(asked)), flat=flat)

    def __getstate__(self) -> dict[str, Any]:
        if self.has_pairs:  # Or an accumulator's result would take all its rows along.
            self._pair_aucs()
        return self.__dict__

    # The parts of its summaries.

    def summary(self, asked: Questions) -> dict[str, Any]:
        """Return its averages, its table of classes and its errors."""
        return {
            **self.row_counts.to_dict(),
            "classes": self.classes,
            **self.averages(asked.metrics),
            **self.losses(asked.metrics),
            "top_k_accuracy": self.top_accuracies() if self.ranks.any() else {},
            "normalized": self.normalized,
            "table": self.class_table(asked).to_rows(),
            "pairwise": self.hardest_pairs(_MOST_PAIRS).to_pylist() if self.has_pairs else None,
            "confusion_matrix": self._confusion.summary(),
            "undefined": self.absent(asked.metrics),
        }

    def details(self) -> dict[str, Any]:
        """Return what a tally file holds of it, beside its curves."""
        matrix = self._confusion.matrix
        truth, guess = np.nonzero(matrix)
        cells = {
            "label": truth.tolist(),
            "predicted": guess.tolist(),
            "count": matrix[truth, guess].tolist(),
        }
        return {
            "normalized": self.normalized,
            "softmax": self.softmax,
            "ignored": list(map(encoded, self._confusion.ignored)),
            "ranks": self.ranks.tolist(),
            "cells": cells,
        }

    def averages(self, metrics: Sequence[str]) -> dict[str, dict[str, float]]:
        """Return each kind of average of each metric that is not one of the `losses`."""
        pairs = {
            how: self.one_vs_one(how) if self.has_pairs else math.nan for how in _PAIR_AVERAGES
        }
        averaged = [name for name in metrics if name not in _OF_ALL_CLASSES]
        return super().averages(averaged) | {"auc_ovo": pairs}

    def losses(self, metrics: Sequence[str]) -> dict[str, float]:
        """Return those of some metrics that are of all the classes together."""
        return {name: self._loss(name) for name in metrics if name in _OF_ALL_CLASSES}

    def absent(self, metrics: Sequence[str]) -> dict[str, str]:
        """Return why each value that needs the rows, or probabilities, is missing."""
        found = {} if self.has_pairs else dict.fromkeys(("auc_ovo", "pairwise"), NEEDS_ROWS)
        why = self._why_no_chances()
        return found | {name: why for name in metrics if why and name in _OF_ALL_CLASSES}

    def top_accuracies(self) -> dict[int, float]:
        """Return the top-k accuracy for the usual k."""
        return {k: self.top_k_accuracy(k) for k in (1, 2, 3, 5) if k < len(self)}

    def class_table(self, asked: Questions) -> Table:
        """Return the rows of `table`."""
        return self._class_table([one.rates(*RATES) for one in self._confusion.every_class], asked)

    def one_vs_one(self, average: str | None) -> float:
        """Return Hand and Till's AUC, without a warning for the classes that are left out."""
        support = np.array([curve.positives for curve in self.values()], np.float64)
        total = mass = 0.0
        for a, aucs in self._pairs():
            weights = support[a] + support[a + 1 :] if average == "weighted" else np.ones(len(aucs))
            total = total + np.nansum(aucs * weights)
            mass = mass + weights[~np.isnan(aucs)].sum()
        return float(total / mass) if mass else math.nan

    def hardest_pairs(self, most: int) -> Any:
        """Return the first rows of `pairwise`, without ever holding all the pairs."""
        size, held = len(self), 0
        aucs, cells = [np.empty(0)], [np.empty(0, np.int64)]  # A cell is a * size + b.
        for a, later in self._pairs():
            aucs.append(later)
            cells.append(np.arange(a * size + a + 1, (a + 1) * size))
            held += len(later)
            if held > _SPARE_PAIRS * most or a == size - 1:
                joined = np.concatenate(aucs)
                hardest = np.argsort(joined, kind="stable")[:most]
                aucs = [joined[hardest]]
                cells = [np.concatenate(cells)[hardest]]
                held = 0
        first, second = np.divmod(cells[0], size)
        wins, names = self._pair_aucs(), arrow_column(self.classes)
        return arrow_table(
            {
                "class_a": names.take(arrow_column(first)),
                "class_b": names.take(arrow_column(second)),
                "auc": aucs[0],
                "auc_a": wins[first, second],
                "auc_b": wins[second, first],
            }
        )

    def _why_no_chances(self) -> str | None:
        if self.first.tally.order.lower or not self.normalized:
            return "the scores of a row are not chances that sum to 1; for logits, use softmax="
        return next(filter(None, (probabilities(curve.tally) for curve in self.values())), None)

    def _loss(self, name: str) -> float:
        """As in scikit-learn, the Brier score of two classes is halved."""
        if self._why_no_chances():
            return math.nan
        fold = calibration.brier if name == "brier" else calibration.positives_log_loss
        total = math.fsum(fold(curve.tally) for curve in self.values())
        return total / 2 if name == "brier" and len(self) == 2 else total

    def _pair_aucs(self) -> Array:
        """An accumulator's result works these out on first use."""
        if self._wins is None:
            raise without_rows("One-vs-one")
        if callable(self._wins):
            self._wins = self._wins()
        return self._wins

    def _pairs(self) -> Iterator[tuple[int, Array]]:
        """Yield each class with its AUC against every later one. All at once, they may not fit."""
        wins = self._pair_aucs()
        return ((a, (wins[a, a + 1 :] + wins[a + 1 :, a]) / 2) for a in range(len(wins)))
