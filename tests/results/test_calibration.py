"""Calibration and capacity, against scikit-learn and against every order of the tied rows."""

import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.isotonic import IsotonicRegression

import fastroc as fr
from tests.helpers import FRAUD, ROOT, cli, cli_json, layouts, rows, sample, shrunk

FIVE = ["log_loss", "brier", "normalized_entropy", "calibration_ratio", "ece"]


def by_hand(y, s, w):
    w, s = np.ones(len(y)) if w is None else w, s.astype("f8")
    loss = metrics.log_loss(y, s, sample_weight=w)
    constant = metrics.log_loss(y, np.full(len(y), np.average(y, weights=w)), sample_weight=w)
    gaps = np.bincount(np.searchsorted(np.arange(1, 10) / 10, s), w * (s - y))
    brier = metrics.brier_score_loss(y, s, sample_weight=w)
    return loss, brier, loss / constant, w @ s / (w @ y), abs(gaps).sum() / w.sum()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("count", "dtype", "digits"), [(300, "f8", 1), (3000, "f4", 3), (600_000, "f4", None)]
)
def test_the_five_metrics(count, dtype, digits, weighted):
    y, s, w = sample(count, dtype=dtype, digits=digits, prevalence=0.05)
    s, w = s.clip(0.05, 0.95) if digits else s, w if weighted else None
    with shrunk(batch=100, slab=30, spill=True) if digits else np.errstate():
        curve = fr.curve(y, s, weight=w, engine=fr.Engine())
        assert list(map(curve.metric, FIVE)) == pytest.approx(by_hand(y, s, w), rel=1e-11)


def test_with_lower_a_score_is_the_chance_of_a_negative():
    y, s, w = sample(2000, dtype="f8")
    s = (s * 64).round().clip(1, 63) / 64
    plain, lower = fr.curve(y, s, weight=w), fr.curve(y, 1 - s, weight=w, lower=True)
    found, expected = (result.to_dict(FIVE[:4], level=0.9) for result in (lower, plain))
    assert found.pop("undefined") == expected.pop("undefined") == found.pop("slice")
    assert found == pytest.approx({k: v for k, v in expected.items() if k != "slice"})
    assert lower.metric("ece") == pytest.approx(plain.metric("ece"))
    for strategy in ("uniform", "quantile"):
        ours, theirs = (
            result.calibration(strategy=strategy).to_pydict() for result in (lower, plain)
        )
        assert ours["mass"] == theirs["mass"] and ours["positive_rate"] == theirs["positive_rate"]
        assert 1 - np.array(ours["low"]) == pytest.approx(theirs["high"])
    assert lower.isotonic().predict(1 - s).tolist() == plain.isotonic().predict(s).tolist()
    assert lower.gains()["tp"] == plain.gains()["tp"]


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_log_loss_clips_at_the_types_epsilon_and_warns_only_if_that_mattered(dtype, recwarn):
    scores = np.array([0, 0.5, 1], dtype)
    assert fr.curve([0, 1, 1], scores).metric("log_loss") < 0.24 and not recwarn.list
    for y in ([1, 0, 1], [0, 1, 0]):
        with pytest.warns(UserWarning, match="clipping"):
            found = fr.curve(y, scores).metric("log_loss")
        assert found == pytest.approx(metrics.log_loss(y, scores), rel=1e-3)


def test_other_scores_are_no_probabilities():
    curve = fr.curve([0, 1, 1], [-1.0, 0.5, 2.0])
    summary = curve.to_dict(FIVE, level=0.95)
    assert all(
        summary[name] is None and "outside [0, 1]" in summary["undefined"][name] for name in FIVE
    )
    with pytest.warns(fr.UndefinedMetricWarning, match="outside"):
        curve.metric("brier")
    with pytest.raises(fr.InputError, match="quantile"):
        curve.calibration(strategy="uniform")
    assert curve.calibration(3)["mean_score"].to_pylist() == [-1, 0.5, 2]


