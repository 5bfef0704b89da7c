import contextlib
import itertools
import linecache
import os
import pickle
import sys
import tracemalloc
import warnings
from functools import partial
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import fastroc as fr
from fastroc.tally.merging import Writer
from tests.helpers import (
    assert_close,
    classes_sample,
    needs_linux,
    needs_posix,
    python,
    rows,
    same_counts,
    sample,
    shrunk,
)
from tests.oracle import Oracle

MULTICLASS = partial(fr.multiclass, softmax=False)


def test_batches_of_any_shape_and_type():
    labels, scores, _ = sample(2400, dtype="f2")
    accumulator, buffer = fr.Accumulator(), np.empty((4, 10, 15), "f2")
    for k in range(3):
        buffer[:] = scores[600 * k : 600 * (k + 1)].reshape(buffer.shape)
        accumulator.update(labels[600 * k : 600 * (k + 1)].reshape(buffer.shape), buffer)
    early = accumulator.curve()
    accumulator.update(labels[1800:].tolist(), scores[1800:].tolist())
    same_counts(accumulator.curve(), fr.curve(labels, scores))
    same_counts(early, fr.curve(labels[:1800], scores[:1800]))


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        (([1, 0], [0.5, np.nan]), "NaN"),
        (([1, 2], [0.5, 0.5]), "third value"),
        (([1, -1], [0.5, 0.5]), "third value"),
        (([1, 0], [0.5, 0.5], [1, -1]), "negative"),
        ((np.ones((2, 3)), np.ones((3, 2))), "shapes"),
        (([1, 0], [2**60, 2**60 + 1]), "one type"),
    ],
)
def test_a_rejected_batch_changes_nothing(batch, message):
    accumulator = fr.Accumulator()
    accumulator.update(np.array([0, 1]), np.array([0.25, 0.75]))
    with pytest.raises(fr.InputError, match=message):
        accumulator.update(*map(np.array, batch))
    accumulator.update([0], [0.8])
    assert (accumulator.curve().rows, accumulator.curve().auc()) == (3, 0.5)


def test_named_labels_and_dropped_rows():
    accumulator = fr.Accumulator(positive="cat", missing="drop")
    with pytest.raises(fr.InputError, match="no rows"):
        accumulator.curve()
    accumulator.update(["cat", None], [0.9, 0.5])
    accumulator.update(["dog", "dog"], [0.1, np.nan])
    curve = accumulator.curve()
    assert (curve.rows, curve.dropped, curve.auc()) == (2, 2, 1)


@needs_linux
@pytest.mark.usefixtures("compiled_kernels")
@pytest.mark.parametrize("weight", ["None", "scores + 1"])
def test_memory_stays_flat_with_few_distinct_scores(weight):
    code = f"""from functools import partial

import numpy as np, fastroc as fr
random = np.random.default_rng(0)
labels, scores = random.random(10**6) < 0.5, random.random(10**6).astype("f2")
accumulator, weight = fr.Accumulator(), {weight}
for rounds in (30, 100):
    for _ in range(rounds):
        accumulator.update(labels, scores, weight)
    print(int(open("/proc/self/statm").read().split()[1]) * 4096)
"""
    early, late = map(int, python(code).stdout.split())
    assert late - early < 20e6  # A hundred million rows later.


@needs_posix
def test_it_survives_a_checkpoint_a_fork_and_an_interrupted_curve():
    labels, scores, _ = sample(900)
    with shrunk(batch=50, slab=20, spill=True):
        first = fr.Accumulator()
        first.update(labels[:300], scores[:300])
        accumulator = pickle.loads(pickle.dumps(first))
        accumulator.update(labels[300:600], scores[300:600])
        wait, go = os.pipe()
        if not (child := os.fork()):
            try:
                os.read(wait, 1)
                accumulator.update(~labels, scores)
            finally:
                os._exit(0)
        accumulator.update(labels[600:], scores[600:])
        os.write(go, b"!")
        os.waitpid(child, 0)
        with (
            mock.patch.object(Writer, "seal", side_effect=KeyboardInterrupt),
            pytest.raises(KeyboardInterrupt),
        ):
            accumulator.curve().counts()
        same_counts(accumulator.curve(), fr.curve(labels, scores))


def test_repeated_curves_of_drifting_scores_stay_within_the_budget():
    accumulator, (labels, scores, _) = (
        fr.Accumulator(engine=fr.Engine(memory="64MB")),
        sample(200_000, dtype="f8"),
    )
    for step in range(20):
        accumulator.update(labels, scores + step)
        slabs = accumulator.curve().tally.slabs
    assert (
        sum(slab.nbytes for slab in slabs if slab.in_memory) < 16e6 < sum(s.nbytes for s in slabs)
    )


