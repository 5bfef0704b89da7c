"""`Goal`: what the threshold to ship should achieve, and the `Choice` that does."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from fastroc import _text
from fastroc.columns.counts import RowCounts
from fastroc.errors import InputError
from fastroc.folds.arguments import Costs, Limits, require_value
from fastroc.folds.matrix_metrics import matrix_metric
from fastroc.results.base import Scored
from fastroc.results.choosing_each import Choices, best_in_each_slice, best_of_each
from fastroc.results.classes.multilabel import Multilabel
from fastroc.results.curve import Curve
from fastroc.results.decisions.confusion import OperatingPoint
from fastroc.results.decisions.envelope import require_both
from fastroc.results.decisions.hull import Hull
from fastroc.results.decisions.mixture import Mixture
from fastroc.results.decisions.rule import Rule
from fastroc.results.evaluation import Evaluation
from fastroc.results.several_models import best_across, hull_across
from fastroc.results.table import Table


class Goal:
    """What `fastroc threshold` looks for. It is checked now, before any rows are read.

    The goal is the least cost if a cost or prevalence is given, or else the `best` matrix metric.
    With neither, it is the most recall within the limits (the least fpr under `min_tpr`), or
    Youden's index if there is no limit. `mix` meets one limit exactly, by mixing two thresholds.
    The limits are those of `Curve.best`.
    """

    def __init__(
        self,
        *,
        best: str | None = None,
        cost_fp: float | None = None,
        cost_fn: float | str | None = None,
        prevalence: float | None = None,
        mix: bool = False,
        **limits: Any,
    ) -> None:
        self.costs = Costs.given(cost_fp, cost_fn, prevalence)
        self.limits = Limits.of(limits)
        self.mix, given = mix, self.limits.given()
        if self.costs and best:
            raise InputError("best= (--best) and costs are different goals. Give one or the other.")
        if mix and self.limits.level is not None:
            raise InputError(
                "mix= (--mix) meets a limit on these rows, which level= (--level) forbids. "
                "Give only one."
            )
        if mix and (len(given) != 1 or best or self.costs):
            raise InputError(
                "mix= (--mix) meets exactly one limit, such as --max-fpr. "
                "Give one, without --best or costs."
            )
        if self.costs:
            self.costs.check(self.limits)
            self.metric = self.costs.metric
        elif best or not given:
            self.metric = matrix_metric(best or "youden")
        else:
            self.metric = matrix_metric("fpr" if "min_tpr" in given else "recall")

    def require_no_value(self) -> None:
        """Refuse a goal that cannot be met by rows that are read without `value`."""
        require_value([self.metric.name] if self.metric.by_value else [])

    def choose(self, models: Curve | Mapping[str, Curve]) -> "Choice":
        """Return the model and threshold that meet it best.

        Raises:
            InfeasibleError: No point meets the limits.
        """
        curves = _by_name(models)
        first, costs, hull = next(iter(curves.values())), self.costs, None
        # Rows without positives can still give the lowest threshold within max_fpr.
        flags_most = not (first.positives or self.mix or costs) and self.limits.max_fpr is not None
        if not flags_most:
            hull = self._checked_hull(curves)
        point: OperatingPoint | Mixture
        if hull is not None and self.mix:
            point = hull.mixture_meeting(self.limits)
        else:
            point = replace(best_across(curves, self.metric, self.limits), costs=costs)
        if len(curves) == 1 or (costs and costs.by_value):  # A hull counts rows, not their value.
            hull = None
        return Choice(point, hull, self, first.row_counts, flags_most)

    def choose_each(self, result: Evaluation | Multilabel) -> Choices:
        """Return a threshold for each label, or for each slice of an evaluation of one model.

        Raises:
            InfeasibleError: Some cannot meet the limits. It lists them all.
        """
        if self.mix:
            raise InputError("A rule set has one threshold for each. Leave mix= (--mix) out.")
        if isinstance(result, Evaluation):
            choices = best_in_each_slice(result, self.metric, self.limits, self.costs)
        elif isinstance(result, Multilabel):
            choices = best_of_each(result, self.metric, self.limits, self.costs)
        else:
            raise InputError(
                f"choose_each takes an Evaluation or a Multilabel, not {_text.quoted(result)}."
            )
        return replace(choices, goal=self)

    def _checked_hull(self, curves: Mapping[str, Curve]) -> Hull | None:
        """Refuse curves that cannot be compared. A lone one needs no hull, except to mix."""
        for name, curve in curves.items():
            require_both(f"The model {name!r}", curve.positives, curve.negatives)
        if len(curves) == 1 and not self.mix:
            return None
        hull = hull_across(curves)
        if self.mix or (self.costs and self.costs.prevalence is None):
            hull.envelope.require_one_balance(
                "Compare models on the same rows, or give costs a --prevalence."
            )
        return hull


def _by_name(models: Any) -> Mapping[str, Curve]:
    if isinstance(models, Curve):
        return {models.name: models}
    curves = models if isinstance(models, Mapping) else {}
    if not curves or not all(isinstance(curve, Curve) for curve in curves.values()):
        raise InputError(f"choose takes a Curve, or several by name, not {_text.quoted(models)}.")
    return curves


@dataclass(frozen=True, eq=False, repr=False)
class Choice(Scored):
    """The `point` that meets a goal best and, if there were several models, their `hull`."""

    point: OperatingPoint | Mixture
    hull: Hull | None
    goal: Goal
    row_counts: RowCounts
    flags_most: bool  # Whether, for want of positives, it just flags all that the limits allow.

    @property
    def rule(self) -> Rule:
        """The rule that applies it to new scores."""
        return self.point.rule

    def to_dict(self, *, flat: bool = False) -> dict[str, Any]:
        """Return what `fastroc threshold --json` prints."""
        document = self.point.to_dict()
        if self.goal.costs and isinstance(self.point, OperatingPoint):
            document["cost"] = self.point.cost_summary(self.goal.costs)
        if self.hull is not None:
            document["hull"] = self.hull.to_dict()
        document |= self.row_counts.to_dict()
        if self.goal.limits.level is not None:
            document["level"] = self.goal.limits.level
        return _text.document(document, flat=flat)

    def overview(self) -> Table:
        """Return that of its point."""
        return self.point.overview()

    def __repr__(self) -> str:
        return f"Choice({self.point!r})"