def test_intervals_cover_and_ece_says_why_it_has_none():
    def draw(count, seed):
        y, s, w = sample(count, seed=seed, dtype="f8")
        return fr.curve(y, s, weight=w)

    names = [*FIVE[:4], "precision@top=10%"]
    truth = draw(2_000_000, 0).to_dict(names)
    found = [
        draw(1500, seed).to_dict(names[: 4 + (seed < 60)], level=0.9) for seed in range(1, 300)
    ]
    for name in names:
        ends = [(entry[f"{name}_low"], entry[f"{name}_high"]) for entry in found if name in entry]
        assert 0.82 < np.mean([low <= truth[name] <= high for low, high in ends]) < 0.98, name
    assert "noise" in draw(100, 0).to_dict(["ece"], level=0.9)["undefined"]["ece_low"]
    assert (
        fr.curve([0, 1] * 50, [0.0, 1.0] * 50).to_dict(["brier"], level=0.95)["brier_high"] > 0.03
    )
    with pytest.warns(fr.UndefinedMetricWarning, match="formula"):
        draw(100, 0).bootstrap("brier")


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
@pytest.mark.parametrize(("count", "bins", "digits"), [(1003, 10, 2), (999, 7, 6), (500, 8, 1)])
def test_bins_are_scikit_learns(strategy, count, bins, digits):
    y, s, w = sample(count, dtype="f8", digits=digits)
    with shrunk(batch=100, slab=30):
        table = fr.curve(y, s, engine=fr.Engine()).calibration(bins, strategy=strategy).to_pydict()
    rates, means = calibration_curve(y, s, n_bins=bins, strategy=strategy)
    assert (table["positive_rate"], table["mean_score"]) == (
        pytest.approx(rates),
        pytest.approx(means),
    )
    # With weights, each bin has the rows between its edges, and about its share of the mass.
    table = fr.curve(y, s, weight=w).calibration(bins, strategy=strategy).to_pylist()
    for k, row in enumerate(table):
        in_bin = (s <= row["high"]) & ((s > row["low"]) | (k == 0))
        means = [np.average(column[in_bin], weights=w[in_bin]) for column in (s, y)]
        assert [row["mass"], row["mean_score"], row["positive_rate"]] == pytest.approx(
            [w[in_bin].sum(), *means]
        )
        assert strategy == "uniform" or digits < 6 or abs(row["mass"] - w.sum() / bins) < 4
    assert sum(row["mass"] for row in table) == w.sum()


@given(rows(weights=(0.1, 0.25, 1, 3)), layouts)
def test_isotonic_is_scikit_learns(given, layout):
    y, s, w = given
    ranks = np.unique(s, return_inverse=True)[1]
    with layout:
        fit = pickle.loads(pickle.dumps(fr.curve(y, s, weight=w, engine=fr.Engine()).isotonic()))
    expected = IsotonicRegression().fit_transform(ranks, y * 1.0, sample_weight=w)
    assert fit.predict(s) == pytest.approx(expected, abs=1e-9)
    assert (np.diff(fit.probabilities) < 0).all()


def test_isotonic_is_a_step_function_between_and_beyond_its_scores():
    fit = fr.curve([0, 0, 1, 0, 1], np.float32([0.1, 0.2, 0.3, 0.4, 0.7])).isotonic()
    assert fit.predict([-np.inf, 0.3, 0.31, 0.69, 0.7, 9]).tolist() == [0, 0, 0.5, 0.5, 1, 1]
    assert fit.predict(0.5) == 0.5 and fit.predict(np.ones((2, 3), "u1")).shape == (2, 3)
    assert fit.to_dict()["probabilities"] == [1, 0.5, 0]


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 2)), min_size=2, max_size=6), layouts)
def test_a_top_is_the_mean_over_all_orders_of_the_tied_rows(pairs, layout):
    y, s = map(np.array, zip(*pairs, (True, 1), strict=True))
    worth = np.arange(1.0, len(y) + 1)
    ties = [itertools.permutations(np.flatnonzero(s == score)) for score in (2, 1, 0)]
    orders = np.array([sum(order, ()) for order in itertools.product(*ties)])
    hits, caught = (column[orders].cumsum(1).mean(0) for column in (y, y * worth))
    with layout:
        curve = fr.curve(y, s, value=worth, engine=fr.Engine())
        for k in range(len(y)):
            names = ("precision", "recall", "lift", "value_recall")
            precision = hits[k] / (k + 1)
            expected = precision, hits[k] / y.sum(), precision / y.mean(), caught[k] / caught[-1]
            assert [curve.metric(f"{n}@top={k + 1}") for n in names] == pytest.approx(expected)
        gains = curve.gains(len(y)).to_pydict()
    assert gains["tp"] == pytest.approx(hits) and gains["threshold"] == sorted(s)[::-1]
    assert gains["lift"][-1] == gains["recall"][-1] == gains["share"][-1] == 1


