"""Entry points for more than two classes."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastroc._types import Array
from fastroc.api.class_scan import scan_multiclass, scan_multilabel
from fastroc.api.columns import named_columns, weight_decoders
from fastroc.columns.categories import ClassLabels, ClassList
from fastroc.columns.decoders import Decoder, Scores
from fastroc.columns.labels import BinaryLabels
from fastroc.columns.matrices import LabelSets, ScoreMatrix
from fastroc.columns.numeric import common_type
from fastroc.errors import InputError
from fastroc.readers.feed import Feed
from fastroc.reducers.cells import CellSums
from fastroc.results.classes import Multiclass, Multilabel
from fastroc.results.matrix import ConfusionMatrix, Multioutput
from fastroc.runtime.config import Engine
from fastroc.runtime.job import Job, local_engine
from fastroc.runtime.scan import scan


def multiclass(
    label: Any,
    scores: Any,
    *,
    classes: Sequence[Any] | None = None,
    softmax: bool = False,
    data: Any = None,
    weight: Any = None,
    missing: str = "raise",
    engine: Engine | None = None,
) -> Multiclass:
    """Score a model that gives each row a score per class. Other arguments are as in `curve`.

    Args:
        scores: A matrix, a list or vector column, a list of column names, or a mapping from
            class to column.
        classes: The class of each score column. Without it, the labels must be 0 to N-1.
        softmax: Turn each row of logits into probabilities first. Otherwise columns are ranked
            as they are.
    """
    engine, known = local_engine(engine, "multiclass"), ClassList(classes)
    decoders = _score_decoders(scores, known, data, 2)
    feed = _feed(decoders, [ClassLabels(label, known), *weight_decoders(weight)], data, missing)
    if softmax:
        feed.reader.row_bytes *= 2
    return scan_multiclass(feed, Job(engine, feed.reader), known, softmax=softmax)


def multilabel(
    labels: Any,
    scores: Any,
    *,
    classes: Sequence[Any] | None = None,
    data: Any = None,
    weight: Any = None,
    positive: Any = None,
    missing: str = "raise",
    engine: Engine | None = None,
) -> Multilabel:
    """Score a model whose rows can have several labels. Other arguments are as in `multiclass`.

    Args:
        labels: An indicator matrix, one column per label, or a column of lists of labels.
        classes: The label of each score column; by default the label columns' names, or 0 to N-1.
    """
    engine, known = local_engine(engine, "multilabel"), ClassList(classes)
    columns = _separate(labels, "label", data, hasattr(labels, "columns"))
    if columns is None:
        truth: list[Decoder] = [LabelSets(labels, known, positive)]
    else:
        known.default_to(columns)
        truth = [BinaryLabels(column, positive) for column in _aligned(columns, known, "label")]
    decoders = _score_decoders(scores, known, data, 1)
    feed = _feed(decoders, [*truth, *weight_decoders(weight)], data, missing)
    feed.reader.row_bytes *= 2
    return scan_multilabel(feed, Job(engine, feed.reader), known, len(decoders))


def confusion_matrix(
    label: Any,
    predicted: Any,
    *,
    classes: Sequence[Any] | None = None,
    data: Any = None,
    weight: Any = None,
    missing: str = "raise",
    engine: Engine | None = None,
) -> ConfusionMatrix:
    """Count hard predictions of any number of classes. Other arguments are as in `curve`.

    Args:
        classes: The classes, in order; by default every value that occurs, sorted.
    """
    engine = local_engine(engine, "confusion_matrix")
    return _count([(label, predicted)], [ClassList(classes)], data, weight, missing, engine)[0][0]


def multioutput(
    labels: Any,
    predicted: Any,
    *,
    data: Any = None,
    weight: Any = None,
    missing: str = "raise",
    engine: Engine | None = None,
) -> Multioutput:
    """Count hard predictions of several outputs, each with its own classes.

    Args:
        labels: A matrix with a column per output, a list of column names, a mapping from output
            to column, or a list column.
        predicted: The predictions, in the same form. Other arguments are as in `curve`.
    """
    engine = local_engine(engine, "multioutput")
    truths, guesses = _outputs(labels, "label", data), _outputs(predicted, "predicted", data)
    if len(truths) != len(guesses):
        raise InputError(
            f"There are {len(truths)} label columns but {len(guesses)} predicted ones. "
            "Give one of each per output."
        )
    order = truths if truths.keys() == guesses.keys() else guesses
    pairs = list(zip(truths.values(), (guesses[name] for name in order), strict=True))
    matrices, exact = _count(pairs, [ClassList(None) for _ in pairs], data, weight, missing, engine)
    return Multioutput(dict(zip(truths, matrices, strict=True)), exact)


def _separate(given: Any, role: str, data: Any, named_frame: bool) -> dict[Any, Any] | None:
    """Return the columns of an argument that has one per class, or None if it is a matrix."""
    is_names = isinstance(given, list | tuple) and data is not None
    separate = is_names or named_frame or isinstance(given, Mapping)
    return named_columns(given, role, data) if separate else None


def _aligned(
    columns: dict[Any, Any], known: ClassList, role: str, *, keyed: bool = False
) -> list[Any]:
    """Put columns in the classes' order: by name if they are named for them, else as they are."""
    if len(known) != len(columns):
        raise InputError(
            f"There are {len(known):,} classes but {len(columns):,} {role} columns. "
            "Give one per class."
        )
    names = [name if keyed or isinstance(name, str) else None for name in columns]
    places = known.look_up(names, textual=False).tolist()
    if sorted(places) == list(range(len(places))):
        return [list(columns.values())[places.index(k)] for k in range(len(places))]
    for k, (name, place) in enumerate(zip(names, places, strict=True)):
        if place not in (k, -1):
            raise InputError(
                f"The {role} column {name!r} stands where the class {(known.given or [])[k]!r} "
                "belongs. Put the columns in the classes' order, or name each for its class."
            )
    return list(columns.values())


