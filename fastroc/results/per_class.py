"""What `Multiclass` and `Multilabel` share: a curve per class, and their averages."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from fastroc import _text
from fastroc._output import PathLike
from fastroc._types import Array
from fastroc.columns.repairs import Repairs
from fastroc.errors import InputError, warn_undefined
from fastroc.folds.metrics import curve_metric
from fastroc.results.base import MOST_SHOWN, Closing, OnSameRows, Result, repairs_of, state_of
from fastroc.results.curve import Curve
from fastroc.results.curve_state import CurveState, Description
from fastroc.results.matrix import mean_of_defined, warn_left_out
from fastroc.results.summary import DEFAULT_METRICS, Questions, brief_rows, summarize
from fastroc.results.writing import encoded, save_curves
from fastroc.tally.pooling import pooled
from fastroc.tally.tally import Tally

NEEDS_ROWS = "it needs the rows, which a loaded or merged result does not have"


@dataclass(kw_only=True)
class PerClassState:
    """The micro averages, once they have been asked for."""

    micro: dict[str, float] = field(default_factory=dict)


_S = TypeVar("_S", bound=PerClassState, covariant=True)


class PerClass(OnSameRows[Any, Curve], Result[_S], Closing):
    """A mapping from class to the `Curve` of that class against the rest."""

    _noun = "class"

    def __init__(self, curves: Mapping[Any, Curve], state: _S) -> None:
        self._items, self._state = dict(curves), state

    @property
    def classes(self) -> list[Any]:
        """The classes, in the order of the score columns."""
        return list(self._items)

    def close(self) -> None:
        """Close every curve."""
        for curve in self.values():
            curve.close()

    def _save(self, path: PathLike, header: dict[str, Any]) -> None:
        curves = [(state_of(curve), {"class": encoded(name)}) for name, curve in self.items()]
        save_curves(self, path, curves, header)

    def _rows_shown(self) -> list[dict[str, Any]]:
        curves = dict(itertools.islice(self.items(), MOST_SHOWN + 1))
        found = brief_rows([state_of(curve) for curve in curves.values()])
        return [{"class": name, **own} for name, own in zip(curves, found, strict=True)]

    def _in_brief(self) -> str:
        auc = _text.rate(average(self, "auc", "macro"))
        absent = [name for name, one in self.items() if not (one.positives and one.negatives)]
        note = f"; undefined and left out: {_text.listing(absent)}" if absent else ""
        return f"{len(self):,} classes, {self.rows:,} rows, macro auc={auc}{note}"


def class_curves(
    classes: Sequence[Any], tallies: Sequence[Tally], rows: int, dropped: int, repairs: Repairs
) -> dict[Any, Curve]:
    """Return the curve of each class."""
    return {
        name: Curve(
            CurveState(
                tally, Description(str(name), name, rows, dropped, 0, repairs), scope_of(name)
            )
        )
        for name, tally in zip(classes, tallies, strict=True)
    }


def is_lower(result: PerClass[Any]) -> bool:
    """Say whether its scores are the likelier the lower they are. A closed result cannot tell."""
    state = state_of(next(iter(result.values())))
    return state.is_open and state.tally.order.lower


def scope_of(class_: Any) -> str:
    """Name a class, after its curve's name."""
    return f" (class {_text.quoted(class_)})"


def without_rows(what: str) -> InputError:
    """Return the error for an answer that saving and merging do not keep."""
    return InputError(f"{what} is absent: {NEEDS_ROWS}. Score all the rows in one call.")


def each_class(result: PerClass[Any], metric: str) -> Array:
    """Return a metric of each class."""
    states = [state_of(curve) for curve in result.values()]
    return np.array([summary[metric] for summary in summarize(states, Questions((metric,)))])


def average(result: PerClass[Any], metric: str, how: str | None, *, warn: bool = False) -> Any:
    """Return the "macro", "weighted" or "micro" average, or with None each class's value."""
    if how == "micro":
        value = _micro(result)[metric]
        if warn and math.isnan(value):
            warn_undefined(f"The micro-averaged {metric} is undefined: all labels are equal.")
        return value
    values = each_class(result, metric)
    if warn:
        warn_left_out(metric, result.classes, values, averaged=how is not None)
    support = [curve.positives for curve in result.values()] if how == "weighted" else None
    return values if how is None else mean_of_defined(values, support)


def class_rows(result: PerClass[Any]) -> list[dict[str, Any]]:
    """Return each class's counts and metrics, and why its AUC is undefined if it is."""
    found = summarize([state_of(curve) for curve in result.values()], Questions())
    return [
        {"class": name, **{key: own[key] for key in ("positives", "negatives", *DEFAULT_METRICS)}}
        | {"undefined": own["undefined"].get("auc")}
        for name, own in zip(result, found, strict=True)
    ]


def averages_summary(result: PerClass[Any]) -> dict[str, Any]:
    """Return the counts, the classes, and the averages of both metrics."""
    summary: dict[str, Any] = {"rows": result.rows, "dropped": result.dropped, **repairs_of(result)}
    summary["classes"] = result.classes
    kinds = ("macro", "weighted", "micro")
    return summary | {m: {how: average(result, m, how) for how in kinds} for m in DEFAULT_METRICS}


def _micro(result: PerClass[Any]) -> dict[str, float]:
    """The metrics of all (row, class) pairs as one curve, which is too large to keep."""
    state: PerClassState = state_of(result)
    if not state.micro:
        shards = [(str(name), state_of(curve).tally) for name, curve in result.items()]
        (whole,) = pooled([shards], shards[0][1].job.another())
        state.micro = {name: curve_metric(name).value(whole) for name in DEFAULT_METRICS}
    return state.micro
