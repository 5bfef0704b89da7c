"""`ConfusionMatrix` and `Multioutput`: hard predictions of more than two classes."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastroc import _text
from fastroc._types import Array
from fastroc.columns.counts import RowCounts
from fastroc.columns.text.spellings import canonical
from fastroc.errors import warn_undefined
from fastroc.folds import arguments
from fastroc.folds.matrix_metrics import matrix_metric
from fastroc.results.base import Keyed, Scored
from fastroc.results.classes.averages import AVERAGES, averaged, mean_of_defined, warn_left_out
from fastroc.results.decisions.confusion import Confusion, added
from fastroc.results.table import Mass, Name, Table, arrow_column, arrow_table

RATES = ("precision", "recall", "f1")
WIDEST = 12  # A matrix of more classes is not printed whole.

_C = TypeVar("_C", bound=Confusion)


def _against_the_rest(matrix: Array) -> tuple[Array, ...]:
    """Return each class's tp, fp, fn and tn, by sums: subtraction would lose light weights."""
    fp, fn, tn = np.zeros((3, len(matrix)), matrix.dtype)
    for k, row in enumerate(matrix):
        others = np.zeros_like(row)  # The row's sum without each of its cells.
        others[1:] = row[:-1].cumsum()
        others[:-1] += row[:0:-1].cumsum()[::-1]
        mistaken = row.copy()
        fn[k] = others[k]
        mistaken[k] = others[k] = 0  # These rows are negatives of every class but their own.
        fp += mistaken
        tn += others
    return matrix.diagonal(), fp, fn, tn


def _mcc(classes: Sequence[Confusion]) -> float:
    """Return the correlation of one-hot labels with one-hot predictions (Gorodkin 2004)."""
    cells = [list(map(Fraction, one.cells)) for one in classes]
    together = sum(tp * tn - fp * fn for tp, fp, fn, tn in cells)
    of_labels = sum((tp + fn) * (fp + tn) for tp, fp, fn, tn in cells)
    of_guesses = sum((tp + fp) * (fn + tn) for tp, fp, fn, tn in cells)
    if not (of_labels and of_guesses):
        return math.nan
    return math.copysign(math.sqrt(together**2 / (of_labels * of_guesses)), together)


class EachClass(Keyed[Any, _C]):
    """A mapping from class to its confusion with the rest."""

    def metric(self, name: str, *, average: str | None = "macro") -> Any:
        """Return a matrix metric: "macro", "weighted" or "micro", or with None one per class.

        Each class is taken against the rest. Never predicting a class must not raise a score, so
        its precision then counts as 0. A class that has no rows, where that leaves the metric
        undefined, is left out with a warning.
        """
        matrix_metric(name)
        arguments.choice("average", average, (*AVERAGES, None))
        if average == "micro":
            return added(list(self.values())).metric(name)
        values = self.rates_of(name, to_average=average is not None)
        warn_left_out(name, values, self, average)
        return averaged(values, self, average)

    def rates_of(self, name: str, *, to_average: bool = True) -> Array:
        """Return each class's metric, without a warning. For an average, a failure counts as 0."""
        values = np.array([one.rate(name) for one in self.values()])
        if to_average and not matrix_metric(name).by_value:
            could_be_had = [bool(one.positives and one.negatives) for one in self.values()]
            values[np.isnan(values) & could_be_had] = 0
        return values


class ConfusionMatrix(EachClass[Confusion], Scored):
    """Rows by true class and predicted class. `[cls]` is one class's `Confusion` with the rest.

    An `ignored` class that is predicted has its column in the matrix, but is not one of the keys.
    """

    _noun = "class"

    def __init__(
        self,
        matrix: Array,
        classes: Sequence[Any],
        row_counts: RowCounts,
        ignored: Sequence[Any] = (),
        *,
        were_named: bool = True,
    ) -> None:
        self._matrix, self.row_counts = matrix, row_counts
        self.were_named = were_named  # If not, its classes are just those that occurred.
        squares = (math.nan,) * 4 if matrix.dtype.kind == "f" else None  # Σw² is not kept.
        self.every_class = [
            Confusion(tp=tp, fp=fp, fn=fn, tn=tn, squares=squares)
            for tp, fp, fn, tn in zip(*_against_the_rest(matrix), strict=True)
        ]
        self._classes = list(classes)
        spellings = {canonical(name, textual=True) for name in ignored}
        self._items = {
            name: one
            for name, one in zip(classes, self.every_class, strict=True)
            if one.positives or canonical(name, textual=True) not in spellings
        }
        self.ignored = [name for name in classes if name not in self._items]

    @property
    def matrix(self) -> NDArray[Any]:
        """Counts or weights: `matrix[i, j]` is true class i predicted as class j."""
        self._matrix.flags.writeable = False  # Here, since a copy of an array is writable again.
        return self._matrix

    @property
    def classes(self) -> list[Any]:
        """The classes, in the order of the matrix."""
        return list(self._classes)

    @property
    def accuracy(self) -> float:
        """The share of rows on the diagonal."""
        total = self._matrix.sum()
        if not total:
            warn_undefined("accuracy is undefined: there are no rows with any weight.")
            return math.nan
        return min(float(self._matrix.trace() / total), 1.0)

    def metric(self, name: str, *, average: str | None = "macro") -> Any:
        """Return a matrix metric: "macro", "weighted" or "micro", or with None one per class.

        "accuracy", "balanced_accuracy" and "mcc" are those of the whole matrix, with any average.
        Any other takes each class against the rest, and a class that is never predicted has the
        precision 0 in an average.
        """
        arguments.choice("average", average, (*AVERAGES, None))
        if average is None or name not in ("accuracy", "balanced_accuracy", "mcc"):
            return super().metric(name, average=average)
        if name == "accuracy":
            return self.accuracy
        recalls = self.rates_of("recall")
        value = _mcc(self.every_class) if name == "mcc" else mean_of_defined(recalls)
        if math.isnan(value):
            warn_undefined(f"{name} is undefined: the labels, or the predictions, never vary.")
        return value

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

    def to_dict(self, *, flat: bool = False) -> dict[str, Any]:
        """Return what `fastroc multiclass --predicted --json` prints."""
        return _text.document(self.summary(), flat=flat)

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
            "accuracy": self.accuracy if self._matrix.any() else math.nan,
            "table": self.class_table().to_rows(),
            "most_confused": self.most_confused().to_pylist(),
        }

    def class_table(self) -> Table:
        """Return the rows of `table`."""
        rows = []
        for name, one in self.items():
            rows.append({"class": Name(name), "positives": Mass(one.positives), **one.row(*RATES)})
        return Table(rows)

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
        if len(self._classes) > WIDEST:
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

    def to_dict(self, *, flat: bool = False) -> dict[str, Any]:
        """Return what `fastroc multioutput --json` prints."""
        return _text.document(
            {
                **self.row_counts.to_dict(),
                "exact_match": self.exact_match,
                "table": self.overview().to_rows(),
                "outputs": {name: matrix.summary() for name, matrix in self.items()},
            },
            flat=flat,
        )

    def overview(self) -> Table:
        """Return the rows of `table`."""
        rows = []
        for name, matrix in self.items():
            means = {rate: mean_of_defined(matrix.rates_of(rate)) for rate in RATES}
            rows.append(
                {"output": Name(name), "classes": len(matrix), "accuracy": matrix.accuracy, **means}
            )
        return Table(rows)

    def __repr__(self) -> str:
        match = _text.rate(self.exact_match)
        return f"Multioutput({len(self):,} outputs, {self.rows:,} rows, exact_match={match})"
