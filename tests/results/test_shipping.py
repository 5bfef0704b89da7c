"""Thresholds that hold: guarantees, rules on new rows, SQL, and yesterday against today."""

import math
import sqlite3

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import stats

import fastroc as fr
from fastroc.results.decisions.rule import Step
from tests.helpers import FRAUD, cli, cli_json, sample

DATA = (FRAUD, "--label", "label")
EARLY, LATE = ("--where", "time < 2026-02-02"), ("--where", "time >= 2026-02-02")


@pytest.mark.parametrize("kind", ["plain", "tied", "weighted"])
@pytest.mark.parametrize(
    ("goal", "limit"), [("recall", {"max_fpr": 0.01}), ("fpr", {"min_tpr": 0.9})]
)
def test_a_limit_breaks_half_of_the_time_and_with_a_level_it_holds(kind, goal, limit):
    y, broken = np.arange(4000) < 1000, []
    for seed in range(400):
        random = np.random.default_rng(seed)
        s, w = random.normal(size=4000) + 1.5 * y, random.choice([1, 2, 6], 4000)
        s = np.floor(16 * s) / 16 if kind == "tied" else s  # Either way, s >= t has a known chance.
        curve = fr.curve(y, s, weight=w if kind == "weighted" else None)
        cuts = np.array([curve.best(goal, **limit, level=level).threshold for level in (None, 0.9)])
        is_fpr = "max_fpr" in limit
        broken.append(stats.norm.sf(cuts) > 0.01 if is_fpr else stats.norm.sf(cuts - 1.5) < 0.9)
    plain, guaranteed = np.mean(broken, axis=0)
    assert (0.15 if kind == "tied" else 0.35) < plain < 0.6
    assert 0.002 < guaranteed < (0.15 if kind == "weighted" else 0.13)


@pytest.mark.parametrize(("count", "rate"), [(299, 0.01), (300, 0.5), (5000, 0.001), (10**6, 0.2)])
@pytest.mark.parametrize("lower", [False, True])
def test_the_order_statistic_is_the_binomials(count, rate, lower):
    def most(tail):
        return (
            int(np.searchsorted(stats.binom.cdf(np.arange(count), count, rate), tail, "right")) - 1
        )

    scores = np.arange(2 * count)
    normal = fr.curve(np.zeros(count), scores[:count], lower=lower)
    assert normal.best(max_fpr=rate, level=0.95).fp == most(0.05)
    curve = fr.curve(scores % 2 != lower, scores, lower=lower)
    assert curve.best("fpr", min_tpr=1 - rate, level=0.95).fn == most(0.05)
    if count > 299:
        assert fr.best({"a": curve, "b": curve}, "recall", max_fpr=rate, level=0.95).fp == most(
            0.025
        )
        assert curve.cheapest(cost_fn=9, max_fpr=rate, min_tpr=0, level=0.95).fp == most(0.025)


def test_what_cannot_be_promised_is_refused():
    curve = fr.curve(np.arange(596) % 2, np.arange(596))
    with pytest.raises(fr.InfeasibleError, match="298 negatives.*299 would be enough"):
        curve.best(max_fpr=0.01, level=0.95)
    with pytest.raises(fr.InfeasibleError, match="at level 0.95"):
        curve.best(max_fpr=0.5, min_tpr=0.5, level=0.95)
    for limits in ({}, {"max_fpr": 0.1, "max_flagged": "5%"}):
        with pytest.raises(fr.InputError, match="level="):
            curve.best(**limits, level=0.95)
    flags = ("--score", "new_model", "--max-fpr", 0.01, "--level", 0.95)
    assert "--level" in cli("threshold", *DATA, *flags, "--mix", code=2).output
    point = fr.Confusion(tp=90, fn=10, fp=5, tn=95)
    assert fr.best({"rules": point}, max_fpr=0.11, level=0.95).fp == 5
    with pytest.raises(fr.InfeasibleError):
        fr.best({"rules": point}, max_fpr=0.1, level=0.95)


def test_cheapest_takes_limits():
    curve = fr.curve(*sample(3000)[:2])
    counts = curve.counts()
    costs = (counts.fp + 9 * counts.fn)[counts.tp + counts.fp <= 300]
    point = curve.cheapest(cost_fn=9, max_flagged="10%")
    assert point.fp + 9 * point.fn == costs.min()
    within = [v for v in curve.hull().vertices if v.fpr <= 0.1]
    assert curve.hull().cheapest(cost_fn=9, max_fpr=0.1) == within[-1]
    with pytest.raises(fr.InputError, match="another prevalence"):
        curve.cheapest(prevalence=0.01, max_flagged=5)


