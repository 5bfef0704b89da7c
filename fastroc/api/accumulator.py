"""The accumulators: results from batches that arrive one at a time."""

import numbers
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastroc._public import stored
from fastroc.api.accumulating import Accumulating
from fastroc.api.arguments import class_feed, label_matrix, score_decoders, truth_decoder
from fastroc.api.class_doubts import refuse_numbers_as_text
from fastroc.columns.batch import Batch, Schema
from fastroc.columns.categories import ClassList
from fastroc.columns.clean_arrays import clean_rows
from fastroc.columns.decoders import Decoder, Scores
from fastroc.columns.labels.ignored import Ignored
from fastroc.columns.tensors import by_class, flattened, refuse_class_axis
from fastroc.errors import InputError
from fastroc.readers.feed import Feed
from fastroc.readers.inputs import Inputs
from fastroc.reducers.by_column import as_matrix
from fastroc.reducers.classes import Classes, check_softmax, checked_peaks, refuse_logits
from fastroc.reducers.labels import Labels
from fastroc.reducers.tallies import Tallies
from fastroc.results.classes.multiclass import Multiclass
from fastroc.results.classes.multilabel import Multilabel
from fastroc.results.curve import Curve
from fastroc.runtime.config import Engine
from fastroc.runtime.job import Workspace
from fastroc.storage.checkpoints import from_plain, to_plain


@stored
class Accumulator(Accumulating[Tallies]):
    """Builds an exact curve batch by batch, within the engine's memory budget.

    With few distinct scores, its memory stays flat however many rows arrive. The arguments are
    as in `fastroc.curve`. Threads may share one, and it can be pickled with a checkpoint.
    """

    def __init__(
        self,
        *,
        positive: Any = None,
        rest: bool = False,
        ignore: Any = None,
        lower: bool = False,
        missing: str = "raise",
        engine: Engine | None = None,
        name: str = "score",
    ) -> None:
        inputs = Inputs(positive=positive, rest=rest, ignore=ignore, lower=lower, missing=missing)
        super().__init__(inputs, engine, name=str(name))

    def update(self, label: Any, score: Any, weight: Any = None) -> None:
        """Add a batch: arrays of any one shape. One that is rejected changes nothing.

        The arrays are copied, so they can be reused. A batch without weights weighs 1 a row.
        """
        if not self._updates:
            refuse_class_axis(label, "MulticlassAccumulator")
        label, score, weight = flattened(label, score, weight)
        with self._lock:
            pair = self._labels.integer_pair(self._positive)
            if pair and (batch := clean_rows(label, score, weight, *pair)):
                self._take(batch, 0)
                return
            labels = self._inputs.binary_labels(label)
            labels.learnt.merge(self._labels)
            feed = Feed(self._inputs._replace(weight=weight), label=labels, score=[Scores(score)])
            self._take(feed.whole(self._updates), feed.counts.dropped, labels.learnt.detached())

    def curve(self) -> Curve:
        """Return the curve of the rows so far. Later updates do not change it."""
        (tally,), counts = self._finished()
        return Curve(tally, self._settings["name"], self._positive, counts)

    def result(self) -> Curve:
        """Return `curve()`, under the name that every accumulator has."""
        return self.curve()

    def _plan(self) -> Callable[[Schema, Workspace], Tallies]:
        return Tallies

    def _saved(self, reducer: Tallies) -> dict[str, Any]:
        return to_plain(reducer.finish()[0])

    def _restored(self, saved: dict[str, Any], space: Workspace) -> Tallies:
        return Tallies.holding([from_plain(saved, space.job)], space)


class _PerClass(Accumulating[Any]):
    """These keep their rows, within the budget, since some answers need them."""

    def _feed(self, scores: list[Decoder], label: Decoder, weight: Any) -> Feed:
        return class_feed(scores, label, self._inputs._replace(weight=weight), copies=1)

    def _saved(self, reducer: Classes | Labels) -> dict[str, Any]:
        return reducer.saved()

    def _restored(self, saved: dict[str, Any], space: Workspace) -> Any:
        schema = Schema((np.dtype(saved["score_type"]),), saved["weighted"])
        reducer = self._directed_plan()(schema, space)
        reducer.restore(saved)
        return reducer


