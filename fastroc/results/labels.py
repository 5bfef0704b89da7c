"""`Multilabel`: any number of true labels per row, and a score per label."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fastroc import _text
from fastroc._output import PathLike
from fastroc._public import public
from fastroc._types import Array
from fastroc.columns.labels import positive_label
from fastroc.columns.repairs import Repairs
from fastroc.errors import InputError, warn_undefined
from fastroc.folds import arguments
from fastroc.reducers.by_column import add_plain_rows, plain_rows
from fastroc.reducers.labels import LabelScores, subset_accuracy
from fastroc.results import per_class
from fastroc.results.base import Result, Shown, state_of
from fastroc.results.confusion import OperatingPoint, added, counts_of, point_summary, rates_of
from fastroc.results.curve import Curve
from fastroc.results.curve_state import CurveState
from fastroc.results.matrix import RATES, EachClass
from fastroc.results.per_class import PerClass, PerClassState
from fastroc.results.summary import DEFAULT_METRICS
from fastroc.results.writing import encoded
from fastroc.runtime.spool import Rows, Spool
from fastroc.tally.tally import Tally, near

_AVERAGES = ("macro", "weighted", "micro", "samples", None)


@public
class LabelDecisions(EachClass[OperatingPoint], Result[float | None], Shown):
    """A mapping from label to its `Confusion` at a threshold."""

    _noun = "label"

    def __init__(self, points: Mapping[Any, OperatingPoint], subset_accuracy: float | None) -> None:
        self._items, self._state = dict(points), subset_accuracy

    @property
    def hamming_loss(self) -> float:
        """The share of (row, label) decisions that are wrong."""
        total = added(list(self.values()))
        return (total.fp + total.fn) / (total.positives + total.negatives or math.nan)

    @property
    def subset_accuracy(self) -> float:
        """The share of rows in which every label is right. Loading and merging do not keep it."""
        if self._state is None:
            raise per_class.without_rows("Subset accuracy")
        return self._state

    def to_dict(self) -> dict[str, Any]:
        """Return both rates, and each label's counts and metrics under "table"."""
        table = [{"class": name, **point_summary(point)} for name, point in self.items()]
        undefined = {"subset_accuracy": per_class.NEEDS_ROWS} if self._state is None else {}
        rates = {"hamming_loss": self.hamming_loss, "subset_accuracy": self._state}
        return _text.strict_dict(rates | {"table": table, "undefined": undefined})

    def _rows_shown(self) -> list[dict[str, Any]]:
        return [{"class": n, **counts_of(p), **rates_of(p, *RATES)} for n, p in self.items()]

    def __repr__(self) -> str:
        loss, accuracy = map(_text.rate, (self.hamming_loss, self._state))
        return (
            f"LabelDecisions({len(self):,} labels, hamming_loss={loss}, subset_accuracy={accuracy})"
        )


@dataclass
class MultilabelState(PerClassState):
    """As in `LabelScores`. After loading or merging there is only the positive label."""

    positive: Any
    samples: Array | None = None
    rows: Rows | None = None


