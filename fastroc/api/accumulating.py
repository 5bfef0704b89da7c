"""What the accumulators share: checks that span batches, resetting, and checkpoints."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from fastroc.columns.batch import Batch, Schema
from fastroc.columns.counts import RowCounts
from fastroc.columns.labels.binary import LabelsMet, positive_label
from fastroc.columns.labels.ignored import Ignored
from fastroc.columns.numeric import ScoreTypes
from fastroc.columns.text.spellings import python_value
from fastroc.errors import InputError
from fastroc.readers.inputs import Inputs
from fastroc.runtime.config import Engine
from fastroc.runtime.incremental import Incremental
from fastroc.runtime.job import LARGEST, Workspace, checked_engine
from fastroc.runtime.reducer import Reducer
from fastroc.storage import migrations
from fastroc.tally.counting import looks_tied

_T = TypeVar("_T", bound=Reducer[Any])


class Accumulating(Generic[_T]):
    """A reducer held open. A subclass checks its batches, and says how its reducer is saved.

    `settings` are the subclass's own, as plain values that a checkpoint can hold.
    """

    def __init__(self, inputs: Inputs, engine: Engine | None, **settings: Any) -> None:
        inputs.drops_missing()  # Refuse a wrong value now, not at the first batch.
        self._engine = checked_engine(engine)
        if self._engine.dask is not None:
            raise InputError(
                "An accumulator takes its batches in this process, not on Dask. Use an engine "
                "without dask=; to use several machines, merge an accumulator from each."
            )
        self._positive = positive_label(inputs.positive, inputs.rest)
        self._inputs = inputs._replace(
            positive=python_value(inputs.positive),
            ignore=Ignored(inputs.ignore).to_plain(),
            lower=bool(inputs.lower),
        )
        self._settings = settings
        self._lock = threading.Lock()
        self.reset()

    @property
    def row_counts(self) -> RowCounts:
        """The rows that have been used and dropped so far."""
        return RowCounts(*self._state.counts)

    def reset(self) -> None:
        """Forget every batch, as at the start of an epoch. Earlier results do not change."""
        with self._lock:
            self._labels, self._types, self._updates = LabelsMet(), ScoreTypes(), 0
            self._state = Incremental(self._directed_plan(), self._engine, _will_shrink)

    def result(self) -> Any:
        """Return the result of the rows so far."""
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            reducer = self._state.reducer()
            rows, dropped = self._state.counts
            return {
                "format": migrations.CHECKPOINT_FORMAT,
                "engine": self._engine,
                "options": self._inputs.given() | self._settings,
                "rows": rows,
                "dropped": dropped,
                "labels": self._labels.to_plain(),
                "score_types": sorted(dtype.name for dtype in self._types.dtypes),
                "wide_integer": self._types.wide_integer,
                "reduced": None if reducer is None else self._saved(reducer),
                "attributes": {k: v for k, v in vars(self).items() if k not in _BASE_ATTRIBUTES},
            }

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = migrations.checkpoint(state)
        settings = dict(state["options"])
        inputs = Inputs(**{name: settings.pop(name) for name in Inputs._fields if name in settings})
        Accumulating.__init__(self, inputs, state["engine"], **settings)
        vars(self).update(state["attributes"])
        self._labels = LabelsMet.from_plain(state["labels"])
        self._types = ScoreTypes(
            frozenset(map(np.dtype, state["score_types"])), state["wide_integer"]
        )
        restored = partial(self._restored, state["reduced"]) if state["reduced"] else None
        self._state.restore(restored, state["rows"], state["dropped"])

    def __repr__(self) -> str:
        rows, dropped = self._state.counts
        return f"{type(self).__name__}({rows:,} rows, {dropped:,} dropped)"

    def _take(self, batch: Batch | None, dropped: int, labels: LabelsMet | None = None) -> None:
        """Take in a batch that has passed its own checks, with the labels that are now known."""
        if batch is not None:
            self._types = self._types.admit(batch["score", 0])
        if labels is not None:
            self._labels = labels
        self._updates += 1
        self._state.add(batch, dropped)

    def _finished(self) -> tuple[Any, RowCounts]:
        """Return the reducer's state, and what became of the rows."""
        with self._lock:
            reducer = self._state.reducer()
            if reducer is None:
                raise InputError("There are no rows to score yet. Call update first.")
            return reducer.finish(), self.row_counts

    def _directed_plan(self) -> Callable[[Schema, Workspace], _T]:
        """As `_plan`, with `lower` put in the schema, which a batch does not say."""
        plan, lower = self._plan(), self._inputs.lower
        return lambda schema, space: plan(schema._replace(lower=lower), space)

    def _plan(self) -> Callable[[Schema, Workspace], _T]:
        raise NotImplementedError

    def _saved(self, reducer: _T) -> dict[str, Any]:
        raise NotImplementedError

    def _restored(self, saved: dict[str, Any], space: Workspace) -> _T:
        raise NotImplementedError


def _will_shrink(batch: Batch) -> bool:
    return looks_tied(batch["score", 0].reshape(-1), LARGEST.probe_rows)


# Any other attribute is a subclass's, and is pickled as it is.
_BASE_ATTRIBUTES = {
    "_engine",
    "_positive",
    "_inputs",
    "_settings",
    "_lock",
    "_labels",
    "_types",
    "_updates",
    "_state",
}
