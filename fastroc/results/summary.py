"""The summary of curves: typed values, and the reason for each that is undefined.

`to_dict`, Arrow tables, JSON, the terminal, the gate and the report all start from this.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from fastroc.folds import arguments
from fastroc.folds.arguments import Costs, Limits
from fastroc.folds.estimates import measure
from fastroc.folds.matrix_metrics import matrix_metric
from fastroc.folds.metrics import both_classes, curve_metric
from fastroc.results.choosing import choose
from fastroc.results.confusion import cost_summary, counts_of, rates_of, value_metrics
from fastroc.results.curve_state import CurveState, vet
from fastroc.tally.tally import near

DEFAULT_METRICS = ("auc", "average_precision")


@dataclass(frozen=True)
class Questions:
    """What to say of a curve. Only `metrics` get intervals."""

    metrics: tuple[str, ...] = DEFAULT_METRICS
    level: float | None = None
    extras: tuple[str, ...] = ()
    optimum: bool = False
    costs: Costs | None = None

    @classmethod
    def of(
        cls, metrics: str | Sequence[str] | None, level: float | None, costs: Costs | None = None
    ) -> "Questions":
        """Check a user's choice. Without metrics, they are those of a plain `fastroc eval`."""
        level = None if level is None else arguments.proportion("level", level)
        if metrics is None:  # The hull's area has no quick interval, so it gets one only by name.
            return cls(DEFAULT_METRICS, level, ("hull_auc",), True, costs)
        names = tuple(dict.fromkeys([metrics] if isinstance(metrics, str) else metrics))
        for name in names:
            curve_metric(name)
        return cls(names, level, (), costs is not None, costs)


def summarize(curves: Sequence[CurveState], questions: Questions) -> list[dict[str, Any]]:
    """Return each curve's counts and metrics. `undefined` maps each NaN to its reason."""
    vet(curves, questions.metrics)
    calls = [partial(_summary, curve, questions) for curve in curves]
    return near(calls, [[curve.tally] for curve in curves])


def _summary(curve: CurveState, questions: Questions) -> dict[str, Any]:
    tally, costs = curve.tally, questions.costs
    values, undefined = measure(tally, questions.metrics, questions.level)
    if questions.extras:
        extras, reasons = measure(tally, questions.extras, None)
        values, undefined = values | extras, undefined | reasons
    rows = {"rows": curve.description.rows, "dropped": curve.description.dropped}
    rows |= curve.description.repairs or {}
    totals = {"positives": tally.positives, "negatives": tally.negatives}
    summary: dict[str, Any] = {**rows, **totals, **values, "undefined": undefined}
    if not questions.optimum:
        return summary
    if reason := both_classes(tally):
        undefined["optimum"] = reason
        return summary | {"optimum": None}
    point = choose({"": curve.find}, costs.metric if costs else matrix_metric("youden"), Limits())
    summary["optimum"] = {"threshold": point.threshold, **counts_of(point)}
    summary["optimum"] |= rates_of(point, *value_metrics(point))
    return summary | ({"cost": cost_summary(point, costs)} if costs else {})


def brief_rows(curves: Sequence[CurveState]) -> list[dict[str, Any]]:
    """Return the counts and default metrics of each curve, for a table."""
    names = ("rows", "positives", "negatives", *DEFAULT_METRICS)
    return [{name: own[name] for name in names} for own in summarize(curves, Questions())]


def note_of(summary: dict[str, Any]) -> str:
    """Return the distinct reasons of a summary, in one line."""
    return "; ".join(dict.fromkeys(summary["undefined"].values()))
