"""Score columns find their classes by name, and a doubtful order is refused."""

from functools import partial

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
    labels, chances, _ = classes_sample(300, len(classes))
    columns = {form.format(name): chances[:, k] for k, name in enumerate(classes)}
    table, names = pa.table(columns | {"y": np.array(classes)[labels]}), sorted(columns)
    expected = dict(zip(classes, one_vs_rest(labels, chances), strict=True))
    with shrunk(batch=100, slab=100):
        results = [
            fr.multiclass("y", names, data=table),
            fr.multiclass("y", names, data=table, classes=classes),
            fr.multiclass(table["y"], table.select(names).to_pandas()),
        ]
    for result in results:
        assert {name: curve.auc() for name, curve in result.items()} == pytest.approx(expected)


def test_columns_that_name_no_label_are_taken_in_order():
    labels, chances, _ = classes_sample(300)
    for names in (["c", "a", "b"], ["s1", "s2", "s3"]):
        result = fr.multiclass(labels, pd.DataFrame(chances, columns=names))
        assert result.auc(average=None) == pytest.approx(one_vs_rest(labels, chances))


def test_multilabel_columns_are_matched_by_name():
    _, chances, tags = classes_sample(300)
    names = np.array(["sea", "sky", "sun"])
    columns = {f"is_{n}": tags[:, k] for k, n in enumerate(names)}
    columns |= {f"p_{n}": chances[:, k] for k, n in enumerate(names)}
    table = pa.table(columns | {"tags": [names[row].tolist() for row in tags]})
    expected, scores = metrics.roc_auc_score(tags, chances), ["p_sun", "p_sea", "p_sky"]
    for labels in ([f"is_{name}" for name in names], "tags"):
        assert fr.multilabel(labels, scores, data=table).auc() == pytest.approx(expected)


def test_text_labels_past_nine_have_two_orders():
    labels, chances, _ = classes_sample(300, 12)
    with pytest.raises(fr.InputError, match="classes="):
        fr.multiclass(labels.astype(str), chances)
    fr.multiclass(labels.astype(str), chances, classes=[str(k) for k in range(12)])
    fr.multiclass(labels, chances)
    fr.multiclass((labels % 10).astype(str), chances[:, :10])


def test_a_score_for_each_pair_of_classes_is_noticed():
    labels, chances, _ = classes_sample(300, 6)
    with pytest.raises(fr.InputError, match="one for each pair"):
        fr.multiclass(labels % 4, chances)
    fr.multiclass(labels % 3, chances[:, :3])
    fr.multiclass(labels % 4, chances, classes=range(6))


def test_one_hot_truth_is_taken():
    labels, chances, _ = classes_sample(90)
    one_hot, expected = np.eye(3)[labels], fr.multiclass(labels, chances).to_dict()
    for truth in (one_hot, one_hot.astype(bool), one_hot.tolist(), pd.DataFrame(one_hot)):
        assert fr.multiclass(truth, chances).to_dict() == expected
    table = pa.table({"y": one_hot.astype(int).tolist(), "p": chances.tolist()})
    assert fr.multiclass("y", "p", data=table).to_dict() == expected
    one_hot[7] = 1
    with pytest.raises(fr.InputError, match="3 classes.*row 7.*multilabel"):
        fr.multiclass(one_hot, chances)


def test_rounded_probabilities_count_as_normalized():
    labels, chances, _ = classes_sample(500, 10)
    probabilities = softmax(chances, axis=1)
    for digits in (2, 3, 4):
        assert fr.multiclass(labels, probabilities.round(digits)).normalized
        assert fr.multiclass(labels, probabilities.round(digits).astype("f4")).normalized
    assert not fr.multiclass(labels, chances).normalized
    assert not fr.multiclass(labels, (1 / (1 + np.exp(-chances))).round(2)).normalized


def test_named_one_hot_truth_and_integer_headers():
    labels, chances, _ = classes_sample(300)
    expected, names = fr.multiclass(labels, chances).auc(), np.array(["ant", "bee", "cat"])
    truth = pd.get_dummies(names[labels])[["cat", "ant", "bee"]]
    for one, scores in (
        (truth, pd.DataFrame(chances, columns=[f"p_{name}" for name in names])),
        (labels, pd.DataFrame(chances)[[2, 0, 1]]),
        (labels + 1, pd.DataFrame(chances, columns=[1, 2, 3])[[3, 1, 2]]),
        (labels, pd.DataFrame(chances, columns=[1, 2, 3])),
    ):
        assert fr.multiclass(one, scores).auc() == pytest.approx(expected)


