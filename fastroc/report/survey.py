"""Measure what a report shows: its models from the best, and its slices from the worst."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Any, NamedTuple

from fastroc._text import slice_name, told_apart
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

# These keep the page under 2 MB whatever was scored.
MOST_ROWS = 300
LONGEST_NAME = 48

_MOST_COMPARED = 6  # Models, in each slice.
_MOST_LOSSES = 10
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
        self.compared, self.ranker = shown[:_MOST_COMPARED], self._ranker(len(self.parts))
        self.slices = self._chosen_slices() if self.parts else []
        self.found |= self._measured(self.slices, self.questions)
        texts = told_apart((slice_name(result.by, key) for key in self.slices), LONGEST_NAME)
        self.places = {(): "all rows", **dict(zip(self.slices, texts, strict=True))}
        self.losses = [] if self.per_class else self._losses()

    def _ordered(self, states: Mapping[Any, CurveState]) -> list[Any]:
        if self.per_class:
            return worst_first(states, self._ranker(len(states)), self.asked.level)
        found = summarize(list(states.values()), Questions((self.metric,)))
        bad = dict(zip(states, (shortfall(self.metric, own) for own in found), strict=True))
        return sorted(states, key=lambda name: (bad[name] == -math.inf, bad[name]))

    def _ranker(self, curves: int) -> str:
        """A bootstrap of thousands of curves would take minutes."""
        is_quick = curve_metric(self.metric).interval or curves <= MOST_ROWS
        return self.metric if is_quick else "auc"

    def _chosen_slices(self) -> list[SliceKey]:
        """Return the leader's weakest, and where a rival is furthest ahead for the slice's size."""
        states = {key: state_of(part[self.leader]) for key, part in self.parts.items()}
        ranked = worst_first(states, self.ranker, self.asked.level)
        ranked.sort(key=lambda key: is_small(states[key], self.asked.min_positives))
        if len(ranked) <= (room := MOST_ROWS // len(self.compared)):
            return ranked
        leads = {}
        plain = Questions(self.questions.metrics)
        for key, own in self._measured(ranked, plain).items() if len(self.compared) > 1 else ():
            gaps = (_gap(m, own[self.leader], own[r]) for m in plain.metrics for r in self.compared)
            leads[key] = max(gaps) * math.sqrt(min(states[key].totals))
        lost = sorted(filter(leads.get, leads), key=leads.__getitem__)[-_MOST_LOSSES:]
        kept = {*list(dict.fromkeys(lost + ranked))[:room]}
        return [key for key in ranked if key in kept]

    def _measured(
        self, keys: Sequence[SliceKey], questions: Questions
    ) -> dict[SliceKey, dict[Any, Summary]]:
        states = [state_of(self.parts[key][name]) for key in keys for name in self.compared]
        found = iter(summarize(states, questions))
        return {key: {name: next(found) for name in self.compared} for key in keys}

    def _losses(self) -> list[Loss]:
        losses, widths = [], 2 * NormalDist().inv_cdf((1 + self.asked.level) / 2)
        for key, own in self.found.items():
            for metric in self.questions.metrics:
                gaps = {rival: _gap(metric, own[self.leader], own[rival]) for rival in own}
                if gaps[rival := max(gaps, key=gaps.__getitem__)] > 0:
                    pair = own[self.leader], own[rival]
                    spans = (one[f"{metric}_high"] - one[f"{metric}_low"] for one in pair)
                    z = widths * abs(pair[0][metric] - pair[1][metric]) / math.hypot(*spans, 1e-300)
                    losses.append(Loss(0.0 if math.isnan(z) else z, key, metric, rival))
        return sorted(losses, key=lambda loss: -loss.z)


def _gap(metric: str, leader: Summary, rival: Summary) -> float:
    """Return how far a rival is ahead, or 0."""
    gap = shortfall(metric, leader) - shortfall(metric, rival)
    return gap if 1e-12 < gap < math.inf else 0.0
