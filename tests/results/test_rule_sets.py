"""A threshold for each label or slice; and slices and metrics of several classes."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import fastroc as fr
from tests.helpers import assert_close, classes_sample, cli, cli_json, shrunk

TRUTH, CHANCES, MARKS = classes_sample(3000)
CHANCES = CHANCES / CHANCES.sum(axis=1, keepdims=True)
NAMES = ["hate", "spam", "self harm"]
RANDOM = np.random.default_rng(3)
FRAME = pd.DataFrame(
    {
        **{name: 1 * MARKS[:, k] for k, name in enumerate(NAMES)},
        **{f"p_{name}": CHANCES[:, k] for k, name in enumerate(NAMES)},
        "language": RANDOM.choice(np.array(["de", "en", None]), 3000),
        "tier": RANDOM.integers(1, 3, 3000),
        "amount": RANDOM.lognormal(size=3000).astype("f4"),
        "user": np.arange(3000) // 5,
    }
)
SCORES = [f"p_{name}" for name in NAMES]
THIS_WEEK, NEXT_WEEK = FRAME[:2000], FRAME[2000:]


@pytest.mark.parametrize("weight", [None, FRAME.amount.to_numpy()])
def test_metrics_of_several_classes_are_scikit_learns(weight):
    found = fr.multiclass(TRUTH, CHANCES, weight=weight)
    same = {"sample_weight": weight}
    assert found.metric("log_loss") == pytest.approx(metrics.log_loss(TRUTH, CHANCES, **same))
    assert found.metric("brier") == pytest.approx(metrics.brier_score_loss(TRUTH, CHANCES, **same))
    two = np.column_stack([1 - CHANCES[:, 0], CHANCES[:, 0]])
    expected = metrics.brier_score_loss(MARKS[:, 0], two, **same)
    assert fr.multiclass(1 * MARKS[:, 0], two, weight=weight).metric("brier") == pytest.approx(
        expected
    )
    labels = fr.multilabel(MARKS, CHANCES, weight=weight)
    for average in ("macro", "weighted", "micro", None):
        expected = metrics.roc_auc_score(MARKS, CHANCES, max_fpr=0.2, average=average, **same)
        assert labels.metric("standardized_auc@fpr=0.2", average) == pytest.approx(expected)
        expected = metrics.jaccard_score(MARKS, CHANCES >= 0.4, average=average, **same)
        assert labels.metric("iou@threshold=0.4", average) == pytest.approx(expected)
    assert labels.at(0.4).metric("dice") == labels.at(0.4).metric("f1")
    with pytest.warns(fr.UndefinedMetricWarning, match="sum to 1"):
        assert np.isnan(fr.multiclass(TRUTH, CHANCES / 2).metric("log_loss"))


@pytest.mark.filterwarnings("ignore::fastroc.errors.UndefinedMetricWarning")
@pytest.mark.parametrize(("score", "truth"), [(fr.multiclass, TRUTH), (fr.multilabel, MARKS)])
def test_a_slice_of_classes_is_the_result_of_its_rows(score, truth, tmp_path):
    zone, chances = np.arange(3000) % 3, CHANCES.copy()
    zone[:2], chances[:2] = 9, np.nan
    with shrunk(batch=400, slab=150, spill=True):
        found = score(truth, chances, by={"zone": zone}, missing="drop")
    assert list(found.slices) == [(0,), (1,), (2,), (9,)] and found.slices[9,].dropped == 2
    asked = {"metrics": ["auc", "brier"], "level": 0.9}
    alone = score(truth[zone == 1], chances[zone == 1])
    assert_close(found.slices[1,].to_dict(**asked), alone.to_dict(**asked))
    assert [one["slice"] for one in found.to_dict()["slices"]] == [
        {"zone": k} for k in (0, 1, 2, 9)
    ]
    assert "Macro averages by slice" in fr.summary(found, **asked)
    for name, rows in (("a", slice(1000)), ("b", slice(1000, None))):
        part = score(truth[rows], chances[rows], by={"zone": zone[rows]}, missing="drop")
        part.save(tmp_path / f"{name}.tally")
    merged = fr.merge(tmp_path)
    assert_close(merged.slices[1,].table().to_pylist(), alone.table().to_pylist())
    assert merged.auc() == pytest.approx(found.auc()) and merged.by == ("zone",)


def test_many_labels_take_two_commands(tmp_path):
    THIS_WEEK.to_parquet(tmp_path / "this.parquet")
    NEXT_WEEK.to_csv(tmp_path / "next.csv")
    columns = [f"--label={name}" for name in NAMES] + [f"--score={name}" for name in SCORES[::-1]]
    goal, path = ("--min-precision", 0.6, "--level", 0.9), tmp_path / "rules.json"
    cli(
        "threshold",
        "-",
        *columns,
        *goal,
        "--output",
        path,
        input=(tmp_path / "this.parquet").read_bytes(),
    )
    rules = fr.RuleSet.load(path)
    for name in NAMES:
        curve = fr.curve(name, f"p_{name}", data=THIS_WEEK)
        assert rules[name] == curve.best("recall", min_precision=0.6, level=0.9).rule
    assert rules == fr.multilabel(NAMES, SCORES, data=THIS_WEEK).best(
        "recall", min_precision=0.6, level=0.9
    )

    flags, later = rules.predict(NEXT_WEEK), ("-", "--rule", path, "--by", "language")
    piped = {"input": (tmp_path / "next.csv").read_bytes()}
    gate = cli_json(
        "check", *later, "--require", "precision > 0.3", "--junit", tmp_path / "j.xml", **piped
    )
    assert (
        len(gate["checks"]) == 12 and "label=spam, language=de" in (tmp_path / "j.xml").read_text()
    )
    is_german = (NEXT_WEEK.language == "de").to_numpy()
    expected = metrics.precision_score(NEXT_WEEK.spam[is_german], flags["spam"][is_german])
    place = {"label": "spam", "language": "de"}
    assert next(c["value"] for c in gate["checks"] if c["slice"] == place) == pytest.approx(
        expected
    )
    assert cli_json("multilabel", *later, **piped)["slices"][0]["table"][1]["precision"] == expected
    assert cli_json("eval", *later, **piped)["results"][5]["rule"]["precision"] == expected
    cli("check", *later, "--require", "precision > 0.99", code=1, **piped)
    assert (
        "one label at a time"
        in cli("check", *later, "--require=f1>0", "--cluster=user", code=2, **piped).stderr
    )


def test_labels_of_arrays_predict_on_a_matrix_or_a_mapping():
    rules = fr.multilabel(MARKS, CHANCES).best()
    expected = {k: (CHANCES[:, k] >= rules[k].steps[0].threshold).tolist() for k in range(3)}
    for data in (CHANCES, dict(enumerate(CHANCES.T))):
        assert {k: flags.tolist() for k, flags in rules.predict(data).items()} == expected


def test_every_key_that_cannot_meet_the_limits_is_listed():
    useless = np.column_stack([CHANCES[:, 0], np.ones((3000, 2))])
    with pytest.raises(
        fr.InfeasibleError, match="2 of the labels cannot meet the goal: 'spam'; 'self harm'"
    ):
        fr.multilabel(MARKS, useless, classes=NAMES).best("recall", min_precision=0.7)


@pytest.mark.parametrize("lower", [False, True])
def test_a_threshold_for_each_slice(tmp_path, lower):
    sign = -1 if lower else 1
    this, later = (frame.assign(p=sign * frame.p_spam) for frame in (THIS_WEEK, NEXT_WEEK))
    later.loc[later.index[:50], "language"] = "fr"
    scored = fr.evaluate("spam", "p", by=["language", "tier"], data=this, lower=lower)
    scored.best("recall", max_fpr=0.1).save(tmp_path / "rules.json")
    rules = fr.load_rule(tmp_path / "rules.json")
    assert dict(rules) == {
        k: part["p"].best("recall", max_fpr=0.1).rule for k, part in scored.slices.items()
    }
    keys = [
        (None if pd.isna(language) else language, tier)
        for language, tier in later[["language", "tier"]].values
    ]
    flags = later.p_spam.to_numpy() >= [
        sign * rules.get(k, rules.overall).steps[0].threshold for k in keys
    ]
    later.to_csv(tmp_path / "next.csv")
    for data in (later, later.to_dict("list"), tmp_path / "next.csv"):
        assert rules.predict(data).tolist() == flags.tolist()

    expected = fr.confusion(later.spam, flags)
    sliced = fr.evaluate("spam", "p", by=["tier", "language"], data=later, lower=lower)
    assert sliced.at(rules).cells == expected.cells
    reading = (
        tmp_path / "next.csv",
        "--label=spam",
        "--rule",
        tmp_path / "rules.json",
        "--cluster=user",
    )
    overall, small, _ = cli_json("eval", *reading, "--by=amount:1")["results"]
    assert (overall["rule"]["tp"], overall["rule"]["fp"]) == (expected.tp, expected.fp)
    assert small["rule"]["tp"] == (flags & (later.spam == 1) & (later.amount < 1)).sum()
    (check,) = cli_json("check", *reading, "--require", "fpr.high < 0.2")["checks"]
    assert check["value"] == pytest.approx(overall["rule"]["fpr_high"])
    with pytest.raises(fr.InputError, match="Give the column the type that it had"):
        rules.predict(later.assign(tier=later.tier.astype(str)))
    with pytest.raises(fr.InputError, match="with rule="):
        fr.evaluate("spam", "p", data=later, lower=lower).at(rules)


def test_quantiles_keep_the_edges_that_they_had():
    rules = fr.evaluate("spam", "p_spam", by="amount:q2", data=THIS_WEEK).best()
    median, later = np.sort(THIS_WEEK.amount)[1000], NEXT_WEEK.assign(amount=NEXT_WEEK.amount * 3)
    low, high = (rule.steps[0].threshold for rule in rules.values())
    assert (
        rules.predict(later).tolist()
        == (later.p_spam >= np.where(later.amount < median, low, high)).tolist()
    )


@pytest.mark.parametrize(
    "damage",
    [
        lambda d: d["rules"].append(d["rules"][0]),
        lambda d: d["rules"][0].update(comparator="<="),
        lambda d: d["rules"][0].update(slice=[]),
        lambda d: d.pop("overall"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, damage):
    document = fr.evaluate("spam", "p_spam", by="tier", data=FRAME).best().to_dict()
    (path := tmp_path / "rules.json").write_text(json.dumps(document))
    with pytest.raises(fr.InputError, match="RuleSet.load"):
        fr.Rule.load(path)
    damage(document)
    path.write_text(json.dumps(document))
    with pytest.raises(fr.InputError, match="is damaged"):
        fr.RuleSet.load(path)
