"""Slices, grouped AUC, intervals and the paired test."""

import gc
import math
from statistics import NormalDist

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import fastroc as fr
from fastroc.folds.intervals import precision_interval
from tests.helpers import layouts, rows, sample, shrunk
from tests.oracle import Oracle, influences

SEEDS = st.integers(0, 2**32)
quietly = pytest.mark.filterwarnings("ignore::fastroc.errors.UndefinedMetricWarning")


def variance(influence, labels, weights, clusters):
    """Obuchowski's formula, which with a cluster per row is DeLong's."""
    ids = [np.unique(clusters[side & (weights > 0)]) for side in (labels, ~labels, labels | True)]
    a, b = (
        np.array([influence[side & (clusters == k)].sum() for k in ids[2]])
        for side in (labels, ~labels)
    )
    factors = [len(found) / (len(found) - 1) if len(found) > 1 else math.nan for found in ids]
    return np.dot(factors, [a @ a, b @ b, 2 * a @ b])


@quietly
@given(rows(), layouts, SEEDS, st.booleans())
def test_delong_and_the_paired_test_match_the_matrix_of_pairs(data, layout, seed, clustered):
    labels, scores, weights = data
    random, count = np.random.default_rng(seed), len(labels)
    baseline = random.normal(size=count).round(1)
    clusters = random.integers(0, 6, count) if clustered else np.arange(count)
    with layout:
        alone = fr.curve(labels, scores, weight=weights).auc_interval()
        paired = fr.compare(
            labels, scores, baseline, weight=weights, cluster=clusters if clustered else None
        )
    mass = np.ones(count) if weights is None else weights
    ours, theirs = influences(labels, scores, mass), influences(labels, baseline, mass)
    expected = (
        variance(ours, labels, mass, np.arange(count)),
        variance(ours - theirs, labels, mass, clusters),
    )
    found = alone.std_error**2, paired.difference.std_error**2
    assert found == pytest.approx(expected, abs=1e-12, nan_ok=True)
    gap = Oracle(*data).auc() - Oracle(labels, baseline, weights).auc()
    assert paired.difference.estimate == pytest.approx(float(gap), abs=1e-12)


@pytest.mark.parametrize("weighted", [False, True])
def test_identical_models_differ_by_zero(weighted):
    labels, scores, weights = sample(300_000, digits=5)
    result = fr.compare(
        labels, scores, scores.astype("f8"), weight=weights / 7 if weighted else None
    )
    assert (result.difference.estimate, result.z, result.p_value) == (0, 0, 1)


@quietly
@given(rows(), layouts, SEEDS, st.sampled_from(["rows", "uniform", "positives", "pairs"]))
def test_slices_and_groups_match_a_loop_over_them(data, layout, seed, weighting):
    labels, scores, weights = data
    names = [[-1, 2**62, 2**62 + 1, 0], ["", "a", "a\0", "a" * 30]][seed % 2]
    picks = np.random.default_rng(seed).choice(4, len(labels), p=[0.6, 0.2, 0.15, 0.05])
    ids = [names[k] for k in picks]
    with layout:
        grouped = fr.grouped_auc(labels, scores, ids, weight=weights, weighting=weighting)
        sliced = fr.evaluate(labels, {"m": scores}, by=ids, weight=weights)
    assert list(sliced.slices) == [(name,) for name in sorted(set(ids))]
    table, terms = {row["group"]: row for row in grouped.table().to_pylist()}, []
    for k in np.unique(picks):
        oracle = Oracle(*(None if column is None else column[picks == k] for column in data))
        p, n, curve = oracle.positives, oracle.negatives, sliced.slices[names[k],]["m"]
        assert curve.rows == table[names[k]]["rows"] == (picks == k).sum()
        if p and n:
            terms.append(
                (
                    oracle.auc(),
                    {"rows": p + n, "uniform": 1, "positives": p, "pairs": p * n}[weighting],
                )
            )
            assert [curve.auc(), table[names[k]]["auc"]] == pytest.approx(
                [float(oracle.auc())] * 2, abs=1e-12
            )
        else:
            assert table[names[k]]["auc"] is None and math.isnan(curve.auc())
    mean = float(sum(a * w for a, w in terms) / sum(w for _, w in terms)) if terms else math.nan
    assert grouped.value == pytest.approx(mean, abs=1e-12, nan_ok=True)
    assert (grouped.groups_used, grouped.groups_skipped) == (len(terms), len(table) - len(terms))


def test_the_table_has_null_slices_reasons_and_dropped_rows():
    by = {"country": ["DE", "DE", None, None, "US", "US"], "new": [True] * 6}
    result = fr.evaluate([1, 0, 0, 1, 1, 0], {"m": [3, 2, 3, 2, 1, None]}, by=by, missing="drop")
    with pytest.warns(fr.UndefinedMetricWarning, match="country=US") as caught:
        table = result.table(["auc"]).to_pydict()
    assert len(caught) == 1
    assert table["country"] == [None, "DE", "US", None]
    assert table["overall"] == [True, False, False, False]
    assert (table["auc"], table["dropped"]) == ([1 / 3, 1, None, 0], [1, 0, 1, 0])
    assert table["undefined"] == [None, None, "there are no negatives", None]


