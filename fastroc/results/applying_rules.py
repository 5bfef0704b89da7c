"""How a saved rule does on new rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from fastroc.columns.order import flag_everything
from fastroc.errors import InputError
from fastroc.folds.thresholds import split_at, summed_splits
from fastroc.results.decisions.confusion import Confusion
from fastroc.results.decisions.rule import Rule, checked_rule
from fastroc.results.rows.clustered import flaggings

if TYPE_CHECKING:
    from fastroc.results.curve import Curve


def apply_rule(rule: Rule, curves: Mapping[str | None, "Curve"]) -> Confusion:
    """Return a rule's point or, for a mixture, its expected counts.

    `curves` has the keys of `Rule.matched`.
    """
    splits, parts = [], []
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
        parts.append(flaggings(curves[model].clusters, threshold))
    first = curves[None]
    if rule.probability is None:
        return replace(first.point(splits[0], threshold), expected_by=rule, flaggings=parts[0])
    if len({curve.rows for curve in curves.values()}) > 1:
        raise InputError("The rule mixes models that were scored on different rows here.")
    shares = [1 - rule.probability, rule.probability]
    blend = summed_splits(splits, shares)
    mixed = (
        one._replace(share=share) for part, share in zip(parts, shares, strict=True) for one in part
    )
    return Confusion.of_split(
        blend,
        row_counts=first.row_counts,
        positive=first.positive,
        expected_by=rule,
        flaggings=tuple(mixed),
    )


def models_for(rule: Rule, curves: Mapping[str, "Curve"]) -> dict[str | None, str]:
    """As `Rule.matched`, among named curves. That of a class goes by its column of scores."""
    columns = [curve.lineage.column or name for name, curve in curves.items()]
    names = dict(zip(columns, curves, strict=True))
    return {model: names[column] for model, column in checked_rule(rule).matched(columns).items()}