KINDS = {
    "binary": (fr.Accumulator, fr.curve, lambda count: sample(count)[:2]),
    "multiclass": (
        lambda **options: fr.MulticlassAccumulator(3, softmax=False, **options),
        MULTICLASS,
        lambda count: classes_sample(count)[:2],
    ),
    "multilabel": (
        lambda **options: fr.MultilabelAccumulator(3, **options),
        fr.multilabel,
        lambda count: classes_sample(count)[:0:-1],
    ),
}
every_kind = pytest.mark.parametrize(("make", "at_once", "draw"), KINDS.values(), ids=KINDS)
quietly = pytest.mark.filterwarnings("ignore::fastroc.errors.UndefinedMetricWarning")


@quietly
@every_kind
@pytest.mark.parametrize(
    "layout", [contextlib.nullcontext, lambda: shrunk(batch=90, slab=30, spill=True)]
)
def test_batches_give_the_answers_of_one_call(make, at_once, draw, layout):
    (labels, scores), weights = draw(600), sample(600).weights
    scores, weights[:300] = scores.astype("f4"), 1
    with layout():
        accumulator = make()
        accumulator.update(labels[::-1], scores)
        accumulator.reset()
        for k, picked in enumerate(
            np.split(np.arange(600), [1, 1, 50, 120, 300, 310, 320, 330, 500])
        ):
            accumulator.update(
                labels[picked],
                scores[picked].astype("f8" if k % 3 else "f4"),
                weights[picked] if k > 4 else None,
            )
            if k == 3:
                early = accumulator.result()
            accumulator = pickle.loads(pickle.dumps(accumulator)) if k in (2, 6) else accumulator
        found = accumulator.result().to_dict()
    assert_close(found, at_once(labels, scores, weight=weights).to_dict())
    assert_close(early.to_dict(), at_once(labels[:120], scores[:120]).to_dict())


@quietly
@every_kind
@pytest.mark.parametrize("spill", [False, True])
@pytest.mark.parametrize(
    "forms",
    [("f4", "f8"), ("f8", "f4"), ("f4", "f4 weighted"), ("f4 weighted", "f4"), ("i4", "f2", "u1")],
    ids=" then ".join,
)
def test_batches_of_different_forms_are_read_again_as_one(make, at_once, draw, spill, forms):
    labels, scores = draw(300)
    scores, weights = abs(scores * 20), sample(300).weights
    with shrunk(batch=90, slab=30, spill=spill):
        accumulator = make(engine=fr.Engine(threads=1))
        for picked, form in zip(np.split(np.arange(300), 6), itertools.cycle(forms)):
            scores[picked] = batch = scores[picked].astype(form[:2])
            weights[picked] = weights[picked] if "weighted" in form else 1
            accumulator.update(
                labels[picked], batch, weights[picked] if "weighted" in form else None
            )
        found = accumulator.result().to_dict()
    weight = weights if "weighted" in str(forms) else None
    assert_close(found, at_once(labels, scores, weight=weight).to_dict())


@pytest.mark.parametrize("weighted_first", [False, True])
def test_class_pairs_after_many_results_with_some_batches_weighted(weighted_first):
    labels, scores, _ = classes_sample(900)
    accumulator, weights = fr.MulticlassAccumulator(3), sample(900).weights
    for k, picked in enumerate(np.split(np.arange(900), 45)):
        weighted = (k < 3) == weighted_first
        weights[picked] = weights[picked] if weighted else 1
        accumulator.update(labels[picked], scores[picked], weights[picked] if weighted else None)
        found = accumulator.result()
    assert_close(found.to_dict(), fr.multiclass(labels, scores, weight=weights).to_dict())


def test_a_pickle_keeps_the_digits_that_only_some_labels_have():
    accumulator = fr.MultilabelAccumulator(2, ignore=-1)
    accumulator.update([[1, 1], [0, 0]], np.array([[1, 1], [0, 0]], "f2"))
    accumulator.update([[-1, 1], [-1, 0]], np.array([[0, 0.5 + 1e-9], [0, 0.5 - 1e-9]]))
    assert pickle.loads(pickle.dumps(accumulator)).result()[1].auc() == 1
    assert pickle.loads(pickle.dumps(accumulator.result())).at(0.5).subset_accuracy == 1


@quietly
def test_class_pairs_ignore_a_batch_of_no_weight_whatever_its_type():
    labels, scores, _ = classes_sample(60)
    accumulator, scores = fr.MulticlassAccumulator(3, softmax=False), (9 * scores).astype("i1")
    accumulator.update(labels, scores)
    accumulator.update([0], [[np.inf, 1e300, 0.5]], [0])
    expected = MULTICLASS(labels, scores).auc(strategy="ovo")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert accumulator.result().auc(strategy="ovo") == pytest.approx(expected, rel=1e-12)


