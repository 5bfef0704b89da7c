"""Read binary labels and scores once, into whichever reducers an entry point needs."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from fastroc._text import listing
from fastroc.api.arguments import named_columns
from fastroc.api.lineage import model_lineage
from fastroc.api.slicing import sliced_inputs
from fastroc.columns.decoders import Decoder, Scores
from fastroc.columns.ids import Ids
from fastroc.columns.slices import SliceKey
from fastroc.columns.tensors import flattened, is_image, refuse_class_axis
from fastroc.errors import InputError
from fastroc.folds.metrics import curve_metric
from fastroc.readers.feed import Feed
from fastroc.readers.inputs import Inputs
from fastroc.reducers.combining import Both
from fastroc.reducers.groups import GroupMean, Groups
from fastroc.reducers.sliced import Part, run_sliced
from fastroc.reducers.tallies import Tallies
from fastroc.results.decisions.rule_set import RuleSet
from fastroc.results.evaluation import Evaluation
from fastroc.results.grouped import GroupDetails, GroupedAuc, grouped_of
from fastroc.results.rows.kept import KeptRows
from fastroc.results.rows.queries import SliceRows
from fastroc.runtime.collector import making_results
from fastroc.runtime.config import Engine
from fastroc.runtime.job import Job
from fastroc.storage.records import SavedCurve
from fastroc.tally.tally import Tally

_FLAGS = "\0flags"  # A rule set's decisions are scored as one more model.


class Scoring:
    """Named models on the same rows, overall and `by` slices. Each method reads the input."""

    def __init__(
        self, label: Any, models: Mapping[str, Any], by: Any, inputs: Inputs, engine: Engine | None
    ) -> None:
        self._image = None  # The labels, if each row of the input is more than one element.
        if is_image(label) and all(map(is_image, models.values())):
            refuse_class_axis(label, "fastroc.multiclass")
            self._image = label
            inputs = inputs._replace(
                weight=self._flat(inputs.weight),
                value=self._flat(inputs.value),
                cluster=self._flat(inputs.cluster),
            )
            if by is not None:
                by = {name: self._flat(c) for name, c in named_columns(by, "by", None).items()}
            label = self._flat(label)
            models = {name: self._flat(column) for name, column in models.items()}
        self._models, self._by = list(models), by
        self._inputs, self._engine = inputs, engine
        self._labels = inputs.binary_labels(label)
        # An error names a column by itself, but arrays must be told apart by their model.
        has_arrays = len(models) > 1 and inputs.data is None
        self._scores = [
            Scores(column, f"score {name!r}" if has_arrays else "score")
            for name, column in models.items()
        ]
        self._slice_names: list[str] = []
        self._rules: RuleSet | None = None
        self._keys: Sequence[Decoder] = ()

    def apply_rules(self, rules: RuleSet, score: Any) -> None:
        """Have the curves come with what a rule set of slices flags of a column of scores."""
        if self._inputs.data is not None:
            by = list(rules.by)
        elif set(rules.by) <= (given := named_columns(self._by, "by", None)).keys():
            by = [given[name] for name in rules.by]
        else:
            raise InputError(
                f"The rules go by {listing(rules.by)}. Give those columns in by=, by name, or give "
                "all the columns as data=."
            )
        flags = rules.flags_of(self._flat(score), by)
        self._rules, self._keys = rules, flags.keys
        self._models.append(_FLAGS)
        self._scores.append(flags)

    def curves(self, *, paired: bool = False, metrics: Sequence[str] | None = None) -> Evaluation:
        """Return every model's curves. If they are to be `paired`, they keep their rows.

        `metrics` has all that they will be tested on, if that is known. The AUC redraws no rows.
        """
        is_exact = metrics is not None and all(curve_metric(name).auc_times for name in metrics)
        with self._feed(redrawn=paired and not is_exact) as feed:
            parts = run_sliced(partial(Tallies, feed.schema), feed, self._engine, keeps_rows=paired)
        with making_results(len(parts)):
            return self._evaluation(feed, parts)

    def grouped(self, group: Any, weighting: str) -> GroupedAuc:
        """Return the grouped AUC of one model, with its table."""
        ids = Ids(self._flat(group), "group")
        with self._feed(ids=ids) as feed:
            plan = partial(Groups, feed.schema, weighting, keep=True)
            parts = run_sliced(plan, feed, self._engine)
        return self._grouped(parts, weighting, ids, feed)[self._models[0]]

    def curves_and_groups(self, group: Any, weighting: str, *, paired: bool) -> Evaluation:
        """Return every model's curves, with its grouped AUC but no table of groups."""
        ids = Ids(self._flat(group), "group")
        with self._feed(ids=ids, redrawn=paired) as feed:
            groups = partial(Groups, feed.schema, weighting, keep=False)
            plan = partial(Both, partial(Tallies, feed.schema), groups)
            parts = run_sliced(plan, feed, self._engine, keeps_rows=paired)
        curves = self._evaluation(feed, _picked(parts, 0))
        curves.grouped = self._grouped(_picked(parts, 1), weighting, ids, feed)
        return curves

    def _flat(self, column: Any) -> Any:
        """Flatten a column as the labels were, if they are images."""
        return column if self._image is None else flattened(self._image, column)[1]

    @contextlib.contextmanager
    def _feed(self, **more: Any) -> Iterator[Feed]:
        with sliced_inputs(self._by, self._inputs, self._engine) as sliced:
            self._slice_names = sliced.names
            yield Feed(
                sliced.inputs,
                by=sliced.columns,
                label=self._labels,
                key=self._keys,
                score=self._scores,
                **more,
            )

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
            key: KeptRows(SliceRows(part.rows, part.state, ids, part.space))
            for key, part in parts.items()
            if part.rows is not None and part.space is not None
        }
        evaluation = Evaluation.of_curves(curves, self._slice_names, kept)
        evaluation.slice_paths = {
            name: feed.reader.paths.get(name, (name,)) for name in self._slice_names
        }
        if self._rules is None:
            return evaluation
        models = evaluation.select(self._models[:-1])
        models.flags = self._rules, evaluation.select([_FLAGS])
        return models

    def _grouped(
        self,
        parts: Mapping[SliceKey, Part[tuple[list[GroupMean], Job]]],
        weighting: str,
        ids: Ids,
        feed: Feed,
    ) -> dict[str, GroupedAuc]:
        means = _picked(parts, 0)
        _, job = parts[()].state
        details = GroupDetails((), ids.learnt, feed.schema.weighted, job)
        return {
            name: grouped_of(_picked(means, k), self._slice_names, weighting, details)
            for k, name in enumerate(self._models)
            if name != _FLAGS
        }


def _picked(parts: Mapping[SliceKey, Part[Any]], index: int) -> dict[SliceKey, Part[Any]]:
    """Keep one item of each part's state."""
    return {key: part._replace(state=part.state[index]) for key, part in parts.items()}
