"""The table of a curve's metrics, and how their names are read."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from fastroc._text import quoted, suggestion
from fastroc.errors import InputError
from fastroc.folds import areas, calibration, evidence, hull, intervals, replicates, thresholds, top
from fastroc.folds.arguments import as_written, capacity, check_rows
from fastroc.folds.curve_metric import (
    CurveMetric,
    Need,
    both_classes,
    nothing,
    positives,
    probabilities,
    too_few,
    values,
)
from fastroc.folds.intervals import Interval
from fastroc.folds.matrix_metrics import (
    ALIASES,
    MATRIX_METRICS,
    MatrixMetric,
    is_matrix_metric,
    matrix_metric,
)
from fastroc.tally.tally import Tally

DEFAULT_METRICS = ("auc", "average_precision")

_SHARE = 0.0, 1.0


def _best(name: str, metric: str, limit: str | None = None, **more: Any) -> CurveMetric:
    """Return the record of a matrix metric's best value, with its rate as the `limit`."""
    goal = matrix_metric(metric)

    def limits(*rate: float) -> dict[str, Any]:
        return {limit: rate[0]} if limit else {}

    record = CurveMetric(
        name,
        lambda tally, *rate: thresholds.best_value(tally, metric, **limits(*rate)),
        replicated=lambda curves, *rate: replicates.best_value(curves, metric, **limits(*rate)),
        lower_is_better=goal.lower_is_better,
        by_value=bool(goal.by_value),
        span=_SHARE,
    )
    return replace(record, **more)


def _of_probabilities(
    fold: Callable[[Tally], float], needs: Need = nothing, **more: Any
) -> CurveMetric:
    """Return the record of a fold of `calibration`. Its twin in `replicates` has its name."""

    def lacks(tally: Tally) -> str | None:
        return probabilities(tally) or needs(tally)

    def interval(tally: Tally, level: float) -> Interval:
        if lacks(tally):
            return intervals.plain_interval(math.nan, math.nan, level)
        return calibration.interval(tally, fold.__name__, level)

    why = "a bootstrap draws ranges of scores; to_dict and tables with level= use a formula"
    record = CurveMetric(
        fold.__name__,
        fold,
        lacks,
        lower_is_better=True,
        span=(0, math.inf),
        reads_scores=True,
        interval=interval,
        not_redrawn=why,
        replicated=getattr(replicates, fold.__name__, None),
    )
    return replace(record, **more)


def auc_interval(tally: Tally, level: float) -> Interval:
    """Return DeLong's interval, which is widened if ties hide how a class varies."""
    return evidence.beyond_ties(tally, _AUC, intervals.delong(tally, level))


def _gini_interval(tally: Tally, level: float) -> Interval:
    auc = auc_interval(tally, level)
    estimate, low, high = (2 * value - 1 for value in (auc.estimate, auc.low, auc.high))
    return Interval(estimate, low, high, 2 * auc.std_error, level)


def _precision_interval(tally: Tally, level: float) -> Interval:
    interval = intervals.precision_interval(tally, level)
    return evidence.never_certain(tally, _BY_NAME["average_precision"], interval)


def _of_negatives(rate: float) -> tuple[int, float]:
    return 1, min(rate, 1 - rate)


def _of_positives(rate: float) -> tuple[int, float]:
    return 0, min(rate, 1 - rate)


def _is_reversed(tally: Tally) -> str | None:
    if thresholds.best_value(tally, "youden") < thresholds.ks(tally):
        return "the classes are furthest apart the wrong way round; check --positive and --lower"
    return None


