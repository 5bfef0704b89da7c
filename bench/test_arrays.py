"""Curves from arrays in memory."""

import functools

import numpy as np
import pytest
from sklearn import metrics

import fastroc as fr
from bench.dumps import AWKWARD
from bench.peers import PEERS

TEN_MILLION = 10**7
prevalences = pytest.mark.parametrize("prevalence", [0.03, 0.5])


def sorting(scores):
    return {"np.sort": lambda: np.sort(scores).size and None}


def without_answer(function, *args, **options):
    return lambda: (function(*args, **options), None)[1]


def peers(*columns, names=PEERS):
    return {name: functools.partial(PEERS[name], *columns) for name in names}


@pytest.mark.parametrize(
    ("prevalence", "dtype", "target"),
    [
        (0.03, "float32", 0.45),
        (0.5, "float32", 0.45),
        (0.03, "float64", 0.7),
        (0.5, "float64", 0.7),
    ],
)
def test_auc(race, data, prevalence, dtype, target):
    y, s = data(TEN_MILLION, prevalence, dtype)
    case = f"AUC, 10M {dtype}, {prevalence:.0%} positive"
    race(
        case,
        lambda: fr.curve(y, s).auc(),
        floors=sorting(s),
        peers=peers(y, s),
        target=f"{target}x np.sort",
        tolerance=1e-7,
    )


@pytest.mark.parametrize("rows", [10**3, 10**4, 10**5, 10**6])
def test_every_size(race, data, rows):
    y, s = data(rows)
    race(
        f"AUC, {rows:,} float32",
        lambda: fr.curve(y, s).auc(),
        peers=peers(y, s),
        target="the fastest",
        repeat=max(30_000 // rows, 1),
        rounds=7 if rows > 10**4 else 25,
        tolerance=1e-7,
    )


@prevalences
def test_a_hundred_million(race, data, prevalence):
    y, s = data(10**8, prevalence)
    floors = sorting(s) | {"one thread": lambda: fr.curve(y, s, engine=fr.Engine(threads=1)).auc()}
    rivals = peers(y, s) if prevalence < 0.1 else {}
    case, target = f"AUC, 100M float32, {prevalence:.0%} positive", "0.4x np.sort; 0.59x one thread"
    race(
        case,
        lambda: fr.curve(y, s).auc(),
        floors=floors,
        peers=rivals,
        target=target,
        rounds=5,
        tolerance=1e-7,
    )


@prevalences
def test_auc_ap_and_hull(race, data, prevalence):
    y, s = data(TEN_MILLION, prevalence)

    def ours():
        curve = fr.curve(y, s)
        return curve.auc(), curve.hull().auc(), curve.average_precision()

    check = {"scikit-learn, AP alone": lambda: metrics.average_precision_score(y, s)}
    race(
        f"AUC + AP + hull, 10M, {prevalence:.0%} positive",
        lambda: ours()[2],
        floors=sorting(s),
        peers=check,
        target=f"{0.55 if prevalence < 0.1 else 0.7}x np.sort",
    )


@prevalences
def test_roc_arrays(race, data, prevalence):
    y, s = data(TEN_MILLION, prevalence)
    check = {
        "scikit-learn": lambda: metrics.roc_curve(y, s, drop_intermediate=False)[1][::9999].copy()
    }
    race(
        f"Full roc(), 10M, {prevalence:.0%} positive",
        lambda: fr.curve(y, s).roc().tpr[::9999].copy(),
        floors=sorting(s),
        peers=check,
        target="1.2x np.sort",
    )


@prevalences
def test_weighted(race, data, prevalence):
    y, s = data(TEN_MILLION, prevalence)
    w = np.random.default_rng(1).random(len(s))
    rivals = peers(y, s, w, names=["scikit-learn", "rapidstats"])
    race(
        f"Weighted AUC, 10M, {prevalence:.0%} positive",
        lambda: fr.curve(y, s, weight=w).auc(),
        floors=sorting(s),
        peers=rivals,
        target="1.2x np.sort",
    )


@pytest.mark.parametrize(
    ("shape", "dtype", "prevalence", "target"),
    [
        (shape, dtype, p, 0.5)
        for shape, dtype in [("smooth", "float16"), ("three decimals", "float32")]
        for p in (0.03, 0.5)
    ]
    + [
        (shape, dtype, 0.5, 2)
        for shape in AWKWARD
        for dtype in ("float32", "float64")
        if (shape, dtype) != ("widened float32", "float32")
    ],
)
def test_distributions(race, data, shape, dtype, prevalence, target):
    y, s = data(TEN_MILLION, prevalence, dtype, shape)
    smooth = data(TEN_MILLION, prevalence, dtype.replace("16", "32"))
    floors = {f"smooth {smooth[1].dtype}": without_answer(lambda: fr.curve(*smooth).auc())}
    case = f"AUC, 10M {dtype}, {shape}, {prevalence:.0%} positive"
    race(
        case,
        lambda: fr.curve(y, s).auc(),
        floors=floors,
        peers=peers(y, s.astype("f8"), names=["rapidstats"]),
        target=f"{target}x smooth",
        rounds=5,
    )


QUESTIONS = {
    "best()": lambda c: c.best(),
    "best('mcc')": lambda c: c.best("mcc"),
    "best('f1')": lambda c: c.best("f1"),
    "best('recall', min_precision=0.9)": lambda c: c.best("recall", min_precision=0.9),
    "cheapest(cost_fn=5)": lambda c: c.cheapest(cost_fn=5),
}


@pytest.mark.parametrize("question", QUESTIONS)
def test_decisions(race, data, question):
    y, s = data(TEN_MILLION, 0.5)
    curve = fr.curve(y, s)
    point = QUESTIONS[question](curve)
    assert point.tp == y[s >= point.threshold].sum()
    race(
        f"{question} on a built 10M curve",
        without_answer(QUESTIONS[question], curve),
        floors=sorting(s),
        target="1x np.sort",
    )


def test_decisions_on_a_useless_model(race, data):
    y, s = data(TEN_MILLION, 0.5)
    curve = fr.curve(y[::-1], s)
    race(
        "best('mcc') on a built 10M curve at chance",
        without_answer(curve.best, "mcc"),
        floors=sorting(s),
        target="1x np.sort",
    )


def test_accumulator(race, data):
    y, s = data(TEN_MILLION)
    batches = list(zip(y.reshape(-1, 1000), s.reshape(-1, 1000), strict=True))

    def ours():
        accumulator = fr.Accumulator()
        for batch in batches:
            accumulator.update(*batch)
        return accumulator.curve().auc()

    race(
        "Accumulator, 10,000 batches of 1,000",
        ours,
        floors={"one call": lambda: fr.curve(y, s).auc()},
        target="4x one call",
        tolerance=0,
    )
