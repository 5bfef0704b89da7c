"""`fastroc.metrics` beside scikit-learn, and many classes."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics

import fastroc as fr


def versus(race, case, name, target, *args, repeat=1, rounds=3, **options):
    def answer(module):
        found = getattr(module, name)(*args, **options)
        return found[0][::9999].copy() if isinstance(found, tuple) else found

    rivals = {"scikit-learn": lambda: answer(metrics)}
    race(
        f"{name}, {case}",
        lambda: answer(fr.metrics),
        peers=rivals,
        target=f"{target}x as fast",
        repeat=repeat,
        rounds=rounds,
    )


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("roc_auc_score", 40),
        ("average_precision_score", 30),
        ("roc_curve", 15),
        ("precision_recall_curve", 15),
    ],
)
def test_scores(race, data, name, target):
    y, s = data(10**7)
    versus(race, "10M", name, target, y.astype(np.int64), s)


@pytest.mark.parametrize("name", ["roc_auc_score", "average_precision_score"])
def test_small_scores(race, data, name):
    y, s = data(1000)
    versus(race, "1,000", name, 25, y.astype(np.int64), s, repeat=50, rounds=15)


@pytest.mark.parametrize("name", ["confusion_matrix", "f1_score"])
def test_predictions(race, data, name):
    y, s = data(10**7, 0.5)
    versus(race, "10M", name, 10, y.astype(np.int64), (s > 0.5).astype(np.int64))


def classes(rows, count):
    random = np.random.default_rng(0)
    labels, logits = (
        random.permutation(rows) % count,
        random.standard_normal((rows, count), np.float32),
    )
    logits[np.arange(rows), labels] += 2
    return labels, softmax(logits, axis=1)


def test_one_vs_rest(race, scale):
    versus(
        race,
        "one-vs-rest, 1M x 10",
        "roc_auc_score",
        15,
        *classes(scale(10**6), 10),
        multi_class="ovr",
    )


def test_native_one_vs_rest(race, scale):
    y, s = classes(scale(10**6), 10)
    rivals = {"scikit-learn": lambda: metrics.roc_auc_score(y, s, multi_class="ovr")}
    race(
        "fr.multiclass (pairs and ranks too), 1M x 10",
        lambda: fr.multiclass(y, s).auc(),
        peers=rivals,
        target="15x as fast",
        rounds=3,
    )


def test_one_vs_one(race, scale):
    data = classes(scale(50_000), 100 if scale(50_000) == 50_000 else 10)
    versus(race, "one-vs-one, 50,000 x 100", "roc_auc_score", 50, *data, multi_class="ovo")


@pytest.mark.parametrize("average", ["macro", "micro"])
def test_a_thousand_classes(race, scale, average):
    y, s = classes(scale(50_000), 1000)
    target = f"under {2 * s.nbytes / 1e6:.0f} MB, twice the matrix"
    race(
        f"fr.multiclass, {average} AUC, 50,000 x 1,000",
        lambda: fr.multiclass(y, s).auc(average=average),
        target=target,
        rounds=1,
    )