@quietly
def test_classes_lie_on_axis_1():
    labels, chances, tags = classes_sample(2 * 4 * 5)
    names, weights = np.array(["sky", "road", "car"]), sample(40).weights

    def images(rows):
        return np.moveaxis(rows.reshape(2, 4, 5, 3), -1, 1)

    pixels, sets = fr.MulticlassAccumulator(names, softmax=True), fr.MultilabelAccumulator(names)
    pixels.update(names[labels].reshape(2, 1, 4, 5), images(chances), weights.reshape(2, 4, 5))
    expected = fr.multiclass(names[labels], chances, classes=names, softmax=True, weight=weights)
    assert_close(pixels.result().to_dict(), expected.to_dict())
    sets.update(images(tags), images(chances))
    sets.update([names[row].tolist() for row in tags], chances.tolist())
    assert sets.result().auc() == pytest.approx(metrics.roc_auc_score(tags, chances))
    for accumulator, batch, message in (
        (pixels, (labels, chances.T), r"axis 1, as in \(N, 3\)"),
        (pixels, (labels.reshape(2, 5, 4), images(chances)), r"need \(2, 4, 5\)"),
        (pixels, (["sea"], [[1, 2, 3]]), "'sea'"),
        (pixels, (["sky"], [[1, 2, np.inf]]), "softmax"),
        (sets, (tags[:, :2], chances), "shape"),
        (sets, (2 * tags.astype(int) - 1, chances), "third value"),
    ):
        before = repr(accumulator)
        with pytest.raises(fr.InputError, match=message):
            accumulator.update(*batch)
        assert repr(accumulator) == before
    for classes in (1, 0, "abc", 10**12):
        with pytest.raises(fr.InputError, match="classes"):
            fr.MulticlassAccumulator(classes)


def may_interrupt(frame, event):
    """A tracer also sees the way out of a `with` block, where Python delivers no signal."""
    line = linecache.getline(frame.f_code.co_filename, frame.f_lineno or 0)
    return event == "line" and not line.lstrip().startswith("with ")


@every_kind
def test_ctrl_c_at_any_line_loses_at_most_that_batch(make, at_once, draw):
    labels, scores = draw(200)
    scores, home = scores.round(), os.path.dirname(fr.__file__)
    expected = {count: at_once(labels[:count], scores[:count]).auc() for count in (100, 200)}
    outcomes = set()

    def interrupt(frame, event, _):
        if may_interrupt(frame, event) and next(lines) == stop:
            raise KeyboardInterrupt
        return interrupt if frame.f_code.co_filename.startswith(home) else None

    stop, step = 0, 13 if at_once is fr.curve else 131
    while stop := stop + step:
        with shrunk(batch=40, slab=100, spill=True):
            accumulator, lines = make(engine=fr.Engine(threads=1)), itertools.count()
            accumulator.update(labels[:100], scores[:100])
            try:
                sys.settrace(interrupt)
                accumulator.update(labels[100:], scores[100:])
                break
            except KeyboardInterrupt:
                pass
            finally:
                sys.settrace(None)
            result = accumulator.result()
        assert result.auc() == expected[result.rows]
        outcomes.add(result.rows)
    assert 100 in outcomes and stop > 500


def test_ctrl_c_while_a_question_merges_the_layers_changes_no_answer():
    labels, scores, _ = sample(300)
    expected = fr.curve(labels, scores)

    def interrupt(frame, event, _):
        if may_interrupt(frame, event) and next(lines) == stop:
            raise KeyboardInterrupt
        return interrupt if frame.f_code.co_filename.endswith("tally.py") else None

    stop = 0
    while stop := stop + 3:
        with shrunk(batch=40, slab=100):
            accumulator, lines = fr.Accumulator(engine=fr.Engine(threads=1)), itertools.count()
            for picked in np.split(np.arange(300), 2):
                accumulator.update(labels[picked], scores[picked])
                curve = accumulator.curve()
            try:
                sys.settrace(interrupt)
                curve.roc()
                break
            except KeyboardInterrupt:
                pass
            finally:
                sys.settrace(None)
            same_counts(accumulator.curve(), expected)
    assert stop > 20


def test_updates_of_one_row_do_not_pile_up():
    accumulator, score = fr.Accumulator(), np.ones(1, np.float32)
    tracemalloc.start()
    try:
        for k in range(6000):
            accumulator.update(np.array([k % 2]), score)
        assert tracemalloc.get_traced_memory()[0] < 1_500_000
    finally:
        tracemalloc.stop()


