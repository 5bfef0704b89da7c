"""What other tools write, and take: their shapes of data, data frames, and flat dicts."""

import json
import re
import shlex

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn import metrics

import fastroc as fr
from tests.helpers import REFERENCE, ROOT, classes_sample, cli, cli_json, needs_reference

TRUTH, CHANCES, MARKS = classes_sample(120)
CHANCES = (CHANCES / CHANCES.sum(axis=1, keepdims=True)).round(6)
NAMES = np.array(["cat", "dog", "fox"])
Y, P = 1 * MARKS[:, 0], CHANCES[:, 0]
AUC = metrics.roc_auc_score(Y, P)
MACRO = metrics.roc_auc_score(np.eye(3)[TRUTH], CHANCES)
RANKED = [
    sorted(zip(NAMES.tolist(), row.tolist(), strict=True), key=lambda p: -p[1]) for row in CHANCES
]


def as_lines(**columns):
    return pd.DataFrame(columns).to_json(orient="records", lines=True)


def each_form(tmp_path, **columns):
    (tmp_path / "d.jsonl").write_text(as_lines(**columns))
    return tmp_path / "d.jsonl", pa.table(columns), pl.from_arrow(pa.table(columns))


def test_a_list_of_labels_and_scores_is_a_map(tmp_path):
    listed = [[{"score": score, "label": name} for name, score in row] for row in RANKED]
    for data in each_form(tmp_path, y=Y, animal=NAMES[TRUTH], pred=listed):
        assert fr.curve("y", "pred.cat", data=data).auc() == pytest.approx(AUC)
        assert fr.multiclass("animal", "pred", data=data).auc() == pytest.approx(MACRO)
        with pytest.raises(fr.InputError, match="label, score"):
            fr.curve("y", "pred[0].score", data=data)
    assert fr.multiclass(NAMES[TRUTH], listed).auc() == pytest.approx(MACRO)


def test_multilabel_truth_as_a_struct_or_a_sparse_matrix(tmp_path):
    expected = metrics.roc_auc_score(MARKS, CHANCES)
    truth = [dict(zip(NAMES[::-1].tolist(), row[::-1].tolist(), strict=True)) for row in MARKS]
    columns = {f"p_{name}": CHANCES[:, k] for k, name in enumerate(NAMES)}
    for data in each_form(tmp_path, truth=truth, scores=list(map(dict, RANKED)), **columns):
        for scores in ("scores", list(columns)):
            assert fr.multilabel("truth", scores, data=data).auc() == pytest.approx(expected)
    for kind in (sparse.csr_matrix, sparse.coo_array):
        assert fr.multilabel(kind(MARKS), CHANCES).auc() == pytest.approx(expected)
        (accumulator := fr.MultilabelAccumulator(3)).update(kind(MARKS), CHANCES)
        assert accumulator.result().auc() == pytest.approx(expected)


def test_siblings_take_one_hot_labels_and_images():
    images, masks = np.moveaxis(CHANCES.reshape(4, 5, 6, 3), 3, 1), TRUTH.reshape(4, 5, 6)
    hot = np.moveaxis(np.eye(3)[masks], 3, 1)
    for labels, scores in ((np.eye(3)[TRUTH], CHANCES), (hot, images), (masks, images)):
        (accumulator := fr.MulticlassAccumulator(3)).update(labels, scores)
        assert accumulator.result().auc() == pytest.approx(MACRO)
        assert fr.multiclass(labels, scores).auc() == pytest.approx(MACRO)
    y, p = Y.reshape(4, 5, 6), P.reshape(4, 5, 6)
    assert fr.confusion(y, p > 0.3).iou == pytest.approx(metrics.jaccard_score(Y, P > 0.3))
    expected = metrics.confusion_matrix(TRUTH, CHANCES.argmax(1))
    assert (fr.confusion_matrix(masks, images.argmax(1)).matrix == expected).all()
    sliced = fr.evaluate(y, {"a": p}, by=masks, weight=np.ones(y.shape))
    assert sliced.slices[1,]["a"].auc() == pytest.approx(
        metrics.roc_auc_score(Y[TRUTH == 1], P[TRUTH == 1])
    )


def test_a_key_can_have_two_names():
    left, right = {"id": np.arange(120), "p": P}, {"txn_id": np.arange(120)[::-1], "y": Y[::-1]}
    assert fr.curve(
        "y", "p", data=fr.Source(left, join=right, on="id=txn_id")
    ).auc() == pytest.approx(AUC)
    left, right = {"a=b": left["id"], "p": P}, {"a=b": right["txn_id"], "y": Y[::-1]}
    assert fr.curve("y", "p", data=fr.Source(left, join=right, on="a=b")).auc() == pytest.approx(
        AUC
    )


def test_a_lazy_frame_computes_only_the_columns_that_are_used():
    failing = pl.col("text").cast(pl.Int8).alias("unused")
    frame = pl.LazyFrame({"y": Y, "^p$": P, "text": ["x"] * 120}).with_columns(failing)
    assert fr.curve("y", "^p$", data=frame).auc() == pytest.approx(AUC)
    with pytest.raises(fr.InputError, match="Reading the data failed|cannot be read"):
        fr.curve("y", "unused", data=frame)


