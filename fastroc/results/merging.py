"""Merge results of one kind into the result of all their rows."""

import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np

from fastroc._text import listing, quoted
from fastroc._types import Array
from fastroc.columns.bins import quantiles_in, span_of
from fastroc.columns.categories import ClassList
from fastroc.columns.counts import RowCounts
from fastroc.columns.slices import SliceKey, check_count, sorted_keys
from fastroc.columns.text.spellings import canonical
from fastroc.errors import InputError
from fastroc.readers.names import UNNAMED
from fastroc.reducers.classes import ClassScores
from fastroc.reducers.labels import LabelScores
from fastroc.results.base import Scored, Shown
from fastroc.results.classes.confusion_matrix import ConfusionMatrix, Multioutput
from fastroc.results.classes.multiclass import Multiclass
from fastroc.results.classes.multilabel import Multilabel
from fastroc.results.classes.per_class import PerClass
from fastroc.results.curve import Curve
from fastroc.results.decisions.confusion import Confusion, added
from fastroc.results.evaluation import Evaluation
from fastroc.runtime.job import Job
from fastroc.storage import shards
from fastroc.storage.records import Lineage, SavedCurve
from fastroc.storage.shards import Shards
from fastroc.tally.pooling import pooled
from fastroc.tally.tally import Tally

_T = TypeVar("_T")

# Results by what an error should call them: a file's name, or "item 2".
Named = Mapping[str, _T]


def merge_results(results: Named[Any], job: Job) -> Any:
    """Merge results, which must be of one kind."""
    way_out = "Merge results of one kind at a time."
    kind = _common(results, _kind_of, "kind", way_out, attrgetter("__name__"))
    _require_one_weighting(results)
    if kind is Curve:
        way_out = "To pool them as one model, give it a name with name= (--name)."
        _common(results, attrgetter("name"), "model", way_out)
    if kind is Evaluation:
        way_out = "Choose the models that all have, with models= (--score)."
        _common(results, list, "list of models", way_out, listing, key=set)
    if issubclass(kind, Curve | Evaluation | PerClass):
        results = _each_shard_once(results)
    return _MERGERS[kind](results, job)


def curves_by_name(curves: Named[Curve], job: Job) -> Evaluation:
    """Merge the curves whose models have the same name."""
    models: dict[str, dict[str, Curve]] = {}
    for source, curve in curves.items():
        models.setdefault(curve.name, {})[source] = curve
    for parts in models.values():
        _require_one_weighting(parts)
    series = list(map(_each_shard_once, models.values()))
    pairs = zip(_pooled(series, job), series, strict=True)
    return Evaluation.of_curves([one._replace(lineage=_lineage(parts)) for one, parts in pairs], ())


def _each_shard_once(results: Named[Any]) -> dict[str, Any]:
    """Leave out the results whose rows are in others."""
    ids = {name: result.shards for name, result in results.items()}
    first_with = {ids[name]: name for name in reversed(ids)}
    for name, result in results.items():
        twin = first_with[ids[name]]
        if twin != name and not _look_alike(result, results[twin]):
            raise InputError(
                f"{twin} and {name} were scored from the same files in the same way, and yet they "
                "differ. Merge only the one that is right."
            )
    spare = shards.repeated(ids)
    return {name: result for name, result in results.items() if name not in spare}


def _look_alike(one: Any, other: Any) -> bool:
    """Compare their curves' totals and areas, as far as sums in another order allow."""
    return np.allclose(_totals(one), _totals(other), rtol=1e-9, atol=0, equal_nan=True)


def _totals(result: Any) -> Array:
    curves = [result] if isinstance(result, Curve) else result.values()
    totals = ((c.rows, c.positives, c.negatives, c.tally.twice_area()) for c in curves)
    return np.array(sorted(totals), np.float64)


def _kind_of(result: Any) -> type:
    for kind in _MERGERS:
        if isinstance(result, kind):
            return kind
    if isinstance(result, Shown):
        raise InputError(
            f"A {type(result).__name__} cannot be merged: that of all the rows does not follow "
            "from those of their parts. Give all the files to one call, or merge curves."
        )
    raise InputError(
        f"merge takes one or more results, accumulators or paths, not {quoted(result)}."
    )


def _require_one_weighting(results: Named[Any]) -> None:
    names = {_is_weighted(result): name for name, result in results.items()}
    if len(names) > 1:
        raise InputError(
            f"{names[True]} is weighted but {names[False]} is not. Score every shard with weight= "
            "(--weight), giving 1 to the rows that were not sampled."
        )


def _is_weighted(result: Any) -> bool:
    while isinstance(result, Mapping):
        result = next(iter(result.values()), None)
    if isinstance(result, Curve):
        return result.tally.weighted
    return result is not None and result.squares is not None


