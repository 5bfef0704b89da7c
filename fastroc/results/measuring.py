"""Measure many curves at once, wherever they are stored, and warn once of what applies to them."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from fastroc._text import quoted
from fastroc.errors import InputError, warn
from fastroc.folds.arguments import check_rows
from fastroc.folds.curve_metric import CurveMetric, too_few
from fastroc.folds.estimates import Estimate, estimate
from fastroc.folds.metrics import DEFAULT_METRICS, curve_metric
from fastroc.results.rows.clustered import curve_interval, queries_for
from fastroc.results.rows.kept import Wanted, prefetch
from fastroc.results.table import Mass
from fastroc.tally.tally import Tally, row_weight, run_where_stored

if TYPE_CHECKING:
    from fastroc.results.curve import Curve

Estimates = dict[str, Estimate]

REVERSED_AUC = 0.4


def measure(
    curves: Sequence["Curve"], names: Sequence[str], level: float | None = None
) -> list[Estimates]:
    """Return some metrics of each curve and, with a level, their intervals."""
    prepare(curves, names, level)
    calls = [partial(estimates, curve, names, level) for curve in curves]
    return run_where_stored(calls, [[curve.tally] for curve in curves])


def prepare(curves: Sequence["Curve"], names: Sequence[str], level: float | None) -> None:
    """Warn of the metrics' caveats, and read any kept rows once for all of their intervals."""
    warn_of_caveats(curves, names)
    if level is not None:
        prefetch(wanted for curve in curves for wanted in interval_queries(curve, names))


def estimates(curve: "Curve", names: Sequence[str], level: float | None) -> Estimates:
    """Return some metrics of one curve, in this process. Any clusters are honoured."""
    method = partial(curve_interval, curve.clusters) if curve.clusters else None
    return {name: estimate(curve.tally, name, level, method) for name in names}


def interval_queries(curve: "Curve", names: Iterable[str]) -> Wanted:
    """Return what the intervals of some metrics will ask of a curve's rows, to `prefetch`."""
    if (rows := curve.clusters) is None:
        return []
    metrics = map(curve_metric, names)
    return [(rows.kept, q) for metric in metrics for q in queries_for(rows, curve.tally, metric)]


def overview_rows(curves: Sequence["Curve"]) -> list[dict[str, Any]]:
    """Return the counts and default metrics of each curve, as a table's cells."""
    return [
        {
            "rows": curve.rows,
            "positives": Mass(curve.positives),
            "negatives": Mass(curve.negatives),
            **found,
        }
        for curve, found in zip(curves, measure(curves, DEFAULT_METRICS), strict=True)
    ]


def warn_of_caveats(curves: Sequence["Curve"], names: Iterable[str]) -> None:
    """Warn once of each metric's caveat. Refuse a `@top=` of more rows than a whole curve has."""
    for metric in map(curve_metric, names):
        if metric.top:
            for curve in curves:
                if not curve.scope and (curve.positives or curve.negatives):
                    _check_top(metric, curve.tally)
        if metric.caveat is None:
            continue
        defined = (curve for curve in curves if not metric.needs(curve.tally))
        found = [(curve, why) for curve in defined if (why := metric.caveat(curve.tally))]
        if found:
            curve, why = found[0]
            more = f" So it is in {len(found) - 1:,} more." if len(found) > 1 else ""
            warn(f"{metric.name} of {quoted(curve.name)}{curve.scope} {why}.{more}")


def _check_top(metric: CurveMetric, tally: Tally) -> None:
    check_rows(f"The top in {quoted(metric.name)}", metric.top, row_weight(tally))
    if why := too_few(tally, metric.top):
        raise InputError(f"{metric.name} asks for too much: {why}. Give less, or a share.")


def reversal_note(name: str, auc: float, lower: bool, std_error: float = 0.0) -> list[str]:
    """Say that a model's scores may run the other way, if it is well under chance."""
    may_be_chance = 2 * std_error > 0.5 - auc
    if math.isnan(auc) or auc >= REVERSED_AUC or may_be_chance:
        return []
    way, change = ("higher", "leave out") if lower else ("lower", "add")
    return [
        f"The AUC of {quoted(name)} is {auc:.3f}, well under chance. If {way} scores mean "
        f"positive, {change} --lower; otherwise check --positive."
    ]
