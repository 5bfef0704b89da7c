"""Merge results of one kind into the result of all their rows."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from fastroc._text import listing, quoted
from fastroc._types import Array
from fastroc.columns.categories import ClassList
from fastroc.columns.repairs import Repairs, together
from fastroc.columns.slices import SliceKey, check_count, sorted_keys
from fastroc.columns.spellings import canonical
from fastroc.errors import InputError, warn
from fastroc.reducers.classes import ClassScores
from fastroc.results.base import repairs_of, state_of
from fastroc.results.classes import Multiclass, multiclass_of
from fastroc.results.confusion import Confusion, added, noted, positive_of, squares_of
from fastroc.results.curve import Curve
from fastroc.results.curve_state import CurveState, Description
from fastroc.results.evaluation import Evaluation, evaluation_of
from fastroc.results.labels import Multilabel, MultilabelState
from fastroc.results.matrix import ConfusionMatrix, Multioutput
from fastroc.results.per_class import PerClass, class_curves
from fastroc.results.shards import holding, shards_together
from fastroc.runtime.job import Job
from fastroc.tally.pooling import pooled
from fastroc.tally.tally import Tally

_T = TypeVar("_T")

# Results by what an error should call them: a file's name, or "item 2".
Named = Mapping[str, _T]


def merge_results(results: Named[Any], job: Job) -> Any:
    """Merge results, which must be of one kind."""
    kinds = {name: kind_of(result) for name, result in results.items()}
    _require_same(kinds, "kind", "Merge results of one kind at a time.", lambda kind: kind.__name__)
    _warn_of_weights(results)
    merged = _MERGERS[next(iter(kinds.values()))](results, job)
    is_savable = isinstance(merged, Curve | Evaluation | PerClass)
    return holding(merged, shards_together(results.values())) if is_savable else merged


def kind_of(result: Any) -> type:
    """Return the kind that a result merges as, or say why it does not merge."""
    for kind in _MERGERS:
        if isinstance(result, kind):
            return kind
    if hasattr(result, "to_dict") and type(result).__module__ == "fastroc":
        raise InputError(
            f"A {type(result).__name__} cannot be merged: that of all the rows does not follow "
            "from those of their parts. Give all the files to one call, or merge curves."
        )
    raise InputError(
        f"merge takes one or more results, accumulators or paths, not {quoted(result)}."
    )


def curves_by_name(curves: Named[Curve], job: Job) -> Evaluation:
    """Merge the curves whose models have the same name."""
    models: dict[str, dict[str, Curve]] = {}
    for source, curve in curves.items():
        models.setdefault(state_of(curve).description.name, {})[source] = curve
    found = _pooled(list(models.values()), job)
    evaluation = evaluation_of({(): dict(zip(models, found, strict=True))}, ())
    for name, own in models.items():
        _warn_of_weights(own)
        holding(evaluation[name], shards_together(own.values()))
    return holding(evaluation, shards_together(curves.values()))


def _warn_of_weights(results: Named[Any]) -> None:
    names = {_is_weighted(result): name for name, result in results.items()}
    if len(names) > 1:
        warn(
            f"{names[True]} is weighted but {names[False]} is not, so each of its rows weighs 1. "
            "If that is not meant, score every shard with the same weight= (--weight)."
        )


def _is_weighted(result: Any) -> bool:
    while isinstance(result, Mapping):
        result = next(iter(result.values()), None)
    if isinstance(result, Curve):
        return state_of(result).tally.weighted
    return result is not None and squares_of(result) is not None


def _require_same(
    values: Named[_T],
    what: str,
    way_out: str,
    shown: Callable[[_T], str] = quoted,
    same: Callable[[_T], Any] = lambda value: value,
) -> None:
    """Refuse values that differ, naming the first two."""
    for name, value in values.items():
        first_name, first = next(iter(values.items()))
        if same(value) != same(first):
            raise InputError(
                f"The {what} of {first_name} is {shown(first)}, but that of {name} is "
                f"{shown(value)}. {way_out}"
            )


def _require_one_positive(labels: Named[Any]) -> None:
    way_out = "Score every shard with the same positive=."
    _require_same(labels, "positive label", way_out, same=lambda label: str(canonical(label)))


def _require_one_way(curves: Named[Curve]) -> None:
    ways = {
        name: "lowest" if state_of(c).tally.order.lower else "highest" for name, c in curves.items()
    }
    way_out = "Give every shard the same lower= (--lower)."
    _require_same(ways, "most positive score", way_out, "its {}".format)


def _pooled(series: Sequence[Named[Curve]], job: Job) -> list[tuple[Tally, Description]]:
    """Pool the curves of each series, all in one go."""
    descriptions = []
    for curves in series:
        own = {name: state_of(curve).description for name, curve in curves.items()}
        _require_one_positive({name: one.positive for name, one in own.items()})
        _require_one_way(curves)
        names, positives, *counts, repairs = zip(*own.values(), strict=True)
        name = names[0] if len(set(names)) == 1 else "score"
        rows, dropped, lost = map(sum, counts)
        descriptions.append(Description(name, positives[0], rows, dropped, lost, together(repairs)))
    shards = [[(name, state_of(curve).tally) for name, curve in own.items()] for own in series]
    return list(zip(pooled(shards, job), descriptions, strict=True))


def _curves(curves: Named[Curve], job: Job) -> Curve:
    merged = Curve(CurveState(*_pooled([curves], job)[0]))
    if len(names := dict.fromkeys(state_of(c).description.name for c in curves.values())) > 1:
        warn(
            f"The models {listing(names, 4)} were pooled into one curve, as if they were shards "
            "of one. To keep them apart, give their files to fastroc eval, or merge evaluations."
        )
    return merged


def _evaluations(results: Named[Evaluation], job: Job) -> Evaluation:
    way_out = "Slice every shard by the same columns."
    columns = {name: result.by for name, result in results.items()}
    _require_same(
        columns, "list of slice columns", way_out, lambda by: listing(by) or "nothing", sorted
    )
    _require_one_positive(
        {
            name: state_of(next(iter(own.values()))).description.positive
            for name, own in results.items()
        }
    )
    by = next(iter(columns.values()))
    found: dict[SliceKey, dict[str, dict[str, Curve]]] = {}
    for name, result in results.items():
        order = [result.by.index(column) for column in by]
        for key, models in {(): result, **result.slices}.items():
            own = found.setdefault(key and tuple(key[k] for k in order), {})
            for model, curve in models.items():
                own.setdefault(model, {})[name] = curve
    for model, curves in found[()].items():
        if lacking := [name for name in results if name not in curves]:
            warn(
                f"The model {quoted(model)} is not in {listing(lacking, 3)}, so it has fewer rows."
            )
    check_count(len(found) - 1)
    keys = [(), *sorted_keys(list(found)[1:], [f"by column {quoted(name)}" for name in by])]
    places = [(key, model) for key in keys for model in found[key]]
    merged = dict(
        zip(places, _pooled([found[key][model] for key, model in places], job), strict=True)
    )
    empty = {}
    for model in found[()]:
        tally, description = merged[(), model]
        empty[model] = (
            tally.emptied(),
            description._replace(rows=0, dropped=0, lost_positives=0, repairs=None),
        )
    parts = {
        key: {model: merged.get((key, model), empty[model]) for model in empty} for key in keys
    }
    return evaluation_of(parts, by)


def _common_classes(results: Named[Any]) -> tuple[list[Any], list[Array]]:
    """Return the first result's classes, and where each result has them."""
    classes = {name: list(result) for name, result in results.items()}
    way_out = "Give every shard the same classes=."
    _require_same(
        classes, "list of classes", way_out, listing, lambda own: set(map(canonical, own))
    )
    first = next(iter(classes.values()))
    return first, [ClassList(own).look_up(first, textual=False) for own in classes.values()]


