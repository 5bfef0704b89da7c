"""`Curve`: one model's scores, sorted once. Every question after that is a fold."""

import copy
import math
from collections.abc import Sequence
from typing import Any, overload

import numpy as np

from fastroc import _text
from fastroc._output import PathLike
from fastroc._public import public
from fastroc.columns.order import flag_everything
from fastroc.columns.repairs import Repairs
from fastroc.errors import InputError, warn_undefined
from fastroc.folds import areas, arguments, arrays, thresholds
from fastroc.folds.arguments import Costs, Limits
from fastroc.folds.bootstrap import bootstrap
from fastroc.folds.evidence import unresolved
from fastroc.folds.intervals import Interval, delong
from fastroc.folds.matrix_metrics import matrix_metric
from fastroc.folds.metrics import curve_metric
from fastroc.results import probabilities, ruled
from fastroc.results.arrays import Counts, PrecisionRecall, Roc
from fastroc.results.base import Closing, FromRows, Result, state_of
from fastroc.results.choosing import cheapest, choose
from fastroc.results.comparison import Comparison, unpaired, why_untested
from fastroc.results.confusion import Confusion, OperatingPoint
from fastroc.results.curve_state import CurveState, vet
from fastroc.results.hull import Hull
from fastroc.results.rule import Rule
from fastroc.results.summary import Questions, brief_rows, summarize
from fastroc.results.writing import save_curves


