"""Scores as probabilities and as a ranking: `Isotonic`, and the tables of bins and of gains."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastroc.columns.order import ScoreOrder
from fastroc.errors import InputError
from fastroc.folds import arguments, calibration, hull, top
from fastroc.folds.curve_metric import probabilities
from fastroc.readers.new_scores import checked_scores
from fastroc.results.arrays import Columns
from fastroc.tally.tally import Tally

_MOST_BINS = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class Isotonic(Columns):
    """The monotone map from score to probability that fits best: a step function.

    A score gets the probability of the first threshold that flags it, or else the last one.
    """

    thresholds: NDArray[Any]
    probabilities: NDArray[np.float64]
    lower: bool = False

    def predict(self, scores: Any) -> NDArray[np.float64]:
        """Return the probability of each of some scores, or of one, in their own shape."""
        columns, shape = checked_scores({None: scores})
        values = columns[None]
        order = ScoreOrder(values.dtype, self.lower)
        ends = [order.last_flagged(threshold) for threshold in self.thresholds[:-1].tolist()]
        keys = np.array([key for key in ends if key is not None], order.key_type)
        steps = keys.searchsorted(order.keys(values)) + (len(ends) - len(keys))
        return self.probabilities[steps].reshape(shape)[()]


def isotonic_of(tally: Tally) -> Isotonic:
    """Pooling adjacent violators gives the segments of the convex hull."""
    tp, fp, keys = hull.vertices(_with_rows(tally))
    gained, lost = np.diff(np.array([tp, fp], np.float64))
    return Isotonic(tally.order.scores(keys), gained / (gained + lost), tally.order.lower)


def calibration_columns(tally: Tally, bins: int, strategy: str) -> dict[str, Any]:
    """Return the columns of `Curve.calibration`."""
    arguments.choice("strategy", strategy, ("quantile", "uniform"))
    if strategy == "uniform" and (reason := probabilities(_with_rows(tally))):
        raise InputError(f'Uniform bins need probabilities, but {reason}. Use strategy="quantile".')
    edges, positives, mass, scores = calibration.binned(_with_rows(tally), _count(bins), strategy)
    (low, high), used = np.sort([edges[:-1], edges[1:]], axis=0), mass > 0
    columns = {"low": low[used], "high": high[used], "mass": mass[used]}
    columns["mass"] = columns["mass"].astype(np.float64 if tally.weighted else np.int64)
    means = {"mean_score": scores, "positive_rate": positives}
    return columns | {name: sums[used] / mass[used] for name, sums in means.items()}


def gains_columns(tally: Tally, bins: int) -> dict[str, Any]:
    """Return the columns of `Curve.gains`."""
    mass = Fraction(_with_rows(tally).positives + tally.negatives)
    count = _count(bins)
    cuts = top.cuts(tally, [mass * k / count for k in range(1, count + 1)])
    shares = np.arange(1, count + 1) / count
    tp = np.array([float(cut.tp) for cut in cuts])
    recall = tp / (tally.positives or math.nan)
    return {
        "share": shares,
        "threshold": tally.order.scores([cut.key for cut in cuts]),
        "tp": tp,
        "precision": np.array([float(cut.tp / (cut.tp + cut.fp)) for cut in cuts]),
        "recall": recall,
        "lift": recall / shares,
    }


def _count(bins: Any) -> int:
    if (count := arguments.whole("bins", bins, 1)) > _MOST_BINS:
        raise InputError(f"bins must be at most {_MOST_BINS:,}. For every score, use counts().")
    return count


def _with_rows(tally: Tally) -> Tally:
    if not tally.slabs:
        raise InputError("This curve has no rows with any weight. Check the weights, or the slice.")
    return tally
