"""`Confusion` and `OperatingPoint`: four counts, and every metric of them."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from fastroc import _text
from fastroc._public import public
from fastroc.columns.repairs import together
from fastroc.errors import InputError, warn_undefined
from fastroc.folds.arguments import Costs, amount, proportion
from fastroc.folds.intervals import Interval, share_interval
from fastroc.folds.matrix_metrics import (
    CELLS,
    MATRIX_NAMES,
    NO_VALUES,
    MatrixMetric,
    matrix_metric,
    why_undefined,
)
from fastroc.folds.thresholds import Split
from fastroc.results.base import FromRows, repaired, repairs_of
from fastroc.results.rule import Rule, Step

_C = TypeVar("_C", bound="Confusion")

# Notes that are no fields, since users build and compare confusions by their counts alone.
_POSITIVE, _ROWS, _SQUARES, _COSTS = "_positive", "_rows_scored", "_squares", "_costs"
_VALUE, _EXPECTED = "_value", "_expected"

LONE_SWEEP = "sweep"  # The model of a sweep that has no name.


def _named(name: str, doc: str) -> Any:
    return property(lambda self: self.metric(name), doc=doc)


@public
@dataclass(frozen=True, kw_only=True, repr=False)
class Confusion(FromRows):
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
    sensitivity = _named("sensitivity", "The same as recall.")
    tnr = _named("tnr", "The same as specificity.")
    ppv = _named("ppv", "The same as precision.")
    fnr = _named("fnr", "fn / (tp + fn).")
    value_recall = _named(
        "value_recall", "With `value=`: the flagged share of the positives' value."
    )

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
        found = matrix_metric(name)
        return self._warned(found, rates_of(self, name)[name])

    def interval(self, metric: str, level: float = 0.95) -> Interval:
        """Return the exact (Clopper-Pearson) interval of a share of the rows, such as "recall".

        Weighted rows count as (Σw)² / Σw² rows, and counts that were given by hand as rows.
        """
        found = matrix_metric(metric)
        if found.share is None:
            raise InputError(
                f"{metric} is no share of rows, as recall, fpr, specificity, fnr, precision, npv "
                f"and accuracy are. Use curve.bootstrap('{metric}@threshold=...')."
            )
        interval = share_interval(found, split_of(self), proportion("level", level))
        if math.isnan(interval.low):
            unknown = "a matrix of classes does not keep its rows' weights; use fastroc.confusion"
            reason = reason_at(self, found) if math.isnan(interval.estimate) else unknown
            warn_undefined(f"The interval of {metric} is undefined: {reason}.")
        return interval

    def cost(
        self, *, cost_fp: float, cost_fn: float | str, prevalence: float | None = None
    ) -> float:
        """Return the expected cost per row. `prevalence` replaces the share of positives."""
        metric = Costs(cost_fp, cost_fn, prevalence).metric
        return self._warned(metric, split_of(self).measure(metric))

    def to_dict(self) -> dict[str, Any]:
        """Return the counts and every metric, as `fastroc confusion --json` prints them."""
        return _text.document(confusion_summary(self))

    def _warned(self, metric: MatrixMetric, value: float) -> float:
        if math.isnan(value):
            warn_undefined(f"{metric.name} is undefined: {reason_at(self, metric)}.")
        return value

    def _rows_shown(self) -> list[dict[str, Any]]:
        cells = (("positive", self.tp, self.fn), ("negative", self.fp, self.tn))
        return [
            {"": c, "flagged": _text.mass(a), "not flagged": _text.mass(b)} for c, a, b in cells
        ]

    def _in_brief(self) -> str:
        counts = [
            f"{name}={_text.mass(v).replace(',', '_')}" for name, v in counts_of(self).items()
        ]
        rates = [
            f"{name}={_text.rate(v)}"
            for name, v in (
                rates_of(self, "tpr", "fpr", "precision", *value_metrics(self))
                | _in_production(self)
                | {f"expected_{k}": v for k, v in vars(self).get(_EXPECTED, {}).items()}
            ).items()
        ]
        dropped = [f"dropped={self.dropped}"] if self.dropped else []
        return ", ".join(counts + rates + dropped)

    def __repr__(self) -> str:
        return f"Confusion({self._in_brief()})"


@public
@dataclass(frozen=True, kw_only=True, repr=False)
class OperatingPoint(Confusion):
    """The confusion matrix of flagging `score >= threshold`. A threshold of None flags nothing."""

    threshold: float | None
    model: str | None = field(default=None, compare=False)
    # Tells apart models that have the same name.
    _curve: int | None = field(default=None, compare=False)
    _lower: bool = field(default=False, compare=False)  # If so, it flags `score <= threshold`.

    @property
    def setting(self) -> Any:
        """Its setting in a sweep, or None."""
        return vars(self).get("_setting")

    @property
    def rule(self) -> Rule:
        """The rule that applies this threshold to new scores."""
        return rule_of([self], None, *rates_of(self, "fpr", "tpr").values())

    def to_dict(self) -> dict[str, Any]:
        """Return it with its rule, as `fastroc threshold --json` prints them."""
        return _text.document(point_summary(self) | {"rule": self.rule.to_dict()} | self._rows())

    def _rows(self) -> dict[str, int]:
        rows = vars(self).get(_ROWS)
        return {} if rows is None else {"rows": rows}

    def __repr__(self) -> str:
        name = "threshold" if self.setting is None else "setting"
        head = f"model={self.model!r}, {name}={getattr(self, name)!r}"
        return f"{type(self).__name__}({head}, {self._in_brief()})"


def noted(confusion: _C, *, positive: Any, rows: int | None) -> _C:
    """Note on a new confusion what its counts do not tell: its positive label, and its rows."""
    vars(confusion).update({_POSITIVE: positive, _ROWS: rows})
    return confusion


def weighed(confusion: _C, squares: Sequence[float] | None, value: Any = None) -> _C:
    """Note Σw² in each cell of a new confusion, unless it counts rows. NaN is for not known.

    `value` is as in `Split`.
    """
    vars(confusion).update({_SQUARES: squares, _VALUE: value})
    return confusion


def described(kind: type[_C], split: Split, rows: Any, **more: Any) -> _C:
    """Make a confusion or a point of a split, and of the `Description` of its rows."""
    made = kind(**dict(zip(CELLS, split.cells, strict=True)), dropped=rows.dropped, **more)
    made = repaired(weighed(made, split.squares, split.value), rows.repairs)
    return noted(made, positive=rows.positive, rows=rows.rows)


def at_setting(point: _C, setting: Any) -> _C:
    """Note on a new point its setting in a sweep."""
    vars(point)["_setting"] = setting
    return point


def step_of(point: OperatingPoint) -> Step:
    """Return a point's step. Each setting of a sweep has predictions of its own, and so a name."""
    if point.setting is None or point.model is None:
        return Step.of(point)
    name = point.setting if point.model == LONE_SWEEP else f"{point.model}({point.setting})"
    return Step(str(name), point.threshold)


