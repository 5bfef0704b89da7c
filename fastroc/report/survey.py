"""Measure what a report shows: its models from the best, and its slices from the worst."""

import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

from fastroc._text import rate, slice_name, told_apart
from fastroc.columns.slices import SliceKey
from fastroc.errors import InputError
from fastroc.folds.estimates import Estimate
from fastroc.folds.metrics import curve_metric
from fastroc.plot.series import is_defined, models_of
from fastroc.results.classes.per_class import PerClass
from fastroc.results.curve import Curve
from fastroc.results.evaluation import Evaluation
from fastroc.results.measuring import Estimates, measure
from fastroc.results.questions import Questions
from fastroc.results.ranking import is_small, shortfall, worst_first
from fastroc.tally.tally import effective_rows

# These keep the page under 2 MB whatever was scored.
MOST_ROWS = 300
LONGEST_NAME = 48

_MOST_COMPARED = 6  # Models in each slice, beside any that wins there.
_MOST_LOSSES = 10
_MOST_BOOTSTRAPS = 300  # Thousands would take minutes.
_FEWEST_ROWS = 10
_RARE = 0.05

Found = dict[SliceKey, dict[Any, Estimates]]


class Loss(NamedTuple):
    """A place where a rival beats the leader, by `z` standard errors of independent samples."""

    z: float
    overlaps: bool  # Whether their intervals do.
    key: SliceKey
    metric: str
    rival: Any


