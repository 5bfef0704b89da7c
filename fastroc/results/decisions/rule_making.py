"""Make the `Rule` of chosen points, and mark one that must not be shipped."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from fastroc.columns.order import flag_everything
from fastroc.errors import InputError
from fastroc.results.decisions.rule import Rule, Step
from fastroc.results.measuring import REVERSED_AUC

if TYPE_CHECKING:
    from fastroc.results.decisions.confusion import OperatingPoint

_LEAST_GAIN = 0.05  # Of tpr over fpr. The best point of a reversed model gains a little by luck.


def rule_of(
    points: Sequence["OperatingPoint"],
    probability: float | None,
    fpr: float,
    tpr: float,
    precision: float,
) -> Rule:
    """Return the rule of one point, or of a mixture of two."""
    ways = {point.lower for point in points if point.model is not None} or {points[0].lower}
    if len(ways) > 1:
        raise InputError(
            "One rule cannot mix a model that flags low scores with one that flags high scores. "
            "Apply the two points' own rules, or score both models the same way round."
        )
    lower, steps = ways.pop(), []
    for point in points:
        flags_all = point.step == Step(None, flag_everything(point.lower))
        steps.append(Step(None, flag_everything(lower)) if flags_all else point.step)
    paths = {name: path for point in points for name, path in point.parent.paths.items()}
    flaw = _reversal(min(point.parent.auc for point in points), fpr, tpr)
    weighted = any(point.weighted for point in points)
    return Rule(tuple(steps), probability, fpr, tpr, lower, paths, precision, weighted, flaw)


def _reversal(auc: float, fpr: float, tpr: float) -> str | None:
    """Say so if the best that a model gave is useless, because its scores run the other way."""
    flags_nothing = tpr + fpr == 0
    if (auc < 0.5 and flags_nothing) or (auc < REVERSED_AUC and tpr - fpr < _LEAST_GAIN):
        does = "flags nothing" if flags_nothing else "does no better than chance"
        return (
            f"This rule {does}, because its model is reversed: the AUC is {auc:.3f}. Check "
            "positive= (--positive) and lower= (--lower), or take a threshold with curve.at."
        )
    return None
