"""How a scan slices a column: by quantiles, by period or by value."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastroc._types import Array
from fastroc.columns import bins
from fastroc.columns.batch import padded
from fastroc.columns.scanned import ReadingsMet, hashes, numbers_in
from fastroc.columns.slices import check_count
from fastroc.columns.text.spellings import typed
from fastroc.folds import thresholds, top
from fastroc.kernels.groups import find_hashes
from fastroc.reducers.scanning import MOST_VALUES, Counted
from fastroc.tally.tally import Tally

_FEW_NUMBERS = 20  # A column with no more has a slice for each.
_DECILES = 10
_SLOTS = 1 << 15  # Of a hash table, so large that collisions are rare.
_IN_CACHE = 1 << 17  # Rows.
_MOST_PERIODS = 40  # Times get the shortest period that gives at most this many slices.


class Rest:
    """The name of the slice that has all of a column's rarer values."""


class ByEdges(NamedTuple):
    """Slices of numbers. The last of the `names` is that of null."""

    names: list[Any]
    edges: list[Any]
    is_text: bool
    dtype: np.dtype[Any]
    suffix: str = ""  # After the column's name: its unit, or its period as `by=` takes it.

    def slice_indices(self, words: Array) -> Array:
        """Return each row's slice."""
        blocks = np.split(words, range(_IN_CACHE, len(words), _IN_CACHE))
        return np.concatenate([self._block_indices(block) for block in blocks])

    def _block_indices(self, words: Array) -> Array:
        values = numbers_in(words, is_text=self.is_text, dtype=self.dtype)
        numbers = bins.bin_numbers(values, self.edges)
        numbers[np.isnan(values)] = len(self.edges) + 1
        return numbers


class ByValue(NamedTuple):
    """Slices of text. The `names` are those of some `hashes`, and then that of all the others."""

    names: list[Any]
    hashes: Array
    suffix: str = ""

    def slice_indices(self, words: Array) -> Array:
        """Return each row's slice."""
        numbers = np.empty(len(words), np.uint8)
        find_hashes(self.hashes, words, np.zeros(_SLOTS, np.uint8), numbers)
        return numbers


Slicer = ByEdges | ByValue


def choose_slicer(
    learnt: ReadingsMet, commonest: Sequence[Counted], distribution: Callable[[], Tally]
) -> Slicer:
    """Choose a column's slices. `distribution` tallies its numbers, if they are needed."""
    is_measured = len(learnt.readings) == 1 and "text" not in learnt.readings
    if not is_measured or (learnt.is_text and len(commonest) <= _FEW_NUMBERS):
        slicer = _by_value(learnt, commonest)
        has_twins = len(set(slicer.names)) < len(slicer.names)  # As 7 and 7.0 are.
        if not (is_measured and has_twins):
            return slicer
    binning, form = learnt.binning, (learnt.is_text, learnt.float_type)
    if binning in bins.PERIODS or "hour" in learnt.readings:
        names, edges, period = _periods(_distinct(distribution()), binning)
        return ByEdges([*names, None], edges, *form, "" if binning else f":{period}")
    (reading,) = learnt.readings
    unit = "" if reading == "number" else f" ({reading})"
    if binning and not binning.startswith("q"):
        edges = bins.edges_in(binning)
    elif (tally := distribution()).offsets[-1] > _FEW_NUMBERS or binning:
        edges = quantile_edges(tally, int(binning[1:]) if binning else _DECILES, learnt)
    else:
        values = [bins.plain_number(value) for value in _distinct(tally)]
        is_boolean = learnt.dtypes == {np.dtype(bool)}
        shown = map(bool, values) if is_boolean else values
        return ByEdges([*shown, None], values[1:], *form, unit)
    return ByEdges([*bins.bin_names(edges), None], edges, *form, unit)


def quantile_edges(tally: Tally, count: int, learnt: ReadingsMet) -> list[Any]:
    """Return the inner edges of `count` bins that share a `Distribution` equally.

    A value that fills a bin by itself, as 0 often does, is parted from the values above it.
    """
    if not (rows := int(tally.negatives)):
        return []
    starts = Counter(_keys_at(tally, [rows * k // count + 1 for k in range(count)]))
    crowded = tally.order.scores([key for key, times in starts.items() if times > 1])
    _, reached = thresholds.counts_at(tally, crowded.tolist())
    after = _keys_at(tally, [int(last) + 1 for last in reached if last < rows])
    keys = sorted({*starts, *after})[1:]
    return list(map(bins.plain_number, tally.order.scores(keys).astype(learnt.float_type)))


def _keys_at(tally: Tally, ranks: list[int]) -> list[int]:
    return [cut.key for cut in top.cuts(tally, ranks)]


def _distinct(tally: Tally) -> Array:
    return tally.order.scores(np.concatenate(tally.fold(_keys)))


def _keys(points: Any) -> Array:
    return np.array(points.keys)


def _periods(numbers: Array, given: str | None) -> tuple[list[str], list[Any], str]:
    """Return the names and edges of periods, from the distinct ones or else from the hours."""
    from fastroc.columns.times.periods import of_hours, period_names

    whole = numbers.astype(np.int64)
    are_dates = not (whole % 24).any()
    choices = [period for period in bins.PERIODS if period != "hour" or not are_dates]
    for period in [given] if given else choices:
        starts, firsts = np.unique(whole if given else of_hours(whole, period), return_index=True)
        if len(starts) <= _MOST_PERIODS:
            break
    check_count(len(starts))
    return period_names(starts.tolist(), period), numbers[firsts[1:]].tolist(), period


def _by_value(learnt: ReadingsMet, commonest: Sequence[Counted]) -> ByValue:
    """Give each common value a slice. Values that tie at the cut-off go with the rarer ones."""
    least = commonest[-1].rows if len(commonest) > MOST_VALUES else 0
    rows = [np.array([text.words], np.uint64) for text in commonest if text.rows > least]
    if not rows:
        return ByValue([None, Rest], np.zeros(1, np.uint64))
    words = np.concatenate(padded(rows))
    names = learnt.to_arrow(words).to_pylist()
    names = typed([str(name) for name in names]) if learnt.textual else names
    return ByValue([None, *names, Rest], np.append(np.uint64(0), hashes(words)))
