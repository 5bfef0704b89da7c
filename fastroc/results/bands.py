"""Pointwise confidence bands around ROC and precision-recall curves."""

import math

import numpy as np

from fastroc._types import Array
from fastroc.folds import binomial
from fastroc.folds.bands import band_metric
from fastroc.folds.bootstrap import redrawn, undrawn
from fastroc.folds.intervals import skewed_interval
from fastroc.folds.steps import coarse, with_runs_joined
from fastroc.results.curve import Curve
from fastroc.results.rows.queries import BandReplicates
from fastroc.tally.tally import effective_rows

_REPLICATES = 256
_PLACES = 60


def band(curve: Curve, kind: str, level: float) -> tuple[Array, Array, Array]:
    """Return rates along a "roc" or "pr" curve, and the two ends of its height at each.

    It leaves out the rates that are too near 0 or 1 for these rows to resolve.
    """
    tally, tail = curve.tally, (1 - level) / 2
    positives, negatives = effective_rows(tally)
    least = min(binomial.unseen(negatives if kind == "roc" else positives, tail), 0.5)
    places = np.union1d(np.geomspace(least, 0.5, _PLACES), np.linspace(least, 1 - least, _PLACES))
    metric, steps = band_metric(kind, places), with_runs_joined(coarse(tally))
    (heights,) = undrawn(tally, metric, steps).values
    if (rows := curve.clusters) is None:
        units, replicates = math.inf, redrawn(tally, metric, 0, steps, _REPLICATES)
    else:
        units = rows.kept.units().groups
        replicates = rows.kept.ask(BandReplicates(rows.model, kind, places=tuple(places)))
    ends = [
        skewed_interval(height, variance, level, units=units)
        for height, variance in zip(heights, np.nanvar(replicates.values, axis=0), strict=True)
    ]
    # As in any share, rows that were never drawn keep it from being certain.
    counted = positives * (np.ones(len(places)) if kind == "roc" else places)
    unseen = np.array([binomial.unseen(count, tail) for count in counted])
    lows, highs = np.array([(end.low, end.high) for end in ends]).T
    return (
        places,
        np.minimum(lows, heights * (1 - unseen)),
        np.maximum(highs, heights + unseen * (1 - heights)) if kind == "roc" else highs,
    )
