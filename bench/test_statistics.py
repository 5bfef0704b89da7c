"""Slices, groups, intervals and paired tests."""

import numpy as np
import polars as pl
import rapidstats

import fastroc as fr
from bench import timing
from bench.test_arrays import TEN_MILLION, sorting


def ranked_aucs(y, s, ids):
    """Each group's rows and AUC, from Polars' average ranks."""
    positives, rows = pl.col("y").cast(pl.Int64).sum(), pl.len().cast(pl.Int64)
    won = (pl.col("s").rank() * pl.col("y")).sum() - positives * (positives + 1) / 2
    groups = pl.DataFrame({"y": y, "s": s, "id": ids}).group_by("id")
    return groups.agg(rows=rows, auc=won / (positives * (rows - positives))).sort("id").drop_nans()


def test_slices(race, data):
    y, s = data(TEN_MILLION)
    ids = np.random.default_rng(1).integers(0, 100, len(s))
    race(
        "100 slices and their table, 10M",
        lambda: fr.evaluate(y, s, by=ids).table()["auc"].to_pylist()[1:],
        floors=sorting(s),
        peers={"Polars ranks": lambda: ranked_aucs(y, s, ids)["auc"].to_list()},
        target="4x np.sort",
    )


def test_grouped_auc(race, data):
    y, s = data(TEN_MILLION, 0.5)
    ids = np.random.default_rng(1).integers(0, len(s) // 10, len(s))

    def theirs():
        groups = ranked_aucs(y, s, ids)
        return np.average(groups["auc"], weights=groups["rows"])

    race(
        "Grouped AUC, 10M rows, 1M ids",
        lambda: fr.grouped_auc(y, s, ids).value,
        floors=sorting(s),
        peers={"Polars ranks": theirs},
        target="8x np.sort",
    )


def test_interval(race, data):
    y, s = data(TEN_MILLION)
    race(
        "Curve + auc_interval, 10M",
        lambda: fr.curve(y, s).auc_interval().low,
        floors=sorting(s),
        target="2x np.sort",
    )


def test_compare(race, data):
    y, s = data(TEN_MILLION)
    noisier = s * np.random.default_rng(1).lognormal(0, 0.5, len(s)).astype("f4")
    race(
        "compare, 10M", lambda: fr.compare(y, s, noisier).z, floors=sorting(s), target="10x np.sort"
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