def test_positions_stand_wherever_they_fit_and_a_rival_reading_is_refused():
    labels, chances, tags = classes_sample(300)
    order, frame = np.argsort(-labels), pd.DataFrame(chances, columns=["p1", "p2", "p3"])
    with shrunk(batch=40, slab=40):
        result = fr.multiclass(labels[order], frame.iloc[order], engine=fr.Engine(threads=1))
    assert result.auc(average=None) == pytest.approx(one_vs_rest(labels, chances))
    with pytest.raises(fr.InputError, match="could be 1, 2, 3"):
        fr.multiclass(labels[labels > 0], frame[labels > 0])
    with pytest.raises(fr.InputError, match="have no names"):
        fr.multilabel(tags, pd.DataFrame(chances, columns=["p2", "p0", "p1"]))


@pytest.mark.parametrize("form", ["prob_{}", "{}Score", "P({})"])
def test_case_and_underscores_do_not_hide_a_name(form):
    labels, chances, tags = classes_sample(300)
    classes = ["Edema", "Pleural Effusion", "Mass"]
    names = [form.format(name.lower().replace(" ", "_")) for name in classes]
    scores = pd.DataFrame(chances, columns=names)[[names[2], names[0], names[1]]]
    found = fr.multilabel(pd.DataFrame(tags, columns=classes), scores)
    assert found.auc(average=None) == pytest.approx(
        metrics.roc_auc_score(tags, chances, average=None)
    )
    found = fr.multiclass(np.array(classes)[labels], scores, classes=classes)
    assert found.auc(average=None) == pytest.approx(one_vs_rest(labels, chances))


def test_names_that_contradict_the_order_are_refused():
    labels, chances, tags = classes_sample(300, 12)
    truth = pd.DataFrame(tags[:, :3], columns=["Edema", "Pleural Effusion", "Mass"])
    with pytest.raises(fr.InputError, match="'edema' is named for the class 'Edema'"):
        fr.multilabel(truth, pd.DataFrame(chances[:, :3], columns=["mass_v2", "edema", "fluid"]))
    from_one = pd.DataFrame(chances, columns=[f"p{k + 1}" for k in range(12)])
    assert fr.multiclass(labels, from_one).auc(average=None) == pytest.approx(
        one_vs_rest(labels, chances)
    )
    with pytest.raises(fr.InputError, match="could be 1, 10, 11"):
        fr.multiclass(labels, from_one[sorted(from_one)])
    with pytest.raises(fr.InputError, match="labels are text"):
        fr.MulticlassAccumulator(12).update(labels.astype(str), chances)


def test_sorted_rows_are_ranks():
    labels, chances, _ = classes_sample(300)
    for ranks in (np.sort(chances), np.sort(chances)[:, ::-1]):
        with shrunk(batch=50, slab=50), pytest.raises(fr.InputError, match="ranks, not classes"):
            fr.multiclass(labels, ranks, classes=[0, 1, 2])
        assert fr.multiclass(labels, dict(enumerate(ranks.T))).rows == 300
    rare = np.c_[1 - chances[:, 0] / 2, chances[:, 0] / 2]
    assert fr.multiclass(chances[:, 0] > 0.9, rare).auc() == 1
    assert fr.multiclass(labels, np.tile([0.5, 0.3, 0.2], (300, 1))).auc() == 0.5


def test_a_class_axis_in_the_wrong_place_is_refused():
    labels, chances, _ = classes_sample(60)
    labels, last = labels.reshape(20, 3), softmax(chances, axis=1).reshape(20, 3, 3)
    with pytest.raises(fr.InputError, match="last axis"):
        fr.MulticlassAccumulator(3).update(labels, last)
    fr.MulticlassAccumulator(3).update(labels, np.moveaxis(last, -1, 1))


def test_scores_that_are_no_probabilities_need_a_choice():
    labels, chances, _ = classes_sample(300)
    logits = np.log(chances) + np.arange(300)[:, None] % 7
    for score in (
        partial(fr.multiclass, labels),
        partial(fr.MulticlassAccumulator(3).update, labels),
    ):
        with pytest.raises(fr.InputError, match="softmax=True.*softmax=False"):
            score(logits)
    as_given = fr.multiclass(labels, logits, softmax=False).auc(average=None)
    assert as_given == pytest.approx(one_vs_rest(labels, logits))
    converted = fr.multiclass(labels, logits, softmax=True).auc(average=None)
    assert converted == pytest.approx(one_vs_rest(labels, softmax(logits, axis=1)), abs=1e-4)


