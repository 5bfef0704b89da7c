"""`Curve`: one model's scores, sorted once. Every question after that is a fold."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fastroc import _text
from fastroc._output import PathLike
from fastroc.errors import InputError, warn_undefined
from fastroc.folds import arguments
from fastroc.folds.arguments import Costs, Limits
from fastroc.folds.measures import Measures
from fastroc.folds.metrics import MatrixMetric, curve_metric, matrix_metric, why_undefined
from fastroc.folds.search import best_point
from fastroc.results import arrays
from fastroc.results.arrays import Counts, PrecisionRecall, Roc
from fastroc.results.choosing import choose
from fastroc.results.confusion import OperatingPoint
from fastroc.results.hull import Hull, HullCandidates
from fastroc.tally.keys import exact_score, least_flagged, to_scores
from fastroc.tally.tally import Description, Tally

if TYPE_CHECKING:
    from fastroc.folds.intervals import Interval

_LIGHTEST_CLASS = 1e-100
_serial_numbers = itertools.count()


class Curve:
    """The exact curve of one model. Make one with `fastroc.curve`.

    A row is flagged when `score >= threshold`. A value that is undefined, such as the AUC of one
    class, is NaN and comes with an `UndefinedMetricWarning`.
    """

    __slots__ = ("_description", "_open", "_scope", "_serial", "_totals")

    def __init__(self, tally: Tally, description: Description, scope: str = "") -> None:
        self._open: Measures | None = Measures(tally)
        self._description, self._scope, self._serial = description, scope, next(_serial_numbers)
        self._totals = tally.positives, tally.negatives
        if tally.weighted and any(0 < total < _LIGHTEST_CLASS for total in self._totals):
            raise InputError(
                f"The weights of one class add up to less than {_LIGHTEST_CLASS:g}, which is too "
                "little to compute with. Multiply every weight by the same large number."
            )

    @property
    def rows(self) -> int:
        """The rows that were scored, those of weight zero included."""
        return self._description.rows

    @property
    def dropped(self) -> int:
        """The rows that `missing="drop"` left out."""
        return self._description.dropped

    @property
    def positives(self) -> float:
        """The number of positives, or the sum of their weights."""
        return self._totals[0]

    @property
    def negatives(self) -> float:
        """The number of negatives, or the sum of their weights."""
        return self._totals[1]

    def auc(self) -> float:
        """Return the area under the ROC curve. Tied scores count half."""
        return self._warned("auc", self._measures.auc())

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
        area = self._measures.partial_auc(limits.max_fpr, limits.min_tpr, standardize=standardize)
        return self._warned("partial_auc", area)

    def average_precision(self) -> float:
        """Return the step-wise area under the precision-recall curve."""
        return self._warned("average_precision", self._measures.average_precision())

    def metric(self, name: str) -> float:
        """Return a named metric, such as "ks", "recall@fpr=0.001" or "f1@threshold=0.5"."""
        return self._warned(name, curve_metric(name)(self._measures))

    def counts(self) -> Counts:
        """Return the confusion matrix at each distinct score, highest first."""
        tally = self._tally
        mass = np.float64 if tally.weighted else np.int64
        return Counts(*arrays.listed(tally, arrays.fill_counts, [tally.dtype, *[mass] * 4]))

    def roc(self, *, tolerance: float | None = None) -> Roc:
        """Return the ROC curve. With `tolerance`, no point left out is further from its line."""
        thresholds, fpr, tpr = self._listed(arrays.fill_roc, 1, tolerance)
        fpr[0], tpr[0] = (0.0 if total else math.nan for total in self._totals[::-1])
        thresholds[0] = math.nan if thresholds[1:2].sum() == math.inf else math.inf
        self._warned("The ROC curve", fpr[0] + tpr[0])
        return Roc(fpr, tpr, thresholds)

    def pr(self, *, tolerance: float | None = None) -> PrecisionRecall:
        """Return precision and recall at each distinct score; `tolerance` is as in `roc`."""
        thresholds, precision, recall = self._listed(arrays.fill_pr, 0, tolerance)
        self._warned("recall", 0.0 if self.positives else math.nan)
        return PrecisionRecall(precision, recall, thresholds)

    def hull(self) -> Hull:
        """Return the upper convex hull of the ROC curve."""
        return Hull({self._description.name: self._outline()})

    def at(self, threshold: float | None) -> OperatingPoint:
        """Return the point that flags `score >= threshold`, compared exactly. None flags none."""
        if threshold is None:
            return self._point(0, 0, None)
        value = arguments.real("threshold", threshold)
        counts = self._measures.at(value)
        if not isinstance(value, int | float):  # A fraction or decimal, which JSON cannot hold.
            least = least_flagged(
                value, np.dtype("f8") if self._tally.dtype.kind == "f" else self._tally.dtype
            )
            value = math.inf if least is None else least.item()
        return self._point(*counts, int(value) if isinstance(value, bool) else value)

    def best(
        self,
        metric: str = "youden",
        *,
        max_fpr: float | None = None,
        min_tpr: float | None = None,
        min_precision: float | None = None,
        max_flagged: float | None = None,
    ) -> OperatingPoint:
        """Return the point with the best matrix `metric` among those within the limits.

        Raises:
            InfeasibleError: No point meets the limits.
        """
        limits = Limits(max_fpr, min_tpr, min_precision, max_flagged)
        return choose({"": self._find}, matrix_metric(metric), limits)

    def cheapest(
        self, *, cost_fp: float = 1, cost_fn: float = 1, prevalence: float | None = None
    ) -> OperatingPoint:
        """Return the point of least expected cost, at the production `prevalence` if given."""
        return choose({"": self._find}, Costs(cost_fp, cost_fn, prevalence).metric, Limits())

    def auc_interval(self, level: float = 0.95) -> "Interval":
        """Return the AUC with DeLong's standard error and interval."""
        (interval,) = self._intervals(["auc"], arguments.share("level", level))
        self._warned("The interval of the auc", interval.std_error, "a class has only one row")
        return interval

    def bootstrap(
        self, metric: str, *, replicates: int = 1000, level: float = 0.95, seed: int = 0
    ) -> "Interval":
        """Return the percentile interval of a named metric, from a Poisson bootstrap."""
        from fastroc.folds.bootstrap import bootstrap

        (interval,) = bootstrap(
            self._measures,
            [curve_metric(metric)],
            arguments.whole("replicates", replicates, 2),
            arguments.share("level", level),
            arguments.whole("seed", seed, 0),
        )
        self._warned(f"The interval of {metric}", interval.low, "too few replicates have a value")
        return interval

    def write_table(self, path: PathLike) -> None:
        """Stream every threshold's counts and rates to a .parquet or .csv file."""
        from fastroc.results.tables import write_curves

        write_curves(path, [self._tally], {})

    def save(self, path: PathLike) -> None:
        """Write a `.tally` file, which `fastroc.load` and `fastroc.merge` read without loss."""
        from fastroc.tally.file import save

        save(self._tally, self._description, path)

    def close(self) -> None:
        """Free the curve's memory, spill files and cluster memory now, not when it is collected."""
        self._open = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        parts = [
            f"{self.rows:,} rows" + (f" ({self.dropped:,} dropped)" if self.dropped else ""),
            f"{_text.mass(self.positives)} positives",
            f"{_text.mass(self.negatives)} negatives",
            "closed" if self._open is None else f"auc={_text.rate(self._open.auc())}",
        ]
        return f"Curve({self._description.name!r}{self._scope}: {', '.join(parts)})"

    @property
    def _measures(self) -> Measures:
        if self._open is None:
            raise InputError(
                "This curve is closed. Use it inside its with block, or make it again."
            )
        return self._open

    @property
    def _tally(self) -> Tally:
        return self._measures.tally

    def _reason(self, name: str, otherwise: str = "") -> str:
        """Say why a metric is undefined."""
        if "@threshold" in name:
            otherwise = "that threshold flags no row, or every row"
        return why_undefined(*self._totals, otherwise or "no threshold meets the limit")

    def _warned(self, name: str, value: float, otherwise: str = "") -> float:
        if value != value:
            subject = f"{_text.quoted(self._description.name)}{self._scope}"
            warn_undefined(f"{name} is undefined for {subject}: {self._reason(name, otherwise)}.")
        return value

    def _listed(self, fill: arrays.Filler, lead: int, tolerance: float | None) -> list[Any]:
        distance = None if tolerance is None else float(arguments.amount("tolerance", tolerance))
        return arrays.listed(self._tally, fill, [np.float64] * 3, lead=lead, tolerance=distance)

    def _point(self, tp: float, fp: float, threshold: float | None) -> OperatingPoint:
        tp, fp, fn, tn = self._measures.cells(tp, fp)
        point = OperatingPoint(
            tp=tp, fp=fp, fn=fn, tn=tn, dropped=self.dropped, threshold=threshold
        )
        return replace(point, model=self._description.name, _curve=self._serial)

    def _find(self, metric: MatrixMetric, limits: Limits) -> OperatingPoint | None:
        found = best_point(self._tally, metric, limits)
        if found is None:
            return None
        threshold = None if found.key is None else exact_score(found.key, self._tally.dtype)
        return self._point(found.tp, found.fp, threshold)

    def _outline(self) -> HullCandidates:
        tp, fp, keys = self._measures.corners()
        scores = to_scores(keys, self._tally.dtype) if len(keys) else keys
        thresholds = [None, *(scores.view(np.uint8) if scores.dtype == bool else scores).tolist()]
        return HullCandidates(tp, fp, thresholds, *self._totals, self._serial, self.dropped)

    def _intervals(self, names: Sequence[str], level: float) -> list["Interval"]:
        """Return intervals by formula where there is one, and the rest from one bootstrap."""
        from fastroc.folds.bootstrap import bootstrap
        from fastroc.folds.intervals import delong, precision_interval

        found = {}
        if {"auc", "gini"} & set(names):
            found["auc"] = auc = delong(self._measures, level)
            ends = {key: 2 * getattr(auc, key) - 1 for key in ("estimate", "low", "high")}
            found["gini"] = replace(auc, **ends, std_error=2 * auc.std_error)
        if "average_precision" in names:
            found["average_precision"] = precision_interval(self._measures, level)
        if rest := [name for name in names if name not in found]:
            drawn = bootstrap(self._measures, list(map(curve_metric, rest)), 1000, level, 0)
            found |= dict(zip(rest, drawn, strict=True))
        return [found[name] for name in names]
