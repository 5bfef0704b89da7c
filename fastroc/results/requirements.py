"""The requirements of a gate. They are parsed, never evaluated as code."""

import math
import operator
import re
from dataclasses import dataclass
from typing import Any

from fastroc._text import quoted
from fastroc.errors import InputError
from fastroc.folds.arguments import WEIGHT_NOISE
from fastroc.folds.estimates import measure
from fastroc.folds.intervals import Interval
from fastroc.folds.metrics import both_classes, curve_metric
from fastroc.results.comparison import why_untested
from fastroc.results.curve_state import CurveState

_OPERATORS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
COUNTS = ("rows", "dropped", "positives", "negatives")
_FORM = re.compile(
    r"\s*(delta\.)?([^<>\s]+?)(?:\.(low|high))?\s*(>=|<=|>|<)\s*"
    r"([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?)\s*"
)


@dataclass(frozen=True)
class Requirement:
    """`[delta.]metric[.low|.high] op number`."""

    text: str
    delta: bool
    metric: str
    end: str | None
    op: str
    bound: float

    @classmethod
    def parse(cls, text: str, *, baseline: bool, clustered: bool) -> "Requirement":
        """Read a requirement, refusing one that the other flags leave no way to measure."""
        match = _FORM.fullmatch(text) if isinstance(text, str) else None
        if match is None:
            raise InputError(
                f"Cannot read the requirement {quoted(text)}. Write a metric, one of >= <= > <, "
                "and a number, as in 'auc >= 0.8', 'auc.low >= 0.78' or 'delta.auc >= 0'."
            )
        delta, metric, end, op, bound = match.groups()
        if metric not in COUNTS or delta or end:
            curve_metric(metric)
        problem = None
        if delta and not baseline:
            problem = "compares with a baseline. Name it with baseline= (--baseline)"
        elif delta and end and metric != "auc":
            problem = "needs a paired interval, which only auc has. Use delta.auc.low"
        elif end and not delta and clustered:
            problem = (
                "would ignore cluster= (--cluster), which applies to delta.auc intervals alone"
            )
        if problem:
            raise InputError(f"The requirement {quoted(text)} {problem}.")
        return cls(text.strip(), bool(delta), metric, end, op, float(bound))

    @property
    def is_paired(self) -> bool:
        """Whether it needs the paired test."""
        return self.delta and self.end is not None

    def measure(
        self, curve: CurveState, baseline: CurveState | None, paired: Interval | None, level: float
    ) -> tuple[float, str | None]:
        """Return the measured value and, if that is NaN, why."""
        if self.metric in COUNTS:
            counts = curve.description.rows, curve.description.dropped, *curve.totals
            return counts[COUNTS.index(self.metric)], None
        if curve_metric(self.metric).threshold is None and (lack := both_classes(curve.tally)):
            return math.nan, lack  # Average precision is 1 without negatives, but shows nothing.
        if self.delta and self.end and paired:
            value = getattr(paired, self.end)
            return value, why_untested(paired) if math.isnan(value) else None
        name = f"{self.metric}_{self.end}" if self.end else self.metric
        values, reasons = measure(curve.tally, [self.metric], level if self.end else None)
        if not (self.delta and baseline):
            return values[name], reasons.get(name)
        theirs, their_reasons = measure(baseline.tally, [self.metric], None)
        change = values[name] - theirs[name]
        if abs(change) < WEIGHT_NOISE and (curve.tally.weighted or name == "average_precision"):
            change = 0.0  # Equal models, summed in different orders.
        return change, (reasons | their_reasons).get(name)

    def holds(self, value: float) -> bool:
        """Say whether a value passes. NaN never does."""
        return bool(_OPERATORS[self.op](value, self.bound))


def parse_requirements(texts: Any, *, baseline: bool, clustered: bool) -> list[Requirement]:
    """Read one requirement or several, before any data is read."""
    texts = list(texts) if hasattr(texts, "__iter__") and not isinstance(texts, str) else [texts]
    if not texts:
        raise InputError("A gate needs at least one requirement, such as 'auc >= 0.8'.")
    found = [Requirement.parse(text, baseline=baseline, clustered=clustered) for text in texts]
    if clustered and not any(requirement.is_paired for requirement in found):
        raise InputError(
            "cluster= (--cluster) applies to delta.auc.low and delta.auc.high. Require one."
        )
    return found