@pytest.mark.parametrize("weighted", [False, True])
def test_matrix_metrics_are_scikit_learns(weighted):
    labels, chances, _ = classes_sample(400, 5)
    guesses = np.minimum(chances.argmax(axis=1), 2)  # Two classes are never predicted.
    weights = np.arange(400) % 3 + 0.5 if weighted else None
    found, pair = fr.confusion_matrix(labels, guesses, weight=weights), (labels, guesses)
    for name, oracle in {
        "accuracy": metrics.accuracy_score,
        "balanced_accuracy": metrics.balanced_accuracy_score,
        "mcc": metrics.matthews_corrcoef,
        "precision": partial(metrics.precision_score, average="macro", zero_division=0),
        "f1": partial(metrics.f1_score, average="macro"),
    }.items():
        assert found.metric(name) == pytest.approx(oracle(*pair, sample_weight=weights))


def test_an_ignored_class_is_no_class_even_when_it_is_predicted(tmp_path):
    labels, chances, _ = classes_sample(300)
    guesses, kept = chances.argmax(axis=1), labels != 0
    expected = metrics.f1_score(labels[kept], guesses[kept], labels=[1, 2], average="macro")
    fr.multiclass(labels, chances, ignore=0).save(tmp_path / "m.tally")
    hard = fr.confusion_matrix(labels, guesses, ignore=0)
    for matrix in (hard, fr.merge([hard, hard]), fr.load(tmp_path / "m.tally").confusion_matrix()):
        assert list(matrix) == [1, 2]
        assert matrix.metric("f1") == pytest.approx(expected)
        assert matrix.accuracy == pytest.approx(np.mean(labels[kept] == guesses[kept]))


def test_codes_that_differ_in_their_zeros_are_different_classes(tmp_path):
    labels, guesses = ["007", "07", "7", "7"], ["007", "7", "7", "07"]
    (path := tmp_path / "a.csv").write_text(
        "y,p\n" + "".join(map("{},{}\n".format, labels, guesses))
    )
    for matrix in (fr.confusion_matrix(labels, guesses), fr.confusion_matrix("y", "p", data=path)):
        assert len(matrix) == 3 and matrix.accuracy == 0.5
    assert fr.curve(labels, [4, 3, 2, 1], positive="07", rest=True).positives == 1


def test_predictions_in_other_words_are_refused():
    with pytest.raises(fr.InputError, match="No prediction is any of the labels"):
        fr.confusion_matrix(["cat", "dog"], ["LABEL_0", "LABEL_1"])
    assert fr.confusion_matrix(["cat"], ["dog"], classes=["cat", "dog"]).accuracy == 0


def test_the_rule_of_a_label_is_named_for_its_scores(tmp_path):
    _, chances, tags = classes_sample(300, 2)
    columns = {"a": tags[:, 0], "b": tags[:, 1], "p_a": chances[:, 0], "p_b": chances[:, 1]}
    both = pa.StructArray.from_arrays(list(chances.T[::-1].copy()), ["b", "a"])
    data = pa.table(columns | {"list": chances.tolist(), "struct": both})
    for scores, column in ((["p_b", "p_a"], "p_b"), ("list", "list[1]"), ("struct", "struct[b]")):
        result = fr.multilabel(["a", "b"], scores, data=data)
        fr.merge([result]).save(tmp_path / "m.tally")
        loaded = fr.load(tmp_path / "m.tally")
        point = result["b"].best()
        for rule in (
            point.rule,
            loaded["b"].best().rule,
            fr.Goal().choose({"b": loaded["b"]}).rule,
        ):
            assert rule.models == [column]
            (check,) = fr.check("b", None, "precision > 0", rule=rule, data=data).checks
            assert check.value == point.precision == loaded.as_models().at(rule).precision
    (tmp_path / "a.csv").write_text("Y,p\n1,1\n0,0\n")
    for label, score, source in (("a", "a", data), ("Y", "y", tmp_path / "a.csv")):
        with pytest.raises(fr.InputError, match="scored against itself"):
            fr.curve(label, score, data=source)