def _per_class(
    results: Named[PerClass[Any]], job: Job
) -> tuple[list[Any], list[Tally], int, int, Repairs]:
    classes, places = _common_classes(results)
    own = [(name, list(result.values())) for name, result in results.items()]
    _require_one_way({name: curves[0] for name, curves in own})
    series = [
        [
            (name, state_of(curves[at[k]]).tally)
            for (name, curves), at in zip(own, places, strict=True)
        ]
        for k in range(len(classes))
    ]
    return classes, pooled(series, job), *_counts(results)


def _counts(results: Named[Any]) -> tuple[int, int, Repairs]:
    rows, dropped = (
        sum(getattr(r, name) for r in results.values()) for name in ("rows", "dropped")
    )
    return rows, dropped, together(map(repairs_of, results.values()))


def _multiclass(results: Named[Multiclass], job: Job) -> Multiclass:
    classes, tallies, rows, dropped, repairs = _per_class(results, job)
    states = [state_of(result) for result in results.values()]
    normalized = {name: result.normalized for name, result in results.items()}
    if len(set(normalized.values())) > 1:
        others = listing([name for name, is_ in normalized.items() if not is_], 3)
        warn(f"Scores sum to 1 in some shards but not in {others}. Was softmax used for all?")
    matrix = _matrices({n: s.confusion for n, s in zip(results, states, strict=True)}, job).matrix
    ranks = np.sum([state.ranks for state in states], axis=0)
    scores = ClassScores(tallies, matrix, ranks, all(normalized.values()), None)
    return multiclass_of(scores, classes, rows, dropped, repairs)


