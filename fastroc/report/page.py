"""Gather a result's facts, tables and pictures, and fill in the page."""

import base64
import hashlib
import itertools
from collections.abc import Callable, Iterable, Mapping
from importlib import resources
from typing import Any

import fastroc.plot as plot
from fastroc import __version__, _text
from fastroc._output import PathLike, check_target, write_text
from fastroc.errors import InputError, MissingExtraError
from fastroc.folds.arguments import Costs
from fastroc.plot.series import models_of
from fastroc.plot.style import Axes, render
from fastroc.report.slider import slider_data
from fastroc.results.base import repairs_of, state_of
from fastroc.results.classes import Multiclass, has_pairs, looks_like_logits, one_vs_one
from fastroc.results.curve import Curve
from fastroc.results.per_class import NEEDS_ROWS, PerClass, average
from fastroc.results.summary import DEFAULT_METRICS, Questions, summarize

try:
    import jinja2
except ImportError as error:
    raise MissingExtraError("Reports need Jinja2", "plot") from error

# These keep the page under 2 MB whatever was scored.
_MOST_ROWS = 300
_MOST_DRAWN = 8
_MOST_SLIDERS = 24
_LONGEST_NAME = 60

_RARE = 0.05


def write_page(
    result: Any, path: PathLike, facts: Mapping[str, str], costs: Costs | None, level: float
) -> None:
    """Write the report. `facts` say where the data came from."""
    check_target(path)
    curves = models_of(result)
    if not all(isinstance(curve, Curve) for curve in curves.values()):
        raise InputError(
            "A report needs curves. Give a Curve, or the result of evaluate or multiclass."
        )
    first, per_class = next(iter(curves.values())), isinstance(result, PerClass)
    usable = {name: curve for name, curve in curves.items() if curve.positives and curve.negatives}
    share = first.positives / (first.positives + first.negatives or 1)
    rare = not per_class and 0 < share < _RARE

    about = {name: _short(value, 400) for name, value in facts.items()}
    about["Rows"] = f"{first.rows:,}" + (
        " (counts below are sums of weights)" if state_of(first).tally.weighted else ""
    )
    about["Dropped"] = f"{first.dropped:,} rows with a missing or ignored value"
    about |= {name.title(): f"{count:,} rows" for name, count in repairs_of(first).items()}
    about |= (
        {"Classes": f"{len(curves):,}"}
        if per_class
        else {
            "Positive label": _short(state_of(first).description.positive),
            "Prevalence": f"{100 * share:.3g}%",
        }
    )
    notes = []
    if rare:
        notes.append(
            f"Positives are rare ({100 * share:.3g}%), so a low false positive rate can still mean "
            "mostly false alarms. Read precision and recall first."
        )
    if isinstance(result, Multiclass) and looks_like_logits(result):
        notes.append(
            "Rows of scores do not sum to 1, and were ranked as given; for logits, use softmax."
        )

    order = DEFAULT_METRICS[::-1] if rare else DEFAULT_METRICS
    noun = "Class" if per_class else "Model"
    named = (({noun: name}, curve) for name, curve in curves.items())
    lead = [
        _curve_table(
            "Each class against the rest" if per_class else "Headline",
            named,
            len(curves),
            order,
            level,
        )
    ]
    if isinstance(result, PerClass):
        lead.insert(0, _averages(result))
    files = resources.files(__package__)
    script = (files / "report.js").read_text("utf-8")
    template = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    page = template.from_string((files / "report.html").read_text("utf-8")).render(
        about=about,
        notes=notes,
        lead=lead,
        details=_details(result, order, level),
        pictures=_pictures(result, usable, costs, rare=rare),
        noun=noun,
        slider=slider_data([(_short(n), c) for n, c in usable.items()][:_MOST_SLIDERS]),
        more_sliders=max(len(usable) - _MOST_SLIDERS, 0),
        costs=costs or Costs(),
        costed=costs is not None,
        style=(files / "report.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=__version__,
    )
    write_text(path, page)


def _short(text: object, longest: int = _LONGEST_NAME) -> str:
    return _text.shortened(text, longest)


def _table(title: str, rows: list[dict[str, str]], names: int, note: str = "") -> dict[str, Any]:
    """The first `names` columns hold text; the rest hold numbers."""
    return {"title": title, "rows": rows, "names": names, "note": note}


def _curve_table(
    title: str,
    entries: Iterable[tuple[dict[str, Any], Curve]],
    count: int,
    metrics: tuple[str, ...],
    level: float,
) -> dict[str, Any]:
    rows, names = [], 1
    shown = list(itertools.islice(entries, _MOST_ROWS))
    summaries = summarize([state_of(curve) for _, curve in shown], Questions(metrics, level))
    for (head, curve), values in zip(shown, summaries, strict=True):
        reasons = values["undefined"]
        row, names = {column: _short(value) for column, value in head.items()}, len(head)
        for metric in metrics:
            value, low, high = (_text.rate(values[metric + end]) for end in ("", "_low", "_high"))
            bounds = "" if f"{metric}_low" in reasons else f" [{low}, {high}]"
            text = f"undefined: {reasons[metric]}" if metric in reasons else value + bounds
            row["AUC" if metric == "auc" else "Average precision"] = text
        rows.append(
            row
            | {"Positives": _text.mass(curve.positives), "Negatives": _text.mass(curve.negatives)}
        )
    note = f"Brackets are {100 * level:g}% confidence intervals, for independent rows."
    if count > _MOST_ROWS:
        note += (
            f" These are the first {_MOST_ROWS} of {count:,}; the command's --json has them all."
        )
    return _table(title, rows, names, note)


def _averages(result: PerClass[Any]) -> dict[str, Any]:
    rows = [
        {"Metric": title}
        | {a.title(): _text.rate(average(result, metric, a)) for a in ("macro", "weighted")}
        for title, metric in (
            ("AUC, one against the rest", "auc"),
            ("Average precision", "average_precision"),
        )
    ]
    note = "A class whose metric is undefined is left out of the averages."
    if isinstance(result, Multiclass):
        if has_pairs(result):
            pairs = {a.title(): _text.rate(one_vs_one(result, a)) for a in ("macro", "weighted")}
            rows.append({"Metric": "AUC, one against one", **pairs})
        else:
            note += f" One against one is absent: {NEEDS_ROWS}."
        note = f"Top-1 accuracy is {_text.rate(result.top_k_accuracy(1))}. {note}"
    return _table("Headline", rows, 1, note)


def _details(result: Any, metrics: tuple[str, ...], level: float) -> list[dict[str, Any]]:
    if isinstance(result, Multiclass):
        pairs = [
            {
                "Class": _short(p["class_a"]),
                "Against": _short(p["class_b"]),
                "AUC": _text.rate(p["auc"]),
            }
            for p in (result.pairwise().slice(0, 10).to_pylist() if has_pairs(result) else ())
        ]
        errors = [
            {"True class": _short(e["label"]), "Predicted": _short(e["predicted"])}
            | {"Count": _text.mass(e["count"]), "Share of class": f"{e['share']:.1%}"}
            for e in result.confusion_matrix().most_confused(10).to_pylist()
        ]
        return [_table("Hardest pairs", pairs, 2), _table("Most confused", errors, 2)]
    slices = getattr(result, "slices", {})
    entries = (
        ({"Slice": _text.slice_name(result.by, key), "Model": name}, curve)
        for key, models in slices.items()
        for name, curve in models.items()
    )
    return (
        [_curve_table("Slices", entries, len(slices) * len(result), metrics, level)]
        if slices
        else []
    )


def _pictures(
    result: Any, curves: dict[Any, Curve], costs: Costs | None, *, rare: bool
) -> list[dict[str, str]]:
    """Each picture is an image of its own, so that no name in it can reach the page."""
    painters: list[tuple[str, Callable[[Axes], Any]]] = []
    if isinstance(result, Multiclass):
        painters.append(
            ("Confusion matrix of the top-scoring class.", lambda ax: plot.confusion(result, ax))
        )
    if curves:
        per_class = isinstance(result, PerClass)
        drawn = curves if per_class else dict(itertools.islice(curves.items(), _MOST_DRAWN))
        some = f" The first {len(drawn)} models are drawn." if len(drawn) < len(curves) else ""
        extras: dict[str, Any] = (
            {} if per_class else {"hull": True, **(vars(costs) if costs else {})}
        )
        both: list[tuple[str, Callable[[Axes], Any]]] = [
            (
                f"ROC: up and to the left is better.{some}",
                lambda ax: plot.roc(drawn, ax, log_fpr=rare, **extras),
            ),
            (
                f"Precision and recall: up and to the right is better.{some}",
                lambda ax: plot.pr(drawn, ax),
            ),
        ]
        painters += both[::-1] if rare else both
        if not per_class:
            first = dict(itertools.islice(curves.items(), 1))
            painters += [
                (
                    "Precision, recall and F1 at each threshold.",
                    lambda ax: plot.thresholds(first, ax),
                ),
                (
                    "Cost curves: lower is cheaper. Misses matter more to the right.",
                    lambda ax: plot.cost(drawn, ax),
                ),
            ]
    return [
        {"caption": caption, "data": base64.b64encode(render(paint, "svg", (5.2, 4.5))).decode()}
        for caption, paint in painters
    ]
