"""The requirements of a gate. They are parsed, never evaluated as code."""

import math
import operator
import re
from dataclasses import dataclass
from typing import Any

from fastroc._text import quoted
from fastroc.errors import InputError
from fastroc.folds.curve_metric import both_classes
from fastroc.folds.estimates import Estimate
from fastroc.folds.evidence import under_one_row
from fastroc.folds.matrix_metrics import CELLS, is_matrix_metric, matrix_metric
from fastroc.folds.metrics import curve_metric
from fastroc.gate.evidence import Evidence
from fastroc.results.curve import Curve
from fastroc.results.differences import metric_gap, paired_queries, paired_test, unpaired_interval
from fastroc.results.measuring import estimates, interval_queries
from fastroc.results.rows.kept import Wanted

_OPERATORS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_JOIN_COUNTS = ("unmatched", "unused", "filled")  # A slice does not count its own.
COUNTS = ("rows", "dropped", "positives", "negatives", *_JOIN_COUNTS)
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
    of_rule: bool = False  # Whether its metric is a matrix metric, under the rule.

    @classmethod
    def parse(cls, text: str, *, has_baseline: bool, has_rule: bool) -> "Requirement":
        """Read a requirement, refusing one that the other flags leave no way to measure."""
        match = _FORM.fullmatch(text) if isinstance(text, str) else None
        if match is None:
            raise InputError(
                f"Cannot read the requirement {quoted(text)}. Write a metric, one of >= <= > <, "
                "and a number, as in 'auc >= 0.8', 'auc.low >= 0.78' or 'delta.auc >= 0'."
            )
        delta, metric, end, op, bound = match.groups()
        of_rule = has_rule and is_matrix_metric(metric)
        if not of_rule and (metric not in COUNTS or delta or end):
            curve_metric(metric)  # Refuses a name that is unknown.
        problem = None
        if of_rule and (delta or (end and not matrix_metric(metric).share)):
            problem = f"cannot be measured under a rule. Write {metric}@threshold= with its number"
        elif delta and not has_baseline:
            problem = "compares with a baseline. Name it with baseline= (--baseline)"
        elif end and not of_rule and not curve_metric(metric).has_interval:
            problem = f"needs an interval, but {curve_metric(metric).not_redrawn}"
        if problem:
            raise InputError(f"The requirement {quoted(text)} {problem}.")
        return cls(text.strip(), bool(delta), metric, end, op, float(bound), of_rule)

    @property
    def is_paired(self) -> bool:
        """Whether it needs a test of the difference."""
        return self.delta and self.end is not None

    @property
    def is_for_slices(self) -> bool:
        """Whether it can be measured in a slice."""
        return self.metric not in _JOIN_COUNTS

    @property
    def needs_positives(self) -> bool:
        """Whether few positives make it noisy. They do not touch a count, or a rate such as fpr."""
        if self.metric in COUNTS:
            return False
        metric = matrix_metric(self.metric) if self.of_rule else curve_metric(self.metric).of_cells
        if metric is None or metric.share is None:
            return True
        hits, misses = metric.share  # A share that counts true negatives rests mostly on negatives.
        return CELLS.index("tn") not in (*hits, *misses)

    def measure(self, evidence: Evidence, level: float) -> tuple[float, str | None]:
        """Return the measured value and, if that is NaN, why."""
        found = self._estimate(evidence, level if self.end else None)
        value = {None: found.value, "low": found.low, "high": found.high}[self.end]
        if value is None or math.isnan(value):
            return math.nan, found.why_undefined
        return value, None

    def queries(self, evidence: Evidence) -> Wanted:
        """Return what measuring it will ask of any kept rows."""
        if self.end is None:
            return []
        if self.of_rule and evidence.under_rule:
            return evidence.under_rule.rule_queries()
        curves = [evidence.curve]
        if self.delta and evidence.baseline is not None:
            if evidence.is_paired:
                return paired_queries(evidence.curve, evidence.baseline, [self.metric])
            curves.append(evidence.baseline)
        return [wanted for curve in curves for wanted in interval_queries(curve, [self.metric])]

    def holds(self, value: float) -> bool:
        """Say whether a value passes. NaN never does."""
        return bool(_OPERATORS[self.op](value, self.bound))

    def _estimate(self, evidence: Evidence, level: float | None) -> Estimate:
        curve, baseline = evidence.curve, evidence.baseline
        if self.of_rule and evidence.under_rule:
            return evidence.under_rule.estimate(self.metric, level)
        if self.metric in COUNTS:
            return Estimate(getattr(curve, self.metric))
        if self.delta and baseline is None:
            return _undefined("the baseline has no such slice")
        if why := self._why_meaningless(curve):
            return _undefined(why)
        if self.op in (">", ">=") and (why := curve_metric(self.metric).flatters(curve.tally)):
            return _undefined(why)
        if not self.delta or baseline is None:
            return estimates(curve, [self.metric], level)[self.metric]
        if why := self._why_meaningless(baseline):
            return _undefined(f"in the baseline, {why}")
        if level is None:
            return metric_gap(curve, baseline, self.metric)
        if evidence.is_paired:
            return paired_test(curve, baseline, self.metric, level).estimate
        return unpaired_interval(curve, baseline, self.metric, level)

    def _why_meaningless(self, curve: Curve) -> str | None:
        """Say why a value proves nothing: its rate is under one row, or a class is missing.

        Average precision, for one, is 1 without negatives. A fixed threshold needs only one class.
        """
        metric = curve_metric(self.metric)
        if metric.threshold is not None:
            return None
        if unresolved := under_one_row(curve.tally, metric):
            return f"it {unresolved}"
        return both_classes(curve.tally)


def _undefined(why: str) -> Estimate:
    return Estimate(math.nan, why_undefined=why)


def parse_requirements(texts: Any, *, has_baseline: bool, has_rule: bool) -> list[Requirement]:
    """Read one requirement or several, before any data is read."""
    texts = list(texts) if hasattr(texts, "__iter__") and not isinstance(texts, str) else [texts]
    if not texts:
        raise InputError("A gate needs at least one requirement, such as 'auc >= 0.8'.")
    return [Requirement.parse(text, has_baseline=has_baseline, has_rule=has_rule) for text in texts]
