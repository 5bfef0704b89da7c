"""Entry points for binary labels and scores."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from fastroc._text import slice_name
from fastroc._types import Array
from fastroc.api.columns import name_of, named_columns, weight_decoders
from fastroc.columns.categories import SliceValues, final_values
from fastroc.columns.decoders import Decoder, Ids, Scores
from fastroc.columns.labels import BinaryLabels
from fastroc.errors import warn_undefined
from fastroc.folds import arguments
from fastroc.folds.metrics import WEIGHTINGS, why_undefined
from fastroc.readers.feed import Feed
from fastroc.reducers.tallies import Revisit, Segment, tally_models
from fastroc.results.curve import Curve
from fastroc.results.evaluation import Evaluation
from fastroc.runtime.config import Engine
from fastroc.runtime.job import Job, local_engine
from fastroc.runtime.scan import scan
from fastroc.tally.direct import tally_directly
from fastroc.tally.tally import Description

if TYPE_CHECKING:
    from fastroc.results.comparison import Comparison
    from fastroc.results.grouped import GroupedAuc


def curve(
    label: Any,
    score: Any,
    *,
    data: Any = None,
    weight: Any = None,
    positive: Any = None,
    missing: str = "raise",
    engine: Engine | None = None,
) -> Curve:
    """Score one model. The rows are sorted once; every question to the `Curve` is then a fold.

    Args:
        label: The true classes: an array-like, or with `data` a column name.
        score: The model's scores, higher meaning more likely positive.
        data: A path, folder, glob or list of them, a data frame, an Arrow table, stream or
            dataset, or a `Source`.
        weight: Sampling weights, finite and not negative.
        positive: The positive label. Not needed for booleans, {0, 1}, {-1, 1} or true/false.
        missing: "raise" on a null or NaN, or "drop" its row and count it.
        engine: The threads, memory and cluster to use.

    Raises:
        InputError: The input cannot be scored. The message says where, and what to do.
    """
    if data is None and positive is None and engine is None and missing == "raise":
        tally = tally_directly(label, score, weight)
        if tally is not None:
            return Curve(tally, Description("score", 1, len(score), 0))
    name = name_of(score, "score")
    options = {"data": data, "weight": weight, "positive": positive, "missing": missing}
    return score_models(label, {name: score}, engine=engine, **options)[0][name]


def evaluate(
    label: Any,
    scores: Any,
    *,
    by: Any = None,
    data: Any = None,
    weight: Any = None,
    positive: Any = None,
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
    return score_models(label, models, by=by, engine=engine, **options)[0]


def compare(
    label: Any,
    score: Any,
    baseline: Any,
    *,
    cluster: Any = None,
    level: float = 0.95,
    data: Any = None,
    weight: Any = None,
    positive: Any = None,
    missing: str = "raise",
    engine: Engine | None = None,
) -> "Comparison":
    """Test whether two models' AUCs differ, by DeLong's paired test. Others are as in `curve`.

    Args:
        baseline: The scores to compare `score` with, for the same rows.
        cluster: Ids, such as users, whose rows are not independent of each other.
        level: The confidence level of the difference's interval.
    """
    evaluation, extras = score_models(
        label,
        {"score": score, "baseline": baseline},
        ids=None if cluster is None else Ids(cluster, "cluster"),
        revisit=pairing(level, clustered=cluster is not None),
        data=data,
        weight=weight,
        positive=positive,
        missing=missing,
        engine=local_engine(engine, "compare"),
    )
    result: Comparison = extras[()]
    if math.isnan(result.p_value):
        warn_undefined(f"The comparison is undefined: {why_untestable(evaluation['score'])}.")
    return result


def grouped_auc(
    label: Any,
    score: Any,
    group: Any,
    *,
    weighting: str = "rows",
    data: Any = None,
    weight: Any = None,
    positive: Any = None,
    missing: str = "raise",
    engine: Engine | None = None,
) -> "GroupedAuc":
    """Return the mean of per-group AUCs (GAUC). Other arguments are as in `curve`.

    Args:
        group: Integer or string ids, in any order. A group with one class is skipped.
        weighting: How much a group counts: by its "rows", "positives" or "pairs", or "uniform".
    """
    from fastroc.results.grouped import GroupedAucBuilder

    arguments.choice("weighting", weighting, tuple(WEIGHTINGS))
    engine = local_engine(engine, "grouped_auc")
    ids = Ids(group, "group")
    decoders = [BinaryLabels(label, positive), Scores(score), *weight_decoders(weight), ids]
    feed = Feed(decoders, data, missing)
    job = Job(engine, feed.reader)
    builder = GroupedAucBuilder(job, weighting, feed.reader.rows, 1, keep=True)
    counts = scan(feed, job, lambda columns: builder.add([columns[-1], *columns[:-1]]))
    result = builder.finish(ids, counts.rows, counts.dropped)
    if math.isnan(result.value):
        warn_undefined("The grouped AUC is undefined: no group has both classes.")
    return result


def why_untestable(one: Curve) -> str:
    """Give the reason for a comparison without a p-value."""
    from fastroc.results.comparison import UNTESTABLE

    return why_undefined(one.positives, one.negatives, UNTESTABLE)


def pairing(level: float, *, clustered: bool) -> Revisit:
    """Return the second look that compares a segment's two models."""
    from fastroc.results.comparison import compare_segment

    return functools.partial(compare_segment, arguments.share("level", level), clustered=clustered)