@pytest.mark.parametrize(
    "by", [np.arange(20_000), [np.arange(20_000) % 200, np.arange(20_000) // 200]]
)
def test_too_many_slices_point_to_grouped_auc(by):
    with pytest.raises(fr.InputError, match="10,000 slices.*grouped_auc"):
        fr.evaluate(*sample(20_000)[:2], by=by)


def test_average_precisions_error_matches_numerical_derivatives():
    labels, scores, weights = sample(80, digits=1)
    weights += 0.5
    base = metrics.average_precision_score(labels, scores, sample_weight=weights)
    nudged = (weights * (1 + 1e-6 * row) for row in np.eye(80))
    slopes = [
        (metrics.average_precision_score(labels, scores, sample_weight=w) - base) / 1e-6
        for w in nudged
    ]
    with shrunk(slab=2):
        interval = precision_interval(fr.curve(labels, scores, weight=weights).tally, 0.95)
    factor = labels.sum() / (labels.sum() - 1)
    assert interval.std_error**2 == pytest.approx(factor * np.square(slopes).sum(), rel=1e-4)


TRUE_AUC = NormalDist().cdf(1 / math.sqrt(2))


def binormal(random, count=500):
    labels = random.random(count) < 0.3
    return labels, labels + random.normal(size=count)


def plain(random):
    return fr.curve(*binormal(random)).auc_interval(), TRUE_AUC


def downsampled(random):
    """Rows with low scores are kept less often, and weigh more."""
    labels, scores = binormal(random, 1500)
    chance = np.where(scores < 0.3, 0.2, 0.8)
    kept = random.random(1500) < chance
    return fr.curve(labels[kept], scores[kept], weight=1 / chance[kept])


def weighted(random):
    return downsampled(random).auc_interval(), TRUE_AUC


def bootstrapped(random):
    return downsampled(random).bootstrap("auc", seed=int(random.integers(2**32))), TRUE_AUC


def precision(random):
    cuts = np.linspace(9, -8, 2000)
    tpr, fpr = (np.array([NormalDist(mean).cdf(-t) for t in cuts]) for mean in (-1, 0))
    truth = np.trapezoid(0.3 * tpr / (0.3 * tpr + 0.7 * fpr + 1e-300), tpr)
    return precision_interval(fr.curve(*binormal(random)).tally, 0.95), truth


def clustered(random, cluster=True):
    users = np.arange(80).repeat(8)
    labels = (random.random(80) < 0.4)[users]
    noise = [0.8 * random.normal(size=80)[users] + 0.6 * random.normal(size=640) for _ in range(2)]
    result = fr.compare(labels, labels + noise[0], noise[1], cluster=users if cluster else None)
    return result.difference, TRUE_AUC - 0.5


def coverage(trial, count=600):
    random = np.random.default_rng(0)
    return np.mean([i.low <= truth <= i.high for i, truth in (trial(random) for _ in range(count))])


def recall(random, count=500):
    interval = fr.curve(*binormal(random, count)).bootstrap("recall@fpr=0.1", replicates=400)
    return interval, NormalDist().cdf(1 + NormalDist().inv_cdf(0.1))


def recall_in_steps(random):
    return recall(random, 3000)


@pytest.mark.parametrize("trial", [plain, weighted, clustered, bootstrapped, precision, recall])
def test_95_percent_intervals_cover_the_truth_about_95_percent_of_the_time(trial):
    assert 0.925 <= coverage(trial) <= 0.975  # Three standard errors either way.


def test_intervals_from_coarse_steps_cover_too():
    assert coverage(recall_in_steps, 150) >= 0.9


def few_positives(random, count=5):
    labels = np.arange(500) < count
    return fr.curve(labels, labels + random.normal(size=500)).auc_interval(), TRUE_AUC


def test_ignored_clusters_break_an_interval_and_few_positives_do_not():
    assert coverage(lambda random: clustered(random, cluster=False), 200) < 0.75
    assert 0.93 < coverage(lambda random: few_positives(random, 20)) < 0.98


def test_a_few_positives_are_covered_since_no_interval_is_certain():
    assert coverage(few_positives) > 0.95


@pytest.mark.parametrize("type_", [pa.string(), pa.large_string(), pa.binary()])
def test_string_ids_of_every_length_stay_distinct(type_):
    names = ["", "\0", "\1", *("a" * k + end for k in range(1, 26) for end in ("", "\0", "b"))]
    ids = pa.array(["skipped", *names, *names], type_)[1:]
    labels = np.arange(len(ids)) < len(names)
    found = fr.grouped_auc(labels, labels * 1.0, ids).table()
    assert sorted(found.column(0).to_pylist()) == sorted(names)
    assert set(found["rows"].to_pylist()) == {2}


@pytest.mark.parametrize("spill", [False, True])
def test_small_ids_meet_again_in_batches_that_also_have_large_ones(spill):
    """Only some batches fit in 32-bit words. Cutting the others to that would merge ids."""
    random = np.random.default_rng(0)
    y, s, numbers = np.arange(600) // 30 % 2, random.random(600), np.arange(600) % 30
    numbers[:300] %= 10
    ids = np.array([*range(10), *range(2**32, 2**32 + 10), *range(-10, 0)])[numbers]
    with shrunk(batch=40, slab=9, spill=spill):
        table = fr.grouped_auc(y, s, ids, by=np.arange(600) // 60 % 2).table()
        found = fr.compare(y, s, s[::-1], cluster=ids, by=np.arange(600) // 60 % 2)
    assert table["group"].to_pylist() == sorted(set(ids))
    expected = [metrics.roc_auc_score(y[ids == k], s[ids == k]) for k in sorted(set(ids))]
    assert table["auc"].to_pylist() == pytest.approx(expected)
    assert found.z == pytest.approx(fr.compare(y, s, s[::-1], cluster=numbers).z)


@pytest.mark.parametrize("is_enabled", [True, False])
def test_many_slices_leave_the_garbage_collector_as_it_was(is_enabled):
    rows = np.arange(4000)
    (gc.enable if is_enabled else gc.disable)()
    try:
        assert len(fr.evaluate(rows % 2, rows, by=rows // 2).table()) == 2001
        assert gc.isenabled() == is_enabled
    finally:
        gc.enable()
