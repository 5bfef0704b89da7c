"""Slices, groups, intervals and paired tests."""

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
import rapidstats
from sklearn import metrics

import fastroc as fr
from bench import dumps, timing
from bench.test_arrays import TEN_MILLION, prevalences, sorting


def ranked_aucs(y, s, ids):
    """Each group's rows and AUC, from Polars' average ranks."""
    positives, rows = pl.col("y").cast(pl.Int64).sum(), pl.len().cast(pl.Int64)
    won = (pl.col("s").rank() * pl.col("y")).sum() - positives * (positives + 1) / 2
    groups = pl.DataFrame({"y": y, "s": s, "id": ids}).group_by("id")
    return groups.agg(rows=rows, auc=won / (positives * (rows - positives))).sort("id").drop_nans()


@pytest.mark.parametrize(("count", "target"), [(100, 2), (10_000, 6)])
def test_slices(race, data, scale, count, target):
    y, s = data(TEN_MILLION)
    ids = np.random.default_rng(1).integers(0, min(count, scale(TEN_MILLION) // 1000), len(s))
    race(
        f"{count:,} slices and their table, 10M",
        lambda: fr.evaluate(y, s, by=ids).table()["auc"].to_pylist()[1:],
        floors=sorting(s),
        peers={"Polars ranks": lambda: ranked_aucs(y, s, ids)["auc"].to_list()},
        target=f"{target}x np.sort",
    )


@prevalences
def test_grouped_auc(race, data, prevalence):
    y, s = data(TEN_MILLION, prevalence)
    ids = np.random.default_rng(1).integers(0, len(s) // 10, len(s))

    def theirs():
        groups = ranked_aucs(y, s, ids)
        return np.average(groups["auc"], weights=groups["rows"])

    race(
        f"Grouped AUC, 10M rows, 1M ids, {prevalence:.0%} positive",
        lambda: fr.grouped_auc(y, s, ids).value,
        floors=sorting(s),
        peers={"Polars ranks": theirs},
        target="3x np.sort",
    )


def test_interval(race, data):
    y, s = data(TEN_MILLION)
    race(
        "Curve + auc_interval, 10M",
        lambda: fr.curve(y, s).auc_interval().low,
        floors=sorting(s),
        target="0.7x np.sort",
    )


@pytest.mark.parametrize(("clustered", "target"), [(False, 2.5), (True, 6)])
def test_compare(race, data, clustered, target):
    (y, s), random = data(TEN_MILLION), np.random.default_rng(1)
    noisier = s * random.lognormal(0, 0.5, len(s)).astype("f4")
    ids = random.integers(0, len(s) // 10, len(s)) if clustered else None
    race(
        "compare, 10M" + ", 1M clusters" * clustered,
        lambda: fr.compare(y, s, noisier, cluster=ids).z,
        floors=sorting(s),
        target=f"{target}x np.sort",
    )


def test_string_ids(race, data):
    y, s = data(TEN_MILLION)
    ids = np.random.default_rng(1).integers(0, len(s) // 10, len(s))
    names = pa.array([f"user_{k}" for k in range(len(s) // 10)]).take(ids)
    race(
        "Grouped AUC, 10M rows, 1M string ids",
        lambda: fr.grouped_auc(y, s, names).value,
        floors={"integer ids": lambda: fr.grouped_auc(y, s, ids).value},
    )


def test_many_models(race, data, scale):
    (y, s), random = data(10**4, dtype="float64"), np.random.default_rng(1)
    scores = s * random.lognormal(0, 0.5, (scale(TEN_MILLION) // 10**4, len(s)))
    models = {str(k): column for k, column in enumerate(scores)}
    race(
        "1,000 float64 models of 10,000 rows, and their table",
        lambda: fr.evaluate(y, models).table()["auc"].to_pylist(),
        floors=sorting(scores.ravel()),
        peers={"a loop over fr.curve": lambda: [fr.curve(y, column).auc() for column in scores]},
        target="1.5x np.sort",
    )


def test_many_labels(race, scale):
    random = np.random.default_rng(1)
    scores = random.random((1000, scale(TEN_MILLION) // 1000), np.float32)
    labels, capped = random.random(scores.shape) < scores / 4, fr.Engine(memory="256MB")
    race(
        "10,000 labels by 1,000 rows, under 256 MB",
        lambda: fr.multilabel(labels, scores, engine=capped).auc(),
        floors={"uncapped": lambda: fr.multilabel(labels, scores).auc()},
        rounds=2,
    )


def test_bootstraps_of_small_slices(race, data):
    y, s = data(4000, 0.5)
    slices = fr.evaluate(y, s, by=np.arange(len(y)) // 200)
    race(
        "Intervals of recall@fpr=0.1 in 20 slices of 200 rows",
        lambda: len(slices.table(["recall@fpr=0.1"], level=0.95)),
        rounds=3,
    )


def test_large_bootstrap(race, data):
    y, s = data(TEN_MILLION)
    race(
        "1,000 bootstrap replicates of the AUC, 10M",
        lambda: fr.curve(y, s).bootstrap("auc").low,
        floors=sorting(s),
        target="30x np.sort",
        rounds=2,
    )


def test_bootstrap(race, data):
    y, s = data(10**6)

    def theirs():
        bootstrap = rapidstats.Bootstrap(iterations=50, method="percentile", seed=0)
        lap = timing.call(lambda: bootstrap.roc_auc(y, s)[0])
        return lap._replace(seconds=20 * lap.seconds)

    race(
        "1,000 bootstrap replicates of the AUC, 1M",
        lambda: fr.curve(y, s).bootstrap("auc").low,
        peers={"rapidstats, 20 x 50": theirs},
        target="40x as fast",
        rounds=2,
        tolerance=2 * fr.curve(y, s).auc_interval().std_error,  # Both ends are random.
    )


REVIEWED = ["average_precision", "recall@fpr=0.001", "log_loss"]


def reviewed_by_scikit_learn(labels, scores):
    fpr, tpr, _ = metrics.roc_curve(labels, scores)
    precision = metrics.average_precision_score(labels, scores)
    return np.array([precision, tpr[fpr <= 0.001].max(), metrics.log_loss(labels, scores)])


def reviewed_by_rapidstats(labels, scores):
    """It has the first of the three metrics, so it does a third of the work."""
    return np.array([rapidstats.metrics.average_precision(labels, scores)])


def test_review(race, data):
    (y, new), random = data(10**6), np.random.default_rng(1)
    old, rows_each = dumps.noisier(new, random), 20
    users = np.arange(len(y)) // rows_each
    rows_of_user = np.arange(len(y)).reshape(-1, rows_each)

    def ours():
        models = fr.evaluate(y, {"new": new, "old": old}, baseline="old", cluster=users)
        return models.differences(REVIEWED)["low"][0].as_py()

    def redraw_users(measure):
        found = []
        for _ in range(20):
            rows = random.choice(rows_of_user, len(rows_of_user)).ravel()
            found.append(measure(y[rows], new[rows]) - measure(y[rows], old[rows]))
        return np.array(found)[:, 0]

    def bootstrap(measure):
        lap = timing.call(lambda: redraw_users(measure))
        low = lap.answer.mean() - 1.96 * lap.answer.std()
        return lap._replace(seconds=50 * lap.seconds, answer=low)

    race(
        "Three paired intervals with clusters, 1M, beside 1,000 redraws of users",
        ours,
        peers={
            "scikit-learn, 50 x 20": lambda: bootstrap(reviewed_by_scikit_learn),
            "rapidstats, AP, 50 x 20": lambda: bootstrap(reviewed_by_rapidstats),
        },
        rounds=3,
        tolerance=2 / np.sqrt(y.sum()),  # Twenty redraws give only a rough end.
    )


def test_sliced_labels(race, scale):
    random = np.random.default_rng(1)
    scores = random.random((scale(10**6), 100), np.float32)
    labels, ids = random.random(scores.shape, np.float32) < scores / 4, np.arange(len(scores)) % 20

    def ours():
        found = fr.multilabel(labels, scores, by=ids)
        assert all(part.auc() > 0.5 for part in found.slices.values())
        return found.auc()

    race(
        "100 labels by 1M rows, in 20 slices",
        ours,
        floors={"without slices": lambda: fr.multilabel(labels, scores).auc()},
        target="2.5x",
        rounds=3,
    )
