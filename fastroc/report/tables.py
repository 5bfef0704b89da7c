"""The report's tables."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from fastroc._text import p_value, rate, shortened
from fastroc.columns.slices import SliceKey
from fastroc.folds.estimates import Estimate
from fastroc.folds.metrics import DEFAULT_METRICS
from fastroc.report.findings import words
from fastroc.report.survey import LONGEST_NAME, MOST_ROWS, Survey
from fastroc.results.classes.multiclass import Multiclass
from fastroc.results.classes.per_class import NEEDS_ROWS, PerClass
from fastroc.results.decisions.confusion import Confusion
from fastroc.results.scan import Scan
from fastroc.results.table import Mass, Name, Noted, Table

_METRICS_ACROSS = 3  # More would not fit on paper.
_MOST_CELLS = 2400
_LISTED = 10

# The cells that start each row of metrics, by the row's slice and model.
Heads = Mapping[tuple[SliceKey, Any], dict[str, Any]]


def headline(survey: Survey) -> list[Table]:
    """Return the tables of all the rows."""
    noun, ends = ("Class", "worst") if survey.per_class else ("Model", "best")
    heads: Heads = {((), name): {noun: survey.names[name]} for name in survey.found[()]}
    notes = ["The classes are in order of surest weakness."] if survey.per_class else []
    if len(heads) < len(survey.curves):
        notes.append(f"These are the {len(heads)} {ends} of {len(survey.curves):,}.")
    if survey.per_class:
        each = _metric_tables(survey, "Each class against the rest", heads, notes)
        return [_averages(survey.result), *each]
    return list(_metric_tables(survey, "All rows", heads, notes))


def details(survey: Survey) -> Iterator[Table]:
    """Yield the tables of slices, of the rule, and of confused classes."""
    if survey.is_trend:
        keys = [key for key in survey.parts if key in survey.found]
        notes = []
    else:
        keys = survey.slices
        whose = f"{survey.names[survey.leader]}'s {words(survey.ranker)}"
        notes = [f"The slices where {whose} is most surely weak come first."]
    if len(keys) < len(survey.parts):
        notes.append(
            f"These are the {len(keys)} worst of {len(survey.parts):,}; --json has them all."
        )
    if len(survey.compared) < len(survey.curves):
        notes.append(f"Only the best {len(survey.compared)} models are listed, and clear winners.")
    heads = {
        (key, name): _slice_head(survey, key, name) for key in keys for name in survey.found[key]
    }
    yield from _metric_tables(survey, "Slices", heads, notes)
    if survey.ruled:
        yield _rule_table(survey, {key: survey.ruled[key] for key in ((), *keys)})
    if survey.per_class and survey.result.by:
        rows = survey.result.slice_table(survey.questions.metrics[:_METRICS_ACROSS]).rows
        rows = [{**row, "slice": _name(row["slice"].value)} for row in rows]
        note = f"Only the first {MOST_ROWS} are listed." if len(rows) > MOST_ROWS else ""
        yield Table(rows[:MOST_ROWS], "Macro averages by slice", note)
    if isinstance(survey.result, Multiclass):
        yield from _confused_classes(survey.result)


def of_scan(scan: Scan) -> Table:
    """Return a scan's first slices."""
    rows = [
        {
            "Slice": _name(one.place),
            _heading(scan.metric): one.test.value,
            "Reference": one.test.baseline_value,
            "Gap": _cell(one.test.estimate, loses=one.is_weak),
            "Adjusted p": Noted(p_value(one.p_adjusted), one.test.why_untested or ""),
            "Rows": one.rows,
            "Positives": Mass(one.positives),
        }
        for one in scan.slices[:MOST_ROWS]
    ]
    reference = (
        "the other rows" if scan.baseline is None else shortened(scan.baseline, LONGEST_NAME)
    )
    note = (
        f"The most surely weak come first, and ▼ marks those that are weak against {reference}. "
        + _brackets(scan.level, clustered=scan.is_clustered)
    )
    if len(rows) < len(scan.slices):
        note += f" These are {len(rows)} of {len(scan.slices):,}; --json has them all."
    return Table(rows, "Slices", note)


def _brackets(level: float, *, clustered: bool) -> str:
    units = "clusters" if clustered else "rows"
    return f"Brackets are {100 * level:g}% confidence intervals, for independent {units}."


def _slice_head(survey: Survey, key: SliceKey, model: Any) -> dict[str, Any]:
    place = survey.places[key]
    head: dict[str, Any] = {"Slice": f"{place} (small)" if survey.is_small(key) else place}
    if len(survey.curves) > 1:
        head["Model"] = Name(survey.names[model])
    return head


def _name(text: object) -> Name:
    return Name(shortened(text, LONGEST_NAME))


