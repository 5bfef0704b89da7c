"""Paired and clustered intervals for every metric, and several candidates at once."""

import pickle

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv
from scipy import stats
from sklearn import metrics

import fastroc as fr
from tests import simulation
from tests.helpers import FRAUD, assert_close, cli, cli_json, shrunk, write_parquet

Y, MODELS, USERS = simulation.sample(0, 300, {"new": 1.8, "old": 1.5, "twin": 1.5}, rows=3000)
NEW, OLD = MODELS["new"], MODELS["old"]
WEIGHT = np.random.default_rng(0).integers(1, 4, len(Y)) / 2
AMOUNT = np.random.default_rng(1).uniform(1, 9, len(Y))


def recall_at_fpr(labels, scores, weights):
    fpr, tpr, _ = metrics.roc_curve(labels, scores, sample_weight=weights, drop_intermediate=False)
    return tpr[fpr <= 0.1].max()


ORACLES = {
    "auc": lambda y, s, w: metrics.roc_auc_score(y, s, sample_weight=w),
    "average_precision": lambda y, s, w: metrics.average_precision_score(y, s, sample_weight=w),
    "recall@fpr=0.1": recall_at_fpr,
    "log_loss": lambda y, s, w: -np.average(np.log(np.where(y, s, 1 - s)), weights=w),
    "value_recall@fpr=0.1": lambda y, s, w: recall_at_fpr(y, s, w * np.where(y, AMOUNT, 1)),
}


@pytest.mark.parametrize("name", ORACLES)
@pytest.mark.parametrize(("users", "weight"), [(USERS, None), (USERS, WEIGHT), (None, None)])
def test_the_error_is_that_of_redrawing_whole_clusters(name, users, weight):
    random, measure = np.random.default_rng(0), ORACLES[name]
    ids, base = np.arange(len(Y)) if users is None else users, 1 if weight is None else weight
    draws = [random.poisson(1, ids[-1] + 1)[ids] * base for _ in range(150)]
    new, old = (np.array([measure(Y, s, w) for w in draws]) for s in (NEW, OLD))
    reading = {"cluster": users, "weight": weight, "value": AMOUNT}
    test = fr.compare(Y, NEW, OLD, metric=name, **reading)
    exact = [measure(Y, s, np.ones(len(Y)) * base) for s in (NEW, OLD)]
    assert [test.value, test.baseline_value] == pytest.approx(exact, rel=1e-9)
    assert test.difference.std_error == pytest.approx((new - old).std(), rel=0.25)
    if users is not None:
        assert fr.curve(Y, NEW, **reading).bootstrap(name).std_error == pytest.approx(
            new.std(), rel=0.25
        )


def test_differences_are_adjusted_over_the_whole_table():
    zone = np.arange(len(Y)) % 2
    result = fr.evaluate(Y, MODELS, baseline="old", by={"zone": zone}, cluster=USERS)
    rows = result.differences(["auc", "log_loss"]).to_pylist()
    assert list(rows[0]) == [
        *("score", "zone", "overall", "metric", "value", "baseline_value", "difference"),
        *("low", "high", "p_value", "p_adjusted", "verdict"),
    ]
    assert len(rows) == 2 * 3 * 2 and {row["score"] for row in rows} == {"new", "twin"}
    ordered = sorted(rows, key=lambda row: row["p_value"])
    holm = np.maximum.accumulate([(12 - k) * row["p_value"] for k, row in enumerate(ordered)])
    assert [row["p_adjusted"] for row in ordered] == pytest.approx(holm.clip(max=1))
    for row in rows:
        gain = row["difference"] * (-1 if row["metric"] == "log_loss" else 1)
        sure = "better" if gain > 0 else "worse"
        assert row["verdict"] == (sure if row["p_adjusted"] < 0.05 else "unclear")
    alone = fr.compare(Y[zone == 1], NEW[zone == 1], OLD[zone == 1], cluster=USERS[zone == 1])
    assert rows[4]["p_value"] == pytest.approx(alone.p_value)


def test_lower_scores_give_the_same_test():
    ours = fr.compare(Y, -NEW, -OLD, metric="recall@fpr=0.1", cluster=USERS, lower=True)
    theirs = fr.compare(Y, NEW, OLD, metric="recall@fpr=0.1", cluster=USERS)
    assert ours.difference.to_dict() == pytest.approx(theirs.difference.to_dict())