def grouping(ids: Ids, weighting: str) -> Revisit:
    """Return the second look that gives each model's grouped AUC in a segment."""
    from fastroc.results.grouped import GroupedAucBuilder

    def revisit(segment: Segment, rows: Callable[[], Iterator[list[Array]]], share: float) -> Any:
        results, count = [], len(segment.tallies)
        for k, tally in enumerate(segment.tallies, 1):
            builder = GroupedAucBuilder(tally.job, weighting, segment.rows, share, keep=False)
            for columns in rows():
                builder.add([columns[-1], columns[0], columns[k], *columns[count + 1 : -1]])
            results.append(builder.finish(ids, segment.rows, segment.dropped))
        return results

    return revisit


def score_models(
    label: Any,
    models: Mapping[str, Any],
    *,
    by: Any = None,
    ids: Ids | None = None,
    revisit: Revisit | None = None,
    data: Any = None,
    weight: Any = None,
    positive: Any = None,
    missing: str = "raise",
    engine: Engine | None = None,
) -> tuple[Evaluation, dict[tuple[Any, ...], Any]]:
    """Read once. Return the curves, and what `revisit` found in each slice and in (), the whole."""
    slices = {} if by is None else named_columns(by, "by", data)
    labels, slicers = BinaryLabels(label, positive), [SliceValues(c) for c in slices.values()]
    several = len(models) > 1 and data is None
    decoders: list[Decoder] = [labels]
    decoders += [Scores(c, f"score {n!r}" if several else "score") for n, c in models.items()]
    feed = Feed(
        [*decoders, *weight_decoders(weight), *([ids] if ids else []), *slicers], data, missing
    )
    job = Job(engine, feed.reader)
    if job.engine.dask is None:
        segments = tally_models(feed, job, revisit)
    else:
        from fastroc.reducers.cluster import tally_on_cluster

        segments = tally_on_cluster(feed, job)

    def curves(segment: Segment, scope: str) -> dict[str, Curve]:
        return {
            name: Curve(
                tally, Description(name, labels.positive, segment.rows, segment.dropped), scope
            )
            for name, tally in zip(models, segment.tallies, strict=True)
        }

    whole = segments.pop(())
    columns = [
        final_values([key[k] for key in segments], slicer.field, textual=slicer.textual)
        for k, slicer in enumerate(slicers)
    ]
    ordered = sorted(
        zip(zip(*columns, strict=True), segments.values(), strict=True),
        key=lambda pair: [(value is None, value if value is not None else 0) for value in pair[0]],
    )
    names = list(map(str, slices))
    parts = {key: Evaluation(curves(s, f" in {slice_name(names, key)}")) for key, s in ordered}
    extras = {(): whole.extra} | {key: segment.extra for key, segment in ordered}
    return Evaluation(curves(whole, ""), names, parts), extras
