"""The table of a confusion matrix's metrics."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from fastroc._text import quoted, suggestion
from fastroc.errors import InputError

CELLS = ("tp", "fp", "fn", "tn")


@dataclass(frozen=True)
class MatrixMetric:
    """A function of (tp, fp, fn, tn) that no gain of tp, and no loss of fp, makes worse.

    The formula takes arrays and fractions alike. To keep it rational, a `squared` one gives the
    metric's square, with its sign. A `difference` can be near zero by cancellation. A
    `share` of rows names the cells that count towards it, and those that count against. One that
    goes `by_value` makes its cells from those of the rows and those of their value.
    """

    name: str
    formula: Callable[[Any, Any, Any, Any], Any]
    lower_is_better: bool = False
    squared: bool = False
    difference: bool = False
    share: tuple[Sequence[int], Sequence[int]] | None = None
    by_value: Callable[[Sequence[Any], Sequence[Any]], Sequence[Any]] | None = None
    most: float = 1  # The greatest value that it can take.

    def __reduce__(self) -> tuple[Any, ...]:
        # The table's formulas are local functions, which do not pickle. Their names do.
        if _BY_NAME.get(self.name) is self or _F_BETA.fullmatch(self.name):
            return matrix_metric, (self.name,)
        return MatrixMetric, tuple(vars(self).values())

    @property
    def span(self) -> tuple[float, float]:
        """The values that it can take."""
        return -self.most if self.difference else 0, self.most

    def cells(self, rows: Sequence[Any], value: Sequence[Any] | None) -> Sequence[Any]:
        """Return the cells that the formula takes."""
        if self.by_value is None:
            return rows
        if value is None:
            raise InputError(
                f"This {self.name} needs what each positive is worth. Score the rows with value= "
                "(--value)."
            )
        return self.by_value(rows, value)

    def exact(self, tp: float, fp: float, fn: float, tn: float) -> Fraction | None:
        """Return the formula's exact value, or None where it is undefined."""
        try:
            return Fraction(self.formula(*map(Fraction, (tp, fp, fn, tn))))
        except ZeroDivisionError:
            return None

    def value(self, tp: float, fp: float, fn: float, tn: float) -> float:
        """Return the metric, or NaN where it is undefined."""
        exact = self.exact(tp, fp, fn, tn)
        if exact is None:
            return math.nan
        return math.copysign(math.sqrt(abs(exact)), exact) if self.squared else float(exact)


def _f_beta(name: str, beta: Fraction) -> MatrixMetric:
    a, b = (beta * beta).as_integer_ratio()
    return MatrixMetric(
        name, lambda tp, fp, fn, tn: (a + b) * tp / ((a + b) * tp + a * fn + b * fp)
    )


def _mcc_squared(tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
    gap = tp * tn - fp * fn
    return gap / ((tp + fp) * (tn + fn)) * (abs(gap) / ((tp + fn) * (tn + fp)))


def _lift(tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
    return tp / (tp + fp) * ((tp + fp + fn + tn) / (tp + fn))


def _share(name: str, hits: str, misses: str, *, lower_is_better: bool = False) -> MatrixMetric:
    counted, rest = ([CELLS.index(cell) for cell in side.split()] for side in (hits, misses))

    def formula(*cells: Any) -> Any:
        part = sum(cells[k] for k in counted)
        return part / (part + sum(cells[k] for k in rest))

    return MatrixMetric(name, formula, lower_is_better, share=(counted, rest))


_RECALL, _FPR = _share("recall", "tp", "fn"), _share("fpr", "fp", "tn", lower_is_better=True)
_tpr, _fpr = _RECALL.formula, _FPR.formula

_LISTED = {
    metric.name: metric
    for metric in (
        _share("accuracy", "tp tn", "fp fn"),
        MatrixMetric("balanced_accuracy", lambda *c: (_tpr(*c) + 1 - _fpr(*c)) / 2),
        _share("precision", "tp", "fp"),
        _RECALL,
        replace(_RECALL, name="tpr"),
        _FPR,
        _share("specificity", "tn", "fp"),
        _share("npv", "tn", "fn"),
        _f_beta("f1", Fraction(1)),
        MatrixMetric("mcc", _mcc_squared, squared=True, difference=True),
        MatrixMetric("youden", lambda *c: _tpr(*c) - _fpr(*c), difference=True),
        MatrixMetric(
            "corner_distance",
            lambda tp, fp, fn, tn: (fp / (fp + tn)) ** 2 + (fn / (tp + fn)) ** 2,
            lower_is_better=True,
            squared=True,
            most=math.sqrt(2),
        ),
    )
}
# Summaries list the metrics above. These can be asked for too.
ALIASES = {"sensitivity": "recall", "tnr": "specificity", "ppv": "precision", "dice": "f1"}
_BY_NAME = {
    **_LISTED,
    **{alias: replace(_LISTED[name], name=alias) for alias, name in ALIASES.items()},
    "fnr": _share("fnr", "fn", "tp", lower_is_better=True),
    "flagged_rate": _share("flagged_rate", "tp fp", "fn tn", lower_is_better=True),
    "iou": _share("iou", "tp", "fp fn"),
    "lift": MatrixMetric("lift", _lift, most=math.inf),
    "value_recall": replace(
        _RECALL, name="value_recall", by_value=lambda c, value: (value[0], c[1], value[2], c[3])
    ),
}

_F_BETA = re.compile(r"f(\d{1,6}(\.\d{1,12})?|\.\d{1,12})")

MATRIX_METRICS = (*_LISTED, "f<beta>")
NO_VALUES = "the rows were scored without value= (--value)"


def is_matrix_metric(name: str) -> bool:
    """Say whether a name looks like one of these."""
    return name in _BY_NAME or bool(_F_BETA.fullmatch(name))


def matrix_metric(name: str) -> MatrixMetric:
    """Look up a metric of a confusion matrix."""
    if isinstance(name, str):
        if name in _BY_NAME:
            return _BY_NAME[name]
        if (match := _F_BETA.fullmatch(name)) and float(match[1]) > 0:
            return _f_beta(name, Fraction(match[1]))
    raise InputError(
        f"Unknown metric {quoted(name)}.{suggestion(str(name), _BY_NAME)} "
        f"The metrics of a confusion matrix are {', '.join(MATRIX_METRICS)}."
    )


def why_undefined(positives: float, negatives: float, otherwise: str) -> str:
    """Give the reason for a NaN: a missing class if there is one."""
    if positives and negatives:
        return otherwise
    if positives or negatives:
        return f"there are no {'negatives' if positives else 'positives'}"
    return "there are no rows with any weight"
