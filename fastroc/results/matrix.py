"""`ConfusionMatrix` and `Multioutput`: hard predictions of more than two classes."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastroc import _text
from fastroc._public import public
from fastroc._types import Array
from fastroc.columns.repairs import Repairs
from fastroc.errors import warn_undefined
from fastroc.folds import arguments
from fastroc.folds.matrix_metrics import matrix_metric
from fastroc.results.base import FromRows, Keyed, OnSameRows, Result, repaired, repairs_of
from fastroc.results.confusion import Confusion, added, counts_of, rates_of, weighed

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
        values = np.array([rates_of(one, name)[name] for one in self.values()])
        warn_left_out(name, list(self), values, averaged=average is not None)
        support = [one.positives for one in self.values()] if average == "weighted" else None
        return values if average is None else mean_of_defined(values, support)


@public
class ConfusionMatrix(EachClass[Confusion], Result[bool], FromRows):
    """Rows by true class and predicted class. `[cls]` is one class's `Confusion` with the rest."""

    _noun = "class"

    def __init__(
        self,
        matrix: Array,
        classes: Sequence[Any],
        rows: int,
        dropped: int,
        repairs: Repairs = None,
        *,
        fixed: bool = True,
    ) -> None:
        """Its state is whether the classes are `fixed`, or else just those that occurred."""
        self._state = fixed
        repaired(self, repairs)
        matrix.flags.writeable = False
        self._matrix, self._rows, self._dropped = matrix, rows, dropped
        unknown = (math.nan,) * 4 if matrix.dtype.kind == "f" else None
        self._items = {
            name: weighed(Confusion(tp=tp, fp=fp, fn=fn, tn=tn), unknown)
            for name, tp, fp, fn, tn in zip(classes, *_against_the_rest(matrix), strict=True)
        }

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

    def table(self) -> Any:
        """Return a `pyarrow.Table` with each class's counts, precision, recall and F1."""
        from fastroc.results.tables import from_rows

        return from_rows(class_rows(self))

    def most_confused(self, n: int = 10) -> Any:
        """Return the `n` commonest errors, as a table of `label`, `predicted`, `count`, `share`.

        `share` is of the true class's rows.
        """
        from fastroc.results.tables import column, from_columns

        truth, guess, counts, shares = commonest_errors(self, arguments.whole("n", n, 0))
        names = column(self.classes)
        label, predicted = (names.take(column(picks)) for picks in (truth, guess))
        return from_columns(
            {"label": label, "predicted": predicted, "count": counts, "share": shares}
        )

    def to_dict(self) -> dict[str, Any]:
        """Return what `fastroc multiclass --predicted --json` prints."""
        return _text.document(matrix_summary(self))

    def __getstate__(self) -> dict[str, Any]:
        counts = {"rows": self._rows, "dropped": self._dropped, "repairs": repairs_of(self)}
        return {"matrix": self._matrix, "classes": self.classes, **counts, "fixed": self._state}

    def __setstate__(self, state: dict[str, Any]) -> None:
        ConfusionMatrix.__init__(self, **state)

    def __eq__(self, other: object) -> bool:
        same_kind = isinstance(other, ConfusionMatrix) and self.classes == other.classes
        return same_kind and np.array_equal(self._matrix, getattr(other, "matrix", ()))

    def __repr__(self) -> str:
        accuracy = _text.rate(self.accuracy if self._matrix.any() else None)
        head = f"ConfusionMatrix({len(self):,} classes, {self.rows:,} rows, accuracy={accuracy})"
        return "\n".join([head, *_text.aligned(*_text.table_cells(self._rows_shown()))])

    def _rows_shown(self) -> list[dict[str, Any]]:
        """Of many classes, the first rows and columns."""
        names, more = _text.told_apart(self.classes[:WIDEST], 20), ["…"] * (len(self) > WIDEST)
        lines = [
            [n, *map(_text.mass, row[:WIDEST]), *more]
            for n, row in zip(names, self._matrix, strict=False)
        ]
        header = ["true \\ predicted", *(f" {name}" for name in names), *more]
        return [
            dict(zip(header, line, strict=True))
            for line in lines + [more * len(header)] * len(more)
        ]


@public
class Multioutput(OnSameRows[Any, ConfusionMatrix], Result[tuple[float, float]]):
    """A mapping from each output to its `ConfusionMatrix`."""

    _noun = "output"

    def __init__(self, matrices: Mapping[Any, ConfusionMatrix], wrong: float, right: float) -> None:
        """Its state is the mass of the rows with any error, and with none."""
        self._items, self._state = dict(matrices), (wrong, right)

    @property
    def exact_match(self) -> float:
        """The share of rows in which every output is right."""
        wrong, right = self._state
        return float(right / (right + wrong or math.nan))

    def table(self) -> Any:
        """Return a `pyarrow.Table` with each output's accuracy and macro-averaged metrics."""
        from fastroc.results.tables import from_rows

        return from_rows(output_rows(self))

    def to_dict(self) -> dict[str, Any]:
        """Return what `fastroc multioutput --json` prints."""
        counts = {
            "rows": self.rows,
            "dropped": self.dropped,
            **repairs_of(self),
            "exact_match": self.exact_match,
        }
        outputs = {name: matrix_summary(matrix) for name, matrix in self.items()}
        return _text.document(counts | {"table": output_rows(self), "outputs": outputs})

    def _rows_shown(self) -> list[dict[str, Any]]:
        return output_rows(self)

    def __repr__(self) -> str:
        match = _text.rate(self.exact_match)
        return f"Multioutput({len(self):,} outputs, {self.rows:,} rows, exact_match={match})"


def matrix_summary(matrix: ConfusionMatrix) -> dict[str, Any]:
    """Return the matrix, its accuracy, a row per class and the commonest errors."""
    return {
        "rows": matrix.rows,
        "dropped": matrix.dropped,
        **repairs_of(matrix),
        "classes": matrix.classes,
        "matrix": matrix.matrix.tolist(),
        "accuracy": matrix.accuracy,
        "table": class_rows(matrix),
        "most_confused": matrix.most_confused().to_pylist(),
    }


def class_rows(matrix: ConfusionMatrix) -> list[dict[str, Any]]:
    """Return each class's counts and rates."""
    return [
        {"class": name, "positives": one.positives, **counts_of(one), **rates_of(one, *RATES)}
        for name, one in matrix.items()
    ]


def output_rows(result: Multioutput) -> list[dict[str, Any]]:
    """Return each output's accuracy and macro-averaged rates."""
    rows = []
    for name, matrix in result.items():
        rates = [rates_of(one, *RATES) for one in matrix.values()]
        means = {rate: mean_of_defined([own[rate] for own in rates]) for rate in RATES}
        rows.append({"output": name, "classes": len(matrix), "accuracy": matrix.accuracy, **means})
    return rows


def commonest_errors(matrix: ConfusionMatrix, most: int) -> tuple[Array, Array, Array, Array]:
    """Return their true and predicted classes by index, counts, and shares of the true class."""
    table = matrix.matrix
    truth, guess = np.nonzero(table)
    truth, guess = truth[truth != guess], guess[truth != guess]
    order = np.argsort(-table[truth, guess], kind="stable")[:most]
    truth, guess = truth[order], guess[order]
    return truth, guess, table[truth, guess], table[truth, guess] / table.sum(axis=1)[truth]
