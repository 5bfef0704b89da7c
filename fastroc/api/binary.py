"""Entry points for binary labels and scores."""

import math
from collections.abc import Sequence
from typing import Any

from fastroc._text import listing, slice_name
from fastroc.api.columns import name_of, named_columns
from fastroc.api.scoring import Scoring
from fastroc.columns.tensors import flattened, is_image, warn_of_class_axis
from fastroc.errors import warn_undefined
from fastroc.folds.metrics import both_classes
from fastroc.results.base import state_of
from fastroc.results.comparison import Comparison, why_untested
from fastroc.results.curve import Curve
from fastroc.results.curve_state import CurveState, Description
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
    is_plain = data is value is positive is ignore is engine is None and not (lower or rest or name)
    if is_plain and missing == "raise":
        tally = tally_directly(label, score, weight)
        if tally is not None:
            return Curve(CurveState(tally, Description("score", 1, len(score), 0)))
    name = name_of(score, "score") if name is None else str(name)
    if is_image(label) and is_image(score):
        warn_of_class_axis(label, "fastroc.multiclass")
        label, score, weight, value = flattened(label, score, weight, value)
    options = {"data": data, "weight": weight, "positive": positive, "missing": missing}
    options |= {"rest": rest, "ignore": ignore, "value": value}
    return Scoring(label, {name: score}, lower=lower, engine=engine, **options).curves()[name]


def evaluate(
    label: Any,
    scores: Any,
    *,
    by: Any = None,
    data: Any = None,
    weight: Any = None,
    value: Any = None,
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
        by: One column or several to slice by. Null is a slice of its own.

    A dropped row is dropped for every model, so that all are judged on the same rows.
    """
    models = {str(name): column for name, column in named_columns(scores, "score", data).items()}
    options = {"data": data, "weight": weight, "positive": positive, "missing": missing}
    options |= {"rest": rest, "ignore": ignore, "value": value}
    return Scoring(label, models, by, lower=lower, engine=engine, **options).curves()


def compare(
    label: Any,
    score: Any,
    baseline: Any,
    *,
    by: Any = None,
    cluster: Any = None,
    level: float = 0.95,
    data: Any = None,
    weight: Any = None,
    positive: Any = None,
    rest: bool = False,
    ignore: Any = None,
    lower: bool = False,
    missing: str = "raise",
    engine: Engine | None = None,
) -> Comparison:
    """Test whether two models' AUCs differ, by DeLong's paired test. Others are as in `curve`.

    Args:
        baseline: The scores to compare `score` with, for the same rows.
        by: One column or several. The test within each of their slices is in `.slices`.
        cluster: Ids, such as users, whose rows are not independent of each other.
        level: The confidence level of the difference's interval.
    """
    options = {"data": data, "weight": weight, "positive": positive, "missing": missing}
    options |= {"rest": rest, "ignore": ignore}
    scoring = Scoring(
        label, {"score": score, "baseline": baseline}, by, lower=lower, engine=engine, **options
    )
    names = name_of(score, "score"), name_of(baseline, "baseline")
    curves, result = scoring.paired(cluster, level, names)
    if math.isnan(result.p_value):
        reason = both_classes(state_of(curves["score"]).tally) or why_untested(result.difference)
        warn_undefined(f"The comparison is undefined: {reason}.")
    elif keys := [key for key, test in result.slices.items() if math.isnan(test.p_value)]:
        reason = "; ".join(dict.fromkeys(why_untested(result.slices[k].difference) for k in keys))
        warn_undefined(f"The comparison is undefined in {_slices(result.by, keys)}: {reason}.")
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
    options = {"data": data, "weight": weight, "positive": positive, "missing": missing}
    options |= {"rest": rest, "ignore": ignore}
    result = Scoring(label, {"score": score}, by, lower=lower, engine=engine, **options).grouped(
        group, weighting
    )
    if math.isnan(result.value):
        warn_undefined(f"The grouped AUC is undefined: {NO_GROUP}.")
    elif keys := [key for key, own in result.slices.items() if math.isnan(own.value)]:
        warn_undefined(f"The grouped AUC is undefined in {_slices(result.by, keys)}: {NO_GROUP}.")
    return result


def _slices(by: Sequence[str], keys: list[tuple[Any, ...]]) -> str:
    return listing((slice_name(by, key) for key in keys), 5)
