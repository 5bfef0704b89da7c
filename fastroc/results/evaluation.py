"""`Evaluation`: several models on the same rows, overall and in slices."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self, TypeVar

from fastroc import _text
from fastroc._output import PathLike
from fastroc.errors import InputError, warn_undefined
from fastroc.folds import arguments
from fastroc.folds.metrics import curve_metric
from fastroc.results.curve import Curve
from fastroc.results.hull import Hull
from fastroc.results.outlines import hull_across

_K = TypeVar("_K")
_V = TypeVar("_V")

DEFAULT_METRICS = ("auc", "average_precision")


class UnknownKeyError(InputError, KeyError):
    """A model, class or output that a result does not have."""

    __str__ = InputError.__str__


class Keyed(Mapping[_K, _V]):
    """A read-only mapping that lists its keys when asked for another."""

    _items: Mapping[_K, _V]
    _noun: str

    def __getitem__(self, key: _K) -> _V:
        try:
            return self._items[key]
        except KeyError:
            known = _text.listing(self._items)
            raise UnknownKeyError(
                f"There is no {self._noun} {_text.quoted(key)}, only {known}."
            ) from None

    def __iter__(self) -> Iterator[_K]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)


class OnSameRows(Keyed[_K, _V]):
    """A mapping of results that all come from the same rows."""

    @property
    def rows(self) -> int:
        """The rows that were scored."""
        return int(self._any.rows)

    @property
    def dropped(self) -> int:
        """The rows that `missing="drop"` left out."""
        return int(self._any.dropped)

    @property
    def _any(self) -> Any:
        return next(iter(self.values()))


class _Slices(Keyed[tuple[Any, ...], "Evaluation"]):
    _noun = "slice"

    def __init__(self, slices: Mapping[tuple[Any, ...], "Evaluation"]) -> None:
        self._items = slices

    def __repr__(self) -> str:
        return f"Slices({_text.listing(self)})"


def measure(
    curve: Curve, metrics: Sequence[str], level: float | None
) -> tuple[dict[str, float], dict[str, str]]:
    """Return metrics and, with a level, their bounds; then the reason for each that is NaN."""
    values: dict[str, float] = {}
    reasons = {}
    intervals = [] if level is None else curve._intervals(metrics, level)
    for k, name in enumerate(metrics):
        values[name] = intervals[k].estimate if intervals else curve_metric(name)(curve._measures)
        if math.isnan(values[name]):
            reasons[name] = curve._reason(name)
        for end in ("low", "high") if intervals else ():
            values[f"{name}_{end}"] = getattr(intervals[k], end)
            if math.isnan(values[f"{name}_{end}"]):
                reasons[f"{name}_{end}"] = reasons.get(name) or curve._reason(
                    "", "there are too few rows"
                )
    return values, reasons


class Evaluation(OnSameRows[str, Curve]):
    """A mapping from model name to `Curve`. Make one with `fastroc.evaluate`."""

    _noun = "model"

    def __init__(
        self,
        curves: Mapping[str, Curve],
        by: Sequence[str] = (),
        slices: Mapping[tuple[Any, ...], "Evaluation"] | None = None,
    ) -> None:
        self._items, self._by, self._slices = dict(curves), tuple(by), dict(slices or {})

    @property
    def by(self) -> tuple[str, ...]:
        """The names of the slice columns."""
        return self._by

    @property
    def slices(self) -> Mapping[tuple[Any, ...], "Evaluation"]:
        """Each slice's models, keyed by its tuple of values: sorted, with None last."""
        return _Slices(self._slices)

    def table(self, metrics: Sequence[str] = DEFAULT_METRICS, *, level: float | None = None) -> Any:
        """Return a `pyarrow.Table` with a row for each model overall, then in each slice.

        With `level`, each metric has `_low` and `_high` columns. An undefined value is null; if
        there is any, an `undefined` column gives the reasons.
        """
        from fastroc.results.tables import from_rows

        names = list(dict.fromkeys([metrics] if isinstance(metrics, str) else metrics))
        for name in names:
            curve_metric(name)
        level = None if level is None else arguments.share("level", level)
        rows, notes = [], []
        for model, key, curve in self._curves():
            values, reasons = measure(curve, names, level)
            counts = {
                "rows": curve.rows,
                "positives": curve.positives,
                "negatives": curve.negatives,
            }
            if self.dropped:
                counts["dropped"] = curve.dropped
            rest = {"overall": not key, **counts, **values}
            rows.append({"score": model, **self._slice_cells(key, rest), **rest})
            notes.append("; ".join(dict.fromkeys(reasons.values())) or None)
        undefined = [
            (c, note) for (_, _, c), note in zip(self._curves(), notes, strict=True) if note
        ]
        if undefined:
            named = [f"{c._description.name!r}{c._scope} ({note})" for c, note in undefined[:5]]
            more = f", and {len(undefined) - 5:,} more" if len(undefined) > 5 else ""
            warn_undefined(f"Some metrics are undefined for {', '.join(named)}{more}.")
            rows = [row | {"undefined": note} for row, note in zip(rows, notes, strict=True)]
        return from_rows(rows)

    def hull(self) -> Hull:
        """Return the convex hull across the models."""
        return hull_across(self)

    def close(self) -> None:
        """Close every curve."""
        for _, _, curve in self._curves():
            curve.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        sliced = f", {len(self._slices):,} slices by {', '.join(self._by)}" if self._by else ""
        shown = [f"\n  {curve!r}" for curve in list(self.values())[:10]]
        return f"Evaluation({len(self)} model{'s' * (len(self) > 1)}{sliced}){''.join(shown)}"

    def _curves(self) -> Iterator[tuple[str, tuple[Any, ...], Curve]]:
        """Yield each model's name, slice and curve; the overall slice is ()."""
        for model, curve in self.items():
            yield model, (), curve
            for key, part in self._slices.items():
                yield model, key, part[model]

    def _write_table(self, path: PathLike) -> None:
        """As `Curve.write_table`, with leading columns that tell several curves apart."""
        from fastroc.results.tables import CURVE_COLUMNS, write_curves

        models, keys, curves = zip(*self._curves(), strict=True)
        leading: dict[str, list[Any]] = {"score": list(models)} if len(curves) > 1 else {}
        if self._by:
            cells = [self._slice_cells(key, ("overall", *CURVE_COLUMNS)) for key in keys]
            leading |= {name: [row[name] for row in cells] for name in cells[0]}
            leading["overall"] = [not key for key in keys]
        write_curves(path, [curve._tally for curve in curves], leading)

    def _slice_cells(self, key: tuple[Any, ...], taken: Any) -> dict[str, Any]:
        """Return a slice's values under column names that clash with no other column's."""
        names = [f"by_{n}" if n in taken or n in ("score", "undefined") else n for n in self._by]
        return dict(zip(names, key or [None] * len(names), strict=True))
