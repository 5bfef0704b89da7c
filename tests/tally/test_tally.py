"""Every way of building a tally gives the tally of the definition."""

import contextlib
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import fastroc as fr
from fastroc.columns.counts import RowCounts
from fastroc.columns.order import ScoreOrder
from fastroc.runtime.job import Job
from fastroc.tally.convert import ScoreRows, from_score_rows
from fastroc.tally.merging import Writer
from fastroc.tally.placements import ranks_within
from fastroc.tally.tally import Tally
from fastroc.tally.unsorted import Unsorted
from tests.helpers import layouts, needs_posix, rows, sample, shrunk
from tests.oracle import Oracle, upper_hull


def assert_is(curve, oracle, weighted):
    counts = curve.counts()
    assert counts.thresholds.tolist() == oracle.thresholds
    expected = np.array(oracle.points[1:], float)
    np.testing.assert_allclose(np.c_[counts.tp, counts.fp], expected, rtol=1e-13 * weighted)
    assert curve.auc() == pytest.approx(float(oracle.auc()), rel=0, abs=1e-12 * weighted)
    assert curve.average_precision() == pytest.approx(float(oracle.average_precision()), abs=1e-12)


@given(rows(), layouts, st.integers(1, 3), st.sampled_from(["plain", "strided", "swapped"]))
def test_curve_matches_the_definition(data, layout, threads, form):
    labels, scores, weights = data
    if form == "strided":
        labels, scores = labels.repeat(2)[::2], scores[::-1].copy()[::-1]
    elif form == "swapped":
        labels, scores = labels.astype(">i4"), scores.astype(scores.dtype.newbyteorder())
    before = scores.tobytes()
    engine = fr.Engine(threads=threads) if threads > 1 else None
    with layout:
        curve = fr.curve(labels, scores, weight=weights, engine=engine)
        assert_is(curve, Oracle(*data), weights is not None)
    assert (curve.rows, curve.counts().thresholds.dtype) == (len(labels), data.scores.dtype)
    assert scores.tobytes() == before


@given(rows(), layouts, st.lists(st.integers(0, 60), max_size=5))
def test_accumulated_and_merged_batches_match_the_definition(data, layout, cuts):
    with layout:
        accumulator, shards = fr.Accumulator(), []
        for part in np.split(np.arange(len(data.labels)), sorted(cuts)):
            batch = [None if column is None else column[part] for column in data]
            accumulator.update(*batch)
            if len(part):
                shards.append(fr.curve(*batch[:2], weight=batch[2]))
                if len(part) % 2:
                    assert accumulator.curve().rows == part[-1] + 1
        for curve in (accumulator.curve(), fr.merge(shards)):
            assert_is(curve, Oracle(*data), data.weights is not None)


def distributions(count):
    random = np.random.default_rng(1)
    uniform = random.random(count)
    return {
        "smooth": uniform,
        "dense": 1 + uniform / 50,
        "handful": (uniform * 5).round(),
        "half zero": np.where(random.random(count) < 0.5, 0, uniform),
        "near half": 0.5 + (uniform - 0.5) * 2e-6,
        "near one": 1 - uniform * 1e-6,
        "logits": random.normal(size=count) * 4,
        "sorted": np.sort(uniform),
        "widened": uniform.astype("f4").astype("f8"),
    }


@pytest.mark.parametrize("name", distributions(1))
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("weighted", [False, True])
def test_awkward_distributions_agree_with_scikit_learn(name, dtype, weighted):
    labels, _, weights = sample(300_000)
    scores, weights = distributions(300_000)[name].astype(dtype), weights if weighted else None
    _, fp, _, tp, cuts = metrics.confusion_matrix_at_thresholds(
        labels, scores, sample_weight=weights
    )
    curves = [fr.curve(labels, scores, weight=weights)]
    with shrunk(batch=20_000, slab=3000, spill=True):
        curves.append(fr.curve(labels, scores, weight=weights))
    for curve in curves:
        counts = curve.counts()
        assert np.array_equal(np.c_[counts.tp, counts.fp, counts.thresholds], np.c_[tp, fp, cuts])
        area = np.trapezoid(np.r_[0, tp], np.r_[0, fp]) / tp[-1] / fp[-1]
        assert curve.auc() == pytest.approx(area, abs=1e-12)
    assert weighted or curves[0].auc() == curves[1].auc()