def test_flat_dicts_are_numbers_under_keys_that_trackers_take():
    by = {"city": np.array(["a b", "a_b", "東京", ".."])[np.arange(120) % 4]}
    sliced = fr.evaluate(Y, {"net": P, "old": P[::-1]}, by=by, baseline="old")
    results = [
        sliced,
        sliced["net"],
        sliced["net"].best(),
        fr.multiclass(NAMES[TRUTH], CHANCES, classes=NAMES, by=by),
    ]
    results += [
        fr.multilabel(MARKS, CHANCES),
        fr.compare(Y, P, P[::-1]),
        fr.check(Y, P, "auc >= 0.5"),
    ]
    for result in results:
        flat = result.to_dict(flat=True)
        assert flat and all(re.fullmatch(r"[\w.-]+(/[\w.-]+)*", key, re.A) for key in flat)
        assert all(type(value) in (int, float) and np.isfinite(value) for value in flat.values())
    flat = sliced.to_dict(["auc", "recall@fpr=0.1"], flat=True)
    assert flat["net/auc"] == pytest.approx(AUC) and "net/recall_at_fpr_0.1" in flat
    assert sum(bool(re.fullmatch(r"net/city.*/auc(-2)?", key)) for key in flat) == 4
    assert results[3].to_dict(flat=True)["class_dog/auc"] == results[3]["dog"].auc()


def rows_of(*columns, form="{},{}"):
    return "".join(form.format(*row) + "\n" for row in zip(*columns, strict=True))


FILES = {
    "cells.csv": "y,p\n" + rows_of(Y, P, form="tensor({}),tensor({})"),
    "twice.csv": "p,y,p\n" + rows_of(1 - P, Y, P, form="{},{},{}"),
    "scores.txt": rows_of(P, form="{}"),
    "labels.csv": "y\n" + rows_of(Y, form="{}"),
    "run.arff": "% a run\n@RELATION r\n\n@ATTRIBUTE p NUMERIC\n@ATTRIBUTE y {0, 1}\n\n@DATA\n"
    + rows_of(P, Y),
    "events.jsonl": as_lines(y=Y, p=P, ms=1772323200000 + np.arange(120) * 10**6),
    "top.csv": "y,predicted,confidence\n"
    + rows_of(Y, 1 * (P > 0.5), np.maximum(P, 1 - P), form="{},{},{}"),
    "ranked.jsonl": as_lines(
        y=NAMES[TRUTH],
        labels=[[name for name, _ in row] for row in RANKED],
        scores=[[score for _, score in row] for row in RANKED],
    ),
    "genuine.csv": "p\n" + rows_of(P[Y == 1], form="{}"),
    "impostor.csv": "p\n" + rows_of(P[Y == 0], form="{}"),
}
ADVICE = (ROOT / "docs/inputs.md").read_text("utf-8").partition("## What other tools write")[2]


@pytest.mark.parametrize("command", re.findall(r"`fastroc ([^`]*--sql[^`]*)`", ADVICE))
def test_every_command_that_we_advise_works(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    found = cli_json(*shlex.split(command))
    if command.startswith("multiclass"):
        assert found["auc"]["macro"] == pytest.approx(MACRO)
    else:
        assert (found["results"][0]["rows"], found["results"][0]["auc"]) == (
            120,
            pytest.approx(AUC),
        )


def test_the_advice_for_a_list_of_one_works(tmp_path):
    (tmp_path / "d.csv").write_text("y,p\n" + rows_of(Y, P, form="{},[{}]"))
    error = cli("eval", tmp_path / "d.csv", "--label=y", "--score=p", code=2).stderr
    advised = re.search(r"as in '(.*)'", error)[1]
    assert fr.curve("y", advised, data=tmp_path / "d.csv").auc() == pytest.approx(AUC)
    assert ADVICE.count("--sql") >= 8


CASES = REFERENCE / "tools" / "expected.json"


@needs_reference
@pytest.mark.parametrize(
    "case",
    json.loads(CASES.read_text()) if CASES.exists() else [],
    ids=lambda case: case["command"][8:40],
)
def test_what_prediction_tools_write(case, monkeypatch):
    monkeypatch.chdir(CASES.parent)
    words, expected = shlex.split(case["command"])[1:], case["expected"]
    if case.get("or_command") or expected is None or "zero_shot.jsonl" in words:
        error = cli(*words, code=2).stderr
        assert expected is None or "What other tools write" in error or "'p[0]'" in error
        return
    found = cli_json(*words)
    if "results" in found:
        slices = [value for one in found["results"] for value in one["slice"].values()]
        found = found["results"][0] | {"slices": slices}
    elif "matrix" in found:
        found["macro_f1"] = np.mean([row["f1"] for row in found["table"]])
    elif "auc" in found:
        found["auc"] = found["auc"]["macro"]
    for key, value in expected.items():
        assert found[key] == pytest.approx(value)
