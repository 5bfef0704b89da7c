"""Entry points for more than two classes."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastroc.api import class_doubts
from fastroc.api.arguments import (
    class_feed,
    label_decoders,
    named_columns,
    output_columns,
    score_decoders,
    truth_decoder,
)
from fastroc.api.lineage import class_lineages
from fastroc.api.slicing import sliced_inputs
from fastroc.columns.categories import ClassLabels, ClassList
from fastroc.columns.decoders import Decoder
from fastroc.columns.labels.ignored import Ignored
from fastroc.columns.labels.matrices import LabelSets
from fastroc.columns.tensors import by_class, flattened, is_image, refuse_class_axis
from fastroc.errors import InputError
from fastroc.readers.feed import Feed
from fastroc.readers.inputs import Inputs
from fastroc.readers.rereading import rereadable
from fastroc.reducers.cells import Cells
from fastroc.reducers.classes import Classes, check_softmax
from fastroc.reducers.labels import Labels, LabelScores
from fastroc.reducers.sliced import run_sliced
from fastroc.results.classes.confusion_matrix import ConfusionMatrix, Multioutput
from fastroc.results.classes.multiclass import Multiclass
from fastroc.results.classes.multilabel import Multilabel
from fastroc.runtime.config import Engine
from fastroc.runtime.job import checked_engine
from fastroc.runtime.run import run


def multiclass(
    label: Any,
    scores: Any,
    *,
    classes: Sequence[Any] | None = None,
    by: Any = None,
    softmax: bool | None = None,
    data: Any = None,
    weight: Any = None,
    ignore: Any = None,
    lower: bool = False,
    missing: str = "raise",
    engine: Engine | None = None,
) -> Multiclass:
    """Score a model that gives each row a score per class. Other arguments are as in `curve`.

    Args:
        label: Each row's class, or a one-hot row.
        scores: A matrix, a list, vector, map or struct column, a list of column names, or a
            mapping from class to column.
        classes: The class of each score column. Without it, columns that are named for the
            labels are matched by name, as p_cat is to cat; otherwise labels must be 0 to N-1.
        by: Columns to slice by, as in `evaluate`. Each slice's result is in `.slices`.
        softmax: True turns each row of logits into probabilities first, and False ranks the
            columns as they are. Scores outside [0, 1] are refused until one is chosen.
    """
    check_softmax(softmax, lower)
    known = ClassList(classes)
    if data is None and len(getattr(scores, "shape", ())) > 2:
        by = _flat_slices(by, scores)
        label, scores, weight = by_class(label, scores, weight, scores.shape[1], sets=False)
    truth = truth_decoder(label, known, data)
    inputs = Inputs(data=data, weight=weight, ignore=ignore, lower=lower, missing=missing)
    columns = score_decoders(scores, known, data, 2)
    with sliced_inputs(by, inputs, engine) as sliced:
        feed = class_feed(columns, truth, sliced.inputs, sliced.columns, copies=4 if softmax else 2)
        parts = run_sliced(partial(Classes, feed.schema, softmax=softmax), feed, engine)
    state = parts[()].state
    shares = state.matrix.sum(axis=1) / (state.matrix.sum() or 1)
    class_doubts.refuse_doubtful_order(known, truth)
    class_doubts.refuse_ranks(columns, feed.counts.rows, shares)
    if known.is_by_position and (softmax or not state.normalized):
        class_doubts.refuse_pairwise_scores(shares)
    lineages = class_lineages(feed, inputs, known, columns)
    names, ignored = known.ordered()[0], Ignored(ignore).values
    results = {}
    for key, (found, counts, *_) in parts.items():
        found = found._replace(normalized=state.normalized) if found.tallies else state.emptied()
        results[key] = Multiclass(names, found, counts, lineages, ignored)
    return results.pop(()).with_slices(sliced.names, results)


def multilabel(
    labels: Any,
    scores: Any,
    *,
    classes: Sequence[Any] | None = None,
    by: Any = None,
    data: Any = None,
    weight: Any = None,
    positive: Any = None,
    rest: bool = False,
    ignore: Any = None,
    lower: bool = False,
    missing: str = "raise",
    engine: Engine | None = None,
) -> Multilabel:
    """Score a model whose rows can have several labels. Other arguments are as in `multiclass`.

    Args:
        labels: An indicator matrix, one column per label, or a column of lists of labels.
        classes: The label of each score column; by default the label columns' names, or 0 to N-1.
        ignore: Label values that leave out their own cell. The rest of the row counts.
    """
    known = ClassList(classes)
    if data is None and len(getattr(scores, "shape", ())) > 2:
        by = _flat_slices(by, scores)
        labels, scores, weight = by_class(labels, scores, weight, scores.shape[1], sets=True)
    inputs = Inputs(
        data=data,
        weight=weight,
        positive=positive,
        rest=rest,
        ignore=ignore,
        lower=lower,
        missing=missing,
    )
    truth = label_decoders(labels, known, inputs)
    columns = score_decoders(scores, known, data, 1)
    with sliced_inputs(by, inputs, engine) as sliced:
        feed = class_feed(columns, truth, sliced.inputs, sliced.columns, copies=4)
        # Subset accuracy needs the rows. Slices have them set aside anyway.
        plan = partial(Labels, feed.schema, keeps_rows=by is None)
        parts = run_sliced(plan, feed, engine, keeps_rows=by is not None)
    class_doubts.refuse_doubtful_order(known, truth)
    # Beside indicators, sorted rows are natural: each grade of a scale includes the next.
    if isinstance(truth, LabelSets) and not class_doubts.has_indicators(truth):
        class_doubts.refuse_ranks(columns, feed.counts.rows)
    lineages = class_lineages(feed, inputs, known, columns)
    names = known.ordered()[0]
    truth_columns = None if data is None else _truth_columns(truth)
    results = {}
    for key, (found, counts, rows, _) in parts.items():
        tallies = found.tallies or [tally.emptied() for tally in parts[()].state.tallies]
        found = LabelScores(tallies, found.samples, found.rows or rows)
        results[key] = Multilabel(names, found, counts, lineages, positive, truth_columns)
    return results.pop(()).with_slices(sliced.names, results)


def _truth_columns(truth: Decoder | list[Decoder]) -> Any:
    return truth.field.spec if isinstance(truth, Decoder) else [one.field.spec for one in truth]


def confusion_matrix(
    label: Any,
    predicted: Any,
    *,
    classes: Sequence[Any] | None = None,
    data: Any = None,
    weight: Any = None,
    ignore: Any = None,
    missing: str = "raise",
    engine: Engine | None = None,
) -> ConfusionMatrix:
    """Count hard predictions of any number of classes. Other arguments are as in `curve`.

    Args:
        classes: The classes, in order; by default every value that occurs, sorted.
    """
    if is_image(label) and is_image(predicted):
        refuse_class_axis(label, "each row's class, as from argmax")
        label, predicted, weight = flattened(label, predicted, weight)
    inputs = Inputs(data=data, weight=weight, ignore=ignore, missing=missing)
    (matrix,), _, _ = _confusion_matrices(
        [label], [predicted], [ClassList(classes)], [], inputs, engine
    )
    return matrix


def multioutput(
    labels: Any,
    predicted: Any,
    *,
    data: Any = None,
    weight: Any = None,
    ignore: Any = None,
    missing: str = "raise",
    engine: Engine | None = None,
) -> Multioutput:
    """Count hard predictions of several outputs, each with its own classes.

    Args:
        labels: A matrix with a column per output, a list of column names, a mapping from output
            to column, or a list column.
        predicted: The predictions, in the same form. Other arguments are as in `curve`.
    """
    inputs = Inputs(data=data, weight=weight, ignore=ignore, missing=missing)
    # A list's width must be known before its rows are read.
    if isinstance(labels, str) and data is not None:
        with rereadable(data, checked_engine(engine).spill_dir) as copy:
            return _multioutput(labels, predicted, inputs._replace(data=copy), engine)
    return _multioutput(labels, predicted, inputs, engine)


def _multioutput(labels: Any, predicted: Any, inputs: Inputs, engine: Engine | None) -> Multioutput:
    truths, checks = output_columns(labels, "label", inputs.data)
    guesses, more_checks = output_columns(predicted, "predicted", inputs.data)
    if len(truths) != len(guesses):
        raise InputError(
            f"There are {len(truths)} label columns but {len(guesses)} predicted ones. "
            "Give one of each per output."
        )
    if truths.keys() == guesses.keys():
        guesses = {name: guesses[name] for name in truths}
    classes = [ClassList(None) for _ in truths]
    matrices, wrong, right = _confusion_matrices(
        truths.values(), guesses.values(), classes, checks + more_checks, inputs, engine
    )
    return Multioutput(dict(zip(truths, matrices, strict=True)), wrong, right)


def _confusion_matrices(
    truths: Iterable[Any],
    guesses: Iterable[Any],
    classes: Sequence[ClassList],
    checks: list[Decoder],
    inputs: Inputs,
    engine: Engine | None,
) -> tuple[list[ConfusionMatrix], float, float]:
    """Return each output's matrix, and the mass of the rows with any error and with none."""
    label = [
        ClassLabels(column, known, "label") for column, known in zip(truths, classes, strict=True)
    ]
    predicted = [
        ClassLabels(column, known, "predicted")
        for column, known in zip(guesses, classes, strict=True)
    ]
    feed = Feed(inputs, label=label, predicted=predicted, lengths=checks)
    plan = partial(Cells, classes, weighted=feed.schema.weighted)
    outputs, wrong, right, _ = run(plan, feed, engine)
    were_named = classes[0].given is not None
    if not were_named:
        for names, matrix in outputs:
            class_doubts.refuse_foreign_predictions(names, matrix)
    ignored = Ignored(inputs.ignore).values
    matrices = [
        ConfusionMatrix(matrix, names, feed.counts, ignored, were_named=were_named)
        for names, matrix in outputs
    ]
    return matrices, wrong, right


def _flat_slices(by: Any, scores: Any) -> Any:
    """Flatten slice columns that have the shape of one class's maps."""
    if by is None:
        return None
    columns = named_columns(by, "by", None).items()
    one_class = np.broadcast_to(0, (scores.shape[0], *scores.shape[2:]))
    return {name: flattened(one_class, c)[1] if is_image(c) else c for name, c in columns}
