"""`Sweep`: a classifier that has a setting and no score, as the curve through its settings."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastroc import _text
from fastroc.errors import InputError
from fastroc.folds.arguments import Costs, Limits
from fastroc.folds.hull import polygon_area
from fastroc.folds.matrix_metrics import matrix_metric
from fastroc.results.base import Keyed, Shown
from fastroc.results.decisions.choosing import Finder, cheapest, choose, point_finder
from fastroc.results.decisions.confusion import LONE_SWEEP, Confusion, OperatingPoint, clusters_of
from fastroc.results.decisions.envelope import Envelope, HullCandidates, require_both, roc_place
from fastroc.results.decisions.hull import Hull
from fastroc.results.table import Table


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
        ordered = sorted(points.items(), key=lambda item: roc_place(item[1].cells))
        self._items = {key: replace(point.named(LONE_SWEEP), setting=key) for key, point in ordered}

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
        places = [roc_place(point.cells) for point in self.values()]
        x, y = zip((0, 0), *places, (1, 1), strict=True)
        return polygon_area(list(x), list(y))

    def best(self, metric: str = "youden", **limits: Any) -> OperatingPoint:
        """Return the best setting's point, as `Curve.best` does. Settings share any `level`."""
        return choose(self.finders(LONE_SWEEP), matrix_metric(metric), Limits.of(limits))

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
            self.hull().envelope.require_one_balance("Pass prevalence=.")
        return cheapest(self.finders(LONE_SWEEP), Costs(cost_fp, cost_fn, prevalence), limits)

    def hull(self) -> Hull:
        """Return the convex hull of the settings."""
        return Hull(Envelope({LONE_SWEEP: self.hull_candidates()}))

    def hull_candidates(self) -> HullCandidates:
        """Return its points, for a hull."""
        splits = [point.split for point in self.values()]
        thresholds = [point.threshold for point in self.values()]
        return HullCandidates(
            splits,
            thresholds,
            self.first.positives,
            self.first.negatives,
            settings=list(self),
            clusters=clusters_of(list(self.values())),
        )

    def finders(self, name: str) -> dict[Any, Finder]:
        """Return a finder for each setting, as a model of this name."""
        return {(name, setting): point_finder(point.named(name)) for setting, point in self.items()}

    def to_dict(self, *, flat: bool = False) -> dict[str, Any]:
        """Return the area, and each setting's counts and metrics under "table"."""
        table = [{"setting": setting, **point.summary()} for setting, point in self.items()]
        return _text.strict_dict({"auc": self.auc(), "table": table}, flat=flat)

    def overview(self) -> Table:
        """Return each setting's counts and rates."""
        rates = "fpr", "tpr", "precision"
        return Table([{"setting": str(key), **point.row(*rates)} for key, point in self.items()])

    def __repr__(self) -> str:
        return f"Sweep(settings {_text.listing(self)}; auc={_text.rate(self.auc())})"
