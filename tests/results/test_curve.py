import csv
import math
from fractions import Fraction

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastroc as fr
from tests.helpers import layouts, rows, sample, score_values, shrunk
from tests.oracle import Oracle, integral, upper_hull

EXACT_WEIGHTS = (0, 0.25, 1, 3)


@given(rows(weights=EXACT_WEIGHTS), layouts, st.sampled_from(["0.1", "0.25", "0.5", "0.9"]))
def test_areas_and_hull_match_the_definition(data, layout, text):
    oracle, limit = Oracle(*data), Fraction(text)
    with layout:
        curve = fr.curve(*data[:2], weight=data.weights)
    assert [(v.tp, v.fp) for v in curve.hull().vertices] == oracle.hull()
    assert all(oracle.at(v.threshold) == (v.tp, v.fp) for v in curve.hull().vertices[1:])
    left = oracle.area_left_of(limit)
    crossing = next(k for k, (x, y) in enumerate(oracle.rates()) if x + y >= 1)
    (x0, y0), (x1, y1) = oracle.rates()[crossing - 1 : crossing + 1]
    expected = {
        "hull_auc": integral(upper_hull(oracle.rates()), 1),
        "gini": 2 * oracle.auc() - 1,
        "ks": max(abs(y - x) for x, y in oracle.rates()),
        "eer": x0 + (x1 - x0) * (1 - x0 - y0) / (x1 - x0 + y1 - y0),
        "max_f1": max(2 * tp / (tp + fp + oracle.positives) for tp, fp in oracle.points),
        f"partial_auc@fpr={text}": left,
        f"standardized_auc@fpr={text}": (1 + (left - limit**2 / 2) / (limit - limit**2 / 2)) / 2,
        f"recall@fpr={text}": max(y for x, y in oracle.rates() if x <= limit),
        f"fpr@recall={text}": min(x for x, y in oracle.rates() if y >= limit),
        f"precision@recall={text}": max(
            tp / (tp + fp) for tp, fp in oracle.points if tp >= limit * oracle.positives
        ),
    }
    for name, value in expected.items():
        assert curve.metric(name) == pytest.approx(float(value), abs=1e-14), name
    assert curve.partial_auc(min_tpr=float(text)) == pytest.approx(
        float(oracle.area_above(limit)), abs=1e-14
    )


@given(
    rows(weights=EXACT_WEIGHTS),
    layouts,
    score_values("f8") | score_values("i8") | score_values("u8"),
)
def test_at_compares_exactly_and_its_rule_agrees(data, layout, threshold):
    oracle = Oracle(*data)
    with layout:
        curve = fr.curve(*data[:2], weight=data.weights)
    for cut in (threshold, *oracle.thresholds[:3]):
        point = curve.at(cut)
        assert (point.tp, point.fp) == oracle.at(cut)
        assert point.rule.predict(data.scores).tolist() == [s >= cut for s in data.scores.tolist()]


def test_a_threshold_is_rounded_to_the_scores_type():
    curve = fr.curve([1, 0], np.array([0.7, 0.1], "f4"))
    assert curve.at(0.7).tp == 1  # Though float32(0.7) is a little less than 0.7.
    assert curve.best().threshold == float(np.float32(0.7))


def test_roc_and_pr_arrays():
    curve = fr.curve([1, 0, 1, 0], np.array([0.9, 0.5, 0.5, 0.1]))
    roc, pr, counts = curve.roc(), curve.pr(), curve.counts()
    assert roc.to_arrow().to_pydict() == {
        "fpr": [0, 0, 0.5, 1],
        "tpr": [0, 0.5, 1, 1],
        "thresholds": [math.inf, 0.9, 0.5, 0.1],
    }
    assert (pr.precision.tolist(), pr.recall.tolist()) == ([1, 2 / 3, 0.5], [0.5, 1, 1])
    assert (counts.fn.tolist(), counts.tn.tolist(), counts.tp.dtype) == ([1, 0, 0], [2, 1, 0], "i8")
    assert not roc.fpr.flags.writeable
    assert math.isnan(fr.curve([1, 0], [math.inf, 0]).roc().thresholds[0])