def expecting(confusion: _C, rule: Rule) -> _C:
    """Note on a new confusion what the rule that it comes from had expected."""
    vars(confusion)[_EXPECTED] = {"tpr": rule.tpr, "fpr": rule.fpr}
    return confusion


def split_of(confusion: Confusion) -> Split:
    """Return its cells, with what `weighed` noted."""
    notes = vars(confusion)
    return Split(cells_of(confusion), notes.get(_SQUARES), notes.get(_VALUE))


def value_metrics(confusion: Confusion) -> list[str]:
    """Return the metrics that it has only with `value=`."""
    return ["value_recall"] if vars(confusion).get(_VALUE) else []


def squares_of(confusion: Confusion) -> Sequence[float] | None:
    """Return what `weighed` noted."""
    return vars(confusion).get(_SQUARES)


def chosen_for(point: _C, costs: Costs | None) -> _C:
    """Return a point that also shows its precision at the costs' prevalence, if they have one."""
    point = copy.copy(point)
    vars(point)[_COSTS] = costs and vars(costs)
    return point


def _in_production(point: Confusion) -> dict[str, float]:
    costs = vars(point).get(_COSTS)
    return Costs(**costs).precision(*cells_of(point)) if costs else {}


def positive_of(confusion: Confusion) -> Any:
    """Return the positive label, or None for counts that were given by hand."""
    return vars(confusion).get(_POSITIVE)


def curve_of(point: OperatingPoint) -> int | None:
    """Return the identity of the curve that a point is on."""
    identity: int | None = vars(point)["_curve"]
    return identity


def is_lower(point: OperatingPoint) -> bool:
    """Say whether a point flags the scores at or below its threshold."""
    return bool(vars(point).get("_lower"))


def rule_of(
    points: Sequence[OperatingPoint], probability: float | None, fpr: float, tpr: float
) -> Rule:
    """Return the rule of one point, or of a mixture of two."""
    ways = {is_lower(point) for point in points if point.model is not None} or {is_lower(points[0])}
    if len(ways) > 1:
        raise InputError(
            "One rule cannot mix a model that flags low scores with one that flags high scores. "
            "Apply the two points' own rules, or score both models the same way round."
        )
    lower, steps = ways.pop(), []
    for point in points:
        step = step_of(point)
        is_all = step.model is None and step.threshold == (
            math.inf if is_lower(point) else -math.inf
        )
        steps.append(Step(None, math.inf if lower else -math.inf) if is_all else step)
    return Rule(tuple(steps), probability, fpr, tpr, lower)