def _multilabel(results: Named[Multilabel], job: Job) -> Multilabel:
    marks = {name: state_of(result).positive for name, result in results.items()}
    _require_one_positive(marks)
    state = MultilabelState(next(iter(marks.values())))
    return Multilabel(class_curves(*_per_class(results, job)), state)


def _confusions(results: Named[Confusion], _: Job) -> Confusion:
    known = {
        name: label for name, one in results.items() if (label := positive_of(one)) is not None
    }
    _require_one_positive(known)
    return noted(
        added(list(results.values())), positive=next(iter(known.values()), None), rows=None
    )


def _matrices(results: Named[ConfusionMatrix], _: Job) -> ConfusionMatrix:
    """Classes that were named must agree. Those that merely occurred are joined."""
    fixed = {name: result for name, result in results.items() if state_of(result)}
    known = ClassList(_common_classes(fixed)[0] if fixed else None)
    places = [known.look_up(result.classes, textual=False) for result in results.values()]
    for (name, result), at in zip(results.items(), places, strict=True):
        if (at < 0).any():
            raise InputError(
                f"{name} has the class {quoted(result.classes[int(at.argmin())])}, which "
                f"{next(iter(fixed))} lacks. Give every shard the same classes=."
            )
    total = np.zeros((len(known),) * 2, np.result_type(*(r.matrix for r in results.values())))
    for result, at in zip(results.values(), places, strict=True):
        total[np.ix_(at, at)] += result.matrix
    classes, order = known.ordered()
    return ConfusionMatrix(
        total[np.ix_(order, order)], classes, *_counts(results), fixed=bool(fixed)
    )


def _multioutput(results: Named[Multioutput], job: Job) -> Multioutput:
    outputs = {name: list(result) for name, result in results.items()}
    _require_same(
        outputs, "list of outputs", "Score every shard on the same outputs.", listing, set
    )
    matrices = {
        output: _matrices({name: result[output] for name, result in results.items()}, job)
        for output in next(iter(outputs.values()))
    }
    wrong, right = map(sum, zip(*map(state_of, results.values()), strict=True))
    return Multioutput(matrices, wrong, right)


_MERGERS: dict[type, Callable[[Any, Job], Any]] = {
    Curve: _curves,
    Evaluation: _evaluations,
    Multiclass: _multiclass,
    Multilabel: _multilabel,
    Confusion: _confusions,
    ConfusionMatrix: _matrices,
    Multioutput: _multioutput,
}
