"""Measure what a report shows: its models from the best, and its slices from the worst."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Any, NamedTuple

from fastroc._text import rate, slice_name, told_apart
from fastroc.columns.slices import SliceKey
from fastroc.errors import InputError
from fastroc.folds.arguments import Costs
from fastroc.folds.metrics import curve_metric
from fastroc.plot.series import is_defined, models_of
from fastroc.results.base import state_of
from fastroc.results.comparison import Comparison
from fastroc.results.curve import Curve
from fastroc.results.curve_state import CurveState
from fastroc.results.evaluation import Evaluation
from fastroc.results.grouped import GroupedAuc
from fastroc.results.per_class import PerClass
from fastroc.results.ranking import is_small, shortfall, worst_first
from fastroc.results.rule import Rule
from fastroc.results.summary import DEFAULT_METRICS, Questions, summarize
from fastroc.tally.tally import effective_rows

# These keep the page under 2 MB whatever was scored.
MOST_ROWS = 300
LONGEST_NAME = 48

_MOST_COMPARED = 6  # Models in each slice, beside any that wins there.
_MOST_LOSSES = 10
_MOST_BOOTSTRAPS = 300  # Thousands would take minutes.
_FEWEST_ROWS = 10
_RARE = 0.05

Summary = dict[str, Any]


@dataclass(frozen=True)
class Asked:
    """Where the data came from, and what a user wants of it. `test` compares two models by name."""

    facts: Mapping[str, str]
    metrics: Sequence[str] | None = None
    level: float = 0.95
    costs: Costs | None = None
    rule: Rule | None = None
    grouped: Mapping[str, GroupedAuc] = field(default_factory=dict)
    test: Callable[[Any, Any], Comparison | None] = lambda *_: None
    min_positives: int = 0


class Loss(NamedTuple):
    """A place where a rival beats the leader, by `z` standard errors of independent samples."""

    z: float
    overlaps: bool  # Whether their intervals do.
    key: SliceKey
    metric: str
    rival: Any


class Survey:
    """`found[key][model]` is a summary: of all the rows under (), and of the slices that are shown.

    `curves` has the models from the best, or the classes from the worst.
    """

    def __init__(self, result: Any, asked: Asked) -> None:
        curves = models_of(result)
        if not all(isinstance(curve, Curve) for curve in curves.values()):
            raise InputError(
                "A report needs curves. Give a Curve, or the result of evaluate or multiclass."
            )
        self.result, self.asked, self.per_class = result, asked, isinstance(result, PerClass)
        self.first = first = next(iter(curves.values()))
        self.prevalence = first.positives / (first.positives + first.negatives or 1)
        self.is_rare = not self.per_class and 0 < self.prevalence < _RARE
        self.questions = Questions.of(asked.metrics or DEFAULT_METRICS, asked.level)
        self.metric = self.questions.metrics[0]
        states = {name: state_of(curve) for name, curve in curves.items()}
        self.curves = {name: curves[name] for name in self._ordered(states)}
        self.usable = {name: curve for name, curve in self.curves.items() if is_defined(curve)}
        self.names = dict(zip(curves, told_apart(curves, LONGEST_NAME), strict=True))
        self.leader, shown = next(iter(self.curves)), list(self.curves)[:MOST_ROWS]
        found = summarize([states[name] for name in shown], self.questions)
        self.found: dict[SliceKey, dict[Any, Summary]] = {(): dict(zip(shown, found, strict=True))}
        self.parts: Mapping[SliceKey, Evaluation] = getattr(result, "slices", {})
        self.ranker, self.unjudged = self._ranker(len(self.parts)), 0
        self.compared, self.slices = shown[:_MOST_COMPARED], list[SliceKey]()
        if self.parts:
            self._measure_slices(shown)
        texts = told_apart((slice_name(result.by, key) for key in self.slices), LONGEST_NAME)
        self.places = {(): "all rows", **dict(zip(self.slices, texts, strict=True))}
        self.losses = [] if self.per_class else self._losses()
        # Among many comparisons, some rival is always a little ahead somewhere.
        looks = (len(self.parts) + 1) * len(self.questions.metrics) * (len(shown) - 1)
        self.notable = max(NormalDist().inv_cdf(1 - 2 / max(looks, 4)), 0.5)

    def is_small(self, key: SliceKey) -> bool:
        """Say whether a slice has fewer positives than were asked for."""
        return bool(key) and is_small(self.state(key, self.leader), self.asked.min_positives)

    def state(self, key: SliceKey, model: Any) -> CurveState:
        """Return a model's curve in a slice, or in all the rows."""
        return state_of((self.parts[key] if key else self.curves)[model])

    def _ordered(self, states: Mapping[Any, CurveState]) -> list[Any]:
        if self.per_class:
            return list(worst_first(states, self._ranker(len(states)), self.asked.level))
        found = summarize(list(states.values()), Questions((self.metric,)))
        bad = dict(zip(states, (shortfall(self.metric, own) for own in found), strict=True))
        return sorted(states, key=lambda name: (bad[name] == -math.inf, bad[name]))

    def _ranker(self, curves: int) -> str:
        is_quick = curve_metric(self.metric).interval or curves <= _MOST_BOOTSTRAPS
        return self.metric if is_quick else "auc"

    def _measure_slices(self, models: Sequence[Any]) -> None:
        """Keep the leader's weakest, and those where any rival is furthest ahead for their size."""
        states = {key: self.state(key, self.leader) for key in self.parts}
        sure = worst_first(states, self.ranker, self.asked.level)
        if 2 * list(sure.values()).count(-math.inf) > len(sure):  # The AUC needs the fewest rows.
            self.ranker, sure = "auc", worst_first(states, "auc", self.asked.level)
        self.unjudged = sum(sure[key] == -math.inf or self.is_small(key) for key in sure)
        ranked, metrics = sorted(sure, key=self.is_small), self.questions.metrics
        leads: dict[tuple[SliceKey, Any], float] = {}
        everyone = dict.fromkeys(ranked if len(models) > 1 else (), models)
        for key, own in self._measured(everyone, Questions(metrics)).items():
            gaps = {r: max(_gap(m, own[self.leader], own[r]) for m in metrics) for r in models}
            rival = max(gaps, key=gaps.__getitem__)
            leads[key, rival] = gaps[rival] * math.sqrt(_evidence(states[key]))
        lost = dict(sorted(filter(leads.get, leads), key=leads.__getitem__)[-_MOST_LOSSES:])
        kept = {*list(dict.fromkeys([*lost, *ranked]))[: MOST_ROWS // len(self.compared)]}
        self.slices = [key for key in ranked if key in kept]
        shown = {
            key: [*dict.fromkeys([*self.compared, lost.get(key, self.leader)])]
            for key in self.slices
        }
        slow = tuple(name for name in metrics if not curve_metric(name).interval)
        if len(slow) * sum(map(len, shown.values())) <= _MOST_BOOTSTRAPS:
            slow = ()
        quick = tuple(name for name in metrics if name not in slow)
        self.found |= self._measured(shown, Questions(quick, self.asked.level, slow))

    def _measured(
        self, models: Mapping[SliceKey, Sequence[Any]], questions: Questions
    ) -> dict[SliceKey, dict[Any, Summary]]:
        states = [self.state(key, name) for key, names in models.items() for name in names]
        found = iter(summarize(states, questions))
        return {key: {name: next(found) for name in names} for key, names in models.items()}

    def _losses(self) -> list[Loss]:
        losses, reach = [], NormalDist().inv_cdf((1 + self.asked.level) / 2)
        for key, own in self.found.items():
            counts = _evidence(self.state(key, self.leader)) and not self.is_small(key)
            for metric in self.questions.metrics:
                gaps = {rival: _gap(metric, own[self.leader], own[rival]) for rival in own}
                rival = max(gaps, key=gaps.__getitem__)
                low, high = sorted((own[self.leader], own[rival]), key=lambda one: one[metric])
                if gaps[rival] and rate(low[metric]) != rate(high[metric]):
                    up = low.get(f"{metric}_high", math.nan) - low[metric]
                    down = high[metric] - high.get(f"{metric}_low", math.nan)
                    z = reach * (gap := high[metric] - low[metric]) / math.hypot(up, down, 1e-300)
                    losses.append(
                        Loss(z if counts and z == z else 0, gap <= up + down, key, metric, rival)
                    )
        return sorted(losses, key=lambda loss: -loss.z)


def _evidence(curve: CurveState) -> float:
    """Return the effective rows of the smaller class, or 0 if they are too few to conclude from."""
    rows = min(effective_rows(curve.tally))
    return rows if rows >= _FEWEST_ROWS else 0


def _gap(metric: str, leader: Summary, rival: Summary) -> float:
    """Return how far a rival is ahead, or 0."""
    gap = shortfall(metric, leader) - shortfall(metric, rival)
    return gap if 1e-12 < gap < math.inf else 0.0
