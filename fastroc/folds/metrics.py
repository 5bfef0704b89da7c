"""The table of a curve's metrics. A record here is all that tables, gates and reports need."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from fastroc import folds
from fastroc._text import quoted, suggestion
from fastroc.errors import InputError
from fastroc.folds.matrix_metrics import (
    MATRIX_NAMES,
    MatrixMetric,
    is_matrix_metric,
    matrix_metric,
    why_undefined,
)

if TYPE_CHECKING:
    from fastroc.folds.intervals import Interval
    from fastroc.folds.replicates import Measured
    from fastroc.tally.tally import Tally

# Says what a tally lacks for a metric to be defined, if anything.
Need = Callable[["Tally"], str | None]


def both_classes(tally: "Tally") -> str | None:
    """The need of a metric that ranks one class against the other."""
    return why_undefined(tally.positives, tally.negatives, "") or None


def positives(tally: "Tally") -> str | None:
    """The need of a metric that is a share of the positives."""
    return None if tally.positives else both_classes(tally)


def nothing(tally: "Tally") -> None:
    """The need of a metric whose own fold finds out whether it is defined."""


@dataclass(frozen=True)
class CurveMetric:
    """A number that a tally gives."""

    name: str  # One with an "@" is given a rate, as in "recall@fpr=0.01", and so is its fold.
    fold: Callable[..., float]
    needs: Need = both_classes
    interval: Callable[["Tally", float], "Interval"] | None = None  # By default, a bootstrap.
    lower_is_better: bool = False
    aliases: tuple[str, ...] = ()
    otherwise: str = "no threshold meets the limit"  # Why it is NaN though its need is met.
    replicated: Callable[..., "Measured"] | None = None  # The fold of many curves, if it is slow.
    threshold: float | None = None  # Given if nothing matters but what this threshold flags,
    of_cells: MatrixMetric | None = None  # with the metric of that.
    # Makes `resolves` of the rate: a class, 0 for positives, and the share that it must show.
    at_rate: Callable[[float], tuple[int, float]] | None = None
    resolves: tuple[int, float] | None = None

    def value(self, tally: "Tally") -> float:
        """Return the metric, or NaN."""
        return math.nan if self.needs(tally) else self.fold(tally)

    def reason(self, tally: "Tally") -> str:
        """Say why it is NaN."""
        return self.needs(tally) or both_classes(tally) or self.otherwise


def _best(name: str, metric: str, *limit: str, **more: Any) -> CurveMetric:
    """Return the record of a matrix metric's best value, with its rate as the `limit`."""

    def limits(rate: tuple[float, ...]) -> dict[str, Any]:
        return dict(zip(limit, rate, strict=True))

    return CurveMetric(
        name,
        lambda tally, *rate: folds.thresholds.best_value(tally, metric, **limits(rate)),
        replicated=lambda tp, fp, *rate: folds.replicates.best_value(
            tp, fp, metric, **limits(rate)
        ),
        **more,
    )


def _nearer_end(side: int) -> Callable[[float], tuple[int, float]]:
    return lambda rate: (side, min(rate, 1 - rate))