def test_counts_that_overflow_a_table_of_bytes_are_recounted():
    labels, scores, _ = sample(400_000)
    scores = 1 + scores / 50
    scores[:1000] = scores[1000]
    assert fr.curve(labels, scores).auc() == pytest.approx(
        metrics.roc_auc_score(labels, scores), abs=1e-14
    )


@pytest.mark.parametrize("scores", [np.zeros(3_000_000), np.arange(3_000_000.0)])
def test_millions_of_equal_weights_do_not_drift(scores):
    labels = np.arange(len(scores)) % 3 == 0
    curve = fr.curve(labels, scores, weight=np.full(len(scores), 0.1))
    assert curve.negatives == pytest.approx(200_000, rel=1e-13)
    assert curve.auc() == pytest.approx(fr.curve(labels, scores).auc(), abs=1e-13)


@pytest.mark.parametrize("slab", [1, 100])
def test_counts_past_32_bits_stay_exact(slab):
    table = [(9 * 10**11 + 1, 3), (7 * 10**11, 10**11 + 7), (2**33, 2**33 + 1), (5, 2**41 - 1)]
    with shrunk(slab=slab):
        job = Job(None)
        scored = ScoreRows(np.array([4.0, 3, 2, 1]), [np.array(table)], ScoreOrder(np.dtype("f8")))
        tally = Tally(from_score_rows(scored, Writer(job, job.shelf)), scored.order, False, job)
        curve = fr.Curve(tally, "score", 1, RowCounts(sum(map(sum, table))))
        doubled = fr.merge([curve, fr.Curve(tally, "score", 1, curve.row_counts)])
    tp, fp = (np.cumsum([0, *column]).tolist() for column in zip(*table, strict=True))
    won = sum(n * (2 * above + p) for (p, n), above in zip(table, tp, strict=False))
    assert curve.auc() == doubled.auc() == float(Fraction(won, 2 * tp[-1] * fp[-1]))
    assert (curve.counts().tp.tolist(), doubled.positives) == (tp[1:], 2 * tp[-1])
    corners = upper_hull(
        [(Fraction(x, fp[-1]), Fraction(y, tp[-1])) for x, y in zip(fp, tp, strict=True)]
    )
    assert [v.tp for v in curve.hull().vertices] == [y * tp[-1] for _, y in corners]
    assert (curve.best().tp, curve.best().fp) == (tp[3], fp[3])


def big_auc(seed):
    return fr.curve(*sample(400_000, seed=seed)[:2], engine=fr.Engine(threads=2)).auc()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@needs_posix