def distance_to_line(points, line):
    starts, steps = line[:-1], np.diff(line, axis=0)
    along = ((points[:, None] - starts) * steps).sum(2) / np.maximum((steps**2).sum(1), 1e-300)
    nearest = starts + along.clip(0, 1)[..., None] * steps
    return np.linalg.norm(points[:, None] - nearest, axis=2).min(1).max()


@pytest.mark.parametrize("tolerance", [0.2, 0.02, 0.005])
@pytest.mark.parametrize("slab", [8, 5000])
@pytest.mark.parametrize(
    ("method", "axes"), [("roc", ("fpr", "tpr")), ("pr", ("recall", "precision"))]
)
def test_tolerance_keeps_true_points_within_the_bound(tolerance, slab, method, axes):
    with shrunk(batch=1000, slab=slab):
        curve = fr.curve(*sample(4000)[:2])
    full, thin = (
        np.c_[
            *(getattr(getattr(curve, method)(tolerance=t), name) for name in (*axes, "thresholds"))
        ]
        for t in (None, tolerance)
    )
    assert set(map(tuple, thin)) < set(map(tuple, full)) and len(thin) < 8 / tolerance
    assert np.array_equal(thin[[0, -1]], full[[0, -1]])
    assert distance_to_line(full[:, :2], thin[:, :2]) <= tolerance


def test_write_table_streams_exact_thresholds(tmp_path):
    with shrunk(spill=True):
        curve = fr.curve(*sample(100)[:2])
    counts = curve.counts()
    curve.write_table(tmp_path / "a.parquet")
    curve.write_table(tmp_path / "a.csv")
    table = pq.read_table(tmp_path / "a.parquet").to_pydict()
    assert (table["threshold"], table["tn"]) == (counts.thresholds.tolist(), counts.tn.tolist())
    assert table["precision"] == curve.pr().precision.tolist()
    lines = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert {name: [float(line[name]) for line in lines] for name in table} == table
    for path in ("a.txt", "absent/a.csv"):
        with pytest.raises(fr.InputError, match=path[-5:]):
            curve.write_table(tmp_path / path)


@pytest.mark.parametrize(
    "name", ["auc", "average_precision", "ks", "eer", "hull_auc", "recall@fpr=0.1", "max_f1"]
)
def test_an_undefined_metric_is_nan_with_one_warning(name):
    with pytest.warns(fr.UndefinedMetricWarning, match="no positives") as caught:
        assert math.isnan(fr.curve([0, 0], [0.1, 0.2]).metric(name))
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("scale", [1e-80, 0.1, 7, 1e80])
def test_scaling_the_weights_changes_no_rate_and_no_interval(scale):
    labels, scores, weights = sample(500, digits=2)
    plain, scaled = (fr.curve(labels, scores, weight=weights * k) for k in (1, scale))
    for ask in (
        lambda c: [c.auc(), c.average_precision(), *c.hull().fpr],
        lambda c: [c.best("mcc").threshold, c.best("recall", max_fpr=0.25).threshold],
        lambda c: [c.auc_interval().low, c.bootstrap("auc", replicates=20).low],
    ):
        assert ask(scaled) == pytest.approx(ask(plain), abs=1e-12)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda c: c.metric("aucc"), "Did you mean 'auc'.*hull_auc"),
        (lambda c: c.metric("f1"), "f1@threshold=0.5"),
        (lambda c: c.metric("recall@fpr=2"), "from 0 to 1"),
        (lambda c: c.best("f0"), "youden"),
        (lambda c: c.best(max_fpr=1.5), "max_fpr"),
        (lambda c: c.at(math.nan), "threshold"),
        (lambda c: c.partial_auc(), "exactly one"),
        (lambda c: c.partial_auc(max_fpr=0), "empty"),
        (lambda c: c.roc(tolerance=-1), "tolerance"),
        (lambda c: c.cheapest(cost_fp=-1), "cost_fp"),
        (lambda c: c.cheapest(cost_fn=math.inf), "cost_fn"),
        (lambda c: c.cheapest(cost_fp=0, cost_fn=0), "both zero"),
        (lambda c: c.cheapest(prevalence=1), "prevalence"),
        (lambda c: c.auc_interval(95), "level"),
        (lambda c: c.bootstrap("auc", replicates=0), "replicates"),
    ],
)
def test_bad_arguments(ask, message):
    with pytest.raises(fr.InputError, match=message):
        ask(fr.curve([0, 1], [0.2, 0.7]))
