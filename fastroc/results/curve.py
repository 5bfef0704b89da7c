"""`Curve`: one model's scores, sorted once. Every question after that is a fold."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, overload

import numpy as np

from fastroc import _text
from fastroc._output import PathLike
from fastroc.columns.counts import RowCounts
from fastroc.columns.decoders import require_weight
from fastroc.columns.order import flag_everything
from fastroc.columns.slices import SliceKey
from fastroc.errors import InputError, warn_undefined
from fastroc.folds import areas, arguments, arrays
from fastroc.folds.arguments import Costs, Limits
from fastroc.folds.bootstrap import bootstrap
from fastroc.folds.curve_metric import CurveMetric
from fastroc.folds.evidence import NoInterval, unresolved
from fastroc.folds.intervals import Interval, plain_interval
from fastroc.folds.matrix_metrics import matrix_metric, why_undefined
from fastroc.folds.metrics import auc_interval, curve_metric
from fastroc.results import probabilities
from fastroc.results.applying_rules import apply_rule
from fastroc.results.arrays import Counts, PrecisionRecall, Roc
from fastroc.results.base import Closing, Scored, save_record
from fastroc.results.comparison import Comparison
from fastroc.results.decisions.confusion import Confusion, OperatingPoint
from fastroc.results.decisions.curve_points import choose_point, hull_candidates, point_at
from fastroc.results.decisions.envelope import Envelope
from fastroc.results.decisions.hull import Hull
from fastroc.results.decisions.parent import Parent
from fastroc.results.decisions.rule import Rule
from fastroc.results.differences import unpaired_auc
from fastroc.results.measuring import overview_rows, warn_of_caveats
from fastroc.results.questions import Questions
from fastroc.results.rows.clustered import (
    curve_interval,
    redrawn_interval,
)
from fastroc.results.rows.kept import LOST_CLUSTERS, ModelRows
from fastroc.results.rows.queries import Replicates
from fastroc.results.table import Table, arrow_table
from fastroc.storage.records import Lineage, Record, SavedCurve
from fastroc.storage.shards import Shards, derived, new_curve_id
from fastroc.tally.tally import Tally

_UNKNOWN = Lineage()


class Curve(Scored, Closing):
    """The exact curve of one model. Make one with `fastroc.curve`.

    A row is flagged when `score >= threshold` or, if it was made with `lower`, `<=`. A value that
    is undefined, such as the AUC of one class, is NaN and comes with an `UndefinedMetricWarning`.
    """

    def __init__(
        self,
        tally: Tally,
        name: str,
        positive: Any,
        row_counts: RowCounts,
        scope: str = "",
        lineage: Lineage = _UNKNOWN,
        model_rows: ModelRows | None = None,
    ) -> None:
        self._tally: Tally | None = tally
        self._totals = tally.positives, tally.negatives
        self.name, self.positive, self.row_counts = name, positive, row_counts
        self.scope = scope  # Names its slice or class in messages, after its name.
        self.lineage = lineage
        self.model_rows = model_rows  # Rows are kept only for clusters, or for a paired test.
        self._id = new_curve_id()  # Tells apart models of one name.
        if tally.weighted:
            require_weight(np.array(self._totals), "one class")

    @property
    def tally(self) -> Tally:
        """Its distinct scores with their mass, unless it has been closed."""
        if self._tally is None:
            raise InputError(
                "This curve is closed. Use it inside its with block, or make it again."
            )
        return self._tally

    @property
    def is_open(self) -> bool:
        """Whether it has not been closed."""
        return self._tally is not None

    @property
    def positives(self) -> float:
        """The number of positives, or the sum of their weights."""
        return self._totals[0] if self._tally is None else self._tally.positives

    @property
    def negatives(self) -> float:
        """The number of negatives, or the sum of their weights."""
        return self._totals[1] if self._tally is None else self._tally.negatives

    def auc(self) -> float:
        """Return the area under the ROC curve. Tied scores count half."""
        return self._warned("auc", areas.auc(self.tally))

    def partial_auc(
        self,
        *,
        max_fpr: float | None = None,
        min_tpr: float | None = None,
        standardize: bool = False,
    ) -> float:
        """Return the area left of `max_fpr`, or above `min_tpr`; give exactly one.

        `standardize` rescales it as McClish does, so that chance is 0.5 and perfection is 1.
        """
        if (max_fpr is None) == (min_tpr is None):
            raise InputError("Give partial_auc exactly one of max_fpr= and min_tpr=.")
        limits = Limits(max_fpr, min_tpr)
        if limits.max_fpr == 0 or limits.min_tpr == 1:
            raise InputError("That range is empty: max_fpr must be above 0, and min_tpr below 1.")
        if limits.max_fpr is not None:
            warn_of_caveats([self], [f"partial_auc@fpr={limits.max_fpr}"])
        area = areas.partial_auc(
            self.tally, limits.max_fpr, limits.min_tpr, standardize=standardize
        )
        return self._warned("partial_auc", area)

    def average_precision(self) -> float:
        """Return the step-wise area under the precision-recall curve."""
        return self._warned("average_precision", areas.average_precision(self.tally))

    def metric(self, name: str) -> float:
        """Return a named metric, such as "ks", "recall@fpr=0.001" or "f1@threshold=0.5"."""
        metric, tally = curve_metric(name), self.tally
        warn_of_caveats([self], [name])
        return self._warned(name, metric.value(tally), reason=metric.reason(tally))

    def counts(self) -> Counts:
        """Return the confusion matrix at each distinct score, highest first."""
        tally = self.tally
        mass = np.float64 if tally.weighted else np.int64
        return Counts(*arrays.listed(tally, arrays.fill_counts, [tally.order.dtype, *[mass] * 4]))

    def roc(self, *, tolerance: float | None = None) -> Roc:
        """Return the ROC curve. With `tolerance`, no point left out is further from its line."""
        cuts, fpr, tpr = self._listed(arrays.fill_roc, 1, tolerance)
        fpr[0] = 0.0 if self.negatives else math.nan
        tpr[0] = 0.0 if self.positives else math.nan
        # The first point flags nothing, which no threshold does if the top score is infinite.
        infinity = -flag_everything(self.tally.order.lower)
        cuts[0] = math.nan if infinity in cuts[1:2] else infinity
        self._warned("The ROC curve", fpr[0] + tpr[0])
        return Roc(fpr, tpr, cuts)

    def pr(self, *, tolerance: float | None = None) -> PrecisionRecall:
        """Return precision and recall at each distinct score; `tolerance` is as in `roc`."""
        cuts, precision, recall = self._listed(arrays.fill_pr, 0, tolerance)
        if not self.positives:
            self._warned("recall", math.nan)
        return PrecisionRecall(precision, recall, cuts)

    def hull(self) -> Hull:
        """Return the upper convex hull of the ROC curve."""
        return Hull(Envelope({self.name: hull_candidates(self)}))

    def calibration(self, bins: int = 10, *, strategy: str = "quantile") -> Any:
        """Return a `pyarrow.Table` of `low`, `high`, `mass`, `mean_score` and `positive_rate`.

        The bins have equal mass or, with "uniform", equal width. They never split a tie, and empty
        ones are left out.
        """
        return arrow_table(probabilities.calibration_columns(self.tally, bins, strategy))

    def isotonic(self) -> probabilities.Isotonic:
        """Return the isotonic regression of the labels on the scores, which the hull holds."""
        return probabilities.isotonic_of(self.tally)

    def gains(self, bins: int = 10) -> Any:
        """Return a `pyarrow.Table` of what each larger `share` of the top rows catches.

        It has `threshold`, `tp`, `precision`, `recall` and `lift`. A tie is split in proportion.
        """
        columns = probabilities.gains_columns(self.tally, bins)
        self._warned("recall", columns["recall"][0])
        return arrow_table(columns)

    @overload
    def at(self, threshold: float | None) -> OperatingPoint: ...

    @overload
    def at(self, threshold: Rule) -> Confusion: ...

    def at(self, threshold: float | Rule | None) -> Confusion:
        """Return the point that flags `score >= threshold`. None flags none.

        Floats are compared in their own type, as NumPy does. Given a `Rule`, the point also shows
        what that expected. A mixture gives expected counts.
        """
        if isinstance(threshold, Rule):
            models = threshold.matched([self.lineage.column or self.name])
            return apply_rule(threshold, dict.fromkeys(models, self))
        return point_at(self, None if threshold is None else arguments.real("threshold", threshold))

    def best(
        self,
        metric: str = "youden",
        *,
        max_fpr: float | None = None,
        min_tpr: float | None = None,
        min_precision: float | None = None,
        max_flagged: float | str | None = None,
        level: float | None = None,
    ) -> OperatingPoint:
        """Return the point with the best matrix `metric` among those within the limits.

        `max_flagged` is a number of rows, a weight, or a share such as "1%". Rows that have no
        positives give the lowest threshold that meets `max_fpr`. With `level`, the other three
        limits hold for new rows from the same source, with that confidence.

        Raises:
            InfeasibleError: No point meets the limits, or the rows are too few for the level.
        """
        limits = {"max_fpr": max_fpr, "min_tpr": min_tpr, "min_precision": min_precision}
        within = Limits.of({**limits, "max_flagged": max_flagged, "level": level})
        return choose_point(self, matrix_metric(metric), within)

    def cheapest(
        self,
        *,
        cost_fp: float = 1,
        cost_fn: float | str = 1,
        prevalence: float | None = None,
        **limits: Any,
    ) -> OperatingPoint:
        """Return the point of least expected cost, at the production `prevalence` if given.

        With `cost_fn="value"`, a miss costs its own value. The limits are those of `best`.
        """
        costs, within = Costs(cost_fp, cost_fn, prevalence), Limits.of(limits)
        costs.check(within)
        return choose_point(self, costs.metric, within, costs)

    def compare(self, other: "Curve", level: float = 0.95) -> Comparison:
        """Test this AUC against that of other, independent rows, by DeLong's unpaired test.

        For two models on the same rows, `fastroc.compare` is right, and has more power.
        """
        if not isinstance(other, Curve):
            raise InputError(f"compare takes another Curve, not {_text.quoted(other)}.")
        test = unpaired_auc(self, other, arguments.proportion("level", level))
        counts = RowCounts(self.rows + other.rows, self.dropped + other.dropped)
        result = replace(Comparison.of(test, self, other), row_counts=counts)
        if math.isnan(result.p_value):
            warn_undefined(f"The comparison is undefined: {result.why_untested}.")
        return result

    def auc_interval(self, level: float = 0.95) -> Interval:
        """Return the AUC with its interval: DeLong's or, with clusters, Obuchowski's."""
        level = arguments.proportion("level", level)
        if self.clusters:
            return self._clustered(curve_metric("auc"), level, curve_interval)
        interval = auc_interval(self.tally, level)
        self._warned("The interval of the auc", interval.std_error, "a class has only one row")
        return interval

    def bootstrap(
        self, metric: str, *, replicates: int = 1000, level: float = 0.95, seed: int = 0
    ) -> Interval:
        """Return the percentile interval of a named metric, from a Poisson bootstrap.

        With clusters, whole clusters are redrawn, and the interval is from the replicates' spread.
        """
        tally, record = self.tally, curve_metric(metric)
        count, seed = arguments.whole("replicates", replicates, 2), arguments.whole("seed", seed, 0)
        level = arguments.proportion("level", level)
        if self.clusters:
            query = Replicates(self.clusters.model, metric, count, seed)
            return self._clustered(record, level, partial(redrawn_interval, query=query))
        interval = bootstrap(tally, record, count, level, seed)
        reason = unresolved(tally, record, interval.level) or "too few replicates have a value"
        why = record.needs(tally) or record.not_redrawn
        self._warned(f"The interval of {metric}", interval.low, reason, why)
        return interval

    def write_table(self, path: PathLike) -> None:
        """Stream every threshold's counts and rates to a .parquet or .csv file."""
        from fastroc.results.threshold_table import write_curves

        write_curves(path, [self.tally], {})

    def save(self, path: PathLike) -> None:
        """Write a `.tally` file, which `fastroc.load` and `fastroc.merge` read without loss."""
        save_record(Record("curve", [self.saved()], {}), path)

    def to_dict(
        self,
        metrics: Sequence[str] | None = None,
        *,
        level: float | None = None,
        flat: bool = False,
    ) -> dict[str, Any]:
        """Return what `fastroc eval --json` lists under "results", for these metrics if given.

        With `flat`, here as for any result, it is one level of numbers for an experiment tracker.
        """
        (answer,) = Questions(metrics=metrics, level=level).answer([(self.name, {}, self)])
        return _text.strict_dict(answer.to_dict(), flat=flat)

    def close(self) -> None:
        """Free the curve's memory, spill files and cluster memory now, not when it is collected."""
        self._totals, self._tally = (self.positives, self.negatives), None
        self.model_rows = None

    def __repr__(self) -> str:
        parts = [
            f"{self.rows:,} rows" + (f" ({self.dropped:,} dropped)" if self.dropped else ""),
            f"{_text.mass(self.positives)} positives",
            f"{_text.mass(self.negatives)} negatives",
            f"auc={_text.rate(areas.auc(self.tally))}" if self.is_open else "closed",
        ]
        return f"Curve({self.name!r}{_text.printable(self.scope)}: {', '.join(parts)})"

    # What the rest of fastroc asks of a curve.

    def overview(self) -> Table:
        """Return its counts and default metrics."""
        return Table(overview_rows([self]))

    @classmethod
    def of_saved(cls, saved: SavedCurve) -> "Curve":
        """Undo `saved`, for a curve of all the rows."""
        return cls(saved.tally, saved.name, saved.positive, saved.counts, lineage=saved.lineage)

    def saved(self, key: SliceKey = ()) -> SavedCurve:
        """Return it as a file holds it, as the curve of a slice or of all the rows."""
        lineage = self.lineage if key else self.lineage._replace(shards=self.shards)
        return SavedCurve(self.tally, self.name, self.positive, self.row_counts, key, lineage)

    @property
    def shards(self) -> Shards:
        """The ids of the rows that it holds."""
        if not self.lineage.shards:
            return frozenset([f"{self._id:x}"])
        return derived(self.lineage.shards, self.scope) if self.scope else self.lineage.shards

    @property
    def clusters(self) -> ModelRows | None:
        """Its rows, or a stand-in if they are lost; None if it was not read with clusters."""
        if not self.lineage.clustered:
            return None
        return self.model_rows or LOST_CLUSTERS

    @property
    def parent(self) -> Parent:
        """What its points must know of it."""
        column = self.lineage.column
        paths = {column or self.name: self.lineage.path} if self.lineage.path else {}
        return Parent(self._id, self.tally.order, column, paths)

    def _clustered(
        self, metric: CurveMetric, level: float, method: Callable[..., Interval]
    ) -> Interval:
        """Return what a method gives for its clusters, or else NaN and a warning."""
        value = metric.value(self.tally)
        try:
            if math.isnan(value) or not metric.has_interval:
                raise NoInterval(metric.needs(self.tally) or metric.not_redrawn or metric.otherwise)
            return method(self.clusters, self.tally, metric, level)
        except NoInterval as why:
            self._warned(f"The interval of {metric.name}", math.nan, reason=str(why))
            return plain_interval(value, math.nan, level)

    def _warned(
        self, name: str, value: float, otherwise: str = "", reason: str | None = None
    ) -> float:
        """Return a value, with a warning if it is NaN."""
        if math.isnan(value):
            reason = reason or why_undefined(self.positives, self.negatives, otherwise)
            warn_undefined(
                f"{name} is undefined for {_text.quoted(self.name)}{self.scope}: {reason}."
            )
        return value

    def _listed(self, fill: arrays.Filler, lead: int, tolerance: float | None) -> list[Any]:
        distance = None if tolerance is None else float(arguments.amount("tolerance", tolerance))
        return arrays.listed(self.tally, fill, [np.float64] * 3, lead=lead, tolerance=distance)
