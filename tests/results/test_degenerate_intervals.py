"""Intervals of samples with little variation, at the ends of a metric's range, and on ties."""

import math

import numpy as np
import pytest
from scipy import stats

import fastroc as fr
from fastroc.folds import evidence
from fastroc.results.bands import band
from tests.results import tied

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ROWS = 400
LABELS = np.arange(ROWS) % 4 == 0
NOISE = np.random.default_rng(0).random(ROWS)
DESIGNS = {
    "plain": {},
    "weighted": {"weight": NOISE[::-1] + 0.5},
    "clustered": {"cluster": np.arange(ROWS) // 8},
}
each_design = pytest.mark.parametrize("given", DESIGNS.values(), ids=DESIGNS)


def ends(curve, name):
    found = curve.to_dict([name], level=0.95)
    return found[f"{name}_low"], found[f"{name}_high"]


@each_design
@pytest.mark.parametrize("is_reversed", [False, True])
def test_an_interval_holds_only_values_that_the_metric_can_take(given, is_reversed):
    spans = {
        "hull_auc": (0.5, 1),
        "partial_auc@fpr=0.1": (0, 0.1),
        "standardized_auc@fpr=0.1": (0.9 / 1.9, 1),
        "balanced_accuracy@threshold=0.5": (0, 1),
        "corner_distance@threshold=0.5": (0, math.sqrt(2)),
        "brier": (0, 1),
    }
    for errors in ([0], [0, 1, 4]):
        is_high = LABELS ^ is_reversed ^ np.isin(np.arange(ROWS), errors)
        curve = fr.curve(LABELS, abs(is_high - NOISE / 1000), **given)
        for name, (least, most) in spans.items():
            low, high = ends(curve, name)
            assert least - 1e-15 <= low <= curve.metric(name) <= high <= most, name


def unseen(rows):
    return stats.beta.isf(0.025, 1, rows)  # Clopper and Pearson's bound after no hits.


@each_design
@pytest.mark.parametrize("threshold", [-1, 2])
def test_a_threshold_that_flags_every_row_or_none_is_not_certain(given, threshold):
    curve = fr.curve(LABELS, NOISE, **given)
    positives, negatives = unseen(100), unseen(300)
    # One rate has room to move towards a better model, and the other towards a worse.
    gain, loss = (positives, negatives) if threshold > 1 else (negatives, positives)
    expected = {
        "youden": (-loss, gain),
        "balanced_accuracy": ((1 - loss) / 2, (1 + gain) / 2),
        "corner_distance": (1 - gain, math.hypot(1, loss)),
    }
    if threshold < 0:
        expected["lift"] = (1 - loss) / (1 - loss / 4), 1 / (1 - gain * 3 / 4)
    for name, (least, most) in expected.items():
        low, high = ends(curve, f"{name}@threshold={threshold}")
        if given:  # Uneven weights and clusters are worth fewer rows.
            assert low < least and most < high, name
        else:
            assert (low, high) == pytest.approx((least, most)), name


@each_design
def test_a_constant_score_is_not_certain(given):
    curve = fr.curve(LABELS, np.full(ROWS, 0.5), **given)
    low, high = ends(curve, "auc")
    assert low < 0.5 - unseen(101) / 2 and 0.5 + unseen(101) / 2 < high
    assert (curve.auc_interval().low, curve.auc_interval().high) == (low, high)
    assert ends(curve, "gini") == pytest.approx((2 * low - 1, 2 * high - 1))
    for name in "eer", "partial_auc@fpr=0.1", "average_precision":
        low, high = ends(curve, name)
        assert low < curve.metric(name) - 1e-3 and curve.metric(name) + 1e-3 < high, name
    places, lows, highs = band(curve, "roc", 0.95)
    assert np.all(lows <= places * (1 - unseen(101)))
    assert np.all(highs >= places + unseen(101) * (1 - places))


def test_rows_with_one_loss_are_not_certain():
    assert ends(fr.curve(LABELS, ~LABELS), "brier") == pytest.approx((1 - unseen(ROWS), 1))
    assert ends(fr.curve(LABELS, LABELS), "brier") == pytest.approx((0, unseen(ROWS)))
    low, high = ends(fr.curve(LABELS, np.full(ROWS, 0.5)), "log_loss")
    assert low == pytest.approx(math.log(2) * (1 - unseen(ROWS))) and high > math.log(2) + 0.1
    found = fr.curve(LABELS, ~LABELS, **DESIGNS["clustered"]).to_dict(["brier"], level=0.95)
    assert found["brier_low"] is None
    assert "the same in every cluster" in found["undefined"]["brier_low"]


def test_a_few_errors_in_clusters_allow_for_whole_clusters_more():
    flags = LABELS ^ (np.arange(ROWS) == 0)
    _, high = ends(fr.curve(LABELS, flags, **DESIGNS["clustered"]), "brier")
    assert high == pytest.approx(1 / ROWS + unseen(50), rel=0.2)  # Clusters are counted roughly.


def test_a_loss_that_differs_alike_in_every_row_has_no_test():
    scores = {"new": np.where(LABELS, 0.9, 0.1), "old": np.where(LABELS, 0.7, 0.3)}
    result = fr.evaluate(LABELS, scores, baseline="old")
    for row in result.differences(["log_loss", "brier"]).to_pylist():
        assert "no variance" in row["undefined"]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("rows, digits", [(12, 15), (5000, 15), (100, 2), (5000, 2)])
def test_an_ordinary_auc_interval_makes_no_search_for_ties(monkeypatch, rows, digits, weighted):
    monkeypatch.delattr(evidence, "_seen_shares")
    labels, random = np.arange(rows) % 6 == 0, np.random.default_rng(1)
    scores = (random.random(rows) + labels / 2).round(digits)
    curve = fr.curve(labels, scores, weight=random.random(rows) if weighted else None)
    assert curve.auc_interval().low < curve.auc()


@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize("case", tied.CASES)
def test_intervals_on_heavy_ties_cover_the_truth(case, clustered):
    covered, refused = tied.coverage(case, 100, clustered=clustered)
    assert covered >= 0.92 and refused <= 0.15