def _score_decoders(scores: Any, known: ClassList, data: Any, least: int) -> list[Decoder]:
    headers = list(getattr(scores, "column_names", getattr(scores, "columns", ())))
    columns = _separate(scores, "score", data, any(isinstance(name, str) for name in headers))
    if columns is None:
        return [ScoreMatrix(scores, known, least)]
    if len(columns) < least:
        raise InputError("Give a score column for each class, or the name of one list column.")
    keyed = isinstance(scores, Mapping)
    known.default_to(columns if keyed else range(len(columns)))
    return [Scores(column) for column in _aligned(columns, known, "score", keyed=keyed)]


def _feed(scores: list[Decoder], others: list[Decoder], data: Any, missing: str) -> Feed:
    """Scores are compared across columns, so they all get one type."""
    feed = Feed([*scores, *others], data, missing)
    dtype = common_type(decoder.dtype for decoder in scores)
    for decoder in scores:
        decoder.dtype = dtype
    feed.reader.row_bytes *= 2  # For the keys and the transposed copy.
    return feed


def _outputs(given: Any, role: str, data: Any) -> dict[Any, Any]:
    if isinstance(given, str) and data is not None:
        from fastroc.readers.widths import list_width

        width = list_width(given, role, data)
        return {given: given} if width is None else {k: f"{given}[{k}]" for k in range(width)}
    if data is not None or isinstance(given, Mapping) or hasattr(given, "columns"):
        return named_columns(given, role, data)
    if isinstance(given, list | tuple):
        for row, values in enumerate(given):
            if np.ndim(values) != 1 or len(values) != len(given[0]):
                raise InputError(
                    f"Row {row} of the {role} (counting from 0) is not a list as long as the "
                    "first. Every row needs one value per output."
                )
        return dict(enumerate(map(list, zip(*given, strict=True)))) or {0: []}
    matrix = np.asanyarray(given)
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise InputError(f"The {role} has shape {matrix.shape}. Give a column per output.")
    return dict(enumerate(matrix.T))


def _count(
    pairs: Sequence[tuple[Any, Any]],
    classes: Sequence[ClassList],
    data: Any,
    weight: Any,
    missing: str,
    engine: Engine,
) -> tuple[list[ConfusionMatrix], float]:
    """Return each pair's matrix, and the share of rows on which all pairs agree."""
    decoders: list[Decoder] = [
        ClassLabels(column, known, role)
        for pair, known in zip(pairs, classes, strict=True)
        for column, role in zip(pair, ("label", "predicted"), strict=True)
    ]
    feed = Feed(decoders + weight_decoders(weight), data, missing)
    job = Job(engine, feed.reader)
    *sums, matches = (CellSums(job, weighted=weight is not None) for _ in range(len(pairs) + 1))

    def consume(columns: list[Array]) -> None:
        weights = None if weight is None else columns[-1]
        both = list(zip(columns[: 2 * len(pairs) : 2], columns[1::2], strict=True))
        for table, known, (truth, guess) in zip(sums, classes, both, strict=True):
            table.add(truth, guess, weights, len(known))
        agree = np.logical_and.reduce([truth == guess for truth, guess in both])
        matches.add(None, agree.view(np.uint8), weights, 2)

    counts = scan(feed, job, consume)
    matrices = []
    for table, known in zip(sums, classes, strict=True):
        names, order = known.ordered()
        matrix = table.table((len(names), len(names)))[np.ix_(order, order)]
        matrices.append(ConfusionMatrix(matrix, names, counts.rows, counts.dropped))
    wrong, right = matches.table((1, 2))[0].tolist()
    return matrices, right / (right + wrong or math.nan)
