"""How a saved rule does on new rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fastroc.columns.order import flag_everything
from fastroc.errors import InputError
from fastroc.folds.thresholds import Split, split_at
from fastroc.results.decisions.confusion import Confusion
from fastroc.results.decisions.rule import Rule

if TYPE_CHECKING:
    from fastroc.results.curve import Curve


def apply_rule(rule: Rule, curves: Mapping[str | None, "Curve"]) -> Confusion:
    """Return a rule's point or, for a mixture, its expected counts.

    `curves` has the keys of `Rule.matched`.
    """
    splits = []
    for model, threshold in rule.steps:
        tally = curves[model].tally
        if model is None and threshold is not None:
            threshold = flag_everything(tally.order.lower)
        elif model is not None and tally.order.lower != rule.lower:
            scores, made = ("low", "without") if rule.lower else ("high", "with")
            raise InputError(
                f"The rule flags {scores} scores, and this curve was made {made} lower= (--lower). "
                "Score it the other way."
            )
        splits.append(split_at(tally, threshold))
    first = curves[None]
    if rule.probability is None:
        return replace(first.point(splits[0], threshold), expected_by=rule)
    if len({curve.rows for curve in curves.values()}) > 1:
        raise InputError("The rule mixes models that were scored on different rows here.")
    blend = Split(*_blend(splits[0], splits[1], rule.probability))
    return Confusion.of_split(
        blend, row_counts=first.row_counts, positive=first.positive, expected_by=rule
    )


def _blend(left: Any, right: Any, chance: float) -> Any:
    """Return the expected value of numbers, or of nested tuples of them."""
    if isinstance(left, tuple):
        return tuple(_blend(a, b, chance) for a, b in zip(left, right, strict=True))
    return None if left is None else (1 - chance) * left + chance * right
