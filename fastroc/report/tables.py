"""The report's tables."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from fastroc._text import mass, rate, shortened
from fastroc.columns.slices import SliceKey
from fastroc.plot.slicing import is_trend
from fastroc.report.findings import words
from fastroc.report.survey import LONGEST_NAME, Survey
from fastroc.results.classes import Multiclass, has_pairs, one_vs_one
from fastroc.results.per_class import NEEDS_ROWS, PerClass, average
from fastroc.results.summary import DEFAULT_METRICS

_METRICS_ACROSS = 3  # More would not fit on paper.
_MOST_CELLS = 2400


class Cell(NamedTuple):
    """A value, its interval, and whether another model beats it."""

    text: str
    bounds: str = ""
    loses: bool = False


class Table(NamedTuple):
    """The first `names` columns hold text; the rest hold numbers."""

    title: str
    rows: list[dict[str, Cell]]
    names: int
    note: str = ""


def headline(survey: Survey) -> list[Table]:
    """Return the tables of all the rows."""
    noun, order = ("Class", "surest weakness") if survey.per_class else ("Model", "")
    rows = {((), name): {noun: Cell(survey.names[name])} for name in survey.found[()]}
    note = f"The classes are in order of {order}. " if order else ""
    if len(rows) < len(survey.curves):
        note += (
            f"These are the {len(rows)} {'worst' if order else 'best'} of {len(survey.curves):,}. "
        )
    title = "Each class against the rest" if survey.per_class else "All rows"
    averages = [_averages(survey.result)] if survey.per_class else []
    return [*averages, *_metric_tables(survey, title, rows, note)]


def details(survey: Survey, ruled: Mapping[SliceKey, Any]) -> Iterator[Table]:
    """Yield the tables of slices, of the rule, and of confused classes."""
    keys = survey.slices
    if keys and is_trend(survey.result):
        keys = [key for key in survey.parts if key in survey.found]
    rows = {
        (key, name): {"Slice": Cell(survey.places[key] + " (small)" * survey.is_small(key))}
        | ({"Model": Cell(survey.names[name])} if len(survey.curves) > 1 else {})
        for key in keys
        for name in survey.found[key]
    }
    leader = survey.names[survey.leader]
    note = f"The slices where {leader}'s {words(survey.ranker)} is most surely weak come first. "
    note *= keys is survey.slices
    if len(keys) < len(survey.parts):
        note += f"These are the {len(keys)} worst of {len(survey.parts):,}; --json has them all. "
    if len(survey.compared) < len(survey.curves):
        note += f"Only the best {len(survey.compared)} models are listed, and clear winners. "
    yield from _metric_tables(survey, "Slices", rows, note)
    if ruled:
        yield _rule_table(survey, {key: ruled[key] for key in ((), *keys)})
    if isinstance(result := survey.result, Multiclass):
        pairs = [
            {
                "Class": _name(p["class_a"]),
                "Against": _name(p["class_b"]),
                "AUC": Cell(rate(p["auc"])),
            }
            for p in (result.pairwise().slice(0, 10).to_pylist() if has_pairs(result) else ())
        ]
        errors = [
            {"True class": _name(e["label"]), "Predicted": _name(e["predicted"])}
            | {"Count": Cell(mass(e["count"])), "Share of class": Cell(f"{e['share']:.1%}")}
            for e in result.confusion_matrix().most_confused(10).to_pylist()
        ]
        yield from (Table("Hardest pairs", pairs, 2), Table("Most confused", errors, 2))


def _name(text: object) -> Cell:
    return Cell(shortened(text, LONGEST_NAME))


def _cell(metric: str, summary: Mapping[str, Any], *, loses: bool = False) -> Cell:
    if reason := summary["undefined"].get(metric):
        return Cell("undefined", reason)
    low, high = (summary.get(metric + end, math.nan) for end in ("_low", "_high"))
    return Cell(
        rate(summary[metric]), "" if math.isnan(low) else f"[{rate(low)}, {rate(high)}]", loses
    )


def _metric_tables(
    survey: Survey, title: str, heads: Mapping[tuple[SliceKey, Any], dict[str, Cell]], note: str
) -> Iterator[Table]:
    lost = {(loss.key, survey.leader, loss.metric) for loss in survey.losses}
    columns = [*survey.questions.metrics, *(["grouped_auc"] if survey.asked.grouped else [])]
    if len(heads) > (room := max(_MOST_CELLS // len(columns), 1)):
        heads, note = dict(itertools.islice(heads.items(), room)), note + f"Only {room} rows fit. "
    note += (
        f"Brackets are {100 * survey.asked.level:g}% confidence intervals, for independent rows."
    )
    if any((key, name, metric) in lost for key, name in heads for metric in columns):
        note += " ▼ marks where another model does better than the overall winner."
    for start in range(0, len(columns) if heads else 0, _METRICS_ACROSS):
        rows, lacks = [], {}
        for (key, name), head in heads.items():
            own, row = survey.found[key][name], dict(head)
            for metric in columns[start : start + _METRICS_ACROSS]:
                label = (
                    words(metric)[0].upper() + words(metric)[1:]
                    if metric in DEFAULT_METRICS
                    else metric
                )
                if metric == "grouped_auc":
                    mean = (
                        survey.asked.grouped[name].slices[key]
                        if key
                        else survey.asked.grouped[name]
                    )
                    row["Grouped AUC"] = Cell(rate(mean.value), f"{mean.groups_used:,} groups")
                    continue
                row[label] = _cell(metric, own, loses=(key, name, metric) in lost)
                if not row[label].bounds:
                    why = own["undefined"].get(f"{metric}_low", "there are too many to bootstrap")
                    lacks[metric] = f" Where {label} has no interval, {why}."
            rows.append(
                row | {side.title(): Cell(mass(own[side])) for side in ("positives", "negatives")}
            )
        yield Table(
            title + ", continued" * bool(start), rows, len(head), note + "".join(lacks.values())
        )


def _rule_table(survey: Survey, ruled: Mapping[SliceKey, Any]) -> Table:
    rows = [
        {"Slice": Cell(survey.places[key])}
        | {
            name: _cell(name, own)
            for name in ("tpr", "fpr", "precision", "value_recall")
            if name in own
        }
        | {cell: Cell(mass(own[cell])) for cell in ("tp", "fp")}
        for key, own in ruled.items()
    ]
    tpr, fpr = map(rate, ruled[()]["expected"].values())
    note = f"It expected tpr {tpr} and fpr {fpr}. "
    note += f"Brackets are Clopper-Pearson {100 * survey.asked.level:g}% intervals."
    return Table("The rule", rows, 1, note)


def _averages(result: PerClass[Any]) -> Table:
    kinds = ("macro", "weighted")
    rows = [
        {"Metric": Cell(title)} | {a.title(): Cell(rate(average(result, metric, a))) for a in kinds}
        for title, metric in zip(
            ("AUC, one against the rest", "Average precision"), DEFAULT_METRICS, strict=True
        )
    ]
    note = "A class whose metric is undefined is left out of the averages."
    if isinstance(result, Multiclass):
        if has_pairs(result):
            pairs = {a.title(): Cell(rate(one_vs_one(result, a))) for a in kinds}
            rows.append({"Metric": Cell("AUC, one against one"), **pairs})
        else:
            note += f" One against one is absent: {NEEDS_ROWS}."
        note = f"Top-1 accuracy is {rate(result.top_k_accuracy(1))}. {note}"
    return Table("Averages", rows, 1, note)
