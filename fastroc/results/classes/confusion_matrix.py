"""`ConfusionMatrix` and `Multioutput`: hard predictions of more than two classes."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastroc import _text
from fastroc._types import Array
from fastroc.columns.counts import RowCounts
from fastroc.errors import warn_undefined
from fastroc.folds import arguments
from fastroc.folds.matrix_metrics import matrix_metric
from fastroc.results.base import Keyed, Scored
from fastroc.results.decisions.confusion import Confusion, added
from fastroc.results.table import Mass, Name, Table, arrow_column, arrow_table, masses

RATES = ("precision", "recall", "f1")
WIDEST = 12  # A matrix of more classes is not printed whole.

_C = TypeVar("_C", bound=Confusion)


def mean_of_defined(values: Any, weights: Any = None) -> float:
    """Return the (weighted) mean of the values that are not NaN, or NaN if there is none."""
    values = np.asarray(values, np.float64)
    weights = np.ones(len(values)) if weights is None else np.asarray(weights, np.float64)
    used = ~np.isnan(values)
    total = weights[used].sum()
    return float((values[used] * weights[used]).sum() / total) if total else math.nan


def warn_left_out(metric: str, classes: Sequence[Any], values: Any, *, averaged: bool) -> None:
    """Name, in one warning, the classes for which a metric is undefined."""
    undefined = [name for name, value in zip(classes, values, strict=True) if math.isnan(value)]
    if undefined:
        fate = ", and left out of the average" if averaged else ""
        noun = "class" if len(undefined) == 1 else "classes"
        warn_undefined(f"{metric} is undefined for the {noun} {_text.listing(undefined)}{fate}.")


def _against_the_rest(matrix: Array) -> tuple[Array, ...]:
    """Return each class's tp, fp, fn and tn, by sums: subtraction would lose light weights."""
    fp, fn, tn = np.zeros((3, len(matrix)), matrix.dtype)
    for k, row in enumerate(matrix):
        others = np.zeros_like(row)  # The row's sum without each of its cells.
        others[1:] = row[:-1].cumsum()
        others[:-1] += row[:0:-1].cumsum()[::-1]
        fn[k], rest = others[k], np.arange(len(row)) != k
        fp += row * rest
        tn += others * rest
    return matrix.diagonal(), fp, fn, tn


class EachClass(Keyed[Any, _C]):
    """A mapping from class to its confusion with the rest."""

    def metric(self, name: str, *, average: str | None = "macro") -> Any:
        """Return a matrix metric: "macro", "weighted" or "micro", or with None one per class.

        Each class is taken against the rest, so "accuracy" here is a mean of binary ones. A class
        for which the metric is undefined is left out of the average, with a warning.
        """
        matrix_metric(name)
        arguments.choice("average", average, ("macro", "weighted", "micro", None))
        if average == "micro":
            return added(list(self.values())).metric(name)
        values = np.array([one.rate(name) for one in self.values()])
        warn_left_out(name, list(self), values, averaged=average is not None)
        support = [one.positives for one in self.values()] if average == "weighted" else None
        return values if average is None else mean_of_defined(values, support)


