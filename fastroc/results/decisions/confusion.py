"""`Confusion` and `OperatingPoint`: four counts, and every metric of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from fastroc import _text
from fastroc.columns.counts import RowCounts
from fastroc.errors import InputError, warn_undefined
from fastroc.folds.arguments import Costs, amount, proportion
from fastroc.folds.estimates import Estimate
from fastroc.folds.evidence import NoInterval
from fastroc.folds.intervals import Interval, plain_interval, share_interval
from fastroc.folds.matrix_metrics import (
    CELLS,
    MATRIX_METRICS,
    NO_VALUES,
    MatrixMetric,
    matrix_metric,
    why_undefined,
)
from fastroc.folds.thresholds import Cells, Split, summed_splits
from fastroc.results.base import FromRows
from fastroc.results.decisions.parent import Parent
from fastroc.results.decisions.rule import Expecting, Rule, Step
from fastroc.results.decisions.rule_making import rule_of
from fastroc.results.rows.clustered import Flagging, flaggings, point_interval
from fastroc.results.rows.kept import LOST_CLUSTERS, ModelRows, Wanted
from fastroc.results.rows.queries import ClassUnits
from fastroc.results.table import Mass, Table, masses

LONE_SWEEP = "sweep"  # The model of a sweep that has no name.

_SUMMARISED = [name.replace("<beta>", "2") for name in MATRIX_METRICS]


def _named(name: str, doc: str) -> Any:
    return property(lambda self: self.metric(name), doc=doc)


@dataclass(frozen=True, kw_only=True, repr=False)
class Confusion(FromRows):
    """A binary confusion matrix: counts, or sums of weights. Two are equal if their counts are.

    A metric whose denominator is zero is NaN, with an `UndefinedMetricWarning`.
    """

    tp: float
    fp: float
    fn: float
    tn: float
    # What is known beyond the counts, which is nothing if those were given by hand.
    row_counts: RowCounts = field(default=RowCounts(), compare=False)
    positive: Any = field(default=None, compare=False)
    costs: Costs | None = field(default=None, compare=False)  # Those that it was chosen for.
    expected_by: Expecting | None = field(default=None, compare=False)  # The rule that gave it.
    flaggings: tuple[Flagging, ...] = field(default=(), compare=False)  # If its rows have clusters.
    # These are as in `Split`.
    squares: tuple[float, ...] | None = field(default=None, compare=False)
    value: Split | None = field(default=None, compare=False)
    heaviest: tuple[float, float] = field(default=(1.0, 1.0), compare=False)

    def __post_init__(self) -> None:
        for name in CELLS:
            object.__setattr__(self, name, amount(name, getattr(self, name)))
        # Every way of judging a rule ends in a `Confusion`, so this one check covers them all.
        if self.expected_by is not None and self.expected_by.weighted and not self.weighted:
            raise InputError(
                "The rule was chosen on weighted rows, and these have no weights, so their rates "
                "may be those of another population. Score them with weight= (--weight). If they "
                'are not a sample, give each the weight 1, or set "weighted" to false in the '
                "rule's file."
            )

    @classmethod
    def of_split(cls, split: Split, **more: Any) -> Self:
        """Make one of what a fold has found."""
        (tp, fp, fn, tn), squares, value, heaviest = split
        return cls(
            tp=tp, fp=fp, fn=fn, tn=tn, squares=squares, value=value, heaviest=heaviest, **more
        )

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
    iou = _named("iou", "tp / (tp + fp + fn).")
    dice = _named("dice", "The same as f1.")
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

    @property
    def weighted(self) -> bool:
        """Whether it was counted from rows with weights."""
        return self.squares is not None

    @property
    def cells(self) -> Cells:
        """(tp, fp, fn, tn)."""
        return self.tp, self.fp, self.fn, self.tn

    @property
    def counts(self) -> dict[str, float]:
        """The four cells by name."""
        return dict(zip(CELLS, self.cells, strict=True))

    @property
    def split(self) -> Split:
        """Its cells, as folds take them."""
        return Split(self.cells, self.squares, self.value, self.heaviest)

    @property
    def value_metrics(self) -> list[str]:
        """The metrics that it has only with `value=`."""
        return ["value_recall"] if self.value else []

    def metric(self, name: str) -> float:
        """Return a named metric, such as "mcc" or "f0.5"."""
        return self._warned(matrix_metric(name), self.rate(name))

    def rate(self, name: str) -> float:
        """As `metric`, without a warning if it is NaN."""
        metric = matrix_metric(name)
        return math.nan if metric.by_value and not self.value else self.split.measure(metric)

    def rates(self, *names: str) -> dict[str, float]:
        """Return the `rate` of several metrics, by name."""
        return {name: self.rate(name) for name in names}

    def row(self, *names: str) -> dict[str, Any]:
        """Return its counts and some rates, as a table's cells."""
        return {**masses(self.counts), **self.rates(*names)}

    def estimate(self, name: str, level: float | None = None) -> Estimate:
        """Return a metric and, with a level, its `interval`, without a warning."""
        metric, value = matrix_metric(name), self.rate(name)
        if level is None:
            return Estimate(value, why_undefined=self.reason(metric) if math.isnan(value) else None)
        found, why = self._interval(metric, level)
        return Estimate(value, found.low, found.high, why)

    def interval(self, metric: str, level: float = 0.95) -> Interval:
        """Return the exact (Clopper-Pearson) interval of a share of the rows, such as "recall".

        Weights and clusters widen it. Counts that were given by hand are taken as rows.
        """
        found = matrix_metric(metric)
        if found.share is None:
            raise InputError(
                f"{metric} is no share of rows, as recall, fpr, specificity, fnr, precision, npv "
                f"and accuracy are. Use curve.bootstrap('{metric}@threshold=...')."
            )
        interval, why = self._interval(found, proportion("level", level))
        if why:
            warn_undefined(f"The interval of {metric} is undefined: {why}.")
        return interval

    def cost(
        self, *, cost_fp: float, cost_fn: float | str, prevalence: float | None = None
    ) -> float:
        """Return the expected cost per row. `prevalence` replaces the share of positives."""
        metric = Costs(cost_fp, cost_fn, prevalence).metric
        return self._warned(metric, self.split.measure(metric))

    def cost_summary(self, costs: Costs) -> dict[str, float]:
        """Return the expected cost per row, beside that of the two rules that need no model."""
        return {
            "expected": self.split.measure(costs.metric),
            "flag_nothing": self.split.at_end(flags_all=False).measure(costs.metric),
            "flag_everything": self.split.at_end(flags_all=True).measure(costs.metric),
            "slope": costs.slope(self.positives, self.negatives),
            **costs.precision(*self.cells),
        }

    def reason(self, metric: MatrixMetric | None = None) -> str:
        """Say why a metric of it is undefined."""
        if metric and metric.by_value and self.positives:
            return "no positive has any value" if self.value else NO_VALUES
        flagged = "every row is flagged" if self.tp + self.fp else "nothing is flagged"
        return why_undefined(self.positives, self.negatives, flagged)

    def named(self, model: str) -> "OperatingPoint":
        """Return it as a model's point. Hard 0/1 predictions have threshold 1."""
        if isinstance(self, OperatingPoint):
            return replace(self, model=model)
        return OperatingPoint(**self._fields(), threshold=1, model=model)

    def as_confusion(self) -> "Confusion":
        """Return it without any threshold."""
        return Confusion(**self._fields())

    def rule_estimates(self, level: float) -> dict[str, Estimate]:
        """Return the metrics by which a rule is judged."""
        names = ("precision", "tpr", "fpr", *self.value_metrics)
        return {name: self.estimate(name, level) for name in names}

    def rule_queries(self) -> Wanted:
        """Return what `rule_estimates` will ask of any clustered rows, to `prefetch`."""
        if not self.positives + self.negatives:
            return []
        metrics = [matrix_metric(name) for name in ("tpr", *self.value_metrics)]
        wanted: Wanted = []
        for one in self.flaggings:
            wanted.append((one.rows.kept, ClassUnits()))
            wanted += [(one.rows.kept, one.query(metric)) for metric in metrics]
        return wanted

    def summary(self, level: float = 0.95) -> dict[str, Any]:
        """Return the counts, every named metric, and the reason for each that is undefined.

        One that comes from a rule has what that expected, and intervals at `level`.
        """
        estimates = {name: self.estimate(name) for name in (*_SUMMARISED, *self.value_metrics)}
        for name, value in self._at_prevalence().items():
            why = self.reason() if math.isnan(value) else None
            estimates[name] = Estimate(value, why_undefined=why)
        summary: dict[str, Any] = {
            **self.counts,
            "dropped": self.dropped,
            **self.row_counts.repairs,
        }
        summary |= {name: estimate.value for name, estimate in estimates.items()}
        undefined = {name: e.why_undefined for name, e in estimates.items() if e.why_undefined}
        if rule := self.expected_by:
            for name, estimate in self.rule_estimates(level).items():
                summary |= estimate.flat(name)
                if self.flaggings:
                    undefined |= estimate.reasons(name)
            summary |= {"level": level, "expected": rule.expected}
        return summary | {"undefined": undefined}

    def to_dict(self, *, flat: bool = False) -> dict[str, Any]:
        """Return the counts and every metric, as `fastroc confusion --json` prints them."""
        return _text.document(self.summary(), flat=flat)

    def overview(self) -> Table:
        """Return the matrix."""
        sides = ("positive", self.tp, self.fn), ("negative", self.fp, self.tn)
        return Table(
            [{"": side, "flagged": Mass(a), "not flagged": Mass(b)} for side, a, b in sides]
        )

    def __repr__(self) -> str:
        return f"Confusion({self._in_brief()})"

    def _fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(Confusion)}

    def _interval(self, metric: MatrixMetric, level: float) -> tuple[Interval, str | None]:
        """Return a share's interval and, if that is undefined, why."""
        found = share_interval(metric, self.split, level)
        if math.isnan(found.low):
            unknown = "a matrix of classes does not keep its rows' weights; use fastroc.confusion"
            return found, self.reason(metric) if math.isnan(found.estimate) else unknown
        if not self.flaggings:
            return found, None
        try:
            return point_interval(self.flaggings, metric, self.split, level), None
        except NoInterval as why:
            return plain_interval(found.estimate, math.nan, level), str(why)

    def _warned(self, metric: MatrixMetric, value: float) -> float:
        if math.isnan(value):
            warn_undefined(f"{metric.name} is undefined: {self.reason(metric)}.")
        return value

    def _at_prevalence(self) -> dict[str, float]:
        return self.costs.precision(*self.cells) if self.costs else {}

    def _in_brief(self) -> str:
        rates = self.rates("tpr", "fpr", "precision", *self.value_metrics) | self._at_prevalence()
        if rule := self.expected_by:
            rates |= {"expected_tpr": rule.tpr, "expected_fpr": rule.fpr}
        parts = [f"{name}={_text.mass(n).replace(',', '_')}" for name, n in self.counts.items()]
        parts += [f"{name}={_text.rate(rate)}" for name, rate in rates.items()]
        if self.dropped:
            parts.append(f"dropped={self.dropped}")
        return ", ".join(parts)


