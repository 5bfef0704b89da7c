"""Read binary labels and scores once, into whichever reducers an entry point needs."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import attrgetter, itemgetter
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
from fastroc.reducers.pairs import Pairs
from fastroc.reducers.sliced import Part, run_sliced
from fastroc.reducers.tallies import Tallies
from fastroc.results.comparison import Comparison, comparison_of
from fastroc.results.evaluation import Evaluation
from fastroc.results.grouped import GroupDetails, GroupedAuc, grouped_of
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

    def curves(self) -> Evaluation:
        """Return every model's curves."""
        feed = self._feed()
        return self._evaluation(feed, run_sliced(partial(Tallies, feed.schema), feed, self._engine))

    def paired(
        self, cluster: Any, level: float, names: Sequence[str]
    ) -> tuple[Evaluation, Comparison]:
        """Return the curves of two models, and their paired test, in which they have `names`."""
        level = arguments.proportion("level", level)
        feed = self._feed(ids=None if cluster is None else Ids(cluster, "cluster"))
        parts = run_sliced(
            partial(Pairs, feed.schema, clustered=cluster is not None), feed, self._engine
        )
        curves = self._evaluation(feed, _picked(parts, attrgetter("tallies")))
        return curves, comparison_of(parts, self._by, names, level)

    def curves_and_test(self, level: float) -> Evaluation:
        """Return the curves of two models, with their paired test on all the rows only."""
        level, feed = arguments.proportion("level", level), self._feed()
        plan = partial(Pairs, feed.schema, clustered=False)
        parts = run_sliced(plan, feed, self._engine, each=partial(Tallies, feed.schema))
        whole = {(): parts[()]}
        curves = self._evaluation(feed, parts | _picked(whole, attrgetter("tallies")))
        curves.comparison = comparison_of(whole, (), self._models, level)
        return curves

    def grouped(self, group: Any, weighting: str) -> GroupedAuc:
        """Return the grouped AUC of one model, with its table."""
        arguments.choice("weighting", weighting, tuple(WEIGHTINGS))
        ids = Ids(group, "group")
        feed = self._feed(ids=ids)
        parts = run_sliced(partial(Groups, feed.schema, weighting, keep=True), feed, self._engine)
        return self._grouped(parts, weighting, ids, feed)[self._models[0]]

    def curves_and_groups(self, group: Any, weighting: str) -> Evaluation:
        """Return every model's curves, with its grouped AUC but no table of groups."""
        ids = Ids(group, "group")
        feed = self._feed(ids=ids)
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
        return Evaluation.of_curves(curves, self._by)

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
    return {key: Part(pick(part.state), part.counts) for key, part in parts.items()}
