"""Slices, groups, intervals and paired tests."""

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
import rapidstats

import fastroc as fr
from bench import timing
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
