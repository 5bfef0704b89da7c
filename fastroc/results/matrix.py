"""`ConfusionMatrix` and `Multioutput`: hard predictions of more than two classes."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastroc import _text
from fastroc._types import Array
from fastroc.errors import warn_undefined
from fastroc.folds import arguments
from fastroc.folds.metrics import matrix_metric
from fastroc.results.confusion import Confusion
from fastroc.results.evaluation import Keyed, OnSameRows


def mean_of_defined(values: Any, weights: Any = None) -> float:
    """Return the (weighted) mean of the values that are not NaN, or NaN if there is none."""
    values = np.asarray(values, np.float64)
    weights = np.ones(len(values)) if weights is None else np.asarray(weights, np.float64)
    used = ~np.isnan(values)
    total = weights[used].sum()
    return float((values[used] * weights[used]).sum() / total) if total else math.nan


def warn_left_out(metric: str, classes: Sequence[Any], values: Any, *, averaged: bool) -> None:
    """Name, in one warning, the classes for which a metric is undefined."""
    undefined = [name for name, value in zip(classes, values, strict=True) if value != value]
    if undefined:
        fate = ", and left out of the average" if averaged else ""
        noun = "class" if len(undefined) == 1 else "classes"
        warn_undefined(f"{metric} is undefined for the {noun} {_text.listing(undefined)}{fate}.")


def pooled(confusions: Sequence[Confusion]) -> Confusion:
    """Add confusion matrices up."""
    tp, fp, fn, tn = map(sum, zip(*(one._cells for one in confusions), strict=True))
    return Confusion(tp=tp, fp=fp, fn=fn, tn=tn)


class ConfusionMatrix(Keyed[Any, Confusion]):
    """Rows by true class and predicted class. `[cls]` is one class's `Confusion` with the rest."""

    _noun = "class"

    def __init__(self, matrix: Array, classes: Sequence[Any], rows: int, dropped: int) -> None:
        matrix.flags.writeable = False
        self._matrix, self._rows, self._dropped = matrix, rows, dropped
        hits, truths, guesses = matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)
        fn, fp = truths - hits, guesses - hits
        cells = zip(classes, hits, fp, fn, np.maximum(truths.sum() - truths - fp, 0), strict=True)
        self._items = {c: Confusion(tp=tp, fp=fp, fn=fn, tn=tn) for c, tp, fp, fn, tn in cells}

    @property
    def matrix(self) -> NDArray[Any]:
        """Counts or weights: `matrix[i, j]` is true class i predicted as class j."""
        return self._matrix

    @property
    def classes(self) -> list[Any]:
        """The classes, in the order of the matrix."""
        return list(self._items)

    @property
    def rows(self) -> int:
        """The rows that were counted."""
        return self._rows

    @property
    def dropped(self) -> int:
        """The rows that `missing="drop"` left out."""
        return self._dropped

    @property
    def accuracy(self) -> float:
        """The share of rows on the diagonal."""
        total = self._matrix.sum()
        if not total:
            warn_undefined("accuracy is undefined: there are no rows with any weight.")
        return min(float(self._matrix.trace() / total), 1.0) if total else math.nan

    def metric(self, name: str, *, average: str | None = "macro") -> Any:
        """Return a matrix metric: "macro", "weighted" or "micro", or with None one per class.

        Each class is taken against the rest, so the "accuracy" here is not `.accuracy`. A class
        for which the metric is undefined is left out of the average, with a warning.
        """
        metric = matrix_metric(name)
        arguments.choice("average", average, ("macro", "weighted", "micro", None))
        if average == "micro":
            return pooled(list(self.values())).metric(name)
        values = np.array([metric.value(*one._cells) for one in self.values()])
        warn_left_out(name, self.classes, values, averaged=average is not None)
        if average is None:
            return values
        return mean_of_defined(values, self._matrix.sum(axis=1) if average == "weighted" else None)

    def table(self) -> Any:
        """Return a `pyarrow.Table` with each class's counts, precision, recall and F1."""
        from fastroc.results.tables import from_rows

        return from_rows(self._class_rows())

    def most_confused(self, n: int = 10) -> Any:
        """Return the `n` commonest errors, as a table of `label`, `predicted`, `count`, `share`.

        `share` is of the true class's rows.
        """
        from fastroc.results.tables import column, from_columns

        truth, guess, counts, shares = self._errors(arguments.whole("n", n, 0))
        names = column(self.classes)
        label, predicted = (names.take(column(picks)) for picks in (truth, guess))
        return from_columns(
            {"label": label, "predicted": predicted, "count": counts, "share": shares}
        )

    def __eq__(self, other: object) -> bool:
        same_kind = isinstance(other, ConfusionMatrix) and self.classes == other.classes
        return same_kind and np.array_equal(self._matrix, getattr(other, "matrix", ()))

    def __repr__(self) -> str:
        accuracy = _text.rate(self.accuracy if self._matrix.any() else None)
        return f"ConfusionMatrix({len(self):,} classes, {self.rows:,} rows, accuracy={accuracy})"

    def _class_rows(self) -> list[dict[str, Any]]:
        return [
            {"class": name, "positives": one.positives, "tp": one.tp, "fp": one.fp, "fn": one.fn}
            | {"tn": one.tn, **{m: one._quiet(m) for m in ("precision", "recall", "f1")}}
            for name, one in self.items()
        ]

    def _errors(self, most: int) -> tuple[Array, Array, Array, Array]:
        truth, guess = np.nonzero(self._matrix)
        truth, guess = truth[truth != guess], guess[truth != guess]
        order = np.argsort(-self._matrix[truth, guess], kind="stable")[:most]
        truth, guess = truth[order], guess[order]
        counts = self._matrix[truth, guess]
        return truth, guess, counts, counts / self._matrix.sum(axis=1)[truth]


class Multioutput(OnSameRows[Any, ConfusionMatrix]):
    """A mapping from each output to its `ConfusionMatrix`."""

    _noun = "output"

    def __init__(self, matrices: Mapping[Any, ConfusionMatrix], exact_match: float) -> None:
        self._items, self._exact_match = dict(matrices), exact_match

    @property
    def exact_match(self) -> float:
        """The share of rows in which every output is right."""
        return self._exact_match

    def table(self) -> Any:
        """Return a `pyarrow.Table` with each output's accuracy and macro-averaged metrics."""
        from fastroc.results.tables import from_rows

        return from_rows(self._output_rows())

    def __repr__(self) -> str:
        match = _text.rate(self.exact_match)
        return f"Multioutput({len(self):,} outputs, {self.rows:,} rows, exact_match={match})"

    def _output_rows(self) -> list[dict[str, Any]]:
        return [
            {"output": name, "classes": len(matrix), "accuracy": matrix.accuracy}
            | {
                metric: mean_of_defined([one._quiet(metric) for one in matrix.values()])
                for metric in ("precision", "recall", "f1")
            }
            for name, matrix in self.items()
        ]