@pytest.mark.parametrize(
    "more", [(), ("--lower",), ("--weight", "weight"), ("--mix", "--score", "old_model")]
)
def test_a_rule_on_the_next_period(tmp_path, more):
    path, is_mixed = tmp_path / "rule.json", "--mix" in more
    frame = pq.read_table(FRAUD).to_pandas()
    frame["new_model"] *= -1 if "--lower" in more else 1
    frame.to_parquet(tmp_path / "rows.parquet")
    data = tmp_path / "rows.parquet", *DATA[1:]
    limit = ("--max-fpr", 0.004 if is_mixed else 0.01)
    cli("threshold", *data, "--score", "new_model", *EARLY, *limit, "--output", path, *more)
    rule, reading = fr.Rule.load(path), more if "--weight" in more else ()
    assert len({step.model for step in rule.steps}) == 1 + is_mixed
    results = cli_json("eval", *data, *LATE, "--rule", path, "--by", "country", *reading)["results"]
    rows = frame.query("time >= '2026-02-02'")
    chances = [1 - rule.probability, rule.probability] if is_mixed else [1]
    flags = sum(
        chance * fr.Rule((step,), None, 0, 0, rule.lower).predict(rows)
        for chance, step in zip(chances, rule.steps, strict=True)
    )
    for result in results[:2]:
        mass = (rows.weight if reading else 1) * ((rows.country == "BR") | (not result["slice"]))
        found, negatives = result["rule"], mass * (1 - rows.label)
        assert (found["tp"], found["fp"]) == pytest.approx(
            (flags @ (mass * rows.label), flags @ negatives)
        )
        assert found["expected"] == {"tpr": rule.tpr, "fpr": rule.fpr, "precision": rule.precision}
        assert "optimum" not in result
        if not more:
            exact = stats.binomtest(found["fp"], negatives.sum()).proportion_ci()
            assert (found["fpr_low"], found["fpr_high"]) == pytest.approx(exact)
    gate = ("--rule", path, "--require", "fpr.high <= 0.02", "--require", "f1 > 2", *reading)
    checks = cli_json("check", *data, *LATE, *gate, code=1)["checks"]
    assert [entry["value"] for entry in checks] == [
        results[0]["rule"][k] for k in ("fpr_high", "f1")
    ]
    cli("eval", *data, *LATE, "--rule", path, "--save-all", tmp_path / "t.tally", *reading)
    assert cli_json("check", tmp_path / "t.tally", *gate[:6], code=1)["checks"] == checks
    assert "It expected" in cli("eval", tmp_path / "t.tally", "--rule", path).output
    assert fr.load(tmp_path / "t.tally").at(rule).to_dict()["fp"] == results[0]["rule"]["fp"]


def test_a_rule_must_fit_the_data(tmp_path):
    models = fr.evaluate("label", ["new_model", "old_model"], data=FRAUD)
    (rule := models["new_model"].best().rule).save(path := tmp_path / "rule.json")
    assert models["new_model"].at(rule) == models["new_model"].best()
    assert fr.curve([0, 1], [0.0, 1.0]).at(rule).tp == 1  # An unnamed model can be any.
    with pytest.raises(fr.InputError, match="needs the scores of 'new_model'"):
        models["old_model"].at(rule)
    with pytest.raises(fr.InputError, match="flags high scores"):
        fr.curve([0, 1], [0.0, 1.0], lower=True).at(rule)
    pq.write_table(pa.table({"label": [0, 1], "p": [0, 1]}), tmp_path / "d.parquet")
    for command in (["eval"], ["check", "--require", "recall > 0"]):
        said = cli(*command, *DATA, "--score", "old_model", "--rule", path, code=2).output
        assert "needs the scores of 'new_model'" in said
        said = cli(*command, tmp_path / "d.parquet", *DATA[1:], "--rule", path, code=2).output
        assert "'new_model'" in said
    assert "also an input" in cli("eval", *DATA, "--rule", path, "--report", path, code=2).output


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
@pytest.mark.parametrize("lower", [False, True])
def test_sql_flags_the_same_rows(dtype, lower):
    random, name = np.random.default_rng(0), 'a "b"; drop table t; --'
    if dtype == "i8":
        values = np.array([-(2**63), -1, 0, 2, 2**24 + 1, 2**53 + 1, 2**60, 2**63 - 2])
        scores = np.concatenate([values, values + 1, values[1:] - 1])
    else:
        edges = [np.inf, 0, 0.1, 0.7, 2.0**24, 2.0**60, np.finfo(dtype).max, np.finfo(dtype).tiny]
        values = np.append(edges, random.lognormal(0, 9, 40)).astype(dtype)
        with np.errstate(over="ignore"):
            scores = np.concatenate([values, *(np.nextafter(values, way) for way in (0, np.inf))])
        scores = np.append(scores, -scores)
    thresholds = [*scores.tolist(), 0.1, 0.7, 2.5, 2**24 + 1, 2.0**60, math.inf, -math.inf, None]
    table, lite = pa.table({"k": np.arange(len(scores)), name: scores}), sqlite3.connect(":memory:")
    lite.execute('create table t (k, "{}")'.format(name.replace('"', '""')))
    lite.executemany("insert into t values (?, ?)", enumerate(scores.tolist()))
    duck = duckdb.connect()
    duck.from_arrow(table).create("t")
    for threshold in thresholds:
        rule = fr.Rule((Step(name, threshold),), None, 0, 0, lower)
        for dialect, database in {"sqlite": lite, "duckdb": duck}.items():
            stored = scores.astype("f8") if (dialect, dtype) == ("sqlite", "f4") else scores
            expected = [(k,) for k in np.flatnonzero(rule.predict(stored))]
            query = f"select k from t where {rule.to_sql(dialect)} order by k"
            assert database.execute(query).fetchall() == expected, query
    lite.close()