_AUC = CurveMetric(
    "auc", areas.auc, span=_SHARE, interval=auc_interval, replicated=replicates.auc, auc_times=1
)
_METRICS = (
    _AUC,
    CurveMetric(
        "average_precision",
        areas.average_precision,
        positives,
        span=_SHARE,
        interval=_precision_interval,
        replicated=replicates.average_precision,
    ),
    CurveMetric("hull_auc", hull.hull_auc, span=(0.5, 1), never_below=_AUC),
    CurveMetric(
        "gini",
        lambda tally: 2 * areas.auc(tally) - 1,
        span=(-1, 1),
        interval=_gini_interval,
        auc_times=2,
    ),
    CurveMetric("ks", thresholds.ks, span=_SHARE, replicated=replicates.ks, flatters=_is_reversed),
    CurveMetric("eer", areas.eer, lower_is_better=True, span=_SHARE, replicated=replicates.eer),
    _best("max_f1", "f1", needs=positives, replicated=replicates.max_f1),
    CurveMetric(
        "partial_auc@fpr",
        partial(areas.partial_auc, min_tpr=None),
        span_at=lambda rate: (0, rate),
        replicated=replicates.partial_auc,
        at_rate=lambda rate: (1, rate),
    ),
    CurveMetric(
        "standardized_auc@fpr",
        partial(areas.partial_auc, min_tpr=None, standardize=True),
        span_at=lambda rate: (areas.standardized(0, rate), 1),
        replicated=partial(replicates.partial_auc, standardize=True),
        at_rate=lambda rate: (1, rate),
    ),
    _best("recall@fpr", "recall", "max_fpr", at_rate=_of_negatives),
    _best(
        "recall@precision",
        "recall",
        "min_precision",
        needs=positives,
        replicated=replicates.recall_at_precision,
        at_rate=lambda rate: (0, 1 - rate),
    ),
    _best(
        "precision@recall",
        "precision",
        "min_tpr",
        needs=positives,
        replicated=replicates.precision_at_recall,
        at_rate=_of_positives,
    ),
    _best("fpr@recall", "fpr", "min_tpr", at_rate=_of_positives),
    _best("specificity@recall", "specificity", "min_tpr", at_rate=_of_positives),
    _best("fnr@fpr", "fnr", "max_fpr", at_rate=_of_negatives),
    _best(
        "value_recall@fpr",
        "value_recall",
        "max_fpr",
        needs=lambda tally: values(tally) or both_classes(tally),
        at_rate=_of_negatives,
    ),
    _of_probabilities(calibration.log_loss, caveat=calibration.wrongly_clipped),
    _of_probabilities(calibration.brier, span=_SHARE),
    _of_probabilities(
        calibration.normalized_entropy, both_classes, caveat=calibration.wrongly_clipped
    ),
    _of_probabilities(
        calibration.calibration_ratio, positives, lower_is_better=False, is_ratio=True
    ),
    _of_probabilities(
        calibration.ece,
        interval=None,
        not_redrawn="noise alone raises it, so an interval around it would miss the truth",
    ),
)
_BY_NAME: dict[str, CurveMetric] = {metric.name: metric for metric in _METRICS}

# On either side of an "@". A limit on the complement of a rate is a limit on that rate.
_SYNONYMS = {"tpr": "recall", **ALIASES}
_COMPLEMENTS = {"specificity": "fpr", "fnr": "recall"}

# What other tools call a metric, without punctuation. Its spelling alone would suggest another.
_KNOWN_AS = {
    **dict.fromkeys(["prauc", "aucpr", "auprc", "aupr", "ap", "map"], "average_precision"),
    **dict.fromkeys(["rocauc", "auroc", "aucroc", "rocaucscore"], "auc"),
    **dict.fromkeys(["crossentropy", "bce", "nll", "binarylogloss"], "log_loss"),
    "ne": "normalized_entropy",
}

CURVE_METRICS = (
    *(metric.name + ("=<rate>" if "@" in metric.name else "") for metric in _METRICS),
    "<matrix metric>@threshold=<score>",
    "<matrix metric>@top=<rows or share>",
)


def curve_metric(name: str) -> CurveMetric:
    """Look up a metric of a curve. The record has the name as it was given."""
    return _parsed(str(name))


