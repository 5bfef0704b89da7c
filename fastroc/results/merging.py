"""Merge results of one kind into the result of all their rows."""

import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from fastroc._text import listing, quoted
from fastroc._types import Array
from fastroc.columns.bins import quantiles_in, span_of
from fastroc.columns.categories import ClassList
from fastroc.columns.counts import RowCounts
from fastroc.columns.slices import SliceKey, by_columns, check_count, sorted_keys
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
    kinds = {name: _kind_of(result) for name, result in results.items()}
    kind = _common(kinds, "kind", "Merge results of one kind at a time.", lambda k: k.__name__)
    _require_one_weighting(results)
    if kind is Curve:
        way_out = "To pool them as one model, give it a name with name= (--name)."
        _common({source: c.name for source, c in results.items()}, "model", way_out)
    if kind is Evaluation:
        way_out = "Choose the models that all have, with models= (--score)."
        _common({k: list(e) for k, e in results.items()}, "list of models", way_out, listing, set)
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
        if twin != name and not np.allclose(
            _totals(result), _totals(results[twin]), rtol=1e-9, atol=0, equal_nan=True
        ):
            raise InputError(
                f"{twin} and {name} were scored from the same files in the same way, and yet they "
                "differ. Merge only the one that is right."
            )
    spare = shards.repeated(ids)
    return {name: result for name, result in results.items() if name not in spare}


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
    values: Named[_T],
    what: str,
    way_out: str,
    shown: Callable[[_T], str] = quoted,
    key: Callable[[_T], Any] = lambda value: value,
) -> _T:
    """Return the first of some values. Refuse any other that differs, when compared by `key`."""
    (first_name, first), *others = values.items()
    for name, value in others:
        if key(value) != key(first):
            raise InputError(
                f"The {what} of {first_name} is {shown(first)}, but that of {name} is "
                f"{shown(value)}. {way_out}"
            )
    return first


def _common_positive(labels: Named[Any]) -> Any:
    way_out = "Score every shard with the same positive=."
    return _common(labels, "positive label", way_out, key=lambda label: str(canonical(label)))


def _require_one_way(curves: Named[Curve]) -> None:
    ways = {name: "lowest" if c.tally.order.lower else "highest" for name, c in curves.items()}
    way_out = "Give every shard the same lower= (--lower)."
    _common(ways, "most positive score", way_out, "its {}".format)


def _total_rows(results: Named[Scored]) -> RowCounts:
    return RowCounts.total(result.row_counts for result in results.values())


def _pooled(series: Sequence[Named[Curve]], job: Job) -> list[SavedCurve]:
    """Pool the curves of each series, all in one go."""
    for curves in series:
        _common_positive({name: curve.positive for name, curve in curves.items()})
        _require_one_way(curves)
    tallies = pooled([[(name, c.tally) for name, c in curves.items()] for curves in series], job)
    found = []
    for curves, tally in zip(series, tallies, strict=True):
        first = next(iter(curves.values()))
        found.append(SavedCurve(tally, first.name, first.positive, _total_rows(curves)))
    return found


def _lineage(curves: Named[Curve]) -> Lineage:
    return _joined_lineage(curves, frozenset().union(*(c.shards for c in curves.values())))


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
    columns = {name: result.by for name, result in results.items()}
    way_out = "Slice every shard by the same columns."
    by = _common(columns, "list of slice columns", way_out, _shown_columns, sorted)
    _common_positive({name: result.first.positive for name, result in results.items()})
    found = _by_slice_and_model(results, by)
    keys = [(), *_slice_keys(list(found)[1:], by, results)]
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


def _shown_columns(by: Sequence[str]) -> str:
    return listing(by) or "nothing"


def _slice_keys(
    keys: Collection[SliceKey], by: Sequence[str], results: Named[Any]
) -> list[SliceKey]:
    """Put all the slices in order. A result that has every one knows that of ordered columns."""
    check_count(len(keys))
    for k, column in enumerate(by):
        _require_same_bins(column, {key[k] for key in keys})
    whole = (r.slices for r in results.values() if r.by == by and len(r.slices) == len(keys))
    return list(next(whole, sorted_keys(keys, by_columns(by))))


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
    classes = {name: result.classes for name, result in results.items()}
    way_out = "Give every shard the same classes=."
    return _common(classes, "list of classes", way_out, listing, lambda c: set(map(canonical, c)))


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
    ids = frozenset().union(*(result.shards for result in results.values()))
    lineages = [_joined_lineage(parts, ids) for parts in series]
    tallies = pooled([[(name, c.tally) for name, c in parts.items()] for parts in series], job)
    return classes, tallies, lineages


def _multiclass(results: Named[Multiclass], job: Job) -> Multiclass:
    way_out = "Score every shard with the same softmax= (--softmax)."
    known = {name: r.softmax for name, r in results.items() if r.softmax is not None}
    softmax = _common(known, "use of softmax", way_out) if known else None
    sums = {name: "1" if r.normalized else "not 1" for name, r in results.items()}
    normalized = _common(sums, "sum of a row's scores", way_out, str) == "1"
    classes, tallies, lineages = _class_tallies(results, job)
    confusion = _matrices({name: r.confusion_matrix() for name, r in results.items()}, job)
    ranks = np.sum([result.ranks for result in results.values()], axis=0)
    scores = ClassScores(tallies, confusion.matrix, ranks, normalized, softmax, None)
    return Multiclass(classes, scores, _total_rows(results), lineages, confusion.ignored)


def _multilabel(results: Named[Multilabel], job: Job) -> Multilabel:
    positive = _common_positive({name: result.positive for name, result in results.items()})
    classes, tallies, lineages = _class_tallies(results, job)
    first, *others = results.values()
    is_alike = all((one.truth, one.classes) == (first.truth, first.classes) for one in others)
    scores, truth = LabelScores(tallies), first.truth if is_alike else None
    return Multilabel(classes, scores, _total_rows(results), lineages, positive, truth)


def _with_slices(merge: Callable[[Any, Job], Any], results: Named[PerClass], job: Job) -> Any:
    """Merge results of several classes, and each of their slices."""
    columns = {name: result.by for name, result in results.items()}
    way_out = "Slice every shard by the same columns, in the same order."
    by = _common(columns, "list of slice columns", way_out, _shown_columns)
    keys = _slice_keys({key for result in results.values() for key in result.slices}, by, results)
    slices = {
        key: merge({name: r.slices[key] for name, r in results.items() if key in r.slices}, job)
        for key in keys
    }
    return merge(results, job).with_slices(by, slices)


def _confusions(results: Named[Confusion], _: Job) -> Confusion:
    known = {name: one.positive for name, one in results.items() if one.positive is not None}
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
    outputs = {name: list(result) for name, result in results.items()}
    way_out = "Score every shard on the same outputs."
    matrices = {
        output: _matrices({name: result[output] for name, result in results.items()}, job)
        for output in _common(outputs, "list of outputs", way_out, listing, set)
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
