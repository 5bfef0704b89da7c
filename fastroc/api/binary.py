"""Entry points for binary labels and scores."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from fastroc._text import listing, quoted, slice_name
from fastroc.api.arguments import name_of, named_columns, require_testable
from fastroc.api.scoring import Scoring
from fastroc.columns.counts import RowCounts
from fastroc.errors import InputError, warn_undefined
from fastroc.folds import arguments
from fastroc.readers.inputs import Inputs
from fastroc.reducers.groups import WEIGHTINGS
from fastroc.results.comparison import Comparison, comparison_of
from fastroc.results.curve import Curve
from fastroc.results.decisions.rule import Rule
from fastroc.results.decisions.rule_set import RuleSet
from fastroc.results.evaluation import Evaluation
from fastroc.results.grouped import NO_GROUP, GroupedAuc
from fastroc.runtime.config import Engine
from fastroc.tally.direct import tally_directly


def curve(
    label: Any,
    score: Any,
    *,
    data: Any = None,
    weight: Any = None,
    value: Any = None,
    cluster: Any = None,
    positive: Any = None,
    rest: bool = False,
    ignore: Any = None,
    lower: bool = False,
    missing: str = "raise",
    engine: Engine | None = None,
    name: str | None = None,
) -> Curve:
    """Score one model. The rows are sorted once; every question to the `Curve` is then a fold.

    Args:
        label: The true classes: an array or tensor, or with `data` a column name. Images, or
            other arrays of one shape, are scored element by element.
        score: The model's scores, higher meaning more likely positive.
        data: A path, folder, glob or list of them, a data frame, an Arrow table, stream or
            dataset, or a `Source`.
        weight: Sampling weights, finite and not negative.
        value: What each positive is worth, such as an amount of money. It adds `value_recall`,
            and `cost_fn="value"`. Counts and precision stay those of rows.
        cluster: Ids, such as users, whose rows are not independent of each other. Every interval
            and guarantee then honours them, for which the result keeps the rows.
        positive: The positive label. Not needed for booleans, {0, 1}, {-1, 1} or true/false.
        rest: With `positive`: every other label is negative, however many there are.
        ignore: Label values, one or several, whose rows are left out and counted in `dropped`.
            `[None]` stands for a missing label.
        lower: Lower scores mean positive, as p-values do. Rows are then flagged when
            `score <= threshold`, and thresholds stay in the scores' own units.
        missing: "raise" on a null or NaN, or "drop" its row and count it.
        engine: The threads, memory and cluster to use.
        name: The model's name, in rules, files and pictures. By default it is the column's.

    Raises:
        InputError: The input cannot be scored. The message says where, and what to do.
    """
    inputs = Inputs(
        data=data,
        weight=weight,
        value=value,
        cluster=cluster,
        positive=positive,
        rest=rest,
        ignore=ignore,
        lower=lower,
        missing=missing,
    )
    if engine is None and name is None and inputs.given().keys() <= {"weight"}:
        tally = tally_directly(label, score, weight)
        if tally is not None:
            return Curve(tally, "score", 1, RowCounts(len(score)))
    name = name_of(score, "score") if name is None else str(name)
    return Scoring(label, {name: score}, None, inputs, engine).curves()[name]


def evaluate(
    label: Any,
    scores: Any,
    *,
    by: Any = None,
    group: Any = None,
    weighting: str = "rows",
    baseline: str | None = None,
    rule: Rule | RuleSet | None = None,
    data: Any = None,
    weight: Any = None,
    value: Any = None,
    cluster: Any = None,
    positive: Any = None,
    rest: bool = False,
    ignore: Any = None,
    lower: bool = False,
    missing: str = "raise",
    engine: Engine | None = None,
) -> Evaluation:
    """Score several models, overall and in slices, in one read. Other arguments are as in `curve`.

    Args:
        scores: One column name, a list of names, or a mapping from model name to scores.
        by: One column or several to slice by. Null is a slice of its own. A name can ask for
            periods, as in "time:week", or for bins, as in "amount:10,100" and "amount:q10".
        group: Ids. With `weighting`, as in `grouped_auc`: each model's mean is in `.grouped`.
        baseline: The name of the model that `differences` tests the others against.
        rule: A rule set of slices, to apply as the rows are read, so that `at` and `Questions`
            can say how it does whatever `by` is. A single rule needs no such help.

    A dropped row is dropped for every model, so that all are judged on the same rows.
    """
    models = {str(name): column for name, column in named_columns(scores, "score", data).items()}
    inputs = Inputs(
        data=data,
        weight=weight,
        value=value,
        cluster=cluster,
        positive=positive,
        rest=rest,
        ignore=ignore,
        lower=lower,
        missing=missing,
    )
    arguments.choice("weighting", weighting, tuple(WEIGHTINGS))
    scoring = Scoring(label, models, by, inputs, engine)
    if isinstance(rule, RuleSet):
        name = rule.matched(list(models), columns=data is not None)[None]
        scoring.apply_rules(rule, models[name])
    paired = baseline is not None
    if isinstance(baseline, str) and list(models) == [baseline]:
        raise InputError("The baseline is the only score. Add a candidate to test against it.")
    if paired and not (isinstance(baseline, str) and baseline in models):
        raise InputError(
            f"baseline must name one of several scores, not {quoted(baseline)}. The scores are "
            f"{listing(models)}."
        )
    if group is None:
        return scoring.curves(paired=paired).against(baseline)
    return scoring.curves_and_groups(group, weighting, paired=paired).against(baseline)


def compare(
    label: Any,
    score: Any,
    baseline: Any,
    *,
    metric: str = "auc",
    by: Any = None,
    cluster: Any = None,
    level: float = 0.95,
    data: Any = None,
    weight: Any = None,
    value: Any = None,
    positive: Any = None,
    rest: bool = False,
    ignore: Any = None,
    lower: bool = False,
    missing: str = "raise",
    engine: Engine | None = None,
) -> Comparison:
    """Test whether two models differ, in pairs. Other arguments are as in `curve`.

    Args:
        baseline: The scores to compare `score` with, for the same rows.
        by: One column or several. The test within each of their slices is in `.slices`.
        metric: Any named metric that has an interval. The AUC gets DeLong's test.
        level: The confidence level of the difference's interval.
    """
    level = arguments.proportion("level", level)
    require_testable(metric, value)
    inputs = Inputs(
        data=data,
        weight=weight,
        value=value,
        cluster=cluster,
        positive=positive,
        rest=rest,
        ignore=ignore,
        lower=lower,
        missing=missing,
    )
    scoring = Scoring(label, {"score": score, "baseline": baseline}, by, inputs, engine)
    names = name_of(score, "score"), name_of(baseline, "baseline")
    with scoring.curves(paired=True, metrics=[metric]) as curves:
        result = comparison_of(curves, names, metric, level)
    untested = {key: test.why_untested for key, test in result.slices.items() if test.why_untested}
    if result.why_untested:
        warn_undefined(f"The comparison is undefined: {result.why_untested}.")
    elif untested:
        reason = "; ".join(dict.fromkeys(untested.values()))
        warn_undefined(
            f"The comparison is undefined in {_slice_listing(result.by, untested)}: {reason}."
        )
    return result


def grouped_auc(
    label: Any,
    score: Any,
    group: Any,
    *,
    by: Any = None,
    weighting: str = "rows",
    data: Any = None,
    weight: Any = None,
    positive: Any = None,
    rest: bool = False,
    ignore: Any = None,
    lower: bool = False,
    missing: str = "raise",
    engine: Engine | None = None,
) -> GroupedAuc:
    """Return the mean of per-group AUCs (GAUC). Other arguments are as in `curve`.

    Args:
        group: Integer or string ids, in any order. A group with one class is skipped.
        by: One column or several. The mean within each of their slices is in `.slices`.
        weighting: How much a group counts: by its "rows", "positives" or "pairs", or "uniform".
    """
    inputs = Inputs(
        data=data,
        weight=weight,
        positive=positive,
        rest=rest,
        ignore=ignore,
        lower=lower,
        missing=missing,
    )
    arguments.choice("weighting", weighting, tuple(WEIGHTINGS))
    result = Scoring(label, {"score": score}, by, inputs, engine).grouped(group, weighting)
    if math.isnan(result.value):
        warn_undefined(f"The grouped AUC is undefined: {NO_GROUP}.")
    elif keys := [key for key, part in result.slices.items() if math.isnan(part.value)]:
        warn_undefined(
            f"The grouped AUC is undefined in {_slice_listing(result.by, keys)}: {NO_GROUP}."
        )
    return result


def _slice_listing(by: Sequence[str], keys: Iterable[tuple[Any, ...]]) -> str:
    return listing((slice_name(by, key) for key in keys), 5)