@pytest.mark.parametrize("cluster", [None, "user"])
def test_any_threads_budget_or_format_gives_one_interval(tmp_path, cluster):
    columns = {"y": Y, **MODELS, "user": USERS - 7, "zone": USERS % 2}
    path = write_parquet(tmp_path / "d.parquet", 500, **columns)
    csv.write_csv(pa.table(columns | {"user": (USERS - 7).astype(str)}), tmp_path / "d.csv")
    floats = pa.table(columns | {"user": USERS - 7.0})

    def review(data, threads=2):
        reading = {"data": data, "cluster": cluster, "engine": fr.Engine(threads=threads)}
        result = fr.evaluate("y", ["new", "old"], baseline="old", by="zone", **reading)
        return result.to_dict(["auc", "recall@fpr=0.1", "brier"], level=0.9)

    expected = review(path)
    for data in (tmp_path / "d.csv", floats):
        assert_close(review(data, 1), expected)
    with shrunk(batch=300, slab=200, spill=True):
        assert_close(review(path), expected)
    flags = ["--label=y", "--score=new", "--baseline=old", "--by=zone", "--level=0.9"]
    flags += ["--metric=auc", "--metric=recall@fpr=0.1", "--metric=brier"]
    flags += ["--cluster=user"] if cluster else []
    assert_close(cli_json("eval", "-", *flags, input=(tmp_path / "d.csv").read_bytes()), expected)


def test_a_dominant_cluster_is_named_and_fails_a_gate():
    users = np.where(np.arange(len(Y)) % 5 < 3, "whale", USERS.astype(str))
    verdict = fr.check(Y, NEW, ["auc.low > 0", "delta.brier.high < 9"], baseline=OLD, cluster=users)
    assert len(verdict.failures) == 2
    assert all("the cluster 'whale' has" in check.undefined for check in verdict.failures)
    with pytest.raises(fr.InfeasibleError, match="'whale'"):
        fr.curve(Y, NEW, cluster=users).best(max_fpr=0.2, level=0.9)


def test_few_clusters_get_students_t():
    labels, models, _ = simulation.sample(0, None, {"new": 1.5, "old": 1.5}, rows=3000)
    test = fr.compare(labels, *models.values(), cluster=np.arange(3000) % 10)
    reach = (test.difference.high - test.difference.estimate) / test.difference.std_error
    assert reach > stats.t.ppf(0.975, 9) and test.p_value > 2 * stats.t.sf(abs(test.z), 9)


def test_a_result_with_clusters_never_falls_back_to_independent_rows(tmp_path):
    curve, other = fr.curve(Y, NEW, cluster=USERS), fr.curve(Y, NEW)
    curve.save(tmp_path / "a.tally")
    copies = [
        fr.load(tmp_path / "a.tally"),
        fr.merge([other, curve]),
        pickle.loads(pickle.dumps(curve)),
    ]
    for copy in copies:
        assert copy.auc() == pytest.approx(curve.auc())
        found = copy.to_dict(["auc", "ks", "log_loss", "fpr@threshold=0.5"], level=0.95)
        assert not [
            key for key in found if key.endswith(("_low", "_high")) and found[key] is not None
        ]
        assert "clusters" in found["undefined"]["auc_low"]
        assert not fr.check(copy, None, "auc.low > 0")
        with pytest.raises(fr.InfeasibleError, match="clusters"):
            copy.best(max_fpr=0.1, level=0.9)
        with pytest.warns(fr.UndefinedMetricWarning, match="clusters"):
            assert np.isnan(copy.at(0.5).interval("recall").low)
    assert curve.auc_interval().std_error > 1.3 * other.auc_interval().std_error


def test_the_terminal_leads_with_verdicts_and_says_what_it_assumed():
    flags = "--label", "label", "--score", "new_model", "--baseline", "old_model", "--by", "country"
    text = cli("eval", FRAUD, *flags, "--metric", "auc", "--metric", "recall@fpr=0.001").stdout
    assert text.startswith("new_model against old_model: worse on recall@fpr=0.001; better on auc.")
    assert "Rows were taken as independent" in text
    assert "Rows were taken as" not in cli("eval", FRAUD, *flags, "--cluster", "user_id").stdout
    error = cli("eval", FRAUD, *flags, "--metric", "pr_auc", code=2).stderr
    assert "Did you mean 'average_precision'?" in error


@pytest.mark.parametrize("users", [None, USERS])
def test_a_band_is_the_interval_of_each_point(users):
    from fastroc.results.bands import band

    curve = fr.curve(Y, NEW, cluster=users)
    places, lows, highs = band(curve, "roc", 0.95)
    at = places.searchsorted(0.1)
    point = curve.bootstrap(f"recall@fpr={places[at]}")
    assert (lows[at], highs[at]) == pytest.approx((point.low, point.high), abs=0.015)
    for draw in (fr.plot.roc, fr.plot.pr):
        assert len(draw(curve, band=0.95).collections) > len(draw(curve).collections)


@pytest.mark.filterwarnings("ignore::fastroc.errors.UndefinedMetricWarning")
def test_clustered_intervals_verdicts_and_guarantees_hold():
    """A few samples of each. bench/simulations.py has the long runs."""
    covers = simulation.coverage(60, 40, simulation.METRICS[:4])
    assert min(covers.values()) >= 0.85 and np.mean(list(covers.values())) < 0.995
    assert simulation.false_verdicts(60, 15, ["auc", "log_loss"]) <= 2 / 15
    assert max(broken for broken, _ in simulation.broken_guarantees(100, 40).values()) <= 0.1
    assert simulation.broken_guarantees(30, 40, honoured=False)["max_fpr"][0] > 0.15