@quietly
@every_kind
def test_a_result_after_every_update_ends_as_one_call(make, at_once, draw):
    (labels, scores), accumulator = draw(210), make()
    for picked in np.split(np.arange(210), 70):
        accumulator.update(labels[picked], scores[picked], weight=picked + 1)
        result = accumulator.result()
    expected = at_once(labels, scores, weight=np.arange(1, 211))
    assert_close(result.to_dict(), expected.to_dict())
    if at_once is MULTICLASS:
        assert result.auc(strategy="ovo") == pytest.approx(expected.auc(strategy="ovo"))


@given(rows(), st.integers(1, 9))
def test_the_auc_after_each_update_is_exact(data, size):
    accumulator = fr.Accumulator()
    for end in range(2, len(data.labels) + size, size):
        start = 0 if end == 2 else end - size
        accumulator.update(*(None if column is None else column[start:end] for column in data))
        area = accumulator.curve().auc()
    assert area == pytest.approx(
        float(Oracle(*data).auc()), rel=0, abs=1e-12 * (data.weights is not None)
    )


def test_asking_after_every_update_does_not_merge_everything_again():
    labels, scores, _ = sample(200_000)
    accumulator, areas = fr.Accumulator(), []
    with mock.patch.object(Writer, "seal", autospec=True, side_effect=Writer.seal) as seal:
        for picked in np.split(np.arange(200_000), 200):
            accumulator.update(labels[picked], scores[picked])
            areas.append(accumulator.curve().auc())
    # Merging all the rows each time would order each of them a hundred times.
    assert sum(len(call.args[1].codes) for call in seal.call_args_list) < 6 * 200_000
    assert areas[99::100] == [fr.curve(labels[:n], scores[:n]).auc() for n in (100_000, 200_000)]


@needs_linux
@pytest.mark.usefixtures("compiled_kernels")
@pytest.mark.parametrize(
    ("make", "shape"), [("Accumulator(", ""), ("MulticlassAccumulator(4, ", ".reshape(-1, 4)")]
)
def test_a_restored_accumulator_keeps_its_budget(make, shape):
    code = f"""
import pickle, re, numpy as np, fastroc as fr
def resident(field):
    return 1024 * int(re.search(field + r":\\s+(\\d+)", open("/proc/self/status").read())[1])
def feed(accumulator, rounds):
    for _ in range(rounds):
        scores = random.random(500_000){shape}
        accumulator.update(random.integers(0, 2, len(scores), np.int8), scores)
    return accumulator.result().rows
random, first = np.random.default_rng(0), fr.{make}engine=fr.Engine(memory="100MB"))
feed(fr.{make}engine=fr.Engine(memory="100MB")), 8), feed(first, 1)
open("/proc/self/clear_refs", "w").write("5")
before = resident("VmRSS")
feed(pickle.loads(pickle.dumps(first)), 40)
print(resident("VmHWM") - before)
"""
    assert int(python(code).stdout) < 100e6  # The scores alone are 160 MB.


def test_a_checkpoint_opens_on_another_machine_and_a_newer_one_is_refused(tmp_path):
    (tmp_path / "spill").mkdir()
    accumulator = fr.Accumulator(engine=fr.Engine(spill_dir=tmp_path / "spill"))
    accumulator.update([0, 1], [0.25, 0.75])
    accumulator.epoch, state = 3, accumulator.__getstate__()
    stored = pickle.dumps(accumulator)
    (tmp_path / "spill").rmdir()
    with pytest.warns(UserWarning, match="spill folder"):
        restored = pickle.loads(stored)
    assert (restored.curve().auc(), restored.epoch) == (1, 3)
    with pytest.raises(fr.InputError, match="version 3.*Upgrade"):
        restored.__setstate__(state | {"format": 3})


def test_class_accumulators_take_what_one_call_takes():
    frame = pd.DataFrame({"dog": [0.1, 0.9], "cat": [0.9, 0.1]})
    for scores in (frame, dict(frame), pa.table(frame), pa.array([[0.9, 0.1], [0.1, 0.9]])):
        accumulator = fr.MulticlassAccumulator(["cat", "dog"])
        accumulator.update(["cat", "dog"], scores)
        accumulator.update(["cat"], [[0.8, 0.2]])
        assert (accumulator.result().auc(), accumulator.result().rows) == (1, 3)
    words = pd.DataFrame({"dog": ["n", "y"], "cat": ["y", "n"]})
    for labels, positive in ((words, "y"), (words == "y", None), (words.values[:, ::-1], "y")):
        for scores in (frame, frame.values[:, ::-1]):
            accumulator = fr.MultilabelAccumulator(["cat", "dog"], positive=positive)
            accumulator.update(labels, scores)
            assert accumulator.result().auc() == 1
