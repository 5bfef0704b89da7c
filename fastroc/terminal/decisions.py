"""What `fastroc threshold` and `confusion` print."""

import math

from fastroc import _text
from fastroc.folds.arguments import Costs
from fastroc.folds.matrix_metrics import MATRIX_METRICS
from fastroc.results.choosing_each import Choices
from fastroc.results.decisions.confusion import Confusion, OperatingPoint
from fastroc.results.decisions.hull import Hull
from fastroc.results.decisions.mixture import Mixture
from fastroc.results.goal import Choice, Goal
from fastroc.results.table import Table
from fastroc.terminal.lines import Lines, independence, lost_rows

# tpr is recall, and F-beta stands for many.
_LISTED = [name for name in MATRIX_METRICS if name not in ("tpr", "f<beta>")]


def confusion(point: Confusion) -> Lines:
    """Lay out a threshold's rule if there is one, the matrix and its metrics."""
    if isinstance(point, OperatingPoint):
        yield f"Rule: {point.rule.sentence()}"
        yield ""
    yield from _matrix_and_metrics(point)
    yield from lost_rows(point.row_counts)


def choice(chosen: Choice) -> Lines:
    """Lay out the goal, the rule that meets it, and how that does."""
    is_clustered = isinstance(chosen.point, Confusion) and bool(chosen.point.flaggings)
    yield from _goal(chosen.goal, chosen.rows, is_clustered, flags_most=chosen.flags_most)
    yield from lost_rows(chosen.row_counts)
    yield f"Rule: {chosen.rule.sentence()}"
    yield ""
    if isinstance(chosen.point, Mixture):
        yield chosen.point.overview()
    else:
        yield from _matrix_and_metrics(chosen.point)
        if chosen.goal.costs:
            yield from _costs(chosen.point, chosen.goal.costs)
    if chosen.hull is not None:
        yield from _winners(chosen.hull)


def choices(chosen: Choices) -> Lines:
    """Lay out the goal, and the threshold of each label or slice."""
    rules = chosen.rules
    is_clustered = any(point.flaggings for point in chosen.points.values())
    each = " for each slice" if rules.by else " for each label"
    if chosen.goal is not None:
        yield from _goal(chosen.goal, chosen.rows, is_clustered, each=each)
    yield from lost_rows(chosen.row_counts)
    yield ""
    yield chosen.overview()
    if rules.overall is not None:
        yield f"In any other slice: {rules.overall.sentence()}"


def _goal(
    goal: Goal, rows: int, is_clustered: bool, *, flags_most: bool = False, each: str = ""
) -> Lines:
    if flags_most:
        aim = "the most rows flagged"
    else:
        aim = f"least cost at {goal.costs}" if goal.costs else f"best {goal.metric.name}"
    limits = [
        f"{name} {value}" if isinstance(value, str) else f"{name} {value:g}"
        for name, value in goal.limits.given().items()
    ]
    if limits:
        aim += f" with {', '.join(limits)}"
    yield f"Goal{each}: {aim}, on {rows:,} rows."
    if goal.limits.level is not None:
        confidence = f"{100 * goal.limits.level:g}% confidence"
        yield f"On new rows of the same kind, that holds{each} with {confidence}."
        yield independence(is_clustered)


def _matrix_and_metrics(point: Confusion) -> Lines:
    tp, fp, fn, tn = map(_text.mass, point.cells)
    positive = {"": "positive", "flagged": f"tp {tp}", "not flagged": f"fn {fn}"}
    yield Table([positive, {"": "negative", "flagged": f"fp {fp}", "not flagged": f"tn {tn}"}])
    yield ""
    rates = point.rates(*_LISTED, *point.value_metrics)
    yield Table([{"metric": name, "value": value} for name, value in rates.items()])


def _costs(point: Confusion, costs: Costs) -> Lines:
    cost = point.cost_summary(costs)
    line = (
        f"Expected cost per row: {cost['expected']:.6g} (flagging nothing: "
        f"{cost['flag_nothing']:.6g}; flagging everything: {cost['flag_everything']:.6g})."
    )
    yield ""
    yield line if costs.by_value else f"{line} Iso-cost slope: {cost['slope']:.6g}."
    if costs.prevalence is not None:
        there, here = cost["precision_at_prevalence"], point.rate("precision")
        yield (
            f"Precision at prevalence {costs.prevalence:g}: {_text.rate(there)}, against "
            f"{_text.rate(here)} in the sample. The counts and metrics above are the sample's."
        )


def _winners(hull: Hull) -> Lines:
    rows = []
    for name, low, high in hull.winning_slopes():
        no_model = "(flag nothing)" if high == math.inf else "(flag everything)"
        rows.append(
            {"model": name or no_model, "from slope": f"{low:.4g}", "to slope": f"{high:.4g}"}
        )
    yield Table(rows, "Which model is cheapest, by iso-cost slope:")
    if hull.dominated:
        yield f"Never cheapest: {', '.join(hull.dominated)}"
