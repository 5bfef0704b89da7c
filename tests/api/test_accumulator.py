import os
import pickle
from unittest import mock

import numpy as np
import pytest

import fastroc as fr
from fastroc.tally.merging import Writer
from tests.helpers import needs_linux, python, same_counts, sample, shrunk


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
@pytest.mark.parametrize("weight", ["None", "scores + 1"])
def test_memory_stays_flat_with_few_distinct_scores(weight):
    code = f"""
import os
import pickle
from unittest import mock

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


def test_it_survives_a_checkpoint_a_fork_and_an_interrupted_curve(monkeypatch):
    labels, scores, _ = sample(900)
    monkeypatch.setattr("fastroc.api.accumulator._STAGED_ROWS", 50)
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
            accumulator.curve()
        same_counts(accumulator.curve(), fr.curve(labels, scores))


def test_repeated_curves_of_drifting_scores_stay_within_the_budget():
    accumulator, (labels, scores, _) = (
        fr.Accumulator(engine=fr.Engine(memory="64MB")),
        sample(200_000, dtype="f8"),
    )
    for step in range(20):
        accumulator.update(labels, scores + step)
        slabs = accumulator.curve()._tally.slabs
    assert (
        sum(slab.nbytes for slab in slabs if slab.in_memory) < 16e6 < sum(s.nbytes for s in slabs)
    )
