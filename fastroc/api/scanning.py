"""The entry point that looks for weak slices."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from fastroc._text import plural, slice_value
from fastroc._types import Array
from fastroc.api.arguments import name_of, named_columns, require_testable
from fastroc.columns.batch import Batch, Name
from fastroc.columns.counts import RowCounts
from fastroc.columns.decoders import Scores
from fastroc.columns.scanned import ScannedColumn
from fastroc.errors import InputError
from fastroc.folds import arguments
from fastroc.folds.metrics import curve_metric
from fastroc.readers.feed import Feed
from fastroc.readers.inputs import Inputs
from fastroc.reducers.scanning import Distribution, Scanned, Scanning
from fastroc.reducers.slicers import Rest, Slicer, choose_slicer
from fastroc.reducers.tallies import Tallies
from fastroc.results.curve import Curve
from fastroc.results.differences import paired_tests
from fastroc.results.ranking import is_small
from fastroc.results.rows.kept import KeptRows, ModelRows
from fastroc.results.rows.queries import SliceRows
from fastroc.results.scan import Scan, SliceTest, ranked
from fastroc.results.the_rest import TheRest
from fastroc.runtime.config import Engine
from fastroc.runtime.rows import Rows, without
from fastroc.runtime.run import run
from fastroc.runtime.shuffle import converting, each_reduced, reduced
from fastroc.runtime.spool import Spool
from fastroc.tally.tally import Tally


def scan(
    label: Any,
    score: Any,
    over: Any,
    *,
    baseline: Any = None,
    metric: str = "auc",
    cluster: Any = None,
    level: float = 0.95,
    min_positives: int = 0,
    data: Any = None,
    weight: Any = None,
    value: Any = None,
    positive: Any = None,
    rest: bool = False,
    ignore: Any = None,
    lower: bool = False,
    missing: str = "raise",
    engine: Engine | None = None,
) -> Scan:
    """Find the slices where a model is weak, in one read. Other arguments are as in `compare`.

    Args:
        over: Columns, each of which is tried by itself. Numbers with more than 20 values go into
            deciles, as do durations, and times into periods. Beyond the 200 commonest values, the
            rest are one slice. Bins and periods can also be asked for, as in `by`.
        baseline: Scores to compare with in each slice. Without them, a slice is compared with
            the other rows.
        level: With this confidence, no slice is called weak that is not, among all those tried.
        min_positives: Slices with fewer positive rows are listed, but not judged. Dropped rows do
            not count.
    """
    level = arguments.proportion("level", level)
    min_positives = arguments.whole("min_positives", min_positives, 0)
    require_testable(metric, value)
    inputs = Inputs(
        data=data,
        weight=weight,
        value=value,
        cluster=cluster,
        positive=positive,
        rest=rest,
        ignore=ignore,
        lower=lower,
        missing=missing,
    )
    columns = named_columns(over, "over", data)
    if baseline is None:
        _require_like_with_like(metric, score, columns.values())
    scores = [Scores(score)] if baseline is None else [Scores(score), Scores(baseline, "baseline")]
    decoders = [ScannedColumn(column) for column in columns.values()]
    labels = inputs.binary_labels(label)
    feed = Feed(inputs, redrawn=True, label=labels, score=scores, over=decoders)
    scanned = run(partial(Scanning, feed.schema, len(decoders)), feed, engine)
    slicing = _Slicing(feed, scanned, decoders)
    tests = slicing.tests(list(map(str, columns)), metric, level, min_positives)
    return Scan(
        ranked(list(tests)),
        name_of(score, "score"),
        None if baseline is None else name_of(baseline, "baseline"),
        metric,
        level,
        feed.counts,
        is_clustered=cluster is not None,
    )


def _require_like_with_like(name: str, score: Any, columns: Iterable[Any]) -> None:
    """Refuse a scan in which slices would differ from the other rows, whatever the model."""
    metric = curve_metric(name)
    if metric.depends_on_size:
        raise InputError(
            f"{name} flags as many rows in a small slice as among all the others, so the two "
            "cannot be compared. Give a share, as in @top=10%, or a baseline."
        )
    names = [column for column in columns if isinstance(column, str)]
    if not metric.reads_scores and isinstance(score, str) and score in names:
        raise InputError(
            "Within a narrow range of its own scores, every model ranks badly. Leave the scores "
            "out of the columns to scan, or use a metric such as calibration_ratio."
        )


class _Slicing:
    """Slices the rows that were kept, by one column at a time."""

    def __init__(self, feed: Feed, scanned: Scanned, decoders: Sequence[ScannedColumn]) -> None:
        whole = scanned.whole
        assert whole.rows is not None and whole.space is not None
        self._schema, self._rows, self._tallies = feed.schema, whole.rows, whole.state
        parts = whole.space.split(bins=1, work=1)
        self._bin_space, self._space = parts["bins"], parts["work"]
        self._ids = None if feed.clusters is None else feed.clusters.learnt
        self._columns: list[Name] = [("over", k) for k in range(len(decoders))]
        self._slicers = [
            choose_slicer(decoder.learnt, commonest, partial(self._distribution, k, decoder))
            for k, (decoder, commonest) in enumerate(zip(decoders, scanned.commonest, strict=True))
        ]

    def tests(
        self, names: Sequence[str], metric: str, level: float, min_positives: int
    ) -> Iterator[SliceTest]:
        """Test every slice."""
        the_rest = None
        if len(self._tallies) == 1:
            slicings = [
                (len(s.names), partial(_slice_indices, s, k)) for k, s in enumerate(self._slicers)
            ]
            the_rest = TheRest(self._kept(self._rows, self._tallies), metric, level, slicings)
        for k, (name, slicer) in enumerate(zip(names, self._slicers, strict=True)):
            slices = self._curves(k)
            firsts = {number: curves[0] for number, curves in slices.items()}
            if the_rest is None:
                tests = [test for (test,) in paired_tests(list(slices.values()), [metric], level)]
            else:
                tests = the_rest.tests(k, firsts)
            for (number, curve), test in zip(firsts.items(), tests, strict=True):
                if is_small(curve, min_positives):
                    test = test.untested(f"there are under {plural(min_positives, 'positive')}")
                shown = _slice_name(slicer.names[number])
                yield SliceTest(name + slicer.suffix, shown, curve.rows, curve.positives, test)
            del slices, firsts  # Their rows make room for those of the next column.

    def _distribution(self, k: int, decoder: ScannedColumn) -> Tally:
        plan = partial(Distribution, k, decoder.learnt.is_text, decoder.learnt.float_type)
        return reduced(plan, self._with_column(k), self._space)[0]

    def _with_column(self, k: int) -> Rows:
        """Return the rows without the other columns to scan."""
        return without([self._rows], self._columns[:k] + self._columns[k + 1 :])[0]

    def _curves(self, k: int) -> dict[int, list[Curve]]:
        """Return each model's curve in each slice of a column that has rows, by its number."""
        convert = converting(_binned, self._slicers[k], k)
        bins = reduced(Spool, self._with_column(k), self._bin_space, convert)
        scores = without(bins, ["cluster", "random_group"])
        found = each_reduced(partial(Tallies, self._schema), scores, self._space)
        curves = {}
        for number, (rows, tallies) in enumerate(zip(bins, found, strict=True)):
            if rows.count:
                kept, counts = self._kept(rows, tallies), RowCounts(rows.count)
                curves[number] = [
                    Curve(tally, "score", 1, counts, model_rows=ModelRows(kept, model))
                    for model, tally in enumerate(tallies)
                ]
        return curves

    def _kept(self, rows: Rows, tallies: Sequence[Tally]) -> KeptRows:
        return KeptRows(SliceRows(rows, tallies, self._ids, self._space))


def _slice_indices(slicer: Slicer, column: int, batch: Batch) -> Array:
    return slicer.slice_indices(batch["over", column])


def _binned(slicer: Slicer, column: int, batch: Batch) -> Batch:
    batch["bin"] = _slice_indices(slicer, column, batch)
    return batch.without(("over", column))


def _slice_name(value: Any) -> str:
    """The rarer values are pooled as (other), so a value that is spelt so gets quotes."""
    if value is Rest:
        return "(other)"
    return '"(other)"' if value == "(other)" else slice_value(value)