@dataclass(frozen=True, kw_only=True, repr=False)
class OperatingPoint(Confusion):
    """The confusion matrix of flagging `score >= threshold`. A threshold of None flags nothing."""

    threshold: float | None
    model: str | None = field(default=None, compare=False)
    setting: Any = field(default=None, compare=False)  # In a sweep.
    parent: Parent = field(default=Parent(), compare=False)

    @property
    def lower(self) -> bool:
        """Whether it flags `score <= threshold` instead."""
        return self.parent.order.lower

    @property
    def rule(self) -> Rule:
        """The rule that applies this threshold to new scores."""
        return rule_of([self], None, self.rate("fpr"), self.rate("tpr"), self.expected_precision)

    @property
    def expected_precision(self) -> float:
        """Its precision: at the prevalence that it was chosen for, if there was one."""
        return self._at_prevalence().get("precision_at_prevalence", self.rate("precision"))

    @property
    def step(self) -> Step:
        """Its step in a rule. Each setting of a sweep has predictions of its own, and so a name."""
        if self.model is None:
            return Step(None, self.threshold)
        if self.setting is None:
            return Step(self.parent.column or str(self.model), self._threshold_for_any_type())
        name = self.setting if self.model == LONE_SWEEP else f"{self.model}({self.setting})"
        return Step(str(name), self.threshold)

    @property
    def place(self) -> dict[str, Any]:
        """Its model, any setting, and its threshold."""
        setting = {} if self.setting is None else {"setting": self.setting}
        return {"model": self.model, **setting, "threshold": self.threshold}

    def to_dict(self, *, flat: bool = False) -> dict[str, Any]:
        """Return it with its rule, as `fastroc threshold --json` prints them."""
        document = self.place | self.summary() | {"rule": self.rule.to_dict()}
        if self.row_counts.rows:
            document["rows"] = self.row_counts.rows
        return _text.document(document, flat=flat)

    def __repr__(self) -> str:
        name = "threshold" if self.setting is None else "setting"
        head = f"model={self.model!r}, {name}={getattr(self, name)!r}"
        return f"{type(self).__name__}({head}, {self._in_brief()})"

    def _threshold_for_any_type(self) -> float | None:
        """The float32 score 0.7 is a little under 0.7, and must stay flagged once it is widened."""
        order = self.parent.order
        if self.threshold is None or order.dtype.kind != "f":
            return self.threshold
        rounded = float(order.nearest(self.threshold))
        return max(self.threshold, rounded) if self.lower else min(self.threshold, rounded)


def added(confusions: Sequence[Confusion]) -> Confusion:
    """Add confusion matrices up."""
    split = summed_splits([one.split for one in confusions])
    counts = RowCounts.total(one.row_counts for one in confusions)
    return Confusion.of_split(
        split, row_counts=counts, flaggings=flaggings(clusters_of(confusions), None)
    )


def clusters_of(points: Sequence[Confusion]) -> ModelRows | None:
    """Return the clusters of what is made from some points, which cannot reach their rows."""
    return LOST_CLUSTERS if any(point.flaggings for point in points) else None
