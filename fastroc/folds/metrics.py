"""The table of a curve's metrics. A record here is all that tables, gates and reports need."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from fastroc import folds
from fastroc._text import mass, quoted, suggestion
from fastroc.errors import InputError
from fastroc.folds.arguments import WEIGHT_NOISE, as_written, capacity, check_rows, mass_of
from fastroc.folds.matrix_metrics import (
    MATRIX_NAMES,
    NO_VALUES,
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


def probabilities(tally: "Tally") -> str | None:
    """The need of a metric that takes scores for probabilities."""
    if not tally.slabs:
        return both_classes(tally)
    low, high = sorted(folds.calibration.extremes(tally))
    return (
        None
        if low >= 0 and high <= 1
        else f"the scores run from {low:g} to {high:g}, outside [0, 1]"
    )


def values(tally: "Tally") -> str | None:
    """The need of a metric that is a share of what the positives are worth."""
    if tally.values is None:
        return NO_VALUES
    return None if tally.values.positives else positives(tally) or "no positive has any value"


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
    otherwise: str = "no threshold meets the limit"  # Why it is NaN though its need is met.
    replicated: Callable[..., "Measured"] | None = None  # The fold of many curves, if it is slow.
    threshold: float | None = None  # Given if nothing matters but what this threshold flags,
    of_cells: MatrixMetric | None = None  # with the metric of that.
    # Makes `resolves` of the rate: a class, 0 for positives, and the share that it must show.
    at_rate: Callable[[float], tuple[int, float]] | None = None
    resolves: tuple[int, float] | None = None
    is_ratio: bool = False  # Whether 1 is best, and both sides of it are worse.
    by_value: bool = False  # Whether the positives count by what they are worth.
    not_redrawn: str | None = None  # Why it has no bootstrap, if it has none.
    caveat: Need | None = None  # What a user should know of its value, after "metric of model".
    top: Any = None  # The mass or share that it flags, if that is fixed.

    def value(self, tally: "Tally") -> float:
        """Return the metric, or NaN."""
        return math.nan if self.needs(tally) else self.fold(tally)

    def reason(self, tally: "Tally") -> str:
        """Say why it is NaN."""
        return self.needs(tally) or both_classes(tally) or self.otherwise


def _best(name: str, metric: str, limit: str | None = None, **more: Any) -> CurveMetric:
    """Return the record of a matrix metric's best value, with its rate as the `limit`."""
    goal = matrix_metric(metric)

    def limits(*rate: float) -> dict[str, Any]:
        return {limit: rate[0]} if limit else {}

    return CurveMetric(
        name,
        lambda tally, *rate: folds.thresholds.best_value(tally, metric, **limits(*rate)),
        replicated=lambda tp, fp, *rate: folds.replicates.best_value(
            tp, fp, metric, **limits(*rate)
        ),
        lower_is_better=goal.lower_is_better,
        by_value=bool(goal.by_value),
        **more,
    )


def _calibration(name: str, needs: Need = nothing, **more: Any) -> CurveMetric:
    def lacks(tally: "Tally") -> str | None:
        return probabilities(tally) or needs(tally)

    def interval(tally: "Tally", level: float) -> "Interval":
        if lacks(tally):
            return folds.intervals.normal_interval(math.nan, math.nan, level, 0.0)
        return folds.calibration.interval(tally, name, level)

    why = "a bootstrap draws ranges of scores; to_dict and tables with level= use a formula"
    own: dict[str, Any] = {"interval": interval, "not_redrawn": why, "lower_is_better": True}
    return CurveMetric(name, lambda t: getattr(folds.calibration, name)(t), lacks, **own | more)


def _clipped(tally: "Tally") -> str | None:
    return folds.calibration.wrongly_clipped(tally)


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
    _best("recall@fpr", "recall", "max_fpr", at_rate=_nearer_end(1)),
    _best(
        "recall@precision",
        "recall",
        "min_precision",
        needs=positives,
        at_rate=lambda rate: (0, 1 - rate),
    ),
    _best("precision@recall", "precision", "min_tpr", needs=positives, at_rate=_nearer_end(0)),
    _best("fpr@recall", "fpr", "min_tpr", at_rate=_nearer_end(0)),
    _best("specificity@recall", "specificity", "min_tpr", at_rate=_nearer_end(0)),
    _best("fnr@fpr", "fnr", "max_fpr", at_rate=_nearer_end(1)),
    _best(
        "value_recall@fpr",
        "value_recall",
        "max_fpr",
        needs=lambda tally: values(tally) or both_classes(tally),
        at_rate=_nearer_end(1),
    ),
    _calibration("log_loss", caveat=_clipped),
    _calibration("brier"),
    _calibration("normalized_entropy", both_classes, caveat=_clipped),
    _calibration("calibration_ratio", positives, lower_is_better=False, is_ratio=True),
    _calibration(
        "ece",
        interval=None,
        not_redrawn="noise alone raises it, so an interval around it would miss the truth",
    ),
)
_BY_NAME: dict[str, CurveMetric] = {metric.name: metric for metric in _METRICS}

