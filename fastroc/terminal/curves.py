"""What `fastroc eval`, `compare` and `check` print."""

from collections.abc import Sequence
from typing import Any

from fastroc import _text
from fastroc.columns.order import comparator
from fastroc.gate.verdict import Verdict
from fastroc.results.answers import Answer, Answers
from fastroc.results.comparison import Comparison
from fastroc.results.decisions.confusion import OperatingPoint
from fastroc.results.decisions.rule_set import RuleSet
from fastroc.results.table import Mass, Name, Table, masses
from fastroc.terminal import review
from fastroc.terminal.lines import Lines, independence, lost_rows

_RELATIONS = {
    "better": "better than",
    "worse": "worse than",
    "unclear": "not clearly different from",
}


def answers(found: Answers) -> Lines:
    """Lay out the metrics, and then whatever else was asked for."""
    if found.review is not None:
        yield from review.verdicts(found.review)
        yield ""
    is_sliced = any(one.slice for one in found.answers)
    pairs = [({"score": one.model, **_slice_cells(one, is_sliced)}, one) for one in found.answers]
    yield from _metrics(pairs)
    if found.level is not None:
        yield f"Brackets are {100 * found.level:g}% confidence intervals."
    if found.review is not None:
        yield from review.differences(found.review)
    if found.level or found.review or any(one.under_rule for one in found.answers):
        yield independence(found.is_clustered)
    yield from lost_rows(found.answers[0].row_counts)

    if means := [(head, one.grouped) for head, one in pairs if one.grouped]:
        weighting = means[0][1].weighting
        title = f"Mean AUC per group (weighting: {weighting}; one-class groups are skipped):"
        yield Table([head | mean.cells() for head, mean in means], title)

    optima = [
        head | _optimum(one.optimum, one) for head, one in pairs if one.optimum and not one.is_small
    ]
    if optima:
        signs = set(map(comparator, found.lower))
        sign = signs.pop() if len(signs) == 1 else ">= (<= if saved with --lower)"
        goal = f"least cost per row at {found.costs}" if found.costs else "Youden"
        yield Table(optima, f"Best threshold ({goal}); flag score {sign} threshold:")
    yield from _under_rule(found, is_sliced)


def comparison(test: Comparison) -> Lines:
    """Lay out both values, their test, and that of each slice."""
    gap = test.difference
    yield Table(
        [
            {"model": test.score, test.metric: test.value},
            {"model": test.baseline, test.metric: test.baseline_value},
        ]
    )
    yield ""
    units = f"{test.rows:,} rows"
    if test.clusters:
        units += f" in {test.clusters:,} clusters"
    estimate, low, high = map(_text.rate, (gap.estimate, gap.low, gap.high))
    yield f"Difference: {estimate}, {100 * gap.level:g}% interval {low} to {high}, on {units}."
    yield independence(test.is_clustered)
    yield from lost_rows(test.row_counts)
    if test.why_untested:
        yield f"There is no test: {test.why_untested}."
    else:
        finding = f"{test.score} is {_RELATIONS[test.verdict]} {test.baseline}"
        yield f"z = {test.z:.2f}, p {_text.p_value(test.p_value, '= ')}: {finding}."
    if test.by:
        title = "In each slice, with no correction for the number of tests:"
        yield Table(test.overview().rows[1:], title)


def verdict(found: Verdict) -> Lines:
    """Lay out each check, the slices that were skipped, and the outcome."""
    yield found.overview()
    if found.skipped:
        rows = [
            {"slice": _text.slice_of(small.slice), "positives": small.positives}
            for small in found.skipped
        ]
        yield Table(rows, f"Skipped, with fewer than {found.min_positives:,} positives:")
    yield ""
    if found.takes_rows_as_independent:
        yield independence(is_clustered=False)
    yield from lost_rows(found.row_counts)
    yield f"{found.in_brief()}."


def _slice_cells(answer: Answer, is_sliced: bool) -> dict[str, Any]:
    return {"slice": Name(_text.slice_of(answer.slice))} if is_sliced else {}


def _metrics(pairs: Sequence[tuple[dict[str, Any], Answer]]) -> Lines:
    has_dropped = pairs[0][1].row_counts.dropped
    has_notes = any(one.undefined for _, one in pairs)
    judged: list[dict[str, Any]] = []
    small: list[dict[str, Any]] = []
    for head, one in pairs:
        row = head | {"rows": one.row_counts.rows}
        if has_dropped:
            row["dropped"] = one.row_counts.dropped
        row |= {"positives": Mass(one.positives), "negatives": Mass(one.negatives), **one.estimates}
        if has_notes:
            row["note"] = Name(one.note)
        if one.is_small:
            small.append(row)
        else:
            judged.append(row)
    yield Table(judged)
    if small:
        yield Table(small, "Under --min-positives:")


def _optimum(point: OperatingPoint, answer: Answer) -> dict[str, Any]:
    cost = _cost_cells(answer)
    cells: dict[str, Any] = {"threshold": _text.threshold(point.threshold), **masses(point.counts)}
    cells |= point.rates(*point.value_metrics, "tpr", "fpr", "precision")
    if "precision_at_prevalence" in cost:  # It belongs beside the sample's precision.
        cells["precision_at_prevalence"] = cost.pop("precision_at_prevalence")
    return cells | cost


def _cost_cells(answer: Answer) -> dict[str, float]:
    cost = answer.cost or {}
    return {name.replace("expected", "cost"): cost[name] for name in cost if name != "slope"}


def _under_rule(found: Answers, is_sliced: bool) -> Lines:
    if found.rule is None:
        return
    level = found.level or 0.95
    rows = {}
    is_of_labels = isinstance(found.rule, RuleSet) and not found.rule.by
    for one in found.answers:
        if point := one.under_rule:  # Both models of a mixture have it, so a slice may come twice.
            head: dict[str, Any] = {"label": one.model} if is_of_labels else {}
            head |= _slice_cells(one, is_sliced)
            cells = masses(point.counts) | point.rule_estimates(level) | _cost_cells(one)
            rows[tuple(head.values())] = head | cells
    yield Table(list(rows.values()), f"Rule: {found.rule.sentence()}. {found.rule.expectation()}")
    yield f"Brackets are Clopper-Pearson {100 * level:g}% intervals."
