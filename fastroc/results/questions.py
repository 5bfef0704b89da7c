"""`Questions`: what to say of curves. `to_dict`, tables and `fastroc eval` all ask these."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from fastroc._text import quoted
from fastroc.errors import InputError
from fastroc.folds import arguments
from fastroc.folds.arguments import Costs, Limits
from fastroc.folds.curve_metric import both_classes
from fastroc.folds.matrix_metrics import matrix_metric
from fastroc.folds.metrics import DEFAULT_METRICS, curve_metric
from fastroc.results.answers import Answer, Answers
from fastroc.results.applying_rules import by_model
from fastroc.results.base import slice_values
from fastroc.results.decisions.curve_points import choose_point
from fastroc.results.decisions.rule import Rule
from fastroc.results.decisions.rule_set import RuleSet, checked_rule
from fastroc.results.differences import have_same_rows
from fastroc.results.measuring import estimates, prepare
from fastroc.results.ranking import is_small, shortfall
from fastroc.results.review import Review
from fastroc.results.rows.kept import prefetch
from fastroc.runtime.collector import making_results
from fastroc.tally.tally import run_where_stored

if TYPE_CHECKING:
    from fastroc.results.curve import Curve
    from fastroc.results.evaluation import Evaluation


class Questions:
    """What `fastroc eval` asks of curves. They are checked now, before any rows are read.

    Args:
        metrics: Named metrics. By default they are the AUC, average precision and the hull's area,
            with each curve's best threshold.
        level: Add intervals at this level.
        cost_fp: With `cost_fn` and `prevalence`, makes the best threshold the cheapest one.
        rule: Say how this rule does, in place of the best threshold.
        sort: List each model's slices from the worst by this metric.
        min_positives: List the slices with fewer positive rows last, marked as small.
    """

    def __init__(
        self,
        *,
        metrics: str | Sequence[str] | None = None,
        level: float | None = None,
        cost_fp: float | None = None,
        cost_fn: float | str | None = None,
        prevalence: float | None = None,
        rule: Rule | RuleSet | None = None,
        sort: str | None = None,
        min_positives: int = 0,
    ) -> None:
        self.costs = Costs.given(cost_fp, cost_fn, prevalence)
        self.level = None if level is None else arguments.proportion("level", level)
        self.rule = None if rule is None else checked_rule(rule)
        self.sort = sort
        self.min_positives = arguments.whole("min_positives", min_positives, 0)
        self._wants_optimum = rule is None and (metrics is None or self.costs is not None)
        # The hull's area has no quick interval, so it gets one only if it is asked for by name.
        self._without_interval = ["hull_auc"] if metrics is None else []
        if metrics is None:
            names = list(DEFAULT_METRICS)
        elif isinstance(metrics, str) or not isinstance(metrics, Iterable):
            names = [metrics]
        else:
            names = list(metrics)
        if sort is not None and sort not in self._without_interval:
            names.append(sort)
        for name in names:
            curve_metric(name)  # Refuses a name that is unknown.
        self.metrics = tuple(dict.fromkeys(names))

    def require_no_value(self) -> None:
        """Refuse what cannot be answered for rows that are read without `value`."""
        needs = [name for name in self.metrics if "value_recall" in name]
        arguments.require_value(["cost_fn value"] if self.costs and self.costs.by_value else needs)

    def ask(self, evaluation: "Evaluation") -> Answers:
        """Answer them for every model of an evaluation, overall and in each slice."""
        if not hasattr(evaluation, "every_curve"):
            raise InputError(f"ask takes the result of evaluate, not {quoted(evaluation)}.")
        curves = list(evaluation.every_curve())
        answers = self.answer(
            [(model, slice_values(evaluation.by, key), curve) for model, key, curve in curves]
        )
        under_rule = by_model(self.rule, evaluation) if self.rule else {}
        points = (point for parts in under_rule.values() for point in parts.values())
        prefetch(wanted for point in points for wanted in point.rule_queries())
        for answer, (model, key, curve) in zip(answers, curves, strict=True):
            if grouped := evaluation.grouped.get(model):
                answer.grouped = grouped.slices[key] if key else grouped
            if model in under_rule:
                answer.under_rule = point = under_rule[model][key]
                answer.cost = point.cost_summary(self.costs) if self.costs else None
            if self.min_positives:
                answer.is_small = bool(key) and is_small(curve, self.min_positives)
        if self.sort or self.min_positives:
            numbers = {model: k for k, model in enumerate(evaluation)}
            answers.sort(key=lambda answer: (numbers[answer.model], *self._rank(answer)))
        lower = frozenset(curve.tally.order.lower for curve in evaluation.values())
        review = None if evaluation.baseline is None else self.review(evaluation)
        is_clustered = any(curve.clusters for curve in evaluation.values())
        return Answers(answers, self.level, self.costs, lower, review, is_clustered, self.rule)

    def review(self, evaluation: "Evaluation") -> Review:
        """Test every other model against the baseline, on the metrics."""
        if (baseline := evaluation.baseline) is None or len(evaluation) < 2:
            raise InputError(
                "Differences need a baseline and another model, with their rows. Score them with "
                "evaluate(..., baseline=): a saved or merged result does not keep the rows."
            )
        if not all(have_same_rows(curve, evaluation[baseline]) for curve in evaluation.values()):
            raise InputError(
                "These curves have not kept their rows, which a paired test needs. Score them "
                "with evaluate(..., baseline=)."
            )
        if not self.metrics:
            raise InputError("Differences need at least one metric, such as 'auc'.")
        return Review.of(evaluation, baseline, self.metrics, self.level or 0.95)

    def answer(self, curves: Sequence[tuple[str, Mapping[str, Any], "Curve"]]) -> list[Answer]:
        """Give each curve's metrics and best threshold. It comes as (model, slice, curve)."""
        prepare([curve for _, _, curve in curves], self.metrics, self.level)
        with making_results(len(curves)):
            calls = [partial(self._answer, *named) for named in curves]
            return run_where_stored(calls, [[curve.tally] for _, _, curve in curves])

    def _answer(self, model: str, values: Mapping[str, Any], curve: "Curve") -> Answer:
        tally = curve.tally
        found = estimates(curve, self.metrics, self.level)
        found |= estimates(curve, self._without_interval, None)
        answer = Answer(model, values, curve.row_counts, tally.positives, tally.negatives, found)
        if self._wants_optimum:
            answer.why_no_optimum = both_classes(tally)
            if not answer.why_no_optimum:
                goal = self.costs.metric if self.costs else matrix_metric("youden")
                answer.optimum = point = choose_point(curve, goal, Limits())
                answer.cost = point.cost_summary(self.costs) if self.costs else None
        return answer

    def _rank(self, answer: Answer) -> tuple[bool, bool, float]:
        """All the rows come first, then the slices from the worst, then the small ones."""
        badness = shortfall(self.sort, answer.estimates[self.sort]) if self.sort else 0
        return bool(answer.slice), bool(answer.is_small), -badness
