"""`Evaluation`: several models on the same rows, overall and in slices."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from fastroc import _text
from fastroc._output import PathLike
from fastroc._public import public
from fastroc.columns.slices import SliceKey
from fastroc.errors import warn_undefined
from fastroc.folds.arguments import Costs
from fastroc.results.across import hull_across
from fastroc.results.base import (
    MOST_SHOWN,
    Closing,
    OnSameRows,
    Slices,
    repairs_of,
    slice_values,
    state_of,
)
from fastroc.results.confusion import Confusion, confusion_summary, cost_summary
from fastroc.results.curve import Curve
from fastroc.results.curve_state import CurveState, Description
from fastroc.results.hull import Hull
from fastroc.results.rule import Rule
from fastroc.results.ruled import matched, under
from fastroc.results.summary import DEFAULT_METRICS, Questions, brief_rows, note_of, summarize
from fastroc.results.writing import encoded, save_curves
from fastroc.tally.tally import Tally, near

_NAMED_IN_WARNING = 5


@public
class Evaluation(OnSameRows[str, Curve], Closing):
    """A mapping from model name to `Curve`. Make one with `fastroc.evaluate`."""

    _noun = "model"

    def __init__(
        self,
        curves: Mapping[str, Curve],
        by: Sequence[str] = (),
        slices: Mapping[SliceKey, "Evaluation"] | None = None,
    ) -> None:
        self._items, self._by, self._slices = dict(curves), tuple(by), dict(slices or {})

    @property
    def by(self) -> tuple[str, ...]:
        """The names of the slice columns."""
        return self._by

    @property
    def slices(self) -> Mapping[SliceKey, "Evaluation"]:
        """Each slice's models, keyed by its tuple of values: sorted, with None last."""
        return Slices(self._slices)

    def table(self, metrics: Sequence[str] = DEFAULT_METRICS, *, level: float | None = None) -> Any:
        """Return a `pyarrow.Table` with a row for each model overall, then in each slice.

        With `level`, each metric has `_low` and `_high` columns. An undefined value is null; if
        there is any, an `undefined` column gives the reasons.
        """
        from fastroc.results.tables import from_rows

        summaries, rows = evaluation_summary(self, Questions.of(metrics, level)), []
        counts = ["rows", "positives", "negatives", *(["dropped"] if self.dropped else [])]
        counts += repairs_of(self)
        shown = counts + [k for k in summaries[0] if k not in (*counts, *_NOT_METRICS)]
        columns = _slice_columns(self._by, ["overall", *shown])
        for summary in summaries:
            values = list(summary["slice"].values())
            cells = dict(zip(columns, values or [None] * len(columns), strict=True))
            row = {"score": summary["score"], **cells, "overall": not values}
            rows.append(row | {name: summary.get(name) for name in shown})
        if undefined := [summary for summary in summaries if summary["undefined"]]:
            named = [f"{name_of(s)} ({note_of(s)})" for s in undefined[:_NAMED_IN_WARNING]]
            more = f", and {len(undefined) - len(named):,} more" * (len(undefined) > len(named))
            warn_undefined(f"Some metrics are undefined for {', '.join(named)}{more}.")
            for row, summary in zip(rows, summaries, strict=True):
                row["undefined"] = note_of(summary) or None
        return from_rows(rows)

    def to_dict(
        self, metrics: Sequence[str] | None = None, *, level: float | None = None
    ) -> dict[str, Any]:
        """Return what `fastroc eval --json` prints, for these metrics if given."""
        return _text.document({"results": evaluation_summary(self, Questions.of(metrics, level))})

    def hull(self) -> Hull:
        """Return the convex hull across the models."""
        return hull_across(self)

    def at(self, rule: Rule) -> Confusion:
        """As `Curve.at`, for a rule of any of the models, or one that mixes two."""
        return under(rule, curves_for(self, matched(rule, list(self))))

    def save(self, path: PathLike) -> None:
        """Write every model and slice to one `.tally` file, for `fastroc.load` and `merge`."""
        curves = [
            (state, {"name": model, "slice": list(map(encoded, key))})
            for model, key, state in every_curve(self)
        ]
        save_curves(self, path, curves, {"kind": "evaluation", "by": self._by})

    def close(self) -> None:
        """Close every curve."""
        for _, _, state in every_curve(self):
            state.close()

    def _rows_shown(self) -> list[dict[str, Any]]:
        curves = list(itertools.islice(every_curve(self), MOST_SHOWN + 1))
        return [
            {"score": model, "slice": _text.slice_of(slice_values(self._by, key)), **own}
            for (model, key, _), own in zip(curves, brief_rows([c[2] for c in curves]), strict=True)
        ]

    def __repr__(self) -> str:
        sliced = f", {len(self._slices):,} slices by {', '.join(self._by)}" if self._by else ""
        shown = [f"\n  {curve!r}" for curve in list(self.values())[:10]]
        return f"Evaluation({len(self)} model{'s' * (len(self) > 1)}{sliced}){''.join(shown)}"


