"""How a saved rule does on new rows."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from fastroc._text import listing
from fastroc.columns.bins import quantiles_in
from fastroc.columns.keyed_flags import flagged_score
from fastroc.columns.order import flag_everything
from fastroc.columns.slices import SliceKey
from fastroc.errors import InputError
from fastroc.folds.thresholds import split_at, summed_splits
from fastroc.results.decisions.confusion import Confusion, added
from fastroc.results.decisions.curve_points import point_of
from fastroc.results.decisions.rule import Rule
from fastroc.results.decisions.rule_set import RuleSet, checked_rule
from fastroc.results.rows.clustered import Flagging, flaggings
from fastroc.tally.tally import run_where_stored

if TYPE_CHECKING:
    from fastroc.results.curve import Curve
    from fastroc.results.evaluation import Evaluation


def apply_rule(rule: Rule, curves: Mapping[str | None, "Curve"]) -> Confusion:
    """Return a rule's point or, for a mixture, its expected counts.

    `curves` has the keys of `Rule.matched`.
    """
    splits, flagged = [], []
    for model, threshold in rule.steps:
        curve = curves[model]
        if model is not None:
            _require_same_way(rule, curve)
        elif threshold is not None:
            threshold = flag_everything(curve.tally.order.lower)
        splits.append(split_at(curve.tally, threshold))
        flagged.append(flaggings(curve.clusters, threshold))
    first = curves[None]
    if rule.probability is None:
        return replace(point_of(first, splits[0], threshold), expected_by=rule)
    if len({curve.rows for curve in curves.values()}) > 1:
        raise InputError("The rule mixes models that were scored on different rows here.")
    shares = [1 - rule.probability, rule.probability]
    mixed: list[Flagging] = []
    for of_step, share in zip(flagged, shares, strict=True):
        mixed += [flagging._replace(share=share) for flagging in of_step]
    return Confusion.of_split(
        summed_splits(splits, shares),
        row_counts=first.row_counts,
        positive=first.positive,
        expected_by=rule,
        flaggings=tuple(mixed),
    )


def models_for(rule: Rule | RuleSet, curves: Mapping[str, "Curve"]) -> dict[str | None, str]:
    """As `Rule.matched`, among named curves. That of a class goes by its column of scores."""
    columns = [curve.lineage.column or name for name, curve in curves.items()]
    names = dict(zip(columns, curves, strict=True))
    return {model: names[column] for model, column in checked_rule(rule).matched(columns).items()}


def in_each_part(
    rule: Rule | RuleSet, models: "Evaluation", names: Mapping[str | None, str]
) -> dict[SliceKey, Confusion]:
    """Say how a rule does overall and in each slice. `names` is as from `models_for`."""
    if isinstance(rule, RuleSet):
        return _of_rule_set(rule, models, names[None])
    picked = [part.pick(names) for part in models.parts.values()]
    calls = [partial(apply_rule, rule, curves) for curves in picked]
    if models.first.clusters:  # A point that came from a worker would have lost its rows.
        return {key: call() for key, call in zip(models.parts, calls, strict=True)}
    needs = [[curve.tally for curve in curves.values()] for curves in picked]
    return dict(zip(models.parts, run_where_stored(calls, needs), strict=True))


def by_model(rule: Rule | RuleSet, models: "Evaluation") -> dict[str, dict[SliceKey, Confusion]]:
    """As `in_each_part`, for each model that a rule, or a set of rules for labels, applies to."""
    if isinstance(rule, RuleSet) and not rule.by:
        found = {}
        for name, its_rule in zip(map(str, rule), rule.values(), strict=True):
            found[name] = in_each_part(its_rule, models, models_for(its_rule, {name: models[name]}))
        return found
    matched = models_for(rule, models)
    return dict.fromkeys(matched.values(), in_each_part(rule, models, matched))


def _require_same_way(rule: Rule | RuleSet, curve: "Curve") -> None:
    if curve.tally.order.lower != rule.lower:
        scores, made = ("low", "without") if rule.lower else ("high", "with")
        raise InputError(
            f"The rule flags {scores} scores, and this curve was made {made} lower= (--lower). "
            "Score it the other way."
        )


def _of_rule_set(rules: RuleSet, models: "Evaluation", name: str) -> dict[SliceKey, Confusion]:
    """Use the decisions that were scored with the rows, or else each slice's own curve."""
    _require_same_way(rules, models[name])
    has_columns = set(rules.by) <= set(models.by)
    places = [models.by.index(column) for column in rules.by if has_columns]
    rule_keys = {key: tuple(key[k] for k in places) for key in models.slices}
    if models.flags is not None and models.flags[0] == rules:
        threshold = flagged_score(rules.lower)
        parts = models.flags[1].parts
        found = {key: part.first.at(threshold).as_confusion() for key, part in parts.items()}
    elif has_columns and not any(map(quantiles_in, rules.by)):
        threshold_of = rules.flags_of(None, rules.by).threshold_of
        found = {
            key: part[name].at(threshold_of(rule_keys[key])).as_confusion()
            for key, part in models.slices.items()
        }
        found = {(): replace(added(list(found.values())), row_counts=models.row_counts)} | found
    else:
        raise InputError(
            f"The rules go by {listing(rules.by)}, and these curves cannot tell which rows each is "
            "for. Score the rows themselves, with rule= (--rule)."
        )
    return {
        key: replace(point, expected_by=rules.get(rule_keys.get(key), rules))
        for key, point in found.items()
    }
