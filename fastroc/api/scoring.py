"""Read binary labels and scores once, into whichever reducers an entry point or a command needs."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from fastroc.api.columns import named_columns
from fastroc.columns.decoders import Scores, Values
from fastroc.columns.ids import Ids
from fastroc.columns.labels import BinaryLabels
from fastroc.columns.slices import SliceKey
from fastroc.folds import arguments
from fastroc.folds.metrics import WEIGHTINGS
from fastroc.readers.feed import Feed
from fastroc.reducers.combining import Both
from fastroc.reducers.groups import GroupMean, Groups
from fastroc.reducers.pairs import Pairs
from fastroc.reducers.sliced import Part, run_sliced
from fastroc.reducers.tallies import Tallies
from fastroc.results.comparison import Comparison, comparison_of
from fastroc.results.curve_state import Description
from fastroc.results.evaluation import Evaluation, evaluation_of
from fastroc.results.grouped import GroupDetails, GroupedAuc, grouped_of
from fastroc.runtime.config import Engine
from fastroc.runtime.job import Job
from fastroc.tally.tally import Tally


class Scoring:
    """Named models on the same rows, overall and `by` slices. Each method reads the input."""

    def __init__(
        self,
        label: Any,
        models: Mapping[str, Any],
        by: Any = None,
        *,
        data: Any = None,
        weight: Any = None,
        value: Any = None,
        positive: Any = None,
        rest: bool = False,
        ignore: Any = None,
        lower: bool = False,
        missing: str = "raise",
        engine: Engine | None = None,
    ) -> None:
        slices = {} if by is None else named_columns(by, "by", data)
        self._models, self._by, self._engine = list(models), list(map(str, slices)), engine
        self._labels = BinaryLabels(label, positive, rest)
        several = len(models) > 1 and data is None
        scores = [
            Scores(c, f"score {name!r}" if several else "score") for name, c in models.items()
        ]
        columns: Any = {"label": self._labels, "score": scores, "lower": lower, "ignore": ignore}
        columns["value"] = None if value is None else Values(value)
        self._feed = partial(
            Feed, data, missing, weight=weight, by=list(slices.values()), **columns
        )

    def curves(self) -> Evaluation:
        """Return every model's curves."""
        feed = self._feed()
        return self._evaluation(run_sliced(partial(Tallies, feed.schema), feed, self._engine))

    def paired(
        self, cluster: Any, level: float, names: Sequence[str], *, in_slices: bool = True
    ) -> tuple[Evaluation, Comparison]:
        """Return the curves of two models, and their paired test, in which they have `names`."""
        level = arguments.proportion("level", level)
        feed = self._feed(ids=None if cluster is None else Ids(cluster, "cluster"))
        plan = partial(Pairs, feed.schema, clustered=cluster is not None)
        if in_slices:
            parts = run_sliced(plan, feed, self._engine)
            curves = self._evaluation(_states(parts, lambda paired: paired.tallies))
            return curves, comparison_of(parts, self._by, names, level)
        mixed = run_sliced(plan, feed, self._engine, each=partial(Tallies, feed.schema))
        whole = mixed[()]
        curves = self._evaluation({**mixed, (): whole._replace(state=whole.state.tallies)})
        return curves, comparison_of({(): whole}, (), names, level)

    def grouped(self, group: Any, weighting: str) -> GroupedAuc:
        """Return the grouped AUC of one model, with its table."""
        arguments.choice("weighting", weighting, tuple(WEIGHTINGS))
        feed = self._feed(ids=(ids := Ids(group, "group")))
        parts = run_sliced(partial(Groups, feed.schema, weighting, keep=True), feed, self._engine)
        return self._grouped(parts, weighting, ids, feed)[0]

    def curves_and_groups(self, group: Any, weighting: str) -> tuple[Evaluation, list[GroupedAuc]]:
        """Return every model's curves, and its grouped AUC without a table."""
        feed = self._feed(ids=(ids := Ids(group, "group")))
        plans = partial(Tallies, feed.schema), partial(Groups, feed.schema, weighting, keep=False)
        parts = run_sliced(partial(Both, *plans), feed, self._engine)
        curves, groups = (_states(parts, operator.itemgetter(k)) for k in (0, 1))
        return self._evaluation(curves), self._grouped(groups, weighting, ids, feed)

    def _evaluation(self, parts: Mapping[SliceKey, Part[list[Tally]]]) -> Evaluation:
        curves = {
            key: {
                name: (tally, Description(name, self._labels.positive, *part[1:]))
                for name, tally in zip(self._models, part.state, strict=True)
            }
            for key, part in parts.items()
        }
        return evaluation_of(curves, self._by)

    def _grouped(
        self,
        parts: Mapping[SliceKey, Part[tuple[list[GroupMean], Job]]],
        weighting: str,
        ids: Ids,
        feed: Feed,
    ) -> list[GroupedAuc]:
        details = GroupDetails((), ids.learnt, feed.schema.weighted, parts[()].state[1])
        return [
            grouped_of(_states(parts, lambda state, k=k: state[0][k]), self._by, weighting, details)
            for k in range(len(self._models))
        ]


def _states(
    parts: Mapping[SliceKey, Part[Any]], pick: Callable[..., Any]
) -> dict[SliceKey, Part[Any]]:
    return {key: part._replace(state=pick(part.state)) for key, part in parts.items()}
