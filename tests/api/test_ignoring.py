"""`ignore` and `rest`, against scikit-learn on the rows or cells that are left."""

import contextlib
import pickle

import numpy as np
import pyarrow as pa
import pytest
from sklearn import metrics

import fastroc as fr
from tests.helpers import classes_sample, cli, cli_json, sample, shrunk, write_parquet


def with_ignored(count=400):
    labels, scores, _ = sample(count, digits=2)
    gone = np.arange(count) % 5 == 0
    return np.where(gone, 255, labels).astype("u1"), np.where(gone, np.nan, scores), ~gone


def test_every_binary_entry_point_leaves_the_rows_out():
    labels, scores, kept = with_ignored()
    auc, ids = metrics.roc_auc_score(labels[kept], scores[kept]), np.zeros(400, int)
    accumulator = fr.Accumulator(ignore=[255, -100])
    for rows in (slice(0, 1), slice(1, 3), slice(3, 200), slice(200, None)):
        accumulator = pickle.loads(pickle.dumps(accumulator))
        accumulator.update(labels[rows], scores[rows])
    sliced = fr.evaluate(labels, scores, by=ids, ignore=255).slices[0,]["score"]
    paired = fr.compare(labels, scores, -scores, ignore=255)
    grouped = fr.grouped_auc(labels, scores, ids, ignore=255)
    verdict = fr.check(labels, scores, "auc > 0", ignore=255)
    curves = fr.curve(labels, scores, ignore=255), sliced, accumulator.curve()
    values = [*(c.auc() for c in curves), paired.auc, grouped.value, verdict.checks[0].value]
    assert values == pytest.approx([auc] * 6)
    assert {(r.rows, r.dropped) for r in (*curves, paired, grouped, verdict)} == {(320, 80)}
    hard = fr.confusion(labels, scores > 0.5, ignore=255)
    assert (hard.tp, hard.dropped) == (((labels == 1) & (scores > 0.5)).sum(), 80)


def test_only_what_is_named_is_ignored():
    with pytest.raises(fr.InputError, match="score column has NaN at row 2"):
        fr.curve([0, None, 1, 1], [0.1, np.nan, np.nan, 0.5], ignore=[None])
    with pytest.raises(fr.InputError, match="label column has a missing"):
        fr.curve([0, None, 1, 9], [1, 2, 3, 4], ignore=9)
    with pytest.raises(fr.InputError, match="third value.*--ignore.*--rest"):
        fr.curve([0, 8, 1, 9], [1, 2, 3, 4], ignore=9)
    with pytest.raises(fr.InputError, match="is the positive label"):
        fr.curve([0, 1], [1, 2], ignore=True)
    with pytest.raises(fr.InputError, match="missing or ignored"):
        fr.curve([9, 9], [1, 2], ignore=9)
    with pytest.raises(fr.InputError, match="one-hot"):
        fr.multiclass(np.eye(3), np.eye(3), ignore=0)


def test_the_flags_match_labels_in_any_spelling(tmp_path):
    (path := tmp_path / "d.csv").write_text("y,s\n1,.9\n0,.2\n255.0,.95\n,.99\nVoid,1\n-1,1\n")
    flags = "eval", path, "--label", "y", "--score", "s"
    (found,) = cli_json(*flags, "--ignore", "255,null", "--ignore", "void", "--ignore", "-1")[
        "results"
    ]
    assert (found["auc"], found["dropped"]) == (1, 4)
    (found,) = cli_json(*flags, "--positive", "255", "--rest", "--ignore", "null")["results"]
    assert (found["auc"], found["negatives"]) == (0.5, 4)
    assert "needs positive=" in cli(*flags, "--rest", code=2).stderr


def test_segmentation_masks():
    truth, chances, _ = classes_sample(2 * 6 * 5)
    kept = np.arange(60) % 7 > 0
    labels, want = np.where(kept, truth, 255), fr.multiclass(truth[kept], chances[kept])
    accumulator = fr.MulticlassAccumulator(3, ignore=255)
    accumulator.update(labels.reshape(2, 6, 5), np.moveaxis(chances.reshape(2, 6, 5, 3), 3, 1))
    for result in (fr.multiclass(labels, chances, ignore=255), accumulator.result()):
        assert (result.auc(), result.dropped) == (want.auc(), 9)
    matrix = fr.confusion_matrix(labels, chances.argmax(axis=1), ignore=255)
    assert matrix == want.confusion_matrix()
    both = np.stack([truth, labels], axis=1)
    assert fr.multioutput(both, both, ignore=255).dropped == 9


