"""What 0.2.0 stored opens whole: tallies of every kind, a rule, and checkpoints.

Each docstring says what was stored. The rows are those below.
"""

import datetime
import pickle
import shutil

import numpy as np
import pytest
from sklearn import metrics

import fastroc as fr
from tests.helpers import ROOT
from tests.released.test_checkpoints import marks, spread

STORED = ROOT / "tests/data"

LABEL, WEIGHT, AMOUNT = marks(60), 1 + spread(60, 5) / 4, spread(60, 13) * 2.5
MODELS = {"new": (spread(60, 37) / 37).astype("f4"), "old": spread(60, 11)}
DAY = np.array([datetime.date(2026, 1, 5 + k % 2) for k in range(60)])
CLASS = np.array(["a", "b", "c"])[np.arange(60) % 3]
MATRIX = spread(180, 1009).reshape(60, 3) / 1009
TAGS = marks(180).reshape(60, 3)


def areas(truth, scores, weight=None):
    found = metrics.roc_auc_score(truth, scores, sample_weight=weight, average=None)
    return pytest.approx(found)


def test_a_curve_with_lower_and_values():
    """`curve(LABEL, MODELS["new"], lower=True, value=AMOUNT)`, and a rule of its."""
    curve, rule = fr.load(STORED / "v2-curve.tally"), fr.Rule.load(STORED / "v2-rule.json")
    assert (curve.rows, curve.auc()) == (60, areas(LABEL, -MODELS["new"]))
    flagged = MODELS["new"] <= rule.steps[0].threshold
    assert 0 < flagged.sum() < 60 and rule.predict(MODELS["new"]).tolist() == flagged.tolist()
    caught = AMOUNT @ (LABEL * flagged) / (AMOUNT @ LABEL)
    assert curve.at(rule).value_recall == pytest.approx(caught)


def test_an_evaluation():
    """`evaluate(LABEL, MODELS, by={"day": DAY}, weight=WEIGHT)`."""
    found = fr.load(STORED / "v2-evaluation.tally")
    assert (list(found), list(found.slices)) == (list(MODELS), [(day,) for day in DAY[:2]])
    for name, scores in MODELS.items():
        assert found[name].auc() == areas(LABEL, scores, WEIGHT)
        assert found[name].counts().thresholds.dtype == scores.dtype
        for (day,), part in found.slices.items():
            picked = day == DAY
            assert part[name].auc() == areas(LABEL[picked], scores[picked], WEIGHT[picked])


def assert_multiclass(found, repeats=1):
    names = ["a", "b", "c"]
    assert [found[name].auc() for name in names] == areas(CLASS[:, None] == names, MATRIX)
    cells = metrics.confusion_matrix(CLASS, np.array(names)[MATRIX.argmax(1)])
    assert (found.confusion_matrix().matrix == repeats * cells).all()
    assert found.top_k_accuracy(2) == pytest.approx(metrics.top_k_accuracy_score(CLASS, MATRIX))


def assert_multilabel(found, repeats=1):
    assert [found[name].auc() for name in "abc"] == areas(TAGS, MATRIX)
    assert [found[name].positives for name in "abc"] == (repeats * TAGS.sum(0)).tolist()


def test_classes_and_labels():
    """`multiclass(CLASS, MATRIX)` and `multilabel(TAGS, MATRIX)`, with classes a, b and c."""
    assert_multiclass(fr.load(STORED / "v2-multiclass.tally"))
    assert_multilabel(fr.load(STORED / "v2-multilabel.tally"))


def test_a_shard_is_still_known(tmp_path):
    stored = STORED / "v2-evaluation.tally"
    with pytest.warns(UserWarning, match="Counted once"):
        merged = fr.merge([stored, shutil.copy(stored, tmp_path)])
    assert merged["new"].rows == 60


def checkpoint(name):
    return pickle.loads((STORED / f"v2-accumulator-{name}.pickle").read_bytes())


def test_a_checkpoint_keeps_its_options():
    """`Accumulator(lower=True, ignore=255, name="old")`, given LABEL, MODELS["old"] and WEIGHT."""
    accumulator = checkpoint("lower")
    accumulator.update([1, 255], [3, 4])
    curve, rows = accumulator.curve(), zip((LABEL, -MODELS["old"], WEIGHT), (1, -3, 1), strict=True)
    assert (curve.rows, curve.dropped) == (61, 1)
    assert curve.best().rule.steps[0].model == "old"
    assert curve.auc() == areas(*(np.append(*pair) for pair in rows))


@pytest.mark.parametrize(
    ("name", "truth", "check"),
    [("multiclass", CLASS, assert_multiclass), ("multilabel", TAGS, assert_multilabel)],
)
def test_a_checkpoint_of_classes_goes_on(name, truth, check):
    """Each accumulator of classes a, b and c, given its truth and MATRIX."""
    accumulator = checkpoint(name)
    check(accumulator.result())
    accumulator.update(truth, MATRIX)
    check(accumulator.result(), repeats=2)
