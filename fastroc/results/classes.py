"""`Multiclass`: one true class per row, and a score per class."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastroc import _text
from fastroc._output import PathLike
from fastroc._public import public
from fastroc._types import Array
from fastroc.columns.repairs import Repairs
from fastroc.errors import warn_undefined
from fastroc.folds import arguments
from fastroc.reducers.classes import ClassScores
from fastroc.results import per_class
from fastroc.results.base import state_of
from fastroc.results.confusion import rates_of
from fastroc.results.matrix import RATES, ConfusionMatrix, matrix_summary
from fastroc.results.per_class import PerClass, PerClassState
from fastroc.runtime.job import Job

_AVERAGES = ("macro", "weighted", "micro", None)
_MOST_PAIRS = 5000
_PAIR_BYTES = 100  # For each row of the table of pairs, while it is made.


@dataclass
class MulticlassState(PerClassState):
    """As in `ClassScores`. After loading or merging there are no `wins`."""

    confusion: ConfusionMatrix
    ranks: Array
    normalized: bool
    wins: Array | Callable[[], Array] | None

    def pair_aucs(self) -> Array | None:
        """Return `wins`, which an accumulator's result works out on first use."""
        if callable(self.wins):
            self.wins = self.wins()
        return self.wins


@public
class Multiclass(PerClass[MulticlassState]):
    """One true class per row, and a score per class. Make one with `fastroc.multiclass`."""

    @property
    def normalized(self) -> bool:
        """Whether every row of scores sums to 1. If not, `softmax=True` may give other AUCs."""
        return self._state.normalized

    def auc(self, *, strategy: str = "ovr", average: str | None = "macro") -> Any:
        """Return the one-vs-rest ("ovr") or Hand and Till's one-vs-one ("ovo") AUC.

        `average` is "macro", "weighted" or, for "ovr" only, "micro" or None for one per class.
        A class without rows is left out, with a warning.
        """
        arguments.choice("strategy", strategy, ("ovr", "ovo"))
        arguments.choice("average", average, _AVERAGES[: 4 if strategy == "ovr" else 2])
        ovr = per_class.average(self, "auc", average, warn=True)
        return ovr if strategy == "ovr" else one_vs_one(self, average)

    def average_precision(self, *, average: str | None = "macro") -> Any:
        """Return the one-vs-rest average precision, averaged as in `auc`."""
        arguments.choice("average", average, _AVERAGES)
        return per_class.average(self, "average_precision", average, warn=True)

    def table(self) -> Any:
        """Return a `pyarrow.Table` with a row per class. `undefined` explains any null."""
        from fastroc.results.tables import from_rows

        return from_rows(_class_rows(self))

    def pairwise(self) -> Any:
        """Return a `pyarrow.Table` of every pair of classes, hardest first.

        `auc_a` ranks the pair's rows by the column of `class_a`, and `auc_b` by that of
        `class_b`; `auc` is their mean.
        """
        count = len(self) * (len(self) - 1) // 2
        first = state_of(next(iter(self.values())))
        (first.tally.job if first.is_open else Job(None)).require_room(
            _PAIR_BYTES * count + 16 * len(self) ** 2,
            f"The table of {count:,} pairs of classes",
            "Raise memory=, or see the hardest pairs in to_dict().",
        )
        return _hardest_pairs(self, count)

    def top_k_accuracy(self, k: int) -> float:
        """Return the share of rows whose class is among the `k` best. The first wins ties."""
        total = self._state.ranks.sum()
        if not total:
            warn_undefined("top_k_accuracy is undefined: there are no rows with any weight.")
        return (
            float(self._state.ranks[: arguments.whole("k", k, 1)].sum() / total)
            if total
            else math.nan
        )

    def confusion_matrix(self) -> ConfusionMatrix:
        """Return the confusion matrix of predicting each row's top-scoring class."""
        return self._state.confusion

    def save(self, path: PathLike) -> None:
        """Write a `.tally` file, for `fastroc.load` and `merge`. One-vs-one is not kept."""
        matrix = self._state.confusion.matrix
        truth, guess = np.nonzero(matrix)
        cells = {"label": truth, "predicted": guess, "count": matrix[truth, guess]}
        header = {"kind": "multiclass", "normalized": self.normalized}
        header |= {"ranks": self._state.ranks.tolist()}
        self._save(path, header | {"cells": {name: own.tolist() for name, own in cells.items()}})

    def to_dict(self) -> dict[str, Any]:
        """Return what `fastroc multiclass --json` prints."""
        return _text.document(multiclass_summary(self))

    def __getstate__(self) -> dict[str, Any]:
        return {"curves": self._items, **vars(self._state), "wins": self._state.pair_aucs()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._items = state.pop("curves")
        self._state = MulticlassState(**state)

    def __repr__(self) -> str:
        note = (
            ""
            if not looks_like_logits(self)
            else "; rows do not sum to 1, so consider softmax=True"
        )
        return f"Multiclass({self._in_brief()}{note})"


def multiclass_of(
    scores: ClassScores, classes: Sequence[Any], rows: int, dropped: int, repairs: Repairs = None
) -> Multiclass:
    """Make the result of a reducer's state."""
    confusion = ConfusionMatrix(scores.matrix, classes, rows, dropped, repairs)
    state = MulticlassState(confusion, scores.ranks, scores.normalized, scores.wins)
    return Multiclass(
        per_class.class_curves(classes, scores.tallies, rows, dropped, repairs), state
    )


def looks_like_logits(result: Multiclass) -> bool:
    """Say whether softmax is worth suggesting."""
    return not (result.normalized or per_class.is_lower(result))


def has_pairs(result: Multiclass) -> bool:
    """Say whether one-vs-one can be asked for."""
    return state_of(result).wins is not None


def one_vs_one(result: Multiclass, average: str | None) -> float:
    """Return Hand and Till's AUC, without a warning for the classes that are left out."""
    support = np.array([curve.positives for curve in result.values()], np.float64)
    total = mass = 0.0
    for a, aucs in _pairs(result):
        weights = support[a] + support[a + 1 :] if average == "weighted" else np.ones(len(aucs))
        total, mass = total + np.nansum(aucs * weights), mass + weights[~np.isnan(aucs)].sum()
    return float(total / mass) if mass else math.nan


def multiclass_summary(result: Multiclass) -> dict[str, Any]:
    """Return the averages, a row per class, the hardest pairs and the confusion matrix."""
    paired = has_pairs(result)
    return per_class.averages_summary(result) | {
        "auc_ovo": {how: one_vs_one(result, how) if paired else math.nan for how in _AVERAGES[:2]},
        "top_k_accuracy": {k: result.top_k_accuracy(k) for k in (1, 2, 3, 5) if k < len(result)},
        "normalized": result.normalized,
        "table": _class_rows(result),
        "pairwise": _hardest_pairs(result, _MOST_PAIRS).to_pylist() if paired else None,
        "confusion_matrix": matrix_summary(result.confusion_matrix()),
        "undefined": {} if paired else dict.fromkeys(("auc_ovo", "pairwise"), per_class.NEEDS_ROWS),
    }


def _class_rows(result: Multiclass) -> list[dict[str, Any]]:
    rows = per_class.class_rows(result)
    for row, one in zip(rows, result.confusion_matrix().values(), strict=True):
        row |= rates_of(one, *RATES)
        row["undefined"] = row.pop("undefined")
    return rows


def _wins(result: Multiclass) -> Array:
    wins = state_of(result).pair_aucs()
    if wins is None:
        raise per_class.without_rows("One-vs-one")
    return wins


def _pairs(result: Multiclass) -> Iterator[tuple[int, Array]]:
    """Yield each class with its AUC against every later one. All at once, they may not fit."""
    wins = _wins(result)
    return ((a, (wins[a, a + 1 :] + wins[a + 1 :, a]) / 2) for a in range(len(wins)))


def _hardest_pairs(result: Multiclass, most: int) -> Any:
    from fastroc.results.tables import column, from_columns

    size, held = len(result), 0
    aucs, cells = [np.empty(0)], [np.empty(0, np.int64)]
    for a, own in _pairs(result):
        aucs.append(own)
        cells.append(np.arange(a * size + a + 1, (a + 1) * size))
        if (held := held + len(own)) > 8 * most or a == size - 1:
            order = np.argsort(joined := np.concatenate(aucs), kind="stable")[:most]
            aucs, cells, held = [joined[order]], [np.concatenate(cells)[order]], 0
    (first, second), wins, names = np.divmod(cells[0], size), _wins(result), column(result.classes)
    pairs = {"class_a": names.take(column(first)), "class_b": names.take(column(second))}
    sides = {"auc_a": wins[first, second], "auc_b": wins[second, first]}
    return from_columns(pairs | {"auc": aucs[0]} | sides)