def _common(
    results: Named[Any],
    value_of: Callable[[Any], _T],
    what: str,
    way_out: str,
    shown: Callable[[_T], str] = quoted,
    *,
    key: Callable[[_T], Any] = lambda value: value,
) -> _T:
    """Return the first result's value. Refuse any other's that differs, when compared by `key`."""
    (first_name, first), *others = [(name, value_of(result)) for name, result in results.items()]
    for name, value in others:
        if key(value) != key(first):
            raise InputError(
                f"The {what} of {first_name} is {shown(first)}, but that of {name} is "
                f"{shown(value)}. {way_out}"
            )
    return first


def _common_positive(results: Named[Any]) -> Any:
    way_out = "Score every shard with the same positive=."
    return _common(
        results,
        attrgetter("positive"),
        "positive label",
        way_out,
        key=lambda label: str(canonical(label)),
    )


def _common_by(results: Named[Any], way_out: str, key: Callable[[Any], Any]) -> Any:
    what = "list of slice columns"
    return _common(
        results, attrgetter("by"), what, way_out, lambda by: listing(by) or "nothing", key=key
    )


def _require_one_way(curves: Named[Curve]) -> None:
    def way(curve: Curve) -> str:
        return "its lowest" if curve.tally.order.lower else "its highest"

    _common(curves, way, "most positive score", "Give every shard the same lower= (--lower).", str)


def _total_rows(results: Named[Scored]) -> RowCounts:
    return RowCounts.total(result.row_counts for result in results.values())


def _pooled(series: Sequence[Named[Curve]], job: Job) -> list[SavedCurve]:
    """Pool the curves of each series, all in one go."""
    for curves in series:
        _common_positive(curves)
        _require_one_way(curves)
    tallies = _pooled_tallies(series, job)
    found = []
    for curves, tally in zip(series, tallies, strict=True):
        first = next(iter(curves.values()))
        found.append(SavedCurve(tally, first.name, first.positive, _total_rows(curves)))
    return found


def _pooled_tallies(series: Sequence[Named[Curve]], job: Job) -> list[Tally]:
    return pooled([[(name, c.tally) for name, c in curves.items()] for curves in series], job)


def _lineage(curves: Named[Curve]) -> Lineage:
    return _joined_lineage(curves, _shards_of(curves))


def _shards_of(results: Named[Any]) -> Shards:
    return frozenset().union(*(result.shards for result in results.values()))


def _joined_lineage(curves: Named[Curve], ids: Shards) -> Lineage:
    """If the parts had their scores in different columns, the whole does not know its own."""
    lineages = [curve.lineage for curve in curves.values()]
    first = lineages[0]
    if any((other.column, other.path) != (first.column, first.path) for other in lineages):
        first = Lineage(column=first.column and UNNAMED)
    clustered = any(lineage.clustered for lineage in lineages)
    return first._replace(shards=ids, clustered=clustered)


def _curves(curves: Named[Curve], job: Job) -> Curve:
    (merged,) = _pooled([curves], job)
    return Curve.of_saved(merged._replace(lineage=_lineage(curves)))


def _evaluations(results: Named[Evaluation], job: Job) -> Evaluation:
    by = _common_by(results, "Slice every shard by the same columns.", key=sorted)
    _common_positive({name: result.first for name, result in results.items()})
    found = _by_slice_and_model(results, by)
    keys = [(), *_slice_keys(list(found)[1:], by)]
    series = {(key, model): curves for key in keys for model, curves in found[key].items()}
    merged = dict(zip(series, _pooled(list(series.values()), job), strict=True))
    every_curve = []
    for key, model in itertools.product(keys, found[()]):
        whole = merged[(), model]
        curve = merged.get((key, model)) or whole._replace(
            tally=whole.tally.emptied(), counts=RowCounts()
        )
        lineage = Lineage() if key else _lineage(found[()][model])
        every_curve.append(curve._replace(name=model, slice=key, lineage=lineage))
    return Evaluation.of_curves(every_curve, by)


def _slice_keys(keys: Collection[SliceKey], by: Sequence[str]) -> list[SliceKey]:
    check_count(len(keys))
    for k, column in enumerate(by):
        _require_same_bins(column, {key[k] for key in keys})
    return sorted_keys(keys, [f"by column {quoted(name)}" for name in by])


def _require_same_bins(column: str, values: set[Any]) -> None:
    spans = sorted(filter(None, map(span_of, values))) if quantiles_in(column) else []
    if any(before[1] > after[0] for before, after in itertools.pairwise(spans)):
        raise InputError(
            f"The shards have different quantiles of {quoted(column)}, so their slices overlap. "
            "Give them all the same edges, as in 'amount:10,100'."
        )


def _by_slice_and_model(
    results: Named[Evaluation], by: Sequence[str]
) -> dict[SliceKey, dict[str, dict[str, Curve]]]:
    """Each result may have the slice columns in an order of its own."""
    found: dict[SliceKey, dict[str, dict[str, Curve]]] = {}
    for name, result in results.items():
        order = [result.by.index(column) for column in by]
        for model, key, curve in result.every_curve():
            models = found.setdefault(tuple(key[k] for k in order) if key else (), {})
            models.setdefault(model, {})[name] = curve
    return found


