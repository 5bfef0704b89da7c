"""A gate passes only on evidence."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import fastroc as fr
from tests.helpers import FRAUD, cli, cli_json, needs_linux, sample, write_parquet


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_a_threshold_is_compared_in_the_scores_own_type(dtype, lower):
    labels, scores, _ = sample(3000, dtype=dtype, digits=1)
    curve = fr.curve(labels, scores, lower=lower)
    for threshold in (0.1, 0.3, 0.7, 0.9):
        flags = scores <= threshold if lower else scores >= threshold
        point = curve.at(threshold)
        assert (point.tp, point.fp) == ((flags & labels).sum(), (flags & ~labels).sum())
        assert curve.metric(f"fpr@threshold={threshold}") == point.fpr
        for same_scores in (scores, scores.astype("f8"), scores.astype(str).astype("f8")):
            assert (point.rule.predict(same_scores) == flags).all()


def failed(verdict):
    return [(check.requirement, *check.slice.values()) for check in verdict.failures]


def test_small_slices_are_spared_only_what_needs_positives():
    labels, scores, _ = sample(2000)
    by = np.where(np.arange(2000) < 30, "small", "large")
    scores[:30] = 1
    require = [
        "auc > 0.7",
        "positives >= 30",
        "fpr@threshold=0.9 < 0.1",
        "recall@threshold=0.5 > 0",
    ]
    verdict = fr.check(labels, scores, require, by=by, min_positives=30)
    assert failed(verdict) == [(require[1], "small"), (require[2], "small")]
    assert [small.slice for small in verdict.skipped] == [{"by": "small"}]
    verdict = fr.check(labels, scores, "auc > 0.7", by=by, min_positives=5000)
    assert failed(verdict) == [("some slice has 5,000 positives",)]


def test_a_slice_that_has_shrunk_is_not_small():
    labels, scores, _ = sample(2000)
    before = fr.evaluate(labels, scores, by=np.arange(2000) % 2)
    now = fr.evaluate(labels, scores, by=(np.arange(2000) < 1).astype(int))
    verdict = fr.check(now, None, "delta.auc > -0.1", baseline=before, min_positives=30)
    assert failed(verdict) == [("delta.auc > -0.1", 1)]


def test_a_reversed_model_and_a_rate_under_one_row_fail():
    labels, scores, _ = sample(350)
    assert fr.check(labels, scores, ["ks >= 0.3", "recall@fpr=0.01 > 0", "recall@fpr=0 > 0"])
    assert "wrong way" in fr.check(labels, -scores, "ks >= 0.3").checks[0].undefined
    assert "less than one" in fr.check(labels, scores, "recall@fpr=0.00001 > 0").checks[0].undefined


ON_NOISE = [
    "auc.low > 0.5",
    "gini.low > 0",
    "hull_auc.low > 0.5",
    "ks.low > 0",
    "average_precision.low > 0.3",
    f"max_f1.low > {0.6 / 1.3}",
    "standardized_auc@fpr=0.2.low > 0.5",
    "recall@fpr=0.1.low > 0.1",
    "precision@recall=0.1.low > 0.3",
    "recall@precision=0.33.low > 0",
    "lift@top=10%.low > 1",
    "mcc@threshold=0.5.low > 0",
    "eer.high < 0.5",
]


@pytest.mark.parametrize("requirement", ON_NOISE)
def test_every_gate_fails_on_noise(requirement):
    random, count = np.random.default_rng(0), 10 if "hull" in requirement else 40
    passes = sum(
        fr.check(random.random(300) < 0.3, random.random(300), requirement).passed
        for _ in range(count)
    )
    assert passes <= count // 12 + 1  # 2.5% are due.


def test_a_guarantee_holds_with_a_few_heavy_rows_among_the_top_scores():
    random, broken, given_count = np.random.default_rng(0), 0, 0

    def true_fpr(threshold):
        return (0.998 * stats.norm.sf(threshold) + 0.1 * stats.norm.sf(threshold - 2)) / 1.098

    edge = optimize.brentq(lambda threshold: true_fpr(threshold) - 0.1, -9, 9)
    labels = np.arange(4000) < 500
    for _ in range(200):
        is_heavy = ~labels & (random.random(4000) < 0.002)
        scores = random.normal(size=4000) + 2 * (labels | is_heavy)
        curve = fr.curve(labels, scores, weight=np.where(is_heavy, 50, 1))
        threshold = curve.best("recall", max_fpr=0.1, level=0.95).threshold
        given_count += threshold is not None
        broken += threshold is not None and threshold < edge
    assert given_count > 100 and broken <= 12


@settings(max_examples=25)
@given(st.integers(0, 99), st.sampled_from([None, 2]), st.sampled_from(["max_fpr", "min_tpr"]))
def test_equal_weights_give_the_guarantee_of_none(seed, digits, name):
    labels, scores, _ = sample(6000, seed=seed, digits=digits)
    goal = {"metric": "recall", name: 0.05} if name == "max_fpr" else {"metric": "fpr", name: 0.9}
    plain, weighted = (
        fr.curve(labels, scores, weight=w).best(**goal, level=0.9)
        for w in (None, np.full(6000, 0.3))
    )
    assert plain.threshold == weighted.threshold
    assert weighted.interval("fpr").high == pytest.approx(plain.interval("fpr").high)


def test_a_join_counts_both_sides_and_must_match_something(tmp_path):
    labels, scores, _ = sample(100)
    left = write_parquet(tmp_path / "p.parquet", id=np.arange(100), p=scores, k=np.arange(100) % 2)
    flags = "--on", "id", "--label", "y", "--score", "p", "--fill", "y=false"
    late = write_parquet(tmp_path / "y.parquet", id=[*range(30, 129), None], y=labels)
    needs = "--by", "k", "--require", "unused <= 29", "--require", "unmatched <= 30"
    found = cli_json("check", left, "--join", late, *flags, *needs, code=1)
    assert [(c["value"], c["passed"]) for c in found["checks"]] == [(30, False), (30, True)]
    assert (found["rows"], found["unmatched"], found["unused"]) == (100, 30, 30)
    other = write_parquet(tmp_path / "z.parquet", id=np.arange(100) + 500, y=labels)
    assert "No row has a match" in cli("eval", left, "--join", other, *flags, code=2).stderr


def test_a_useless_rule_is_not_saved(tmp_path):
    labels, scores, weights = sample(2000)
    data = write_parquet(tmp_path / "a.parquet", y=labels, p=1 - scores, q=scores, w=1 + weights)
    output = tmp_path / "rule.json"
    base = "threshold", data, "--label", "y", "--output", output
    for goal in ((), ("--cost-fp", 9), ("--max-fpr", 0.01), ("--max-fpr", 0.01, "--mix")):
        assert "reversed" in cli(*base, "--score", "p", *goal, code=2).stderr
    share = "--score", "q", "--weight", "w", "--max-flagged", 0.05
    for more in ((), ("--mix",)):
        assert "write '5%'" in cli(*base, *share, *more, code=2).stderr
    assert not output.exists()
    with pytest.raises(fr.InputError, match="reversed"):
        fr.curve(labels, -scores).hull().cheapest(cost_fp=9).rule.to_sql()
    cli(*base, "--score", "q", "--cost-fp", 1e9)  # To flag next to nothing can be right.


@needs_linux
def test_exit_codes_do_not_depend_on_standard_error():
    def code(*args, **streams):
        command = [sys.executable, "-m", "fastroc", "check", FRAUD, "--label", "label", *args]
        return subprocess.run(command, stdout=subprocess.DEVNULL, **streams).returncode

    reader, broken = os.pipe()
    os.close(reader)
    with open("/dev/full", "w") as full:
        for stream in (full, broken):
            assert code("--score", "typo", "--require", "auc > 0", stderr=stream) == 2
            assert code("--unknown", stderr=stream) == 2
        warns = "--score", "new_model", "--require", "auc > 0", "--require", "recall@fpr=1e-9 > 0"
        assert code(*warns, stderr=full) == 1
    os.close(broken)


def test_a_repr_spells_out_escape_codes():
    labels, scores, _ = sample(200)
    name, by = "m\x1b[2J", {"c\x1b[2J": np.where(np.arange(200) % 2, "\x1b[2J", "b")}
    models = fr.evaluate(labels, {name: scores, "other": 1 - scores}, by=by)
    results = [models, models.slices, *models.slices.values(), models[name].best().rule]
    results += [models.hull(), models.hull().mixture(fpr=0.3), fr.Goal().choose(models)]
    results += [fr.check(models, name, "auc > 1"), fr.compare(labels, scores, -scores, by=by)]
    results += [fr.grouped_auc(labels, scores, np.arange(200) % 5, by=by)]
    results += [fr.confusion_matrix(*by.values(), *by.values()), fr.Source(name)]
    assert [result for result in results if "\x1b" in repr(result)] == []