@pytest.mark.parametrize("names", [np.arange(3), np.array(["ant", "bee", "cat"])])
def test_one_label_against_the_rest(names):
    truth, chances, _ = classes_sample(200)
    labels, options = names[truth], {"positive": names[0], "rest": True}
    accumulator = fr.Accumulator(**options)
    for start in range(0, 200, 2):
        accumulator.update(labels[start : start + 2], chances[start : start + 2, 0])
    want = pytest.approx(metrics.roc_auc_score(truth == 0, chances[:, 0]))
    assert fr.curve(labels, chances[:, 0], **options).auc() == want == accumulator.curve().auc()
    hard = fr.confusion(labels, names[chances.argmax(axis=1)], **options)
    cells = metrics.confusion_matrix(truth == 0, chances.argmax(axis=1) == 0).ravel().tolist()
    assert [hard.tn, hard.fp, hard.fn, hard.tp] == cells


def in_form(form, marks, unknown, scores, folder):
    holed = np.where(unknown, np.nan, marks)
    rows = pa.array([[None if v != v else int(v) for v in row] for row in holed.tolist()])
    lists = pa.array([[None if v != v else v for v in row] for row in scores.tolist()])
    names = [[f"{role}{k}" for k in range(marks.shape[1])] for role in "ys"]
    columns = dict(zip(names[0] + names[1], [*holed.T, *scores.T], strict=True))
    if form == "columns":
        return *names, {"data": write_parquet(folder / "d.parquet", **columns), "ignore": [None]}
    return {
        "coded": (np.where(unknown, -100, marks), scores, {"ignore": -100}),
        "nan": (holed, scores, {"ignore": [None]}),
        "masked": (np.ma.masked_array(marks, unknown), scores, {"ignore": [None]}),
        "lists": ("y", "s", {"data": pa.table({"y": rows, "s": lists}), "ignore": [None]}),
    }[form]


@pytest.mark.parametrize("layout", [contextlib.nullcontext, shrunk])
@pytest.mark.parametrize(
    ("form", "width"),
    [("coded", 4), ("coded", 150), ("nan", 4), ("masked", 4), ("lists", 4), ("columns", 4)],
)
def test_multilabel_leaves_out_only_the_cell(form, width, layout, tmp_path):
    _, chances, marks = classes_sample(60, width)
    marks |= np.random.default_rng(0).random(marks.shape) < 0.2
    unknown = np.random.default_rng(1).random(marks.shape) < 0.3
    unknown[7] = True
    labels, scores, options = in_form(
        form, marks, unknown, np.where(unknown, np.nan, chances), tmp_path
    )
    with layout():
        result = fr.multilabel(labels, scores, **options)

    def aucs(*arrays):
        pairs = [(y[~gone], s[~gone]) for y, s, gone in zip(*arrays, strict=True)]
        return [metrics.roc_auc_score(y, s) for y, s in pairs if 0 < y.sum() < len(y)]

    found, used = result.to_dict(), ~unknown.all(axis=1)
    assert result.auc(average=None) == pytest.approx(aucs(marks.T, chances.T, unknown.T))
    assert found["auc"]["samples"] == pytest.approx(np.mean(aucs(marks, chances, unknown)))
    assert found["auc"]["micro"] == pytest.approx(
        metrics.roc_auc_score(marks[~unknown], chances[~unknown])
    )
    right = (chances >= 0.5) == marks
    assert found["hamming_loss"] == pytest.approx(1 - right[~unknown].mean())
    assert found["subset_accuracy"] == pytest.approx((right | unknown).all(axis=1)[used].mean())
    assert (result.rows, result.dropped) == (used.sum(), (~used).sum())


def test_multilabel_padding_and_a_label_that_is_never_known():
    scores = np.array([[0.9, 0.2, 0.1], [0.3, 0.8, 0.7], [0.2, 0.1, 0.4]])
    padded = fr.multilabel(pa.array([[0, -1], [1, 2], [-1, -1]]), scores, ignore=-1)
    assert [curve.positives for curve in padded.values()] == [1, 1, 1] and padded.auc() == 1
    accumulator = fr.MultilabelAccumulator(3, ignore=9)
    accumulator.update(np.array([[1, 9, 0], [0, 9, 1], [0, 9, 0]]), scores)
    table = pickle.loads(pickle.dumps(accumulator)).result().table()
    assert table["auc"].to_pylist() == [1, None, 1]
    with pytest.raises(fr.InputError, match="NaN at row 0"):
        fr.multilabel(np.array([[1, 9]]), np.array([[np.nan, 0.5]]), ignore=9)


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_false_alarm_rate_needs_no_positives(lower, weighted):
    _, scores, weights = sample(3000, digits=3)
    weights = weights + 1 if weighted else np.ones(3000)
    signed = -scores if lower else scores
    curve = fr.curve(np.zeros(3000, int), signed, weight=weights if weighted else None, lower=lower)
    for limit in (0, 0.0001, 0.01, 0.3, 1):
        met = [t for t in np.unique(scores) if weights[scores >= t].sum() <= limit * weights.sum()]
        want = float(min(met)) * (-1 if lower else 1) if met else None
        assert curve.best(max_fpr=limit).threshold == want
