"""The bootstrap, against one that redraws every row."""

import contextlib
import math
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from scipy import stats

import fastroc as fr
from fastroc.columns.order import ScoreOrder
from fastroc.folds import steps
from fastroc.folds.metrics import CURVE_METRICS, curve_metric
from fastroc.folds.replicates import Curves
from tests.helpers import layouts, rows, sample, shrunk

NAMES = [name.replace("<rate>", "0.4") for name in CURVE_METRICS[:-2]]
NAMES = [name for name in NAMES if not (curve_metric(name).not_redrawn or "value" in name)]
NAMES += ["f1@threshold=0.5", "lift@top=30%"]
quietly = pytest.mark.filterwarnings("ignore::fastroc.errors.UndefinedMetricWarning")


@quietly
@given(rows())
def test_metrics_of_many_curves_at_once_are_those_of_one(data):
    curve = fr.curve(data.labels, data.scores)
    curves = Curves.of(steps.coarse(curve.tally).mass[None])
    for name in NAMES:
        if replicated := curve_metric(name).replicated:
            with np.errstate(all="ignore"):
                (value,) = replicated(curves).values
            assert value == pytest.approx(curve.metric(name), abs=1e-12, nan_ok=True), name


@given(rows(), layouts)
def test_steps_hold_the_rows_in_their_ranges(data, layout):
    weights = np.ones(len(data.labels)) if data.weights is None else data.weights
    with layout, mock.patch.multiple(steps, EVERY_SCORE=0, _GROWTH=2):
        found = steps.coarse(fr.curve(data.labels, data.scores, weight=data.weights).tally)
    at = found.keys.searchsorted(ScoreOrder(data.scores.dtype).keys(data.scores)).clip(
        max=len(found.keys) - 1
    )
    for k, in_class in enumerate([data.labels == 1, data.labels == 0]):
        for power, sums in ((1, found.mass), (2, found.squares)):
            expected = np.bincount(at[in_class], weights[in_class] ** power, len(found.keys))
            assert sums[k] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(("count", "weighted"), [(400, False), (20_000, False), (5000, True)])
def test_intervals_are_those_of_redrawing_every_row(count, weighted):
    random = np.random.default_rng(1)
    labels = random.random(count) < 0.3
    scores, weights = labels + random.normal(size=count), 1 + weighted * random.random(count)
    curve = fr.curve(labels, scores, weight=weights if weighted else None)
    drawn = (
        fr.curve(labels, scores, weight=weights * random.poisson(1, count)) for _ in range(400)
    )
    values = np.array([[one.metric(name) for name in NAMES] for one in drawn])
    for name, redrawn in zip(NAMES, values.T, strict=True):
        interval, error = curve.bootstrap(name), redrawn.std()
        # The ends of 400 and of 1,000 replicates differ by about 0.16 standard errors.
        ends = np.quantile(redrawn, [0.025, 0.975])
        assert interval.high == pytest.approx(ends[1], abs=0.6 * error), name
        if name.startswith(("ks", "hull_auc", "max_f1", "recall@precision", "precision@recall")):
            assert interval.low < ends[0] + 0.6 * error, name  # A maximum's is made lower.
        else:
            assert interval.low == pytest.approx(ends[0], abs=0.6 * error), name
        assert interval.std_error == pytest.approx(error, rel=0.15), name


def test_a_nearly_perfect_model_keeps_its_few_errors():
    labels = np.arange(200_000) >= 100_000
    labels[99_950:100_050] = np.random.default_rng(0).random(100) < 0.5
    curve = fr.curve(labels, np.arange(200_000))
    drawn, exact = curve.bootstrap("auc"), curve.auc_interval()
    assert drawn.std_error == pytest.approx(exact.std_error, rel=0.1)
    assert drawn.low < drawn.estimate < drawn.high < 1


def test_a_rate_at_a_threshold_is_binomial():
    curve = fr.curve(np.ones(10**5, bool), np.arange(10**5))
    interval = curve.bootstrap("recall@threshold=70000", replicates=4000)
    ends = np.array(stats.binom.interval(0.95, 10**5, 0.3)) / 10**5
    assert [interval.low, interval.high] == pytest.approx(ends, abs=2e-4)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("count", "digits"), [(600, 2), (9000, 4)])
def test_a_seed_fixes_the_bootstrap_on_any_threads_and_layout(count, digits, weighted):
    labels, scores, _ = sample(count, digits=digits)
    weights = np.where(np.arange(count) % 7, 0.1, 0.7) if weighted else None
    found = []
    for threads, layout in (
        (1, contextlib.nullcontext()),
        (3, shrunk(batch=count // 12, slab=count // 20, spill=True)),
    ):
        with layout:
            curve = fr.curve(labels, scores, weight=weights, engine=fr.Engine(threads=threads))
            intervals = [curve.bootstrap(name, replicates=40, seed=5) for name in NAMES]
        found.append([end for one in intervals for end in (one.low, one.high)])
        assert [one.estimate for one in intervals] == [curve.metric(name) for name in NAMES]
    assert found[0] == pytest.approx(found[1], abs=1e-13 if weighted else 1e-15)
    assert curve.bootstrap("auc", replicates=40, seed=6).low != intervals[0].low


def test_undefined_replicates_are_dropped_and_counted():
    curve = fr.curve([1] + [0] * 50, np.arange(51) % 7)
    for name in ("auc", "max_f1", "eer"):
        interval = curve.bootstrap(name, replicates=2000)
        assert interval.replicates + interval.dropped == 2000
        assert interval.dropped / 2000 == pytest.approx(math.exp(-1), abs=0.03)
