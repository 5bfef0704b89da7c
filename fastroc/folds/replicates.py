"""Metrics of many redrawn curves at once. Each row of `tp` and `fp` is a curve, from the origin."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastroc._types import Array
from fastroc.folds.areas import standardized
from fastroc.folds.arguments import Limits, mass_of
from fastroc.folds.matrix_metrics import MatrixMetric, matrix_metric
from fastroc.folds.search import Objective


class Measured(NamedTuple):
    """Each curve's value and, for a metric that picks one, its point."""

    values: Array
    points: Array | None = None


def auc(tp: Array, fp: Array) -> Measured:
    """As `areas.auc`."""
    twice_area = np.einsum("ij,ij->i", np.diff(fp), tp[:, :-1] + tp[:, 1:])
    return Measured(np.minimum(twice_area / (2 * tp[:, -1] * fp[:, -1]), 1))


def best_value(tp: Array, fp: Array, name: str, **limits: Any) -> Measured:
    """As `thresholds.best_value`."""
    metric = replace(matrix_metric(name), by_value=None)  # Its steps have their value as mass.
    merit = Objective(metric, Limits(**limits), (tp[:, -1:], fp[:, -1:]), True).merit(tp, fp)
    merit = np.fmax(merit, -np.inf, out=merit)
    top = merit.max(axis=1)
    values = np.where((top > -np.inf) & (tp[:, -1] > 0), top, np.nan)
    return Measured(-values if metric.lower_is_better else values, merit.argmax(axis=1))


def at_top(tp: Array, fp: Array, metric: MatrixMetric, top: float | str) -> Measured:
    """As `top.value_at`."""
    mass = (tp[:, -1:] + fp[:, -1:]) * float(mass_of(top, 1)) if isinstance(top, str) else top
    shares = _shares_below(tp + fp, mass)
    hits, alarms = ((np.diff(running) * shares).sum(axis=1) for running in (tp, fp))
    values = metric.formula(hits, alarms, tp[:, -1] - hits, fp[:, -1] - alarms)
    values = np.copysign(np.sqrt(abs(values)), values) if metric.squared else values
    return Measured(values, (tp + fp < mass).sum(axis=1))


def ks(tp: Array, fp: Array) -> Measured:
    """As `thresholds.ks`."""
    gaps = abs(tp / tp[:, -1:] - fp / fp[:, -1:])
    return Measured(gaps.max(axis=1), gaps.argmax(axis=1))


def eer(tp: Array, fp: Array) -> Measured:
    """As `areas.eer`."""
    x, y = fp / fp[:, -1:], tp / tp[:, -1:]
    rates = (np.diff(x) * _shares_below(x + y, 1)).sum(axis=1)
    return Measured(np.where(tp[:, -1] > 0, rates, np.nan))


def partial_auc(tp: Array, fp: Array, max_fpr: float, *, standardize: bool = False) -> Measured:
    """As `areas.partial_auc`."""
    x, y = fp / fp[:, -1:], tp / tp[:, -1:]
    shares = _shares_below(x, max_fpr)
    area = (np.diff(x) * shares * (y[:, :-1] + np.diff(y) * shares / 2)).sum(axis=1)
    return Measured(standardized(area, max_fpr) if standardize else area)


def _shares_below(rising: Array, level: float | Array) -> Array:
    """Return how much of each step lies below a level."""
    shares: Array = np.fmin(np.fmax((level - rising[:, :-1]) / np.diff(rising), 0), 1)
    return shares