_METRICS = (
    CurveMetric(
        "auc",
        lambda tally: folds.areas.auc(tally),
        interval=lambda tally, level: folds.intervals.delong(tally, level),
        replicated=lambda tp, fp: folds.replicates.auc(tp, fp),
    ),
    CurveMetric(
        "average_precision",
        lambda tally: folds.areas.average_precision(tally),
        needs=positives,
        interval=lambda tally, level: folds.evidence.never_certain(
            tally, _BY_NAME["average_precision"], folds.intervals.precision_interval(tally, level)
        ),
    ),
    CurveMetric("hull_auc", lambda tally: folds.hull.hull_auc(tally)),
    CurveMetric(
        "gini",
        lambda tally: 2 * folds.areas.auc(tally) - 1,
        interval=lambda tally, level: folds.intervals.gini_interval(tally, level),
    ),
    CurveMetric(
        "ks",
        lambda tally: folds.thresholds.ks(tally),
        replicated=lambda tp, fp: folds.replicates.ks(tp, fp),
    ),
    CurveMetric(
        "eer",
        lambda tally: folds.areas.eer(tally),
        lower_is_better=True,
        replicated=lambda tp, fp: folds.replicates.eer(tp, fp),
    ),
    _best("max_f1", "f1", needs=positives),
    CurveMetric(
        "partial_auc@fpr",
        lambda tally, rate: folds.areas.partial_auc(tally, rate, None),
        replicated=lambda *given: folds.replicates.partial_auc(*given),
        at_rate=lambda rate: (1, rate),
    ),
    CurveMetric(
        "standardized_auc@fpr",
        lambda tally, rate: folds.areas.partial_auc(tally, rate, None, standardize=True),
        replicated=lambda *given: folds.replicates.partial_auc(*given, standardize=True),
        at_rate=lambda rate: (1, rate),
    ),
    _best("recall@fpr", "recall", "max_fpr", aliases=("tpr@fpr",), at_rate=_nearer_end(1)),
    _best(
        "recall@precision",
        "recall",
        "min_precision",
        needs=positives,
        aliases=("tpr@precision",),
        at_rate=lambda rate: (0, 1 - rate),
    ),
    _best(
        "precision@recall",
        "precision",
        "min_tpr",
        needs=positives,
        aliases=("precision@tpr",),
        at_rate=_nearer_end(0),
    ),
    _best(
        "fpr@recall",
        "fpr",
        "min_tpr",
        lower_is_better=True,
        aliases=("fpr@tpr",),
        at_rate=_nearer_end(0),
    ),
)
_BY_NAME: dict[str, CurveMetric] = {
    name: metric for metric in _METRICS for name in (metric.name, *metric.aliases)
}

CURVE_NAMES = (
    *(metric.name + ("=<rate>" if "@" in metric.name else "") for metric in _METRICS),
    "<matrix metric>@threshold=<score>",
)

# How a group counts towards a grouped AUC, given arrays of its positives and negatives.
WEIGHTINGS: dict[str, Callable[[Any, Any], Any]] = {
    "rows": lambda positives, negatives: positives + negatives,
    "uniform": lambda positives, negatives: positives**0,
    "positives": lambda positives, negatives: positives,
    "pairs": lambda positives, negatives: positives * negatives,
}


def curve_metric(name: str) -> CurveMetric:
    """Look up a metric of a curve. The record has the name as it was given."""
    head, equals, text = str(name).partition("=")
    if (found := _BY_NAME.get(head)) is not None and bool(equals) == ("@" in head):
        if not equals:
            return found if found.name == name else replace(found, name=name)
        rate, is_area, fold = _number(text, name), "auc" in head, found.fold
        if not 0 <= rate <= 1 or (is_area and rate == 0):
            span = "above 0 and at most 1" if is_area else "from 0 to 1"
            raise InputError(f"The rate in {quoted(name)} must be {span}.")
        many = found.replicated
        return replace(
            found,
            name=name,
            fold=lambda tally: fold(tally, rate),
            replicated=many and (lambda tp, fp: many(tp, fp, rate)),
            resolves=found.at_rate and found.at_rate(rate),
        )
    if equals and head.endswith("@threshold"):
        metric, threshold = matrix_metric(head.removesuffix("@threshold")), _number(text, name)

        def exact(tally: "Tally", level: float) -> "Interval":
            split = folds.thresholds.split_at(tally, threshold)
            return folds.intervals.share_interval(metric, *split, level)

        return CurveMetric(
            name,
            lambda tally: metric.value(*folds.thresholds.split_at(tally, threshold).cells),
            needs=nothing,
            interval=exact if metric.share else None,
            of_cells=metric,
            lower_is_better=metric.lower_is_better,
            otherwise="that threshold flags no row, or every row",
            threshold=threshold,
        )
    hint = suggestion(head, _BY_NAME)
    if is_matrix_metric(str(name)):
        hint = f" It needs a threshold, as in '{name}@threshold=0.5'."
    raise InputError(
        f"Unknown metric {quoted(name)}.{hint} The metrics of a curve are "
        f"{', '.join(CURVE_NAMES)}; the matrix metrics are {', '.join(MATRIX_NAMES)}."
    )


def _number(text: str, name: str) -> float:
    try:
        number = int(text) if re.fullmatch(r"\s*[+-]?\d+\s*", text) else float(text)
    except ValueError:
        number = math.nan
    if number != number:
        raise InputError(f"In the metric {quoted(name)}, {quoted(text)} is not a number.")
    return number
