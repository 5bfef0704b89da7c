"""The requirements of a gate. They are parsed, never evaluated as code."""

import math
import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from fastroc._text import quoted
from fastroc.errors import InputError
from fastroc.folds.arguments import WEIGHT_NOISE
from fastroc.folds.estimates import measure
from fastroc.folds.intervals import Interval, share_interval
from fastroc.folds.matrix_metrics import is_matrix_metric, matrix_metric
from fastroc.folds.metrics import both_classes, curve_metric
from fastroc.results.comparison import unpaired, why_untested
from fastroc.results.confusion import rates_of, reason_at, split_of
from fastroc.results.curve_state import CurveState
from fastroc.results.rule import Rule
from fastroc.results.ruled import under

_OPERATORS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
COUNTS = ("rows", "dropped", "positives", "negatives")
_FORM = re.compile(
    r"\s*(delta\.)?([^<>\s]+?)(?:\.(low|high))?\s*(>=|<=|>|<)\s*"
    r"([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?)\s*"
)


class Evidence(NamedTuple):
    """What a gate has of all the rows, or of a slice. Unless `paired`, the baseline's differ."""

    curve: CurveState
    baseline: CurveState | None
    paired: Interval | None
    rule: Rule | None
    ruled: Mapping[str | None, CurveState]  # The curves of the rule's models.


@dataclass(frozen=True)
class Requirement:
    """`[delta.]metric[.low|.high] op number`."""

    text: str
    delta: bool
    metric: str
    end: str | None
    op: str
    bound: float
    of_rule: bool = False  # Whether its metric is a matrix metric, under the rule.

    @classmethod
    def parse(cls, text: str, *, baseline: bool, clustered: bool, ruled: bool) -> "Requirement":
        """Read a requirement, refusing one that the other flags leave no way to measure."""
        match = _FORM.fullmatch(text) if isinstance(text, str) else None
        if match is None:
            raise InputError(
                f"Cannot read the requirement {quoted(text)}. Write a metric, one of >= <= > <, "
                "and a number, as in 'auc >= 0.8', 'auc.low >= 0.78' or 'delta.auc >= 0'."
            )
        delta, metric, end, op, bound = match.groups()
        of_rule = ruled and is_matrix_metric(metric)
        if not of_rule and (metric not in COUNTS or delta or end):
            curve_metric(metric)
        problem = None
        if of_rule and (delta or (end and not matrix_metric(metric).share)):
            problem = f"cannot be measured under a rule. Write {metric}@threshold= with its number"
        elif delta and not baseline:
            problem = "compares with a baseline. Name it with baseline= (--baseline)"
        elif delta and end and metric != "auc":
            problem = "needs a paired interval, which only auc has. Use delta.auc.low"
        elif end and not delta and clustered:
            problem = (
                "would ignore cluster= (--cluster), which applies to delta.auc intervals alone"
            )
        if problem:
            raise InputError(f"The requirement {quoted(text)} {problem}.")
        return cls(text.strip(), bool(delta), metric, end, op, float(bound), of_rule)

    @property
    def is_paired(self) -> bool:
        """Whether it needs a test of the difference."""
        return self.delta and self.end is not None

    def measure(self, evidence: Evidence, level: float) -> tuple[float, str | None]:
        """Return the measured value and, if that is NaN, why."""
        curve, baseline, paired, rule, ruled = evidence
        if self.of_rule and rule:
            point, metric = under(rule, ruled), matrix_metric(self.metric)
            value = rates_of(point, self.metric)[self.metric]
            if self.end:
                value = getattr(share_interval(metric, split_of(point), level), self.end)
            return value, reason_at(point, metric) if math.isnan(value) else None
        if self.delta and baseline is None:
            return math.nan, "the baseline has no such slice"
        if self.metric in COUNTS:
            counts = curve.description.rows, curve.description.dropped, *curve.totals
            return counts[COUNTS.index(self.metric)], None
        # Average precision is 1 without negatives, but shows nothing.
        if curve_metric(self.metric).threshold is None:
            if lack := both_classes(curve.tally):
                return math.nan, lack
            if self.delta and baseline and (lack := both_classes(baseline.tally)):
                return math.nan, f"in the baseline, {lack}"
        if self.delta and self.end and baseline:
            paired = paired or unpaired(curve, baseline, level).difference
            value = getattr(paired, self.end)
            return value, why_untested(paired) if math.isnan(value) else None
        name = f"{self.metric}_{self.end}" if self.end else self.metric
        values, reasons = measure(curve.tally, [self.metric], level if self.end else None)
        if not (self.delta and baseline):
            return values[name], reasons.get(name)
        theirs, their_reasons = measure(baseline.tally, [self.metric], None)
        change = values[name] - theirs[name]
        is_summed = name == "average_precision" or curve_metric(name).not_redrawn
        if abs(change) < WEIGHT_NOISE and (curve.tally.weighted or is_summed):
            change = 0.0  # Equal models, summed in different orders.
        return change, (reasons | their_reasons).get(name)

    def holds(self, value: float) -> bool:
        """Say whether a value passes. NaN never does."""
        return bool(_OPERATORS[self.op](value, self.bound))


def parse_requirements(
    texts: Any, *, baseline: bool, clustered: bool, ruled: bool
) -> list[Requirement]:
    """Read one requirement or several, before any data is read."""
    texts = list(texts) if hasattr(texts, "__iter__") and not isinstance(texts, str) else [texts]
    if not texts:
        raise InputError("A gate needs at least one requirement, such as 'auc >= 0.8'.")
    found = [
        Requirement.parse(text, baseline=baseline, clustered=clustered, ruled=ruled)
        for text in texts
    ]
    if clustered and not any(requirement.is_paired for requirement in found):
        raise InputError(
            "cluster= (--cluster) applies to delta.auc.low and delta.auc.high. Require one."
        )
    return found