@public
class Curve(Result[CurveState], FromRows, Closing):
    """The exact curve of one model. Make one with `fastroc.curve`.

    A row is flagged when `score >= threshold` or, if it was made with `lower`, `<=`. A value that
    is undefined, such as the AUC of one class, is NaN and comes with an `UndefinedMetricWarning`.
    """

    __slots__ = ("_state",)

    def __init__(self, state: CurveState) -> None:
        self._state = state

    @property
    def rows(self) -> int:
        """The rows that were scored, those of weight zero included."""
        return self._state.description.rows

    @property
    def dropped(self) -> int:
        """The rows that `missing="drop"` left out."""
        return self._state.description.dropped

    @property
    def positives(self) -> float:
        """The number of positives, or the sum of their weights."""
        return self._state.totals[0]

    @property
    def negatives(self) -> float:
        """The number of negatives, or the sum of their weights."""
        return self._state.totals[1]

    def auc(self) -> float:
        """Return the area under the ROC curve. Tied scores count half."""
        return self._state.warned("auc", areas.auc(self._state.tally))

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
            vet([self._state], [f"partial_auc@fpr={limits.max_fpr}"])
        area = areas.partial_auc(
            self._state.tally, limits.max_fpr, limits.min_tpr, standardize=standardize
        )
        return self._state.warned("partial_auc", area)

    def average_precision(self) -> float:
        """Return the step-wise area under the precision-recall curve."""
        return self._state.warned("average_precision", areas.average_precision(self._state.tally))

    def metric(self, name: str) -> float:
        """Return a named metric, such as "ks", "recall@fpr=0.001" or "f1@threshold=0.5"."""
        metric, tally = curve_metric(name), self._state.tally
        vet([self._state], [name])
        return self._state.warned(name, metric.value(tally), reason=metric.reason(tally))

    def counts(self) -> Counts:
        """Return the confusion matrix at each distinct score, highest first."""
        tally = self._state.tally
        mass = np.float64 if tally.weighted else np.int64
        return Counts(*arrays.listed(tally, arrays.fill_counts, [tally.order.dtype, *[mass] * 4]))

    def roc(self, *, tolerance: float | None = None) -> Roc:
        """Return the ROC curve. With `tolerance`, no point left out is further from its line."""
        cuts, fpr, tpr = self._listed(arrays.fill_roc, 1, tolerance)
        fpr[0], tpr[0] = (0.0 if total else math.nan for total in self._state.totals[::-1])
        beyond = -math.inf if self._state.tally.order.lower else math.inf
        cuts[0] = math.nan if cuts[1:2].sum() == beyond else beyond
        self._state.warned("The ROC curve", fpr[0] + tpr[0])
        return Roc(fpr, tpr, cuts)

    def pr(self, *, tolerance: float | None = None) -> PrecisionRecall:
        """Return precision and recall at each distinct score; `tolerance` is as in `roc`."""
        cuts, precision, recall = self._listed(arrays.fill_pr, 0, tolerance)
        self._state.warned("recall", 0.0 if self.positives else math.nan)
        return PrecisionRecall(precision, recall, cuts)

    def hull(self) -> Hull:
        """Return the upper convex hull of the ROC curve."""
        return Hull({self._state.description.name: self._state.hull_candidates()})

    def calibration(self, bins: int = 10, *, strategy: str = "quantile") -> Any:
        """Return a `pyarrow.Table` of `low`, `high`, `mass`, `mean_score` and `positive_rate`.

        The bins have equal mass or, with "uniform", equal width. They never split a tie, and empty
        ones are left out.
        """
        from fastroc.results.tables import from_columns

        return from_columns(probabilities.calibration_columns(self._state.tally, bins, strategy))

    def isotonic(self) -> probabilities.Isotonic:
        """Return the isotonic regression of the labels on the scores, which the hull holds."""
        return probabilities.isotonic_of(self._state.tally)

    def gains(self, bins: int = 10) -> Any:
        """Return a `pyarrow.Table` of what each larger `share` of the top rows catches.

        It has `threshold`, `tp`, `precision`, `recall` and `lift`. A tie is split in proportion.
        """
        from fastroc.results.tables import from_columns

        columns = probabilities.gains_columns(self._state.tally, bins)
        self._state.warned("recall", columns["recall"][0])
        return from_columns(columns)

    @overload
    def at(self, threshold: float | None) -> OperatingPoint: ...

    @overload
    def at(self, threshold: Rule) -> Confusion: ...

    def at(self, threshold: float | Rule | None) -> Confusion:
        """Return the point that flags `score >= threshold`, compared exactly. None flags none.

        Given a `Rule`, the point also shows what that expected. A mixture gives expected counts.
        """
        if isinstance(threshold, Rule):
            models = ruled.matched(threshold, [self._state.description.name])
            return ruled.under(threshold, dict.fromkeys(models, self._state))
        if threshold is None:
            return self._state.point(thresholds.split_at(self._state.tally, None), None)
        value = arguments.real("threshold", threshold)
        split = thresholds.split_at(self._state.tally, value)
        if not isinstance(value, int | float):  # A fraction or decimal, which JSON cannot hold.
            order = self._state.tally.order
            if order.dtype.kind == "f":
                order = order._replace(dtype=np.dtype("f8"))
            key = order.last_flagged(value)
            value = -flag_everything(order.lower) if key is None else order.exact_score(key)
        return self._state.point(split, int(value) if isinstance(value, bool) else value)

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
        positives give the lowest threshold that meets `max_fpr`. With `level`, `max_fpr` and
        `min_tpr` hold for new rows from the same source, with that confidence.

        Raises:
            InfeasibleError: No point meets the limits, or the rows are too few for the level.
        """
        limits = {"max_fpr": max_fpr, "min_tpr": min_tpr, "min_precision": min_precision}
        within = Limits.of({**limits, "max_flagged": max_flagged, "level": level})
        return choose({"": self._state.find}, matrix_metric(metric), within)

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
        return cheapest({"": self._state.find}, Costs(cost_fp, cost_fn, prevalence), limits)

    def compare(self, other: "Curve", level: float = 0.95) -> Comparison:
        """Test this AUC against that of other, independent rows, by DeLong's unpaired test.

        For two models on the same rows, `fastroc.compare` is right, and has more power.
        """
        if not isinstance(other, Curve):
            raise InputError(f"compare takes another Curve, not {_text.quoted(other)}.")
        result = unpaired(self._state, state_of(other), arguments.proportion("level", level))
        if math.isnan(result.p_value):
            warn_undefined(f"The comparison is undefined: {why_untested(result.difference)}.")
        return result

    def auc_interval(self, level: float = 0.95) -> Interval:
        """Return the AUC with DeLong's standard error and interval."""
        interval = delong(self._state.tally, arguments.proportion("level", level))
        self._state.warned(
            "The interval of the auc", interval.std_error, "a class has only one row"
        )
        return interval

    def bootstrap(
        self, metric: str, *, replicates: int = 1000, level: float = 0.95, seed: int = 0
    ) -> Interval:
        """Return the percentile interval of a named metric, from a Poisson bootstrap."""
        tally, record = self._state.tally, curve_metric(metric)
        interval = bootstrap(
            tally,
            record,
            arguments.whole("replicates", replicates, 2),
            arguments.proportion("level", level),
            arguments.whole("seed", seed, 0),
        )
        reason = unresolved(tally, record, interval.level) or "too few replicates have a value"
        why = record.needs(tally) or record.not_redrawn
        self._state.warned(f"The interval of {metric}", interval.low, reason, why)
        return interval

    def write_table(self, path: PathLike) -> None:
        """Stream every threshold's counts and rates to a .parquet or .csv file."""
        from fastroc.results.tables import write_curves

        write_curves(path, [self._state.tally], {})

    def save(self, path: PathLike) -> None:
        """Write a `.tally` file, which `fastroc.load` and `fastroc.merge` read without loss."""
        tally = self._state.tally
        header = {"kind": "curve"} if tally.order.lower or tally.values else {}
        save_curves(self, path, [(self._state, {})], header)

    def to_dict(
        self, metrics: Sequence[str] | None = None, *, level: float | None = None
    ) -> dict[str, Any]:
        """Return what `fastroc eval --json` lists under "results", for these metrics if given."""
        (summary,) = summarize([self._state], Questions.of(metrics, level))
        return _text.strict_dict({"score": self._state.description.name, "slice": {}, **summary})

    def close(self) -> None:
        """Free the curve's memory, spill files and cluster memory now, not when it is collected."""
        self._state.close()

    def __getstate__(self) -> dict[str, Any]:
        return self._state.to_plain()

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._state = CurveState.from_plain(state)

    def __deepcopy__(self, _: object = None) -> "Curve":
        return Curve(copy.copy(self._state))  # A tally never changes, so copies can share it.

    __copy__ = __deepcopy__

    def __repr__(self) -> str:
        state = self._state
        parts = [
            f"{self.rows:,} rows" + (f" ({self.dropped:,} dropped)" if self.dropped else ""),
            f"{_text.mass(self.positives)} positives",
            f"{_text.mass(self.negatives)} negatives",
            f"auc={_text.rate(areas.auc(state.tally))}" if state.is_open else "closed",
        ]
        return f"Curve({state.description.name!r}{state.scope}: {', '.join(parts)})"

    def _rows_shown(self) -> list[dict[str, Any]]:
        return brief_rows([self._state])

    def _counted_repairs(self) -> Repairs:
        return self._state.description.repairs

    def _listed(self, fill: arrays.Filler, lead: int, tolerance: float | None) -> list[Any]:
        distance = None if tolerance is None else float(arguments.amount("tolerance", tolerance))
        tally = self._state.tally
        return arrays.listed(tally, fill, [np.float64] * 3, lead=lead, tolerance=distance)
