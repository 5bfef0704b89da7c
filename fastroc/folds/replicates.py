"""Metrics of many redrawn curves at once."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastroc._types import Array
from fastroc.folds.areas import standardized
from fastroc.folds.arguments import Limits, mass_of
from fastroc.folds.matrix_metrics import MatrixMetric, matrix_metric
from fastroc.folds.search import Objective


class Curves(NamedTuple):
    """Each row of `tp` and `fp` is a curve, from the origin. All have the same steps.

    The `sample` that they were redrawn from is one more such curve. For a metric that reads
    scores, `chances` has each step's chance of a positive.
    """

    tp: Array
    fp: Array
    sample: "Curves | None" = None
    chances: Array | None = None

    @classmethod
    def of(cls, masses: Array, sample: "Curves | None" = None) -> "Curves":
        """Add up masses, which are by curve, class and step."""
        running = np.zeros((2, len(masses), masses.shape[2] + 1))
        np.cumsum(masses.swapaxes(0, 1), axis=2, out=running[:, :, 1:])
        return cls(running[0], running[1], sample)

    @property
    def seen(self) -> "Curves":
        """The sample. Curves that were not redrawn are their own."""
        return self if self.sample is None else self.sample

    @property
    def tpr(self) -> Array:
        """The true positive rates."""
        return self.tp / self.tp[:, -1:]

    @property
    def fpr(self) -> Array:
        """The false positive rates."""
        return self.fp / self.fp[:, -1:]

    @property
    def precision(self) -> Array:
        """The precisions, which are NaN where nothing is flagged."""
        precision: Array = self.tp / (self.tp + self.fp)
        return precision

    @property
    def prevalence(self) -> Array:
        """Each curve's share of positives."""
        prevalence: Array = self.tp[:, -1] / (self.tp[:, -1] + self.fp[:, -1])
        return prevalence

    def mean(self, of_positives: Array, of_negatives: Array) -> Array:
        """Return each curve's mean over its rows, given what a row counts in each step."""
        total = np.einsum("ij,j->i", np.diff(self.tp), of_positives)
        total += np.einsum("ij,j->i", np.diff(self.fp), of_negatives)
        return np.asarray(total / (self.tp[:, -1] + self.fp[:, -1]))

    def of_cells(self, metric: MatrixMetric, tp: Array, fp: Array) -> Array:
        """Return a matrix metric, given columns of what each curve flags."""
        values: Array = metric.formula(tp, fp, self.tp[:, -1:] - tp, self.fp[:, -1:] - fp)
        return np.copysign(np.sqrt(abs(values)), values) if metric.squared else values


class Measured(NamedTuple):
    """Each curve's value and, for a metric that picks one, its point.

    The best of many thresholds is lucky in the sample, and luckier in a replicate. So the lower
    end of such a metric's interval is a quantile of its `lows`.
    """

    values: Array
    points: Array | None = None
    lows: Array | None = None

    @classmethod
    def joined(cls, parts: Sequence["Measured"]) -> "Measured":
        """Put the curves of some parts end to end."""
        values, *others = zip(*parts, strict=True)
        rest = (None if arrays[0] is None else np.concatenate(arrays) for arrays in others)
        return cls(np.concatenate(values), *rest)


def auc(curves: Curves) -> Measured:
    """As `areas.auc`."""
    tp, fp = curves.tp, curves.fp
    twice_area = np.einsum("ij,ij->i", np.diff(fp), tp[:, :-1] + tp[:, 1:])
    return Measured(np.minimum(twice_area / (2 * tp[:, -1] * fp[:, -1]), 1))


def average_precision(curves: Curves) -> Measured:
    """As `areas.average_precision`."""
    tp, fp = curves.tp, curves.fp
    precision = tp[:, 1:] / np.maximum(tp[:, 1:] + fp[:, 1:], 1e-300)
    return Measured(np.einsum("ij,ij->i", np.diff(tp), precision) / tp[:, -1])


def log_loss(curves: Curves) -> Measured:
    """As `calibration.log_loss`."""
    assert curves.chances is not None
    return Measured(curves.mean(-np.log(curves.chances), -np.log1p(-curves.chances)))


def brier(curves: Curves) -> Measured:
    """As `calibration.brier`."""
    assert curves.chances is not None
    return Measured(curves.mean((1 - curves.chances) ** 2, curves.chances**2))


