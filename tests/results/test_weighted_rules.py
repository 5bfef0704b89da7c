"""A rule that was chosen with weights is not judged without them."""

import json

import numpy as np
import pytest

import fastroc as fr
from tests.helpers import ROOT, cli, sample, write_parquet

Y, S, _ = sample(600, dtype="f8")
ROWS = {"y": Y, "s": S, "z": ~Y.astype(bool), "t": 1 - S, "part": np.arange(600) % 3}
ROWS["w"] = np.where(S > 0.6, 20.0, 1.0)  # Few of the high scores were sampled.
LABELS = {"labels": {"y": "y", "z": "z"}, "scores": {"y": "s", "z": "t"}}
REFUSAL = "chosen on weighted rows, and these have no weights"


def curve(weight):
    return fr.curve("y", "s", weight=weight, data=ROWS)


def slices(weight, **more):
    return fr.evaluate("y", "s", by="part", weight=weight, data=ROWS, **more)


def labels(weight):
    return fr.multilabel(**LABELS, weight=weight, data=ROWS)


# How each kind is chosen, and how it is applied.
KINDS = {
    "threshold": (lambda w: curve(w).best("recall", max_fpr=0.2).rule, curve),
    "vertex": (lambda w: curve(w).hull().cheapest().rule, curve),
    "mixture": (lambda w: curve(w).hull().mixture(fpr=0.2).rule, curve),
    "slices": (lambda w: slices(w).best("recall", max_fpr=0.2), slices),
    "labels": (lambda w: labels(w).best("recall", max_fpr=0.2), labels),
}


@pytest.mark.parametrize("kind", KINDS)
def test_it_needs_weights_until_its_file_says_otherwise(tmp_path, kind):
    (choose, score), path = KINDS[kind], tmp_path / "rule.json"
    choose("w").save(path)
    for rule in choose("w"), fr.load_rule(path):
        assert rule.weighted
        score("w").at(rule)
        assert gate(rule, "w")
        with pytest.raises(fr.InputError, match=REFUSAL):
            score(None).at(rule)
        with pytest.raises(fr.InputError, match=REFUSAL):
            gate(rule, None)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"weighted": False}))
    score(None).at(fr.load_rule(path))


def gate(rule, weight):
    label = getattr(rule, "truth", None) or "y"
    return fr.check(label, None, "fpr <= 1", rule=rule, weight=weight, data=ROWS)


@pytest.mark.parametrize("kind", KINDS)
def test_a_rule_of_plain_rows_is_judged_on_any(kind):
    choose, score = KINDS[kind]
    rule = choose(None)
    assert not rule.weighted and "weighted" not in rule.to_dict()
    score(None).at(rule)
    score("w").at(rule)


@pytest.mark.parametrize("name", ["v1-rule", "v2-rule", "v3-rules-by-city", "v3-rules-by-label"])
def test_a_file_from_before_the_mark_is_not_weighted(name):
    rule = fr.load_rule(ROOT / f"tests/data/{name}.json")
    assert not rule.weighted and "weighted" not in rule.to_dict()


def test_with_its_weights_it_has_the_rates_that_it_expects():
    rule = KINDS["threshold"][0]("w")
    assert curve("w").at(rule).fpr == rule.fpr != curve(None).at(rule.steps[0].threshold).fpr
    assert fr.curve(Y, S, weight=np.ones(600)).at(rule).tp == (rule.predict(S) & (Y == 1)).sum()


@pytest.mark.parametrize("by", [(), ("--by=part",)])
@pytest.mark.parametrize("command", [("eval",), ("check", "--require=fpr <= 0.2")])
def test_the_commands_refuse_it_too(tmp_path, command, by):
    rows, rule = tmp_path / "rows.parquet", tmp_path / "rule.json"
    write_parquet(rows, **ROWS)
    choosing = "--score=s", "--weight=w", "--max-fpr=0.2", f"--output={rule}", *by
    cli("threshold", rows, "--label=y", *choosing)
    judging = *command, rows, "--label=y", f"--rule={rule}"
    cli(*judging, "--weight=w")
    assert REFUSAL in cli(*judging, code=2).stderr


def test_a_mark_that_is_no_boolean_is_damage(tmp_path):
    path = tmp_path / "rule.json"
    path.write_text(json.dumps(curve("w").best().rule.to_dict() | {"weighted": "false"}))
    with pytest.raises(fr.InputError, match="'weighted' is not true or false"):
        fr.load_rule(path)


@pytest.mark.filterwarnings("ignore::fastroc.UndefinedMetricWarning")
@pytest.mark.parametrize("kind", ["threshold", "slices"])
def test_a_slice_with_no_rows_or_no_weight_is_still_weighted(tmp_path, kind):
    weights = np.choose(ROWS["part"], [ROWS["w"], 0, np.nan])
    rows, rule = ROWS | {"w": weights}, KINDS[kind][0]("w")
    models = fr.evaluate("y", "s", by="part", weight="w", missing="drop", data=rows)
    models.save(tmp_path / "day.tally")
    for result in models, fr.load(tmp_path / "day.tally"):
        verdict = fr.check(result, None, "fpr <= 1", rule=rule)
        assert [one.passed for one in verdict.checks].count(False) == 2
