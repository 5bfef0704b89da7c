"""With `lower`, everything is as for the mirrored scores, and thresholds keep their own units."""

import json
import pickle
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastroc as fr
from tests.helpers import (
    assert_close,
    classes_sample,
    cli,
    cli_json,
    layouts,
    rows,
    sample,
    write_parquet,
)


def mirrored(scores):
    """Ranks that are highest for the lowest score."""
    return -np.unique(scores, return_inverse=True)[1]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("lower")


@given(rows(), layouts, st.floats(allow_nan=False) | st.integers(-(2**65), 2**65))
def test_a_curve_is_that_of_the_mirrored_scores(folder, data, layout, threshold):
    labels, scores, weights = data
    with layout:
        curve = fr.curve(labels, scores, weight=weights, lower=True)
        curve.save(folder / "d.tally")
        copies = fr.load(folder / "d.tally"), pickle.loads(pickle.dumps(curve))
    expected = fr.curve(labels, mirrored(scores), weight=weights).counts()
    used = scores if weights is None else scores[weights > 0]
    for result in (curve, *copies):
        counts = result.counts()
        assert counts.thresholds.tolist() == np.unique(used).tolist()
        np.testing.assert_allclose([counts.tp, counts.tn], [expected.tp, expected.tn], rtol=1e-9)
    points = curve.at(threshold), curve.at(Fraction(1, 3)), curve.best(), curve.hull().vertices[-1]
    for point in points:
        cut = point.threshold
        if cut is not None and scores.dtype.kind == "f":
            with np.errstate(over="ignore"):
                cut = float(scores.dtype.type(cut))
        flags = np.array([cut is not None and score <= cut for score in scores.tolist()])
        mass = flags * (1 if weights is None else weights)
        assert (point.tp, point.fp) == pytest.approx((mass[labels].sum(), mass[~labels].sum()))
        (folder / "rule.json").write_text(json.dumps(point.rule.to_dict()))  # It may be useless.
        assert fr.Rule.load(folder / "rule.json").predict(scores).tolist() == flags.tolist()


def test_every_binary_entry_point_takes_it():
    labels, a, weights = sample(500, digits=2)
    b, ids = a[::-1].copy(), np.arange(500) % 7
    names = ["auc", "average_precision", "recall@fpr=0.2"]
    for call in (
        lambda a, b, **more: fr.evaluate(labels, [a, b], by=ids, **more).to_dict(names),
        lambda a, b, **more: fr.compare(labels, a, b, cluster=ids, **more).to_dict(),
        lambda a, b, **more: fr.grouped_auc(labels, a, ids, **more).to_dict(),
        lambda a, b, **more: fr.check(labels, a, "delta.auc.low > 0", baseline=b, **more).to_dict(),
    ):
        assert_close(call(-a, -b, weight=weights, lower=True), call(a, b, weight=weights))


def test_batches_and_shards_of_several_types():
    accumulator, shards = fr.Accumulator(lower=True), []
    for labels, scores in (([1, 0], np.uint8([3, 200])), ([0, 1], np.int16([3, -7])), ([0], [2.5])):
        accumulator.update(labels, scores)
        accumulator = pickle.loads(pickle.dumps(accumulator))
        shards.append(fr.curve(labels, scores, lower=True))
    for curve in (accumulator.curve(), fr.merge(shards)):
        assert curve.counts().thresholds.tolist() == [-7, 2.5, 3, 200]
        assert curve.auc() == 4.5 / 6 and curve.roc().thresholds[0] == -np.inf
    with pytest.raises(fr.InputError, match="same lower="):
        fr.merge([shards[0], fr.curve([0, 1], [1, 2])])
    with pytest.raises(fr.InputError, match="same way round"):
        _ = fr.mix(shards[0].best(), fr.curve([0, 1], [1, 2]).best(), 0.5).rule


def test_the_terminal_suggests_it_and_files_remember_it(tmp_path):
    labels, scores, _ = sample(300)
    flags = (
        write_parquet(tmp_path / "d.parquet", y=labels, p=1 - scores),
        "--label",
        "y",
        "--score",
        "p",
    )
    for command in ("eval", "threshold"):
        assert "add --lower" in cli(command, *flags).stderr
    done = cli("eval", *flags, "--lower", "--save", tmp_path / "d.tally")
    assert not done.stderr and "score <= threshold" in done.stdout
    found = cli_json("threshold", tmp_path / "d.tally", "--output", tmp_path / "rule.json")
    assert found["tp"] == (labels & (1 - scores <= found["threshold"])).sum()
    rule = json.loads((tmp_path / "rule.json").read_text())
    assert (rule["format"], rule["comparator"]) == (2, "<=")
    assert (
        "--lower is for"
        in cli("confusion", *flags[:3], "--predicted", "y", "--lower", code=2).stderr
    )


@pytest.mark.filterwarnings("ignore:.*rows with no label")
@pytest.mark.parametrize("dtype", ["u1", "u8", "i8", "f4"])
def test_classes_and_labels_can_have_distances(dtype, tmp_path):
    truth, chances, marks = classes_sample(300, 4)
    ranks = np.unique(chances.round(1), return_inverse=True)[1].reshape(chances.shape)
    least = {"i8": -(2**63), "u8": 2**64 - 200}.get(dtype, 0)
    distances = (ranks.max() - ranks).astype(dtype) + np.dtype(dtype).type(least)
    ours, theirs = (
        fr.multiclass(truth, distances, lower=True),
        fr.multiclass(truth, ranks, softmax=False),
    )
    assert ours.to_dict() == theirs.to_dict()
    accumulator = fr.MulticlassAccumulator(4, lower=True)
    accumulator.update(truth, distances)
    assert pickle.loads(pickle.dumps(accumulator)).result().to_dict() == theirs.to_dict()

    ours, theirs = fr.multilabel(marks, distances, lower=True), fr.multilabel(marks, ranks)
    assert ours.auc(average="samples") == theirs.auc(average="samples")
    cut = int(ranks.max()) - 35 + least
    assert ours.at(cut).subset_accuracy == ((ranks >= 35) == marks).all(axis=1).mean() > 0
    ours.save(tmp_path / "a.tally")
    assert fr.load(tmp_path / "a.tally").at(cut).hamming_loss == ((ranks >= 35) != marks).mean()
    with pytest.raises(fr.InputError, match="same lower="):
        fr.merge([ours, theirs])
    with pytest.raises(fr.InputError, match="softmax takes logits"):
        fr.multiclass(truth, chances, softmax=True, lower=True)
