"""How a saved rule does on new rows."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from fastroc._text import listing, quoted
from fastroc.errors import InputError
from fastroc.folds.thresholds import Split, split_at
from fastroc.results.confusion import Confusion, described, expecting
from fastroc.results.curve_state import CurveState
from fastroc.results.rule import Rule, models_of

_UNNAMED = "score"


def checked_rule(rule: Any) -> Rule:
    """Refuse anything but a rule."""
    if not isinstance(rule, Rule):
        raise InputError(f"rule must be a fastroc.Rule, not {quoted(rule)}. Use Rule.load(path).")
    return rule


def matched(rule: Rule, names: Sequence[str], *, columns: bool = False) -> dict[str | None, str]:
    """Return, for the model of each of a rule's steps, the name that it has among these.

    A lone model of arrays, which has no name, can be any; not so one of `columns`. The ends
    of a hull, too, need only the labels.
    """
    models = models_of(checked_rule(rule))
    if len(models) == 1 and list(names) == [_UNNAMED] and not columns:
        return dict.fromkeys([None, *models], names[0])
    if lacking := [model for model in models if model not in names]:
        raise InputError(
            f"The rule needs the scores of {listing(lacking)}, and this data is scored by "
            f"{listing(names)}. Score the rule's own columns, or rename the model in its file."
        )
    return {None: (models or names)[0], **{model: model for model in models}}


def under(rule: Rule, curves: Mapping[str | None, CurveState]) -> Confusion:
    """Return a rule's point or, for a mixture, its expected counts. `curves` are by its models."""
    splits = []
    for model, threshold in rule.steps:
        tally = curves[model].tally
        if model is None and threshold is not None:
            threshold = math.inf if tally.order.lower else -math.inf
        elif model is not None and tally.order.lower != rule.lower:
            raise InputError(
                f"The rule flags {'low' if rule.lower else 'high'} scores, and this curve was made "
                f"{'without' if rule.lower else 'with'} lower= (--lower). Score it the other way."
            )
        splits.append(split_at(tally, threshold))
    first = curves[None]
    if rule.probability is None:
        return expecting(first.point(splits[0], threshold), rule)
    if len({curve.description.rows for curve in curves.values()}) > 1:
        raise InputError("The rule mixes models that were scored on different rows here.")
    blend = Split(*_blend(splits[0], splits[1], rule.probability))
    return expecting(described(Confusion, blend, first.description), rule)


def _blend(left: Any, right: Any, chance: float) -> Any:
    if isinstance(left, tuple):
        return tuple(_blend(a, b, chance) for a, b in zip(left, right, strict=True))
    return None if left is None else (1 - chance) * left + chance * right