def test_a_mixture_has_no_sql():
    with pytest.raises(fr.InputError, match="at random"):
        fr.curve(*sample(100)[:2]).hull().mixture(fpr=0.123).rule.to_sql()


def test_the_unpaired_test_adds_delongs_variances():
    def moments(y, s):
        wins = np.sign(s[y, None] - s[~y], dtype="f8") / 2 + 0.5
        return wins.mean(), sum(wins.mean(k).var(ddof=1) / wins.shape[1 - k] for k in (0, 1))

    rows = [sample(count, seed=count, digits=2)[:2] for count in (500, 800)]
    (a, va), (b, vb) = (moments(*pair) for pair in rows)
    result = fr.curve(*rows[0]).compare(fr.curve(*rows[1]), level=0.9)
    z = (a - b) / math.sqrt(va + vb)
    assert (result.z, result.p_value) == pytest.approx((z, 2 * stats.norm.sf(abs(z))))
    ours, theirs = (fr.curve(*some).auc_interval(0.9) for some in rows)
    reach = max(
        stats.norm.ppf(0.95) * math.sqrt(va + vb), math.hypot(a - ours.low, theirs.high - b)
    )
    assert result.difference.low == pytest.approx(a - b - reach)


def test_today_against_last_week(tmp_path):
    old, new, plain = (tmp_path / f"{name}.tally" for name in ("old", "new", "plain"))
    sliced = (*DATA, "--score", "new_model", "--by", "country")
    cli("eval", *sliced, *EARLY, "--where", "country != NA", "--save-all", old, "--save", plain)
    cli("eval", *sliced, *LATE, "--save-all", new)
    gate = ("--require", "delta.auc.low >= -0.2")
    checks = cli_json("check", new, "--baseline", old, *gate, code=1)["checks"]
    today, before = (fr.load(path).slices["BR",]["new_model"] for path in (new, old))
    assert checks[1]["value"] == today.compare(before).difference.low
    assert {entry["undefined"] for entry in checks if not entry["passed"]} == {
        "the baseline has no such slice"
    }
    assert "same slices" in cli("check", new, "--baseline", plain, *gate, code=2).output
    assert "no saved tally" in cli("check", new, "--baseline", "absent", *gate, code=2).output
    cli("check", plain, "--baseline", old, *gate, "--require", "delta.brier <= 0")
    assert fr.check("label", "new_model", gate[1], baseline=fr.load(plain), data=FRAUD)


def test_a_baseline_of_other_rows_passes_nothing_without_evidence(tmp_path):
    y, s, _ = sample(3000)
    whole, zone, gate = fr.curve(y, s), np.arange(3000) % 3, "delta.auc.low >= -0.2"
    assert not fr.check(fr.curve([0, 0, 1, 1], [1, 2, 3, 4]), None, gate, baseline=whole)
    assert not fr.check(whole, None, "delta.brier < 1", baseline=fr.curve(y * 0, s))
    with pytest.raises(fr.InputError, match="positive label"):
        fr.check(whole, None, "delta.auc >= 0", baseline=fr.curve(y, s, positive=False))
    before, today = (fr.evaluate(y, s, by=zone % count) for count in (3, 2))
    verdict = fr.check(today, None, gate, baseline=before, min_positives=50)
    assert [check.slice for check in verdict.checks if not check.passed] == [{"by": 2}]
    for name in ("a", "b"):
        whole.save(tmp_path / name)
    flags = ("--baseline", tmp_path / "b", "--require", gate, "--junit", tmp_path / "b")
    assert "also an input" in cli("check", tmp_path / "a", *flags, code=2).output


def test_a_column_named_score_is_not_any_model(tmp_path):
    pq.write_table(
        pa.table({"label": [0, 1], "score": [0, 1], "p": [0, 1]}), data := tmp_path / "d"
    )
    for chosen, used in (("score", "p"), ("p", "score")):
        cli("threshold", data, "--label", "label", "--score", chosen, "--output", tmp_path / used)
        flags = (data, "--label", "label", "--score", used, "--rule", tmp_path / used)
        cli("eval", *flags, code=2)
        cli("check", *flags, "--require", "fpr < 1", code=2)


@pytest.mark.parametrize("goal", ["youden", "recall", "f1", "precision"])
def test_without_positives_the_lowest_threshold_is_chosen(goal):
    assert fr.curve(np.zeros(1000), np.arange(1000)).best(goal, max_fpr=0.01).threshold == 990
