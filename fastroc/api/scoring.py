"""Read binary labels and scores once, into whichever reducers an entry point needs."""

from collections.abc import Callable, Mapping
from functools import partial
from operator import itemgetter
from typing import Any

from fastroc.api.arguments import named_columns
from fastroc.api.lineage import model_lineage
from fastroc.columns.decoders import Scores
from fastroc.columns.ids import Ids
from fastroc.columns.slices import SliceKey
from fastroc.folds import arguments
from fastroc.readers.feed import Feed
from fastroc.readers.inputs import Inputs
from fastroc.reducers.combining import Both
from fastroc.reducers.groups import WEIGHTINGS, GroupMean, Groups
from fastroc.reducers.sliced import Part, run_sliced
from fastroc.reducers.tallies import Tallies
from fastroc.results.evaluation import Evaluation
from fastroc.results.grouped import GroupDetails, GroupedAuc, grouped_of
from fastroc.results.rows.kept import Held, KeptRows
from fastroc.runtime.config import Engine
from fastroc.runtime.job import Job
from fastroc.storage.records import SavedCurve
from fastroc.tally.tally import Tally


class Scoring:
    """Named models on the same rows, overall and `by` slices. Each method reads the input."""

    def __init__(
        self, label: Any, models: Mapping[str, Any], by: Any, inputs: Inputs, engine: Engine | None
    ) -> None:
        slices = {} if by is None else named_columns(by, "by", inputs.data)
        self._models = list(models)
        self._by = list(map(str, slices))
        self._inputs, self._engine = inputs, engine
        self._labels = inputs.binary_labels(label)
        # An error names a column by itself, but arrays must be told apart by their model.
        has_arrays = len(models) > 1 and inputs.data is None
        self._scores = [
            Scores(column, f"score {name!r}" if has_arrays else "score")
            for name, column in models.items()
        ]
        self._feed = partial(
            Feed, inputs, by=list(slices.values()), label=self._labels, score=self._scores
        )

    def curves(self, *, paired: bool = False) -> Evaluation:
        """Return every model's curves. If they are to be `paired`, they keep their rows."""
        feed = self._feed(paired=paired)
        return self._evaluation(feed, run_sliced(partial(Tallies, feed.schema), feed, self._engine))

    def grouped(self, group: Any, weighting: str) -> GroupedAuc:
        """Return the grouped AUC of one model, with its table."""
        arguments.choice("weighting", weighting, tuple(WEIGHTINGS))
        ids = Ids(group, "group")
        feed = self._feed(ids=ids)
        parts = run_sliced(partial(Groups, feed.schema, weighting, keep=True), feed, self._engine)
        return self._grouped(parts, weighting, ids, feed)[self._models[0]]

    def curves_and_groups(self, group: Any, weighting: str, *, paired: bool) -> Evaluation:
        """Return every model's curves, with its grouped AUC but no table of groups."""
        ids = Ids(group, "group")
        feed = self._feed(ids=ids, paired=paired)
        plans = partial(Tallies, feed.schema), partial(Groups, feed.schema, weighting, keep=False)
        parts = run_sliced(partial(Both, *plans), feed, self._engine)
        curves = self._evaluation(feed, _picked(parts, itemgetter(0)))
        curves.grouped = self._grouped(_picked(parts, itemgetter(1)), weighting, ids, feed)
        return curves

    def _evaluation(self, feed: Feed, parts: Mapping[SliceKey, Part[list[Tally]]]) -> Evaluation:
        lineages = {
            name: model_lineage(feed, self._inputs, name, score)
            for name, score in zip(self._models, self._scores, strict=True)
        }
        curves = [
            SavedCurve(tally, name, self._labels.positive, part.counts, key, lineages[name])
            for key, part in parts.items()
            for name, tally in zip(self._models, part.state, strict=True)
        ]
        ids = None if feed.clusters is None else feed.clusters.learnt
        kept = {
            key: KeptRows(Held(part.rows, part.state, ids, part.space), is_clustered=bool(ids))
            for key, part in parts.items()
            if part.rows is not None and part.space is not None
        }
        return Evaluation.of_curves(curves, self._by, kept)

    def _grouped(
        self,
        parts: Mapping[SliceKey, Part[tuple[list[GroupMean], Job]]],
        weighting: str,
        ids: Ids,
        feed: Feed,
    ) -> dict[str, GroupedAuc]:
        means, (_, job) = _picked(parts, itemgetter(0)), parts[()].state
        details = GroupDetails((), ids.learnt, feed.schema.weighted, job)
        return {
            name: grouped_of(_picked(means, itemgetter(k)), self._by, weighting, details)
            for k, name in enumerate(self._models)
        }


def _picked(
    parts: Mapping[SliceKey, Part[Any]], pick: Callable[[Any], Any]
) -> dict[SliceKey, Part[Any]]:
    """Keep one piece of each part's state."""
    return {key: part._replace(state=pick(part.state)) for key, part in parts.items()}
