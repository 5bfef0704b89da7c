"""Score columns find their classes by name, and a doubtful order is never silent."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.special import softmax
from sklearn import metrics

import fastroc as fr
from tests.helpers import classes_sample, shrunk

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def one_vs_rest(labels, scores):
    return [metrics.roc_auc_score(labels == k, column) for k, column in enumerate(scores.T)]


@pytest.mark.parametrize("form", ["{}", "p{}", "p_{}", "{}_prob", "P({})"])
@pytest.mark.parametrize(
    "classes", [list(range(12)), ["cow", "cat", "crow"], [3, 1, 2], [10, 11], [False, True]]
)
def test_columns_are_matched_by_name(form, classes):
    labels, logits, _ = classes_sample(300, len(classes))
    columns = {form.format(name): logits[:, k] for k, name in enumerate(classes)}
    table, names = pa.table(columns | {"y": np.array(classes)[labels]}), sorted(columns)
    expected = dict(zip(classes, one_vs_rest(labels, logits), strict=True))
    with shrunk(batch=100, slab=100):
        results = [
            fr.multiclass("y", names, data=table),
            fr.multiclass("y", names, data=table, classes=classes),
            fr.multiclass(table["y"], table.select(names).to_pandas()),
        ]
    for result in results:
        assert {name: curve.auc() for name, curve in result.items()} == pytest.approx(expected)


def test_columns_that_name_no_label_are_taken_in_order():
    labels, logits, _ = classes_sample(300)
    for names in (["c", "a", "b"], ["s1", "s2", "s3"]):
        result = fr.multiclass(labels, pd.DataFrame(logits, columns=names))
        assert result.auc(average=None) == pytest.approx(one_vs_rest(labels, logits))


def test_multilabel_columns_are_matched_by_name():
    _, logits, tags = classes_sample(300)
    names = np.array(["sea", "sky", "sun"])
    columns = {f"is_{n}": tags[:, k] for k, n in enumerate(names)}
    columns |= {f"p_{n}": logits[:, k] for k, n in enumerate(names)}
    table = pa.table(columns | {"tags": [names[row].tolist() for row in tags]})
    expected, scores = metrics.roc_auc_score(tags, logits), ["p_sun", "p_sea", "p_sky"]
    for labels in ([f"is_{name}" for name in names], "tags"):
        assert fr.multilabel(labels, scores, data=table).auc() == pytest.approx(expected)


def test_text_labels_past_nine_have_two_orders():
    labels, logits, _ = classes_sample(300, 12)
    with pytest.warns(UserWarning, match="classes="):
        fr.multiclass(labels.astype(str), logits)
    fr.multiclass(labels.astype(str), logits, classes=[str(k) for k in range(12)])
    fr.multiclass(labels, logits)
    fr.multiclass((labels % 10).astype(str), logits[:, :10])


def test_a_score_for_each_pair_of_classes_is_noticed():
    labels, logits, _ = classes_sample(300, 6)
    with pytest.warns(UserWarning, match="one for each pair"):
        fr.multiclass(labels % 4, logits)
    fr.multiclass(labels % 3, logits[:, :3])


def test_one_hot_truth_is_taken():
    labels, logits, _ = classes_sample(90)
    one_hot, expected = np.eye(3)[labels], fr.multiclass(labels, logits).to_dict()
    for truth in (one_hot, one_hot.astype(bool), one_hot.tolist(), pd.DataFrame(one_hot)):
        assert fr.multiclass(truth, logits).to_dict() == expected
    table = pa.table({"y": one_hot.astype(int).tolist(), "p": logits.tolist()})
    assert fr.multiclass("y", "p", data=table).to_dict() == expected
    one_hot[7] = 1
    with pytest.raises(fr.InputError, match="3 classes.*row 7.*multilabel"):
        fr.multiclass(one_hot, logits)


def test_rounded_probabilities_draw_no_softmax_hint():
    labels, logits, _ = classes_sample(500, 10)
    probabilities = softmax(logits, axis=1)
    for digits in (2, 3, 4):
        assert fr.multiclass(labels, probabilities.round(digits)).normalized
        assert fr.multiclass(labels, probabilities.round(digits).astype("f4")).normalized
    assert not fr.multiclass(labels, logits).normalized
    assert not fr.multiclass(labels, (1 / (1 + np.exp(-logits))).round(2)).normalized


def test_named_one_hot_truth_and_integer_headers():
    labels, logits, _ = classes_sample(300)
    expected, names = fr.multiclass(labels, logits).auc(), np.array(["ant", "bee", "cat"])
    truth = pd.get_dummies(names[labels])[["cat", "ant", "bee"]]
    for one, scores in (
        (truth, pd.DataFrame(logits, columns=[f"p_{name}" for name in names])),
        (labels, pd.DataFrame(logits)[[2, 0, 1]]),
        (labels + 1, pd.DataFrame(logits, columns=[1, 2, 3])[[3, 1, 2]]),
        (labels, pd.DataFrame(logits, columns=[1, 2, 3])),
    ):
        assert fr.multiclass(one, scores).auc() == pytest.approx(expected)


def test_positions_stand_wherever_they_fit_and_a_rival_reading_is_named():
    labels, logits, tags = classes_sample(300)
    order, frame = np.argsort(-labels), pd.DataFrame(logits, columns=["p1", "p2", "p3"])
    with shrunk(batch=40, slab=40):
        result = fr.multiclass(labels[order], frame.iloc[order], engine=fr.Engine(threads=1))
    assert result.auc(average=None) == pytest.approx(one_vs_rest(labels, logits))
    with pytest.warns(UserWarning, match="could be 1, 2, 3"):
        assert fr.multiclass(labels[labels > 0], frame[labels > 0]).classes == [0, 1, 2]
    with pytest.warns(UserWarning, match="which have no names"):
        fr.multilabel(tags, pd.DataFrame(logits, columns=["p2", "p0", "p1"]))