def _common_classes(results: Named[PerClass | ConfusionMatrix]) -> list[Any]:
    """Return the first result's classes, which the others may have in another order."""
    way_out = "Give every shard the same classes=."
    return _common(
        results,
        lambda result: result.classes,
        "list of classes",
        way_out,
        listing,
        key=lambda names: set(map(canonical, names)),
    )


def _class_tallies(
    results: Named[PerClass], job: Job
) -> tuple[list[Any], list[Tally], list[Lineage]]:
    classes = _common_classes(results)
    _require_one_way({name: result.first for name, result in results.items()})
    series: list[dict[str, Curve]] = [{} for _ in classes]
    for name, result in results.items():
        curves = list(result.values())
        places = ClassList(result.classes).look_up(classes, textual=False)
        for parts, k in zip(series, places, strict=True):
            parts[name] = curves[k]
    ids = _shards_of(results)
    return classes, _pooled_tallies(series, job), [_joined_lineage(parts, ids) for parts in series]


def _multiclass(results: Named[Multiclass], job: Job) -> Multiclass:
    way_out = "Score every shard with the same softmax= (--softmax)."
    known = {name: result for name, result in results.items() if result.softmax is not None}
    softmax = _common(known, attrgetter("softmax"), "use of softmax", way_out) if known else None
    normalized = _common(
        results,
        attrgetter("normalized"),
        "sum of a row's scores",
        way_out,
        lambda is_one: "1" if is_one else "not 1",
    )
    classes, tallies, lineages = _class_tallies(results, job)
    confusion = _matrices({name: r.confusion_matrix() for name, r in results.items()}, job)
    ranks = np.sum([result.ranks for result in results.values()], axis=0)
    scores = ClassScores(tallies, confusion.matrix, ranks, normalized, softmax, None)
    return Multiclass(classes, scores, _total_rows(results), lineages, confusion.ignored)


def _multilabel(results: Named[Multilabel], job: Job) -> Multilabel:
    positive = _common_positive(results)
    classes, tallies, lineages = _class_tallies(results, job)
    first, *others = results.values()
    is_alike = all((one.truth, one.classes) == (first.truth, first.classes) for one in others)
    scores, truth = LabelScores(tallies), first.truth if is_alike else None
    return Multilabel(classes, scores, _total_rows(results), lineages, positive, truth)


def _with_slices(merge: Callable[[Any, Job], Any], results: Named[PerClass], job: Job) -> Any:
    """Merge results of several classes, and each of their slices."""
    by = _common_by(results, "Slice every shard by the same columns, in the same order.", key=list)
    keys = _slice_keys({key for result in results.values() for key in result.slices}, by)
    slices = {
        key: merge({name: r.slices[key] for name, r in results.items() if key in r.slices}, job)
        for key in keys
    }
    return merge(results, job).with_slices(by, slices)


def _confusions(results: Named[Confusion], _: Job) -> Confusion:
    known = {name: one for name, one in results.items() if one.positive is not None}
    positive = _common_positive(known) if known else None
    return replace(added(list(results.values())), positive=positive)


def _matrices(results: Named[ConfusionMatrix], _: Job) -> ConfusionMatrix:
    """Classes that were named must agree. Those that merely occurred are joined."""
    named = {name: result for name, result in results.items() if result.were_named}
    known = ClassList(_common_classes(named) if named else None)
    places = [known.look_up(result.classes, textual=False) for result in results.values()]
    for (name, result), at in zip(results.items(), places, strict=True):
        if (at < 0).any():
            raise InputError(
                f"{name} has the class {quoted(result.classes[int(at.argmin())])}, which "
                f"{next(iter(named))} lacks. Give every shard the same classes=."
            )
    total = np.zeros((len(known),) * 2, np.result_type(*(r.matrix for r in results.values())))
    for result, at in zip(results.values(), places, strict=True):
        total[np.ix_(at, at)] += result.matrix
    classes, order = known.ordered()
    ignored = list({name for result in results.values() for name in result.ignored})
    return ConfusionMatrix(
        total[np.ix_(order, order)], classes, _total_rows(results), ignored, were_named=bool(named)
    )


def _multioutput(results: Named[Multioutput], job: Job) -> Multioutput:
    way_out = "Score every shard on the same outputs."
    outputs = _common(results, list, "list of outputs", way_out, listing, key=set)
    matrices = {
        output: _matrices({name: result[output] for name, result in results.items()}, job)
        for output in outputs
    }
    wrong = sum(result.wrong for result in results.values())
    return Multioutput(matrices, wrong, sum(result.right for result in results.values()))


_MERGERS: dict[type, Callable[[Any, Job], Any]] = {
    Curve: _curves,
    Evaluation: _evaluations,
    Multiclass: partial(_with_slices, _multiclass),
    Multilabel: partial(_with_slices, _multilabel),
    Confusion: _confusions,
    ConfusionMatrix: _matrices,
    Multioutput: _multioutput,
}