def as_point(model: Confusion, name: str) -> OperatingPoint:
    """Name a point. A hard classifier has threshold 1, for its 0/1 predictions."""
    if not isinstance(model, OperatingPoint):
        point = OperatingPoint(**counts_of(model), dropped=model.dropped, threshold=1, model=name)
        return weighed(point, *split_of(model)[1:])
    point = copy.copy(model)
    vars(point)["model"] = name
    return point


def added(confusions: Sequence[Confusion]) -> Confusion:
    """Add confusion matrices up."""
    tp, fp, fn, tn = map(sum, zip(*map(cells_of, confusions), strict=True))
    total = Confusion(tp=tp, fp=fp, fn=fn, tn=tn, dropped=sum(one.dropped for one in confusions))
    repaired(total, together(map(repairs_of, confusions)))
    squares = zip(*(squares_of(one) or cells_of(one) for one in confusions), strict=True)
    values: Any = [split_of(one).value for one in confusions]
    value = tuple(map(tuple, np.sum(values, axis=0).tolist())) if all(values) else None
    is_weighted = any(map(squares_of, confusions))
    return weighed(total, tuple(map(sum, squares)) if is_weighted else None, value)


def cells_of(point: Confusion) -> tuple[float, float, float, float]:
    """Return (tp, fp, fn, tn)."""
    return point.tp, point.fp, point.fn, point.tn


def counts_of(point: Confusion) -> dict[str, Any]:
    """Return the four counts by name."""
    return dict(zip(CELLS, cells_of(point), strict=True))


def rates_of(point: Confusion, *names: str) -> dict[str, float]:
    """Return metrics by name, without a warning for those that are NaN."""
    split, metrics = split_of(point), {name: matrix_metric(name) for name in names}
    return {
        name: math.nan if metric.by_value and not split.value else split.measure(metric)
        for name, metric in metrics.items()
    }


def reason_at(point: Confusion, metric: MatrixMetric | None = None) -> str:
    """Say why a metric of this point is undefined."""
    if metric and metric.by_value and point.positives:
        return "no positive has any value" if value_metrics(point) else NO_VALUES
    flagged = "every row is flagged" if point.tp + point.fp else "nothing is flagged"
    return why_undefined(point.positives, point.negatives, flagged)


def confusion_summary(point: Confusion, level: float = 0.95) -> dict[str, Any]:
    """Return the counts, every named metric, and the reason for each that is undefined.

    One that comes from a rule has what that expected, and intervals at `level`.
    """
    metrics: dict[str, Any] = rates_of(point, *MATRIX_NAMES[:-1], "f2", *value_metrics(point))
    undefined = {n: reason_at(point, matrix_metric(n)) for n, v in metrics.items() if math.isnan(v)}
    metrics |= (more := _in_production(point))
    undefined |= {name: reason_at(point) for name, value in more.items() if math.isnan(value)}
    if expected := vars(point).get(_EXPECTED):
        for name in ("tpr", "fpr", "precision", *value_metrics(point)):
            interval = share_interval(matrix_metric(name), split_of(point), level)
            metrics |= {f"{name}_low": interval.low, f"{name}_high": interval.high}
        metrics |= {"level": level, "expected": expected}
    rows = {"dropped": point.dropped, **repairs_of(point)}
    return {**counts_of(point), **rows, **metrics, "undefined": undefined}


def point_summary(point: OperatingPoint) -> dict[str, Any]:
    """As `confusion_summary`, after the model and the threshold."""
    setting = {} if point.setting is None else {"setting": point.setting}
    return {
        "model": point.model,
        **setting,
        "threshold": point.threshold,
        **confusion_summary(point),
    }


def cost_summary(point: Confusion, costs: Costs) -> dict[str, float]:
    """Return the expected cost per row, beside that of the two rules that need no model."""
    positives, negatives, split = point.positives, point.negatives, split_of(point)
    worth = sum(split.value[0]) if split.value else 0
    ends = [(0, 0, positives, negatives), (positives, negatives, 0, 0)]
    none, every = (
        costs.metric.cells(ends[k], split.value and (0, 0, worth * (1 - k))) for k in (0, 1)
    )
    return {
        "expected": split.measure(costs.metric),
        "flag_nothing": costs.metric.value(*none),
        "flag_everything": costs.metric.value(*every),
        "slope": costs.slope(positives, negatives),
        **costs.precision(*cells_of(point)),
    }
