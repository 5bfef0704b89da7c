"""Accumulators that 0.1.0 pickled open whole, and go on counting."""

import pickle

import numpy as np
import pytest
from sklearn import metrics

import fastroc as fr
from tests.helpers import ROOT


def spread(count, modulus):
    """Scattered integers by plain arithmetic, which no release of NumPy can change."""
    return np.arange(count) ** 2 * 7919 % modulus


def marks(count):
    return (spread(count, 101) % 3 == 0).astype(np.int64)


# The options of each stored accumulator, and the batches that it was given.
CASES = {
    "plain": ({}, [(marks(300), (spread(300, 251) / 100 - 1).astype("f4"))] * 2),
    "weighted": (
        {},
        [
            (marks(200), spread(200, 97) / 97, spread(200, 5) / 4),
            (marks(50), spread(50, 89) / 7),
        ],
    ),
    "float16": ({}, [(marks(5000) == 1, (spread(5000, 23) / 23).astype("f2"))]),
    "int64": ({}, [(2 * marks(100) - 1, 2**60 + spread(100, 67))]),
    "dense": ({}, [(marks(300_000), (1 + spread(300_000, 60_013) / 2**23).astype("f4"))]),
    "named": (
        {"positive": "fraud", "missing": "drop"},
        [(np.array(["fraud", "ok", "ok", "fraud"]), np.array([0.9, 0.95, 0.1, np.nan]))],
    ),
    "empty": ({"positive": 2}, []),
}


def stored(name):
    return pickle.loads((ROOT / f"tests/data/v1-accumulator-{name}.pickle").read_bytes())


def assert_holds(accumulator, batches, positive):
    labels, scores = (np.concatenate([batch[k] for batch in batches]) for k in (0, 1))
    weights = np.concatenate([b[2] if len(b) > 2 else np.ones(len(b[0])) for b in batches])
    kept, curve = scores == scores, accumulator.curve()
    _, fp, _, tp, cuts = metrics.confusion_matrix_at_thresholds(
        labels[kept] == positive, scores[kept], sample_weight=weights[kept]
    )
    counts = curve.counts()
    assert (curve.rows, curve.dropped) == (kept.sum(), (~kept).sum())
    assert (counts.thresholds.dtype, counts.thresholds.tolist()) == (scores.dtype, cuts.tolist())
    assert (counts.tp.tolist(), counts.fp.tolist()) == (tp.tolist(), fp.tolist())
    assert curve.auc() == pytest.approx(metrics.auc([0, *fp], [0, *tp]) / tp[-1] / fp[-1])


@pytest.mark.parametrize("name", sorted(CASES.keys() - {"empty"}))
def test_a_checkpoint_opens_and_goes_on(name):
    (options, batches), accumulator = CASES[name], stored(name)
    positive = options.get("positive", 1)
    assert isinstance(accumulator, fr.Accumulator)
    assert_holds(accumulator, batches, positive)
    accumulator.update(*batches[0])
    assert_holds(pickle.loads(pickle.dumps(accumulator)), batches + batches[:1], positive)


@pytest.mark.parametrize(
    ("name", "batch", "message"),
    [
        ("plain", ([1, -1], [0.5, 0.5]), "third value"),
        ("plain", ([1, 0], [0.5, np.nan]), "NaN"),
        ("named", (["fraud", "fine"], [0.5, 0.5]), "third value, 'fine'"),
        ("int64", ([1, -1], [0.5, 0.25]), "one type"),
        ("empty", ([0, 1], [0.5, 0.25]), "positive label 2"),
    ],
)
def test_a_checkpoint_remembers_what_it_must_refuse(name, batch, message):
    with pytest.raises(fr.InputError, match=message):
        stored(name).update(*batch)
