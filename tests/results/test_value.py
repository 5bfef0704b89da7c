"""`value=`, against sums over the rows."""

import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastroc as fr
from tests.helpers import FRAUD, assert_close, cli, cli_json, layouts, rows, sample, shrunk

NAMES = [
    "value_recall@fpr=0.1",
    "value_recall@top=10%",
    "value_recall@threshold=0.5",
    "precision@top=5%",
]
Y, S, W = sample(4000, digits=3)
V = np.random.default_rng(0).lognormal(size=4000).round(2)


@given(
    rows(weights=(0, 0.25, 1, 3)),
    layouts,
    st.booleans(),
    st.sampled_from([None, 0.1]),
    st.randoms(),
)
def test_the_cheapest_point_by_value_beats_every_threshold(
    given, layout, lower, prevalence, random
):
    y, s, w = given
    v = np.array([random.choice([0, 0.5, 2, 40]) for _ in y])
    v[0], mass, limit = 1, np.ones(len(y)) if w is None else w, random.choice([None, 0.3])
    flags = np.array([s != s, *(s <= t if lower else s >= t for t in np.unique(s))])
    fpr, missed = flags @ (mass * ~y) / (mass @ ~y), ~flags @ (mass * y * v)
    share = prevalence or mass @ y / mass.sum()
    costs = 3 * (1 - share) * fpr + share * missed / (mass @ y)
    within, options = (
        fpr <= (limit or 1),
        {"cost_fp": 3, "cost_fn": "value", "prevalence": prevalence},
    )
    with layout:
        curve = fr.curve(
            y, s, weight=w, value=np.where(y, v, np.nan), lower=lower, engine=fr.Engine()
        )
        point = curve.cheapest(**options, max_fpr=limit)
        most = curve.best("value_recall", max_fpr=limit).value_recall
        vertices = curve.hull().vertices
    assert point.cost(**options) == pytest.approx(costs[within].min(), abs=1e-12)
    assert most == pytest.approx(1 - missed[within].min() / missed[0], abs=1e-12)
    for chosen in (point, *vertices):
        flagged = chosen.rule.predict(s)
        assert chosen.tp == pytest.approx(flagged @ (mass * y))
        assert chosen.value_recall == pytest.approx(flagged @ (mass * y * v) / missed[0], abs=1e-12)


@pytest.mark.parametrize("weighted", [False, True])
def test_it_is_sliced_saved_merged_and_pickled(tmp_path, weighted):
    zone = np.where(np.arange(4000) < 1000, np.arange(4000) % 3, np.arange(4000) % 2)
    table = pa.table({"y": Y, "s": S, "w": W, "v": V, "zone": zone})
    options = {"by": "zone", "value": "v", "weight": "w" if weighted else None}
    whole = fr.evaluate("y", "s", data=table, **options)
    for k in range(3):
        worth = (V * Y * (W if weighted else 1))[zone == k]
        found = whole.slices[k,]["s"].metric(NAMES[2])
        assert found == pytest.approx(worth[S[zone == k] >= 0.5].sum() / worth.sum())
    with shrunk(batch=300, slab=50, spill=True):
        for k in (0, 1):
            part = fr.evaluate("y", "s", data=table.slice(2000 * k, 2000), **options)
            part.save(tmp_path / f"{k}.tally")
        merged = fr.merge(tmp_path).to_dict(NAMES)
    assert_close(merged, whole.to_dict(NAMES))
    whole["s"].save(tmp_path / "one")
    for copy in (fr.load(tmp_path / "one"), pickle.loads(pickle.dumps(whole["s"]))):
        assert_close(copy.to_dict(NAMES, level=0.9), whole["s"].to_dict(NAMES, level=0.9))
    assert b'"format": 2' in pq.read_metadata(tmp_path / "one").metadata[b"fastroc"]
    with pytest.raises(fr.InputError, match="with value="):
        fr.merge([whole["s"], fr.curve(Y, S, weight=W if weighted else None, name="s")])


@pytest.mark.parametrize("bad", [-1, np.inf, np.nan, None])
def test_only_a_positives_value_must_be_good(bad):
    table = pa.table(
        {"y": [0, 1, 1], "s": [1, 2, 3], "v": [bad, 1.0, 3.0], "other": [1.0, bad, 1.0]}
    )
    assert fr.curve("y", "s", value="v", data=table).at(3).value_recall == 0.75
    with pytest.raises(fr.InputError, match="'other' has .* for a positive at row 1"):
        fr.curve("y", "s", value="other", data=table, missing="drop")


def test_intervals_cover_or_say_why_there_is_none():
    def draw(count, seed):
        y, s, _ = sample(count, seed=seed)
        return fr.curve(y, s, value=np.random.default_rng([seed, 1]).exponential(size=count))

    names = NAMES[:3:2]
    truth = draw(10**6, 0).to_dict(names)
    found = [draw(1000, seed).to_dict(names, level=0.9) for seed in range(1, 80)]
    for name in names:
        assert (
            0.8
            < np.mean([f[f"{name}_low"] <= truth[name] <= f[f"{name}_high"] for f in found])
            < 0.99
        )
    assert "together" in draw(999, 0).to_dict(NAMES[1], level=0.9)["undefined"][f"{NAMES[1]}_low"]
    large = draw(50_000, 1).bootstrap(NAMES[0])
    assert large.low < truth[NAMES[0]] < large.high < large.low + 0.05


def test_commands(tmp_path):
    data = (FRAUD, "--label", "label", "--score", "new_model")
    costs = ("--cost-fn", "value", "--cost-fp", 5)
    for command in ("eval", "threshold"):
        assert "(--value)" in cli(command, *data, *costs, code=2).output
        plot = ("--plot", tmp_path / "p.png")
        assert "value_recall" in cli(command, *data, *costs, "--value", "amount", *plot).output
    cli("eval", *data, "--value", "amount", "--save", tmp_path / "t.tally")
    found = cli_json("threshold", tmp_path / "t.tally", *costs)
    rows = {
        k: v.to_numpy()
        for k, v in zip(
            ("y", "s", "v"),
            pq.read_table(FRAUD, columns=["label", "new_model", "amount"]),
            strict=True,
        )
    }
    flagged, worth = rows["s"] >= found["threshold"], rows["y"] * rows["v"].astype("f8")
    assert found["cost"]["expected"] == pytest.approx(
        (5 * found["fp"] + worth[~flagged].sum()) / 80_000
    )
    assert found["cost"]["flag_nothing"] == pytest.approx(worth.mean())
    gate = ("--require", "value_recall@fpr=0.01 > 0.3", "--require", "delta.auc.low > 0")
    cli("check", *data, "--value", "amount", "--baseline", "old_model", *gate)
    with pytest.raises(fr.InputError, match="value="):
        fr.curve(Y, S).cheapest(cost_fn="value")


def test_a_negatives_value_may_be_any_text(tmp_path):
    (path := tmp_path / "d.csv").write_text("y,s,v\n0,1,unknown\n1,2,1\n1,3,3\n")
    assert fr.curve("y", "s", value="v", data=path).at(3).value_recall == 0.75
    with pytest.raises(fr.InputError, match="no number for a positive"):
        fr.curve("y", "s", value="v", data=path, positive=0)