def _cell(estimate: Estimate, *, loses: bool = False) -> Noted:
    if math.isnan(estimate.value):
        return Noted("undefined", estimate.why_undefined or "")
    ends = f"[{', '.join(map(rate, estimate.interval))}]" if estimate.interval else ""
    return Noted(rate(estimate.value), ends, loses)


def _heading(metric: str) -> str:
    name = words(metric)
    return name[0].upper() + name[1:] if metric in DEFAULT_METRICS else metric


def _metric_tables(
    survey: Survey, title: str, heads: Heads, notes: Sequence[str]
) -> Iterator[Table]:
    """Yield a table for every few metrics."""
    if not heads:
        return
    columns, notes = list(survey.questions.metrics), list(notes)
    if getattr(survey.result, "grouped", None):
        columns.append("grouped_auc")
    room = max(_MOST_CELLS // len(columns), 1)
    if len(heads) > room:
        heads = dict(list(heads.items())[:room])
        notes.append(f"Only {room} rows fit.")
    notes.append(_brackets(survey.level, clustered=bool(survey.first.clusters)))
    if any((loss.key, loss.loser) in heads for loss in survey.losses):
        notes.append("▼ marks where a paired test shows that another model is better.")
    for start in range(0, len(columns), _METRICS_ACROSS):
        rows, more_notes = _metric_rows(survey, heads, columns[start : start + _METRICS_ACROSS])
        yield Table(rows, f"{title}, continued" if start else title, " ".join(notes + more_notes))


def _metric_rows(
    survey: Survey, heads: Heads, metrics: Sequence[str]
) -> tuple[list[dict[str, Any]], list[str]]:
    """Return the rows, and a note for each metric that lacks an interval somewhere."""
    lost = {(loss.key, loss.loser, loss.contrast.test.metric) for loss in survey.losses}
    rows, notes = [], {}
    for (key, name), head in heads.items():
        row, curve = dict(head), survey.curve(key, name)
        for metric in metrics:
            if metric == "grouped_auc":
                whole = survey.result.grouped[name]
                mean = whole.slices[key] if key else whole
                row["Grouped AUC"] = Noted(rate(mean.value), f"{mean.groups_used:,} groups")
                continue
            estimate = survey.found[key][name][metric]
            row[_heading(metric)] = cell = _cell(estimate, loses=(key, name, metric) in lost)
            if not cell.note:
                why = estimate.why_undefined or "there are too many to bootstrap"
                notes[metric] = f"Where {_heading(metric)} has no interval, {why}."
        rows.append(row | {"Positives": Mass(curve.positives), "Negatives": Mass(curve.negatives)})
    return rows, list(notes.values())


def _rule_table(survey: Survey, ruled: Mapping[SliceKey, Confusion]) -> Table:
    rows, rule = [], survey.questions.rule
    assert rule is not None
    for key, point in ruled.items():
        cells = {
            name: _cell(estimate) for name, estimate in point.rule_estimates(survey.level).items()
        }
        rows.append(
            {"Slice": survey.places[key], **cells, "tp": Mass(point.tp), "fp": Mass(point.fp)}
        )
    note = f"{rule.expectation()} Brackets are Clopper-Pearson {100 * survey.level:g}% intervals."
    return Table(rows, "The rule", note)


def _confused_classes(result: Multiclass) -> Iterator[Table]:
    pairs = result.hardest_pairs(_LISTED).to_pylist() if result.has_pairs else []
    rows = [
        {"Class": _name(pair["class_a"]), "Against": _name(pair["class_b"]), "AUC": pair["auc"]}
        for pair in pairs
    ]
    yield Table(rows, "Hardest pairs")
    rows = [
        {
            "True class": _name(error["label"]),
            "Predicted": _name(error["predicted"]),
            "Count": Mass(error["count"]),
            "Share of class": f"{error['share']:.1%}",
        }
        for error in result.confusion_matrix().most_confused(_LISTED).to_pylist()
    ]
    yield Table(rows, "Most confused")


def _averages(result: PerClass) -> Table:
    kinds = ("macro", "weighted")
    titles = {"auc": "AUC, one against the rest", "average_precision": "Average precision"}
    rows = [
        {"Metric": title} | {how.title(): result.average(metric, how) for how in kinds}
        for metric, title in titles.items()
    ]
    note = "A class whose metric is undefined is left out of the averages."
    if isinstance(result, Multiclass):
        if result.has_pairs:
            pairs: dict[str, Any] = {how.title(): result.one_vs_one(how) for how in kinds}
            rows.append({"Metric": "AUC, one against one", **pairs})
        else:
            note += f" One against one is absent: {NEEDS_ROWS}."
        note = f"Top-1 accuracy is {rate(result.top_k_accuracy(1))}. {note}"
    return Table(rows, "Averages", note)
