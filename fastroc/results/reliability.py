"""The ranges of scores in which a model's chances are surely off."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastroc._types import Array
from fastroc.folds import calibration
from fastroc.folds.evidence import NoInterval
from fastroc.folds.intervals import share_interval
from fastroc.folds.matrix_metrics import matrix_metric
from fastroc.folds.thresholds import Split
from fastroc.results.curve import Curve
from fastroc.results.rows.clustered import Flagging, point_interval
from fastroc.results.rows.kept import prefetch
from fastroc.tally.tally import effective_rows, heaviest_rows

_BINS = 10
ODDS_MARGIN = 1.1  # Odds that are off by a smaller factor are not worth a finding.


class Miscalibrated(NamedTuple):
    """Neighbouring bins: their scores' range, the mean chance given, and the share of positives."""

    low: float
    high: float
    chance: float
    share: float


def miscalibrated(curve: Curve, level: float) -> Iterator[Miscalibrated]:
    """Judge each bin of the reliability diagram, at a level that they share."""
    tally = curve.tally
    edges, positives, mass, scores = calibration.binned(tally, _BINS, "uniform")
    predicted = calibration.predicted_positives(tally, mass, scores)
    lows, highs = _intervals(curve, edges, positives, mass, 1 - (1 - level) / _BINS)
    with np.errstate(all="ignore"):
        odds = predicted / (mass - predicted)
        is_over = odds > ODDS_MARGIN * highs / (1 - highs)
        is_under = ODDS_MARGIN * odds < lows / (1 - lows)
    signs = np.select([is_over, is_under], [1, -1])
    for sign, run in itertools.groupby(np.flatnonzero(mass), signs.__getitem__):
        if sign:
            bins = list(run)
            low, high = sorted([edges[bins[0]], edges[bins[-1] + 1]])
            total = mass[bins].sum()
            yield Miscalibrated(
                low, high, predicted[bins].sum() / total, positives[bins].sum() / total
            )


def _intervals(curve: Curve, edges: Array, positives: Array, mass: Array, level: float) -> Array:
    """Return the two ends of each bin's share of positives, or NaN where it has none."""
    tally, share, rows = curve.tally, matrix_metric("precision"), curve.clusters
    # What a unit of each class's mass adds to the sum of the squared weights.
    per_tp, per_fp = np.divide([tally.positives, tally.negatives], effective_rows(tally))
    cuts = [*edges[:-1].tolist(), None]
    if rows:
        prefetch((rows.kept, Flagging(rows, cut).query(share)) for cut in cuts)
    ends = np.full((2, len(mass)), np.nan)
    for k in np.flatnonzero(mass):
        tp, fp = positives[k], max(mass[k] - positives[k], 0)
        split = Split((tp, fp, 0, 0), (tp * per_tp, fp * per_fp, 0, 0), None, heaviest_rows(tally))
        try:
            if rows:  # A bin is what one threshold flags and the next does not.
                flaggings = [Flagging(rows, cuts[k]), Flagging(rows, cuts[k + 1], -1)]
                found = point_interval(flaggings, share, split, level)
            else:
                found = share_interval(share, split, level)
        except NoInterval:
            continue
        ends[:, k] = found.low, found.high
    return ends