def normalized_entropy(curves: Curves) -> Measured:
    """As `calibration.normalized_entropy`."""
    share = curves.prevalence
    entropy = -share * np.log(share) - (1 - share) * np.log1p(-share)
    return Measured(log_loss(curves).values / entropy)


def calibration_ratio(curves: Curves) -> Measured:
    """As `calibration.calibration_ratio`."""
    assert curves.chances is not None
    return Measured(curves.mean(curves.chances, curves.chances) / curves.prevalence)


def best_value(curves: Curves, name: str, **limits: Any) -> Measured:
    """As `thresholds.best_value`."""
    tp, fp = curves.tp, curves.fp
    metric = replace(matrix_metric(name), by_value=None)  # Its steps have their value as mass.
    merit = Objective(metric, Limits(**limits), (tp[:, -1:], fp[:, -1:]), True).merit(tp, fp)
    merit = np.fmax(merit, -np.inf, out=merit)
    top = merit.max(axis=1)
    values = np.where((top > -np.inf) & (tp[:, -1] > 0), top, np.nan)
    return Measured(-values if metric.lower_is_better else values, merit.argmax(axis=1))


def max_f1(curves: Curves) -> Measured:
    """As `best_value`. Its lows are the sample's best, less the most that any F1 has gained."""
    drawn, seen = (c.of_cells(matrix_metric("f1"), c.tp, c.fp) for c in (curves, curves.seen))
    lows = seen.max() - (drawn - seen).max(axis=1)
    return best_value(curves, "f1")._replace(lows=lows)


def ks(curves: Curves) -> Measured:
    """As `thresholds.ks`. Its lows are the sample's, less the most that any gap has moved."""
    drawn, seen = (c.tpr - c.fpr for c in (curves, curves.seen))
    lows = abs(seen).max() - abs(drawn - seen).max(axis=1)
    return Measured(abs(drawn).max(axis=1), abs(drawn).argmax(axis=1), lows)


def precision_at_recall(curves: Curves, min_tpr: float) -> Measured:
    """As `best_value`. Its lows are the precision at the first point that has that recall."""
    first = (curves.tpr >= min_tpr).argmax(axis=1)
    lows = curves.precision[np.arange(len(first)), first]
    return best_value(curves, "precision", min_tpr=min_tpr)._replace(lows=lows)


def recall_at_precision(curves: Curves, min_precision: float) -> Measured:
    """As `best_value`. Its lows are the sample's, with every precision lowered to a band."""
    seen = curves.seen
    noise = 1 / np.sqrt(seen.tp + seen.fp)  # How a precision's error shrinks with depth.
    widths = np.fmax.reduce((curves.precision - seen.precision) / noise, axis=1, initial=0)
    is_within = seen.precision - widths[:, None] * noise >= min_precision
    lows = (seen.tpr * is_within).max(axis=1)
    return best_value(curves, "recall", min_precision=min_precision)._replace(lows=lows)


def at_top(curves: Curves, metric: MatrixMetric, top: float | str) -> Measured:
    """As `top.value_at`."""
    flagged = curves.tp + curves.fp
    mass = flagged[:, -1:] * float(mass_of(top, 1)) if isinstance(top, str) else top
    shares = _shares_below(flagged, mass)
    tp, fp = ((np.diff(c) * shares).sum(axis=1, keepdims=True) for c in (curves.tp, curves.fp))
    return Measured(curves.of_cells(metric, tp, fp)[:, 0], (flagged < mass).sum(axis=1))


def eer(curves: Curves) -> Measured:
    """As `areas.eer`."""
    x, y = curves.fpr, curves.tpr
    rates = (np.diff(x) * _shares_below(x + y, 1)).sum(axis=1)
    return Measured(np.where(curves.tp[:, -1] > 0, rates, np.nan))


def partial_auc(curves: Curves, max_fpr: float, *, standardize: bool = False) -> Measured:
    """As `areas.partial_auc`."""
    x, y = curves.fpr, curves.tpr
    shares = _shares_below(x, max_fpr)
    area = (np.diff(x) * shares * (y[:, :-1] + np.diff(y) * shares / 2)).sum(axis=1)
    return Measured(standardized(area, max_fpr) if standardize else area)


def _shares_below(rising: Array, level: float | Array) -> Array:
    """Return how much of each step lies below a level."""
    shares: Array = np.fmin(np.fmax((level - rising[:, :-1]) / np.diff(rising), 0), 1)
    return shares
