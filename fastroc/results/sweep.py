"""`Sweep`: a classifier that has a setting and no score, as the curve through its settings."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastroc import _text
from fastroc._public import public
from fastroc.errors import InputError
from fastroc.folds.arguments import Costs, Limits
from fastroc.folds.hull import polygon_area
from fastroc.folds.matrix_metrics import matrix_metric
from fastroc.results.base import Keyed, Shown
from fastroc.results.choosing import Finder, cheapest, choose, point_finder
from fastroc.results.confusion import (
    LONE_SWEEP,
    Confusion,
    OperatingPoint,
    as_point,
    at_setting,
    confusion_summary,
    counts_of,
    rates_of,
    split_of,
)
from fastroc.results.envelope import Envelope, HullCandidates, require_both, roc_place
from fastroc.results.hull import Hull


@public
class Sweep(Keyed[Any, OperatingPoint], Shown):
    """A mapping from setting to its point, in order of fpr. Make one with `fastroc.sweep`."""

    _noun = "setting"

    def __init__(self, points: Mapping[Any, Confusion]) -> None:
        if not isinstance(points, Mapping) or not points or None in points:
            raise InputError("Give a mapping from setting to confusion, as in {3: confusion}.")
        for setting, point in points.items():
            name = f"The setting {_text.quoted(setting)}"
            if not isinstance(point, Confusion):
                raise InputError(f"{name} has {_text.quoted(point)}. Give fastroc.confusion(...).")
            require_both(name, point.positives, point.negatives)
        ordered = sorted(points.items(), key=lambda item: _place(item[1]))
        self._items = {key: at_setting(as_point(own, LONE_SWEEP), key) for key, own in ordered}

    @property
    def settings(self) -> list[Any]:
        """The settings, by fpr and then tpr."""
        return list(self)

    @property
    def fpr(self) -> NDArray[np.float64]:
        """Each setting's false positive rate."""
        return np.array([point.fpr for point in self.values()])

    @property
    def tpr(self) -> NDArray[np.float64]:
        """Each setting's true positive rate."""
        return np.array([point.tpr for point in self.values()])

    def auc(self) -> float:
        """Return the area under the line from (0, 0) through the settings to (1, 1)."""
        x, y = zip((0, 0), *map(_place, self.values()), (1, 1), strict=True)
        return polygon_area(list(x), list(y))

    def best(self, metric: str = "youden", **limits: Any) -> OperatingPoint:
        """Return the best setting's point, as `Curve.best` does. Settings share any `level`."""
        return choose(finders_of(self, LONE_SWEEP), matrix_metric(metric), Limits.of(limits))

    def cheapest(
        self,
        *,
        cost_fp: float = 1,
        cost_fn: float | str = 1,
        prevalence: float | None = None,
        **limits: Any,
    ) -> OperatingPoint:
        """Return the cheapest setting's point, as `Curve.cheapest` does."""
        if prevalence is None:
            Envelope({LONE_SWEEP: candidates_of(self)}).require_one_balance("Pass prevalence=.")
        return cheapest(finders_of(self, LONE_SWEEP), Costs(cost_fp, cost_fn, prevalence), limits)

    def hull(self) -> Hull:
        """Return the convex hull of the settings."""
        return Hull({LONE_SWEEP: candidates_of(self)})

    def to_dict(self) -> dict[str, Any]:
        """Return the area, and each setting's counts and metrics under "table"."""
        table = [{"setting": key, **confusion_summary(point)} for key, point in self.items()]
        return _text.strict_dict({"auc": self.auc(), "table": table})

    def _rows_shown(self) -> list[dict[str, Any]]:
        return [
            {"setting": str(key), **counts_of(point), **rates_of(point, "fpr", "tpr", "precision")}
            for key, point in self.items()
        ]

    def __repr__(self) -> str:
        return f"Sweep(settings {_text.listing(self)}; auc={_text.rate(self.auc())})"


def finders_of(sweep: Sweep, name: str) -> dict[Any, Finder]:
    """Return a finder for each setting of a sweep that has this name."""
    return {(name, key): point_finder(as_point(point, name)) for key, point in sweep.items()}


def candidates_of(sweep: Sweep) -> HullCandidates:
    """Return its points, for a hull."""
    points, first = list(sweep.values()), next(iter(sweep.values()))
    splits, cuts = [tuple(split_of(p)) for p in points], [p.threshold for p in points]
    return HullCandidates(splits, cuts, first.positives, first.negatives, settings=list(sweep))


def _place(point: Confusion) -> tuple[Fraction, Fraction]:
    return roc_place(split_of(point).cells)