# On either side of an "@". A limit on the complement of a rate is a limit on that rate.
_SYNONYMS = {"tpr": "recall", "sensitivity": "recall", "tnr": "specificity", "ppv": "precision"}
_COMPLEMENTS = {"specificity": "fpr", "fnr": "recall"}

CURVE_NAMES = (
    *(metric.name + ("=<rate>" if "@" in metric.name else "") for metric in _METRICS),
    "<matrix metric>@threshold=<score>",
    "<matrix metric>@top=<rows or share>",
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
    goal, at, limit = (_SYNONYMS.get(part, part) for part in head.partition("@"))
    found = _BY_NAME.get(goal + at + _COMPLEMENTS.get(limit, limit))
    if found is not None and not (at or equals):
        return found
    if found is not None and at and equals:
        rate, is_area = _number(text, name), "auc" in head
        rate = float(1 - as_written(rate)) if limit in _COMPLEMENTS and 0 <= rate <= 1 else rate
        if not 0 <= rate <= 1 or (is_area and rate == 0):
            span = "above 0 and at most 1" if is_area else "from 0 to 1"
            raise InputError(f"The rate in {quoted(name)} must be {span}.")
        return _at_rate(name, found, rate)
    if equals and limit == "threshold":
        return _at_threshold(name, matrix_metric(goal), _number(text, name))
    if equals and limit == "top":
        top = capacity(f"The top in {quoted(name)}", text if "%" in text else _number(text, name))
        if not top:
            raise InputError(f"The top in {quoted(name)} must be above 0.")
        return _at_top(name, matrix_metric(goal), top)
    hint = suggestion(head, _BY_NAME)
    if is_matrix_metric(str(name)):
        hint = f" It needs a threshold, as in '{name}@threshold=0.5'."
    raise InputError(
        f"Unknown metric {quoted(name)}.{hint} The metrics of a curve are "
        f"{', '.join(CURVE_NAMES)}; the matrix metrics are {', '.join(MATRIX_NAMES)}."
    )


def _at_rate(name: str, found: CurveMetric, rate: float) -> CurveMetric:
    many = found.replicated
    record: CurveMetric = replace(
        found,
        name=name,
        fold=lambda tally: found.fold(tally, rate),
        replicated=many and (lambda tp, fp: many(tp, fp, rate)),
        resolves=found.at_rate and found.at_rate(rate),
        caveat=lambda tally: folds.evidence.under_one_row(tally, record),
    )
    return record


def _at_threshold(name: str, metric: MatrixMetric, threshold: float) -> CurveMetric:
    def exact(tally: "Tally", level: float) -> "Interval":
        split = folds.thresholds.split_at(tally, threshold)
        return folds.intervals.share_interval(metric, split, level)

    return CurveMetric(
        name,
        lambda tally: folds.thresholds.split_at(tally, threshold).measure(metric),
        needs=values if metric.by_value else nothing,
        interval=exact if metric.share else None,
        of_cells=metric,
        lower_is_better=metric.lower_is_better,
        otherwise="that threshold flags no row, or every row",
        threshold=threshold,
        by_value=bool(metric.by_value),
    )


def _at_top(name: str, metric: MatrixMetric, top: float | str) -> CurveMetric:
    def needs(tally: "Tally") -> str | None:
        check_rows(f"The top in {quoted(name)}", top, weighted=tally.weighted)
        return too_few(tally, top) or (values(tally) if metric.by_value else None)

    jointly = "rows and their value cannot be redrawn together; use @fpr= or @threshold="
    return CurveMetric(
        name,
        lambda tally: folds.top.value_at(tally, metric, top),
        needs=needs,
        replicated=lambda tp, fp: folds.replicates.at_top(tp, fp, metric, top),
        lower_is_better=metric.lower_is_better,
        otherwise="that top is every row",
        not_redrawn=jointly if metric.by_value else None,
        top=top,
    )


def too_few(tally: "Tally", top: float | str) -> str | None:
    """Say so if a tally has less than a top's mass."""
    total = tally.positives + tally.negatives
    if total and mass_of(top, total) <= total * (1 + WEIGHT_NOISE):
        return None
    return f"the rows {'weigh' if tally.weighted else 'number'} only {mass(total)}"


def _number(text: str, name: str) -> float:
    try:
        number = int(text) if re.fullmatch(r"\s*[+-]?\d+\s*", text) else float(text)
    except ValueError:
        number = math.nan
    if number != number:
        raise InputError(f"In the metric {quoted(name)}, {quoted(text)} is not a number.")
    return number