def test_a_top_of_weights_is_that_of_repeated_rows():
    y, s, w = sample(2000, digits=2)
    repeats = (4 * w).astype(int)
    weighted, plain = fr.curve(y, s, weight=4 * w), fr.curve(y.repeat(repeats), s.repeat(repeats))
    for name in (
        "precision@top=777",
        "recall@top=1.5%",
        "lift@top=100%",
        "flagged_rate@threshold=0.5",
    ):
        assert weighted.metric(name) == pytest.approx(plain.metric(name), rel=1e-12)
    assert plain.metric("flagged_rate@threshold=0.5") == np.average(s >= 0.5, weights=repeats)


@pytest.mark.parametrize(
    ("top", "why"),
    [("0%", "above 0%"), ("101%", "at most 100%"), ("0", "above 0"), ("-1", "negative"),
     ("0.01", "write '1%'"), ("80001", "only 80,000"), ("many", "not a number")],
)  # fmt: skip
def test_a_bad_top_is_explained(top, why):
    flags = ("--label", "label", "--score", "new_model", "--metric", f"lift@top={top}")
    assert why in cli("eval", FRAUD, *flags, code=2).output


def test_a_top_beyond_a_slice_is_undefined_there():
    flags = ("--label", "label", "--score", "new_model", "--by", "country")
    results = cli_json("eval", FRAUD, *flags, "--metric", "recall@top=3000")["results"]
    assert [bool(entry["undefined"]) for entry in results] == [False] * 6 + [True]


def test_synonyms_and_complements():
    curve = fr.curve(*sample(3000)[:2])
    for name, same in {
        "sensitivity@specificity=0.9": curve.metric("recall@fpr=0.1"),
        "specificity@sensitivity=0.9": 1 - curve.metric("fpr@recall=0.9"),
        "fnr@fpr=0.1": 1 - curve.metric("recall@fpr=0.1"),
        "fpr@fnr=0.1": curve.metric("fpr@recall=0.9"),
        "ppv@tpr=0.5": curve.metric("precision@recall=0.5"),
    }.items():
        assert curve.metric(name) == pytest.approx(same, abs=1e-15)
    point = curve.at(0.5)
    assert (point.sensitivity, point.tnr, point.ppv) == (
        point.recall,
        point.specificity,
        point.precision,
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["v1.tally", "v1-weighted.tally"])
def test_old_tallies_answer_the_new_questions(name):
    curve = fr.load(ROOT / "tests" / "data" / name)
    assert curve.gains()["recall"][-1].as_py() == 1 and len(curve.isotonic())
    summary = curve.to_dict([*FIVE, "lift@top=50%", "value_recall@fpr=0.5"])
    assert summary["lift@top=50%"] > 0 and "value=" in summary["undefined"]["value_recall@fpr=0.5"]


def test_a_small_weight_that_was_meant_as_a_share_is_noticed():
    y, s, w = sample(2000)
    with pytest.raises(fr.InputError, match="write '1%'"):
        fr.curve(y, s, weight=w).metric("precision@top=0.01")
    with pytest.raises(fr.InputError, match="write '1%'"):
        fr.curve(y, s, weight=w).best("recall", max_flagged=0.01)
    shares = fr.curve(y, s, weight=w / w.sum())
    assert shares.metric("recall@top=0.01") == pytest.approx(shares.metric("recall@top=1%"))


def test_no_ratio_is_certain():
    found = fr.curve([0, 1] * 50, [0, 1.0] * 50).to_dict(["calibration_ratio"], level=0.95)
    assert found["calibration_ratio_low"] < 0.95 and found["calibration_ratio_high"] > 1.05