class ConfusionMatrix(EachClass[Confusion], Scored):
    """Rows by true class and predicted class. `[cls]` is one class's `Confusion` with the rest."""

    _noun = "class"

    def __init__(
        self,
        matrix: Array,
        classes: Sequence[Any],
        row_counts: RowCounts,
        *,
        were_named: bool = True,
    ) -> None:
        self._matrix, self.row_counts = matrix, row_counts
        self.were_named = were_named  # If not, its classes are just those that occurred.
        squares = (math.nan,) * 4 if matrix.dtype.kind == "f" else None  # Σw² is not kept.
        self._items = {
            name: Confusion(tp=tp, fp=fp, fn=fn, tn=tn, squares=squares)
            for name, tp, fp, fn, tn in zip(classes, *_against_the_rest(matrix), strict=True)
        }

    @property
    def matrix(self) -> NDArray[Any]:
        """Counts or weights: `matrix[i, j]` is true class i predicted as class j."""
        self._matrix.flags.writeable = False  # Here, since a copy of an array is writable again.
        return self._matrix

    @property
    def classes(self) -> list[Any]:
        """The classes, in the order of the matrix."""
        return list(self._items)

    @property
    def accuracy(self) -> float:
        """The share of rows on the diagonal."""
        total = self._matrix.sum()
        if not total:
            warn_undefined("accuracy is undefined: there are no rows with any weight.")
            return math.nan
        return min(float(self._matrix.trace() / total), 1.0)

    def table(self) -> Any:
        """Return a `pyarrow.Table` with each class's counts, precision, recall and F1."""
        return self.class_table().to_arrow()

    def most_confused(self, n: int = 10) -> Any:
        """Return the `n` commonest errors, as a table of `label`, `predicted`, `count`, `share`.

        `share` is of the true class's rows.
        """
        truth, guess, counts, shares = self.commonest_errors(arguments.whole("n", n, 0))
        names = arrow_column(self.classes)
        label, predicted = (names.take(arrow_column(picks)) for picks in (truth, guess))
        return arrow_table(
            {"label": label, "predicted": predicted, "count": counts, "share": shares}
        )

    def to_dict(self) -> dict[str, Any]:
        """Return what `fastroc multiclass --predicted --json` prints."""
        return _text.document(self.summary())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ConfusionMatrix):
            return False
        return self.classes == other.classes and np.array_equal(self.matrix, other.matrix)

    def __repr__(self) -> str:
        accuracy = _text.rate(self.accuracy if self._matrix.any() else None)
        head = f"ConfusionMatrix({len(self):,} classes, {self.rows:,} rows, accuracy={accuracy})"
        return f"{head}\n{self.overview().to_text()}"

    # The parts of its summaries.

    def summary(self) -> dict[str, Any]:
        """Return the matrix, its accuracy, a row per class and the commonest errors."""
        return {
            **self.row_counts.to_dict(),
            "classes": self.classes,
            "matrix": self._matrix.tolist(),
            "accuracy": self.accuracy,
            "table": self.class_table().to_rows(),
            "most_confused": self.most_confused().to_pylist(),
        }

    def class_table(self) -> Table:
        """Return the rows of `table`."""
        return Table(
            [
                {
                    "class": Name(name),
                    "positives": Mass(one.positives),
                    **masses(one.counts),
                    **one.rates(*RATES),
                }
                for name, one in self.items()
            ]
        )

    def commonest_errors(self, most: int) -> tuple[Array, Array, Array, Array]:
        """Return their true and predicted classes by index, their counts, and their shares."""
        matrix = self._matrix
        truth, guess = np.nonzero(matrix)
        truth, guess = truth[truth != guess], guess[truth != guess]
        commonest = np.argsort(-matrix[truth, guess], kind="stable")[:most]
        truth, guess = truth[commonest], guess[commonest]
        return truth, guess, matrix[truth, guess], matrix[truth, guess] / matrix.sum(axis=1)[truth]

    def overview(self) -> Table:
        """Return the matrix or, of many classes, its first rows and columns."""
        names = _text.told_apart(self.classes[:WIDEST], 20)
        # The space keeps a class from taking the key of the corner or of the last column.
        header = ["true \\ predicted", *(f" {name}" for name in names)]
        rows: list[dict[str, Any]] = [
            dict(zip(header, [name, *map(Mass, counts[:WIDEST])], strict=True))
            for name, counts in zip(names, self._matrix, strict=False)
        ]
        if len(self) > WIDEST:
            rows = [row | {"…": "…"} for row in [*rows, dict.fromkeys(header, "…")]]
        return Table(rows)


class Multioutput(Keyed[Any, ConfusionMatrix], Scored):
    """A mapping from each output to its `ConfusionMatrix`."""

    _noun = "output"

    def __init__(self, matrices: Mapping[Any, ConfusionMatrix], wrong: float, right: float) -> None:
        self._items = dict(matrices)
        self.row_counts = self.first.row_counts
        self.wrong, self.right = wrong, right  # The mass of the rows with any error, and with none.

    @property
    def exact_match(self) -> float:
        """The share of rows in which every output is right."""
        return float(self.right / (self.right + self.wrong or math.nan))

    def table(self) -> Any:
        """Return a `pyarrow.Table` with each output's accuracy and macro-averaged metrics."""
        return self.overview().to_arrow()

    def to_dict(self) -> dict[str, Any]:
        """Return what `fastroc multioutput --json` prints."""
        return _text.document(
            {
                **self.row_counts.to_dict(),
                "exact_match": self.exact_match,
                "table": self.overview().to_rows(),
                "outputs": {name: matrix.summary() for name, matrix in self.items()},
            }
        )

    def overview(self) -> Table:
        """Return the rows of `table`."""
        rows = []
        for name, matrix in self.items():
            means = {
                rate: mean_of_defined([one.rate(rate) for one in matrix.values()]) for rate in RATES
            }
            rows.append(
                {"output": Name(name), "classes": len(matrix), "accuracy": matrix.accuracy, **means}
            )
        return Table(rows)

    def __repr__(self) -> str:
        match = _text.rate(self.exact_match)
        return f"Multioutput({len(self):,} outputs, {self.rows:,} rows, exact_match={match})"
