import contextlib
import itertools

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.special import expit, softmax
from sklearn import metrics

import fastroc as fr
from tests.helpers import shrunk, write_parquet


@pytest.fixture(params=["whole", "spilled"])
def layout(request):
    with (
        shrunk(batch=64, slab=8, spill=True)
        if request.param == "spilled"
        else contextlib.nullcontext()
    ):
        yield


def problem(classes=4, count=300, seed=0):
    random = np.random.default_rng(seed)
    labels = random.permutation(np.arange(count) ** 2 // 7 % classes)
    labels[:classes] = range(classes)
    logits = (random.normal(size=(count, classes)) + np.eye(classes)[labels]).round(1)
    return labels, logits, random.integers(1, 9, count) / 4


@pytest.mark.parametrize(("classes", "weighted"), [(3, True), (4, False), (20, True)])
def test_multiclass_agrees_with_scikit_learn(layout, classes, weighted):
    labels, logits, weights = problem(classes)
    weights, hot = weights if weighted else None, np.eye(classes)[labels]
    result = fr.multiclass(labels, logits, weight=weights, softmax=False)
    for average in ("macro", "weighted", "micro", None):
        options = {"average": average, "sample_weight": weights}
        assert result.auc(average=average) == pytest.approx(
            metrics.roc_auc_score(hot, logits, **options)
        )
        assert result.average_precision(average=average) == pytest.approx(
            metrics.average_precision_score(hot, logits, **options)
        )
    pairs, shares = {}, []
    for a, b in itertools.combinations(range(classes), 2):
        keep = np.isin(labels, (a, b))
        mass = np.ones(keep.sum()) if weights is None else weights[keep]
        both = [
            metrics.roc_auc_score(labels[keep] == c, logits[keep, c], sample_weight=mass)
            for c in (a, b)
        ]
        pairs[a, b] = np.mean(both)
        shares.append(mass.sum())
    table = result.pairwise().to_pylist()
    assert {(row["class_a"], row["class_b"]): row["auc"] for row in table} == pytest.approx(pairs)
    assert table[0]["auc"] == pytest.approx(min(pairs.values()))
    assert result.auc(strategy="ovo") == pytest.approx(np.mean(list(pairs.values())))
    assert result.auc(strategy="ovo", average="weighted") == pytest.approx(
        np.average(list(pairs.values()), weights=shares)
    )
    ranked = np.argsort(-logits, axis=1, kind="stable")
    assert result.top_k_accuracy(2) == pytest.approx(
        np.average((ranked[:, :2] == labels[:, None]).any(1), weights=weights)
    )
    assert np.array_equal(
        result.confusion_matrix().matrix,
        metrics.confusion_matrix(labels, ranked[:, 0], sample_weight=weights),
    )


def test_softmax_is_offered_but_never_assumed():
    labels, logits, _ = problem()
    logits += np.random.default_rng(0).normal(size=logits.shape) + np.arange(300)[:, None] % 5
    raw, soft = (fr.multiclass(labels, logits, softmax=way) for way in (False, True))
    assert soft.normalized and not raw.normalized
    expected = metrics.roc_auc_score(labels, softmax(logits, axis=1), multi_class="ovo")
    assert soft.auc(strategy="ovo") == pytest.approx(expected) and raw.auc() < soft.auc()


def test_every_form_of_scores_gives_one_answer(tmp_path):
    labels, logits, _ = problem(3)
    logits = expit(logits)
    names = ["cat", "ant", "bee"]
    words, columns = np.array(names)[labels], dict(zip(names, logits.T, strict=True))
    path = write_parquet(tmp_path / "a.parquet", 70, y=words, p=logits.tolist(), **columns)
    expected = fr.multiclass(labels, logits).auc(average=None).tolist()
    for result in (
        fr.multiclass("y", "p", data=path, classes=names),
        fr.multiclass("y", names, data=path, classes=names),
        fr.multiclass(words, columns),
        fr.multiclass(words.tolist(), np.asfortranarray(logits), classes=names),
    ):
        assert [result[name].auc() for name in names] == expected
        assert result.table()["class"].to_pylist() == names


def test_a_class_without_rows_is_named_and_left_out():
    labels, logits, _ = problem(3)
    logits = expit(logits)
    result = fr.multiclass(labels, np.c_[logits, logits[:, 0]])
    for strategy in ("ovr", "ovo"):
        with pytest.warns(fr.UndefinedMetricWarning, match="class 3, and left out"):
            assert result.auc(strategy=strategy) == fr.multiclass(labels, logits).auc(
                strategy=strategy
            )
    assert result.table()["undefined"].to_pylist() == [None] * 3 + ["there are no positives"]


@pytest.mark.parametrize(
    ("labels", "scores", "classes", "message"),
    [
        (["a", "b"], [[1, 0], [0, 1]], None, "'a'.*row 0.*classes="),
        ([1, 2], [[1, 0], [0, 1]], None, "value 2.*row 1"),
        ([0, 1], [[1, 0], [0, 1, 2]], None, "length 3.*row 1"),
        ([0, 1], [[1, 0], [0, 1]], [0, 1, 2], "2 values.*3 classes.*row 0"),
        ([0, 1], [[1, 0], [0, np.nan]], None, "NaN at row 1"),
        ([0, 1], [[1, 0], [0, 1]], [0, 0], "twice"),
        ([0, 1], [0.2, 0.8], None, "matrix"),
    ],
)
def test_bad_multiclass_input(labels, scores, classes, message):
    with pytest.raises(fr.InputError, match=message):
        fr.multiclass(labels, scores, classes=classes)


def test_multilabel_agrees_with_scikit_learn_in_every_form(layout):
    labels, logits, weights = problem()
    truth = np.eye(4, dtype=int)[labels] | (logits[:, [1, 2, 3, 0]] > 1.5)
    truth[truth.all(axis=1), 0] = 0
    names = list("wxyz")
    table = pa.table(
        {"hot": truth.tolist(), "p": logits.tolist(), "weight": weights}
        | {"tags": [[names[k] for k in np.flatnonzero(row)] for row in truth]}
        | {"ids": [np.flatnonzero(row).tolist() for row in truth]}
        | dict(zip(names, truth.T, strict=True))
    )
    options = {"data": table, "weight": "weight"}
    for result in (
        fr.multilabel(truth, logits, weight=weights),
        fr.multilabel("tags", "p", classes=names, **options),
        *(fr.multilabel(form, "p", **options) for form in ("hot", "ids", names)),
    ):
        for average in ("macro", "weighted", "micro", "samples"):
            theirs = {"average": average, "sample_weight": weights}
            if result.classes == names and average == "samples":
                continue  # scikit-learn takes a second for each.
            assert result.auc(average=average) == pytest.approx(
                metrics.roc_auc_score(truth, logits, **theirs)
            )
            assert result.average_precision(average=average) == pytest.approx(
                metrics.average_precision_score(truth, logits, **theirs)
            )
        for cuts in (0.5, [0.1, 0.5, 0.9, 0]):
            decisions, flags = result.at(cuts), logits >= cuts
            assert decisions.hamming_loss == pytest.approx(
                metrics.hamming_loss(truth, flags, sample_weight=weights)
            )
            assert decisions.subset_accuracy == pytest.approx(
                metrics.accuracy_score(truth, flags, sample_weight=weights)
            )


def test_a_ragged_indicator_is_not_read_as_a_list_of_labels():
    with pytest.raises(fr.InputError, match="row 1"):
        fr.multilabel([[0, 0, 1], [0, 1], [1, 1, 0]], np.ones((3, 3)))


def test_confusion_matrix_agrees_with_scikit_learn(layout):
    labels, logits, weights = problem(150, 2000)
    truth, guess = (
        labels.astype(str).astype(object) + "x",
        logits.argmax(1).astype(str).astype(object) + "x",
    )
    result = fr.confusion_matrix(truth, guess, weight=weights)
    expected = metrics.confusion_matrix(truth, guess, sample_weight=weights)
    assert np.array_equal(result.matrix, expected) and result.classes == sorted(set(truth))
    for average in ("macro", "weighted", "micro"):
        assert result.metric("f1", average=average) == pytest.approx(
            metrics.f1_score(truth, guess, average=average, sample_weight=weights)
        )
    np.fill_diagonal(expected, 0)
    assert result.most_confused(3)["count"].to_pylist() == sorted(expected.flat)[:-4:-1]


def test_a_column_of_ids_is_refused_as_classes():
    with pytest.raises(fr.InputError, match="10,000 distinct"):
        fr.confusion_matrix(np.arange(50_000), np.zeros(50_000))


def test_multioutput():
    truth, guess = [[12, 35, 0, 2], [7, 35, 1, 2]], [[12, 35, 0, 2], [12, 35, 1, 3]]
    table = pa.table({"y": truth, "p": guess})
    for result in (fr.multioutput(truth, np.array(guess)), fr.multioutput("y", "p", data=table)):
        assert (result.exact_match, result[0].classes) == (0.5, [7, 12])
        assert result.table()["accuracy"].to_pylist() == [0.5, 1, 1, 0.5]
    with pytest.raises(fr.InputError, match="row 1"):
        fr.multioutput("y", "p", data=pa.table({"y": [[1, 2], [1, 2, 3]], "p": [[1, 2], [1, 2]]}))


def test_hard_predictions_are_checked_against_the_labels():
    assert fr.confusion(list("aab"), [True, False, False], positive="a") == fr.Confusion(
        tp=1, fp=0, fn=1, tn=1
    )
    with pytest.raises(fr.InputError, match="third value, 'c'"):
        fr.confusion(list("aab"), list("acc"), positive="a")
    with pytest.raises(fr.InputError, match="column of scores"):
        fr.confusion([0, 1], [0.2, 0.7])
    with pytest.raises(fr.InputError, match="column of scores"):
        fr.confusion_matrix([0, 1], [0.2, 0.7])
    with pytest.raises(fr.InputError, match="flagged or class 1"):
        fr.confusion([0, 1], [True, False], positive=0)


def test_columns_named_for_classes_are_matched_by_name():
    truth = pd.DataFrame({"a": [1, 0, 1, 1], "b": [0, 1, 0, 0]})
    scores = (0.1 + 0.8 * truth)[["b", "a"]]
    for result in (
        fr.multilabel(truth, scores),
        fr.multilabel(dict(truth), dict(scores), classes=["b", "a"]),
        fr.multiclass(list("abaa"), scores, classes=["a", "b"]),
        fr.multiclass("y", ["b", "a"], classes=["a", "b"], data=scores.assign(y=list("abaa"))),
    ):
        assert (result.auc(), result["a"].positives) == (1, 3)
    assert fr.multilabel(truth, scores).at(pd.Series({"b": 0.95, "a": 0.5}))["a"].threshold == 0.5
    with pytest.raises(fr.InputError, match="stands where"):
        fr.multiclass(list("abaa"), scores.rename(columns={"a": "x"}), classes=["a", "b"])


@pytest.mark.parametrize("digits", [1, 6])
def test_rows_with_many_true_labels_average_as_in_scikit_learn(digits):
    random = np.random.default_rng(0)
    scores = random.random((12, 300)).round(digits)
    labels = random.random(scores.shape) < np.linspace(0.03, 0.9, 12)[:, None]
    result = fr.multilabel(labels, scores)
    for ours, theirs in (
        (result.auc, metrics.roc_auc_score),
        (result.average_precision, metrics.average_precision_score),
    ):
        expected = theirs(labels, scores, average="samples")
        assert ours(average="samples") == pytest.approx(expected, abs=1e-13)
