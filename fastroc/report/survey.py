"""Measure what a report shows: its models from the best, and its slices from the worst."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from fastroc._text import slice_name, told_apart
from fastroc.columns.slices import SliceKey
from fastroc.errors import InputError
from fastroc.folds.arguments import Limits
from fastroc.folds.metrics import curve_metric
from fastroc.plot.series import is_defined, models_of
from fastroc.plot.slicing import is_trend
from fastroc.results.classes.per_class import PerClass
from fastroc.results.comparison import Comparison
from fastroc.results.curve import Curve
from fastroc.results.decisions.confusion import Confusion, OperatingPoint
from fastroc.results.differences import have_same_rows
from fastroc.results.evaluation import Evaluation
from fastroc.results.measuring import Estimates, measure
from fastroc.results.questions import Questions
from fastroc.results.ranking import is_small, shortfall, worst_first
from fastroc.results.review import Contrast, Review
from fastroc.results.several_models import best_across

# These keep the page under 2 MB whatever was scored.
MOST_ROWS = 300
LONGEST_NAME = 48

_MOST_COMPARED = 6  # Models in each slice, beside any that wins there.
_MOST_LOSSES = 10
_MOST_BOOTSTRAPS = 300  # Thousands would take minutes.
_MOST_REDRAWN_TESTS = 600
_RARE = 0.05
# Two curves can cross, so that the model with the better area has the worse recall at one of these.
_CROSSINGS = ("recall@fpr=0.001", "recall@fpr=0.01", "recall@fpr=0.1")
# Differences, weak slices and a trend share the chance of a finding that is only noise.
_FAMILIES = 3

Found = dict[SliceKey, dict[Any, Estimates]]


class Loss(NamedTuple):
    """A place where the leader, or a candidate, is surely worse than another model."""

    key: SliceKey
    loser: Any
    winner: Any
    contrast: Contrast


class Survey:
    """A result, measured for a report.

    Attributes:
        curves: The models from the best, or the classes from the worst. The first is the `leader`.
        found: Each shown model's estimates: of all the rows under (), and of each shown slice.
        slices: The keys of the slices that are shown, from the worst by the metric `ranker`.
        compared: The models that are shown in every one of those.
        unjudged: How many slices are small, or have no value.
        alpha: The chance of a false finding that each family of findings may take.
        baseline: The model that the others are tested against: the one given, or else the leader.
        contrasts: Those tests, if the rows were kept.
        losses: The surest first.
    """

    def __init__(
        self, result: Any, questions: Questions, level: float, comparison: Comparison | None
    ) -> None:
        self.comparison = comparison  # A test that the caller has made.
        curves = models_of(result)
        if not all(isinstance(curve, Curve) for curve in curves.values()):
            raise InputError(
                "A report needs curves. Give a Curve, or the result of evaluate or multiclass."
            )
        self.result, self.questions, self.level = result, questions, level
        self.per_class = isinstance(result, PerClass)
        self.metric = questions.metrics[0]
        self.parts: Mapping[SliceKey, Evaluation] = (
            result.slices if isinstance(result, Evaluation) else {}
        )
        self.is_trend = bool(self.parts) and is_trend(result)
        self.first = first = next(iter(curves.values()))
        self.prevalence = first.positives / (first.positives + first.negatives or 1)
        self.is_rare = not self.per_class and 0 < self.prevalence < _RARE

        self.curves = {name: curves[name] for name in self._ordered(curves)}
        self.usable = {name: curve for name, curve in self.curves.items() if is_defined(curve)}
        self.names = dict(zip(curves, told_apart(curves, LONGEST_NAME), strict=True))
        shown = list(self.curves)[:MOST_ROWS]
        self.leader = shown[0]
        self.found = self._measured({(): shown}, questions.metrics, level)

        self.alpha = (1 - level) / _FAMILIES
        self.has_baseline = getattr(result, "baseline", None) is not None
        self.baseline = result.baseline if self.has_baseline else self.leader
        self.contrasts = self._contrasts()
        self.losses = self._losses()

        self.compared = list(dict.fromkeys([*shown[:_MOST_COMPARED], self.baseline]))
        metric = curve_metric(self.metric)
        can_judge = metric.has_interval and not metric.depends_on_size
        self.ranker = self._ranker(len(self.parts)) if can_judge else "auc"
        self.slices: list[SliceKey] = []
        self.unjudged = 0
        if self.parts:
            self._measure_slices()
        texts = told_apart((slice_name(result.by, key) for key in self.slices), LONGEST_NAME)
        self.places = {(): "all rows", **dict(zip(self.slices, texts, strict=True))}

    @functools.cached_property
    def ruled(self) -> dict[SliceKey, Confusion]:
        """How any rule does, overall and in each slice."""
        whole = self.result if isinstance(self.result, Evaluation) else Evaluation(self.curves)
        return whole.at_each_slice(self.questions.rule) if self.questions.rule else {}

    @functools.cached_property
    def cheapest(self) -> OperatingPoint | None:
        """If there are costs, the point of any model that `fastroc threshold` would choose."""
        costs = self.questions.costs
        if costs is None or self.per_class or not self.usable:
            return None
        models = {name: self.usable[name] for name in self.names if name in self.usable}
        return replace(best_across(models, costs.metric, Limits()), costs=costs)

    def verdict(self, contrast: Contrast) -> str:
        """Return "better", "worse" or "unclear", allowing for all that a report looks at.

        A leader was picked among the models, so any of their pairs might have been tested.
        """
        pairs = 1 if self.has_baseline else max(len(self.curves) / 2, 1)
        return contrast.verdict if contrast.p_adjusted * pairs < self.alpha else "unclear"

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
        """Return the metric that ranks so many curves by their intervals."""
        is_quick = curve_metric(self.metric).interval or curves <= _MOST_BOOTSTRAPS
        return self.metric if is_quick else "auc"

    def _measure_slices(self) -> None:
        """Keep the leader's weakest slices, and those with the surest losses."""
        ranked, losses = self._ranked_slices(), self.losses[:_MOST_LOSSES]
        first = [loss.key for loss in losses if loss.key]
        kept = set(list(dict.fromkeys([*first, *ranked]))[: MOST_ROWS // len(self.compared)])
        self.slices = [key for key in ranked if key in kept]
        shown = {key: list(self.compared) for key in self.slices}
        for key, loser, winner, _ in losses:
            if key:
                shown[key] = list(dict.fromkeys([*shown[key], loser, winner]))

        metrics = self.questions.metrics
        slow = [name for name in metrics if not curve_metric(name).interval]
        if len(slow) * sum(map(len, shown.values())) <= _MOST_BOOTSTRAPS:
            slow = []
        with_intervals = [name for name in metrics if name not in slow]
        self.found |= self._measured(shown, with_intervals, self.level)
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

    def _measured(
        self,
        models: Mapping[SliceKey, Sequence[Any]],
        metrics: Sequence[str],
        level: float | None = None,
    ) -> Found:
        curves = [self.curve(key, name) for key, names in models.items() for name in names]
        found = iter(measure(curves, metrics, level))
        return {key: {name: next(found) for name in names} for key, names in models.items()}

    def _contrasts(self) -> Sequence[Contrast]:
        result, base = self.result, self.curves[self.baseline]
        if not (isinstance(result, Evaluation) and len(result) > 1):
            return []
        if not all(have_same_rows(curve, base) for curve in result.values()):
            return []
        metrics = [name for name in self.questions.metrics if curve_metric(name).has_interval]
        metrics = metrics or ["auc"]
        is_few = len(self.parts) * len(metrics) * (len(result) - 1) <= _MOST_REDRAWN_TESTS
        overall = list(dict.fromkeys([*metrics, *_CROSSINGS]))
        in_slices = metrics if is_few else ["auc"]
        return Review.of(result, self.baseline, overall, self.level, in_slices).contrasts

    def _losses(self) -> list[Loss]:
        # A candidate loses to a given baseline. Without one, the leader loses to a better model.
        wanted = "worse" if self.has_baseline else "better"
        losses = []
        for contrast in self.contrasts:
            key, pair = tuple(contrast.slice.values()), (contrast.model, self.baseline)
            if self.verdict(contrast) == wanted and not self.is_small(key):
                loser, winner = pair if self.has_baseline else pair[::-1]
                losses.append(Loss(key, loser, winner, contrast))
        losses.sort(key=lambda loss: loss.contrast.p_adjusted)
        # Each loser's surest comes first, so that a bad model does not crowd out a good one's.
        surest = {loss.loser: loss for loss in reversed(losses)}
        return sorted(losses, key=lambda loss: loss is not surest[loss.loser])