class Survey:
    """A result, measured for a report.

    Attributes:
        curves: The models from the best, or the classes from the worst. The first is the `leader`.
        found: Each shown model's estimates: of all the rows under (), and of each shown slice.
        slices: The keys of the slices that are shown, from the worst by the metric `ranker`.
        compared: The models that are shown in every one of those.
        unjudged: How many slices are small, or have no value.
        losses: Where a rival beats the leader, the surest first. Those past `notable` are told.
    """

    def __init__(self, result: Any, questions: Questions, level: float) -> None:
        curves = models_of(result)
        if not all(isinstance(curve, Curve) for curve in curves.values()):
            raise InputError(
                "A report needs curves. Give a Curve, or the result of evaluate or multiclass."
            )
        self.result, self.per_class = result, isinstance(result, PerClass)
        self.questions, self.level, self.metric = questions, level, questions.metrics[0]
        self.parts: Mapping[SliceKey, Evaluation] = getattr(result, "slices", {})
        self.first = first = next(iter(curves.values()))
        self.prevalence = first.positives / (first.positives + first.negatives or 1)
        self.is_rare = not self.per_class and 0 < self.prevalence < _RARE

        self.curves = {name: curves[name] for name in self._ordered(curves)}
        self.usable = {name: curve for name, curve in self.curves.items() if is_defined(curve)}
        self.names = dict(zip(curves, told_apart(curves, LONGEST_NAME), strict=True))
        self.leader, shown = next(iter(self.curves)), list(self.curves)[:MOST_ROWS]
        self.found = self._measured({(): shown}, questions.metrics, level)

        self.compared = shown[:_MOST_COMPARED]
        self.ranker = self._ranker(len(self.parts))
        self.slices: list[SliceKey] = []
        self.unjudged = 0
        if self.parts:
            self._measure_slices(shown)
        texts = told_apart((slice_name(result.by, key) for key in self.slices), LONGEST_NAME)
        self.places = {(): "all rows", **dict(zip(self.slices, texts, strict=True))}

        self.losses = [] if self.per_class else self._losses()
        # Among many comparisons, some rival is always a little ahead somewhere.
        looks = (len(self.parts) + 1) * len(questions.metrics) * (len(shown) - 1)
        self.notable = max(NormalDist().inv_cdf(1 - 2 / max(looks, 4)), 0.5)

    def is_small(self, key: SliceKey) -> bool:
        """Say whether a slice has fewer positives than were asked for."""
        return bool(key) and is_small(self.curve(key, self.leader), self.questions.min_positives)

    def curve(self, key: SliceKey, model: Any) -> Curve:
        """Return a model's curve in a slice, or in all the rows."""
        return (self.parts[key] if key else self.curves)[model]

    def _ordered(self, curves: Mapping[Any, Curve]) -> list[Any]:
        if self.per_class:
            return list(worst_first(curves, self._ranker(len(curves)), self.level))
        found = measure(list(curves.values()), [self.metric])
        bad = {
            name: shortfall(self.metric, one[self.metric])
            for name, one in zip(curves, found, strict=True)
        }
        return sorted(curves, key=lambda name: (bad[name] == -math.inf, bad[name]))

    def _ranker(self, curves: int) -> str:
        is_quick = curve_metric(self.metric).interval or curves <= _MOST_BOOTSTRAPS
        return self.metric if is_quick else "auc"

    def _measure_slices(self, models: Sequence[Any]) -> None:
        """Keep the leader's weakest slices, and those where a rival is furthest ahead."""
        ranked = self._ranked_slices()
        winners = self._clearest_winners(ranked, models) if len(models) > 1 else {}
        kept = set(list(dict.fromkeys([*winners, *ranked]))[: MOST_ROWS // len(self.compared)])
        self.slices = [key for key in ranked if key in kept]
        shown = {
            key: list(dict.fromkeys([*self.compared, winners.get(key, self.leader)]))
            for key in self.slices
        }

        metrics = self.questions.metrics
        slow = [name for name in metrics if not curve_metric(name).interval]
        if len(slow) * sum(map(len, shown.values())) <= _MOST_BOOTSTRAPS:
            slow = []
        self.found |= self._measured(
            shown, [name for name in metrics if name not in slow], self.level
        )
        for key, found in self._measured(shown, slow).items():
            for name, estimates in found.items():
                self.found[key][name] |= estimates

    def _ranked_slices(self) -> list[SliceKey]:
        """Return the slices from the one where the leader is most surely weak, the small last."""
        curves = {key: self.curve(key, self.leader) for key in self.parts}
        sure = worst_first(curves, self.ranker, self.level)
        if 2 * list(sure.values()).count(-math.inf) > len(sure):  # The AUC needs the fewest rows.
            self.ranker, sure = "auc", worst_first(curves, "auc", self.level)
        self.unjudged = sum(sure[key] == -math.inf or self.is_small(key) for key in sure)
        return sorted(sure, key=self.is_small)

    def _clearest_winners(
        self, keys: Sequence[SliceKey], models: Sequence[Any]
    ) -> dict[SliceKey, Any]:
        """Return the slices where a rival is furthest ahead for their size, each with its rival."""
        metrics, leads = self.questions.metrics, {}
        for key, found in self._measured(dict.fromkeys(keys, models), metrics).items():
            ours = found[self.leader]
            gaps = {
                rival: max(_gap(metric, ours, found[rival]) for metric in metrics)
                for rival in models
            }
            rival = max(gaps, key=gaps.__getitem__)
            if lead := gaps[rival] * math.sqrt(_evidence(self.curve(key, self.leader))):
                leads[key, rival] = lead
        return dict(sorted(leads, key=leads.__getitem__)[-_MOST_LOSSES:])

    def _measured(
        self,
        models: Mapping[SliceKey, Sequence[Any]],
        metrics: Sequence[str],
        level: float | None = None,
    ) -> Found:
        curves = [self.curve(key, name) for key, names in models.items() for name in names]
        found = iter(measure(curves, metrics, level))
        return {key: {name: next(found) for name in names} for key, names in models.items()}

    def _losses(self) -> list[Loss]:
        losses, reach = [], NormalDist().inv_cdf((1 + self.level) / 2)
        for key, found in self.found.items():
            has_rows = _evidence(self.curve(key, self.leader)) and not self.is_small(key)
            for metric in self.questions.metrics:
                gaps = {rival: _gap(metric, found[self.leader], found[rival]) for rival in found}
                rival = max(gaps, key=gaps.__getitem__)
                ours, theirs = found[self.leader][metric], found[rival][metric]
                if gaps[rival] and rate(ours.value) != rate(theirs.value):
                    distance, overlaps = _distance(ours, theirs)
                    losses.append(
                        Loss(reach * distance if has_rows else 0, overlaps, key, metric, rival)
                    )
        return sorted(losses, key=lambda loss: -loss.z)


def _distance(one: Estimate, other: Estimate) -> tuple[float, bool]:
    """Return the gap between two values in units of their intervals, and whether those overlap."""
    lesser, greater = (one, other) if one.value < other.value else (other, one)
    if not (lesser.interval and greater.interval):
        return 0, False
    up = lesser.interval[1] - lesser.value
    down = greater.value - greater.interval[0]
    gap = greater.value - lesser.value
    return gap / math.hypot(up, down, 1e-300), gap <= up + down


def _evidence(curve: Curve) -> float:
    """Return the effective rows of the smaller class, or 0 if they are too few to conclude from."""
    rows = min(effective_rows(curve.tally))
    return rows if rows >= _FEWEST_ROWS else 0


def _gap(metric: str, leader: Estimates, rival: Estimates) -> float:
    """Return how far a rival is ahead, or 0."""
    gap = shortfall(metric, leader[metric]) - shortfall(metric, rival[metric])
    return gap if 1e-12 < gap < math.inf else 0.0
