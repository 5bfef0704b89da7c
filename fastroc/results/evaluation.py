"""`Evaluation`: several models on the same rows, overall and in slices."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from fastroc import _text
from fastroc._output import PathLike
from fastroc.columns.slices import SliceKey
from fastroc.errors import InputError, warn_undefined
from fastroc.folds import areas
from fastroc.folds.arguments import Limits
from fastroc.folds.intervals import delong
from fastroc.folds.matrix_metrics import matrix_metric
from fastroc.folds.metrics import DEFAULT_METRICS
from fastroc.readers.names import Path
from fastroc.results.answers import NAMED_IN_WARNING, Answer
from fastroc.results.applying_rules import apply_rule, in_each_part, models_for
from fastroc.results.base import (
    MOST_SHOWN,
    Closing,
    Keyed,
    Scored,
    Slices,
    save_record,
    slice_cell,
    sliced_by,
)
from fastroc.results.choosing_each import best_in_each_slice
from fastroc.results.curve import Curve
from fastroc.results.decisions.confusion import Confusion
from fastroc.results.decisions.hull import Hull
from fastroc.results.decisions.rule import Rule
from fastroc.results.decisions.rule_set import RuleSet
from fastroc.results.grouped import GroupedAuc
from fastroc.results.measuring import overview_rows, reversal_note
from fastroc.results.questions import Questions
from fastroc.results.rows.kept import KeptRows, ModelRows
from fastroc.results.several_models import hull_across
from fastroc.results.table import Table
from fastroc.runtime.collector import making_results
from fastroc.storage.records import Record, SavedCurve
from fastroc.storage.shards import Shards


class Evaluation(Keyed[str, Curve], Scored, Closing):
    """A mapping from model name to `Curve`. Make one with `fastroc.evaluate`.

    Attributes:
        by: The names of the slice columns.
        slices: Each slice's models, keyed by its tuple of values: sorted, with None last.
        grouped: With `group=`, each model's `GroupedAuc`.
        baseline: The model that `differences` tests the others against, if there is one.
    """

    _noun = "model"
    grouped: Mapping[str, GroupedAuc] = {}
    baseline: str | None = None
    slice_paths: Mapping[str, Path] = {}  # How each slice column was reached, if that is known.
    flags: "tuple[RuleSet, Evaluation] | None" = None  # With `rule=`: what that has flagged.

    def __init__(
        self,
        curves: Mapping[str, Curve],
        by: Sequence[str] = (),
        slices: Mapping[SliceKey, "Evaluation"] | None = None,
    ) -> None:
        self._items = dict(curves)
        self.by = tuple(by)
        self.slices = Slices(slices)
        self.row_counts = self.first.row_counts

    @classmethod
    def of_curves(
        cls,
        curves: Sequence[SavedCurve],
        by: Sequence[str],
        kept: Mapping[SliceKey, KeptRows] | None = None,
    ) -> "Evaluation":
        """Gather the curve of each model in each slice and in all the rows, with any `kept`."""
        parts: dict[SliceKey, dict[str, Curve]] = {}
        lineages = {curve.name: curve.lineage for curve in curves if not curve.slice}
        for tally, name, positive, counts, key, _ in curves:
            scope = f" in {_text.slice_name(by, key)}" if key else ""
            models = parts.setdefault(key, {})
            rows = ModelRows(kept[key], len(models)) if kept else None
            models[name] = Curve(tally, name, positive, counts, scope, lineages[name], rows)
        whole = parts.pop(())
        return cls(whole, by, {key: cls(models) for key, models in parts.items()})

    def table(self, metrics: Sequence[str] = DEFAULT_METRICS, *, level: float | None = None) -> Any:
        """Return a `pyarrow.Table` with a row for each model overall, then in each slice.

        With `level`, each metric has `_low` and `_high` columns. An undefined value is null; if
        there is any, an `undefined` column gives the reasons.
        """
        questions = Questions(metrics=metrics, level=level)
        with making_results(len(self) * len(self.slices)):
            return self._table_of(questions.ask(self.against(None)).answers).to_arrow()

    def differences(self, metrics: Sequence[str] | None = None, level: float = 0.95) -> Any:
        """Return a `pyarrow.Table` that tests each model against the `baseline`, in pairs.

        It has a row for each model, slice and metric. `p_adjusted` allows for all of its rows, by
        Holm's method, and decides the `verdict`. If a row has no test, `undefined` says why.
        """
        contrasts = Questions(metrics=metrics, level=level).review(self).contrasts
        columns = self._slice_columns(list(contrasts[0].cells()))
        any_untested = any(contrast.test.why_untested for contrast in contrasts)
        rows = []
        for contrast in contrasts:
            row = _row_head(contrast.model, columns, contrast.slice) | contrast.cells()
            if any_untested:
                row["undefined"] = contrast.test.why_untested
            rows.append(row)
        return Table(rows).to_arrow()

    def against(self, baseline: str | None) -> "Evaluation":
        """Return the same curves with another of the models as the baseline, or with none."""
        same = self._like(self, self.slices)
        same.baseline = baseline
        if baseline is not None:
            self[baseline]  # Refuses a name that is unknown.
        return same

    def to_dict(
        self,
        metrics: Sequence[str] | None = None,
        *,
        level: float | None = None,
        flat: bool = False,
    ) -> dict[str, Any]:
        """Return what `fastroc eval --json` prints, for these metrics if given."""
        return Questions(metrics=metrics, level=level).ask(self).to_dict(flat=flat)

    def hull(self) -> Hull:
        """Return the convex hull across the models."""
        return hull_across(self)

    def best(self, metric: str = "youden", **limits: Any) -> RuleSet:
        """Return a threshold for each slice of its one model, as `Curve.best` chooses it.

        With `level`, each slice's guarantee holds by itself.

        Raises:
            InfeasibleError: Some slices cannot meet the limits. It lists them all.
        """
        return best_in_each_slice(self, matrix_metric(metric), Limits.of(limits)).rules

    def at(self, rule: Rule | RuleSet) -> Confusion:
        """As `Curve.at`, for a rule of any of the models, one that mixes two, or a `RuleSet`."""
        if isinstance(rule, RuleSet):
            return self.at_each_slice(rule)[()]
        return apply_rule(rule, self.pick(models_for(rule, self)))

    def select(self, models: str | Sequence[str]) -> "Evaluation":
        """Return only these models, in this order."""
        models = [models] if isinstance(models, str) else list(models)
        if not models:
            raise InputError(f"Select at least one of the models {_text.listing(self)}.")
        if models == list(self):
            return self
        slices = {key: part.select(models) for key, part in self.slices.items()}
        chosen = self._like({name: self[name] for name in models}, slices)
        return chosen.against(self.baseline) if self.baseline in models else chosen

    def write_table(self, path: PathLike) -> None:
        """As `Curve.write_table`, with leading columns that tell several curves apart."""
        from fastroc.results.threshold_table import CURVE_COLUMNS, write_curves

        models, keys, curves = zip(*self.every_curve(), strict=True)
        leading: dict[str, list[Any]] = {"score": list(models)} if len(curves) > 1 else {}
        if self.by:
            for k, name in enumerate(self._slice_columns(CURVE_COLUMNS)):
                leading[name] = [key[k] if key else None for key in keys]
            leading["overall"] = [not key for key in keys]
        write_curves(path, [curve.tally for curve in curves], leading)

    def save(self, path: PathLike) -> None:
        """Write every model and slice to one `.tally` file, for `fastroc.load` and `merge`."""
        curves = [curve.saved(key)._replace(name=name) for name, key, curve in self.every_curve()]
        save_record(Record("evaluation", curves, {"by": self.by}), path)

    def notes(self) -> list[str]:
        """Return a warning for each model whose scores may run the other way."""
        notes = []
        for name, curve in self.items():
            auc, lower = areas.auc(curve.tally), curve.tally.order.lower
            if reversal_note(name, auc, lower):  # Only then is its error worth working out.
                notes += reversal_note(name, auc, lower, delong(curve.tally, 0.95).std_error)
        return notes

    def close(self) -> None:
        """Close every curve."""
        for _, _, curve in self.every_curve():
            curve.close()
        if self.flags is not None:
            self.flags[1].close()

    def __repr__(self) -> str:
        curves = "".join(f"\n  {curve!r}" for curve in itertools.islice(self.values(), 10))
        models = _text.plural(len(self), "model")
        return f"Evaluation({models}{sliced_by(self.by, len(self.slices))}){curves}"

    # What the rest of fastroc asks of an evaluation.

    @property
    def parts(self) -> dict[SliceKey, "Evaluation"]:
        """All the rows, under the key (), and then each slice."""
        return {(): self, **self.slices}

    @property
    def shards(self) -> Shards:
        """The ids of the rows that its models hold."""
        return frozenset().union(*(curve.shards for curve in self.values()))

    def every_curve(self) -> Iterator[tuple[str, SliceKey, Curve]]:
        """Yield each model's name with each of the `parts`, and its curve there."""
        parts = self.parts
        for model in self:
            for key, part in parts.items():
                yield model, key, part[model]

    def pick(self, names: Mapping[Any, str]) -> dict[Any, Curve]:
        """Look up models, under keys of the caller's."""
        return {key: self[name] for key, name in names.items()}

    def at_each_slice(self, rule: Rule | RuleSet) -> dict[SliceKey, Confusion]:
        """Say how a rule does in each of the `parts`."""
        return in_each_part(rule, self, models_for(rule, self))

    def overview(self) -> Table:
        """Return the counts and default metrics of the first curves."""
        shown = list(itertools.islice(self.every_curve(), MOST_SHOWN + 1))
        found = overview_rows([curve for _, _, curve in shown])
        return Table(
            [
                {"score": model, "slice": slice_cell(self.by, key), **cells}
                for (model, key, _), cells in zip(shown, found, strict=True)
            ]
        )

    def _like(
        self, curves: Mapping[str, Curve], slices: Mapping[SliceKey, "Evaluation"]
    ) -> "Evaluation":
        """Return an evaluation of some of these curves, with all else that is known of them."""
        other = Evaluation(curves, self.by, slices)
        other.slice_paths, other.flags = self.slice_paths, self.flags
        other.grouped = {name: mean for name, mean in self.grouped.items() if name in curves}
        return other

    def _table_of(self, answers: Sequence[Answer]) -> Table:
        counts = [*(["dropped"] if self.dropped else []), *self.row_counts.repairs]
        measured = [key for name, found in answers[0].estimates.items() for key in found.flat(name)]
        columns = self._slice_columns(["rows", "positives", "negatives", *counts, *measured])
        undefined = [answer for answer in answers if answer.undefined]
        rows = []
        for answer in answers:
            row = _row_head(answer.model, columns, answer.slice)
            row["rows"] = answer.row_counts.rows
            row.update(positives=answer.positives, negatives=answer.negatives)
            row.update((name, answer.row_counts.to_dict().get(name)) for name in counts)
            row.update(answer.estimates)
            if undefined:
                row["undefined"] = answer.note or None
            rows.append(row)
        if undefined:
            named = [answer.subject for answer in undefined[:NAMED_IN_WARNING]]
            if len(undefined) > len(named):
                named.append(f"and {len(undefined) - len(named):,} more")
            warn_undefined(f"Some metrics are undefined for {', '.join(named)}.")
        return Table(rows)

    def _slice_columns(self, taken: Sequence[str]) -> list[str]:
        """Return names for the slice columns that clash with no other column's."""
        taken = [*taken, "score", "overall", "undefined"]
        return [f"by_{name}" if name in taken else name for name in self.by]


def _row_head(model: str, columns: Sequence[str], values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the cells that say whose row it is. For all the rows, the slice columns are null."""
    cells = dict(itertools.zip_longest(columns, values.values()))
    return {"score": model, **cells, "overall": not values}