@stored
class MulticlassAccumulator(_PerClass):
    """Builds a `Multiclass` batch by batch. Other arguments are as in `Accumulator`.

    Args:
        classes: How many classes there are, or their names in the order of the scores.
        softmax: As in `fastroc.multiclass`, along the class axis.
    """

    def __init__(
        self,
        classes: int | Sequence[Any],
        *,
        softmax: bool | None = None,
        ignore: Any = None,
        lower: bool = False,
        missing: str = "raise",
        engine: Engine | None = None,
    ) -> None:
        check_softmax(softmax, lower)
        inputs = Inputs(ignore=ignore, lower=lower, missing=missing)
        softmax = None if softmax is None else bool(softmax)
        super().__init__(inputs, engine, classes=_class_names(classes, 2), softmax=softmax)

    def update(self, label: Any, scores: Any, weight: Any = None) -> None:
        """Add a batch. One that is rejected changes nothing.

        `scores` has the classes on axis 1, as in (N, C) or (B, C, H, W). `label` and `weight` have
        the other axes, as in (N,) or (B, H, W), or `label` is one-hot. Named columns are matched to
        the classes by name.
        """
        known = ClassList(self._settings["classes"])
        label, scores, weight = by_class(label, scores, weight, len(known), sets=False)
        truth = truth_decoder(label, known, None)
        feed = self._feed(score_decoders(scores, known, None, 2), truth, weight)
        batch = _one_matrix(feed.whole(0))
        softmax = self._settings["softmax"]
        if known.given == list(range(len(known))):
            refuse_numbers_as_text(known, "Give the classes as text, in the order of the scores.")
        if batch and softmax:
            checked_peaks(batch["score", 0])
        elif batch and softmax is None and not self._inputs.lower:
            refuse_logits(batch["score", 0])
        with self._lock:
            self._take(batch, feed.counts.dropped)

    def result(self) -> Multiclass:
        """Return the result of the rows so far. Later updates do not change it."""
        scores, counts = self._finished()
        return Multiclass(
            self._settings["classes"], scores, counts, None, Ignored(self._inputs.ignore).values
        )

    def _plan(self) -> Callable[[Schema, Workspace], Classes]:
        return partial(Classes, softmax=self._settings["softmax"], held_open=True)


@stored
class MultilabelAccumulator(_PerClass):
    """Builds a `Multilabel` batch by batch. Other arguments are as in `Accumulator`.

    Args:
        classes: How many labels there are, or their names in the order of the scores.
    """

    def __init__(
        self,
        classes: int | Sequence[Any],
        *,
        positive: Any = None,
        rest: bool = False,
        ignore: Any = None,
        lower: bool = False,
        missing: str = "raise",
        engine: Engine | None = None,
    ) -> None:
        inputs = Inputs(positive=positive, rest=rest, ignore=ignore, lower=lower, missing=missing)
        super().__init__(inputs, engine, classes=_class_names(classes, 1))

    def update(self, label: Any, scores: Any, weight: Any = None) -> None:
        """Add a batch. One that is rejected changes nothing.

        `label` and `scores` have the classes on axis 1, as in (N, C) or (B, C, H, W), and `weight`
        the other axes. `label` can also be a list of labels for each of N rows.
        """
        known = ClassList(self._settings["classes"])
        label = label_matrix(label, known)
        label, scores, weight = by_class(label, scores, weight, len(known), sets=True)
        sets = self._inputs.label_sets(label, known)
        with self._lock:
            sets.learnt.labels.merge(self._labels)
            feed = self._feed(score_decoders(scores, known, None, 1), sets, weight)
            batch = _one_matrix(feed.whole(self._updates))
            self._take(batch, feed.counts.dropped, sets.learnt.labels.detached())

    def result(self) -> Multilabel:
        """Return the result of the rows so far. Later updates do not change it."""
        scores, counts = self._finished()
        return Multilabel(self._settings["classes"], scores, counts, None, self._positive)

    def _plan(self) -> Callable[[Schema, Workspace], Labels]:
        return partial(Labels, held_open=True)


def _one_matrix(batch: Batch | None) -> Batch | None:
    """Join any separate score columns, so that batches of either form can be kept together."""
    if batch is None:
        return None
    rest = batch.without(*(("score", k) for k in range(len(batch.scores))))
    rest["score", 0] = as_matrix(batch.scores)
    return rest


def _class_names(classes: Any, least: int) -> list[Any]:
    if isinstance(classes, numbers.Integral):
        classes = range(int(classes)) if int(classes) > 0 else None
    names = ClassList(classes).given or []
    if len(names) < least:
        raise InputError(f"Give at least {least} classes. For a single score, use Accumulator.")
    return names