@lru_cache(maxsize=256)  # Every slice of a table asks for the same few.
def _parsed(name: str) -> CurveMetric:
    head, equals, text = name.partition("=")
    goal, at, limit = (_SYNONYMS.get(part, part) for part in head.partition("@"))
    found = _BY_NAME.get(goal + at + _COMPLEMENTS.get(limit, limit))
    if found is not None and not (at or equals):
        return found
    if found is not None and at and equals:
        return _at_rate(name, found, _number(text, name), is_complement=limit in _COMPLEMENTS)
    if equals and limit == "threshold":
        return _at_threshold(name, matrix_metric(goal), _number(text, name))
    if equals and limit == "top":
        subject = f"The top in {quoted(name)}"
        flagged = capacity(subject, text if "%" in text else _number(text, name))
        if not flagged:
            raise InputError(f"{subject} must be above 0.")
        return _at_top(name, matrix_metric(goal), flagged)
    hint = suggestion(_KNOWN_AS.get(re.sub(r"[\W_]", "", head.lower()), head), _BY_NAME)
    if is_matrix_metric(name):
        hint = f" It needs a threshold, as in '{name}@threshold=0.5'."
    raise InputError(
        f"Unknown metric {quoted(name)}.{hint} The metrics of a curve are "
        f"{', '.join(CURVE_METRICS)}; the matrix metrics are {', '.join(MATRIX_METRICS)}."
    )


def _at_rate(name: str, found: CurveMetric, rate: float, *, is_complement: bool) -> CurveMetric:
    if is_complement and 0 <= rate <= 1:
        rate = float(1 - as_written(rate))
    is_area = "auc" in found.name
    if not 0 <= rate <= 1 or (is_area and rate == 0):
        span = "above 0 and at most 1" if is_area else "from 0 to 1"
        raise InputError(f"The rate in {quoted(name)} must be {span}.")
    many = found.replicated
    record: CurveMetric = replace(
        found,
        name=name,
        fold=lambda tally: found.fold(tally, rate),
        replicated=None if many is None else lambda curves: many(curves, rate),
        resolves=None if found.at_rate is None else found.at_rate(rate),
        span=found.span if found.span_at is None else found.span_at(rate),
        caveat=lambda tally: evidence.under_one_row(tally, record),
    )
    return record


def _at_threshold(name: str, metric: MatrixMetric, threshold: float) -> CurveMetric:
    def exact(tally: Tally, level: float) -> Interval:
        split = thresholds.split_at(tally, threshold)
        return intervals.share_interval(metric, split, level)

    return CurveMetric(
        name,
        lambda tally: thresholds.split_at(tally, threshold).measure(metric),
        needs=values if metric.by_value else nothing,
        interval=exact if metric.share else None,
        of_cells=metric,
        span=metric.span,
        lower_is_better=metric.lower_is_better,
        otherwise="that threshold flags no row, or every row",
        threshold=threshold,
        by_value=bool(metric.by_value),
    )


def _at_top(name: str, metric: MatrixMetric, flagged: float | str) -> CurveMetric:
    def needs(tally: Tally) -> str | None:
        check_rows(f"The top in {quoted(name)}", flagged, 0 if tally.weighted else 1)
        return too_few(tally, flagged) or (values(tally) if metric.by_value else None)

    jointly = "rows and their value cannot be redrawn together; use @fpr= or @threshold="
    return CurveMetric(
        name,
        lambda tally: top.value_at(tally, metric, flagged),
        needs=needs,
        replicated=lambda curves: replicates.at_top(curves, metric, flagged),
        lower_is_better=metric.lower_is_better,
        span=metric.span,
        otherwise="that top is every row",
        not_redrawn=jointly if metric.by_value else None,
        top=flagged,
    )


def _number(text: str, name: str) -> float:
    try:
        number = int(text) if re.fullmatch(r"\s*[+-]?\d+\s*", text) else float(text)
    except ValueError:
        number = math.nan
    if number != number:
        raise InputError(f"In the metric {quoted(name)}, {quoted(text)} is not a number.")
    return number
