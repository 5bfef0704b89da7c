"""`Confusion` and `OperatingPoint`: four counts, and every metric of them."""

import math
from dataclasses import dataclass, field
from typing import Any

from fastroc import _text
from fastroc.errors import warn_undefined
from fastroc.folds.arguments import Costs, amount
from fastroc.folds.metrics import MatrixMetric, matrix_metric, why_undefined
from fastroc.results.rule import Rule, Step


def _named(name: str, doc: str) -> Any:
    return property(lambda self: self.metric(name), doc=doc)


@dataclass(frozen=True, kw_only=True, repr=False)
class Confusion:
    """A binary confusion matrix: counts, or sums of weights.

    A metric whose denominator is zero is NaN, with an `UndefinedMetricWarning`. `dropped`
    counts the rows that `missing="drop"` left out.
    """

    tp: float
    fp: float
    fn: float
    tn: float
    dropped: int = field(default=0, compare=False)

    def __post_init__(self) -> None:
        for name in ("tp", "fp", "fn", "tn"):
            object.__setattr__(self, name, amount(name, getattr(self, name)))

    accuracy = _named("accuracy", "(tp + tn) / all.")
    balanced_accuracy = _named("balanced_accuracy", "The mean of recall and specificity.")
    precision = _named("precision", "tp / (tp + fp).")
    recall = _named("recall", "tp / (tp + fn).")
    tpr = _named("tpr", "The same as recall.")
    fpr = _named("fpr", "fp / (fp + tn).")
    specificity = _named("specificity", "tn / (fp + tn).")
    npv = _named("npv", "tn / (tn + fn).")
    f1 = _named("f1", "The harmonic mean of precision and recall.")
    f2 = _named("f2", "F-beta with recall counting twice as much as precision.")
    mcc = _named("mcc", "Matthews' correlation coefficient.")
    youden = _named("youden", "tpr - fpr.")
    corner_distance = _named("corner_distance", "The distance to fpr 0, tpr 1; less is better.")

    @property
    def positives(self) -> float:
        """tp + fn."""
        return self.tp + self.fn

    @property
    def negatives(self) -> float:
        """fp + tn."""
        return self.fp + self.tn

    def metric(self, name: str) -> float:
        """Return a named metric, such as "mcc" or "f0.5"."""
        return self._checked(matrix_metric(name))

    def cost(self, *, cost_fp: float, cost_fn: float, prevalence: float | None = None) -> float:
        """Return the expected cost per row. `prevalence` replaces the share of positives."""
        return self._checked(Costs(cost_fp, cost_fn, prevalence).metric)

    @property
    def _cells(self) -> tuple[float, float, float, float]:
        return self.tp, self.fp, self.fn, self.tn

    def _quiet(self, name: str) -> float:
        return matrix_metric(name).value(*self._cells)

    def _reason(self) -> str:
        flagged = "every row is flagged" if self.tp + self.fp else "nothing is flagged"
        return why_undefined(self.positives, self.negatives, flagged)

    def _checked(self, metric: MatrixMetric) -> float:
        value = metric.value(*self._cells)
        if math.isnan(value):
            warn_undefined(f"{metric.name} is undefined: {self._reason()}.")
        return value

    def _summary(self) -> str:
        cells = zip(("tp", "fp", "fn", "tn"), self._cells, strict=True)
        counts = [f"{name}={_text.mass(value).replace(',', '_')}" for name, value in cells]
        rates = [f"{name}={_text.rate(self._quiet(name))}" for name in ("tpr", "fpr", "precision")]
        return ", ".join(counts + rates + [f"dropped={self.dropped}"] * bool(self.dropped))

    def __repr__(self) -> str:
        return f"Confusion({self._summary()})"


@dataclass(frozen=True, kw_only=True, repr=False)
class OperatingPoint(Confusion):
    """The confusion matrix of flagging `score >= threshold`. A threshold of None flags nothing."""

    threshold: float | None
    model: str | None = field(default=None, compare=False)
    # Tells apart models that have the same name.
    _curve: int | None = field(default=None, compare=False)

    @property
    def rule(self) -> Rule:
        """The rule that applies this threshold to new scores."""
        return Rule((Step.of(self),), None, self._quiet("fpr"), self._quiet("tpr"))

    def __repr__(self) -> str:
        head = f"model={self.model!r}, threshold={self.threshold!r}"
        return f"{type(self).__name__}({head}, {self._summary()})"