def test_works_after_fork_and_from_several_threads():
    expected = [big_auc(seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(big_auc, range(4))) == expected
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(big_auc, range(4)).get(120) == expected


def test_a_spilled_curve_pickles_whole():
    data = sample(200)
    with shrunk(spill=True):
        curve = fr.curve(*data[:2], weight=data.weights)
    assert not any(slab.in_memory for slab in curve.tally.slabs)
    assert_is(pickle.loads(pickle.dumps(curve)), Oracle(*data), True)


def form_of(slab):
    if slab.codes is None:
        return "table"
    return "bitmap" if isinstance(slab.codes, Unsorted) else "packed"


@pytest.mark.parametrize("form", ["packed", "table", "bitmap"])
@pytest.mark.parametrize("seed", range(8))
def test_corners_are_the_points_without_the_inside_of_runs_of_negatives(form, seed):
    random = np.random.default_rng(seed)
    span, count = {"packed": (2000, 3000), "table": (30_000, 20_000), "bitmap": (10**6, 9000)}[form]
    scores, labels = random.integers(0, span, count), random.random(count) < 0.08
    labels[[scores.argmin(), scores.argmax()]] = seed % 2, seed // 2 % 2
    with shrunk(batch=5000, slab=2000) if form != "packed" else contextlib.nullcontext():
        (slab,) = fr.curve(labels, scores.astype("i4")).tally.slabs[:1]
    assert form_of(slab) == form
    few, every = (slab.points(3, 5, np.empty, corners=corners) for corners in (True, False))
    gains = np.diff(every.tp) > 0
    kept = np.concatenate([[True], gains[:-1] | gains[1:], [True]])
    assert np.array_equal([few.tp, few.fp], [every.tp[kept], every.fp[kept]])
    assert np.array_equal(few.keys[np.diff(few.tp) > 0], every.keys[gains])


@pytest.mark.parametrize("prevalence", [0.002, 0.1])
@pytest.mark.parametrize("seed", range(6))
def test_bitmaps_match_the_definition_before_and_after_sorting(seed, prevalence):
    random = np.random.default_rng(seed)
    # Ties, and neighbours on both sides of the edges of words, buckets and halves.
    offsets = random.choice(
        [-33, -32, -31, -2, -1, 0, 1, 31, 32, *random.integers(0, 9999, 90)], 900
    )
    scores = (random.integers(-6, 6, 900) * 2**15 + offsets).astype("i4")
    labels = random.random(900) < prevalence
    labels[[seed, -1]] = True
    oracle = Oracle(labels, scores, None)
    with shrunk(batch=200, slab=150):
        curve = fr.curve(labels, scores)
    assert "bitmap" in map(form_of, curve.tally.slabs)
    with mock.patch("fastroc.tally.unsorted.sort_pairs", side_effect=AssertionError):
        assert curve.auc() == float(oracle.auc())
        assert curve.average_precision() == pytest.approx(float(oracle.average_precision()))
        alone = fr.curve(labels, scores)
        vertices = [[(v.tp, v.fp, v.threshold) for v in c.hull().vertices] for c in (curve, alone)]
        assert vertices[0] == vertices[1]
        assert curve.auc_interval().low == pytest.approx(alone.auc_interval().low, rel=1e-12)
    copy = pickle.loads(pickle.dumps(curve))
    for result in (curve, copy):
        assert_is(result, oracle, False)


def test_threads_that_ask_for_every_score_at_once_get_them_sorted():
    labels, scores = np.arange(600_000) % 30 == 0, 1 + sample(600_000).scores.astype("f4")
    curve = fr.curve(labels, scores)
    assert "bitmap" in map(form_of, curve.tally.slabs)
    with ThreadPoolExecutor(4) as pool:
        for cuts in pool.map(lambda _: curve.counts().thresholds, range(4)):
            assert np.array_equal(cuts[::-1], np.unique(scores))


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4", "i8"])
@pytest.mark.parametrize("shape", ["smooth", "clumped", "no positive at the ends"])
def test_each_row_gets_the_mass_that_ranks_above_it(dtype, shape):
    labels, scores, _ = sample(200_000)
    labels, scores = labels.astype(bool), scores.round(6) - 0.5
    if shape == "clumped":  # Thousands of keys then share one cell of the guide.
        scores = scores.round(1) + scores * 1e-3
    scores = (scores * 1e8).astype(dtype)
    if shape != "smooth":
        limits = np.iinfo(dtype) if dtype[0] == "i" else np.finfo(dtype)
        scores[:4], labels[:4] = [limits.min, limits.max] * 2, [0, 0, *[shape == "clumped"] * 2]
    ranks = ranks_within(fr.curve(labels, scores).tally, 2**30)
    found = ranks.above(scores, labels.view("u1"), np.empty(len(scores)))
    for in_class in (labels, ~labels):
        others = np.sort(scores[~in_class])
        below = sum(others.searchsorted(scores[in_class], side) for side in ("left", "right")) / 2
        assert np.array_equal(found[in_class], len(others) - below)
