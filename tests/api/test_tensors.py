"""Tensors and images. Each library's tests skip where it is not installed."""

import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from sklearn import metrics

import fastroc as fr
from tests.helpers import classes_sample, python, sample


@pytest.fixture(params=["ml_dtypes", "jax", "torch"])
def tensor(request):
    """Make floats bfloat16, and have them need a gradient."""
    library = pytest.importorskip(request.param)

    def make(values):
        values = np.asarray(values)
        is_float = values.dtype.kind == "f"
        if request.param == "torch":
            made = library.tensor(values, device="cuda" if library.cuda.is_available() else "cpu")
            return made.bfloat16().requires_grad_() if is_float else made
        values = values.astype(ml_dtypes.bfloat16) if is_float else values
        return library.numpy.asarray(values) if request.param == "jax" else values

    return make


def rounded(values):
    """The float32 values that bfloat16 holds: those whose last 16 bits are zero."""
    return (np.ascontiguousarray(values, "f4").view("u4") & 0xFFFF0000).view("f4")


def accumulated(accumulator, *batch):
    accumulator.update(*batch)
    return accumulator.result()


def test_every_entry_point_gives_what_arrays_give(tensor):
    truth, chances, marks = classes_sample(240)
    # Beyond the range of float16, so that only a true widening keeps them apart.
    chances, weights = rounded(chances * 1e30), rounded(np.arange(240) % 4 / 2)

    def results(make):
        y, s, other, w, ids = map(make, (marks[:, 0], chances[:, 0], chances[:, 1], weights, truth))
        matrix, sets = make(chances), make(marks)
        images = make(np.moveaxis(chances.reshape(4, 6, 10, 3), 3, 1))
        found = [
            fr.curve(y, s, weight=w, positive=make(1)),
            fr.curve(y, s).at(s[3]),
            fr.curve(y.reshape(4, 6, 10), s.reshape(4, 6, 10), weight=w.reshape(4, 6, 10)),
            fr.curve(list(y), list(s)),
            fr.curve("y", "s", data={"y": y, "s": s.reshape(-1, 1)}),
            fr.evaluate(y, [s, other], by=ids),
            fr.compare(y, s, other, cluster=make(np.arange(240) // 4)),
            fr.grouped_auc(y, s, ids),
            fr.check(y, s, "auc > 0.5"),
            fr.confusion(y, s > 0, weight=w),
            fr.confusion_matrix(ids, ids, classes=make([2, 1, 0])),
            fr.multiclass(ids, matrix, softmax=False),
            fr.multiclass(make(np.eye(3)[truth]), matrix, softmax=True),
            fr.multilabel(sets, matrix).at(matrix[0]),
            fr.multioutput(sets, matrix > 0),
            accumulated(fr.Accumulator(), y.reshape(4, -1), s.reshape(4, -1)),
            accumulated(fr.MulticlassAccumulator(3, softmax=False), ids.reshape(4, 6, 10), images),
            accumulated(fr.MultilabelAccumulator(3), sets, matrix, w),
        ]
        return [
            *(result.to_dict() for result in found),
            fr.curve(y, s).best().rule.predict(images).tolist(),
            fr.metrics.roc_auc_score(y, s, sample_weight=w),
            fr.metrics.average_precision_score(sets, matrix),
            [part.tolist() for part in fr.metrics.roc_curve(y, s)],
            fr.metrics.confusion_matrix(ids, ids, sample_weight=w).tolist(),
        ]

    for ours, theirs in zip(results(tensor), results(np.asarray), strict=True):
        assert ours == theirs


def test_a_tensor_is_widened_a_batch_at_a_time():
    labels, scores, _ = sample(12_000_000)
    scores, engine = scores.astype(ml_dtypes.bfloat16), fr.Engine(memory="64MB")
    fr.curve(labels[:900_000], scores[:900_000], engine=engine)
    tracemalloc.start()
    fr.curve(labels, scores, engine=engine)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * len(scores) * 0.75


def test_pytorch_keeps_its_graph_and_other_types():
    torch = pytest.importorskip("torch")
    weight = torch.tensor([1.0, 3.0, 2.0, 4.0], requires_grad=True)
    labels, scores = torch.tensor([0, 0, 1, 1]), 2 * weight
    for form in (scores, scores.half(), scores.to(torch.float8_e5m2), scores.detach().to_sparse()):
        assert fr.curve(labels, form).auc() == 0.75
    scores.sum().backward()
    assert weight.grad.tolist() == [2] * 4
    with pytest.raises(fr.InputError, match=r"shape \(4, 2\).*pick a column"):
        fr.curve(labels, torch.zeros(4, 2))


def test_hugging_face_datasets_give_their_selected_rows():
    datasets = pytest.importorskip("datasets")
    labels, scores, _ = sample(500)
    whole = datasets.Dataset.from_dict({"y": labels, "s": scores, "text": ["x"] * 500})
    some = whole.select(range(0, 500, 3)).shuffle(0)
    want = pytest.approx(metrics.roc_auc_score(labels[::3], scores[::3]))
    for data in (some, some.with_format("torch"), some.to_iterable_dataset()):
        assert fr.curve("y", "s", data=data).auc() == want
    with pytest.raises(fr.InputError, match="'test'"):
        fr.curve("y", "s", data=datasets.DatasetDict(test=some))


def test_images_of_one_shape():
    labels, scores, _ = sample(600)
    masks, maps = labels.reshape(2, 15, 20), scores.reshape(2, 15, 20)
    curve = fr.curve(masks, maps)
    assert curve.auc() == pytest.approx(metrics.roc_auc_score(labels, scores))
    assert fr.curve(masks.T, np.ascontiguousarray(maps.T)).auc() == curve.auc()
    assert fr.curve(masks[:, None].tolist(), maps).auc() == curve.auc()
    rule = curve.at(0.5).rule
    np.testing.assert_array_equal(rule.predict(maps), maps >= 0.5, strict=True)
    assert (rule.predict(0.5), rule.predict(np.float32(0.49))) == (True, False)
    with pytest.raises(fr.InputError, match="one shape"):
        fr.curve(masks, maps.reshape(2, 20, 15))
    with pytest.raises(fr.InputError, match="one-hot"):
        fr.curve(np.eye(2)[labels * 1], np.stack([1 - scores, scores], axis=1))


def test_no_tensor_library_is_imported():
    code = """
import sys, fastroc as fr
fr.multiclass([0, 1], [[1, 0], [0, 1]]), fr.metrics.roc_auc_score([0, 1], [0, 1])
print({"torch", "jax", "ml_dtypes", "datasets", "duckdb", "deltalake"} & set(sys.modules))
"""
    assert python(code).stdout.strip() == b"set()"