_NOT_METRICS = ("score", "slice", "dropped", "undefined")


def evaluation_of(
    curves: Mapping[SliceKey, Mapping[str, tuple[Tally, Description]]], by: Sequence[str]
) -> Evaluation:
    """Make an evaluation of each slice's tallies by model. All the rows have the key ()."""
    parts = {}
    for key, models in curves.items():
        scope = f" in {_text.slice_name(by, key)}" if key else ""
        parts[key] = {name: Curve(CurveState(*own, scope)) for name, own in models.items()}
    whole = parts.pop(())
    return Evaluation(whole, by, {key: Evaluation(models) for key, models in parts.items()})


def every_curve(evaluation: Evaluation) -> Iterator[tuple[str, SliceKey, CurveState]]:
    """Yield each model's name with all the rows, whose key is (), and then with each slice."""
    parts = {(): evaluation, **evaluation.slices}
    for model in evaluation:
        for key, part in parts.items():
            yield model, key, state_of(part[model])


def evaluation_summary(evaluation: Evaluation, questions: Questions) -> list[dict[str, Any]]:
    """Return the summary of each of `every_curve`, after its `score` and `slice`."""
    curves = list(every_curve(evaluation))
    found = summarize([state for _, _, state in curves], questions)
    return [
        {"score": model, "slice": slice_values(evaluation.by, key), **summary}
        for (model, key, _), summary in zip(curves, found, strict=True)
    ]


def curves_for(evaluation: Evaluation, names: Mapping[Any, str]) -> dict[Any, CurveState]:
    """Look up models, under keys of one's own."""
    return {key: state_of(evaluation[name]) for key, name in names.items()}


def rule_summaries(
    evaluation: Evaluation, rule: Rule, level: float, costs: Costs | None
) -> dict[tuple[str, SliceKey], dict[str, Any]]:
    """Say how a rule does in all the rows and in each slice, under each model that it uses."""
    names, parts = matched(rule, list(evaluation)), {(): evaluation, **evaluation.slices}
    curves = [curves_for(part, names) for part in parts.values()]
    calls = [partial(_rule_summary, rule, own, level, costs) for own in curves]
    found = near(calls, [[curve.tally for curve in own.values()] for own in curves])
    return {
        (name, key): own for key, own in zip(parts, found, strict=True) for name in names.values()
    }


def _rule_summary(
    rule: Rule, curves: dict[Any, CurveState], level: float, costs: Costs | None
) -> dict[str, Any]:
    point = under(rule, curves)
    cost = {"cost": cost_summary(point, costs)} if costs else {}
    return {"rule": confusion_summary(point, level), **cost}


def name_of(summary: Mapping[str, Any]) -> str:
    """Name the model and slice of a summary, for a warning."""
    place = f" in {_text.slice_of(summary['slice'])}" if summary["slice"] else ""
    return _text.quoted(summary["score"]) + place


def write_thresholds(evaluation: Evaluation, path: PathLike) -> None:
    """As `Curve.write_table`, with leading columns that tell several curves apart."""
    from fastroc.results.tables import CURVE_COLUMNS, write_curves

    models, keys, states = zip(*every_curve(evaluation), strict=True)
    leading: dict[str, list[Any]] = {"score": list(models)} if len(states) > 1 else {}
    if evaluation.by:
        for k, name in enumerate(_slice_columns(evaluation.by, ["overall", *CURVE_COLUMNS])):
            leading[name] = [key[k] if key else None for key in keys]
        leading["overall"] = [not key for key in keys]
    write_curves(path, [state.tally for state in states], leading)


def _slice_columns(by: Sequence[str], taken: Sequence[str]) -> list[str]:
    """Return names for the slice columns that clash with no other column's."""
    return [f"by_{name}" if name in (*taken, "score", "undefined") else name for name in by]