@public
class Multilabel(PerClass[MultilabelState]):
    """Any number of true labels per row, and a score per label. See `fastroc.multilabel`."""

    _noun = "label"

    def auc(self, *, average: str | None = "macro") -> Any:
        """Return the AUC: "macro", "weighted", "micro", "samples", or with None one per label.

        A label, or for "samples" a row, where it is undefined is left out, with a warning.
        """
        return _average(self, "auc", average, warn=True)

    def average_precision(self, *, average: str | None = "macro") -> Any:
        """Return the average precision, averaged as in `auc`."""
        return _average(self, "average_precision", average, warn=True)

    def table(self) -> Any:
        """Return a `pyarrow.Table` with a row per label. `undefined` explains any null."""
        from fastroc.results.tables import from_rows

        return from_rows(per_class.class_rows(self))

    def at(self, thresholds: Any) -> LabelDecisions:
        """Flag `score >= threshold`, given one threshold, or a list or mapping of one per label."""
        states, rows = [state_of(curve) for curve in self.values()], self._state.rows
        calls = [partial(_at, *pair) for pair in zip(states, self._spread(thresholds), strict=True)]
        points = near(calls, [[state.tally] for state in states])
        cuts = [point.threshold for point in points]
        subsets = None if rows is None else subset_accuracy(rows, cuts, self._tally)
        return LabelDecisions(dict(zip(self, points, strict=True)), subsets)

    def save(self, path: PathLike) -> None:
        """Write a `.tally` file, for `fastroc.load` and `merge`.

        Subset accuracy and the samples average are not kept.
        """
        self._save(path, {"kind": "multilabel", "positive": encoded(self._state.positive)})

    def to_dict(self, thresholds: Any = 0.5) -> dict[str, Any]:
        """Return what `fastroc multilabel --json` prints; `thresholds` are as in `at`."""
        return _text.document(multilabel_summary(self, thresholds))

    def close(self) -> None:
        """Close every curve, and free the rows that `at` needs."""
        super().close()
        self._state.rows = None

    def __getstate__(self) -> dict[str, Any]:
        rows = self._state.rows
        plain = None if rows is None else plain_rows(rows, self._tally.job)
        return {"curves": self._items, **vars(self._state), "rows": plain}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._items, plain = state.pop("curves"), state.pop("rows")
        self._state = MultilabelState(**state)
        if plain is not None:
            spool = Spool(self._tally.job.workspace())
            add_plain_rows(plain, spool.add_matrices)
            rows = spool.matrices()
            self._state.rows = replace(rows, schema=next(rows.batches(1)).schema)

    def __repr__(self) -> str:
        return f"Multilabel({self._in_brief()})"

    @property
    def _tally(self) -> Tally:
        return state_of(next(iter(self.values()))).tally

    def _spread(self, thresholds: Any) -> Sequence[Any]:
        if isinstance(thresholds, Mapping) or set(getattr(thresholds, "keys", set)()) & set(self):
            thresholds = dict(thresholds)
            if set(thresholds) == set(self):
                return [thresholds[name] for name in self]
        elif np.ndim(thresholds) == 0:
            return [thresholds] * len(self)
        elif len(thresholds) == len(self):
            return list(thresholds)
        raise InputError(
            f"Give one threshold, or one for each of the labels {_text.listing(self)}."
        )


def multilabel_of(
    scores: LabelScores,
    classes: Sequence[Any],
    positive: Any,
    rows: int,
    dropped: int,
    repairs: Repairs = None,
) -> Multilabel:
    """Make the result of a reducer's state."""
    state = MultilabelState(positive_label(positive), scores.samples, scores.rows)
    return Multilabel(
        per_class.class_curves(classes, scores.tallies, rows, dropped, repairs), state
    )


def multilabel_summary(result: Multilabel, thresholds: Any) -> dict[str, Any]:
    """Return the averages, the rates at some thresholds, and a row per label."""
    decisions, summary = result.at(thresholds), per_class.averages_summary(result)
    live = state_of(result).samples is not None
    for metric in DEFAULT_METRICS:
        summary[metric]["samples"] = _average(result, metric, "samples") if live else math.nan
    table = [
        row | {"threshold": point.threshold, **rates_of(point, *RATES)}
        for row, point in zip(per_class.class_rows(result), decisions.values(), strict=True)
    ]
    return summary | {
        "hamming_loss": decisions.hamming_loss,
        "subset_accuracy": decisions.subset_accuracy if live else math.nan,
        "table": table,
        "undefined": dict.fromkeys(
            () if live else ("samples", "subset_accuracy"), per_class.NEEDS_ROWS
        ),
    }


def _at(state: CurveState, threshold: float | None) -> OperatingPoint:
    return Curve(state).at(threshold)


def _average(result: Multilabel, metric: str, how: str | None, *, warn: bool = False) -> Any:
    arguments.choice("average", how, _AVERAGES)
    if how != "samples":
        return per_class.average(result, metric, how, warn=warn)
    samples = state_of(result).samples
    if samples is None:
        raise per_class.without_rows("The samples average")
    total, weight, left_out = samples[DEFAULT_METRICS.index(metric)].tolist()
    if left_out and warn:
        lack = "no label or every label" if metric == "auc" else "no label"
        warn_undefined(
            f"{metric} is undefined for {int(left_out):,} rows with {lack}, which are left out."
        )
    return total / (weight or math.nan)
